//! The life of a chat that an agent's own daemon owns.
//!
//! Its worker is only roost's way into the chat, for a reply or a visit, and its end ends nothing.
//! With no worker, the daemon's records say how the chat is doing.

use std::time::{Duration, Instant};

use super::owner::WorkerRules;
use super::reads::{self, Cue};
use super::session::Session;
use super::{End, StartConsent, replies, sender, turn, worker};
use crate::agents::Chat;
use crate::job::{
    Delivery, Dialog, DialogKind, Ending, JobState, Order, StartError, WaitReason, text,
};

/// How long a followed chat must have been gone before a reply wakes it. Its own daemon restarts
/// crashes, and should win.
pub const GRACE: Duration = Duration::from_secs(60);

/// A worker would keep the chat from retiring, so it stays only for a quick second reply.
const IDLE_LIMIT: Duration = Duration::from_secs(10);

/// The same, while the chat has a dialog open that can be answered through the worker.
const DIALOG_LIMIT: Duration = Duration::from_secs(2 * 3600);

/// How often the chat is looked at while a reply is owed to it.
const OWED_READ_DELAY: Duration = Duration::from_secs(1);

/// How the chat was doing at the last reading.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum FollowedChat {
    #[default]
    Unknown,
    Idle,
    Busy,
    /// Its options show only through a worker.
    Asking(Dialog),
    /// It has no process.
    Gone {
        since: Instant,
    },
    Removed,
}

impl FollowedChat {
    fn is_resting(&self) -> bool {
        matches!(self, Self::Idle | Self::Gone { .. })
    }

    fn after(&self, chat: Chat, now: Instant) -> Self {
        match chat {
            Chat::Idle => Self::Idle,
            Chat::Busy => Self::Busy,
            Chat::Waiting(question) => Self::Asking(Dialog {
                id: String::new(),
                kind: DialogKind::Question,
                question: text::line(&question),
                body: Vec::new(),
                options: Vec::new(),
            }),
            Chat::Gone(_) if matches!(self, Self::Gone { .. }) => self.clone(),
            Chat::Gone(at_least) => Self::Gone { since: now.checked_sub(at_least).unwrap_or(now) },
            Chat::Removed => Self::Removed,
        }
    }

    /// Follows the chat's turns by its daemon's records and its transcript.
    fn follow_without_worker(&self, session: &mut Session) {
        let is_gone = matches!(self, Self::Gone { .. });
        if let JobState::Followed { is_retired, .. } = &mut session.job.state {
            *is_retired = is_gone;
        }
        if is_gone {
            // All that it took is in the transcript by now.
            replies::change(session, |delivery| delivery == Delivery::Typed, Delivery::Waiting);
        }
        if *self == Self::Busy {
            turn::open(session);
        }
        if !self.is_resting() {
            return;
        }
        sender::give_up_on_receipt_if_late(session, session.job.state.turn().is_some());
        let job = &session.job;
        let Some(open) = job.state.turn().filter(|_| job.outbox.in_flight().is_none()) else {
            return;
        };
        match open.recorded.clone() {
            Some(outcome) => turn::conclude(session, outcome),
            None => turn::end_if_record_is_late(session),
        }
    }

    fn ended_as_asked(&mut self, session: &mut Session, ending: Ending) {
        match ending {
            Ending::Remove => worker::remove_job(session),
            Ending::Shutdown => replies::hold(session),
            Ending::Restart => self.start(session, StartConsent::AT_ONCE),
            Ending::Stop | Ending::Reap(_) | Ending::Copy(_) => {}
        }
        if session.start_plan.is_wanted_after_reap() {
            self.start(session, StartConsent::default());
        }
    }
}

/// Whether the row follows the daemon's records now.
fn is_watched(session: &Session) -> bool {
    !session.job.state.has_worker() && !session.job.state.is_stopped()
}

/// The chat goes on as it was, with any turn that is open.
fn remove_worker(session: &mut Session) {
    let state = &mut session.job.state;
    let failure = state.start_failure().cloned();
    *state = JobState::Followed { progress: state.progress(), failure, is_retired: false };
    session.host.forget();
}

impl WorkerRules for FollowedChat {
    fn begin(&mut self, session: &mut Session) {
        session.request_read(Cue::Nothing);
    }

    fn start(&mut self, session: &mut Session, consent: StartConsent) {
        worker::start(session, consent);
    }

    fn can_prepare(&self, _session: &Session) -> bool {
        matches!(self, Self::Idle | Self::Busy | Self::Asking(_))
    }

    fn check_exists(&self, session: &Session) -> Result<(), String> {
        match self {
            Self::Removed => Err(format!("{}'s owner has removed the chat", session.job.name)),
            _ => Ok(()),
        }
    }

    fn wake_time(&self, session: &Session) -> Option<Instant> {
        let earliest = worker::earliest_wake(session)?;
        match self {
            Self::Unknown | Self::Removed => None,
            Self::Gone { since } => Some(earliest.max(*since + GRACE)),
            Self::Idle | Self::Busy | Self::Asking(_) => Some(earliest),
        }
    }

    fn wake(&mut self, session: &mut Session) {
        let may_revive_chat = matches!(self, Self::Gone { .. });
        self.start(session, StartConsent { may_revive_chat, ..StartConsent::default() });
    }

    fn refuses_copies(&self) -> bool {
        false
    }

    fn start_failed(&mut self, session: &mut Session, error: &StartError) {
        let ending = session.job.state.ending().cloned();
        remove_worker(session);
        match (ending, error) {
            (Some(ending), _) => self.ended_as_asked(session, ending),
            (None, StartError::ChatMayReturn) => *self = Self::Unknown,
            (None, error) => worker::fail_start(session, error),
        }
    }

    fn awake_because(&self, session: &Session) -> Option<String> {
        worker::use_that_prevents_reap(session).map(String::from)
    }

    fn reap_time(&self, session: &Session) -> Option<Instant> {
        if !worker::can_consider_reap(session) {
            return None;
        }
        let clock = &session.clock;
        if session.dialog().is_some() && !session.is_attached() && !session.job.outbox.owes() {
            return Some(clock.idle_since().max(clock.last_activity()) + DIALOG_LIMIT);
        }
        let is_free =
            session.job.state.is_running() && worker::use_that_prevents_reap(session).is_none();
        is_free.then(|| clock.idle_since() + IDLE_LIMIT)
    }

    fn reap(&mut self, session: &mut Session) {
        worker::begin_reap(session, "");
        session.order(Order::End);
    }

    fn worker_ended(&mut self, session: &mut Session, end: &End) {
        let ending = worker::ending_that_was_carried_out(session, end);
        let asked_ending = session.job.state.ending().cloned();
        let was_starting = session.job.state.is_starting();
        remove_worker(session);
        session.note_activity();
        // The chat outlives the worker, so the receipt may yet come.
        let if_submitted =
            if asked_ending.is_some() { Delivery::Uncertain } else { Delivery::Typed };
        sender::decide_after_end(session, end, asked_ending.as_ref(), if_submitted);
        match ending {
            Some(ending) => self.ended_as_asked(session, ending),
            None if was_starting => worker::ended_before_prompt(session, end),
            None => worker::count_crash_with_reply_owed(session, end),
        }
    }

    fn take_chat(&mut self, session: &mut Session, chat: Chat) {
        let before = std::mem::replace(self, self.after(chat, session.now.steady));
        if *self == Self::Removed && before != Self::Removed {
            replies::cancel_all(session, |_| true);
            session.job.state.forget_start_failure();
            if !session.job.state.is_stopped() {
                turn::stop(session, "its owner removed the chat");
            }
        }
        if is_watched(session) {
            if before != *self && !(before.is_resting() && self.is_resting()) {
                session.note_activity();
            }
            self.follow_without_worker(session);
        }
    }

    fn awaits_first_reading(&self, session: &Session) -> bool {
        *self == Self::Unknown && session.reads.is_running()
    }

    fn next_read_delay(&self, session: &Session) -> Option<Duration> {
        let job = &session.job;
        let expects_record = job.outbox.has(Delivery::Typed) || job.state.turn().is_some();
        if is_watched(session) && self.is_resting() && expects_record {
            return Some(reads::delay_after(session.quiet()));
        }
        let retry_at = session.start_plan.retry_at().unwrap_or(session.now.steady);
        let delay = retry_at.saturating_duration_since(session.now.steady).max(OWED_READ_DELAY);
        (!job.state.has_worker() && job.outbox.owes()).then_some(delay)
    }

    fn dialog_without_worker(&self, session: &Session) -> Option<&Dialog> {
        match self {
            Self::Asking(dialog) if is_watched(session) => Some(dialog),
            _ => None,
        }
    }

    fn wait_reason_without_worker(&self, session: &Session) -> Option<WaitReason> {
        match self {
            Self::Gone { .. } => Some(WaitReason::ChatsDaemon),
            _ => session.job.outbox.in_flight().map(|_| WaitReason::Turn),
        }
    }

    fn waking_remark(&self) -> &'static str {
        "sent"
    }

    fn stop_remark(&self) -> &'static str {
        "the chat itself was left alone"
    }
}
