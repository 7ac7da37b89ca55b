//! What is known of a job's worktree, and of the steps from its set-up to its landing.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Env;

/// How a worktree stands to its target. These names are public.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorktreeStatus {
    /// It has nothing that would land.
    #[default]
    Empty,
    /// It has a change that merges cleanly.
    Ready,
    /// Its change conflicts with the target, or holds conflicts that are not resolved yet.
    Conflicts,
    /// Its change is in the target, however it got there.
    Landed,
}

impl WorktreeStatus {
    /// As in the JSON.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Ready => "ready",
            Self::Conflicts => "conflicts",
            Self::Landed => "landed",
        }
    }

    /// Whether there is work that the target lacks.
    pub(crate) fn has_change(self) -> bool {
        matches!(self, Self::Ready | Self::Conflicts)
    }
}

/// How far a set-up, a check, an update or a landing has got. These names are public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    /// It is under way, or waits for its turn.
    Running,
    /// It has ended well.
    Passed,
    /// It has failed, or was cut short.
    Failed,
}

impl StepState {
    /// As in the JSON.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Passed => "passed",
            Self::Failed => "failed",
        }
    }

    pub(crate) fn of<T, E>(result: &Result<T, E>) -> Self {
        if result.is_ok() { Self::Passed } else { Self::Failed }
    }
}

/// A git worktree that roost made for one job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Worktree {
    /// Its top directory.
    pub path: PathBuf,
    /// The checkout that it was made from.
    pub repository: PathBuf,
    /// The user's own checkout, whose commands apply. It is never a job's worktree.
    pub project: PathBuf,
    /// The branch that was made for it.
    pub branch: String,
    /// The commit that it started from.
    pub base: String,
    /// The branch that its work is meant for.
    pub target: Option<String>,
    /// The first of the ports that are its own.
    pub port: Option<u16>,
    /// Lines that its change adds, as last counted.
    pub added: u64,
    /// Lines that its change removes.
    pub removed: u64,
    /// How it stands to its target.
    pub status: WorktreeStatus,
    /// Git's name for its files as they were last seen. The results below belong to these.
    pub tree: Option<String>,
    /// `None` if the project has no set-up.
    pub setup: Option<StepState>,
    /// `None` if these files have not been checked.
    pub check: Option<StepState>,
    /// The last update from its target.
    pub update: Option<StepState>,
    /// The last try to land it.
    pub landing: Option<StepState>,
    /// What the last check, update or landing came to, in words.
    pub note: Option<String>,
    /// What the supervisor has yet to do. Clients do not get it.
    #[serde(skip)]
    pub plan: WorktreePlan,
}

/// What the supervisor has yet to do with a worktree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorktreePlan {
    /// Whether there has been a turn since it was last inspected at rest.
    pub needs_inspection: bool,
    /// [`Inspection::stamp`] of the last inspection.
    pub stamp: u64,
    /// How many more failed checks go back to the agent unasked.
    pub fixes_left: u32,
    /// Whether its project has ever been seen to have a check.
    pub had_check: bool,
    /// The landing or update that is under way or queued, and when it was asked for.
    pub merge: Option<(Timestamp, MergeOrder)>,
}

/// What to do between a worktree and its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeKind {
    /// Bring the target in, and leave the target as it is.
    Update,
    /// Land, and keep the job's commits.
    Land,
    /// Land as one commit.
    Squash,
}

/// A landing or an update, as the user asked for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeOrder {
    /// Which of them.
    pub kind: MergeKind,
    /// For the commit of what is uncommitted, and for a squash. `None` has one made.
    pub message: Option<String>,
    /// The files that the user was shown. It is refused if there are others by its turn.
    pub tree: Option<String>,
}

/// What a look at a worktree has found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inspection {
    /// Git's name for its files.
    pub tree: String,
    /// How it stands to its target.
    pub status: WorktreeStatus,
    /// Lines that would be added to the target.
    pub added: u64,
    /// Lines that would be removed from it.
    pub removed: u64,
    /// Changes when the target or the worktree's HEAD does, and is known without running git.
    pub stamp: u64,
}

/// Why a project's command did not pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandFailure {
    /// Such as "exit 1 · 2 tests failed".
    pub cause: String,
    /// The command and the end of its output. `None` if it could not be run at all.
    pub report: Option<String>,
}

impl From<String> for CommandFailure {
    fn from(cause: String) -> Self {
        Self { cause, report: None }
    }
}

/// A landing or an update that has gone through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Merged {
    /// What the user is told.
    pub remark: String,
    /// Whether the check has passed on the files as they now are.
    pub was_checked: bool,
}

/// Why a landing or an update did not go through. The target is then as it was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MergeError {
    /// A merge of the target is under way in the worktree, and these files are not resolved.
    Conflicts(Vec<String>),
    /// The check has failed with the target brought in.
    Check(CommandFailure),
    /// Anything else, in words.
    Other(String),
}

impl From<String> for MergeError {
    fn from(cause: String) -> Self {
        Self::Other(cause)
    }
}

/// The variables of everything that runs in a worktree.
pub(crate) fn worktree_variables(project: &std::path::Path, port: Option<u16>) -> Env {
    let project = ("ROOST_PROJECT".into(), project.to_string_lossy().into());
    port.map(|port| ("ROOST_PORT".into(), port.to_string())).into_iter().chain([project]).collect()
}

impl Worktree {
    pub(crate) fn variables(&self) -> Env {
        worktree_variables(&self.project, self.port)
    }

    /// As a row has it, so that a change of plan alone is no news to a client.
    pub(crate) fn without_plan(self) -> Self {
        Self { plan: WorktreePlan::default(), ..self }
    }

    /// The state of the step that such an order is for.
    pub(crate) fn step(&self, kind: MergeKind) -> Option<StepState> {
        if kind == MergeKind::Update { self.update } else { self.landing }
    }

    pub(crate) fn set_step(&mut self, kind: MergeKind, state: StepState) {
        self.update = Some(state).filter(|_| kind == MergeKind::Update);
        self.landing = Some(state).filter(|_| kind != MergeKind::Update);
    }

    /// Such as `+82 -1 · conflicts · check passed`.
    pub(crate) fn summary(&self) -> String {
        if self.status == WorktreeStatus::Landed {
            return self.status.name().into();
        }
        let size = format!("+{} -{}", self.added, self.removed);
        let conflicts = (self.status == WorktreeStatus::Conflicts).then(|| "conflicts".into());
        let steps = [("check", self.check), ("update", self.update), ("landing", self.landing)];
        let steps = steps
            .into_iter()
            .filter(|(name, state)| *name == "check" || *state != Some(StepState::Passed))
            .filter_map(|(name, state)| Some(format!("{name} {}", state?.name())));
        [size].into_iter().chain(conflicts).chain(steps).collect::<Vec<_>>().join(" · ")
    }
}
