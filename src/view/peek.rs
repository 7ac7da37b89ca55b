//! The peek: a job's conversation, dialog and unsent replies, its screen, or its diff.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme::{BOLD, DIM, Theme};
use crate::job::{
    ConversationMessage, Event, EventKind, JobId, ReplyView, Role, Row, RowState, WaitReason, text,
};
use crate::protocol::client::Detail;
use crate::worktree::DiffLine;

/// How much of the user's own long message is shown: they know what they wrote.
const OWN_LINES: usize = 6;

/// More of a diff than anyone pages through. `roost diff` has the rest.
pub const DIFF_LINES: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Conversation,
    Screen,
    Diff,
}

pub struct Peek {
    pub job: JobId,
    pub tab: Tab,
    /// Rows from the end of the conversation, or from the start of the diff.
    pub scroll: usize,
    detail: Option<Box<Detail>>,
    /// What happened between the user's last look and this one.
    pub away: Option<String>,
    pub diff: Option<Result<Vec<(DiffLine, String)>, String>>,
    /// The conversation, wrapped, and the width and theme that it is for.
    past: (Option<(u16, Theme)>, Vec<Line<'static>>),
    /// What is asked and owed now, which follows it.
    present: Vec<Line<'static>>,
    /// The id of the dialog that was last scrolled to, and how far that was.
    dialog: Option<(String, usize)>,
}

pub fn tabs(row: &Row) -> Vec<Tab> {
    let diff = row.worktree.as_ref().map(|_| Tab::Diff);
    [Tab::Conversation, Tab::Screen].into_iter().chain(diff).collect()
}

/// Breaks text into rows of at most `width` columns, at spaces where it can.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let (width, mut rows) = (width.max(2), Vec::new());
    for line in text::plain(text).trim_end().split('\n') {
        let (mut row, mut used) = (String::new(), 0);
        for word in line.split_inclusive(' ') {
            let long = word.trim_end().width() > width;
            for piece in if long { word.graphemes(true).collect() } else { vec![word] } {
                if used + piece.trim_end().width() > width && used > 0 && piece != " " {
                    rows.push(std::mem::take(&mut row));
                    used = 0;
                }
                row.push_str(piece);
                used += piece.width();
            }
        }
        rows.push(row);
    }
    rows
}

/// Wrapped text with a mark before its first row, and the rest indented as far.
fn block(
    mark: Span<'static>,
    text: &str,
    style: Style,
    width: usize,
    most: usize,
) -> Vec<Line<'static>> {
    let indent = mark.width();
    let text =
        &text[..text.floor_char_boundary(most.saturating_add(1).saturating_mul(4 * width.max(1)))];
    let mut rows = wrap(text, width.saturating_sub(indent));
    if rows.len() > most {
        rows.splice(most.., ["…".into()]);
    }
    let marks = [mark].into_iter().chain(std::iter::repeat(Span::raw(" ".repeat(indent))));
    marks.zip(rows).map(|(mark, row)| Line::from(vec![mark, Span::styled(row, style)])).collect()
}

fn away(unseen: &[Event]) -> Option<String> {
    let count =
        |kinds: &[EventKind]| unseen.iter().filter(|event| kinds.contains(&event.kind)).count();
    let parts = [
        (count(&[EventKind::Done]), "turn finished", "turns finished"),
        (count(&[EventKind::Failed, EventKind::ReviveFailed]), "failure", "failures"),
        (count(&[EventKind::Question]), "question", "questions"),
        (count(&[EventKind::Restarted]), "restart", "restarts"),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter(|part| part.0 > 0)
        .map(|(n, one, many)| text::count(*n, one, many))
        .collect();
    (!parts.is_empty()).then(|| format!("While you were away: {}", parts.join(", ")))
}

impl Peek {
    pub fn new(row: &Row) -> Self {
        // A command has no conversation: what it asks is on its screen.
        let tab = if row.is_command { Tab::Screen } else { Tab::Conversation };
        let (past, present, dialog) = Default::default();
        Self {
            job: row.id,
            tab,
            scroll: 0,
            detail: None,
            away: None,
            diff: None,
            past,
            present,
            dialog,
        }
    }

    pub fn set_detail(&mut self, detail: Box<Detail>) {
        if self.detail.is_none() {
            self.away = away(&detail.unseen);
        }
        if self.detail.as_ref().is_none_or(|old| old.messages != detail.messages) {
            self.past.0 = None;
        }
        self.detail = Some(detail);
    }

    /// The replies that have not arrived: in the outbox, or cancelled since the last that did.
    pub fn unsent(&self) -> Vec<&ReplyView> {
        let replies = self.detail.as_ref().map_or(&[][..], |detail| &detail.replies);
        let last_delivered = replies.iter().rposition(ReplyView::is_delivered);
        let shown =
            |(at, reply): &(usize, &ReplyView)| reply.is_pending() || Some(*at) > last_delivered;
        replies.iter().enumerate().filter(shown).map(|(_, reply)| reply).collect()
    }

    /// Wraps whatever has changed, and keeps the scroll within it.
    pub fn lay_out(&mut self, row: &Row, (width, height): (u16, u16), theme: Theme) {
        if self.past.0 != Some((width, theme)) {
            self.past = (Some((width, theme)), self.conversation(width.into(), theme));
        }
        self.present = self.situation(row, width.into(), theme);
        // A dialog too tall to fit opens at its question, and not at its last and widest options.
        let shown = row.dialog.as_ref().filter(|_| self.tab == Tab::Conversation);
        let overflow = self.present.len().saturating_sub(height.into());
        let dialog = shown.map(|dialog| (dialog.id.clone(), overflow));
        if self.dialog != dialog {
            self.scroll = shown.map_or(0, |_| overflow);
            self.dialog = dialog;
        }
        let length = match (self.tab, &self.diff) {
            (Tab::Conversation, _) => self.past.1.len() + self.present.len(),
            (Tab::Diff, Some(Ok(diff))) => diff.len(),
            _ => 0,
        };
        self.scroll = self.scroll.min(length.saturating_sub(height.into()));
    }

    /// The rows of the conversation tab that are in view, and whether more lie above.
    pub fn window(&self, height: usize) -> (Vec<Line<'static>>, bool) {
        let start = (self.past.1.len() + self.present.len()).saturating_sub(height + self.scroll);
        (
            self.past.1.iter().chain(&self.present).skip(start).take(height).cloned().collect(),
            start > 0,
        )
    }

    /// Whether the end of the conversation, or of a dialog, is out of view.
    pub fn has_more_below(&self) -> bool {
        self.tab == Tab::Conversation && self.scroll > 0
    }

    /// What is asked and owed now.
    pub fn present(&self) -> &[Line<'static>] {
        &self.present
    }

    fn conversation(&self, width: usize, theme: Theme) -> Vec<Line<'static>> {
        let Some(Detail { messages, answer, .. }) = self.detail.as_deref() else {
            return Vec::new();
        };
        let last_answer = messages.iter().rposition(|message| message.role == Role::Agent);
        let blocks = messages.iter().enumerate().map(
            |(index, ConversationMessage { role, text })| match role {
                Role::User => {
                    block(Span::styled("› ", theme.accent()), text, DIM, width, OWN_LINES)
                }
                Role::Agent => {
                    let whole = answer.as_ref().filter(|_| Some(index) == last_answer);
                    block(Span::raw(""), whole.unwrap_or(text), Style::new(), width, usize::MAX)
                }
            },
        );
        blocks.flat_map(|block| block.into_iter().chain([Line::default()])).collect()
    }

    fn situation(&self, row: &Row, width: usize, theme: Theme) -> Vec<Line<'static>> {
        let (tint, mut lines) = (theme.state(row.state), Vec::new());
        let mut add = |mark: String, mark_style, text: &str, style, most| {
            lines.extend(block(Span::styled(mark, mark_style), text, style, width, most));
        };
        let in_answer = self.detail.as_ref().is_some_and(|detail| detail.answer.is_some())
            && !row.draft
            && row.problem.is_none()
            && row.resumable;
        match (&row.dialog, row.state) {
            (Some(dialog), _) => {
                add("? ".into(), tint, &dialog.question, tint.bold(), usize::MAX);
                let body = dialog.body.iter().filter(|line| !dialog.question.contains(*line));
                body.for_each(|line| add("  ".into(), DIM, line, DIM, usize::MAX));
                for (number, option) in (1..).zip(&dialog.options) {
                    add(format!("  {number} "), tint.bold(), option, Style::new(), usize::MAX);
                }
            }
            (None, RowState::NeedsInput) if !in_answer => {
                add("? ".into(), tint, row.text(), tint.bold(), usize::MAX)
            }
            (None, RowState::Failed | RowState::Stopped | RowState::Working)
                if !row.summary.is_empty() =>
            {
                add(format!("{} ", row.icon()), tint, &row.summary, tint, OWN_LINES);
            }
            _ => {}
        }
        for reply in self.unsent() {
            add(
                format!("› {} · ", reply.status),
                BOLD.patch(theme.accent()),
                &reply.text,
                Style::new(),
                3,
            );
        }
        if let Some(reason) = row.wait_reason.map(WaitReason::description) {
            add("  ".into(), DIM, &format!("waiting for {reason}"), DIM, 2);
        }
        lines
    }
}
