//! Prompts and replies on their way to an agent.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The largest prompt or reply: several times what fits in a model's context as one message.
pub const MAX_TEXT_BYTES: usize = 1 << 20;

/// Refuses a prompt or reply that is too large.
pub(crate) fn check_text(text: &str) -> Result<(), String> {
    if text.len() > MAX_TEXT_BYTES {
        return Err("the text is over the limit of 1 MB; put it in a file and name that".into());
    }
    Ok(())
}

/// Numbers a job's replies from 1.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct ReplyId(pub u32);

/// Names one attempt to type a reply. A host types each ticket at most once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket(pub u64);

/// How far a reply has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// Its turn has not come.
    Waiting,
    /// Handed to the host under the job's last ticket.
    Offered,
    /// Typed, and waiting for its receipt in the transcript.
    Typed,
    /// Set aside until the user next replies or respawns.
    Held,
    /// It may or may not have arrived, so it is never typed again unasked.
    Uncertain,
    /// The agent did not take it. It too is never typed again unasked.
    Refused,
    /// It is in the conversation, or was typed where no receipt can come.
    Delivered,
    /// It will never be sent.
    Cancelled,
}

impl Delivery {
    /// Whether roost will work, by itself, to get the reply there.
    pub fn is_owed(self) -> bool {
        self == Self::Waiting || self.is_in_flight()
    }

    pub(crate) fn is_in_flight(self) -> bool {
        matches!(self, Self::Offered | Self::Typed)
    }

    /// Whether the user must say what becomes of the reply.
    pub fn needs_decision(self) -> bool {
        matches!(self, Self::Uncertain | Self::Refused)
    }

    /// As the user sees it.
    pub fn status(self) -> ReplyStatus {
        match self {
            Self::Waiting => ReplyStatus::Waiting,
            Self::Offered | Self::Typed => ReplyStatus::Sending,
            Self::Held => ReplyStatus::Held,
            Self::Uncertain => ReplyStatus::Uncertain,
            Self::Refused => ReplyStatus::Refused,
            Self::Delivered => ReplyStatus::Delivered,
            Self::Cancelled => ReplyStatus::Cancelled,
        }
    }
}

/// How far a reply has come, as the JSON has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplyStatus {
    /// Its turn has not come.
    Waiting,
    /// It is with the host, or typed and without a receipt yet.
    Sending,
    /// It is set aside until the user next replies or respawns.
    Held,
    /// It may or may not have arrived.
    Uncertain,
    /// The agent did not take it.
    Refused,
    /// It is in the conversation.
    Delivered,
    /// It will never be sent.
    Cancelled,
}

impl fmt::Display for ReplyStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// An entry of a job's outbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    /// Its number within the job.
    pub id: ReplyId,
    /// Stored once, apart from the job's record, which is rewritten at every change.
    pub text: Arc<str>,
    /// Typed as it is, so that it can be one of the agent's own commands.
    pub raw: bool,
    /// Written by roost to restart a turn.
    pub is_continuation: bool,
    /// How far it has come.
    pub delivery: Delivery,
    /// Whether it may have arrived in a form that gave no receipt.
    pub may_have_arrived: bool,
    /// Whether its text has been in the agent's input box, from where the user could send it.
    pub was_in_input: bool,
    /// Why it is refused or uncertain.
    pub cause: Option<String>,
}

/// A reply as it is shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplyView {
    /// Its number within the job.
    pub id: ReplyId,
    /// What it says, which may be cut short.
    pub text: String,
    /// How far it has come.
    pub status: ReplyStatus,
    /// When it was stored.
    pub at: Timestamp,
}

impl ReplyView {
    pub(crate) fn is_delivered(&self) -> bool {
        self.status == ReplyStatus::Delivered
    }

    /// Whether it is still in the outbox.
    pub(crate) fn is_pending(&self) -> bool {
        !self.is_delivered() && self.status != ReplyStatus::Cancelled
    }
}
