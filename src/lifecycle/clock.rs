//! When a worker started, when it last did anything, and when it was last of use.

use std::time::Instant;

use crate::job::{Activity, Status};

#[derive(Clone, Debug)]
pub(super) struct ActivityClock {
    started: Instant,
    last_activity: Instant,
    /// When the worker left its prompt, as for a dialog, if no turn has run since.
    paused_at: Option<Instant>,
    idle_since: Instant,
}

impl ActivityClock {
    pub(super) fn new(now: Instant) -> Self {
        Self { started: now, last_activity: now, paused_at: None, idle_since: now }
    }

    pub(super) fn started(&self) -> Instant {
        self.started
    }

    /// When the worker last did, or was given, anything. Waits for a record are timed from this.
    pub(super) fn last_activity(&self) -> Instant {
        self.last_activity
    }

    /// When it was last of use to anyone. Its reap is timed from this.
    pub(super) fn idle_since(&self) -> Instant {
        self.idle_since
    }

    pub(super) fn note_start(&mut self, now: Instant) {
        self.started = now;
    }

    pub(super) fn note_activity(&mut self, now: Instant) {
        self.last_activity = now;
    }

    pub(super) fn note_use(&mut self, now: Instant) {
        self.idle_since = now;
    }

    /// A change of what the worker does is activity. A dialog between turns only pauses the time
    /// since the last, or dialogs that keep opening would put off every decision.
    pub(super) fn note_status(&mut self, before: Option<&Status>, status: &Status, now: Instant) {
        let activity = &status.activity;
        let is_in_turn = *activity == Activity::Working
            || before.is_none_or(|before| before.ends != status.ends);
        if is_in_turn {
            self.paused_at = None;
        }
        if before.is_some_and(|before| before.activity == *activity) {
            return;
        }
        let was_at_prompt = !is_in_turn && before.is_some_and(|before| before.activity.is_rest());
        match self.paused_at {
            Some(paused_at) if activity.is_rest() => {
                self.last_activity = now - paused_at.saturating_duration_since(self.last_activity);
                self.paused_at = None;
            }
            Some(_) => {}
            None if was_at_prompt && !activity.is_rest() => self.paused_at = Some(now),
            None => self.last_activity = now,
        }
    }
}
