//! What a user can ask of a job.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Lifecycle, Now, ReviewAction, StartConsent, replies, turn, worker, worktree};
use crate::agents::{self, TextEntry};
use crate::job::{
    Choice, Delivery, DialogKind, Draft, Ending, EventKind, Filling, MergeOrder, Order, ReplyId,
    Rest, RowState, Title, check_text, text,
};

/// More than fits on a row.
const MAX_NAME_CHARS: usize = 100;

/// Something that a user asks of one job. This is part of the client protocol.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobAction {
    /// The first action of every job.
    Dispatch {
        /// Its first reply.
        prompt: Option<Arc<str>>,
        /// As for a reply.
        raw: bool,
    },
    /// Queue a message.
    Reply {
        /// What to say.
        text: Arc<str>,
        /// Whether to type it as it is, so that it can be one of the agent's own commands.
        raw: bool,
        /// Whether to interrupt the turn for it.
        now: bool,
    },
    /// Type at a password prompt, or at nothing if that has gone.
    Secret(Arc<str>),
    /// Have a worker, to attach to.
    Open,
    /// The same for a job that has ended, when the user has asked twice.
    Reopen,
    /// Start a worker early, as a reply is being written, unless that would run a command again or
    /// bring a chat back.
    Prepare,
    /// Start a new worker, in the place of any that it has.
    Respawn,
    /// Answer a dialog.
    Answer {
        /// The id of the dialog that the user saw.
        dialog: String,
        /// What they chose.
        choice: Choice,
    },
    /// End the turn, and keep the worker.
    Interrupt,
    /// Clear the text that the user left in the agent's input.
    DiscardDraft,
    /// Cancel a reply that has not been sent.
    Withdraw(ReplyId),
    /// Make held, uncertain and refused replies owed again.
    Resend,
    /// Drop the replies that wait for a decision, or else dismiss the question in the last answer.
    MarkDone,
    /// End the worker and cancel the replies. The job stays.
    Stop,
    /// The same, and the job goes.
    Remove,
    /// The supervisor is stopping, and takes its workers along.
    Shutdown,
    /// Keep it at the top of the list and awake, or not.
    Pin(bool),
    /// Move it to the folded group, or back.
    Archive(bool),
    /// Give it this name.
    Rename(String),
    /// The user has looked at it. A peek that is open sends this whenever its job is unread.
    Seen,
    /// Keep or send what a review has to say.
    Review(ReviewAction),
    /// Run its project's set-up in its worktree again.
    SetUp,
    /// Run its project's check in its worktree.
    Check,
    /// Reply with the end of the failed check's output. The supervisor, which has that output,
    /// turns this into a reply.
    SendFailure,
    /// Land its worktree, or update that from its target.
    Merge(MergeOrder),
}

/// How clients and the supervisor treat a request for an action.
#[derive(Clone, Copy)]
pub(crate) struct Handling {
    pub answered: Until,
    /// If so, the request's key is stored, so that a repeat after a lost answer does nothing.
    pub would_harm_twice: bool,
    /// Whether the client sends its environment, for a wake or for its SSH agent.
    pub sends_environment: bool,
}

/// What the answer to a request waits for, after its commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Until {
    Now,
    /// A new job's row is up to date, which for a followed chat takes a reading.
    Known,
    /// There is a host to attach to, or there will be none.
    Open,
    /// The worker is at its prompt, needs a person, or has failed to start.
    Up,
    Ended,
    Removed,
    /// The host has carried out its order, or refused.
    Verdict,
}

impl JobAction {
    pub(crate) fn handling(&self) -> Handling {
        let plain =
            Handling { answered: Until::Now, would_harm_twice: false, sends_environment: false };
        let waking = Handling { sends_environment: true, ..plain };
        match self {
            Self::Dispatch { .. } => {
                Handling { answered: Until::Known, would_harm_twice: true, ..waking }
            }
            Self::Reply { .. } | Self::SetUp | Self::Check | Self::SendFailure | Self::Merge(_) => {
                Handling { would_harm_twice: true, ..waking }
            }
            Self::Review(ReviewAction::Save(_) | ReviewAction::Delete(_)) => plain,
            Self::Review(_) => Handling { would_harm_twice: true, ..waking },
            Self::Open => Handling { answered: Until::Open, ..waking },
            Self::Reopen => Handling { answered: Until::Open, would_harm_twice: true, ..waking },
            Self::Respawn => Handling { answered: Until::Up, would_harm_twice: true, ..waking },
            Self::Prepare | Self::Resend | Self::Seen => waking,
            Self::Secret(_) => {
                Handling { answered: Until::Verdict, would_harm_twice: true, ..plain }
            }
            Self::Answer { .. } | Self::DiscardDraft => {
                Handling { answered: Until::Verdict, ..plain }
            }
            Self::Interrupt => Handling { would_harm_twice: true, ..plain },
            Self::Stop => Handling { answered: Until::Ended, ..plain },
            Self::Remove => Handling { answered: Until::Removed, would_harm_twice: true, ..plain },
            Self::Withdraw(_)
            | Self::MarkDone
            | Self::Shutdown
            | Self::Pin(_)
            | Self::Archive(_)
            | Self::Rename(_) => plain,
        }
    }
}

/// A name as it will be kept.
pub(crate) fn check_name(name: &str) -> Result<String, String> {
    let name = text::line(name);
    match name.chars().count() {
        1..=MAX_NAME_CHARS => Ok(name),
        _ => Err(format!("a name has 1 to {MAX_NAME_CHARS} characters")),
    }
}

impl Lifecycle {
    /// Returns a remark for the user, or why nothing was done.
    pub fn ask(&mut self, action: JobAction, now: Now) -> Result<String, String> {
        self.context.now = now;
        let job = self.job();
        if job.state.ending() == Some(&Ending::Remove) && action != JobAction::Remove {
            return Err(format!("{} is being removed", job.name));
        }
        let is_reply = matches!(action, JobAction::Reply { .. }) && !self.asks_for_secret();
        let remark = self.act(action)?;
        self.advance();
        // Even before the worker has been heard from, what the user did must show.
        self.publish();
        Ok(match self.row_inputs().wait_reason().filter(|_| is_reply) {
            Some(reason) => format!("stored · waiting for {}", reason.with_advice()),
            None => remark,
        })
    }

    /// What an action comes to. Words for an option that only closes its dialog are a reply.
    pub(crate) fn meaning_of(&self, action: JobAction) -> JobAction {
        let adapter = agents::adapter(&self.job().spec.kind);
        if let JobAction::Answer { dialog, choice: Choice::Text { numbers, text } } = &action
            && let Some(open) = self.dialog().filter(|open| open.id == *dialog)
            && let Some((option, TextEntry::AsReply)) = agents::text_option(adapter, &open.options)
            && numbers.iter().all(|number| *number == option + 1)
        {
            return JobAction::Reply { text: text.as_str().into(), raw: false, now: true };
        }
        action
    }

    fn act(&mut self, action: JobAction) -> Result<String, String> {
        let has_worker = self.job().state.has_worker();
        match action {
            JobAction::Dispatch { prompt, raw } => self.dispatch(prompt, raw)?,
            JobAction::Reply { text, raw, now } => return self.reply(text, raw, now),
            JobAction::Secret(text) => return self.type_secret(text),
            JobAction::Reopen if !has_worker => self.respawn()?,
            JobAction::Open | JobAction::Reopen => self.open()?,
            JobAction::Prepare => self.prepare(),
            JobAction::Respawn => self.respawn()?,
            JobAction::Answer { dialog, choice } => return self.answer(dialog, choice),
            JobAction::Interrupt => return Ok(self.interrupt()),
            JobAction::DiscardDraft => self.discard_draft()?,
            JobAction::Withdraw(id) => self.withdraw(id)?,
            JobAction::Resend => {
                self.check_receives()?;
                replies::change(&mut self.context, Delivery::needs_decision, Delivery::Waiting);
                self.let_it_go_on();
            }
            JobAction::MarkDone => self.mark_done()?,
            JobAction::Stop => return Ok(self.stop(Ending::Stop)),
            JobAction::Remove => return Ok(self.stop(Ending::Remove)),
            JobAction::Shutdown => self.shut_down(),
            JobAction::Pin(pinned) => self.context.job.pinned = pinned,
            JobAction::Archive(archived) => self.context.job.archived = archived,
            JobAction::Rename(name) => {
                self.context.job.name = check_name(&name)?;
                self.context.job.title = Title::Name;
            }
            JobAction::Seen => self.context.mark_seen(),
            JobAction::Review(action) => return self.review(action),
            JobAction::SetUp => {
                self.let_it_go_on();
                worktree::set_up_again(&mut self.context)?;
            }
            JobAction::Check => worktree::ask_for_check(&mut self.context)?,
            JobAction::SendFailure => return Err("it has no failed check to send".into()),
            JobAction::Merge(order) => worktree::ask_for_merge(&mut self.context, order)?,
        }
        Ok(String::new())
    }

    fn dispatch(&mut self, prompt: Option<Arc<str>>, raw: bool) -> Result<(), String> {
        check_text(prompt.as_deref().unwrap_or_default())?;
        let agent = self.job().spec.agent.clone();
        self.context.event(EventKind::Dispatched, &agent);
        if let Some(prompt) = prompt {
            replies::queue(&mut self.context, prompt, raw)?;
        }
        if !worktree::lacks_setup(self.job()) {
            self.owner.rules_mut().begin(&mut self.context);
        }
        Ok(())
    }

    pub(super) fn reply(
        &mut self,
        text: Arc<str>,
        raw: bool,
        interrupts: bool,
    ) -> Result<String, String> {
        check_text(&text)?;
        self.check_receives()?;
        if self.asks_for_secret() {
            return self.type_secret(text);
        }
        // A bare Enter answers many a command's prompt, but is no message for an agent.
        if text.trim().is_empty() && self.job().is_resumable() {
            return Err("the reply is empty".into());
        }
        replies::queue(&mut self.context, text, raw)?;
        self.let_it_go_on();
        if interrupts {
            self.interrupter.begin(self.context.now.steady);
        }
        if worktree::lacks_setup(self.job()) {
            return Ok("stored · waiting for its set-up".into());
        }
        Ok(if self.has_lasting_worker() { "sent" } else { self.owner.rules().waking_remark() }
            .into())
    }

    fn type_secret(&mut self, text: Arc<str>) -> Result<String, String> {
        if !self.asks_for_secret() {
            return Err("it no longer asks for a password; nothing was typed".into());
        }
        self.context.order(Order::TypeSecret(text));
        Ok("typed · not stored".into())
    }

    /// Whether it has a worker that is not being ended.
    fn has_lasting_worker(&self) -> bool {
        self.job().state.worker().is_some_and(|worker| worker.ending.is_none())
    }

    fn check_receives(&self) -> Result<(), String> {
        self.owner.rules().check_exists(&self.context)?;
        let job = self.job();
        if !job.is_resumable() && !self.has_lasting_worker() && !worktree::lacks_setup(job) {
            return Err(format!(
                "{} has ended; `roost respawn {}` runs it again",
                job.name, job.id
            ));
        }
        Ok(())
    }

    /// The user wants the job to go on, so held replies are owed again and every limit starts afresh.
    fn let_it_go_on(&mut self) {
        let context = &mut self.context;
        replies::change(context, |delivery| delivery == Delivery::Held, Delivery::Waiting);
        context.start_plan.allow_at_once();
        context.job.archived = false;
        context.job.crashes.with_reply_owed = 0;
        if !context.job.state.has_worker() {
            context.job.crashes.was_restarted = false;
        }
        if context.job.state.is_stopped() {
            turn::rest_on_last_answer(context);
        }
        if worktree::lacks_setup(&context.job) {
            worktree::begin_setup(context);
        }
    }

    fn prepare(&mut self) {
        if !self.job().state.has_worker() && self.owner.rules().can_prepare(&self.context) {
            self.owner.rules_mut().start(&mut self.context, StartConsent::default());
        }
    }

    fn open(&mut self) -> Result<(), String> {
        self.check_receives()?;
        let context = &mut self.context;
        if worktree::lacks_setup(&context.job) && !context.job.state.has_worker() {
            return Err("it starts once its set-up has passed; `roost logs` shows that".into());
        }
        let Some(worker) = context.job.state.worker_mut() else {
            self.owner.rules_mut().start(context, StartConsent::AT_ONCE);
            return Ok(());
        };
        match worker.ending {
            None | Some(Ending::Copy(_)) => {}
            // The host may refuse a reap, and then there is nothing to restart.
            Some(Ending::Reap(_)) => context.start_plan.want_after_reap(true),
            Some(_) => worker.ending = Some(Ending::Restart),
        }
        Ok(())
    }

    fn respawn(&mut self) -> Result<(), String> {
        self.owner.rules().check_exists(&self.context)?;
        let has_failed = matches!(self.job().state.rest(), Some(Rest::Failed(_)));
        self.let_it_go_on();
        if worktree::lacks_setup(self.job()) {
            return Ok(());
        }
        let (context, rules) = (&mut self.context, self.owner.rules_mut());
        if has_failed {
            rules.retry_turn(context);
        }
        if context.job.state.has_worker() {
            context.job.state.set_ending(Some(Ending::Restart));
        } else {
            rules.start(
                context,
                StartConsent { accepts_changed_secrets: true, ..StartConsent::AT_ONCE },
            );
        }
        Ok(())
    }

    /// Returns the wording of what it picks.
    fn answer(&mut self, id: String, choice: Choice) -> Result<String, String> {
        let dialog = self.dialog().filter(|dialog| dialog.id == id);
        let dialog = dialog.ok_or("that dialog has gone or changed; nothing was typed")?;
        if dialog.kind == DialogKind::Trust {
            let accepts = dialog.pick(&choice, Some(0))? == [0];
            worktree::answer_trust(&mut self.context, accepts);
            return Ok(if accepts { "accepted" } else { "declined" }.into());
        }
        let adapter = agents::adapter(&self.job().spec.kind);
        let picked = dialog.pick(&choice, agents::yes_option(adapter, &dialog.options))?;
        let field = agents::text_option(adapter, &dialog.options);
        let field =
            field.filter(|(option, _)| dialog.text_option.is_some() && picked.contains(option));
        let text = match (choice, field) {
            (Choice::Text { text, .. }, _) => Some(text),
            (_, Some((option, TextEntry::InOption | TextEntry::InNotes))) => {
                return Err(format!("option {} wants words; give them with --text", option + 1));
            }
            _ => None,
        };
        let wording = |option: &usize| match &text {
            Some(text) if dialog.text_option == Some(option + 1) => text::line(text),
            _ => dialog.options[*option].clone(),
        };
        let wordings: Vec<_> = picked.iter().map(wording).collect();
        let (option, ticked) = match picked.first() {
            Some(_) if dialog.multiple => (Some(dialog.options.len()), picked),
            only => (only.copied(), Vec::new()),
        };
        self.context.order(Order::Answer { dialog: id, option, filling: Filling { ticked, text } });
        Ok(if wordings.is_empty() { "declined".into() } else { wordings.join(", ") })
    }

    fn interrupt(&mut self) -> String {
        if worktree::cancel(&mut self.context, "it was interrupted") {
            return "cancelled".into();
        }
        if self.job().shown_state != RowState::Working && self.dialog().is_none() {
            return format!("{} is not working", self.job().name);
        }
        // A followed chat can be busy while roost has no worker in it.
        self.prepare();
        if self.context.is_judged_as_command() {
            self.context.order(Order::Interrupt);
        } else {
            self.interrupter.begin(self.context.now.steady);
        }
        String::new()
    }

    fn discard_draft(&mut self) -> Result<(), String> {
        if self.context.host.status().is_none_or(|status| status.draft == Draft::None) {
            return Err("there is no draft to discard".into());
        }
        self.context.order(Order::DiscardDraft);
        Ok(())
    }

    fn withdraw(&mut self, id: ReplyId) -> Result<(), String> {
        let mut queued = self.job().outbox.replies().iter();
        if !queued.any(|reply| reply.id == id && !reply.delivery.is_in_flight()) {
            return Err("that reply has already been sent".into());
        }
        replies::cancel(&mut self.context, id);
        Ok(())
    }

    fn mark_done(&mut self) -> Result<(), String> {
        let job = &mut self.context.job;
        if job.outbox.find(Delivery::needs_decision).is_some() {
            replies::cancel_all(&mut self.context, Delivery::needs_decision);
        } else if job.state.rest() == Some(&Rest::Asked) {
            job.conversation.question = None;
            job.state.set_rest(Rest::Done);
        } else {
            return Err("it has no question to dismiss".into());
        }
        Ok(())
    }

    fn stop(&mut self, ending: Ending) -> String {
        let context = &mut self.context;
        let (is_removal, has_worker) = (ending == Ending::Remove, context.job.state.has_worker());
        if !is_removal {
            worktree::cancel(context, "it was stopped");
        }
        // A reply in flight may have arrived, which the last reading of the transcript will show.
        let spares_in_flight = has_worker && !is_removal;
        replies::cancel_all(context, |delivery| !(spares_in_flight && delivery.is_in_flight()));
        let has_run_to_its_end = !has_worker && !context.job.is_resumable();
        if !is_removal && !has_run_to_its_end && !context.job.state.is_stopped() {
            context.job.state.set_rest(Rest::Stopped("stopped".into()));
            context.event(EventKind::Stopped, "");
        }
        context.job.state.forget_start_failure();
        context.job.state.mark_ended();
        context.start_plan.want_after_reap(false);
        self.interrupter.cancel();
        if has_worker {
            context.job.state.set_ending(Some(ending));
        } else if is_removal {
            worker::remove_job(context);
        }
        self.owner.rules().stop_remark().into()
    }

    fn shut_down(&mut self) {
        let context = &mut self.context;
        worktree::cancel(context, "the background service stopped");
        replies::hold(context);
        context.start_plan.want_after_reap(false);
        if context.job.state.ending() != Some(&Ending::Stop) {
            context.job.state.set_ending(Some(Ending::Shutdown));
        }
    }
}
