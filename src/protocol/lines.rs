//! The framing.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Room for the largest reply with every byte escaped, and for a job's conversation in a peek.
const MAX_LINE: usize = 64 << 20;

/// A buffer larger than this is given back once it is empty.
const KEEP: usize = 16 << 10;

/// A message as one line of JSON.
pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("messages hold only text and numbers");
    line.push(b'\n');
    line
}

/// Collects bytes, and yields the messages in them.
#[derive(Default)]
pub struct Lines {
    buffer: Vec<u8>,
    start: usize,
    /// No line end lies between `start` and here.
    searched: usize,
}

impl Lines {
    /// Adds bytes as they were read, which may end anywhere.
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..self.start);
        self.searched -= self.start;
        self.start = 0;
        self.buffer.extend_from_slice(bytes);
    }

    /// The next message, if all of it is here.
    pub fn pop<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let Some(length) = memchr::memchr(b'\n', &self.buffer[self.searched..]) else {
            self.searched = self.buffer.len();
            if self.searched - self.start > MAX_LINE {
                return Err(io::Error::new(io::ErrorKind::InvalidData, "a message is too long"));
            }
            return Ok(None);
        };
        let end = self.searched + length + 1;
        let message = serde_json::from_slice(&self.buffer[self.start..end]);
        self.start = end;
        self.searched = end;
        if end == self.buffer.len() && self.buffer.capacity() > KEEP {
            *self = Self::default();
        }
        message.map(Some).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
    }
}
