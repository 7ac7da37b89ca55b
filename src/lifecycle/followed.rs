//! The life of a chat that an agent's own daemon owns.
//!
//! Its worker is only roost's way into the chat, for a reply or a visit, and its end ends nothing.
//! With no worker, the daemon's records say how the chat is doing.

use std::time::{Duration, Instant};

use super::context::JobContext;
use super::owner::WorkerRules;
use super::reads::{self, Cue};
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
                multiple: false,
                text_option: None,
            }),
            Chat::Gone(_) if matches!(self, Self::Gone { .. }) => self.clone(),
            Chat::Gone(at_least) => Self::Gone { since: now.checked_sub(at_least).unwrap_or(now) },
            Chat::Removed => Self::Removed,
        }
    }

    /// Follows the chat's turns by its daemon's records and its transcript.
    fn follow_without_worker(&self, context: &mut JobContext) {
        let is_gone = matches!(self, Self::Gone { .. });
        if let JobState::Followed { is_retired, .. } = &mut context.job.state {
            *is_retired = is_gone;
        }
        if is_gone {
            // All that it took is in the transcript by now.
            replies::change(context, |delivery| delivery == Delivery::Typed, Delivery::Waiting);
        }
        if *self == Self::Busy {
            turn::open(context);
        }
        if !self.is_resting() {
            return;
        }
        sender::give_up_on_receipt_if_late(context, context.job.state.turn().is_some());
        let job = &context.job;
        let Some(open) = job.state.turn().filter(|_| job.outbox.in_flight().is_none()) else {
            return;
        };
        match open.recorded.clone() {
            Some(outcome) => turn::conclude(context, outcome),
            None => turn::end_if_record_is_late(context),
        }
    }

    fn ended_as_asked(&mut self, context: &mut JobContext, ending: Ending) {
        match ending {
            Ending::Remove => worker::remove_job(context),
            Ending::Shutdown => replies::hold(context),
            Ending::Restart => self.start(context, StartConsent::AT_ONCE),
            Ending::Stop | Ending::Reap(_) | Ending::Copy(_) => {}
        }
        if context.start_plan.is_wanted_after_reap() {
            self.start(context, StartConsent::default());
        }
    }
}

/// Whether the row follows the daemon's records now.
fn is_watched(context: &JobContext) -> bool {
    !context.job.state.has_worker() && !context.job.state.is_stopped()
}

/// The chat goes on as it was, with any turn that is open.
fn remove_worker(context: &mut JobContext) {
    let state = &mut context.job.state;
    let failure = state.start_failure().cloned();
    *state = JobState::Followed { progress: state.progress(), failure, is_retired: false };
    context.host.forget();
}

impl WorkerRules for FollowedChat {
    fn begin(&mut self, context: &mut JobContext) {
        context.request_read(Cue::Nothing);
    }

    fn start(&mut self, context: &mut JobContext, consent: StartConsent) {
        worker::start(context, consent);
    }

    fn can_prepare(&self, _context: &JobContext) -> bool {
        matches!(self, Self::Idle | Self::Busy | Self::Asking(_))
    }

    fn check_exists(&self, context: &JobContext) -> Result<(), String> {
        match self {
            Self::Removed => Err(format!("{}'s owner has removed the chat", context.job.name)),
            _ => Ok(()),
        }
    }

    fn wake_time(&self, context: &JobContext) -> Option<Instant> {
        let earliest = worker::earliest_wake(context)?;
        match self {
            Self::Unknown | Self::Removed => None,
            Self::Gone { since } => Some(earliest.max(*since + GRACE)),
            Self::Idle | Self::Busy | Self::Asking(_) => Some(earliest),
        }
    }

    fn wake(&mut self, context: &mut JobContext) {
        let may_revive_chat = matches!(self, Self::Gone { .. });
        self.start(context, StartConsent { may_revive_chat, ..StartConsent::default() });
    }

    fn refuses_copies(&self) -> bool {
        false
    }

    fn start_failed(&mut self, context: &mut JobContext, error: &StartError) {
        let ending = context.job.state.ending().cloned();
        remove_worker(context);
        match (ending, error) {
            (Some(ending), _) => self.ended_as_asked(context, ending),
            (None, StartError::ChatMayReturn) => *self = Self::Unknown,
            (None, error) => worker::fail_start(context, error),
        }
    }

    fn awake_because(&self, context: &JobContext) -> Option<String> {
        worker::use_that_prevents_reap(context).map(String::from)
    }

    fn reap_time(&self, context: &JobContext) -> Option<Instant> {
        if !worker::can_consider_reap(context) {
            return None;
        }
        let clock = &context.clock;
        if context.dialog().is_some() && !context.is_attached() && !context.job.outbox.owes() {
            return Some(clock.idle_since().max(clock.last_activity()) + DIALOG_LIMIT);
        }
        let is_free =
            context.job.state.is_running() && worker::use_that_prevents_reap(context).is_none();
        is_free.then(|| clock.idle_since() + IDLE_LIMIT)
    }

    fn reap(&mut self, context: &mut JobContext) {
        worker::begin_reap(context, "");
        context.order(Order::End);
    }

    fn worker_ended(&mut self, context: &mut JobContext, end: &End) {
        let ending = worker::ending_that_was_carried_out(context, end);
        let asked_ending = context.job.state.ending().cloned();
        let was_starting = context.job.state.is_starting();
        remove_worker(context);
        context.note_activity();
        // The chat outlives the worker, so the receipt may yet come.
        let if_submitted =
            if asked_ending.is_some() { Delivery::Uncertain } else { Delivery::Typed };
        sender::decide_after_end(context, end, asked_ending.as_ref(), if_submitted);
        match ending {
            Some(ending) => self.ended_as_asked(context, ending),
            None if was_starting => worker::ended_before_prompt(context, end),
            None => worker::count_crash_with_reply_owed(context, end),
        }
    }

    fn take_chat(&mut self, context: &mut JobContext, chat: Chat) {
        let before = std::mem::replace(self, self.after(chat, context.now.steady));
        if *self == Self::Removed && before != Self::Removed {
            replies::cancel_all(context, |_| true);
            context.job.state.forget_start_failure();
            if !context.job.state.is_stopped() {
                turn::stop(context, "its owner removed the chat");
            }
        }
        if is_watched(context) {
            if before != *self && !(before.is_resting() && self.is_resting()) {
                context.note_activity();
            }
            self.follow_without_worker(context);
        }
    }

    fn awaits_first_reading(&self, context: &JobContext) -> bool {
        *self == Self::Unknown && context.reads.is_running()
    }

    fn next_read_delay(&self, context: &JobContext) -> Option<Duration> {
        let job = &context.job;
        let expects_record = job.outbox.has(Delivery::Typed) || job.state.turn().is_some();
        if is_watched(context) && self.is_resting() && expects_record {
            return Some(reads::delay_after(context.quiet()));
        }
        let retry_at = context.start_plan.retry_at().unwrap_or(context.now.steady);
        let delay = retry_at.saturating_duration_since(context.now.steady).max(OWED_READ_DELAY);
        (!job.state.has_worker() && job.outbox.owes()).then_some(delay)
    }

    fn dialog_without_worker(&self, context: &JobContext) -> Option<&Dialog> {
        match self {
            Self::Asking(dialog) if is_watched(context) => Some(dialog),
            _ => None,
        }
    }

    fn wait_reason_without_worker(&self, context: &JobContext) -> Option<WaitReason> {
        match self {
            Self::Gone { .. } => Some(WaitReason::ChatsDaemon),
            _ => context.job.outbox.in_flight().map(|_| WaitReason::Turn),
        }
    }

    fn waking_remark(&self) -> &'static str {
        "sent"
    }

    fn stop_remark(&self) -> &'static str {
        "the chat itself was left alone"
    }
}
