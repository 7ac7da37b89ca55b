//! A host's timers. Every one is one-shot, so an idle host never wakes.

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    /// The core's own deadline.
    Core,
    /// Try again to tell a supervisor that was slow to read.
    Publish,
    /// Send a picture to those that get no raw output.
    Frame,
    /// Look after attached terminals that have gone quiet.
    Viewers,
    /// Let those that wait attach, picture or not.
    FirstPicture,
    /// Give memory back.
    Compact,
    /// Try again to write what a full disk did not take.
    Disk,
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

    pub fn set(&mut self, timer: Timer, at: Option<Instant>) {
        self.cancel(timer);
        self.0.extend(at.map(|at| (at, timer)));
    }

    pub fn cancel(&mut self, timer: Timer) {
        self.0.retain(|(_, set)| *set != timer);
    }

    pub fn next(&self) -> Option<(Instant, Timer)> {
        self.0.iter().min_by_key(|(at, _)| *at).copied()
    }
}
