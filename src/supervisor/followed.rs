//! When to look at followed chats. No request waits for a look.
//!
//! A chat's daemon writes its files at each change, so those are watched. A crash writes nothing,
//! so the chats are also looked at when a client connects, and while one is subscribed.

use std::time::{Duration, Instant};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc::UnboundedSender;

use super::Input;
use crate::agents::chats;
use crate::job::{Job, JobId};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct FollowedChats {
    jobs: Vec<JobId>,
    /// It has a thread, so there is one only while a chat is followed.
    watcher: Option<RecommendedWatcher>,
    poll_at: Option<Instant>,
}

fn new_watcher(inbox: UnboundedSender<Input>) -> notify::Result<RecommendedWatcher> {
    notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Looking at a chat opens its files, which must not lead to another look.
        if !event.is_ok_and(|event| event.kind.is_access()) {
            let _ = inbox.send(Input::ChatFilesChanged);
        }
    })
}

impl FollowedChats {
    pub(super) fn jobs(&self) -> Vec<JobId> {
        self.jobs.clone()
    }

    pub(super) fn add(&mut self, job: &Job, inbox: &UnboundedSender<Input>) {
        self.jobs.push(job.id);
        if self.watcher.is_none() {
            let watcher = new_watcher(inbox.clone());
            self.watcher =
                watcher.inspect_err(|error| tracing::warn!("cannot watch chats: {error}")).ok();
        }
        let Some(watcher) = &mut self.watcher else { return };
        for dir in chats::watched_dirs(&job.spec) {
            // A chat that has been removed has no directory.
            let _ = watcher.watch(&dir, RecursiveMode::NonRecursive);
        }
    }

    pub(super) fn remove(&mut self, job: JobId) {
        self.jobs.retain(|followed| *followed != job);
        if self.jobs.is_empty() {
            *self = Self::default();
        }
    }

    pub(super) fn poll_at(&self) -> Option<Instant> {
        self.poll_at
    }

    pub(super) fn plan_poll(&mut self, has_subscribers: bool) {
        let is_wanted = has_subscribers && !self.jobs.is_empty();
        self.poll_at = is_wanted.then(|| Instant::now() + POLL_INTERVAL);
    }
}
