//! The user's own terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::termios;

use super::{os, wait_readable};

/// The size of the terminal on any of the standard descriptors, as (columns, rows).
pub(crate) fn terminal_size() -> Option<(u16, u16)> {
    let fds = [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()];
    let size = fds.into_iter().find_map(|fd| termios::tcgetwinsize(fd).ok())?;
    (size.ws_col > 0 && size.ws_row > 0).then_some((size.ws_col, size.ws_row))
}

/// The terminal on standard input and output.
#[derive(Clone)]
pub(crate) struct Tty {
    pub(crate) name: PathBuf,
}

impl Tty {
    pub(crate) fn current() -> Option<Self> {
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            return None;
        }
        let name = termios::ttyname(io::stdin(), Vec::new()).ok()?;
        Some(Self { name: name.into_string().ok()?.into() })
    }

    /// Opens it afresh, so that making the result non-blocking does not touch the shell's.
    pub(crate) fn open(&self) -> io::Result<OwnedFd> {
        let mut options = File::options();
        options.read(true).write(true).custom_flags(libc::O_NOCTTY);
        let opened = match options.open(&self.name) {
            // After `su`, the device belongs to the first user.
            Err(_) if os::DEV_TTY_IS_THE_DEVICE => options.open("/dev/tty"),
            opened => opened,
        };
        Ok(opened?.into())
    }

    /// Waits, without reading, until there is input that nobody has read.
    pub(crate) async fn input_arrives(&self) -> io::Result<()> {
        let watched = super::port::register(self.open()?, tokio::io::Interest::READABLE)?;
        watched.readable().await.map(drop)
    }

    pub(crate) fn has_unread_input(&self) -> bool {
        rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|count| count > 0)
    }

    pub(crate) fn discard_input(&self) {
        let _ = termios::tcflush(io::stdin(), termios::QueueSelector::IFlush);
    }

    /// Tells this login on the terminal from an earlier one on the same device.
    pub(crate) fn identity(&self) -> String {
        let session = rustix::process::getsid(None).map_or(0, |pid| pid.as_raw_pid());
        format!("{}:{session}", self.name.display())
    }

    /// Sends a query and collects input until `complete`. It does nothing in a background job or
    /// when keys are waiting, which it would swallow.
    pub(crate) fn ask(
        &self,
        query: &str,
        limit: Duration,
        complete: impl Fn(&[u8]) -> bool,
    ) -> Option<Vec<u8>> {
        if termios::tcgetpgrp(io::stdin()).ok()? != rustix::process::getpgrp() {
            return None;
        }
        let _raw = RawMode::enter().ok()?;
        let mut tty = File::from(self.open().ok()?);
        if rustix::io::ioctl_fionread(&tty).ok()? > 0 {
            return None;
        }
        tty.write_all(query.as_bytes()).ok()?;
        let deadline = Instant::now() + limit;
        let mut answer = Vec::new();
        while !complete(&answer) {
            let mut buffer = [0; 1024];
            match wait_readable(&tty, deadline).and_then(|()| tty.read(&mut buffer)).unwrap_or(0) {
                0 => break,
                count => answer.extend(&buffer[..count]),
            }
        }
        Some(answer)
    }
}

/// Raw mode, until dropped.
pub(crate) struct RawMode(());

impl RawMode {
    pub(crate) fn enter() -> io::Result<Self> {
        crossterm::terminal::enable_raw_mode().map(Self)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = crossterm::terminal::disable_raw_mode();
    }
}
