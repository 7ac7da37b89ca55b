//! The life of a job whose worker is roost's own: an agent that it reaps and wakes, or a command.

mod end;
mod reap;

use std::time::Instant;

use super::owner::WorkerRules;
use super::session::Session;
use super::{End, StartConsent, replies, worker};
use crate::agents;
use crate::job::{Cursor, Job, Kind, StartError};

#[derive(Clone, Debug)]
pub(super) struct OwnJob;

fn start(session: &mut Session, consent: StartConsent) {
    worker::start(session, consent);
    let job = &mut session.job;
    if !job.is_resumable() {
        // It runs from its beginning, and is in a turn for as long as it runs.
        job.state.forget_start_failure();
        job.state.open_turn();
        job.progress_at = session.now.wall;
        job.conversation.answer_start = None;
        job.conversation.question = None;
    }
    // The id is chosen before the agent runs, so that a crash cannot hide where it wrote.
    if starts_new_conversation(job) {
        job.conversation.id = Some(job.spec.conversation_id(job.run));
        job.conversation.cursor = Cursor::default();
    }
}

/// Whether the next worker begins a conversation whose id roost can choose.
fn starts_new_conversation(job: &Job) -> bool {
    let conversation = &job.conversation;
    match &job.spec.kind {
        Kind::BuiltIn(name) => {
            let takes_id = agents::named(name).is_some_and(|adapter| adapter.info().takes_id);
            takes_id && !conversation.cursor.is_written() && !conversation.unrecorded
        }
        Kind::Custom => !conversation.begun,
        Kind::Command | Kind::Followed => false,
    }
}

impl WorkerRules for OwnJob {
    fn begin(&mut self, session: &mut Session) {
        start(session, StartConsent::default());
    }

    fn start(&mut self, session: &mut Session, consent: StartConsent) {
        start(session, consent);
    }

    fn can_prepare(&self, session: &Session) -> bool {
        session.job.state.is_reaped()
    }

    fn wake_time(&self, session: &Session) -> Option<Instant> {
        worker::earliest_wake(session)
    }

    fn wake(&mut self, session: &mut Session) {
        start(session, StartConsent::default());
    }

    fn refuses_copies(&self) -> bool {
        true
    }

    fn retry_turn(&mut self, session: &mut Session) {
        replies::queue_continuation(session);
    }

    fn start_failed(&mut self, session: &mut Session, error: &StartError) {
        end::start_failed(session, error);
    }

    fn awake_because(&self, session: &Session) -> Option<String> {
        reap::awake_because(session)
    }

    fn reap_time(&self, session: &Session) -> Option<Instant> {
        reap::time(session)
    }

    fn reap(&mut self, session: &mut Session) {
        reap::begin(session, "");
    }

    fn spare_since(&self, session: &Session) -> Option<Instant> {
        reap::spare_since(session)
    }

    fn free_memory(&mut self, session: &mut Session) {
        reap::for_memory(session);
    }

    fn worker_ended(&mut self, session: &mut Session, end: &End) {
        end::worker_ended(session, end);
    }

    fn waking_remark(&self) -> &'static str {
        "sent · restarting the session"
    }
}
