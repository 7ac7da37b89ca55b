//! Taking in statuses and transcripts.
//!
//! A status, or a worker's end, counts only together with a reading of the transcript that began
//! after it. So no decision rests on a transcript older than the news that prompted it.

use std::time::{Duration, Instant};

use super::receipt::Author;
use super::{Effect, End, Lifecycle, Write};
use crate::agents::{Chat, Entry, Identity, Reading};
use crate::job::{
    Activity, Conversation, ConversationMessage, Delivery, Dialog, DialogKind, Draft, Ending,
    EventKind, Outcome, Phase, Role, Standing, Status, text,
};

/// How long a resumed agent gets to name its conversation. A version that never does must not
/// wedge the job.
const IDENTITY_PATIENCE: Duration = Duration::from_secs(3);

/// While a record is expected, the transcript is read again after this, and ever less often.
const FIRST_LOOK: Duration = Duration::from_millis(8);
const LAST_LOOK: Duration = Duration::from_millis(500);

/// How often a followed chat is looked at while a reply is owed to it.
const CHAT_LOOK: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(super) enum Sight {
    Status(Box<Status>),
    End(End),
}

/// At most one read runs. `Some(None)` is a read with no news attached.
#[derive(Clone, Debug, Default)]
pub(super) struct Reads {
    running: Option<Option<Sight>>,
    queued: Option<Option<Sight>>,
    pub due: Option<Instant>,
    /// Whether the last reading was put aside, so that the job's cursor is behind.
    pub is_deferred: bool,
    /// Whether the last reading may have missed something.
    pub had_gap: bool,
    /// Whether one of the agent's own commands was sent, and no turn has been recorded since.
    pub is_after_command: bool,
    /// When the worker left its prompt, as for a dialog, if no turn has run since.
    paused_at: Option<Instant>,
}

impl Reads {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn has_newer_status(&self) -> bool {
        matches!(self.queued, Some(Some(_)))
    }

    /// Statuses of an earlier connection count orders that the new one knows nothing of.
    pub fn forget_statuses(&mut self) {
        for sight in [&mut self.running, &mut self.queued].into_iter().flatten() {
            sight.take_if(|sight| matches!(sight, Sight::Status(_)));
        }
    }
}

impl Lifecycle {
    pub(super) fn look(&mut self, sight: Option<Sight>) {
        self.reads.due = None;
        if !self.job.spec.kind.has_transcript() {
            return self.take_in(sight, Reading::default());
        }
        if self.reads.running.is_some() {
            let queued = self.reads.queued.take().flatten();
            let ended = matches!(queued, Some(Sight::End(_)));
            self.reads.queued = Some(if ended { queued } else { sight.or(queued) });
            return;
        }
        let status = match &sight {
            Some(Sight::Status(status)) => Some(status.clone()),
            Some(Sight::End(End::Exited(exit))) => Some(Box::new(exit.status.clone())),
            _ => self.status.clone(),
        };
        self.effects.push(Effect::Read(status));
        self.reads.running = Some(sight);
    }

    pub(super) fn look_if_due(&mut self) {
        if self.reads.due.is_some_and(|due| due <= self.now.steady) {
            self.look(None);
        }
    }

    /// Takes the answer to the running read, which is `None` if it was for an earlier run.
    pub(super) fn read(&mut self, reading: Option<Reading>) {
        let Some(sight) = self.reads.running.take() else { return };
        if let Some(reading) = reading {
            self.take_in(sight, reading);
        }
        if let Some(sight) = self.reads.queued.take() {
            self.look(sight.filter(|_| self.job.phase != Phase::Down));
        }
    }

    pub(super) fn plan_next_look(&mut self) {
        let rests = self.is_between_turns();
        let expecting = self.job.outbox.iter().any(|reply| reply.delivery == Delivery::Typed)
            || self.job.phase == Phase::Starting
            || self.turn().is_some();
        // Claude Code's report says nothing when a turn ends beside background work.
        let ending_quietly = self.status.as_ref().is_some_and(|status| status.child_open)
            && self.quiet() < LAST_LOOK * 4;
        let delay = if self.reads.is_running() || self.job.ending.is_some() {
            None
        } else if expecting && (rests || ending_quietly) || self.reads.is_deferred {
            Some((self.quiet() / 8).clamp(FIRST_LOOK, LAST_LOOK))
        } else if self.is_followed() && self.job.phase == Phase::Down && self.owes() {
            let retry = self.retry_at.map(|at| at.saturating_duration_since(self.now.steady));
            Some(retry.unwrap_or_default().max(CHAT_LOOK))
        } else {
            None
        };
        let wanted = delay.map(|delay| self.now.steady + delay);
        self.reads.due = wanted.map(|wanted| self.reads.due.map_or(wanted, |due| due.min(wanted)));
    }

    /// How long the worker has done nothing. News that waits its turn may be of something.
    pub(super) fn quiet(&self) -> Duration {
        if self.reads.has_newer_status() {
            return Duration::ZERO;
        }
        self.now.steady.saturating_duration_since(self.stirred)
    }

    fn take_in(&mut self, sight: Option<Sight>, reading: Reading) {
        let Reading { identity, data_dir, cursor, mut entries, has_gap, chat, .. } = reading;
        let copied = self.split_off_copied(&mut entries);
        let newest = match &sight {
            Some(Sight::Status(status)) => Some((**status).clone()),
            Some(Sight::End(End::Exited(exit))) => Some(exit.status.clone()),
            _ => None,
        };
        newest.iter().for_each(|status| self.check_offer(status));
        let is_last = matches!(sight, Some(Sight::End(_)));
        let author = self.author(newest.as_ref().or(self.status.as_deref()), is_last, &entries);
        let is_by_person = |entry: &Entry| matches!(entry, Entry::Said(_) | Entry::Refused(_));
        self.reads.is_deferred = author == Author::Undecided && entries.iter().any(is_by_person);
        self.reads.had_gap = has_gap;
        if has_gap {
            self.suspect_arrival();
        }
        let named = matches!(identity, Identity::Is(_));
        if self.identify(identity) && !self.reads.is_deferred {
            self.job.spec.data_dir = data_dir.or(self.job.spec.data_dir.take());
            let expected = self.turn().is_some() || self.in_flight().is_some();
            let conversation = &mut self.job.conversation;
            let past = conversation.cursor.is_at_start() && !expected;
            if cursor.transcript.is_some() {
                conversation.cursor = cursor;
                conversation.unrecorded = false;
            }
            self.take_copied(copied);
            self.take_entries(entries, past, author);
        }
        match sight {
            Some(Sight::Status(status)) => self.take_status(status),
            Some(Sight::End(mut end)) => {
                self.notice_quit_command(&mut end);
                self.ended(end);
            }
            None => {}
        }
        if let Some(chat) = chat {
            self.take_chat(chat);
        }
        if self.job.ending.is_none() {
            self.come_up(named);
            self.follow_receipt();
            self.follow_turn();
        }
    }

    /// A command counts as a turn until it proves to be none. One that quits the agent was none,
    /// though the agent may report that it works on it.
    fn notice_quit_command(&mut self, end: &mut End) {
        if std::mem::take(&mut self.reads.is_after_command)
            && let End::Exited(exit) = end
            && exit.code == Some(0)
            && exit.by_user
        {
            exit.status.activity = Activity::Idle;
            if self.turn().is_some() {
                self.restore();
            }
        }
    }

    /// Follows the worker into another conversation, unless that is a copy. Says whether what was
    /// read belongs to the job.
    fn identify(&mut self, identity: Identity) -> bool {
        let id = match identity {
            Identity::Unknown => return true,
            Identity::Blank => None,
            Identity::Is(id) => Some(id),
        };
        let known = &self.job.conversation;
        if known.id == id {
            return true;
        }
        if self.job.phase == Phase::Starting && known.cursor.is_written() && !self.is_followed() {
            let [asked, got] = [&known.id, &id].map(|id| id.as_deref().unwrap_or("a new one"));
            let cause = format!("asked for conversation {asked} and got {got}, a copy");
            if matches!(self.job.ending, None | Some(Ending::Restart)) {
                self.job.ending = Some(Ending::Copy(cause));
            }
            return false;
        }
        let Conversation { model, tokens, begun, reports, settings, .. } = known.clone();
        self.job.conversation =
            Conversation { id, model, tokens, begun, reports, settings, ..Conversation::default() };
        if matches!(self.job.standing, Standing::Asked | Standing::Done) {
            self.restore();
        }
        true
    }

    /// Removes what a branch has from its parent, which would be shown and counted twice, and could
    /// pass for a receipt. A job that has had no answer was brought in as that branch.
    fn split_off_copied(&self, entries: &mut Vec<Entry>) -> Vec<Entry> {
        let last = entries.iter().rposition(|entry| *entry == Entry::Branched);
        let has_seen_parent = self.job.conversation.model.is_some();
        entries.drain(..last.filter(|_| has_seen_parent).unwrap_or(0)).collect()
    }

    fn take_copied(&mut self, entries: Vec<Entry>) {
        let (conversation, is_branch) = (&mut self.job.conversation, !entries.is_empty());
        for entry in entries {
            match entry {
                Entry::Said(_) => conversation.question = None,
                Entry::Text(answer) => {
                    conversation.answer_start = Some(text::answer_start(&answer));
                    conversation.question = text::question(&answer);
                }
                Entry::Setting { name, value } => {
                    conversation.settings.insert(name.into(), value);
                }
                _ => {}
            }
        }
        if is_branch && self.job.standing == Standing::Idle {
            self.restore();
        }
    }

    /// `past` entries were there before roost knew the conversation, and are no news.
    fn take_entries(&mut self, entries: Vec<Entry>, past: bool, author: Author) {
        let news = entries.iter().any(|entry| !matches!(entry, Entry::Setting { .. }));
        for entry in entries {
            match entry {
                Entry::Model(model) => self.job.conversation.model = Some(text::line(&model)),
                Entry::Tokens(count) => {
                    self.job.conversation.tokens =
                        self.job.conversation.tokens.saturating_add(count);
                }
                Entry::Said(text) => {
                    self.job.conversation.begun = true;
                    self.job.conversation.question = None;
                    if past || !self.receipt(&text, author) {
                        self.write(Write::Message(ConversationMessage { role: Role::User, text }));
                    }
                    if !past {
                        self.open_turn();
                        self.record(None);
                    }
                }
                Entry::Refused(cause) if author == Author::Roost => {
                    self.set_aside(Delivery::Refused, &cause);
                    self.record(Some(Outcome::Cancelled));
                }
                Entry::Refused(_) | Entry::Branched => {}
                Entry::Setting { name, value } => {
                    self.job.conversation.settings.insert(name.into(), value);
                }
                Entry::Scheduled { id, until } => {
                    let tasks = &mut self.job.conversation.tasks;
                    tasks.insert(id, until);
                    tasks.retain(|_, until| *until > self.now.wall);
                }
                Entry::Unscheduled { id } => drop(self.job.conversation.tasks.remove(&id)),
                Entry::Prompted if past => {}
                Entry::Prompted => {
                    self.open_turn();
                    self.record(None);
                }
                Entry::Text(text) => {
                    self.suspect_arrival();
                    self.job.unanswered = None;
                    self.note_answer(text);
                    self.record(None);
                }
                Entry::Doing(doing) => {
                    self.suspect_arrival();
                    self.job.unanswered = None;
                    // Beside background work, no report says that a turn has begun.
                    if !past && self.activity() == Some(&Activity::Working) {
                        self.open_turn();
                    }
                    self.doing = Some(text::line(&doing));
                    self.record(None);
                }
                Entry::Ended(outcome) => self.record(Some(outcome)),
            }
        }
        if past && news && self.job.standing == Standing::Idle {
            self.restore();
        }
    }

    /// A change of activity starts [`Self::quiet`] anew. A dialog between turns only pauses it, or
    /// dialogs that keep opening would put off every decision.
    fn note_activity(&mut self, before: Option<&Status>, status: &Status) {
        let (now, activity) = (self.now.steady, &status.activity);
        let is_in_turn = *activity == Activity::Working
            || before.is_none_or(|before| before.ends != status.ends);
        let may_pause = !is_in_turn && before.is_some_and(|before| before.activity.is_rest());
        self.reads.paused_at.take_if(|_| is_in_turn);
        if before.is_some_and(|before| before.activity == *activity) {
            return;
        }
        match self.reads.paused_at {
            Some(at) if activity.is_rest() => {
                self.stirred = now - at.saturating_duration_since(self.stirred);
                self.reads.paused_at = None;
            }
            Some(_) => {}
            None if may_pause && !activity.is_rest() => self.reads.paused_at = Some(now),
            None => self.stirred = now,
        }
    }

    pub(super) fn take_status(&mut self, status: Box<Status>) {
        let before = self.status.take();
        let was = |holds: fn(&Status) -> bool| before.as_deref().is_some_and(holds);
        self.note_activity(before.as_deref(), &status);
        if was(|s| s.attached || s.background.is_some() || s.draft != Draft::None) {
            self.idle_since = self.now.steady;
        }
        if status.attached && !was(|status| status.attached)
            || was(|s| s.attached) && !status.attached
        {
            (self.job.unread, self.job.seen_at) = (false, self.now.wall);
        }
        let job = &mut self.job;
        job.size = status.size.unwrap_or(job.size);
        let reports = !matches!(status.activity, Activity::Silent | Activity::Prompting { .. });
        job.conversation.reports |= reports;
        if !job.spec.kind.has_transcript() && (status.resume.is_some() || status.resume_cleared) {
            job.conversation.resume.clone_from(&status.resume);
        }
        let ended = std::mem::replace(&mut job.ends, status.ends) != status.ends;
        let first_report = reports && !was(|s| s.activity != Activity::Silent) && !self.recovering;
        self.status = Some(status);
        self.recovering = false;
        self.check_reap();
        self.report_turn(ended, first_report);
    }

    /// With no host of ours on a followed chat, its daemon's records stand in for a status.
    fn take_chat(&mut self, chat: Chat) {
        let now = self.now.steady;
        self.gone_since = match chat {
            Chat::Gone(at_least) => self.gone_since.or(now.checked_sub(at_least)).or(Some(now)),
            _ => None,
        };
        if chat == Chat::Removed && self.chat.as_ref() != Some(&chat) {
            let note = "its owner removed the chat";
            self.close_all(|_| true, Delivery::Cancelled);
            if self.job.standing != Standing::Stopped(note.into()) {
                self.event(EventKind::Stopped, note);
            }
            (self.job.standing, self.job.setback) = (Standing::Stopped(note.into()), None);
        }
        if self.job.phase == Phase::Down && !matches!(self.job.standing, Standing::Stopped(_)) {
            let activity = match &chat {
                Chat::Busy => Activity::Working,
                Chat::Waiting(question) => Activity::Blocked(Dialog {
                    id: String::new(),
                    kind: DialogKind::Question,
                    question: text::line(question),
                    body: Vec::new(),
                    options: Vec::new(),
                }),
                _ => Activity::Done,
            };
            if self.activity() != Some(&activity) {
                self.stirred = now;
            }
            let ended = activity == Activity::Done && self.turn().is_some();
            self.status = Some(Box::new(Status { activity, ..Status::default() }));
            self.job.reaped = self.gone_since.is_some();
            if self.job.reaped {
                // Its last words are in the transcript by now.
                self.mark_all(|delivery| delivery == Delivery::Typed, Delivery::Waiting);
            }
            self.report_turn(ended, false);
        }
        self.chat = Some(chat);
    }

    /// A worker is up once it is at its prompt, in the conversation that was asked for.
    fn come_up(&mut self, named: bool) {
        if self.job.phase != Phase::Starting || self.link.is_none() || self.status.is_none() {
            return;
        }
        let verified = named
            || !self.job.conversation.cursor.is_written()
            || self.quiet() >= IDENTITY_PATIENCE;
        let at_work = self.activity() == Some(&Activity::Working);
        if !self.job.is_resumable() || verified && (self.rests() || at_work) {
            self.came_up();
        }
    }
}
