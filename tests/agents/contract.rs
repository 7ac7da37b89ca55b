//! What must hold for every built-in agent.

use std::time::Duration;

use alacritty_terminal::term::TermMode;
use alacritty_terminal::term::cell::Flags;
use roost::lifecycle::CONTINUATION;
use roost::sys::process;
use serde_json::{Value, json};

use crate::support::real::Real;
use crate::support::window::{ENTER, ctrl, paste};
use crate::support::{Home, Window, is_alive, kill, pid, text, until};

const VIEW: &str = "Describe a task";

fn only_job(home: &Home) -> String {
    until("there is a job", || !home.rows().is_empty());
    home.rows()[0]["id"].as_str().unwrap().into()
}

/// Attaches, and waits until the agent has the terminal.
fn attach(home: &Home, job: &str) -> Window {
    let window = home.window(&["attach", job]);
    home.when(job, |row| {
        row["awake_because"] == "it is attached" && row["settled"] == true
            || row["state"] == "working"
    });
    window.shows("no picture", |screen| screen.contains("────") || screen.contains("› "));
    window
}

fn detach(mut window: Window) {
    window.press(&ctrl('z'));
    assert_eq!(window.exit_code(), 0);
}

fn sleeps(home: &Home) -> bool {
    home.processes().iter().any(|found| process::arguments(found.pid) == ["sleep", "40"])
}

pub fn a_task_is_done_reaped_and_woken_under_its_last_screen(real: Real) {
    let Real { home, model, .. } = &real.reaping();
    let view = home.view();
    view.enter("slow: 1").sees("1 working").sees_row(&["✓", "Thinking."]);
    let job = only_job(home);
    let live = home.row(&job);
    view.sees_row(&["∙", "Thinking."]);
    let reaped = home.row(&job);
    assert_eq!(
        (&reaped["state"], &reaped["reaped"], &reaped["pid"]),
        (&"done".into(), &true.into(), &Value::Null)
    );
    assert_eq!(home.job_processes(), [view.pid()]);
    assert!(reaped["tokens"] == 110 && reaped["model"].is_string(), "{reaped}");

    let requests = model.requests().len();
    view.notes.lock().unwrap().output.clear();
    view.press(ENTER).loses(VIEW).loses("Session is starting…").sees("Finished.");
    let output = text(&view.notes.lock().unwrap().output);
    let (snapshot, _) = output.split_once("Session is starting…").expect("the bar is shown");
    assert!(snapshot.rsplit_once("\x1b[2m").unwrap().1.contains("Finished."));
    assert!(!view.cell_of("Finished.").flags.contains(Flags::DIM));
    let woken = home.when(&job, |row| row["settled"] == true);
    assert_ne!(woken["pid"], live["pid"]);
    assert_eq!(
        (&woken["session_id"], &woken["changed_at"]),
        (&live["session_id"], &live["changed_at"])
    );
    view.press(&ctrl('z')).sees_row(&["❯", "Thinking."]);
    assert_eq!(model.requests().len(), requests);
}

pub fn a_question_is_answered_from_the_list_live_or_reaped(real: Real) {
    let Real { home, model, .. } = &real.reaping();
    let view = home.view();
    view.enter("ask: Redis or not").sees("Needs input").sees_row(&["?", "Redis or not?"]);
    view.press(" ").enter("ask: Sure").sees_row(&["∙", "Sure?"]);
    view.enter("say: Settled").sees("Completed").sees_row(&["Settled"]);
    assert_eq!(model.conversation(), ["ask: Redis or not", "ask: Sure", "say: Settled"]);
    assert_eq!(model.requests().len(), 3);
}

pub fn a_stopped_job_starts_on_the_second_enter_and_outlives_the_view(Real { home, .. }: Real) {
    let job = home.finished("say: Parked here");
    home.ok(&["stop", &job]);
    let view = home.view();
    view.press(ENTER).sees("say-parked-here is stopped · Enter again to start it");
    assert!(home.row(&job)["pid"].is_null());
    view.press(ENTER).loses(VIEW).loses("Session is starting…").sees("Parked here");
    let worker = pid(&home.row(&job)["pid"]);
    drop(view);
    home.view().sees_row(&["✓", "Parked here"]);
    assert!(is_alive(worker));
}

pub fn a_reply_arrives_once_whenever_the_worker_is_killed(Real { home, model, .. }: Real) {
    let job = home.finished("say: first");
    let mut sent = vec!["say: first".to_owned()];
    for round in 0..20 {
        let worker = pid(&home.when(&job, |row| row["pid"].is_number())["pid"]);
        // Codex's launcher is not the process that holds the conversation.
        let victims = [worker]
            .into_iter()
            .chain(process::descendants(worker).into_iter().map(|info| info.process.pid).take(1));
        let victims: Vec<_> = victims.collect();
        sent.push(format!("say: round {round}"));
        home.ok(&["reply", &job, sent.last().unwrap()]);
        // This delay is what the test varies: dense where the reply is on its way, up to 300 ms.
        std::thread::sleep(Duration::from_millis(round * round * 300 / 361));
        victims.into_iter().for_each(kill);
        home.when(&job, |row| row["pid"] != worker && row["settled"] == true);
        sent.push(format!("say: after {round}"));
        assert_eq!(home.say(&job, sent.last().unwrap()), "done");
    }
    let mut heard = model.conversation();
    heard.retain(|text| text != CONTINUATION);
    assert_eq!(heard, sent);
}

pub fn a_crash_in_mid_turn_is_continued(Real { home, model, .. }: Real) {
    let job = home.ok(&["run", "slow: 60"]);
    let before = home.working(&job);
    kill(pid(&before["pid"]));
    let after = home.when(&job, |row| row["state"] == "done");
    assert_eq!(
        (model.conversation(), &after["session_id"]),
        (vec!["slow: 60".into(), CONTINUATION.into()], &before["session_id"])
    );
}

pub fn a_power_cut_fails_the_job_and_a_reply_resumes_it(real: Real) {
    let (job, Real { home, model, .. }) = (real.run_freely("run: sleep 40"), &real);
    until("the tool runs", || sleeps(home));
    let before = home.working(&job);
    home.cut_power(&job);
    let row = home.row(&job);
    assert_eq!(
        (&row["state"], &row["summary"]),
        (&"failed".into(), &"the session ended while it was working (machine restart?)".into())
    );
    assert!(!sleeps(home));
    assert_eq!(home.remark(&["reply", &job, "continue"]), "sent · restarting the session");
    assert_eq!(home.wait(&job), "done");
    assert_eq!(model.conversation(), ["run: sleep 40", "continue"]);
    assert_eq!(home.row(&job)["session_id"], before["session_id"]);
}

pub fn a_new_conversation_is_the_one_that_wakes(real: Real) {
    let Real { home, model, .. } = &real.reaping();
    let job = home.finished("say: old");
    let old = home.row(&job)["session_id"].clone();
    home.ok(&["reply", &job, "--raw", "/new"]);
    assert_eq!(home.say(&job, "say: new"), "done");
    let new = home.reaped(&job)["session_id"].clone();
    assert_eq!(home.say(&job, "say: again"), "done");
    assert_eq!(model.conversation(), ["say: new", "say: again"]);
    assert!(new != old && home.row(&job)["session_id"] == new);

    // One that has no message yet starts afresh, and does not bring the last one back.
    home.ok(&["reply", &job, "--raw", "/new"]);
    home.reaped(&job);
    assert_eq!(home.say(&job, "say: third"), "done");
    assert_eq!(model.conversation(), ["say: third"]);
}

pub fn two_jobs_in_one_directory_keep_their_own_conversations_and_models(real: Real) {
    let Real { home, model, .. } = &real.reaping();
    let jobs = ["scripted", "other"]
        .map(|name| (name, home.ok(&["run", "--model", name, &format!("say: {name}")])));
    for (name, job) in &jobs {
        home.reaped(job);
        until("both have been answered", || model.requests().len() >= 2);
        assert_eq!(home.say(job, "say: more"), "done");
        assert_eq!(model.conversation(), [format!("say: {name}"), "say: more".into()]);
        assert_eq!(model.requests().pop().unwrap().model, *name);
    }
}

pub fn an_api_error_fails_the_job_with_its_cause(Real { home, model, .. }: Real) {
    let job = home.finished("fail:");
    let row = home.row(&job);
    assert!(
        row["state"] == "failed" && row["summary"].as_str().unwrap().ends_with("scripted failure"),
        "{row}"
    );
    home.ok(&["respawn", &job]);
    assert_eq!(
        (home.wait(&job).as_str(), model.conversation().pop().unwrap().as_str()),
        ("done", CONTINUATION)
    );
}

pub fn a_cancelled_turn_is_idle_and_can_be_reaped(real: Real) {
    let Real { home, model, .. } = &real.reaping();
    let job = home.ok(&["run", "slow: 60"]);
    home.working(&job);
    let window = attach(home, &job);
    window.sees("Thinking.").press("\x1b");
    assert_eq!(home.wait(&job), "idle");
    detach(window);
    home.reaped(&job);

    home.ok(&["reply", &job, "slow: 61"]);
    home.working(&job);
    home.ok(&["interrupt", &job]);
    assert_eq!(home.wait(&job), "idle");
    home.ok(&["reply", &job, "slow: 62"]);
    home.working(&job);
    home.ok(&["reply", &job, "--now", "say: instead"]);
    assert_eq!(
        (home.wait(&job).as_str(), model.conversation().pop().unwrap().as_str()),
        ("done", "say: instead")
    );
}

pub fn awkward_replies_are_text(Real { home, model, .. }: Real) {
    let job = home.finished("say: ready");
    home.write("shop/notes.txt", "");
    for (reply, arrives) in [
        ("!touch ran", "!touch ran"),
        ("/new", "/new"),
        ("  /quit", "/quit"),
        ("/nonsense here", "/nonsense here"),
        ("exit", "exit"),
        ("ends in \\", "ends in \\"),
        ("ends in $HOME", "ends in $HOME"),
        ("see @notes", "see @notes"),
        ("--help", "--help"),
        ("<bash-input>ls", "<bash-input>ls"),
        ("?", "?"),
        ("# note", "# note"),
        ("a\x1b[201~\r!touch ran\x03", "!touch ran"),
        ("zero\u{200b}\u{2060}\u{202e} width 👩‍👩‍👧", "width 👩‍👩‍👧"),
        ("👍", "👍"),
    ] {
        let before = model.conversation().len();
        home.say(&job, reply);
        let heard = model.conversation();
        assert!(
            heard.len() == before + 1 && heard[before].ends_with(arrives),
            "{reply:?}: {heard:?}\n{}",
            home.ok(&["logs", &job])
        );
        assert_eq!(
            home.row(&job)["replies"].as_array().unwrap().last().unwrap()["status"],
            "delivered",
            "{reply:?}"
        );
    }
    assert!(!home.work.join("ran").exists());
}

pub fn a_long_prompt_and_one_of_many_lines_arrive_as_the_users_words(
    Real { home, model, .. }: Real,
) {
    let lines =
        (1..=12).map(|n| format!("line {n}\n\n  !indented {n}")).collect::<Vec<_>>().join("\n");
    let job = home.finished(&lines);
    assert_eq!(model.conversation(), [lines]);

    let long = (0..2600)
        .map(|n| format!("{n:05} {}", "lorem ipsum ".repeat(6).trim()))
        .collect::<Vec<_>>()
        .join("\n");
    assert!(
        long.len() > 200_000
            && home.with_stdin(&["reply", &job, "-"], long.as_bytes()).status.success()
    );
    assert_eq!(
        (home.wait(&job).as_str(), &home.row(&job)["replies"][1]["status"]),
        ("done", &"delivered".into())
    );
    assert!(model.conversation()[1].contains(&long), "{:.300}", model.conversation()[1]);
}

pub fn background_work_keeps_the_job_awake_and_blocks_no_reply(real: Real) {
    let real = real.reaping();
    let work = "until test -e release; do sleep 0.1; done; touch finished";
    let job = real.run_freely(&match real.agent {
        "claude" => format!("tool: Bash {}", json!({"command": work, "run_in_background": true})),
        "codex" => format!("tool: exec_command {}", json!({"cmd": work, "yield_time_ms": 300})),
        _ => format!("run: ({work}) >/dev/null 2>&1 &"),
    });
    let home = &real.home;
    assert_eq!(home.wait(&job), "done");
    assert_eq!(home.say(&job, "say: meanwhile"), "done");
    // Once a job that began idling later has been reaped, this one's limit has passed too.
    home.reaped(&home.finished("say: clock"));
    let row = home.row(&job);
    assert!(
        row["awake_because"].as_str().is_some_and(|why| why.starts_with("background work")),
        "{row}"
    );
    home.write("shop/release", "");
    home.reaped(&job);
    assert!(home.work.join("finished").exists());
}

pub fn a_permission_is_answered_only_on_purpose(Real { home, model, agent }: Real) {
    let confirm = "export default (pi) => pi.on('tool_call', async (call, context) =>
        (await context.ui.confirm('Run this?', call.input.command)) ? undefined : { block: true });";
    let confirm = home.write("confirm.ts", confirm).display().to_string();
    let touch = |file: &str| match agent {
        "codex" => format!(
            "tool: exec_command {}",
            json!({"cmd": format!("touch {file}"), "sandbox_permissions": "require_escalated", "justification": "needed"})
        ),
        _ => format!("run: touch {file}"),
    };
    let flags = match agent {
        "pi" => &["-e", &confirm][..],
        "claude" => &["--permission-mode", "manual"],
        _ => &[],
    };
    let job = home.ok(&[&["run", &touch("one"), "--"], flags].concat());
    assert_eq!(home.wait(&job), "needs_input");
    let row = home.row(&job);
    assert!(
        row["question"].as_str().unwrap().contains("touch one")
            && row["dialog"]["kind"] == "permission",
        "{row}"
    );
    assert!(home.remark(&["reply", &job, "say: queued"]).contains("`roost answer`"));
    assert!(!home.work.join("one").exists());
    home.ok(&["answer", &job, "yes"]);
    assert_eq!(
        (home.wait(&job).as_str(), model.conversation().pop().unwrap().as_str()),
        ("done", "say: queued")
    );
    assert!(home.work.join("one").exists());

    // That yes was for once, and its dialog's id is no good for the next.
    assert_eq!(home.say(&job, &touch("two")), "needs_input");
    home.refuses(
        &["answer", &job, "yes", "--dialog", row["dialog"]["id"].as_str().unwrap()],
        "gone or changed",
    );
    let last = home.row(&job)["dialog"]["options"].as_array().unwrap().len();
    home.ok(&["answer", &job, &last.to_string()]);
    assert_ne!(home.wait(&job), "needs_input");

    assert_eq!(home.say(&job, &touch("three")), "needs_input");
    let view = home.view();
    view.press(" ")
        .sees("1 Yes")
        .press("say: do not")
        .sees(if agent == "codex" { "answer in these words" } else { "decline the dialog" })
        .press(ENTER)
        .sees_row(&["✓", "do not"]);
    assert!(!home.work.join("two").exists() && !home.work.join("three").exists());
}

pub fn a_prompt_waits_behind_a_trust_dialog(Real { home, model, .. }: Real) {
    home.write("new/.pi/settings.json", "{}");
    home.sh("git init -q ../new");
    let job = home.ok(&["run", "--cwd", "../new", "say: trusted"]);
    assert_eq!(home.wait(&job), "needs_input");
    let row = home.row(&job);
    assert!(row["question"].as_str().unwrap().to_lowercase().contains("trust"), "{row}");
    assert!(model.requests().is_empty());
    home.ok(&["answer", &job, "yes"]);
    assert_eq!(
        (home.wait(&job).as_str(), model.conversation()),
        ("done", vec!["say: trusted".into()])
    );
}

pub fn a_draft_is_neither_sent_nor_lost(Real { home, model, agent }: Real) {
    let job = home.finished("say: ready");
    let window = attach(&home, &job);
    window.press("half a thought").sees("half a thought");
    detach(window);
    let state = home.say(&job, "say: reply");
    home.logged(&job, "half a thought");
    if agent != "claude" {
        assert_eq!((state.as_str(), model.requests().len()), ("needs_input", 1));
        home.view().sees("discard the draft").press(&ctrl('d')).sees_row(&["✓", "reply"]);
    }
    assert_eq!(model.conversation(), ["say: ready", "say: reply"]);
}

pub fn a_conversation_can_be_brought_in(Real { home, model, agent }: Real) {
    let first = home.finished("ask: Which cache");
    let id = home.row(&first)["session_id"].as_str().unwrap().to_owned();
    home.refuses(&["run", "--resume", &id], "already");
    home.refuses(&["run", "--resume", "0000"], "no agent has a conversation");
    let hint = home.remark(&["rm", &first]);
    let command = hint.rsplit(": ").next().unwrap().replace("codex", "codex --no-daemon");
    let outside =
        Window::open(&home, "/bin/sh".as_ref(), &["-c", &format!("exec {command}")], (110, 32));
    outside.sees("Which cache?");
    if agent != "pi" {
        home.refuses(&["run", "--resume", &id], "open in another process");
    }
    drop(outside);
    until("it has ended", || home.job_processes().is_empty());

    let job = home.ok(&["run", "--resume", &id]);
    assert_eq!(
        (home.wait(&job).as_str(), &home.row(&job)["name"]),
        ("needs_input", &"ask-which-cache".into())
    );
    assert_eq!(home.say(&job, "say: Redis"), "done");
    assert_eq!(model.conversation(), ["ask: Which cache", "say: Redis"]);
}

pub fn keys_mouse_and_pastes_work_when_attached(Real { home, model, agent }: Real) {
    let page = (1..=60).map(|n| format!("row {n}.")).collect::<Vec<_>>().join("\n\n");
    let job = home.finished(&format!("say: {page}\n\n[link](https://example.com/docs)"));
    let window = attach(&home, &job);
    let wanted = TermMode::ALT_SCREEN
        | TermMode::BRACKETED_PASTE
        | TermMode::SGR_MOUSE
        | TermMode::DISAMBIGUATE_ESC_CODES;
    assert!(
        window.sees("row 60.").loses("row 40.").modes().contains(wanted),
        "{:?}",
        window.modes()
    );
    until("the wheel scrolls", || window.press("\x1b[<64;10;10M").screen().contains("row 4"));

    window.press("say: one\x1b[13;2utwo").sees("two");
    // Codex takes an Enter right after fast typing as part of a paste, unless another key is between.
    window.press("\x1b[F").press(ENTER);
    until("Shift+Enter made a new line", || {
        model.conversation().pop().is_some_and(|last| last == "say: one\ntwo")
    });
    home.when(&job, |row| row["answer"] == "one\ntwo" && row["state"] == "done");
    if agent != "codex" {
        window.press("/copy").sees("/copy").press(ENTER);
        until("the answer is on the clipboard", || {
            window.notes.lock().unwrap().clipboard == "one\ntwo"
        });
    }
    let big = "0123456789 \x1a abcdefgh\n".repeat(5000);
    window
        .press(&paste(&big))
        .shows("no paste", |screen| screen.to_lowercase().contains("paste"))
        .press(ENTER);
    until("the paste arrives whole", || {
        // Claude Code asks for a second Enter once it has dropped the control characters.
        window.press(ENTER);
        model.conversation().pop().is_some_and(|last| last.matches("0123456789").count() == 5000)
    });
    window.press("\x1b[122;5u").sees("detached from");
    assert_eq!(window.modes(), Window::shell(&home).modes());
}
