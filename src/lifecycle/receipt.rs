//! What became of a reply that was offered to a host.
//!
//! Its receipt is the next message from a person in the transcript, if nobody else has typed. Text
//! only breaks ties, as hooks and extensions rewrite it. A reply is typed again only if the
//! transcript shows that nothing arrived.

use std::time::Duration;

use super::turn::LAG;
use super::{Lifecycle, Write};
use crate::agents::Entry;
use crate::job::{Activity, Delivery, EventKind, Phase, Reply, Returned, Status, Typing};

/// How long an agent may rest after a reply was typed before its missing receipt counts.
const RECEIPT_PATIENCE: Duration = Duration::from_secs(6);

/// Who can have written a person's message that the transcript has just gained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Author {
    /// The reply in flight was submitted, and nobody else has typed.
    Roost,
    /// The host has yet to say.
    Undecided,
    Anyone,
}

/// What is left of a text whatever an agent's editor does to spaces and invisible characters.
fn fingerprint(text: &str) -> String {
    let core: String =
        text.chars().filter(|c| c.is_alphanumeric() || c.is_ascii_graphic()).collect();
    if core.is_empty() { text.split_whitespace().collect() } else { core }
}

/// A shield can stand before the reply.
fn is_worded_as(said: &str, reply: &Reply) -> bool {
    let typed = fingerprint(&reply.text);
    fingerprint(said).ends_with(&typed)
        || said.split_whitespace().collect::<String>().ends_with(&typed)
}

impl Lifecycle {
    fn typing_in<'a>(&self, status: &'a Status) -> Option<&'a Typing> {
        let typed = status.typed.as_ref().filter(|(ticket, _)| *ticket == self.job.last_ticket);
        typed.map(|(_, typing)| typing)
    }

    /// Whether a worker that ended with this status never submitted the reply in flight.
    pub(super) fn was_never_submitted(&self, last: &Status) -> bool {
        matches!(self.typing_in(last), None | Some(Typing::Begun | Typing::Withdrawn))
    }

    /// `status` is the host's newest, and `is_last` says that no other will follow it.
    pub(super) fn author(
        &self,
        status: Option<&Status>,
        is_last: bool,
        entries: &[Entry],
    ) -> Author {
        let Some(reply) = self.in_flight().filter(|reply| self.gives_receipt(reply)) else {
            return Author::Anyone;
        };
        let said = entries.iter().filter_map(|entry| match entry {
            Entry::Said(text) => Some(text),
            _ => None,
        });
        // An earlier message that is still unaccounted for could be the one that has arrived.
        let has_rival = reply.suspected
            || self.job.outbox.iter().any(|other| other.delivery == Delivery::Uncertain);
        if has_rival || said.into_iter().any(|text| is_worded_as(text, reply)) {
            return Author::Anyone;
        }
        let is_submitted = |status: &&Status| self.typing_in(status) == Some(&Typing::Submitted);
        match status.filter(is_submitted) {
            Some(status) if !status.typed_alone => Author::Anyone,
            Some(_) if is_last || !self.reads.has_newer_status() => Author::Roost,
            _ if is_last || self.job.phase == Phase::Down => Author::Anyone,
            _ => Author::Undecided,
        }
    }

    /// Takes a person's message in the transcript, and says whether it was the receipt of a reply.
    pub(super) fn receipt(&mut self, said: &str, author: Author) -> bool {
        let outbox = &self.job.outbox;
        let is_receipt = |reply: &Reply| {
            reply.delivery.is_in_flight() && (author == Author::Roost || is_worded_as(said, reply))
        };
        // A late receipt must be exact: the user may since have typed something like it.
        let is_late_receipt = |reply: &Reply| {
            (reply.exposed || reply.delivery.needs_decision())
                && fingerprint(&reply.text) == fingerprint(said)
        };
        let found =
            outbox.iter().position(is_receipt).or_else(|| outbox.iter().position(is_late_receipt));
        let Some(index) = found else {
            self.suspect_arrival();
            return false;
        };
        let reply = self.job.outbox.remove(index);
        self.close(&reply, Delivery::Delivered);
        true
    }

    /// The transcript can no longer show that the reply in flight did not arrive.
    pub(super) fn suspect_arrival(&mut self) {
        let in_flight = self.job.outbox.iter_mut().filter(|reply| reply.delivery.is_in_flight());
        in_flight.for_each(|reply| reply.suspected = true);
    }

    /// Learns from a new status what the host did with the reply that it was offered.
    pub(super) fn check_offer(&mut self, status: &Status) {
        // The reading that comes with this status can hold the next reply's receipt.
        self.check_taken_back(status.returned);
        let (typing, in_flight) = (self.typing_in(status), self.in_flight().cloned());
        let is_offered =
            in_flight.as_ref().is_some_and(|reply| reply.delivery == Delivery::Offered);
        let is_current = self.link.as_ref().is_some_and(|link| link.sent == status.handled);
        let was_turned_down = is_offered && typing.is_none() && is_current;
        if let Some(link) = &mut self.link {
            // A new connection has refused nothing: the offer was lost with the old one.
            link.balked = was_turned_down && link.sent > 0;
        }
        let Some(reply) = in_flight else { return };
        match typing {
            None if was_turned_down && self.job.ending.is_none() => {
                self.mark_all(Delivery::is_in_flight, Delivery::Waiting);
            }
            Some(Typing::Withdrawn) if self.job.ending.is_none() => self.wait_again(),
            None | Some(Typing::Begun | Typing::Withdrawn) => {}
            Some(Typing::Failed(cause)) => self.set_aside(Delivery::Refused, cause),
            Some(Typing::Abandoned) => {
                self.set_aside(Delivery::Uncertain, "a dialog opened while it was typed");
            }
            Some(_) if !is_offered => {}
            Some(Typing::Submitted) if self.gives_receipt(&reply) => {
                self.stirred = self.now.steady;
                self.mark_all(Delivery::is_in_flight, Delivery::Typed);
            }
            Some(typing) => {
                if *typing == Typing::Concealed {
                    self.write(Write::Conceal(reply.id));
                }
                self.close_all(Delivery::is_in_flight, Delivery::Delivered);
                self.open_turn();
                self.reads.is_after_command = self.job.spec.kind.has_transcript();
            }
        }
    }

    /// The reply has been in the input box, and was not sent from there.
    fn wait_again(&mut self) {
        for reply in self.job.outbox.iter_mut().filter(|reply| reply.delivery.is_in_flight()) {
            reply.exposed = true;
            reply.delivery = Delivery::Waiting;
        }
    }

    /// Cancels a delivered reply that the agent has taken out of the conversation again.
    fn check_taken_back(&mut self, returned: Option<Returned>) {
        let is_returned = |(ticket, _): &mut _| returned.is_some_and(|back| back.ticket == *ticket);
        if let Some((_, id)) = self.job.unanswered.take_if(is_returned) {
            self.write(Write::Close(id, Delivery::Cancelled));
            let why = "the agent took it back out of the conversation".to_owned();
            self.write(Write::Event(EventKind::ReplyCancelled, why, Some(id)));
        }
    }

    /// Decides a reply that the agent has put back in its input, or that gets no receipt.
    pub(super) fn follow_receipt(&mut self) {
        let Some(status) = self.status.as_deref() else { return };
        let returned = status.returned;
        let shown_refusal = status.shown_refusal.clone().filter(|_| status.typed_alone);
        let has_finished = status.activity == Activity::Done;
        self.check_taken_back(returned);
        let typed = self.in_flight().filter(|reply| reply.delivery == Delivery::Typed);
        let Some(reply) = typed.filter(|_| self.rests() && self.quiet() >= LAG) else { return };
        match returned.filter(|back| back.ticket == self.job.last_ticket && !reply.suspected) {
            Some(back) if back.disturbed => self.wait_again(),
            Some(_) => self.set_aside(Delivery::Refused, "the agent put it back in its input"),
            None if let Some(cause) =
                shown_refusal.filter(|_| self.turn().is_some() && !reply.suspected) =>
            {
                self.set_aside(Delivery::Refused, &cause);
            }
            None if self.quiet() < RECEIPT_PATIENCE => {}
            None if self.job.conversation.cursor.transcript.is_none()
                && has_finished
                && self.turn().is_some() =>
            {
                self.job.conversation.unrecorded = true;
                self.set_aside(
                    Delivery::Uncertain,
                    "a turn ran, and its transcript cannot be found",
                );
            }
            None => self.set_aside(Delivery::Uncertain, "the agent's transcript does not show it"),
        }
    }
}
