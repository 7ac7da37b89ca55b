//! What a review lists, in order: files, their lines, and comments under the lines that they are
//! about. Nothing here depends on the window's size.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use super::anchor::{self, is_of_old_file};
use super::patch::Patch;
use crate::job::{Anchor, Comment, CommentId, CommentState};

/// How many files the list above the changes names. The picker has them all.
pub(super) const MAX_LISTED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Item {
    /// A file in the list above the changes.
    Entry(usize),
    /// The end of a list that does not name every file.
    More,
    Gap,
    /// A file's heading.
    File(usize),
    /// An index into the patch's lines.
    Line(usize),
    Comment(CommentId),
}

/// A comment, and the lines of the patch that it is about, if it has them.
pub(super) struct Placed {
    pub(super) comment: Comment,
    pub(super) lines: Option<Range<usize>>,
}

#[derive(Default)]
pub(super) struct Outline {
    patch: Arc<Patch>,
    comments: BTreeMap<CommentId, Placed>,
    /// The files that the user has folded or unfolded, by path.
    folds: HashMap<String, bool>,
    has_list: bool,
    items: Vec<Item>,
}

impl Outline {
    pub(super) fn patch(&self) -> &Arc<Patch> {
        &self.patch
    }

    pub(super) fn items(&self) -> &[Item] {
        &self.items
    }

    pub(super) fn position(&self, item: Item) -> Option<usize> {
        self.items.iter().position(|other| *other == item)
    }

    pub(super) fn comment(&self, id: CommentId) -> Option<&Placed> {
        self.comments.get(&id)
    }

    /// The oldest first.
    pub(super) fn comments(&self) -> impl DoubleEndedIterator<Item = &Placed> {
        self.comments.values()
    }

    pub(super) fn has_list(&self) -> bool {
        self.has_list
    }

    pub(super) fn is_folded(&self, file: usize) -> bool {
        let file = &self.patch.files[file];
        !file.lines.is_empty() && self.folds.get(&file.path).copied().unwrap_or(file.is_summarised)
    }

    /// The file that an item belongs to.
    pub(super) fn file_of(&self, item: Item) -> Option<usize> {
        match item {
            Item::Entry(file) | Item::File(file) => Some(file),
            Item::Line(line) => Some(self.patch.file_of(line)),
            Item::Comment(id) => self.patch.file_at(&self.comment(id)?.comment.anchor.path),
            Item::More | Item::Gap => None,
        }
    }

    /// What a new comment at an item would be about.
    pub(super) fn anchor_at(&self, item: Item) -> Anchor {
        match item {
            Item::Line(line) if self.patch.lines[line].is_code() => {
                anchor::anchor(&self.patch, line..line + 1)
            }
            Item::Comment(id) => self.comments[&id].comment.anchor.clone(),
            _ => {
                let path = self.file_of(item).map(|file| self.patch.files[file].path.clone());
                Anchor { path: path.unwrap_or_default(), ..Anchor::default() }
            }
        }
    }

    pub(super) fn set_patch(&mut self, patch: Arc<Patch>) {
        self.patch = patch;
        let comments = std::mem::take(&mut self.comments).into_values();
        self.put_comments(comments.map(|placed| placed.comment));
    }

    pub(super) fn set_list(&mut self, has_list: bool) {
        self.has_list = has_list;
        self.arrange();
    }

    pub(super) fn fold(&mut self, file: usize, is_folded: bool) {
        self.folds.insert(self.patch.files[file].path.clone(), is_folded);
        self.arrange();
    }

    /// Each takes the place of any with its id, and follows its lines to where they are now.
    pub(super) fn put_comments(&mut self, comments: impl IntoIterator<Item = Comment>) {
        for mut comment in comments {
            let anchor = &mut comment.anchor;
            let lines = anchor::locate(&self.patch, anchor);
            if let Some(lines) = lines.clone() {
                anchor.path.clone_from(&self.patch.files[self.patch.file_of(lines.start)].path);
                anchor.line =
                    anchor::first_number(&self.patch, lines, is_of_old_file(&anchor.quote));
            }
            self.comments.insert(comment.id, Placed { comment, lines });
        }
        self.arrange();
    }

    pub(super) fn remove_comments(&mut self, is_gone: impl Fn(&Comment) -> bool) {
        self.comments.retain(|_, placed| !is_gone(&placed.comment));
        self.arrange();
    }

    /// The item that a comment is listed under. Without one, it is above all files.
    fn host_of(&self, placed: &Placed) -> Option<Item> {
        let file = self.patch.file_at(&placed.comment.anchor.path)?;
        let lines = placed.lines.as_ref().filter(|_| !self.is_folded(file));
        Some(lines.map_or(Item::File(file), |lines| Item::Line(lines.end - 1)))
    }

    fn arrange(&mut self) {
        let mut hosted: HashMap<Option<Item>, Vec<Item>> = HashMap::new();
        for placed in self.comments.values() {
            let host = self.host_of(placed);
            // What was sent about a file that is not among these changes is over and done with.
            let is_stale = host.is_none() && !placed.comment.anchor.path.is_empty();
            if !(is_stale && placed.comment.state == CommentState::Sent) {
                hosted.entry(host).or_default().push(Item::Comment(placed.comment.id));
            }
        }
        let files = &self.patch.files;
        let mut items = Vec::with_capacity(self.patch.lines.len() + 2 * files.len());
        if self.has_list && files.len() > 1 {
            items.extend((0..files.len().min(MAX_LISTED)).map(Item::Entry));
            items.extend((files.len() > MAX_LISTED).then_some(Item::More));
        }
        items.extend(hosted.remove(&None).unwrap_or_default());
        for (index, file) in files.iter().enumerate() {
            items.extend((!items.is_empty()).then_some(Item::Gap));
            let lines = if self.is_folded(index) { 0..0 } else { file.lines.clone() };
            for item in [Item::File(index)].into_iter().chain(lines.map(Item::Line)) {
                items.push(item);
                if !hosted.is_empty() {
                    items.extend(hosted.remove(&Some(item)).unwrap_or_default());
                }
            }
        }
        self.items = items;
    }
}
