//! A host's timers. Every one is one-shot, so an idle host never wakes.

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    /// Read the screen, now that output has paused.
    Inspect,
    /// Tell the supervisor that output goes on.
    Pulse,
    /// Send a picture to those that get no raw output.
    Frame,
    /// Look after attached terminals that have gone quiet.
    Viewers,
    /// Press Enter after a paste.
    Enter,
    /// Give up on an answer to a dialog, or show one that it did not close.
    Answer,
    /// An agent has sent no report since its start.
    Silence,
    /// Stop waiting for the title that says an agent is ready.
    Title,
    /// Let those that wait attach, picture or not.
    FirstPicture,
    /// Give memory back.
    Rest,
    /// The worker has had its time to end.
    Kill,
}

#[derive(Default)]
pub struct Timers(Vec<(Instant, Timer)>);

impl Timers {
    /// Has the timer fire after `delay`, unless it is set to fire sooner.
    pub fn within(&mut self, timer: Timer, delay: Duration) {
        let at = Instant::now() + delay;
        match self.0.iter_mut().find(|(_, set)| *set == timer) {
            Some((due, _)) => *due = at.min(*due),
            None => self.0.push((at, timer)),
        }
    }

    pub fn cancel(&mut self, timer: Timer) {
        self.0.retain(|(_, set)| *set != timer);
    }

    pub fn is_set(&self, timer: Timer) -> bool {
        self.0.iter().any(|(_, set)| *set == timer)
    }

    pub fn next(&self) -> Option<(Instant, Timer)> {
        self.0.iter().min_by_key(|(at, _)| *at).copied()
    }
}
