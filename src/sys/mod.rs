//! Everything that differs between systems, and all `unsafe` code.

#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
#[path = "linux.rs"]
mod os;
#[cfg(target_os = "macos")]
#[path = "macos.rs"]
mod os;

mod limits;
mod lock;
mod memory;
mod port;
pub mod process;
mod pty;
mod run;
mod tty;

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::fs::Mode;

pub(crate) use limits::{Limits, lift_limits};
pub use lock::Lock;
pub(crate) use lock::REBIND_SIGNAL;
pub(crate) use os::{LAUNCHCTL, boot_id, memory, own_program, peer_uid, release_memory};
pub(crate) use port::{Port, receive_descriptor, send_descriptor, wait_readable};
pub use pty::LineMode;
pub(crate) use pty::{Pty, Spawn};
pub(crate) use run::{output_within, set_umask, start_of_output};
pub(crate) use tty::{RawMode, Tty, terminal_size};

/// The effective user id of this process.
pub fn uid() -> u32 {
    rustix::process::geteuid().as_raw()
}

pub(crate) fn random() -> u64 {
    getrandom::u64().expect("the system supplies random numbers")
}

/// This process's umask. It is set for an instant, so call this before starting threads.
pub(crate) fn umask() -> u32 {
    let mask = rustix::process::umask(Mode::from_raw_mode(0o077));
    rustix::process::umask(mask);
    mask.bits() as _
}

/// Makes a directory that only this user can enter, or checks that it is one.
pub(crate) fn private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let found = fs::symlink_metadata(path)?;
    if !found.is_dir() || found.uid() != uid() {
        return Err(io::Error::other("it is not a directory of your own"));
    }
    if found.mode() & 0o077 != 0 {
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// Replaces a file so that no reader sees half of it. It is not synced: what must survive a power
/// cut is in the database.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let fresh = path.with_extension(format!("{}.new", std::process::id()));
    let mut options = fs::File::options();
    options.write(true).create(true).truncate(true).mode(0o600);
    let written = options.open(&fresh).and_then(|mut file| file.write_all(contents));
    written.and_then(|()| fs::rename(&fresh, path)).inspect_err(|_| _ = fs::remove_file(&fresh))
}

pub(crate) fn write_json(path: &Path, value: &impl serde::Serialize) -> io::Result<()> {
    replace_file(path, &serde_json::to_vec(value)?)
}

/// The value in a file, unless it is missing or damaged. Some editors start a file with a BOM.
pub(crate) fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(fs::read_to_string(path).ok()?.trim_start_matches('\u{feff}')).ok()
}

/// Whether another process holds a `flock` on the file.
pub(crate) fn is_flocked(path: &Path) -> bool {
    fs::File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// Cuts this process loose from whoever started it: its session, descriptors and directory.
/// Call it first, while the process owns no descriptor but the standard three.
pub(crate) fn become_service() {
    let _ = rustix::process::setsid();
    let _ = std::env::set_current_dir("/");
    rustix::process::umask(Mode::from_raw_mode(0o077));
    let names = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = names.filter_map(|name| name.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|&fd| fd > 2) {
        // SAFETY: these were inherited, so nothing in this process refers to them.
        unsafe { libc::close(fd) };
    }
    // An ignored SIGCHLD would lose exit statuses, and a limit on file size should be an error.
    // SAFETY: no handler is installed yet.
    unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
    os::name_process();
}

/// Forks a child that leads its own session and has `stdin`, and says whether this is the child.
/// The caller must have one thread, and no other child that it wants to wait for.
pub(crate) fn fork_service(stdin: std::os::fd::OwnedFd) -> io::Result<bool> {
    // SAFETY: with one thread, the child's copy of every lock and allocator is consistent.
    unsafe {
        // The system then collects the children itself.
        libc::signal(libc::SIGCHLD, libc::SIG_IGN);
        match libc::fork() {
            -1 => return Err(io::Error::last_os_error()),
            0 => libc::signal(libc::SIGCHLD, libc::SIG_DFL),
            _ => return Ok(false),
        };
    }
    let _ = rustix::process::setsid();
    let _ = rustix::stdio::dup2_stdin(stdin);
    Ok(true)
}

/// With any value, roost does without what only a recent Linux offers, as it must elsewhere.
pub const PORTABLE: &str = "ROOST_PORTABLE";

/// Signals that end or suspend a process unless it catches them, apart from those of a crash.
pub(crate) fn ending_signals() -> impl Iterator<Item = i32> {
    use libc::*;
    let common = [
        SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU,
        SIGXFSZ, SIGABRT, SIGTRAP, SIGSYS, SIGTSTP,
    ];
    common.into_iter().chain(os::own_ending_signals())
}

/// Lets those signals end this process again. tokio never gives up a signal that it has caught.
pub(crate) fn stop_catching_signals() {
    for signal in ending_signals() {
        // SAFETY: the default action runs no code of this process.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// Tells a file from any other that has had, or will have, its name.
pub(crate) fn file_identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|found| (found.dev(), found.ino()))
}

/// Takes standard input, so that it closes when the result is dropped.
pub(crate) fn take_stdin() -> io::Result<std::os::fd::OwnedFd> {
    let taken = rustix::stdio::stdin().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(fs::File::open("/dev/null")?)?;
    Ok(taken)
}

/// Points standard output at nothing, which tells a reader of it that we are ready.
pub(crate) fn close_stdout() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stdout(fs::File::options().write(true).open("/dev/null")?)?)
}

/// Runs a future on this thread. No part of roost needs more than one to drive its I/O.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> io::Result<T> {
    /// tokio's blocking threads take turns, so with more patience steady work would keep every
    /// thread of the largest burst, and the freed blocks that each holds.
    const KEEP_ALIVE: std::time::Duration = std::time::Duration::from_millis(2);
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().thread_keep_alive(KEEP_ALIVE).build()?;
    let result = runtime.block_on(future);
    runtime.shutdown_background();
    Ok(result)
}

/// The number of the device that a descriptor is open on.
pub(crate) fn device_of(fd: std::os::fd::BorrowedFd<'_>) -> Option<u64> {
    Some(fs::File::from(fd.try_clone_to_owned().ok()?).metadata().ok()?.rdev())
}

/// Sleeps until the deadline, or for ever with none.
pub(crate) async fn sleep_until(deadline: Option<std::time::Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

/// The program as it is installed now, which may be newer than the one running.
pub(crate) fn installed_program(state: &Path) -> io::Result<std::path::PathBuf> {
    let running = std::env::current_exe()?;
    let path = Path::new(running.to_string_lossy().trim_end_matches(" (deleted)")).to_owned();
    if is_executable(&path) { Ok(path) } else { own_program(state) }
}
