//! What the end of one of roost's own workers means for its job.

use std::time::Duration;

use crate::job::{Delivery, Ending, EventKind, Exit, JobState, Kind, Outcome, Rest, StartError};
use crate::lifecycle::context::JobContext;
use crate::lifecycle::{End, StartConsent, replies, sender, turn, worker};

/// A job that was working this long before it vanished counts as stopped, and not as failed.
const STALE: Duration = Duration::from_secs(48 * 3600);

const SIGHUP: i32 = 1;
const SIGINT: i32 = 2;
const SIGTERM: i32 = 15;

/// Shells report death by a signal as this plus its number.
const SIGNALLED: i32 = 128;

/// The kinds of end that roost did not ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum EndKind {
    Crashed,
    /// It was told to end from outside, or exited with no key from the user, as at a shutdown.
    EndedFromOutside,
    QuitByUser,
    Vanished,
}

fn exit_code(exit: &Exit) -> Option<i32> {
    exit.code.or(exit.signal.map(|signal| SIGNALLED + signal))
}

fn kind_of(end: &End) -> EndKind {
    let exit = match end {
        End::Exited(exit) if exit.hung_up => return EndKind::EndedFromOutside,
        End::Exited(exit) => exit,
        End::HostDied => return EndKind::Crashed,
        End::Vanished => return EndKind::Vanished,
    };
    let signal = exit_code(exit).map(|code| code - SIGNALLED);
    match (exit.code, signal) {
        (Some(0), _) | (_, Some(SIGINT)) if exit.by_user => EndKind::QuitByUser,
        (Some(0), _) | (_, Some(SIGHUP | SIGTERM)) => EndKind::EndedFromOutside,
        _ => EndKind::Crashed,
    }
}

/// What a worker was doing when it went.
#[derive(Clone, Copy)]
struct LastSeen {
    was_starting: bool,
    was_in_turn: bool,
}

/// Leaves the job as ended, or as failing to start if it was. The callers then say more.
fn remove_worker(context: &mut JobContext, exit_code: Option<i32>) -> LastSeen {
    let (state, conversation) = (&mut context.job.state, &context.job.conversation);
    let seen = LastSeen { was_starting: state.is_starting(), was_in_turn: state.turn().is_some() };
    let rest = state.rest().cloned().unwrap_or_else(|| conversation.rest());
    *state = match state.start_failure().cloned() {
        Some(failure) => JobState::StartFailed { rest, failure, exit_code },
        None => JobState::Ended { rest, exit_code },
    };
    context.host.forget();
    seen
}

pub(super) fn start_failed(context: &mut JobContext, error: &StartError) {
    let ending = context.job.state.ending().cloned();
    let seen = remove_worker(context, None);
    if let Some(ending) = ending {
        ended_as_asked(context, ending, seen);
    } else if context.job.is_resumable() {
        worker::fail_start(context, error);
    } else {
        turn::fail(context, &error.to_string());
        drop_replies(context);
    }
}

pub(super) fn worker_ended(context: &mut JobContext, end: &End) {
    close_turn_if_over(context);
    let ending = worker::ending_that_was_carried_out(context, end);
    let code = if let End::Exited(exit) = end { exit_code(exit) } else { None };
    let seen = remove_worker(context, code);
    // The transcript is complete now, so a reply with no receipt did not arrive.
    sender::decide_after_end(context, end, ending.as_ref(), Delivery::Waiting);
    if let Some(ending) = ending {
        ended_as_asked(context, ending, seen);
    } else if !context.job.is_resumable() {
        command_ended(context, end, seen);
    } else if seen.was_starting {
        worker::ended_before_prompt(context, end);
    } else if seen.was_in_turn {
        ended_in_turn(context, end);
    } else {
        if kind_of(end) != EndKind::QuitByUser {
            mark_reaped(context, &format!("it ended at its prompt ({})", end.cause()));
        }
        worker::count_crash_with_reply_owed(context, end);
    }
}

/// Leaves a turn open only if the conversation really stops in the middle of it.
fn close_turn_if_over(context: &mut JobContext) {
    let job = &context.job;
    let Some(recorded) = job.state.turn().map(|turn| turn.recorded.clone()) else { return };
    let in_flight = job.outbox.in_flight();
    let never_began =
        in_flight.is_some_and(|reply| sender::gives_receipt(job, reply) && !reply.may_have_arrived);
    if let Some(outcome @ (Outcome::Answered | Outcome::Failed(_))) = recorded {
        turn::conclude(context, outcome);
    } else if never_began {
        turn::rest_on_last_answer(context);
    } else if !job.spec.kind.has_transcript() {
        // With a transcript the report is not enough, as the answer may have been lost unwritten.
        turn::follow(context);
    }
}

fn ended_as_asked(context: &mut JobContext, ending: Ending, seen: LastSeen) {
    match ending {
        Ending::Remove => worker::remove_job(context),
        Ending::Stop => {}
        Ending::Copy(cause) => worker::fail_start(context, &StartError::Other(cause)),
        Ending::Reap(reason) => mark_reaped(context, &reason),
        Ending::Shutdown => {
            replies::hold(context);
            if seen.was_in_turn || !context.job.is_resumable() {
                turn::stop(context, "stopped with the background service");
            } else if !context.job.state.is_stopped() {
                mark_reaped(context, "the background service stopped");
            }
        }
        Ending::Restart => {
            if seen.was_in_turn {
                replies::queue_continuation(context);
            }
            super::start(context, StartConsent::AT_ONCE);
        }
    }
    if context.start_plan.is_wanted_after_reap() {
        super::start(context, StartConsent::default());
    }
}

fn mark_reaped(context: &mut JobContext, reason: &str) {
    context.job.state.mark_reaped();
    context.event(EventKind::Reaped, reason);
    context.log("reap", reason);
}

fn command_ended(context: &mut JobContext, end: &End, seen: LastSeen) {
    match (end, kind_of(end)) {
        (End::Exited(exit), _) if exit.code == Some(0) && !exit.hung_up => {
            // A program that has reported done has already said how it did.
            if seen.was_in_turn || context.job.state.rest() != Some(&Rest::Done) {
                context.job.conversation.answer_start.clone_from(&exit.last_line);
                context.job.conversation.question = None;
                turn::conclude(context, Outcome::Answered);
            }
        }
        (_, EndKind::Crashed) => turn::fail(context, &end.cause()),
        (_, EndKind::Vanished) => cut_off(context),
        (_, EndKind::EndedFromOutside | EndKind::QuitByUser) => turn::stop(context, &end.cause()),
    }
    drop_replies(context);
}

/// Nothing can receive them. A first prompt that never arrived is kept for a respawn.
fn drop_replies(context: &mut JobContext) {
    if context.job.spec.kind == Kind::Custom && !context.job.conversation.begun {
        replies::hold(context);
    } else {
        replies::cancel_all(context, |delivery| !delivery.needs_decision());
    }
}

fn ended_in_turn(context: &mut JobContext, end: &End) {
    match kind_of(end) {
        EndKind::Crashed if !context.job.crashes.was_restarted => return restart(context, end),
        EndKind::Crashed => turn::fail(context, &format!("it crashed again · {}", end.cause())),
        EndKind::QuitByUser => turn::stop(context, "you quit it in the middle of a turn"),
        EndKind::EndedFromOutside | EndKind::Vanished => cut_off(context),
    }
    replies::hold(context);
}

/// The continuation is a reply, and so wakes the job. A turn that never reached the conversation
/// gets none.
fn restart(context: &mut JobContext, end: &End) {
    context.job.crashes.was_restarted = true;
    context.event(EventKind::Restarted, &end.cause());
    context.log("restart", &end.cause());
    replies::queue_continuation(context);
    context.job.state.mark_reaped();
}

/// For work that ended with the machine, or with the user's login.
fn cut_off(context: &mut JobContext) {
    if context.now.wall.duration_since(context.job.progress_at).unsigned_abs() < STALE {
        turn::fail(context, "the session ended while it was working (machine restart?)");
    } else {
        turn::stop(context, "ended while the background service was off");
    }
}
