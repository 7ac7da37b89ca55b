//! Moving through a review: by line, hunk, file, comment or match.

use std::ops::Range;

use crossterm::event::KeyCode;
use ratatui::layout::Position;
use regex::RegexBuilder;

use super::outline::Item;
use super::viewport::LEAD;
use super::{Focus, Outcome, Review, ReviewKey};
use crate::config::Key;
use crate::view::actions::{Direction, FormAction, FormOutcome};
use crate::view::draw::SEPARATOR;
use crate::view::event::Visit;
use crate::view::picker::{self, Picked, Picker};
use crate::worktree::DiffLine;

/// Longer than anyone searches for.
const MAX_QUERY_BYTES: usize = 1000;

/// What a jump goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::view) enum Stop {
    Hunk,
    File,
    Comment,
    Match,
}

impl ReviewKey {
    /// The keys of a pager, for when no action has them.
    pub(in crate::view) fn of_pager(key: Key) -> Option<Self> {
        match (key.text(), key.code) {
            (Some('j'), _) => Some(Self::Step(1)),
            (Some('k'), _) => Some(Self::Step(-1)),
            (Some('g'), _) | (_, KeyCode::Home) => Some(Self::Step(isize::MIN)),
            (Some('G'), _) | (_, KeyCode::End) => Some(Self::Step(isize::MAX)),
            (Some('q'), _) => Some(Self::Back),
            _ => None,
        }
    }
}

/// The indices below `count`, from one past `from`, once round.
fn round_from(from: usize, count: usize, direction: Direction) -> impl Iterator<Item = usize> {
    (1..=count).map(move |steps| match direction {
        Direction::Forward => (from + steps) % count,
        Direction::Backward => (from + count - steps) % count,
    })
}

impl Review {
    pub(in crate::view) fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    pub(in crate::view) fn is_selecting(&self) -> bool {
        self.range_start.is_some()
    }

    pub(in crate::view) fn is_on_folded_file(&self) -> bool {
        matches!(self.item(), Some(Item::File(file)) if self.outline.is_folded(file))
    }

    /// The file and the line that the cursor is on.
    pub(in crate::view) fn place_to_edit(&self) -> Visit {
        let Some(file) = self.file_at_cursor() else { return Visit::Editor };
        let patch = self.outline.patch();
        let line = patch.lines[patch.files[file].lines.clone()]
            .get(self.line_near(self.viewport.cursor) - patch.files[file].lines.start);
        Visit::File {
            path: patch.files[file].path.clone(),
            line: line.map_or(1, |line| line.place.max(1)),
        }
    }

    pub(super) fn file_at_cursor(&self) -> Option<usize> {
        self.outline.file_of(self.item()?)
    }

    /// The line of the patch that an item is, or is nearest below.
    fn line_near(&self, index: usize) -> usize {
        let line = self.outline.items().iter().take(index + 1).rev().find_map(|item| match *item {
            Item::Line(line) => Some(line),
            Item::File(file) | Item::Entry(file) => {
                Some(self.outline.patch().files[file].lines.start)
            }
            _ => None,
        });
        line.unwrap_or(0)
    }

    /// The lines from the start of the range to the cursor, as far as they are in one hunk.
    pub(super) fn range(&self) -> Option<Range<usize>> {
        let (start, cursor) = (self.range_start?, self.line_near(self.viewport.cursor));
        let hunk = self.outline.patch().hunk_of(start);
        Some(start.min(cursor).max(hunk.start)..(start.max(cursor) + 1).min(hunk.end))
    }

    pub(super) fn toggle_range(&mut self) -> Outcome {
        self.range_start = match self.item() {
            _ if self.is_selecting() => None,
            Some(Item::Line(line)) if self.outline.patch().lines[line].is_code() => Some(line),
            _ => return Outcome::Notice("a range begins on a line of code".into()),
        };
        Outcome::Nothing
    }

    pub(super) fn step(&mut self, by: isize) {
        let last = self.outline.items().len().saturating_sub(1);
        self.viewport.cursor = self.viewport.cursor.saturating_add_signed(by).min(last);
        if self.item() == Some(Item::Gap) {
            self.step(by.signum());
        }
    }

    /// Scrolls down by this many rows, or up if it is negative.
    pub(in crate::view) fn scroll(&mut self, rows: isize) {
        self.viewport = self.viewport.scrolled(rows, &self.plain_rows());
    }

    /// Puts the cursor on an item, with what follows it on the screen.
    pub(super) fn go_to(&mut self, index: usize) {
        let lead = match self.item_at(index) {
            Some(Item::File(_)) => 0,
            _ => LEAD,
        };
        self.viewport.cursor = index;
        self.viewport.top = index.saturating_sub(lead);
    }

    pub(super) fn go_to_file(&mut self, file: usize) {
        if let Some(index) = self.outline.position(Item::File(file)) {
            self.go_to(index);
        }
    }

    pub(super) fn fold(&mut self, is_folded: bool) {
        if let Some(file) = self.file_at_cursor() {
            self.range_start = None;
            self.change_outline(|outline| outline.fold(file, is_folded));
        }
    }

    pub(super) fn jump(&mut self, stop: Stop, direction: Direction) -> Outcome {
        let (items, patch) = (self.outline.items(), self.outline.patch());
        let cursor = self.viewport.cursor;
        let is_changed = |index: usize| matches!(items[index], Item::Line(line) if matches!(patch.lines[line].kind, DiffLine::Added | DiffLine::Removed));
        // A hunk's stop is its first changed line. A file whose lines are hidden is one too.
        let starts_hunk = |index: usize| match items[index] {
            Item::File(file) => self.outline.is_folded(file) || patch.files[file].lines.is_empty(),
            Item::Line(line) if is_changed(index) => {
                let mut above = patch.lines[..line].iter().rev();
                above
                    .find(|line| line.kind != DiffLine::Context)
                    .is_some_and(|line| line.kind == DiffLine::Hunk)
            }
            _ => false,
        };
        let onward = || {
            let is_onward = move |index: &usize| index.cmp(&cursor) as isize == direction.sign();
            round_from(cursor, items.len(), direction).take_while(is_onward)
        };
        let (found, what) = match stop {
            Stop::Hunk => (onward().find(|&index| starts_hunk(index)), "hunk"),
            Stop::File => (onward().find(|&index| matches!(items[index], Item::File(_))), "file"),
            Stop::Comment => {
                let mut all = round_from(cursor, items.len(), direction);
                (all.find(|&index| matches!(items[index], Item::Comment(_))), "comment")
            }
            Stop::Match => (self.find_match(self.line_near(cursor), direction), "match"),
        };
        match found {
            Some(index) => self.go_to(index),
            None => return Outcome::Notice(format!("there is no further {what}")),
        }
        Outcome::Nothing
    }

    /// The item of the next line that matches, round the end. Its file is unfolded for it.
    fn find_match(&mut self, from: usize, direction: Direction) -> Option<usize> {
        let (patch, search) = (self.outline.patch().clone(), self.search.as_ref()?);
        let is_match =
            |&line: &usize| patch.lines[line].is_code() && search.is_match(patch.code(line));
        let line = round_from(from, patch.lines.len(), direction).find(is_match)?;
        if self.outline.is_folded(patch.file_of(line)) {
            self.outline.fold(patch.file_of(line), false);
        }
        self.outline.position(Item::Line(line))
    }

    /// Goes to the first match after the item at which the search began.
    pub(super) fn search_for(&mut self, query: &str, origin: usize) {
        let query = &query[..query.floor_char_boundary(MAX_QUERY_BYTES)];
        let pattern = RegexBuilder::new(&regex::escape(query)).case_insensitive(true).build();
        self.search = pattern.ok().filter(|_| !query.is_empty());
        match self.find_match(self.line_near(origin), Direction::Forward) {
            Some(index) => self.go_to(index),
            None => self.viewport.cursor = origin,
        }
    }

    pub(super) fn pick_file(&mut self) {
        let items = self.outline.patch().files.iter().enumerate().map(|(index, file)| {
            let size = format!("+{} -{}", file.added, file.removed);
            let note = [&[size], &file.notes[..]].concat().join(SEPARATOR);
            picker::Item { value: index, label: file.path.clone(), note }
        });
        self.focus = Focus::Files(Picker::new("Files".into(), items.collect()).into());
    }

    /// In the search's box, or the picker's.
    pub(super) fn perform_in_box(&mut self, action: FormAction) {
        match (&mut self.focus, action) {
            (Focus::Files(picker), _) => match picker.perform(action) {
                Picked::Item(file) => self.go_to_file(file),
                Picked::Nothing(FormOutcome::Close) => {}
                Picked::Nothing(_) => return,
            },
            (Focus::Search(search), FormAction::Cancel) => {
                self.viewport.cursor = search.1;
                self.search = None;
            }
            _ => {}
        }
        self.focus = Focus::Changes;
    }

    pub(super) fn click(&mut self, at: Position) {
        let Some(frame) = self.frame else { return };
        if frame.content.contains(at) {
            self.viewport.cursor =
                self.viewport.item_at((at.y - frame.content.y).into(), &self.plain_rows());
        } else if frame.files.contains(at) {
            self.go_to_file(self.first_listed(frame) + usize::from(at.y - frame.files.y));
        }
    }
}
