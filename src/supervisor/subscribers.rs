//! The clients that are told of changes as they happen.

use super::connection::Peer;
use crate::job::JobId;
use crate::protocol::client::Response;

struct Subscriber {
    peer: Peer,
    /// `None` is every job.
    jobs: Option<Vec<JobId>>,
    is_view: bool,
}

#[derive(Default)]
pub(super) struct Subscribers(Vec<Subscriber>);

impl Subscribers {
    fn open(&mut self) -> &[Subscriber] {
        self.0.retain(|subscriber| subscriber.peer.is_open());
        &self.0
    }

    pub(super) fn add(&mut self, peer: Peer, jobs: Option<Vec<JobId>>, is_view: bool) {
        self.open();
        self.0.push(Subscriber { peer, jobs, is_view });
    }

    pub(super) fn is_empty(&mut self) -> bool {
        self.open().is_empty()
    }

    pub(super) fn has_view(&mut self) -> bool {
        self.open().iter().any(|subscriber| subscriber.is_view)
    }

    /// Sends a response to those that want to hear of that job.
    pub(super) fn tell_of(&mut self, job: JobId, response: &Response) {
        for subscriber in self.open() {
            if subscriber.jobs.as_ref().is_none_or(|jobs| jobs.contains(&job)) {
                subscriber.peer.send(response.clone());
            }
        }
    }

    pub(super) fn tell_all(&mut self, response: &Response) {
        for subscriber in self.open() {
            subscriber.peer.send(response.clone());
        }
    }
}
