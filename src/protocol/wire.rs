//! Sockets that carry messages, for the processes that run on tokio.

use std::future::poll_fn;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::task::{Context, Poll, ready};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Lines, encode};
use crate::sys::{self, Port};

/// A connection. Sending never waits, and receiving can be cancelled without loss.
pub(crate) struct Wire {
    port: Port,
    lines: Lines,
    /// The last descriptor that the peer passed.
    pub descriptor: Option<OwnedFd>,
}

impl Wire {
    pub(crate) fn new(socket: impl Into<OwnedFd>) -> io::Result<Self> {
        Ok(Self { port: Port::new(socket)?, lines: Lines::default(), descriptor: None })
    }

    pub(crate) fn connect(path: &Path) -> io::Result<Self> {
        Self::new(Self::dial(path)?)
    }

    /// Connects to a socket that one of this user's processes listens on.
    pub(crate) fn dial(path: &Path) -> io::Result<UnixStream> {
        // A blocking call would wait for ever once a frozen listener's queue is full.
        let stream = UnixStream::from(mio::net::UnixStream::connect(path)?);
        stream.set_nonblocking(false)?;
        if sys::peer_uid(&stream)? != sys::uid() {
            return Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                "another user listens there",
            ));
        }
        Ok(stream)
    }

    pub(crate) fn send(&mut self, message: &impl Serialize) {
        self.port.write(&encode(message));
    }

    /// Passes a descriptor along with a message. Nothing may be queued.
    pub(crate) fn send_with(
        &mut self,
        message: &impl Serialize,
        fd: BorrowedFd<'_>,
    ) -> io::Result<()> {
        let line = encode(message);
        let sent = sys::send_descriptor(&self.port, &line, fd)?;
        self.port.write(&line[sent..]);
        Ok(())
    }

    /// How many bytes the peer has yet to take.
    pub(crate) fn queued(&self) -> usize {
        self.port.queued()
    }

    /// Writes what is queued, and waits for a message. `None` is the end, or a broken message.
    pub(crate) fn poll_receive<T: DeserializeOwned>(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<T>> {
        while self.port.poll_flush(cx).is_ready() {}
        loop {
            match self.lines.pop() {
                Ok(None) => {}
                result => return Poll::Ready(result.ok().flatten()),
            }
            let mut buffer = [0; 4096];
            match ready!(self.port.poll_receive(cx, &mut buffer, &mut self.descriptor)) {
                0 => return Poll::Ready(None),
                count => self.lines.push(&buffer[..count]),
            }
        }
    }

    pub(crate) async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        poll_fn(|cx| self.poll_receive(cx)).await
    }

    pub(crate) async fn flush(&mut self) {
        self.port.flush().await;
    }
}

/// Accepts connections from this user alone.
pub(crate) struct Listener {
    socket: tokio::net::UnixListener,
    owner: u32,
}

impl Listener {
    /// The caller holds the lock that goes with the socket, so a file in the way is stale.
    pub(crate) fn bind(path: &Path) -> io::Result<Self> {
        path.parent().map_or(Ok(()), sys::private_dir)?;
        let _ = std::fs::remove_file(path);
        Ok(Self { socket: tokio::net::UnixListener::bind(path)?, owner: sys::uid() })
    }

    pub(crate) fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<Wire>> {
        loop {
            let (stream, _) = ready!(self.socket.poll_accept(cx))?;
            if sys::peer_uid(&stream).is_ok_and(|uid| uid == self.owner) {
                return Poll::Ready(Wire::new(stream.into_std()?));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a listener that belongs to `owner` accepts this process, or else hangs up on it.
    fn is_accepted_by(owner: u32) -> bool {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("socket");
        let outcome = sys::block_on(async {
            let listener = Listener { owner, ..Listener::bind(&path).unwrap() };
            let mut client = Wire::connect(&path).unwrap();
            tokio::select! {
                accepted = poll_fn(|cx| listener.poll_accept(cx)) => accepted.is_ok(),
                _hung_up = client.receive::<()>() => false,
            }
        });
        outcome.unwrap()
    }

    #[test]
    fn a_listener_hangs_up_on_anyone_but_its_owner() {
        assert!(is_accepted_by(sys::uid()));
        assert!(!is_accepted_by(sys::uid() + 1));
    }
}
