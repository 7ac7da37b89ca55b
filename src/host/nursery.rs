//! Hosts are forked from one small process that does nothing else.
//!
//! A fork is several times faster than starting the program again, and its relocated pages stay
//! shared, which is a quarter of a host's memory.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use color_eyre::eyre::Result;

use crate::config::Paths;
use crate::job::JobId;
use crate::protocol::Wire;
use crate::sys::{self, process};

/// The supervisor's end. The process is started when it is first needed, and ends with this.
pub struct Nursery {
    program: PathBuf,
    state: PathBuf,
    requests: Option<UnixStream>,
}

impl Nursery {
    pub fn new(state: &Path) -> io::Result<Self> {
        Ok(Self { program: sys::own_program(state)?, state: state.into(), requests: None })
    }

    /// Has a host started for the job, and returns the connection to it.
    pub fn hatch(&mut self, job: JobId) -> io::Result<Wire> {
        let (ours, theirs) = UnixStream::pair()?;
        let ask = |requests: &UnixStream| {
            sys::send_descriptor(requests, &job.0.to_be_bytes(), theirs.as_fd())
        };
        if self.requests.as_ref().is_none_or(|requests| ask(requests).is_err()) {
            ask(self.requests.insert(self.start()?))?;
        }
        Wire::new(ours)
    }

    fn start(&self) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let mut command = Command::new(&self.program);
        command.arg0("roost").arg(process::HOST).arg(&self.state).env_clear();
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        // tokio collects a child that has been dropped.
        tokio::process::Command::from(command).spawn().map(|_| ours)
    }
}

/// Forks a host for each request on standard input. In a host, it returns when that has ended.
pub fn run(paths: &Paths) -> Result<()> {
    let mut id = [0; 4];
    loop {
        let mut link = None;
        let (1.., Some(link)) = (sys::receive_descriptor(io::stdin(), &mut id, &mut link)?, link)
        else {
            return Ok(());
        };
        // If the fork fails, the supervisor sees the connection close.
        if sys::fork_service(link).is_ok_and(|is_child| is_child) {
            return super::run(&paths.job(JobId(u32::from_be_bytes(id))));
        }
    }
}
