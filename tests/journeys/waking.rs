//! Reaping and waking.

use alacritty_terminal::term::cell::Flags;

use crate::support::window::{ENTER, ESC, ctrl};
use crate::support::{Home, is_alive, kill, pid, text};

#[test]
fn an_idle_agent_is_reaped_and_one_enter_wakes_it_under_its_dimmed_screen() {
    let home = Home::new().reaping();
    let view = home.view();
    view.enter("say: The cache is warm").sees_row(&[
        "∙",
        "say: The cache is warm",
        "The cache is warm",
    ]);
    let before = home.row("say-cache-is-warm");
    assert_eq!(home.job_processes(), [view.pid()]);
    assert!(
        home.ok(&["daemon", "logs"])
            .contains(&format!("reap {}: idle at its prompt for", before["id"].as_str().unwrap()))
    );

    home.quirks("slow-start");
    view.press(ENTER).sees("Session is starting…");
    assert!(view.cell_of("The cache is warm").flags.contains(Flags::DIM));
    view.press("typed earlyy\x7f\r");
    home.quirks("");
    view.loses("Session is starting…").sees("typed early\n");
    assert!(!view.cell_of("The cache is warm").flags.contains(Flags::DIM));
    let after = home.row("say-cache-is-warm");
    assert_eq!(
        (&after["changed_at"], &after["session_id"]),
        (&before["changed_at"], &before["session_id"])
    );
    assert_eq!(home.heard("say-cache-is-warm"), ["say: The cache is warm"]);
    view.press(&ctrl('z')).sees_row(&["❯ ✓", "The cache is warm"]);
}

#[test]
fn text_typed_during_a_wake_never_reaches_a_dialog_and_esc_leaves_the_wait() {
    let home = Home::new().reaping();
    let job = home.finished("hello");
    home.reaped(&job);
    home.quirks("slow-start trust");
    let view = home.view();
    view.press(ENTER).sees("Session is starting…").press(ESC).sees("Describe a task");
    home.ok(&["stop", &job]);
    view.sees("■")
        .press(ENTER)
        .sees("Enter again")
        .press(ENTER)
        .sees("Session is starting…")
        .press("2 words\r");
    home.quirks("trust");
    view.sees("❯ 1. Yes, always").press(ENTER).sees("2 words");
}

#[test]
fn a_failed_wake_shows_its_cause_and_loses_nothing() {
    let home = Home::new().reaping();
    let job = home.finished("say: Still here");
    let id = home.reaped(&job)["session_id"].clone();
    home.quirks("broken");
    let view = home.view();
    view.press(ENTER).sees("✗ exit 1 · error: no such model · press a key").sees("Still here");
    view.press("x").sees("Describe a task");
    home.quirks("copy");
    home.refuses(&["respawn", &job], &format!("and got {}-copy", id.as_str().unwrap()));
    home.quirks("");
    assert_eq!((home.say(&job, "more").as_str(), &home.row(&job)["session_id"]), ("done", &id));
    assert_eq!(home.heard(&job), ["say: Still here", "more"]);
}

#[test]
fn a_missing_folder_or_transcript_fails_the_wake_and_nothing_starts_afresh() {
    let home = Home::new().reaping();
    home.write("gone/file", "");
    let homeless = home.ok(&["run", "--cwd", "../gone", "hello"]);
    let forgetful = home.finished("hello");
    home.reaped(&homeless);
    home.reaped(&forgetful);
    home.sh("rm -r ../gone ../last-start.json");
    std::fs::remove_file(home.transcript(&forgetful)).unwrap();
    for (job, cause, status) in [
        (&homeless, "gone does not exist", "waiting"),
        (&forgetful, "its transcript is gone", "held"),
    ] {
        assert_eq!(home.say(job, "more"), "failed");
        let row = home.row(job);
        assert!(
            row["summary"].as_str().unwrap().contains(cause)
                && row["replies"][1]["status"] == status,
            "{row}"
        );
    }
    assert_eq!(home.read("last-start.json"), "");
}

#[test]
fn many_clients_at_once_get_one_worker_and_one_delivery() {
    let home = Home::new().reaping();
    let job = home.finished("hello");
    home.reaped(&job);
    home.quirks("slow-start");
    let windows = [(); 3].map(|()| home.window(&["attach", &job]));
    home.ok(&["reply", &job, "once"]);
    windows.iter().for_each(|window| _ = window.sees("Session is starting…"));
    home.quirks("");
    windows.iter().for_each(|window| _ = window.sees("Heard: once"));
    assert_eq!(
        (home.heard(&job), home.events(&job).iter().filter(|kind| *kind == "revived").count()),
        (vec!["hello".into(), "once".into()], 1)
    );
}

#[test]
fn a_wake_follows_a_new_conversation_and_not_one_that_a_child_reports() {
    let home = Home::new().reaping();
    let job = home.finished("old");
    home.ok(&["reply", &job, "--raw", "/new"]);
    let report = r#"run: b="pid=$$:time=$(date +%s):argv=cGk=,LS1zZXNzaW9u,ZXZpbA=="; m=$(printf %s "$b:$OSC7577_TOKEN" | shasum -a 256); printf '\033]7577;%s:mac=%s\a' "$b" "${m%% *}""#;
    home.say(&job, report);
    home.reaped(&job);
    home.say(&job, "later");
    assert_eq!(home.heard(&job), [report, "later"]);
}

#[test]
fn work_that_a_turn_left_running_keeps_a_job_awake_and_a_helper_does_not() {
    let home = Home::new().reaping();
    home.quirks("helper");
    let busy = home.finished("spawn: exec sleep 90");
    let silent = home.ok(&["run", "slow: 90"]);
    home.reaped(&home.finished("only a helper"));
    let row = home.row(&busy);
    assert!(row["awake_because"].as_str().unwrap().starts_with("background work: s"), "{row}");
    assert_eq!(home.row(&silent)["state"], "working");
    kill(
        row["answer"]
            .as_str()
            .unwrap()
            .trim_matches(|c: char| !c.is_ascii_digit())
            .parse()
            .unwrap(),
    );
    home.reaped(&busy);
}

#[test]
fn pinning_keeps_a_job_awake_and_a_changed_limit_applies_to_running_jobs() {
    let home = Home::new();
    let (pinned, other) = (home.finished("one"), home.finished("two"));
    home.ok(&["pin", &pinned]);
    let worker = pid(&home.row(&pinned)["pid"]);
    home.configure("reap_idle_minutes = 0.001");
    home.reaped(&other);
    home.configure("reap_idle_minuets = 0");
    let warning = text(&home.output(&["list"]).stderr);
    assert!(
        warning
            .contains("line 1: `reap_idle_minuets` is unknown; did you mean `reap_idle_minutes`?"),
        "{warning}"
    );
    assert!(is_alive(worker));
    home.ok(&["unpin", &pinned]);
    home.reaped(&pinned);
}

#[test]
fn respawn_all_restarts_live_agents_and_leaves_the_rest() {
    let home = Home::new();
    let (busy, command) = (home.ok(&["run", "slow: 90"]), home.exec("sleep 90"));
    let reaped = home.ok(&["run", "--keep", "0.01s", "hello"]);
    home.reaped(&reaped);
    let before = [&busy, &command].map(|job| home.working(job)["pid"].clone());
    home.ok(&["respawn", "--all"]);
    assert_eq!(
        (home.wait(&busy).as_str(), home.heard(&busy).pop().unwrap().as_str()),
        ("done", "Continue where you left off.")
    );
    assert!(home.row(&busy)["pid"] != before[0] && home.row(&command)["pid"] == before[1]);
    assert!(!home.events(&reaped).contains(&"revived".into()));
}

#[test]
fn an_agent_that_has_moved_is_found_on_the_users_newer_path() {
    let home = Home::new().reaping();
    let job = home.finished("hello");
    home.reaped(&job);
    home.sh("mkdir ../newer; mv ../bin/pi ../newer");
    let path = format!("{}/newer:{}", home.root.display(), home.env["PATH"]);
    let home = home.with("PATH", path);
    assert_eq!((home.say(&job, "more").as_str(), home.heard(&job).len()), ("done", 2));
}
