//! The life of a job whose worker is roost's own: an agent that it reaps and wakes, or a command.

mod end;
mod reap;

use std::time::Instant;

use super::context::JobContext;
use super::owner::WorkerRules;
use super::{End, StartConsent, replies, worker};
use crate::agents;
use crate::job::{Cursor, Job, Kind, StartError};

#[derive(Clone, Debug)]
pub(super) struct OwnJob;

fn start(context: &mut JobContext, consent: StartConsent) {
    worker::start(context, consent);
    let job = &mut context.job;
    if !job.is_resumable() {
        // It runs from its beginning, and is in a turn for as long as it runs.
        job.state.forget_start_failure();
        job.state.open_turn();
        job.progress_at = context.now.wall;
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
    fn begin(&mut self, context: &mut JobContext) {
        start(context, StartConsent::default());
    }

    fn start(&mut self, context: &mut JobContext, consent: StartConsent) {
        start(context, consent);
    }

    fn can_prepare(&self, context: &JobContext) -> bool {
        context.job.state.is_reaped()
    }

    fn wake_time(&self, context: &JobContext) -> Option<Instant> {
        worker::earliest_wake(context)
    }

    fn wake(&mut self, context: &mut JobContext) {
        start(context, StartConsent::default());
    }

    fn refuses_copies(&self) -> bool {
        true
    }

    fn retry_turn(&mut self, context: &mut JobContext) {
        replies::queue_continuation(context);
    }

    fn start_failed(&mut self, context: &mut JobContext, error: &StartError) {
        end::start_failed(context, error);
    }

    fn awake_because(&self, context: &JobContext) -> Option<String> {
        reap::awake_because(context)
    }

    fn reap_time(&self, context: &JobContext) -> Option<Instant> {
        reap::time(context)
    }

    fn reap(&mut self, context: &mut JobContext) {
        reap::begin(context, "");
    }

    fn spare_since(&self, context: &JobContext) -> Option<Instant> {
        reap::spare_since(context)
    }

    fn free_memory(&mut self, context: &mut JobContext) {
        reap::for_memory(context);
    }

    fn worker_ended(&mut self, context: &mut JobContext, end: &End) {
        end::worker_ended(context, end);
    }

    fn waking_remark(&self) -> &'static str {
        "sent · restarting the session"
    }
}
