//! The rows that each item of a review takes on the screen. Code is wrapped, never cut off.

use std::collections::HashMap;

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::colours::{CHANGED, restyled, shown};
use super::message::place;
use super::outline::{Item, MAX_LISTED, Outline, Placed};
use super::patch::File;
use crate::job::{CommentState, RowState, text};
use crate::view::draw::{SEPARATOR, wrap};
use crate::view::paragraph::StyledText;
use crate::view::theme::{BOLD, DIM, Theme};
use crate::worktree::DiffLine;

/// The code of most files starts in the same column.
const MIN_DIGITS: usize = 3;

/// A comment is cut after this many rows, so that it fits a small window. Its box has all of it.
const MAX_COMMENT_ROWS: usize = 12;

/// How many lines of its quote a comment shows when they are not above it.
const MAX_QUOTED: usize = 2;

pub(super) struct Rows<'a> {
    pub(super) outline: &'a Outline,
    pub(super) coloured: &'a HashMap<usize, StyledText>,
    pub(super) search: Option<&'a Regex>,
    pub(super) theme: Theme,
    pub(super) width: usize,
}

/// Such as " +12 -3".
pub(super) fn counts(added: usize, removed: usize, theme: Theme) -> [Span<'static>; 2] {
    let count = |sign, count, state| {
        Span::styled(
            if count > 0 { format!(" {sign}{count}") } else { String::new() },
            theme.state(state),
        )
    };
    [count('+', added, RowState::Done), count('-', removed, RowState::Failed)]
}

/// A path cut to fit, which keeps its end.
pub(super) fn fit_path(path: &str, columns: usize) -> String {
    let reversed = |text: &str| text.graphemes(true).rev().collect::<String>();
    reversed(&text::fit(&reversed(&shown(path)), columns))
}

/// A file's path, size and notes. The path gets its room first.
pub(super) fn file_line(file: &File, style: Style, theme: Theme, width: usize) -> Line<'static> {
    let counts = counts(file.added, file.removed, theme);
    let room = width.saturating_sub(counts.iter().map(Span::width).sum());
    let mut line = Line::from(Span::styled(fit_path(&file.path, room), style));
    line.extend(counts);
    let notes: String = file.notes.iter().flat_map(|note| [SEPARATOR, note]).collect();
    line.push_span(Span::styled(text::fit(&notes, width.saturating_sub(line.width())), DIM));
    line
}

impl Rows<'_> {
    /// There is always at least one.
    pub(super) fn of(&self, item: Item) -> Vec<Line<'static>> {
        let patch = self.outline.patch();
        match item {
            Item::Entry(file) => {
                vec![file_line(&patch.files[file], Style::new(), self.theme, self.width)]
            }
            Item::More => {
                vec![Line::styled(format!("and {} more", patch.files.len() - MAX_LISTED), DIM)]
            }
            Item::Gap => vec![Line::default()],
            Item::File(file) => vec![self.heading(file)],
            Item::Line(line) if patch.lines[line].is_code() => self.code(line),
            Item::Line(line) => {
                let style = if patch.lines[line].kind == DiffLine::Hunk {
                    self.theme.accent().dim()
                } else {
                    DIM
                };
                vec![Line::styled(text::fit(&shown(patch.raw(line)), self.width), style)]
            }
            Item::Comment(id) => self
                .outline
                .comment(id)
                .map_or(vec![Line::default()], |placed| self.comment(placed)),
        }
    }

    pub(super) fn heading(&self, index: usize) -> Line<'static> {
        let file = &self.outline.patch().files[index];
        let mark = match (file.lines.is_empty(), self.outline.is_folded(index)) {
            (true, _) => "· ",
            (false, true) => "▸ ",
            (false, false) => "▾ ",
        };
        let mut line = file_line(file, BOLD, self.theme, self.width.saturating_sub(mark.width()));
        line.spans.insert(0, Span::styled(mark, self.theme.accent()));
        let rule = "─".repeat(self.width.saturating_sub(line.width() + 1));
        line.push_span(Span::styled(format!(" {rule}"), DIM));
        line
    }

    fn code(&self, index: usize) -> Vec<Line<'static>> {
        let patch = self.outline.patch();
        let line = &patch.lines[index];
        let plain = || StyledText::new(&shown(patch.code(index)), Style::new());
        let mut code = self.coloured.get(&index).cloned().unwrap_or_else(plain);
        if let Some(search) = self.search {
            let found = search.find_iter(code.as_str()).map(|found| found.range());
            code = restyled(&code, found, Modifier::REVERSED);
        }
        let (sign, tint) = match line.kind {
            DiffLine::Added => ('+', self.theme.state(RowState::Done)),
            DiffLine::Removed => ('-', self.theme.state(RowState::Failed)),
            _ => (' ', DIM),
        };
        let shades = self.theme.change_shades(sign == '+').filter(|_| sign != ' ');
        let background = shades.map_or(Style::new(), |[line, _]| Style::new().bg(line));
        let style_of = |style: Style| {
            let is_changed = style.add_modifier.contains(CHANGED);
            match shades {
                Some([_, word]) if is_changed => style.bg(word).fg(Color::Reset),
                Some(_) => background.patch(style),
                None if sign == ' ' => style,
                // Without shades, the colour of the text has to say what became of the line.
                None if is_changed => style.patch(tint).underlined(),
                None if sign == '-' || style.fg.is_none_or(|fg| fg == Color::Reset) => {
                    style.patch(tint)
                }
                None => style,
            }
        };
        let digits = patch.files[patch.file_of(index)].digits.max(MIN_DIGITS);
        let room = self.width.saturating_sub(digits + 3).max(2);
        let mut number = line.number.to_string();
        let rows = hard_wrap(code.as_str(), room).into_iter().map(|range| {
            let spare = room.saturating_sub(code.as_str()[range.clone()].width());
            let gutter = format!("{:>digits$} {sign} ", std::mem::take(&mut number));
            let spans = code
                .spans(range)
                .map(|span| Span::styled(span.content.into_owned(), style_of(span.style)));
            let mut row = self.theme.adapt(spans.collect());
            row.spans.insert(0, Span::styled(gutter, tint));
            row.push_span(Span::styled(" ".repeat(spare), background));
            row
        });
        rows.collect()
    }

    fn comment(&self, Placed { comment, lines }: &Placed) -> Vec<Line<'static>> {
        let waiting = self.theme.state(RowState::NeedsInput);
        let (state, tint) = match &comment.state {
            CommentState::Draft => ("draft".into(), waiting),
            CommentState::Ready => ("to send".into(), waiting),
            CommentState::Sent => ("sent ✓".into(), DIM),
            CommentState::By(author) => {
                (format!("{} on the pull request", text::line(author)), self.theme.accent())
            }
        };
        let anchor = &comment.anchor;
        let is_adrift = lines.is_none() && !anchor.quote.is_empty();
        let note = if is_adrift { " · not in these changes" } else { "" };
        let margin = " ".repeat(MIN_DIGITS + 1) + "┃ ";
        let room = self.width.saturating_sub(margin.width());
        let title = text::fit(&format!("{state}{note}{SEPARATOR}{}", place(anchor)), room);
        let mut rows = vec![Span::styled(title, tint)];
        let quoted = anchor.quote.iter().take(if is_adrift { MAX_QUOTED } else { 0 });
        rows.extend(quoted.map(|line| Span::styled(text::fit(&shown(line), room), DIM)));
        let style = if comment.state == CommentState::Sent { DIM } else { Style::new() };
        let mut body = wrap(&comment.text, room);
        if body.len() > MAX_COMMENT_ROWS {
            let hidden = body.split_off(MAX_COMMENT_ROWS - 1).len();
            body.push(format!("… and {hidden} more lines"));
        }
        rows.extend(body.into_iter().map(|row| Span::styled(row, style)));
        rows.into_iter()
            .map(|row| Line::from(vec![Span::styled(margin.clone(), tint), row]))
            .collect()
    }
}

/// The part of a line that each row shows.
fn hard_wrap(line: &str, width: usize) -> Vec<std::ops::Range<usize>> {
    let (mut rows, mut start, mut used) = (Vec::new(), 0, 0);
    for (at, grapheme) in line.grapheme_indices(true) {
        if used + grapheme.width() > width {
            rows.push(start..at);
            start = at;
            used = 0;
        }
        used += grapheme.width();
    }
    rows.push(start..line.len());
    rows
}
