//! Replies and dialogs.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use roost::config::Paths;
use roost::lifecycle::JobAction;
use roost::protocol::client::{PROTOCOL, Request, RequestKey, Response};

use crate::support::window::{ENTER, ctrl};
use crate::support::{Home, kill, text};

#[test]
fn replies_wait_for_the_turn_and_arrive_in_order() {
    let home = Home::new();
    let job = home.ok(&["run", "run: until test -e go; do sleep 0.02; done"]);
    home.working(&job);
    for reply in ["one", "mistake", "two"] {
        assert_eq!(home.remark(&["reply", &job, reply]), "stored · waiting for the turn to end");
    }
    home.ok(&["reply", &job, "--withdraw", "3"]);
    home.write("shop/go", "");
    assert_eq!(
        (home.wait(&job).as_str(), &home.heard(&job)[1..]),
        ("done", &["one", "two"].map(String::from)[..])
    );
}

#[test]
fn replies_to_a_slow_starter_survive_the_supervisor() {
    let home = Home::new().reaping();
    let job = home.finished("hello");
    home.reaped(&job);
    home.quirks("slow-start");
    assert_eq!(home.remark(&["reply", &job, "one"]), "sent · restarting the session");
    home.ok(&["reply", &job, "two"]);
    home.ok(&["reply", &job, "three"]);
    kill(home.supervisor());
    home.quirks("");
    home.wait(&job);
    assert_eq!(home.heard(&job), ["hello", "one", "two", "three"]);
}

#[test]
fn a_request_that_is_repeated_after_a_lost_answer_is_stored_once() {
    let home = Home::new();
    let job = home.finished("hello");
    let action = JobAction::Reply { text: "again".into(), raw: false, now: false };
    let request =
        Request::Act { key: RequestKey::random(), job: job.clone(), action, env: home.env.clone() };
    for _ in 0..2 {
        let paths =
            Paths::at(home.root.join("state/config.toml"), &home.root.join("state")).unwrap();
        let mut socket = UnixStream::connect(paths.socket()).unwrap();
        for message in [&Request::Speaks(PROTOCOL), &request] {
            writeln!(socket, "{}", serde_json::to_string(message).unwrap()).unwrap();
        }
        // The first line is the supervisor's greeting.
        let answer = BufReader::new(socket).lines().nth(1).unwrap().unwrap();
        assert!(matches!(serde_json::from_str(&answer), Ok(Response::Done { .. })), "{answer}");
        kill(home.supervisor());
        home.wait(&job);
    }
    assert_eq!(home.heard(&job), ["hello", "again"]);
}

#[test]
fn a_megabyte_arrives_and_more_is_refused() {
    let (home, large) = (Home::new(), "x".repeat(1 << 20));
    let job = text(&home.with_stdin(&["run", "-"], large.as_bytes()).stdout);
    assert!(home.wait(&job) == "done" && home.heard(&job) == [large.clone()]);
    let refused = home.with_stdin(&["reply", &job, "-"], (large + "x").as_bytes());
    assert!(!refused.status.success() && text(&refused.stderr).contains("over the limit of 1 MB"));
    assert!(
        text(&home.with_stdin(&["reply", &job, "-"], b"\xff\xfeh\0").stderr).contains("not UTF-8")
    );
    home.with_stdin(&["reply", &job, "-"], "\u{feff}one\r\ntwo\r\n".as_bytes());
    assert_eq!((home.wait(&job).as_str(), home.heard(&job)[1].as_str()), ("done", "one\ntwo"));
}

#[test]
fn a_reply_never_answers_a_dialog_and_yes_is_not_always() {
    let home = Home::new();
    let job = home.finished("dialog: Drop the table?");
    let row = home.row(&job);
    assert_eq!(
        (&row["question"], &row["dialog"]["options"][1]),
        (&"Drop the table?".into(), &"Yes".into())
    );
    let remark = home.remark(&["reply", &job, "no, stop"]);
    assert!(remark.contains("`roost answer`") && remark.contains("`--now`"));
    home.refuses(&["answer", &job, "7"], "pick 1 to 3");
    home.refuses(&["answer", &job, "yes", "--dialog", "0"], "gone or changed");
    home.ok(&["answer", &job, "yes"]);
    home.wait(&job);
    home.logged(&job, "Picked Yes.\nno, stop");
    home.refuses(&["answer", &job, "yes"], "no dialog open");
    assert_eq!(home.events(&job).iter().filter(|kind| *kind == "question").count(), 1);
}

#[test]
fn a_dialog_that_opens_between_the_paste_and_enter_gets_no_enter() {
    let home = Home::new();
    home.configure("[agents.mine]\ncommand = 'pi'");
    let job = home.ok(&["run", "--agent", "mine", "hello"]);
    home.wait(&job);
    home.quirks("trap");
    home.ok(&["reply", &job, "no, stop"]);
    let row = home.when(&job, |row| row["question"] == "Delete everything?");
    assert_eq!(row["replies"][1]["status"], "uncertain");
    home.ok(&["answer", &job, "no"]);
    home.logged(&job, "Picked None.");
}

#[test]
fn a_reply_that_a_dialog_cuts_off_waits_again_and_arrives_once() {
    let home = Home::new();
    let job = home.finished("hello");
    home.quirks("trap");
    assert_eq!(home.say(&job, "no, stop"), "needs_input");
    assert_eq!(home.row(&job)["replies"][1]["status"], "waiting");
    home.ok(&["answer", &job, "no"]);
    assert_eq!((home.wait(&job).as_str(), home.heard(&job).len()), ("done", 2));
    home.logged(&job, "Picked None.\nno, stop");
}

#[test]
fn an_input_box_that_roost_does_not_know_needs_input_says_so_and_can_be_attached() {
    let home = Home::new();
    home.quirks("new-look");
    let job = home.ok(&["run", "hello"]);
    let waited = home.output(&["wait", &job]);
    assert_eq!((waited.status.code(), text(&waited.stdout)), (Some(1), "needs_input".into()));
    assert!(text(&waited.stderr).contains("does not know this input box"));
    home.window(&["attach", &job]).sees("you:").press("say: by hand\r").sees("\nby hand");
    assert_eq!(home.heard(&job), ["say: by hand"]);
}

#[test]
fn a_reply_that_vanishes_needs_input_until_it_is_resent_or_dropped() {
    let home = Home::new();
    let job = home.finished("hello");
    home.quirks("deaf");
    assert_eq!(home.say(&job, "unheard"), "needs_input");
    assert_eq!(home.output(&["wait", &job]).status.code(), Some(1));
    let view = home.view();
    view.sees_row(&["?", "reply 2 may not have arrived"]).sees("drop the reply");
    view.press(&ctrl('d')).sees_row(&["✓", "Heard: hello"]);
    assert_eq!(home.row(&job)["replies"][1]["status"], "cancelled");
}

#[test]
fn a_prompt_waits_behind_a_dialog_at_the_start_and_declining_that_is_not_done() {
    let home = Home::new();
    home.quirks("trust");
    let [trusted, declined] = [(); 2].map(|()| home.finished("hello"));
    home.ok(&["answer", &trusted, "2"]);
    home.ok(&["answer", &declined, "no"]);
    assert_eq!(
        (home.wait(&trusted).as_str(), home.heard(&trusted)),
        ("done", vec!["hello".into()])
    );
    assert_eq!(
        (home.wait(&declined).as_str(), &home.row(&declined)["replies_held"]),
        ("stopped", &1.into())
    );
}

#[test]
fn a_start_that_sends_no_report_needs_input_and_offers_no_option() {
    let home = Home::new();
    home.quirks("silent");
    let job = home.finished("hello");
    assert_eq!(home.row(&job)["dialog"]["kind"], "startup");
    home.refuses(&["answer", &job, "yes"], "cannot be read");
    home.window(&["attach", &job]).sees("Log in to go on").press(ENTER).sees("Heard: hello");
}

#[test]
fn a_draft_holds_a_reply_back_until_it_is_sent_or_discarded() {
    let home = Home::new().reaping();
    let job = home.ok(&["run", "--keep", "never", "hello"]);
    home.wait(&job);
    let view = home.view();
    view.press(ENTER)
        .loses("Describe a task")
        .press("half a")
        .sees("half a")
        .press(&ctrl('z'))
        .sees("Describe a task");
    assert_eq!(home.say(&job, "from the list"), "needs_input");
    view.sees_row(&["?", "a draft in its input"])
        .press(&ctrl('d'))
        .sees_row(&["✓", "Heard: from the list"]);
    assert_eq!(home.heard(&job), ["hello", "from the list"]);
}

#[test]
fn helpers_that_end_or_fail_make_one_turn_with_one_event() {
    let home = Home::new();
    assert_eq!(
        home.events(&home.finished("helpers:")),
        ["dispatched", "reply_queued", "reply_delivered", "done"]
    );
}

#[test]
fn unknown_and_broken_records_of_a_transcript_are_skipped() {
    let home = Home::new();
    let job = home.finished("hello");
    let noise = r#"'{"type":"novel"}' 'not json' '{"type":"message","message":7}' '[]'"#;
    home.sh(&format!("printf '%s\\n' {noise} >> {}", home.transcript(&job).display()));
    assert_eq!(
        (home.say(&job, "ask: Still there").as_str(), &home.row(&job)["tokens"]),
        ("needs_input", &20.into())
    );
}

#[test]
fn queued_replies_join_the_conversation_as_they_arrive_and_are_found_before() {
    let home = Home::new();
    let job = home.finished("dialog: Go on");
    for reply in ["say: one", "say: withdrawn", "say: two"] {
        home.ok(&["reply", &job, reply]);
    }
    assert!(home.ok(&["search", "two"]).contains(&job));
    home.ok(&["reply", &job, "--withdraw", "3"]);
    home.ok(&["answer", &job, "yes"]);
    home.wait(&job);
    let shown = home.json(&["show", &job, "--json"]);
    let said: Vec<_> = shown["messages"].as_array().unwrap().iter().map(|m| &m["text"]).collect();
    assert_eq!(said[2..], ["say: one", "one", "say: two", "two"]);
}
