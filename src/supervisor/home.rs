//! The supervisor's hold on its state directory, which can fill up or be deleted under it.

use std::fs;

use color_eyre::eyre::{Result, WrapErr};

use crate::config::Paths;
use crate::host::leftovers;
use crate::store::{DatabaseFile, Withheld};
use crate::sys::{self, Lock};

/// Enough for the database's shared memory and a few commits.
const RESERVE_BYTES: usize = 256 << 10;

/// The lock that makes this the one supervisor of its directory.
pub(super) struct Home {
    _lock: Lock,
    identity: Option<(u64, u64)>,
}

impl Home {
    /// `None` if another supervisor has it.
    pub(super) fn take(paths: &Paths) -> Result<Option<Self>> {
        let path = paths.lock();
        let lock =
            Lock::try_take(&path).wrap_err_with(|| format!("cannot lock {}", path.display()))?;
        Ok(lock.map(|lock| Self { _lock: lock, identity: sys::file_identity(&path) }))
    }

    /// If not, nothing keeps a second supervisor from starting.
    pub(super) fn is_held(&self, paths: &Paths) -> bool {
        sys::file_identity(&paths.lock()) == self.identity
    }
}

/// Opens the database, also on a full disk, so that what fills it can be stopped.
pub(super) fn open_database(paths: &Paths) -> Result<(DatabaseFile, Withheld)> {
    if !paths.database().exists() {
        end_strangers(paths);
    }
    let (path, reserve) = (paths.database(), paths.reserve());
    let opened = DatabaseFile::open(&path).or_else(|error| {
        fs::remove_file(&reserve).map_err(|_| error).and_then(|()| DatabaseFile::open(&path))
    })?;
    keep_reserve(paths);
    Ok(opened)
}

/// Sets the reserve aside, if there is room for it.
pub(super) fn keep_reserve(paths: &Paths) {
    if !paths.reserve().exists() {
        let _ = sys::replace_file(&paths.reserve(), &vec![1; RESERVE_BYTES]);
    }
}

/// Makes room on a full disk to store a removal, which then frees more.
pub(super) fn free_reserve_if_needed(paths: &Paths) {
    let free = rustix::fs::statvfs(&paths.state).map(|disk| disk.f_bavail * disk.f_frsize);
    if free.is_ok_and(|free| free < RESERVE_BYTES as u64) {
        let _ = fs::remove_file(paths.reserve());
    }
}

/// Ends what served a database that has been deleted, as no command could ever reach it again.
fn end_strangers(paths: &Paths) {
    let hosts = leftovers::hosts_of_deleted_database(paths);
    if !hosts.is_empty() {
        tracing::warn!("the database is gone, so the processes of its jobs are ended");
        std::thread::spawn(move || leftovers::end_hosts(&hosts));
    }
}
