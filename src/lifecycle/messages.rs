//! What goes into a lifecycle, and what comes out.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;

use super::{PullRequestNews, WorktreeNews};
use crate::agents::Reading;
use crate::job::{
    Comment, CommentId, ConversationMessage, Delivery, EventKind, Exit, Order, ReplyId, StartError,
    Status,
};

/// The time on two clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// Deadlines use this one, which neither jumps nor runs during a suspend.
    pub steady: Instant,
    /// What is stored and shown uses this one.
    pub wall: Timestamp,
}

impl Now {
    /// Reads both clocks.
    pub fn get() -> Self {
        Self { steady: Instant::now(), wall: Timestamp::now() }
    }
}

/// Something that has happened to a job.
#[derive(Clone, Debug)]
pub enum Observation {
    /// The supervisor is in touch with the host of that pid, whether new or adopted.
    Linked(u32),
    /// The connection has ended. Another, or the end of the worker, will follow.
    Unlinked,
    /// The host has sent its status.
    Status(Box<Status>),
    /// The worker is gone.
    Ended(End),
    /// The worker that was asked for was never started.
    StartFailed(StartError),
    /// The answer to [`Effect::Read`].
    Read(Box<Reading>),
    /// A followed chat may have changed.
    Poll,
    /// The machine is short of memory.
    MemoryShort,
    /// Something has been done in the job's worktree.
    Worktree(Box<WorktreeNews>),
    /// GitHub has been asked about the job.
    PullRequest(Box<PullRequestNews>),
    /// Time has passed.
    Tick,
}

impl Observation {
    /// Whether it speaks of one worker, and so means nothing once that has gone.
    pub(super) fn is_of_worker(&self) -> bool {
        matches!(
            self,
            Self::Linked(_)
                | Self::Unlinked
                | Self::Status(_)
                | Self::Ended(_)
                | Self::StartFailed(_)
        )
    }
}

/// How a worker came to be gone. Nothing of it is left by the time this is reported.
#[derive(Clone, Debug)]
pub enum End {
    /// Its host saw it exit.
    Exited(Box<Exit>),
    /// Its host died under a running supervisor.
    HostDied,
    /// It left no record, while no supervisor was watching.
    Vanished,
}

impl End {
    /// The last status of a worker whose host saw it exit.
    pub(super) fn status(&self) -> Option<&Status> {
        match self {
            Self::Exited(exit) => Some(&exit.status),
            Self::HostDied | Self::Vanished => None,
        }
    }

    /// Such as "exit 101 · cannot find `Foo`".
    pub(super) fn cause(&self) -> String {
        let Self::Exited(exit) = self else { return "its host process died".into() };
        let how = match exit.code {
            Some(code) => format!("exit {code}"),
            None => format!("killed by signal {}", exit.signal.unwrap_or_default()),
        };
        match &exit.last_line {
            Some(line) => format!("{how} · {line}"),
            None => how,
        }
    }
}

/// Something for the driver to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Store this with the job's record.
    Write(Write),
    /// Start a host for the job's current run.
    Start(StartConsent),
    /// Adopt the host of the job's current run, or find out how it ended.
    Find,
    /// Send this to the host.
    Order(Order),
    /// Read on from the job's place in its transcript. The status says whose that is.
    Read(Option<Box<Status>>),
    /// Put this line in the supervisor's log.
    Log(String),
}

/// What the user has allowed a start to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StartConsent {
    /// Go on with the secrets that the user was told are missing or different.
    pub accepts_changed_secrets: bool,
    /// Bring back a followed chat that has no process.
    pub may_revive_chat: bool,
}

impl StartConsent {
    /// For a start that the user is waiting for.
    pub(super) const AT_ONCE: Self = Self { accepts_changed_secrets: false, may_revive_chat: true };
}

/// What is stored with the job's record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    /// An event, its text, and the reply that it is about.
    Event(EventKind, String, Option<ReplyId>),
    /// The text of a new reply.
    Queue(ReplyId, Arc<str>),
    /// A queued reply can be searched for from now, and not only once it is delivered.
    Index(ReplyId),
    /// A reply leaves the outbox, cancelled, or delivered and so next in the conversation. A
    /// delivered one is cancelled after all if the agent takes it back out of the conversation.
    Close(ReplyId, Delivery),
    /// A reply went to a password prompt, so its text must go. This comes before its `Close`.
    Conceal(ReplyId),
    /// A message that the transcript has gained, other than a reply.
    Message(ConversationMessage),
    /// A comment of a review, in the place of any with its id.
    Comment(Box<Comment>),
    /// That comment goes.
    DeleteComment(CommentId),
    /// The user has accepted the text with this digest as the `.roost.toml` of the job's project.
    Trust(String),
    /// The job itself goes.
    Remove,
}
