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
use std::time::Duration;

use color_eyre::eyre::Result;
use tokio::time::timeout;

use crate::config::Paths;
use crate::job::JobId;
use crate::protocol::Wire;
use crate::protocol::host::FromHost;
use crate::sys;
use crate::sys::process::{self, Process, Signal};

/// How long the host's end of a new connection is kept open here. Until then, a host that dies is
/// not noticed.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(1);

/// Longer than a host waits for its job's lock.
const START_PATIENCE: Duration = Duration::from_secs(20);

/// A host that has been asked for.
pub(crate) struct NewHost {
    wire: Wire,
    /// macOS empties a socket that only a message in flight refers to.
    other_end: UnixStream,
}

impl NewHost {
    /// The connection and the host's pid, once it holds its job's lock. `None` if it has died.
    pub(crate) async fn greeting(self) -> Result<Option<(Wire, u32)>, String> {
        let Self { mut wire, other_end } = self;
        let mut greeting = timeout(HANDOVER_PATIENCE, wire.receive()).await;
        drop(other_end);
        if greeting.is_err() {
            greeting = timeout(START_PATIENCE, wire.receive()).await;
        }
        match greeting {
            Ok(Some(FromHost::Hello { pid, .. })) => Ok(Some((wire, pid))),
            Ok(_) => Ok(None),
            Err(_) => Err("its host process did not start in time".into()),
        }
    }
}

/// The supervisor's end. The process is started when it is first needed, and ends with this.
pub(crate) struct ForkServer {
    program: PathBuf,
    state: PathBuf,
    running: Option<ServerProcess>,
}

struct ServerProcess {
    requests: UnixStream,
    process: Option<Process>,
}

impl ServerProcess {
    /// Asks for a host for the job, with `link` as its connection to the supervisor.
    fn request(&self, job: JobId, link: &UnixStream) -> io::Result<()> {
        // Someone may have suspended it.
        if let Some(process) = self.process {
            process.signal(Signal::CONT);
        }
        sys::send_descriptor(&self.requests, &job.0.to_be_bytes(), link.as_fd())?;
        Ok(())
    }
}

impl ForkServer {
    pub(crate) fn new(state: &Path) -> io::Result<Self> {
        Ok(Self { program: sys::own_program(state)?, state: state.into(), running: None })
    }

    /// Has a host started for the job.
    pub(crate) fn start_host(&mut self, job: JobId) -> io::Result<NewHost> {
        let (ours, theirs) = UnixStream::pair()?;
        let was_sent =
            self.running.as_ref().is_some_and(|server| server.request(job, &theirs).is_ok());
        if !was_sent {
            self.running.insert(self.start()?).request(job, &theirs)?;
        }
        Ok(NewHost { wire: Wire::new(ours)?, other_end: theirs })
    }

    fn start(&self) -> io::Result<ServerProcess> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let mut command = Command::new(&self.program);
        command.arg0("roost").arg(process::HOST).arg(&self.state).env_clear();
        command.envs(std::env::var_os(sys::PORTABLE).map(|value| (sys::PORTABLE, value)));
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        // tokio collects a child that has been dropped.
        let child = tokio::process::Command::from(command).spawn()?;
        Ok(ServerProcess { requests: ours, process: child.id().and_then(Process::find) })
    }
}

/// Forks a host for each request on standard input. In a host, it returns when that has ended.
pub(crate) fn run(paths: &Paths) -> Result<()> {
    let mut id = [0; 4];
    loop {
        let mut link = None;
        let count = sys::receive_descriptor(io::stdin(), &mut id, &mut link)?;
        let Some(link) = link.filter(|_| count > 0) else { return Ok(()) };
        // If the fork fails, the supervisor sees the connection close.
        if sys::fork_service(link).is_ok_and(|is_child| is_child) {
            return super::service::run(&paths.job(JobId(u32::from_be_bytes(id))));
        }
    }
}
