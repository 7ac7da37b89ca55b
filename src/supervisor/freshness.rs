//! Keeps each worktree's status true when its target moves by other hands than roost's.
//!
//! Nothing polls. A list looks first at those whose refs have changed, and while a view is open,
//! the repositories' refs are watched.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::{Input, Supervisor};
use crate::job::{JobId, RowState};
use crate::worktree;

/// After this long a list goes out with what is known, and the looks go on.
pub(super) const LIST_PATIENCE: Duration = Duration::from_secs(3);

/// The same for one job that was asked about, which is worth waiting for.
pub(super) const JOB_PATIENCE: Duration = Duration::from_secs(30);

/// Git writes a ref in several steps, and a rebase writes many.
const SETTLE: Duration = Duration::from_millis(200);

/// An answer that waits for worktrees to be looked at.
struct LateAnswer {
    jobs: Vec<JobId>,
    until: Instant,
    answer: Box<dyn FnOnce(&mut Supervisor)>,
}

#[derive(Default)]
pub(super) struct Freshness {
    late: Vec<LateAnswer>,
    /// It has a thread, so there is one only while a view has a worktree to show.
    watcher: Option<RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
    look_at: Option<Instant>,
}

impl Freshness {
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.late.iter().map(|late| late.until).chain(self.look_at).min()
    }

    pub(super) fn note_ref_change(&mut self) {
        self.look_at.get_or_insert(Instant::now() + SETTLE);
    }
}

impl Supervisor {
    /// The resting jobs whose target or HEAD has moved since they were last looked at.
    pub(super) fn moved_jobs(&self) -> Vec<JobId> {
        let has_moved = |(id, workspace): &(JobId, &worktree::Workspace)| {
            let Some(job) = self.slots.get(id).map(|slot| slot.lifecycle.job()) else {
                return false;
            };
            job.shown_state != RowState::Working
                && job
                    .worktree
                    .as_ref()
                    .is_some_and(|it| it.plan.stamp != worktree::stamp(workspace))
                && workspace.path.is_dir()
        };
        self.workspaces.in_use().filter(has_moved).map(|(id, _)| id).collect()
    }

    /// Answers once these jobs' worktrees have been looked at.
    pub(super) fn after_looks(
        &mut self,
        jobs: Vec<JobId>,
        patience: Duration,
        answer: impl FnOnce(&mut Self) + 'static,
    ) {
        if jobs.is_empty() {
            return answer(self);
        }
        jobs.iter().for_each(|job| self.tasks.look_at(*job));
        let until = Instant::now() + patience;
        self.freshness.late.push(LateAnswer { jobs, until, answer: Box::new(answer) });
    }

    pub(super) fn answer_after_looks(&mut self) {
        let (now, tasks) = (Instant::now(), &self.tasks);
        let is_due = |late: &mut LateAnswer| {
            late.until <= now || !late.jobs.iter().any(|job| tasks.awaits_look(*job))
        };
        for late in self.freshness.late.extract_if(.., is_due).collect::<Vec<_>>() {
            (late.answer)(self);
        }
    }

    pub(super) fn tick_freshness(&mut self, now: Instant) {
        if self.freshness.look_at.take_if(|at| *at <= now).is_some() {
            self.look_at_moved_if_watched();
        }
    }

    /// Call it when a view has opened, a worktree has been made or a ref may have changed.
    pub(super) fn look_at_moved_if_watched(&mut self) {
        if !self.subscribers.has_view() {
            self.freshness.watcher = None;
            self.freshness.watched.clear();
            return;
        }
        self.watch_refs();
        for job in self.moved_jobs() {
            self.tasks.look_at(job);
        }
    }

    fn watch_refs(&mut self) {
        let Freshness { watcher, watched, .. } = &mut self.freshness;
        for (_, workspace) in self.workspaces.in_use() {
            if !watched.insert(workspace.git_dir.clone()) {
                continue;
            }
            let inbox = self.inbox.clone();
            let tell = move |event: notify::Result<notify::Event>| {
                // Looking at a worktree reads its refs, which must not lead to another look.
                if !event.is_ok_and(|event| event.kind.is_access()) {
                    let _ = inbox.send(Input::RefsChanged);
                }
            };
            *watcher = watcher.take().or_else(|| notify::recommended_watcher(tell).ok());
            let Some(watcher) = watcher else { return };
            for dir in ["refs/heads", "refs/remotes", "reftable"] {
                // A repository has only some of these.
                let _ = watcher.watch(&workspace.git_dir.join(dir), RecursiveMode::Recursive);
            }
        }
    }
}
