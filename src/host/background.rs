//! Tells work that a turn left running from helpers that the agent always has, such as MCP servers.

use std::collections::HashSet;
use std::task::{Context, Poll};

use crate::sys::process::{self, ExitWatch, Process};

#[derive(Default)]
pub struct Background {
    /// The processes that were there before a turn began.
    helpers: HashSet<Process>,
    /// One process of the work, by name. Its end is the cue to look again.
    work: Option<(String, ExitWatch)>,
}

fn family() -> Vec<process::Info> {
    process::descendants(std::process::id())
}

impl Background {
    /// Call it at rest, before a turn may begin.
    pub fn note_helpers(&mut self) {
        if self.work.is_none() {
            self.helpers = family().iter().map(|info| info.process).collect();
        }
    }

    /// Call it when a turn has ended, or the work that was being watched.
    pub fn look(&mut self) {
        let mut new = family().into_iter().filter(|info| !self.helpers.contains(&info.process));
        self.work = new.find_map(|info| Some((info.name, ExitWatch::new(info.process.pid).ok()?)));
    }

    pub fn name(&self) -> Option<&str> {
        self.work.as_ref().map(|(name, _)| name.as_str())
    }

    pub fn poll_ended(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.work.as_ref().map_or(Poll::Pending, |(_, watch)| watch.poll(cx))
    }
}
