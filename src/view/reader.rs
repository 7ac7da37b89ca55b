//! Scrolls through a conversation and the status below it.
//!
//! A place is a paragraph and a row of it, never a count of rows from the top. So only what is on
//! the screen is ever wrapped.

use std::sync::Arc;

use ratatui::style::Modifier;
use ratatui::text::Line;

use super::conversation::{Conversation, Match};
use super::paragraph::Paragraph;
use super::syntax::ColouredCode;

/// How many rows are shown above a search's match.
const ROWS_ABOVE_MATCH: isize = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    paragraph: usize,
    row: usize,
}

impl Place {
    fn start_of(paragraph: usize) -> Self {
        Self { paragraph, row: 0 }
    }
}

#[derive(Default)]
pub(super) struct Reader {
    conversation: Arc<Conversation>,
    /// `None` until the conversation's code has been coloured.
    coloured: Option<ColouredCode>,
    found: Option<Match>,
    status: Vec<Paragraph>,
    width: usize,
    height: usize,
    /// The first row on the screen.
    top: Place,
    /// What `top` is when the last row is at the bottom of the screen.
    last_top: Place,
    /// Until the user scrolls, `top` follows what matters most.
    is_scrolled: bool,
}

impl Reader {
    pub(super) fn set_conversation(&mut self, conversation: Arc<Conversation>) {
        self.conversation = conversation;
        self.coloured = None;
    }

    pub(super) fn set_match(&mut self, found: Option<Match>) {
        let index = |found: &Option<Match>| found.as_ref().map(|found| found.index);
        self.is_scrolled &= index(&found) == index(&self.found);
        self.found = found;
    }

    /// The conversation, if it has code that is still plain.
    pub(super) fn uncoloured(&self) -> Option<&Arc<Conversation>> {
        (self.coloured.is_none() && self.conversation.has_code()).then_some(&self.conversation)
    }

    /// Takes the colours, unless their conversation has been replaced meanwhile.
    pub(super) fn set_colours(&mut self, of: &Arc<Conversation>, coloured: ColouredCode) {
        if Arc::ptr_eq(of, &self.conversation) {
            self.coloured = Some(coloured);
        }
    }

    /// Forgets where the user has scrolled to.
    pub(super) fn rewind(&mut self) {
        self.is_scrolled = false;
    }

    /// Scrolls down by this many rows, or up if it is negative.
    pub(super) fn scroll(&mut self, rows: isize) {
        self.top = self.moved(self.top, rows).min(self.last_top);
        self.is_scrolled = true;
    }

    /// A dialog comes before a search's match, that before any other status, and that before the
    /// start of the last message.
    pub(super) fn lay_out(
        &mut self,
        status: Vec<Paragraph>,
        has_dialog: bool,
        width: usize,
        height: usize,
    ) {
        self.status = status;
        self.width = width;
        self.height = height;
        self.last_top = self.moved(Place::start_of(self.len()), -height.cast_signed());
        let wanted = if self.is_scrolled {
            self.moved(self.top, 0)
        } else if let Some(found) = self.found.as_ref().filter(|_| !has_dialog) {
            self.moved(self.place_of(found), -ROWS_ABOVE_MATCH)
        } else if self.status.is_empty() {
            Place::start_of(self.conversation.last_message())
        } else {
            Place::start_of(self.conversation.paragraphs().len())
        };
        self.top = wanted.min(self.last_top);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn has_more_above(&self) -> bool {
        self.top > Place::default()
    }

    pub(super) fn has_more_below(&self) -> bool {
        self.top < self.last_top
    }

    pub(super) fn visible_rows(&self) -> impl Iterator<Item = Line<'_>> {
        let rows = (self.top.paragraph..self.len()).flat_map(|index| self.rows_of(index));
        rows.skip(self.top.row).take(self.height)
    }

    pub(super) fn status_rows(&self) -> Vec<Line<'_>> {
        self.status.iter().flat_map(|paragraph| paragraph.rows(self.width)).collect()
    }

    fn len(&self) -> usize {
        // The last message's empty row is needed only above a status.
        let paragraphs = self.conversation.paragraphs().len();
        if self.status.is_empty() {
            paragraphs.saturating_sub(1)
        } else {
            paragraphs + self.status.len()
        }
    }

    fn rows_of(&self, index: usize) -> Vec<Line<'_>> {
        let said = self.conversation.paragraphs();
        let marked = self.found.as_ref().filter(|found| found.index == index);
        let paragraph = marked
            .map(|found| &found.marked)
            .or_else(|| self.coloured.as_ref()?.get(&index))
            .or_else(|| said.get(index))
            .or_else(|| self.status.get(index - said.len()));
        paragraph.map(|paragraph| paragraph.rows(self.width)).unwrap_or_default()
    }

    fn place_of(&self, found: &Match) -> Place {
        let is_marked = |row: &Line<'_>| {
            row.iter().any(|span| span.style.add_modifier.contains(Modifier::REVERSED))
        };
        let row = found.marked.rows(self.width).iter().position(is_marked);
        Place { paragraph: found.index, row: row.unwrap_or(0) }
    }

    /// The place that many rows below another, or as far as there are rows.
    fn moved(&self, from: Place, rows: isize) -> Place {
        let height_of = |index| self.rows_of(index).len().cast_signed();
        let mut paragraph = from.paragraph.min(self.len());
        let mut row = from.row.cast_signed() + rows;
        while row < 0 && paragraph > 0 {
            paragraph -= 1;
            row += height_of(paragraph);
        }
        while paragraph < self.len() && row >= height_of(paragraph) {
            row -= height_of(paragraph);
            paragraph += 1;
        }
        Place { paragraph, row: row.max(0).cast_unsigned() }
    }
}
