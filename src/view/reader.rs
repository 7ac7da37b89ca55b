//! Scrolls through the pages of a conversation that have been loaded, and the status below them.
//!
//! A place is a paragraph and a row of it, never a count of rows from the top. So only what is on
//! the screen is ever wrapped.

use std::sync::Arc;

use ratatui::style::Modifier;
use ratatui::text::Line;

use super::conversation::{Match, Passage};
use super::pages::Pages;
use super::status::Status;
use super::syntax::ColouredCode;
use crate::protocol::client::Stretch;

/// How many rows are shown above a search's match.
const ROWS_ABOVE_MATCH: isize = 2;

/// The next page is asked for this many screens before it would come into sight.
const SCREENS_AHEAD: usize = 2;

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
    pages: Pages,
    /// The search that the pages were opened for. `None` until they have been.
    search: Option<String>,
    found: Option<Match>,
    status: Status,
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
    /// The page to ask for next. `search` is the one in force, or empty.
    pub(super) fn wanted(&self, search: &str) -> Stretch {
        match self.pages.places().filter(|_| self.search.as_deref() == Some(search)) {
            Some(places) if self.nears_unloaded_start() => Stretch::Before(*places.start()),
            Some(places) => Stretch::After(*places.end()),
            None => Stretch::Opening { search: search.into() },
        }
    }

    /// Whether the user has scrolled near to a page that is not loaded.
    pub(super) fn needs_page(&self) -> bool {
        let is_near_end =
            self.top.paragraph + self.height * (1 + SCREENS_AHEAD) >= self.pages.len();
        self.nears_unloaded_start() || self.pages.has_later() && is_near_end
    }

    fn nears_unloaded_start(&self) -> bool {
        self.is_scrolled
            && self.pages.has_earlier()
            && self.top.paragraph < self.height * SCREENS_AHEAD
    }

    /// Takes the page that was asked for, unless it no longer joins on to those that are here.
    pub(super) fn add(&mut self, asked: Stretch, passage: Arc<Passage>, found: Option<Match>) {
        let places = self.pages.places();
        match asked {
            Stretch::Opening { search } => {
                *self = Self { search: Some(search), found, ..Self::default() };
                self.pages.push_back(passage);
            }
            Stretch::After(last) if places.as_ref().is_some_and(|places| *places.end() == last) => {
                self.pages.push_back(passage);
            }
            Stretch::Before(first)
                if places.as_ref().is_some_and(|places| *places.start() == first) =>
            {
                let added = passage.paragraphs().len();
                self.pages.push_front(passage);
                self.top.paragraph += added;
                if let Some(found) = &mut self.found {
                    found.index += added;
                }
            }
            Stretch::After(_) | Stretch::Before(_) => {}
        }
    }

    /// The latest page whose code is still plain.
    pub(super) fn uncoloured(&self) -> Option<&Arc<Passage>> {
        self.pages.uncoloured()
    }

    pub(super) fn set_colours(&mut self, of: &Arc<Passage>, coloured: ColouredCode) {
        self.pages.set_colours(of, coloured);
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

    /// A search's match comes before the status, and that before the start of the last message.
    pub(super) fn lay_out(&mut self, status: Status, width: usize, height: usize) {
        self.status = status;
        self.width = width;
        self.height = height;
        self.last_top = self.moved(Place::start_of(self.len()), -height.cast_signed());
        let wanted = if self.is_scrolled {
            self.moved(self.top, 0)
        } else if let Some(found) = &self.found {
            self.moved(self.place_of(found), -ROWS_ABOVE_MATCH)
        } else if self.status.is_empty() {
            Place::start_of(self.pages.last_message())
        } else {
            Place::start_of(self.status_start())
        };
        self.top = wanted.min(self.last_top);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn has_more_above(&self) -> bool {
        self.top > Place::default() || self.pages.has_earlier()
    }

    pub(super) fn has_more_below(&self) -> bool {
        self.top < self.last_top || self.pages.has_later()
    }

    pub(super) fn visible_rows(&self) -> impl Iterator<Item = Line<'_>> {
        let rows = (self.top.paragraph..self.len()).flat_map(|index| self.rows_of(index));
        rows.skip(self.top.row).take(self.height)
    }

    pub(super) fn status_rows(&self) -> Vec<Line<'_>> {
        (self.status_start()..self.status_end()).flat_map(|index| self.rows_of(index)).collect()
    }

    /// An empty row sets the status apart from the messages.
    fn status_start(&self) -> usize {
        self.pages.len() + usize::from(self.pages.len() > 0)
    }

    fn status_end(&self) -> usize {
        self.status_start() + self.status.len()
    }

    fn len(&self) -> usize {
        let has_status = !self.status.is_empty() && !self.pages.has_later();
        if has_status { self.status_end() } else { self.pages.len() }
    }

    fn rows_of(&self, index: usize) -> Vec<Line<'_>> {
        let marked = self.found.as_ref().filter(|found| found.index == index);
        let paragraph = marked
            .map(|found| &found.marked)
            .or_else(|| self.pages.get(index))
            .or_else(|| self.status.get(index.checked_sub(self.status_start())?));
        paragraph.map_or(vec![Line::default()], |paragraph| paragraph.rows(self.width))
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
