//! What the supervisor hears from clients, and says to them.
//!
//! A test pins these messages. Any change to them raises [`PROTOCOL`].

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::host::{Picture, Position};
use crate::job::{ConversationMessage, Cursor, Env, Event, JobId, ReplyView, Row, Size, Spec};
use crate::lifecycle::JobAction;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub const PROTOCOL: u32 = 2;

/// That of a peer that names none.
pub const FIRST_PROTOCOL: u32 = 1;

/// The supervisor's first line on every connection. Every version can read it, and takes
/// [`Request::Status`] and [`Request::Shutdown`], so that any roost can stop any other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub version: String,
    #[serde(default = "first_protocol")]
    pub protocol: u32,
    pub pid: u32,
    /// What the user should be warned of, such as a mistake in the settings.
    pub problem: Option<String>,
}

fn first_protocol() -> u32 {
    FIRST_PROTOCOL
}

/// Chosen at random for a request, so that a repeat after a lost answer takes effect once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestKey(pub i64);

impl RequestKey {
    pub fn random() -> Self {
        Self(crate::sys::random().cast_signed())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExistingConversation {
    pub id: String,
    pub start: Cursor,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewJob {
    pub name: Option<String>,
    pub spec: Spec,
    pub env: Env,
    pub conversation: Option<ExistingConversation>,
    /// Whether it is to run in a new worktree of the checkout that holds its directory.
    pub wants_worktree: bool,
    pub size: Option<Size>,
    pub prompt: Option<Arc<str>>,
    pub raw: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// The client's protocol. It comes first, and has no answer.
    Speaks(u32),
    Dispatch(RequestKey, Box<NewJob>),
    /// `job` is an id, a prefix or a name. `env` can stand in for secrets that were lost.
    Act {
        key: RequestKey,
        job: String,
        action: JobAction,
        env: Env,
    },
    /// Removes a job, and saves and removes its worktree whatever that holds.
    Discard(RequestKey, JobId),
    /// The row of that job.
    Find(String),
    Show(String),
    /// The rows that match a filter, in batches, then [`Response::Listed`].
    List(String),
    /// The jobs that match a filter, the first `excerpts` of them with the text that did.
    Search {
        filter: String,
        excerpts: usize,
    },
    /// Up to a page of the events after a sequence number.
    Events {
        after: i64,
        job: Option<JobId>,
    },
    /// Like a list of these jobs, or of all, followed by every change and event. A view first
    /// gets [`Response::Prompts`].
    Subscribe {
        jobs: Option<Vec<JobId>>,
        view: bool,
    },
    /// [`Response::Screen`] once, or at each change. [`Response::LastScreen`] once no worker runs.
    Screen {
        job: JobId,
        follow: bool,
    },
    /// A page of what has scrolled off the screen.
    History {
        job: JobId,
        from: Option<Position>,
        until: Option<Position>,
    },
    Diff(JobId),
    Worktrees,
    /// For a worktree that has no job.
    RemoveWorktree {
        path: PathBuf,
        discard: bool,
    },
    Status,
    Shutdown {
        keep_workers: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detail {
    #[serde(flatten)]
    pub row: Row,
    pub answer: Option<String>,
    pub replies: Vec<ReplyView>,
    /// The end of the conversation.
    pub messages: Vec<ConversationMessage>,
    /// What has happened since the user last looked.
    pub unseen: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hit {
    pub id: JobId,
    /// The text around the match, if it was in the conversation.
    pub excerpt: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Page {
    /// Empty at the end.
    pub text: String,
    pub next: Position,
    /// Whether what came before the text was dropped before it could be read.
    pub has_gap: bool,
}

/// This is also the JSON of `roost worktrees`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorktreeView {
    pub name: String,
    pub path: PathBuf,
    pub repository: PathBuf,
    pub branch: String,
    pub target: Option<String>,
    pub job: Option<JobId>,
    /// Why it has no job.
    pub note: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    Done {
        row: Box<Row>,
        remark: String,
    },
    Refused(String),
    Remark(String),
    Screen(Picture),
    LastScreen(String),
    History(Page),
    /// A patch, in base64, as files need not be UTF-8.
    Diff(String),
    Worktrees(Vec<WorktreeView>),
    Detail(Box<Detail>),
    Rows(Vec<Row>),
    Listed,
    Hits(Vec<Hit>),
    Events(Vec<Event>),
    /// The latest first prompts.
    Prompts(Vec<String>),
    Status {
        jobs: usize,
        workers: usize,
        reap_idle_seconds: Option<f64>,
    },
    Changed(Arc<Row>),
    Removed(JobId),
    /// `watched` says that someone was attached to the job.
    Event {
        event: Arc<Event>,
        watched: bool,
    },
    /// The supervisor is stopping because it was asked to.
    Stopping,
}
