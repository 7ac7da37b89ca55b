//! Where a job is in its life. docs/architecture.md has the diagram.

use jiff::Timestamp;

/// Whether a job has a worker, and what is known of it in each case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobState {
    /// A worker has been started, and has not been seen at its prompt yet.
    Starting {
        /// The new worker.
        worker: Worker,
        /// Why the start before this one failed, which stands until a worker comes up.
        last_failure: Option<StartFailure>,
    },
    /// The worker is up, in the conversation that was asked for.
    Running(Worker),
    /// It has no worker, and the next reply or visit starts one.
    Reaped(Rest),
    /// Its last start failed. It has lost nothing, and is tried again.
    StartFailed {
        /// How it rested before that.
        rest: Rest,
        /// What went wrong.
        failure: StartFailure,
        /// The status of a worker that ended before its prompt.
        exit_code: Option<i32>,
    },
    /// Its worker has exited or was stopped, or it has had none yet.
    Ended {
        /// How it was left.
        rest: Rest,
        /// The worker's status, or 128 plus a signal's number.
        exit_code: Option<i32>,
    },
    /// A followed chat that roost has no worker in. Its own daemon may be running a turn.
    Followed {
        /// What the chat is doing.
        progress: Progress,
        /// Why the last try to get into it failed.
        failure: Option<StartFailure>,
        /// Whether the chat has no process.
        is_retired: bool,
    },
}

/// A job's live worker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worker {
    /// What it is doing.
    pub progress: Progress,
    /// Why roost is ending it, if it is.
    pub ending: Option<Ending>,
    /// How many of the turn ends that its host has counted have been taken in.
    pub turns_ended: u32,
}

/// Whether an agent is in a turn, apart from dialogs and owed replies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// In a turn. A command is in one for as long as it runs.
    Working(Turn),
    /// Between turns.
    Resting(Rest),
}

/// How the last turn left a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rest {
    /// There is no answer, as the turn was cancelled or none has run.
    Idle,
    /// It has answered.
    Done,
    /// Its answer ended in a question.
    Asked,
    /// It failed, for this reason.
    Failed(String),
    /// It was stopped, in this way, and no turn opens until the user acts.
    Stopped(String),
}

/// A turn under way. It is over when the status report and the transcript both say so.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Turn {
    /// Whether the status report has said that it is over.
    pub reported: bool,
    /// How the transcript says that it ended.
    pub recorded: Option<Outcome>,
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The agent finished its answer.
    Answered,
    /// Someone interrupted it.
    Cancelled,
    /// It ended in this error.
    Failed(String),
}

/// Why roost is ending a worker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It is idle, as this says. Its host may still refuse.
    Reap(String),
    /// A new worker is to take its place.
    Restart,
    /// What came back is not the conversation that was asked for, as this says.
    Copy(String),
    /// The supervisor is stopping.
    Shutdown,
    /// The user has stopped the job.
    Stop,
    /// The user has removed the job.
    Remove,
}

/// Why a worker could not be started.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StartError {
    /// The transcript was written and is gone, so trying again is of no use.
    #[error("{0}")]
    LostTranscript(String),
    /// A followed chat has only just gone, and its own daemon may yet bring it back.
    #[error("its own daemon may yet bring the chat back")]
    ChatMayReturn,
    /// Anything that a later try may get past.
    #[error("{0}")]
    Other(String),
}

/// A start that failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StartFailure {
    /// What the row says.
    pub cause: String,
    /// When it failed, which the next try is timed from.
    pub at: Timestamp,
}

impl JobState {
    /// The live worker, whether it is starting or up.
    pub fn worker(&self) -> Option<&Worker> {
        match self {
            Self::Starting { worker, .. } | Self::Running(worker) => Some(worker),
            _ => None,
        }
    }

    pub(crate) fn worker_mut(&mut self) -> Option<&mut Worker> {
        match self {
            Self::Starting { worker, .. } | Self::Running(worker) => Some(worker),
            _ => None,
        }
    }

    pub(crate) fn has_worker(&self) -> bool {
        self.worker().is_some()
    }

    pub(crate) fn is_starting(&self) -> bool {
        matches!(self, Self::Starting { .. })
    }

    pub(crate) fn is_running(&self) -> bool {
        matches!(self, Self::Running(_))
    }

    pub(crate) fn is_reaped(&self) -> bool {
        matches!(self, Self::Reaped(_) | Self::Followed { is_retired: true, .. })
    }

    pub(crate) fn is_stopped(&self) -> bool {
        matches!(self.rest(), Some(Rest::Stopped(_)))
    }

    pub(crate) fn ending(&self) -> Option<&Ending> {
        self.worker()?.ending.as_ref()
    }

    /// Does nothing with no worker.
    pub(crate) fn set_ending(&mut self, ending: Option<Ending>) {
        if let Some(worker) = self.worker_mut() {
            worker.ending = ending;
        }
    }

    pub(crate) fn start_failure(&self) -> Option<&StartFailure> {
        match self {
            Self::StartFailed { failure, .. } => Some(failure),
            Self::Starting { last_failure: failure, .. } | Self::Followed { failure, .. } => {
                failure.as_ref()
            }
            Self::Running(_) | Self::Reaped(_) | Self::Ended { .. } => None,
        }
    }

    pub(crate) fn exit_code(&self) -> Option<i32> {
        match self {
            Self::StartFailed { exit_code, .. } | Self::Ended { exit_code, .. } => *exit_code,
            _ => None,
        }
    }

    /// The progress of a job that can be in a turn.
    fn live_progress(&self) -> Option<&Progress> {
        match self {
            Self::Followed { progress, .. } => Some(progress),
            _ => self.worker().map(|worker| &worker.progress),
        }
    }

    fn live_progress_mut(&mut self) -> Option<&mut Progress> {
        match self {
            Self::Followed { progress, .. } => Some(progress),
            _ => self.worker_mut().map(|worker| &mut worker.progress),
        }
    }

    pub(crate) fn progress(&self) -> Progress {
        match self {
            Self::Starting { worker, .. } | Self::Running(worker) => worker.progress.clone(),
            Self::Followed { progress, .. } => progress.clone(),
            Self::Reaped(rest) | Self::StartFailed { rest, .. } | Self::Ended { rest, .. } => {
                Progress::Resting(rest.clone())
            }
        }
    }

    pub(crate) fn turn(&self) -> Option<&Turn> {
        match self.live_progress()? {
            Progress::Working(turn) => Some(turn),
            Progress::Resting(_) => None,
        }
    }

    pub(crate) fn turn_mut(&mut self) -> Option<&mut Turn> {
        match self.live_progress_mut()? {
            Progress::Working(turn) => Some(turn),
            Progress::Resting(_) => None,
        }
    }

    /// `None` in a turn.
    pub(crate) fn rest(&self) -> Option<&Rest> {
        match (self, self.live_progress()) {
            (Self::Reaped(rest) | Self::StartFailed { rest, .. } | Self::Ended { rest, .. }, _)
            | (_, Some(Progress::Resting(rest))) => Some(rest),
            _ => None,
        }
    }

    /// Ends the turn, if one is open.
    pub(crate) fn set_rest(&mut self, new: Rest) {
        match self {
            Self::Starting { worker, .. } | Self::Running(worker) => {
                worker.progress = Progress::Resting(new);
            }
            Self::Followed { progress, .. } => *progress = Progress::Resting(new),
            Self::Reaped(rest) | Self::StartFailed { rest, .. } | Self::Ended { rest, .. } => {
                *rest = new;
            }
        }
    }

    /// Opens a turn, unless one is open, the job is stopped or nothing could run one. Says whether
    /// it did.
    pub(crate) fn open_turn(&mut self) -> bool {
        match self.live_progress_mut() {
            None | Some(Progress::Working(_) | Progress::Resting(Rest::Stopped(_))) => false,
            Some(progress) => {
                *progress = Progress::Working(Turn::default());
                true
            }
        }
    }

    /// Gives the job a new worker.
    pub(crate) fn start(&mut self) {
        let worker = Worker { progress: self.progress(), ending: None, turns_ended: 0 };
        *self = Self::Starting { worker, last_failure: self.start_failure().cloned() };
    }

    /// Notes that a starting worker has come to its prompt.
    pub(crate) fn come_up(&mut self) {
        if let Self::Starting { worker, .. } = self {
            *self = Self::Running(worker.clone());
        }
    }

    /// Notes, of a job with no worker, why it could not get one.
    pub(crate) fn fail_start(&mut self, failure: StartFailure) {
        match self {
            Self::Starting { .. } | Self::Running(_) => {}
            Self::Followed { failure: last, .. } => *last = Some(failure),
            Self::Reaped(rest) | Self::StartFailed { rest, .. } | Self::Ended { rest, .. } => {
                let rest = rest.clone();
                *self = Self::StartFailed { rest, failure, exit_code: self.exit_code() };
            }
        }
    }

    pub(crate) fn forget_start_failure(&mut self) {
        match self {
            Self::Starting { last_failure: failure, .. } | Self::Followed { failure, .. } => {
                *failure = None;
            }
            Self::StartFailed { rest, exit_code, .. } => {
                *self = Self::Ended { rest: rest.clone(), exit_code: *exit_code };
            }
            Self::Running(_) | Self::Reaped(_) | Self::Ended { .. } => {}
        }
    }

    /// Has a job that has ended count as reaped. One whose start failed goes on showing that.
    pub(crate) fn mark_reaped(&mut self) {
        if let Self::Ended { rest, .. } = self {
            *self = Self::Reaped(rest.clone());
        }
    }

    /// The reverse of [`Self::mark_reaped`].
    pub(crate) fn mark_ended(&mut self) {
        match self {
            Self::Reaped(rest) => *self = Self::Ended { rest: rest.clone(), exit_code: None },
            Self::Followed { is_retired, .. } => *is_retired = false,
            _ => {}
        }
    }
}
