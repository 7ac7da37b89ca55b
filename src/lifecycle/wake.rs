//! The one waker: every worker of every job is started here.

use std::time::{Duration, Instant};

use super::{Effect, Lifecycle, Now, StartConsent};
use crate::agents::{self, Chat};
use crate::job::{
    Cursor, Delivery, EventKind, Kind, Phase, Standing, StartError, StartFailure, Turn, text,
};

/// How long a job whose wake failed is left alone, unless the user acts.
pub const RETRY: Duration = Duration::from_secs(15 * 60);

/// How long a followed chat must have been gone. Its own daemon restarts crashes, and should win.
pub const GRACE: Duration = Duration::from_secs(60);

/// When a wake that failed under an earlier supervisor may be tried again.
pub(super) fn retry_time(setback: &StartFailure, now: Now) -> Instant {
    let passed = now.wall.duration_since(setback.at).try_into().unwrap_or_default();
    now.steady + RETRY.saturating_sub(passed)
}

impl Lifecycle {
    pub(super) fn start(&mut self, leave: StartConsent) {
        if self.job.is_resumable() && matches!(self.job.standing, Standing::Stopped(_)) {
            self.restore();
        }
        let job = &mut self.job;
        job.run.0 += 1;
        (job.phase, job.reaped, job.exit_code, job.ends) = (Phase::Starting, false, None, 0);
        if !job.is_resumable() {
            job.standing = Standing::Working(Turn::default());
            (job.progress_at, job.setback) = (self.now.wall, None);
            (job.conversation.answer_start, job.conversation.question) = (None, None);
        }
        // Chosen before the agent runs, so that a crash cannot hide where it wrote.
        let fresh = match &job.spec.kind {
            Kind::BuiltIn(name) => {
                let takes_id = agents::named(name).is_some_and(|adapter| adapter.about().takes_id);
                takes_id && !job.conversation.cursor.is_written() && !job.conversation.unrecorded
            }
            Kind::Custom => !job.conversation.begun,
            _ => false,
        };
        if fresh {
            job.conversation.id = Some(job.spec.conversation_id(job.run));
            job.conversation.cursor = Cursor::default();
        }
        (self.started, self.status, self.reopen) = (self.now.steady, None, false);
        self.effects.push(Effect::Start(leave));
    }

    /// When the job is due to be woken by itself. One that owes nothing never is.
    pub(super) fn wake_time(&self) -> Option<Instant> {
        let waiting = self.job.outbox.iter().any(|reply| reply.delivery == Delivery::Waiting);
        if self.job.phase != Phase::Down || !waiting || self.in_flight().is_some() {
            return None;
        }
        let grace = match &self.chat {
            _ if !self.is_followed() => None,
            None | Some(Chat::Removed) => return None,
            Some(_) => self.gone_since.map(|since| since + GRACE),
        };
        Some(grace.max(self.retry_at).unwrap_or(self.now.steady))
    }

    pub(super) fn wake_if_owed(&mut self) {
        if self.wake_time().is_some_and(|at| at <= self.now.steady) {
            self.start(StartConsent {
                may_revive_chat: self.gone_since.is_some(),
                ..StartConsent::default()
            });
        }
    }

    pub(super) fn came_up(&mut self) {
        (self.job.phase, self.job.setback) = (Phase::Up, None);
        (self.idle_since, self.retry_at) = (self.now.steady, None);
        if self.job.run.0 > 1 || self.is_followed() {
            self.event(EventKind::Revived, "");
        }
    }

    pub(super) fn start_failed(&mut self, error: &StartError) {
        (self.job.phase, self.link, self.status) = (Phase::Down, None, None);
        self.recovering = false;
        if let Some(ending) = self.job.ending.take() {
            return self.ended_as_asked(ending);
        }
        if *error == StartError::ChatMayReturn {
            self.chat = None;
        } else if self.job.is_resumable() {
            self.set_back(error);
        } else {
            self.fail(&error.to_string());
            self.drop_replies();
        }
    }

    /// Fails a wake, and loses nothing.
    pub(super) fn set_back(&mut self, error: &StartError) {
        let cause = text::line(&error.to_string());
        if self.job.setback.as_ref().is_none_or(|last| last.cause != cause) {
            let first = self.job.run.0 == 1 && !self.is_followed();
            self.event(if first { EventKind::Failed } else { EventKind::ReviveFailed }, &cause);
            self.log(if first { "start failed" } else { "revive failed" }, &cause);
        }
        self.job.setback = Some(StartFailure { cause, at: self.now.wall });
        self.retry_at = Some(self.now.steady + RETRY);
        if matches!(error, StartError::LostTranscript(_)) {
            self.hold_replies();
        }
    }
}
