//! Reaping: an idle worker is ended to free its memory, and its job stays.

use std::time::{Duration, Instant};

use crate::agents;
use crate::job::{Draft, Keep, Order};
use crate::lifecycle::context::JobContext;
use crate::lifecycle::worker;

/// For a job that a person may reach from elsewhere, where roost cannot wake it for them.
const REMOTE_LIMIT: Duration = Duration::from_secs(8 * 3600);

/// How long a job must have rested before a shortage of memory takes it.
const REST_BEFORE_SHORTAGE: Duration = Duration::from_secs(30);

/// A task with no end is looked at again after this long.
const TASK_RECHECK: Duration = Duration::from_secs(24 * 3600);

fn idle_limit(context: &JobContext) -> Option<Duration> {
    match context.job.spec.keep {
        Some(Keep::Forever) => None,
        Some(Keep::Millis(millis)) => Some(Duration::from_millis(millis)),
        None if agents::is_remote_controlled(&context.job.spec) => {
            context.idle_limit.map(|limit| limit.max(REMOTE_LIMIT))
        }
        None => context.idle_limit,
    }
}

/// How long until the last task that the agent has scheduled is over.
fn time_for_tasks(context: &JobContext) -> Option<Duration> {
    let last = context.job.conversation.tasks.values().max()?;
    let left: Duration = last.duration_since(context.now.wall).try_into().ok()?;
    Some(left.min(TASK_RECHECK)).filter(|left| !left.is_zero())
}

pub(super) fn awake_because(context: &JobContext) -> Option<String> {
    let scheduled = time_for_tasks(context).map(|_| "background work: a scheduled task".into());
    open_ended_use(context).or(scheduled)
}

/// What keeps the worker awake, apart from what ends at a known time.
fn open_ended_use(context: &JobContext) -> Option<String> {
    let (job, status) = (&context.job, context.host.live_status()?);
    if let Some(reason) = worker::use_that_prevents_reap(context) {
        return Some(reason.into());
    }
    let conversation = &job.conversation;
    let is_only_in_memory = job.spec.kind.has_transcript()
        && !conversation.cursor.is_written()
        && conversation.begun
        && conversation.answer_start.is_some();
    let reason = if job.pinned {
        "it is pinned"
    } else if status.draft != Draft::None {
        "its input holds a draft"
    } else if status.rewound {
        "a rewind is saved only with the next message"
    } else if let Some(work) = &status.background {
        return Some(format!("background work: {work}"));
    } else if is_only_in_memory {
        "its conversation is not on disk"
    } else if idle_limit(context).is_none() {
        "it has no idle limit"
    } else {
        return None;
    };
    Some(reason.into())
}

pub(super) fn time(context: &JobContext) -> Option<Instant> {
    let is_free = context.job.state.is_running() && open_ended_use(context).is_none();
    if !worker::can_consider_reap(context) || !is_free {
        return None;
    }
    let idle_until = context.clock.idle_since() + idle_limit(context)?;
    let tasks_until = time_for_tasks(context).map(|left| context.now.steady + left);
    tasks_until.max(Some(idle_until))
}

pub(super) fn spare_since(context: &JobContext) -> Option<Instant> {
    let is_spare = context.idle_limit.is_some()
        && time_for_tasks(context).is_none()
        && time(context).is_some();
    is_spare.then(|| context.clock.idle_since())
}

pub(super) fn for_memory(context: &mut JobContext) {
    if spare_since(context).is_some_and(|since| since + REST_BEFORE_SHORTAGE <= context.now.steady)
    {
        begin(context, ", and memory is short");
    }
}

pub(super) fn begin(context: &mut JobContext, further_reason: &str) {
    worker::begin_reap(context, further_reason);
    context.order(Order::Reap);
}
