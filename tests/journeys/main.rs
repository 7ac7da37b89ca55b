//! The real binary, driven as a user would, with commands and a stand-in agent.

mod attach;
mod chaos;
mod commands;
mod custom;
mod environment;
mod following;
mod manual;
mod recovery;
mod release;
mod replies;
mod scripting;
#[path = "../support/mod.rs"]
mod support;
mod view;
mod waking;
mod worktrees;
