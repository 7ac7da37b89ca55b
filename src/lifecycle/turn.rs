//! Turns. One is over when the status report and the transcript both say so, and either can be first.

use std::collections::HashMap;
use std::time::Duration;

use super::context::{JobContext, StatusChange};
use super::{End, Write, worktree};
use crate::agents::ToolCall;
use crate::job::{Activity, ConversationMessage, Delivery, EventKind, Outcome, Rest, Role, text};

/// How long one of the two may trail the other. The worst seen is 215 ms.
pub(super) const LAG: Duration = Duration::from_secs(2);

/// How long an agent with no transcript gets to report that it has begun.
const REPORT_PATIENCE: Duration = Duration::from_secs(5);

/// A turn that ends well forgives a crash only once the new worker has lasted this long.
const STABLE: Duration = Duration::from_secs(60);

/// What is known of the current turn that is not worth storing.
#[derive(Clone, Debug, Default)]
pub(super) struct TurnNotes {
    latest_step: Option<String>,
    /// Whether one of the agent's own commands was sent, and no turn has been recorded since.
    is_after_agent_command: bool,
    /// The line of each tool call that has no result yet, by its id.
    open_calls: HashMap<String, String>,
    /// How many subagents the transcript last showed at work.
    subagents: u64,
    /// Whether a turn has ended whose answer was not announced, as its subagents went on.
    is_announcement_owed: bool,
}

impl TurnNotes {
    /// The last tool call or words of this turn.
    pub(super) fn latest_step(&self) -> Option<&str> {
        self.latest_step.as_deref()
    }

    pub(super) fn note_subagent(&mut self) {
        self.subagents += 1;
    }

    pub(super) fn set_subagents(&mut self, count: u64) {
        self.subagents = count;
    }

    pub(super) fn note_agent_command(&mut self) {
        self.is_after_agent_command = true;
    }
}

/// Whether the agent has answered for now, and will go on by itself once its subagents have ended.
pub(super) fn awaits_subagents(context: &JobContext) -> bool {
    context.turn_notes.subagents > 0
        && context.job.conversation.question.is_none()
        && context.host.live_status().is_some_and(|status| status.child_open)
}

pub(super) fn open(context: &mut JobContext) {
    context.note_activity();
    if context.job.state.open_turn() {
        context.job.progress_at = context.now.wall;
        context.turn_notes.latest_step = None;
        context.turn_notes.is_announcement_owed = false;
        context.turn_notes.open_calls.clear();
    }
}

/// Notes that the transcript shows the turn going on.
pub(super) fn record_progress(context: &mut JobContext) {
    context.note_activity();
    context.job.progress_at = context.now.wall;
    context.turn_notes.is_after_agent_command = false;
    if let Some(turn) = context.job.state.turn_mut() {
        turn.recorded = None;
    }
}

pub(super) fn record_tool_call(context: &mut JobContext, call: &ToolCall) {
    let text = call.summary(&context.job.spec.cwd);
    context.turn_notes.latest_step = Some(call.activity(&context.job.spec.cwd));
    context.turn_notes.open_calls.insert(call.id.clone(), text.clone());
    context.write(Write::Message(ConversationMessage { role: Role::Tool, text }));
    record_progress(context);
}

/// A call that went well needs no second line.
pub(super) fn record_tool_result(context: &mut JobContext, id: &str, has_failed: bool) {
    if let Some(call) = context.turn_notes.open_calls.remove(id).filter(|_| has_failed) {
        let text = format!("Failed or declined: {call}");
        context.write(Write::Message(ConversationMessage { role: Role::Tool, text }));
        context.job.progress_at = context.now.wall;
    }
}

/// Notes how the transcript says that the turn ended.
pub(super) fn record_end(context: &mut JobContext, outcome: Outcome) {
    // An error or a cancel can be followed by a plain end-of-turn record, so the first one counts.
    let first = context.job.state.turn().and_then(|turn| turn.recorded.clone());
    record_progress(context);
    if let Some(turn) = context.job.state.turn_mut() {
        turn.recorded = first.or(Some(outcome));
    }
}

pub(super) fn note_answer(context: &mut JobContext, text: String) {
    context.job.conversation.set_answer(&text);
    context.turn_notes.latest_step.clone_from(&context.job.conversation.answer_start);
    context.write(Write::Message(ConversationMessage { role: Role::Agent, text }));
    refresh_rest(context);
}

/// Rests as the last answer has it, with no event.
pub(super) fn rest_on_last_answer(context: &mut JobContext) {
    context.note_use();
    context.job.state.set_rest(context.job.conversation.rest());
}

/// Call it when the last answer has changed, as a rest that came from the old one is then stale.
pub(super) fn refresh_rest(context: &mut JobContext) {
    if matches!(context.job.state.rest(), Some(Rest::Asked | Rest::Done)) {
        rest_on_last_answer(context);
    }
}

/// Notes what the host's new status says of the turn.
pub(super) fn take_report(context: &mut JobContext, change: StatusChange) {
    let has_transcript = context.job.spec.kind.has_transcript();
    let is_busy = match context.activity() {
        Some(Activity::Working) => !context.works_in_background(),
        Some(Activity::Silent | Activity::Prompting { .. }) => !context.job.is_resumable(),
        _ => false,
    };
    // With a transcript, an end that no reply led to was only one of the agent's own commands.
    let was_turn = !has_transcript || context.job.outbox.in_flight().is_some();
    if is_busy || change.has_turn_ended && was_turn {
        open(context);
    }
    if !has_transcript && context.activity() == Some(&Activity::Working) {
        context.job.conversation.begun = true;
    }
    let is_first_prompt = change.is_first_report
        && !change.has_turn_ended
        && context.activity() == Some(&Activity::Idle);
    if let Some(turn) = context.job.state.turn_mut() {
        turn.reported = !is_busy && (turn.reported || change.has_turn_ended);
        // It was taken for a running command until it showed that it has a prompt.
        if is_first_prompt && !has_transcript {
            rest_on_last_answer(context);
        }
    }
}

/// Ends the turn if the report and the transcript agree, or if one has waited long enough.
pub(super) fn follow(context: &mut JobContext) {
    if context.turn_notes.is_announcement_owed && context.job.state.rest() == Some(&Rest::Done) {
        announce_answer(context);
    }
    let (Some(turn), Some(status)) = (context.job.state.turn(), context.host.status()) else {
        return;
    };
    if !context.is_between_turns() || context.job.outbox.in_flight().is_some() {
        return;
    }
    let has_transcript = context.job.spec.kind.has_transcript();
    let is_reported = turn.reported || context.works_in_background();
    let is_late = context.quiet() >= if has_transcript { LAG } else { REPORT_PATIENCE };
    if !is_reported && !is_late {
        return;
    }
    let message = status.message.clone();
    let outcome = match (turn.recorded.clone(), &status.activity) {
        (Some(failed @ Outcome::Failed(_)), _) => failed,
        // An agent can report an error with no message, and record the cause a moment later.
        (None, Activity::Error) if has_transcript && message.is_none() && !is_late => return,
        (_, Activity::Error) if is_reported => {
            Outcome::Failed(message.unwrap_or_else(|| "the turn failed".into()))
        }
        (Some(outcome), _) => outcome,
        (None, _) if !is_reported => return rest_on_last_answer(context),
        (None, Activity::Idle) => Outcome::Cancelled,
        (None, _) if has_transcript => return end_if_record_is_late(context),
        (None, _) => {
            note_answer(context, message.unwrap_or_default());
            Outcome::Answered
        }
    };
    conclude(context, outcome);
}

/// For a turn that is reported as over, and whose end the transcript does not show.
pub(super) fn end_if_record_is_late(context: &mut JobContext) {
    if context.quiet() < LAG {
        return;
    }
    if context.job.conversation.answer_start.is_some() {
        rest_on_last_answer(context);
    } else {
        // The transcript has nothing that roost can read, so the report alone decides.
        conclude(context, Outcome::Answered);
    }
}

pub(super) fn conclude(context: &mut JobContext, outcome: Outcome) {
    context.job.changed_at = context.now.wall;
    context.job.conversation.begun = true;
    worktree::note_turn(&mut context.job);
    context.note_use();
    match outcome {
        Outcome::Cancelled => context.job.state.set_rest(Rest::Idle),
        Outcome::Failed(cause) => fail(context, &cause),
        Outcome::Answered => {
            announce_answer(context);
            rest_on_last_answer(context);
            if context.now.steady >= context.clock.started() + STABLE {
                context.job.crashes.was_restarted = false;
            }
        }
    }
}

fn announce_answer(context: &mut JobContext) {
    let answer = context.job.conversation.answer_start.get_or_insert_default().clone();
    context.turn_notes.is_announcement_owed = awaits_subagents(context);
    // What the job now waits for is announced in its place.
    if context.turn_notes.is_announcement_owed
        || context.dialog().is_some()
        || context.job.outbox.find(Delivery::needs_decision).is_some()
    {
        return;
    }
    match context.job.conversation.question.clone() {
        Some(question) => context.event(EventKind::Question, &question),
        None => context.event(EventKind::Done, &answer),
    }
}

pub(super) fn fail(context: &mut JobContext, cause: &str) {
    context.job.state.set_rest(Rest::Failed(text::line(cause)));
    context.event(EventKind::Failed, cause);
}

pub(super) fn stop(context: &mut JobContext, note: &str) {
    context.job.state.set_rest(Rest::Stopped(note.into()));
    context.event(EventKind::Stopped, note);
}

/// An agent's own command counts as a turn until it proves to be none. One that quits the agent was
/// none, though the agent may report that it works on it.
pub(super) fn notice_quit_command(context: &mut JobContext, end: &mut End) {
    if std::mem::take(&mut context.turn_notes.is_after_agent_command)
        && let End::Exited(exit) = end
        && exit.code == Some(0)
        && exit.by_user
    {
        exit.status.activity = Activity::Idle;
        if context.job.state.turn().is_some() {
            rest_on_last_answer(context);
        }
    }
}
