//! Reaping: an idle worker is ended to free its memory, and its job stays.

use std::time::{Duration, Instant};

use super::Lifecycle;
use crate::agents;
use crate::job::{Draft, Ending, Keep, Order, Phase, text};

/// For a job that a person may reach from elsewhere, where roost cannot wake it for them.
const REMOTE_LIMIT: Duration = Duration::from_secs(8 * 3600);

/// How long a job must have rested before a shortage of memory takes it.
const PRESSURE_REST: Duration = Duration::from_secs(30);

/// Our way into a followed chat would keep it from retiring, so it stays only for a quick reply.
const FOLLOWED_LIMIT: Duration = Duration::from_secs(10);

/// The same, while the chat has a dialog open that can be answered through it.
const FOLLOWED_DIALOG_LIMIT: Duration = Duration::from_secs(2 * 3600);

/// A task with no end is looked at again after this long.
const TASK_RECHECK: Duration = Duration::from_secs(24 * 3600);

impl Lifecycle {
    fn limit(&self) -> Option<Duration> {
        match self.job.spec.keep {
            Some(Keep::Forever) => None,
            Some(Keep::Millis(millis)) => Some(Duration::from_millis(millis)),
            None if agents::is_remote_controlled(&self.job.spec) => {
                self.idle_limit.map(|limit| limit.max(REMOTE_LIMIT))
            }
            None => self.idle_limit,
        }
    }

    /// How long until the last task that the agent has scheduled is over.
    fn time_for_tasks(&self) -> Option<Duration> {
        let last = self.job.conversation.tasks.values().max().filter(|_| !self.is_followed())?;
        let left: Duration = last.duration_since(self.now.wall).try_into().ok()?;
        Some(left.min(TASK_RECHECK)).filter(|left| !left.is_zero())
    }

    /// What keeps a live worker from being reaped.
    pub(super) fn awake_because(&self) -> Option<String> {
        let is_scheduled = self.link.is_some() && self.time_for_tasks().is_some();
        self.in_use_because()
            .or_else(|| is_scheduled.then(|| "background work: a scheduled task".into()))
    }

    /// The same, apart from what ends at a known time.
    fn in_use_because(&self) -> Option<String> {
        let status = self.status.as_ref().filter(|_| self.link.is_some())?;
        let conversation = &self.job.conversation;
        let unsaved = self.job.spec.kind.has_transcript() && !conversation.cursor.is_written();
        let reason = match () {
            () if status.attached => "it is attached",
            () if self.owes() => "a reply is owed",
            () if self.dialog().is_some() => "a dialog is open",
            () if !self.job.is_resumable() => "it cannot be resumed",
            () if !self.rests() || self.turn().is_some() => "it is working",
            () if self.is_followed() => return None,
            () if self.job.pinned => "it is pinned",
            () if status.draft != Draft::None => "its input holds a draft",
            () if status.rewound => "a rewind is saved only with the next message",
            () if let Some(work) = &status.background => {
                return Some(format!("background work: {work}"));
            }
            () if unsaved && conversation.begun && conversation.answer_start.is_some() => {
                "its conversation is not on disk"
            }
            () if self.limit().is_none() => "it has no idle limit",
            () => return None,
        };
        Some(reason.into())
    }

    /// When the worker will have idled for too long.
    pub(super) fn reap_time(&self) -> Option<Instant> {
        if self.job.ending.is_some() || self.current_status().is_none() {
            return None;
        }
        let since = self.idle_since.max(self.stirred);
        if self.is_followed() && self.dialog().is_some() && !self.is_attached() && !self.owes() {
            return Some(since + FOLLOWED_DIALOG_LIMIT);
        }
        let limit = if self.is_followed() { Some(FOLLOWED_LIMIT) } else { self.limit() };
        let free = self.job.phase == Phase::Up && self.in_use_because().is_none();
        let idle_until = self.idle_since + limit.filter(|_| free)?;
        Some(
            self.time_for_tasks().map_or(idle_until, |left| idle_until.max(self.now.steady + left)),
        )
    }

    /// Since when it has idled, if a shortage of memory could take it now or later.
    pub fn spare_since(&self) -> Option<Instant> {
        let eligible =
            self.idle_limit.is_some() && !self.is_followed() && self.time_for_tasks().is_none();
        self.reap_time().filter(|_| eligible).map(|_| self.idle_since)
    }

    pub(super) fn reap_if_due(&mut self) {
        if self.reap_time().is_some_and(|at| at <= self.now.steady) {
            self.reap("");
        }
    }

    pub(super) fn reap_for_memory(&mut self) {
        if self.spare_since().is_some_and(|since| since + PRESSURE_REST <= self.now.steady) {
            self.reap(", and memory is short");
        }
    }

    fn reap(&mut self, besides: &str) {
        let idle = text::span(self.now.steady.saturating_duration_since(self.idle_since).as_secs());
        self.job.ending = Some(Ending::Reap(format!("idle at its prompt for {idle}{besides}")));
        self.order(if self.is_followed() { Order::End } else { Order::Reap });
    }

    /// The host has the last word on a reap: it may have seen a key or a report that we have not.
    pub(super) fn check_reap(&mut self) {
        let refused = self.current_status().is_some_and(|status| !status.ending);
        if refused && matches!(self.job.ending, Some(Ending::Reap(_))) {
            (self.job.ending, self.idle_since, self.reopen) = (None, self.now.steady, false);
        }
    }
}
