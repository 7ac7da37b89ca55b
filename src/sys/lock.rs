//! File locks that say a process is alive. They die with it, so a reused pid cannot fool them.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::process::{Flock, FlockType, Signal, fcntl_getlk, kill_process};

/// Asks a lock's holder to bind its socket again. A process that has no handler yet ignores it.
pub(crate) const REBIND_SIGNAL: i32 = libc::SIGURG;

/// Held until dropped. The holder must not open the file again: closing that would release it.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Takes the lock, or returns `None` if another process has it.
    pub(crate) fn try_take(path: &Path) -> io::Result<Option<Self>> {
        use rustix::io::Errno;
        let file = File::options().create(true).append(true).open(path)?;
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(Errno::AGAIN | Errno::ACCESS) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// The pid of the process that holds it.
    pub fn holder(path: &Path) -> Option<u32> {
        let held =
            fcntl_getlk(File::open(path).ok()?, &Flock::from(FlockType::WriteLock)).ok()??;
        Some(held.pid.map_or(0, |pid| pid.as_raw_pid().unsigned_abs()))
    }

    /// Sends the holder a [`REBIND_SIGNAL`], and says whether there is one.
    pub(crate) fn request_rebind(path: &Path) -> bool {
        Self::signal_holder(path, Signal::URG)
    }

    /// Lets a holder that was suspended go on, and says whether there is one.
    pub(crate) fn continue_holder(path: &Path) -> bool {
        Self::signal_holder(path, Signal::CONT)
    }

    /// Says whether there is a holder.
    pub(crate) fn signal_holder(path: &Path, signal: Signal) -> bool {
        let holder = Self::holder(path);
        if let Some(pid) = holder.and_then(super::process::raw_pid) {
            let _ = kill_process(pid, signal);
        }
        holder.is_some()
    }
}
