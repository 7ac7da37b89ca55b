//! Starting a worker and letting go of one, as far as that is the same for every job.

use std::time::{Duration, Instant};

use super::context::JobContext;
use super::{Effect, End, Now, StartConsent, Write, replies, turn, worktree};
use crate::job::{Activity, Delivery, Ending, EventKind, Kind, StartError, StartFailure, text};

/// How long a job whose wake failed is left alone, unless the user acts.
pub const RETRY: Duration = Duration::from_secs(15 * 60);

/// How long a resumed agent gets to name its conversation. A version that never does must not
/// wedge the job.
const IDENTITY_PATIENCE: Duration = Duration::from_secs(3);

/// A reply that has met this many crashes may be their cause.
const MAX_CRASHES_WITH_REPLY_OWED: u8 = 4;

const SIGKILL: i32 = 9;

/// What holds the next start back, or calls for one.
#[derive(Clone, Debug)]
pub(super) struct StartPlan {
    retry_at: Option<Instant>,
    /// Whether the user opened the job while it was being reaped.
    is_wanted_after_reap: bool,
}

impl StartPlan {
    /// `failure` may be from under an earlier supervisor.
    pub(super) fn new(failure: Option<&StartFailure>, now: Now) -> Self {
        let retry_at = failure.map(|failure| {
            let passed = now.wall.duration_since(failure.at).try_into().unwrap_or_default();
            now.steady + RETRY.saturating_sub(passed)
        });
        Self { retry_at, is_wanted_after_reap: false }
    }

    /// The job does not start by itself before this.
    pub(super) fn retry_at(&self) -> Option<Instant> {
        self.retry_at
    }

    pub(super) fn allow_at_once(&mut self) {
        self.retry_at = None;
    }

    pub(super) fn is_wanted_after_reap(&self) -> bool {
        self.is_wanted_after_reap
    }

    pub(super) fn want_after_reap(&mut self, is_wanted: bool) {
        self.is_wanted_after_reap = is_wanted;
    }
}

/// Every worker of every job is started here.
pub(super) fn start(context: &mut JobContext, consent: StartConsent) {
    if context.job.state.is_stopped() {
        turn::rest_on_last_answer(context);
    }
    context.job.run.0 += 1;
    context.job.state.start();
    context.clock.note_start(context.now.steady);
    context.host.forget();
    context.start_plan.want_after_reap(false);
    context.effect(Effect::Start(consent));
}

/// The earliest time at which a job with no worker may get one for a reply that waits.
pub(super) fn earliest_wake(context: &JobContext) -> Option<Instant> {
    let (state, outbox) = (&context.job.state, &context.job.outbox);
    let is_needed =
        !state.has_worker() && outbox.has(Delivery::Waiting) && outbox.in_flight().is_none();
    let is_needed = is_needed && !worktree::holds_replies(&context.job);
    is_needed.then(|| context.start_plan.retry_at.unwrap_or(context.now.steady))
}

/// Whether this start begins a conversation. That of a followed chat began elsewhere.
fn is_first_start(context: &JobContext) -> bool {
    context.job.run.0 == 1 && context.job.spec.kind != Kind::Followed
}

/// A worker is up once it is at its prompt, in the conversation that was asked for.
pub(super) fn come_up_if_ready(context: &mut JobContext, has_named_conversation: bool) {
    let job = &context.job;
    if !job.state.is_starting() || context.host.live_status().is_none() {
        return;
    }
    let is_verified = has_named_conversation
        || !job.conversation.cursor.is_written()
        || context.quiet() >= IDENTITY_PATIENCE;
    let has_begun = context.is_at_prompt() || context.activity() == Some(&Activity::Working);
    if job.is_resumable() && !(is_verified && has_begun) {
        return;
    }
    context.job.state.come_up();
    context.note_use();
    context.start_plan.allow_at_once();
    if !is_first_start(context) {
        context.event(EventKind::Revived, "");
    }
}

/// Fails a start, and loses nothing. Each distinct cause is announced once.
pub(super) fn fail_start(context: &mut JobContext, error: &StartError) {
    let cause = text::line(&error.to_string());
    if context.job.state.start_failure().is_none_or(|last| last.cause != cause) {
        let (kind, verb) = match is_first_start(context) {
            true => (EventKind::Failed, "start failed"),
            false => (EventKind::ReviveFailed, "revive failed"),
        };
        context.event(kind, &cause);
        context.log(verb, &cause);
    }
    context.job.state.fail_start(StartFailure { cause, at: context.now.wall });
    context.start_plan.retry_at = Some(context.now.steady + RETRY);
    if matches!(error, StartError::LostTranscript(_)) {
        replies::hold(context);
    }
}

/// What keeps any live worker from being reaped.
pub(super) fn use_that_prevents_reap(context: &JobContext) -> Option<&'static str> {
    let uses = [
        (context.is_attached(), "it is attached"),
        (context.job.outbox.owes(), "a reply is owed"),
        (context.dialog().is_some(), "a dialog is open"),
        (!context.job.is_resumable(), "it cannot be resumed"),
        (!context.is_ready_for_turn(), "it is working"),
    ];
    uses.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
}

/// Whether enough is known of the worker to decide on a reap.
pub(super) fn can_consider_reap(context: &JobContext) -> bool {
    context.job.state.ending().is_none() && context.host.current_status().is_some()
}

/// Marks the worker as being reaped. The caller sends the order.
pub(super) fn begin_reap(context: &mut JobContext, further_reason: &str) {
    let idle = context.now.steady.saturating_duration_since(context.clock.idle_since());
    let reason = format!("idle at its prompt for {}{further_reason}", text::span(idle.as_secs()));
    context.job.state.set_ending(Some(Ending::Reap(reason)));
}

/// The host has the last word on a reap, as it may have seen a key or a report that came since.
pub(super) fn check_reap(context: &mut JobContext) {
    let has_refused = context.host.current_status().is_some_and(|status| !status.ending);
    if has_refused && matches!(context.job.state.ending(), Some(Ending::Reap(_))) {
        context.job.state.set_ending(None);
        context.note_use();
        context.start_plan.want_after_reap(false);
    }
}

/// Why roost was ending a worker that has ended. A reap that its host never agreed to is not what
/// ended a worker in mid-turn.
pub(super) fn ending_that_was_carried_out(context: &JobContext, end: &End) -> Option<Ending> {
    let state = &context.job.state;
    let was_agreed = end.status().is_some_and(|status| status.ending) || state.turn().is_none();
    state.ending().filter(|ending| was_agreed || !matches!(ending, Ending::Reap(_))).cloned()
}

/// For a worker that ended by itself before it came to its prompt.
pub(super) fn ended_before_prompt(context: &mut JobContext, end: &End) {
    match end {
        End::Exited(exit) if exit.by_user => {
            replies::hold(context);
            turn::stop(context, "it quit before its prompt");
        }
        End::Exited(exit) if exit.signal != Some(SIGKILL) && !exit.hung_up => {
            fail_start(context, &StartError::Other(end.cause()));
        }
        _ => {
            context.job.state.mark_reaped();
            count_crash_with_reply_owed(context, end);
        }
    }
}

/// A reply that is still owed wakes another worker, but not for ever.
pub(super) fn count_crash_with_reply_owed(context: &mut JobContext, end: &End) {
    if !context.job.outbox.owes() || matches!(end, End::Vanished) {
        return;
    }
    context.job.crashes.with_reply_owed += 1;
    let crashes = context.job.crashes.with_reply_owed;
    if crashes >= MAX_CRASHES_WITH_REPLY_OWED {
        replies::hold(context);
        context.job.state.mark_ended();
        let times = text::count(crashes.into(), "time", "times");
        turn::fail(context, &format!("it ended {times} before taking a reply · {}", end.cause()));
    }
}

/// Removes a job that has no worker.
pub(super) fn remove_job(context: &mut JobContext) {
    context.event(EventKind::Removed, "");
    context.write(Write::Remove);
}
