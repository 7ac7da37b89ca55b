//! Where the parts of a review go, and their drawing.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::message::place;
use super::outline::Item;
use super::rows::{Rows, counts, fit_path};
use super::{Focus, Review, colours};
use crate::job::{CommentState, RowState, WorktreeStatus, text};
use crate::protocol::client::Scope;
use crate::view::draw::{DrawContext, SEPARATOR, below, draw_lines, indent, paragraph};
use crate::view::theme::{DIM, Theme};

/// From this width the files are listed beside the changes, which still get 90 columns.
const WIDE: u16 = 120;
const MAX_FILES_WIDTH: u16 = 44;

const READING: &str = "Reading the changes…";
const SHARED: &str = "Uncommitted changes, which may not all be this job's";

#[derive(Clone, Copy)]
pub(super) struct Frame {
    summary: Rect,
    /// Empty where the list is above the changes.
    pub(super) files: Rect,
    /// One row, for the heading of a file that begins above the screen.
    heading: Rect,
    /// Its first column is the cursor's, if the review has the keyboard.
    pub(super) content: Rect,
    has_keyboard: bool,
}

impl Frame {
    fn margin(self) -> u16 {
        self.has_keyboard.into()
    }
}

impl Review {
    pub(in crate::view) fn lay_out(&mut self, area: Rect, has_keyboard: bool) {
        // Files change while nobody looks. An answer that is still on its way is new enough.
        if self.frame.is_none() && self.loaded.is_some() {
            self.reload();
        }
        let is_wide = area.width >= WIDE && self.outline.patch().files.len() > 1;
        let summary_rows = Constraint::Length(1 + u16::from(self.worktree.is_none()));
        let [summary, rest] = Layout::vertical([summary_rows, Constraint::Fill(1)]).areas(area);
        let files_width =
            Constraint::Length(if is_wide { MAX_FILES_WIDTH.min(area.width / 4) } else { 0 });
        let [files, rest] = Layout::horizontal([files_width, Constraint::Fill(1)]).areas(rest);
        let [heading, content] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(rest);
        self.frame =
            Some(Frame { summary, files: below(files, 1), heading, content, has_keyboard });
        if self.outline.has_list() == is_wide {
            self.change_outline(|outline| outline.set_list(!is_wide));
        }
        self.viewport.height = content.height.into();
        self.viewport = self.viewport.fitted(&self.plain_rows());
    }

    pub(in crate::view) fn hide(&mut self) {
        self.frame = None;
    }

    fn rows(&self, theme: Theme) -> Rows<'_> {
        let width =
            self.frame.map_or(0, |frame| frame.content.width.saturating_sub(2 * frame.margin()));
        Rows {
            outline: &self.outline,
            coloured: &self.coloured,
            search: self.search.as_ref(),
            theme,
            width: width.into(),
        }
    }

    /// For measuring, which no theme changes.
    pub(super) fn plain_rows(&self) -> Rows<'_> {
        self.rows(Theme::default())
    }

    /// The parts of the patch that are on the screen and still plain.
    pub(super) fn uncoloured_parts(&self) -> Vec<Range<usize>> {
        let patch = self.outline.patch();
        let items = self.outline.items().iter().skip(self.viewport.top).take(self.viewport.height);
        let parts = items.filter_map(|item| match *item {
            Item::Line(line)
                if patch.lines[line].is_code() && !self.coloured.contains_key(&line) =>
            {
                Some(colours::part_of(patch, line))
            }
            _ => None,
        });
        let mut parts: Vec<_> = parts.collect();
        parts.dedup();
        parts
    }

    pub(in crate::view) fn draw(&self, context: &DrawContext<'_>, buffer: &mut Buffer) {
        let Some(frame) = self.frame else { return };
        let theme = context.theme;
        let summary = indent(frame.summary, frame.margin());
        let scope = match &self.loaded {
            None => {
                return draw_lines([Line::styled(READING, DIM)], summary, buffer);
            }
            Some(Err(why)) => {
                let area = summary.union(indent(frame.content, frame.margin()));
                return draw_lines(
                    paragraph(why, theme.state(RowState::Failed), area),
                    area,
                    buffer,
                );
            }
            Some(Ok(scope)) => *scope,
        };
        let warning = Line::styled(SHARED, theme.state(RowState::NeedsInput));
        draw_lines([self.summary(scope, theme), warning], summary, buffer);
        if let Focus::Files(picker) = &self.focus {
            let area = Rect { y: frame.heading.y, height: frame.content.height + 1, ..summary };
            return picker.draw(context, area, buffer);
        }
        self.draw_files(frame, theme, buffer);
        self.draw_content(frame, theme, buffer);
    }

    fn summary(&self, scope: Scope, theme: Theme) -> Line<'static> {
        if scope == Scope::FirstFiles {
            return Line::styled(READING, DIM);
        }
        let files = &self.outline.patch().files;
        let has_landed =
            self.worktree.as_ref().is_some_and(|it| it.status == WorktreeStatus::Landed);
        let mut line = Line::from(match files.len() {
            0 if has_landed => "All of its change has landed".into(),
            0 if scope == Scope::All => "No change yet".into(),
            0 => "No change".into(),
            count => text::count(count, "file", "files"),
        });
        let (added, removed) =
            (files.iter().map(|file| file.added), files.iter().map(|file| file.removed));
        line.extend(counts(added.sum(), removed.sum(), theme));
        if scope == Scope::SinceReview {
            line.push_span(Span::styled(" since your last review", theme.accent()));
        }
        let waiting = theme.state(RowState::NeedsInput);
        for (state, one, many, style) in [
            (CommentState::Ready, "comment to send", "comments to send", waiting),
            (CommentState::Draft, "draft", "drafts", waiting),
            (CommentState::Sent, "comment sent", "comments sent", DIM),
        ] {
            if let count @ 1.. = self.count_comments(&state) {
                line.extend([
                    Span::styled(SEPARATOR, DIM),
                    Span::styled(text::count(count, one, many), style),
                ]);
            }
        }
        line
    }

    /// The list beside the changes turns a page at a time, so that it holds still.
    pub(super) fn first_listed(&self, frame: Frame) -> usize {
        let current = self.current_file().unwrap_or(0);
        current - current % usize::from(frame.files.height).max(1)
    }

    fn current_file(&self) -> Option<usize> {
        self.file_at_cursor()
            .or_else(|| self.outline.file_of(self.item_at(self.viewport.cursor + 1)?))
    }

    fn draw_files(&self, frame: Frame, theme: Theme, buffer: &mut Buffer) {
        let (area, current) = (indent(frame.files, frame.margin()), self.current_file());
        let files = self.outline.patch().files.iter().enumerate().skip(self.first_listed(frame));
        let lines = files.map(|(index, file)| {
            let counts = counts(file.added, file.removed, theme);
            let room = usize::from(area.width).saturating_sub(counts.iter().map(Span::width).sum());
            let style = match Some(index) == current {
                true => theme.accent().bold(),
                false if self.outline.is_folded(index) => DIM,
                false => Style::new(),
            };
            let path = Span::styled(text::pad(&fit_path(&file.path, room), room), style);
            [path].into_iter().chain(counts).collect()
        });
        draw_lines(lines, area, buffer);
    }

    fn draw_content(&self, frame: Frame, theme: Theme, buffer: &mut Buffer) {
        let (rows, range) = (self.rows(theme), self.range());
        let items = self.outline.items().iter().enumerate().skip(self.viewport.top);
        if let Some(top @ (Item::Line(_) | Item::Comment(_))) = self.item_at(self.viewport.top) {
            let heading = self.outline.file_of(top).map(|file| rows.heading(file));
            draw_lines(heading, indent(frame.heading, frame.margin()), buffer);
        }
        let lines = items.flat_map(|(index, item)| {
            let is_in_range =
                matches!((item, &range), (Item::Line(line), Some(range)) if range.contains(line));
            let mut mark = if index == self.viewport.cursor {
                "❯"
            } else if is_in_range {
                "▌"
            } else {
                " "
            };
            rows.of(*item).into_iter().map(move |mut row| {
                if frame.has_keyboard {
                    let mark = std::mem::replace(&mut mark, if is_in_range { "▌" } else { " " });
                    row.spans.insert(0, Span::styled(mark, theme.accent().bold().not_dim()));
                }
                let is_current = frame.has_keyboard && index == self.viewport.cursor;
                if is_current { row.patch_style(theme.selection()) } else { row }
            })
        });
        draw_lines(lines, frame.content, buffer);
    }

    /// Draws the box that has the keyboard, and returns where the terminal's cursor belongs.
    pub(in crate::view) fn draw_input(
        &self,
        context: &DrawContext<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) -> Option<Position> {
        let (mark, placeholder) = match &self.focus {
            Focus::Changes => {
                let patch = self.outline.patch();
                let place = self
                    .current_file()
                    .map(|file| format!("file {} of {}", file + 1, patch.files.len()));
                draw_lines(place.map(|place| Line::styled(place, DIM)), indent(area, 1), buffer);
                return None;
            }
            Focus::Comment(writing) => {
                ("┃", format!("Comment on {}", place(&writing.comment.anchor)))
            }
            Focus::Search(_) => ("/", "Text in the changes".into()),
            Focus::Files(_) => ("→", "A file's name".into()),
        };
        self.text_box()?.draw_with_mark(mark, &placeholder, context, area, buffer)
    }
}
