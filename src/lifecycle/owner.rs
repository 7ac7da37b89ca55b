//! Who owns a job's conversation, and so decides when it has a worker and what that one's end means.

use std::time::{Duration, Instant};

use super::followed::FollowedChat;
use super::own::OwnJob;
use super::session::Session;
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
    fn begin(&mut self, session: &mut Session);

    /// Starts a worker for a job that has none.
    fn start(&mut self, session: &mut Session, consent: StartConsent);

    /// Whether starting a worker now, before anything is owed, is free of consequence.
    fn can_prepare(&self, session: &Session) -> bool;

    /// Refuses if nothing can reach the conversation any more.
    fn check_exists(&self, _session: &Session) -> Result<(), String> {
        Ok(())
    }

    /// When to start a worker for a reply that waits.
    fn wake_time(&self, session: &Session) -> Option<Instant>;

    /// That time has come.
    fn wake(&mut self, session: &mut Session);

    /// Whether a worker that starts in another conversation than was asked for is ended.
    fn refuses_copies(&self) -> bool;

    /// The user has respawned a job whose turn failed.
    fn retry_turn(&mut self, _session: &mut Session) {}

    fn start_failed(&mut self, session: &mut Session, error: &StartError);

    /// What keeps a live worker from being reaped.
    fn awake_because(&self, session: &Session) -> Option<String>;

    /// When the worker will have idled for too long.
    fn reap_time(&self, session: &Session) -> Option<Instant>;

    /// That time has come.
    fn reap(&mut self, session: &mut Session);

    /// Since when the worker has idled, if a shortage of memory could take it now or later.
    fn spare_since(&self, _session: &Session) -> Option<Instant> {
        None
    }

    /// The machine is short of memory.
    fn free_memory(&mut self, _session: &mut Session) {}

    /// The worker is gone, and its last status and its transcript have been taken in.
    fn worker_ended(&mut self, session: &mut Session, end: &End);

    /// A reading has found how the chat is doing, by its daemon's records.
    fn take_chat(&mut self, _session: &mut Session, _chat: Chat) {}

    /// Whether the row says nothing of worth until the running reading is back.
    fn awaits_first_reading(&self, _session: &Session) -> bool {
        false
    }

    /// How soon to read again, where no worker gives a reason to.
    fn next_read_delay(&self, _session: &Session) -> Option<Duration> {
        None
    }

    /// A dialog that is known to be open in a conversation that roost has no worker in.
    fn dialog_without_worker(&self, _session: &Session) -> Option<&Dialog> {
        None
    }

    /// What replies wait for while there is no worker.
    fn wait_reason_without_worker(&self, _session: &Session) -> Option<WaitReason> {
        None
    }

    /// What the user is told of a reply that needs a new worker.
    fn waking_remark(&self) -> &'static str;

    /// What the user is told of a stop or a removal.
    fn stop_remark(&self) -> &'static str {
        ""
    }
}
