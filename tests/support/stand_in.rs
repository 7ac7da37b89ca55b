//! An agent for the tests: it has pi's flags, reports and transcript, and starts in a millisecond.
//!
//! A message picks its answer as with the scripted model (`say:`, `ask:`, `slow:`, `run:`, `fail:`),
//! and also: `dialog:` opens one, `spawn: COMMAND` leaves that running, `helpers:` ends five child
//! records, and `/new` starts a conversation. The words in the file `$HOME/quirks` make it
//! misbehave: `slow-start`, `trust`, `silent`, `copy`, `broken`, `helper`, `deaf`, `trap` and `new-look`.
//! The script `$HOME/on-message`, if there is one, is run for every message.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use crossterm::event::KeyCode;
use roost::config::Key;
use roost::terminal::keys::{Decoder, TerminalInput};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

enum Typed {
    Key(Key),
    Paste(String),
}

struct Agent {
    home: PathBuf,
    id: String,
    keys: Receiver<Typed>,
    lines: Vec<String>,
    input: String,
}

fn print(text: &str) {
    let mut out = std::io::stdout().lock();
    let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
}

fn report(fields: &str, message: &str) {
    print(&format!("\x1b]7501;state={fields}:msg={}\x1b\\", BASE64.encode(message)));
}

fn read_keys() -> Receiver<Typed> {
    let (sender, keys) = channel();
    std::thread::spawn(move || {
        let (mut decoder, mut paste, mut buffer) = (Decoder::default(), Vec::new(), [0; 4096]);
        let mut take = |input, raw: &[u8]| match input {
            TerminalInput::Key(key) => drop(sender.send(Typed::Key(key))),
            TerminalInput::Pasted => paste.extend_from_slice(raw),
            TerminalInput::PasteEnd => drop(
                sender.send(Typed::Paste(String::from_utf8(std::mem::take(&mut paste)).unwrap())),
            ),
            _ => {}
        };
        while let Ok(count @ 1..) = std::io::stdin().read(&mut buffer) {
            decoder.feed(&buffer[..count], &mut take);
            if buffer[..count] == [0x1b] && decoder.patience() < Some(Duration::from_secs(1)) {
                decoder.give_up(&mut take);
            }
        }
    });
    keys
}

impl Agent {
    fn has(&self, quirk: &str) -> bool {
        fs::read_to_string(self.home.join("quirks")).is_ok_and(|quirks| quirks.contains(quirk))
    }

    fn transcript(&self) -> PathBuf {
        self.home.join(format!(".pi/agent/sessions/0_{}.jsonl", self.id))
    }

    fn announce(&self, resumable: bool) {
        let argv = ["pi", "--session", &self.id].map(|word| BASE64.encode(word)).join(",");
        let what = if resumable { format!("argv={argv}") } else { "clear=1".into() };
        let body = format!(
            "pid={}:time={}:{what}",
            std::process::id(),
            jiff::Timestamp::now().as_second()
        );
        let mac = Sha256::digest(format!(
            "{body}:{}",
            std::env::var("OSC7577_TOKEN").unwrap_or_default()
        ));
        print(&format!("\x1b]7577;{body}:mac={}\x1b\\", roost::job::text::hex(&mac)));
    }

    fn record(&mut self, role: &str, text: &str, stop: &str) {
        fs::create_dir_all(self.transcript().parent().unwrap()).unwrap();
        let message = json!({"role": role, "content": [{"type": "text", "text": text}], "stopReason": stop,
            "errorMessage": text, "model": "stand-in", "usage": {"input": 10}});
        let line =
            json!({"type": "message", "cwd": std::env::current_dir().unwrap(), "message": message});
        let mut file = File::options().create(true).append(true).open(self.transcript()).unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
        self.lines.push(roost::job::text::line(text));
    }

    fn draw(&self, below: Option<&str>) {
        let cols = crossterm::terminal::size().map_or(80, |(cols, _)| cols.into());
        let rule = "─".repeat(cols);
        let text = match self.input.len() {
            size if size >= cols || self.input.contains('\n') => format!("[paste #1 {size} chars]"),
            _ => self.input.clone(),
        };
        // The cursor ends up in the box, as it does in the real agents.
        let input = match self.has("new-look") {
            true => format!("you: {text}"),
            false => format!("{rule}\r\n{text}\x1b7\r\n{rule}\x1b8"),
        };
        let lines = self.lines[self.lines.len().saturating_sub(8)..].join("\r\n");
        print(&format!(
            "\x1b[?2026h\x1b[H\x1b[2J\x1b[32mStand-in agent\x1b[m\r\n{lines}\r\n{}\x1b[?2026l",
            below.unwrap_or(&input)
        ));
    }

    /// Returns the option picked, as a real dialog would on any Enter.
    fn dialog(&mut self, question: &str) -> Option<&'static str> {
        const OPTIONS: [&str; 3] = ["Yes, always", "Yes", "No"];
        let mut selected = 0;
        report("blocked:kind=permission", question);
        loop {
            let line = |n: usize| {
                format!("{} {}. {}\r\n", if n == selected { '❯' } else { ' ' }, n + 1, OPTIONS[n])
            };
            self.draw(Some(&format!(
                "──────\r\n{question}\r\n{}",
                (0..3).map(line).collect::<String>()
            )));
            let Typed::Key(key) = self.keys.recv().ok()? else { continue };
            match key.code {
                KeyCode::Enter if key.mods.is_empty() => return Some(OPTIONS[selected]),
                KeyCode::Esc => return None,
                KeyCode::Down => selected = (selected + 1).min(2),
                KeyCode::Up => selected = selected.saturating_sub(1),
                _ => {}
            }
        }
    }

    fn turn(&mut self, text: &str) {
        report("working", "");
        self.record("user", text, "");
        self.announce(true);
        self.draw(None);
        let (verb, rest) =
            text.split_once(':').map_or(("", text), |(verb, rest)| (verb, rest.trim()));
        let script = self.home.join("on-message");
        if script.exists() {
            Command::new("sh").arg(script).status().unwrap();
        }
        let id = self.id.clone();
        let shell =
            || Command::new("sh").args(["-c", rest]).env("PI_SESSION_ID", &id).spawn().unwrap();
        let answer = match verb {
            "say" => Some(rest.to_owned()),
            "ask" => Some(format!("{rest}?")),
            "run" => shell().wait().ok().map(|_| "Ran it.".into()),
            "spawn" => Some(format!("Started {}.", shell().id())),
            "dialog" => self.dialog(rest).map(|picked| format!("Picked {picked}.")),
            "slow" => self
                .keys
                .recv_timeout(Duration::from_secs_f64(rest.parse().unwrap()))
                .err()
                .map(|_| "Finished.".into()),
            "helpers" => {
                (0..5).for_each(|n| {
                    ["working", "error", "done"]
                        .iter()
                        .for_each(|state| report(&format!("{state}:id=h{n}"), ""))
                });
                Some("All done.".into())
            }
            "fail" => {
                self.record("assistant", "400: scripted failure", "error");
                return report("error", "400");
            }
            _ => Some(format!("Heard: {}", roost::job::text::line(text))),
        };
        self.record(
            "assistant",
            answer.as_deref().unwrap_or_default(),
            if answer.is_some() { "stop" } else { "aborted" },
        );
        report(
            if answer.is_some() { "done" } else { "idle" },
            answer.as_deref().filter(|a| !a.contains('\n')).unwrap_or_default(),
        );
    }

    fn submit(&mut self) {
        match std::mem::take(&mut self.input).trim() {
            "" => {}
            _ if self.has("deaf") => {}
            "/new" => {
                (self.id, self.lines) =
                    (format!("new-{}-{}", std::process::id(), self.lines.len()), Vec::new());
                self.announce(false);
            }
            text => self.turn(text),
        }
    }
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let flag = |name: &str| args.iter().skip_while(|arg| *arg != name).nth(1).cloned();
    let resumed =
        flag("--session").map(|path| path.rsplit("/0_").next().unwrap().replace(".jsonl", ""));
    let id = resumed
        .clone()
        .or(flag("--session-id"))
        .unwrap_or_else(|| format!("own-{}", std::process::id()));
    let home = std::env::home_dir().unwrap();
    let start = json!({"args": args[1..], "cwd": std::env::current_dir().unwrap(), "env": roost::job::current_env()});
    fs::write(home.join("last-start.json"), start.to_string()).unwrap();
    crossterm::terminal::enable_raw_mode().unwrap();
    let mut agent = Agent { home, id, keys: read_keys(), lines: Vec::new(), input: String::new() };
    if agent.has("broken") {
        print("error: no such model\r\n");
        std::process::exit(1);
    }
    while agent.has("slow-start") {
        std::thread::sleep(Duration::from_millis(5));
    }
    let _helper = agent.has("helper").then(|| Command::new("sleep").arg("600").spawn());
    print("\x1b[?1049h\x1b[?2004h");
    if agent.has("silent") {
        agent.draw(Some("Log in to go on"));
        agent.keys.recv().unwrap();
    }
    if agent.has("trust") && agent.dialog("Trust this folder?").is_none() {
        return;
    }
    if resumed.is_some() {
        let (mut file, mut past) = (File::open(agent.transcript()).unwrap(), Vec::new());
        let _ = file.seek(SeekFrom::End(-20_000));
        file.read_to_end(&mut past).unwrap();
        let past = String::from_utf8_lossy(&past);
        let records =
            past.lines().rev().take(8).filter_map(|line| serde_json::from_str::<Value>(line).ok());
        agent.lines = records
            .filter_map(|r| r["message"]["content"][0]["text"].as_str().map(roost::job::text::line))
            .collect();
        agent.lines.reverse();
        agent.id += if agent.has("copy") { "-copy" } else { "" };
        agent.announce(true);
    }
    agent.draw(None);
    report("idle", "");
    print("\x1b]0;stand-in\x07");
    while let Ok(typed) = agent.keys.recv() {
        match typed {
            Typed::Paste(_) if agent.has("trap") => {
                fs::write(agent.home.join("quirks"), "").unwrap();
                let picked = agent.dialog("Delete everything?");
                agent.record("assistant", &format!("Picked {picked:?}."), "stop");
                report("idle", "");
            }
            Typed::Paste(text) => agent.input += &text,
            Typed::Key(key) if key.code == KeyCode::Enter => agent.submit(),
            Typed::Key(key) if [Key::ctrl('c'), Key::ctrl('u')].contains(&key) => {
                agent.input.clear()
            }
            Typed::Key(key) if key == Key::ctrl('d') => return,
            Typed::Key(key) => agent.input.extend(key.text()),
        }
        agent.draw(None);
    }
}
