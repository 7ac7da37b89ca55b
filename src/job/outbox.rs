//! A job's replies that are neither delivered nor cancelled, in order. At most one is in flight.

use std::sync::Arc;

use super::{Delivery, Reply, ReplyId, Ticket};

/// The queue of a job's replies, and the counters that number them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outbox {
    replies: Vec<Reply>,
    last_id: ReplyId,
    last_ticket: Ticket,
    /// The last delivered reply and its ticket, until the agent begins to answer it. Until then,
    /// an interrupt can make the agent take it back.
    unanswered: Option<(Ticket, ReplyId)>,
}

impl Outbox {
    /// Puts together one that was stored.
    pub(crate) fn from_parts(
        replies: Vec<Reply>,
        last_id: ReplyId,
        last_ticket: Ticket,
        unanswered: Option<(Ticket, ReplyId)>,
    ) -> Self {
        Self { replies, last_id, last_ticket, unanswered }
    }

    /// Gives each reply its text, which is stored apart.
    pub(crate) fn fill_texts(&mut self, mut text_of: impl FnMut(ReplyId) -> Arc<str>) {
        for reply in &mut self.replies {
            reply.text = text_of(reply.id);
        }
    }

    /// The next to be sent comes first.
    pub fn replies(&self) -> &[Reply] {
        &self.replies
    }

    pub(crate) fn last_id(&self) -> ReplyId {
        self.last_id
    }

    /// The ticket of the reply in flight, or of the last that was.
    pub(crate) fn last_ticket(&self) -> Ticket {
        self.last_ticket
    }

    pub(crate) fn unanswered(&self) -> Option<(Ticket, ReplyId)> {
        self.unanswered
    }

    pub(crate) fn find(&self, is_wanted: impl Fn(Delivery) -> bool) -> Option<&Reply> {
        self.replies.iter().find(|reply| is_wanted(reply.delivery))
    }

    pub(crate) fn count(&self, is_counted: impl Fn(Delivery) -> bool) -> usize {
        self.replies.iter().filter(|reply| is_counted(reply.delivery)).count()
    }

    pub(crate) fn has(&self, delivery: Delivery) -> bool {
        self.find(|other| other == delivery).is_some()
    }

    /// Whether roost is working to get any reply there.
    pub(crate) fn owes(&self) -> bool {
        self.find(Delivery::is_owed).is_some()
    }

    pub(crate) fn in_flight(&self) -> Option<&Reply> {
        self.find(Delivery::is_in_flight)
    }

    fn in_flight_mut(&mut self) -> Option<&mut Reply> {
        self.replies.iter_mut().find(|reply| reply.delivery.is_in_flight())
    }

    fn new_reply(&mut self, text: Arc<str>) -> Reply {
        self.last_id.0 += 1;
        Reply {
            id: self.last_id,
            text,
            raw: false,
            is_continuation: false,
            delivery: Delivery::Waiting,
            may_have_arrived: false,
            was_in_input: false,
            cause: None,
        }
    }

    /// Adds a reply of the user's at the end.
    pub(crate) fn push(&mut self, text: Arc<str>, raw: bool) -> Reply {
        let reply = Reply { raw, ..self.new_reply(text) };
        self.replies.push(reply.clone());
        reply
    }

    /// Adds roost's own request to go on at the front, unless one is on its way already.
    pub(crate) fn push_continuation(&mut self, text: &str) -> Option<Reply> {
        let is_on_its_way =
            |reply: &Reply| reply.is_continuation && !reply.delivery.needs_decision();
        if self.replies.iter().any(is_on_its_way) {
            return None;
        }
        let reply = Reply { is_continuation: true, ..self.new_reply(text.into()) };
        self.replies.insert(0, reply.clone());
        Some(reply)
    }

    /// Puts the first waiting reply in flight, under a new ticket.
    pub(crate) fn offer_next(&mut self, may_have_arrived: bool) -> Option<(Ticket, &Reply)> {
        let reply = self.replies.iter_mut().find(|reply| reply.delivery == Delivery::Waiting)?;
        reply.delivery = Delivery::Offered;
        reply.may_have_arrived = may_have_arrived;
        reply.cause = None;
        self.last_ticket.0 += 1;
        Some((self.last_ticket, reply))
    }

    /// Changes every delivery that `is_changed` accepts, and returns those replies.
    pub(crate) fn change(
        &mut self,
        is_changed: impl Fn(Delivery) -> bool,
        to: Delivery,
    ) -> Vec<Reply> {
        let mut changed = Vec::new();
        for reply in self.replies.iter_mut().filter(|reply| is_changed(reply.delivery)) {
            reply.delivery = to;
            changed.push(reply.clone());
        }
        changed
    }

    /// Notes why the reply in flight is about to be set aside.
    pub(crate) fn set_cause(&mut self, cause: String) {
        if let Some(reply) = self.in_flight_mut() {
            reply.cause = Some(cause);
        }
    }

    /// Notes that the transcript can no longer show that the reply in flight did not arrive.
    pub(crate) fn suspect_arrival(&mut self) {
        if let Some(reply) = self.in_flight_mut() {
            reply.may_have_arrived = true;
        }
    }

    /// Has the reply in flight wait again. It was in the input box, and was not sent from there.
    pub(crate) fn take_back_from_input(&mut self) {
        if let Some(reply) = self.in_flight_mut() {
            reply.was_in_input = true;
            reply.delivery = Delivery::Waiting;
        }
    }

    /// Takes out a reply that is delivered or cancelled, and returns it as it was.
    pub(crate) fn close(&mut self, id: ReplyId, end: Delivery) -> Option<Reply> {
        let reply = self.replies.remove(self.replies.iter().position(|reply| reply.id == id)?);
        if end == Delivery::Delivered {
            self.unanswered = reply.delivery.is_in_flight().then_some((self.last_ticket, id));
        }
        Some(reply)
    }

    /// From here on the last delivered reply cannot be taken back, or has been.
    pub(crate) fn forget_unanswered(&mut self) {
        self.unanswered = None;
    }
}
