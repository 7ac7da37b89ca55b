//! Styled text that does not depend on a width, and its wrapping.
//!
//! A paragraph is never longer than [`MAX_BYTES`], so wrapping those on the screen takes the same
//! time however long the conversation is.

use std::ops::Range;
use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme::DIM;
use crate::job::text;

/// Longer than a paragraph of prose, and wrapped in a small part of a frame.
const MAX_BYTES: usize = 3000;

const CELL_BORDER: &str = " │ ";
const BORDER_CROSSING: &str = "─┼─";

/// One line of harmless text, in runs of one style each.
#[derive(Clone, Debug, Default)]
pub(super) struct StyledText {
    text: String,
    /// Where each run ends.
    runs: Vec<(usize, Style)>,
}

impl StyledText {
    pub(super) fn new(text: &str, style: Style) -> Self {
        let mut styled = Self::default();
        styled.push(text, style);
        styled
    }

    pub(super) fn push(&mut self, text: &str, style: Style) {
        self.text.push_str(&text::plain(text).replace('\n', " "));
        match self.runs.last_mut() {
            Some((end, last)) if *last == style => *end = self.text.len(),
            _ => self.runs.push((self.text.len(), style)),
        }
    }

    pub(super) fn as_str(&self) -> &str {
        &self.text
    }

    pub(super) fn spans(&self, range: Range<usize>) -> impl Iterator<Item = Span<'_>> {
        let first = self.runs.partition_point(|(end, _)| *end <= range.start);
        let mut start = range.start;
        self.runs[first..].iter().map_while(move |&(end, style)| {
            let part = start..end.min(range.end);
            start = end;
            (part.start < range.end).then(|| Span::styled(&self.text[part], style))
        })
    }

    /// Cuts it into pieces of at most [`MAX_BYTES`], at spaces where it can.
    fn pieces(self) -> Vec<Self> {
        if self.text.len() <= MAX_BYTES {
            return vec![self];
        }
        let mut pieces = Vec::new();
        let mut start = 0;
        while start < self.text.len() {
            let rest = &self.text[start..];
            let most = rest.floor_char_boundary(MAX_BYTES);
            let space = rest[..most].rfind(' ').filter(|_| most < rest.len());
            let end = start + space.map_or(most, |at| at + 1);
            let mut piece = Self::default();
            self.spans(start..end).for_each(|span| piece.push(&span.content, span.style));
            pieces.push(piece);
            start = end;
        }
        pieces
    }

    /// The part that each row shows. There is always at least one row.
    fn wrap(&self, width: usize) -> Vec<Range<usize>> {
        let mut rows = Vec::new();
        let mut row = 0..0;
        let mut used = 0;
        for word in self.text.split_inclusive(' ') {
            let is_long = word.trim_end().width() > width;
            for piece in if is_long { word.graphemes(true).collect() } else { vec![word] } {
                if used > 0 && piece != " " && used + piece.trim_end().width() > width {
                    rows.push(row.clone());
                    row.start = row.end;
                    used = 0;
                }
                row.end += piece.len();
                used += piece.width();
            }
        }
        rows.push(row);
        rows
    }
}

/// What stands to the left of a paragraph, such as a bullet.
#[derive(Clone, Debug, Default)]
pub(super) struct Margin {
    pub(super) first_row: String,
    pub(super) other_rows: String,
    pub(super) style: Style,
}

impl Margin {
    /// A mark before the first row, with the other rows indented as far.
    pub(super) fn hanging(mark: &str, style: Style) -> Self {
        Self { first_row: mark.into(), other_rows: " ".repeat(mark.width()), style }
    }
}

#[derive(Clone, Debug)]
enum Content {
    Text(StyledText),
    /// It is cut off where it would wrap.
    OneRow(StyledText),
    /// The widths are those of each column's widest cell.
    TableRow {
        cells: Vec<StyledText>,
        widths: Arc<[usize]>,
    },
    /// The line below a table's head.
    TableRule(Arc<[usize]>),
    Rule,
}

#[derive(Clone, Debug)]
pub(super) struct Paragraph {
    margin: Margin,
    content: Content,
}

impl Paragraph {
    pub(super) fn blank() -> Self {
        Self { margin: Margin::default(), content: Content::Text(StyledText::default()) }
    }

    pub(super) fn rule(margin: Margin) -> Self {
        Self { margin, content: Content::Rule }
    }

    /// One paragraph, or several if the text is very long.
    pub(super) fn styled(mut margin: Margin, text: StyledText) -> impl Iterator<Item = Self> {
        text.pieces().into_iter().map(move |piece| {
            let paragraph = Self { margin: margin.clone(), content: Content::Text(piece) };
            margin.first_row.clone_from(&margin.other_rows);
            paragraph
        })
    }

    /// A paragraph for each line of a text, with the margin's mark before the first.
    pub(super) fn plain(mut margin: Margin, text: &str, style: Style) -> Vec<Self> {
        let mut paragraphs = Vec::new();
        for line in text.trim_end().split('\n') {
            paragraphs.extend(Self::styled(margin.clone(), StyledText::new(line, style)));
            margin.first_row.clone_from(&margin.other_rows);
        }
        paragraphs
    }

    /// A line that never takes more than a row.
    pub(super) fn one_row(margin: Margin, text: &str, style: Style) -> Self {
        Self { margin, content: Content::OneRow(StyledText::new(text, style)) }
    }

    /// A table whose first row is its head.
    pub(super) fn table(margin: &Margin, rows: Vec<Vec<StyledText>>) -> Vec<Self> {
        let width_of = |column: usize| {
            let cells = rows.iter().filter_map(|cells| cells.get(column));
            cells.map(|cell| cell.text.width()).max().unwrap_or(0)
        };
        let widths: Arc<[usize]> = (0..rows.first().map_or(0, Vec::len)).map(width_of).collect();
        let mut paragraphs = Vec::new();
        for (index, cells) in rows.into_iter().enumerate() {
            // A very long cell goes on in further rows of the table.
            let mut columns: Vec<_> =
                cells.into_iter().map(|cell| cell.pieces().into_iter()).collect();
            while columns.iter().any(|pieces| pieces.len() > 0) {
                let cells =
                    columns.iter_mut().map(|pieces| pieces.next().unwrap_or_default()).collect();
                let content = Content::TableRow { cells, widths: widths.clone() };
                paragraphs.push(Self { margin: margin.clone(), content });
            }
            if index == 0 {
                paragraphs.push(Self {
                    margin: margin.clone(),
                    content: Content::TableRule(widths.clone()),
                });
            }
        }
        paragraphs
    }

    /// Its text, or that of each of its cells.
    pub(super) fn texts(&self) -> &[StyledText] {
        match &self.content {
            Content::Text(text) | Content::OneRow(text) => std::slice::from_ref(text),
            Content::TableRow { cells, .. } => cells,
            Content::TableRule(_) | Content::Rule => &[],
        }
    }

    /// The same paragraph with other text.
    pub(super) fn with_text(&self, text: StyledText) -> Self {
        Self { margin: self.margin.clone(), content: Content::Text(text) }
    }

    /// The same paragraph with a part of one of its [`Self::texts`] in reverse video.
    pub(super) fn with_reversed(mut self, index: usize, part: Range<usize>) -> Self {
        let text = match &mut self.content {
            Content::Text(text) | Content::OneRow(text) => text,
            Content::TableRow { cells, .. } => &mut cells[index],
            Content::TableRule(_) | Content::Rule => return self,
        };
        let old = std::mem::take(text);
        let reversed =
            old.spans(part.clone()).map(|span| span.patch_style(Style::new().reversed()));
        for span in
            old.spans(0..part.start).chain(reversed).chain(old.spans(part.end..old.text.len()))
        {
            text.push(&span.content, span.style);
        }
        self
    }

    /// Wraps it. There is always at least one row.
    pub(super) fn rows(&self, width: usize) -> Vec<Line<'_>> {
        let room = width.saturating_sub(self.margin.first_row.width()).max(2);
        let mut rows = match &self.content {
            Content::Text(text) => {
                text.wrap(room).into_iter().map(|row| text.spans(row).collect()).collect()
            }
            Content::OneRow(whole) => {
                let fitted = text::fit(&whole.text, room);
                let is_cut = fitted != whole.text;
                let kept = fitted.len() - if is_cut { '…'.len_utf8() } else { 0 };
                vec![whole.spans(0..kept).chain(is_cut.then(|| Span::styled("…", DIM))).collect()]
            }
            Content::TableRow { cells, widths } => table_rows(cells, &fit_columns(widths, room)),
            Content::TableRule(widths) => {
                let dashes: Vec<_> =
                    fit_columns(widths, room).iter().map(|width| "─".repeat(*width)).collect();
                vec![Span::styled(dashes.join(BORDER_CROSSING), DIM).into()]
            }
            Content::Rule => vec![Span::styled("─".repeat(room), DIM).into()],
        };
        for (index, row) in rows.iter_mut().enumerate() {
            let mark = if index == 0 { &self.margin.first_row } else { &self.margin.other_rows };
            row.spans.insert(0, Span::styled(mark.as_str(), self.margin.style));
        }
        rows
    }
}

/// Narrows the widest columns until the table fits.
fn fit_columns(wanted: &[usize], width: usize) -> Vec<usize> {
    let room = width.saturating_sub(CELL_BORDER.width() * wanted.len().saturating_sub(1));
    let capped = |cap: usize| wanted.iter().map(move |width| cap.min(*width));
    let cap = (2..=room).take_while(|cap| capped(*cap).sum::<usize>() <= room).last();
    capped(cap.unwrap_or(2)).collect()
}

fn table_rows<'a>(cells: &'a [StyledText], widths: &[usize]) -> Vec<Line<'a>> {
    let wrapped: Vec<_> = cells.iter().zip(widths).map(|(cell, width)| cell.wrap(*width)).collect();
    let mut lines = vec![Line::default(); wrapped.iter().map(Vec::len).max().unwrap_or(1)];
    for (column, rows) in wrapped.iter().enumerate() {
        let cell = &cells[column];
        for (index, line) in lines.iter_mut().enumerate() {
            if column > 0 {
                line.push_span(Span::styled(CELL_BORDER, DIM));
            }
            let row = rows.get(index).cloned().unwrap_or_default();
            let shown = cell.text[row.clone()].trim_end();
            line.extend(cell.spans(row.start..row.start + shown.len()));
            line.push_span(" ".repeat(widths[column].saturating_sub(shown.width())));
        }
    }
    lines
}
