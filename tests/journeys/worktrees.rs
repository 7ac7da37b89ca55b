//! Making worktrees, and looking at them.

use std::process::Stdio;

use crate::support::window::{LEFT, ctrl};
use crate::support::{Home, kill, until};

pub fn repository() -> Home {
    let home = Home::new();
    home.write(
        ".gitconfig",
        "[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main",
    );
    home.sh("git init -q; mkdir src; printf 'a\\nb\\n' > src/lib; printf '.env\\ntarget\\ndata\\n' > .gitignore
        printf '.env\\nnotes\\n' > .worktreeinclude; git add .; git commit -qm one");
    home
}

/// The branches of roost's, and the worktrees that git knows beside the main one.
pub fn left_in_git(home: &Home) -> String {
    home.sh("git branch --list --format '%(refname:short)' 'roost/*'; git worktree list | sed 1d")
}

/// Runs a script in a new worktree, and returns the job and the worktree's path.
pub fn in_worktree(home: &Home, script: &str) -> (String, String) {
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
    assert!(home.ok(&["diff", "--color", &job]).contains("\x1b[32m+fresh"));
    assert_eq!(home.sh(&format!("git -C {path} diff --cached --name-only")), "");
    let view = home.view();
    view.sees_row(&["job", "+2 -1"]).press(" ").sees("Changes").press(LEFT).sees("+ fresh");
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
        .press("\x1b[A\x1b[A")
        .press("y\r")
        .sees("in a worktree of")
        .enter("toggled")
        .sees_row(&["toggled", "+0 -0"]);
    home.configure("worktree = true");
    assert!(home.row(&home.finished("set"))["worktree"].is_object());
    assert!(home.row(&home.ok(&["run", "--no-worktree", "hello"]))["worktree"].is_null());
}

#[test]
fn the_diff_is_what_would_land_after_the_agent_has_merged_its_target() {
    let home = repository();
    let (job, path) = in_worktree(&home, "echo own > src/lib; git commit -qam own");
    home.sh("echo fix > src/lib; echo theirs > other; git add .; git commit -qm fix");
    home.sh(&format!("git -C {path} merge -q -X ours main -m merge"));
    let diff = home.ok(&["diff", &job]);
    assert!(diff.contains("\n-fix\n+own") && !diff.contains("theirs"), "{diff}");
    assert_eq!(home.row(&job)["worktree"]["target"], "main");
}

#[test]
fn a_bare_layout_and_a_name_of_a_hundred_wide_characters_both_work() {
    let home = repository();
    home.sh("mkdir ../layout; git clone -q --bare . ../layout/.bare; echo 'gitdir: ./.bare' > ../layout/.git");
    let name = "新".repeat(100);
    let job =
        home.ok(&["exec", "--worktree", "--cwd", "../layout", "--name", &name, "cat", "src/lib"]);
    assert_eq!((home.wait(&job).as_str(), home.ok(&["logs", &job]).as_str()), ("done", "a\nb"));
    assert!(home.remark(&["rm", &job]).contains("held no work"));
}

#[test]
fn looking_at_a_worktree_runs_no_program_that_its_agent_chose() {
    let home = repository();
    let trap = home.script("trap", "#!/bin/sh\ntouch ~/sprung; cat");
    let keys = "core.fsmonitor filter.x.clean filter.x.process diff.x.textconv diff.x.command diff.external";
    let set = format!("for key in {keys}; do git config $key {trap}; done");
    let attributes = "echo '* filter=x diff=x' > .gitattributes; echo edit >> src/lib";
    let scripts = [
        format!("git init -q nested; (cd nested; touch a; git add a; git commit -qm a; {set})"),
        format!("{attributes}; rm .git; git init -q; {set}"),
        format!("{attributes}; {set}"),
    ];
    for (job, _) in scripts.map(|script| in_worktree(&home, &script)) {
        home.ok(&["diff", &job]);
        assert!(home.remark(&["rm", &job]).contains("stays"));
    }
    for tree in home.json(&["worktrees", "--json"]).as_array().unwrap() {
        home.ok(&["rm", "--discard", tree["name"].as_str().unwrap()]);
    }
    assert!(!home.root.join("sprung").exists());
}

#[test]
fn a_checkout_hook_that_fails_or_outlives_the_supervisor_leaves_nothing_behind() {
    let home = repository();
    let hook =
        |script| home.script("shop/.git/hooks/post-checkout", &format!("#!/bin/sh\n{script}"));
    hook("echo no hook runner >&2; exit 1");
    home.refuses(&["exec", "--worktree", "true"], "no hook runner");
    assert_eq!((left_in_git(&home).as_str(), home.rows().len()), ("", 0));

    hook("touch ~/hooked; sleep 900");
    let mut client = home.roost(&["exec", "--worktree", "true"]).spawn().unwrap();
    until("the hook runs", || home.root.join("hooked").exists());
    client.kill().and_then(|()| client.wait()).unwrap();
    kill(home.supervisor());
    until("it is taken back", || home.ok(&["worktrees", "--json"]) == "[]");
    assert_eq!((left_in_git(&home).as_str(), home.rows().len()), ("", 0));
}

#[test]
fn a_slow_worktree_holds_up_nothing_else_in_the_view() {
    let home = repository();
    home.script(
        "shop/.git/hooks/post-checkout",
        "#!/bin/sh\nuntil test -e ~/go; do sleep 0.02; done",
    );
    home.configure("worktree = true");
    let other = home.ok(&["run", "--no-worktree", "--name", "other", "hello"]);
    home.wait(&other);
    let view = home.view();
    view.enter("slow one");
    until("it is being made", || home.ok(&["worktrees"]).contains("being made"));
    view.press(" ").sees("Heard: hello").enter("say: Not held up");
    home.when(&other, |row| row["answer"] == "Not held up");
    assert_eq!(home.say(&other, "last"), "done");
    assert_eq!(home.heard(&other), ["hello", "say: Not held up", "last"]);
    home.write("go", "");
    until("its job is there", || home.rows().len() == 2);
}

#[test]
fn a_creation_ends_with_its_client_or_a_stop_and_waits_for_nothing_that_a_hook_leaves_running() {
    let home = repository();
    let hook =
        |script| home.script("shop/.git/hooks/post-checkout", &format!("#!/bin/sh\n{script}"));
    let start = || {
        let client =
            home.roost(&["exec", "--worktree", "true"]).stderr(Stdio::null()).spawn().unwrap();
        until("the hook runs", || std::fs::remove_file(home.root.join("hooked")).is_ok());
        client
    };
    hook("touch ~/hooked; until test -e ~/go; do sleep 0.02; done");
    let mut client = start();
    home.ok(&["daemon", "stop"]);
    assert_eq!(client.wait().unwrap().code(), Some(1));
    let mut client = start();
    client.kill().and_then(|()| client.wait()).unwrap();
    home.ok(&["list"]);
    home.write("go", "");
    until("it is taken back", || home.ok(&["worktrees", "--json"]) == "[]");
    assert_eq!((left_in_git(&home).as_str(), home.rows().len()), ("", 0));

    hook("(until test -e ~/done; do sleep 0.02; done) &");
    home.ok(&["exec", "--worktree", "true"]);
    home.write("done", "");
}
