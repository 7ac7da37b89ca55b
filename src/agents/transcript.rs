//! Finds a worker's conversation and what has been added to it, in terms that are the same for
//! every agent.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::subject;
use super::tools::ToolCall;
use super::{Adapter, ConversationDirs, WorkerCommand, adapter, chats, worker_environments};
use crate::job::{
    ContextUse, Cursor, Dialog, Env, Job, Kind, MAX_TEXT_BYTES, Outcome, Status, Subject, Title,
};

/// The setting that holds the permission mode which a worker's screen showed last.
pub(super) const MODE: &str = "mode";

/// A record of a transcript.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A person's message.
    Said(String),
    /// A person's message was turned away, for this reason.
    Refused(String),
    /// Something other than a person has started a turn, such as the end of a background task.
    Prompted,
    /// Something that the agent has written to the user.
    Text(String),
    /// The model has called a tool.
    Called(ToolCall),
    /// A tool call has its result.
    Returned {
        /// That of the call.
        id: String,
        /// Whether it failed or was declined.
        has_failed: bool,
    },
    /// The agent has started a subagent, which goes on after the turn.
    SubagentStarted,
    /// This many subagents are still at work.
    Subagents(u64),
    /// What the agent calls the conversation.
    Title(Title),
    /// How full the model's context is.
    Context(ContextUse),
    /// The turn is over.
    Ended(Outcome),
    /// The model that wrote the answer.
    Model(String),
    /// How many tokens one request to the model used.
    Tokens(u64),
    /// Something that the adapter must know in order to bring the conversation back as it is now.
    Setting {
        /// The adapter's own key for it.
        name: &'static str,
        /// It replaces any earlier value of that key.
        value: String,
    },
    /// The agent has given itself a task, which it will be done with by that time.
    Scheduled {
        /// Tells the task from the agent's others.
        id: String,
        /// After this time, the task no longer keeps the worker from being reaped.
        until: Timestamp,
    },
    /// A scheduled task is over, or was cancelled.
    Unscheduled {
        /// Tells the task from the agent's others.
        id: String,
    },
    /// The entries before this were copied from the conversation that this one is a branch of.
    Branched,
}

/// Which conversation a worker says that it is in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Identity {
    /// It has not said, so the conversation is taken to be the stored one.
    #[default]
    Unknown,
    /// A new one, with no id yet.
    Blank,
    /// The one with this id.
    Is(String),
}

/// How a followed chat is doing, by its own daemon's records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Chat {
    /// It has a process, and no turn is running.
    Idle,
    /// A turn is running.
    Busy,
    /// It asks the user this.
    Waiting(String),
    /// It has had no process for at least this long.
    Gone(Duration),
    /// Its daemon no longer has a record of it.
    Removed,
}

/// What one look at a job's conversation found.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The conversation that the entries belong to.
    pub identity: Identity,
    /// Where the worker keeps its conversations, if that is not where the job says.
    pub data_dir: Option<PathBuf>,
    /// The place after the last entry.
    pub cursor: Cursor,
    /// Whether the start of a long transcript that has never been read may be left out.
    pub may_skip_past: bool,
    /// For a fork, the time before which a record can only be a copy.
    pub forked_at: Option<Timestamp>,
    /// What was added since the last reading, oldest first.
    pub entries: Vec<Entry>,
    /// Whether something may be missing from the entries, as the transcript is gone, was rewritten
    /// or cannot be read.
    pub has_gap: bool,
    /// Set only for a followed chat.
    pub chat: Option<Chat>,
}

/// Where a conversation began, and its first message.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConversationStart {
    pub cwd: Option<PathBuf>,
    pub first_message: Option<String>,
}

/// Reads what a job's transcript has gained since its stored cursor. It blocks on files.
pub fn read(job: &Job, status: Option<&Status>) -> Reading {
    let expects_receipt = job.outbox.in_flight().is_some();
    let mut reading = Reading { may_skip_past: !expects_receipt, ..Reading::default() };
    reading.forked_at = job.conversation.fork_of.is_some().then_some(job.created_at);
    let Some(adapter) = adapter(&job.spec.kind) else { return reading };
    if job.spec.kind == Kind::Followed {
        (reading.identity, reading.chat) = chats::look(job);
    } else if let Some(status) = status {
        (reading.identity, reading.data_dir) = identify(adapter, job, status);
    }
    let known = &job.conversation;
    let id = match &reading.identity {
        Identity::Unknown => known.id.clone(),
        Identity::Blank => None,
        Identity::Is(id) => Some(id.clone()),
    };
    if let Some(id) = id {
        let data_dir = reading.data_dir.clone();
        let dirs = dirs_with(job, data_dir.as_deref());
        let stored = Some(&known.cursor).filter(|_| known.id.as_ref() == Some(&id));
        let stored = stored.filter(|cursor| cursor.transcript.is_some()).cloned();
        if let Some(cursor) = stored.or_else(|| adapter.locate(dirs, &id)) {
            reading.cursor = cursor;
            reading.has_gap |= adapter.read_on(dirs, &id, &mut reading).is_err();
        }
    }
    reading.entries.retain_mut(|entry| match entry {
        Entry::Text(text) => {
            text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
            !text.trim().is_empty()
        }
        _ => true,
    });
    // The screen is ahead of the transcript, which a kill can leave without the last change.
    let mode = status.and_then(|status| status.mode.clone());
    reading.entries.extend(mode.map(|value| Entry::Setting { name: MODE, value }));
    reading
}

/// What a job's dialog asks to do, from the end of its transcript. It blocks on files.
pub(crate) fn subject_of(job: &Job, dialog: &Dialog) -> Option<Subject> {
    let conversation = &job.conversation;
    let cursor = Cursor { offset: 0, ..conversation.cursor.clone() };
    let mut reading = Reading { cursor, may_skip_past: true, ..Reading::default() };
    let dirs = ConversationDirs::of(&job.spec);
    let adapter = adapter(&job.spec.kind)?;
    adapter.read_on(dirs, conversation.id.as_ref()?, &mut reading).ok()?;
    let transcripts = [reading.entries].into_iter().chain(adapter.read_subagents(&reading.cursor));
    subject::subject_of(
        dialog,
        &transcripts.flat_map(open_calls).collect::<Vec<_>>(),
        &job.spec.cwd,
    )
}

/// The calls of the last turn that have no result yet.
fn open_calls(entries: Vec<Entry>) -> Vec<ToolCall> {
    let mut open = Vec::<ToolCall>::new();
    for entry in entries {
        match entry {
            Entry::Called(call) => open.push(call),
            Entry::Returned { id, .. } => open.retain(|call| call.id != id),
            Entry::Ended(_) => open.clear(),
            _ => {}
        }
    }
    open
}

fn dirs_with<'a>(job: &'a Job, data_dir: Option<&'a Path>) -> ConversationDirs<'a> {
    let stored = ConversationDirs::of(&job.spec);
    ConversationDirs { data_dir: data_dir.unwrap_or(stored.data_dir), ..stored }
}

/// Asks which conversation a worker is in. If the job's own data directory knows nothing of it,
/// the one that the worker really uses is tried, and returned.
fn identify(adapter: &dyn Adapter, job: &Job, status: &Status) -> (Identity, Option<PathBuf>) {
    let known = &job.conversation;
    let stored = ConversationDirs::of(&job.spec);
    let is_confirmed = |identity: &Identity, dirs| match identity {
        Identity::Is(id) if known.id.as_ref() == Some(id) && known.cursor.is_written() => true,
        Identity::Is(id) => adapter.is_open(dirs, id) || adapter.locate(dirs, id).is_some(),
        Identity::Unknown | Identity::Blank => false,
    };
    let identity = adapter.identify(stored, known, status);
    if is_confirmed(&identity, stored) {
        return (identity, None);
    }
    let argv = status.resume.as_ref().map_or(&job.spec.argv, |resume| &resume.argv);
    // A worker that has ended shows no environment, but its resume command may still say where.
    let envs = worker_environments(adapter, status.pid).into_iter();
    let candidates = envs.chain(status.resume.as_ref().map(|_| Env::new())).map(|env| {
        adapter.data_dir(&WorkerCommand { argv: argv.clone(), cwd: job.spec.cwd.clone(), env })
    });
    let candidates: Vec<_> = candidates.filter(|dir| dir != stored.data_dir).collect();
    let elsewhere = candidates.iter().find_map(|dir| {
        let dirs = dirs_with(job, Some(dir));
        let identity = adapter.identify(dirs, known, status);
        is_confirmed(&identity, dirs).then(|| (identity, Some(dir.clone())))
    });
    elsewhere.unwrap_or((identity, None))
}
