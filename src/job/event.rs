//! A job's past: what happened to it, and what was said.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{JobId, ReplyId};

/// What an event says has happened. These names are public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    /// The job was made.
    Dispatched,
    /// It has come to need input.
    Question,
    /// A turn has ended with an answer, or a command with status 0.
    Done,
    /// A turn, a command or a first start has failed.
    Failed,
    /// Its worker was ended in the middle of its work, or by a stop.
    Stopped,
    /// The job is gone.
    Removed,
    /// Its idle worker has ended, and its conversation can be woken.
    Reaped,
    /// A new worker has come up in its conversation.
    Revived,
    /// A wake has failed.
    ReviveFailed,
    /// Its worker crashed in a turn, and is being started again.
    Restarted,
    /// A reply has been stored.
    ReplyQueued,
    /// A reply has reached the conversation.
    ReplyDelivered,
    /// A reply will never be sent.
    ReplyCancelled,
    /// A reply is set aside until the user next replies or respawns.
    ReplyHeld,
    /// A reply may or may not have arrived.
    ReplyUncertain,
    /// The agent did not take a reply.
    ReplyRefused,
    /// The project's check has passed in its worktree.
    CheckPassed,
    /// That check has failed.
    CheckFailed,
    /// roost has landed its work.
    Landed,
    /// A landing has left the target as it was.
    NotLanded,
}

/// As in the JSON.
impl std::fmt::Display for EventKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl EventKind {
    /// As in a sentence.
    pub fn label(self) -> &'static str {
        match self {
            Self::Dispatched => "dispatched",
            Self::Question => "question",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
            Self::Removed => "removed",
            Self::Reaped => "reaped",
            Self::Revived => "revived",
            Self::ReviveFailed => "revive failed",
            Self::Restarted => "restarted",
            Self::ReplyQueued => "reply queued",
            Self::ReplyDelivered => "reply delivered",
            Self::ReplyCancelled => "reply cancelled",
            Self::ReplyHeld => "reply held",
            Self::ReplyUncertain => "reply uncertain",
            Self::ReplyRefused => "reply refused",
            Self::CheckPassed => "check passed",
            Self::CheckFailed => "check failed",
            Self::Landed => "landed",
            Self::NotLanded => "not landed",
        }
    }

    /// How a notification words this, if it is worth one.
    pub(crate) fn alert(self) -> Option<&'static str> {
        match self {
            Self::Question => Some("needs input"),
            Self::Done => Some("is done"),
            Self::Failed | Self::ReviveFailed => Some("failed"),
            Self::CheckFailed => Some("failed its check"),
            Self::NotLanded => Some("did not land"),
            _ => None,
        }
    }
}

/// One entry of the log that `roost events` prints. It is stored with the change that it tells of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Grows with every event and is never used again.
    pub seq: i64,
    /// When it was stored.
    pub at: Timestamp,
    /// The job that it happened to.
    pub job: JobId,
    /// That job's name at the time.
    pub name: String,
    /// What happened.
    pub kind: EventKind,
    /// The question, the start of the answer or reply, or the cause, on one line.
    pub text: String,
    /// The reply that it is about.
    pub reply: Option<ReplyId>,
}

/// Who wrote a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A person, or roost for them.
    User,
    /// The agent.
    Agent,
    /// The agent, in a call of a tool. The text is one line about that call.
    Tool,
}

/// Something said in a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConversationMessage {
    /// Who wrote it.
    pub role: Role,
    /// All of it, up to the limit for a text.
    pub text: String,
}
