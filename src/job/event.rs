//! A job's past: what happened to it, and what was said.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{JobId, ReplyId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Dispatched,
    Question,
    Done,
    Failed,
    Stopped,
    Removed,
    Reaped,
    Revived,
    ReviveFailed,
    Restarted,
    ReplyQueued,
    ReplyDelivered,
    ReplyCancelled,
    ReplyHeld,
    ReplyUncertain,
    ReplyRefused,
}

impl EventKind {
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
        }
    }

    /// How a notification words this, if it is worth one.
    pub fn alert(self) -> Option<&'static str> {
        match self {
            Self::Question => Some("needs input"),
            Self::Done => Some("is done"),
            Self::Failed | Self::ReviveFailed => Some("failed"),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Grows with every event and is never used again.
    pub seq: i64,
    pub at: Timestamp,
    pub job: JobId,
    pub name: String,
    pub kind: EventKind,
    pub text: String,
    pub reply: Option<ReplyId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    User,
    Agent,
}

/// Something said in a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConversationMessage {
    pub role: Role,
    pub text: String,
}
