//! A host's timers. Every one is one-shot, so an idle host never wakes.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use tokio::time::{Sleep, sleep};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Timer {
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

pub(super) struct Timers {
    due: Vec<(Instant, Timer)>,
    /// Set for the earliest of them.
    sleep: Pin<Box<Sleep>>,
}

impl Timers {
    pub(super) fn new() -> Self {
        Self { due: Vec::new(), sleep: Box::pin(sleep(Duration::ZERO)) }
    }

    /// Has the timer fire after `delay`, unless it is set to fire sooner.
    pub(super) fn within(&mut self, timer: Timer, delay: Duration) {
        let at = Instant::now() + delay;
        match self.due.iter_mut().find(|(_, set)| *set == timer) {
            Some((due, _)) => *due = at.min(*due),
            None => self.due.push((at, timer)),
        }
    }

    pub(super) fn set(&mut self, timer: Timer, at: Option<Instant>) {
        self.cancel(timer);
        if let Some(at) = at {
            self.due.push((at, timer));
        }
    }

    pub(super) fn cancel(&mut self, timer: Timer) {
        self.due.retain(|(_, set)| *set != timer);
    }

    /// Takes the earliest timer once it is due.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Timer> {
        let Some(&(at, timer)) = self.due.iter().min_by_key(|(at, _)| *at) else {
            // A cancelled timer would still wake the process.
            if !self.sleep.is_elapsed() {
                self.sleep.set(sleep(Duration::MAX));
            }
            return Poll::Pending;
        };
        if self.sleep.deadline().into_std() != at {
            self.sleep.as_mut().reset(at.into());
        }
        ready!(self.sleep.as_mut().poll(cx));
        self.cancel(timer);
        Poll::Ready(timer)
    }
}
