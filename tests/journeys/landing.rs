//! A worktree's status, and landing it.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::projects::{GATE, project};
use crate::support::{Home, is_alive, kill, text, until};
use crate::worktrees::{in_worktree, left_in_git, repository};

/// Lets the user's branch move on.
const MOVE_ON: &str = "date +%N >> other; git add other; git commit -qm other";

fn status(home: &Home, job: &str) -> String {
    home.row(job)["worktree"]["status"].as_str().unwrap().into()
}

/// The job's worktree as a list has it, which looks only at those whose refs have moved.
fn listed(home: &Home, job: &str) -> serde_json::Value {
    home.rows().into_iter().find(|row| row["id"] == job).unwrap()["worktree"].take()
}

fn head(home: &Home) -> String {
    home.sh("git rev-parse main")
}

/// Checks that a landing fails for this cause, and leaves the target where it was.
#[track_caller]
fn does_not_land(home: &Home, job: &str, cause: &str) {
    let before = head(home);
    home.refuses(&["land", job], cause);
    assert_eq!(head(home), before);
}

#[test]
fn the_status_follows_the_target_and_knows_work_that_has_landed_by_any_way() {
    let home = repository();
    let own = |file: &str| {
        in_worktree(&home, &format!("echo {file} > {file}; git add .; git commit -qm {file}"))
    };
    let (empty, _) = in_worktree(&home, "true");
    let (clashing, _) = in_worktree(&home, "echo own > src/lib");
    let ways = ["merge -q --no-edit", "cherry-pick", "merge -q --squash"];
    let jobs = ["merged", "picked", "squashed"].map(own);
    let objects = home.sh("git count-objects");
    assert_eq!(
        [&empty, &clashing, &jobs[0].0].map(|job| status(&home, job)),
        ["empty", "ready", "ready"]
    );
    assert_eq!(home.sh("git count-objects"), objects);

    home.sh("echo theirs > src/lib; git commit -qam theirs");
    for ((job, path), way) in jobs.iter().zip(ways) {
        home.sh(&format!(
            "git {way} $(git -C {path} rev-parse HEAD); git commit -qm done --allow-empty"
        ));
        assert_eq!(status(&home, job), "landed", "{way}");
    }
    let (rebased, path) = own("rebased");
    home.sh("echo later > squashed; git commit -qam later");
    home.sh(&format!("git -C {path} rebase -q main; git merge -q $(git -C {path} rev-parse HEAD)"));
    assert_eq!(status(&home, &rebased), "landed");
    home.sh(&format!("git -C {} merge -q main", home.ok(&["path", &empty])));
    for (filter, count) in [("s:landed", 4), ("s:conflicts", 1), ("s:empty", 1), ("s:ready", 0)] {
        until(filter, || home.json(&["list", "--json", filter]).as_array().unwrap().len() == count);
    }
    assert!(home.remark(&["land", &jobs[2].0]).contains("it has landed on main"));
    does_not_land(&home, &empty, "it has no change to land");
    for (job, _) in jobs {
        assert!(home.remark(&["rm", &job]).contains("held no work"));
    }
}

#[test]
fn foreseeing_a_conflict_runs_no_merge_driver() {
    let home = repository();
    let driver = "git config merge.x.driver 'touch ~/sprung'; echo '* merge=x' > .gitattributes";
    let (job, _) = in_worktree(&home, &format!("{driver}; echo own > src/lib"));
    home.sh("echo theirs > src/lib; git commit -qam theirs");
    assert_eq!(status(&home, &job), "conflicts");
    assert!(!home.root.join("sprung").exists());
}

#[test]
fn a_landing_commits_the_work_and_only_fast_forwards_the_users_checkout() {
    let home = project("check = 'test -e other && test -e new'");
    let job = home.ok(&["run", "--worktree", "run: mv .worktreeinclude new"]);
    home.wait(&job);
    home.sh(&format!(
        "{MOVE_ON}; echo staged >> src/lib; git add src; echo edit >> src/lib; touch notes"
    ));
    home.sh("git config merge.autoStash true; git config merge.ff false");
    let users_work =
        || home.sh("git status --porcelain; git diff; git diff --cached; git stash list");
    let before = users_work();
    assert!(home.remark(&["land", &job]).contains("landed on main as "));
    assert_eq!(users_work(), before);
    assert_eq!(home.sh("git log --format=%s"), "run: mv .worktreeinclude new\nother\none");
    assert_eq!(home.sh("git ls-files"), ".gitignore\nnew\nother\nsrc/lib");
    let tree = &home.row(&job)["worktree"];
    assert!(tree["status"] == "landed" && tree["check"] == "passed", "{tree}");

    // The job can go on from there.
    home.say(&job, "run: echo more > new");
    assert_eq!(status(&home, &job), "ready");
    home.ok(&["land", "-m", "More", &job]);
    assert_eq!(home.sh("git log -1 --format=%s; cat new"), "More\nmore");
    assert!(home.remark(&["rm", &job]).contains("held no work"));
}

#[test]
fn a_jobs_commits_are_kept_beside_the_targets_line_or_squashed_onto_it() {
    let home = repository();
    let two = |name: &str| {
        let commit = |n| format!("touch {name}{n}; git add .; git commit -qm {name}{n}");
        in_worktree(&home, &format!("git switch -q --detach; {}; {}", commit(1), commit(2))).0
    };
    let [straight, merged, squashed] = ["a", "b", "c"].map(two);
    home.ok(&["land", &straight, &merged]);
    home.ok(&["land", "--squash", &squashed]);
    let line = home.sh("git log --first-parent --format=%s | cut -c1-12");
    assert_eq!(line, "job\nMerge branch\na2\na1\none");
    assert_eq!(
        home.sh("git log -1 --format=%b; git log --format=%s main^^2"),
        "* c1\n* c2\n\nb2\nb1\none"
    );
    for job in [straight, merged, squashed] {
        assert_eq!(status(&home, &job), "landed");
        assert!(home.remark(&["rm", &job]).contains("held no work"));
    }
    assert_eq!(left_in_git(&home), "");
}

#[test]
fn the_base_is_the_target_whether_or_not_a_checkout_has_it() {
    let home = repository();
    home.sh(&format!("git branch release; {MOVE_ON}"));
    home.refuses(&["run", "--base", "release^", "hello"], "there is no local branch");
    let land = |file: &str| {
        let job = home.ok(&["exec", "--base", "release", "touch", file]);
        home.wait(&job);
        home.ok(&["land", &job]);
    };
    let before = head(&home);
    land("first");
    home.sh("git worktree add -q ../release release");
    land("second");
    assert_eq!(home.sh("cd ../release; ls; git status --porcelain"), "first\nsecond\nsrc");
    assert_eq!(head(&home), before);
    home.sh("git switch -q --detach");
    does_not_land(&home, &in_worktree(&home, "touch work").0, "it has no target");
}

#[test]
fn a_landing_touches_nothing_that_the_user_is_in_the_middle_of() {
    let home = repository();
    let (job, path) = in_worktree(&home, "echo own >> src/lib; echo own > data; git add -f data");
    home.sh(MOVE_ON);
    for (begin, cause, end) in [
        ("echo mine >> src/lib", "src/lib", "git diff | grep -q mine; git checkout -q src"),
        ("echo mine > data", "data", "grep -q mine data; rm data"),
        ("git rebase -q --exec false HEAD^ || true", "a rebase", "git rebase --continue"),
        ("git revert -n HEAD", "a revert is under way", "git revert --abort"),
        (
            "cd $W; git bisect start",
            "a bisection is under way in its worktree",
            "cd $W; git bisect reset",
        ),
    ] {
        home.sh(&format!("W={path}; {begin}"));
        does_not_land(&home, &job, cause);
        home.sh(&format!("W={path}; {end}"));
    }
    home.ok(&["land", &job]);

    let busy = home.ok(&["run", "--worktree", "slow: 900"]);
    home.working(&busy);
    does_not_land(&home, &busy, "in the middle of a turn");
    does_not_land(&home, &home.finished("hello"), "it has no worktree");
}

#[test]
fn a_conflict_goes_to_the_agent_and_lands_only_once_it_is_resolved_and_asked_for_again() {
    let home = repository();
    let job = home.ok(&["run", "--worktree", "run: echo own > src/lib; echo own >> .gitignore"]);
    home.wait(&job);
    home.sh(&format!(
        "echo theirs > src/lib; git rm -q .gitignore; git commit -qam theirs; {MOVE_ON}"
    ));
    does_not_land(&home, &job, "it conflicts with main in .gitignore, src/lib");
    home.wait(&job);
    assert!(home.heard(&job)[1].contains("- .gitignore\n- src/lib"));
    assert!(!home.ok(&["diff", &job]).contains("other"));
    home.say(&job, "run: git add src/lib; rm .gitignore");
    assert_eq!(status(&home, &job), "conflicts");
    does_not_land(&home, &job, "it conflicts with main in src/lib;");
    home.wait(&job);
    home.say(&job, "run: echo both > src/lib");
    assert_eq!(
        (status(&home, &job).as_str(), home.sh("cat src/lib").as_str()),
        ("ready", "theirs")
    );
    home.ok(&["land", &job]);
    assert_eq!(home.sh("cat src/lib; git status --porcelain"), "both");
    assert!(home.remark(&["rm", &job]).contains("held no work"));
}

#[test]
fn an_update_brings_the_target_in_and_committed_markers_never_land() {
    let home = project("check = 'test -e other'");
    let (job, path) = in_worktree(&home, "echo own > src/lib");
    home.sh(MOVE_ON);
    let before = head(&home);
    assert!(home.remark(&["update", &job]).contains("updated from main"));
    home.wait(&job);
    assert!(home.row(&job)["worktree"]["check"] == "passed" && head(&home) == before);
    home.sh("echo theirs > src/lib; git commit -qam theirs");
    home.refuses(&["update", &job], "resolve that in its worktree");
    home.sh(&format!("git -C {path} commit -qam careless"));
    assert_eq!(status(&home, &job), "conflicts");
    does_not_land(&home, &job, "src/lib still has conflict markers");
}

#[test]
fn queued_jobs_are_each_checked_on_top_of_the_last() {
    let home = project("check = 'test ! -e a || test ! -e b'");
    let jobs = ["a", "b", "c"].map(|file| in_worktree(&home, &format!("touch {file}")).0);
    let output = home.output(&["land", &jobs[0], &jobs[1], &jobs[2]]);
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stderr).contains("not landed: the check failed on top of main"));
    assert_eq!(home.sh("ls"), "a\nc\nsrc");
    assert_eq!(jobs.each_ref().map(|job| status(&home, job)), ["landed", "ready", "landed"]);
    assert_eq!(home.row(&jobs[1])["worktree"]["check"], "failed");
}

#[test]
fn what_changes_under_a_landing_is_checked_again_or_does_not_land() {
    let home = project(&format!("check = 'test -e ~/armed || exit 0; ls > ~/checked; {GATE}'"));
    let agent = home.ok(&["run", "--worktree", "run: touch a"]);
    home.wait(&agent);
    let [(edited, path), (queued, queued_path)] =
        ["b", "c"].map(|file| in_worktree(&home, &format!("touch {file}")));
    home.write("armed", "");
    let start = |jobs: &[&str]| {
        home.sh("rm -f ~/go ~/checked");
        let landing =
            home.roost(&[&["land"], jobs].concat()).stderr(Stdio::piped()).spawn().unwrap();
        until("it is being checked", || home.root.join("checked").exists());
        landing
    };
    let landing = start(&[&agent]);
    assert!(home.remark(&["reply", &agent, "run: touch late"]).contains("waiting for its landing"));
    home.sh(&format!("{MOVE_ON}; touch ~/go"));
    assert!(landing.wait_with_output().unwrap().status.success());
    assert_eq!([home.read("checked"), home.sh("ls")], ["a\nother\nsrc"; 2]);
    home.wait(&agent);
    assert_eq!(status(&home, &agent), "ready");

    let before = head(&home);
    let seen = home.row(&queued)["worktree"]["tree"].take();
    home.sh(&format!("echo asked >> {queued_path}/c"));
    let landing = start(&[&edited, &queued]);
    until("the queued one's files are noted", || listed(&home, &queued)["tree"] != seen);
    home.sh(&format!("echo edit >> {path}/b; echo edit >> {queued_path}/c; touch ~/go"));
    let said = text(&landing.wait_with_output().unwrap().stderr);
    assert!(
        said.contains("changed while the check ran") && said.contains("changed since"),
        "{said}"
    );

    let landing = start(&[&edited]);
    home.ok(&["interrupt", &edited]);
    assert!(text(&landing.wait_with_output().unwrap().stderr).contains("it was interrupted"));
    assert_eq!(head(&home), before);
}

#[test]
fn stopping_the_supervisor_gives_a_landing_up_and_ends_its_check() {
    let home = project("check = 'test -e ~/armed || exit 0; echo $$ > ~/shell; sleep 900'");
    let (job, _) = in_worktree(&home, "touch work");
    home.write("armed", "");
    let before = head(&home);
    let mut landing = home.roost(&["land", &job]).stderr(Stdio::null()).spawn().unwrap();
    until("it is being checked", || !home.read("shell").is_empty());
    home.ok(&["daemon", "stop"]);
    assert_eq!(landing.wait().unwrap().code(), Some(1));
    until("the check has ended", || !is_alive(home.read("shell").parse().unwrap()));
    home.wait(&job);
    assert_eq!(head(&home), before);
}

#[test]
fn hooks_and_signing_apply_to_every_commit_that_a_landing_makes() {
    let home = repository();
    let (job, _) = in_worktree(&home, "touch a; git add .; git commit -qm a; touch b");
    home.sh(MOVE_ON);
    let hook = |name: &str, script: &str| {
        home.script(&format!("shop/.git/hooks/{name}"), &format!("#!/bin/sh\n{script}"))
    };
    hook("pre-commit", "echo lint failed; exit 1");
    does_not_land(&home, &job, "lint failed");
    hook("pre-commit", "echo formatted > b; git add b");
    does_not_land(&home, &job, "a commit hook has changed its files");
    hook("commit-msg", "printf '\\nChange-Id: 1\\n' >> \"$1\"");
    let sign = "#!/bin/sh\ncat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signed";
    home.sh(&format!(
        "git config commit.gpgSign true; git config gpg.program {}",
        home.script("sign", sign)
    ));
    home.ok(&["land", "--squash", &job]);
    let commit = home.sh("git cat-file commit main");
    assert!(commit.contains("gpgsig signed") && commit.ends_with("Change-Id: 1"), "{commit}");
}

/// Lands jobs in threes, while the supervisor is killed at random.
fn land_under_kills(count: usize) {
    let home = project("check = 'echo checking'");
    home.sh("echo staged >> src/lib; git add src; echo edit >> src/lib; touch notes");
    let users_work = || home.sh("git status --porcelain; git diff; git diff --cached");
    let (before, mut kills) = (users_work(), 0);
    for round in 0..count.div_ceil(3) {
        let commit = |file: &str| format!("touch {file}; git add .; git commit -qm {file}");
        let scripts = [
            commit(&format!("a{round}")),
            format!("touch b{round}"),
            format!("{}; touch d{round}", commit(&format!("c{round}"))),
        ];
        let jobs = scripts.map(|script| in_worktree(&home, &script).0);
        let mut args = vec!["land"];
        args.extend((round % 2 == 1).then_some("--squash"));
        args.extend(jobs.iter().map(String::as_str));
        let is_over = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 0..6 {
                    std::thread::sleep(Duration::from_millis(fastrand::u64(..150)));
                    let holder = roost::sys::Lock::holder(&home.root.join("state/supervisor.lock"));
                    if let Some(pid) = holder.filter(|_| !is_over.load(Ordering::Relaxed)) {
                        kill(pid);
                        kills += 1;
                    }
                }
            });
            let output = home.output(&args);
            is_over.store(true, Ordering::Relaxed);
            assert!(output.status.success(), "round {round}: {}", text(&output.stderr));
        });
        assert_eq!(users_work(), before);
        let left = "find .git -name '*.lock' -o -name 'MERGE_HEAD' -o -name 'rebase-*'";
        assert_eq!(home.sh(left), "");
        for job in jobs {
            assert_eq!(status(&home, &job), "landed");
            assert!(home.remark(&["rm", &job]).contains("held no work"));
        }
        // Each file was added by exactly one commit, and each job moved the target once.
        let added = home.sh("git log --format= --name-only --diff-filter=A | grep '^[a-d][0-9]'");
        assert_eq!(added.lines().count(), 4 * (round + 1), "{added}");
        assert_eq!(
            home.sh("git ls-tree --name-only main | grep -c '^[a-d][0-9]'"),
            (4 * (round + 1)).to_string()
        );
        assert_eq!(
            home.sh("git reflog main | grep -c 'roost land'"),
            (3 * (round + 1)).to_string()
        );
    }
    home.sh("git fsck --no-dangling");
    println!("{} landings, {kills} kills", count.div_ceil(3) * 3);
}

#[test]
fn landings_go_through_once_though_the_supervisor_is_killed() {
    land_under_kills(6);
}

#[test]
#[ignore = "takes minutes"]
fn chaos_in_two_hundred_landings() {
    land_under_kills(200);
}

#[test]
fn a_fast_forward_that_prints_goes_on_to_its_end_when_the_supervisor_is_killed() {
    let home = repository();
    let (job, _) = in_worktree(&home, "echo a > a; echo m > m.dat; echo z > z");
    let wait = "touch ~/smudging; until [ -e ~/go ]; do sleep 0.02; done; echo smudged >&2 && cat";
    home.sh(&format!("echo '*.dat filter=slow' > .git/info/attributes; git config filter.slow.smudge '{wait}'; git config filter.slow.clean cat; git config filter.slow.required true"));
    let mut landing = home.roost(&["land", &job]).stderr(Stdio::null()).spawn().unwrap();
    until("the checkout is being written", || home.root.join("smudging").exists());
    kill(home.supervisor());
    home.write("go", "");
    landing.wait().unwrap();
    home.when(&job, |row| row["worktree"]["status"] == "landed");
    assert_eq!(home.sh("git status --porcelain; cat z"), "z");
}

#[test]
fn a_commit_that_the_user_has_dropped_never_comes_back_with_a_job() {
    let home = repository();
    let (job, _) = in_worktree(&home, "echo x > x");
    home.sh("echo secret > secret; git add secret; git commit -qm secret");
    let (later, _) = in_worktree(&home, "echo y > y");
    let drop_it = "if [ -e secret ]; then git -C $ROOST_PROJECT reset -q --hard HEAD~; fi";
    home.configure(&format!("[projects.'{}']\ncheck = '{drop_it}'", home.work.display()));
    home.refuses(&["land", &job], "was rewritten");
    home.ok(&["land", &job]);
    does_not_land(&home, &later, "git rebase --autostash --onto main");
    assert_eq!(home.sh("git ls-tree --name-only main secret x"), "x");
}

#[test]
fn a_check_that_has_gone_missing_is_not_skipped() {
    let home = repository();
    home.write("shop/.roost.toml", "check = 'false'");
    home.ok(&["trust"]);
    let (job, _) = in_worktree(&home, "echo x > x");
    home.when(&job, |row| row["worktree"]["check"] == "failed");
    home.sh("rm .roost.toml");
    does_not_land(&home, &job, "it had a check");
    home.write("shop/.roost.toml", "");
    home.ok(&["land", &job]);
}

#[test]
fn work_in_a_nested_repository_keeps_a_job_from_landing_without_it() {
    let home = repository();
    let (job, _) = in_worktree(&home, "echo x > x; git init -q vendor; echo v > vendor/v");
    does_not_land(&home, &job, "vendor/ is a repository of its own");
}

#[test]
fn a_branch_of_the_users_that_the_agent_switched_to_is_not_moved() {
    let home = repository();
    let feature = home.sh("git switch -qc feature; echo f > f; git add f; git commit -qm f; git rev-parse HEAD; git switch -q main");
    let (job, _) = in_worktree(&home, "git switch -q feature; echo x > x");
    home.ok(&["land", "--squash", &job]);
    assert_eq!(home.sh("git rev-parse feature"), feature);
    assert_eq!(home.sh("cat f x"), "f\nx");
}

#[test]
fn hooks_in_an_ignored_folder_judge_only_what_lands_and_add_nothing_unseen() {
    let home = repository();
    home.sh("echo hooks >> .git/info/exclude; mkdir hooks; git config core.hooksPath hooks");
    let (job, _) = in_worktree(&home, "echo x > x");
    home.sh(MOVE_ON);
    home.script(
        "shop/hooks/commit-msg",
        "#!/bin/sh\ngrep -q ^feat $1 || { echo start with feat >&2; exit 1; }",
    );
    does_not_land(&home, &job, "start with feat");
    home.script(
        "shop/hooks/post-merge",
        "#!/bin/sh\nrm $0; touch made; git add made; git commit -qnm made",
    );
    home.refuses(&["land", "--squash", "-m", "feat: x", &job], "a merge hook has made a commit");
    home.ok(&["land", "--squash", "-m", "feat: x", &job]);
    assert_eq!(home.sh("git log -1 --format=%s"), "feat: x");
}
