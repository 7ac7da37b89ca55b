//! Claude Code's own background chats, which roost follows and never owns.
//!
//! The only `claude stop` and `claude rm` in roost are here, for a copy that a wake has just made.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;

use super::claude::{Claude, NO_AGENT_VIEW, ProcessRecord};
use super::{Adapter, Chat, ConversationDirs, Identity, check_directory, find_program};
use crate::job::{Env, Job, Spec, StartError, text};

/// The agent whose daemon owns the chats.
pub(crate) const OWNER: &dyn Adapter = &Claude;

/// Far longer than any `claude` call takes, even one that starts its daemon.
const CALL_LIMIT: Duration = Duration::from_secs(30);

const SHORT_ID_CHARS: usize = 8;

/// An entry of `claude agents --json --all`.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Listed {
    pub(crate) id: Option<String>,
    pub(crate) session_id: String,
    kind: String,
    pub(crate) cwd: PathBuf,
    pub(crate) name: Option<String>,
    pub(super) pid: Option<u32>,
}

impl Listed {
    /// The others are open in someone's terminal.
    pub(crate) fn is_background(&self) -> bool {
        self.kind == "background"
    }
}

/// With any flag, Claude Code copies a chat when it is asked to wake it.
pub(crate) fn drop_flags(spec: &mut Spec) {
    spec.argv.truncate(1);
}

/// The daemon's record of a chat.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ChatRecord {
    session_id: String,
    state: Option<String>,
    needs: Option<String>,
    updated_at: Option<Timestamp>,
}

fn record_dir(spec: &Spec) -> PathBuf {
    ConversationDirs::of(spec).data_dir.join("jobs").join(spec.chat.as_deref().unwrap_or_default())
}

fn record(spec: &Spec) -> Option<ChatRecord> {
    crate::sys::read_json(&record_dir(spec).join("state.json"))
}

/// Reads how a followed chat is doing from its daemon's files, which starts no process.
pub(super) fn look(job: &Job) -> (Identity, Option<Chat>) {
    let Some(record) = record(&job.spec) else {
        let removed = record_dir(&job.spec).try_exists().is_ok_and(|exists| !exists);
        return (Identity::Unknown, removed.then_some(Chat::Removed));
    };
    let chat = match ProcessRecord::of(ConversationDirs::of(&job.spec), &record.session_id) {
        Some(session) => match session.status.as_deref() {
            Some("busy") => Chat::Busy,
            Some("waiting") => {
                Chat::Waiting(record.needs.or(session.waiting_for).unwrap_or_default())
            }
            _ => Chat::Idle,
        },
        // Only a stop is dated. After a crash, the record is older than the loss.
        None => {
            let stopped = record.updated_at.filter(|_| record.state.as_deref() == Some("stopped"));
            let since = stopped.and_then(|at| Timestamp::now().duration_since(at).try_into().ok());
            Chat::Gone(since.unwrap_or_default())
        }
    };
    (Identity::Is(record.session_id), Some(chat))
}

/// The directories in which a change can mean that the chat has changed.
pub(crate) fn watched_dirs(spec: &Spec) -> [PathBuf; 2] {
    [record_dir(spec), ConversationDirs::of(spec).data_dir.join("sessions")]
}

/// What the user would type to open a chat without roost.
pub(crate) fn attach_hint(chat: &str) -> String {
    format!("claude attach {chat}")
}

/// The `claude` command line tool.
pub(crate) struct ChatCli<'a> {
    pub(crate) argv: &'a [String],
    pub(crate) env: &'a Env,
    pub(crate) cwd: &'a Path,
}

impl ChatCli<'_> {
    async fn call(&self, args: &[&str]) -> Result<String, String> {
        let program = find_program(&self.argv[0], self.env, self.cwd)?;
        let mut command = tokio::process::Command::new(program);
        command.args(args).env_clear().envs(self.env).env_remove(NO_AGENT_VIEW);
        command.current_dir(self.cwd).stdin(Stdio::null()).kill_on_drop(true);
        let call = format!("`claude {}`", args.join(" "));
        let output = tokio::time::timeout(CALL_LIMIT, command.output()).await;
        let output = output.map_err(|_| format!("{call} did not finish"))?;
        let output = output.map_err(|error| format!("cannot run {call}: {error}"))?;
        if !output.status.success() {
            return Err(format!(
                "{call} failed: {}",
                text::line(&String::from_utf8_lossy(&output.stderr))
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub(crate) async fn list(&self) -> Result<Vec<Listed>, String> {
        serde_json::from_str(&self.call(&["agents", "--json", "--all"]).await?).map_err(|error| {
            format!("`claude agents --json` printed a form that roost does not know: {error}")
        })
    }
}

/// Checks that the chat is a background one with a job record of the same conversation.
pub(crate) fn check(spec: &Spec, chat: &Listed) -> Result<(), String> {
    let id = chat.id.as_deref().unwrap_or(&chat.session_id);
    if !chat.is_background() || chat.id.is_none() {
        return Err(format!("{id} is not a background chat, so roost leaves it alone"));
    }
    if record(spec).is_none_or(|record| record.session_id != chat.session_id) {
        return Err(format!("Claude Code has no job record that matches chat {id}"));
    }
    check_directory(&chat.cwd)
}

/// Makes sure that a followed chat has a process, and never leaves a copy of it behind.
pub(crate) async fn bring_back(spec: &Spec, env: &Env, allowed: bool) -> Result<(), StartError> {
    let id = spec.chat.as_deref().unwrap_or_default();
    check_directory(&spec.cwd).map_err(StartError::Other)?;
    let cli = ChatCli { argv: &spec.argv, env, cwd: &spec.cwd };
    let before = cli.list().await.map_err(StartError::Other)?;
    let chat = before.iter().find(|chat| chat.id.as_deref() == Some(id));
    let chat =
        chat.ok_or_else(|| StartError::Other(format!("Claude Code no longer lists chat {id}")))?;
    check(spec, chat).map_err(StartError::Other)?;
    match chat.pid {
        Some(_) => return Ok(()),
        None if !allowed => return Err(StartError::ChatMayReturn),
        None => {}
    }
    // Any other flag would make a copy.
    let printed =
        cli.call(&["--bg", "--resume", &chat.session_id]).await.map_err(StartError::Other)?;
    match started_id(&printed) {
        Some(started) if started == id => Ok(()),
        Some(copy) if before.iter().all(|chat| chat.id.as_ref() != Some(&copy)) => {
            let stopped = cli.call(&["stop", &copy]).await;
            let fate = match cli.call(&["rm", &copy]).await.and(stopped) {
                Ok(_) => "which was removed".into(),
                Err(error) => format!("and {error}"),
            };
            Err(StartError::Other(format!("waking chat {id} made a copy, {copy}, {fate}")))
        }
        _ => Err(StartError::Other(format!(
            "waking chat {id} named no new chat: {}",
            text::line(&printed)
        ))),
    }
}

/// The id on the line that says what was started. A warning may name other ids before it.
fn started_id(printed: &str) -> Option<String> {
    let printed = crate::terminal::plain(printed);
    let line = printed.lines().find_map(|line| line.trim().strip_prefix("backgrounded ·"))?;
    let id = line.split_whitespace().next()?;
    (id.len() == SHORT_ID_CHARS && id.bytes().all(|b| b.is_ascii_hexdigit())).then(|| id.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_line_that_says_what_started_names_the_chat() {
        let printed =
            "note: 11111111 is running\nbackgrounded · \x1b[1m2222abcd\x1b[0m · 33333333\n";
        assert_eq!(started_id(printed).as_deref(), Some("2222abcd"));
        assert_eq!(started_id("started 2222abcd"), None);
        assert_eq!(started_id("backgrounded · --all"), None);
    }
}
