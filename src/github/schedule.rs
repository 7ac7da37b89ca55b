//! When to ask GitHub, and about which jobs. No I/O.
//!
//! A repository gets one query at a time for all of its jobs, and only while someone is looking.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::gh::GhError;
use super::status::Quota;
use crate::job::JobId;
use crate::lifecycle::Now;

/// More pull requests in one query make GitHub time out. The others get their turns in order.
const MAX_JOBS: usize = 100;

/// Below this share of the quota, in percent, polls are rarer by that factor.
const LOW_QUOTA: (u64, u32) = (30, 10);

/// This share is left to the user's other tools, until the quota is renewed.
const RESERVE: u64 = 10;

/// GitHub renews a quota each hour, so a later time comes from a wrong clock.
const MAX_PAUSE: Duration = Duration::from_secs(3600);

/// How much longer than usual the wait is after a refusal for the rate.
const AFTER_REFUSAL: u32 = 20;

/// How much shorter it is after a look that needed only git.
const AFTER_NO_QUERY: u32 = 10;

/// What a poll came to.
pub(crate) enum PollEnd {
    /// No job had a pull request or a pushed branch.
    NoQuery,
    Answered(Option<Quota>),
    Failed(GhError),
}

#[derive(Default)]
struct Repository {
    /// The jobs to ask about next, each with its place in the queue.
    jobs: BTreeMap<JobId, u64>,
    is_running: bool,
    not_before: Option<Instant>,
}

pub(crate) struct Schedule {
    interval: Duration,
    repositories: BTreeMap<PathBuf, Repository>,
    last_place: u64,
    /// The quota is the account's, so it holds every repository back.
    paused_until: Option<Instant>,
    /// Whether a command has looked since the last call to [`Self::take_due`].
    was_looked_at: bool,
    deadline: Option<Instant>,
}

impl Schedule {
    pub(crate) fn new(interval: Duration) -> Self {
        Self {
            interval,
            repositories: BTreeMap::new(),
            last_place: 0,
            paused_until: None,
            was_looked_at: false,
            deadline: None,
        }
    }

    /// Has the job asked about once.
    pub(crate) fn add(&mut self, job: JobId, repository: &Path) {
        self.last_place += 1;
        self.repositories
            .entry(repository.into())
            .or_default()
            .jobs
            .entry(job)
            .or_insert(self.last_place);
    }

    /// A list counts as a look, for that moment.
    pub(crate) fn note_look(&mut self) {
        self.was_looked_at = true;
    }

    /// The polls to start now. Each must end in [`Self::finish`].
    pub(crate) fn take_due(
        &mut self,
        now: Instant,
        has_view: bool,
    ) -> Vec<(PathBuf, BTreeSet<JobId>)> {
        let is_looking = std::mem::take(&mut self.was_looked_at) || has_view;
        let mut due = Vec::new();
        self.deadline = None;
        let waiting = self
            .repositories
            .iter_mut()
            .filter(|(_, it)| is_looking && !it.is_running && !it.jobs.is_empty());
        for (path, repository) in waiting {
            if let Some(at) = repository.not_before.max(self.paused_until).filter(|at| *at > now) {
                self.deadline = self.deadline.into_iter().chain(has_view.then_some(at)).min();
                continue;
            }
            let mut queue: Vec<_> =
                repository.jobs.iter().map(|(job, place)| (*place, *job)).collect();
            queue.sort();
            let jobs: BTreeSet<_> = queue.into_iter().take(MAX_JOBS).map(|(_, job)| job).collect();
            repository.jobs.retain(|job, _| !jobs.contains(job));
            repository.is_running = true;
            due.push((path.clone(), jobs));
        }
        due
    }

    /// When [`Self::take_due`] will next have something, if the view stays open.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Says whether polls now rest for the quota's sake, so that the rows will go stale.
    pub(crate) fn finish(&mut self, repository: &Path, end: &PollEnd, now: Now) -> bool {
        let is_below = |quota: &Quota, share: u64| {
            quota.remaining.saturating_mul(100) < quota.limit.saturating_mul(share)
        };
        let mut wait = self.interval;
        let mut pause = None;
        match end {
            PollEnd::NoQuery => wait /= AFTER_NO_QUERY,
            PollEnd::Answered(Some(quota)) if is_below(quota, RESERVE) => {
                let to_reset = Duration::try_from(quota.reset_at.duration_since(now.wall));
                pause = Some(to_reset.unwrap_or_default().min(MAX_PAUSE));
            }
            PollEnd::Answered(Some(quota)) if is_below(quota, LOW_QUOTA.0) => wait *= LOW_QUOTA.1,
            PollEnd::Failed(GhError::Limited) => pause = Some(self.interval * AFTER_REFUSAL),
            PollEnd::Answered(_) | PollEnd::Failed(_) => {}
        }
        self.paused_until = self.paused_until.max(pause.map(|pause| now.steady + pause));
        let repository = self.repositories.entry(repository.into()).or_default();
        repository.is_running = false;
        repository.not_before = Some(now.steady + wait);
        pause.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Duration = Duration::from_secs(30);

    /// How long after a poll that ended so the next is due, in that repository and in another.
    fn waits(end: impl FnOnce(Now) -> PollEnd) -> [u64; 2] {
        let (mut schedule, now) = (Schedule::new(INTERVAL), Now::get());
        schedule.finish(Path::new("a"), &end(now), now);
        ["a", "b"].into_iter().for_each(|path| schedule.add(JobId(1), Path::new(path)));
        let mut waits = [0; 2];
        for seconds in 0..=3600 {
            for (path, _) in schedule.take_due(now.steady + Duration::from_secs(seconds), true) {
                waits[usize::from(path == Path::new("b"))] = seconds;
            }
        }
        waits
    }

    #[test]
    fn polls_get_rarer_as_the_quota_runs_low_and_leave_a_reserve() {
        let left = |remaining| {
            move |now: Now| {
                PollEnd::Answered(Some(Quota {
                    limit: 5000,
                    remaining,
                    reset_at: now.wall + INTERVAL * 40,
                }))
            }
        };
        assert_eq!(waits(left(4000)), [30, 0]);
        assert_eq!(waits(left(1000)), [300, 0]);
        assert_eq!(waits(left(400)), [1200, 1200]);
        assert_eq!(waits(|_| PollEnd::Failed(GhError::Limited)), [600, 600]);
        assert_eq!(waits(|_| PollEnd::Failed(GhError::LoggedOut)), [30, 0]);
    }

    #[test]
    fn nothing_is_asked_or_timed_while_nobody_looks() {
        let (mut schedule, now, path) = (Schedule::new(INTERVAL), Now::get(), Path::new("a"));
        schedule.add(JobId(1), path);
        assert!(schedule.take_due(now.steady, false).is_empty());
        schedule.note_look();
        assert_eq!(schedule.take_due(now.steady, false).len(), 1);
        schedule.finish(path, &PollEnd::Answered(None), now);
        schedule.add(JobId(1), path);
        schedule.note_look();
        assert!(schedule.take_due(now.steady, false).is_empty() && schedule.deadline().is_none());
        assert!(schedule.take_due(now.steady, true).is_empty());
        assert_eq!(schedule.deadline(), Some(now.steady + INTERVAL));
    }

    #[test]
    fn a_repository_has_one_query_at_a_time_and_every_job_gets_its_turn() {
        let (mut schedule, now, path) = (Schedule::new(INTERVAL), Now::get(), Path::new("a"));
        (0..150).for_each(|id| schedule.add(JobId(id), path));
        let (_, first) = schedule.take_due(now.steady, true).remove(0);
        assert!(first.len() == MAX_JOBS && schedule.take_due(now.steady, true).is_empty());
        schedule.finish(path, &PollEnd::Answered(None), now);
        first.iter().for_each(|job| schedule.add(*job, path));
        let (_, second) = schedule.take_due(now.steady + INTERVAL, true).remove(0);
        assert_eq!(first.union(&second).count(), 150);
    }
}
