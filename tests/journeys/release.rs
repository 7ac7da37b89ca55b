//! What a release stored still opens, and its hosts keep working. `tests/fixtures/make` recorded it.

use std::path::{Path, PathBuf};

use roost::lifecycle::CONTINUATION;
use roost::protocol::host::{FromHost, ToHost};
use serde_json::Value;

use crate::support::window::ctrl;
use crate::support::{Home, kill, pid, text, until};

/// The home directory that the fixtures were made in.
const RECORDED_HOME: &str = "/tmp/roost-fixture";

/// The binary of the last release, which `.ci/run` builds.
const RELEASED_BINARY: &str = "ROOST_TEST_RELEASED";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/0.1.0").join(name)
}

fn recorded(name: &str, home: &Home) -> String {
    let text = std::fs::read_to_string(fixture(name)).unwrap();
    text.replace(RECORDED_HOME, &home.root.to_string_lossy())
}

/// A home with the recorded state in it, as after a power cut and an upgrade.
fn restored() -> Home {
    let home = Home::new().with("SHOP_REGION", "north");
    home.sh(&format!("cp -R '{}'/. ..", fixture("home").display()));
    let database = rusqlite::Connection::open(home.root.join("state/roost.db")).unwrap();
    for (table, column) in [("jobs", "record"), ("environments", "sealed")] {
        let sql = format!("UPDATE {table} SET {column} = replace({column}, ?, ?)");
        database.execute(&sql, [RECORDED_HOME, &home.root.to_string_lossy()]).unwrap();
    }
    // Work that was cut off long ago counts as stopped, and the recording gets older each day.
    let sql = "UPDATE jobs SET record = json_set(record, '$.progress_at', ?)";
    database.execute(sql, [jiff::Timestamp::now().to_string()]).unwrap();
    home
}

/// Every value that was recorded is there, whatever has been added beside it.
fn holds_all_of(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => then
            .iter()
            .all(|(name, value)| now.get(name).is_some_and(|now| holds_all_of(now, value))),
        _ => now == then,
    }
}

#[test]
fn every_job_of_the_first_release_opens_whole() {
    let home = restored();
    let shown: Value = serde_json::from_str(&recorded("shown.json", &home)).unwrap();
    assert_eq!(home.rows().len(), shown.as_object().unwrap().len());
    for (name, then) in shown.as_object().unwrap() {
        let now = home.row(name);
        let kept = "id name agent cwd pinned archived session_id model tokens answer messages worktree created_at";
        for field in kept.split(' ') {
            assert!(holds_all_of(&now[field], &then[field]), "{name}.{field}: {}", now[field]);
        }
        let texts = |row: &Value| {
            row["replies"].as_array().unwrap().iter().map(|r| r["text"].clone()).collect::<Vec<_>>()
        };
        assert_eq!(texts(&now), texts(then), "{name}");
        let state = match name.as_str() {
            "working" | "dialog" | "command-running" | "command-prompt" => "failed",
            "uncertain" => "needs_input",
            _ => then["state"].as_str().unwrap(),
        };
        assert_eq!(now["state"], state, "{name}");
    }
    assert!(home.ok(&["events", "--json"]).starts_with(&recorded("events.jsonl", &home)));
    assert!(home.ok(&["search", "cache is warm"]).contains(shown["done"]["id"].as_str().unwrap()));
    assert_eq!(home.ok(&["logs", "command-done"]), home.sh("seq 100"));
}

#[test]
fn its_jobs_wake_as_the_same_conversations_with_the_replies_that_were_owed() {
    let home = restored();
    for (name, before) in [
        ("asked", &["ask: Redis or not"][..]),
        ("stopped", &["slow: 600"]),
        ("held", &["slow: 600", "say: Set aside"]),
        ("working", &["slow: 600", "say: Queued"]),
    ] {
        assert_eq!(home.say(name, "say: Again"), "done");
        assert_eq!(home.heard(name), [before, &["say: Again"]].concat());
    }
    home.ok(&["reply", "uncertain", "--resend"]);
    assert_eq!(home.wait("uncertain"), "done");
    assert_eq!(home.heard("uncertain"), ["say: First", "say: Unheard"]);
}

#[test]
fn the_secrets_that_it_stored_are_wiped_and_still_reach_their_jobs() {
    let home = restored();
    assert!(home.files_with("made-up").contains("roost.db"));
    home.ok(&["list"]);
    assert_eq!(home.files_with("made-up"), "");
    assert_eq!(home.say("reaped", "say: Again"), "done");
    assert!(home.read("last-start.json").contains("made-up"));
    assert_eq!(home.files_with("made-up"), "");
}

#[test]
fn its_hosts_are_understood_and_told_what_they_understand() {
    let lines = |name| std::fs::read_to_string(fixture(name)).unwrap();
    for line in lines("from-host.jsonl").lines() {
        let understood = serde_json::from_str::<FromHost>(line).expect(line);
        let then = serde_json::from_str(line).unwrap();
        assert!(holds_all_of(&serde_json::to_value(understood).unwrap(), &then), "{line}");
    }
    for line in lines("to-host.jsonl").lines() {
        let message: ToHost = serde_json::from_str(line).expect(line);
        assert_eq!(serde_json::to_string(&message).unwrap(), line);
    }
}

#[test]
#[ignore = "needs the released binary"]
fn live_jobs_of_the_released_binary_carry_on_under_this_one() {
    let mut home = Home::new();
    let released = std::env::var_os(RELEASED_BINARY).expect("the released binary is named");
    let current = std::mem::replace(&mut home.program, released.clone().into());
    assert_eq!(home.ok(&["--version"]), "roost 0.1.0");
    let busy = home.ok(&["run", "run: until test -e go; do sleep 0.02; done"]);
    let [idle, asking] = ["say: Ready", "dialog: Drop it?"].map(|prompt| home.finished(prompt));
    let crashing = home.ok(&["run", "slow: 600"]);
    let command = home.exec("read -p 'Name? ' name; echo hello $name");
    home.working(&busy);
    home.ok(&["reply", &busy, "say: Queued"]);
    home.wait(&command);
    let hosts = [&busy, &idle, &asking].map(|job| home.row(job)["host_pid"].clone());

    home.program = current;
    assert!(home.remark(&["list"]).contains("the supervisor of 0.1.0 was replaced"));
    let old_client = home.command(&released).arg("list").output().unwrap();
    assert!(text(&old_client.stderr).contains("this roost is older"));
    home.write("shop/go", "");
    assert_eq!((home.wait(&busy).as_str(), &home.row(&busy)["answer"]), ("done", &"Queued".into()));
    home.ok(&["answer", &asking, "yes"]);
    home.logged(&asking, "Picked Yes.");
    assert_eq!(home.say(&command, "Ada"), "done");
    home.logged(&command, "hello Ada");
    let mut window = home.window(&["attach", &idle]);
    window.sees("Ready").press("say: Typed\r").sees("\nTyped").press(&ctrl('z'));
    assert_eq!(window.exit_code(), 0);
    assert_eq!(home.say(&idle, "say: Replied"), "done");
    assert_eq!([&busy, &idle, &asking].map(|job| home.row(job)["host_pid"].clone()), hosts);

    kill(pid(&home.working(&crashing)["pid"]));
    until("it is continued", || home.heard(&crashing) == ["slow: 600", CONTINUATION]);
    home.ok(&["respawn", "--all"]);
    assert_eq!(home.say(&idle, "say: Woken"), "done");
    assert_eq!(home.heard(&idle), ["say: Ready", "say: Typed", "say: Replied", "say: Woken"]);
}
