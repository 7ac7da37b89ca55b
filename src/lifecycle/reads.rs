//! Readings of a job's transcript. One runs at a time, and one more can wait behind it.

use std::time::{Duration, Instant};

use super::End;
use crate::job::Status;

/// While a record is expected, the transcript is read again after the first, and ever less often.
const SHORTEST_DELAY: Duration = Duration::from_millis(8);
const LONGEST_DELAY: Duration = Duration::from_millis(500);

/// How soon to look again for a record, when the worker has been quiet for this long.
pub(super) fn delay_after(quiet: Duration) -> Duration {
    (quiet / 8).clamp(SHORTEST_DELAY, LONGEST_DELAY)
}

/// What prompted a reading, and is taken in together with it.
#[derive(Clone, Debug)]
pub(super) enum Cue {
    Nothing,
    Status(Box<Status>),
    End(End),
}

impl Cue {
    pub(super) fn status(&self) -> Option<&Status> {
        match self {
            Self::Nothing => None,
            Self::Status(status) => Some(status),
            Self::End(end) => end.status(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct ReadQueue {
    running: Option<Cue>,
    queued: Option<Cue>,
    due: Option<Instant>,
}

impl ReadQueue {
    pub(super) fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// Whether a status or an end has come that has not been taken in, or even been read for.
    pub(super) fn has_newer_status(&self) -> bool {
        matches!(self.queued, Some(Cue::Status(_) | Cue::End(_)))
    }

    /// When the next reading with no cue is wanted.
    pub(super) fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Has a reading begin within that time, or none. One that is due sooner stays so.
    pub(super) fn plan(&mut self, delay: Option<Duration>, now: Instant) {
        self.due = delay.map(|delay| self.due.map_or(now + delay, |due| due.min(now + delay)));
    }

    /// Says whether a reading is to begin now. If not, the cue waits for the one that is running.
    pub(super) fn request(&mut self, cue: Cue) -> bool {
        self.due = None;
        if self.running.is_none() {
            self.running = Some(cue);
            return true;
        }
        // Each status replaces the last, and nothing follows an end.
        self.queued = Some(match (self.queued.take(), cue) {
            (Some(end @ Cue::End(_)), _) => end,
            (Some(waiting), Cue::Nothing) => waiting,
            (_, cue) => cue,
        });
        false
    }

    /// Returns the cue of the reading that has come back.
    pub(super) fn finish(&mut self) -> Option<Cue> {
        self.running.take()
    }

    pub(super) fn take_queued(&mut self) -> Option<Cue> {
        self.queued.take()
    }

    /// Statuses of an earlier connection count orders that the new one knows nothing of.
    pub(super) fn forget_statuses(&mut self) {
        for cue in [&mut self.running, &mut self.queued].into_iter().flatten() {
            if matches!(cue, Cue::Status(_)) {
                *cue = Cue::Nothing;
            }
        }
    }
}
