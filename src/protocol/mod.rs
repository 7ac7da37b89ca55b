//! Messages and framing: one JSON value a line, over any byte stream.

pub mod client;
pub mod host;
mod lines;
mod wire;

pub use lines::{Lines, encode};
pub(crate) use wire::{Listener, Wire};

/// An error with its causes, as one line that a message can carry.
pub(crate) fn failure(error: color_eyre::Report) -> String {
    format!("{error:#}")
}
