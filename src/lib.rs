//! roost: one terminal view, with its own supervisor, for background coding agents.
//!
//! The library exists for the binary and its tests, and is not a public interface. Modules import
//! only those listed after them; docs/architecture.md says what each is for.

#![warn(missing_docs, unreachable_pub)]

pub mod cli;

mod view;

mod client;

mod supervisor;

pub mod host;

pub mod store;

mod github;
mod worktree;

pub mod protocol;

pub mod lifecycle;

pub mod agents;

pub mod terminal;

pub mod config;

pub mod job;
pub mod sys;
