//! Answers requests for what a job has changed. Git runs off the main task.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::Supervisor;
use super::connection::Peer;
use super::requests::answer_slowly;
use crate::job::JobId;
use crate::protocol::client::Response;
use crate::worktree::{self, ReviewStore, Scope, Source};

/// More than anyone reads, and with its encoding under the limit of a message.
const MAX_DIFF_BYTES: usize = 40 << 20;

fn check_size(patch: &[u8]) -> Result<(), String> {
    if patch.len() > MAX_DIFF_BYTES {
        return Err("the diff is over the limit of 40 MB; use `git diff` in its directory".into());
    }
    Ok(())
}

impl Supervisor {
    fn source_of(&self, job: JobId) -> Result<Source, String> {
        let slot = self.slots.get(&job).ok_or("that job has been removed")?;
        let checkout = || Source::Checkout(slot.lifecycle.job().spec.cwd.clone());
        Ok(self.workspace_of(job).map_or_else(checkout, Source::Worktree))
    }

    pub(super) fn answer_diff(&self, job: JobId, peer: &Peer) -> Result<(), String> {
        let (source, env) = (self.source_of(job)?, self.shell.clone());
        answer_slowly(peer, move || {
            let patch = worktree::diff(&source, &env)?;
            check_size(&patch)?;
            Ok(Response::Diff(BASE64.encode(patch)))
        });
        Ok(())
    }

    pub(super) fn answer_changes(
        &self,
        job: JobId,
        scope: Scope,
        peer: &Peer,
    ) -> Result<(), String> {
        let (source, env) = (self.source_of(job)?, self.shell.clone());
        let store = ReviewStore(self.paths.job(job).review());
        answer_slowly(peer, move || {
            let changes = worktree::changes(&source, scope, &store, &env)?;
            check_size(changes.patch.as_bytes())?;
            Ok(Response::Changes(changes.into()))
        });
        Ok(())
    }

    pub(super) fn mark_reviewed(
        &self,
        job: JobId,
        scope: Scope,
        digest: String,
        peer: &Peer,
    ) -> Result<(), String> {
        let (source, env) = (self.source_of(job)?, self.shell.clone());
        let store = ReviewStore(self.paths.job(job).review());
        answer_slowly(peer, move || {
            worktree::mark_reviewed(&source, scope, &digest, &store, &env)?;
            Ok(Response::Remark(String::new()))
        });
        Ok(())
    }
}
