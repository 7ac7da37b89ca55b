//! Ending hosts and workers from outside, when no supervisor can ask them to end.

use std::path::Path;
use std::time::Duration;

use super::GRACE;
use crate::config::Paths;
use crate::sys::process::{self, Process};

/// A host ends its worker and what that started, each with its own grace.
const HOST_GRACE: Duration = GRACE.saturating_mul(3);

/// The other processes that run in this role for this state directory.
pub(crate) fn services(state: &Path, role: &str) -> Vec<Process> {
    let serves = |pid| {
        let arguments = process::arguments(pid);
        matches!(&arguments[..], [_, its_role, dir, ..] if its_role == role && Path::new(dir) == state)
    };
    let others =
        process::all().map(|info| info.process).filter(|found| found.pid != std::process::id());
    others.filter(|found| serves(found.pid)).collect()
}

/// The hosts of a state directory whose database is gone. Their supervisor is killed, or it would
/// start them again.
pub(crate) fn hosts_of_deleted_database(paths: &Paths) -> Vec<Process> {
    let hosts = services(&paths.state, process::HOST);
    if !hosts.is_empty() {
        for supervisor in services(&paths.state, process::SUPERVISOR) {
            supervisor.signal(process::Signal::KILL);
        }
    }
    hosts
}

/// Ends these hosts and their workers, by force where they are frozen. Returns the survivors.
pub(crate) fn end_hosts(hosts: &[Process]) -> Vec<Process> {
    let below = hosts.iter().flat_map(|host| process::descendants(host.pid));
    let workers: Vec<_> = below.map(|info| info.process).collect();
    let alive = |all: &[Process]| all.iter().copied().filter(|found| found.is_alive()).collect();
    let mut survivors = process::terminate_all(|| alive(hosts), HOST_GRACE);
    // Only the workers of hosts that had to be killed are still there.
    survivors.extend(process::terminate_all(|| alive(&workers), GRACE));
    survivors
}

/// The hosts that hold a job's lock.
pub(crate) fn live_hosts(paths: &Paths) -> Vec<Process> {
    let folders = std::fs::read_dir(paths.jobs()).into_iter().flatten().flatten();
    let jobs = folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok());
    jobs.filter_map(|job| Process::find(crate::sys::Lock::holder(&paths.job(job).lock())?))
        .collect()
}
