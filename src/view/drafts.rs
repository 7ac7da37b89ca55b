//! The replies that are being written, one for each job, and what each becomes when it is sent.

use std::collections::HashMap;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::draw::DrawContext;
use super::event::{RequestKind, ViewEffect};
use super::history::History;
use super::job_row::is_plain_terminal;
use super::text_box::{TextBox, slash_command};
use crate::job::{
    Ability, Choice, Dialog, DialogKind, JobId, MAX_FIELD_CHARS, Row, check_text, text,
};
use crate::lifecycle::JobAction;

/// What sending a draft would do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum ReplyKind {
    Password,
    /// Answers the dialog that was on show when the draft was begun.
    Pick {
        dialog: String,
        choice: Choice,
    },
    /// Picks these options once words have been given for the one that wants them.
    AskForWords(Vec<usize>),
    DeclineAndSend,
    /// Runs one of the agent's own commands.
    SlashCommand(String),
    Text,
}

impl ReplyKind {
    /// The same in words, for a hint.
    pub(super) fn label(&self, row: &Row) -> String {
        match self {
            Self::Password => "type it; nothing is stored".into(),
            Self::Pick { dialog, choice } => {
                let Some(open) = row.dialog.as_ref().filter(|open| open.id == *dialog) else {
                    return "that dialog has gone".into();
                };
                match choice {
                    Choice::Yes if open.kind == DialogKind::Trust => "accept these commands".into(),
                    Choice::Yes => "answer yes, for this once".into(),
                    Choice::No => "answer no".into(),
                    Choice::Text { .. } => "answer in these words".into(),
                    Choice::Numbers(numbers) => match open.pick(choice, None) {
                        Ok(picked) if numbers.len() == 1 => {
                            format!("pick {}", text::fit(&open.options[picked[0]], 40))
                        }
                        Ok(picked) => format!("pick these {}", picked.len()),
                        Err(why) => why,
                    },
                }
            }
            Self::AskForWords(_) => "pick it, then type your words".into(),
            Self::DeclineAndSend => "decline the dialog and send this".into(),
            Self::SlashCommand(word) => format!("run the agent's own {word}"),
            Self::Text => "send".into(),
        }
    }
}

/// When a reply is typed into its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Timing {
    AfterTurn,
    /// The turn is interrupted first.
    Now,
}

#[derive(Default)]
struct ReplyDraft {
    text_box: TextBox,
    /// The id of the dialog that was on show when the draft was begun. A digit answers only that
    /// one, so it cannot approve a later dialog that the user has not read.
    dialog: Option<String>,
    /// The options of that dialog that have been picked, and wait for the words in the box.
    picked: Option<Vec<usize>>,
    is_password: bool,
}

impl ReplyDraft {
    /// The dialog that it was begun at, if that is still open.
    fn open_dialog<'a>(&self, row: &'a Row) -> Option<&'a Dialog> {
        row.dialog.as_ref().filter(|open| self.dialog.as_ref() == Some(&open.id))
    }

    /// What it does to the dialog that it was begun at. `None` if it is an ordinary reply.
    fn answer(&self, row: &Row) -> Option<ReplyKind> {
        let dialog = self.dialog.clone()?;
        let open = self.open_dialog(row);
        let field = open.and_then(|open| open.text_option);
        let text = self.text_box.text();
        let typed = text.parse().ok();
        let label = match &typed {
            Some(Choice::Yes) => Some("yes"),
            Some(Choice::No) => Some("no"),
            Some(_) => None,
            None => Some(text.trim()),
        };
        let labelled = open.zip(label).and_then(|(open, label)| open.option_labelled(label));
        let typed = labelled.map(|number| Choice::Numbers(vec![number])).or(typed);
        let choice = match typed.filter(|_| self.picked.is_none()) {
            Some(Choice::Numbers(numbers))
                if field.is_some_and(|field| numbers.contains(&field)) =>
            {
                return Some(ReplyKind::AskForWords(numbers));
            }
            Some(choice) => choice,
            None if field.is_some() && text.chars().count() <= MAX_FIELD_CHARS => {
                Choice::Text { numbers: self.picked.clone().unwrap_or_default(), text }
            }
            None => return open.map(|_| ReplyKind::DeclineAndSend),
        };
        Some(ReplyKind::Pick { dialog, choice })
    }
}

#[derive(Default)]
pub(super) struct Drafts {
    by_job: HashMap<JobId, ReplyDraft>,
}

impl Drafts {
    pub(super) fn text_box(&self, job: JobId) -> Option<&TextBox> {
        self.by_job.get(&job).map(|draft| &draft.text_box)
    }

    pub(super) fn has_text(&self, job: JobId) -> bool {
        self.text_box(job).is_some_and(|text_box| !text_box.is_empty())
    }

    /// The jobs whose drafts have text.
    pub(super) fn jobs(&self) -> impl Iterator<Item = JobId> {
        self.by_job.keys().copied().filter(|job| self.has_text(*job))
    }

    /// Drops a job's draft, and returns its text unless that is a password.
    pub(super) fn remove(&mut self, job: JobId) -> Option<String> {
        self.by_job
            .remove(&job)
            .filter(|draft| !draft.is_password)
            .map(|draft| draft.text_box.text())
    }

    /// Puts back the text of a reply that was refused or withdrawn.
    pub(super) fn restore(&mut self, job: JobId, text: &str) {
        self.by_job.entry(job).or_default().text_box.prepend(text);
    }

    /// Drops a password once its prompt has gone, so that it is never shown or sent elsewhere.
    pub(super) fn on_row_changed(&mut self, row: &Row) {
        if !row.secret && self.by_job.get(&row.id).is_some_and(|draft| draft.is_password) {
            self.by_job.remove(&row.id);
        }
    }

    /// Whether an option of the row's dialog has been picked, and waits for words.
    pub(super) fn awaits_words(&self, row: &Row) -> bool {
        self.by_job
            .get(&row.id)
            .is_some_and(|draft| draft.picked.is_some() && draft.open_dialog(row).is_some())
    }

    pub(super) fn cancel_pick(&mut self, job: JobId) {
        if let Some(draft) = self.by_job.get_mut(&job) {
            draft.picked = None;
        }
    }

    /// Changes a job's draft. Its first character wakes a reaped job, so that the agent is ready
    /// by the time that the reply is.
    pub(super) fn edit(
        &mut self,
        row: &Row,
        change: impl FnOnce(&mut TextBox),
    ) -> Option<ViewEffect> {
        let draft = self.by_job.entry(row.id).or_default();
        let was_empty = draft.text_box.is_empty();
        change(&mut draft.text_box);
        draft.is_password |= row.secret;
        if draft.is_password {
            draft.text_box.mask();
        }
        if !was_empty || draft.text_box.is_empty() {
            return None;
        }
        if draft.open_dialog(row).is_none() {
            draft.picked = None;
        }
        draft.dialog = row.dialog.as_ref().map(|dialog| dialog.id.clone());
        row.can(Ability::Wake).then(|| ViewEffect::act_silently(row.id, JobAction::Prepare))
    }

    pub(super) fn kind(&self, row: &Row) -> ReplyKind {
        if row.secret {
            return ReplyKind::Password;
        }
        let Some(draft) = self.by_job.get(&row.id) else { return ReplyKind::Text };
        if let Some(answer) = draft.answer(row) {
            return answer;
        }
        let text = draft.text_box.shown();
        match slash_command(&text) {
            Some(word) if !is_plain_terminal(row) => ReplyKind::SlashCommand(word.into()),
            _ => ReplyKind::Text,
        }
    }

    /// Takes a job's draft and returns the effect that sends it. If it cannot be sent, it stays
    /// and the error says why.
    pub(super) fn send(
        &mut self,
        row: &Row,
        timing: Timing,
        history: &mut History,
    ) -> Result<Option<ViewEffect>, String> {
        let kind = self.kind(row);
        let text = self.text_box(row.id).map(TextBox::text).unwrap_or_default();
        check_text(&text)?;
        self.by_job.remove(&row.id);
        history.rewind();
        Ok(Some(match kind {
            ReplyKind::AskForWords(numbers) => {
                let dialog = row.dialog.as_ref().map(|dialog| dialog.id.clone());
                let draft = ReplyDraft { dialog, picked: Some(numbers), ..ReplyDraft::default() };
                self.by_job.insert(row.id, draft);
                return Ok(None);
            }
            // Its words come back to the box if the dialog does not take them.
            ReplyKind::Pick { dialog, choice: choice @ Choice::Text { .. } } => {
                history.add(text.clone());
                let action = JobAction::Answer { dialog, choice };
                ViewEffect::Act {
                    job: row.id,
                    action,
                    kind: RequestKind::Reply { job: row.id, text },
                }
            }
            ReplyKind::Password => ViewEffect::act(row.id, JobAction::Secret(text.into())),
            ReplyKind::Pick { dialog, choice } => {
                let answer = JobAction::Answer { dialog, choice };
                ViewEffect::act_with_notice(row.id, answer, "answered")
            }
            ReplyKind::DeclineAndSend | ReplyKind::SlashCommand(_) | ReplyKind::Text => {
                // A plain program may still read the text as a password, so that is not kept.
                if !is_plain_terminal(row) {
                    history.add(text.clone());
                }
                let action = JobAction::Reply {
                    text: text.as_str().into(),
                    raw: matches!(kind, ReplyKind::SlashCommand(_)),
                    now: timing == Timing::Now || kind == ReplyKind::DeclineAndSend,
                };
                ViewEffect::Act {
                    job: row.id,
                    action,
                    kind: RequestKind::Reply { job: row.id, text },
                }
            }
        }))
    }

    pub(super) fn draw(
        &self,
        row: &Row,
        context: &DrawContext<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) -> Option<Position> {
        let empty = TextBox::default();
        self.text_box(row.id).unwrap_or(&empty).draw_with_mark(
            "›",
            &placeholder(row, self.awaits_words(row)),
            context,
            area,
            buffer,
        )
    }
}

fn placeholder(row: &Row, awaits_words: bool) -> String {
    if row.secret {
        return "Password; it is hidden, and never stored".into();
    }
    match &row.dialog {
        Some(dialog) if dialog.options.is_empty() => {
            "Text declines this and is sent; or open the job".into()
        }
        Some(_) if awaits_words => "Your words for that option".into(),
        Some(dialog) if dialog.multiple => "Numbers such as 1,3, or your own words".into(),
        Some(dialog) if dialog.text_option.is_some() => "y, n, a digit or your own words".into(),
        Some(_) => "y, n or a digit answers; text declines and is sent".into(),
        None if row.can(Ability::Reply) => format!("Reply to {}", row.name),
        None => format!("{} has ended", row.name),
    }
}
