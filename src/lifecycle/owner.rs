//! Who owns a job's conversation, and so decides when it has a worker and what that one's end means.

use std::time::{Duration, Instant};

use super::context::JobContext;
use super::followed::FollowedChat;
use super::own::OwnJob;
use super::{End, StartConsent};
use crate::agents::Chat;
use crate::job::{Dialog, Job, Kind, StartError, WaitReason};

#[derive(Clone, Debug)]
pub(super) enum Owner {
    Roost(OwnJob),
    /// The daemon of the agent that the chat was started in.
    Daemon(FollowedChat),
}

impl Owner {
    pub(super) fn of(job: &Job) -> Self {
        match job.spec.kind {
            Kind::Followed => Self::Daemon(FollowedChat::default()),
            _ => Self::Roost(OwnJob),
        }
    }

    pub(super) fn rules(&self) -> &dyn WorkerRules {
        match self {
            Self::Roost(rules) => rules,
            Self::Daemon(rules) => rules,
        }
    }

    pub(super) fn rules_mut(&mut self) -> &mut dyn WorkerRules {
        match self {
            Self::Roost(rules) => rules,
            Self::Daemon(rules) => rules,
        }
    }
}

/// All that differs between a job of roost's own and a followed chat.
pub(super) trait WorkerRules {
    /// The job has just been dispatched.
    fn begin(&mut self, context: &mut JobContext);

    /// Starts a worker for a job that has none.
    fn start(&mut self, context: &mut JobContext, consent: StartConsent);

    /// Whether a worker can be started early, without running a command again or bringing a chat back.
    fn can_prepare(&self, context: &JobContext) -> bool;

    /// Refuses if nothing can reach the conversation any more.
    fn check_exists(&self, _context: &JobContext) -> Result<(), String> {
        Ok(())
    }

    /// When to start a worker for a reply that waits.
    fn wake_time(&self, context: &JobContext) -> Option<Instant>;

    /// That time has come.
    fn wake(&mut self, context: &mut JobContext);

    /// Whether a worker that starts in another conversation than was asked for is ended.
    fn refuses_copies(&self) -> bool;

    /// The user has respawned a job whose turn failed.
    fn retry_turn(&mut self, _context: &mut JobContext) {}

    fn start_failed(&mut self, context: &mut JobContext, error: &StartError);

    /// What keeps a live worker from being reaped.
    fn awake_because(&self, context: &JobContext) -> Option<String>;

    /// When the worker will have idled for too long.
    fn reap_time(&self, context: &JobContext) -> Option<Instant>;

    /// That time has come.
    fn reap(&mut self, context: &mut JobContext);

    /// Since when the worker has idled, if a shortage of memory could take it now or later.
    fn spare_since(&self, _context: &JobContext) -> Option<Instant> {
        None
    }

    /// The machine is short of memory.
    fn free_memory(&mut self, _context: &mut JobContext) {}

    /// The worker is gone, and its last status and its transcript have been taken in.
    fn worker_ended(&mut self, context: &mut JobContext, end: &End);

    /// A reading has found how the chat is doing, by its daemon's records.
    fn take_chat(&mut self, _context: &mut JobContext, _chat: Chat) {}

    /// Whether the row says nothing of worth until the running reading is back.
    fn awaits_first_reading(&self, _context: &JobContext) -> bool {
        false
    }

    /// How soon to read again, where no worker gives a reason to.
    fn next_read_delay(&self, _context: &JobContext) -> Option<Duration> {
        None
    }

    /// A dialog that is known to be open in a conversation that roost has no worker in.
    fn dialog_without_worker(&self, _context: &JobContext) -> Option<&Dialog> {
        None
    }

    /// What replies wait for while there is no worker.
    fn wait_reason_without_worker(&self, _context: &JobContext) -> Option<WaitReason> {
        None
    }

    /// What the user is told of a reply that needs a new worker.
    fn waking_remark(&self) -> &'static str;

    /// What the user is told of a stop or a removal.
    fn stop_remark(&self) -> &'static str {
        ""
    }
}
