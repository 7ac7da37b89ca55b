//! Ending a worker, and leaving its last screen and its exit record behind.

use std::time::Duration;

use super::timers::Timer;
use super::{Host, mark};
use crate::job::{Exit, Kind};
use crate::protocol::host::FromHost;
use crate::sys;
use crate::sys::process::{self, Signal};
use crate::terminal::reading;

/// Between SIGTERM and SIGKILL. The agents need 0.3 s to write their transcripts.
pub const GRACE: Duration = Duration::from_secs(3);

/// An end this soon after a key is the user's doing. Codex takes 5 s to quit.
const BY_USER: Duration = Duration::from_secs(8);

/// How long the last words get to reach terminals and the supervisor.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

impl Host {
    /// Keeps the last screen that the user would have seen.
    pub(super) fn save_screen(&mut self) {
        let is_agent = self.kind != Kind::Command || self.core.status().resume.is_some();
        // What an agent prints as it leaves, or as a wake fails, is not worth its conversation.
        let failed_wake = !self.core.has_rested() && !self.core.is_command();
        if is_agent && (self.core.status().ending || failed_wake && self.paths.screen().exists()) {
            return;
        }
        self.flush_screen();
        let had_frame = is_agent && self.core.has_rested();
        let screen = &mut self.core.terminal.screen;
        let left = screen.left_behind().filter(|_| had_frame).map(String::from);
        self.unsaved.screen = Some(left.unwrap_or_else(|| screen.picture()));
        self.unsaved.write(&self.paths);
    }

    pub(super) fn end_worker(&mut self) {
        if self.core.status().ending {
            return;
        }
        self.save_screen();
        self.core.note_ending();
        self.timers.within(Timer::Kill, GRACE);
        // A script acts on a signal only once the command that it waits for has ended.
        let groups = [Some(self.worker.process.pid), self.worker.pty.foreground()];
        let descendants = process::descendants(std::process::id());
        for info in descendants.iter().filter(|info| groups.contains(&Some(info.group))) {
            info.process.signal(Signal::TERM);
            info.process.signal(Signal::CONT);
        }
    }

    pub(super) async fn finish(&mut self, code: Option<i32>, signal: Option<i32>) {
        self.drain();
        self.flush_screen();
        self.save_screen();
        self.note_surroundings();
        if code == Some(0) {
            self.core.believe_report(self.worker.context());
        }
        self.core.note_exit();
        let mut exit = Exit {
            run: self.run,
            boot: sys::boot_id(),
            code,
            signal,
            by_user: self.core.last_key().is_some_and(|at| at.elapsed() < BY_USER),
            hung_up: self.hung_up,
            last_line: self.last_words(code != Some(0)),
            status: self.core.status().clone(),
        };
        exit.status.hide_arguments(&self.secrets);
        self.peers.clear();
        let _ = tokio::time::timeout(FLUSH_PATIENCE, self.dismiss_viewers()).await;
        // What a command leaves running when it exits by itself, it meant to.
        let finished = self.kind == Kind::Command && code.is_some() && !self.core.status().ending;
        if self.kind != Kind::Followed && !(finished && self.core.status().resume.is_none()) {
            for survivor in process::terminate_all(
                || process::worker_processes(&mark(self.job, self.run)),
                GRACE,
            ) {
                tracing::warn!("job {}: process {} cannot be ended", self.job, survivor.pid);
            }
        }
        process::reap_children(self.worker.process.pid);
        self.unsaved.exit = Some(exit.clone());
        self.write_unsaved();
        if let Some(link) = &mut self.link {
            link.send(&FromHost::Exit(Box::new(exit)));
            let _ = tokio::time::timeout(FLUSH_PATIENCE, link.flush()).await;
        }
    }

    /// An agent's own frame says nothing of why it ended.
    fn last_words(&mut self, failed: bool) -> Option<String> {
        let screen = &mut self.core.terminal.screen;
        let in_frame = screen.modes.alternate && self.kind != Kind::Command;
        reading::last_line(&screen.rows(), failed).filter(|_| !in_frame)
    }
}
