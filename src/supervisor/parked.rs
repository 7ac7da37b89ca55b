//! Requests that have been committed, and whose answers wait for a worker. None waits for ever.

use std::time::{Duration, Instant};

use super::Supervisor;
use super::connection::Peer;
use crate::host::NOT_RESPONDING;
use crate::job::{JobId, Row};
use crate::lifecycle::Until;
use crate::protocol::client::Response;

/// Longer than the slowest start, which a host gives a minute.
const START_PATIENCE: Duration = Duration::from_secs(90);

/// Far longer than a host tries to answer a dialog, or gets to end before it is killed.
const PATIENCE: Duration = Duration::from_secs(40);

pub(super) struct Parked {
    pub job: JobId,
    pub until: Until,
    peer: Peer,
    remark: String,
    expires: Instant,
}

impl Parked {
    pub(super) fn new(job: JobId, peer: &Peer, until: Until, remark: String) -> Self {
        let patience = if until == Until::Up { START_PATIENCE } else { PATIENCE };
        Self { job, until, peer: peer.clone(), remark, expires: Instant::now() + patience }
    }

    /// `remark` is for the request that removed the job.
    pub(super) fn answer_removed(&self, row: &Row, remark: &str) {
        let remark = if self.until == Until::Removed { remark.into() } else { String::new() };
        self.peer.send(Response::Done { row: row.clone().into(), remark });
    }
}

impl Supervisor {
    pub(super) fn answer_with_row(&mut self, job: JobId, peer: &Peer) {
        self.park(job, peer, Until::Now, String::new());
    }

    pub(super) fn park(&mut self, job: JobId, peer: &Peer, until: Until, remark: String) {
        if !self.slots.contains_key(&job) {
            return peer.send(Response::Removed(job));
        }
        self.parked.push(Parked::new(job, peer, until, remark));
        self.release_parked(job);
    }

    pub(super) fn next_expiry(&self) -> Option<Instant> {
        self.parked.iter().map(|parked| parked.expires).min()
    }

    pub(super) fn expire_parked(&mut self, now: Instant) {
        for parked in self.parked.extract_if(.., |parked| parked.expires <= now) {
            let why = match parked.until {
                Until::Ended | Until::Removed => "the system has not let its processes end yet",
                _ => NOT_RESPONDING,
            };
            parked.peer.send(Response::Refused(format!("job {}: {why}", parked.job)));
        }
    }

    pub(super) fn release_parked(&mut self, id: JobId) {
        let lifecycle = &self.slots[&id].lifecycle;
        let job = lifecycle.job();
        self.parked.retain(|parked| {
            if parked.job != id {
                return true;
            }
            let verdict = match parked.until {
                Until::Now => Some(Ok(())),
                Until::Known => (!lifecycle.is_recovering()).then_some(Ok(())),
                Until::Verdict => lifecycle.verdict(),
                Until::Open => (lifecycle.is_open() || !job.state.has_worker()).then_some(Ok(())),
                Until::Up => (lifecycle.is_open() && job.state.is_running()
                    || lifecycle.row().settled
                    || lifecycle.worktree_task().is_some())
                .then_some(Ok(())),
                Until::Ended => job.state.ending().is_none().then_some(Ok(())),
                Until::Removed => None,
            };
            match verdict {
                Some(Ok(())) => {
                    parked.peer.send(Response::Done {
                        row: lifecycle.row().into(),
                        remark: parked.remark.clone(),
                    });
                }
                Some(Err(why)) => parked.peer.send(Response::Refused(why)),
                None => return true,
            }
            false
        });
    }
}
