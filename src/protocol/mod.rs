//! Messages and framing: one JSON value a line, over any byte stream.

pub mod client;
pub mod host;
mod lines;
mod wire;

pub use lines::{Lines, encode};
pub use wire::{Listener, Wire};
