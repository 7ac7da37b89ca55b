//! The Unix signals that a host acts on.

use std::io;
use std::task::{Context, Poll};

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::sys;

pub(super) struct Signals {
    child: Signal,
    rebind: Signal,
    endings: [Signal; 3],
}

impl Signals {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            child: signal(SignalKind::child())?,
            rebind: signal(SignalKind::from_raw(sys::REBIND_SIGNAL))?,
            endings: [
                signal(SignalKind::terminate())?,
                signal(SignalKind::hangup())?,
                signal(SignalKind::interrupt())?,
            ],
        })
    }

    /// Ready when a child may have ended.
    pub(super) fn poll_child(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.child.poll_recv(cx).map(|_| ())
    }

    /// Ready when someone cannot reach the host's socket.
    pub(super) fn poll_rebind(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.rebind.poll_recv(cx).map(|_| ())
    }

    /// Ready when the host is asked to end.
    pub(super) fn poll_ending(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let has_come = self.endings.iter_mut().any(|signal| signal.poll_recv(cx).is_ready());
        if has_come { Poll::Ready(()) } else { Poll::Pending }
    }
}
