//! The worker's process and terminal, as the core may ask about them.

use std::path::PathBuf;
use std::time::Instant;

use super::core::{CallContext, System};
use crate::agents::{self, Adapter, WorkerCommand};
use crate::config::untilde;
use crate::sys::process::{self, Process, TerminalWait};
use crate::sys::{LineMode, Pty};

pub struct WorkerProcess {
    pub pty: Pty,
    pub process: Process,
    pub adapter: Option<&'static dyn Adapter>,
    /// How it was started.
    pub command: WorkerCommand,
}

impl WorkerProcess {
    pub fn context(&self) -> CallContext<'_> {
        CallContext {
            now: Instant::now(),
            seconds: jiff::Timestamp::now().as_second(),
            system: self,
        }
    }
}

impl System for WorkerProcess {
    fn line_mode(&self) -> LineMode {
        self.pty.line_mode()
    }

    fn has_queued_input(&self) -> bool {
        self.pty.port.queued() > 0
    }

    fn has_unread_input(&self) -> bool {
        self.pty.has_unread_input()
    }

    fn terminal_wait(&self) -> TerminalWait {
        let foreground = self.pty.foreground();
        let descendants = process::descendants(std::process::id()).into_iter();
        let readers = descendants.filter(|info| Some(info.group) == foreground);
        let waits =
            readers.map(|info| process::waits_for_terminal(info.process.pid, self.pty.device));
        waits.max().unwrap_or(TerminalWait::No)
    }

    fn submit_key(&self) -> Result<String, String> {
        let Some(adapter) = self.adapter else { return Ok("\r".into()) };
        let real = agents::worker_environments(adapter, self.process.pid).into_iter().next();
        let mut command = self.command.clone();
        command.env = real.unwrap_or(command.env);
        adapter.submit_key(&command)
    }

    fn file_at(&self, path: &str) -> Option<PathBuf> {
        let home = self.command.env.get("HOME").map(PathBuf::from);
        Some(untilde(path, home.as_deref())).filter(|file| file.is_file())
    }
}
