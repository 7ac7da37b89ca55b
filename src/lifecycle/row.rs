//! What a job shows. Its state is derived here, and nowhere assigned.

use super::Lifecycle;
use crate::job::{
    Ability, Activity, Delivery, Draft, EventKind, Kind, Phase, Row, RowState, Standing,
    WaitReason, text,
};

impl Lifecycle {
    /// What holds the worker up until a person acts, and the signal that says so.
    fn obstacle(&self) -> Option<(String, &'static str)> {
        self.obstacle_on_screen()
            .or_else(|| Some((self.blocking_reply()?, "a reply that has not arrived")))
    }

    /// A reply that waits for the user's decision, once the job has nothing else to do.
    fn blocking_reply(&self) -> Option<String> {
        let job = &self.job;
        let is_at_rest = matches!(job.standing, Standing::Asked | Standing::Idle | Standing::Done);
        let can_receive = job.is_resumable() || job.phase != Phase::Down;
        self.undecided_reply()
            .filter(|_| is_at_rest && can_receive && !self.owes() && job.setback.is_none())
    }

    fn problem(&self) -> Option<String> {
        let is_unsupported = self.status.as_ref().is_some_and(|status| status.unsupported);
        let dialog = self.dialog().filter(|_| is_unsupported);
        dialog.map(|dialog| dialog.question.clone()).or_else(|| self.blocking_reply())
    }

    fn obstacle_on_screen(&self) -> Option<(String, &'static str)> {
        let status = self.status.as_ref().filter(|_| self.job.ending.is_none())?;
        match &status.activity {
            _ if self.interrupting.is_some() && self.link.is_some() => None,
            Activity::Blocked(dialog) if status.between_turns => {
                Some((dialog.question.clone(), "its screen, which shows no input box"))
            }
            Activity::Blocked(dialog) => Some((dialog.question.clone(), "its status report")),
            Activity::Prompting { prompt, .. }
                if !self.owes() && self.current_status().is_some() =>
            {
                Some((prompt.clone(), "it is blocked reading its terminal"))
            }
            _ if self.is_held_by_draft() => {
                Some(("a draft in its input holds your reply back".into(), "its input box"))
            }
            _ => None,
        }
    }

    fn is_held_by_draft(&self) -> bool {
        self.status
            .as_ref()
            .is_some_and(|status| status.draft == Draft::Blocking && !status.attached)
            && (self.rests() && self.turn().is_none() || self.is_judged_as_command())
            && self.in_flight().is_none()
            && self.owes()
    }

    fn state(&self) -> RowState {
        let retrying = self.job.phase != Phase::Down && self.owes();
        match self.job.standing {
            Standing::Stopped(_) => RowState::Stopped,
            _ if self.obstacle().is_some() => RowState::NeedsInput,
            _ if self.job.setback.is_some() && !retrying => RowState::Failed,
            _ if self.owes() => RowState::Working,
            Standing::Working(_) => RowState::Working,
            Standing::Asked => RowState::NeedsInput,
            Standing::Idle => RowState::Idle,
            Standing::Done => RowState::Done,
            Standing::Failed(_) => RowState::Failed,
        }
    }

    pub(super) fn publish(&mut self) {
        let state = self.state();
        if state == self.job.state {
            return;
        }
        (self.job.state, self.job.changed_at) = (state, self.now.wall);
        if let Some((question, _)) = self.obstacle().filter(|_| state == RowState::NeedsInput) {
            self.event(EventKind::Question, &question);
        }
    }

    fn summary(&self) -> String {
        let job = &self.job;
        let message = self.status.as_ref().and_then(|status| status.message.as_deref());
        match (&job.standing, &job.setback) {
            (_, Some(setback)) if job.state == RowState::Failed => setback.cause.clone(),
            (Standing::Stopped(note), _) => note.clone(),
            (Standing::Working(_), _) => {
                message.map(text::line).or_else(|| self.doing.clone()).unwrap_or_default()
            }
            _ if job.state == RowState::Working && job.phase != Phase::Up => "starting…".into(),
            _ if job.state == RowState::Working => String::new(),
            (Standing::Failed(cause), _) => cause.clone(),
            (Standing::Idle, _)
                if job.conversation.answer_start.is_some() || job.conversation.begun =>
            {
                "at its prompt".into()
            }
            _ => job.conversation.answer_start.clone().unwrap_or_default(),
        }
    }

    fn decided_by(&self) -> &'static str {
        let has_transcript = self.job.spec.kind.has_transcript();
        match self.job.standing {
            _ if let Some((_, signal)) = self.obstacle() => signal,
            Standing::Stopped(_) => "how its worker ended",
            _ if self.job.state == RowState::Failed && self.job.setback.is_some() => {
                "a failed start"
            }
            Standing::Working(_) if self.is_judged_as_command() => "it runs, and sends no report",
            _ if self.job.exit_code.is_some() => "its exit status",
            Standing::Working(_) => "its status report",
            _ if self.owes() => "a reply is owed",
            _ if has_transcript => "its status report and its transcript",
            _ => "its status report",
        }
    }

    pub fn row(&self) -> Row {
        let job = &self.job;
        let count = |is: fn(Delivery) -> bool| job.outbox.iter().filter(|r| is(r.delivery)).count();
        let asked = job.conversation.question.clone().filter(|_| job.standing == Standing::Asked);
        let obstacle = self.obstacle().map(|(question, _)| question);
        let in_motion = job.phase == Phase::Starting && self.obstacle_on_screen().is_none()
            || job.phase != Phase::Down && self.link.is_none()
            || job.ending.is_some();
        let unnamed = job.spec.kind == Kind::Custom && !job.spec.argv.concat().contains("{id}");
        let mut row = Row {
            id: job.id,
            name: job.name.clone(),
            agent: job.spec.agent.clone(),
            cwd: job.spec.cwd.clone(),
            state: job.state,
            reaped: job.reaped,
            pinned: job.pinned,
            archived: job.archived,
            unread: job.unread,
            followed: self.is_followed(),
            resumable: job.is_resumable(),
            settled: job.state != RowState::Working && !in_motion,
            pid: self.link.as_ref().and(self.status.as_ref()).map(|status| status.pid),
            host_pid: self.link.as_ref().map(|link| link.host_pid),
            session_id: job.conversation.id.clone().filter(|_| !unnamed),
            model: job.conversation.model.clone().or_else(|| job.spec.model.clone()),
            tokens: job.conversation.tokens,
            summary: self.summary(),
            question: obstacle.or(asked).filter(|_| job.state == RowState::NeedsInput),
            dialog: self.dialog().cloned(),
            secret: self.asks_for_secret(),
            draft: self.is_held_by_draft(),
            replies_waiting: count(Delivery::is_owed),
            replies_held: count(|delivery| delivery == Delivery::Held),
            replies_uncertain: count(|delivery| delivery == Delivery::Uncertain),
            replies_refused: count(|delivery| delivery == Delivery::Refused),
            problem: self.problem(),
            waiting_for: self.wait_reason().map(WaitReason::with_advice),
            wait_reason: self.wait_reason(),
            can: Vec::new(),
            is_command: job.spec.kind == Kind::Command && !job.is_resumable(),
            awake_because: self.awake_because(),
            decided_by: self.decided_by().into(),
            exit_code: job.exit_code,
            worktree: job.worktree.clone(),
            created_at: job.created_at,
            changed_at: job.changed_at,
        };
        row.can = self.abilities(&row);
        row
    }

    fn abilities(&self, row: &Row) -> Vec<Ability> {
        let has_gone = row.host_pid.is_none() && !row.reaped && row.settled;
        let has_ended = !row.followed && (row.state == RowState::Stopped || has_gone);
        let can_resend = row.replies_held + row.replies_uncertain + row.replies_refused > 0;
        let is_asking = row.state == RowState::NeedsInput && row.dialog.is_none() && !row.draft;
        let has_undecided_reply = self.undecided_reply().is_some();
        let abilities = [
            (Ability::Attach, !has_ended && !row.reaped),
            (Ability::Wake, !has_ended && row.reaped),
            (Ability::StartAgain, has_ended),
            (Ability::Reply, row.resumable || !has_ended),
            (Ability::Answer, row.dialog.is_some()),
            (Ability::Interrupt, row.state == RowState::Working || row.dialog.is_some()),
            (Ability::Stop, !has_ended || row.replies_waiting + row.replies_held > 0),
            (Ability::Restart, row.host_pid.is_some() && row.resumable && !row.followed),
            (Ability::Resend, can_resend),
            (Ability::Withdraw, can_resend || row.replies_waiting > 0),
            (Ability::DiscardDraft, row.draft),
            (Ability::DropReply, has_undecided_reply),
            (
                Ability::MarkDone,
                is_asking && !has_undecided_reply && self.job.standing == Standing::Asked,
            ),
        ];
        abilities.into_iter().filter_map(|(ability, holds)| holds.then_some(ability)).collect()
    }
}
