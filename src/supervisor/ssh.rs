//! Keeps a job's SSH agent reachable across logins. The job gets a link, and the link is moved.

use std::os::unix::net::UnixStream;
use std::path::Path;

use crate::config::JobPaths;
use crate::job::Env;

pub(super) const VARIABLE: &str = "SSH_AUTH_SOCK";

/// Points the job's link at `socket`, unless the agent that it leads to still answers.
pub(super) fn repair(job: &JobPaths, socket: &str) {
    let link = job.ssh_agent();
    if UnixStream::connect(&link).is_ok() {
        return;
    }
    // Resolved, as it may be the link of the job that made the request.
    let target = Path::new(socket).canonicalize().unwrap_or_else(|_| socket.into());
    if target != link {
        let _ = std::fs::remove_file(&link);
        let _ = std::os::unix::fs::symlink(target, &link);
    }
}

/// Gives a new worker the link in place of its agent's own socket.
pub(super) fn route(job: &JobPaths, env: &mut Env) {
    if let Some(socket) = env.get_mut(VARIABLE).filter(|socket| !socket.is_empty()) {
        repair(job, socket);
        if job.ssh_agent().is_symlink() {
            *socket = job.ssh_agent().to_string_lossy().into();
        }
    }
}
