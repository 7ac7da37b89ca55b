//! The host's socket, and the connections that hold no terminal: new ones, those that wait to
//! attach, and those that watch the screen.

use std::io;
use std::path::{Path, PathBuf};
use std::task::{Context, Poll};
use std::time::Duration;

use super::FRAME;
use super::timers::{Timer, Timers};
use crate::protocol::host::{FromHost, Picture, ToHost};
use crate::protocol::{Listener, Wire};

/// How long an attach waits for a worker's first picture.
const FIRST_PICTURE: Duration = Duration::from_secs(2);

/// How soon to try again a watcher that has not read its last picture.
const SLOW_WATCHER: Duration = FRAME.saturating_mul(30);

#[derive(PartialEq, Eq)]
enum PeerState {
    /// It has yet to say what it wants.
    New,
    AwaitsFirstPicture,
    /// It watches, and has been sent the screen as it is now.
    UpToDate,
    /// It watches, and the screen has changed since its last picture.
    Stale,
}

struct Peer {
    wire: Wire,
    state: PeerState,
}

/// A message, with the connection that it came over. Dropping it closes that connection.
pub(super) struct PeerRequest {
    pub(super) wire: Wire,
    pub(super) message: ToHost,
}

pub(super) struct Peers {
    socket: PathBuf,
    listener: Listener,
    peers: Vec<Peer>,
    has_announced_picture: bool,
}

impl Peers {
    pub(super) fn listen(socket: &Path) -> io::Result<Self> {
        Ok(Self {
            socket: socket.into(),
            listener: Listener::bind(socket)?,
            peers: Vec::new(),
            has_announced_picture: false,
        })
    }

    /// Binds the socket again if it cannot be reached, as after its file was removed.
    pub(super) fn rebind(&mut self) {
        if Wire::dial(&self.socket).is_err()
            && let Ok(listener) = Listener::bind(&self.socket)
        {
            self.listener = listener;
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.peers.is_empty()
    }

    pub(super) fn close_all(&mut self) {
        self.peers.clear();
    }

    /// The next request, or `None` when a connection has just opened or closed.
    pub(super) fn poll_request(&mut self, cx: &mut Context<'_>) -> Poll<Option<PeerRequest>> {
        if let Poll::Ready(Ok(wire)) = self.listener.poll_accept(cx) {
            self.add(wire);
            return Poll::Ready(None);
        }
        for index in 0..self.peers.len() {
            if let Poll::Ready(message) = self.peers[index].wire.poll_receive(cx) {
                let wire = self.peers.swap_remove(index).wire;
                return Poll::Ready(message.map(|message| PeerRequest { wire, message }));
            }
        }
        Poll::Pending
    }

    /// Keeps a connection until its next request.
    pub(super) fn add(&mut self, wire: Wire) {
        self.peers.push(Peer { wire, state: PeerState::New });
    }

    pub(super) fn add_waiter(&mut self, wire: Wire, timers: &mut Timers) {
        self.peers.push(Peer { wire, state: PeerState::AwaitsFirstPicture });
        timers.within(Timer::FirstPicture, FIRST_PICTURE);
    }

    pub(super) fn add_watcher(&mut self, wire: Wire) {
        self.peers.push(Peer { wire, state: PeerState::Stale });
    }

    pub(super) fn has_waiters(&self) -> bool {
        self.peers.iter().any(|peer| peer.state == PeerState::AwaitsFirstPicture)
    }

    /// Tells those that wait that they can attach now.
    pub(super) fn announce_picture(&mut self, timers: &mut Timers) {
        self.has_announced_picture = true;
        timers.cancel(Timer::FirstPicture);
        for peer in &mut self.peers {
            if peer.state == PeerState::AwaitsFirstPicture {
                peer.state = PeerState::New;
                peer.wire.send(&FromHost::Ready);
            }
        }
    }

    pub(super) fn has_announced_picture(&self) -> bool {
        self.has_announced_picture
    }

    pub(super) fn note_screen_change(&mut self, timers: &mut Timers) {
        for peer in &mut self.peers {
            if matches!(peer.state, PeerState::UpToDate | PeerState::Stale) {
                peer.state = PeerState::Stale;
                timers.within(Timer::Frame, FRAME);
            }
        }
    }

    pub(super) fn has_stale_watchers(&self) -> bool {
        self.peers.iter().any(|peer| peer.state == PeerState::Stale)
    }

    /// Sends the picture to each watcher that lacks it and has read its last.
    pub(super) fn send_picture(&mut self, picture: Picture, timers: &mut Timers) {
        let message = FromHost::Picture(picture);
        for peer in self.peers.iter_mut().filter(|peer| peer.state == PeerState::Stale) {
            if peer.wire.queued() == 0 {
                peer.wire.send(&message);
                peer.state = PeerState::UpToDate;
            } else {
                timers.within(Timer::Frame, SLOW_WATCHER);
            }
        }
    }
}
