//! What the components draw with. Drawing reads the state and changes nothing.

use std::path::Path;

use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Widget;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme::Theme;
use crate::config::KeyBindings;
use crate::job::text;

pub(super) const SEPARATOR: &str = " · ";

/// What every component may need in order to draw itself.
pub(super) struct DrawContext<'a> {
    pub(super) theme: Theme,
    pub(super) keys: &'a KeyBindings,
    /// The directory that is shown as `~`.
    pub(super) home: Option<&'a Path>,
    pub(super) now: Timestamp,
}

/// Draws lines from the top of an area, cut to it.
pub(super) fn draw_lines<'a>(
    lines: impl IntoIterator<Item = Line<'a>>,
    area: Rect,
    buffer: &mut Buffer,
) {
    for (line, row) in lines.into_iter().zip(area.intersection(buffer.area).rows()) {
        line.render(row, buffer);
    }
}

/// The area with a margin of this many columns on the left, and of one on the right.
pub(super) fn indent(area: Rect, columns: u16) -> Rect {
    Rect { x: area.x + columns, width: area.width.saturating_sub(columns + 1), ..area }
}

/// The area without its first rows.
pub(super) fn below(area: Rect, rows: u16) -> Rect {
    Rect { y: area.y + rows, height: area.height.saturating_sub(rows), ..area }
}

/// Text in one style, wrapped to the width of an area.
pub(super) fn paragraph(text: &str, style: Style, area: Rect) -> Vec<Line<'static>> {
    wrap(text, area.width.into()).into_iter().map(|row| Line::styled(row, style)).collect()
}

/// Breaks text into rows of at most `width` columns, at spaces where it can.
pub(super) fn wrap(text: &str, width: usize) -> Vec<String> {
    let width = width.max(2);
    let mut rows = Vec::new();
    for line in text::plain(text).trim_end().split('\n') {
        let mut row = String::new();
        let mut used = 0;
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
