//! Opening a job: wake it under its last screen if need be, then hand the terminal to its host.

use std::fmt::Write;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use color_eyre::eyre::{Result, bail, eyre};
use crossterm::event::KeyCode;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::spawn_blocking;
use unicode_width::UnicodeWidthStr;

use super::Client;
use super::console::{self, Console, ConsoleEvent};
use crate::config::{JobPaths, Key, Paths};
use crate::host::{JOB_VARIABLE, NOT_RESPONDING, connect};
use crate::job::{Ability, Row, RowState, WorkerPresence, text};
use crate::lifecycle::JobAction;
use crate::protocol::Wire;
use crate::protocol::host::{FromHost, Handover, ReleaseReason, ToHost};
use crate::sys::{self, Lock, Tty};
use crate::terminal::{CURSOR, Modes, PASTE, plain};

/// How long a host gets to give the terminal back after a signal.
const DETACH_PATIENCE: Duration = Duration::from_secs(1);

/// How long keys may lie unread before the host is asked whether it is still there.
const UNREAD_PATIENCE: Duration = Duration::from_secs(1);

/// How long it gets to answer.
const ANSWER_PATIENCE: Duration = Duration::from_secs(4);

/// Long enough to notice a banner and read it.
const BANNER_TIME: Duration = Duration::from_secs(5);

/// Why an attachment ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum AttachOutcome {
    Detached,
    WorkerEnded,
    /// roost itself has been told to end.
    Hangup,
}

/// One stay of the user's terminal in a job, from the request to open it until the user is back.
pub(crate) struct Attachment<'a> {
    pub(crate) console: &'a mut Console,
    pub(crate) paths: &'a Paths,
    pub(crate) row: &'a Row,
    pub(crate) detach: Key,
    /// It detaches too, and is then read by the caller.
    pub(crate) next_job: Option<Key>,
    /// [`JobAction::Open`], or [`JobAction::Reopen`] if the user has asked twice.
    pub(crate) action: JobAction,
    pub(crate) notices: UnboundedReceiver<Notice>,
}

/// Something to put on the terminal while a job has it.
pub(crate) enum Notice {
    /// Bytes that leave the screen as it is, such as a notification.
    Unseen(String),
    /// A line to show over the screen's top right corner, for a few seconds.
    Banner(String),
}

/// The bytes that draw a banner, and put the cursor and its colours back.
fn banner(line: &str) -> String {
    let cols = usize::from(console::size().cols);
    let line = text::fit(&format!(" {} ", text::line(line)), cols.saturating_sub(1));
    format!("\x1b7\x1b[1;{}H\x1b[0;7m{line}\x1b[m\x1b8", cols - line.width())
}

/// Returns once the host has stopped reading the terminal, as then it cannot see the detach key.
async fn host_freezes(tty: &Tty, folder: &JobPaths) {
    while tty.input_arrives().await.is_ok() {
        tokio::time::sleep(UNREAD_PATIENCE).await;
        if !tty.has_unread_input() {
            continue;
        }
        let Some(mut wire) = connect(folder).await else { continue };
        wire.send(&ToHost::Watch);
        if tokio::time::timeout(ANSWER_PATIENCE, wire.receive::<FromHost>()).await.is_err() {
            return;
        }
    }
    std::future::pending().await
}

impl Attachment<'_> {
    pub(crate) async fn run(mut self) -> Result<AttachOutcome> {
        let folder = self.paths.job(self.row.id);
        let mut typed = String::new();
        if std::env::var(JOB_VARIABLE).is_ok_and(|job| job == self.row.id.to_string()) {
            bail!("a job cannot be attached from inside itself");
        }
        if self.row.worker == WorkerPresence::Live
            && self.action == JobAction::Open
            && let Some(wire) = connect(&folder).await
            && let Some(outcome) = self.hand_over(wire, &mut typed).await?
        {
            return Ok(outcome);
        }
        if self.action == JobAction::Open && !self.row.can(Ability::Reply) {
            return Ok(AttachOutcome::WorkerEnded);
        }
        let mut bar = format!("Session is starting… · esc or {} leaves", self.detach);
        self.show_snapshot(&bar);
        let mut waking =
            std::pin::pin!(wake(self.paths.clone(), self.row.clone(), self.action.clone()));
        let mut failure = None;
        loop {
            tokio::select! {
                woken = &mut waking, if failure.is_none() => match woken {
                    Ok(None) => return Ok(AttachOutcome::WorkerEnded),
                    Ok(Some(wire)) => {
                        let outcome = self.hand_over(wire, &mut typed).await?;
                        return Ok(outcome.unwrap_or(AttachOutcome::WorkerEnded));
                    }
                    Err(error) => {
                        bar = format!("✗ {error:#} · press a key");
                        failure = Some(error);
                        self.show_snapshot(&bar);
                    }
                },
                event = self.console.next() => {
                    if matches!(event, ConsoleEvent::Key(_)) && let Some(error) = failure.take() {
                        return Err(error);
                    }
                    if matches!(event, ConsoleEvent::Resized(_)) {
                        self.show_snapshot(&bar);
                    }
                    if let Some(outcome) = self.type_ahead(event, &mut typed) {
                        return Ok(outcome);
                    }
                }
                Some(notice) = self.notices.recv() => match notice {
                    Notice::Unseen(bytes) => self.console.write(&bytes),
                    Notice::Banner(_) => {}
                },
            }
        }
    }

    /// Keeps text that is typed before the job has the terminal. An Enter could do harm there.
    fn type_ahead(&self, event: ConsoleEvent, typed: &mut String) -> Option<AttachOutcome> {
        match event {
            ConsoleEvent::Hangup => return Some(AttachOutcome::Hangup),
            ConsoleEvent::Key(key)
                if [self.detach, Key::plain(KeyCode::Esc), Key::ctrl('c')].contains(&key) =>
            {
                return Some(AttachOutcome::Detached);
            }
            ConsoleEvent::Key(key) if key.code == KeyCode::Backspace => {
                typed.pop();
            }
            ConsoleEvent::Key(key) => typed.extend(key.text()),
            ConsoleEvent::Paste(paste) => typed.push_str(&text::unix_lines(&paste)),
            _ => {}
        }
        None
    }

    /// Draws the job's last screen, dimmed, under a bar.
    fn show_snapshot(&mut self, bar: &str) {
        let mut modes = self.console.modes().clone();
        modes.alternate = true;
        modes.set(CURSOR, false);
        modes.set(PASTE, true);
        let size = console::size();
        let cols = usize::from(size.cols);
        let rows = usize::from(size.rows);
        let screen =
            std::fs::read_to_string(self.paths.job(self.row.id).screen()).unwrap_or_default();
        let lines: Vec<_> = screen.lines().collect();
        // The bar takes the first row, and on a full screen hides it.
        let shown = &lines[lines.len().saturating_sub(rows - 1)..];
        let mut out = self.console.switch(modes) + "\x1b[?2026h\x1b[m\x1b[2J\x1b[2m";
        for (row, line) in (2..).zip(shown) {
            let _ = write!(out, "\x1b[{row}H{}", text::fit(&text::plain(&plain(line)), cols));
        }
        let bar = text::pad(&format!(" {}", text::line(bar)), cols);
        self.console.write(&format!("{out}\x1b[H\x1b[0;7m{bar}\x1b[m\x1b[?2026l"));
    }

    /// Lends the terminal until the host gives it back. `None` if the host did not take it.
    async fn hand_over(
        &mut self,
        mut wire: Wire,
        typed: &mut String,
    ) -> Result<Option<AttachOutcome>> {
        self.console.await_profile().await;
        while let Some(event) = self.console.take_pending() {
            if let Some(outcome) = self.type_ahead(event, typed) {
                return Ok(Some(outcome));
            }
        }
        let before = self.console.modes().clone();
        let profile = self.console.profile.clone();
        let mut prologue = String::from("\x1b[?2026h");
        before.change(&Modes::default(), &mut prologue);
        let handover = Handover {
            size: console::size(),
            detach: self.detach,
            next_job: self.next_job,
            prologue,
            typed: typed.clone(),
            profile,
        };
        if wire
            .send_with(&ToHost::Attach(Box::new(handover)), self.console.lend()?.as_fd())
            .is_err()
        {
            return Ok(None);
        }
        let mut give_up = None;
        let mut banner_ends = None;
        let mut taken = false;
        let tty = self.console.tty.clone();
        let folder = self.paths.job(self.row.id);
        let mut freezes = std::pin::pin!(host_freezes(&tty, &folder));
        let outcome = loop {
            tokio::select! {
                () = &mut freezes => {
                    tty.discard_input();
                    break Err(eyre!("{}: {NOT_RESPONDING}", self.row.name));
                }
                message = wire.receive() => match message {
                    Some(FromHost::Undo(undo)) => {
                        self.console.host_undo = Some(undo);
                        if !std::mem::replace(&mut taken, true) {
                            self.console.switch(Modes::default());
                            self.report_attach();
                        }
                    }
                    Some(FromHost::Released { why, restored, unread }) => {
                        self.console.host_undo.take_if(|_| restored);
                        self.console.unread(&unread);
                        break match why {
                            ReleaseReason::Detached => Ok(Some(AttachOutcome::Detached)),
                            ReleaseReason::WorkerEnded => Ok(Some(AttachOutcome::WorkerEnded)),
                            ReleaseReason::NotNow => Ok(None),
                            ReleaseReason::Inside => Err(eyre!("a job cannot be attached from inside itself")),
                        };
                    }
                    Some(_) => {}
                    None => break Ok(taken.then_some(AttachOutcome::WorkerEnded)),
                },
                event = self.console.signal() => match event {
                    ConsoleEvent::Resized(size) => wire.send(&ToHost::Resize(size)),
                    _ => {
                        wire.send(&ToHost::Detach);
                        give_up = give_up.or(Some(Instant::now() + DETACH_PATIENCE));
                    }
                },
                Some(notice) = self.notices.recv() => wire.send(&ToHost::Notice(match notice {
                    Notice::Unseen(bytes) => bytes,
                    Notice::Banner(line) => {
                        banner_ends = Some(Instant::now() + BANNER_TIME);
                        banner(&line)
                    }
                })),
                () = sys::sleep_until(banner_ends) => {
                    banner_ends = None;
                    // A host paints the whole screen again at a resize, even to the same size.
                    wire.send(&ToHost::Resize(console::size()));
                }
                () = sys::sleep_until(give_up) => break Ok(None),
            }
        };
        if let Some(undo) = self.console.host_undo.take() {
            self.console.write(&(undo + "\r\n"));
        }
        if give_up.is_some() { Ok(Some(AttachOutcome::Hangup)) } else { outcome }
    }

    /// Lets the supervisor see this shell, whose SSH agent the job may need. It must not be
    /// started for that: the user may have stopped it.
    fn report_attach(&self) {
        let paths = self.paths.clone();
        let id = self.row.id.to_string();
        if std::env::var_os("SSH_AUTH_SOCK").is_some() && Lock::holder(&paths.lock()).is_some() {
            spawn_blocking(move || Client::new(paths).act(&id, JobAction::Seen).ok());
        }
    }
}

/// Has the job started, and waits for its first picture. `None` if it has already run to its end.
async fn wake(paths: Paths, row: Row, action: JobAction) -> Result<Option<Wire>> {
    let folder = paths.job(row.id);
    let id = row.id.to_string();
    let mut client = Client::new(paths);
    let asked = spawn_blocking(move || client.act(&id, action).map(|_| client));
    let mut client = asked.await??;
    if let Some(mut wire) = connect(&folder).await {
        wire.send(&ToHost::AwaitPicture);
        if let Some(FromHost::Ready) = wire.receive().await {
            return Ok(Some(wire));
        }
    }
    let row = spawn_blocking(move || client.after_worker(row.id)).await??;
    if row.state == RowState::Failed { Err(eyre!("{}", row.summary)) } else { Ok(None) }
}
