//! The rules of a job's life, with no I/O: inputs and the time in, effects out.
//!
//! A driver calls [`Lifecycle::ask`] for what a user wants, and [`Lifecycle::observe`] for what has
//! happened. After each call it takes the effects, **commits the job's record and every
//! [`Effect::Write`] in one transaction, and only then carries out the rest**. At
//! [`Lifecycle::deadline`] it observes [`Observation::Tick`]. On that contract, a supervisor may
//! die at any point.
//!
//! `session` holds what all the rules work on. `turn`, `replies`, `sender` and `transcript` are the
//! rules of a conversation. `own` and `followed` are the two sets of rules for when a job has a
//! worker, behind the trait in `owner`.

mod actions;
mod clock;
mod followed;
mod host_link;
mod interrupt;
mod messages;
mod own;
mod owner;
mod reads;
mod replies;
mod row;
mod sender;
mod session;
mod transcript;
mod turn;
mod worker;

use std::time::{Duration, Instant};

pub use self::actions::JobAction;
pub(crate) use self::actions::check_name;
pub use self::followed::GRACE;
use self::interrupt::Interrupter;
pub use self::messages::{Effect, End, Now, Observation, StartConsent, Write};
use self::owner::Owner;
use self::reads::Cue;
pub use self::replies::CONTINUATION;
use self::sender::ReplySender;
use self::session::Session;
pub use self::worker::RETRY;
use crate::agents::{Identity, Reading};
use crate::job::{Delivery, Dialog, Ending, EventKind, Job, Order, Row, Run, Status};

/// A job, and what is known of it that need not survive a restart.
#[derive(Clone, Debug)]
pub struct Lifecycle {
    session: Session,
    sender: ReplySender,
    interrupter: Interrupter,
    owner: Owner,
}

impl Lifecycle {
    /// Takes up a new job, or a stored one. An `idle_limit` of `None` never reaps it.
    pub fn new(job: Job, idle_limit: Option<Duration>, now: Now) -> Self {
        Self {
            owner: Owner::of(&job),
            session: Session::new(job, idle_limit, now),
            sender: ReplySender::default(),
            interrupter: Interrupter::default(),
        }
    }

    /// The record to commit.
    pub fn job(&self) -> &Job {
        &self.session.job
    }

    /// The job as clients see it.
    pub fn row(&self) -> Row {
        self.summary().row()
    }

    /// What the calls since the last one to this have asked for, in order.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.session.take_effects()
    }

    /// When the next [`Observation::Tick`] is due. An idle job has none but its reap.
    pub fn deadline(&self) -> Option<Instant> {
        let (session, rules) = (&self.session, self.owner.rules());
        let times = [
            session.reads.due(),
            rules.reap_time(session),
            rules.wake_time(session),
            self.interrupter.next_press(session),
        ];
        times.into_iter().flatten().min()
    }

    /// Takes a changed setting, which counts from the next call.
    pub fn set_idle_limit(&mut self, limit: Option<Duration>) {
        self.session.idle_limit = limit;
    }

    /// How the host took its last order: `None` until it has.
    pub fn verdict(&self) -> Option<Result<(), String>> {
        self.session.host.verdict()
    }

    /// Whether the row is out of date, as nothing has been heard yet of its worker or its chat.
    pub(crate) fn is_recovering(&self) -> bool {
        self.session.host.is_recovering() || self.owner.rules().awaits_first_reading(&self.session)
    }

    /// Whether a host is there to attach to.
    pub(crate) fn is_open(&self) -> bool {
        self.session.host.live_status().is_some() && self.job().state.ending().is_none()
    }

    pub(crate) fn is_attached(&self) -> bool {
        self.session.is_attached()
    }

    pub(crate) fn asks_for_secret(&self) -> bool {
        self.session.asks_for_secret()
    }

    /// Whether its worker is to end, whatever its host thinks of that.
    pub(crate) fn must_end(&self) -> bool {
        !matches!(self.job().state.ending(), None | Some(Ending::Reap(_)))
    }

    /// Since when it has idled, if a shortage of memory could take it now or later.
    pub(crate) fn spare_since(&self) -> Option<Instant> {
        self.owner.rules().spare_since(&self.session)
    }

    fn dialog(&self) -> Option<&Dialog> {
        self.session.dialog().or_else(|| self.owner.rules().dialog_without_worker(&self.session))
    }

    fn summary(&self) -> row::Summary<'_> {
        row::Summary {
            session: &self.session,
            rules: self.owner.rules(),
            dialog: self.dialog(),
            is_interrupting: self.interrupter.is_active(),
        }
    }

    /// Takes an observation of a run. One of an earlier run changes nothing.
    pub fn observe(&mut self, run: Run, observation: Observation, now: Now) {
        self.session.now = now;
        let is_this_run = run == self.job().run;
        if observation.is_of_worker() && !(is_this_run && self.job().state.has_worker()) {
            return self.advance();
        }
        let session = &mut self.session;
        match observation {
            Observation::Read(reading) => self.finish_read(is_this_run.then_some(*reading)),
            Observation::Poll => self.read_transcript(Cue::Nothing),
            Observation::Tick if session.reads.due().is_some_and(|due| due <= now.steady) => {
                self.read_transcript(Cue::Nothing);
            }
            Observation::Tick => {}
            Observation::MemoryShort => self.owner.rules_mut().free_memory(session),
            Observation::LineCounts { added, removed } => {
                if let Some(worktree) = &mut session.job.worktree {
                    worktree.added = added;
                    worktree.removed = removed;
                }
            }
            Observation::Linked(host_pid) => {
                session.host.connect(host_pid);
                session.reads.forget_statuses();
                self.sender.forget_refusal();
            }
            Observation::Unlinked => session.host.disconnect(),
            Observation::Status(status) => self.read_transcript(Cue::Status(status)),
            Observation::Ended(end) => {
                session.host.disconnect();
                self.read_transcript(Cue::End(end));
            }
            Observation::StartFailed(error) => self.owner.rules_mut().start_failed(session, &error),
        }
        self.advance();
    }

    /// Does whatever the job's present state calls for.
    fn advance(&mut self) {
        if self.session.host.is_recovering() {
            return;
        }
        let now = self.session.now.steady;
        if self.owner.rules().reap_time(&self.session).is_some_and(|at| at <= now) {
            self.owner.rules_mut().reap(&mut self.session);
        }
        if self.must_end() && self.session.host.note_told_to_end() {
            self.session.order(Order::End);
        }
        if self.owner.rules().wake_time(&self.session).is_some_and(|at| at <= now) {
            self.owner.rules_mut().wake(&mut self.session);
        }
        self.interrupter.advance(&mut self.session);
        self.sender.offer_next(&mut self.session, &mut self.interrupter);
        self.session.reads.plan(self.next_read_delay(), now);
        self.publish();
    }

    /// Notes the state that the row shows, and announces a new need for input.
    fn publish(&mut self) {
        let summary = self.summary();
        let (state, question) = (summary.state(), summary.new_question());
        let session = &mut self.session;
        if state != session.job.shown_state {
            session.job.shown_state = state;
            session.job.changed_at = session.now.wall;
            if let Some(question) = question {
                session.event(EventKind::Question, &question);
            }
        }
    }

    /// How soon to read the transcript again, while a record is expected in it.
    fn next_read_delay(&self) -> Option<Duration> {
        let (session, state) = (&self.session, &self.job().state);
        if session.reads.is_running() || state.ending().is_some() {
            return None;
        }
        let expects_record =
            self.job().outbox.has(Delivery::Typed) || state.is_starting() || state.turn().is_some();
        // A report says nothing when a turn ends beside background work.
        let may_end_unreported = session.host.status().is_some_and(|status| status.child_open)
            && session.quiet() < turn::LAG;
        let may_have_come = session.is_between_turns() || may_end_unreported;
        if expects_record && may_have_come || self.sender.is_reading_put_off() {
            return Some(reads::delay_after(session.quiet()));
        }
        self.owner.rules().next_read_delay(session)
    }

    /// A status, or a worker's end, counts only together with a reading of the transcript that
    /// began after it. So no decision rests on a transcript older than what prompted it.
    fn read_transcript(&mut self, cue: Cue) {
        if self.job().spec.kind.has_transcript() {
            self.session.request_read(cue);
        } else {
            self.session.reads.plan(None, self.session.now.steady);
            self.take_reading(cue, Reading::default());
        }
    }

    /// Takes the answer to the running read, which is `None` if it was for an earlier run.
    fn finish_read(&mut self, reading: Option<Reading>) {
        let Some(cue) = self.session.reads.finish() else { return };
        if let Some(reading) = reading {
            self.take_reading(cue, reading);
        }
        if let Some(cue) = self.session.reads.take_queued() {
            self.read_transcript(if self.job().state.has_worker() { cue } else { Cue::Nothing });
        }
    }

    fn take_reading(&mut self, cue: Cue, mut reading: Reading) {
        let (session, rules) = (&mut self.session, self.owner.rules_mut());
        let chat = reading.chat.take();
        let is_named = matches!(reading.identity, Identity::Is(_));
        let copied = transcript::split_off_copied(&session.job, &mut reading.entries);
        if let Some(status) = cue.status() {
            self.sender.check_offer(session, status);
        }
        let author = self.sender.judge_reading(session, &cue, &reading);
        let is_own =
            transcript::follow_identity(session, &reading.identity, rules.refuses_copies());
        if is_own && !self.sender.is_reading_put_off() {
            transcript::take(session, reading, copied, author);
        }
        match cue {
            Cue::Status(status) => take_status(session, status),
            Cue::End(mut end) => {
                turn::notice_quit_command(session, &mut end);
                let last_status = end.status().cloned();
                session.host.judge_last_order(last_status.as_ref());
                if let Some(status) = last_status {
                    take_status(session, status.into());
                }
                sender::check_turn_was_recorded(session);
                rules.worker_ended(session, &end);
            }
            Cue::Nothing => {}
        }
        if let Some(chat) = chat {
            rules.take_chat(session, chat);
        }
        if session.job.state.ending().is_none() {
            worker::come_up_if_ready(session, is_named);
            sender::follow_receipt(session);
            turn::follow(session);
        }
    }
}

fn take_status(session: &mut Session, status: Box<Status>) {
    let change = session.take_status(status);
    worker::check_reap(session);
    turn::take_report(session, change);
}
