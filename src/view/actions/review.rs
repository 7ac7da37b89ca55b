//! The entries of the action table for a review, and for a job's directory.

use std::path::Path;
use std::sync::Arc;

use super::{Action, ActionTable, Direction, FormAction, TextKeys};
use crate::config::KeyAction;
use crate::job::{CommentState, Row, text};
use crate::protocol::client::Scope;
use crate::view::command_form::CommandForm;
use crate::view::event::Visit;
use crate::view::review::{Focus, Review, ReviewKey, Stop};

impl ActionTable<'_> {
    /// `edit` is what the editor's key opens.
    pub(super) fn add_visits(&mut self, row: &Arc<Row>, edit: Visit) {
        self.add(KeyAction::Edit, Action::Visit(row.clone(), edit), "edit");
        self.add(KeyAction::Shell, Action::Visit(row.clone(), Visit::Shell), "shell");
        self.add(KeyAction::Command, Action::OpenCommandForm(row.clone()), "command");
    }

    pub(super) fn add_command_form(&mut self, form: &CommandForm, home: Option<&Path>) {
        self.add_box(&format!("run in {}", form.place(home)), "cancel");
    }

    fn add_box(&mut self, confirm_label: &str, cancel_label: &str) {
        self.text_keys = TextKeys::CharactersAndEditing;
        self.add(KeyAction::Open, Action::Form(FormAction::Confirm), confirm_label);
        self.add(KeyAction::Back, Action::Form(FormAction::Cancel), cancel_label);
        self.hint(&[KeyAction::Open, KeyAction::Newline, KeyAction::Back]);
    }

    pub(super) fn add_review(&mut self, row: &Arc<Row>, review: &Review) {
        match review.focus() {
            Focus::Changes => self.add_reading(row, review),
            Focus::Comment(_) => {
                self.add_box("save", "keep as a draft");
                self.add_form_moves("down");
                self.add(KeyAction::Newline, Action::InsertNewline, "new line");
                self.add(KeyAction::Editor, Action::RunEditor, "editor");
                self.hint(&[KeyAction::Editor]);
            }
            Focus::Search(_) => self.add_box("keep it", "clear"),
            Focus::Files(_) => self.add_picker("go to it"),
        }
    }

    fn add_reading(&mut self, row: &Arc<Row>, review: &Review) {
        use Direction::{Backward, Forward};
        let stop = if review.is_searching() { Stop::Match } else { Stop::Hunk };
        let next_label = if review.is_searching() { "next match" } else { "next hunk" };
        let own = review.comment_at_cursor().filter(|it| !matches!(it.state, CommentState::By(_)));
        let comment_label = match review.comment_at_cursor().map(|comment| &comment.state) {
            Some(CommentState::Draft | CommentState::Ready) => "change the comment",
            Some(CommentState::Sent) => "comment again",
            Some(CommentState::By(_)) => "pass it on",
            None => "comment",
        };
        let back_label = match (review.is_selecting(), review.is_searching()) {
            (true, _) => "end the range",
            (false, true) => "clear the search",
            (false, false) => "back",
        };
        let fold_label = review.is_on_folded_file().then_some("show it");
        let entries = [
            (KeyAction::Up, ReviewKey::Step(-1), "up"),
            (KeyAction::Down, ReviewKey::Step(1), "down"),
            (KeyAction::PageUp, ReviewKey::Page(Backward), "page up"),
            (KeyAction::PageDown, ReviewKey::Page(Forward), "page down"),
            (KeyAction::Peek, ReviewKey::Page(Forward), "page down"),
            (KeyAction::NextHunk, ReviewKey::Jump(stop, Forward), next_label),
            (KeyAction::PreviousHunk, ReviewKey::Jump(stop, Backward), "previous"),
            (KeyAction::NextFile, ReviewKey::Jump(Stop::File, Forward), "next file"),
            (KeyAction::PreviousFile, ReviewKey::Jump(Stop::File, Backward), "previous file"),
            (KeyAction::NextComment, ReviewKey::Jump(Stop::Comment, Forward), "next comment"),
            (KeyAction::Fold, ReviewKey::Fold(true), "fold"),
            (KeyAction::Unfold, ReviewKey::Fold(false), "unfold"),
            (KeyAction::Open, ReviewKey::Open, fold_label.unwrap_or("open")),
            (KeyAction::Files, ReviewKey::PickFile, "files"),
            (KeyAction::Search, ReviewKey::Search, "search"),
            (KeyAction::Find, ReviewKey::Search, "search"),
            (KeyAction::Select, ReviewKey::Select, "range"),
            (KeyAction::Comment, ReviewKey::Comment, comment_label),
            (KeyAction::MarkReviewed, ReviewKey::MarkReviewed, "mark reviewed"),
            (KeyAction::Back, ReviewKey::Back, back_label),
        ];
        for (binding, key, label) in entries {
            self.add(binding, Action::Review(key), label);
        }
        if own.is_some() {
            self.add(KeyAction::DeleteComment, Action::Review(ReviewKey::DeleteComment), "delete");
        }
        let ready = review.count_comments(&CommentState::Ready);
        if ready > 0 {
            let label = format!("send {}", text::count(ready, "comment", "comments"));
            self.add(KeyAction::SendComments, Action::Review(ReviewKey::Send), label);
        }
        if review.has_earlier_review() {
            let label = match review.scope() {
                Scope::All | Scope::FirstFiles => "since last review",
                Scope::SinceReview => "all changes",
            };
            self.add(KeyAction::SinceReview, Action::Review(ReviewKey::ToggleScope), label);
        }
        self.add_visits(row, review.place_to_edit());
        self.add_worktree(row);
        self.add(KeyAction::Palette, Action::OpenPalette, "actions");
        self.add(KeyAction::Help, Action::OpenHelp, "help");

        self.hint_if(fold_label.is_some(), KeyAction::Open);
        self.hint(&[KeyAction::Comment, KeyAction::DeleteComment, KeyAction::SendComments]);
        self.hint(&[KeyAction::SinceReview, KeyAction::NextHunk, KeyAction::NextFile]);
        self.hint(&[KeyAction::Back, KeyAction::NextAgent]);
        self.hint_if(ready == 0, KeyAction::Land);
        self.hint(&[KeyAction::Select, KeyAction::Files, KeyAction::Search]);
        self.hint(&[KeyAction::MarkReviewed, KeyAction::Edit, KeyAction::Help]);
    }
}
