//! What a worker's end means for its job.

use std::time::Duration;

use super::{End, Lifecycle, StartConsent};
use crate::job::{
    Activity, Delivery, Ending, EventKind, Exit, Kind, Order, Outcome, Phase, Standing, StartError,
    text,
};

/// A job that was working this long before it vanished is old news, not a failure.
const STALE: Duration = Duration::from_secs(48 * 3600);

/// A reply that has met this many crashes may be their cause.
const MAX_STUMBLES: u8 = 4;

/// Far longer than an agent takes to write the first record of a turn, with slow hooks too.
const RECORD_PATIENCE: Duration = Duration::from_secs(30);

const SIGHUP: i32 = 1;
const SIGINT: i32 = 2;
const SIGKILL: i32 = 9;
const SIGTERM: i32 = 15;

/// Shells report death by a signal as this plus its number.
const SIGNALLED: i32 = 128;

/// An end that roost did not ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Manner {
    Crashed,
    /// Told to end from outside, or left of its own accord, as at a shutdown.
    Dismissed,
    Quit,
    Vanished,
}

fn code(exit: &Exit) -> Option<i32> {
    exit.code.or(exit.signal.map(|signal| SIGNALLED + signal))
}

fn manner(end: &End) -> Manner {
    let End::Exited(exit) = end else {
        return if matches!(end, End::HostDied) { Manner::Crashed } else { Manner::Vanished };
    };
    match code(exit).map(|code| code - SIGNALLED) {
        _ if exit.hung_up => Manner::Dismissed,
        Some(SIGHUP | SIGTERM) => Manner::Dismissed,
        Some(SIGINT) if exit.by_user => Manner::Quit,
        _ if exit.code == Some(0) && exit.by_user => Manner::Quit,
        _ if exit.code == Some(0) => Manner::Dismissed,
        _ => Manner::Crashed,
    }
}

/// Such as "exit 101 · cannot find `Foo`".
fn cause(end: &End) -> String {
    let End::Exited(exit) = end else { return "its host process died".into() };
    let how = match (exit.code, exit.signal) {
        (Some(code), _) => format!("exit {code}"),
        (_, signal) => format!("killed by signal {}", signal.unwrap_or_default()),
    };
    exit.last_line.as_ref().map_or(how.clone(), |line| format!("{how} · {line}"))
}

impl Lifecycle {
    /// Whether its worker is to end, whatever its host thinks of that.
    pub fn must_end(&self) -> bool {
        !matches!(self.job.ending, None | Some(Ending::Reap(_)))
    }

    pub(super) fn drive_ending(&mut self) {
        let must_end = self.must_end();
        if let Some(link) = self.link.as_mut().filter(|link| must_end && !link.told_to_end) {
            link.told_to_end = true;
            self.order(Order::End);
        }
    }

    pub(super) fn ended(&mut self, end: End) {
        let last_status = if let End::Exited(exit) = &end { Some(&exit.status) } else { None };
        self.judge_last_order(last_status);
        if let End::Exited(exit) = &end {
            self.job.exit_code = code(exit);
            self.take_status(Box::new(exit.status.clone()));
        }
        self.check_turn_was_recorded();
        let starting = self.job.phase == Phase::Starting;
        self.close_turn();
        let ending = self.job.ending.take();
        // A reap that the host never agreed to is not what ended the worker.
        let agreed =
            matches!(&end, End::Exited(exit) if exit.status.ending) || self.turn().is_none();
        (self.job.phase, self.status, self.recovering) = (Phase::Down, None, false);
        self.land_reply(&end, ending.as_ref());
        match ending.filter(|ending| agreed || !matches!(ending, Ending::Reap(_))) {
            Some(ending) => self.ended_as_asked(ending),
            None if !self.job.is_resumable() => self.command_ended(&end),
            None if starting => self.start_ended(&end),
            None if self.is_followed() => self.stumble(&end),
            None if self.turn().is_some() => self.turn_ended(&end),
            None => {
                if manner(&end) != Manner::Quit {
                    self.reaped(&format!("it ended at its prompt ({})", cause(&end)));
                }
                self.stumble(&end);
            }
        }
    }

    /// A long turn with no transcript to be found has written it somewhere else.
    fn check_turn_was_recorded(&mut self) {
        let is_typed = self.in_flight().is_some_and(|reply| reply.delivery == Delivery::Typed);
        let is_long =
            self.activity() == Some(&Activity::Working) && self.quiet() >= RECORD_PATIENCE;
        if is_typed && is_long && self.job.conversation.cursor.transcript.is_none() {
            self.job.conversation.unrecorded = true;
            self.suspect_arrival();
        }
    }

    /// Leaves a turn open only if the conversation really stops in the middle of it.
    fn close_turn(&mut self) {
        let Some(turn) = self.turn().cloned() else { return };
        if !self.job.is_resumable() {
            return self.follow_turn();
        }
        let unreceived =
            self.in_flight().is_some_and(|reply| self.gives_receipt(reply) && !reply.suspected);
        match turn.recorded {
            _ if self.is_followed() => {}
            Some(outcome @ (Outcome::Answered | Outcome::Failed(_))) => self.conclude(outcome),
            _ if unreceived => self.restore(),
            // Reported as done, the answer may still have been lost with the agent's buffers.
            _ if self.job.spec.kind.has_transcript() => {}
            _ => self.follow_turn(),
        }
    }

    /// Decides the reply that was in flight. Had it reached the transcript, it would be gone.
    fn land_reply(&mut self, end: &End, ending: Option<&Ending>) {
        let Some(reply) = self.in_flight().cloned() else { return };
        let untouched = matches!(end, End::Exited(exit) if self.was_never_submitted(&exit.status));
        let fate = match ending {
            _ if untouched => Delivery::Waiting,
            _ if reply.suspected || !self.gives_receipt(&reply) => Delivery::Uncertain,
            // The chat outlives our way into it, and its receipt may yet come.
            None if self.is_followed() => Delivery::Typed,
            Some(_) if self.is_followed() => Delivery::Uncertain,
            _ => Delivery::Waiting,
        };
        if fate == Delivery::Waiting && matches!(ending, Some(Ending::Stop | Ending::Remove)) {
            return self.close_all(Delivery::is_in_flight, Delivery::Cancelled);
        }
        self.stirred = self.now.steady;
        match fate {
            Delivery::Uncertain => {
                self.set_aside(fate, "the session ended before its receipt came")
            }
            _ => self.mark_all(Delivery::is_in_flight, fate),
        }
    }

    pub(super) fn ended_as_asked(&mut self, ending: Ending) {
        let in_turn = self.turn().is_some() && !self.is_followed();
        match ending {
            Ending::Remove => self.remove(),
            Ending::Stop if in_turn => self.restore(),
            Ending::Stop => {}
            Ending::Copy(cause) => self.set_back(&StartError::Other(cause)),
            Ending::Reap(_) if self.is_followed() => {}
            Ending::Reap(reason) => self.reaped(&reason),
            Ending::Shutdown => {
                self.hold_replies();
                if in_turn || !self.job.is_resumable() {
                    self.stopped("stopped with the background service");
                } else if !self.is_followed() && !matches!(self.job.standing, Standing::Stopped(_))
                {
                    self.reaped("the background service stopped");
                }
            }
            Ending::Restart => {
                if in_turn && self.job.is_resumable() {
                    self.nudge();
                    self.restore();
                }
                self.start(StartConsent { may_revive_chat: true, ..StartConsent::default() });
            }
        }
        if self.reopen {
            self.start(StartConsent::default());
        }
    }

    fn reaped(&mut self, reason: &str) {
        (self.job.reaped, self.job.exit_code) = (true, None);
        self.event(EventKind::Reaped, reason);
        self.log("reap", reason);
    }

    fn stopped(&mut self, note: &str) {
        self.job.standing = Standing::Stopped(note.into());
        self.event(EventKind::Stopped, note);
    }

    fn command_ended(&mut self, end: &End) {
        match (end, manner(end)) {
            (End::Exited(exit), _) if exit.code == Some(0) && !exit.hung_up => {
                // A program that reports has already said how it did.
                if self.turn().is_some() || !matches!(self.job.standing, Standing::Done) {
                    self.job.conversation.answer_start.clone_from(&exit.last_line);
                    self.job.conversation.question = None;
                    self.conclude(Outcome::Answered);
                }
            }
            (_, Manner::Crashed) => self.fail(&cause(end)),
            (_, Manner::Vanished) => self.cut_off(),
            _ => self.stopped(&cause(end)),
        }
        self.drop_replies();
    }

    /// Nothing can receive them. A first prompt that never arrived is kept for a respawn.
    pub(super) fn drop_replies(&mut self) {
        if self.job.spec.kind == Kind::Custom && !self.job.conversation.begun {
            self.hold_replies();
        } else {
            self.close_all(|delivery| !delivery.needs_decision(), Delivery::Cancelled);
        }
    }

    /// The worker never came to its prompt.
    fn start_ended(&mut self, end: &End) {
        match end {
            End::Exited(exit) if exit.by_user => {
                self.hold_replies();
                self.stopped("it quit before its prompt");
            }
            End::Exited(exit) if exit.signal != Some(SIGKILL) && !exit.hung_up => {
                self.set_back(&StartError::Other(cause(end)));
            }
            _ => {
                self.job.reaped = self.job.setback.is_none();
                self.stumble(end);
            }
        }
    }

    /// A worker is gone with a reply still owed, which will wake another: but not for ever.
    fn stumble(&mut self, end: &End) {
        if !self.owes() || matches!(end, End::Vanished) {
            return;
        }
        self.job.stumbles += 1;
        if self.job.stumbles >= MAX_STUMBLES {
            self.hold_replies();
            self.job.reaped = false;
            let times = text::count(self.job.stumbles.into(), "time", "times");
            self.fail(&format!("it ended {times} before taking a reply · {}", cause(end)));
        }
    }

    fn turn_ended(&mut self, end: &End) {
        match manner(end) {
            Manner::Crashed if !self.job.restarted => {
                self.job.restarted = true;
                self.event(EventKind::Restarted, &cause(end));
                self.log("restart", &cause(end));
                self.nudge();
                self.restore();
                // What is now owed wakes it. If its turn never reached the conversation, nothing is.
                self.job.reaped = true;
                return;
            }
            Manner::Crashed => self.fail(&format!("it crashed again · {}", cause(end))),
            Manner::Quit => self.stopped("you quit it in the middle of a turn"),
            Manner::Dismissed | Manner::Vanished => self.cut_off(),
        }
        self.hold_replies();
    }

    fn cut_off(&mut self) {
        if self.now.wall.duration_since(self.job.progress_at).unsigned_abs() < STALE {
            self.fail("the session ended while it was working (machine restart?)");
        } else {
            self.stopped("ended while the background service was off");
        }
    }
}
