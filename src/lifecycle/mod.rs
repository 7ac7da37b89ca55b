//! The rules of a job's life, with no I/O: inputs and the time in, effects out.
//!
//! A driver calls [`Lifecycle::ask`] for what a user wants, and [`Lifecycle::observe`] for what has
//! happened. After each call it takes the effects, **commits the job's record and every
//! [`Effect::Write`] in one transaction, and only then carries out the rest**. At
//! [`Lifecycle::deadline`] it observes [`Observation::Tick`]. On that contract, a supervisor may
//! die at any point.
//!
//! `context` holds what all the rules work on. `turn`, `replies`, `sender` and `transcript` are the
//! rules of a conversation. `own` and `followed` are the two sets of rules for when a job has a
//! worker, behind the trait in `owner`.

mod actions;
mod clock;
mod context;
mod followed;
mod host_link;
mod interrupt;
mod messages;
mod own;
mod owner;
mod pull_request;
mod reads;
mod replies;
mod review;
mod row;
mod sender;
mod transcript;
mod turn;
mod worker;
mod worktree;

use std::time::{Duration, Instant};

pub use self::actions::JobAction;
pub(crate) use self::actions::{Until, check_name};
use self::context::JobContext;
pub use self::followed::GRACE;
use self::interrupt::Interrupter;
pub use self::messages::{Effect, End, Now, Observation, StartConsent, Write};
use self::owner::Owner;
pub use self::pull_request::PullRequestNews;
use self::reads::Cue;
pub use self::replies::CONTINUATION;
pub use self::review::ReviewAction;
use self::sender::ReplySender;
pub use self::worker::RETRY;
pub use self::worktree::{WorktreeNews, WorktreeTask};
use crate::agents::{Identity, Reading};
use crate::job::{Delivery, Dialog, Ending, EventKind, Job, Order, Row, Run, Status};

/// A job, and what is known of it that need not survive a restart.
#[derive(Clone, Debug)]
pub struct Lifecycle {
    context: JobContext,
    sender: ReplySender,
    interrupter: Interrupter,
    owner: Owner,
}

impl Lifecycle {
    /// Takes up a new job, or a stored one. An `idle_limit` of `None` never reaps it.
    pub fn new(job: Job, idle_limit: Option<Duration>, now: Now) -> Self {
        Self {
            owner: Owner::of(&job),
            context: JobContext::new(job, idle_limit, now),
            sender: ReplySender::default(),
            interrupter: Interrupter::default(),
        }
    }

    /// The record to commit.
    pub fn job(&self) -> &Job {
        &self.context.job
    }

    /// The job as clients see it.
    pub fn row(&self) -> Row {
        self.row_inputs().row()
    }

    /// What the calls since the last one to this have asked for, in order.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.context.take_effects()
    }

    /// When the next [`Observation::Tick`] is due. An idle job has none but its reap.
    pub fn deadline(&self) -> Option<Instant> {
        let (context, rules) = (&self.context, self.owner.rules());
        let times = [
            context.reads.due(),
            rules.reap_time(context),
            rules.wake_time(context),
            self.interrupter.next_press(context),
        ];
        times.into_iter().flatten().min()
    }

    /// Takes a changed setting, which counts from the next call.
    pub fn set_idle_limit(&mut self, limit: Option<Duration>) {
        self.context.idle_limit = limit;
    }

    /// How the host took its last order: `None` until it has.
    pub fn verdict(&self) -> Option<Result<(), String>> {
        self.context.host.verdict()
    }

    /// Whether the row is out of date, as nothing has been heard yet of its worker or its chat.
    pub(crate) fn is_recovering(&self) -> bool {
        self.context.host.is_recovering() || self.owner.rules().awaits_first_reading(&self.context)
    }

    /// Whether a host is there to attach to.
    pub(crate) fn is_open(&self) -> bool {
        self.context.host.live_status().is_some() && self.job().state.ending().is_none()
    }

    pub(crate) fn is_attached(&self) -> bool {
        self.context.is_attached()
    }

    pub(crate) fn asks_for_secret(&self) -> bool {
        self.context.asks_for_secret()
    }

    /// Whether its worker is to end, whatever its host thinks of that.
    pub(crate) fn must_end(&self) -> bool {
        !matches!(self.job().state.ending(), None | Some(Ending::Reap(_)))
    }

    /// Since when it has idled, if a shortage of memory could take it now or later.
    pub(crate) fn spare_since(&self) -> Option<Instant> {
        self.owner.rules().spare_since(&self.context)
    }

    /// What should be running in its worktree now.
    pub fn worktree_task(&self) -> Option<WorktreeTask> {
        worktree::task(self.job())
    }

    /// The question that holds that task back.
    /// Its worktree, or why that must be left alone now.
    pub(crate) fn resting_worktree(&self) -> Result<&crate::job::Worktree, String> {
        worktree::resting(self.job())
    }

    pub(crate) fn trust_dialog(&self) -> Option<&Dialog> {
        self.context.task_notes.trust.as_ref()
    }

    fn dialog(&self) -> Option<&Dialog> {
        let of_chat = || self.owner.rules().dialog_without_worker(&self.context);
        self.context.dialog().or_else(of_chat).or(self.trust_dialog())
    }

    fn row_inputs(&self) -> row::RowInputs<'_> {
        row::RowInputs {
            context: &self.context,
            rules: self.owner.rules(),
            dialog: self.dialog(),
            is_interrupting: self.interrupter.is_active(),
        }
    }

    /// Takes an observation of a run. One of an earlier run changes nothing.
    pub fn observe(&mut self, run: Run, observation: Observation, now: Now) {
        self.context.now = now;
        let is_this_run = run == self.job().run;
        if observation.is_of_worker() && !(is_this_run && self.job().state.has_worker()) {
            return self.advance();
        }
        let context = &mut self.context;
        match observation {
            Observation::Read(reading) => self.finish_read(is_this_run.then_some(*reading)),
            Observation::Poll => self.read_transcript(Cue::Nothing),
            Observation::Tick if context.reads.due().is_some_and(|due| due <= now.steady) => {
                self.read_transcript(Cue::Nothing);
            }
            Observation::Tick => {}
            Observation::MemoryShort => self.owner.rules_mut().free_memory(context),
            Observation::Worktree(news) => {
                if worktree::observe(context, *news) {
                    self.owner.rules_mut().begin(context);
                }
            }
            Observation::PullRequest(news) => pull_request::observe(&mut context.job, *news),
            Observation::Linked(host_pid) => {
                context.host.connect(host_pid);
                context.reads.forget_statuses();
                self.sender.forget_refusal();
            }
            Observation::Unlinked => context.host.disconnect(),
            Observation::Status(status) => self.read_transcript(Cue::Status(status)),
            Observation::Ended(end) => {
                context.host.disconnect();
                self.read_transcript(Cue::End(end));
            }
            Observation::StartFailed(error) => self.owner.rules_mut().start_failed(context, &error),
        }
        self.advance();
    }

    /// Does whatever the job's present state calls for.
    fn advance(&mut self) {
        if self.context.host.is_recovering() {
            return;
        }
        let now = self.context.now.steady;
        if self.owner.rules().reap_time(&self.context).is_some_and(|at| at <= now) {
            self.owner.rules_mut().reap(&mut self.context);
        }
        if self.must_end() && self.context.host.note_told_to_end() {
            self.context.order(Order::End);
        }
        if self.owner.rules().wake_time(&self.context).is_some_and(|at| at <= now) {
            self.owner.rules_mut().wake(&mut self.context);
        }
        self.interrupter.advance(&mut self.context);
        worktree::advance(&mut self.context);
        if !worktree::holds_replies(self.job()) {
            self.sender.offer_next(&mut self.context, &mut self.interrupter);
        }
        self.context.reads.plan(self.next_read_delay(), now);
        self.publish();
    }

    /// Notes the state that the row shows, and announces a new need for input.
    fn publish(&mut self) {
        let inputs = self.row_inputs();
        let (state, question) = (inputs.state(), inputs.new_question());
        let context = &mut self.context;
        if state != context.job.shown_state {
            context.job.shown_state = state;
            context.job.changed_at = context.now.wall;
            if let Some(question) = question {
                context.event(EventKind::Question, &question);
            }
        }
    }

    /// How soon to read the transcript again, while a record is expected in it.
    fn next_read_delay(&self) -> Option<Duration> {
        let (context, state) = (&self.context, &self.job().state);
        if context.reads.is_running() || state.ending().is_some() {
            return None;
        }
        let expects_record =
            self.job().outbox.has(Delivery::Typed) || state.is_starting() || state.turn().is_some();
        // A report says nothing when a turn ends beside background work.
        let may_end_unreported = context.host.status().is_some_and(|status| status.child_open)
            && context.quiet() < turn::LAG;
        let may_have_come = context.is_between_turns() || may_end_unreported;
        if expects_record && may_have_come || self.sender.is_reading_put_off() {
            return Some(reads::delay_after(context.quiet()));
        }
        self.owner.rules().next_read_delay(context)
    }

    /// A status, or a worker's end, counts only together with a reading of the transcript that
    /// began after it. So no decision rests on a transcript older than what prompted it.
    fn read_transcript(&mut self, cue: Cue) {
        if self.job().spec.kind.has_transcript() {
            self.context.request_read(cue);
        } else {
            self.context.reads.plan(None, self.context.now.steady);
            self.take_reading(cue, Reading::default());
        }
    }

    /// Takes the answer to the running read, which is `None` if it was for an earlier run.
    fn finish_read(&mut self, reading: Option<Reading>) {
        let Some(cue) = self.context.reads.finish() else { return };
        if let Some(reading) = reading {
            self.take_reading(cue, reading);
        }
        if let Some(cue) = self.context.reads.take_queued() {
            self.read_transcript(if self.job().state.has_worker() { cue } else { Cue::Nothing });
        }
    }

    fn take_reading(&mut self, cue: Cue, mut reading: Reading) {
        let (context, rules) = (&mut self.context, self.owner.rules_mut());
        let chat = reading.chat.take();
        let is_named = matches!(reading.identity, Identity::Is(_));
        let copied = transcript::split_off_copied(&context.job, &mut reading.entries);
        if let Some(status) = cue.status() {
            self.sender.check_offer(context, status);
        }
        let author = self.sender.judge_reading(context, &cue, &reading);
        let is_own =
            transcript::follow_identity(context, &reading.identity, rules.refuses_copies());
        if is_own && !self.sender.is_reading_put_off() {
            transcript::take(context, reading, copied, author);
        }
        match cue {
            Cue::Status(status) => take_status(context, status),
            Cue::End(mut end) => {
                turn::notice_quit_command(context, &mut end);
                let last_status = end.status().cloned();
                context.host.judge_last_order(last_status.as_ref());
                if let Some(status) = last_status {
                    take_status(context, status.into());
                }
                sender::check_turn_was_recorded(context);
                rules.worker_ended(context, &end);
            }
            Cue::Nothing => {}
        }
        if let Some(chat) = chat {
            rules.take_chat(context, chat);
        }
        if context.job.state.ending().is_none() {
            worker::come_up_if_ready(context, is_named);
            sender::follow_receipt(context);
            turn::follow(context);
        }
    }
}

fn take_status(context: &mut JobContext, status: Box<Status>) {
    let change = context.take_status(status);
    worker::check_reap(context);
    turn::take_report(context, change);
}
