//! What the end of one of roost's own workers means for its job.

use std::time::Duration;

use crate::job::{Delivery, Ending, EventKind, Exit, JobState, Kind, Outcome, Rest, StartError};
use crate::lifecycle::session::Session;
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
fn remove_worker(session: &mut Session, exit_code: Option<i32>) -> LastSeen {
    let (state, conversation) = (&mut session.job.state, &session.job.conversation);
    let seen = LastSeen { was_starting: state.is_starting(), was_in_turn: state.turn().is_some() };
    let rest = state.rest().cloned().unwrap_or_else(|| conversation.rest());
    *state = match state.start_failure().cloned() {
        Some(failure) => JobState::StartFailed { rest, failure, exit_code },
        None => JobState::Ended { rest, exit_code },
    };
    session.host.forget();
    seen
}

pub(super) fn start_failed(session: &mut Session, error: &StartError) {
    let ending = session.job.state.ending().cloned();
    let seen = remove_worker(session, None);
    if let Some(ending) = ending {
        ended_as_asked(session, ending, seen);
    } else if session.job.is_resumable() {
        worker::fail_start(session, error);
    } else {
        turn::fail(session, &error.to_string());
        drop_replies(session);
    }
}

pub(super) fn worker_ended(session: &mut Session, end: &End) {
    close_turn_if_over(session);
    let ending = worker::ending_that_was_carried_out(session, end);
    let code = if let End::Exited(exit) = end { exit_code(exit) } else { None };
    let seen = remove_worker(session, code);
    // The transcript is complete now, so a reply with no receipt did not arrive.
    sender::decide_after_end(session, end, ending.as_ref(), Delivery::Waiting);
    if let Some(ending) = ending {
        ended_as_asked(session, ending, seen);
    } else if !session.job.is_resumable() {
        command_ended(session, end, seen);
    } else if seen.was_starting {
        worker::ended_before_prompt(session, end);
    } else if seen.was_in_turn {
        ended_in_turn(session, end);
    } else {
        if kind_of(end) != EndKind::QuitByUser {
            mark_reaped(session, &format!("it ended at its prompt ({})", end.cause()));
        }
        worker::count_crash_with_reply_owed(session, end);
    }
}

/// Leaves a turn open only if the conversation really stops in the middle of it.
fn close_turn_if_over(session: &mut Session) {
    let job = &session.job;
    let Some(recorded) = job.state.turn().map(|turn| turn.recorded.clone()) else { return };
    let in_flight = job.outbox.in_flight();
    let never_began =
        in_flight.is_some_and(|reply| sender::gives_receipt(job, reply) && !reply.may_have_arrived);
    if let Some(outcome @ (Outcome::Answered | Outcome::Failed(_))) = recorded {
        turn::conclude(session, outcome);
    } else if never_began {
        turn::rest_on_last_answer(session);
    } else if !job.spec.kind.has_transcript() {
        // With a transcript the report is not enough, as the answer may have been lost unwritten.
        turn::follow(session);
    }
}

fn ended_as_asked(session: &mut Session, ending: Ending, seen: LastSeen) {
    match ending {
        Ending::Remove => worker::remove_job(session),
        Ending::Stop => {}
        Ending::Copy(cause) => worker::fail_start(session, &StartError::Other(cause)),
        Ending::Reap(reason) => mark_reaped(session, &reason),
        Ending::Shutdown => {
            replies::hold(session);
            if seen.was_in_turn || !session.job.is_resumable() {
                turn::stop(session, "stopped with the background service");
            } else if !session.job.state.is_stopped() {
                mark_reaped(session, "the background service stopped");
            }
        }
        Ending::Restart => {
            if seen.was_in_turn {
                replies::queue_continuation(session);
            }
            super::start(session, StartConsent::AT_ONCE);
        }
    }
    if session.start_plan.is_wanted_after_reap() {
        super::start(session, StartConsent::default());
    }
}

fn mark_reaped(session: &mut Session, reason: &str) {
    session.job.state.mark_reaped();
    session.event(EventKind::Reaped, reason);
    session.log("reap", reason);
}

fn command_ended(session: &mut Session, end: &End, seen: LastSeen) {
    match (end, kind_of(end)) {
        (End::Exited(exit), _) if exit.code == Some(0) && !exit.hung_up => {
            // A program that has reported done has already said how it did.
            if seen.was_in_turn || session.job.state.rest() != Some(&Rest::Done) {
                session.job.conversation.answer_start.clone_from(&exit.last_line);
                session.job.conversation.question = None;
                turn::conclude(session, Outcome::Answered);
            }
        }
        (_, EndKind::Crashed) => turn::fail(session, &end.cause()),
        (_, EndKind::Vanished) => cut_off(session),
        (_, EndKind::EndedFromOutside | EndKind::QuitByUser) => turn::stop(session, &end.cause()),
    }
    drop_replies(session);
}

/// Nothing can receive them. A first prompt that never arrived is kept for a respawn.
fn drop_replies(session: &mut Session) {
    if session.job.spec.kind == Kind::Custom && !session.job.conversation.begun {
        replies::hold(session);
    } else {
        replies::cancel_all(session, |delivery| !delivery.needs_decision());
    }
}

fn ended_in_turn(session: &mut Session, end: &End) {
    match kind_of(end) {
        EndKind::Crashed if !session.job.crashes.was_restarted => return restart(session, end),
        EndKind::Crashed => turn::fail(session, &format!("it crashed again · {}", end.cause())),
        EndKind::QuitByUser => turn::stop(session, "you quit it in the middle of a turn"),
        EndKind::EndedFromOutside | EndKind::Vanished => cut_off(session),
    }
    replies::hold(session);
}

/// The continuation is a reply, and so wakes the job. A turn that never reached the conversation
/// gets none.
fn restart(session: &mut Session, end: &End) {
    session.job.crashes.was_restarted = true;
    session.event(EventKind::Restarted, &end.cause());
    session.log("restart", &end.cause());
    replies::queue_continuation(session);
    session.job.state.mark_reaped();
}

/// For work that ended with the machine, or with the user's login.
fn cut_off(session: &mut Session) {
    if session.now.wall.duration_since(session.job.progress_at).unsigned_abs() < STALE {
        turn::fail(session, "the session ended while it was working (machine restart?)");
    } else {
        turn::stop(session, "ended while the background service was off");
    }
}
