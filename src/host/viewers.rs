//! Attached terminals. The client hands over its terminal's descriptor, so a key and its echo
//! cross no process but this one.
//!
//! What is queued for a terminal is never dropped, and ends between two sequences. So the modes
//! that it is in are always known, and can be undone exactly.

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::core::Core;
use super::history::HistoryFile;
use super::timers::{Timer, Timers};
use super::{FRAME, READ_BYTES};
use crate::config::Key;
use crate::job::Size;
use crate::protocol::Wire;
use crate::protocol::host::{FromHost, Handover, Position, ReleaseReason, ToHost};
use crate::sys::Port;
use crate::terminal::keys::{Decoder, Mouse, TerminalInput};
use crate::terminal::{Answerer, Introduction, Modes, Output, Screen, Terminal};

/// With this much queued for every terminal, the worker waits, as it would for a real one.
const FULL: usize = 32 << 10;

/// A terminal this far behind another is left to catch up from the picture.
const FAR_BEHIND: usize = 1 << 20;

/// So is one that has taken nothing for this long.
const STALLED: Duration = Duration::from_millis(300);

/// How long a leaving terminal gets to take what restores it.
const LEAVE_PATIENCE: Duration = Duration::from_secs(2);

/// What a terminal is sent.
enum Feed {
    /// The worker's own bytes.
    Live,
    /// Pictures, as it has stalled or has another size than the job.
    Pictures {
        /// The modes that it was left in.
        modes: Modes,
        /// Whether the screen has changed since its last picture.
        stale: bool,
    },
    /// Only what restores it.
    Leaving(ReleaseReason),
}

impl Feed {
    /// For a terminal that is in these modes, and needs a picture.
    fn stale(modes: &Modes) -> Self {
        Self::Pictures { modes: modes.clone(), stale: true }
    }
}

/// What a terminal has done, as far as that concerns the host's other parts.
pub(super) enum ViewerEvent {
    /// Nothing is left to do.
    Handled,
    /// Its input has gone to the core.
    Typed,
    /// The same, and that has made it the leader.
    TookLead,
    /// The leader's window has this size now.
    LeaderResized(Size),
    /// It has detached, perhaps after some input.
    Left,
}

struct Viewer {
    wire: Wire,
    tty: Port,
    size: Size,
    feed: Feed,
    detach: Key,
    next_job: Option<Key>,
    decoder: Decoder,
    /// What was typed after the detach key.
    unread: Vec<u8>,
    /// The last way to restore the terminal that the client was sent.
    undo: String,
    /// Whether the job's main screen has replaced the user's.
    shows_main: bool,
    last_input: Instant,
    /// When it last took some of its output, or had none to take.
    last_progress: Instant,
}

impl Viewer {
    fn is_present(&self) -> bool {
        !matches!(self.feed, Feed::Leaving(_))
    }

    fn is_live(&self) -> bool {
        matches!(self.feed, Feed::Live)
    }

    /// Writes bytes that leave the terminal in the modes that `undo` ends.
    fn write(&mut self, bytes: &[u8], undo: &str) {
        if self.undo != undo {
            self.undo = undo.into();
            self.wire.send(&FromHost::Undo(undo.into()));
        }
        if self.tty.queued() == 0 {
            self.last_progress = Instant::now();
        }
        self.tty.write(bytes);
    }

    /// Closes the terminal, and then tells its client.
    fn release(mut self) {
        if let Feed::Leaving(why) = self.feed {
            let restored = self.tty.queued() == 0;
            drop(self.tty);
            self.wire.send(&FromHost::Released { why, restored, unread: self.unread });
        }
    }
}

/// Every attached terminal. The last is the leader: it typed last, and gives the job its size.
#[derive(Default)]
pub(super) struct Viewers {
    viewers: Vec<Viewer>,
}

impl Viewers {
    /// Whether there is none, not even one that is leaving.
    pub(super) fn is_empty(&self) -> bool {
        self.viewers.is_empty()
    }

    pub(super) fn is_anyone_attached(&self) -> bool {
        self.viewers.iter().any(Viewer::is_present)
    }

    pub(super) fn leader_size(&self) -> Option<Size> {
        self.viewers.last().filter(|viewer| viewer.is_present()).map(|viewer| viewer.size)
    }

    /// Whether the worker should wait, as no terminal that gets its output has room for more.
    pub(super) fn are_full(&self) -> bool {
        let mut live = self.viewers.iter().filter(|viewer| viewer.is_live()).peekable();
        live.peek().is_some() && live.all(|viewer| viewer.tty.queued() > FULL)
    }

    /// Makes a terminal the leader, and sends it the history and the screen. The job must have
    /// its size already.
    pub(super) fn add(
        &mut self,
        wire: Wire,
        tty: Port,
        handover: &Handover,
        terminal: &mut Terminal,
        history: &HistoryFile,
    ) {
        let feed =
            if terminal.is_mid_string() { Feed::stale(&terminal.screen.modes) } else { Feed::Live };
        let screen = &mut terminal.screen;
        let Introduction { bytes, shows_main } =
            screen.introduce(history.end() != Position::default());
        let mut viewer = Viewer {
            wire,
            tty,
            size: screen.size(),
            feed,
            detach: handover.detach,
            next_job: handover.next_job,
            decoder: Decoder::default(),
            unread: Vec::new(),
            undo: String::new(),
            shows_main,
            last_input: Instant::now(),
            last_progress: Instant::now(),
        };
        let undo = screen.modes.undo();
        viewer.write((handover.prologue.clone() + &bytes).as_bytes(), &undo);
        viewer.write(screen.complete(&history.tail(), shows_main).as_bytes(), &undo);
        self.viewers.push(viewer);
    }

    /// Switches the terminals that do not have the job's new size over to pictures.
    pub(super) fn note_job_size(&mut self, size: Size, modes: &Modes) {
        for viewer in &mut self.viewers {
            if viewer.is_live() && viewer.size != size {
                viewer.feed = Feed::stale(modes);
            }
        }
    }

    /// Passes on output of the worker, which has left the screen in these modes.
    pub(super) fn show(&mut self, output: &Output, modes: &Modes, timers: &mut Timers) {
        if self.viewers.is_empty() {
            return;
        }
        let undo = modes.undo();
        for viewer in &mut self.viewers {
            match &mut viewer.feed {
                Feed::Live => {
                    viewer.write(&output.shown, &undo);
                    if viewer.tty.queued() > FAR_BEHIND {
                        viewer.feed = Feed::stale(modes);
                    } else if viewer.tty.queued() > FULL {
                        timers.within(Timer::Viewers, STALLED);
                    }
                }
                Feed::Pictures { stale, .. } => {
                    *stale = true;
                    if viewer.tty.queued() == 0 {
                        timers.within(Timer::Frame, FRAME);
                    }
                }
                Feed::Leaving(_) => {}
            }
        }
        if let Some(leader) = self.viewers.iter_mut().rfind(|viewer| viewer.is_present())
            && leader.tty.queued() < FAR_BEHIND
        {
            leader.tty.write(&output.relayed);
        }
    }

    /// Sends a picture to each terminal that needs one and can take it.
    pub(super) fn catch_up(&mut self, terminal: &mut Terminal) {
        let can_join = !terminal.is_mid_string();
        let screen = &mut terminal.screen;
        for viewer in self.viewers.iter_mut().filter(|viewer| viewer.tty.queued() == 0) {
            let Feed::Pictures { modes, stale } = &viewer.feed else { continue };
            // CAN ends a long string that the terminal may have been left inside.
            let mut picture = String::from("\x18");
            if can_join && viewer.size == screen.size() {
                picture += &screen.repaint(modes);
                viewer.feed = Feed::Live;
                viewer.write(picture.as_bytes(), &screen.modes.undo());
            } else if *stale {
                let modes = screen.crop(modes, viewer.size, &mut picture);
                viewer.write(picture.as_bytes(), &modes.undo());
                viewer.feed = Feed::Pictures { modes, stale: false };
            }
        }
    }

    /// Deals with terminals that have stopped: in a key, in taking output, or in leaving.
    pub(super) fn handle_timeout(&mut self, core: &mut Core, timers: &mut Timers) -> ViewerEvent {
        for viewer in &mut self.viewers {
            let waited = viewer.last_progress.elapsed();
            if viewer.is_live() && viewer.tty.queued() > FULL {
                match STALLED.checked_sub(waited) {
                    Some(left) => timers.within(Timer::Viewers, left),
                    None => viewer.feed = Feed::stale(&core.terminal.screen.modes),
                }
            } else if !viewer.is_present() {
                timers.within(Timer::Viewers, LEAVE_PATIENCE.saturating_sub(waited));
            }
            if let Some(patience) = viewer.decoder.patience() {
                timers.within(Timer::Viewers, patience.saturating_sub(viewer.last_input.elapsed()));
            }
        }
        let is_overdue = |viewer: &mut Viewer| {
            !viewer.is_present() && viewer.last_progress.elapsed() >= LEAVE_PATIENCE
        };
        for viewer in self.viewers.extract_if(.., is_overdue) {
            viewer.release();
        }
        let has_unfinished_key = |viewer: &Viewer| {
            viewer.decoder.patience().is_some_and(|limit| viewer.last_input.elapsed() >= limit)
        };
        match self.viewers.iter().position(has_unfinished_key) {
            Some(index) => self.handle_input(index, None, core, timers),
            None => ViewerEvent::Handled,
        }
    }

    /// Deals with one thing that a terminal or its client has done. Keys are read only if
    /// `accepts_input`.
    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        accepts_input: bool,
        core: &mut Core,
        timers: &mut Timers,
    ) -> Poll<ViewerEvent> {
        for index in 0..self.viewers.len() {
            let viewer = &mut self.viewers[index];
            let has_flushed = viewer.tty.poll_flush(cx).is_ready();
            if has_flushed {
                viewer.last_progress = Instant::now();
            }
            if !viewer.is_present() && viewer.tty.queued() == 0 {
                self.viewers.remove(index).release();
                return Poll::Ready(ViewerEvent::Handled);
            }
            if has_flushed {
                self.catch_up(&mut core.terminal);
                return Poll::Ready(ViewerEvent::Handled);
            }
            if !viewer.is_present() {
                continue;
            }
            if let Poll::Ready(message) = viewer.wire.poll_receive(cx) {
                let event = self.handle_message(index, message, &mut core.terminal, timers);
                return Poll::Ready(event);
            }
            let mut buffer = [0; READ_BYTES];
            if accepts_input && let Poll::Ready(count) = viewer.tty.poll_read(cx, &mut buffer) {
                return Poll::Ready(if count == 0 {
                    self.detach(index, &mut core.terminal.screen, timers)
                } else {
                    self.handle_input(index, Some(&buffer[..count]), core, timers)
                });
            }
        }
        Poll::Pending
    }

    /// Gives every terminal back, now that the worker has ended.
    pub(super) async fn release_all(&mut self, core: &mut Core, timers: &mut Timers) {
        self.catch_up(&mut core.terminal);
        while let Some(index) = self.viewers.iter().position(Viewer::is_present) {
            self.restore(index, ReleaseReason::WorkerEnded, &mut core.terminal.screen, timers);
        }
        while !self.viewers.is_empty() {
            poll_fn(|cx| self.poll(cx, false, core, timers)).await;
        }
    }

    fn is_leader(&self, index: usize) -> bool {
        index + 1 == self.viewers.len()
    }

    fn handle_message(
        &mut self,
        index: usize,
        message: Option<ToHost>,
        terminal: &mut Terminal,
        timers: &mut Timers,
    ) -> ViewerEvent {
        let viewer = &mut self.viewers[index];
        match message {
            Some(ToHost::Resize(size)) => {
                let size = Size::new(size.cols, size.rows);
                viewer.size = size;
                // The terminal has rewrapped or cut its own copy, and not as the model will.
                viewer.feed = match &viewer.feed {
                    Feed::Pictures { modes, .. } => Feed::stale(modes),
                    _ => Feed::stale(&terminal.screen.modes),
                };
                if self.is_leader(index) {
                    return ViewerEvent::LeaderResized(size);
                }
                self.catch_up(terminal);
                ViewerEvent::Handled
            }
            Some(ToHost::Notice(bytes)) => {
                if !terminal.is_mid_string() {
                    viewer.tty.write(bytes.as_bytes());
                }
                ViewerEvent::Handled
            }
            _ => self.detach(index, &mut terminal.screen, timers),
        }
    }

    /// Takes input from a terminal, or with `None` what its decoder has held for too long.
    fn handle_input(
        &mut self,
        index: usize,
        bytes: Option<&[u8]>,
        core: &mut Core,
        timers: &mut Timers,
    ) -> ViewerEvent {
        use TerminalInput as Input;
        let is_leader = self.is_leader(index);
        let viewer = &mut self.viewers[index];
        let mut has_detached = false;
        let mut has_acted = false;
        let take = |input: Input, raw: &[u8]| {
            if input == Input::Release(viewer.detach) {
                return;
            }
            if has_detached {
                return viewer.unread.extend_from_slice(raw);
            }
            if input == Input::Key(viewer.detach) {
                has_detached = true;
                return;
            }
            if viewer.next_job.is_some_and(|key| input == Input::Key(key)) {
                has_detached = true;
                return viewer.unread.extend_from_slice(raw);
            }
            has_acted |= matches!(
                input,
                Input::Key(_) | Input::PasteStart | Input::Mouse { kind: Mouse::Click, .. }
            );
            // The theme has changed, so the colours that the worker asks for next have too.
            if raw.starts_with(b"\x1b[?997;") {
                core.terminal.answerer = Answerer::Terminal;
            }
            let ends_an_act = matches!(input, Input::Pasted | Input::PasteEnd | Input::Release(_));
            if is_leader || has_acted || ends_an_act {
                core.user_input(input, raw, Instant::now());
            }
        };
        match bytes {
            Some(bytes) => viewer.decoder.feed(bytes, take),
            None => viewer.decoder.give_up(take),
        }
        if let Some(patience) = viewer.decoder.patience() {
            timers.within(Timer::Viewers, patience);
        }
        viewer.last_input = Instant::now();
        if has_detached {
            self.detach(index, &mut core.terminal.screen, timers)
        } else if has_acted && !is_leader {
            self.viewers[index..].rotate_left(1);
            ViewerEvent::TookLead
        } else {
            ViewerEvent::Typed
        }
    }

    fn detach(&mut self, index: usize, screen: &mut Screen, timers: &mut Timers) -> ViewerEvent {
        self.restore(index, ReleaseReason::Detached, screen, timers);
        ViewerEvent::Left
    }

    /// Queues what restores a terminal. It is released once it has taken that.
    fn restore(
        &mut self,
        index: usize,
        why: ReleaseReason,
        screen: &mut Screen,
        timers: &mut Timers,
    ) {
        let viewer = &mut self.viewers[index];
        let is_on_alternate = match &viewer.feed {
            Feed::Pictures { modes, .. } => modes.alternate,
            _ => screen.modes.alternate,
        };
        let mut bytes = viewer.undo.clone();
        if viewer.shows_main && !is_on_alternate {
            bytes += &screen.move_below_text();
        }
        viewer.tty.write(bytes.as_bytes());
        viewer.feed = Feed::Leaving(why);
        viewer.last_progress = Instant::now();
        viewer.decoder = Decoder::default();
        timers.within(Timer::Viewers, LEAVE_PATIENCE);
        // It goes to the front, so that the one that typed before it leads.
        self.viewers[..=index].rotate_right(1);
    }
}
