//! The vocabulary: what a job is, and what is said about one. No I/O.

mod arguments;
mod comment;
mod dialog;
mod env;
mod event;
mod harmless;
mod login;
mod outbox;
mod pull_request;
mod reply;
mod row;
mod state;
mod status;
pub mod text;
mod title;
mod worktree;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::sys::Limits;

pub(crate) use arguments::{has_lost_arguments, hide_arguments};
pub(crate) use comment::MAX_COMMENT_BYTES;
pub use comment::{Anchor, Comment, CommentId, CommentState};
pub(crate) use dialog::MAX_FIELD_CHARS;
pub use dialog::{Choice, Dialog, DialogKind, FileEdit, Filling, Proposal, Subject};
pub(crate) use env::{Doubt, Sources, is_listed};
pub use env::{Env, SealedEnv, current_env};
pub use event::{ConversationMessage, Event, EventKind, Role};
pub(crate) use harmless::is_short_word;
pub use outbox::Outbox;
pub use pull_request::{PullRequest, PullRequestState, ReviewDecision};
pub(crate) use reply::check_text;
pub use reply::{Delivery, MAX_TEXT_BYTES, Reply, ReplyId, ReplyStatus, ReplyView, Ticket};
pub use row::{Ability, Row, RowState, WaitReason, WorkerPresence};
pub use state::{
    Ending, JobState, Outcome, Progress, Rest, StartError, StartFailure, Turn, Worker,
};
pub use status::{Activity, Draft, Exit, Order, Resume, Returned, Status, Typing};
pub use title::Title;
pub(crate) use worktree::worktree_variables;
pub use worktree::{
    CommandFailure, Inspection, MergeError, MergeKind, MergeOrder, Merged, StepState, Worktree,
    WorktreePlan, WorktreeStatus,
};

/// Names a job for good: eight hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct JobId(pub u32);

impl JobId {
    /// Whether the id, as it is written, starts with this.
    pub(crate) fn has_prefix(self, prefix: &str) -> bool {
        let digit = |at: usize| char::from_digit(self.0 >> (28 - 4 * at) & 0xf, 16);
        (1..=8).contains(&prefix.len())
            && prefix.chars().enumerate().all(|(at, c)| digit(at) == Some(c))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

impl FromStr for JobId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u32::from_str_radix(text, 16).map(Self)
    }
}

impl From<JobId> for String {
    fn from(id: JobId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for JobId {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// Counts a job's workers, so that a late word from an earlier one can be told apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run(pub u32);

/// A terminal's size in cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    /// Its width.
    pub cols: u16,
    /// Its height.
    pub rows: u16,
}

impl Size {
    /// Wider and taller than any real window, and small enough to model in 32 MB.
    const MAX: Self = Self { cols: 1000, rows: 500 };

    /// The nearest size that can be modelled.
    pub fn new(cols: u16, rows: u16) -> Self {
        Self { cols: cols.clamp(1, Self::MAX.cols), rows: rows.clamp(1, Self::MAX.rows) }
    }
}

impl Default for Size {
    /// For jobs dispatched with no terminal: roomy enough for the agents' dialogs.
    fn default() -> Self {
        Self { cols: 110, rows: 32 }
    }
}

/// What drives a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// An agent from the settings that extends no built-in one.
    Custom,
    /// Any program, as `roost exec` starts it.
    Command,
    /// A chat that an agent's own daemon owns.
    Followed,
    /// The adapter of that name.
    #[serde(untagged)]
    BuiltIn(String),
}

impl Kind {
    /// Whether the agent writes a transcript that roost can read, and so gives receipts.
    pub fn has_transcript(&self) -> bool {
        !matches!(self, Self::Custom | Self::Command)
    }
}

/// How long a job may sit idle before it is reaped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keep {
    /// It is never reaped.
    Forever,
    /// It is reaped after this many milliseconds.
    Millis(u64),
}

/// What was dispatched. Every worker of the job starts from this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    /// What drives it.
    pub kind: Kind,
    /// The agent's name as the user knows it, or `command`.
    pub agent: String,
    /// The program and the user's arguments; the adapter adds its own.
    pub argv: Vec<String>,
    /// How many of the last words of `argv` were given at the dispatch, and not in the settings.
    pub dispatch_flags: usize,
    /// A custom agent's command for coming back to its conversation.
    pub resume: Option<Vec<String>>,
    /// The model that was asked for, in place of the agent's default.
    pub model: Option<String>,
    /// Where its workers run.
    pub cwd: PathBuf,
    /// That of the dispatching shell.
    pub umask: u32,
    /// Those of the dispatching shell. A job from 0.1.0 has none.
    pub limits: Option<Limits>,
    /// Its own idle limit, in place of the one in the settings.
    pub keep: Option<Keep>,
    /// Where the agent keeps its conversations.
    pub data_dir: Option<PathBuf>,
    /// The short id of a followed chat.
    pub chat: Option<String>,
    /// Random, and the source of the conversation ids that roost chooses.
    pub seed: u64,
    /// Shared by the jobs that were given one task together, of which one is to be picked.
    pub batch: Option<String>,
}

impl Spec {
    /// With nothing optional set.
    pub fn new(kind: Kind, agent: &str, argv: Vec<String>, cwd: PathBuf) -> Self {
        Self {
            kind,
            agent: agent.into(),
            argv,
            dispatch_flags: 0,
            resume: None,
            model: None,
            cwd,
            umask: 0,
            limits: None,
            keep: None,
            data_dir: None,
            chat: None,
            seed: 0,
            batch: None,
        }
    }

    /// A UUID for the conversation that a given run may start.
    pub(crate) fn conversation_id(&self, run: Run) -> String {
        let hash = Sha256::new().chain_update(self.seed.to_be_bytes());
        let hex = text::hex(&hash.chain_update(run.0.to_be_bytes()).finalize());
        format!(
            "{}-{}-4{}-a{}-{}",
            &hex[..8],
            &hex[8..12],
            &hex[13..16],
            &hex[17..20],
            &hex[20..32]
        )
    }
}

/// A place in a transcript. Only the adapter that made it knows what its fields mean.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    /// The file or database that holds the conversation.
    pub transcript: Option<PathBuf>,
    /// How far it has been read.
    pub offset: u64,
    /// Whether it holds no message yet, and so cannot be resumed.
    pub is_blank: bool,
}

impl Cursor {
    /// Whether the agent has written something that it can resume.
    pub fn is_written(&self) -> bool {
        self.transcript.is_some() && !self.is_blank
    }

    pub(crate) fn is_at_start(&self) -> bool {
        self.offset == 0
    }
}

/// What is known of the agent's own conversation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conversation {
    /// The agent's own name for it.
    pub id: Option<String>,
    /// Everything before this place has been taken in.
    pub cursor: Cursor,
    /// Whether a turn has run and no transcript of it has been found.
    pub unrecorded: bool,
    /// What its adapter must know to bring it back as it was left.
    pub settings: BTreeMap<String, String>,
    /// The tasks that the agent has scheduled, each with the time by which it will be over.
    pub tasks: BTreeMap<String, Timestamp>,
    /// Whether a worker has ever sent a status report.
    pub reports: bool,
    /// Whether the agent has ever been given something to do.
    pub begun: bool,
    /// The command that the worker said would bring it back.
    pub resume: Option<Resume>,
    /// The start of the last answer.
    pub answer_start: Option<String>,
    /// The question that the last answer ended in.
    pub question: Option<String>,
    /// The model of its last answer.
    pub model: Option<String>,
    /// All that its turns have used.
    pub tokens: u64,
    /// How full the model's context was at its last request.
    pub context: Option<ContextUse>,
    /// The id of the conversation that this one is to begin as a copy of.
    pub fork_of: Option<String>,
}

/// How full a model's context is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContextUse {
    /// The tokens in it.
    pub tokens: u64,
    /// How many it can hold, if the agent records that.
    pub limit: Option<u64>,
}

/// Such as "42% of 258k", or "84k" where the limit is not known.
impl fmt::Display for ContextUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.limit.filter(|limit| *limit > 0) {
            Some(limit) => {
                write!(f, "{}% of {}", self.tokens.saturating_mul(100) / limit, text::amount(limit))
            }
            None => f.write_str(&text::amount(self.tokens)),
        }
    }
}

impl Conversation {
    pub(crate) fn set_answer(&mut self, answer: &str) {
        self.answer_start = Some(text::answer_start(answer));
        self.question = text::question(answer);
    }

    /// How its last answer leaves a job.
    pub(crate) fn rest(&self) -> Rest {
        match (&self.question, &self.answer_start) {
            (Some(_), _) => Rest::Asked,
            (None, Some(_)) => Rest::Done,
            (None, None) => Rest::Idle,
        }
    }
}

/// What keeps a job that crashes from being restarted for ever.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Crashes {
    /// Whether the one restart after a crash in mid-turn has been used.
    pub was_restarted: bool,
    /// Crashes since the last delivery that found a reply still owed.
    pub with_reply_owed: u8,
}

/// A job's durable record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// Fixed for good.
    pub id: JobId,
    /// What the user calls it. It need not be unique.
    pub name: String,
    /// What it is about.
    pub title: Title,
    /// What was dispatched.
    pub spec: Spec,
    /// The worktree that roost made for it.
    pub worktree: Option<Worktree>,
    /// Its pull request, as it was last seen.
    pub pr: Option<PullRequest>,
    /// The size of its terminal, which the next worker starts with.
    pub size: Size,
    /// When it was dispatched.
    pub created_at: Timestamp,
    /// When its shown state last changed, or a turn ended.
    pub changed_at: Timestamp,
    /// When a turn last began or made progress.
    pub progress_at: Timestamp,
    /// When the user last looked at it.
    pub seen_at: Timestamp,
    /// Whether it stays at the top of the list, and awake.
    pub pinned: bool,
    /// Whether it is in the folded group.
    pub archived: bool,
    /// Whether something worth an alert has happened since `seen_at`.
    pub unread: bool,
    /// The state that its row showed last, which `changed_at` belongs to.
    pub shown_state: RowState,
    /// Where it is in its life.
    pub state: JobState,
    /// What is known of the agent's own conversation.
    pub conversation: Conversation,
    /// Which worker is the current one, or was the last.
    pub run: Run,
    /// How often its workers have crashed lately.
    pub crashes: Crashes,
    /// The replies that have yet to arrive.
    pub outbox: Outbox,
}

impl Job {
    /// A job that has had no worker yet.
    pub fn new(id: JobId, name: String, spec: Spec, at: Timestamp) -> Self {
        let state = match spec.kind {
            Kind::Followed => JobState::Followed {
                progress: Progress::Resting(Rest::Idle),
                failure: None,
                is_retired: false,
            },
            _ => JobState::Ended { rest: Rest::Idle, exit_code: None },
        };
        Self {
            id,
            name,
            title: Title::Name,
            spec,
            worktree: None,
            pr: None,
            size: Size::default(),
            created_at: at,
            changed_at: at,
            progress_at: at,
            seen_at: at,
            pinned: false,
            archived: false,
            unread: false,
            shown_state: RowState::Idle,
            state,
            conversation: Conversation::default(),
            run: Run::default(),
            crashes: Crashes::default(),
            outbox: Outbox::default(),
        }
    }

    /// The job with its secret arguments put back, for starting a worker.
    pub(crate) fn with_arguments(mut self, secrets: &Env) -> Self {
        let spec = &mut self.spec;
        let mut given = spec.argv.split_off(spec.argv.len().saturating_sub(spec.dispatch_flags));
        let reported = self.conversation.resume.as_mut().map(|resume| &mut resume.argv);
        let lists = [Some(&mut spec.argv), Some(&mut given), spec.resume.as_mut(), reported];
        for argv in lists.into_iter().flatten() {
            arguments::restore_arguments(argv, secrets);
        }
        spec.dispatch_flags = given.len();
        spec.argv.extend(given);
        self
    }

    /// Whether the current worker carries on from an earlier one, and so is not the first start.
    pub(crate) fn is_waking(&self) -> bool {
        self.run.0 > 1 && self.conversation.begun
    }

    /// Whether its worker goes on from what an earlier one has left: its own, or as a fork, that of
    /// the job whose flags and choices it has.
    pub(crate) fn carries_on(&self) -> bool {
        self.is_waking()
            || self.conversation.fork_of.is_some() && !self.conversation.settings.is_empty()
    }

    /// Whether a new worker would carry on where the last one left off. If not, the job is judged
    /// as a command is, and never run again unasked.
    pub fn is_resumable(&self) -> bool {
        self.spec.kind.has_transcript()
            || self.conversation.resume.is_some()
            || (self.spec.resume.is_some() && self.conversation.reports)
    }
}
