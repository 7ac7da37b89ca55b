//! Turns. One is over when the status report and the transcript both say so: either can be first.

use std::time::{Duration, Instant};

use super::{Lifecycle, Write};
use crate::job::{
    Activity, ConversationMessage, Dialog, EventKind, Order, Outcome, Phase, Role, Standing, Turn,
    text,
};

/// How long one of the two may trail the other. The worst seen is 215 ms.
pub(super) const LAG: Duration = Duration::from_secs(2);

/// How long an agent with no transcript gets to report that it has begun.
const REPORT_PATIENCE: Duration = Duration::from_secs(5);

/// A turn that ends well forgives a crash only once the new worker has lasted this long.
const STABLE: Duration = Duration::from_secs(60);

/// A second Esc sooner than this would open the agents' rewind menus.
const INTERRUPT_AGAIN: Duration = Duration::from_millis(1500);

/// Some dialogs, such as a login, do not close on Esc. They are then the user's again.
const MAX_INTERRUPTS: u8 = 4;

/// A turn that is to be ended with Esc.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interruption {
    next_press: Instant,
    presses: u8,
}

impl Interruption {
    pub fn at(now: Instant) -> Self {
        Self { next_press: now, presses: 0 }
    }
}

impl Lifecycle {
    pub(super) fn activity(&self) -> Option<&Activity> {
        self.status.as_ref().map(|status| &status.activity)
    }

    pub(super) fn dialog(&self) -> Option<&Dialog> {
        match self.activity() {
            Some(Activity::Blocked(dialog)) if self.job.ending.is_none() => Some(dialog),
            _ => None,
        }
    }

    pub(super) fn turn(&self) -> Option<&Turn> {
        match &self.job.standing {
            Standing::Working(turn) => Some(turn),
            _ => None,
        }
    }

    fn turn_mut(&mut self) -> Option<&mut Turn> {
        match &mut self.job.standing {
            Standing::Working(turn) => Some(turn),
            _ => None,
        }
    }

    /// Whether the report says working only because of work in the background.
    fn works_in_background(&self) -> bool {
        self.status.as_ref().is_some_and(|s| s.activity == Activity::Working && s.child_open)
            && self.job.spec.kind.has_transcript()
            && self.turn().is_none_or(|turn| turn.recorded.is_some())
    }

    /// Whether the agent is at its own prompt.
    pub(super) fn rests(&self) -> bool {
        self.activity().is_some_and(Activity::is_rest) || self.works_in_background()
    }

    /// Whether it rests, or has opened a dialog while at rest.
    pub(super) fn is_between_turns(&self) -> bool {
        self.rests() || self.status.as_ref().is_some_and(|status| status.between_turns)
    }

    pub(super) fn open_turn(&mut self) {
        self.stirred = self.now.steady;
        if !matches!(self.job.standing, Standing::Working(_) | Standing::Stopped(_)) {
            self.job.standing = Standing::Working(Turn::default());
            (self.job.progress_at, self.doing) = (self.now.wall, None);
        }
    }

    /// Notes what the transcript says of the turn: that it goes on, or how it ended.
    pub(super) fn record(&mut self, outcome: Option<Outcome>) {
        (self.stirred, self.job.progress_at) = (self.now.steady, self.now.wall);
        self.reads.is_after_command = false;
        if let Some(turn) = self.turn_mut() {
            // An error or a cancel can be followed by a plain end-of-turn record.
            turn.recorded = outcome.map(|outcome| turn.recorded.take().unwrap_or(outcome));
        }
    }

    pub(super) fn note_answer(&mut self, text: String) {
        self.job.conversation.answer_start = Some(text::answer_start(&text));
        self.job.conversation.question = text::question(&text);
        self.doing.clone_from(&self.job.conversation.answer_start);
        self.write(Write::Message(ConversationMessage { role: Role::Agent, text }));
        if matches!(self.job.standing, Standing::Asked | Standing::Done) {
            self.restore();
        }
    }

    /// Notes what a new status says of the turn.
    pub(super) fn report_turn(&mut self, ended: bool, first_report: bool) {
        let has_transcript = self.job.spec.kind.has_transcript();
        let busy = match self.activity() {
            Some(Activity::Working) => !self.works_in_background(),
            Some(Activity::Silent | Activity::Prompting { .. }) => !self.job.is_resumable(),
            _ => false,
        };
        // With a transcript, an end that no reply led to was only one of the agent's own commands.
        if busy || ended && (!has_transcript || self.in_flight().is_some()) {
            self.open_turn();
        }
        self.job.conversation.begun |=
            !has_transcript && self.activity() == Some(&Activity::Working);
        if let Some(turn) = self.turn_mut() {
            turn.reported = !busy && (turn.reported || ended);
        }
        let at_prompt = first_report && !ended && self.activity() == Some(&Activity::Idle);
        if at_prompt && !has_transcript && self.turn().is_some() {
            self.restore();
        }
    }

    /// Ends the turn if the signs agree, or if one has waited long enough for the other.
    pub(super) fn follow_turn(&mut self) {
        let (Some(turn), Some(status)) = (self.turn(), &self.status) else { return };
        if !self.is_between_turns() || self.in_flight().is_some() {
            return;
        }
        let has_transcript = self.job.spec.kind.has_transcript();
        let reported = turn.reported || self.works_in_background();
        let late = self.quiet() >= if has_transcript { LAG } else { REPORT_PATIENCE };
        let message = status.message.clone();
        let outcome = match (turn.recorded.clone(), &status.activity) {
            _ if !reported && !late => return,
            (Some(failed @ Outcome::Failed(_)), _) => failed,
            // Codex reports an error with no message, and records the cause a moment later.
            (None, Activity::Error) if has_transcript && message.is_none() && !late => return,
            (_, Activity::Error) if reported => {
                Outcome::Failed(message.unwrap_or_else(|| "the turn failed".into()))
            }
            (Some(outcome), _) => outcome,
            (None, Activity::Idle) if reported => Outcome::Cancelled,
            (None, _) if reported && !has_transcript => {
                self.note_answer(message.unwrap_or_default());
                Outcome::Answered
            }
            (None, _) if !late => return,
            // The transcript has nothing that roost can read, so the report alone decides.
            (None, _) if reported && self.job.conversation.answer_start.is_none() => {
                self.job.conversation.answer_start = Some(String::new());
                Outcome::Answered
            }
            (None, _) => return self.restore(),
        };
        self.conclude(outcome);
    }

    pub(super) fn conclude(&mut self, outcome: Outcome) {
        (self.job.changed_at, self.idle_since) = (self.now.wall, self.now.steady);
        self.job.conversation.begun = true;
        match outcome {
            Outcome::Cancelled => self.job.standing = Standing::Idle,
            Outcome::Failed(cause) => self.fail(&cause),
            Outcome::Answered => {
                let gist = self.job.conversation.answer_start.get_or_insert_default().clone();
                // What the job now waits for is announced in its place.
                let is_held_up = self.dialog().is_some() || self.undecided_reply().is_some();
                match self.job.conversation.question.clone() {
                    _ if is_held_up => {}
                    Some(question) => self.event(EventKind::Question, &question),
                    None => self.event(EventKind::Done, &gist),
                }
                self.restore();
                self.job.restarted &= self.now.steady < self.started + STABLE;
            }
        }
    }

    pub(super) fn fail(&mut self, cause: &str) {
        self.job.standing = Standing::Failed(text::line(cause));
        self.event(EventKind::Failed, cause);
    }

    /// Takes the standing from the last answer.
    pub(super) fn restore(&mut self) {
        self.idle_since = self.now.steady;
        self.job.standing = match &self.job.conversation {
            conversation if conversation.question.is_some() => Standing::Asked,
            conversation if conversation.answer_start.is_some() => Standing::Done,
            _ => Standing::Idle,
        };
    }

    pub(super) fn interrupt(&mut self) {
        if self.is_judged_as_command() {
            self.order(Order::Interrupt);
        } else {
            self.interrupting = Some(Interruption::at(self.now.steady));
        }
    }

    /// Whether there are no status reports to go by, nor any to wait for.
    pub(super) fn is_judged_as_command(&self) -> bool {
        !self.job.is_resumable()
            && matches!(self.activity(), None | Some(Activity::Silent | Activity::Prompting { .. }))
    }

    pub(super) fn interrupt_time(&self) -> Option<Instant> {
        let status = self.current_status().filter(|_| self.job.ending.is_none())?;
        let busy = matches!(status.activity, Activity::Working | Activity::Blocked(_));
        let next_press = self.interrupting.filter(|_| busy && !self.rests())?.next_press;
        // A reply that is cut off before its record is written would have no known fate.
        Some(self.in_flight().map_or(next_press, |_| next_press.max(self.stirred + LAG)))
    }

    /// Presses Esc until the agent rests: declining a dialog need not end its turn.
    pub(super) fn drive_interrupt(&mut self) {
        if self.interrupt_time().is_some_and(|at| at <= self.now.steady) {
            let presses = self.interrupting.map_or(0, |interruption| interruption.presses) + 1;
            let next_press = self.now.steady + INTERRUPT_AGAIN;
            self.interrupting =
                (presses <= MAX_INTERRUPTS).then_some(Interruption { next_press, presses });
            if self.interrupting.is_some() {
                self.order(Order::Interrupt);
            }
        }
        let calm = self.rests() && self.turn().is_none() && self.in_flight().is_none();
        if calm || self.job.phase == Phase::Down {
            self.interrupting = None;
        }
    }
}
