//! Sends replies to the host, in order and one turn each, and finds out what became of them.
//!
//! A reply is stored as offered, with the place in the transcript, before the host hears of it. Its
//! receipt is the next message from a person past that place, if nobody else has typed. Text only
//! breaks ties, as hooks and extensions rewrite it. A reply is typed again only if the transcript
//! shows that nothing arrived.

use std::time::Duration;

use super::context::JobContext;
use super::interrupt::Interrupter;
use super::reads::Cue;
use super::{End, Write, replies, turn};
use crate::agents::{Entry, Reading};
use crate::job::{
    Activity, Delivery, Draft, Ending, EventKind, Job, Order, Reply, Returned, Status, Typing,
};

/// How long an agent may rest after a reply was typed before its missing receipt counts.
const RECEIPT_PATIENCE: Duration = Duration::from_secs(6);

/// Far longer than an agent takes to write the first record of a turn, with slow hooks too.
const RECORD_PATIENCE: Duration = Duration::from_secs(30);

/// Who can have written a person's message that the transcript has just gained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Author {
    /// The reply in flight was submitted, and nobody else has typed.
    Roost,
    /// The host has yet to say.
    Undecided,
    Anyone,
}

#[derive(Clone, Debug, Default)]
pub(super) struct ReplySender {
    /// Whether the host has just refused to type, so that asking again must wait for a new status.
    was_turned_down: bool,
    /// Whether the last reading was not taken in, as the author of a message in it was undecided.
    is_reading_put_off: bool,
    /// Whether the last reading may have missed something.
    had_gap: bool,
}

impl ReplySender {
    /// True if the last reading was skipped, so that the job's cursor is stale.
    pub(super) fn is_reading_put_off(&self) -> bool {
        self.is_reading_put_off
    }

    /// Call it for a new connection, which has refused nothing.
    pub(super) fn forget_refusal(&mut self) {
        self.was_turned_down = false;
    }

    /// Offers the next reply to the host, if the worker is ready for it.
    pub(super) fn offer_next(&self, context: &mut JobContext, interrupter: &mut Interrupter) {
        let Some(status) = context.host.current_status() else { return };
        let (job, is_command) = (&context.job, context.is_judged_as_command());
        let force = is_command && interrupter.is_active();
        let is_worker_ready = job.state.is_running()
            && job.state.ending().is_none()
            && (is_command || context.is_ready_for_turn())
            && status.draft != Draft::Blocking;
        let is_last_one_settled = job.outbox.in_flight().is_none()
            && !self.is_reading_put_off
            && (force || !self.was_turned_down);
        if !is_worker_ready || !is_last_one_settled {
            return;
        }
        let Some((ticket, reply)) = context.job.outbox.offer_next(self.had_gap) else {
            return interrupter.cancel();
        };
        let order = Order::Type { ticket, text: reply.text.clone(), raw: reply.raw, force };
        context.order(order);
    }

    /// Learns from a new status what the host did with the reply that it was offered.
    pub(super) fn check_offer(&mut self, context: &mut JobContext, status: &Status) {
        // This comes first, as the reading with this status can hold the next reply's receipt.
        check_taken_back(context, status.returned);
        let typing = typing_in(&context.job, status);
        let in_flight = context.job.outbox.in_flight().cloned();
        let is_offered =
            in_flight.as_ref().is_some_and(|reply| reply.delivery == Delivery::Offered);
        let is_untaken =
            is_offered && typing.is_none() && context.host.orders_sent() == Some(status.handled);
        // With no order sent on this connection, the offer was only lost with the last one.
        self.was_turned_down = is_untaken && status.handled > 0;
        let Some(reply) = in_flight else { return };
        let is_ending = context.job.state.ending().is_some();
        match typing {
            None if is_untaken && !is_ending => {
                replies::change(context, Delivery::is_in_flight, Delivery::Waiting);
            }
            Some(Typing::Withdrawn) if !is_ending => context.job.outbox.take_back_from_input(),
            None | Some(Typing::Begun | Typing::Withdrawn) => {}
            Some(Typing::Failed(cause)) => replies::set_aside(context, Delivery::Refused, cause),
            Some(Typing::Abandoned) => {
                replies::set_aside(
                    context,
                    Delivery::Uncertain,
                    "a dialog opened while it was typed",
                );
            }
            Some(Typing::Submitted | Typing::Concealed) if !is_offered => {}
            Some(Typing::Submitted) if gives_receipt(&context.job, &reply) => {
                context.note_activity();
                replies::change(context, Delivery::is_in_flight, Delivery::Typed);
            }
            Some(Typing::Submitted) => deliver_without_receipt(context, &reply),
            Some(Typing::Concealed) => {
                context.write(Write::Conceal(reply.id));
                deliver_without_receipt(context, &reply);
            }
        }
    }

    /// Says who wrote the messages of a reading, and notes whether it must be read again later.
    pub(super) fn judge_reading(
        &mut self,
        context: &mut JobContext,
        cue: &Cue,
        reading: &Reading,
    ) -> Author {
        let author = author_of(context, cue, &reading.entries);
        let is_by_person = |entry: &Entry| matches!(entry, Entry::Said(_) | Entry::Refused(_));
        self.is_reading_put_off =
            author == Author::Undecided && reading.entries.iter().any(is_by_person);
        self.had_gap = reading.has_gap;
        if reading.has_gap {
            context.job.outbox.suspect_arrival();
        }
        author
    }
}

pub(super) fn gives_receipt(job: &Job, reply: &Reply) -> bool {
    job.spec.kind.has_transcript() && !reply.raw
}

fn deliver_without_receipt(context: &mut JobContext, reply: &Reply) {
    replies::deliver(context, reply.id);
    turn::open(context);
    if context.job.spec.kind.has_transcript() {
        context.turn_notes.note_agent_command();
    }
}

/// What a status says of the job's last ticket.
fn typing_in<'a>(job: &Job, status: &'a Status) -> Option<&'a Typing> {
    let (ticket, typing) = status.typed.as_ref()?;
    (*ticket == job.outbox.last_ticket()).then_some(typing)
}

/// What is left of a text whatever an agent's editor does to spaces and invisible characters.
fn fingerprint(text: &str) -> String {
    let kept: String =
        text.chars().filter(|c| c.is_alphanumeric() || c.is_ascii_graphic()).collect();
    if kept.is_empty() { text.split_whitespace().collect() } else { kept }
}

/// Only the end is compared, as roost puts a character before a reply that looks like a command.
fn is_worded_as(said: &str, reply: &Reply) -> bool {
    let typed = fingerprint(&reply.text);
    fingerprint(said).ends_with(&typed)
        || said.split_whitespace().collect::<String>().ends_with(&typed)
}

fn author_of(context: &JobContext, cue: &Cue, entries: &[Entry]) -> Author {
    let job = &context.job;
    let Some(reply) = job.outbox.in_flight().filter(|reply| gives_receipt(job, reply)) else {
        return Author::Anyone;
    };
    // An earlier message that is still unaccounted for could be the one that has arrived.
    let has_rival = reply.may_have_arrived || job.outbox.has(Delivery::Uncertain);
    let text_decides =
        entries.iter().any(|entry| matches!(entry, Entry::Said(said) if is_worded_as(said, reply)));
    if has_rival || text_decides {
        return Author::Anyone;
    }
    let is_last_status = matches!(cue, Cue::End(_));
    let newest = cue.status().or(context.host.status());
    match newest.filter(|status| typing_in(job, status) == Some(&Typing::Submitted)) {
        Some(status) if !status.typed_alone => Author::Anyone,
        Some(_) if is_last_status || !context.reads.has_newer_status() => Author::Roost,
        None if is_last_status => Author::Anyone,
        Some(_) | None if !job.state.has_worker() => Author::Anyone,
        Some(_) | None => Author::Undecided,
    }
}

/// Takes a person's message in the transcript, and says whether it was the receipt of a reply.
pub(super) fn take_receipt(context: &mut JobContext, said: &str, author: Author) -> bool {
    let outbox = &context.job.outbox;
    let in_flight =
        outbox.in_flight().filter(|reply| author == Author::Roost || is_worded_as(said, reply));
    // A late receipt must be exact: the user may since have typed something like it.
    let is_late_receipt = |reply: &&Reply| {
        (reply.was_in_input || reply.delivery.needs_decision())
            && fingerprint(&reply.text) == fingerprint(said)
    };
    let found = in_flight.or_else(|| outbox.replies().iter().find(is_late_receipt));
    let found = found.map(|reply| reply.id);
    match found {
        Some(id) => replies::deliver(context, id),
        None => context.job.outbox.suspect_arrival(),
    }
    found.is_some()
}

/// Cancels a delivered reply that the agent has taken out of the conversation again.
fn check_taken_back(context: &mut JobContext, returned: Option<Returned>) {
    if let Some((ticket, id)) = context.job.outbox.unanswered()
        && returned.is_some_and(|returned| returned.ticket == ticket)
    {
        context.job.outbox.forget_unanswered();
        context.write(Write::Close(id, Delivery::Cancelled));
        let why = "the agent took it back out of the conversation".to_owned();
        context.write(Write::Event(EventKind::ReplyCancelled, why, Some(id)));
    }
}

/// Decides a reply that the agent has put back in its input, or that gets no receipt.
pub(super) fn follow_receipt(context: &mut JobContext) {
    let Some(status) = context.host.status() else { return };
    let returned = status.returned;
    let shown_refusal = status.shown_refusal.clone().filter(|_| status.typed_alone);
    let has_finished = status.activity == Activity::Done;
    check_taken_back(context, returned);

    let job = &context.job;
    let Some(reply) = job.outbox.find(|delivery| delivery == Delivery::Typed) else { return };
    if !context.is_at_prompt() || context.quiet() < turn::LAG {
        return;
    }
    let has_turn_run = job.state.turn().is_some();
    let did_not_arrive = !reply.may_have_arrived;
    let returned =
        returned.filter(|back| back.ticket == job.outbox.last_ticket() && did_not_arrive);
    if returned.is_some_and(|back| back.disturbed) {
        context.job.outbox.take_back_from_input();
    } else if returned.is_some() {
        replies::set_aside(context, Delivery::Refused, "the agent put it back in its input");
    } else if let Some(cause) = shown_refusal.filter(|_| has_turn_run && did_not_arrive) {
        replies::set_aside(context, Delivery::Refused, &cause);
    } else {
        give_up_on_receipt_if_late(context, has_turn_run && has_finished);
    }
}

/// Call it while the agent is at its prompt.
pub(super) fn give_up_on_receipt_if_late(context: &mut JobContext, has_turn_finished: bool) {
    if !context.job.outbox.has(Delivery::Typed) || context.quiet() < RECEIPT_PATIENCE {
        return;
    }
    let conversation = &mut context.job.conversation;
    let cause = if has_turn_finished && conversation.cursor.transcript.is_none() {
        conversation.unrecorded = true;
        "a turn ran, and its transcript cannot be found"
    } else {
        "the agent's transcript does not show it"
    };
    replies::set_aside(context, Delivery::Uncertain, cause);
}

/// Call it as a worker ends. A long turn with no transcript to be found has written it elsewhere.
pub(super) fn check_turn_was_recorded(context: &mut JobContext) {
    let is_long =
        context.activity() == Some(&Activity::Working) && context.quiet() >= RECORD_PATIENCE;
    let job = &mut context.job;
    if is_long && job.outbox.has(Delivery::Typed) && job.conversation.cursor.transcript.is_none() {
        job.conversation.unrecorded = true;
        job.outbox.suspect_arrival();
    }
}

/// Decides the reply that was in flight when its worker ended. One that was found in the transcript
/// has already left the outbox. One that was submitted and has no receipt becomes `if_submitted`.
pub(super) fn decide_after_end(
    context: &mut JobContext,
    end: &End,
    ending: Option<&Ending>,
    if_submitted: Delivery,
) {
    let job = &context.job;
    let Some(reply) = job.outbox.in_flight() else { return };
    let was_never_submitted = end.status().is_some_and(|last| {
        matches!(typing_in(job, last), None | Some(Typing::Begun | Typing::Withdrawn))
    });
    let fate = if was_never_submitted {
        Delivery::Waiting
    } else if reply.may_have_arrived || !gives_receipt(job, reply) {
        Delivery::Uncertain
    } else {
        if_submitted
    };
    if fate == Delivery::Waiting && matches!(ending, Some(Ending::Stop | Ending::Remove)) {
        return replies::cancel_all(context, Delivery::is_in_flight);
    }
    context.note_activity();
    if fate == Delivery::Uncertain {
        replies::set_aside(context, fate, "the session ended before its receipt came");
    } else {
        replies::change(context, Delivery::is_in_flight, fate);
    }
}
