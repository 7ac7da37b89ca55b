//! Takes each agent through the screens and records that `tests/adapters` replays. With
//! `UPDATE_RECORDINGS` set, it writes them there.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use roost::job::Size;
use roost::sys::process;
use roost::terminal::{Profile, SYNC, Terminal};
use serde_json::{Value, json};

use crate::support::real::{PLAN, READY, Real, guarded};
use crate::support::window::{DOWN, ENTER, master_file, paste, spawn};
use crate::support::{eventually, until};

tests! {
    the_recorded_screens_can_still_be_reached: pi claude codex;
}

/// Starts a mark in a recording, which a scene's name and BEL end. Terminals ignore it.
const SCENE: &str = "\x1b]9999;";

/// A screen that has stood for this long is whole.
const STILL: Duration = Duration::from_millis(300);

/// Longer strings in a transcript are system prompts and the like.
const MAX_STRING_BYTES: usize = 240;
const MAX_LIST_LENGTH: usize = 6;

const ERASE_LINE: &str = "\x15\x7f";

struct Tape {
    terminal: Terminal,
    bytes: Vec<u8>,
    rows: Vec<String>,
    changed_at: Instant,
}

struct Session<'a> {
    real: &'a Real,
    keys: File,
    tape: Arc<Mutex<Tape>>,
    submit_key: &'static str,
    child: Box<dyn portable_pty::Child + Send + Sync>,
}

impl<'a> Session<'a> {
    /// Starts the agent in a folder that it does not trust yet.
    fn start(real: &'a Real, flags: &str, submit_key: &'static str) -> Self {
        real.home.write("new/.pi/settings.json", "{}");
        real.make_repository();
        real.home.sh("mv .git README ../new");
        let variables = "CLAUDE_CODE_NO_FLICKER=1 CLAUDE_CODE_DISABLE_AGENT_VIEW=1";
        let script = format!("cd ../new; {variables} exec {} {flags}", real.agent);
        let size = Size::default();
        let (master, child) =
            spawn(&real.home, "/bin/sh".as_ref(), &["-c", &script], (size.cols, size.rows));
        let terminal = Terminal::new(size, Profile::default());
        let tape = Tape { terminal, bytes: vec![], rows: vec![], changed_at: Instant::now() };
        let (tape, keys) = (Arc::new(Mutex::new(tape)), master_file(&*master));
        let (shared, mut pty) = (tape.clone(), master_file(&*master));
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = pty.read(&mut buffer) {
                let mut tape = shared.lock().unwrap();
                tape.bytes.extend(&buffer[..count]);
                let _ = pty.write_all(&tape.terminal.feed(&buffer[..count]).answers);
            }
        });
        Self { real, keys, tape, submit_key, child }
    }

    fn press(&self, keys: &str) -> &Self {
        (&self.keys).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for a still screen with this text, and marks it as that scene if one is named.
    #[track_caller]
    fn reach(&self, text: &str, scene: Option<&str>) -> &Self {
        self.tape.lock().unwrap().changed_at = Instant::now();
        eventually(|| {
            let mut tape = self.tape.lock().unwrap();
            let rows = tape.terminal.screen.rows();
            let screen = rows.join("\n");
            if std::mem::replace(&mut tape.rows, rows) != tape.rows {
                tape.changed_at = Instant::now();
            }
            let is_whole =
                tape.changed_at.elapsed() > STILL && !tape.terminal.screen.modes.is_set(SYNC);
            if !is_whole || !screen.contains(text) {
                return Err(format!("no {text:?} in\n{screen}"));
            }
            tape.bytes
                .extend(scene.iter().flat_map(|name| format!("{SCENE}{name}\x07").into_bytes()));
            Ok(self)
        })
    }

    #[track_caller]
    fn sees(&self, text: &str) -> &Self {
        self.reach(text, None)
    }

    #[track_caller]
    fn scene(&self, name: &str, text: &str) -> &Self {
        self.reach(text, Some(name))
    }

    fn send(&self, message: &str) -> &Self {
        self.press(&paste(&format!("{message} "))).sees("").press(self.submit_key)
    }

    /// Presses a key until the dialog with this text has gone: a new one can ignore keys.
    fn close(&self, dialog: &str, key: &str) -> &Self {
        eventually(|| {
            self.press(key).sees("");
            let is_open = self.tape.lock().unwrap().rows.concat().contains(dialog);
            if is_open { Err(format!("{dialog} stays")) } else { Ok(self) }
        })
    }

    fn fill_the_box(&self, empty: &str, label: &str) {
        self.scene("empty", empty);
        self.press(&paste("half a\nthought")).scene("draft", "thought");
        self.press(&ERASE_LINE.repeat(2)).sees("");
        self.press(&paste(&"a long paste\n".repeat(200))).scene("label", label);
        self.press(ERASE_LINE).sees("");
        let rows: String = (1..=40).map(|number| paste(&format!("\nrow {number}"))).collect();
        self.press(&rows).scene("scrolled", "row 40").press("\x03").sees("");
        self.send(READY).sees("ready").scene("answered", "ready");
    }

    fn transcripts(&self, dir: &str) -> Vec<PathBuf> {
        let found = self.real.home.sh(&format!("ls -tr $(find ~/{dir} -name '*.jsonl')"));
        found.lines().map(PathBuf::from).collect()
    }

    /// Ends the agent, so that it has written everything, and keeps its first transcripts in `dir`.
    fn keep(mut self, dir: &str, names: &[&str]) {
        let screens = self.tape.lock().unwrap().bytes.clone();
        process::terminate_all(|| self.real.home.processes(), Duration::from_secs(5));
        self.child.wait().unwrap();
        let transcripts = self.transcripts(dir);
        assert!(transcripts.len() >= names.len(), "{transcripts:?}");
        if std::env::var_os("UPDATE_RECORDINGS").is_none() {
            return;
        }
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/adapters/recordings");
        let (agent, root) = (self.real.agent, self.real.home.root.to_str().unwrap());
        // The same length keeps the screens' layout.
        let neutral = format!("{:x<1$}", "/home/user", root.len());
        let screens = String::from_utf8_lossy(&screens).replace(root, &neutral);
        fs::write(folder.join(format!("{agent}.raw")), screens).unwrap();
        for (path, name) in transcripts.iter().zip(names) {
            let records = fs::read_to_string(path).unwrap().replace(root, "/home/user");
            let lines: String = records.lines().filter_map(trimmed).collect();
            fs::write(folder.join(format!("{agent}{name}.jsonl")), lines).unwrap();
        }
    }
}

fn trimmed(line: &str) -> Option<String> {
    let mut record: Value = serde_json::from_str(line).unwrap();
    let is_dump =
        record["type"].as_str().unwrap().starts_with("api-") || record["type"] == "attachment";
    shorten(&mut record);
    (!is_dump).then(|| format!("{record}\n"))
}

/// Also drops what names a path outside the test's home, such as where the agent is installed.
fn shorten(value: &mut Value) {
    let installed = std::env::var(crate::support::real::AGENTS_PATH).unwrap();
    let top = format!("/{}/", installed.split('/').nth(1).unwrap());
    match value {
        Value::String(text) if text.len() > MAX_STRING_BYTES => *text = "…".into(),
        Value::String(text) if text.replace("/home/user", "").contains(&top) => *text = "…".into(),
        Value::Array(items) => {
            items.truncate(MAX_LIST_LENGTH);
            items.iter_mut().for_each(shorten);
        }
        Value::Object(fields) => fields.values_mut().for_each(shorten),
        _ => {}
    }
}

fn the_recorded_screens_can_still_be_reached(real: Real) {
    match real.agent {
        "pi" => record_pi(&real),
        "claude" => record_claude(&real),
        "codex" => record_codex(&real),
        other => panic!("there is no script that records {other}"),
    }
}

fn record_pi(real: &Real) {
    let confirm = "export default (pi) => pi.on('tool_call', async (call, { ui }) =>
        (await ui.confirm('Run this?', call.input.command)) ? undefined : { block: true });";
    real.home.write(".pi/agent/extensions/confirm.ts", confirm);
    let pi = Session::start(real, "", "\x1b[13;3u");
    pi.scene("trust", "Trust").press(ENTER);
    pi.fill_the_box("ripgrep", "[paste #");
    pi.send("run: touch made").scene("permission", "Run this?").press(ENTER).sees("Ran it.");
    pi.send("/model").scene("model", "to cancel").close("to cancel", "\x1b");
    pi.send("/tree").scene("tree", "Session Tree").close("Session Tree", "\x1b");
    pi.send("/model scripted/other").sees("other");
    pi.send("fail:").sees("scripted failure");
    pi.send("late: 60");
    until("the model has it", || real.model.conversation().concat().ends_with("late: 60"));
    pi.press("\x1b")
        .sees("borted")
        .send("/clone")
        .sees("Cloned")
        .send("say: cloned")
        .sees("cloned");
    pi.keep(".pi/agent/sessions", &["", "-branch"]);
}

fn record_claude(real: &Real) {
    let script = "#!/bin/sh\ngrep -q forbidden || exit 0\necho not here >&2\nexit 2\n";
    let hook = json!({"type": "command", "command": real.home.script("hook", script)});
    let settings = json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}});
    real.home.write(".claude/settings.json", &settings.to_string());
    let flags = "--permission-mode manual --allowedTools EnterWorktree";
    let claude = Session::start(real, flags, "\x18\r");
    claude.scene("trust", "trust this folder");
    eventually(|| {
        let rows = claude.press(DOWN).sees("").tape.lock().unwrap().rows.concat();
        rows.contains("❯ Yes").then_some(()).ok_or(rows)
    });
    claude.close("trust this folder", ENTER);
    claude.fill_the_box("manual mode on", "[Pasted text #");
    claude.send("run: touch made").scene("permission", "proceed?").close("proceed?", "1");
    claude
        .sees("Ran it.")
        .send("/model")
        .scene("model", "Select model")
        .close("Select model", "\x1b");
    claude.send("forbidden").sees("not here").press(ERASE_LINE).sees("");
    let task = json!({"cron": "0 4 1 * *", "prompt": "say: monthly", "recurring": true});
    claude.send(&format!("tool: CronCreate {task}")).sees("Scheduled");
    claude.send(r#"tool: CronDelete {"id": "none"}"#).sees("none");
    claude.send("fail:").sees("scripted failure");
    claude.send(r#"tool: EnterWorktree {"name": "aside"}"#).sees("worktrees/aside");
    claude.send("/plan").scene("planning", "plan mode on");
    claude.send("tool: ExitPlanMode {}").scene("plan", "1. Yes").close("1. Yes", "\x1b");
    claude.press("kept").sees("kept").press("\x13").scene("stashed", "stashed");
    claude.send("/clear").sees("");
    claude.keep(".claude/projects", &["", "-cleared"]);
}

fn record_codex(real: &Real) {
    let codex = Session::start(real, "--no-daemon -c tui.animations=false", "\t");
    codex.scene("trust", "Trust and continue").close("Trust and continue", ENTER);
    codex.fill_the_box("Ask Codex", "[Pasted Content ");
    codex.send(&guarded("codex", "touch made")).scene("permission", "Yes, proceed");
    codex.press("y").sees("Ran it.");
    codex.send("/model").scene("model", "Select Model").close("Select Model", "\x1b");
    codex.send("/rename").scene("rename", "Rename thread").close("Rename thread", "\x1b");
    codex.send("fail:").sees("scripted failure");
    codex.press("\x1b").sees("esc again").press("\x1b").scene("rewind", "↵ rewind");
    codex.press(ENTER).sees("reverted").press(ERASE_LINE).sees("");
    codex.send("/plan").sees("Plan");
    codex.send(PLAN).scene("plan", "Implement this plan?").close("Implement this plan?", "\x1b");
    codex.send("/side").scene("side", "│›");
    codex.keep(".codex/sessions", &["", "-rewound"]);
}
