//! Tells work that a turn left running from the agent's own helpers, such as MCP servers.

use std::collections::HashSet;
use std::task::{Context, Poll};

use crate::agents::{self, Adapter};
use crate::sys::process::{self, ExitWatch, Process};

pub(super) struct BackgroundWork {
    adapter: Option<&'static dyn Adapter>,
    worker: u32,
    mark: String,
    /// The processes that were there before a turn began.
    helpers: HashSet<Process>,
    work: Option<WatchedProcess>,
}

/// One process of the work. When it ends, the search for work is repeated.
struct WatchedProcess {
    name: String,
    exit: ExitWatch,
}

/// A helper can start at any time, so its age says nothing. An agent marks the environment of
/// its tools, so a helper is a process where both it and its session's leader lack that mark.
fn is_helper(adapter: &dyn Adapter, worker: u32, pid: u32) -> bool {
    let is_no_tool = |pid| {
        let env = process::environment(pid);
        !env.is_empty() && !agents::is_tool_environment(adapter, &env)
    };
    let is_helpers_session = |leader| leader == worker || is_no_tool(leader);
    is_no_tool(pid) && process::session(pid).is_some_and(is_helpers_session)
}

impl BackgroundWork {
    pub(super) fn new(adapter: Option<&'static dyn Adapter>, worker: u32, mark: String) -> Self {
        Self { adapter, worker, mark, helpers: HashSet::new(), work: None }
    }

    /// Call it at rest, before a turn may begin.
    pub(super) fn note_helpers(&mut self) {
        if self.work.is_none() {
            self.helpers = process::worker_processes(&self.mark).into_iter().collect();
        }
    }

    /// Call it when a turn has ended, or the work that was being watched.
    pub(super) fn look(&mut self) {
        let is_helper =
            |pid| self.adapter.is_some_and(|adapter| is_helper(adapter, self.worker, pid));
        let is_work = |found: &Process| !self.helpers.contains(found) && !is_helper(found.pid);
        let mut work = process::worker_processes(&self.mark).into_iter().filter(is_work);
        self.work = work.find_map(|found| {
            Some(WatchedProcess {
                name: process::info(found.pid)?.name,
                exit: ExitWatch::new(found),
            })
        });
    }

    pub(super) fn name(&self) -> Option<&str> {
        self.work.as_ref().map(|work| work.name.as_str())
    }

    pub(super) fn poll_ended(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.work.as_mut().map_or(Poll::Pending, |work| work.exit.poll(cx))
    }
}
