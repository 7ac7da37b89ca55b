//! Claude Code. It keeps a record for each of its processes, which names the conversation.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::{Adapter, Command, data_dir, doing, entries, sum, text_of};
use crate::job::{Env, Job, Outcome, Spec, Status};
use crate::lifecycle::{Entry, Identity};
use crate::sys::{self, process};

pub struct Claude;

/// Left on an empty prompt would move the conversation to Claude Code's daemon, under a new id.
pub const NO_AGENT_VIEW: &str = "CLAUDE_CODE_DISABLE_AGENT_VIEW";

/// Without it, two early kills count as renderer crashes, and change the user's own settings.
const NO_FLICKER: &str = "CLAUDE_CODE_NO_FLICKER";

/// User records that no person wrote as a message start with one of these.
pub const NOT_SAID: [&str; 3] = ["<command-", "<local-command-", "<bash-"];

/// A file in `sessions/`. A killed process leaves its own behind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub pid: u32,
    pub session_id: String,
    pub proc_start: Option<String>,
    pub status: Option<String>,
    pub waiting_for: Option<String>,
}

impl Session {
    fn is_alive(&self) -> bool {
        let started = self.proc_start.as_ref().and_then(|start| start.parse::<u64>().ok());
        let found = process::Process::find(self.pid);
        found.is_some_and(|found| started.is_none_or(|started| started == found.started))
    }

    /// The live process that has this conversation open.
    pub fn of(spec: &Spec, id: &str) -> Option<Self> {
        let files = entries(&data_dir(spec).join("sessions"));
        let mut sessions = files.filter_map(|path| sys::read_json::<Self>(&path));
        sessions.find(|session| session.session_id == id && session.is_alive())
    }
}

impl Adapter for Claude {
    fn package(&self) -> (&'static str, &'static str) {
        ("@anthropic-ai/claude-code", "2.1.358")
    }

    fn reserved_flags(&self) -> &'static [&'static str] {
        &["--session-id", "--resume", "-r", "--continue", "-c", "--fork-session", "--bg"]
    }

    fn data_dir(&self, spec: &Spec, env: &Env) -> PathBuf {
        super::dir_from(spec, env, "CLAUDE_CONFIG_DIR", ".claude")
    }

    fn prepare(&self, job: &Job, command: &mut Command) {
        command.env.insert(NO_AGENT_VIEW.into(), "1".into());
        command.env.entry(NO_FLICKER.into()).or_insert("1".into());
        if let Some(id) = &job.conversation.id {
            let written = job.conversation.transcript.is_some();
            command.args([if written { "--resume" } else { "--session-id" }, id]);
        }
    }

    fn resume_hint(&self, id: &str) -> String {
        format!("claude --resume {id}")
    }

    fn identify(&self, job: &Job, status: &Status) -> Identity {
        let record = |pid: u32| {
            sys::read_json::<Session>(&data_dir(&job.spec).join(format!("sessions/{pid}.json")))
        };
        // Under a wrapper script it is the nearest descendant; one that it started is further down.
        let below = || process::descendants(status.pid).iter().find_map(|i| record(i.process.pid));
        let session = record(status.pid).or_else(below);
        // A record that an earlier process with this pid left behind says nothing.
        let stale = |session: &Session| !session.is_alive() && process::info(session.pid).is_some();
        session.filter(|s| !stale(s)).map_or(Identity::Unknown, |s| Identity::Is(s.session_id))
    }

    fn locate(&self, spec: &Spec, id: &str) -> Option<PathBuf> {
        let root = data_dir(spec).join("projects");
        let project = spec.cwd.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let file =
            |project: PathBuf| Some(project.join(format!("{id}.jsonl"))).filter(|f| f.is_file());
        file(root.join(project)).or_else(|| entries(&root).find_map(file))
    }

    fn wants(&self, record_type: &str) -> bool {
        matches!(record_type, "user" | "assistant" | "attachment" | "system")
    }

    fn interpret(&self, record: &Value, entries: &mut Vec<Entry>) {
        let message = &record["message"];
        if ["isSidechain", "isMeta", "isCompactSummary"].iter().any(|flag| record[flag] == true) {
            return;
        }
        match record["type"].as_str() {
            Some("user")
                if record["origin"]["kind"] != "human" && is_notice(&message["content"]) =>
            {
                entries.push(Entry::Prompted);
            }
            Some("user")
                if record["origin"]["kind"].as_str().is_none_or(|kind| kind == "human") =>
            {
                entries.extend(said(&message["content"]));
            }
            Some("attachment")
                if record["attachment"]["type"] == "queued_command"
                    && !is_notice(&record["attachment"]["prompt"]) =>
            {
                entries.extend(said(&record["attachment"]["prompt"]));
            }
            Some("system") if record["subtype"] == "turn_duration" => {
                entries.push(Entry::Ended(Outcome::Answered));
            }
            Some("assistant") if record["isApiErrorMessage"] == true => {
                entries.push(Entry::Ended(Outcome::Failed(text_of(&message["content"]))));
            }
            Some("assistant") if message["model"] != "<synthetic>" => answered(record, entries),
            _ => {}
        }
    }

    fn is_open(&self, spec: &Spec, id: &str) -> bool {
        Session::of(spec, id).is_some()
    }
}

fn is_notice(content: &Value) -> bool {
    text_of(content).starts_with("<task-notification")
}

fn said(content: &Value) -> Option<Entry> {
    let text = text_of(content);
    if text.starts_with("[Request interrupted by user") {
        return Some(Entry::Ended(Outcome::Cancelled));
    }
    if text.is_empty() || NOT_SAID.iter().any(|tag| text.starts_with(tag)) {
        return None;
    }
    let wrapper = |line: &&str| {
        ["<pasted_content id=", "</pasted_content"].iter().any(|tag| line.starts_with(tag))
    };
    Some(Entry::Said(text.lines().filter(|line| !wrapper(line)).collect::<Vec<_>>().join("\n")))
}

fn answered(record: &Value, entries: &mut Vec<Entry>) {
    let message = &record["message"];
    entries.extend(message["model"].as_str().map(|model| Entry::Model(model.into())));
    // Each block of a message is a record of its own, and repeats the message's usage.
    if record["apiBlockIndex"].as_u64().unwrap_or(0) == 0 {
        let fields = ["input_tokens", "output_tokens", "cache_creation_input_tokens"];
        entries.push(Entry::Tokens(sum(&message["usage"], &fields)));
    }
    let text = text_of(&message["content"]);
    let last = message["stop_reason"] == "end_turn" && !text.is_empty();
    entries.push(Entry::Text(text));
    let blocks = message["content"].as_array().into_iter().flatten();
    let calls = blocks.filter(|block| block["type"] == "tool_use");
    entries.extend(calls.map(|call| doing(&call["name"], &call["input"])));
    entries.extend(last.then_some(Entry::Ended(Outcome::Answered)));
}
