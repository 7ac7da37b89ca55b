//! The worker's process and its terminal.

use std::io;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use super::core::{CallContext, System};
use super::{GRACE, JOB_VARIABLE, mark};
use crate::agents::{self, Adapter, WorkerCommand};
use crate::config::untilde;
use crate::job::{JobId, Kind, Size};
use crate::protocol::host::Launch;
use crate::sys::process::{self, Process, Signal, TerminalWait, WORKER_MARK};
use crate::sys::{self, LineMode, Pty, Spawn};

pub(super) struct WorkerProcess {
    job: JobId,
    pty: Pty,
    /// False once the PTY reports its end, which can be before the worker's.
    is_pty_open: bool,
    process: Process,
    /// See [`mark`].
    mark: String,
    adapter: Option<&'static dyn Adapter>,
    /// How it was started.
    command: WorkerCommand,
}

impl WorkerProcess {
    /// Starts the worker, with the token that it signs its resume reports with.
    pub(super) fn spawn(launch: &Launch, token: &str) -> io::Result<Self> {
        let mark = mark(launch.job, launch.run);
        let mut env = launch.env.clone();
        env.insert("OSC7577_TOKEN".into(), token.into());
        env.entry("TERM".into()).or_insert("xterm-256color".into());
        env.insert("PWD".into(), launch.cwd.to_string_lossy().into());
        // A followed chat's worker may start its agent's daemon, which is not roost's to end.
        if launch.kind != Kind::Followed {
            env.insert(JOB_VARIABLE.into(), launch.job.to_string());
            env.insert(WORKER_MARK.into(), mark.clone());
            process::adopt_orphans();
        }
        let (pty, pid) = Pty::spawn(Spawn {
            argv: &launch.argv,
            env: &env,
            cwd: &launch.cwd,
            umask: launch.umask,
            limits: launch.limits,
            cols: launch.size.cols,
            rows: launch.size.rows,
        })?;
        Ok(Self {
            job: launch.job,
            pty,
            is_pty_open: true,
            process: Process::find(pid).unwrap_or(Process { pid, started: process::UNKNOWN_START }),
            mark,
            adapter: agents::adapter(&launch.kind),
            command: WorkerCommand { argv: launch.argv.clone(), cwd: launch.cwd.clone(), env },
        })
    }

    pub(super) fn process(&self) -> Process {
        self.process
    }

    /// See [`Adapter::advice_if_silent`].
    pub(super) fn advice_if_silent(&self) -> Option<String> {
        self.adapter?.advice_if_silent(&self.command)
    }

    /// The time, and this worker, for a call to the core.
    pub(super) fn context(&self) -> CallContext<'_> {
        let seconds = jiff::Timestamp::now().as_second();
        CallContext { now: Instant::now(), seconds, system: self }
    }

    /// Whether the descriptor is open on the worker's own terminal.
    pub(super) fn has_terminal(&self, fd: BorrowedFd<'_>) -> bool {
        sys::device_of(fd) == Some(self.pty.device)
    }

    pub(super) fn resize(&self, size: Size) {
        self.pty.resize(size.cols, size.rows);
    }

    pub(super) fn write(&mut self, keys: &[u8]) {
        self.pty.port.write(keys);
    }

    /// How many written bytes wait for room in the terminal.
    pub(super) fn queued(&self) -> usize {
        self.pty.port.queued()
    }

    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.pty.port.poll_flush(cx)
    }

    /// Reads output. It gives zero bytes once, at the PTY's end, and is never ready after that.
    pub(super) fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<usize> {
        if !self.is_pty_open {
            return Poll::Pending;
        }
        let count = ready!(self.pty.port.poll_read(cx, buffer));
        self.is_pty_open = count > 0;
        Poll::Ready(count)
    }

    pub(super) fn try_read(&self, buffer: &mut [u8]) -> Option<usize> {
        self.pty.port.try_read(buffer)
    }

    pub(super) fn ask_for_repaint(&self) {
        for info in process::descendants(std::process::id()) {
            info.process.signal(Signal::WINCH);
        }
    }

    /// Sends SIGTERM to the worker's process group, and to the foreground one too: a script acts
    /// on a signal only once the command that it waits for has ended.
    pub(super) fn terminate(&self) {
        let groups = [Some(self.process.pid), self.pty.foreground()];
        for info in process::descendants(std::process::id()) {
            if groups.contains(&Some(info.group)) {
                info.process.signal(Signal::TERM);
                info.process.signal(Signal::CONT);
            }
        }
    }

    pub(super) fn kill(&self) {
        self.process.signal(Signal::KILL);
    }

    /// Collects every child that has ended, and says how the worker ended if it is one of them.
    pub(super) fn collect_children(&self) -> Option<ExitStatus> {
        process::collect_children(self.process.pid)
    }

    /// Ends whatever the worker has left running.
    pub(super) fn terminate_descendants(&self) {
        for survivor in process::terminate_all(|| process::worker_processes(&self.mark), GRACE) {
            tracing::warn!("job {}: process {} cannot be ended", self.job, survivor.pid);
        }
    }
}

impl System for WorkerProcess {
    fn line_mode(&self) -> LineMode {
        self.pty.line_mode()
    }

    fn has_queued_input(&self) -> bool {
        self.pty.port.queued() > 0
    }

    fn has_unread_input(&self) -> bool {
        self.pty.has_unread_input()
    }

    fn terminal_wait(&self) -> TerminalWait {
        let foreground = self.pty.foreground();
        let descendants = process::descendants(std::process::id()).into_iter();
        let readers = descendants.filter(|info| Some(info.group) == foreground);
        let waits =
            readers.map(|info| process::waits_for_terminal(info.process.pid, self.pty.device));
        waits.max().unwrap_or(TerminalWait::No)
    }

    fn submit_key(&self) -> Result<String, String> {
        let Some(adapter) = self.adapter else { return Ok("\r".into()) };
        let real = agents::worker_environments(adapter, self.process.pid).into_iter().next();
        let mut command = self.command.clone();
        command.env = real.unwrap_or(command.env);
        adapter.submit_key(&command)
    }

    fn file_at(&self, path: &str) -> Option<PathBuf> {
        let home = self.command.env.get("HOME").map(PathBuf::from);
        Some(untilde(path, home.as_deref())).filter(|file| file.is_file())
    }
}
