//! The project's check, and what goes back to the agent.

use crate::projects::{GATE, project};
use crate::support::{Home, kill, text, until};
use crate::worktrees::{in_worktree, repository};

fn check_of(home: &Home, job: &str) -> serde_json::Value {
    home.row(job)["worktree"]["check"].take()
}

#[test]
fn the_check_runs_after_a_turn_that_changed_the_files_and_lapses_when_they_change_again() {
    let home = project("check = 'echo x >> ~/runs; echo looking; test ! -e broken'");
    let job = home.ok(&["run", "--worktree", "hello"]);
    home.wait(&job);
    assert!(check_of(&home, &job).is_null());
    home.say(&job, "run: touch fine");
    home.say(&job, "run: git add .; git commit -qm same");
    assert_eq!((check_of(&home, &job), home.read("runs")), ("passed".into(), "x".into()));
    home.sh(&format!("touch {}/broken", home.ok(&["path", &job])));
    assert!(check_of(&home, &job).is_null());
    let output = home.output(&["check", &job]);
    assert_eq!((output.status.code(), text(&output.stdout).as_str()), (Some(1), "looking"));
    assert!(text(&output.stderr).contains("the check failed: exit 1 · looking"));
    assert_eq!((check_of(&home, &job), home.heard(&job).len()), ("failed".into(), 3));
}

#[test]
fn a_failure_goes_back_to_the_agent_as_often_as_allowed_and_wait_covers_that() {
    let home =
        project("check = 'seq 100000; printf \"\\033[31mlines: \"; wc -l < work; grep -q 3 work'");
    // This agent adds a line for whatever it is told.
    home.write("on-message", "echo $(($(cat work | wc -l) + 1)) >> work");
    for (allowed, check, heard) in [("1", "failed", 2), ("5", "passed", 3)] {
        let job = home.ok(&["run", "--fix", allowed, "begin"]);
        assert_eq!(home.wait(&job), "done");
        assert_eq!((check_of(&home, &job), home.heard(&job).len()), (check.into(), heard));
        let report = &home.heard(&job)[1];
        assert!(report.contains("\n100000\nlines: ") && report.len() < 10_000, "{report:.500}");
    }
    let home = repository();
    home.refuses(&["run", "--fix", "1", "hello"], "its project has no check");
}

#[test]
fn checks_run_a_few_at_a_time_hold_up_no_reply_and_outlast_the_supervisor() {
    let home = project(&format!("check = 'touch ~/began.$ROOST_PORT; {GATE}'"));
    let jobs = [(); 4].map(|()| home.ok(&["run", "--worktree", "run: touch work"]));
    for job in &jobs {
        assert_eq!(home.when(job, |row| row["worktree"]["check"] == "running")["settled"], false);
    }
    let begun = || home.sh("ls ~ | grep -c began || true");
    until("two have begun", || begun() == "2");
    home.ok(&["reply", &jobs[3], "say: Not held up"]);
    home.when(&jobs[3], |row| row["answer"] == "Not held up");
    kill(home.supervisor());
    assert_eq!(home.output(&["wait", &jobs[0], "--timeout", "0"]).status.code(), Some(124));
    home.write("go", "");
    for job in &jobs {
        assert_eq!((home.wait(job).as_str(), check_of(&home, job)), ("done", "passed".into()));
    }
}

#[test]
fn an_edit_under_a_running_check_gets_no_pass_for_the_files_before_it() {
    let home = project(&format!("check = 'test ! -e broken; touch ~/began; {GATE}'"));
    let job = home.ok(&["exec", "--worktree", "touch", "work"]);
    until("it runs", || home.root.join("began").exists());
    home.sh(&format!("touch {}/broken ~/go", home.ok(&["path", &job])));
    home.wait(&job);
    assert_eq!(check_of(&home, &job), "failed");
}

#[test]
fn an_interrupt_or_a_removal_ends_a_check_with_all_that_it_has_started() {
    let home = project("check = 'sleep 900 & echo $! > ~/sleeper; wait'");
    let started = || {
        until("it runs", || !home.read("sleeper").is_empty());
        home.sh("cat ~/sleeper; rm ~/sleeper").parse().unwrap()
    };
    let job = home.ok(&["exec", "--worktree", "touch", "work"]);
    let sleeper = started();
    home.ok(&["interrupt", &job]);
    until("it has ended", || !crate::support::is_alive(sleeper));
    assert!(home.wait(&job) == "done" && check_of(&home, &job).is_null());

    let job = home.ok(&["exec", "--worktree", "touch", "work"]);
    let sleeper = started();
    home.ok(&["rm", "--discard", &job]);
    until("it has ended", || !crate::support::is_alive(sleeper));
}

#[test]
fn only_the_end_of_an_endless_output_is_kept() {
    let home = project("check = 'seq 1000000'");
    let (job, _) = in_worktree(&home, "true");
    assert!(home.ok(&["check", &job]).ends_with("\n999999\n1000000"));
    let kept = home.root.join(format!("state/jobs/{job}/output")).metadata().unwrap().len();
    assert!((1 << 20..3 << 20).contains(&kept), "{kept}");
}
