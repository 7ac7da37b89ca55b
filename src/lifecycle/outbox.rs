//! The outbox: prompts and replies go in order, one turn each, and at most once.
//!
//! A reply is marked as offered, with the place in the transcript, before the host hears of it.
//! So after any crash, whatever the transcript holds past that place decides whether it arrived.

use std::sync::Arc;

use super::{Lifecycle, Write};
use crate::job::{
    Activity, Delivery, Draft, EventKind, Kind, Order, Phase, Reply, ReplyId, WaitReason, text,
};

/// What restarts a turn that was cut short.
pub const CONTINUATION: &str = "Continue where you left off.";

/// Far more than anyone queues; it bounds the record that is rewritten at every change.
const MAX_OUTBOX: usize = 1000;

impl Lifecycle {
    pub(super) fn owes(&self) -> bool {
        self.job.outbox.iter().any(|reply| reply.delivery.is_owed())
    }

    pub(super) fn in_flight(&self) -> Option<&Reply> {
        self.job.outbox.iter().find(|reply| reply.delivery.is_in_flight())
    }

    pub(super) fn queue(&mut self, text: Arc<str>, raw: bool) -> Result<(), String> {
        if self.job.outbox.len() >= MAX_OUTBOX {
            return Err(format!("{MAX_OUTBOX} replies are waiting already; let it catch up"));
        }
        let reply = self.new_reply(text, raw, false);
        self.job.outbox.push(reply);
        Ok(())
    }

    /// Has the agent pick its turn up again, before anything else.
    pub(super) fn nudge(&mut self) {
        let pending = |reply: &Reply| reply.nudge && !reply.delivery.needs_decision();
        let has_turn =
            self.job.conversation.begun && self.job.is_resumable() && !self.is_followed();
        if has_turn && !self.job.outbox.iter().any(pending) {
            let reply = self.new_reply(CONTINUATION.into(), false, true);
            self.job.outbox.insert(0, reply);
        }
    }

    fn new_reply(&mut self, text: Arc<str>, raw: bool, nudge: bool) -> Reply {
        self.job.last_reply.0 += 1;
        let id = self.job.last_reply;
        let reply = Reply {
            id,
            text,
            raw,
            nudge,
            delivery: Delivery::Waiting,
            suspected: false,
            exposed: false,
            cause: None,
        };
        self.write(Write::Queue(id, reply.text.clone()));
        self.reply_event(EventKind::ReplyQueued, &reply);
        if !self.may_ask_for_secret() {
            self.write(Write::Index(id));
        }
        reply
    }

    /// A reply may then meet a password prompt, so its text is kept in one place only.
    fn may_ask_for_secret(&self) -> bool {
        self.job.spec.kind == Kind::Command || !self.job.is_resumable()
    }

    pub(super) fn reply_event(&mut self, kind: EventKind, reply: &Reply) {
        let shown = if self.may_ask_for_secret() { "" } else { &reply.text };
        self.write(Write::Event(kind, text::line(shown), Some(reply.id)));
    }

    /// Moves every reply that is `from` to another place within the outbox.
    pub(super) fn mark_all(&mut self, from: impl Fn(Delivery) -> bool, to: Delivery) {
        for index in 0..self.job.outbox.len() {
            if from(self.job.outbox[index].delivery) {
                self.job.outbox[index].delivery = to;
                let kind = match to {
                    Delivery::Held => EventKind::ReplyHeld,
                    Delivery::Uncertain => EventKind::ReplyUncertain,
                    Delivery::Refused => EventKind::ReplyRefused,
                    _ => continue,
                };
                self.reply_event(kind, &self.job.outbox[index].clone());
            }
        }
    }

    pub(super) fn hold_replies(&mut self) {
        self.mark_all(|delivery| delivery == Delivery::Waiting, Delivery::Held);
    }

    /// Takes every reply that is `from` out of the outbox, as delivered or cancelled.
    pub(super) fn close_all(&mut self, from: impl Fn(Delivery) -> bool, end: Delivery) {
        let closing: Vec<_> =
            self.job.outbox.extract_if(.., |reply| from(reply.delivery)).collect();
        closing.iter().for_each(|reply| self.close(reply, end));
    }

    pub(super) fn close(&mut self, reply: &Reply, end: Delivery) {
        self.write(Write::Close(reply.id, end));
        if end == Delivery::Delivered {
            (self.job.stumbles, self.job.conversation.begun) = (0, true);
            self.job.unanswered =
                reply.delivery.is_in_flight().then_some((self.job.last_ticket, reply.id));
            self.reply_event(EventKind::ReplyDelivered, reply);
        } else {
            self.reply_event(EventKind::ReplyCancelled, reply);
        }
    }

    pub(super) fn withdraw(&mut self, id: ReplyId) -> Result<(), String> {
        let found = self.job.outbox.iter().position(|r| r.id == id && !r.delivery.is_in_flight());
        let reply = self.job.outbox.remove(found.ok_or("that reply has already been sent")?);
        self.close(&reply, Delivery::Cancelled);
        Ok(())
    }

    /// Sets the reply in flight aside as uncertain or refused, for the user to decide on.
    pub(super) fn set_aside(&mut self, delivery: Delivery, cause: &str) {
        for reply in self.job.outbox.iter_mut().filter(|reply| reply.delivery.is_in_flight()) {
            reply.cause = Some(text::line(cause));
        }
        self.mark_all(Delivery::is_in_flight, delivery);
    }

    /// What the user is told of the first reply that waits for their decision.
    pub(super) fn undecided_reply(&self) -> Option<String> {
        let reply = self.job.outbox.iter().find(|reply| reply.delivery.needs_decision())?;
        let fate = if reply.delivery == Delivery::Refused {
            "was not taken"
        } else {
            "may not have arrived"
        };
        let cause = reply.cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
        Some(format!("reply {} {fate}{cause}", reply.id.0))
    }

    pub(super) fn gives_receipt(&self, reply: &Reply) -> bool {
        self.job.spec.kind.has_transcript() && !reply.raw
    }

    /// Offers the next reply to the host, if the worker is ready for it.
    pub(super) fn offer_next(&mut self) {
        let Some(status) = self.current_status() else { return };
        let as_command = self.is_judged_as_command();
        let force = as_command && self.interrupting.is_some();
        let ready = as_command || self.rests() && self.turn().is_none();
        if !ready
            || self.job.phase != Phase::Up
            || self.job.ending.is_some()
            || status.draft == Draft::Blocking
            || self.in_flight().is_some()
            || self.reads.is_deferred
            || self.link.as_ref().is_some_and(|link| link.balked && !force)
        {
            return;
        }
        let mut outbox = self.job.outbox.iter_mut();
        let Some(reply) = outbox.find(|reply| reply.delivery == Delivery::Waiting) else {
            self.interrupting = None;
            return;
        };
        reply.delivery = Delivery::Offered;
        reply.suspected = self.reads.had_gap;
        reply.cause = None;
        self.job.last_ticket.0 += 1;
        let (text, raw) = (reply.text.clone(), reply.raw);
        self.order(Order::Type { ticket: self.job.last_ticket, text, raw, force });
    }

    /// What the owed replies wait for, if it is more than a moment.
    pub(super) fn wait_reason(&self) -> Option<WaitReason> {
        // Only the host can tell whether a command that shows no prompt reads all the same.
        let unprompted = self.is_judged_as_command() && self.activity() == Some(&Activity::Silent);
        let waits =
            |delivery| delivery == Delivery::Waiting || unprompted && delivery == Delivery::Offered;
        self.job.outbox.iter().find(|reply| waits(reply.delivery))?;
        let draft = self.status.as_ref().is_some_and(|status| status.draft == Draft::Blocking);
        let reason = match self.activity() {
            _ if self.job.ending.is_some() => return None,
            _ if self.job.phase == Phase::Down && self.job.setback.is_some() => {
                WaitReason::NextStart
            }
            _ if self.job.phase == Phase::Down && self.gone_since.is_some() => {
                WaitReason::ChatsDaemon
            }
            _ if self.interrupting.is_some() => return None,
            Some(Activity::Blocked(_)) => WaitReason::Dialog,
            Some(_) if self.is_judged_as_command() => WaitReason::Prompt,
            Some(_) if self.turn().is_some() || self.in_flight().is_some() => WaitReason::Turn,
            Some(_) if draft => WaitReason::Draft,
            _ => return None,
        };
        Some(reason)
    }
}
