//! Worktrees, and every way in which removing one could destroy work.

use crate::support::Home;
use crate::support::window::{LEFT, ctrl};

fn repository() -> Home {
    let home = Home::new();
    home.write(
        ".gitconfig",
        "[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main",
    );
    home.sh("git init -q; mkdir src; printf 'a\\nb\\n' > src/lib; printf '.env\\ntarget\\ndata\\n' > .gitignore
        printf '.env\\nnotes\\n' > .worktreeinclude; git add .; git commit -qm one");
    home
}

/// Runs a script in a new worktree, and returns the job and the worktree's path.
fn in_worktree(home: &Home, script: &str) -> (String, String) {
    let job = home.ok(&["exec", "--worktree", "--name", "job", "--", "sh", "-ec", script]);
    assert_eq!(home.wait(&job), "done", "{}", home.ok(&["logs", &job]));
    let path = home.row(&job)["worktree"]["path"].as_str().unwrap().to_owned();
    (job, path)
}

#[test]
fn a_worktree_starts_at_the_current_head_with_the_included_files() {
    let home = repository();
    home.sh("git switch -qc feature; git commit -qm two --allow-empty; echo key > .env; mkdir target; touch target/big notes");
    let job =
        home.ok(&["run", "--worktree", "--cwd", "src", "run: pwd > ~/where; ls -A .. > ~/files"]);
    home.wait(&job);
    let tree = &home.row(&job)["worktree"];
    assert_eq!(tree["base"], *home.sh("git rev-parse HEAD"));
    assert_eq!(home.read("where"), format!("{}/src", tree["path"].as_str().unwrap()));
    assert_eq!(home.read("files"), ".env\n.git\n.gitignore\n.worktreeinclude\nsrc");
    assert_eq!(home.sh("git status --porcelain"), "?? notes");
    assert!(home.remark(&["rm", &job]).contains("held no work, and was removed"));
    assert_eq!(
        home.sh("git branch --format '%(refname:short)'; git worktree list | wc -l | tr -d ' '"),
        "feature\nmain\n1"
    );
}

#[test]
fn the_diff_and_the_row_count_committed_uncommitted_and_new_files() {
    let home = repository();
    let (job, path) = in_worktree(
        &home,
        "echo c >> src/lib; git commit -qam two; printf 'b\\nc\\n' > src/lib; echo fresh > 新",
    );
    let diff = home.ok(&["diff", &job]);
    assert!(
        ["\n-a\n", "\n+c\n", "b/新", "\n+fresh"].iter().all(|part| diff.contains(part)),
        "{diff}"
    );
    assert!(home.ok(&["diff", "--color", &job]).contains("\x1b[38;5;2m+fresh"));
    assert_eq!(home.sh(&format!("git -C {path} diff --cached --name-only")), "");
    let view = home.view();
    view.sees_row(&["roost/job-", "+2 -1"])
        .press(" ")
        .sees("Diff")
        .press(LEFT)
        .press(LEFT)
        .sees("+fresh");
}

#[test]
fn a_worktree_that_holds_work_stays_and_the_user_is_told_why() {
    let home = repository();
    home.sh("echo key > .env");
    for (script, why) in [
        ("echo edit >> src/lib", "uncommitted changes"),
        ("git config status.showUntrackedFiles no; touch new", "uncommitted changes"),
        ("git commit -qm unpushed --allow-empty", "neither merged nor pushed"),
        (
            "git switch -q --detach; git commit -qm detached --allow-empty",
            "neither merged nor pushed",
        ),
        (
            "git commit -qm left --allow-empty; git switch -q --detach HEAD~",
            "neither merged nor pushed",
        ),
        ("echo other > .env", "the ignored file .env"),
        ("mkdir data; echo rows > data/shop.db", "the ignored file data"),
        ("mkdir target; echo weights > target/model", "the ignored file target"),
        ("git worktree lock .", "locked"),
        ("echo broken > .git", "invalid gitfile"),
        ("rm .git", "not a git repository"),
    ] {
        let (job, path) = in_worktree(&home, script);
        home.ok(&["stop", &job]);
        let remark = home.remark(&["rm", &job]);
        assert!(remark.contains(&path) && remark.contains(why), "{script}: {remark}");
        assert!(std::path::Path::new(&path).join("src/lib").exists());
    }
}

#[test]
fn merged_work_goes_and_a_worktree_that_another_job_uses_stays() {
    let home = repository();
    let (merged, _) = in_worktree(
        &home,
        "mkdir target; touch target/built target/CACHEDIR.TAG; git commit -qm merged --allow-empty",
    );
    home.sh(&format!("git merge -q {}", home.row(&merged)["worktree"]["branch"].as_str().unwrap()));
    assert!(home.remark(&["rm", &merged]).contains("was removed"));

    let (job, path) = in_worktree(&home, "true");
    let tenant = home.ok(&["exec", "--cwd", &format!("{path}/src"), "--", "sleep", "90"]);
    assert!(home.remark(&["rm", &job]).contains(&format!("job {tenant} works in it")));
}

#[test]
fn a_checkout_or_worktree_that_roost_did_not_make_is_never_touched() {
    let home = repository();
    home.sh("git worktree add -q ../own");
    for dir in [".", "../own"] {
        home.ok(&["rm", &home.ok(&["run", "--cwd", dir, "hello"])]);
    }
    assert_eq!(
        home.sh("cat src/lib ../own/src/lib; git branch --format '%(refname:short)'"),
        "a\nb\na\nb\nmain\nown"
    );
}

#[test]
fn asking_for_a_worktree_needs_a_commit_and_the_setting_passes_over_what_is_no_repository() {
    let home = Home::new();
    home.refuses(&["run", "--worktree", "hello"], "not a git repository");
    home.configure("worktree = true");
    assert!(home.row(&home.finished("hello"))["worktree"].is_null());
    home.sh("git init -q");
    home.refuses(&["run", "--worktree", "hello"], "has no commit yet");

    let home = repository();
    let view = home.view();
    view.press(&ctrl('o'))
        .press("\x1b[A")
        .press("y\r")
        .sees("in a worktree of")
        .enter("toggled")
        .sees_row(&["toggled", "+0 -0"]);
    home.configure("worktree = true");
    assert!(home.row(&home.finished("set"))["worktree"].is_object());
    assert!(home.row(&home.ok(&["run", "--no-worktree", "hello"]))["worktree"].is_null());
}
