//! What a job shows. The state on its row is derived here, and nowhere assigned.

use super::context::JobContext;
use super::owner::WorkerRules;
use super::{WorktreeTask, replies, turn, worktree};
use crate::job::{
    Ability, Activity, Delivery, Dialog, DialogKind, Draft, Kind, Rest, Row, RowState, StepState,
    WaitReason, WorkerPresence, Worktree, text,
};

/// What holds a job up until a person acts.
struct Obstacle {
    question: String,
    /// The signal that says so, in words.
    signal: &'static str,
}

/// All that a row is made from.
pub(super) struct RowInputs<'a> {
    pub context: &'a JobContext,
    pub rules: &'a dyn WorkerRules,
    pub dialog: Option<&'a Dialog>,
    pub is_interrupting: bool,
}

impl RowInputs<'_> {
    pub(super) fn state(&self) -> RowState {
        let (state, owes) = (&self.context.job.state, self.context.job.outbox.owes());
        let is_trying_again = state.has_worker() && owes;
        if state.is_stopped() {
            return RowState::Stopped;
        }
        if self.obstacle().is_some() {
            return RowState::NeedsInput;
        }
        if worktree::is_setting_up(&self.context.job) {
            return RowState::Working;
        }
        if state.start_failure().is_some() && !is_trying_again {
            return RowState::Failed;
        }
        match state.rest().filter(|_| !owes) {
            None => RowState::Working,
            Some(Rest::Asked) => RowState::NeedsInput,
            Some(Rest::Idle) => RowState::Idle,
            Some(Rest::Done) if turn::awaits_subagents(self.context) => RowState::Working,
            Some(Rest::Done) => RowState::Done,
            Some(Rest::Failed(_)) => RowState::Failed,
            Some(Rest::Stopped(_)) => RowState::Stopped,
        }
    }

    /// What to announce as the job comes to need input. A question that ends an answer has been
    /// announced with the end of its turn.
    pub(super) fn new_question(&self) -> Option<String> {
        let obstacle = self.obstacle().filter(|_| !self.context.job.state.is_stopped())?;
        Some(obstacle.question)
    }

    fn obstacle(&self) -> Option<Obstacle> {
        let reply = |question| Obstacle { question, signal: "a reply that has not arrived" };
        self.obstacle_on_screen().or_else(|| self.undecided_reply().map(reply))
    }

    fn obstacle_on_screen(&self) -> Option<Obstacle> {
        let (context, host) = (self.context, &self.context.host);
        if context.job.state.ending().is_some() || self.is_interrupting && host.is_connected() {
            return None;
        }
        let obstacle =
            |question: &str, signal| Some(Obstacle { question: question.into(), signal });
        if let Some(dialog) = self.dialog {
            let is_unreported = host.status().is_some_and(|status| status.between_turns);
            let signal = if dialog.kind == DialogKind::Trust {
                "its project's commands, which have not been accepted"
            } else if is_unreported {
                "its screen, which shows no input box"
            } else {
                "its status report"
            };
            // A file's own name would be cut off the row, behind the job's directory.
            let in_directory = format!(": {}/", context.job.spec.cwd.display());
            return obstacle(&dialog.question.replacen(&in_directory, ": ", 1), signal);
        }
        if let Some(Activity::Prompting { prompt, .. }) =
            host.current_status().map(|status| &status.activity)
            && !context.job.outbox.owes()
        {
            return obstacle(prompt, "it is blocked reading its terminal");
        }
        if self.is_blocked_by_draft() {
            return obstacle("a draft in its input holds your reply back", "its input box");
        }
        None
    }

    /// A reply that waits for the user's decision, once the job has nothing else to do.
    fn undecided_reply(&self) -> Option<String> {
        let job = &self.context.job;
        let is_at_rest = matches!(job.state.rest(), Some(Rest::Asked | Rest::Idle | Rest::Done));
        let can_receive = job.is_resumable() || job.state.has_worker();
        let is_busy = job.outbox.owes() || job.state.start_failure().is_some();
        replies::describe_undecided(job).filter(|_| is_at_rest && can_receive && !is_busy)
    }

    fn is_blocked_by_draft(&self) -> bool {
        let (context, outbox) = (self.context, &self.context.job.outbox);
        context
            .host
            .status()
            .is_some_and(|status| status.draft == Draft::Blocking && !status.attached)
            && (context.is_ready_for_turn() || context.is_judged_as_command())
            && outbox.in_flight().is_none()
            && outbox.owes()
    }

    fn problem(&self) -> Option<String> {
        let is_unsupported = self.context.host.status().is_some_and(|status| status.unsupported);
        let dialog = self.dialog.filter(|_| is_unsupported);
        let job = &self.context.job;
        let failure =
            job.state.start_failure().filter(|_| !job.state.has_worker() && job.outbox.owes());
        let cause = dialog.map(|dialog| &dialog.question).or(failure.map(|failure| &failure.cause));
        cause.cloned().or_else(|| self.undecided_reply())
    }

    /// What the owed replies wait for, if it is more than a moment.
    pub(super) fn wait_reason(&self) -> Option<WaitReason> {
        let (context, job) = (self.context, &self.context.job);
        // Only the host can tell whether a command that shows no prompt reads all the same.
        let shows_no_prompt =
            context.is_judged_as_command() && context.activity() == Some(&Activity::Silent);
        let waits = job.outbox.has(Delivery::Waiting)
            || shows_no_prompt && job.outbox.has(Delivery::Offered);
        if !waits || job.state.ending().is_some() {
            return None;
        }
        if worktree::is_merging(job) {
            return Some(WaitReason::Landing);
        }
        if !job.state.has_worker() {
            let next_start = job.state.start_failure().map(|_| WaitReason::NextStart);
            return next_start.or_else(|| self.rules.wait_reason_without_worker(context));
        }
        let status = context.host.status().filter(|_| !self.is_interrupting)?;
        let reasons = [
            (self.dialog.is_some(), WaitReason::Dialog),
            (context.is_judged_as_command(), WaitReason::Prompt),
            (job.state.turn().is_some() || job.outbox.in_flight().is_some(), WaitReason::Turn),
            (status.draft == Draft::Blocking, WaitReason::Draft),
        ];
        reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
    }

    /// The row's line, when it has no question.
    fn summary_line(&self) -> String {
        let (context, job) = (self.context, &self.context.job);
        if let Some(failure) =
            job.state.start_failure().filter(|_| job.shown_state == RowState::Failed)
        {
            return failure.cause.clone();
        }
        if worktree::is_setting_up(job) {
            let line = context.task_notes.last_line.as_ref().filter(|line| !line.is_empty());
            return line.map_or("setting up…".into(), |line| format!("setting up · {line}"));
        }
        let conversation = &job.conversation;
        let is_owed_a_turn = job.shown_state == RowState::Working;
        match job.state.rest() {
            Some(Rest::Stopped(note)) => match conversation.answer_start.as_deref() {
                None | Some("") => note.clone(),
                Some(answer) => text::line(&format!("{note} · {answer}")),
            },
            None => {
                let reported = context.host.status().and_then(|status| status.message.as_deref());
                reported.or(context.turn_notes.latest_step()).map(text::line).unwrap_or_default()
            }
            Some(Rest::Done) if turn::awaits_subagents(context) => "waiting for a subagent".into(),
            Some(_) if is_owed_a_turn && job.state.is_running() => String::new(),
            Some(_) if is_owed_a_turn => "starting…".into(),
            Some(Rest::Failed(cause)) => cause.clone(),
            Some(Rest::Idle) if conversation.answer_start.is_some() || conversation.begun => {
                "at its prompt".into()
            }
            Some(_) => conversation.answer_start.clone().unwrap_or_default(),
        }
    }

    fn decided_by(&self) -> &'static str {
        let job = &self.context.job;
        let is_in_turn = job.state.turn().is_some();
        if let Some(obstacle) = self.obstacle() {
            obstacle.signal
        } else if worktree::lacks_setup(job) {
            "its set-up"
        } else if job.state.is_stopped() {
            "how its worker ended"
        } else if job.shown_state == RowState::Failed && job.state.start_failure().is_some() {
            "a failed start"
        } else if is_in_turn && self.context.is_judged_as_command() {
            "it runs, and sends no report"
        } else if job.state.exit_code().is_some() {
            "its exit status"
        } else if is_in_turn {
            "its status report"
        } else if job.outbox.owes() {
            "a reply is owed"
        } else if job.spec.kind.has_transcript() {
            "its status report and its transcript"
        } else {
            "its status report"
        }
    }

    /// Whether it rests with nothing owed, needs a person, or has ended.
    fn is_settled(&self) -> bool {
        let (job, host) = (&self.context.job, &self.context.host);
        let is_changing = job.state.is_starting() && self.obstacle_on_screen().is_none()
            || job.state.has_worker() && !host.is_connected()
            || job.state.ending().is_some();
        job.shown_state != RowState::Working && !is_changing
    }

    fn worker_presence(&self) -> WorkerPresence {
        if self.context.host.is_connected() {
            WorkerPresence::Live
        } else if self.is_settled() {
            WorkerPresence::None
        } else {
            WorkerPresence::Pending
        }
    }

    fn abilities(&self) -> Vec<Ability> {
        let (job, outbox) = (&self.context.job, &self.context.job.outbox);
        let is_followed = job.spec.kind == Kind::Followed;
        let (is_live, is_reaped) = (self.context.host.is_connected(), job.state.is_reaped());
        let has_gone = self.worker_presence() == WorkerPresence::None && !is_reaped;
        let has_gone = has_gone && !worktree::is_setting_up(job);
        let has_ended = !is_followed && (job.shown_state == RowState::Stopped || has_gone);
        let tree = worktree::resting(job).ok();
        let has_target = tree.is_some_and(|tree| tree.target.is_some());
        let setup = job.worktree.as_ref().and_then(|tree| tree.setup);
        let has_failed_setup = worktree::lacks_setup(job) && !worktree::is_setting_up(job);
        let has_task = worktree::task(job).is_some_and(|task| task != WorktreeTask::Inspect);
        let is_working = job.shown_state == RowState::Working || has_task;
        let check = tree.and_then(|tree| tree.check);
        let has_undecided = outbox.find(Delivery::needs_decision).is_some();
        let can_resend = has_undecided || outbox.has(Delivery::Held);
        let is_asking = job.shown_state == RowState::NeedsInput && self.obstacle().is_none();
        let abilities = [
            (Ability::Attach, !has_ended && !is_reaped),
            (Ability::Wake, !has_ended && is_reaped),
            (Ability::StartAgain, has_ended),
            (Ability::Reply, job.is_resumable() || !has_ended),
            (Ability::Answer, self.dialog.is_some()),
            (Ability::Interrupt, is_working || self.dialog.is_some()),
            (Ability::Fork, job.conversation.cursor.is_written()),
            (Ability::Stop, !has_ended || outbox.owes() || outbox.has(Delivery::Held)),
            (Ability::Restart, is_live && job.is_resumable() && !is_followed),
            (Ability::Resend, can_resend),
            (Ability::Withdraw, can_resend || outbox.owes()),
            (Ability::DiscardDraft, self.is_blocked_by_draft()),
            (Ability::DropReply, has_undecided),
            (Ability::MarkDone, is_asking),
            (Ability::SetUp, setup.is_some() && (tree.is_some() || has_failed_setup)),
            (Ability::Check, tree.is_some() && check != Some(StepState::Running)),
            (Ability::SendFailure, check == Some(StepState::Failed) && job.is_resumable()),
            (Ability::Update, has_target),
            (Ability::Land, has_target && tree.is_some_and(|tree| tree.status.has_change())),
        ];
        abilities.into_iter().filter_map(|(ability, holds)| holds.then_some(ability)).collect()
    }

    pub(super) fn row(&self) -> Row {
        let (context, job) = (self.context, &self.context.job);
        let count = |wanted| job.outbox.count(|delivery| delivery == wanted);
        let asked =
            job.conversation.question.clone().filter(|_| job.state.rest() == Some(&Rest::Asked));
        let question = self.obstacle().map(|obstacle| obstacle.question).or(asked);
        let knows_its_id = job.spec.kind != Kind::Custom || job.spec.argv.concat().contains("{id}");
        let status = context.host.live_status();
        Row {
            id: job.id,
            name: job.name.clone(),
            title: job.title.words().unwrap_or(&job.name).into(),
            agent: job.spec.agent.clone(),
            cwd: job.spec.cwd.clone(),
            state: job.shown_state,
            reaped: job.state.is_reaped(),
            pinned: job.pinned,
            archived: job.archived,
            unread: job.unread,
            followed: job.spec.kind == Kind::Followed,
            resumable: job.is_resumable(),
            settled: self.is_settled() && (worktree::task(job).is_none() || self.dialog.is_some()),
            pid: status.map(|status| status.pid),
            host_pid: context.host.pid(),
            session_id: job.conversation.id.clone().filter(|_| knows_its_id),
            model: job.conversation.model.clone().or_else(|| job.spec.model.clone()),
            tokens: job.conversation.tokens,
            context: job.conversation.context,
            summary: self.summary_line(),
            question: question.filter(|_| job.shown_state == RowState::NeedsInput),
            dialog: self.dialog.cloned(),
            secret: context.asks_for_secret(),
            draft: self.is_blocked_by_draft(),
            replies_waiting: job.outbox.count(Delivery::is_owed),
            replies_held: count(Delivery::Held),
            replies_uncertain: count(Delivery::Uncertain),
            replies_refused: count(Delivery::Refused),
            problem: self.problem(),
            waiting_for: self.wait_reason().map(WaitReason::with_advice),
            wait_reason: self.wait_reason(),
            worker: self.worker_presence(),
            can: self.abilities(),
            is_command: job.spec.kind == Kind::Command && !job.is_resumable(),
            awake_because: status.and_then(|_| self.rules.awake_because(context)),
            decided_by: self.decided_by().into(),
            exit_code: job.state.exit_code(),
            worktree: job.worktree.clone().map(Worktree::without_plan),
            progress: context.task_notes.last_line.clone(),
            pr: job.pr.clone(),
            batch: job.spec.batch.clone(),
            created_at: job.created_at,
            changed_at: job.changed_at,
            progress_at: job.progress_at,
        }
    }
}
