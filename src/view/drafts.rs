//! The replies that are being written, one for each job, and what each becomes when it is sent.

use std::collections::HashMap;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::draw::DrawContext;
use super::event::{RequestKind, ViewEffect};
use super::history::History;
use super::job_row::is_plain_terminal;
use super::text_box::{TextBox, slash_command};
use crate::job::{Ability, Choice, JobId, Row, check_text, text};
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
                let number = match choice {
                    Choice::Yes => return "answer yes, for this once".into(),
                    Choice::No => return "answer no".into(),
                    Choice::Number(number) => number,
                };
                match open.options.get(number.wrapping_sub(1)) {
                    Some(option) => format!("pick {}", text::fit(option, 40)),
                    None => "there is no such option".into(),
                }
            }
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
    is_password: bool,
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
        draft.dialog = row.dialog.as_ref().map(|dialog| dialog.id.clone());
        row.can(Ability::Wake).then(|| ViewEffect::act_silently(row.id, JobAction::Prepare))
    }

    pub(super) fn kind(&self, row: &Row) -> ReplyKind {
        if row.secret {
            return ReplyKind::Password;
        }
        let Some(draft) = self.by_job.get(&row.id) else { return ReplyKind::Text };
        let text = draft.text_box.shown();
        if let Some(dialog) = &draft.dialog {
            if let Some(choice) = choice_of(&text) {
                return ReplyKind::Pick { dialog: dialog.clone(), choice };
            }
            if row.dialog.as_ref().is_some_and(|open| open.id == *dialog) {
                return ReplyKind::DeclineAndSend;
            }
        }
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
    ) -> Result<ViewEffect, String> {
        let kind = self.kind(row);
        let text = self.text_box(row.id).map(TextBox::text).unwrap_or_default();
        check_text(&text)?;
        self.by_job.remove(&row.id);
        history.rewind();
        Ok(match kind {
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
        })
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
            &placeholder(row),
            context,
            area,
            buffer,
        )
    }
}

/// The answer to a dialog that a text stands for.
fn choice_of(text: &str) -> Option<Choice> {
    match text.trim().to_lowercase().as_str() {
        "y" | "yes" => Some(Choice::Yes),
        "n" | "no" => Some(Choice::No),
        other => other.parse::<u8>().ok().map(|number| Choice::Number(number.into())),
    }
}

fn placeholder(row: &Row) -> String {
    if row.secret {
        return "Password; it is hidden, and never stored".into();
    }
    match &row.dialog {
        Some(dialog) if dialog.options.is_empty() => {
            "Text declines this and is sent; or open the job".into()
        }
        Some(_) => "y, n or a digit answers; text declines and is sent".into(),
        None if row.can(Ability::Reply) => format!("Reply to {}", row.name),
        None => format!("{} has ended", row.name),
    }
}
