//! Codex. It chooses its own ids, and is asked to put the current one in its window title.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use super::{Adapter, Command, data_dir, doing, entries, error_text, file_ending, sum, text_of};
use crate::job::{Env, Job, Outcome, Spec, Status};
use crate::lifecycle::{Entry, Identity};
use crate::sys;

pub struct Codex;

/// The title has only this much of the id.
const TITLE_ID_CHARS: usize = 29;
const ID_CHARS: usize = 36;

/// The folders of transcripts, one a day, newest first.
fn days(spec: &Spec) -> impl Iterator<Item = PathBuf> {
    let newest_first = |dir: PathBuf| entries(&dir).collect::<BTreeSet<_>>().into_iter().rev();
    newest_first(data_dir(spec).join("sessions")).flat_map(newest_first).flat_map(newest_first)
}

fn locks(spec: &Spec) -> PathBuf {
    data_dir(spec).join("thread-writer-locks")
}

/// Codex also adds context of its own in the user's role.
fn is_typed(message: &Value) -> bool {
    let kinds = &message["internal_chat_message_metadata_passthrough"]["content_item_kinds"];
    kinds.as_array().is_some_and(|kinds| kinds.iter().any(|kind| kind == "user.text"))
}

impl Adapter for Codex {
    fn package(&self) -> (&'static str, &'static str) {
        ("@openai/codex", "0.177.4")
    }

    fn reserved_flags(&self) -> &'static [&'static str] {
        &["resume", "fork", "--cd", "-C"]
    }

    fn data_dir(&self, spec: &Spec, env: &Env) -> PathBuf {
        super::dir_from(spec, env, "CODEX_HOME", ".codex")
    }

    fn prepare(&self, job: &Job, command: &mut Command) {
        // With its shared daemon, a turn would go on after the worker had been ended.
        if !command.argv.iter().any(|arg| arg == "--no-daemon") {
            command.args(["--no-daemon"]);
        }
        command.args(["-c", "tui.terminal_title=[\"thread-id\"]"]);
        if let Some(id) =
            job.conversation.id.as_ref().filter(|_| job.conversation.transcript.is_some())
        {
            // Without the directory, a picker can open that sends no report.
            command.args(["resume", "-C", &job.spec.cwd.to_string_lossy(), id]);
        }
    }

    fn resume_hint(&self, id: &str) -> String {
        format!("codex resume {id}")
    }

    fn identify(&self, job: &Job, status: &Status) -> Identity {
        let title = status.title.as_deref().unwrap_or_default();
        let mut words = title.split(|c: char| !c.is_ascii_hexdigit() && c != '-');
        let Some(start) = words.find(|word| word.len() >= TITLE_ID_CHARS) else {
            return Identity::Unknown;
        };
        let whole = |path: PathBuf| {
            let name = path.file_name()?.to_str()?;
            name[name.find(start)?..].get(..ID_CHARS).map(String::from)
        };
        (job.conversation.id.clone().filter(|id| id.starts_with(start)))
            .or_else(|| entries(&locks(&job.spec)).find_map(whole))
            .or_else(|| days(&job.spec).flat_map(|day| entries(&day)).find_map(whole))
            .map_or(Identity::Blank, Identity::Is)
    }

    fn locate(&self, spec: &Spec, id: &str) -> Option<PathBuf> {
        days(spec).find_map(|day| file_ending(&day, &format!("-{id}.jsonl")))
    }

    fn wants(&self, record_type: &str) -> bool {
        matches!(record_type, "event_msg" | "response_item" | "token_usage_record")
    }

    fn interpret(&self, record: &Value, entries: &mut Vec<Entry>) {
        let (payload, item) = (&record["payload"], &record["payload"]["item"]);
        if record["type"] == "token_usage_record" {
            entries.extend(payload["model"].as_str().map(|model| Entry::Model(model.into())));
            let used = sum(&payload["usage"], &["input_tokens", "output_tokens"]);
            let cached = sum(&payload["usage"], &["cached_input_tokens"]);
            return entries.push(Entry::Tokens(used.saturating_sub(cached)));
        }
        entries.push(match (payload["type"].as_str(), item["type"].as_str()) {
            // The model's own history. Its event is written later, and a crash can come between.
            (Some("message"), _) if is_typed(payload) => Entry::Said(text_of(&payload["content"])),
            (Some("item_completed"), Some("AgentMessage")) => {
                Entry::Text(text_of(&item["content"]))
            }
            (Some("function_call" | "custom_tool_call"), _) => {
                let arguments = payload["arguments"].as_str().unwrap_or_default();
                doing(&payload["name"], &serde_json::from_str(arguments).unwrap_or_default())
            }
            (Some("turn_aborted"), _) => Entry::Ended(Outcome::Cancelled),
            (Some("task_complete"), _) => {
                Entry::Ended(match payload["error"]["message"].as_str() {
                    Some(error) => Outcome::Failed(error_text(error)),
                    None => Outcome::Answered,
                })
            }
            _ => return,
        });
    }

    fn is_open(&self, spec: &Spec, id: &str) -> bool {
        sys::is_flocked(&locks(spec).join(format!("{id}.lock")))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_message_counts_once_from_when_the_model_would_see_it() {
        let message = |kind: &str, text: &str| {
            json!({"type": "response_item", "payload": {
                "type": "message", "role": "user", "content": [{"text": text}],
                "internal_chat_message_metadata_passthrough": {"content_item_kinds": [kind]},
            }})
        };
        let item = json!({"type": "UserMessage", "content": [{"text": "hello"}]});
        let event =
            json!({"type": "event_msg", "payload": {"type": "item_completed", "item": item}});
        let mut entries = Vec::new();
        for record in
            [message("generic.turn_aborted", "<turn_aborted>"), message("user.text", "hello")]
        {
            Codex.interpret(&record, &mut entries);
        }
        assert!(matches!(&entries[..], [Entry::Said(text)] if text == "hello"));
        Codex.interpret(&event, &mut entries);
        assert_eq!(entries.len(), 1);
    }
}
