//! A shell's priority and resource limits, which the jobs that it dispatches get.

use rustix::process::{self, Resource, Rlimit};
use serde::{Deserialize, Serialize};

const RESOURCES: [Resource; 8] = [
    Resource::Cpu,
    Resource::Fsize,
    Resource::Data,
    Resource::Stack,
    Resource::Core,
    Resource::Nproc,
    Resource::Nofile,
    Resource::As,
];

/// Part of the stored formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    nice: i32,
    /// The soft and the hard limit of each of [`RESOURCES`]. `None` is no limit.
    resources: [(Option<u64>, Option<u64>); RESOURCES.len()],
}

fn lower(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).min()
}

impl Limits {
    pub(crate) fn current() -> Self {
        let limits = RESOURCES.map(process::getrlimit);
        Self {
            nice: process::getpriority_process(None).unwrap_or(0),
            resources: limits.map(|limit| (limit.current, limit.maximum)),
        }
    }

    /// Gives them to this process, as far as the system allows. It makes only system calls, so it
    /// can run between a fork and an exec.
    pub(super) fn apply(&self) {
        let _ = process::setpriority_process(None, self.nice);
        for (resource, (current, maximum)) in RESOURCES.into_iter().zip(self.resources) {
            if process::setrlimit(resource, Rlimit { current, maximum }).is_err() {
                let ceiling = process::getrlimit(resource).maximum;
                let current = lower(current, ceiling);
                let maximum = lower(maximum, ceiling);
                let _ = process::setrlimit(resource, Rlimit { current, maximum });
            }
        }
    }
}

/// Frees a supervisor from the limits of the shell that happened to start it.
pub(crate) fn lift_limits() {
    /// One connection for each live job and client, where the default can be as low as 256.
    const DESCRIPTORS: u64 = 10_240;
    let _ = process::setpriority_process(None, 0);
    for resource in [Resource::Cpu, Resource::Fsize, Resource::Data, Resource::As, Resource::Nproc]
    {
        let maximum = process::getrlimit(resource).maximum;
        let _ = process::setrlimit(resource, Rlimit { current: maximum, maximum });
    }
    let Rlimit { current, maximum } = process::getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < DESCRIPTORS) {
        let current = lower(Some(DESCRIPTORS), maximum);
        let _ = process::setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
}
