//! The real binary, driven as a user would, with commands and a stand-in agent.

mod attach;
mod batches;
#[cfg(target_os = "linux")]
mod blocked_reads;
mod chaos;
mod checks;
mod commands;
mod custom;
mod environment;
mod following;
mod frozen;
mod landing;
mod landing_view;
mod launchd;
mod manual;
mod projects;
mod protocol;
mod pull_requests;
mod recovery;
mod release;
mod removal;
mod replies;
mod review;
mod scripting;
mod storage;
#[path = "../support/mod.rs"]
mod support;
mod view;
mod waking;
mod worktrees;
