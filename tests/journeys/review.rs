//! Reviewing a job's changes, and going to its directory.

use std::path::Path;

use crate::support::window::{ENTER, ESC, LEFT};
use crate::support::{Home, Window, kill, until};
use crate::worktrees::{in_worktree, repository};

const REVIEW: &str = "\x1bv";

/// An agent's job that has run this in its worktree, and the worktree's path.
pub fn worked(home: &Home, script: &str) -> (String, String) {
    let job = home.ok(&["run", "--worktree", "--name", "job", &format!("run: {script}")]);
    home.wait(&job);
    let path = home.row(&job)["worktree"]["path"].as_str().unwrap().to_owned();
    (job, path)
}

fn review(home: &Home) -> Window {
    let view = home.view();
    view.sees_row(&["job"]).press(REVIEW).sees("file 1 of");
    view
}

#[test]
fn comments_outlive_the_view_and_the_supervisor_follow_their_lines_and_arrive_as_one_reply() {
    let home = repository();
    let (job, path) = worked(&home, "printf 'a\\nsecond line\\nthird line\\n' > src/lib");
    let mut view = review(&home);
    view.press("njc")
        .enter("Why second?")
        .sees("1 comment to send")
        .press("jchalf wri")
        .sees("half wri");
    crate::support::signal(view.pid(), roost::sys::process::Signal::HUP);
    view.exit_code();
    kill(home.supervisor());
    home.sh(&format!("printf 'top\\na\\nsecond line\\nthird line\\n' > {path}/src/lib"));

    let view = review(&home);
    view.sees("to send · src/lib:3").sees("draft · src/lib:4").press("ttc").enter("tten");
    view.sees("2 comments to send").press("s").sees("sent 2 comments as one reply");
    home.wait(&job);
    let heard = home.heard(&job);
    assert_eq!(heard.len(), 2);
    for part in
        ["1. src/lib:3\n```diff\n+second line\n```\nWhy second?", "2. src/lib:4", "half written"]
    {
        assert!(heard[1].contains(part), "{}", heard[1]);
    }
    review(&home).sees("2 comments sent");
}

#[test]
fn comments_that_cannot_be_sent_stay_unsent() {
    let home = repository();
    in_worktree(&home, "echo c >> src/lib");
    let view = review(&home);
    view.press("nc")
        .enter("Hm")
        .press("s")
        .sees("there is no agent to tell")
        .sees("1 comment to send");
}

#[test]
fn since_the_last_review_shows_only_what_the_job_has_done_since_and_leaves_the_repository_alone() {
    let home = repository();
    let (job, _) = worked(&home, "echo early >> src/lib; echo first > fresh");
    let view = review(&home);
    let objects = || home.sh("git count-objects; git for-each-ref");
    let before = objects();
    view.sees("2 files").press("m").sees("marked as reviewed");
    assert_eq!(objects(), before);
    view.press("j").sees("since last review").press("r").sees("No change since your last review");

    home.sh("echo theirs > other; git add other; git commit -qm other");
    home.say(&job, "run: git merge -q main; echo late >> fresh");
    view.sees("1 file +1 since your last review").sees("2 + late").loses("early");
    view.press("r").sees("2 files +3").sees("early");
}

#[test]
fn the_users_git_settings_do_not_disturb_a_review_and_attributes_mark_generated_files() {
    let home = repository();
    home.sh("seq 50 > long; echo 'out linguist-generated' > .gitattributes; git add .; git commit -qm two
        git config diff.noprefix true; git config diff.renames false; git config color.ui always");
    worked(&home, "mv long 'a b'; echo made > out; printf '\\000' > blob; seq 1000000 > dump");
    let view = review(&home);
    view.sees("a b · renamed from long").sees("▸ out +1 · new · generated");
    view.sees("blob · new · binary").sees("dump +1000000 · new · too large to show");
}

#[test]
fn a_job_with_no_worktree_shows_its_checkouts_uncommitted_changes_and_says_so() {
    let home = repository();
    home.sh("echo mine >> src/lib; git add src/lib");
    let job = home.ok(&["run", "--name", "job", "--cwd", "src", "run: echo its > new"]);
    home.wait(&job);
    let view = home.view();
    view.sees_row(&["job"])
        .press(" ")
        .press(LEFT)
        .sees("may not all be this job's")
        .sees("+ mine")
        .sees("+ its");
    assert!(home.ok(&["diff", &job]).contains("+its"));
    assert!(home.remark(&["diff", &job]).contains("may not all be its own"));
    assert_eq!(home.sh("git status --porcelain"), "M  src/lib\n?? src/new");

    let home = Home::new();
    let job = home.finished("run: echo first > file");
    home.refuses(&["diff", &job], "is in no repository");
    home.sh("git init -q");
    assert!(home.ok(&["diff", &job]).contains("+first"));
}

#[test]
fn on_a_terminal_the_diff_goes_through_gits_pager() {
    let home = repository();
    let (job, _) = in_worktree(&home, "echo c >> src/lib");
    let shown = |args: &[&str], wanted: &str| {
        let mut window = home.window(&[&["diff", &job], args].concat());
        assert_eq!(window.exit_code(), 0);
        window.sees(wanted).screen()
    };
    home.sh("git config core.pager 'sed \"s/^/$LESS /\"'");
    shown(&[], "FRX +c");
    assert!(
        !shown(&["--no-pager"], "+c").contains("FRX") && !home.ok(&["diff", &job]).contains("FRX")
    );
    home.sh("git config pager.diff 'sed \"s/^/own /\"'");
    shown(&[], "own +c");
    home.sh("git config pager.diff false");
    assert!(!shown(&[], "+c").contains("FRX"));
    home.sh("git config pager.diff no-such-pager");
    shown(&[], "+c");
}

#[test]
fn a_shell_an_editor_and_a_command_open_in_the_jobs_directory() {
    let mut home = repository();
    let editor =
        home.script("bin/editor", "#!/bin/sh\necho \"$@\" > ~/edited; echo by-hand >> \"$2\"");
    home.env.insert("EDITOR".into(), editor);
    let (_, path) = worked(&home, "echo c >> src/lib");
    let view = review(&home);
    view.press("n\x1be").sees("4 + by-hand");
    assert_eq!(home.read("edited"), format!("+3 {path}/src/lib"));

    view.press("\x1bs")
        .sees("`exit` returns to the view")
        .enter("echo $ROOST_PORT > shell; exit 3")
        .sees("2 files");
    view.press(ESC).sees("Describe a task").press("\x1bx").sees("to run in the worktree of job");
    view.press("touch $ROOST_PORT").press(ENTER).sees_row(&["touch"]);
    let port = home.sh(&format!("cat {path}/shell"));
    until("the command runs there", || Path::new(&path).join(&port).is_file());
}

#[test]
fn a_large_change_ends_up_whole_and_can_be_landed_from_its_review() {
    let home = repository();
    worked(&home, "for n in $(seq 1000 1400); do seq $n 1$n | head -30 > f$n; done");
    let view = review(&home);
    view.sees("401 files +12030").press("f").enter("1399").sees("file 400 of 401").sees("3 + 1401");
    view.press("\x1bl")
        .sees("f1000")
        .sees("enter land")
        .press(ENTER)
        .sees("All of its change has landed");
}
