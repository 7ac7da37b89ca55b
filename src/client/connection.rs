//! A blocking connection that carries messages, and waits for none of them for ever.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::protocol::client::Hello;
use crate::protocol::{Lines, Wire, encode};
use crate::sys;

/// A supervisor greets at once, between any two of its steps. One that has not by now is frozen.
pub(super) const GREETING_PATIENCE: Duration = Duration::from_secs(10);

/// After this much silence, a command asks whether the supervisor still greets.
const SILENCE: Duration = Duration::from_secs(15);

pub(crate) struct Connection {
    stream: UnixStream,
    socket: PathBuf,
    lines: Lines,
}

impl Connection {
    pub(super) fn open(socket: &Path) -> io::Result<Self> {
        let stream = Wire::dial(socket)?;
        // macOS refuses this once the peer has closed, and what that sent must still be read.
        let _ = stream.set_write_timeout(Some(GREETING_PATIENCE));
        Ok(Self { stream, socket: socket.into(), lines: Lines::default() })
    }

    pub(crate) fn send(&mut self, message: &impl serde::Serialize) -> io::Result<()> {
        self.stream.write_all(&encode(message))
    }

    /// Fails with `WouldBlock` at the deadline, and with `TimedOut` if the supervisor is frozen.
    pub(super) fn greeting(&mut self, deadline: Option<Instant>) -> io::Result<Hello> {
        let limit = Instant::now() + GREETING_PATIENCE;
        match self.receive_until(Some(deadline.map_or(limit, |deadline| deadline.min(limit)))) {
            Err(error)
                if error.kind() == ErrorKind::WouldBlock
                    && deadline.is_none_or(|at| at > limit) =>
            {
                Err(ErrorKind::TimedOut.into())
            }
            result => result,
        }
    }

    /// Waits for as long as the supervisor shows that it is alive. It fails as
    /// [`Self::greeting`] does.
    pub(crate) fn receive<T: DeserializeOwned>(
        &mut self,
        deadline: Option<Instant>,
    ) -> io::Result<T> {
        loop {
            let check = Instant::now() + SILENCE;
            match self.receive_until(Some(deadline.map_or(check, |deadline| deadline.min(check)))) {
                Err(error)
                    if error.kind() == ErrorKind::WouldBlock
                        && deadline.is_none_or(|at| at > check) =>
                {
                    // If the socket file has been removed, the check cannot be made. The open
                    // connection still works, so go on waiting.
                    if let Ok(mut other) = Self::open(&self.socket) {
                        other.greeting(deadline)?;
                    }
                }
                result => return result,
            }
        }
    }

    /// Waits with no check, and fails with `WouldBlock` at the deadline.
    pub(super) fn receive_until<T: DeserializeOwned>(
        &mut self,
        deadline: Option<Instant>,
    ) -> io::Result<T> {
        let mut buffer = [0; 16 << 10];
        loop {
            if let Some(message) = self.lines.pop()? {
                return Ok(message);
            }
            let readable =
                deadline.map_or(Ok(()), |deadline| sys::wait_readable(&self.stream, deadline));
            match readable.and_then(|()| self.stream.read(&mut buffer)) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(count) => self.lines.push(&buffer[..count]),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
}
