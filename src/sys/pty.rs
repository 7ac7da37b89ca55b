//! A pseudo-terminal and the worker in it.
//!
//! portable-pty opens and resizes it. The worker is spawned here, as portable-pty reports a failed
//! `exec` as success and runs in `$HOME` when the directory is missing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use portable_pty::{MasterPty, PtySize};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions};

use super::{Limits, Port};

/// What to run, and with what.
pub(crate) struct Spawn<'a> {
    pub(crate) argv: &'a [String],
    pub(crate) env: &'a BTreeMap<String, String>,
    pub(crate) cwd: &'a Path,
    pub(crate) umask: u32,
    pub(crate) limits: Option<Limits>,
    pub(crate) cols: u16,
    pub(crate) rows: u16,
}

/// How the terminal treats what is typed.
#[derive(Clone, Copy, Debug, Default)]
pub struct LineMode {
    pub(crate) canonical: bool,
    pub(crate) echo: bool,
}

pub(crate) struct Pty {
    master: Box<dyn MasterPty + Send>,
    pub(crate) port: Port,
    /// The device number of the worker's end.
    pub(crate) device: u64,
    /// Kept open, so that a worker that closes its end and opens `/dev/tty` later is still heard.
    slave: File,
}

fn pty_size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, pixel_width: 0, pixel_height: 0 }
}

impl Pty {
    /// Starts a worker as the leader of a new session, and returns its pid.
    pub(crate) fn spawn(spawn: Spawn<'_>) -> io::Result<(Self, u32)> {
        let no_pty = || io::Error::other("the system gave no usable terminal");
        let pair = portable_pty::native_pty_system().openpty(pty_size(spawn.cols, spawn.rows));
        let pair = pair.map_err(io::Error::other)?;
        let name = pair.master.tty_name().ok_or_else(no_pty)?;
        let slave =
            File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(name)?;
        let mut modes = termios::tcgetattr(&slave)?;
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;

        let (program, args) = spawn.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(spawn.env).current_dir(spawn.cwd);
        command.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave.try_clone()?);
        // SAFETY: the closure makes only async-signal-safe calls.
        unsafe {
            command.pre_exec(move || {
                for signal in 1..32 {
                    libc::signal(signal, libc::SIG_DFL);
                }
                libc::umask(spawn.umask as _);
                if let Some(limits) = &spawn.limits {
                    limits.apply();
                }
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
            });
        }
        // SAFETY: `pair.master` keeps the descriptor open for the length of this borrow.
        let fd = unsafe { BorrowedFd::borrow_raw(pair.master.as_raw_fd().ok_or_else(no_pty)?) };
        let fd: OwnedFd = fd.try_clone_to_owned()?;
        let port = Port::new(fd)?;
        let device = slave.metadata()?.rdev();
        // The host waits for every child itself, orphans included.
        let worker = command.spawn()?;
        Ok((Self { master: pair.master, port, device, slave }, worker.id()))
    }

    pub(crate) fn resize(&self, cols: u16, rows: u16) {
        let _ = self.master.resize(pty_size(cols, rows));
    }

    pub(crate) fn line_mode(&self) -> LineMode {
        termios::tcgetattr(&self.port).map_or_else(
            |_| LineMode::default(),
            |modes| LineMode {
                canonical: modes.local_modes.contains(LocalModes::ICANON),
                echo: modes.local_modes.contains(LocalModes::ECHO),
            },
        )
    }

    /// Whether the worker has yet to read something that was typed.
    pub(crate) fn has_unread_input(&self) -> bool {
        self.port.queued() > 0
            || rustix::io::ioctl_fionread(&self.slave).is_ok_and(|count| count > 0)
    }

    /// The process group that may read the terminal.
    pub(crate) fn foreground(&self) -> Option<u32> {
        self.master.process_group_leader().map(i32::unsigned_abs)
    }
}
