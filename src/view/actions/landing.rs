//! The entries of the action table that take a job's worktree to its target.

use std::sync::Arc;

use super::{Action, ActionTable, Direction, Entry, FormAction, TextKeys};
use crate::config::KeyAction;
use crate::job::{Ability, MergeKind, MergeOrder, Row, StepState, WorktreeStatus, text};
use crate::lifecycle::JobAction;
use crate::view::job_list::JobList;
use crate::view::landing_form::LandingForm;
use crate::view::worktree_marks::has_landed;

impl ActionTable<'_> {
    pub(super) fn add_worktree(&mut self, row: &Arc<Row>) {
        if row.worktree.is_none() {
            return;
        }
        let update = MergeOrder { kind: MergeKind::Update, message: None, tree: None };
        let requests = [
            (KeyAction::Check, Ability::Check, JobAction::Check, "check"),
            (
                KeyAction::SendFailure,
                Ability::SendFailure,
                JobAction::SendFailure,
                "send the failure",
            ),
            (KeyAction::Update, Ability::Update, JobAction::Merge(update), "update"),
            (KeyAction::SetUp, Ability::SetUp, JobAction::SetUp, "repeat the set-up"),
        ];
        for (binding, ability, action, label) in requests {
            let action = Action::Request { job: row.id, action, notice: String::new() };
            self.insert(Entry { binding, action, label: label.into(), applies: row.can(ability) });
        }
        self.insert(Entry {
            binding: KeyAction::Land,
            action: Action::Land(vec![row.clone()]),
            label: "land".into(),
            applies: row.can(Ability::Land),
        });
    }

    /// Puts the next step for its worktree in the footer.
    pub(super) fn hint_worktree(&mut self, row: &Row) {
        let Some(tree) = &row.worktree else { return };
        let conflicts = tree.status == WorktreeStatus::Conflicts;
        self.hint_if(tree.setup == Some(StepState::Failed), KeyAction::SetUp);
        self.hint_if(conflicts, KeyAction::Update);
        self.hint(&[KeyAction::SendFailure]);
        self.hint_if(!conflicts && !row.can(Ability::SendFailure), KeyAction::Land);
        self.hint_if(has_landed(row), KeyAction::RemoveLanded);
    }

    pub(super) fn add_removal_of_landed(&mut self, list: &JobList) {
        if list.counts().landed > 0 {
            let label = format!(
                "remove {}",
                text::count(list.counts().landed, "landed job", "landed jobs")
            );
            self.add(KeyAction::RemoveLanded, Action::RemoveLanded, label);
        }
    }

    pub(super) fn add_landing_of_marked(&mut self, rows: &[Arc<Row>]) {
        let rows: Vec<_> = rows.iter().filter(|row| row.can(Ability::Land)).cloned().collect();
        self.entries.retain(|entry| entry.binding != KeyAction::Land);
        if !rows.is_empty() {
            self.add(KeyAction::Land, Action::Land(rows), "land");
        }
    }

    pub(super) fn add_landing_form(&mut self, form: &LandingForm) {
        self.text_keys = TextKeys::CharactersAndEditing;
        self.add_form_moves("scroll");
        if let Some(label) = form.confirm_label() {
            self.add(KeyAction::Open, Action::Form(FormAction::Confirm), label);
        }
        if let Some(label) = form.choice_label() {
            self.add(KeyAction::Next, Action::Form(FormAction::Choose(Direction::Forward)), label);
        }
        if form.takes_message() {
            self.add(KeyAction::Newline, Action::InsertNewline, "new line");
            self.add(KeyAction::Editor, Action::RunEditor, "editor");
            self.replace(KeyAction::Up, Action::Move(Direction::Backward), "up");
            self.replace(KeyAction::Down, Action::Move(Direction::Forward), "down");
        }
        self.add(KeyAction::Back, Action::Form(FormAction::Cancel), "cancel");
        self.hint(&[KeyAction::Open, KeyAction::Next, KeyAction::Back]);
        self.hint(&[KeyAction::Newline, KeyAction::Editor]);
    }
}
