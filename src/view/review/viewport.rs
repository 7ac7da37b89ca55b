//! The cursor of a review, and which items are on the screen. Only those are ever wrapped.

use std::ops::Range;

use super::outline::Item;
use super::rows::Rows;

/// How many items stay above one that is jumped to, unless it is a heading.
pub(super) const LEAD: usize = 3;

/// Its numbers are indices into the outline's items.
#[derive(Clone, Copy, Default)]
pub(super) struct Viewport {
    pub(super) cursor: usize,
    pub(super) top: usize,
    /// In rows.
    pub(super) height: usize,
}

/// How many of these items fit in that many rows.
fn fitting<'a>(items: impl Iterator<Item = &'a Item>, height: usize, rows: &Rows<'_>) -> usize {
    let mut used = 0;
    let fits = |item: &&Item| {
        used += rows.of(**item).len();
        used <= height
    };
    items.take_while(fits).count()
}

impl Viewport {
    /// The items that are on the screen whole, or else the one that is too tall for it.
    pub(super) fn visible(self, rows: &Rows<'_>) -> Range<usize> {
        let items = rows.outline.items();
        let count = fitting(items.iter().skip(self.top), self.height, rows).max(1);
        self.top.min(items.len())..items.len().min(self.top + count)
    }

    /// The top at which the item before `end` is the last on the screen.
    fn top_for(self, end: usize, rows: &Rows<'_>) -> usize {
        let above = rows.outline.items()[..end].iter().rev();
        end.saturating_sub(fitting(above, self.height, rows).max(1))
    }

    /// Scrolls no further than keeps the cursor on the screen, and the screen full.
    pub(super) fn fitted(mut self, rows: &Rows<'_>) -> Self {
        let count = rows.outline.items().len();
        self.cursor = self.cursor.min(count.saturating_sub(1));
        let lowest = self.top_for(count.min(self.cursor + 1), rows);
        self.top = self.top.min(self.top_for(count, rows)).min(self.cursor).max(lowest);
        self
    }

    /// Scrolls down by about this many rows, or up if it is negative. The cursor comes along.
    pub(super) fn scrolled(mut self, by: isize, rows: &Rows<'_>) -> Self {
        let items = rows.outline.items();
        let (above, below) = items.split_at(self.top.min(items.len()));
        if by < 0 {
            let count = fitting(above.iter().rev(), by.unsigned_abs(), rows).max(1);
            self.top = self.top.saturating_sub(count);
            self.cursor = self.cursor.saturating_sub(count);
        } else {
            let count = fitting(below.iter(), by.unsigned_abs(), rows).max(1);
            self.top = (self.top + count).min(self.top_for(items.len(), rows));
            self.cursor += count;
        }
        let visible = self.visible(rows);
        self.cursor = self.cursor.min(visible.end.saturating_sub(1)).max(visible.start);
        self
    }

    /// The item that has that row of the screen.
    pub(super) fn item_at(self, row: usize, rows: &Rows<'_>) -> usize {
        self.top + fitting(rows.outline.items().iter().skip(self.top), row, rows)
    }
}
