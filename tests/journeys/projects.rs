//! A project's commands: trust, set-up, teardown, ports and submodules.

use crate::support::{Home, kill, text, until};
use crate::worktrees::{in_worktree, left_in_git, repository};

/// Holds a command until the test writes `~/go`.
pub const GATE: &str = "until test -e ~/go; do sleep 0.02; done";

/// A repository with these lines as its table in the settings.
pub fn project(commands: &str) -> Home {
    let home = repository();
    home.configure(&format!("[projects.'~/shop']\n{commands}"));
    home
}

#[test]
fn the_agent_starts_only_once_the_set_up_has_passed_and_each_worktree_has_its_own_ports() {
    let home = project(&format!("setup = 'echo installing; {GATE}; echo $ROOST_PORT > data'"));
    let prompt = "run: echo $(cat data) $ROOST_PORT $ROOST_PROJECT > ~/saw";
    let job = home.ok(&["run", "--worktree", prompt]);
    let row = home.when(&job, |row| row["summary"] == "setting up · installing");
    assert!(row["state"] == "working" && row["pid"].is_null() && row["settled"] == false);
    assert_eq!(home.ok(&["logs", &job]), "installing");
    home.refuses(&["land", &job], "its set-up has not passed");
    home.write("go", "");
    assert_eq!(home.wait(&job), "done");
    let port = row["worktree"]["port"].as_i64().unwrap();
    assert_eq!(home.read("saw"), format!("{port} {port} {}", home.work.display()));
    let other = home.row(&in_worktree(&home, "true").0)["worktree"]["port"].as_i64().unwrap();
    assert!(other.abs_diff(port) >= 10);

    let inside = home.ok(&["exec", "--in", &job, "--", "sh", "-c", "echo $PWD $ROOST_PORT"]);
    home.wait(&inside);
    assert_eq!(home.ok(&["logs", &inside]), format!("{} {port}", home.ok(&["path", &job])));
    home.ok(&["rm", &inside]);
    // What the set-up made can be made again, so it is no work.
    assert!(home.remark(&["rm", &job]).contains("held no work"));
}

#[test]
fn a_failed_or_stopped_set_up_keeps_the_agent_back_and_can_be_tried_again() {
    let home = project("setup = '''\ncat ~/registry\necho passed anyway'''");
    let job = home.ok(&["run", "--worktree", "hello"]);
    assert_eq!(home.wait(&job), "failed");
    let row = home.row(&job);
    assert!(row["summary"].as_str().unwrap().starts_with("its set-up failed: exit 1 · cat: "));
    assert!(row["replies_held"] == 1 && !home.root.join("last-start.json").exists());
    home.sh(&format!("touch {}/by-hand ~/registry", home.ok(&["path", &job])));
    let written = home.root.join("registry").metadata().unwrap().modified().unwrap();
    until("the files' clock has moved on", || {
        home.write("clock", "").metadata().unwrap().modified().unwrap() > written
    });
    home.ok(&["respawn", &job]);
    assert_eq!((home.wait(&job).as_str(), home.heard(&job)), ("done", vec!["hello".into()]));
    assert!(home.remark(&["rm", &job]).contains("uncommitted changes"));

    home.configure("[projects.'~/shop']\nsetup = 'echo began; sleep 900'");
    let job = home.ok(&["exec", "--worktree", "touch", "ran"]);
    home.logged(&job, "began");
    home.ok(&["stop", &job]);
    assert_eq!(home.wait(&job), "stopped");
    assert!(home.remark(&["rm", &job]).contains("held no work"));
}

#[test]
fn a_set_up_that_loses_its_supervisor_is_ended_and_run_again() {
    let home = project(&format!("setup = 'echo $$ >> ~/shells; {GATE}; echo x >> ~/passed'"));
    let job = home.ok(&["run", "--worktree", "hello"]);
    until("it runs", || !home.read("shells").is_empty());
    kill(home.supervisor());
    home.ok(&["list"]);
    until("it runs again", || home.read("shells").lines().count() == 2);
    home.write("go", "");
    assert_eq!((home.wait(&job).as_str(), home.read("passed").as_str()), ("done", "x"));
    assert_eq!(home.heard(&job), ["hello"]);
}

#[test]
fn a_repositorys_commands_run_only_once_that_very_text_is_accepted() {
    let home = repository();
    home.write("shop/.roost.toml", "setup = 'echo one >> ~/ran'\ncheck = 'true'\n");
    let job = home.ok(&["run", "--worktree", "run: echo \"check = 'touch ~/own'\" > .roost.toml"]);
    assert_eq!(home.wait(&job), "needs_input");
    assert_eq!(home.row(&job)["dialog"]["body"][0], "setup    echo one >> ~/ran");
    home.refuses(&["answer", &job, "yes"], "roost trust");
    assert_eq!(home.read("ran"), "");
    let shown = home.ok(&["trust", "src"]);
    assert!(shown.contains("echo one") && shown.contains("outside any agent's sandbox"), "{shown}");
    assert_eq!((home.wait(&job).as_str(), home.read("ran").as_str()), ("done", "one"));
    assert!(home.row(&job)["worktree"]["check"] == "passed" && !home.root.join("own").exists());
    home.refuses(&["trust", &home.ok(&["path", &job])], "never run");

    // Nor does a job that is dispatched from that worktree take its file.
    let child = home.ok(&["run", "--worktree", "--cwd", &home.ok(&["path", &job]), "hello"]);
    assert_eq!((home.wait(&child).as_str(), home.read("ran").as_str()), ("done", "one\none"));

    home.write("shop/.roost.toml", "\u{feff}setup = 'echo one >> ~/ran'\r\ncheck = 'true'\r\n");
    home.ok(&["check", &job]);
    home.write("shop/.roost.toml", "check = 'touch ~/changed'\nteardown = 'touch ~/changed'");
    home.refuses(&["check", &job], "is new or has changed");
    home.refuses(&["land", &job], "is new or has changed");
    assert_eq!(
        home.say(&job, "run: echo more >> src/lib; roost trust ~/shop 2> ~/said"),
        "needs_input"
    );
    assert!(home.read("said").contains("not for an agent"));
    home.ok(&["answer", &job, "no"]);
    assert_eq!(home.wait(&job), "done");
    assert!(home.remark(&["rm", &child]).contains("no teardown was run"));
    assert!(!home.root.join("changed").exists());
}

#[test]
fn a_mistake_in_a_projects_file_is_named_with_its_line_and_makes_no_worktree() {
    let home = repository();
    for (file, said) in [
        ("setup = 'a'\nchek = 'b'", "line 2: `chek` is unknown; did you mean `check`?"),
        ("\n\ncheck = cargo test", "line 3: "),
        ("check = ['a']", "line 1: invalid type: sequence, expected a string"),
        ("check = \"rm -r ~\\rtrue    \"", "line 1: the command holds a control character"),
    ] {
        home.write("shop/.roost.toml", file);
        home.refuses(&["trust"], &format!(".roost.toml: {said}"));
        home.refuses(&["run", "--worktree", "hello"], &format!(".roost.toml: {said}"));
    }
    assert_eq!(left_in_git(&home), "");
    home.configure("\n[projects.shop]\ncheck = 'true'");
    home.refuses(&["run", "hello"], "line 2: a project's path must start with");
}

#[test]
fn the_settings_win_over_a_projects_file_and_need_no_trust() {
    let home = project("setup = ''\ncheck = 'echo own'");
    home.write("shop/.roost.toml", "setup = 'false'\ncheck = 'false'");
    assert_eq!(home.ok(&["check", &in_worktree(&home, "true").0]), "own");
}

#[test]
fn the_teardown_runs_only_for_a_worktree_that_goes_and_then_its_servers_end() {
    let home =
        project("setup = 'sleep 900 &'\nteardown = 'echo $ROOST_PORT >> ~/down; cat ~/fine'");
    let (job, path) = in_worktree(&home, "touch work");
    let (port, name) = (home.row(&job)["worktree"]["port"].to_string(), path.rsplit('/').next());
    assert!(home.remark(&["rm", &job]).contains("uncommitted changes"));
    assert_eq!(home.read("down"), "");
    home.sh(&format!("rm {path}/work"));
    home.refuses(&["rm", name.unwrap()], "its teardown failed: exit 1");
    home.write("fine", "");
    home.ok(&["rm", name.unwrap()]);
    assert_eq!((home.read("down"), left_in_git(&home)), (format!("{port}\n{port}"), String::new()));
}

#[test]
fn submodules_are_filled_from_the_checkout_and_keep_a_worktree_only_with_work_in_them() {
    let home = repository();
    home.sh("git init -q ../lib; (cd ../lib; echo inner > file; git add .; git commit -qm lib)
        git -c protocol.file.allow=always submodule -q add ../lib vendor/lib; git commit -qm sub; rm -rf ../lib");
    let (job, _) = in_worktree(&home, "cat vendor/lib/file; git status --short");
    assert_eq!(home.ok(&["logs", &job]), "inner");
    assert_eq!(home.row(&job)["worktree"]["status"], "empty");
    assert!(home.remark(&["rm", &job]).contains("held no work"));
    for work in ["echo edit >> file", "git commit -qm own --allow-empty; git reset -q HEAD^"] {
        let (job, _) = in_worktree(&home, &format!("cd vendor/lib; {work}"));
        assert!(home.remark(&["rm", &job]).contains("stays"));
    }
}

#[test]
fn a_landing_follows_the_targets_submodules_and_never_takes_one_back() {
    let home = project("check = 'grep -q newer vendor/file || test ! -e ~/bumped'");
    home.sh("git init -q ../lib; (cd ../lib; echo inner > file; git add .; git commit -qm lib)
        git -c protocol.file.allow=always submodule -q add ../lib vendor; git commit -qm sub");
    let [(job, _), (behind, path)] =
        ["a", "b"].map(|it| in_worktree(&home, &format!("touch {it}")));
    home.sh("(cd vendor; echo newer > file; git commit -qam newer); git commit -qam bump; touch ~/bumped");
    let bumped = home.sh("git rev-parse main:vendor");
    home.ok(&["land", &job]);
    home.sh(&format!("git -C {path} merge -q main"));
    home.refuses(&["land", &behind], "its submodule vendor has changed");
    assert_eq!(home.sh("git rev-parse main:vendor"), bumped);
}

#[test]
fn a_git_that_is_too_old_is_named() {
    let home = repository();
    let (job, _) = in_worktree(&home, "touch work");
    let real = text(&home.command("sh").args(["-c", "command -v git"]).output().unwrap().stdout);
    let pretend = |version: &str| {
        let version = format!("case $* in *' version') echo git version {version}; exit;; esac");
        home.script("bin/git", &format!("#!/bin/sh\n{version}\nexec {real} \"$@\""))
    };
    pretend("2.34.1");
    home.refuses(&["land", &job], "landing needs git 2.38 or later, and yours is 2.34.1");
    pretend("2.9.5 '(Apple Git-1)'");
    home.refuses(&["run", "--worktree", "hello"], "needs git 2.26 or later, and yours is 2.9.5");
}
