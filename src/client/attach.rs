//! Opening a job: wake it under its last screen if need be, then hand the terminal to its host.

use std::fmt::Write;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use color_eyre::eyre::{Result, bail, eyre};
use crossterm::event::KeyCode;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::spawn_blocking;

use super::Client;
use super::console::{self, Console, Sensed};
use crate::config::{JobPaths, Key, Paths};
use crate::host::{JOB_VARIABLE, NOT_RESPONDING, connect};
use crate::job::{Row, RowState, text};
use crate::lifecycle::JobAction;
use crate::protocol::Wire;
use crate::protocol::host::{FromHost, Handover, Parting, ToHost};
use crate::sys::{self, Lock, Tty};
use crate::terminal::{CURSOR, Modes, PASTE, plain};

/// How long a host gets to give the terminal back after a signal.
const DETACH_PATIENCE: Duration = Duration::from_secs(1);

/// How long keys may lie unread before the host is asked whether it is still there.
const UNREAD_PATIENCE: Duration = Duration::from_secs(1);

/// How long it gets to answer.
const ANSWER_PATIENCE: Duration = Duration::from_secs(4);

/// How the user came to be back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Left {
    Detached,
    WorkerEnded,
    /// roost itself has been told to end.
    Hangup,
}

pub struct Visit<'a> {
    pub console: &'a mut Console,
    pub paths: &'a Paths,
    pub row: &'a Row,
    pub detach: Key,
    /// [`JobAction::Open`], or [`JobAction::Reopen`] if the user has asked twice.
    pub action: JobAction,
    /// Bytes to put on the terminal meanwhile, such as a notification.
    pub notices: UnboundedReceiver<String>,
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

impl Visit<'_> {
    pub async fn run(mut self) -> Result<Left> {
        let (folder, mut typed) = (self.paths.job(self.row.id), String::new());
        if std::env::var(JOB_VARIABLE).is_ok_and(|job| job == self.row.id.to_string()) {
            bail!("a job cannot be attached from inside itself");
        }
        if self.row.host_pid.is_some()
            && self.action == JobAction::Open
            && let Some(wire) = connect(&folder).await
            && let Some(left) = self.hand_over(wire, &mut typed).await?
        {
            return Ok(left);
        }
        if !self.row.resumable && self.action == JobAction::Open && self.row.settled {
            return Ok(Left::WorkerEnded);
        }
        let mut bar = format!("Session is starting… · esc or {} leaves", self.detach);
        self.show_snapshot(&bar);
        let mut waking =
            std::pin::pin!(wake(self.paths.clone(), self.row.clone(), self.action.clone()));
        let mut failure = None;
        loop {
            tokio::select! {
                woken = &mut waking, if failure.is_none() => match woken {
                    Ok(None) => return Ok(Left::WorkerEnded),
                    Ok(Some(wire)) => {
                        return Ok(self.hand_over(wire, &mut typed).await?.unwrap_or(Left::WorkerEnded));
                    }
                    Err(error) => {
                        bar = format!("✗ {error:#} · press a key");
                        failure = Some(error);
                        self.show_snapshot(&bar);
                    }
                },
                sensed = self.console.next() => match (sensed, failure.take()) {
                    (Sensed::Key(_), Some(error)) => return Err(error),
                    (sensed, kept) => {
                        failure = kept;
                        if matches!(sensed, Sensed::Resized(_)) {
                            self.show_snapshot(&bar);
                        }
                        if let Some(left) = self.type_ahead(sensed, &mut typed) {
                            return Ok(left);
                        }
                    }
                },
                Some(notice) = self.notices.recv() => self.console.write(&notice),
            }
        }
    }

    /// Keeps text that is typed before the job has the terminal. An Enter could do harm there.
    fn type_ahead(&self, sensed: Sensed, typed: &mut String) -> Option<Left> {
        match sensed {
            Sensed::Hangup => return Some(Left::Hangup),
            Sensed::Key(key)
                if [self.detach, Key::plain(KeyCode::Esc), Key::ctrl('c')].contains(&key) =>
            {
                return Some(Left::Detached);
            }
            Sensed::Key(key) if key.code == KeyCode::Backspace => drop(typed.pop()),
            Sensed::Key(key) => typed.extend(key.text()),
            Sensed::Paste(paste) => typed.push_str(&text::unix_lines(&paste)),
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
        let (cols, rows) = (usize::from(size.cols), usize::from(size.rows));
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
    async fn hand_over(&mut self, mut wire: Wire, typed: &mut String) -> Result<Option<Left>> {
        self.console.await_profile().await;
        while let Some(sensed) = self.console.take_pending() {
            if let Some(left) = self.type_ahead(sensed, typed) {
                return Ok(Some(left));
            }
        }
        let (before, profile) = (self.console.modes().clone(), self.console.profile.clone());
        let mut prologue = String::from("\x1b[?2026h");
        before.change(&Modes::default(), &mut prologue);
        let handover = Handover {
            size: console::size(),
            detach: self.detach,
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
        let (mut give_up, mut taken) = (None, false);
        let (tty, folder) = (self.console.tty.clone(), self.paths.job(self.row.id));
        let mut freezes = std::pin::pin!(host_freezes(&tty, &folder));
        let left = loop {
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
                            self.announce_visit();
                        }
                    }
                    Some(FromHost::Parted { why, restored, unread }) => {
                        self.console.host_undo.take_if(|_| restored);
                        self.console.unread(&unread);
                        break match why {
                            Parting::Detached => Ok(Some(Left::Detached)),
                            Parting::WorkerEnded => Ok(Some(Left::WorkerEnded)),
                            Parting::NotNow => Ok(None),
                            Parting::Inside => Err(eyre!("a job cannot be attached from inside itself")),
                        };
                    }
                    Some(_) => {}
                    None => break Ok(taken.then_some(Left::WorkerEnded)),
                },
                sensed = self.console.signal() => match sensed {
                    Sensed::Resized(size) => wire.send(&ToHost::Resize(size)),
                    _ => {
                        wire.send(&ToHost::Detach);
                        give_up = give_up.or(Some(Instant::now() + DETACH_PATIENCE));
                    }
                },
                Some(notice) = self.notices.recv() => wire.send(&ToHost::Notice(notice)),
                () = sys::sleep_until(give_up) => break Ok(None),
            }
        };
        if let Some(undo) = self.console.host_undo.take() {
            self.console.write(&(undo + "\r\n"));
        }
        if give_up.is_some() { Ok(Some(Left::Hangup)) } else { left }
    }

    /// Lets the supervisor see this shell, whose SSH agent the job may need. It must not be
    /// started for that: the user may have stopped it.
    fn announce_visit(&self) {
        let (paths, id) = (self.paths.clone(), self.row.id.to_string());
        if std::env::var_os("SSH_AUTH_SOCK").is_some() && Lock::holder(&paths.lock()).is_some() {
            spawn_blocking(move || Client::new(paths).act(&id, JobAction::Seen).ok());
        }
    }
}

/// Has the job started, and waits for its first picture. `None` if it has already run to its end.
async fn wake(paths: Paths, row: Row, action: JobAction) -> Result<Option<Wire>> {
    let (folder, id) = (paths.job(row.id), row.id.to_string());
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
