//! What a worker says of itself: its state, its turns, and how to resume it.

use std::time::{Duration, Instant};

use super::CoreEffect;
use super::outputs::Outputs;
use super::snapshot::{Focus, QUIET, Snapshot};
use crate::agents::{Adapter, StateSources};
use crate::job::{Activity, Dialog, DialogKind, Status};
use crate::terminal::{Report, Reported, ResumeReport, Screen};

/// An agent that has sent no report for this long, on a still screen, is asking something.
const SILENCE: Duration = Duration::from_secs(4);

/// The same, whatever its screen does. The slowest start seen under load took 3.6 s.
const LONG_SILENCE: Duration = Duration::from_secs(15);

/// The same for one that has reported, and is still getting ready, as by downloading its tools.
const SLOW_START: Duration = Duration::from_secs(60);

/// The process whose resume reports count.
#[derive(Clone, Copy)]
struct Reporter {
    pid: u32,
    /// The time in its last report. An older one is a replay.
    time: i64,
}

pub(super) struct Reports {
    adapter: Option<&'static dyn Adapter>,
    are_expected: bool,
    newest: Report,
    /// What the adapter makes of the newest report.
    state: Option<Reported>,
    /// When the worker started, until it has a state.
    silent_since: Option<Instant>,
    /// Whether `state` is a dialog that stands for that silence.
    is_silent: bool,
    has_rested: bool,
    is_in_turn: bool,
    /// Whether something was submitted, and no turn has been reported since.
    awaits_turn: bool,
    /// Turns that have ended, and that the status does not count yet.
    new_ends: u32,
    pid: u32,
    token: String,
    reporter: Option<Reporter>,
    /// Whether the resume command was withdrawn, and it is not yet known why.
    is_resume_in_doubt: bool,
}

impl Reports {
    pub(super) fn new(
        adapter: Option<&'static dyn Adapter>,
        pid: u32,
        token: String,
        are_expected: bool,
        now: Instant,
    ) -> Self {
        Self {
            adapter,
            are_expected,
            newest: Report::default(),
            state: None,
            silent_since: are_expected.then_some(now),
            is_silent: false,
            has_rested: false,
            is_in_turn: false,
            awaits_turn: false,
            new_ends: 0,
            pid,
            token,
            reporter: None,
            is_resume_in_doubt: false,
        }
    }

    pub(super) fn are_absent(&self) -> bool {
        self.state.is_none() && !self.are_expected
    }

    pub(super) fn state(&self) -> Option<Reported> {
        self.state
    }

    pub(super) fn message(&self) -> Option<&str> {
        self.newest.message.as_deref()
    }

    pub(super) fn child(&self) -> Option<&str> {
        self.newest.child.as_deref()
    }

    pub(super) fn has_rested(&self) -> bool {
        self.has_rested
    }

    pub(super) fn is_silent(&self) -> bool {
        self.is_silent
    }

    /// How the worker rests, if it reports that it does.
    pub(super) fn rest(&self) -> Option<Activity> {
        match self.state? {
            Reported::Idle => Some(Activity::Idle),
            Reported::Done => Some(Activity::Done),
            Reported::Error => Some(Activity::Error),
            Reported::Working | Reported::Blocked(_) => None,
        }
    }

    /// Whether the reports allow typing. An agent with work in the background reports that it works
    /// even at its prompt. Only its transcript tells, which the supervisor reads before it offers
    /// a reply.
    pub(super) fn is_at_prompt(&self) -> bool {
        let works_in_background = self.state == Some(Reported::Working)
            && self.newest.child.is_some()
            && self.adapter.is_some();
        self.rest().is_some() || works_in_background
    }

    pub(super) fn is_running_turn(&self) -> bool {
        self.state == Some(Reported::Working) && !self.is_at_prompt()
    }

    pub(super) fn note_submitted(&mut self) {
        self.awaits_turn = true;
    }

    pub(super) fn take(&mut self, report: Report, title: Option<&str>, out: &mut Outputs) {
        self.newest = report;
        self.enter(self.judge(title), out);
    }

    /// Says whether the title has changed the state.
    pub(super) fn take_title(&mut self, title: Option<&str>, out: &mut Outputs) -> bool {
        let state = self.judge(title);
        let has_changed = state != self.state && state.is_some();
        if has_changed {
            self.enter(state, out);
        }
        has_changed
    }

    fn judge(&self, title: Option<&str>) -> Option<Reported> {
        let reported = self.newest.state;
        self.adapter.map_or(reported, |adapter| adapter.state(&StateSources { reported, title }))
    }

    fn enter(&mut self, state: Option<Reported>, out: &mut Outputs) {
        self.state = state;
        self.is_silent = false;
        self.silent_since = self.silent_since.filter(|_| state.is_none());
        match state {
            None => {}
            Some(Reported::Working) => {
                self.is_in_turn = true;
                self.awaits_turn = false;
            }
            Some(Reported::Blocked(_)) => self.is_in_turn |= std::mem::take(&mut self.awaits_turn),
            Some(rest) => self.come_to_rest(rest, out),
        }
    }

    fn come_to_rest(&mut self, rest: Reported, out: &mut Outputs) {
        // An agent can turn done into idle at the next key, which is no turn's end.
        let has_finished = rest != Reported::Idle && (self.awaits_turn || !self.has_rested);
        let has_ended = std::mem::take(&mut self.is_in_turn) || has_finished;
        self.awaits_turn &= !has_ended;
        self.new_ends += u32::from(has_ended);
        if !std::mem::replace(&mut self.has_rested, true) {
            out.effect(CoreEffect::NoteHelpers);
        } else if has_ended {
            out.effect(CoreEffect::FindWork);
        }
    }

    /// A start that sends no report is taken for a dialog, such as a login.
    pub(super) fn notice_silence(
        &mut self,
        snapshot: &Snapshot,
        screen: &mut Screen,
        out: &mut Outputs,
    ) {
        let Some(since) = self.silent_since else { return };
        let is_still = snapshot.quiet >= SILENCE / 2 && !screen.picture().is_empty();
        let patience = match self.newest.state {
            Some(_) => SLOW_START,
            None if is_still => SILENCE,
            None => LONG_SILENCE,
        };
        if snapshot.now < since + patience {
            return out.look_at(snapshot.now + SILENCE / 4);
        }
        self.state = Some(Reported::Blocked(DialogKind::Startup));
        self.silent_since = None;
        self.is_silent = true;
    }

    /// Honours only the worker's own report: one that it started may have inherited the token.
    pub(super) fn take_resume(&mut self, body: &str, seconds: i64, status: &mut Status) {
        let Some(report) = ResumeReport::verify(body, &self.token, seconds) else { return };
        if self.adapter.is_some_and(|adapter| !adapter.info().reports_resume) {
            return;
        }
        let is_own = match self.reporter {
            Some(last) if last.pid == report.pid => last.time <= report.time,
            // A built-in agent passes the token to no one, so under a wrapper script the first
            // process to report is the agent.
            None if self.adapter.is_some() => true,
            _ => report.pid == self.pid,
        };
        if !is_own {
            return;
        }
        self.reporter = Some(Reporter { pid: report.pid, time: report.time });
        if report.resume.is_some() || self.adapter.is_none() {
            status.resume_cleared = report.resume.is_none();
        }
        self.is_resume_in_doubt = report.resume.is_none() && self.state == Some(Reported::Idle);
        status.resume = report.resume;
    }

    /// An agent also withdraws its resume command when it quits, and when it cannot make one. It
    /// has begun a new conversation only if it was asked to, and goes on at its prompt.
    pub(super) fn confirm_new_conversation(
        &mut self,
        snapshot: &Snapshot,
        was_used: bool,
        status: &mut Status,
    ) {
        self.is_resume_in_doubt &= was_used;
        let shows_input = snapshot.input_box().is_some() && snapshot.takes_pastes;
        let goes_on =
            self.is_in_turn || shows_input && snapshot.is_at_prompt && snapshot.quiet >= QUIET;
        if self.is_resume_in_doubt && goes_on {
            self.is_resume_in_doubt = false;
            status.resume_cleared = true;
        }
    }

    /// A rest is told only once the screen shows where it has come to: the input, or a dialog.
    pub(super) fn publish(
        &mut self,
        snapshot: &Snapshot,
        dialog: Option<&Dialog>,
        status: &mut Status,
    ) {
        let rest = self.rest();
        status.child_open = self.newest.child.is_some();
        status.between_turns = rest.is_some() && dialog.is_some();
        if !matches!(self.state, Some(Reported::Blocked(_))) {
            status.message.clone_from(&self.newest.message);
        }
        let is_unseen = matches!(snapshot.focus, Focus::Drawing | Focus::Elsewhere);
        let is_in_turn = self.is_in_turn || self.new_ends > 0;
        status.activity = match (dialog, rest) {
            (Some(dialog), _) => Activity::Blocked(dialog.clone()),
            (None, Some(rest)) if !is_unseen => rest,
            // The box is gone, and what has taken its place cannot be read yet.
            (None, Some(_)) if status.activity.is_rest() && !is_in_turn => return,
            (None, _) if is_in_turn && self.state.is_some() => Activity::Working,
            (None, _) => Activity::Silent,
        };
        if status.activity.is_rest() || dialog.is_some() || self.rest().is_none() {
            status.ends += std::mem::take(&mut self.new_ends);
        }
    }
}
