//! The peek: one job's conversation, screen or diff, each in a tab.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::actions::Direction;
use super::conversation::{
    message_lines, option_lines, short_option_lines, status_lines, unseen_summary,
};
use super::draw::{DrawContext, below, draw_lines};
use super::event::ViewEffect;
use super::job_row::title;
use super::preview::Preview;
use super::theme::{BOLD, DIM, Theme};
use crate::job::{JobId, ReplyView, Row, RowState, text};
use crate::protocol::client::Detail;
use crate::worktree::DiffLine;

/// A lower peek keeps only its title above the content, which leaves more rows for a dialog.
const MIN_HEIGHT_FOR_TABS: u16 = 12;

/// The lines of a job's diff, or why it could not be made.
pub(super) type Diff = Result<Vec<PatchLine>, String>;

pub(super) struct PatchLine {
    pub kind: DiffLine,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tab {
    Conversation,
    Screen,
    Diff,
}

impl Tab {
    fn all_of(row: &Row) -> &'static [Self] {
        if row.worktree.is_some() {
            &[Self::Conversation, Self::Screen, Self::Diff]
        } else {
            &[Self::Conversation, Self::Screen]
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Conversation => "Conversation",
            Self::Screen => "Screen",
            Self::Diff => "Diff",
        }
    }
}

/// What the messages were wrapped for.
#[derive(Clone, Copy, PartialEq, Eq)]
struct WrappedFor {
    width: u16,
    theme: Theme,
}

/// The dialog on show, and how many rows too tall it is.
#[derive(PartialEq, Eq)]
struct ShownDialog {
    id: String,
    overflow: usize,
}

pub(super) struct Peek {
    job: JobId,
    tab: Tab,
    /// Rows from the end of the conversation, or from the start of the diff.
    scroll: usize,
    detail: Option<Box<Detail>>,
    /// What happened between the user's last look and this one.
    unseen_summary: Option<String>,
    diff: Option<Diff>,
    /// Kept between frames, because wrapping a long conversation is slow.
    message_lines: Vec<Line<'static>>,
    /// `None` when the messages must be wrapped again.
    wrapped_for: Option<WrappedFor>,
    status_lines: Vec<Line<'static>>,
    /// A dialog's options, which stay below whatever scrolls.
    option_lines: Vec<Line<'static>>,
    shown_dialog: Option<ShownDialog>,
}

impl Peek {
    pub(super) fn new(row: &Row) -> Self {
        // A command has no conversation: what it asks is on its screen.
        let tab = if row.is_command { Tab::Screen } else { Tab::Conversation };
        Self {
            job: row.id,
            tab,
            scroll: 0,
            detail: None,
            unseen_summary: None,
            diff: None,
            message_lines: Vec::new(),
            wrapped_for: None,
            status_lines: Vec::new(),
            option_lines: Vec::new(),
            shown_dialog: None,
        }
    }

    pub(super) fn job(&self) -> JobId {
        self.job
    }

    pub(super) fn shows_screen(&self) -> bool {
        self.tab == Tab::Screen
    }

    /// Whether the end of the conversation, or of a dialog, is out of view.
    pub(super) fn has_more_below(&self) -> bool {
        self.tab == Tab::Conversation && self.scroll > 0
    }

    /// The reply that would be taken back.
    pub(super) fn last_pending_reply(&self) -> Option<&ReplyView> {
        self.detail.as_ref()?.replies.iter().rfind(|reply| reply.is_pending())
    }

    pub(super) fn set_detail(&mut self, detail: Box<Detail>) {
        // Opening the peek marks the events as seen, so only the first detail has them.
        if self.detail.is_none() {
            self.unseen_summary = unseen_summary(&detail.unseen);
        }
        if self.detail.as_ref().is_none_or(|old| old.messages != detail.messages) {
            self.wrapped_for = None;
        }
        self.detail = Some(detail);
    }

    pub(super) fn set_diff(&mut self, diff: Diff) {
        self.diff = Some(diff);
    }

    /// A diff on show is loaded again when its job has finished working.
    pub(super) fn on_row_changed(&self, row: &Row) -> Option<ViewEffect> {
        (self.tab == Tab::Diff && row.settled).then_some(ViewEffect::LoadDiff(self.job))
    }

    pub(super) fn turn_tab(&mut self, row: &Row, direction: Direction) -> Option<ViewEffect> {
        let tabs = Tab::all_of(row);
        let index = tabs.iter().position(|tab| *tab == self.tab).unwrap_or(0) as isize;
        self.tab = tabs[(index + direction.sign()).rem_euclid(tabs.len() as isize) as usize];
        self.scroll = 0;
        (self.tab == Tab::Diff).then_some(ViewEffect::LoadDiff(self.job))
    }

    /// Scrolls down by this many lines, or up if it is negative.
    pub(super) fn scroll(&mut self, lines: isize) {
        let change = if self.tab == Tab::Diff { lines } else { -lines };
        self.scroll = self.scroll.saturating_add_signed(change);
    }

    /// Wraps whatever has changed, and keeps the scroll within it.
    pub(super) fn lay_out(&mut self, row: &Row, area: Rect, theme: Theme) {
        let content = self.content_area(area);
        let width = usize::from(content.width);
        let detail = self.detail.as_deref();
        let wanted = Some(WrappedFor { width: content.width, theme });
        if self.wrapped_for != wanted {
            self.message_lines =
                detail.map(|detail| message_lines(detail, width, theme)).unwrap_or_default();
            self.wrapped_for = wanted;
        }
        self.status_lines = status_lines(row, detail, width, theme);
        let options = row
            .dialog
            .as_ref()
            .filter(|_| self.tab == Tab::Conversation)
            .map_or(&[][..], |dialog| &dialog.options);
        let max_rows = usize::from(content.height) * 2 / 3;
        self.option_lines = option_lines(options, width, theme);
        if self.option_lines.len() > max_rows {
            self.status_lines.append(&mut self.option_lines);
            self.option_lines = short_option_lines(options, width, max_rows, theme);
        }
        let height = usize::from(content.height).saturating_sub(self.option_lines.len());

        // A dialog that is too tall opens at its question, and not at its last options.
        let overflow = self.status_lines.len().saturating_sub(height);
        let dialog = row.dialog.as_ref().filter(|_| self.tab == Tab::Conversation);
        let dialog = dialog.map(|dialog| ShownDialog { id: dialog.id.clone(), overflow });
        if self.shown_dialog != dialog {
            self.scroll = if dialog.is_some() { overflow } else { 0 };
            self.shown_dialog = dialog;
        }
        let length = match (self.tab, &self.diff) {
            (Tab::Conversation, _) => self.conversation_length(),
            (Tab::Diff, Some(Ok(diff))) => diff.len(),
            _ => 0,
        };
        self.scroll = self.scroll.min(length.saturating_sub(height));
    }

    /// What is left below the title, the tabs, the summary and the row that says "more".
    fn content_area(&self, area: Rect) -> Rect {
        if area.height < MIN_HEIGHT_FOR_TABS {
            below(area, 1)
        } else {
            below(area, 3 + u16::from(self.unseen_summary.is_some()))
        }
    }

    fn conversation_length(&self) -> usize {
        self.message_lines.len() + self.status_lines.len()
    }

    pub(super) fn draw(
        &self,
        row: &Row,
        preview: &Preview,
        context: &DrawContext<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let content = self.content_area(area);
        let height = usize::from(content.height).saturating_sub(self.option_lines.len());
        let rows_above = self.conversation_length().saturating_sub(height + self.scroll);
        let mut heading = vec![title(row, context, area.width.into())];
        if area.height >= MIN_HEIGHT_FOR_TABS {
            heading.push(self.tab_bar(row, context.theme));
            if let Some(summary) = &self.unseen_summary {
                heading.push(Line::styled(text::fit(summary, area.width.into()), DIM.italic()));
            }
            if self.tab == Tab::Conversation && rows_above > 0 {
                heading.push(Line::styled("↑ more", DIM));
            }
        }
        draw_lines(heading, area, buffer);
        match self.tab {
            Tab::Conversation => {
                let lines = self.message_lines.iter().chain(&self.status_lines);
                draw_lines(
                    lines.skip(rows_above).take(height).chain(&self.option_lines).cloned(),
                    content,
                    buffer,
                );
            }
            Tab::Screen => self.draw_screen(row, preview, content, buffer),
            Tab::Diff => self.draw_diff(context.theme, content, buffer),
        }
    }

    fn tab_bar(&self, row: &Row, theme: Theme) -> Line<'static> {
        let spans = Tab::all_of(row).iter().flat_map(|tab| {
            let style = if *tab == self.tab { theme.accent().underlined() } else { DIM };
            [Span::styled(tab.label(), style), Span::raw("  ")]
        });
        spans.collect()
    }

    fn draw_screen(&self, row: &Row, preview: &Preview, area: Rect, buffer: &mut Buffer) {
        // A dialog is on the screen already.
        let status = if row.dialog.is_some() { &[][..] } else { &self.status_lines };
        let height = area.height - status.len().min(usize::from(area.height / 2)) as u16;
        preview.draw_screen(self.job, Rect { height, ..area }, buffer);
        draw_lines(status.iter().cloned(), below(area, height), buffer);
    }

    fn draw_diff(&self, theme: Theme, area: Rect, buffer: &mut Buffer) {
        let style_of = |kind: &DiffLine| match kind {
            DiffLine::Header => BOLD,
            DiffLine::Hunk => theme.accent(),
            DiffLine::Added => theme.state(RowState::Done),
            DiffLine::Removed => theme.state(RowState::Failed),
            DiffLine::Context => Style::new(),
        };
        match &self.diff {
            None => {}
            Some(Err(why)) => draw_lines(
                [Line::styled(why.as_str(), theme.state(RowState::Failed))],
                area,
                buffer,
            ),
            Some(Ok(diff)) if diff.is_empty() => {
                draw_lines([Line::styled("No change yet", DIM)], area, buffer)
            }
            Some(Ok(diff)) => {
                let lines = diff.iter().skip(self.scroll);
                draw_lines(
                    lines.map(|line| Line::styled(line.text.as_str(), style_of(&line.kind))),
                    area,
                    buffer,
                );
            }
        }
    }
}
