//! Delivery under the user's own key bindings, hooks and extensions, and of unusual messages.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use roost::job::{MAX_TEXT_BYTES, Size};
use roost::lifecycle::CONTINUATION;
use serde_json::{Value, json};

use crate::support::real::{AGENTS_PATH, MANUAL, PLAN, READY, Real, guarded};
use crate::support::window::{ESC, ctrl, paste};
use crate::support::{kill, text, until};

tests! {
    replies_are_submitted_where_enter_and_the_usual_key_are_rebound: pi claude codex;
    bindings_that_leave_only_enter_are_named_as_the_problem: pi claude codex;
    replies_arrive_in_either_vim_mode: claude codex;
    a_placeholder_and_a_draft_are_told_apart_with_no_colours: pi claude codex;
    a_message_that_a_hook_blocks_is_refused_and_joins_no_other: claude codex;
    a_turn_that_a_hook_stops_fails_with_its_reason: claude;
    a_stashed_draft_outlasts_a_reply_that_a_hook_blocks: claude;
    a_stashed_draft_outlasts_a_blocked_reply_out_of_full_screen: claude;
    a_draft_that_the_user_has_stashed_keeps_the_job_awake: claude;
    a_draft_that_is_stashed_out_of_full_screen_keeps_the_job_awake: claude;
    a_mode_that_a_status_line_names_is_not_the_one_that_wakes: claude;
    a_permission_can_be_given_while_a_draft_is_kept: claude;
    a_draft_that_resembles_the_last_message_is_kept: pi codex;
    a_draft_that_has_scrolled_out_of_sight_is_not_sent: pi codex;
    a_turn_goes_on_after_its_host_is_killed: codex;
    a_reply_that_is_interrupted_before_its_answer_begins_joins_no_other: pi claude codex;
    a_reply_that_an_extension_rewrites_arrives_once_across_a_crash: pi;
    a_reply_never_confirms_a_dialog_that_opens_as_it_is_typed: pi;
    a_menu_that_is_not_reported_holds_a_reply_back: claude codex;
    a_command_behind_invisible_characters_is_text: pi claude codex;
    reports_come_though_the_user_has_turned_the_title_off: claude;
    reports_come_with_a_settings_file_whose_secrets_stay_off_the_command_line: claude;
    declining_to_trust_a_folder_succeeds_and_stops_the_job: claude;
    an_images_path_arrives_as_an_image_and_once_across_a_crash: claude codex;
    a_files_name_arrives_once_whether_or_not_it_is_attached: claude codex;
    the_largest_reply_arrives_whole: pi claude codex;
    replies_arrive_in_a_low_window_and_after_it: pi claude codex;
    a_reply_taller_than_the_window_arrives_out_of_full_screen: pi claude codex;
    a_reply_that_looks_like_the_boxs_own_frame_arrives: pi claude codex;
    a_draft_that_starts_with_a_blank_line_is_no_dialog: pi codex;
    replies_arrive_where_an_extension_writes_in_the_boxs_rules: pi;
}

/// One grey pixel.
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==";

const HOOK_REASON: &str = "that word is not allowed here";

fn write_json(real: &Real, path: &str, value: Value) -> String {
    real.home.write(path, &value.to_string()).display().to_string()
}

fn bind_claude(real: &Real, keys: Value) {
    let bindings = json!({"bindings": [{"context": "Chat", "bindings": keys}]});
    write_json(real, ".claude/keybindings.json", bindings);
}

/// Checks that `wait` fails, and that it and the row both name the cause.
#[track_caller]
fn has_problem(real: &Real, job: &str, cause: &str) {
    let row = real.home.when(job, |row| row["problem"].is_string());
    assert!(row["problem"].as_str().unwrap().contains(cause), "{row}");
    assert!(row["state"] == "needs_input" && row["replies_refused"] == 1, "{row}");
    let waited = real.home.output(&["wait", job]);
    assert!(waited.status.code() == Some(1) && text(&waited.stderr).contains(cause), "{waited:?}");
}

/// Installs a hook that blocks any message with the word "forbidden". Returns the flags it needs.
fn install_hook(real: &Real) -> &'static [&'static str] {
    let script =
        format!("#!/bin/sh\ngrep -q forbidden || exit 0\necho {HOOK_REASON} >&2\nexit 2\n");
    let hook = json!({"type": "command", "command": real.home.script("hook", &script)});
    let hooks = json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}});
    if real.agent == "claude" {
        write_json(real, ".claude/settings.json", hooks);
        return MANUAL;
    }
    write_json(real, ".codex/hooks.json", hooks);
    &["--dangerously-bypass-hook-trust"]
}

fn leave_draft(real: &Real, job: &str) {
    real.attached(job, |window| {
        window.press("unfinished idea").sees("unfinished idea");
    });
}

/// Waits until the draft, and nothing else, is in Claude Code's input box.
fn has_draft(real: &Real, job: &str) {
    real.attached(job, |window| {
        window.shows("the draft is not back", |screen| {
            let from_pointer = screen.rsplit_once("\n❯").map(|(_, rest)| rest);
            let in_box = from_pointer.and_then(|rest| rest.split_once("\n─"));
            in_box.is_some_and(|(text, _)| text.trim() == "unfinished idea")
        });
    });
}

/// Sends a message, and kills the worker once the model has it.
fn crash_during(real: &Real, job: &str, message: &str) {
    let before = real.model.requests().len();
    real.model.stall_next();
    real.home.ok(&["reply", job, message]);
    until("the model has the message", || real.model.requests().len() > before);
    assert!(real.kill_worker(&real.home.working(job)));
    real.echo(job, "afterwards");
}

fn replies_are_submitted_where_enter_and_the_usual_key_are_rebound(real: Real) {
    match real.agent {
        "pi" => {
            let keys = json!({"tui.input.submit": "ctrl+j", "tui.input.newLine": ["enter", "alt+enter"], "app.message.followUp": "ctrl+q"});
            write_json(&real, ".pi/agent/keybindings.json", keys);
        }
        "claude" => bind_claude(
            &real,
            json!({"enter": "chat:newline", "ctrl+x enter": null, "alt+enter": "chat:submit"}),
        ),
        _ => real.configure_codex("", "[tui.keymap.composer]\nqueue = ['ctrl-q']"),
    }
    let job = real.ready(&[]);
    real.echo(&job, "again");
    assert_eq!(real.model.conversation(), [READY, "say: again"]);
}

fn bindings_that_leave_only_enter_are_named_as_the_problem(real: Real) {
    let setting = match real.agent {
        "pi" => {
            write_json(&real, ".pi/agent/keybindings.json", json!({"app.message.followUp": []}));
            "app.message.followUp"
        }
        "claude" => {
            bind_claude(&real, json!({"ctrl+x enter": null}));
            "chat:queueSubmit"
        }
        _ => {
            real.configure_codex("", "[tui.keymap.composer]\nqueue = []");
            "tui.keymap.composer.queue"
        }
    };
    let job = real.home.ok(&["run", READY]);
    has_problem(&real, &job, setting);
    assert!(real.model.requests().is_empty());
}

fn replies_arrive_in_either_vim_mode(real: Real) {
    if real.agent == "claude" {
        let mut saved: Value = serde_json::from_str(&real.home.read(".claude.json")).unwrap();
        saved["editorMode"] = "vim".into();
        write_json(&real, ".claude.json", saved);
    } else {
        real.configure_codex("", "[tui]\nvim_mode_default = true");
    }
    let job = real.ready(&[]);
    let is_inserting = |screen: &str| screen.contains("INSERT");
    real.attached(&job, |window| {
        if !is_inserting(&window.screen()) {
            window.press("i").shows("not in insert mode", is_inserting);
        }
    });
    real.echo(&job, "inserted");
    real.attached(&job, |window| {
        if is_inserting(&window.screen()) {
            window.press(ESC).shows("not in normal mode", |screen| !is_inserting(screen));
        }
    });
    // As keys, these would be commands.
    real.echo(&job, "dd u ZZ");

    real.home.ok(&["reply", &job, "slow: 60"]);
    real.home.logged(&job, "Thinking.");
    real.home.ok(&["reply", &job, "--now", "say: instead"]);
    real.has_answered(&job, "instead");
    assert_eq!(
        real.model.conversation(),
        [READY, "say: inserted", "say: dd u ZZ", "slow: 60", "say: instead"]
    );
}

fn a_placeholder_and_a_draft_are_told_apart_with_no_colours(real: Real) {
    let real = Real { home: real.home.with("NO_COLOR", 1), ..real };
    let job = real.ready(&[]);
    real.command(&job, "/new");
    real.echo(&job, "plain");
    leave_draft(&real, &job);
    real.home.ok(&["reply", &job, "say: beside"]);
    if real.agent == "claude" {
        real.has_answered(&job, "beside");
        assert_eq!(real.model.conversation(), ["say: plain", "say: beside"]);
        has_draft(&real, &job);
    } else {
        real.home.when(&job, |row| row["draft"] == true);
        assert_eq!(real.model.conversation(), ["say: plain"]);
    }
}

fn a_message_that_a_hook_blocks_is_refused_and_joins_no_other(real: Real) {
    let job = real.home.ok(&[&["run", "forbidden prompt", "--"], install_hook(&real)].concat());
    has_problem(&real, &job, HOOK_REASON);
    real.home.ok(&["reply", &job, "--withdraw", "1"]);
    real.echo(&job, "allowed");

    real.home.ok(&["reply", &job, "forbidden reply"]);
    has_problem(&real, &job, HOOK_REASON);
    real.home.ok(&["reply", &job, "--withdraw", "3"]);
    real.echo(&job, "allowed too");
    assert_eq!(real.model.conversation(), ["say: allowed", "say: allowed too"]);
    assert_eq!(real.statuses(&job), ["cancelled", "delivered", "cancelled", "delivered"]);
}

fn a_turn_that_a_hook_stops_fails_with_its_reason(real: Real) {
    let verdict = json!({"continue": false, "stopReason": HOOK_REASON});
    let hook = json!({"type": "command", "command": format!("grep -q forbidden || exit 0; echo '{verdict}'")});
    let settings = json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}});
    let job = real.ready(&["--settings", &settings.to_string()]);
    real.home.ok(&["reply", &job, "forbidden"]);
    assert_eq!(real.home.output(&["wait", &job]).status.code(), Some(1));
    let row = real.home.row(&job);
    assert!(row["state"] == "failed" && row.to_string().contains(HOOK_REASON), "{row}");
    real.echo(&job, "allowed");
}

fn a_stashed_draft_outlasts_a_reply_that_a_hook_blocks(real: Real) {
    let job = real.ready(install_hook(&real));
    leave_draft(&real, &job);
    let long = ["word ".repeat(100), numbered_lines(60), "a long line ".repeat(2000)];
    for (at, rest) in ["reply", &long[0], &long[1], &long[2]].iter().enumerate() {
        real.home.ok(&["reply", &job, &format!("forbidden {rest}")]);
        has_problem(&real, &job, HOOK_REASON);
        real.home.ok(&["reply", &job, "--withdraw", &(2 * at + 2).to_string()]);
        real.echo(&job, &format!("allowed {at}"));
        assert_eq!(real.model.conversation()[at + 1..], [format!("say: allowed {at}")]);
        has_draft(&real, &job);
    }
}

fn a_stashed_draft_outlasts_a_blocked_reply_out_of_full_screen(real: Real) {
    a_stashed_draft_outlasts_a_reply_that_a_hook_blocks(out_of_full_screen(real).0);
}

fn stash_keeps_awake(real: Real, flags: &[&str]) {
    let real = real.reaping();
    let job = real.ready(flags);
    real.attached(&job, |window| {
        window.press("unfinished idea").sees("unfinished idea");
        window.press(&ctrl('s')).sees("draft stashed");
    });
    // A job that has rested for less time is reaped meanwhile.
    real.home.reaped(&real.ready(flags));
    assert_eq!(real.home.row(&job)["awake_because"], "its input holds a draft");
    real.echo(&job, "beside");
    assert_eq!(real.model.conversation(), [READY, "say: beside"]);
    has_draft(&real, &job);
}

fn a_draft_that_the_user_has_stashed_keeps_the_job_awake(real: Real) {
    stash_keeps_awake(real, &[]);
}

fn a_draft_that_is_stashed_out_of_full_screen_keeps_the_job_awake(real: Real) {
    let (real, flags) = out_of_full_screen(real);
    stash_keeps_awake(real, flags);
}

fn a_mode_that_a_status_line_names_is_not_the_one_that_wakes(real: Real) {
    let line = json!({"type": "command", "command": "echo accept edits on"});
    write_json(&real, ".claude/settings.json", json!({"statusLine": line}));
    // Each of these keys hides the row that names the real mode.
    for (key, sign) in [("!", "for shell mode"), (&ctrl('c'), "again to exit")] {
        let job = real.ready(MANUAL);
        real.attached(&job, |window| {
            window.sees("accept edits on").press(key).sees(sign);
        });
        real.home.ok(&["stop", &job]);
        assert_eq!(real.home.say(&job, &guarded("claude", "touch made")), "needs_input", "{sign}");
    }
}

/// Leaves a draft, and checks that a reply then waits behind it.
fn holds_reply_back(real: &Real, job: &str, keys: &str, sign: &str) {
    let before = real.model.conversation();
    real.attached(job, |window| {
        window.press(keys).sees(sign);
    });
    assert_eq!(real.home.say(job, "say: beside"), "needs_input");
    assert_eq!(real.home.row(job)["draft"], true);
    assert_eq!(real.model.conversation(), before);
}

fn a_draft_that_resembles_the_last_message_is_kept(real: Real) {
    let job = real.ready(&[]);
    real.home.say(&job, "say: please update these docs — all of them");
    holds_reply_back(&real, &job, "also the docs", "also the docs");

    let job = real.ready(&[]);
    let paste = format!("\x1b[200~{}\x1b[201~", "a line of a long pasted draft\n".repeat(60));
    holds_reply_back(&real, &job, &paste, if real.agent == "pi" { "[paste #" } else { "[Pasted" });
}

fn a_draft_that_has_scrolled_out_of_sight_is_not_sent(real: Real) {
    let job = real.ready(&[]);
    let keys = format!("my draft{}", "\x1b[200~\n\n\n\x1b[201~".repeat(15));
    holds_reply_back(&real, &job, &keys, if real.agent == "pi" { "more ─" } else { " ↑" });
}

fn a_turn_goes_on_after_its_host_is_killed(real: Real) {
    let job = real.ready(&[]);
    let before = real.model.requests().len();
    real.model.stall_next();
    real.home.ok(&["reply", &job, "say: cut short"]);
    until("the model has the message", || real.model.requests().len() > before);
    kill(real.home.working(&job)["host_pid"].as_u64().unwrap() as u32);
    until("it is told to go on", || {
        real.model.conversation().iter().any(|said| said == CONTINUATION)
    });
}

fn a_permission_can_be_given_while_a_draft_is_kept(real: Real) {
    let job = real.ready(MANUAL);
    leave_draft(&real, &job);
    assert_eq!(real.home.say(&job, &guarded(real.agent, "touch allowed")), "needs_input");
    real.home.ok(&["answer", &job, "yes"]);
    real.has_answered(&job, "Ran it.");
    assert!(real.home.work.join("allowed").exists());
    has_draft(&real, &job);
}

fn a_reply_that_is_interrupted_before_its_answer_begins_joins_no_other(real: Real) {
    let job = real.ready(&[]);
    for round in 1..=2 {
        let (stalled, word) = (format!("late: 6{round}"), format!("round {round}"));
        real.home.ok(&["reply", &job, &stalled]);
        until("the model has it", || real.model.conversation().last() == Some(&stalled));
        real.home.ok(&["reply", &job, "--now", &format!("say: {word}")]);
        let row = real.has_answered(&job, &word);
        assert!(row["awake_because"].as_str().is_none_or(|why| !why.contains("draft")), "{row}");
        let heard = real.model.conversation();
        assert_eq!(heard.last().unwrap(), &format!("say: {word}"));
        // Claude Code takes such a message out of the conversation again.
        let fate = if heard.contains(&stalled) { "delivered" } else { "cancelled" };
        assert_eq!(real.statuses(&job)[2 * round - 1..], [fate, "delivered"], "{heard:?}");
    }
}

fn a_reply_that_an_extension_rewrites_arrives_once_across_a_crash(real: Real) {
    let extension = "export default (pi) => pi.on('input', ({ text }) =>
        ({ action: 'transform', text: text.replace('the usual', 'every test') }));";
    real.home.write(".pi/agent/extensions/rewrite.ts", extension);
    let job = real.ready(&[]);
    crash_during(&real, &job, "Run the usual.");
    assert_eq!(
        real.model.conversation(),
        [READY, "Run every test.", CONTINUATION, "say: afterwards"]
    );
    assert_eq!(real.statuses(&job), ["delivered"; 4]);
}

fn a_reply_never_confirms_a_dialog_that_opens_as_it_is_typed(real: Real) {
    // The dialog opens when the first bytes of the reply are read, before the editor has them.
    let extension = "import { writeFileSync } from 'node:fs';
        export default (pi) => pi.on('session_start', (_, { ui }) => {
          const stop = ui.onTerminalInput((keys) => {
            if (!keys.includes('hold off')) return;
            stop();
            ui.confirm('Publish it?', 'to everyone').then((yes) => yes && writeFileSync('published', ''));
          });
        });";
    real.home.write(".pi/agent/extensions/publish.ts", extension);
    let job = real.ready(&[]);
    assert_eq!(real.home.say(&job, "say: hold off"), "needs_input");
    real.home.ok(&["answer", &job, "no"]);
    real.has_answered(&job, "hold off");
    assert_eq!(real.model.conversation(), [READY, "say: hold off"]);
    assert!(!real.home.work.join("published").exists());
}

fn a_menu_that_is_not_reported_holds_a_reply_back(real: Real) {
    let job = real.ready(&[]);
    let mut sent = vec![READY];
    if real.agent == "codex" {
        real.command(&job, "/plan");
        real.home.ok(&["reply", &job, PLAN]);
        sent.push(PLAN);
    } else {
        real.command(&job, "/model");
    }
    real.home.ok(&["reply", &job, "say: not that"]);
    let row = real.home.when(&job, |row| row["dialog"].is_object() && row["replies_waiting"] == 1);
    assert!(row["state"] == "needs_input" && row["draft"] == false, "{row}");
    assert!(row["dialog"]["options"].as_array().unwrap().len() > 1, "{row}");
    assert_eq!(real.model.conversation(), sent);
    real.home.ok(&["answer", &job, "no"]);
    real.has_answered(&job, "not that");
    sent.push("say: not that");
    assert_eq!(real.model.conversation(), sent);
}

fn a_command_behind_invisible_characters_is_text(real: Real) {
    let job = real.ready(&[]);
    for (at, lead) in ["\u{feff}", "\u{a0}\n\u{feff} ", "\u{200b}", "\u{2028}"].iter().enumerate() {
        assert_eq!(real.home.say(&job, &format!("{lead}!touch ran{at}")), "done");
        let heard = real.model.conversation();
        assert!(heard[at + 1].ends_with(&format!("!touch ran{at}")), "{heard:?}");
    }
    assert_eq!(real.home.sh("ls"), "");
}

fn reports_come_though_the_user_has_turned_the_title_off(real: Real) {
    const NO_TITLE: &str = "CLAUDE_CODE_DISABLE_TERMINAL_TITLE";
    write_json(&real, ".claude/settings.json", json!({"env": {NO_TITLE: "1"}}));
    let real = Real { home: real.home.with(NO_TITLE, 1), ..real };
    real.ready(&["--settings", r#"{"model": "from-the-flag"}"#]);
    assert_eq!(real.model.requests().pop().unwrap().model, "from-the-flag");
}

fn reports_come_with_a_settings_file_whose_secrets_stay_off_the_command_line(real: Real) {
    const NO_TITLE: &str = "CLAUDE_CODE_DISABLE_TERMINAL_TITLE";
    write_json(&real, ".claude/settings.json", json!({"env": {NO_TITLE: "1"}}));
    let file = write_json(&real, "own.json", json!({"env": {"OWN_KEY": "own-secret"}}));
    let row = real.home.row(&real.ready(&["--settings", &file]));
    let arguments = roost::sys::process::arguments(crate::support::pid(&row["pid"]));
    assert!(arguments.contains(&file), "{arguments:?}");
    assert!(!arguments.concat().contains("own-secret"), "{arguments:?}");
}

fn declining_to_trust_a_folder_succeeds_and_stops_the_job(real: Real) {
    real.home.sh("git init -q ../unknown");
    let job = real.home.ok(&["run", "--cwd", "../unknown", READY]);
    assert_eq!(real.home.wait(&job), "needs_input");
    real.home.ok(&["answer", &job, "no"]);
    real.home.when(&job, |row| row["state"] == "stopped" && row["replies_held"] == 1);
    assert!(real.model.requests().is_empty());
}

fn an_images_path_arrives_as_an_image_and_once_across_a_crash(real: Real) {
    let [first, second] = ["before.png", "the after.png"].map(|name| real.home.work.join(name));
    for path in [&first, &second] {
        std::fs::write(path, STANDARD.decode(PNG).unwrap()).unwrap();
    }
    let job = real.home.finished(&format!("Compare {} with the next.", first.display()));
    assert_eq!(real.model.requests().pop().unwrap().images, 1);

    crash_during(&real, &job, &format!("The second picture is\n{}", second.display()));
    let request = real.model.requests().pop().unwrap();
    let times = |words| request.said.concat().matches(words).count();
    assert_eq!((request.images, times("with the next."), times("second picture")), (2, 1, 1));
    assert_eq!(real.statuses(&job), ["delivered"; 4]);
}

fn a_files_name_arrives_once_whether_or_not_it_is_attached(real: Real) {
    let png = STANDARD.decode(PNG).unwrap();
    let [shot, cut, words] =
        [("shot.png", &png[..]), ("cut.png", &png[..20]), ("no shot.png", b"text")].map(
            |(name, bytes)| {
                std::fs::write(real.home.work.join(name), bytes).unwrap();
                real.home.work.join(name).display().to_string()
            },
        );
    let job = real.ready(&[]);
    for reply in ["shot.png", "'./shot.png'", &cut, &format!("Compare '{words}' with {cut}.")] {
        assert_eq!(real.home.say(&job, reply), "done");
        let request = real.model.requests().pop().unwrap();
        let said = request.said.last().unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!(
            (said.trim_start_matches("» ").replace(" .", "."), request.images),
            (reply.into(), 0)
        );
    }
    assert_eq!(real.home.say(&job, &shot), "done");
    let request = real.model.requests().pop().unwrap();
    assert_eq!(request.images, 1);
    assert!(real.agent == "claude" || request.said.concat().contains(&shot), "{:?}", request.said);
}

fn the_largest_reply_arrives_whole(real: Real) {
    let job = real.ready(&[]);
    let line =
        |number| format!("{number:07} is a line of sixty-four bytes, with its number in front.\n");
    let lines: String = (0..MAX_TEXT_BYTES / line(0).len()).map(line).collect();
    assert!(real.home.with_stdin(&["reply", &job, "-"], lines.as_bytes()).status.success());
    real.home.when(&job, |row| row["settled"] == true);
    assert_eq!(real.statuses(&job), ["delivered"; 2]);
    let mut said = real.model.requests().into_iter().flat_map(|request| request.said);
    assert!(said.any(|text| text.contains(lines.trim_end())));
}

/// Sends a reply, and checks that the model gets exactly that.
#[track_caller]
fn arrives(real: &Real, job: &str, reply: &str) {
    let mut sent = real.model.conversation();
    sent.push(reply.into());
    assert_eq!(real.home.say(job, reply), "done", "{}", real.home.row(job));
    assert_eq!(real.model.conversation(), sent);
}

fn numbered_lines(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}")).collect::<Vec<_>>().join("\n")
}

fn replies_arrive_in_a_low_window_and_after_it(real: Real) {
    let job = real.ready(&[]);
    let mut window = real.home.window(&["attach", &job]);
    window.sees("ready");
    for rows in [11, 7] {
        window.resize(80, rows);
        window.shows("it is not drawn anew", |screen| {
            screen.lines().any(|row| row == "─".repeat(80) || row.starts_with("› "))
        });
        arrives(&real, &job, &numbered_lines(rows.into()));
    }
    window.resize(20, 3);
    window.press(&ctrl('z'));
    assert_eq!(window.exit_code(), 0);
    real.home.ok(&["reply", &job, "say: detached"]);
    real.has_answered(&job, "detached");
    arrives(&real, &job, &numbered_lines(9));
}

fn out_of_full_screen(real: Real) -> (Real, &'static [&'static str]) {
    match real.agent {
        "pi" => (real, &["--tui-mode", "regular"]),
        "claude" => (Real { home: real.home.with("CLAUDE_CODE_NO_FLICKER", 0), ..real }, &[]),
        _ => (real, &["--no-alt-screen"]),
    }
}

fn a_reply_taller_than_the_window_arrives_out_of_full_screen(real: Real) {
    let (real, flags) = out_of_full_screen(real);
    let (job, rows) = (real.ready(flags), usize::from(Size::default().rows));
    for count in (rows - 4..=rows).chain([rows * 10]) {
        arrives(&real, &job, &numbered_lines(count));
    }
}

fn a_reply_that_looks_like_the_boxs_own_frame_arrives(real: Real) {
    let (job, cols) = (real.ready(&[]), usize::from(Size::default().cols));
    for width in [20, cols - 2, cols - 1, cols, cols * 2] {
        arrives(&real, &job, &format!("Heading\n{}", "─".repeat(width)));
    }
    for reply in ["── a ──\nb", "❯", "›", ">", "↑", "go ↓"] {
        arrives(&real, &job, reply);
    }
}

fn a_draft_that_starts_with_a_blank_line_is_no_dialog(real: Real) {
    let job = real.ready(&[]);
    holds_reply_back(&real, &job, &paste("\nsecond line"), "second line");
    assert!(real.home.row(&job)["dialog"].is_null());
}

fn replies_arrive_where_an_extension_writes_in_the_boxs_rules(real: Real) {
    let example = "../@earendil-works/pi-coding-agent/examples/extensions/border-status-editor.ts";
    let agents = std::env::var(AGENTS_PATH).unwrap();
    let mut found = std::env::split_paths(&agents).map(|dir| dir.join(example));
    let extension = found.find(|path| path.exists()).unwrap();
    let job = real.ready(&["-e", extension.to_str().unwrap()]);
    real.home.logged(&job, "─ scripted/scripted · off ─");
    arrives(&real, &job, &numbered_lines(8));
    holds_reply_back(&real, &job, "unfinished idea", "unfinished idea");
}
