//! What the parts of the core put out: keys, effects, and when the core must next be called.

use std::time::{Duration, Instant};

use super::CoreEffect;
use super::snapshot::QUIET;

pub(super) struct Outputs {
    keys: Vec<u8>,
    effects: Vec<CoreEffect>,
    /// When the screen is to be read next.
    look_at: Option<Instant>,
    /// When the status is to change, so that the supervisor looks at the job again.
    heartbeat_at: Option<Instant>,
    /// The last output, key or resize.
    last_change: Instant,
}

impl Outputs {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            keys: Vec::new(),
            effects: Vec::new(),
            look_at: Some(now + QUIET),
            heartbeat_at: None,
            last_change: now,
        }
    }

    pub(super) fn send(&mut self, keys: impl AsRef<[u8]>) {
        self.keys.extend_from_slice(keys.as_ref());
    }

    pub(super) fn effect(&mut self, effect: CoreEffect) {
        self.effects.push(effect);
    }

    /// Has the screen read again by this time.
    pub(super) fn look_at(&mut self, at: Instant) {
        self.look_at = Some(self.look_at.map_or(at, |due| due.min(at)));
    }

    /// Whether that time has come. If not, the screen is read again when it has.
    pub(super) fn has_come(&mut self, at: Instant, now: Instant) -> bool {
        if now < at {
            self.look_at(at);
        }
        now >= at
    }

    pub(super) fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    /// Has the screen read once what has just happened has had time to show.
    pub(super) fn look_soon(&mut self, now: Instant) {
        self.last_change = now;
        self.look_at(now + QUIET);
    }

    /// How long nothing has happened that could change the screen.
    pub(super) fn quiet(&self, now: Instant) -> Duration {
        now - self.last_change
    }

    pub(super) fn heartbeat_by(&mut self, at: Instant) {
        self.heartbeat_at = Some(self.heartbeat_at.map_or(at, |due| due.min(at)));
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.look_at.into_iter().chain(self.heartbeat_at).min()
    }

    pub(super) fn take_heartbeat(&mut self, now: Instant) -> bool {
        self.heartbeat_at.take_if(|due| *due <= now).is_some()
    }

    pub(super) fn take_look(&mut self, now: Instant) -> bool {
        self.look_at.take_if(|due| *due <= now).is_some()
    }

    pub(super) fn take_keys(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.keys)
    }

    pub(super) fn take_effects(&mut self) -> Vec<CoreEffect> {
        std::mem::take(&mut self.effects)
    }
}
