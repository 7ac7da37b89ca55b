//! Reaping: an idle worker is ended to free its memory, and its job stays.

use std::time::{Duration, Instant};

use crate::agents;
use crate::job::{Draft, Keep, Order};
use crate::lifecycle::session::Session;
use crate::lifecycle::worker;

/// For a job that a person may reach from elsewhere, where roost cannot wake it for them.
const REMOTE_LIMIT: Duration = Duration::from_secs(8 * 3600);

/// How long a job must have rested before a shortage of memory takes it.
const REST_BEFORE_SHORTAGE: Duration = Duration::from_secs(30);

/// A task with no end is looked at again after this long.
const TASK_RECHECK: Duration = Duration::from_secs(24 * 3600);

fn idle_limit(session: &Session) -> Option<Duration> {
    match session.job.spec.keep {
        Some(Keep::Forever) => None,
        Some(Keep::Millis(millis)) => Some(Duration::from_millis(millis)),
        None if agents::is_remote_controlled(&session.job.spec) => {
            session.idle_limit.map(|limit| limit.max(REMOTE_LIMIT))
        }
        None => session.idle_limit,
    }
}

/// How long until the last task that the agent has scheduled is over.
fn time_for_tasks(session: &Session) -> Option<Duration> {
    let last = session.job.conversation.tasks.values().max()?;
    let left: Duration = last.duration_since(session.now.wall).try_into().ok()?;
    Some(left.min(TASK_RECHECK)).filter(|left| !left.is_zero())
}

pub(super) fn awake_because(session: &Session) -> Option<String> {
    let scheduled = time_for_tasks(session).map(|_| "background work: a scheduled task".into());
    open_ended_use(session).or(scheduled)
}

/// What keeps the worker awake, apart from what ends at a known time.
fn open_ended_use(session: &Session) -> Option<String> {
    let (job, status) = (&session.job, session.host.live_status()?);
    if let Some(reason) = worker::use_that_prevents_reap(session) {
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
    } else if idle_limit(session).is_none() {
        "it has no idle limit"
    } else {
        return None;
    };
    Some(reason.into())
}

pub(super) fn time(session: &Session) -> Option<Instant> {
    let is_free = session.job.state.is_running() && open_ended_use(session).is_none();
    if !worker::can_consider_reap(session) || !is_free {
        return None;
    }
    let idle_until = session.clock.idle_since() + idle_limit(session)?;
    let tasks_until = time_for_tasks(session).map(|left| session.now.steady + left);
    tasks_until.max(Some(idle_until))
}

pub(super) fn spare_since(session: &Session) -> Option<Instant> {
    let is_spare = session.idle_limit.is_some()
        && time_for_tasks(session).is_none()
        && time(session).is_some();
    is_spare.then(|| session.clock.idle_since())
}

pub(super) fn for_memory(session: &mut Session) {
    if spare_since(session).is_some_and(|since| since + REST_BEFORE_SHORTAGE <= session.now.steady)
    {
        begin(session, ", and memory is short");
    }
}

pub(super) fn begin(session: &mut Session, further_reason: &str) {
    worker::begin_reap(session, further_reason);
    session.order(Order::Reap);
}
