//! The pane: one job's conversation, screen or changes, each in a tab. It shows the selected job
//! beside the list, and a peek gives it the keyboard.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::actions::Direction;
use super::check_tab::{CheckTab, has_steps};
use super::conversation::{LoadedPeek, Passage};
use super::draw::{DrawContext, below, draw_lines};
use super::job_row::title;
use super::paragraph::Paragraph;
use super::preview::Preview;
use super::reader::Reader;
use super::status::{Status, short_option_lines, unseen_summary, whole_options};
use super::syntax::ColouredCode;
use super::theme::{DIM, Theme};
use crate::job::{JobId, ReplyView, Row, text};
use crate::protocol::client::{Peek, Stretch};

/// A lower pane keeps only its title above the content, which leaves more rows for a dialog.
const MIN_HEIGHT_FOR_TABS: u16 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tab {
    Conversation,
    Screen,
    /// A review draws its content.
    Changes,
    Check,
}

impl Tab {
    fn all_of(row: &Row) -> &'static [Self] {
        if row.worktree.as_ref().is_some_and(has_steps) {
            &[Self::Conversation, Self::Changes, Self::Check, Self::Screen]
        } else if row.worktree.is_some() {
            &[Self::Conversation, Self::Changes, Self::Screen]
        } else if row.is_command {
            &[Self::Conversation, Self::Screen]
        } else {
            &[Self::Conversation, Self::Screen, Self::Changes]
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Conversation => "Conversation",
            Self::Screen => "Screen",
            Self::Changes => "Changes",
            Self::Check => "Check",
        }
    }
}

/// A dialog's options, which stay below whatever scrolls.
enum DialogOptions {
    Whole(Vec<Paragraph>),
    /// Cut to fit. The whole ones are then in what scrolls.
    Short(Vec<Line<'static>>),
}

impl DialogOptions {
    fn rows(&self, width: usize) -> Vec<Line<'_>> {
        match self {
            Self::Whole(paragraphs) => {
                paragraphs.iter().flat_map(|paragraph| paragraph.rows(width)).collect()
            }
            Self::Short(lines) => lines.clone(),
        }
    }
}

pub(super) struct Pane {
    job: JobId,
    tab: Tab,
    peek: Option<Peek>,
    /// What the dialog in `peek` asks to do.
    subject: Option<Arc<[Paragraph]>>,
    /// The search whose match was left for a reply, and is not opened at again.
    left_search: Option<String>,
    /// What happened between the user's last peek and this one.
    unseen_summary: Option<String>,
    reader: Reader,
    options: DialogOptions,
    check: CheckTab,
    /// The id of the dialog on show.
    dialog: Option<String>,
}

impl Pane {
    pub(super) fn new(row: &Row) -> Self {
        // A command has no conversation: what it asks is on its screen.
        let tab = if row.is_command { Tab::Screen } else { Tab::Conversation };
        Self {
            job: row.id,
            tab,
            peek: None,
            subject: None,
            left_search: None,
            unseen_summary: None,
            reader: Reader::default(),
            options: DialogOptions::Whole(Vec::new()),
            dialog: None,
            check: CheckTab::default(),
        }
    }

    pub(super) fn job(&self) -> JobId {
        self.job
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.peek.is_some()
    }

    pub(super) fn shows_screen(&self) -> bool {
        self.tab == Tab::Screen
    }

    pub(super) fn shows_changes(&self) -> bool {
        self.tab == Tab::Changes
    }

    pub(super) fn shows_check(&self) -> bool {
        self.tab == Tab::Check
    }

    pub(super) fn show_check(&mut self) {
        self.tab = Tab::Check;
    }

    pub(super) fn set_check_output(&mut self, output: Vec<String>) {
        self.check.set_output(output);
    }

    /// Whether the end of the conversation, or of a dialog, is out of view.
    pub(super) fn has_more_below(&self) -> bool {
        self.tab == Tab::Conversation && self.reader.has_more_below()
    }

    /// The reply that would be taken back.
    pub(super) fn last_pending_reply(&self) -> Option<&ReplyView> {
        self.peek.as_ref()?.unsent.iter().rfind(|reply| reply.is_pending())
    }

    /// The page to ask for next. A dialog comes before the match of the search in force.
    pub(super) fn wanted(&self, search: &str) -> Stretch {
        let is_left = self.dialog.is_some() || self.left_search.as_deref() == Some(search);
        self.reader.wanted(if is_left { "" } else { search })
    }

    /// Whether the user has scrolled near to a page that is not loaded.
    pub(super) fn needs_page(&self) -> bool {
        self.tab == Tab::Conversation && self.reader.needs_page()
    }

    pub(super) fn set_peek(&mut self, loaded: LoadedPeek, is_peeking: bool) {
        let LoadedPeek { peek, asked, passage, found, subject } = loaded;
        // A peek marks the events as seen, so only its first answer has them.
        if peek.row.dialog.is_some() {
            // The dialog is what is new, and it needs the room.
            self.unseen_summary = None;
        } else if self.peek.is_none() || !is_peeking {
            self.unseen_summary = unseen_summary(&peek.unseen);
        }
        self.reader.add(asked, passage, found);
        self.subject = subject;
        self.peek = Some(peek);
    }

    /// The latest page whose code is still plain.
    pub(super) fn uncoloured(&self) -> Option<&Arc<Passage>> {
        self.reader.uncoloured()
    }

    pub(super) fn set_colours(&mut self, of: &Arc<Passage>, coloured: ColouredCode) {
        self.reader.set_colours(of, coloured);
    }

    /// Goes back to following the conversation, so that the reply and its answer are seen.
    pub(super) fn on_reply_sent(&mut self, search: String) {
        self.unseen_summary = None;
        self.left_search = Some(search);
        self.reader.rewind();
    }

    pub(super) fn turn_tab(&mut self, row: &Row, direction: Direction) {
        let tabs = Tab::all_of(row);
        let index = tabs.iter().position(|tab| *tab == self.tab).unwrap_or(0) as isize;
        self.tab = tabs[(index + direction.sign()).rem_euclid(tabs.len() as isize) as usize];
    }

    /// Scrolls down by this many lines, or up if it is negative.
    pub(super) fn scroll(&mut self, lines: isize) {
        match self.tab {
            Tab::Conversation => self.reader.scroll(lines),
            Tab::Check => self.check.scroll(lines),
            Tab::Screen | Tab::Changes => {}
        }
    }

    /// Fits the content to the area, and keeps the scroll within it.
    pub(super) fn lay_out(&mut self, row: &Row, area: Rect, theme: Theme) {
        let content = self.content_area(area);
        let width = usize::from(content.width);
        let height = usize::from(content.height);
        self.check.lay_out(height);
        let dialog = row.dialog.as_ref().map(|dialog| dialog.id.clone());
        // A new dialog must be seen before it is answered, and a result can lapse under its tab.
        let is_asked = dialog.is_some() && dialog != self.dialog;
        if self.shows_check() && (is_asked || !Tab::all_of(row).contains(&self.tab)) {
            self.tab = Tab::Conversation;
        }
        if self.dialog != dialog {
            self.dialog = dialog;
            self.reader.rewind();
        }
        let is_current = self.peek.as_ref().is_some_and(|peek| peek.row.dialog == row.dialog);
        let subject = self.subject.clone().filter(|_| is_current);
        // What is to be approved needs more of the room than its options do.
        let max_option_rows = if subject.is_some() { height / 3 } else { height * 2 / 3 };
        let mut status = Status::new(row, self.peek.as_ref(), subject, theme);
        let options = row.dialog.as_ref().map_or(&[][..], |dialog| &dialog.options);
        self.options = DialogOptions::Whole(whole_options(options, theme));
        if self.options.rows(width).len() > max_option_rows {
            status.extend(whole_options(options, theme));
            self.options =
                DialogOptions::Short(short_option_lines(options, width, max_option_rows, theme));
        }
        let reader_height = height.saturating_sub(self.options.rows(width).len());
        self.reader.lay_out(status, width, reader_height);
    }

    /// What is left below the title, the tabs, the summary and the row that says "more".
    pub(super) fn content_area(&self, area: Rect) -> Rect {
        if area.height < MIN_HEIGHT_FOR_TABS {
            below(area, 1)
        } else {
            below(area, 3 + u16::from(self.unseen_summary.is_some()))
        }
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
        let mut heading = vec![title(row, context, area.width.into())];
        if area.height >= MIN_HEIGHT_FOR_TABS {
            heading.push(self.tab_bar(row, context.theme));
            if let Some(summary) = &self.unseen_summary {
                heading.push(Line::styled(text::fit(summary, area.width.into()), DIM.italic()));
            }
            if self.tab == Tab::Conversation {
                heading.push(self.more_line());
            }
        }
        draw_lines(heading, area, buffer);
        match self.tab {
            Tab::Conversation => self.draw_conversation(context.theme, content, buffer),
            Tab::Screen => self.draw_screen(row, preview, content, buffer),
            Tab::Check => self.check.draw(row, context, content, buffer),
            Tab::Changes => {}
        }
    }

    fn more_line(&self) -> Line<'static> {
        let text = match (self.reader.has_more_above(), self.reader.has_more_below()) {
            (true, true) => "↑↓ more",
            (true, false) => "↑ more",
            (false, true) => "↓ more",
            (false, false) => "",
        };
        Line::styled(text, DIM)
    }

    fn draw_conversation(&self, theme: Theme, area: Rect, buffer: &mut Buffer) {
        if self.reader.is_empty() && self.peek.is_some() {
            return draw_lines([Line::styled("No message yet", DIM)], area, buffer);
        }
        let rows = self.reader.visible_rows().map(|row| theme.adapt(row));
        draw_lines(rows.chain(self.options.rows(area.width.into())), area, buffer);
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
        let status = if row.dialog.is_some() { Vec::new() } else { self.reader.status_rows() };
        let height = area.height - status.len().min(usize::from(area.height / 2)) as u16;
        preview.draw_screen(self.job, Rect { height, ..area }, buffer);
        draw_lines(status, below(area, height), buffer);
    }
}
