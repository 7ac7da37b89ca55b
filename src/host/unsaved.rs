//! What a full disk has not taken yet. It is kept in memory, and written when there is room.

use std::fs;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use super::Host;
use crate::config::JobPaths;
use crate::job::Exit;
use crate::sys::process::Process;
use crate::sys::{self, Lock};

pub const RETRY: Duration = Duration::from_secs(1);

/// How long a host stays after its worker, for the sake of what it could not write.
const MAX_STAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Default)]
pub struct Unsaved {
    pub screen: Option<String>,
    pub exit: Option<Exit>,
}

impl Unsaved {
    pub fn write(&mut self, paths: &JobPaths) {
        self.screen.take_if(|screen| sys::replace_file(&paths.screen(), screen.as_bytes()).is_ok());
        self.exit.take_if(|exit| {
            sys::write_json(&paths.exit(), exit).or_else(|_| write_over_worker(paths, exit)).is_ok()
        });
    }
}

/// Takes the room of the worker's record, which is of no more use. Without an exit record, the
/// next supervisor would take a clean end for a restart of the machine.
fn write_over_worker(paths: &JobPaths, exit: &Exit) -> io::Result<()> {
    let (mut file, record) =
        (fs::File::options().write(true).open(paths.worker())?, serde_json::to_vec(exit)?);
    file.write_all(&record)?;
    file.set_len(record.len() as u64)?;
    fs::rename(paths.worker(), paths.exit())
}

impl Host {
    pub(super) fn is_saved(&self) -> bool {
        self.history.is_written() && self.unsaved.screen.is_none() && self.unsaved.exit.is_none()
    }

    pub(super) fn write_unsaved(&mut self) {
        self.history.retry();
        self.unsaved.write(&self.paths);
    }

    /// Goes on trying once the job's lock is given up, until the job is removed or runs again.
    pub(super) async fn write_when_there_is_room(&mut self) {
        let deadline = Instant::now() + MAX_STAY;
        while !self.is_saved() && Instant::now() < deadline {
            tokio::time::sleep(RETRY).await;
            match Lock::try_take(&self.paths.lock()) {
                Ok(Some(_lock)) if self.is_latest_run() => self.write_unsaved(),
                Ok(None) => {}
                _ => return,
            }
        }
    }

    fn is_latest_run(&self) -> bool {
        let worker = sys::read_json::<(String, Process)>(&self.paths.worker());
        let exit = sys::read_json::<Exit>(&self.paths.exit());
        worker.is_none_or(|(_, worker)| worker == self.worker.process)
            && exit.is_none_or(|exit| exit.run == self.run)
    }
}
