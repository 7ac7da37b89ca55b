//! What the lifecycle knows of a job's host: the connection, its last status, and how it took the
//! last order.

use crate::job::Status;

const SESSION_ENDED: &str = "the session has ended";

#[derive(Clone, Debug)]
struct Connection {
    host_pid: u32,
    /// A status that has handled as many orders speaks of all of them.
    orders_sent: u64,
    was_told_to_end: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct HostLink {
    connection: Option<Connection>,
    status: Option<Box<Status>>,
    /// How many orders were sent on a connection that has ended, until it is known why it did.
    orders_sent_before_disconnect: Option<u64>,
    /// The result of the last order, if no connection is left to give it.
    final_verdict: Option<Result<(), String>>,
    is_recovering: bool,
}

fn verdict_in(status: &Status) -> Result<(), String> {
    status.refusal.clone().map_or(Ok(()), Err)
}

impl HostLink {
    /// For a host that an earlier supervisor started.
    pub(super) fn recovering() -> Self {
        Self { is_recovering: true, ..Self::default() }
    }

    /// Whether a restarted supervisor has yet to hear of the worker.
    pub(super) fn is_recovering(&self) -> bool {
        self.is_recovering
    }

    /// The host's pid, while there is a connection to it.
    pub(super) fn pid(&self) -> Option<u32> {
        self.connection.as_ref().map(|connection| connection.host_pid)
    }

    pub(super) fn is_connected(&self) -> bool {
        self.connection.is_some()
    }

    /// How many orders have been sent on this connection.
    pub(super) fn orders_sent(&self) -> Option<u64> {
        self.connection.as_ref().map(|connection| connection.orders_sent)
    }

    /// The last status, also if the connection has since ended.
    pub(super) fn status(&self) -> Option<&Status> {
        self.status.as_deref()
    }

    /// The last status of a host that is still connected.
    pub(super) fn live_status(&self) -> Option<&Status> {
        self.status().filter(|_| self.is_connected())
    }

    /// The last status, if it speaks of every order sent.
    pub(super) fn current_status(&self) -> Option<&Status> {
        self.status().filter(|status| Some(status.handled) == self.orders_sent())
    }

    /// Returns the status that this one replaces.
    pub(super) fn set_status(&mut self, status: Box<Status>) -> Option<Box<Status>> {
        self.is_recovering = false;
        self.status.replace(status)
    }

    pub(super) fn connect(&mut self, host_pid: u32) {
        self.connection = Some(Connection { host_pid, orders_sent: 0, was_told_to_end: false });
        self.judge_last_order(None);
        self.status = None;
    }

    pub(super) fn disconnect(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.orders_sent_before_disconnect = Some(connection.orders_sent);
        }
    }

    /// Forgets a host whose worker has ended, or never started.
    pub(super) fn forget(&mut self) {
        self.connection = None;
        self.status = None;
        self.is_recovering = false;
    }

    /// Counts an order, and says whether there is a connection to send it on.
    pub(super) fn note_order(&mut self) -> bool {
        let Some(connection) = &mut self.connection else {
            self.final_verdict = Some(Err(SESSION_ENDED.into()));
            return false;
        };
        connection.orders_sent += 1;
        self.final_verdict = None;
        true
    }

    /// Says whether the order to end has yet to be sent on this connection.
    pub(super) fn note_told_to_end(&mut self) -> bool {
        let connection = self.connection.as_mut();
        connection
            .is_some_and(|connection| !std::mem::replace(&mut connection.was_told_to_end, true))
    }

    /// How the host took its last order: `None` until it has.
    pub(super) fn verdict(&self) -> Option<Result<(), String>> {
        self.final_verdict.clone().or_else(|| self.current_status().map(verdict_in))
    }

    /// Decides the last order of a connection that has ended. An answer can end the worker, and has
    /// then been carried out, as its last status shows.
    pub(super) fn judge_last_order(&mut self, last: Option<&Status>) {
        if let Some(sent) = self.orders_sent_before_disconnect.take() {
            let last = last.filter(|status| status.handled == sent);
            self.final_verdict = Some(last.map_or(Err(SESSION_ENDED.into()), verdict_in));
        }
    }
}
