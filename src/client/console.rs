//! The user's terminal while roost has it. However roost leaves, dropping this gives it back.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use color_eyre::eyre::{OptionExt, Result, WrapErr};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::config::{Key, Paths};
use crate::job::{MAX_TEXT_BYTES, Size};
use crate::sys::{self, Port, RawMode, Tty};
use crate::terminal::keys::{Decoder, Mouse, TerminalInput};
use crate::terminal::{Modes, Probe, Profile, Remembered};

/// How long a terminal gets to say what its colours are. A slow SSH link takes 200 ms.
const PROBE_PATIENCE: Duration = Duration::from_millis(600);

const PUSH_TITLE: &str = "\x1b[22;2t";
const POP_TITLE: &str = "\x1b[23;2t";

/// Something that happened at the user's terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ConsoleEvent {
    Key(Key),
    /// Cut one byte past the limit for a text, so that a longer one can be refused.
    Paste(String),
    Mouse {
        kind: Mouse,
        col: u16,
        row: u16,
    },
    Focus(bool),
    Resized(Size),
    Profile(Profile),
    /// A signal to end, or the terminal has gone.
    Hangup,
}

pub(crate) struct Console {
    pub(super) tty: Tty,
    paths: Paths,
    /// `None` while someone else reads the terminal.
    port: Option<Port>,
    raw: Option<RawMode>,
    modes: Modes,
    /// What undoes the modes that a host has set.
    pub(super) host_undo: Option<String>,
    pub(crate) profile: Profile,
    decoder: Decoder,
    last_read: Instant,
    probe: Probe,
    /// When the terminal was asked about itself, if it has yet to answer.
    asked: Option<Instant>,
    paste: Vec<u8>,
    pending: VecDeque<ConsoleEvent>,
    resizes: Signal,
    endings: Vec<Signal>,
}

pub(crate) fn size() -> Size {
    sys::terminal_size().map_or_else(Size::default, |(cols, rows)| Size::new(cols, rows))
}

/// Learns the colours of the user's terminal, once for each login on it, for agents to ask about.
pub(crate) fn learn_terminal(paths: &Paths) {
    let Some(tty) = Tty::current() else { return };
    let known = sys::read_json::<Remembered>(&paths.terminal()).unwrap_or_default();
    if known.terminal == tty.identity() {
        return;
    }
    let read = |answer: &[u8]| {
        let mut probe = Probe::default();
        let mut profile = None;
        Decoder::default().feed(answer, |_, raw| profile = probe.take(raw).or(profile.take()));
        profile
    };
    if let Some(answer) = tty.ask(&Probe::query(), PROBE_PATIENCE, |answer| read(answer).is_some())
    {
        remember(paths, &tty, read(&answer).unwrap_or(known.profile));
    }
}

fn remember(paths: &Paths, tty: &Tty, profile: Profile) {
    let _ = sys::write_json(&paths.terminal(), &Remembered { terminal: tty.identity(), profile });
}

fn endings() -> io::Result<Vec<Signal>> {
    sys::ending_signals().map(|number| signal(SignalKind::from_raw(number))).collect()
}

impl Console {
    pub(crate) fn open(paths: &Paths, needed_by: &str) -> Result<Self> {
        let tty = Tty::current().ok_or_eyre(format!(
            "{needed_by} needs a terminal; scripts can use `roost list` and `roost logs`"
        ))?;
        let unusable = || {
            format!("cannot open {}; after `su`, run roost in tmux or `script`", tty.name.display())
        };
        tty.open().wrap_err_with(unusable)?;
        let resizes = signal(SignalKind::window_change())?;
        let endings = endings()?;
        let console = Self {
            tty,
            paths: paths.clone(),
            port: None,
            raw: Some(RawMode::enter()?),
            modes: Modes::default(),
            host_undo: None,
            profile: sys::read_json::<Remembered>(&paths.terminal()).unwrap_or_default().profile,
            decoder: Decoder::default(),
            last_read: Instant::now(),
            probe: Probe::default(),
            asked: None,
            paste: Vec::new(),
            pending: VecDeque::new(),
            resizes,
            endings,
        };
        console.write(PUSH_TITLE);
        Ok(console)
    }

    /// A terminal that has gone shows as a hangup when it is next read.
    pub(crate) fn write(&self, text: &str) {
        let mut out = io::stdout().lock();
        let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
    }

    /// The bytes that put the terminal in these modes, which it is from now on taken to be in.
    pub(crate) fn switch(&mut self, modes: Modes) -> String {
        let mut bytes = String::new();
        self.modes.change(&modes, &mut bytes);
        self.modes = modes;
        bytes
    }

    pub(super) fn modes(&self) -> &Modes {
        &self.modes
    }

    /// Asks the terminal about itself. The answer comes as [`ConsoleEvent::Profile`].
    pub(crate) fn ask_profile(&mut self) {
        self.asked = Some(Instant::now());
        self.write(&Probe::query());
    }

    /// Waits for that answer, which must not be left for a shell or a job to read as keys.
    pub(crate) async fn await_profile(&mut self) {
        let Some(asked) = self.asked else { return };
        let answered = poll_fn(|cx| {
            while self.asked.is_some() && std::task::ready!(self.poll_read(cx)) {}
            Poll::Ready(())
        });
        let _ = tokio::time::timeout_at((asked + PROBE_PATIENCE).into(), answered).await;
        self.asked = None;
    }

    /// Stops reading, and gives a descriptor for someone else to read with.
    pub(super) fn lend(&mut self) -> io::Result<OwnedFd> {
        self.port = None;
        self.tty.open()
    }

    /// Runs a program that wants the terminal as the user's shell has it.
    pub(crate) async fn run(
        &mut self,
        command: &mut tokio::process::Command,
    ) -> io::Result<std::process::ExitStatus> {
        self.await_profile().await;
        let modes = self.modes.clone();
        let leave = self.switch(Modes::default());
        self.write(&format!("{leave}\x1b[?25h"));
        self.port = None;
        self.raw = None;
        let status = command.status().await;
        // A Ctrl+C that was meant for the program reached roost too. New listeners forget it.
        self.endings = endings()?;
        self.raw = Some(RawMode::enter()?);
        let enter = self.switch(modes);
        self.write(&enter);
        status
    }

    /// Takes bytes as if they had just been read.
    pub(super) fn unread(&mut self, bytes: &[u8]) {
        self.decode(Some(bytes));
    }

    /// Takes what has been read and not yet asked for.
    pub(crate) fn take_pending(&mut self) -> Option<ConsoleEvent> {
        self.pending.pop_front()
    }

    fn decode(&mut self, bytes: Option<&[u8]>) {
        self.last_read = Instant::now();
        let take = |input, raw: &[u8]| {
            self.pending.extend(match input {
                TerminalInput::Key(key) => Some(ConsoleEvent::Key(key)),
                TerminalInput::Mouse { kind, col, row } => {
                    Some(ConsoleEvent::Mouse { kind, col, row })
                }
                TerminalInput::Focus(focused) => Some(ConsoleEvent::Focus(focused)),
                TerminalInput::Pasted => {
                    self.paste.extend(raw.iter().take(MAX_TEXT_BYTES + 1 - self.paste.len()));
                    None
                }
                TerminalInput::PasteEnd => {
                    let paste = std::mem::take(&mut self.paste);
                    Some(ConsoleEvent::Paste(String::from_utf8_lossy(&paste).into_owned()))
                }
                TerminalInput::Other => self.probe.take(raw).map(|profile| {
                    self.profile = profile.clone();
                    self.asked = None;
                    remember(&self.paths, &self.tty, profile.clone());
                    ConsoleEvent::Profile(profile)
                }),
                TerminalInput::PasteStart | TerminalInput::Release(_) => None,
            });
        };
        match bytes {
            Some(bytes) => self.decoder.feed(bytes, take),
            None => self.decoder.give_up(take),
        }
    }

    /// Reads once, and says whether the terminal is still there.
    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        self.port = self.port.take().or_else(|| self.tty.open().and_then(Port::new).ok());
        let mut buffer = [0; 4096];
        let count =
            self.port.as_ref().map_or(Poll::Ready(0), |port| port.poll_read(cx, &mut buffer));
        count.map(|count| {
            self.decode(Some(&buffer[..count]));
            count > 0
        })
    }

    fn poll_signal(&mut self, cx: &mut Context<'_>) -> Poll<ConsoleEvent> {
        if self.endings.iter_mut().any(|signal| signal.poll_recv(cx).is_ready()) {
            return Poll::Ready(ConsoleEvent::Hangup);
        }
        self.resizes.poll_recv(cx).map(|_| ConsoleEvent::Resized(size()))
    }

    /// Waits for a resize or a hangup, without reading the terminal.
    pub(super) async fn signal(&mut self) -> ConsoleEvent {
        poll_fn(|cx| self.poll_signal(cx)).await
    }

    /// Waits for anything. It can be cancelled without loss.
    pub(crate) async fn next(&mut self) -> ConsoleEvent {
        loop {
            if let Some(event) = self.pending.pop_front() {
                return event;
            }
            let deadline = self.decoder.patience().map(|patience| self.last_read + patience);
            let input = poll_fn(|cx| match self.poll_signal(cx) {
                Poll::Ready(event) => Poll::Ready(Some(event)),
                Poll::Pending => {
                    self.poll_read(cx).map(|there| (!there).then_some(ConsoleEvent::Hangup))
                }
            });
            tokio::select! {
                biased;
                event = input => self.pending.extend(event),
                () = sys::sleep_until(deadline) => self.decode(None),
            }
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        let own = (self.modes != Modes::default()).then(|| self.modes.undo());
        let undo = self.host_undo.take().or(own).unwrap_or_default();
        self.write(&(undo + POP_TITLE));
    }
}
