//! The footer: a notice if there is one, and otherwise hints of the most useful keys.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::actions::Hint;
use super::draw::{DrawContext, SEPARATOR, draw_lines, wrap};
use super::job_row::names;
use super::removals::UNDO_TIME;
use super::theme::DIM;
use crate::config::{KeyAction, KeyBindings};
use crate::job::{Ability, CommentId, JobId, Row, RowState};

/// How long a notice stays, unless a key comes first. An error stays until one does.
const NOTICE_TIME: Duration = Duration::from_secs(6);

/// How soon the stop key must come again to remove the job.
const REMOVE_WINDOW: Duration = Duration::from_secs(2);

/// What the last key will do if it is pressed again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Confirmation {
    StartAgain(JobId),
    /// Starts a job with what looks like stray keys.
    Dispatch,
    /// Where several jobs are marked, this names the first.
    Remove {
        job: JobId,
        until: Instant,
    },
    DeleteComment(CommentId),
    Pick(JobId),
    Quit,
}

impl Confirmation {
    pub(super) fn allows_removing(self, wanted: JobId, now: Instant) -> bool {
        matches!(self, Self::Remove { job, until } if job == wanted && now <= until)
    }
}

struct Notice {
    text: String,
    is_error: bool,
    /// `None` keeps it until the next key.
    until: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Footer {
    notice: Option<Notice>,
    pending: Option<Confirmation>,
}

impl Footer {
    pub(super) fn show(&mut self, text: impl Into<String>, now: Instant) {
        self.show_until(text.into(), Some(now + NOTICE_TIME));
    }

    pub(super) fn show_error(&mut self, text: String) {
        self.notice = Some(Notice { text, is_error: true, until: None });
    }

    /// Shows the view's and the supervisor's words on a request that has succeeded. They never
    /// replace an error, or a notice that says what a second press would do.
    pub(super) fn show_result(&mut self, notice: String, remark: String, now: Instant) {
        let parts: Vec<_> = [notice, remark].into_iter().filter(|part| !part.is_empty()).collect();
        let shows_error = self.notice.as_ref().is_some_and(|notice| notice.is_error);
        if !parts.is_empty() && self.pending.is_none() && !shows_error {
            self.show(parts.join(SEPARATOR), now);
        }
    }

    fn show_until(&mut self, text: String, until: Option<Instant>) {
        self.notice = Some(Notice { text, is_error: false, until });
    }

    pub(super) fn ask_to_start_again(&mut self, row: &Row) {
        self.show_until(
            format!("{} is {} · Enter again to start it", row.name, row.state.label()),
            None,
        );
        self.pending = Some(Confirmation::StartAgain(row.id));
    }

    /// Says what the first press of the stop key has done, and what a second would.
    pub(super) fn ask_to_remove(&mut self, rows: &[Arc<Row>], keys: &KeyBindings, now: Instant) {
        let key = keys.label(KeyAction::Stop);
        let done = if !rows.iter().any(|row| row.can(Ability::Stop)) {
            ""
        } else if rows.iter().all(|row| row.followed) {
            "stopped here; the chat itself was left alone · "
        } else {
            "stopped · "
        };
        let until = now + REMOVE_WINDOW;
        self.show_until(format!("{done}{key} again to remove {}", names(rows)), Some(until));
        self.pending = rows.first().map(|row| Confirmation::Remove { job: row.id, until });
    }

    pub(super) fn offer_undo(&mut self, rows: &[Arc<Row>], keys: &KeyBindings, now: Instant) {
        let hint = keys.key(KeyAction::Undo).map(|key| format!(" · {key} undoes"));
        let message = format!("removed {}{}", names(rows), hint.unwrap_or_default());
        self.show_until(message, Some(now + UNDO_TIME));
    }

    pub(super) fn ask_to_dispatch(&mut self, keys: &KeyBindings) {
        let open = keys.label(KeyAction::Open);
        let back = keys.label(KeyAction::Back);
        self.show_until(format!("is that a task? {open} again starts it · {back} clears it"), None);
        self.pending = Some(Confirmation::Dispatch);
    }

    /// Shows a question, which the same key answers with yes.
    pub(super) fn ask(&mut self, question: String, confirmation: Confirmation) {
        self.show_until(question, None);
        self.pending = Some(confirmation);
    }

    pub(super) fn ask_to_quit(&mut self, unsent_to: &str, now: Instant) {
        self.show(format!("your reply to {unsent_to} is not sent · again to quit"), now);
        self.pending = Some(Confirmation::Quit);
    }

    /// Removes the notice, and returns what it asked to have confirmed.
    pub(super) fn clear(&mut self) -> Option<Confirmation> {
        self.notice = None;
        self.pending.take()
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.notice.as_ref()?.until
    }

    pub(super) fn expire(&mut self, now: Instant) {
        if self.deadline().is_some_and(|until| until <= now) {
            self.notice = None;
        }
    }

    /// How many rows it needs in a window of this width.
    pub(super) fn height(&self, window_width: u16) -> usize {
        let width = window_width.saturating_sub(4).into();
        self.notice.as_ref().map_or(1, |notice| wrap(&notice.text, width).len())
    }

    pub(super) fn draw(
        &self,
        hints: Vec<Hint<'_>>,
        context: &DrawContext<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let Some(notice) = &self.notice else {
            return draw_lines([hint_line(hints, area.width.into())], area, buffer);
        };
        let mut lines = notice.lines(context, area.width.into());
        // After a reply, the way to the next job matters as much as the notice.
        if let [line] = &mut lines[..]
            && let Some(Hint { binding: KeyAction::Next, key, label }) = hints.first()
        {
            line.push_span(Span::styled(format!("{SEPARATOR}{key} {label}"), DIM));
        }
        draw_lines(lines, area, buffer);
    }
}

impl Notice {
    fn lines(&self, context: &DrawContext<'_>, width: usize) -> Vec<Line<'static>> {
        let style = if self.is_error {
            context.theme.state(RowState::Failed)
        } else {
            context.theme.accent()
        };
        let mark = if self.is_error { "✗ " } else { "" };
        let marks = [mark].into_iter().chain(std::iter::repeat(&"  "[..mark.width()]));
        let rows = wrap(&self.text, width.saturating_sub(2));
        marks.zip(rows).map(|(mark, row)| Line::styled(format!("{mark}{row}"), style)).collect()
    }
}

/// As many of the hints as fit. The first always stays, and so does help, which leads to the rest.
fn hint_line(mut hints: Vec<Hint<'_>>, width: usize) -> Line<'static> {
    let line_of = |hints: &[Hint<'_>]| -> Line<'static> {
        let spans = hints.iter().flat_map(|Hint { key, label, .. }| {
            [
                Span::styled(SEPARATOR, DIM),
                Span::raw(key.to_string()),
                Span::styled(format!(" {label}"), DIM),
            ]
        });
        spans.skip(1).collect()
    };
    while line_of(&hints).width() > width
        && let Some(last @ 1..) = hints.iter().rposition(|hint| hint.binding != KeyAction::Help)
    {
        hints.remove(last);
    }
    line_of(&hints)
}
