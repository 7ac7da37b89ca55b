//! Changes to a job's outbox, each with the writes and events that go with it.

use std::sync::Arc;

use super::Write;
use super::context::JobContext;
use crate::job::{Delivery, EventKind, Job, Kind, Reply, ReplyId, text};

/// What roost says to restart a turn that was cut short.
pub const CONTINUATION: &str = "Continue where you left off.";

/// Far more than anyone queues. It bounds the record, which is rewritten at every change.
const MAX_OUTBOX: usize = 1000;

pub(super) fn queue(context: &mut JobContext, text: Arc<str>, raw: bool) -> Result<(), String> {
    if context.job.outbox.replies().len() >= MAX_OUTBOX {
        return Err(format!("{MAX_OUTBOX} replies are waiting already; let it catch up"));
    }
    let reply = context.job.outbox.push(text, raw);
    store_new(context, &reply);
    Ok(())
}

/// Has the agent pick its turn up again, before anything else.
pub(super) fn queue_continuation(context: &mut JobContext) {
    let job = &mut context.job;
    if job.conversation.begun
        && job.is_resumable()
        && let Some(reply) = job.outbox.push_continuation(CONTINUATION)
    {
        store_new(context, &reply);
    }
}

fn store_new(context: &mut JobContext, reply: &Reply) {
    context.write(Write::Queue(reply.id, reply.text.clone()));
    announce(context, EventKind::ReplyQueued, reply);
    if !may_ask_for_secret(&context.job) {
        context.write(Write::Index(reply.id));
    }
}

/// A reply to such a job may meet a password prompt, so its text is kept in one place only.
fn may_ask_for_secret(job: &Job) -> bool {
    job.spec.kind == Kind::Command || !job.is_resumable()
}

fn announce(context: &mut JobContext, kind: EventKind, reply: &Reply) {
    let shown = if may_ask_for_secret(&context.job) { "" } else { &reply.text };
    context.write(Write::Event(kind, text::line(shown), Some(reply.id)));
}

/// Changes every delivery that `is_changed` accepts to another that stays in the outbox.
pub(super) fn change(
    context: &mut JobContext,
    is_changed: impl Fn(Delivery) -> bool,
    to: Delivery,
) {
    let changed = context.job.outbox.change(is_changed, to);
    let kind = match to {
        Delivery::Held => EventKind::ReplyHeld,
        Delivery::Uncertain => EventKind::ReplyUncertain,
        Delivery::Refused => EventKind::ReplyRefused,
        _ => return,
    };
    for reply in changed {
        announce(context, kind, &reply);
    }
}

/// Sets the waiting replies aside until the user next replies or respawns.
pub(super) fn hold(context: &mut JobContext) {
    change(context, |delivery| delivery == Delivery::Waiting, Delivery::Held);
}

/// Sets the reply in flight aside as uncertain or refused, for the user to decide on.
pub(super) fn set_aside(context: &mut JobContext, delivery: Delivery, cause: &str) {
    context.job.outbox.set_cause(text::line(cause));
    change(context, Delivery::is_in_flight, delivery);
}

pub(super) fn deliver(context: &mut JobContext, id: ReplyId) {
    let Some(reply) = context.job.outbox.close(id, Delivery::Delivered) else { return };
    context.job.crashes.with_reply_owed = 0;
    context.job.conversation.begun = true;
    context.write(Write::Close(id, Delivery::Delivered));
    announce(context, EventKind::ReplyDelivered, &reply);
}

pub(super) fn cancel(context: &mut JobContext, id: ReplyId) {
    let Some(reply) = context.job.outbox.close(id, Delivery::Cancelled) else { return };
    context.write(Write::Close(id, Delivery::Cancelled));
    announce(context, EventKind::ReplyCancelled, &reply);
}

pub(super) fn cancel_all(context: &mut JobContext, is_cancelled: impl Fn(Delivery) -> bool) {
    let replies = context.job.outbox.replies().iter();
    let ids: Vec<_> =
        replies.filter(|reply| is_cancelled(reply.delivery)).map(|reply| reply.id).collect();
    for id in ids {
        cancel(context, id);
    }
}

/// What the user is told of the first reply that waits for their decision.
pub(super) fn describe_undecided(job: &Job) -> Option<String> {
    let reply = job.outbox.find(Delivery::needs_decision)?;
    let fate = match reply.delivery {
        Delivery::Refused => "was not taken",
        _ => "may not have arrived",
    };
    let cause = reply.cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
    Some(format!("reply {} {fate}{cause}", reply.id.0))
}
