//! A job's changes, to read and comment on. The Changes tab shows them, and with the keyboard they
//! fill the window.
//!
//! `patch` reads them, `outline` lists them with their comments, and `rows` and `screen` draw that.
//! `moving` and `commenting` take the keys. The supervisor stores the comments.

mod anchor;
mod colours;
mod commenting;
mod message;
mod moving;
mod outline;
mod patch;
mod requests;
mod rows;
mod screen;
mod viewport;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use ratatui::layout::Position;
use regex::Regex;

use self::commenting::Writing;
pub(super) use self::moving::Stop;
use self::outline::{Item, Outline};
pub(super) use self::patch::Patch;
pub(super) use self::requests::{ReviewEffect, ReviewEvent};
use self::screen::Frame;
use self::viewport::Viewport;
use super::actions::{Direction, FormAction};
use super::event::{LatestRequest, ViewEffect};
use super::paragraph::StyledText;
use super::picker::Picker;
use super::text_box::TextBox;
use crate::job::{CommentState, JobId, Row, Worktree};
use crate::lifecycle::Now;
use crate::protocol::client::Scope;

/// Of more changed lines than this, the first files are shown while the rest are read.
const MANY_LINES: u64 = 500;

/// Something that the user does in a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ReviewKey {
    /// Moves the cursor this many items down, or up if it is negative.
    Step(isize),
    /// Scrolls by this many rows.
    Scroll(isize),
    Page(Direction),
    Jump(Stop, Direction),
    Click(Position),
    Fold(bool),
    /// Does the obvious thing with what the cursor is on.
    Open,
    PickFile,
    Search,
    Select,
    Comment,
    DeleteComment,
    Send,
    MarkReviewed,
    ToggleScope,
    Back,
    /// Goes to the box that has the keyboard.
    Form(FormAction),
}

/// What the rest of the view has to do after a key or an event.
#[must_use]
pub(super) enum Outcome {
    Nothing,
    Notice(String),
    Error(String),
    Close { to_peek: bool },
}

/// Which part of a review has the keyboard.
pub(super) enum Focus {
    Changes,
    Comment(Box<Writing>),
    /// The box, and the item that the search began at.
    Search(Box<(TextBox, usize)>),
    Files(Box<Picker<usize>>),
}

pub(super) struct Review {
    job: JobId,
    /// As its row last had it. Without one, others may have made some of the changes.
    worktree: Option<Worktree>,
    returns_to_peek: bool,
    /// The changes that the user wants.
    scope: Scope,
    /// Those that are on show, or why none are. `None` until the first answer.
    loaded: Option<Result<Scope, String>>,
    outline: Outline,
    /// The lines that have been coloured, by their index in the patch.
    coloured: HashMap<usize, StyledText>,
    /// `None` while it is not on the screen.
    frame: Option<Frame>,
    viewport: Viewport,
    focus: Focus,
    /// The line of the patch at which a range begins.
    range_start: Option<usize>,
    search: Option<Regex>,
    /// How often the comments have been changed here. An answer from before a change is stale.
    revision: u32,
    /// How many comments its pull request had when they were last asked for.
    pull_request_comments: u64,
    changes_request: LatestRequest,
    comments_request: LatestRequest,
    colour_request: LatestRequest,
}

impl Review {
    pub(super) fn new(row: &Row) -> Self {
        let mut review = Self {
            job: row.id,
            worktree: row.worktree.clone(),
            returns_to_peek: false,
            scope: Scope::All,
            loaded: None,
            outline: Outline::default(),
            coloured: HashMap::new(),
            frame: None,
            viewport: Viewport::default(),
            focus: Focus::Changes,
            range_start: None,
            search: None,
            revision: 0,
            pull_request_comments: 0,
            changes_request: LatestRequest::default(),
            comments_request: LatestRequest::default(),
            colour_request: LatestRequest::default(),
        };
        review.reload();
        review
    }

    pub(super) fn job(&self) -> JobId {
        self.job
    }

    pub(super) fn focus(&self) -> &Focus {
        &self.focus
    }

    pub(super) fn scope(&self) -> Scope {
        self.scope
    }

    pub(super) fn has_earlier_review(&self) -> bool {
        self.scope == Scope::SinceReview || self.outline.patch().has_review
    }

    /// Takes the keyboard.
    pub(super) fn open(&mut self, returns_to_peek: bool) {
        self.returns_to_peek = returns_to_peek;
    }

    /// Reads the changes again when a turn has ended, or the files are known to be others.
    pub(super) fn on_row_changed(&mut self, row: &Row) {
        let files = |tree: &Option<Worktree>| tree.as_ref().and_then(|it| it.tree.clone());
        if row.settled || files(&row.worktree) != files(&self.worktree) {
            self.reload();
        }
        self.worktree.clone_from(&row.worktree);
    }

    /// What is on show stays until the answers come.
    pub(super) fn reload(&mut self) {
        self.changes_request.set_wanted(true);
        self.comments_request.set_wanted(true);
    }

    /// One that is not on the screen loads once, and then waits until it is.
    pub(super) fn start_requests(&mut self, now: Instant, effects: &mut Vec<ViewEffect>) {
        if self.deadline().is_some_and(|at| at <= now) {
            self.save_draft(effects);
        }
        if self.frame.is_none()
            && self.loaded.as_ref().is_some_and(|it| *it != Ok(Scope::FirstFiles))
        {
            return;
        }
        let job = self.job;
        let mut start = |effect| effects.push(ViewEffect::Review(job, effect));
        if self.changes_request.try_start() {
            let is_large =
                self.worktree.as_ref().is_some_and(|it| it.added + it.removed > MANY_LINES);
            let is_awaited = self.loaded.is_none() && self.frame.is_some();
            start(ReviewEffect::Load(if is_large && is_awaited {
                Scope::FirstFiles
            } else {
                self.scope
            }));
        }
        if self.comments_request.try_start() {
            start(ReviewEffect::LoadComments(self.revision));
        }
        let parts = self.uncoloured_parts();
        self.colour_request.set_wanted(!parts.is_empty());
        if self.colour_request.try_start() {
            start(ReviewEffect::Colour(self.outline.patch().clone(), parts));
        }
    }

    /// Asks GitHub for the comments on the job's pull request, when their number has changed.
    pub(super) fn follow_pull_request(&mut self, row: &Row) -> Option<ViewEffect> {
        let count = row.pr.as_ref().filter(|_| self.frame.is_some())?.comments;
        let is_new = std::mem::replace(&mut self.pull_request_comments, count) != count;
        is_new.then_some(ViewEffect::Review(self.job, ReviewEffect::LoadPullRequestComments))
    }

    pub(super) fn on_event(&mut self, event: ReviewEvent) -> Outcome {
        match event {
            ReviewEvent::Loaded(scope, patch) => {
                self.changes_request.finish();
                if scope == Scope::FirstFiles {
                    self.changes_request.set_wanted(true);
                }
                if scope == self.scope || scope == Scope::FirstFiles {
                    self.loaded = Some(patch.as_ref().map(|_| scope).map_err(String::clone));
                    self.set_patch(patch.unwrap_or_default());
                }
            }
            ReviewEvent::Comments(revision, comments) => {
                self.comments_request.finish();
                match comments {
                    // One that could not be stored, as on a full disk, stays and can be sent.
                    Ok(comments) if revision == self.revision => {
                        self.change_outline(|outline| outline.put_comments(comments))
                    }
                    Ok(_) => self.comments_request.set_wanted(true),
                    Err(why) if self.frame.is_some() => return Outcome::Error(why),
                    Err(_) => {}
                }
            }
            ReviewEvent::PullRequestComments(Ok(comments)) => self.change_outline(|outline| {
                outline.remove_comments(|comment| matches!(comment.state, CommentState::By(_)));
                outline.put_comments(comments);
            }),
            ReviewEvent::PullRequestComments(Err(why)) => {
                return Outcome::Error(format!("cannot read the pull request's comments: {why}"));
            }
            ReviewEvent::Coloured(patch, lines) => {
                self.colour_request.finish();
                if patch.digest == self.outline.patch().digest {
                    self.coloured.extend(lines);
                }
            }
            ReviewEvent::Marked { result, is_quiet } => {
                self.reload();
                return match result {
                    _ if is_quiet => Outcome::Nothing,
                    Ok(()) => Outcome::Notice("marked as reviewed".into()),
                    Err(why) => Outcome::Error(why),
                };
            }
        }
        Outcome::Nothing
    }

    /// Keeps the cursor on the same code, and in the same row of the screen.
    fn set_patch(&mut self, patch: Arc<Patch>) {
        if patch.digest == self.outline.patch().digest {
            return self.change_outline(|outline| outline.set_patch(patch));
        }
        let item = self.item().filter(|_| self.viewport.cursor > 0);
        let anchor = item.map(|item| self.outline.anchor_at(item)).unwrap_or_default();
        self.coloured.clear();
        self.range_start = None;
        if matches!(self.focus, Focus::Files(_)) {
            self.focus = Focus::Changes;
        }
        self.outline.set_patch(patch.clone());
        let file = patch.file_at(&anchor.path);
        let same_code = anchor::locate(&patch, &anchor).map(|lines| lines.start);
        let same_place = || {
            let mut lines = patch.files[file.filter(|_| !anchor.quote.is_empty())?].lines.clone();
            lines.rfind(|&line| patch.lines[line].place <= anchor.line)
        };
        let candidates = [
            item.filter(|item| matches!(item, Item::Comment(_) | Item::Entry(_) | Item::More)),
            same_code.or_else(same_place).map(Item::Line),
            file.map(Item::File),
        ];
        let found = candidates.into_iter().flatten().find_map(|item| self.outline.position(item));
        self.hold_row(found.unwrap_or(0));
    }

    /// Makes a change that keeps the patch's lines, and keeps the cursor on its item.
    fn change_outline(&mut self, change: impl FnOnce(&mut Outline)) {
        // At the very start it stays there, as comments and the list come in above it.
        let item = self.item().filter(|item| self.viewport.cursor > 0 && *item != Item::Gap);
        // One that goes leaves the cursor on the item above, or on its file's heading.
        let fallback = item.and_then(|item| match item {
            Item::Comment(_) => self.item_at(self.viewport.cursor - 1),
            _ => self.outline.file_of(item).map(Item::File),
        });
        change(&mut self.outline);
        let found = item.into_iter().chain(fallback).find_map(|item| self.outline.position(item));
        self.hold_row(found.unwrap_or(self.viewport.cursor));
    }

    /// Moves the cursor, with as many items above it on the screen as before.
    fn hold_row(&mut self, cursor: usize) {
        let above = self.viewport.cursor.saturating_sub(self.viewport.top);
        self.viewport.cursor = cursor.min(self.outline.items().len().saturating_sub(1));
        self.viewport.top = self.viewport.cursor.saturating_sub(above);
    }

    fn item_at(&self, index: usize) -> Option<Item> {
        self.outline.items().get(index).copied()
    }

    /// What the cursor is on.
    fn item(&self) -> Option<Item> {
        self.item_at(self.viewport.cursor)
    }

    pub(super) fn text_box(&self) -> Option<&TextBox> {
        match &self.focus {
            Focus::Changes => None,
            Focus::Comment(writing) => Some(&writing.text_box),
            Focus::Search(search) => Some(&search.0),
            Focus::Files(picker) => Some(picker.text_box()),
        }
    }

    pub(super) fn edit(&mut self, change: impl FnOnce(&mut TextBox), now: Instant) {
        match &mut self.focus {
            Focus::Changes => {}
            Focus::Comment(writing) => writing.edit(change, now),
            Focus::Search(search) => {
                change(&mut search.0);
                let (query, origin) = (search.0.text(), search.1);
                self.search_for(&query, origin);
            }
            Focus::Files(picker) => picker.edit(change),
        }
    }

    pub(super) fn perform(
        &mut self,
        key: ReviewKey,
        now: Now,
        effects: &mut Vec<ViewEffect>,
    ) -> Outcome {
        let is_reading = matches!(self.focus, Focus::Changes);
        match key {
            ReviewKey::Step(items) => self.step(items),
            ReviewKey::Scroll(rows) if matches!(self.focus, Focus::Files(_)) => {
                self.perform_in_box(FormAction::Move(rows))
            }
            ReviewKey::Scroll(rows) => self.scroll(rows),
            ReviewKey::Page(direction) => {
                self.scroll(direction.sign() * (self.viewport.height.cast_signed() - 1).max(1))
            }
            ReviewKey::Jump(stop, direction) => return self.jump(stop, direction),
            ReviewKey::Click(at) if is_reading => self.click(at),
            ReviewKey::Click(_) => {}
            ReviewKey::Fold(is_folded) => self.fold(is_folded),
            ReviewKey::Open => match self.item() {
                Some(Item::Entry(file)) => self.go_to_file(file),
                Some(Item::More) => self.pick_file(),
                Some(Item::File(file)) => self.fold(!self.outline.is_folded(file)),
                _ => return self.begin_comment(now),
            },
            ReviewKey::PickFile => self.pick_file(),
            ReviewKey::Search => {
                self.focus = Focus::Search((TextBox::default(), self.viewport.cursor).into())
            }
            ReviewKey::Select => return self.toggle_range(),
            ReviewKey::Comment => return self.begin_comment(now),
            ReviewKey::DeleteComment => self.delete_comment(effects),
            ReviewKey::Send => self.send(effects),
            ReviewKey::MarkReviewed => self.mark_reviewed(false, effects),
            ReviewKey::ToggleScope => {
                self.scope = if self.scope == Scope::All { Scope::SinceReview } else { Scope::All };
                self.reload();
            }
            ReviewKey::Back => {
                if self.range_start.take().is_none() && self.search.take().is_none() {
                    return Outcome::Close { to_peek: self.returns_to_peek };
                }
            }
            ReviewKey::Form(action) if matches!(self.focus, Focus::Comment(_)) => {
                return self.perform_in_comment(action, effects);
            }
            ReviewKey::Form(action) => self.perform_in_box(action),
        }
        Outcome::Nothing
    }

    fn mark_reviewed(&self, is_quiet: bool, effects: &mut Vec<ViewEffect>) {
        if let Some(Ok(scope @ (Scope::All | Scope::SinceReview))) = self.loaded {
            let digest = self.outline.patch().digest.clone();
            let effect = ReviewEffect::MarkReviewed { scope, digest, is_quiet };
            effects.push(ViewEffect::Review(self.job, effect));
        }
    }

    pub(super) fn count_comments(&self, state: &CommentState) -> usize {
        self.outline.comments().filter(|placed| placed.comment.state == *state).count()
    }
}
