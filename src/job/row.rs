//! A job as clients see it. This is also the JSON of `list` and `show`.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Dialog, JobId, Worktree};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Working,
    NeedsInput,
    Idle,
    Done,
    Failed,
    Stopped,
}

impl State {
    pub const ALL: [Self; 6] =
        [Self::Working, Self::NeedsInput, Self::Idle, Self::Done, Self::Failed, Self::Stopped];

    /// As in the JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::NeedsInput => "needs_input",
            Self::Idle => "idle",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
        }
    }

    /// As in a sentence.
    pub fn label(self) -> &'static str {
        if self == Self::NeedsInput { "needs input" } else { self.name() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    pub id: JobId,
    pub name: String,
    pub agent: String,
    pub cwd: PathBuf,
    pub state: State,
    pub reaped: bool,
    pub pinned: bool,
    pub archived: bool,
    pub unread: bool,
    pub followed: bool,
    /// Whether a new worker would carry on the same conversation.
    pub resumable: bool,
    /// Whether it rests with nothing owed, needs a person, or has ended.
    pub settled: bool,
    pub pid: Option<u32>,
    pub host_pid: Option<u32>,
    pub session_id: Option<String>,
    pub model: Option<String>,
    pub tokens: u64,
    pub summary: String,
    pub question: Option<String>,
    pub dialog: Option<Dialog>,
    /// Whether the question is a password prompt.
    pub secret: bool,
    /// Whether a draft in the agent's input holds replies back.
    pub draft: bool,
    pub replies_waiting: usize,
    pub replies_held: usize,
    pub replies_uncertain: usize,
    #[serde(default)]
    pub replies_refused: usize,
    /// Why a reply has not arrived, or none can, until the user acts.
    #[serde(default)]
    pub problem: Option<String>,
    pub waiting_for: Option<String>,
    pub awake_because: Option<String>,
    pub decided_by: String,
    pub exit_code: Option<i32>,
    pub worktree: Option<Worktree>,
    pub created_at: Timestamp,
    pub changed_at: Timestamp,
}

impl Row {
    /// The one line that a list shows.
    pub fn text(&self) -> &str {
        self.question.as_deref().unwrap_or(&self.summary)
    }

    pub fn icon(&self) -> &'static str {
        match self.state {
            _ if self.reaped => "∙",
            State::Working => "⠿",
            State::NeedsInput => "?",
            State::Idle => "○",
            State::Done => "✓",
            State::Failed => "✗",
            State::Stopped => "■",
        }
    }

    /// Whether it has no worker and starts only when asked twice.
    pub fn has_ended(&self) -> bool {
        (self.state == State::Stopped || self.host_pid.is_none() && !self.reaped && self.settled)
            && !self.followed
    }

    /// Sorts what needs a person first, then what is working, and the newest first within each.
    pub fn urgency(&self) -> impl Ord + use<> {
        let rank = match self.state {
            State::NeedsInput => 0,
            State::Working => 1,
            _ => 2,
        };
        (self.archived, !self.pinned, rank, std::cmp::Reverse(self.changed_at), self.id)
    }

    /// Whether it has replies that are sent only if the user asks.
    pub fn can_resend(&self) -> bool {
        self.replies_held + self.replies_uncertain + self.replies_refused > 0
    }

    /// What the user should know about its undelivered replies.
    pub fn outbox_note(&self) -> Option<String> {
        let counts = [
            (self.replies_refused, "refused"),
            (self.replies_uncertain, "uncertain"),
            (self.replies_held, "held"),
            (self.replies_waiting * usize::from(self.waiting_for.is_some()), "waiting"),
        ];
        let (count, status) = counts.into_iter().find(|(count, _)| *count > 0)?;
        Some(format!("{} {status}", super::text::count(count, "reply", "replies")))
    }
}
