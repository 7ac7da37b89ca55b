//! The table of what each key does now.
//!
//! It is built afresh from the view's state whenever it is needed. A key press looks its action up
//! here, the footer takes its labels from here, and the help dims the keys that are not here. So
//! no hint can name a key that does nothing.

mod deciding;
mod kinds;
mod landing;
mod review;

use std::path::Path;
use std::sync::Arc;

pub(super) use self::kinds::{Action, Direction, FormAction, FormOutcome};
use super::app::Mode;
use super::drafts::{Drafts, ReplyKind, Timing};
use super::event::{AnswerPurpose, Visit};
use super::job_list::JobList;
use super::job_row::{is_plain_terminal, names};
use super::mentions::Mentions;
use super::pane::Pane;
use super::review::Review;
use super::search::Search;
use super::task_box::TaskBox;
use super::text_box::TextBox;
use crate::config::{Config, Key, KeyAction, KeyBindings};
use crate::job::{Ability, Row, RowState, text};
use crate::lifecycle::JobAction;

/// How many lines a page key moves in a form.
const FORM_PAGE: isize = 5;

/// What a key press comes to.
pub(super) enum KeyUse {
    Action(Action),
    /// It edits the text box.
    Text,
    /// It is bound to something that does not apply now.
    Nothing,
}

/// The parts of the view that decide which actions apply.
pub(super) struct ActionInputs<'a> {
    pub(super) config: &'a Config,
    pub(super) home: Option<&'a Path>,
    pub(super) mode: &'a Mode,
    /// The job in the peek, or else the selected one.
    pub(super) job: Option<&'a Arc<Row>>,
    pub(super) list: &'a JobList,
    pub(super) pane: Option<&'a Pane>,
    pub(super) review: Option<&'a Review>,
    pub(super) search: &'a Search,
    pub(super) task_box: &'a TaskBox,
    pub(super) drafts: &'a Drafts,
    pub(super) can_undo: bool,
    pub(super) mentions: Option<&'a Mentions>,
}

/// A key and what it would do, for the footer.
pub(super) struct Hint<'a> {
    pub(super) binding: KeyAction,
    pub(super) key: Key,
    pub(super) label: &'a str,
}

struct Entry {
    binding: KeyAction,
    action: Action,
    label: String,
    /// False for a request that the job cannot take now. Its key still sends it, so that the
    /// supervisor says why, but neither the footer nor the help offers it.
    applies: bool,
}

/// Which keys the text box takes before any action does.
#[derive(Clone, Copy)]
enum TextKeys {
    /// The box is empty, so even Space and `?` are actions.
    None,
    /// The box is empty, but a password can start with any character.
    Characters,
    /// Characters, and the keys that edit a line in a shell.
    CharactersAndEditing,
}

pub(super) struct ActionTable<'a> {
    keys: &'a KeyBindings,
    text_keys: TextKeys,
    entries: Vec<Entry>,
    /// The entries that the footer shows. A narrow footer drops the last ones.
    footer: Vec<KeyAction>,
}

impl<'a> ActionTable<'a> {
    pub(super) fn new(inputs: &ActionInputs<'a>) -> Self {
        let mut table = Self {
            keys: &inputs.config.keys,
            text_keys: TextKeys::None,
            entries: Vec::new(),
            footer: Vec::new(),
        };
        match (inputs.mode, inputs.job) {
            (Mode::Peek(_), Some(row)) => table.add_peek(inputs, row),
            (Mode::List | Mode::Peek(_), _) => table.add_list(inputs),
            (Mode::Review(_), row) => {
                if let Some((row, review)) = row.zip(inputs.review) {
                    table.add_review(row, review);
                }
            }
            (Mode::Command(form), _) => table.add_command_form(form, inputs.home),
            (Mode::Landing(form), _) => table.add_landing_form(form),
            (Mode::Search, _) => {
                table.text_keys = TextKeys::CharactersAndEditing;
                table.add_form_moves("move");
                table.add(KeyAction::Open, Action::Form(FormAction::Confirm), "keep these");
                table.add(KeyAction::Back, Action::Form(FormAction::Cancel), "clear");
                table.hint(&[KeyAction::Open, KeyAction::Down, KeyAction::Back]);
            }
            (Mode::Rename(_), _) => {
                table.text_keys = TextKeys::CharactersAndEditing;
                table.add(KeyAction::Open, Action::Form(FormAction::Confirm), "rename");
                table.add(KeyAction::Back, Action::Form(FormAction::Cancel), "cancel");
                table.hint(&[KeyAction::Open, KeyAction::Back]);
            }
            (Mode::Options(form), _) => {
                table.text_keys = if form.takes_text() {
                    TextKeys::CharactersAndEditing
                } else {
                    TextKeys::Characters
                };
                let choose = |direction| Action::Form(FormAction::Choose(direction));
                table.add_form_moves("next field");
                table.add(KeyAction::Next, choose(Direction::Forward), "choose");
                table.add(KeyAction::Unfold, choose(Direction::Forward), "next value");
                table.add(KeyAction::Fold, choose(Direction::Backward), "previous value");
                table.add(KeyAction::Open, Action::Form(FormAction::Confirm), "use these");
                table.add(KeyAction::Back, Action::Form(FormAction::Cancel), "cancel");
                table.hint(&[KeyAction::Next, KeyAction::Down, KeyAction::Open, KeyAction::Back]);
            }
            (Mode::ChatPicker(picker), _) => {
                table.add_form_moves("move");
                table.add(KeyAction::Open, Action::Form(FormAction::Confirm), "follow");
                table.add(KeyAction::Back, Action::Form(FormAction::Cancel), "cancel");
                table.hint_if(picker.has_chats(), KeyAction::Open);
                table.hint(&[KeyAction::Back]);
            }
            (Mode::HandOver(_), _) => table.add_picker("put it in the box"),
            (Mode::Resume(_), _) => table.add_picker("resume it"),
            (Mode::Palette(_), _) => table.add_picker("do it"),
            (Mode::GroupReply(_), _) => {
                table.text_keys = TextKeys::CharactersAndEditing;
                let jobs = names(&inputs.list.marked_rows());
                table.add(
                    KeyAction::Open,
                    Action::Form(FormAction::Confirm),
                    format!("send to {jobs}"),
                );
                table.add(KeyAction::Back, Action::Form(FormAction::Cancel), "cancel");
                table.add_writing();
                table.hint(&[KeyAction::Open, KeyAction::Newline, KeyAction::Back]);
            }
            (Mode::Help(_), _) => {
                table.add_form_moves("scroll");
                table.add(KeyAction::Back, Action::Form(FormAction::Cancel), "back");
                table.hint(&[KeyAction::Back, KeyAction::Down]);
            }
        }
        let is_reading = |review: &Review| review.text_box().is_none();
        let acts_on_job = match inputs.mode {
            Mode::List | Mode::Peek(_) => true,
            Mode::Review(_) => inputs.review.is_some_and(is_reading),
            _ => false,
        };
        if let Some(row) = inputs.job.filter(|_| acts_on_job) {
            table.add_pull_request(row);
            table.add_batch(row, inputs.list);
        }
        if let Some(mention) = inputs.mentions.and_then(Mentions::selected) {
            table.replace(KeyAction::Next, Action::Complete(mention.clone()), "complete");
            table.replace(KeyAction::Up, Action::MoveInCompletions(Direction::Backward), "up");
            table.replace(KeyAction::Down, Action::MoveInCompletions(Direction::Forward), "down");
            table.footer.insert(0, KeyAction::Next);
        }
        table
    }

    pub(super) fn key_use(&self, key: Key) -> KeyUse {
        match self.keys.action(key) {
            Some(binding) if !self.goes_to_text(binding, key) => self
                .entry(binding)
                .map_or(KeyUse::Nothing, |entry| KeyUse::Action(entry.action.clone())),
            _ => KeyUse::Text,
        }
    }

    /// The footer's hints, the most important first.
    pub(super) fn hints(&self) -> Vec<Hint<'_>> {
        let offered = self.footer.iter().filter_map(|binding| self.offered(*binding));
        offered
            .filter_map(|entry| {
                let key = self.keys.key(entry.binding)?;
                Some(Hint { binding: entry.binding, key, label: &entry.label })
            })
            .collect()
    }

    /// Every binding whose key does something useful now.
    pub(super) fn offered_bindings(&self) -> Vec<KeyAction> {
        let bindings = self.entries.iter().map(|entry| entry.binding);
        bindings.filter(|binding| self.offered(*binding).is_some()).collect()
    }

    /// What the palette does for a binding, even one whose key the text box would take.
    pub(super) fn action(&self, binding: KeyAction) -> Option<Action> {
        self.entry(binding).map(|entry| entry.action.clone())
    }

    /// Every binding that the palette offers now.
    pub(super) fn applicable_bindings(&self) -> Vec<KeyAction> {
        self.entries.iter().filter(|entry| entry.applies).map(|entry| entry.binding).collect()
    }

    fn entry(&self, binding: KeyAction) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.binding == binding)
    }

    fn offered(&self, binding: KeyAction) -> Option<&Entry> {
        let key = self.keys.key(binding)?;
        self.entry(binding).filter(|entry| entry.applies && !self.goes_to_text(binding, key))
    }

    fn goes_to_text(&self, binding: KeyAction, key: Key) -> bool {
        use KeyAction::{
            Archive, Detach, Dismiss, Fold, Follow, Interrupt, Resend, Undo, Unfold, Withdraw,
        };
        let is_character = key.text().is_some();
        let is_editing_key = matches!(
            binding,
            Archive
                | Detach
                | Dismiss
                | Fold
                | Follow
                | Interrupt
                | Resend
                | Undo
                | Unfold
                | Withdraw
        );
        match self.text_keys {
            TextKeys::None => binding.is_of_review() && self.entry(binding).is_none(),
            TextKeys::Characters => is_character,
            TextKeys::CharactersAndEditing => is_character || is_editing_key,
        }
    }

    fn add(&mut self, binding: KeyAction, action: Action, label: impl Into<String>) {
        self.insert(Entry { binding, action, label: label.into(), applies: true });
    }

    fn replace(&mut self, binding: KeyAction, action: Action, label: &str) {
        self.entries.retain(|entry| entry.binding != binding);
        self.add(binding, action, label);
    }

    fn insert(&mut self, entry: Entry) {
        debug_assert!(self.entry(entry.binding).is_none(), "{:?} has two entries", entry.binding);
        self.entries.push(entry);
    }

    /// Puts these in the footer. Any that has no entry is left out.
    fn hint(&mut self, bindings: &[KeyAction]) {
        self.footer.extend(bindings);
    }

    fn hint_if(&mut self, is_useful: bool, binding: KeyAction) {
        if is_useful {
            self.footer.push(binding);
        }
    }

    fn add_form_moves(&mut self, down_label: &str) {
        self.add(KeyAction::Up, Action::Form(FormAction::Move(-1)), "up");
        self.add(KeyAction::Down, Action::Form(FormAction::Move(1)), down_label);
        self.add(KeyAction::PageUp, Action::Form(FormAction::Move(-FORM_PAGE)), "page up");
        self.add(KeyAction::PageDown, Action::Form(FormAction::Move(FORM_PAGE)), "page down");
    }

    fn add_picker(&mut self, confirm_label: &str) {
        self.text_keys = TextKeys::CharactersAndEditing;
        self.add_form_moves("move");
        self.add(KeyAction::Open, Action::Form(FormAction::Confirm), confirm_label);
        self.add(KeyAction::Back, Action::Form(FormAction::Cancel), "cancel");
        self.hint(&[KeyAction::Open, KeyAction::Down, KeyAction::Back]);
    }

    fn add_list(&mut self, inputs: &ActionInputs<'_>) {
        let is_typing = !inputs.task_box.text_box().is_empty();
        if is_typing {
            self.text_keys = TextKeys::CharactersAndEditing;
            let selected = inputs.job.map(Arc::as_ref);
            let label = inputs.task_box.dispatch_label(selected, inputs.config, inputs.home);
            self.add(KeyAction::Open, Action::Dispatch, &label);
            self.add(KeyAction::SendNow, Action::Dispatch, label);
            self.add(KeyAction::Back, Action::ClearTask, "clear");
        } else {
            match inputs.job {
                Some(row) => self.add(KeyAction::Open, Action::Open(row.clone()), open_label(row)),
                None if inputs.list.is_empty() => {}
                None => self.add(KeyAction::Open, Action::Unfold, "unfold"),
            }
            self.add(KeyAction::Next, Action::GoToNextNeedingInput, "next");
            if inputs.search.is_active() {
                self.add(KeyAction::Back, Action::ClearSearch, "clear the search");
            } else {
                self.add(KeyAction::Back, Action::Quit, "quit");
            }
        }
        match inputs.job {
            Some(row) => {
                self.add(KeyAction::Peek, Action::Peek(row.clone()), peek_label(row));
                self.add(KeyAction::Mark, Action::ToggleMark(row.id), "mark");
                self.add_job(row);
            }
            None if inputs.list.is_empty() => {}
            None => self.add(KeyAction::Peek, Action::Unfold, "unfold"),
        }
        self.add(KeyAction::Fold, Action::Fold, "fold");
        self.add(KeyAction::Unfold, Action::Unfold, "unfold");
        self.add_navigation(inputs);
        self.add_writing();

        let marked = inputs.list.marked_rows();
        if is_typing {
            self.hint(&[
                KeyAction::Open,
                KeyAction::Newline,
                KeyAction::Options,
                KeyAction::Editor,
            ]);
        } else if !marked.is_empty() {
            self.add_marked(marked);
        } else if let Some(row) = inputs.job {
            self.hint_if(inputs.search.is_active(), KeyAction::Back);
            self.hint(&[KeyAction::Open, KeyAction::Peek]);
            let has_changes =
                row.worktree.as_ref().is_some_and(|tree| tree.added + tree.removed > 0);
            self.hint_if(has_changes && row.settled, KeyAction::Review);
            self.hint_worktree(row);
            self.hint(&[KeyAction::NextAgent, KeyAction::Pick]);
            self.hint_if(row.can(Ability::DiscardDraft), KeyAction::Dismiss);
            self.hint(&[KeyAction::Resend, KeyAction::Stop]);
            self.hint_if(!row.can(Ability::Answer), KeyAction::Interrupt);
            self.hint_if(!row.can(Ability::DiscardDraft), KeyAction::Dismiss);
            self.hint_if(!row.can(Ability::Attach), KeyAction::Archive);
            self.hint(&[KeyAction::Palette, KeyAction::Find, KeyAction::Help]);
        } else {
            self.hint(&[KeyAction::Open, KeyAction::Options, KeyAction::Back, KeyAction::Help]);
        }
    }

    fn add_peek(&mut self, inputs: &ActionInputs<'_>, row: &Arc<Row>) {
        let reply = inputs.drafts.has_text(row.id).then(|| inputs.drafts.kind(row));
        if let Some(reply) = &reply {
            self.text_keys = TextKeys::CharactersAndEditing;
            self.add(
                KeyAction::Open,
                Action::SendReply(row.clone(), Timing::AfterTurn),
                reply.label(row),
            );
            let label = if is_plain_terminal(row) { "type it now" } else { "interrupt and send" };
            self.add(KeyAction::SendNow, Action::SendReply(row.clone(), Timing::Now), label);
        } else {
            if row.secret || inputs.drafts.awaits_words(row) {
                self.text_keys = TextKeys::Characters;
            }
            if inputs.pane.is_some_and(Pane::shows_changes) {
                self.add(KeyAction::Open, Action::OpenReview(row.clone()), "review and comment");
            } else {
                self.add(KeyAction::Open, Action::Open(row.clone()), "open");
            }
            self.add(
                KeyAction::SendNow,
                Action::SendReply(row.clone(), Timing::Now),
                "send just Enter",
            );
        }
        if let Some(reply) = inputs.pane.and_then(Pane::last_pending_reply) {
            let withdraw =
                Action::Withdraw { job: row.id, reply: reply.id, text: reply.text.clone() };
            self.add(KeyAction::Withdraw, withdraw, "take back");
        }
        let next = inputs.list.next_needing_input();
        let next_label =
            next.map_or("next".into(), |next| format!("next: {}", text::fit(&next.title, 16)));
        // After `@src/`, Tab is a reflex for completing, and must not bring up another job's dialog.
        if inputs.drafts.text_box(row.id).and_then(TextBox::mention).is_none() {
            self.add(KeyAction::Next, Action::GoToNextNeedingInput, next_label);
        }
        self.add(KeyAction::Peek, Action::ClosePeek, "back");
        if inputs.drafts.awaits_words(row) {
            self.add(KeyAction::Back, Action::CancelPick(row.id), "pick another");
        } else {
            self.add(KeyAction::Back, Action::ClosePeek, "back");
        }
        self.add(
            KeyAction::Fold,
            Action::TurnTab(row.clone(), Direction::Backward),
            "previous tab",
        );
        self.add(KeyAction::Unfold, Action::TurnTab(row.clone(), Direction::Forward), "next tab");
        self.add_job(row);
        self.add_navigation(inputs);
        // A password is one line, and must reach neither a file nor the history.
        if !row.secret {
            self.add_writing();
        }

        if let Some(reply) = reply {
            self.hint(&[KeyAction::Open]);
            self.hint_if(
                reply == ReplyKind::Text && row.can(Ability::Interrupt),
                KeyAction::SendNow,
            );
            self.hint(&[KeyAction::Newline, KeyAction::Back]);
        } else if inputs.drafts.awaits_words(row) {
            self.hint(&[KeyAction::Back]);
        } else {
            self.hint_if(inputs.pane.is_some_and(Pane::has_more_below), KeyAction::PageDown);
            self.hint_if(row.can(Ability::DiscardDraft), KeyAction::Dismiss);
            self.hint_if(next.is_some(), KeyAction::Next);
            self.hint_worktree(row);
            self.hint(&[KeyAction::NextAgent, KeyAction::Pick]);
            self.hint(&[KeyAction::Resend]);
            self.hint_if(row.can(Ability::Withdraw), KeyAction::Withdraw);
            self.hint_if(row.can(Ability::Answer), KeyAction::Interrupt);
            self.hint(&[KeyAction::Open]);
            self.hint_if(
                is_plain_terminal(row) && row.state == RowState::NeedsInput,
                KeyAction::SendNow,
            );
            self.hint(&[
                KeyAction::Unfold,
                KeyAction::PageUp,
                KeyAction::Back,
                KeyAction::Copy,
                KeyAction::HandOver,
            ]);
        }
    }

    /// What can be done to a job, from the list and from its peek alike.
    fn add_job(&mut self, row: &Arc<Row>) {
        let request =
            |action, notice: &str| Action::Request { job: row.id, action, notice: notice.into() };
        let stop_label = if row.can(Ability::StartAgain) { "remove" } else { "stop" };
        self.add(KeyAction::Stop, Action::StopOrRemove(vec![row.clone()]), stop_label);
        self.add(KeyAction::Rename, Action::Rename(row.clone()), "rename");
        self.add(KeyAction::Review, Action::OpenReview(row.clone()), "review");
        self.add_visits(row, Visit::Editor);
        self.add_worktree(row);
        if !row.is_command {
            self.add(KeyAction::Copy, Action::UseAnswer(row.id, AnswerPurpose::Copy), "copy");
            self.add(
                KeyAction::HandOver,
                Action::UseAnswer(row.id, AnswerPurpose::HandOver),
                "hand over",
            );
        }
        if row.can(Ability::Fork) {
            self.add(KeyAction::Fork, Action::Fork(row.id), "fork");
        }
        let pin_label = if row.pinned { "unpin" } else { "pin" };
        self.add(KeyAction::Pin, request(JobAction::Pin(!row.pinned), ""), pin_label);
        if row.archived {
            self.add(KeyAction::Archive, request(JobAction::Archive(false), ""), "unarchive");
        } else {
            let notice = format!("archived {}", row.name);
            self.add(KeyAction::Archive, request(JobAction::Archive(true), &notice), "archive");
        }
        if row.can(Ability::Resend) {
            self.add(KeyAction::Resend, request(JobAction::Resend, "sending again"), "resend");
        }
        self.insert(Entry {
            binding: KeyAction::Interrupt,
            action: request(JobAction::Interrupt, ""),
            label: if row.can(Ability::Answer) { "decline" } else { "interrupt" }.into(),
            applies: row.can(Ability::Interrupt),
        });
        if row.can(Ability::DiscardDraft) {
            let discard = request(JobAction::DiscardDraft, "discarded the draft");
            self.add(KeyAction::Dismiss, discard, "discard the draft");
        } else {
            self.insert(Entry {
                binding: KeyAction::Dismiss,
                action: request(JobAction::MarkDone, ""),
                label: if row.can(Ability::DropReply) { "drop the reply" } else { "mark done" }
                    .into(),
                applies: row.can(Ability::DropReply) || row.can(Ability::MarkDone),
            });
        }
    }

    /// While jobs are marked, these keys act on them and not on the selected one.
    fn add_marked(&mut self, rows: Vec<Arc<Row>>) {
        let archives = !rows.iter().all(|row| row.archived);
        let stops = rows.iter().any(|row| row.can(Ability::Stop));
        self.replace(KeyAction::Peek, Action::ReplyToMarked, "reply");
        self.add_landing_of_marked(&rows);
        self.replace(
            KeyAction::Stop,
            Action::StopOrRemove(rows),
            if stops { "stop" } else { "remove" },
        );
        self.replace(
            KeyAction::Archive,
            Action::ArchiveMarked(archives),
            if archives { "archive" } else { "unarchive" },
        );
        self.replace(KeyAction::Back, Action::ClearMarks, "unmark all");
        self.hint(&[
            KeyAction::Peek,
            KeyAction::Land,
            KeyAction::Stop,
            KeyAction::Archive,
            KeyAction::Back,
            KeyAction::Mark,
        ]);
    }

    fn add_navigation(&mut self, inputs: &ActionInputs<'_>) {
        if inputs.can_undo {
            self.add(KeyAction::Undo, Action::UndoRemoval, "undo");
            self.hint(&[KeyAction::Undo]);
        }
        self.add(KeyAction::Palette, Action::OpenPalette, "actions");
        self.add(KeyAction::Up, Action::Move(Direction::Backward), "up");
        self.add(KeyAction::Down, Action::Move(Direction::Forward), "down");
        self.add(KeyAction::PageUp, Action::Page(Direction::Backward), "scroll");
        self.add(KeyAction::PageDown, Action::Page(Direction::Forward), "more");
        self.add(KeyAction::Find, Action::OpenSearch, "find");
        self.add_removal_of_landed(inputs.list);
        self.add(KeyAction::Group, Action::ToggleGrouping, "group");
        self.add(KeyAction::Project, Action::ToggleProjectOnly, "this project");
        self.add(KeyAction::Options, Action::OpenOptions, "options");
        self.add(KeyAction::OpenNext, Action::OpenNextNeedingInput, "open the next");
        self.add(KeyAction::Resume, Action::OpenResumePicker, "resume");
        self.add(KeyAction::Follow, Action::OpenChatPicker, "follow");
        self.add(KeyAction::Help, Action::OpenHelp, "help");
    }

    fn add_writing(&mut self) {
        self.add(KeyAction::Newline, Action::InsertNewline, "new line");
        self.add(KeyAction::Editor, Action::RunEditor, "editor");
        self.add(KeyAction::Older, Action::Recall(Direction::Backward), "earlier prompt");
        self.add(KeyAction::Newer, Action::Recall(Direction::Forward), "later prompt");
    }
}

fn open_label(row: &Row) -> &'static str {
    if row.can(Ability::StartAgain) {
        if row.is_command { "run again" } else { "start again" }
    } else if row.can(Ability::Wake) {
        "wake"
    } else {
        "open"
    }
}

fn peek_label(row: &Row) -> &'static str {
    if row.can(Ability::Answer) {
        "answer"
    } else if row.can(Ability::Reply) {
        "reply"
    } else {
        "peek"
    }
}
