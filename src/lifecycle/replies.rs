//! Changes to a job's outbox, each with the writes and events that go with it.

use std::sync::Arc;

use super::Write;
use super::session::Session;
use crate::job::{Delivery, EventKind, Job, Kind, Reply, ReplyId, text};

/// What roost says to restart a turn that was cut short.
pub const CONTINUATION: &str = "Continue where you left off.";

/// Far more than anyone queues. It bounds the record, which is rewritten at every change.
const MAX_OUTBOX: usize = 1000;

pub(super) fn queue(session: &mut Session, text: Arc<str>, raw: bool) -> Result<(), String> {
    if session.job.outbox.replies().len() >= MAX_OUTBOX {
        return Err(format!("{MAX_OUTBOX} replies are waiting already; let it catch up"));
    }
    let reply = session.job.outbox.push(text, raw);
    store_new(session, &reply);
    Ok(())
}

/// Has the agent pick its turn up again, before anything else.
pub(super) fn queue_continuation(session: &mut Session) {
    let job = &mut session.job;
    if job.conversation.begun
        && job.is_resumable()
        && let Some(reply) = job.outbox.push_continuation(CONTINUATION)
    {
        store_new(session, &reply);
    }
}

fn store_new(session: &mut Session, reply: &Reply) {
    session.write(Write::Queue(reply.id, reply.text.clone()));
    announce(session, EventKind::ReplyQueued, reply);
    if !may_ask_for_secret(&session.job) {
        session.write(Write::Index(reply.id));
    }
}

/// A reply to such a job may meet a password prompt, so its text is kept in one place only.
fn may_ask_for_secret(job: &Job) -> bool {
    job.spec.kind == Kind::Command || !job.is_resumable()
}

fn announce(session: &mut Session, kind: EventKind, reply: &Reply) {
    let shown = if may_ask_for_secret(&session.job) { "" } else { &reply.text };
    session.write(Write::Event(kind, text::line(shown), Some(reply.id)));
}

/// Changes every delivery that `is_changed` accepts to another that stays in the outbox.
pub(super) fn change(session: &mut Session, is_changed: impl Fn(Delivery) -> bool, to: Delivery) {
    let changed = session.job.outbox.change(is_changed, to);
    let kind = match to {
        Delivery::Held => EventKind::ReplyHeld,
        Delivery::Uncertain => EventKind::ReplyUncertain,
        Delivery::Refused => EventKind::ReplyRefused,
        _ => return,
    };
    for reply in changed {
        announce(session, kind, &reply);
    }
}

/// Sets the waiting replies aside until the user next replies or respawns.
pub(super) fn hold(session: &mut Session) {
    change(session, |delivery| delivery == Delivery::Waiting, Delivery::Held);
}

/// Sets the reply in flight aside as uncertain or refused, for the user to decide on.
pub(super) fn set_aside(session: &mut Session, delivery: Delivery, cause: &str) {
    session.job.outbox.set_cause(text::line(cause));
    change(session, Delivery::is_in_flight, delivery);
}

pub(super) fn deliver(session: &mut Session, id: ReplyId) {
    let Some(reply) = session.job.outbox.close(id, Delivery::Delivered) else { return };
    session.job.crashes.with_reply_owed = 0;
    session.job.conversation.begun = true;
    session.write(Write::Close(id, Delivery::Delivered));
    announce(session, EventKind::ReplyDelivered, &reply);
}

pub(super) fn cancel(session: &mut Session, id: ReplyId) {
    let Some(reply) = session.job.outbox.close(id, Delivery::Cancelled) else { return };
    session.write(Write::Close(id, Delivery::Cancelled));
    announce(session, EventKind::ReplyCancelled, &reply);
}

pub(super) fn cancel_all(session: &mut Session, is_cancelled: impl Fn(Delivery) -> bool) {
    let replies = session.job.outbox.replies().iter();
    let ids: Vec<_> =
        replies.filter(|reply| is_cancelled(reply.delivery)).map(|reply| reply.id).collect();
    for id in ids {
        cancel(session, id);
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
