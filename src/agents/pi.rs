//! pi. roost chooses the first conversation's id, and pi reports each later one with OSC 7577.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Adapter, Command, data_dir, doing, entries, error_text, file_ending, sum, text_of};
use crate::job::{Env, Job, Outcome, Spec, Status};
use crate::lifecycle::{Entry, Identity};
use crate::sys;

pub struct Pi;

fn flag<'a>(argv: &'a [String], name: &str) -> Option<&'a str> {
    argv.iter().skip_while(|arg| *arg != name).nth(1).map(String::as_str)
}

impl Adapter for Pi {
    fn package(&self) -> (&'static str, &'static str) {
        ("@earendil-works/pi-coding-agent", "1.11.0")
    }

    fn reserved_flags(&self) -> &'static [&'static str] {
        &[
            "--session",
            "--session-id",
            "--no-session",
            "--continue",
            "-c",
            "--resume",
            "-r",
            "--fork",
        ]
    }

    /// The directory of transcripts, or of one folder of them for each project.
    fn data_dir(&self, spec: &Spec, env: &Env) -> PathBuf {
        let home = env.get("HOME").map(Path::new);
        let place = |dir: &str| spec.cwd.join(crate::config::untilde(dir, home));
        let agent_dir = flag(&spec.argv, "--agent-dir").map(place);
        let agent_dir = agent_dir
            .unwrap_or_else(|| super::dir_from(spec, env, "PI_CODING_AGENT_DIR", ".pi/agent"));
        let setting = |dir: &Path| {
            sys::read_json::<Value>(&dir.join("settings.json"))?["sessionDir"].as_str().map(place)
        };
        (flag(&spec.argv, "--session-dir").map(place))
            .or_else(|| env.get("PI_CODING_AGENT_SESSION_DIR").map(|dir| place(dir)))
            .or_else(|| setting(&spec.cwd.join(".pi")))
            .or_else(|| setting(&agent_dir))
            .unwrap_or_else(|| agent_dir.join("sessions"))
    }

    fn prepare(&self, job: &Job, command: &mut Command) {
        // By id, a conversation from another directory would be forked.
        match (&job.conversation.transcript, &job.conversation.id) {
            (Some(path), _) => command.args(["--session", &path.to_string_lossy()]),
            (None, Some(id)) => command.args(["--session-id", id]),
            (None, None) => {}
        }
    }

    fn resume_hint(&self, id: &str) -> String {
        format!("pi --session {id}")
    }

    fn identify(&self, job: &Job, status: &Status) -> Identity {
        match status.resume.as_ref().and_then(|resume| flag(&resume.argv, "--session")) {
            // A file outside the session directory is named by its path.
            Some(path) if job.conversation.transcript.as_deref() == Some(Path::new(path)) => {
                job.conversation.id.clone().map_or(Identity::Unknown, Identity::Is)
            }
            Some(id) => Identity::Is(id.into()),
            None if status.resume_cleared => Identity::Blank,
            None => Identity::Unknown,
        }
    }

    fn locate(&self, spec: &Spec, id: &str) -> Option<PathBuf> {
        if id.starts_with('/') {
            return Some(PathBuf::from(id)).filter(|path| path.is_file());
        }
        let (root, ending) = (data_dir(spec), format!("_{id}.jsonl"));
        let project =
            spec.cwd.to_string_lossy().trim_start_matches('/').replace(['/', '\\', ':'], "-");
        file_ending(&root.join(format!("--{project}--")), &ending)
            .or_else(|| file_ending(root, &ending))
            .or_else(|| entries(root).find_map(|project| file_ending(&project, &ending)))
    }

    fn wants(&self, record_type: &str) -> bool {
        record_type == "message"
    }

    fn interpret(&self, record: &Value, entries: &mut Vec<Entry>) {
        let message = &record["message"];
        match message["role"].as_str() {
            Some("user") => entries.push(Entry::Said(text_of(&message["content"]))),
            Some("assistant") => {
                entries.extend(message["model"].as_str().map(|model| Entry::Model(model.into())));
                entries.push(Entry::Tokens(sum(
                    &message["usage"],
                    &["input", "output", "cacheWrite"],
                )));
                entries.push(Entry::Text(text_of(&message["content"])));
                let blocks = message["content"].as_array().into_iter().flatten();
                let calls = blocks.filter(|block| block["type"] == "toolCall");
                entries.extend(calls.map(|call| doing(&call["name"], &call["arguments"])));
                let error = message["errorMessage"].as_str().unwrap_or("the turn failed");
                entries.extend(match message["stopReason"].as_str() {
                    Some("stop" | "length") => Some(Entry::Ended(Outcome::Answered)),
                    Some("aborted") => Some(Entry::Ended(Outcome::Cancelled)),
                    // Esc while a tool runs is recorded as an error.
                    Some("error") if error.contains("was aborted") => {
                        Some(Entry::Ended(Outcome::Cancelled))
                    }
                    Some("error") => Some(Entry::Ended(Outcome::Failed(error_text(error)))),
                    _ => None,
                });
            }
            _ => {}
        }
    }

    /// pi takes no lock and overwrites its command line, so there is nothing to see.
    fn is_open(&self, _: &Spec, _: &str) -> bool {
        false
    }
}
