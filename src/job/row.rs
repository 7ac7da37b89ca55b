//! A job as clients see it. This is also the JSON of `list` and `show`.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ContextUse, Dialog, JobId, PullRequest, Worktree};

/// The state that a row shows. These names are public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RowState {
    /// It is in a turn, is starting, or is owed a reply.
    Working,
    /// It waits for a person.
    NeedsInput,
    /// It is at its prompt, with no answer to show.
    Idle,
    /// It has answered, or exited with status 0.
    Done,
    /// Its last turn, its command or its last start has failed.
    Failed,
    /// It was ended before it had finished.
    Stopped,
}

impl RowState {
    /// In the order in which they are listed.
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

/// Something that can usefully be done with a job now. Clients offer these, and work out no others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ability {
    /// Open it at once. A job has exactly one of this and the next two.
    Attach,
    /// Open it, which first wakes its conversation.
    Wake,
    /// Start it again after it has ended, which the view does only when asked twice.
    StartAgain,
    /// Send it a message.
    Reply,
    /// Answer its dialog.
    Answer,
    /// End its turn, or decline its dialog.
    Interrupt,
    /// End its worker, or cancel its replies.
    Stop,
    /// Replace its live worker, and keep the conversation.
    Restart,
    /// Send its held, uncertain and refused replies again.
    Resend,
    /// Take back a reply that has not been sent.
    Withdraw,
    /// Clear the draft that holds its replies back.
    DiscardDraft,
    /// Give up on a reply that is uncertain or was refused.
    DropReply,
    /// Dismiss the question that its last answer ended in.
    MarkDone,
    /// Start a new job from a copy of its conversation.
    Fork,
    /// Run its project's set-up again.
    SetUp,
    /// Run its project's check.
    Check,
    /// Send its agent the end of the failed check's output.
    SendFailure,
    /// Merge its target into its worktree.
    Update,
    /// Land its change.
    Land,
}

/// Whether there is a worker that can be watched or attached to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerPresence {
    /// Its host is there now.
    Live,
    /// One is on its way, or the last one's end has yet to be judged.
    Pending,
    /// There will be none until someone asks.
    None,
}

/// What a job's replies wait for, when that takes more than a moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitReason {
    /// Its last start failed.
    NextStart,
    /// A followed chat has gone, and its own daemon gets the first try.
    ChatsDaemon,
    /// A dialog is open.
    Dialog,
    /// A command is not reading its terminal.
    Prompt,
    /// A turn is under way.
    Turn,
    /// The user has left text in the agent's input.
    Draft,
    /// Its worktree is being landed or updated.
    Landing,
}

impl WaitReason {
    /// The words that follow "waiting for".
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::NextStart => "the next try to wake it",
            Self::ChatsDaemon => "its own daemon's minute to bring the chat back",
            Self::Dialog => "its dialog",
            Self::Prompt => "it to ask for input",
            Self::Turn => "the turn to end",
            Self::Draft => "the draft in its input to be sent or discarded",
            Self::Landing => "its landing or update to end",
        }
    }

    /// The same, with how to get past it from the command line.
    pub(crate) fn with_advice(self) -> String {
        let advice = match self {
            Self::Dialog => ": use `roost answer`, or `--now` to decline it",
            Self::Prompt => "; `--now` types at once",
            _ => "",
        };
        [self.description(), advice].concat()
    }
}

/// One job as a list has it. docs/scripting.md describes these fields for users.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// Fixed for good.
    pub id: JobId,
    /// What the user calls it.
    pub name: String,
    /// What it is about, for a person to read.
    pub title: String,
    /// The agent's name in the settings, or `command`.
    pub agent: String,
    /// Where its workers run.
    pub cwd: PathBuf,
    /// How it stands.
    pub state: RowState,
    /// Whether its worker has gone, and the next reply or visit wakes it.
    pub reaped: bool,
    /// Whether it stays at the top of the list, and awake.
    pub pinned: bool,
    /// Whether it is in the folded group.
    pub archived: bool,
    /// Whether something worth an alert has happened since the user looked.
    pub unread: bool,
    /// Whether it is a chat that an agent's own daemon owns.
    pub followed: bool,
    /// Whether a new worker would carry on the same conversation.
    pub resumable: bool,
    /// Whether it rests with nothing owed, needs a person, or has ended.
    pub settled: bool,
    /// That of its worker.
    pub pid: Option<u32>,
    /// That of its worker's host.
    pub host_pid: Option<u32>,
    /// The agent's own name for the conversation.
    pub session_id: Option<String>,
    /// The model of its last answer, or else the one that was asked for.
    pub model: Option<String>,
    /// All that its turns have used.
    pub tokens: u64,
    /// How full its model's context is.
    pub context: Option<ContextUse>,
    /// What it is doing, the start of its last answer, or why it failed.
    pub summary: String,
    /// What it asks, while it needs input.
    pub question: Option<String>,
    /// The dialog that it has open.
    pub dialog: Option<Dialog>,
    /// Whether the question is a password prompt.
    pub secret: bool,
    /// Whether a draft in the agent's input holds replies back.
    pub draft: bool,
    /// Replies that roost is working to deliver.
    pub replies_waiting: usize,
    /// Replies that are set aside until the user next replies or respawns.
    pub replies_held: usize,
    /// Replies that may or may not have arrived.
    pub replies_uncertain: usize,
    /// Replies that the agent did not take.
    pub replies_refused: usize,
    /// Why a reply has not arrived, or none can, until the user acts.
    pub problem: Option<String>,
    /// What its replies wait for, in words.
    pub waiting_for: Option<String>,
    /// The same as a value.
    pub wait_reason: Option<WaitReason>,
    /// Whether it has a worker.
    pub worker: WorkerPresence,
    /// What can be done with it now.
    pub can: Vec<Ability>,
    /// Whether it is a plain command, which has a screen and no conversation.
    pub is_command: bool,
    /// What keeps its worker from being reaped, in words.
    pub awake_because: Option<String>,
    /// The signal that decided its state, in words.
    pub decided_by: String,
    /// Its last worker's status, or 128 plus a signal's number.
    pub exit_code: Option<i32>,
    /// The worktree that roost made for it.
    pub worktree: Option<Worktree>,
    /// The last line of a set-up or a check that is running.
    pub progress: Option<String>,
    /// Its pull request, as it was last seen.
    pub pr: Option<PullRequest>,
    /// Shared by the jobs that one `--agent a,b` has started.
    pub batch: Option<String>,
    /// When it was dispatched.
    pub created_at: Timestamp,
    /// When its state last changed.
    pub changed_at: Timestamp,
    /// When a turn last began or made progress.
    pub progress_at: Timestamp,
}

impl Row {
    /// The one line that a list shows.
    pub fn text(&self) -> &str {
        self.question.as_deref().unwrap_or(&self.summary)
    }

    pub(crate) fn icon(&self) -> &'static str {
        if self.reaped {
            return "∙";
        }
        match self.state {
            RowState::Working => "⠿",
            RowState::NeedsInput => "?",
            RowState::Idle => "○",
            RowState::Done => "✓",
            RowState::Failed => "✗",
            RowState::Stopped => "■",
        }
    }

    /// What is added to the environment of all that runs in its directory.
    pub(crate) fn variables(&self) -> super::Env {
        self.worktree.as_ref().map(Worktree::variables).unwrap_or_default()
    }

    /// Whether that can be done with it now.
    pub fn can(&self, ability: Ability) -> bool {
        self.can.contains(&ability)
    }

    /// Sorts what needs a person first, then what is working, and the newest first within each.
    pub(crate) fn urgency(&self) -> impl Ord + use<> {
        let rank = match self.state {
            RowState::NeedsInput => 0,
            RowState::Working => 1,
            _ => 2,
        };
        (self.archived, !self.pinned, rank, std::cmp::Reverse(self.changed_at), self.id)
    }

    /// What the user should know about its undelivered replies.
    pub(crate) fn outbox_note(&self) -> Option<String> {
        let kept_waiting = if self.wait_reason.is_some() { self.replies_waiting } else { 0 };
        let counts = [
            (self.replies_refused, "refused"),
            (self.replies_uncertain, "uncertain"),
            (self.replies_held, "held"),
            (kept_waiting, "waiting"),
        ];
        let (count, status) = counts.into_iter().find(|(count, _)| *count > 0)?;
        Some(format!("{} {status}", super::text::count(count, "reply", "replies")))
    }
}
