//! The entries of the action table for a job's pull request, and for picking among several jobs.

use std::sync::Arc;

use super::{Action, ActionTable};
use crate::config::KeyAction;
use crate::job::{Ability, Row};
use crate::protocol::client::PullRequestAction;
use crate::view::batch::Batch;
use crate::view::job_list::JobList;

impl ActionTable<'_> {
    pub(super) fn add_pull_request(&mut self, row: &Arc<Row>) {
        let action = |action| Action::PullRequest(row.clone(), action);
        if row.worktree.as_ref().is_some_and(|tree| tree.status.has_change()) {
            let open = |draft| action(PullRequestAction::Open { draft });
            self.add(KeyAction::PullRequest, open(false), "pull request");
            self.add(KeyAction::DraftPullRequest, open(true), "draft pull request");
        }
        let Some(request) = &row.pr else { return };
        self.add(KeyAction::CopyPullRequest, Action::CopyAddress(request.url.clone()), "copy");
        if request.has_log_to_send() && !row.can(Ability::SendFailure) {
            self.replace(
                KeyAction::SendFailure,
                action(PullRequestAction::SendLog),
                "send CI's log",
            );
        }
    }

    pub(super) fn add_batch(&mut self, row: &Arc<Row>, list: &JobList) {
        let Some(batch) = Batch::of(row, list) else { return };
        let next = batch.next();
        self.add(KeyAction::NextAgent, Action::GoTo(next.clone()), batch.label(next));
        self.add(KeyAction::Pick, Action::Pick(row.clone(), batch.others()), "pick");
    }
}
