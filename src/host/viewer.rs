//! Attached terminals. The client hands over its terminal's descriptor, so a key and its echo
//! cross no process but this one.
//!
//! What is queued for a terminal is never dropped, and ends between two sequences. So the modes
//! that it is in are always known, and can be undone exactly.

use std::future::poll_fn;
use std::os::fd::AsFd;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::peers::FRAME;
use super::timers::Timer;
use super::{Host, READ_BYTES};
use crate::config::Key;
use crate::job::Size;
use crate::protocol::Wire;
use crate::protocol::host::{FromHost, Handover, Position, ReleaseReason, ToHost};
use crate::sys::Port;
use crate::terminal::keys::{Decoder, Mouse, TerminalInput};
use crate::terminal::{Answerer, Modes, Output};

/// With this much queued for every terminal, the worker waits, as it would for a real one.
const FULL: usize = 32 << 10;

/// A terminal this far behind another is left to catch up from the picture.
const FAR_BEHIND: usize = 1 << 20;

/// So is one that has taken nothing for this long.
const STALLED: Duration = Duration::from_millis(300);

/// How long a leaving terminal gets to take what restores it.
const LEAVE_PATIENCE: Duration = Duration::from_secs(2);

/// Past this much unread input, the rest of a paste waits in the user's terminal.
const MAX_UNREAD_INPUT: usize = 4 << 20;

enum Feed {
    /// It gets the worker's own bytes.
    Live,
    /// It is in these modes, and gets pictures: it stalled, or has another size than the job.
    Pictures {
        modes: Modes,
        stale: bool,
    },
    Leaving(ReleaseReason),
}

pub struct Viewer {
    wire: Wire,
    tty: Port,
    size: Size,
    feed: Feed,
    detach: Key,
    decoder: Decoder,
    /// What was typed after the detach key.
    unread: Vec<u8>,
    /// The last way to restore the terminal that the client was sent.
    undo: String,
    /// Whether the job's main screen has replaced the user's.
    shows_main: bool,
    heard: Instant,
    progressed: Instant,
}

impl Viewer {
    pub fn is_present(&self) -> bool {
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
            self.progressed = Instant::now();
        }
        self.tty.write(bytes);
    }

    fn part(mut self) {
        if let Feed::Leaving(why) = self.feed {
            let restored = self.tty.queued() == 0;
            drop(self.tty);
            self.wire.send(&FromHost::Released { why, restored, unread: self.unread });
        }
    }
}

impl Host {
    pub(super) fn attach(&mut self, mut wire: Wire, handover: Handover) {
        let Handover { size, detach, prologue, typed, profile } = handover;
        let begun =
            self.admitted || self.core.has_rested() || self.core.is_command() || self.has_picture();
        let ready = begun && !self.core.status().ending;
        let tty = wire.descriptor.take().and_then(|fd| Port::new(fd).ok());
        let is_own =
            |tty: &Port| crate::sys::device_of(tty.as_fd()) == Some(self.worker.pty.device);
        let Some(tty) = tty.filter(|tty| ready && !is_own(tty)) else {
            let why = if ready { ReleaseReason::Inside } else { ReleaseReason::NotNow };
            return wire.send(&FromHost::Released { why, restored: false, unread: Vec::new() });
        };
        let size = Size::new(size.cols, size.rows);
        self.core.terminal.profile = profile;
        self.resize(size);
        self.flush_screen();
        let (introduction, shows_main) =
            self.core.terminal.screen.introduce(self.history.end != Position::default());
        let feed = match self.core.terminal.is_mid_string() {
            true => Feed::Pictures { modes: self.core.terminal.screen.modes.clone(), stale: true },
            false => Feed::Live,
        };
        let (now, (decoder, unread, undo)) = (Instant::now(), Default::default());
        let mut viewer = Viewer {
            wire,
            tty,
            size,
            feed,
            detach,
            decoder,
            unread,
            undo,
            shows_main,
            heard: now,
            progressed: now,
        };
        let undo = self.core.terminal.screen.modes.undo();
        viewer.write((prologue + &introduction).as_bytes(), &undo);
        viewer.write(
            self.core.terminal.screen.complete(&self.history.tail(), shows_main).as_bytes(),
            &undo,
        );
        self.viewers.push(viewer);
        self.core.terminal.answerer = Answerer::Shared;
        self.core.type_early(&typed, self.worker.context());
    }

    fn resize(&mut self, size: Size) {
        if size == self.core.terminal.screen.size() {
            return;
        }
        // What is on its way was drawn for the old size.
        self.drain();
        let modes = self.core.terminal.screen.modes.clone();
        for viewer in self.viewers.iter_mut().filter(|v| v.is_live() && v.size != size) {
            viewer.feed = Feed::Pictures { modes: modes.clone(), stale: true };
        }
        self.core.resize(size, Instant::now());
        self.worker.pty.resize(size.cols, size.rows);
        self.timers.within(Timer::Frame, Duration::ZERO);
        self.picture_changed();
    }

    /// Gives the worker the leading terminal's size, or more room while the core needs that.
    pub(super) fn fit_window(&mut self) {
        let current = self.core.terminal.screen.size();
        let leader = self.viewers.last().filter(|viewer| viewer.is_present());
        let size = self.core.window(leader.map_or(current, |viewer| viewer.size));
        if size != current {
            self.resize(size);
            self.catch_viewers_up();
        }
    }

    /// Passes the worker's output on.
    pub(super) fn show(&mut self, output: &Output) {
        if self.viewers.is_empty() {
            return;
        }
        let modes = &self.core.terminal.screen.modes;
        let undo = modes.undo();
        for viewer in &mut self.viewers {
            match &mut viewer.feed {
                Feed::Live => {
                    viewer.write(&output.shown, &undo);
                    if viewer.tty.queued() > FAR_BEHIND {
                        viewer.feed = Feed::Pictures { modes: modes.clone(), stale: true };
                    } else if viewer.tty.queued() > FULL {
                        self.timers.within(Timer::Viewers, STALLED);
                    }
                }
                Feed::Pictures { stale, .. } => {
                    *stale = true;
                    if viewer.tty.queued() == 0 {
                        self.timers.within(Timer::Frame, FRAME);
                    }
                }
                Feed::Leaving(_) => {}
            }
        }
        let asked = self.viewers.iter_mut().rfind(|viewer| viewer.is_present());
        if let Some(viewer) = asked.filter(|viewer| viewer.tty.queued() < FAR_BEHIND) {
            viewer.tty.write(&output.relayed);
        }
    }

    pub(super) fn viewers_are_full(&self) -> bool {
        let mut live = self.viewers.iter().filter(|viewer| viewer.is_live()).peekable();
        live.peek().is_some() && live.all(|viewer| viewer.tty.queued() > FULL)
    }

    /// Sends a picture to each terminal that needs one and can take it.
    pub(super) fn catch_viewers_up(&mut self) {
        let joinable = !self.core.terminal.is_mid_string();
        let screen = &mut self.core.terminal.screen;
        for viewer in self.viewers.iter_mut().filter(|viewer| viewer.tty.queued() == 0) {
            let fits = viewer.size == screen.size() && joinable;
            let Feed::Pictures { modes, stale } = &viewer.feed else { continue };
            // It may have been left inside a long string.
            let mut picture = String::from("\x18");
            let (feed, undo) = if fits {
                picture += &screen.repaint(modes);
                (Feed::Live, screen.modes.undo())
            } else if *stale {
                let modes = screen.crop(modes, viewer.size, &mut picture);
                let undo = modes.undo();
                (Feed::Pictures { modes, stale: false }, undo)
            } else {
                continue;
            };
            viewer.feed = feed;
            viewer.write(picture.as_bytes(), &undo);
        }
    }

    /// Deals with terminals that have stopped: in a key, in taking output, or in leaving.
    pub(super) fn tend_viewers(&mut self) {
        let modes = self.core.terminal.screen.modes.clone();
        for viewer in &mut self.viewers {
            let waited = viewer.progressed.elapsed();
            if viewer.is_live() && viewer.tty.queued() > FULL {
                match STALLED.checked_sub(waited) {
                    Some(left) => self.timers.within(Timer::Viewers, left),
                    None => viewer.feed = Feed::Pictures { modes: modes.clone(), stale: true },
                }
            } else if !viewer.is_present() {
                self.timers.within(Timer::Viewers, LEAVE_PATIENCE.saturating_sub(waited));
            }
            if let Some(patience) = viewer.decoder.patience() {
                self.timers.within(Timer::Viewers, patience.saturating_sub(viewer.heard.elapsed()));
            }
        }
        let overdue = |v: &mut Viewer| !v.is_present() && v.progressed.elapsed() >= LEAVE_PATIENCE;
        self.viewers.extract_if(.., overdue).for_each(Viewer::part);
        let waited =
            |v: &Viewer| v.decoder.patience().is_some_and(|limit| v.heard.elapsed() >= limit);
        if let Some(index) = self.viewers.iter().position(waited) {
            self.keys(index, None);
        }
    }

    pub(super) fn poll_viewers(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let accepts_input = self.worker.pty.port.queued() < MAX_UNREAD_INPUT;
        for index in 0..self.viewers.len() {
            let viewer = &mut self.viewers[index];
            let flushed = viewer.tty.poll_flush(cx).is_ready();
            if flushed {
                viewer.progressed = Instant::now();
            }
            if !viewer.is_present() && viewer.tty.queued() == 0 {
                self.viewers.remove(index).part();
            } else if flushed {
                self.catch_viewers_up();
            } else if !viewer.is_present() {
                continue;
            } else if let Poll::Ready(message) = viewer.wire.poll_receive(cx) {
                self.hear(index, message);
            } else if !accepts_input || self.poll_keys(index, cx).is_pending() {
                continue;
            }
            return Poll::Ready(());
        }
        Poll::Pending
    }

    fn poll_keys(&mut self, index: usize, cx: &mut Context<'_>) -> Poll<()> {
        let mut buffer = [0; READ_BYTES];
        self.viewers[index].tty.poll_read(cx, &mut buffer).map(|count| match count {
            0 => self.leave(index, ReleaseReason::Detached),
            _ => self.keys(index, Some(&buffer[..count])),
        })
    }

    fn hear(&mut self, index: usize, message: Option<ToHost>) {
        match message {
            Some(ToHost::Resize(size)) => {
                let (leads, viewer) = (index + 1 == self.viewers.len(), &mut self.viewers[index]);
                viewer.size = Size::new(size.cols, size.rows);
                // The terminal has rewrapped or cut its own copy, and not as the model will.
                let modes = match std::mem::replace(&mut viewer.feed, Feed::Live) {
                    Feed::Pictures { modes, .. } => modes,
                    _ => self.core.terminal.screen.modes.clone(),
                };
                viewer.feed = Feed::Pictures { modes, stale: true };
                if leads {
                    self.resize(self.viewers[index].size);
                }
                self.catch_viewers_up();
            }
            Some(ToHost::Notice(bytes)) if !self.core.terminal.is_mid_string() => {
                self.viewers[index].tty.write(bytes.as_bytes());
            }
            Some(ToHost::Notice(_)) => {}
            _ => self.leave(index, ReleaseReason::Detached),
        }
    }

    /// Takes input from a terminal, or with `None` what its decoder has held for too long.
    fn keys(&mut self, index: usize, bytes: Option<&[u8]>) {
        let mut decoder = std::mem::take(&mut self.viewers[index].decoder);
        let (detach, leads) = (self.viewers[index].detach, index + 1 == self.viewers.len());
        let (mut unread, mut acted) = (None::<Vec<u8>>, false);
        let take = |input: TerminalInput, raw: &[u8]| match (input, &mut unread) {
            (TerminalInput::Release(key), _) if key == detach => {}
            (_, Some(unread)) => unread.extend_from_slice(raw),
            (TerminalInput::Key(key), _) if key == detach => unread = Some(Vec::new()),
            _ => {
                acted |= matches!(
                    input,
                    TerminalInput::Key(_)
                        | TerminalInput::PasteStart
                        | TerminalInput::Mouse(Mouse::Click, ..)
                );
                // The theme has changed, so the colours that the worker asks for next have too.
                if raw.starts_with(b"\x1b[?997;") {
                    self.core.terminal.answerer = Answerer::Terminal;
                }
                if leads
                    || acted
                    || matches!(
                        input,
                        TerminalInput::Pasted | TerminalInput::PasteEnd | TerminalInput::Release(_)
                    )
                {
                    self.core.user_input(input, raw, Instant::now());
                }
            }
        };
        match bytes {
            Some(bytes) => decoder.feed(bytes, take),
            None => decoder.give_up(take),
        }
        if let Some(patience) = decoder.patience() {
            self.timers.within(Timer::Viewers, patience);
        }
        (self.viewers[index].decoder, self.viewers[index].heard) = (decoder, Instant::now());
        let keys = self.core.take_keys();
        // The new size comes first, so that the worker acts on the key at that size.
        if acted && !leads && unread.is_none() {
            self.viewers[index..].rotate_left(1);
            self.follow_leader();
        }
        self.worker.pty.port.write(&keys);
        if let Some(unread) = unread {
            self.viewers[index].unread = unread;
            self.leave(index, ReleaseReason::Detached);
        }
    }

    fn follow_leader(&mut self) {
        let leader = self.viewers.last().filter(|viewer| viewer.is_present());
        self.core.terminal.answerer =
            if leader.is_some() { Answerer::Shared } else { Answerer::Alone };
        if let Some(size) = leader.map(|viewer| viewer.size) {
            self.resize(size);
            self.catch_viewers_up();
        }
    }

    fn leave(&mut self, index: usize, why: ReleaseReason) {
        let (screen, viewer) = (&mut self.core.terminal.screen, &mut self.viewers[index]);
        let alternate = match std::mem::replace(&mut viewer.feed, Feed::Leaving(why)) {
            Feed::Pictures { modes, .. } => modes.alternate,
            _ => screen.modes.alternate,
        };
        let aside =
            if alternate || !viewer.shows_main { String::new() } else { screen.step_aside() };
        viewer.tty.write((viewer.undo.clone() + &aside).as_bytes());
        (viewer.progressed, viewer.decoder) = (Instant::now(), Decoder::default());
        self.timers.within(Timer::Viewers, LEAVE_PATIENCE);
        self.viewers[..=index].rotate_right(1);
        if self.ended.is_none() {
            self.follow_leader();
        }
    }

    /// Gives every terminal back, now that the worker has ended.
    pub(super) async fn dismiss_viewers(&mut self) {
        self.catch_viewers_up();
        while let Some(index) = self.viewers.iter().position(Viewer::is_present) {
            self.leave(index, ReleaseReason::WorkerEnded);
        }
        while !self.viewers.is_empty() {
            poll_fn(|cx| self.poll_viewers(cx)).await;
        }
    }
}
