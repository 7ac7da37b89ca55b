//! A job's pull request, as it was last seen.

use serde::{Deserialize, Serialize};

use super::{StepState, text};

/// These names are public.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullRequestState {
    /// A draft is open too.
    #[default]
    Open,
    /// Its base branch has it.
    Merged,
    /// It was closed without a merge.
    Closed,
}

/// What its reviewers have decided. These names are public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewDecision {
    /// It cannot be merged until someone approves it.
    Required,
    /// It has the approvals that it needs.
    Approved,
    /// Someone has asked for changes.
    ChangesRequested,
}

/// docs/scripting.md describes these fields for users.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRequest {
    /// Its number in its repository.
    pub number: u64,
    /// Its page.
    pub url: String,
    /// Whether it is still open.
    pub state: PullRequestState,
    /// Whether it is a draft.
    pub draft: bool,
    /// How the checks of its last commit are doing. `None` if it has none yet.
    pub checks: Option<StepState>,
    /// `None` if no review is required and none has decided.
    pub review: Option<ReviewDecision>,
    /// How many comments it has.
    pub comments: u64,
    /// The branch that it is for.
    pub base: String,
    /// Its last commit.
    pub commit: String,
    /// Git's name for the files of that commit.
    pub tree: String,
    /// Whether the agent has been sent the log of a check that failed on that commit.
    pub log_sent: bool,
    /// Why the rest may be out of date.
    pub problem: Option<String>,
}

impl PullRequest {
    pub(crate) fn is_open(&self) -> bool {
        self.state == PullRequestState::Open
    }

    /// Whether there is a failure that the agent has not been told of.
    pub(crate) fn has_log_to_send(&self) -> bool {
        self.is_open() && self.checks == Some(StepState::Failed) && !self.log_sent
    }

    /// What there is to say of it, the most important first.
    pub(crate) fn facts(&self) -> Vec<String> {
        match self.state {
            PullRequestState::Merged => return vec!["merged".into()],
            PullRequestState::Closed => return vec!["closed".into()],
            PullRequestState::Open => {}
        }
        let checks =
            |state: StepState| (self.checks == Some(state)).then(|| format!("CI {}", state.name()));
        let review = |decision, words: &str| (self.review == Some(decision)).then(|| words.into());
        let facts = [
            self.problem.clone(),
            checks(StepState::Failed),
            review(ReviewDecision::ChangesRequested, "changes requested"),
            checks(StepState::Running),
            review(ReviewDecision::Approved, "approved"),
            checks(StepState::Passed),
            self.draft.then(|| "draft".into()),
            review(ReviewDecision::Required, "needs review"),
            (self.comments > 0).then(|| text::count(self.comments as usize, "comment", "comments")),
        ];
        facts.into_iter().flatten().collect()
    }

    /// Such as `#12 CI failed, draft`, with at most that many facts.
    pub(crate) fn summary(&self, most: usize) -> String {
        let facts: Vec<_> = self.facts().into_iter().take(most).collect();
        format!("#{} {}", self.number, facts.join(", ")).trim_end().into()
    }
}
