//! A host: one small process that holds one worker's PTY, and outlives the supervisor.
//!
//! It is one task, which drives the [`core`]. It alone sees the worker's newest output and the
//! user's keys, so neither can come between "is typing safe now?" and the typing. Its lock on the
//! job's folder, never a pid, says that the job is alive.
//!
//! This file has what other processes need to know of a host. `service` is the process from start
//! to exit, and `router` passes events between its parts.

mod background;
pub mod core;
mod files;
pub(crate) mod fork_server;
mod history;
pub(crate) mod leftovers;
mod link;
mod peers;
mod router;
mod service;
mod signals;
mod timers;
mod viewers;
mod worker;

use std::time::{Duration, Instant};

use crate::config::JobPaths;
use crate::job::{JobId, Run};
use crate::protocol::Wire;
use crate::sys::Lock;

/// Between SIGTERM and SIGKILL. The agents need 0.3 s to write their transcripts.
pub(crate) const GRACE: Duration = Duration::from_secs(3);

/// The most that one read of a terminal gives.
const READ_BYTES: usize = 4096;

/// The time between two pictures: smooth to the eye, and cheap beside a flood of output.
const FRAME: Duration = Duration::from_millis(33);

/// How long a host whose socket was removed gets to bind it again.
const REBIND_PATIENCE: Duration = Duration::from_secs(2);

/// The variable in a worker's environment that holds its job's id.
pub(crate) const JOB_VARIABLE: &str = "ROOST_JOB";

/// What the user is told of a job whose host holds its lock and does not answer.
pub(crate) const NOT_RESPONDING: &str = "its host process does not respond; `roost stop` ends it";

/// Connects to a job's host, if it has one.
pub(crate) async fn connect(folder: &JobPaths) -> Option<Wire> {
    let deadline = Instant::now() + REBIND_PATIENCE;
    while Lock::continue_holder(&folder.lock()) && Instant::now() < deadline {
        if let Ok(wire) = Wire::connect(&folder.socket) {
            return Some(wire);
        }
        Lock::request_rebind(&folder.lock());
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    None
}

/// The value of `ROOST_WORKER` in the processes of one run of one job.
pub(crate) fn mark(job: JobId, run: Run) -> String {
    format!("{job}.{}", run.0)
}
