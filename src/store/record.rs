//! A job's record as it is stored, in types of its own.
//!
//! These read every earlier format too. The rest of roost can change without changing them.
//! A change to them needs a default for the old records, and a new format.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::job::{
    self, Crashes, JobId, JobState, Outbox, Progress, ReplyId, Rest, Run, Size, Ticket, Worker,
};
use crate::sys::Limits;

/// Defines a stored struct, and its conversions from and to the struct that roost works with.
macro_rules! stored_struct {
    ($name:ident = $live:path { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? } $(unstored: $unstored:ident)?) => {
        #[derive(Serialize, Deserialize)]
        struct $name {
            $($(#[$attribute])* $field: $type,)*
        }

        impl Convert<$name> for $live {
            fn convert(self) -> $name {
                $name { $($field: self.$field.convert(),)* }
            }
        }

        impl Convert<$live> for $name {
            fn convert(self) -> $live {
                $live { $($field: self.$field.convert(),)* $($unstored: Default::default())? }
            }
        }
    };
}

/// The same for an enum.
macro_rules! stored_enum {
    ($name:ident = $live:ty { $($(#[$attribute:meta])* $variant:ident $(($value:ident: $type:ty))?),* $(,)? }) => {
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        enum $name {
            $($(#[$attribute])* $variant $(($type))?,)*
        }

        impl Convert<$name> for $live {
            fn convert(self) -> $name {
                match self {
                    $(Self::$variant $(($value))? => $name::$variant $(($value.convert()))?,)*
                }
            }
        }

        impl Convert<$live> for $name {
            fn convert(self) -> $live {
                type Live = $live;
                match self {
                    $(Self::$variant $(($value))? => Live::$variant $(($value.convert()))?,)*
                }
            }
        }
    };
}

/// Values that are stored as they are.
macro_rules! stored_as_is {
    ($($type:ty),*) => {$(
        impl Convert<$type> for $type {
            fn convert(self) -> $type {
                self
            }
        }
    )*};
}

trait Convert<T> {
    fn convert(self) -> T;
}

impl<A: Convert<B>, B> Convert<Option<B>> for Option<A> {
    fn convert(self) -> Option<B> {
        self.map(Convert::convert)
    }
}

impl<A: Convert<B>, B> Convert<Vec<B>> for Vec<A> {
    fn convert(self) -> Vec<B> {
        self.into_iter().map(Convert::convert).collect()
    }
}

impl<A: Convert<B>, B> Convert<(Timestamp, B)> for (Timestamp, A) {
    fn convert(self) -> (Timestamp, B) {
        (self.0, self.1.convert())
    }
}

stored_as_is!(bool, u16, u32, u64, usize, String, PathBuf, Timestamp);
stored_as_is!(ReplyId, Limits);
stored_as_is!(BTreeMap<String, String>, BTreeMap<String, Timestamp>);

/// `standing`, `phase`, `ending`, `reaped`, `exit_code`, `setback` and `ends` hold its [`JobState`].
#[derive(Serialize, Deserialize)]
struct Record {
    id: JobId,
    name: String,
    title: Option<Title>,
    spec: Spec,
    worktree: Option<Worktree>,
    pr: Option<PullRequest>,
    size: Size,
    created_at: Timestamp,
    changed_at: Timestamp,
    progress_at: Timestamp,
    seen_at: Timestamp,
    pinned: bool,
    archived: bool,
    unread: bool,
    state: RowState,
    standing: Standing,
    phase: Phase,
    ending: Option<Ending>,
    reaped: bool,
    exit_code: Option<i32>,
    setback: Option<StartFailure>,
    ends: u32,
    conversation: Conversation,
    run: Run,
    restarted: bool,
    stumbles: u8,
    outbox: Vec<Reply>,
    last_reply: ReplyId,
    last_ticket: Ticket,
    unanswered: Option<(Ticket, ReplyId)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Down,
    Starting,
    Up,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Standing {
    Working(Turn),
    Asked,
    Idle,
    Done,
    Failed(String),
    Stopped(String),
}

impl From<Progress> for Standing {
    fn from(progress: Progress) -> Self {
        match progress {
            Progress::Working(turn) => Self::Working(turn.convert()),
            Progress::Resting(Rest::Asked) => Self::Asked,
            Progress::Resting(Rest::Idle) => Self::Idle,
            Progress::Resting(Rest::Done) => Self::Done,
            Progress::Resting(Rest::Failed(cause)) => Self::Failed(cause),
            Progress::Resting(Rest::Stopped(note)) => Self::Stopped(note),
        }
    }
}

impl From<Standing> for Progress {
    fn from(standing: Standing) -> Self {
        Self::Resting(match standing {
            Standing::Working(turn) => return Self::Working(turn.convert()),
            Standing::Asked => Rest::Asked,
            Standing::Idle => Rest::Idle,
            Standing::Done => Rest::Done,
            Standing::Failed(cause) => Rest::Failed(cause),
            Standing::Stopped(note) => Rest::Stopped(note),
        })
    }
}

impl From<job::Job> for Record {
    fn from(job: job::Job) -> Self {
        let state = job.state;
        Self {
            id: job.id,
            name: job.name,
            title: Some(job.title.convert()),
            spec: job.spec.convert(),
            worktree: job.worktree.convert(),
            pr: job.pr.convert(),
            size: job.size,
            created_at: job.created_at,
            changed_at: job.changed_at,
            progress_at: job.progress_at,
            seen_at: job.seen_at,
            pinned: job.pinned,
            archived: job.archived,
            unread: job.unread,
            state: job.shown_state.convert(),
            standing: state.progress().into(),
            phase: match state {
                JobState::Starting { .. } => Phase::Starting,
                JobState::Running(_) => Phase::Up,
                _ => Phase::Down,
            },
            ending: state.ending().cloned().convert(),
            reaped: state.is_reaped(),
            exit_code: state.exit_code(),
            setback: state.start_failure().cloned().convert(),
            ends: state.worker().map_or(0, |worker| worker.turns_ended),
            conversation: job.conversation.convert(),
            run: job.run,
            restarted: job.crashes.was_restarted,
            stumbles: job.crashes.with_reply_owed,
            outbox: job.outbox.replies().to_vec().convert(),
            last_reply: job.outbox.last_id(),
            last_ticket: job.outbox.last_ticket(),
            unanswered: job.outbox.unanswered(),
        }
    }
}

impl From<Record> for job::Job {
    fn from(record: Record) -> Self {
        let spec: job::Spec = record.spec.convert();
        let conversation: job::Conversation = record.conversation.convert();
        let (progress, failure) = (Progress::from(record.standing), record.setback.convert());
        let worker = |progress| Worker {
            progress,
            ending: record.ending.convert(),
            turns_ended: record.ends,
        };
        let exit_code = record.exit_code;
        let state = match record.phase {
            Phase::Starting => {
                JobState::Starting { worker: worker(progress), last_failure: failure }
            }
            Phase::Up => JobState::Running(worker(progress)),
            Phase::Down if spec.kind == job::Kind::Followed => {
                JobState::Followed { progress, failure, is_retired: record.reaped }
            }
            Phase::Down => {
                let rest = match progress {
                    Progress::Resting(rest) => rest,
                    Progress::Working(_) => conversation.rest(),
                };
                match failure {
                    Some(failure) => JobState::StartFailed { rest, failure, exit_code },
                    None if record.reaped => JobState::Reaped(rest),
                    None => JobState::Ended { rest, exit_code },
                }
            }
        };
        let replies = record.outbox.convert();
        let mut worktree: Option<job::Worktree> = record.worktree.convert();
        if let Some(old) = worktree.as_mut().filter(|tree| tree.project.as_os_str().is_empty()) {
            old.project = old.repository.clone();
        }
        Self {
            id: record.id,
            name: record.name,
            title: record.title.convert().unwrap_or(job::Title::Name),
            spec,
            worktree,
            pr: record.pr.convert(),
            size: record.size,
            created_at: record.created_at,
            changed_at: record.changed_at,
            progress_at: record.progress_at,
            seen_at: record.seen_at,
            pinned: record.pinned,
            archived: record.archived,
            unread: record.unread,
            shown_state: record.state.convert(),
            state,
            conversation,
            run: record.run,
            crashes: Crashes { was_restarted: record.restarted, with_reply_owed: record.stumbles },
            outbox: Outbox::from_parts(
                replies,
                record.last_reply,
                record.last_ticket,
                record.unanswered,
            ),
        }
    }
}

stored_struct!(Spec = job::Spec {
    kind: Kind,
    agent: String,
    argv: Vec<String>,
    #[serde(default)]
    dispatch_flags: usize,
    resume: Option<Vec<String>>,
    model: Option<String>,
    cwd: PathBuf,
    umask: u32,
    limits: Option<Limits>,
    keep: Option<Keep>,
    data_dir: Option<PathBuf>,
    chat: Option<String>,
    seed: u64,
    batch: Option<String>,
});

stored_struct!(Worktree = job::Worktree {
    path: PathBuf,
    repository: PathBuf,
    branch: String,
    base: String,
    target: Option<String>,
    added: u64,
    removed: u64,
    #[serde(default)]
    project: PathBuf,
    port: Option<u16>,
    #[serde(default = "empty")]
    status: WorktreeStatus,
    tree: Option<String>,
    setup: Option<StepState>,
    check: Option<StepState>,
    update: Option<StepState>,
    landing: Option<StepState>,
    note: Option<String>,
    #[serde(default = "no_plan")]
    plan: WorktreePlan,
});

stored_struct!(WorktreePlan = job::WorktreePlan {
    needs_inspection: bool,
    stamp: u64,
    fixes_left: u32,
    had_check: bool,
    merge: Option<(Timestamp, MergeOrder)>,
});

stored_struct!(MergeOrder = job::MergeOrder {
    kind: MergeKind,
    message: Option<String>,
    tree: Option<String>,
});

stored_enum!(WorktreeStatus = job::WorktreeStatus { Empty, Ready, Conflicts, Landed });
stored_enum!(StepState = job::StepState { Running, Passed, Failed });
stored_enum!(MergeKind = job::MergeKind { Update, Land, Squash });

fn empty() -> WorktreeStatus {
    WorktreeStatus::Empty
}

fn no_plan() -> WorktreePlan {
    job::WorktreePlan::default().convert()
}

stored_struct!(PullRequest = job::PullRequest {
    number: u64,
    url: String,
    state: PullRequestState,
    draft: bool,
    checks: Option<StepState>,
    review: Option<ReviewDecision>,
    comments: u64,
    base: String,
    commit: String,
    tree: String,
    log_sent: bool,
    problem: Option<String>,
});

stored_enum!(PullRequestState = job::PullRequestState { Open, Merged, Closed });
stored_enum!(ReviewDecision = job::ReviewDecision { Required, Approved, ChangesRequested });

stored_struct!(Conversation = job::Conversation {
    id: Option<String>,
    #[serde(flatten)]
    cursor: Cursor,
    #[serde(default)]
    unrecorded: bool,
    #[serde(default)]
    settings: BTreeMap<String, String>,
    #[serde(default)]
    tasks: BTreeMap<String, Timestamp>,
    reports: bool,
    begun: bool,
    resume: Option<Resume>,
    #[serde(rename = "gist")]
    answer_start: Option<String>,
    question: Option<String>,
    model: Option<String>,
    tokens: u64,
    context: Option<ContextUse>,
    fork_of: Option<String>,
});

stored_struct!(ContextUse = job::ContextUse { tokens: u64, limit: Option<u64>, });

stored_struct!(Cursor = job::Cursor {
    transcript: Option<PathBuf>,
    offset: u64,
    #[serde(default)]
    is_blank: bool,
});

// Its text is stored once, in a table of its own.
stored_struct!(Reply = job::Reply {
    id: ReplyId,
    raw: bool,
    #[serde(rename = "nudge")]
    is_continuation: bool,
    delivery: Delivery,
    #[serde(rename = "suspected")]
    may_have_arrived: bool,
    #[serde(default, rename = "exposed")]
    was_in_input: bool,
    cause: Option<String>,
} unstored: text);

stored_struct!(Resume = job::Resume { argv: Vec<String>, cwd: Option<PathBuf>, });
stored_struct!(Turn = job::Turn { reported: bool, recorded: Option<Outcome>, });
stored_struct!(StartFailure = job::StartFailure { cause: String, at: Timestamp });

stored_enum!(Kind = job::Kind { Custom, Command, Followed, #[serde(untagged)] BuiltIn(name: String), });
stored_enum!(Keep = job::Keep { Forever, Millis(millis: u64), });
stored_enum!(RowState = job::RowState { Working, NeedsInput, Idle, Done, Failed, Stopped });
stored_enum!(Outcome = job::Outcome { Answered, Cancelled, Failed(cause: String), });

stored_enum!(Title = job::Title {
    Missing, FromPrompt(words: String), FromModel(words: String), FromUser(words: String), Name,
});

stored_enum!(Ending = job::Ending {
    Reap(reason: String), Restart, Copy(cause: String), Shutdown, Stop, Remove,
});

stored_enum!(
    Delivery =
        job::Delivery { Waiting, Offered, Typed, Held, Uncertain, Refused, Delivered, Cancelled }
);

/// The JSON that a job is stored as.
pub fn encode(job: &job::Job) -> serde_json::Result<String> {
    serde_json::to_string(&Record::from(job.clone()))
}

/// Reads a record of any format. Its replies come without their texts.
pub fn decode(record: &str) -> serde_json::Result<job::Job> {
    serde_json::from_str::<Record>(record).map(job::Job::from)
}

/// A failed job that stands in for a record that cannot be read, so that it can be seen and removed.
pub(crate) fn stand_in(id: JobId, record: &str, cause: &str) -> job::Job {
    let parts: serde_json::Value = serde_json::from_str(record).unwrap_or_default();
    let name = parts["name"].as_str().map_or_else(|| id.to_string(), job::text::line);
    let spec = job::Spec::new(job::Kind::Command, "unknown", Vec::new(), "/".into());
    let rest = Rest::Failed(format!("its record cannot be read: {cause}"));
    job::Job {
        state: JobState::Ended { rest, exit_code: None },
        shown_state: job::RowState::Failed,
        ..job::Job::new(id, name, spec, Timestamp::now())
    }
}
