//! What the supervisor hears from clients, and says to them.
//!
//! Raise [`PROTOCOL`] at any change to these, or to a type in them. A test catches a changed field
//! of the common messages, but not a new variant.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::host::{Picture, Position};
use crate::job::{
    Comment, ConversationMessage, Cursor, Env, Event, JobId, ReplyView, Row, Size, Spec, Subject,
    text,
};
use crate::lifecycle::JobAction;
pub use crate::worktree::{Changes, Scope};

/// The version of this build, as users see it.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The version of the messages in this file.
pub const PROTOCOL: u32 = 2;

/// That of a peer that names none.
pub(crate) const FIRST_PROTOCOL: u32 = 1;

/// The supervisor's first line on every connection. Every version can read it, and takes
/// [`Request::Status`] and [`Request::Shutdown`], so that any roost can stop any other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    /// The supervisor's [`VERSION`].
    pub version: String,
    /// The supervisor's [`PROTOCOL`].
    #[serde(default = "first_protocol")]
    pub protocol: u32,
    /// The supervisor's own.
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
    /// A key that no other request will have.
    pub fn random() -> Self {
        Self(crate::sys::random().cast_signed())
    }
}

/// A conversation that a new job is to carry on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExistingConversation {
    /// The agent's own name for it.
    pub id: String,
    /// The start of its transcript.
    pub start: Cursor,
}

/// What a new job is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topic {
    /// It is numbered if another job has it.
    pub name: String,
    /// In the user's own words.
    pub title: String,
}

impl Topic {
    pub(crate) fn of_prompt(prompt: &str) -> Option<Self> {
        Some(Self { name: text::name_from(prompt)?, title: text::line(prompt) })
    }

    pub(crate) fn of_command(line: &str) -> Self {
        Self { name: text::name_of_command(line), title: text::line(line) }
    }
}

/// All that a client knows of a job that it wants made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewJob {
    /// `None` has one made that no other job has.
    pub name: Option<String>,
    /// What its name and title are made from, if not from its prompt.
    pub topic: Option<Topic>,
    /// What to run.
    pub spec: Spec,
    /// The dispatching shell's, secrets and all.
    pub env: Env,
    /// `None` begins a new one.
    pub conversation: Option<ExistingConversation>,
    /// The id of a conversation that the new one is to begin as a copy of.
    pub fork_of: Option<String>,
    /// Whether it is to run in a new worktree of the checkout that holds its directory.
    pub wants_worktree: bool,
    /// The branch that the worktree starts from and lands on, in place of the current one.
    pub base: Option<String>,
    /// How many failed checks go back to the agent unasked.
    #[serde(default)]
    pub fixes: u32,
    /// That of the client's terminal, if it has one.
    pub size: Option<Size>,
    /// The first reply.
    pub prompt: Option<Arc<str>>,
    /// Whether the prompt may be one of the agent's own commands.
    pub raw: bool,
}

impl NewJob {
    pub(crate) fn topic(&self) -> Option<Topic> {
        self.topic.clone().or_else(|| Topic::of_prompt(self.prompt.as_deref()?))
    }

    /// Its name, or else that of its topic, or else its agent's. In a batch it has both.
    pub(crate) fn base_name(&self) -> String {
        let agent = &self.spec.agent;
        match self.name.clone().or_else(|| Some(self.topic()?.name)) {
            Some(name) if self.spec.batch.is_some() => format!("{name}-{agent}"),
            name => name.unwrap_or_else(|| agent.clone()),
        }
    }
}

/// What a user can ask of a job's pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullRequestAction {
    /// Commit and push the job's work, and open one unless one is open.
    Open {
        /// Whether a new one is a draft.
        draft: bool,
    },
    /// Reply with the logs of the checks that have failed on it.
    SendLog,
}

/// What a client can ask.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// The client's protocol. It comes first, and has no answer.
    Speaks(u32),
    /// Makes a job. It is answered with its row.
    Dispatch(RequestKey, Box<NewJob>),
    /// `job` is an id, a prefix or a name. `env` can stand in for secrets that were lost.
    Act {
        /// Makes a repeat harmless.
        key: RequestKey,
        /// Which job.
        job: String,
        /// What to do.
        action: JobAction,
        /// The client's own, or empty.
        env: Env,
    },
    /// Removes a job, and saves and removes its worktree whatever that holds.
    Discard(RequestKey, JobId),
    /// The row of that job.
    Find(String),
    /// The [`Detail`] of that job.
    Show(String),
    /// The [`Peek`] of that job, with a page of its conversation.
    Peek(JobId, Stretch),
    /// The rows that match a filter, in batches, then [`Response::Listed`].
    List(String),
    /// The jobs that match a filter, the first `excerpts` of them with the text that did.
    Search {
        /// As the user typed it.
        filter: String,
        /// How many hits get an excerpt.
        excerpts: usize,
    },
    /// Up to a page of the events after a sequence number.
    Events {
        /// The last `seq` that the client has.
        after: i64,
        /// `None` is every job.
        job: Option<JobId>,
    },
    /// Like a list of these jobs, or of all, followed by every change and event. A view first
    /// gets [`Response::Prompts`].
    Subscribe {
        /// `None` is every job.
        jobs: Option<Vec<JobId>>,
        /// Whether a person sees the alerts, so that no command need be run for them.
        view: bool,
    },
    /// [`Response::Screen`] once, or at each change. [`Response::LastScreen`] once no worker runs.
    Screen {
        /// Whose screen.
        job: JobId,
        /// Whether to go on sending it.
        follow: bool,
    },
    /// A page of what has scrolled off the screen.
    History {
        /// Whose history.
        job: JobId,
        /// `None` is its start.
        from: Option<Position>,
        /// `None` is its end.
        until: Option<Position>,
    },
    /// What would land of the job's worktree, or without one what is uncommitted in its checkout.
    Diff(JobId),
    /// The same for a review.
    Changes(JobId, Scope),
    /// Has [`Scope::SinceReview`] begin at the job's files as they are now.
    MarkReviewed {
        /// Whose files.
        job: JobId,
        /// Which changes the user was shown.
        scope: Scope,
        /// Their [`Changes::digest`]. It is refused if they are no longer those.
        digest: String,
    },
    /// The comments that the user has written on the job's changes.
    Comments(JobId),
    /// Those that people have written on its pull request.
    PullRequestComments(JobId),
    /// It is answered with the job's row once it is done.
    PullRequest {
        /// Makes a repeat harmless.
        key: RequestKey,
        /// Whose pull request.
        job: JobId,
        /// What to do.
        action: PullRequestAction,
        /// The client's own, for `gh` and git.
        env: Env,
    },
    /// The row of that job, once its worktree has been looked at afresh.
    Inspect(JobId),
    /// What the job's last set-up or check has printed.
    CommandOutput {
        /// Whose it was.
        job: JobId,
        /// How many of its bytes the client has had.
        from: u64,
        /// Whether to leave out a last line that has not ended.
        whole_lines: bool,
    },
    /// What a landing of the job would do now.
    PreviewLanding(JobId),
    /// The user accepts a text of `.roost.toml`.
    Trust {
        /// The top of the checkout that has the file.
        checkout: PathBuf,
        /// That of the text that they were shown.
        digest: String,
    },
    /// Every worktree that roost has made.
    Worktrees,
    /// For a worktree that has no job.
    RemoveWorktree {
        /// As it is listed.
        path: PathBuf,
        /// Whether to save and remove it whatever it holds.
        discard: bool,
    },
    /// A few figures about the supervisor.
    Status,
    /// Has the supervisor end.
    Shutdown {
        /// Whether workers go on, for the next supervisor to adopt.
        keep_workers: bool,
    },
}

/// A job with its recent past. This is also the JSON of `roost show`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detail {
    /// As in a list.
    #[serde(flatten)]
    pub row: Row,
    /// The whole last answer.
    pub answer: Option<String>,
    /// The latest replies, and all that have not arrived.
    pub replies: Vec<ReplyView>,
    /// The end of the conversation.
    pub messages: Vec<ConversationMessage>,
    /// What has happened since the user last looked.
    pub unseen: Vec<Event>,
    /// What its dialog asks to do.
    pub subject: Option<Subject>,
}

/// The order of a message in its conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MessagePlace(pub i64);

/// Which page of a conversation is wanted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stretch {
    /// The one that starts at the last match of a search, or else the last.
    Opening {
        /// As the user typed it, or empty.
        search: String,
    },
    /// The one that ends just before that message.
    Before(MessagePlace),
    /// The one that starts just after it.
    After(MessagePlace),
}

/// Messages and tool calls that follow one another.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MessagePage {
    /// Oldest first, and each one whole.
    pub messages: Vec<ConversationMessage>,
    /// From the first to the last, if there is any.
    pub places: Option<RangeInclusive<MessagePlace>>,
    /// Whether the conversation has messages before these.
    pub has_earlier: bool,
    /// Whether it has any after them.
    pub has_later: bool,
}

/// What the view's pane shows of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Peek {
    /// As in a list.
    pub row: Row,
    /// Whether its conversation has had an answer.
    pub has_answer: bool,
    /// The replies that have not arrived.
    pub unsent: Vec<ReplyView>,
    /// What has happened since the user last looked.
    pub unseen: Vec<Event>,
    /// What its dialog asks to do.
    pub subject: Option<Subject>,
    /// The page that was asked for.
    pub page: MessagePage,
}

/// A job that a search has found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hit {
    /// Which job.
    pub id: JobId,
    /// The text around the match, if it was in the conversation.
    pub excerpt: Option<String>,
}

/// A stretch of a job's history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Page {
    /// Empty at the end.
    pub text: String,
    /// Where the next page begins.
    pub next: Position,
    /// Whether what came before the text was dropped before it could be read.
    pub has_gap: bool,
}

/// This is also the JSON of `roost worktrees`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorktreeView {
    /// What `roost rm` takes for it.
    pub name: String,
    /// Its top directory.
    pub path: PathBuf,
    /// The checkout that it was made from.
    pub repository: PathBuf,
    /// The branch that was made for it.
    pub branch: String,
    /// The branch that its work is meant for.
    pub target: Option<String>,
    /// The job that it belongs to.
    pub job: Option<JobId>,
    /// Why it has no job.
    pub note: Option<String>,
}

/// What a landing would do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LandingPreview {
    /// Git's name for the files that all of this describes.
    pub tree: String,
    /// The first changed files, each with its added and removed lines.
    pub files: Vec<(u64, u64, String)>,
    /// How many there are in all.
    pub file_count: usize,
    /// The subjects of the job's own commits, oldest first.
    pub commits: Vec<String>,
    /// The message for what is uncommitted, if anything is.
    pub message: Option<String>,
    /// The message for a squash.
    pub squash_message: String,
    /// Whether its review has comments that the agent has not been sent.
    pub has_unsent_comments: bool,
}

/// What the supervisor can say.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    /// The request has been carried out.
    Done {
        /// The job as it now is.
        row: Box<Row>,
        /// What to tell the user, which may be nothing.
        remark: String,
    },
    /// Nothing was done, for this reason.
    Refused(String),
    /// A request that is about no job has been carried out.
    Remark(String),
    /// A live worker's screen.
    Screen(Picture),
    /// The screen that a job's last worker left.
    LastScreen(String),
    /// The answer to [`Request::History`].
    History(Page),
    /// A patch, in base64, as files need not be UTF-8.
    Diff(String),
    /// The answer to [`Request::Changes`].
    Changes(Box<Changes>),
    /// Comments on a job's changes, the oldest first.
    Comments(Vec<Comment>),
    /// The answer to [`Request::CommandOutput`].
    CommandOutput {
        /// As plain text. Only the last megabyte or two are kept.
        text: String,
        /// Where to ask from next.
        next: u64,
    },
    /// The answer to [`Request::PreviewLanding`].
    LandingPreview(LandingPreview),
    /// The answer to [`Request::Worktrees`].
    Worktrees(Vec<WorktreeView>),
    /// The answer to [`Request::Show`].
    Detail(Box<Detail>),
    /// The answer to [`Request::Peek`].
    Peek(Box<Peek>),
    /// A batch of a list, most urgent first.
    Rows(Vec<Row>),
    /// The list is complete.
    Listed,
    /// The answer to [`Request::Search`].
    Hits(Vec<Hit>),
    /// The answer to [`Request::Events`].
    Events(Vec<Event>),
    /// The latest first prompts.
    Prompts(Vec<String>),
    /// The answer to [`Request::Status`].
    Status {
        /// How many jobs there are.
        jobs: usize,
        /// How many of them have a host.
        workers: usize,
        /// The idle limit in force. `None` is never.
        reap_idle_seconds: Option<f64>,
    },
    /// A job's new row, for a subscriber.
    Changed(Arc<Row>),
    /// That job is gone.
    Removed(JobId),
    /// `watched` says that someone was attached to the job.
    Event {
        /// What has happened.
        event: Arc<Event>,
        /// If so, the user has seen it already.
        watched: bool,
    },
    /// The supervisor is stopping because it was asked to.
    Stopping,
}
