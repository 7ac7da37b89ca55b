//! What follows a job's messages: what it asks, and what it is owed.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::job_row::is_plain_terminal;
use super::paragraph::{Margin, Paragraph};
use super::theme::{DIM, Theme};
use crate::job::{Ability, Event, EventKind, ReplyView, Row, RowState, text};
use crate::protocol::client::Detail;

/// The job's dialog without its options, or its question or summary, and then its unsent replies.
pub(super) fn status(row: &Row, detail: Option<&Detail>, theme: Theme) -> Vec<Paragraph> {
    let mut paragraphs = Vec::new();
    let mut add = |mark: &str, mark_style, text: &str, style| {
        paragraphs.extend(Paragraph::plain(Margin::hanging(mark, mark_style), text, style));
    };
    let tint = theme.state(row.state);
    let answer_shows_question = detail.is_some_and(|detail| detail.answer.is_some())
        && !row.can(Ability::DiscardDraft)
        && row.problem.is_none()
        && !is_plain_terminal(row);
    let has_summary =
        matches!(row.state, RowState::Failed | RowState::Working) && !row.summary.is_empty();
    if let Some(dialog) = &row.dialog {
        add("? ", tint, &dialog.question, tint.bold());
        for line in dialog.body.iter().filter(|line| !dialog.question.contains(*line)) {
            add("  ", DIM, line, DIM);
        }
    } else if row.state == RowState::NeedsInput && !answer_shows_question {
        add("? ", tint, row.text(), tint.bold());
    } else if has_summary {
        add(&format!("{} ", row.icon()), tint, &row.summary, tint);
    }
    for reply in detail.map(unsent_replies).unwrap_or_default() {
        add(
            &format!("› {} · ", reply.status),
            theme.accent().bold(),
            &text::line(&reply.text),
            Style::new(),
        );
    }
    if let Some(reason) = row.wait_reason {
        add("  ", DIM, &format!("waiting for {}", reason.description()), DIM);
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
