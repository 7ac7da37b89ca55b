//! [`Host`] owns the parts of a host, and passes what one of them reports on to the others.

use std::future::poll_fn;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use super::background::BackgroundWork;
use super::core::{Core, CoreEffect, Setup};
use super::files::{self, JobFiles};
use super::link::SupervisorLink;
use super::peers::{PeerRequest, Peers};
use super::signals::Signals;
use super::timers::{Timer, Timers};
use super::viewers::{ViewerEvent, Viewers};
use super::worker::WorkerProcess;
use super::{GRACE, READ_BYTES, mark};
use crate::agents;
use crate::config::JobPaths;
use crate::job::{Exit, Kind, Order, Run, Size};
use crate::protocol::Wire;
use crate::protocol::host::{FromHost, Handover, Launch, Picture, ReleaseReason, ToHost, VERSION};
use crate::sys::{self, Port};
use crate::terminal::{Answerer, reading};

/// How long nobody looks at a job before its host gives back the memory of its screen.
const COMPACT_AFTER: Duration = Duration::from_secs(1);

/// Past this much unread input, the rest of a paste waits in the user's terminal.
const MAX_UNREAD_INPUT: usize = 4 << 20;

/// Past this much, the core's keys are dropped: a worker may send queries and never read.
const MAX_UNREAD_KEYS: usize = 8 << 20;

/// An end this soon after a key is the user's doing. The slowest agent takes 5 s to quit.
const BY_USER: Duration = Duration::from_secs(8);

/// How long terminals, and then the supervisor, get to take the host's last bytes.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Host {
    run: Run,
    kind: Kind,
    core: Core,
    worker: WorkerProcess,
    background: BackgroundWork,
    files: JobFiles,
    link: SupervisorLink,
    peers: Peers,
    viewers: Viewers,
    timers: Timers,
    /// Whether a signal, and not an order, made the host end its worker.
    hung_up: bool,
    worker_exit: Option<ExitStatus>,
}

impl Host {
    /// Starts the worker.
    pub(super) fn start(launch: Launch, paths: &JobPaths, peers: Peers) -> io::Result<Self> {
        let token = format!("{:016x}{:016x}", sys::random(), sys::random());
        let _ = std::fs::remove_file(paths.exit());
        let worker = WorkerProcess::spawn(&launch, &token)?;
        let Launch { job, run, kind, size, profile, reports: expects_reports, .. } = launch;
        let mut files = JobFiles::open(paths.clone(), run, worker.process());
        if kind == Kind::Command {
            files.move_screen_to_history();
        }
        let pid = worker.process().pid;
        let setup = Setup {
            kind: kind.clone(),
            pid,
            size,
            profile,
            token,
            expects_reports,
            advice_if_silent: worker.advice_if_silent(),
        };
        Ok(Self {
            run,
            core: Core::new(setup, Instant::now()),
            worker,
            background: BackgroundWork::new(agents::adapter(&kind), pid, mark(job, run)),
            kind,
            files,
            link: SupervisorLink::default(),
            peers,
            viewers: Viewers::default(),
            timers: Timers::new(),
            hung_up: false,
            worker_exit: None,
        })
    }

    /// Serves the job until its worker has ended, and that has been recorded.
    pub(super) async fn run(&mut self, link: SupervisorLink, signals: &mut Signals) {
        self.link = link;
        loop {
            self.carry_out_effects();
            self.link.publish(self.core.status(), &mut self.timers);
            let is_unwatched = self.viewers.is_empty() && self.peers.is_empty();
            if is_unwatched && !self.core.terminal.screen.is_compact() {
                self.timers.within(Timer::Compact, COMPACT_AFTER);
            }
            if !self.files.is_saved() {
                self.timers.within(Timer::Disk, files::RETRY);
            }
            poll_fn(|cx| self.poll_step(cx, signals)).await;
            if let Some(status) = self.worker_exit {
                return self.finish(status).await;
            }
        }
    }

    /// Call it once the job's lock is given up: the supervisor takes the closed connection to
    /// mean that the job can be started again.
    pub(super) fn disconnect_supervisor(&mut self) {
        self.link.close();
    }

    /// See [`JobFiles::write_when_there_is_room`].
    pub(super) async fn write_when_there_is_room(&mut self) {
        self.files.write_when_there_is_room().await;
    }

    /// Deals with one thing that has happened. Output comes last, so a flood starves nothing.
    fn poll_step(&mut self, cx: &mut Context<'_>, signals: &mut Signals) -> Poll<()> {
        let accepts_input = self.worker.queued() < MAX_UNREAD_INPUT;
        if let Poll::Ready(timer) = self.timers.poll(cx) {
            self.handle_timer(timer);
        } else if let Poll::Ready(event) =
            self.viewers.poll(cx, accepts_input, &mut self.core, &mut self.timers)
        {
            self.handle_viewer(event);
        } else if let Poll::Ready(request) = self.peers.poll_request(cx) {
            if let Some(request) = request {
                self.handle_request(request);
            }
        } else if let Poll::Ready(order) = self.link.poll_order(cx) {
            if let Some(order) = order {
                self.handle_order(order);
            }
        } else if signals.poll_child(cx).is_ready() {
            self.worker_exit = self.worker.collect_children();
        } else if signals.poll_ending(cx).is_ready() {
            self.hung_up |= !self.core.status().ending;
            self.end_worker();
        } else if signals.poll_rebind(cx).is_ready() {
            self.peers.rebind();
        } else if self.background.poll_ended(cx).is_ready() {
            self.background.look();
        } else {
            return self.poll_worker(cx);
        }
        Poll::Ready(())
    }

    /// Writes to the worker if there is something to write, and otherwise reads from it.
    fn poll_worker(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.worker.poll_flush(cx).is_ready() {
            return Poll::Ready(());
        }
        if self.core.has_more_to_type() && self.worker.queued() == 0 {
            self.handle_timer(Timer::Core);
            return Poll::Ready(());
        }
        if self.viewers.are_full() {
            return Poll::Pending;
        }
        let mut buffer = [0; READ_BYTES];
        let count = ready!(self.worker.poll_read(cx, &mut buffer));
        self.handle_output(&buffer[..count]);
        Poll::Ready(())
    }

    fn handle_timer(&mut self, timer: Timer) {
        match timer {
            Timer::Core => {
                self.drain_output();
                self.core.tick(self.worker.context());
                self.save_history();
            }
            // The status is published after every step.
            Timer::Publish => {}
            Timer::Frame => self.send_pictures(),
            Timer::Viewers => {
                let event = self.viewers.handle_timeout(&mut self.core, &mut self.timers);
                self.handle_viewer(event);
            }
            Timer::FirstPicture => self.peers.announce_picture(&mut self.timers),
            Timer::Compact => {
                self.flush_screen();
                self.core.terminal.compact();
                sys::release_memory();
            }
            Timer::Disk => self.files.retry(),
            Timer::Kill => self.worker.kill(),
        }
    }

    fn handle_viewer(&mut self, event: ViewerEvent) {
        match event {
            ViewerEvent::Handled => {}
            ViewerEvent::Typed => self.worker.write(&self.core.take_keys()),
            ViewerEvent::TookLead => {
                // The new size comes first, so that the worker acts on the key at that size.
                let keys = self.core.take_keys();
                self.follow_leader();
                self.worker.write(&keys);
            }
            ViewerEvent::LeaderResized(size) => {
                self.resize(size);
                self.viewers.catch_up(&mut self.core.terminal);
            }
            ViewerEvent::Left => {
                self.worker.write(&self.core.take_keys());
                self.follow_leader();
            }
        }
    }

    fn handle_request(&mut self, PeerRequest { mut wire, message }: PeerRequest) {
        match message {
            ToHost::Supervise => {
                wire.send(&self.link.hello());
                self.peers.add(wire);
            }
            ToHost::Speaks(VERSION..) => {
                self.core.note_new_supervisor();
                self.link.replace(wire);
            }
            ToHost::AwaitPicture => {
                self.peers.add_waiter(wire, &mut self.timers);
                self.note_screen_change();
            }
            ToHost::Watch => {
                self.peers.add_watcher(wire);
                self.send_pictures();
            }
            ToHost::Attach(handover) => self.attach(wire, &handover),
            _ => {}
        }
    }

    fn handle_order(&mut self, order: Order) {
        self.drain_output();
        self.note_surroundings();
        self.core.obey(order, self.worker.context());
    }

    fn handle_output(&mut self, bytes: &[u8]) {
        let output = self.core.output(bytes, self.worker.context());
        self.viewers.show(&output, &self.core.terminal.screen.modes, &mut self.timers);
        self.send_keys();
        self.save_history();
        self.note_screen_change();
    }

    /// Reads what the worker has already written, so that the next decision is based on it.
    fn drain_output(&mut self) {
        /// More than a PTY holds. Without a limit, a worker that never pauses would keep us here.
        const MAX_READS: usize = 32;
        let mut buffer = [0; READ_BYTES];
        for _ in 0..MAX_READS {
            let Some(count) = self.worker.try_read(&mut buffer) else { break };
            self.handle_output(&buffer[..count]);
        }
    }

    fn send_keys(&mut self) {
        let keys = self.core.take_keys();
        if self.worker.queued() < MAX_UNREAD_KEYS {
            self.worker.write(&keys);
        }
    }

    /// Does what the core has asked for since the last step.
    fn carry_out_effects(&mut self) {
        self.note_surroundings();
        self.fit_window();
        self.send_keys();
        for effect in self.core.take_effects() {
            match effect {
                CoreEffect::SaveScreen => self.save_screen(),
                CoreEffect::NoteHelpers => self.background.note_helpers(),
                CoreEffect::FindWork => self.background.look(),
                CoreEffect::AskForRepaint => self.worker.ask_for_repaint(),
                CoreEffect::EndWorker => self.end_worker(),
            }
        }
        self.note_surroundings();
        self.timers.set(Timer::Core, self.core.deadline());
    }

    fn note_surroundings(&mut self) {
        let attached = self.viewers.is_anyone_attached();
        self.core.note_surroundings(attached, self.background.name(), Instant::now());
    }

    fn attach(&mut self, mut wire: Wire, handover: &Handover) {
        let has_begun = self.peers.has_announced_picture()
            || self.core.has_rested()
            || self.core.is_command()
            || self.core.has_picture();
        let is_ready = has_begun && !self.core.status().ending;
        let tty = wire.descriptor.take().and_then(|fd| Port::new(fd).ok());
        let Some(tty) = tty.filter(|tty| is_ready && !self.worker.has_terminal(tty.as_fd())) else {
            let why = if is_ready { ReleaseReason::Inside } else { ReleaseReason::NotNow };
            return wire.send(&FromHost::Released { why, restored: false, unread: Vec::new() });
        };
        self.core.terminal.profile = handover.profile.clone();
        self.resize(Size::new(handover.size.cols, handover.size.rows));
        self.flush_screen();
        self.viewers.add(wire, tty, handover, &mut self.core.terminal, self.files.history());
        self.core.terminal.answerer = Answerer::Shared;
        self.core.type_early(&handover.typed, self.worker.context());
    }

    /// Lets the leading terminal, if there is one, answer queries and set the job's size.
    fn follow_leader(&mut self) {
        let Some(size) = self.viewers.leader_size() else {
            self.core.terminal.answerer = Answerer::Alone;
            return;
        };
        self.core.terminal.answerer = Answerer::Shared;
        self.resize(size);
        self.viewers.catch_up(&mut self.core.terminal);
    }

    /// Gives the worker the leading terminal's size, or more room while the core needs that.
    fn fit_window(&mut self) {
        let current = self.core.terminal.screen.size();
        let size = self.core.window(self.viewers.leader_size().unwrap_or(current));
        if size != current {
            self.resize(size);
            self.viewers.catch_up(&mut self.core.terminal);
        }
    }

    fn resize(&mut self, size: Size) {
        if size == self.core.terminal.screen.size() {
            return;
        }
        // Output that is already on its way was drawn for the old size.
        self.drain_output();
        self.viewers.note_job_size(size, &self.core.terminal.screen.modes);
        self.core.resize(size, Instant::now());
        self.worker.resize(size);
        self.timers.within(Timer::Frame, Duration::ZERO);
        self.note_screen_change();
    }

    fn note_screen_change(&mut self) {
        self.peers.note_screen_change(&mut self.timers);
        if self.peers.has_waiters() && self.core.has_picture() {
            self.peers.announce_picture(&mut self.timers);
        }
    }

    /// Brings up to date those that do not get the worker's own bytes.
    fn send_pictures(&mut self) {
        self.viewers.catch_up(&mut self.core.terminal);
        if !self.peers.has_stale_watchers() {
            return;
        }
        self.flush_screen();
        let screen = &mut self.core.terminal.screen;
        let finished = if screen.modes.alternate { 0 } else { screen.finished_lines() };
        let history = self.files.history().end();
        let picture = Picture { text: screen.picture(), finished, history };
        self.peers.send_picture(picture, &mut self.timers);
    }

    fn save_history(&mut self) {
        self.files.append_history(&self.core.terminal.screen.take_history());
    }

    /// Brings the screen model and the history file up to date with all the output so far.
    fn flush_screen(&mut self) {
        self.core.terminal.screen.flush();
        self.save_history();
    }

    /// Keeps the last screen that the user would have seen.
    fn save_screen(&mut self) {
        let is_agent = self.kind != Kind::Command || self.core.status().resume.is_some();
        // What an agent prints as it quits, or as a wake fails, must not replace its conversation.
        let is_starting = !self.core.has_rested() && !self.core.is_command();
        if is_agent && (self.core.status().ending || is_starting && self.files.has_screen()) {
            return;
        }
        self.flush_screen();
        let has_drawn_its_ui = is_agent && self.core.has_rested();
        let screen = &mut self.core.terminal.screen;
        let picture = match screen.left_behind() {
            Some(alternate) if has_drawn_its_ui => alternate.into(),
            _ => screen.picture(),
        };
        self.files.save_screen(picture);
    }

    fn end_worker(&mut self) {
        if self.core.status().ending {
            return;
        }
        self.save_screen();
        self.core.note_ending();
        self.timers.within(Timer::Kill, GRACE);
        self.worker.terminate();
    }

    /// Lets everyone go, ends what the worker has left running, and records how it ended.
    async fn finish(&mut self, status: ExitStatus) {
        self.drain_output();
        self.flush_screen();
        self.save_screen();
        self.note_surroundings();
        if status.success() {
            self.core.believe_report(self.worker.context());
        }
        self.core.note_exit();
        let exit = self.exit_record(status);
        self.peers.close_all();
        let released = self.viewers.release_all(&mut self.core, &mut self.timers);
        let _ = tokio::time::timeout(FLUSH_PATIENCE, released).await;
        // A command that exits by itself means to leave running whatever it leaves.
        let is_finished_command = self.kind == Kind::Command
            && status.code().is_some()
            && !self.core.status().ending
            && self.core.status().resume.is_none();
        if self.kind != Kind::Followed && !is_finished_command {
            self.worker.terminate_descendants();
        }
        self.worker.collect_children();
        self.files.save_exit(exit.clone());
        self.link.send_exit(exit, FLUSH_PATIENCE).await;
    }

    fn exit_record(&mut self, status: ExitStatus) -> Exit {
        let screen = &mut self.core.terminal.screen;
        // An agent's full-screen interface says nothing of why it ended.
        let last_line = if screen.modes.alternate && self.kind != Kind::Command {
            None
        } else {
            reading::last_line(&screen.rows(), !status.success())
        };
        let mut exit = Exit {
            run: self.run,
            boot: sys::boot_id(),
            code: status.code(),
            signal: status.signal(),
            by_user: self.core.last_key().is_some_and(|at| at.elapsed() < BY_USER),
            hung_up: self.hung_up,
            last_line,
            status: self.core.status().clone(),
        };
        self.link.hide_secrets(&mut exit.status);
        exit
    }
}
