//! Turns a job's conversation, and what it asks and is owed now, into wrapped lines.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::draw::wrap;
use super::job_row::is_plain_terminal;
use super::theme::{BOLD, DIM, Theme};
use crate::job::{Ability, Event, EventKind, ReplyView, Role, Row, RowState, text};
use crate::protocol::client::Detail;

/// How many rows of the user's own message are shown. They know what they wrote.
const OWN_MESSAGE_ROWS: usize = 6;
const SUMMARY_ROWS: usize = 6;
const UNSENT_REPLY_ROWS: usize = 3;
const WAIT_REASON_ROWS: usize = 2;
const ALL_ROWS: usize = usize::MAX;

/// Blocks of text, wrapped to one width.
struct Blocks {
    width: usize,
    lines: Vec<Line<'static>>,
}

impl Blocks {
    /// Adds text with a mark before its first row, and the other rows indented as far.
    fn add(&mut self, mark: Span<'static>, text: &str, style: Style, max_rows: usize) {
        let indent = mark.width();
        // A huge text is cut before it is wrapped. A character has at most four bytes.
        let max_bytes = max_rows.saturating_add(1).saturating_mul(4 * self.width.max(1));
        let text = &text[..text.floor_char_boundary(max_bytes)];
        let mut rows = wrap(text, self.width.saturating_sub(indent));
        if rows.len() > max_rows {
            rows.truncate(max_rows);
            rows.push("…".into());
        }
        let marks = [mark].into_iter().chain(std::iter::repeat(Span::raw(" ".repeat(indent))));
        for (mark, row) in marks.zip(rows) {
            self.lines.push(Line::from(vec![mark, Span::styled(row, style)]));
        }
    }
}

/// The messages so far, with the last answer in full.
pub(super) fn message_lines(detail: &Detail, width: usize, theme: Theme) -> Vec<Line<'static>> {
    let mut blocks = Blocks { width, lines: Vec::new() };
    let last_answer = detail.messages.iter().rposition(|message| message.role == Role::Agent);
    for (index, message) in detail.messages.iter().enumerate() {
        match message.role {
            Role::User => {
                blocks.add(Span::styled("› ", theme.accent()), &message.text, DIM, OWN_MESSAGE_ROWS)
            }
            Role::Agent => {
                let whole = detail.answer.as_ref().filter(|_| Some(index) == last_answer);
                blocks.add(Span::raw(""), whole.unwrap_or(&message.text), Style::new(), ALL_ROWS);
            }
        }
        blocks.lines.push(Line::default());
    }
    blocks.lines
}

/// What follows the messages: the job's dialog, question or summary, and its unsent replies.
pub(super) fn status_lines(
    row: &Row,
    detail: Option<&Detail>,
    width: usize,
    theme: Theme,
) -> Vec<Line<'static>> {
    let mut blocks = Blocks { width, lines: Vec::new() };
    let tint = theme.state(row.state);
    let answer_shows_question = detail.is_some_and(|detail| detail.answer.is_some())
        && !row.can(Ability::DiscardDraft)
        && row.problem.is_none()
        && !is_plain_terminal(row);
    match (&row.dialog, row.state) {
        (Some(dialog), _) => {
            blocks.add(Span::styled("? ", tint), &dialog.question, tint.bold(), ALL_ROWS);
            for line in dialog.body.iter().filter(|line| !dialog.question.contains(*line)) {
                blocks.add(Span::styled("  ", DIM), line, DIM, ALL_ROWS);
            }
        }
        (None, RowState::NeedsInput) if !answer_shows_question => {
            blocks.add(Span::styled("? ", tint), row.text(), tint.bold(), ALL_ROWS)
        }
        (None, RowState::Failed | RowState::Stopped | RowState::Working)
            if !row.summary.is_empty() =>
        {
            blocks.add(
                Span::styled(format!("{} ", row.icon()), tint),
                &row.summary,
                tint,
                SUMMARY_ROWS,
            )
        }
        _ => {}
    }
    for reply in detail.map(unsent_replies).unwrap_or_default() {
        let mark = Span::styled(format!("› {} · ", reply.status), BOLD.patch(theme.accent()));
        blocks.add(mark, &reply.text, Style::new(), UNSENT_REPLY_ROWS);
    }
    if let Some(reason) = row.wait_reason {
        let text = format!("waiting for {}", reason.description());
        blocks.add(Span::styled("  ", DIM), &text, DIM, WAIT_REASON_ROWS);
    }
    blocks.lines
}

/// A dialog's options, each one whole.
pub(super) fn option_lines(options: &[String], width: usize, theme: Theme) -> Vec<Line<'static>> {
    let mut blocks = Blocks { width, lines: Vec::new() };
    for (number, option) in (1..).zip(options) {
        blocks.add(option_mark(number, theme), option, Style::new(), ALL_ROWS);
    }
    blocks.lines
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

/// The replies that have not arrived: in the outbox, or cancelled since the last that did.
fn unsent_replies(detail: &Detail) -> Vec<&ReplyView> {
    let last_delivered = detail.replies.iter().rposition(ReplyView::is_delivered);
    let replies = detail.replies.iter().enumerate();
    replies
        .filter(|(index, reply)| reply.is_pending() || Some(*index) > last_delivered)
        .map(|(_, reply)| reply)
        .collect()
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
