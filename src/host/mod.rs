//! A host: one small process that holds one worker's PTY, and outlives the supervisor.
//!
//! It is one task, which drives the [`core`]. It alone sees the worker's newest output and the
//! user's keys, so neither can come between "is typing safe now?" and the typing. Its lock on the
//! job's folder, never a pid, says that the job is alive.

mod background;
pub mod core;
mod end;
pub mod fork_server;
mod history;
pub mod leftovers;
mod peers;
mod timers;
mod unsaved;
mod viewer;
mod worker;

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use color_eyre::eyre::{OptionExt, Result};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::Sleep;

use self::background::BackgroundWork;
use self::core::{Core, CoreEffect, HEARTBEAT, Setup};
pub use self::end::GRACE;
use self::history::HistoryFile;
use self::peers::Peer;
use self::timers::{Timer, Timers};
use self::unsaved::Unsaved;
use self::viewer::Viewer;
use self::worker::WorkerProcess;
use crate::agents::{self, WorkerCommand};
use crate::config::JobPaths;
use crate::job::{Env, JobId, Kind, Run, Status};
use crate::protocol::host::{FromHost, Launch, ToHost, VERSION};
use crate::protocol::{Listener, Wire};
use crate::sys::process::{self, Process, WORKER_MARK};
use crate::sys::{self, Lock, Pty, Spawn};
use crate::terminal::CLEARED;

/// The most that one read of a PTY gives.
const READ_BYTES: usize = 4096;

/// How long nobody looks at a job before its host gives back the memory of its screen.
const COMPACT_AFTER: Duration = Duration::from_secs(1);

/// How long a host waits for a predecessor that is on its way out.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// How long a host whose socket was removed gets to bind it again.
const REBIND_PATIENCE: Duration = Duration::from_secs(2);

/// In a worker's environment, with its job's id.
pub const JOB_VARIABLE: &str = "ROOST_JOB";

pub const NOT_RESPONDING: &str = "its host process does not respond; `roost stop` ends it";

/// Connects to a job's host, if it has one.
pub async fn connect(folder: &JobPaths) -> Option<Wire> {
    let deadline = Instant::now() + REBIND_PATIENCE;
    while Lock::continue_holder(&folder.lock()) && Instant::now() < deadline {
        if let Ok(wire) = Wire::connect(&folder.socket) {
            return Some(wire);
        }
        Lock::request_rebind(&folder.lock());
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    None
}

/// What marks the processes of one run of one job.
pub fn mark(job: JobId, run: Run) -> String {
    format!("{job}.{}", run.0)
}

/// Runs a host. Standard input is its connection to the supervisor that started it.
fn run(paths: &JobPaths) -> Result<()> {
    std::fs::create_dir_all(&paths.dir)?;
    let deadline = Instant::now() + LOCK_PATIENCE;
    let lock = loop {
        match Lock::try_take(&paths.lock())? {
            None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(2)),
            lock => break lock.ok_or_eyre("another host holds this job")?,
        }
    };
    sys::block_on(async {
        let mut signals = Signals::new()?;
        let host = serve(paths, &mut signals).await;
        let _ = std::fs::remove_file(&paths.socket);
        drop(lock);
        if let Some(mut host) = host? {
            host.link = None;
            tokio::select! {
                () = host.write_when_there_is_room() => {}
                () = poll_fn(|cx| signals.poll_ending(cx)) => {}
            }
        }
        Ok(())
    })?
}

/// Returns the host once its worker has ended, if one was started.
async fn serve(paths: &JobPaths, signals: &mut Signals) -> Result<Option<Box<Host>>> {
    let listener = Listener::bind(&paths.socket)?;
    let mut link = Wire::new(sys::take_stdin()?)?;
    // The worker starts only if the supervisor is still there once the lock is held. Otherwise
    // its successor may have found the job dead, and started another.
    let pid = std::process::id();
    link.send(&FromHost::Hello { version: VERSION, pid, secrets: Env::new() });
    let Some(ToHost::Launch(launch)) = link.receive().await else { return Ok(None) };
    let program = launch.argv.first().cloned().unwrap_or_default();
    let mut host = match Host::start(*launch, paths.clone(), listener) {
        Ok(host) => Box::new(host),
        Err(error) => {
            link.send(&FromHost::LaunchFailed(format!("cannot start `{program}`: {error}")));
            link.flush().await;
            return Ok(None);
        }
    };
    host.link = Some(link);
    let mut sleep = pin!(tokio::time::sleep(Duration::ZERO));
    let (code, signal) = loop {
        host.carry_out();
        host.publish();
        if host.viewers.is_empty()
            && host.peers.is_empty()
            && !host.core.terminal.screen.is_compact()
        {
            host.timers.within(Timer::Compact, COMPACT_AFTER);
        }
        if !host.is_saved() {
            host.timers.within(Timer::Disk, unsaved::RETRY);
        }
        poll_fn(|cx| host.poll_step(cx, signals, sleep.as_mut())).await;
        if let Some(ended) = host.ended {
            break ended;
        }
    };
    host.finish(code, signal).await;
    Ok(Some(host))
}

struct Signals {
    child: Signal,
    rebind: Signal,
    endings: [Signal; 3],
}

impl Signals {
    fn new() -> std::io::Result<Self> {
        let [a, b, c] = [SignalKind::terminate(), SignalKind::hangup(), SignalKind::interrupt()];
        Ok(Self {
            child: signal(SignalKind::child())?,
            rebind: signal(SignalKind::from_raw(sys::REBIND_SIGNAL))?,
            endings: [signal(a)?, signal(b)?, signal(c)?],
        })
    }

    fn poll_ending(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let has_come = self.endings.iter_mut().any(|signal| signal.poll_recv(cx).is_ready());
        if has_come { Poll::Ready(()) } else { Poll::Pending }
    }
}

struct Host {
    job: JobId,
    run: Run,
    kind: Kind,
    secrets: Env,
    paths: JobPaths,
    listener: Listener,
    worker: WorkerProcess,
    /// False once the PTY reports its end, which can be before the worker's.
    pty_open: bool,
    core: Core,
    history: HistoryFile,
    unsaved: Unsaved,
    timers: Timers,
    background: BackgroundWork,
    /// The supervisor, and the status that it last got.
    link: Option<Wire>,
    told: Option<Status>,
    peers: Vec<Peer>,
    /// Attached terminals. The last one typed last, and gives the job its size.
    viewers: Vec<Viewer>,
    /// Whether anyone has been told that there is a picture to attach to.
    admitted: bool,
    hung_up: bool,
    ended: Option<(Option<i32>, Option<i32>)>,
}

impl Host {
    fn start(launch: Launch, paths: JobPaths, listener: Listener) -> std::io::Result<Self> {
        let Launch { job, run, kind, argv, cwd, mut env, secrets, umask, size, .. } = launch;
        let token = format!("{:016x}{:016x}", sys::random(), sys::random());
        env.insert("OSC7577_TOKEN".into(), token.clone());
        env.entry("TERM".into()).or_insert("xterm-256color".into());
        env.insert("PWD".into(), cwd.to_string_lossy().into());
        // What `claude attach` starts, such as Claude Code's daemon, is not roost's to end.
        if kind != Kind::Followed {
            env.insert(JOB_VARIABLE.into(), job.to_string());
            env.insert(WORKER_MARK.into(), mark(job, run));
            process::adopt_orphans();
        }
        let _ = std::fs::remove_file(paths.exit());
        let spawn = Spawn { argv: &argv, env: &env, cwd: &cwd, umask, limits: launch.limits };
        let (pty, pid) = Pty::spawn(spawn, (size.cols, size.rows))?;
        let process =
            Process::find(pid).unwrap_or(Process { pid, started: process::UNKNOWN_START });
        let _ = sys::write_json(&paths.worker(), &(sys::boot_id(), process));

        let mut history = HistoryFile::open(paths.clone());
        if kind == Kind::Command
            && let Ok(last_run) = std::fs::read_to_string(paths.screen())
        {
            history.append(&(last_run + CLEARED));
            let _ = std::fs::remove_file(paths.screen());
        }
        let adapter = agents::adapter(&kind);
        let (profile, expects_reports) = (launch.profile, launch.reports);
        let setup = Setup { kind: kind.clone(), pid, size, profile, token, expects_reports };
        Ok(Self {
            job,
            run,
            kind,
            secrets,
            paths,
            listener,
            worker: WorkerProcess {
                pty,
                process,
                adapter,
                command: WorkerCommand { argv, cwd, env },
            },
            pty_open: true,
            core: Core::new(setup, Instant::now()),
            history,
            unsaved: Unsaved::default(),
            timers: Timers::default(),
            background: BackgroundWork::new(adapter, pid, mark(job, run)),
            link: None,
            told: None,
            peers: Vec::new(),
            viewers: Vec::new(),
            admitted: false,
            hung_up: false,
            ended: None,
        })
    }

    /// Deals with one thing that has happened. Output comes last, so a flood starves nothing.
    fn poll_step(
        &mut self,
        cx: &mut Context<'_>,
        signals: &mut Signals,
        mut sleep: Pin<&mut Sleep>,
    ) -> Poll<()> {
        let mut due = None;
        if let Some((at, timer)) = self.timers.next() {
            if sleep.deadline().into_std() != at {
                sleep.as_mut().reset(at.into());
            }
            due = sleep.as_mut().poll(cx).is_ready().then_some(timer);
        } else if !sleep.is_elapsed() {
            // A cancelled timer would still wake the process.
            sleep.set(tokio::time::sleep(Duration::MAX));
        }
        if let Some(timer) = due {
            self.timers.cancel(timer);
            self.fire(timer);
        } else if self.poll_viewers(cx).is_ready() || self.poll_peers(cx).is_ready() {
        } else if let Some(Poll::Ready(message)) = self.link.as_mut().map(|l| l.poll_receive(cx)) {
            match message {
                Some(ToHost::Order(order)) => {
                    self.drain();
                    self.note_surroundings();
                    self.core.obey(order, self.worker.context());
                }
                _ => self.link = None,
            }
        } else if signals.child.poll_recv(cx).is_ready() {
            self.ended = process::reap_children(self.worker.process.pid);
        } else if signals.poll_ending(cx).is_ready() {
            self.hung_up |= !self.core.status().ending;
            self.end_worker();
        } else if signals.rebind.poll_recv(cx).is_ready() {
            if Wire::dial(&self.paths.socket).is_err()
                && let Ok(listener) = Listener::bind(&self.paths.socket)
            {
                self.listener = listener;
            }
        } else if self.background.poll_ended(cx).is_ready() {
            self.background.look();
        } else if self.worker.pty.port.poll_flush(cx).is_ready() {
        } else if self.core.has_more_to_type() && self.worker.pty.port.queued() == 0 {
            self.fire(Timer::Core);
        } else {
            return self.poll_output(cx);
        }
        Poll::Ready(())
    }

    fn poll_output(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if !self.pty_open || self.viewers_are_full() {
            return Poll::Pending;
        }
        let mut buffer = [0; READ_BYTES];
        self.worker.pty.port.poll_read(cx, &mut buffer).map(|count| {
            self.pty_open = count > 0;
            self.output(&buffer[..count]);
        })
    }

    /// Takes in what the worker has already written, so that a decision rests on its newest word.
    fn drain(&mut self) {
        /// More than a PTY holds, so that a worker in full flood cannot keep us here.
        const MAX_READS: usize = 32;
        let mut buffer = [0; READ_BYTES];
        for _ in 0..MAX_READS {
            let Some(count) = self.worker.pty.port.try_read(&mut buffer) else { break };
            self.output(&buffer[..count]);
        }
    }

    fn output(&mut self, bytes: &[u8]) {
        let output = self.core.output(bytes, self.worker.context());
        self.show(&output);
        self.send_keys();
        self.history.append(&self.core.terminal.screen.take_history());
        self.picture_changed();
    }

    fn send_keys(&mut self) {
        /// A worker that asks and never reads gets no more than this.
        const MAX_UNREAD: usize = 8 << 20;
        let keys = self.core.take_keys();
        if self.worker.pty.port.queued() < MAX_UNREAD {
            self.worker.pty.port.write(&keys);
        }
    }

    /// Does what the core has asked for since the last step.
    fn carry_out(&mut self) {
        self.note_surroundings();
        self.fit_window();
        self.send_keys();
        for effect in self.core.take_effects() {
            match effect {
                CoreEffect::SaveScreen => self.save_screen(),
                CoreEffect::NoteHelpers => self.background.note_helpers(),
                CoreEffect::FindWork => self.background.look(),
                CoreEffect::AskForRepaint => {
                    let descendants = process::descendants(std::process::id());
                    descendants.iter().for_each(|info| info.process.signal(process::Signal::WINCH));
                }
                CoreEffect::EndWorker => self.end_worker(),
            }
        }
        self.note_surroundings();
        self.timers.set(Timer::Core, self.core.deadline());
    }

    /// Brings the model and the history file up to date with all the output so far.
    fn flush_screen(&mut self) {
        self.core.terminal.screen.flush();
        self.history.append(&self.core.terminal.screen.take_history());
    }

    fn fire(&mut self, timer: Timer) {
        match timer {
            Timer::Core => {
                self.drain();
                self.core.tick(self.worker.context());
                self.history.append(&self.core.terminal.screen.take_history());
            }
            Timer::Publish => {}
            Timer::Frame => self.send_frames(),
            Timer::Viewers => self.tend_viewers(),
            Timer::FirstPicture => self.admit_waiting(),
            Timer::Compact => {
                self.flush_screen();
                self.core.terminal.compact();
                sys::release_memory();
            }
            Timer::Disk => self.write_unsaved(),
            Timer::Kill => self.worker.process.signal(process::Signal::KILL),
        }
    }

    fn note_surroundings(&mut self) {
        let attached = self.viewers.iter().any(Viewer::is_present);
        self.core.note_surroundings(attached, self.background.name(), Instant::now());
    }

    /// Tells the supervisor of any change. One that is slow to read gets only the latest.
    fn publish(&mut self) {
        let status = self.core.status();
        let Some(link) = self.link.as_mut().filter(|_| self.told.as_ref() != Some(status)) else {
            return;
        };
        if link.queued() > 0 {
            return self.timers.within(Timer::Publish, HEARTBEAT);
        }
        link.send(&FromHost::Status(Box::new(status.clone())));
        self.told = Some(status.clone());
    }
}
