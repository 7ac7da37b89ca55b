//! Other processes: who they are, what they wait for, and how to end them with their descendants.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::pin::Pin;
use std::process::ExitStatus;
use std::task::{Context, Poll};
use std::time::Duration;

use rustix::process::{Pid, WaitOptions, kill_process};
use serde::{Deserialize, Serialize};
use tokio::io::unix::AsyncFd;
use tokio::time::{Sleep, sleep};

use super::os;
pub(crate) use super::os::adopt_orphans;
pub use super::os::{arguments, info, waits_for_terminal};
pub use rustix::process::Signal;

/// In every worker's environment, so that its descendants can be found when their host is gone.
pub(crate) const WORKER_MARK: &str = "ROOST_WORKER";

/// The first arguments of a supervisor and of a host. Neither is ended as part of a worker.
pub const SUPERVISOR: &str = "__supervisor";
/// The first argument of a host, and of the fork server.
pub const HOST: &str = "__host";

/// One process, and no later one with the same pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    /// The system may give this number to another process later.
    pub pid: u32,
    pub(crate) started: u64,
}

/// Stands for a start time that the system withholds. With it, a reused pid goes unnoticed.
pub(crate) const UNKNOWN_START: u64 = 0;

/// What the system tells of a live process.
#[derive(Clone)]
pub struct ProcessInfo {
    /// Which process this is about.
    pub process: Process,
    /// The pid of its parent.
    pub parent: u32,
    pub(crate) group: u32,
    /// The short name of its program, as `ps` shows it.
    pub name: String,
}

/// How a process is waiting for a terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TerminalWait {
    /// It runs, or waits for something else.
    No,
    /// The system will not say, as for a setuid program.
    Unknown,
    /// Among other things, in `select` or the like.
    Polling,
    /// It is blocked in a read of the terminal.
    Reading,
}

pub(super) fn raw_pid(pid: u32) -> Option<Pid> {
    Pid::from_raw(pid.try_into().ok()?)
}

impl Process {
    /// The process that has this pid now.
    pub fn find(pid: u32) -> Option<Self> {
        info(pid).map(|info| info.process)
    }

    pub(crate) fn is_alive(self) -> bool {
        Self::find(self.pid) == Some(self)
    }

    /// Sends the signal, unless the process has ended.
    pub fn signal(self, signal: Signal) {
        if let Some(pid) = raw_pid(self.pid).filter(|_| self.is_alive()) {
            let _ = kill_process(pid, signal);
        }
    }
}

/// The environment that a process was started with. It is empty if it may not be looked at.
pub(crate) fn environment(pid: u32) -> BTreeMap<String, String> {
    let entries = os::variables(pid);
    let pairs = entries.iter().filter_map(|entry| entry.split_once('='));
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}

/// Whether the process was started with this `NAME=value` entry.
pub fn has_variable(pid: u32, entry: &str) -> bool {
    os::variables(pid).iter().any(|found| found == entry)
}

/// The pid that leads, or led, a process's session.
pub(crate) fn session(pid: u32) -> Option<u32> {
    let leader = rustix::process::getsid(Some(raw_pid(pid)?)).ok()?;
    Some(leader.as_raw_nonzero().get().unsigned_abs())
}

/// The live descendants of `pid`, nearest first, without roost's own services and theirs.
pub fn descendants(pid: u32) -> Vec<ProcessInfo> {
    let everyone = std::cell::LazyCell::new(|| all().collect::<Vec<_>>());
    let children = |pid| -> Vec<ProcessInfo> {
        match os::children(pid) {
            Some(pids) => pids.into_iter().filter_map(info).collect(),
            None => everyone.iter().filter(|info| info.parent == pid).cloned().collect(),
        }
    };
    let below = |pid| children(pid).into_iter().filter(is_not_service);
    let mut found: Vec<ProcessInfo> = below(pid).collect();
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(below(parent.process.pid));
        next += 1;
    }
    found
}

fn is_not_service(info: &ProcessInfo) -> bool {
    let arguments = arguments(info.process.pid);
    !matches!(&arguments[..], [name, role, ..] if name == "roost" && (role == SUPERVISOR || role == HOST))
}

/// Every live process of this machine.
pub fn all() -> impl Iterator<Item = ProcessInfo> {
    os::all_pids().into_iter().filter_map(info)
}

/// What is left of a worker whose processes may have lost their parents: itself, whatever carries its mark, and
/// their descendants.
pub(crate) fn find_marked(worker: Option<Process>, mark: &str) -> Vec<Process> {
    let entry = format!("{WORKER_MARK}={mark}");
    let marked = all().filter(|info| has_variable(info.process.pid, &entry));
    let marked = marked.filter(is_not_service).map(|info| info.process);
    let worker = worker.filter(|worker| worker.started != UNKNOWN_START && worker.is_alive());
    let mut found: Vec<_> = worker.into_iter().chain(marked).collect();
    let below = found.iter().flat_map(|root| descendants(root.pid)).collect::<Vec<_>>();
    found.extend(below.into_iter().map(|info| info.process));
    found
}

/// What is left of this process's worker.
pub(crate) fn worker_processes(mark: &str) -> Vec<Process> {
    let mut found: Vec<_> = descendants(std::process::id()).iter().map(|i| i.process).collect();
    if !os::adopts_orphans() {
        found.extend(find_marked(None, mark));
    }
    found
}

/// Ends all that `find` finds: with SIGTERM, and after `grace` with SIGKILL. Returns survivors.
pub fn terminate_all(find: impl Fn() -> Vec<Process>, grace: Duration) -> Vec<Process> {
    const STEP: Duration = Duration::from_millis(5);
    /// Each round also catches what was forked during the last.
    const KILL_ROUNDS: usize = 5;
    let mut left = find();
    for signal in [Signal::TERM].into_iter().chain([Signal::KILL; KILL_ROUNDS]) {
        if left.is_empty() {
            break;
        }
        for process in &left {
            process.signal(signal);
            process.signal(Signal::CONT);
        }
        let deadline = std::time::Instant::now() + grace;
        while left.iter().any(|left| left.is_alive()) && std::time::Instant::now() < deadline {
            std::thread::sleep(STEP);
        }
        left.retain(|process| process.is_alive());
        left.extend(find().into_iter().filter(|new| !left.contains(new)).collect::<Vec<_>>());
    }
    left
}

/// Collects every child that has ended. If `pid` is one, says how it ended.
pub(crate) fn collect_children(pid: u32) -> Option<ExitStatus> {
    let mut ended = None;
    while let Ok(Some((child, status))) = rustix::process::wait(WaitOptions::NOHANG) {
        if Some(child) == raw_pid(pid) {
            ended = Some(ExitStatus::from_raw(status.as_raw()));
        }
    }
    ended
}

/// Becomes ready when a process ends, whoever its parent is.
pub(crate) enum ExitWatch {
    /// The system makes this readable.
    Descriptor(AsyncFd<OwnedFd>),
    /// Linux before 5.3 tells only the parent, so the process is looked for at intervals.
    Polling(Process, Pin<Box<Sleep>>),
}

impl ExitWatch {
    /// It can be slow, as a late answer only delays the reaping of an idle worker.
    const POLL_EVERY: Duration = Duration::from_secs(2);

    pub(crate) fn new(process: Process) -> Self {
        let descriptor = os::exit_descriptor(process.pid);
        match descriptor.and_then(|fd| super::port::register(fd, tokio::io::Interest::READABLE)) {
            Ok(descriptor) => Self::Descriptor(descriptor),
            Err(_) => Self::Polling(process, Box::pin(sleep(Duration::ZERO))),
        }
    }

    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match self {
            Self::Descriptor(descriptor) => descriptor.poll_read_ready(cx).map(drop),
            Self::Polling(process, pause) => loop {
                std::task::ready!(pause.as_mut().poll(cx));
                if !process.is_alive() {
                    return Poll::Ready(());
                }
                pause.set(sleep(Self::POLL_EVERY));
            },
        }
    }
}
