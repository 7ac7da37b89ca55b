//! What a host writes in its job's folder. What a full disk does not take is kept in memory, and
//! written when there is room.

use std::fs;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use super::history::HistoryFile;
use crate::config::JobPaths;
use crate::job::{Exit, Run};
use crate::sys::process::Process;
use crate::sys::{self, Lock};
use crate::terminal::CLEARED;

/// How often a full disk is tried again.
pub(super) const RETRY: Duration = Duration::from_secs(1);

/// How long a host stays after its worker has ended, to write what the disk has not taken.
const MAX_STAY: Duration = Duration::from_secs(24 * 3600);

pub(super) struct JobFiles {
    paths: JobPaths,
    run: Run,
    worker: Process,
    history: HistoryFile,
    unsaved_screen: Option<String>,
    unsaved_exit: Option<Exit>,
}

impl JobFiles {
    /// Records the worker, so that a supervisor can end it if this host dies.
    pub(super) fn open(paths: JobPaths, run: Run, worker: Process) -> Self {
        let _ = sys::write_json(&paths.worker(), &(sys::boot_id(), worker));
        let history = HistoryFile::open(paths.clone());
        Self { paths, run, worker, history, unsaved_screen: None, unsaved_exit: None }
    }

    /// Keeps the previous run's last screen in the logs, and out of an attached terminal.
    pub(super) fn move_screen_to_history(&mut self) {
        if let Ok(screen) = fs::read_to_string(self.paths.screen()) {
            self.history.append(&(screen + CLEARED));
            let _ = fs::remove_file(self.paths.screen());
        }
    }

    pub(super) fn append_history(&mut self, lines: &str) {
        self.history.append(lines);
    }

    pub(super) fn history(&self) -> &HistoryFile {
        &self.history
    }

    pub(super) fn has_screen(&self) -> bool {
        self.paths.screen().exists()
    }

    pub(super) fn save_screen(&mut self, screen: String) {
        self.unsaved_screen = Some(screen);
        self.write_records();
    }

    pub(super) fn save_exit(&mut self, exit: Exit) {
        self.unsaved_exit = Some(exit);
        self.retry();
    }

    pub(super) fn is_saved(&self) -> bool {
        self.history.is_written() && self.unsaved_screen.is_none() && self.unsaved_exit.is_none()
    }

    /// Writes as much of what is unsaved as there is room for.
    pub(super) fn retry(&mut self) {
        self.history.retry();
        self.write_records();
    }

    /// Goes on trying once the job's lock is given up, until the job is removed or runs again.
    pub(super) async fn write_when_there_is_room(&mut self) {
        let deadline = Instant::now() + MAX_STAY;
        while !self.is_saved() && Instant::now() < deadline {
            tokio::time::sleep(RETRY).await;
            match Lock::try_take(&self.paths.lock()) {
                Ok(Some(_lock)) if self.is_latest_run() => self.retry(),
                Ok(None) => {}
                _ => return,
            }
        }
    }

    fn write_records(&mut self) {
        if let Some(screen) = &self.unsaved_screen
            && sys::replace_file(&self.paths.screen(), screen.as_bytes()).is_ok()
        {
            self.unsaved_screen = None;
        }
        if let Some(exit) = &self.unsaved_exit
            && (sys::write_json(&self.paths.exit(), exit).is_ok()
                || self.write_over_worker(exit).is_ok())
        {
            self.unsaved_exit = None;
        }
    }

    /// Reuses the disk block of the worker's record, which is no longer needed. Without an exit
    /// record, the next supervisor would take a clean end for a restart of the machine.
    fn write_over_worker(&self, exit: &Exit) -> io::Result<()> {
        let mut file = fs::File::options().write(true).open(self.paths.worker())?;
        let record = serde_json::to_vec(exit)?;
        file.write_all(&record)?;
        file.set_len(record.len() as u64)?;
        fs::rename(self.paths.worker(), self.paths.exit())
    }

    fn is_latest_run(&self) -> bool {
        let worker = sys::read_json::<(String, Process)>(&self.paths.worker());
        let exit = sys::read_json::<Exit>(&self.paths.exit());
        worker.is_none_or(|(_boot, worker)| worker == self.worker)
            && exit.is_none_or(|exit| exit.run == self.run)
    }
}
