//! What a job makes of news of its pull request.

use crate::job::{Job, PullRequest, PullRequestState, WorktreeStatus};

/// What asking GitHub about a job has come to.
#[derive(Clone, Debug)]
pub enum PullRequestNews {
    /// It has this pull request.
    Seen(PullRequest),
    /// The question could not be asked, for this reason. What is known stays.
    Problem(String),
}

pub(super) fn observe(job: &mut Job, news: PullRequestNews) {
    match (news, &mut job.pr) {
        (PullRequestNews::Problem(why), Some(known)) if known.is_open() => {
            known.problem = Some(why)
        }
        (PullRequestNews::Problem(_), _) => {}
        // A poll that began before the present one was opened can still bring an earlier one.
        (PullRequestNews::Seen(seen), Some(known))
            if seen.number < known.number && known.is_open() => {}
        (PullRequestNews::Seen(seen), known) => {
            let log_sent = known.as_ref().is_some_and(|it| it.log_sent && it.commit == seen.commit);
            *known = Some(PullRequest { log_sent, ..seen });
        }
    }
    notice_merge(job);
}

/// The very files of the worktree have landed if they were merged, though no fetch has shown that.
pub(super) fn notice_merge(job: &mut Job) {
    if let Some((tree, request)) = job.worktree.as_mut().zip(job.pr.as_ref())
        && request.state == PullRequestState::Merged
        && tree.target.as_ref() == Some(&request.base)
        && tree.tree.as_ref() == Some(&request.tree)
    {
        tree.status = WorktreeStatus::Landed;
    }
}
