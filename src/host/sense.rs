//! Works out a worker's status: from its reports if it sends any, and else from the system.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use super::Host;
use super::timers::{Timer, Timers};
use crate::job::{Activity, Dialog, DialogKind, Kind};
use crate::sys::LineMode;
use crate::sys::process::{self, Wait};
use crate::terminal::reading::{self, Menu};
use crate::terminal::{Report, Reported, ResumeReport, SYNC, Signal};

/// A pause in the output long enough to mean that a frame or a prompt is whole.
const QUIET: Duration = Duration::from_millis(30);

/// How often a worker that keeps printing makes news.
pub const PULSE: Duration = Duration::from_millis(400);

/// After this much quiet the screen is saved, and an agent's is not looked at again.
const SETTLED: Duration = Duration::from_millis(200);

/// How long a command is watched for a read, after output that does not sound like a prompt.
const WATCH_BRIEFLY: Duration = Duration::from_secs(2);

/// After one that does, it is looked at this often, for this long.
const WATCH_STEP: Duration = Duration::from_millis(1500);
const WATCH_LONG: Duration = Duration::from_secs(600);

/// How long a dialog gets to draw options that can be read. Codex waits a second after a key.
const DIALOG_PATIENCE: Duration = Duration::from_millis(1800);

/// How long pi gets to set its title, unless it is downloading its tools.
const TITLE_PATIENCE: Duration = Duration::from_secs(2);

/// An agent that has sent no report for this long, on a still screen, is asking something.
const SILENCE: Duration = Duration::from_secs(4);

/// The same, whatever its screen does. The slowest start seen under load took 3.6 s.
const LONG_SILENCE: Duration = Duration::from_secs(15);

pub struct Senses {
    pub report: Report,
    /// Whether the worker has been at its prompt.
    pub rested: bool,
    /// Whether something was submitted, and no report has come since.
    pub submitted: bool,
    /// pi reports that it is idle before it takes a message, and sets its title once it does.
    pub awaits_title: bool,
    /// Whether a turn is under way.
    in_turn: bool,
    /// Counts dialogs, so that two with the same words have different ids.
    pub dialogs: u32,
    pub blocked_at: Instant,
    started: Instant,
    last_output: Instant,
    unsaved: bool,
    expects_reports: bool,
    token: String,
    /// The process whose resume reports count, and the time of its last.
    reporter: Option<(u32, i64)>,
}

impl Senses {
    pub fn new(token: String, kind: Kind, expects_reports: bool, timers: &mut Timers) -> Self {
        if expects_reports {
            timers.within(Timer::Silence, SILENCE);
        } else {
            timers.within(Timer::Inspect, QUIET);
        }
        let now = Instant::now();
        Self {
            report: Report::default(),
            rested: false,
            submitted: false,
            awaits_title: kind == Kind::Pi,
            in_turn: false,
            dialogs: 0,
            blocked_at: now,
            started: now,
            last_output: now,
            unsaved: false,
            expects_reports,
            token,
            reporter: None,
        }
    }

    pub fn is_blocked(&self) -> bool {
        matches!(self.report.state, Some(Reported::Blocked(_)))
    }

    /// Whether it is judged as a command is.
    pub fn is_unreported(&self) -> bool {
        self.report.state.is_none() && !self.expects_reports
    }

    /// What to call a worker whose dialog has been answered.
    pub fn after_dialog(&self) -> Activity {
        if self.in_turn { Activity::Working } else { Activity::Silent }
    }
}

impl Host {
    pub(super) fn take_signal(&mut self, signal: Signal) {
        match signal {
            Signal::Report(report) => self.take_report(report),
            Signal::Resume(body) => self.take_resume(&body),
            Signal::Rebuilt => {
                let family = process::descendants(std::process::id());
                family.iter().for_each(|info| info.process.signal(process::Signal::WINCH));
            }
        }
    }

    fn take_report(&mut self, report: Report) {
        let senses = &mut self.senses;
        let before = std::mem::replace(&mut senses.report, report);
        let Report { state, message, child } = senses.report.clone();
        self.timers.cancel(Timer::Silence);
        self.status.child_open = child.is_some();
        let changed = (before.state, &before.message) != (state, &message);
        if !matches!(state, Some(Reported::Blocked(_))) {
            self.status.message = message;
            self.dialog_closed();
        }
        let senses = &mut self.senses;
        let rest = match state {
            Some(Reported::Idle) if senses.awaits_title => {
                return self.timers.within(Timer::Title, TITLE_PATIENCE);
            }
            Some(Reported::Idle) => Activity::Idle,
            Some(Reported::Done) => Activity::Done,
            Some(Reported::Error) => Activity::Error,
            Some(Reported::Working) => {
                (senses.in_turn, senses.submitted) = (true, false);
                return self.status.activity = Activity::Working;
            }
            Some(Reported::Blocked(_)) => {
                // It is told to the supervisor once its words have been drawn.
                senses.in_turn |= std::mem::take(&mut senses.submitted);
                if changed {
                    (senses.dialogs, senses.blocked_at) = (senses.dialogs + 1, Instant::now());
                }
                return self.abandon_typing();
            }
            None => return self.status.activity = Activity::Silent,
        };
        // Codex turns done into idle at the next key, which is no turn's end.
        let finished = rest != Activity::Idle && (senses.submitted || !senses.rested);
        let ended = std::mem::take(&mut senses.in_turn) || finished;
        senses.submitted &= !ended;
        self.status.ends += u32::from(ended);
        self.status.activity = rest;
        if !std::mem::replace(&mut senses.rested, true) {
            self.background.note_helpers();
        } else if ended {
            self.background.look();
        }
        self.came_to_rest();
    }

    /// Honours only the worker's own report: one that it started may have inherited the token.
    fn take_resume(&mut self, body: &str) {
        let now = jiff::Timestamp::now().as_second();
        let Some(report) = ResumeReport::verify(body, &self.senses.token, now) else { return };
        let own = match self.senses.reporter {
            _ if self.kind.has_transcript() && self.kind != Kind::Pi => false,
            Some((pid, time)) if pid == report.pid => time <= report.time,
            // pi passes the token to no one, so under a wrapper script it is the first to speak.
            reporter => {
                report.pid == self.worker.pid || self.kind == Kind::Pi && reporter.is_none()
            }
        };
        if own {
            self.senses.reporter = Some((report.pid, report.time));
            self.status.resume_cleared = report.resume.is_none();
            self.status.resume = report.resume;
        }
    }

    pub(super) fn note_output(&mut self) {
        (self.senses.last_output, self.senses.unsaved) = (Instant::now(), true);
        if self.kind == Kind::Codex && self.status.title.as_deref() != self.terminal.screen.title()
        {
            self.status.title = self.terminal.screen.title().map(String::from);
        }
        if self.senses.awaits_title && self.terminal.screen.title().is_some() {
            self.stop_awaiting_title();
        }
        self.timers.within(Timer::Inspect, QUIET);
        if !self.status.activity.is_rest() || self.status.attached {
            self.timers.within(Timer::Pulse, PULSE);
        }
        self.picture_changed();
    }

    fn stop_awaiting_title(&mut self) {
        self.senses.awaits_title = false;
        self.timers.cancel(Timer::Title);
        if self.senses.report.state == Some(Reported::Idle) {
            self.take_report(self.senses.report.clone());
        }
    }

    pub(super) fn give_up_on_title(&mut self) {
        if self.terminal.screen.picture().contains("Downloading") {
            self.timers.within(Timer::Title, TITLE_PATIENCE);
        } else {
            self.stop_awaiting_title();
        }
    }

    /// Has the worker looked at again soon, as after input.
    pub(super) fn note_input(&mut self) {
        self.senses.last_output = Instant::now();
        self.timers.within(Timer::Inspect, QUIET);
    }

    pub(super) fn pulse(&mut self) {
        self.status.pulse = self.status.pulse.wrapping_add(1);
        if self.senses.is_unreported() {
            self.status.message = reading::last_line(&self.terminal.screen.rows(), false);
        }
    }

    /// Reads the screen, ever less often while it stays the same, and then no more.
    pub(super) fn inspect(&mut self) {
        self.settle();
        let quiet = self.senses.last_output.elapsed();
        let mut again = (quiet < SETTLED).then_some(quiet.max(QUIET));
        if self.senses.is_blocked() {
            self.read_dialog(quiet >= QUIET);
            let pending = !matches!(self.status.activity, Activity::Blocked(_));
            again =
                again.or(pending.then_some(QUIET).filter(|_| !self.timers.is_set(Timer::Answer)));
        } else if self.senses.is_unreported() {
            again = self.watch_for_read(quiet).or(again);
        }
        if self.may_be_redrawing() {
            again = again.or(Some(SETTLED));
        } else if quiet >= QUIET {
            self.status.draft = self.draft();
        }
        let worth_keeping = self.senses.is_unreported() || self.status.activity.is_rest();
        if quiet >= SETTLED && std::mem::take(&mut self.senses.unsaved) && worth_keeping {
            self.save_screen();
        }
        if let Some(delay) = again {
            self.timers.within(Timer::Inspect, delay);
        }
    }

    /// The open dialog, as the screen shows it now.
    pub(super) fn dialog(&mut self) -> Option<(Dialog, Menu)> {
        let Some(Reported::Blocked(kind)) = self.senses.report.state else { return None };
        let menu = reading::menu(&self.terminal.screen.rows());
        let message = self.senses.report.message.as_deref();
        let question = menu.question(message).unwrap_or_else(|| match kind {
            DialogKind::Startup => "it waits for you before it starts".into(),
            _ => menu.body.last().cloned().unwrap_or_else(|| "a dialog is open".into()),
        });
        // With no options to go by, the body is the whole screen, spinners and all.
        let words = (!menu.options.is_empty()).then_some((&menu.body, &menu.options));
        let mut hasher = DefaultHasher::new();
        (self.worker, self.senses.dialogs, message, words).hash(&mut hasher);
        let (id, Menu { body, options, .. }) = (format!("{:016x}", hasher.finish()), menu.clone());
        Some((Dialog { id, kind, question, body, options }, menu))
    }

    fn read_dialog(&mut self, quiet: bool) {
        let waited = self.senses.blocked_at.elapsed();
        let whole = quiet || waited >= SETTLED && !self.terminal.screen.modes.is_set(SYNC);
        let Some((dialog, menu)) = self.dialog().filter(|_| whole) else { return };
        if !self.go_on_answering(&dialog, &menu)
            && (!dialog.options.is_empty() || waited >= DIALOG_PATIENCE)
        {
            self.status.activity = Activity::Blocked(dialog);
        }
    }

    pub(super) fn notice_silence(&mut self) {
        let still = self.senses.last_output.elapsed() >= SILENCE / 2;
        if still && !self.terminal.screen.picture().is_empty()
            || self.senses.started.elapsed() >= LONG_SILENCE
        {
            self.senses.report.state = Some(Reported::Blocked(DialogKind::Startup));
            self.inspect();
        } else {
            self.timers.within(Timer::Silence, SILENCE / 4);
        }
    }

    /// Notes whether a command waits at a prompt, and says when to look again if not.
    fn watch_for_read(&mut self, quiet: Duration) -> Option<Duration> {
        if quiet < QUIET {
            // An echo of the user's own keys does not end a prompt.
            if !self.status.attached {
                self.status.activity = Activity::Silent;
            }
            return None;
        }
        let reads = self.probe();
        if reads.is_some() && std::mem::take(&mut self.hands.balked) {
            self.pulse();
        }
        let line = reading::prompt(&mut self.terminal.screen).map(|(line, _)| line);
        let likely =
            self.hands.balked || line.is_some_and(|line| reading::sounds_like_prompt(&line));
        let watched = self.hands.balked || quiet < if likely { WATCH_LONG } else { WATCH_BRIEFLY };
        (reads.is_none() && watched).then_some(quiet.min(WATCH_STEP))
    }

    /// Asks the system whether a command waits for a line, and if so whether that is a secret.
    pub(super) fn probe(&mut self) -> Option<bool> {
        let LineMode { canonical, echo } = self.pty.line_mode();
        let (foreground, device) = (self.pty.foreground(), self.pty.device);
        let family = process::descendants(std::process::id()).into_iter();
        let readers = family.filter(|info| Some(info.group) == foreground);
        let wait = readers.map(|info| process::waits_for_terminal(info.process.pid, device)).max();
        let (prompt, on_line) = reading::prompt(&mut self.terminal.screen).unwrap_or_default();
        let sounds = reading::sounds_like_prompt(&prompt);
        let reads = match wait.unwrap_or(Wait::No) {
            _ if self.terminal.screen.modes.alternate => false,
            Wait::Reading => canonical || on_line,
            Wait::Polling => sounds && (canonical || on_line),
            Wait::Unknown if echo => {
                on_line && (prompt.contains('?') || prompt.to_lowercase().contains("y/n"))
            }
            Wait::Unknown => on_line && sounds,
            Wait::No => false,
        };
        // Line editors turn the echo off too, and do their own.
        let secret = !echo && (canonical || reading::asks_for_secret(&prompt));
        let typed_into = |old: &str| self.hands.keys.typed > 0 && prompt.starts_with(old);
        match &self.status.activity {
            _ if !reads || prompt.is_empty() && !secret => self.status.activity = Activity::Silent,
            Activity::Prompting { prompt: old, .. } if typed_into(old) => {}
            _ => {
                self.hands.keys.typed = 0;
                self.status.activity = Activity::Prompting { prompt, secret };
            }
        }
        reads.then_some(secret)
    }
}
