//! What the supervisor hears from clients, and says to them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::job::{Conversation, Env, Event, JobId, Message, ReplyView, Row, Size, Spec, Worktree};
use crate::lifecycle::Action;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The supervisor's first line on every connection. Its form never changes, nor does that of
/// [`Request::Shutdown`], so that any roost can stop any other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub version: String,
    pub pid: u32,
    /// What is wrong with the settings file.
    pub problem: Option<String>,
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
pub struct NewJob {
    pub name: Option<String>,
    pub spec: Spec,
    pub env: Env,
    pub conversation: Conversation,
    pub worktree: Option<Worktree>,
    pub size: Option<Size>,
    pub prompt: Option<Arc<str>>,
    pub raw: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Dispatch(RequestKey, Box<NewJob>),
    /// `job` is an id, a prefix or a name. `env` can stand in for secrets that were lost.
    Act {
        key: RequestKey,
        job: String,
        action: Action,
        env: Env,
    },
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
    pub messages: Vec<Message>,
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
#[serde(rename_all = "snake_case")]
pub enum Response {
    Done {
        row: Box<Row>,
        remark: String,
    },
    Refused(String),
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
