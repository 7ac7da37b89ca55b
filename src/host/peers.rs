//! Connections that hold no terminal: new ones, those waiting to attach, and previews.

use std::task::{Context, Poll};
use std::time::Duration;

use super::Host;
use super::timers::Timer;
use crate::protocol::Wire;
use crate::protocol::host::{FromHost, Picture, ToHost, VERSION};
use crate::terminal::SYNC;

/// How long an attach waits for a worker's first picture.
const FIRST_PICTURE: Duration = Duration::from_secs(2);

/// Smooth to the eye, and cheap beside a flood.
pub const FRAME: Duration = Duration::from_millis(33);

#[derive(PartialEq, Eq)]
enum PeerState {
    New,
    Waiting,
    Watching { stale: bool },
}

pub struct Peer {
    wire: Wire,
    role: PeerState,
}

impl Host {
    pub(super) fn poll_peers(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Poll::Ready(Ok(wire)) = self.listener.poll_accept(cx) {
            self.peers.push(Peer { wire, role: PeerState::New });
            return Poll::Ready(());
        }
        for index in 0..self.peers.len() {
            if let Poll::Ready(message) = self.peers[index].wire.poll_receive(cx) {
                let peer = self.peers.swap_remove(index);
                self.greet(peer.wire, message);
                return Poll::Ready(());
            }
        }
        Poll::Pending
    }

    fn greet(&mut self, mut wire: Wire, message: Option<ToHost>) {
        match message {
            Some(ToHost::Supervise) => {
                let (pid, secrets) = (std::process::id(), self.secrets.clone());
                wire.send(&FromHost::Hello { version: VERSION, pid, secrets });
                self.peers.push(Peer { wire, role: PeerState::New });
            }
            Some(ToHost::Speaks(VERSION..)) => {
                self.core.note_new_supervisor();
                (self.link, self.told) = (Some(wire), None);
            }
            Some(ToHost::AwaitPicture) => {
                self.peers.push(Peer { wire, role: PeerState::Waiting });
                self.timers.within(Timer::FirstPicture, FIRST_PICTURE);
                self.picture_changed();
            }
            Some(ToHost::Watch) => {
                self.peers.push(Peer { wire, role: PeerState::Watching { stale: true } });
                self.send_frames();
            }
            Some(ToHost::Attach(handover)) => self.attach(wire, *handover),
            _ => {}
        }
    }

    pub(super) fn picture_changed(&mut self) {
        for peer in &mut self.peers {
            if let PeerState::Watching { stale } = &mut peer.role {
                *stale = true;
                self.timers.within(Timer::Frame, FRAME);
            }
        }
        if self.peers.iter().any(|peer| peer.role == PeerState::Waiting) && self.has_picture() {
            self.admit_waiting();
        }
    }

    pub(super) fn has_picture(&mut self) -> bool {
        let is_running = self.core.has_reported() || self.core.is_command();
        let screen = &mut self.core.terminal.screen;
        // What an agent prints before it has begun is more likely an error than a picture.
        let begun = screen.modes.alternate || is_running;
        begun && !screen.modes.is_set(SYNC) && !screen.picture().is_empty()
    }

    pub(super) fn admit_waiting(&mut self) {
        self.admitted = true;
        self.timers.cancel(Timer::FirstPicture);
        for peer in self.peers.iter_mut().filter(|peer| peer.role == PeerState::Waiting) {
            peer.role = PeerState::New;
            peer.wire.send(&FromHost::Ready);
        }
    }

    pub(super) fn send_frames(&mut self) {
        self.catch_viewers_up();
        let stale = PeerState::Watching { stale: true };
        if !self.peers.iter().any(|peer| peer.role == stale) {
            return;
        }
        self.flush_screen();
        let screen = &mut self.core.terminal.screen;
        let finished = if screen.modes.alternate { 0 } else { screen.finished_lines() };
        let picture = Picture { text: screen.picture(), finished, history: self.history.end };
        let picture = FromHost::Picture(picture);
        for peer in self.peers.iter_mut().filter(|peer| peer.role == stale) {
            if peer.wire.queued() == 0 {
                peer.wire.send(&picture);
                peer.role = PeerState::Watching { stale: false };
            } else {
                self.timers.within(Timer::Frame, FRAME * 30);
            }
        }
    }
}
