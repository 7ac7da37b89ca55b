//! What follows a job's messages: what it asks, and what it is owed.

use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::job_row::is_plain_terminal;
use super::paragraph::{Margin, Paragraph};
use super::theme::{DIM, Theme};
use crate::job::{Ability, DialogKind, Event, EventKind, ReplyView, Row, RowState, text};
use crate::protocol::client::Peek;

/// What follows a job's messages. A dialog's subject can be long, so it is shared and never copied.
#[derive(Default)]
pub(super) struct Status {
    /// The job's dialog without its options, or its question or summary.
    opening: Vec<Paragraph>,
    subject: Arc<[Paragraph]>,
    /// Its unsent replies, and whatever is added.
    closing: Vec<Paragraph>,
}

impl Status {
    /// `subject` is what the row's dialog asks to do, once that is known.
    pub(super) fn new(
        row: &Row,
        peek: Option<&Peek>,
        subject: Option<Arc<[Paragraph]>>,
        theme: Theme,
    ) -> Self {
        let has_answer = peek.is_some_and(|peek| peek.has_answer);
        Self {
            opening: opening(row, has_answer, subject.is_some(), theme),
            subject: subject.unwrap_or_default(),
            closing: unsent(row, peek.map_or(&[], |peek| &peek.unsent), theme),
        }
    }

    pub(super) fn extend(&mut self, paragraphs: Vec<Paragraph>) {
        self.closing.extend(paragraphs);
    }

    pub(super) fn len(&self) -> usize {
        self.opening.len() + self.subject.len() + self.closing.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn get(&self, index: usize) -> Option<&Paragraph> {
        self.opening.iter().chain(self.subject.iter()).chain(&self.closing).nth(index)
    }
}

fn opening(row: &Row, has_answer: bool, has_subject: bool, theme: Theme) -> Vec<Paragraph> {
    let mut paragraphs = Vec::new();
    let mut add = |mark: &str, text: &str, style| {
        paragraphs.extend(Paragraph::plain(Margin::hanging(mark, style), text, style));
    };
    let tint = theme.state(row.state);
    let answer_shows_question = has_answer
        && !row.can(Ability::DiscardDraft)
        && row.problem.is_none()
        && !is_plain_terminal(row);
    let has_summary =
        matches!(row.state, RowState::Failed | RowState::Working) && !row.summary.is_empty();
    match &row.dialog {
        // The subject has all that the rest of the question does, and has it whole.
        Some(_) if has_subject => {
            let heading = row.text().split_inclusive([':', '?']).next().unwrap_or_default();
            add("? ", heading.trim_end_matches(':'), tint.bold());
        }
        Some(dialog) => {
            add("? ", &dialog.question, tint.bold());
            for line in dialog.body.iter().filter(|line| !dialog.question.contains(*line)) {
                // Commands that are about to be trusted are the point, and not the small print.
                add("  ", line, if dialog.kind == DialogKind::Trust { Style::new() } else { DIM });
            }
        }
        None if row.state == RowState::NeedsInput && !answer_shows_question => {
            add("? ", row.text(), tint.bold());
        }
        None if has_summary => add(&format!("{} ", row.icon()), &row.summary, tint),
        None => {}
    }
    paragraphs
}

fn unsent(row: &Row, replies: &[ReplyView], theme: Theme) -> Vec<Paragraph> {
    let mut paragraphs = Vec::new();
    for reply in replies {
        let margin = Margin::hanging(&format!("› {} · ", reply.status), theme.accent().bold());
        paragraphs.extend(Paragraph::plain(margin, &text::line(&reply.text), Style::new()));
    }
    if let Some(reason) = row.wait_reason {
        let waiting = format!("waiting for {}", reason.description());
        paragraphs.extend(Paragraph::plain(Margin::hanging("  ", DIM), &waiting, DIM));
    }
    paragraphs
}

/// A dialog's options, each one whole.
pub(super) fn whole_options(options: &[String], theme: Theme) -> Vec<Paragraph> {
    let paragraphs = (1..).zip(options).flat_map(|(number, option)| {
        let mark = option_mark(number, theme);
        Paragraph::plain(Margin::hanging(&mark.content, mark.style), option, Style::new())
    });
    paragraphs.collect()
}

/// A dialog's options in at most `rows` rows: each cut to one, and side by side if need be.
pub(super) fn short_option_lines(
    options: &[String],
    width: usize,
    rows: usize,
    theme: Theme,
) -> Vec<Line<'static>> {
    let per_row = options.len().div_ceil(rows.max(1)).max(1);
    let cells: Vec<_> = (1..)
        .zip(options)
        .map(|(number, option)| {
            let mark = option_mark(number, theme);
            let room = (width / per_row).saturating_sub(mark.width());
            [mark, Span::raw(text::pad(&text::line(option), room))]
        })
        .collect();
    cells.chunks(per_row).map(|row| Line::from(row.concat())).collect()
}

fn option_mark(number: usize, theme: Theme) -> Span<'static> {
    Span::styled(format!("  {number} "), theme.state(RowState::NeedsInput).bold())
}

/// One line on what has happened since the user last looked, if anything has.
pub(super) fn unseen_summary(unseen: &[Event]) -> Option<String> {
    let count = |kinds: &[EventKind], one, many| {
        let count = unseen.iter().filter(|event| kinds.contains(&event.kind)).count();
        (count > 0).then(|| text::count(count, one, many))
    };
    let parts = [
        count(&[EventKind::Done], "turn finished", "turns finished"),
        count(&[EventKind::Failed, EventKind::ReviveFailed], "failure", "failures"),
        count(&[EventKind::Question], "question", "questions"),
        count(&[EventKind::Restarted], "restart", "restarts"),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| format!("Unread: {}", parts.join(", ")))
}
