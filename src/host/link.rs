//! The connection to the supervisor, which can be lost and replaced while the worker runs.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::core::HEARTBEAT;
use super::timers::{Timer, Timers};
use crate::job::{Env, Exit, Order, Status};
use crate::protocol::Wire;
use crate::protocol::host::{FromHost, Launch, ToHost, VERSION};

#[derive(Default)]
pub(super) struct SupervisorLink {
    wire: Option<Wire>,
    /// The last status that was sent over this connection.
    sent: Option<Status>,
    /// The job's secrets are never on disk, so the next supervisor gets them from here.
    secrets: Env,
}

impl SupervisorLink {
    pub(super) fn new(wire: Wire) -> Self {
        Self { wire: Some(wire), ..Self::default() }
    }

    /// The first message to any supervisor.
    pub(super) fn hello(&self) -> FromHost {
        FromHost::Hello { version: VERSION, pid: std::process::id(), secrets: self.secrets.clone() }
    }

    /// Greets the supervisor that started this host, and waits to hear what to run.
    pub(super) async fn ask_for_launch(&mut self) -> Option<Box<Launch>> {
        let hello = self.hello();
        let wire = self.wire.as_mut()?;
        wire.send(&hello);
        let ToHost::Launch(mut launch) = wire.receive().await? else { return None };
        self.secrets = std::mem::take(&mut launch.secrets);
        Some(launch)
    }

    pub(super) async fn send_launch_failure(self, cause: String) {
        if let Some(mut wire) = self.wire {
            wire.send(&FromHost::LaunchFailed(cause));
            wire.flush().await;
        }
    }

    /// Makes this connection the supervisor's, in place of any other.
    pub(super) fn replace(&mut self, wire: Wire) {
        self.wire = Some(wire);
        self.sent = None;
    }

    pub(super) fn close(&mut self) {
        self.wire = None;
    }

    /// The next order, or `None` when the connection has just been lost.
    pub(super) fn poll_order(&mut self, cx: &mut Context<'_>) -> Poll<Option<Order>> {
        let Some(wire) = &mut self.wire else { return Poll::Pending };
        if let Some(ToHost::Order(order)) = ready!(wire.poll_receive(cx)) {
            return Poll::Ready(Some(order));
        }
        self.close();
        Poll::Ready(None)
    }

    /// Sends the status if it has changed. A supervisor that is slow to read gets only the latest.
    pub(super) fn publish(&mut self, status: &Status, timers: &mut Timers) {
        let Some(wire) = &mut self.wire else { return };
        if self.sent.as_ref() == Some(status) {
            return;
        }
        if wire.queued() > 0 {
            return timers.within(Timer::Publish, HEARTBEAT);
        }
        wire.send(&FromHost::Status(Box::new(status.clone())));
        self.sent = Some(status.clone());
    }

    /// Takes the job's secrets out of a status that is to be written to disk.
    pub(super) fn hide_secrets(&self, status: &mut Status) {
        status.hide_arguments(&self.secrets);
    }

    pub(super) async fn send_exit(&mut self, exit: Exit, patience: Duration) {
        if let Some(wire) = &mut self.wire {
            wire.send(&FromHost::Exit(Box::new(exit)));
            let _ = tokio::time::timeout(patience, wire.flush()).await;
        }
    }
}
