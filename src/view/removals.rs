//! Removals that can still be undone. The supervisor hears of one only when its time is up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::event::{RequestKind, ViewEffect};
use crate::job::{JobId, Row};
use crate::lifecycle::JobAction;

/// Long enough to see a mistake and find the key.
pub(super) const UNDO_TIME: Duration = Duration::from_secs(5);

/// The jobs that one key removed.
struct Removal {
    rows: Vec<Arc<Row>>,
    until: Instant,
}

#[derive(Default)]
pub(super) struct Removals {
    /// The oldest first.
    held: Vec<Removal>,
}

impl Removals {
    pub(super) fn hold(&mut self, rows: Vec<Arc<Row>>, now: Instant) {
        self.held.push(Removal { rows, until: now + UNDO_TIME });
    }

    /// Drops the latest removal, and returns its jobs.
    pub(super) fn undo(&mut self) -> Vec<Arc<Row>> {
        self.held.pop().map(|removal| removal.rows).unwrap_or_default()
    }

    /// Keeps one job after all, and says whether it was to be removed.
    pub(super) fn spare(&mut self, job: JobId) -> bool {
        let spared = self
            .held
            .iter_mut()
            .flat_map(|removal| removal.rows.extract_if(.., move |row| row.id == job));
        let was_held = spared.count() > 0;
        self.held.retain(|removal| !removal.rows.is_empty());
        was_held
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.held.first().map(|removal| removal.until)
    }

    /// The requests whose time is up.
    pub(super) fn take_due(&mut self, now: Instant) -> Vec<ViewEffect> {
        let due = self.held.extract_if(.., |removal| removal.until <= now);
        let requests = due.flat_map(|removal| removal.rows).map(|row| ViewEffect::Act {
            job: row.id,
            action: JobAction::Remove,
            kind: RequestKind::Remove { job: row.id, name: row.name.clone() },
        });
        requests.collect()
    }

    pub(super) fn take_all(&mut self, now: Instant) -> Vec<ViewEffect> {
        self.take_due(now + UNDO_TIME)
    }
}
