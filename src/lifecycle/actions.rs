//! What a user can ask of a job.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::turn::Interruption;
use super::{Lifecycle, Now, StartConsent, Write};
use crate::agents::{self, Chat};
use crate::job::{
    Activity, Choice, Delivery, Draft, Ending, EventKind, Order, Phase, ReplyId, RowState,
    Standing, WaitReason, check_text, text,
};

/// More than fits on a row.
const MAX_NAME_CHARS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobAction {
    /// The first action of every job.
    Dispatch {
        prompt: Option<Arc<str>>,
        raw: bool,
    },
    Reply {
        text: Arc<str>,
        raw: bool,
        now: bool,
    },
    /// An answer that is for a password prompt, or for nothing.
    Secret(Arc<str>),
    /// Have a worker, to attach to.
    Open,
    /// The same for a job that has ended, when the user has asked twice.
    Reopen,
    /// Have a worker if that is free of consequence, as a reply is on its way.
    Prepare,
    Respawn,
    Answer {
        dialog: String,
        choice: Choice,
    },
    Interrupt,
    DiscardDraft,
    Withdraw(ReplyId),
    /// Make held, uncertain and refused replies owed again.
    Resend,
    MarkDone,
    Stop,
    Remove,
    /// The supervisor is stopping, and takes its workers along.
    Shutdown,
    Pin(bool),
    Archive(bool),
    Rename(String),
    Seen,
}

impl Lifecycle {
    /// Returns a remark for the user, or why nothing was done.
    pub fn ask(&mut self, action: JobAction, now: Now) -> Result<String, String> {
        self.now = now;
        if self.job.ending == Some(Ending::Remove) && action != JobAction::Remove {
            return Err(format!("{} is being removed", self.job.name));
        }
        let is_reply = matches!(action, JobAction::Reply { .. }) && !self.asks_for_secret();
        let was_down = self.job.phase == Phase::Down || self.job.ending.is_some();
        let remark = self.act(action)?;
        self.settle();
        // Even before the worker has been heard from, what the user did must show.
        self.publish();
        Ok(match self.wait_reason().map(WaitReason::with_advice) {
            Some(reason) if is_reply => format!("stored · waiting for {reason}"),
            _ if is_reply && was_down && !self.is_followed() => {
                "sent · restarting the session".into()
            }
            _ => remark,
        })
    }

    fn act(&mut self, action: JobAction) -> Result<String, String> {
        match action {
            JobAction::Dispatch { prompt, raw } => self.dispatch(prompt, raw)?,
            JobAction::Reply { text, raw, now } => return self.reply(text, raw, now),
            JobAction::Secret(text) => return self.secret(text),
            JobAction::Reopen if self.job.phase == Phase::Down => self.respawn()?,
            JobAction::Open | JobAction::Reopen => self.open()?,
            JobAction::Prepare if self.job.phase != Phase::Down => {}
            JobAction::Prepare if self.is_followed() => {
                if matches!(self.chat, Some(Chat::Idle | Chat::Busy | Chat::Waiting(_))) {
                    self.start(StartConsent::default());
                }
            }
            JobAction::Prepare if self.job.reaped => self.start(StartConsent::default()),
            JobAction::Prepare => {}
            JobAction::Respawn => self.respawn()?,
            JobAction::Answer { dialog, choice } => return self.answer(dialog, choice),
            JobAction::Interrupt
                if self.job.state == RowState::Working || self.dialog().is_some() =>
            {
                // A followed chat can be busy with no way of ours into it.
                self.act(JobAction::Prepare)?;
                self.interrupt();
            }
            JobAction::Interrupt => return Ok(format!("{} is not working", self.job.name)),
            JobAction::DiscardDraft => match self.status.as_ref().map(|status| status.draft) {
                None | Some(Draft::None) => return Err("there is no draft to discard".into()),
                Some(_) => self.order(Order::DiscardDraft),
            },
            JobAction::Withdraw(id) => self.withdraw(id)?,
            JobAction::Resend => {
                self.check_receives()?;
                self.mark_all(Delivery::needs_decision, Delivery::Waiting);
                self.renew();
            }
            JobAction::MarkDone if self.undecided_reply().is_some() => {
                self.close_all(Delivery::needs_decision, Delivery::Cancelled);
            }
            JobAction::MarkDone if self.job.standing == Standing::Asked => {
                self.job.conversation.question = None;
                self.job.standing = Standing::Done;
            }
            JobAction::MarkDone => return Err("it has no question to dismiss".into()),
            JobAction::Stop => return Ok(self.stop(Ending::Stop)),
            JobAction::Remove => return Ok(self.stop(Ending::Remove)),
            JobAction::Shutdown => {
                self.hold_replies();
                self.reopen = false;
                if self.job.phase != Phase::Down && self.job.ending != Some(Ending::Stop) {
                    self.job.ending = Some(Ending::Shutdown);
                }
            }
            JobAction::Pin(pinned) => self.job.pinned = pinned,
            JobAction::Archive(archived) => self.job.archived = archived,
            JobAction::Rename(name) => self.job.name = Self::check_name(&name)?,
            JobAction::Seen => (self.job.unread, self.job.seen_at) = (false, self.now.wall),
        }
        Ok(String::new())
    }

    /// A name as it will be kept.
    pub fn check_name(name: &str) -> Result<String, String> {
        let name = text::line(name);
        match name.chars().count() {
            1..=MAX_NAME_CHARS => Ok(name),
            _ => Err(format!("a name has 1 to {MAX_NAME_CHARS} characters")),
        }
    }

    fn dispatch(&mut self, prompt: Option<Arc<str>>, raw: bool) -> Result<(), String> {
        check_text(prompt.as_deref().unwrap_or_default())?;
        self.event(EventKind::Dispatched, &self.job.spec.agent.clone());
        if let Some(prompt) = prompt {
            self.queue(prompt, raw)?;
        }
        if self.is_followed() {
            self.look(None);
        } else {
            self.start(StartConsent::default());
        }
        Ok(())
    }

    fn reply(&mut self, text: Arc<str>, raw: bool, now: bool) -> Result<String, String> {
        check_text(&text)?;
        self.check_receives()?;
        if self.asks_for_secret() {
            return self.secret(text);
        }
        // A bare Enter answers many a command's prompt, but is no message for an agent.
        if text.trim().is_empty() && self.job.is_resumable() {
            return Err("the reply is empty".into());
        }
        self.queue(text, raw)?;
        self.renew();
        if now {
            self.interrupting = Some(Interruption::at(self.now.steady));
        }
        Ok("sent".into())
    }

    pub fn asks_for_secret(&self) -> bool {
        matches!(self.activity(), Some(Activity::Prompting { secret: true, .. }))
    }

    fn secret(&mut self, text: Arc<str>) -> Result<String, String> {
        if !self.asks_for_secret() {
            return Err("it no longer asks for a password; nothing was typed".into());
        }
        self.order(Order::TypeSecret(text));
        Ok("typed · not stored".into())
    }

    fn check_receives(&self) -> Result<(), String> {
        let Self { job, .. } = self;
        if self.chat == Some(Chat::Removed) {
            return Err(format!("{}'s owner has removed the chat", job.name));
        }
        if !job.is_resumable() && (job.phase == Phase::Down || job.ending.is_some()) {
            return Err(format!(
                "{} has ended; `roost respawn {}` runs it again",
                job.name, job.id
            ));
        }
        Ok(())
    }

    /// The user wants the job to go on: what was set aside is owed again, and limits start afresh.
    fn renew(&mut self) {
        self.mark_all(|delivery| delivery == Delivery::Held, Delivery::Waiting);
        (self.retry_at, self.job.stumbles, self.job.archived) = (None, 0, false);
        if self.job.phase == Phase::Down {
            self.job.restarted = false;
        }
        if matches!(self.job.standing, Standing::Stopped(_)) {
            self.restore();
        }
    }

    fn open(&mut self) -> Result<(), String> {
        self.check_receives()?;
        match self.job.ending {
            None if self.job.phase == Phase::Down => {
                self.start(StartConsent { may_revive_chat: true, ..StartConsent::default() });
            }
            None | Some(Ending::Copy(_)) => {}
            // The host may refuse a reap, and then there is nothing to restart.
            Some(Ending::Reap(_)) => self.reopen = true,
            Some(_) => self.job.ending = Some(Ending::Restart),
        }
        Ok(())
    }

    fn respawn(&mut self) -> Result<(), String> {
        if self.chat == Some(Chat::Removed) {
            self.check_receives()?;
        }
        let failed = matches!(self.job.standing, Standing::Failed(_));
        self.renew();
        if failed {
            self.nudge();
        }
        if self.job.phase == Phase::Down {
            self.start(StartConsent { accepts_changed_secrets: true, may_revive_chat: true });
        } else {
            self.job.ending = Some(Ending::Restart);
        }
        Ok(())
    }

    /// Returns the wording of what it picks.
    fn answer(&mut self, id: String, choice: Choice) -> Result<String, String> {
        let dialog = self.dialog().filter(|dialog| dialog.id == id);
        let dialog = dialog.ok_or("that dialog has gone or changed; nothing was typed")?;
        let yes = agents::yes_option(agents::adapter(&self.job.spec.kind), &dialog.options);
        let option = dialog.pick(choice, yes)?;
        let picked = option.map_or("declined".into(), |index| dialog.options[index].clone());
        self.order(Order::Answer { dialog: id, option });
        Ok(picked)
    }

    fn stop(&mut self, ending: Ending) -> String {
        // One in flight may have arrived, which the last reading of the transcript will show.
        let removing = ending == Ending::Remove;
        let live = self.job.phase != Phase::Down;
        self.close_all(
            |delivery| removing || !live || !delivery.is_in_flight(),
            Delivery::Cancelled,
        );
        let over = !live && !self.job.is_resumable();
        if !removing && !over && !matches!(self.job.standing, Standing::Stopped(_)) {
            self.job.standing = Standing::Stopped("stopped".into());
            self.event(EventKind::Stopped, "");
        }
        (self.job.reaped, self.job.setback) = (false, None);
        (self.interrupting, self.reopen) = (None, false);
        if live {
            self.job.ending = Some(ending);
        } else if removing {
            self.remove();
        }
        if self.is_followed() { "the chat itself was left alone".into() } else { String::new() }
    }

    pub(super) fn remove(&mut self) {
        self.event(EventKind::Removed, "");
        self.write(Write::Remove);
    }
}
