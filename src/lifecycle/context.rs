//! What every rule works on: the job's record, the time, the effects so far, and the parts that
//! know its host and its transcript.

use std::time::Duration;

use super::clock::ActivityClock;
use super::host_link::HostLink;
use super::reads::{Cue, ReadQueue};
use super::turn::TurnNotes;
use super::worker::StartPlan;
use super::worktree::TaskNotes;
use super::{Effect, Now, Write};
use crate::job::{Activity, Dialog, Draft, EventKind, Job, Order, Status, text};

#[derive(Clone, Debug)]
pub(super) struct JobContext {
    pub job: Job,
    pub now: Now,
    /// How long a job may sit idle by the settings. `None` is for ever.
    pub idle_limit: Option<Duration>,
    pub host: HostLink,
    pub reads: ReadQueue,
    pub clock: ActivityClock,
    pub turn_notes: TurnNotes,
    pub start_plan: StartPlan,
    pub task_notes: TaskNotes,
    effects: Vec<Effect>,
}

/// What a new status says that the one before it did not.
#[derive(Clone, Copy)]
pub(super) struct StatusChange {
    pub has_turn_ended: bool,
    /// Whether the worker has sent a report, after a time with none.
    pub is_first_report: bool,
}

impl JobContext {
    pub(super) fn new(job: Job, idle_limit: Option<Duration>, now: Now) -> Self {
        let has_worker = job.state.has_worker();
        Self {
            now,
            idle_limit,
            host: if has_worker { HostLink::recovering() } else { HostLink::default() },
            reads: ReadQueue::default(),
            clock: ActivityClock::new(now.steady),
            turn_notes: TurnNotes::default(),
            start_plan: StartPlan::new(job.state.start_failure(), now),
            task_notes: TaskNotes::default(),
            effects: if has_worker { vec![Effect::Find] } else { Vec::new() },
            job,
        }
    }

    pub(super) fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub(super) fn effect(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub(super) fn write(&mut self, write: Write) {
        self.effect(Effect::Write(write));
    }

    pub(super) fn event(&mut self, kind: EventKind, detail: &str) {
        if kind.alert().is_some() && !self.is_attached() {
            self.job.unread = true;
        }
        self.write(Write::Event(kind, text::line(detail), None));
    }

    pub(super) fn log(&mut self, verb: &str, detail: &str) {
        self.effect(Effect::Log(format!("{verb} {}: {}", self.job.id, text::line(detail))));
    }

    pub(super) fn order(&mut self, order: Order) {
        if self.host.note_order() {
            self.effect(Effect::Order(order));
        }
    }

    pub(super) fn request_read(&mut self, cue: Cue) {
        let status = cue.status().or(self.host.status()).cloned().map(Box::new);
        if self.reads.request(cue) {
            self.effect(Effect::Read(status));
        }
    }

    pub(super) fn note_activity(&mut self) {
        self.clock.note_activity(self.now.steady);
    }

    pub(super) fn note_use(&mut self) {
        self.clock.note_use(self.now.steady);
    }

    pub(super) fn mark_seen(&mut self) {
        self.job.unread = false;
        self.job.seen_at = self.now.wall;
    }

    /// Keeps a host's new status, and copies into the job's record what must outlive the host.
    pub(super) fn take_status(&mut self, status: Box<Status>) -> StatusChange {
        let was_recovering = self.host.is_recovering();
        let before = self.host.set_status(status.clone());
        let before = before.as_deref();
        self.clock.note_status(before, &status, self.now.steady);
        let is_in_use = |s: &Status| s.attached || s.background.is_some() || s.draft != Draft::None;
        if before.is_some_and(is_in_use) {
            self.note_use();
        }
        if status.attached != before.is_some_and(|before| before.attached) {
            self.mark_seen();
        }
        let job = &mut self.job;
        job.size = status.size.unwrap_or(job.size);
        let is_report = !matches!(status.activity, Activity::Silent | Activity::Prompting { .. });
        job.conversation.reports |= is_report;
        if !job.spec.kind.has_transcript() && (status.resume.is_some() || status.resume_cleared) {
            job.conversation.resume = status.resume;
        }
        let counted = job.state.worker_mut().map(|worker| &mut worker.turns_ended);
        let was_silent = before.is_none_or(|before| before.activity == Activity::Silent);
        StatusChange {
            has_turn_ended: counted
                .is_some_and(|count| std::mem::replace(count, status.ends) != status.ends),
            is_first_report: is_report && was_silent && !was_recovering,
        }
    }

    pub(super) fn activity(&self) -> Option<&Activity> {
        self.host.status().map(|status| &status.activity)
    }

    pub(super) fn is_attached(&self) -> bool {
        self.host.status().is_some_and(|status| status.attached)
    }

    pub(super) fn asks_for_secret(&self) -> bool {
        matches!(self.activity(), Some(Activity::Prompting { secret: true, .. }))
    }

    /// The dialog on the worker's screen, unless the worker is ending.
    pub(super) fn dialog(&self) -> Option<&Dialog> {
        match self.activity() {
            Some(Activity::Blocked(dialog)) if self.job.state.ending().is_none() => Some(dialog),
            _ => None,
        }
    }

    /// Whether the report says working only because of work in the background.
    pub(super) fn works_in_background(&self) -> bool {
        let has_child = |status: &Status| status.activity == Activity::Working && status.child_open;
        self.host.status().is_some_and(has_child)
            && self.job.spec.kind.has_transcript()
            && self.job.state.turn().is_none_or(|turn| turn.recorded.is_some())
    }

    pub(super) fn is_at_prompt(&self) -> bool {
        self.activity().is_some_and(Activity::is_rest) || self.works_in_background()
    }

    /// Whether the agent is at its prompt, and its last turn has been closed here too.
    pub(super) fn is_ready_for_turn(&self) -> bool {
        self.is_at_prompt() && self.job.state.turn().is_none()
    }

    /// Whether the agent is at its prompt, or has opened a dialog from there.
    pub(super) fn is_between_turns(&self) -> bool {
        self.is_at_prompt() || self.host.status().is_some_and(|status| status.between_turns)
    }

    /// Whether there are no status reports to go by, nor any to wait for.
    pub(super) fn is_judged_as_command(&self) -> bool {
        !self.job.is_resumable()
            && matches!(self.activity(), None | Some(Activity::Silent | Activity::Prompting { .. }))
    }

    /// How long the worker has done nothing. It is zero while a newer status waits to be taken in,
    /// as that may show activity.
    pub(super) fn quiet(&self) -> Duration {
        if self.reads.has_newer_status() {
            return Duration::ZERO;
        }
        self.now.steady.saturating_duration_since(self.clock.last_activity())
    }
}
