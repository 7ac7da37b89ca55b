//! What the view does with keys, pastes and the mouse.

use std::sync::Arc;

use ratatui::layout::Position;

use super::landing::awaits_setup;
use super::{App, Mode};
use crate::client::console::ConsoleEvent;
use crate::client::dispatch::{Plan, Start};
use crate::config::{Key, KeyAction};
use crate::job::{Ability, Row, RowState};
use crate::lifecycle::JobAction;
use crate::terminal::keys::Mouse;
use crate::view::actions::{Action, Direction, FormAction, FormOutcome, KeyUse};
use crate::view::chat_picker::ChatPicker;
use crate::view::command_form::CommandForm;
use crate::view::event::{ConnectionState, RequestKind, ViewEffect};
use crate::view::footer::Confirmation;
use crate::view::hand_over::Recipient;
use crate::view::help::Help;
use crate::view::job_list::Clicked;
use crate::view::job_row::names;
use crate::view::layout::Areas;
use crate::view::mentions::Mention;
use crate::view::options::OptionsForm;
use crate::view::palette::palette;
use crate::view::picker::Picked;
use crate::view::rename::RenameForm;
use crate::view::resume_picker;
use crate::view::review::ReviewKey;
use crate::view::text_box::TextBox;
use crate::view::theme::Theme;

/// How many rows one notch of the mouse wheel scrolls.
const WHEEL_ROWS: isize = 3;

impl App {
    pub(super) fn on_console(&mut self, event: ConsoleEvent) {
        // An earlier event of this frame may have moved what this one acts on.
        self.lay_out();
        match event {
            ConsoleEvent::Key(key) => self.on_key(key),
            ConsoleEvent::Paste(paste) => self.edit(|text_box| text_box.paste(&paste)),
            ConsoleEvent::Mouse { kind, col, row } => self.on_mouse(kind, Position::new(col, row)),
            ConsoleEvent::Focus(is_focused) => {
                self.is_focused = is_focused;
                // Loading the peek again marks what arrived meanwhile as seen.
                if is_focused {
                    self.detail_request.set_wanted(true);
                }
            }
            ConsoleEvent::Resized(size) => self.size = size,
            ConsoleEvent::Profile(profile) => {
                self.theme = Theme::new(&profile, self.theme.no_colour())
            }
            ConsoleEvent::Hangup => self.leave(ViewEffect::Quit),
        }
    }

    fn on_key(&mut self, key: Key) {
        let pending = self.footer.clear();
        if self.connection == ConnectionState::Stopped
            && self.config.keys.action(key) != Some(KeyAction::Back)
        {
            self.connection = ConnectionState::Reconnecting;
            self.effects.push(ViewEffect::Reconnect);
        }
        // A task that starts with `@pi ` is for that agent, with or without Tab.
        if key.text() == Some(' ')
            && let Some(mentions) = &self.mentions
            && let Some(agent) = mentions.agent_named_by(&self.typed_text())
        {
            return self.complete(agent.clone());
        }
        match self.actions().key_use(key) {
            KeyUse::Action(action) => self.perform(action, pending),
            // Any key that does not scroll the help closes it.
            KeyUse::Text | KeyUse::Nothing if matches!(self.mode, Mode::Help(_)) => {
                self.close_form()
            }
            KeyUse::Text if matches!(self.mode, Mode::Review(_)) && self.text_box().is_none() => {
                ReviewKey::of_pager(key)
                    .into_iter()
                    .for_each(|key| self.perform_in_review(key, None))
            }
            KeyUse::Text => self.edit(|text_box| text_box.on_key(key)),
            KeyUse::Nothing => {}
        }
    }

    /// `pending` is what the key before this one asked to have confirmed.
    fn perform(&mut self, action: Action, pending: Option<Confirmation>) {
        match action {
            Action::Dispatch => self.dispatch(pending),
            Action::SendReply(row, timing) => {
                if let Some(pane) = &mut self.pane {
                    pane.on_reply_sent(self.search.text_box().text());
                }
                self.list.release_place();
                match self.drafts.send(&row, timing, &mut self.history) {
                    Ok(effect) => self.effects.extend(effect),
                    Err(why) => self.footer.show_error(why),
                }
            }
            Action::Open(row) => self.open(row, pending),
            Action::Peek(row) => self.open_peek(&row),
            Action::ClosePeek => self.mode = Mode::List,
            Action::CancelPick(job) => self.drafts.cancel_pick(job),
            Action::OpenNextNeedingInput => match self.list.next_needing_input().cloned() {
                Some(row) => {
                    self.list.select(row.id);
                    self.peek_at_selection();
                    self.open(row, None);
                }
                None => self.footer.show("nothing else needs you", self.now.steady),
            },
            Action::Fork(job) => {
                self.mode = Mode::List;
                self.start(Plan::of_conversation(None, Start::Fork(job.to_string())));
            }
            Action::OpenResumePicker => {
                self.open_form(Mode::Resume(Box::new(resume_picker::loading())));
                self.effects.push(ViewEffect::ListPastConversations);
            }
            Action::TurnTab(row, direction) => {
                if let Some(pane) = &mut self.pane {
                    pane.turn_tab(&row, direction);
                }
            }
            Action::GoToNextNeedingInput => self.go_to_next_needing_input(),
            Action::StopOrRemove(rows) => self.stop_or_remove(rows, pending),
            Action::UndoRemoval => self.undo_removal(),
            Action::ToggleMark(job) => {
                self.list.toggle_mark(job);
                self.list.move_selection(1);
            }
            Action::ClearMarks => self.list.clear_marks(),
            Action::ArchiveMarked(is_archived) => self.archive_marked(is_archived),
            Action::ReplyToMarked => self.open_form(Mode::GroupReply(Box::default())),
            Action::OpenPalette => {
                let picker = palette(&self.config.keys, &self.actions().applicable_bindings());
                self.open_form(Mode::Palette(Box::new(picker)));
            }
            Action::Rename(row) => self.open_form(Mode::Rename(Box::new(RenameForm::new(&row)))),
            Action::UseAnswer(job, purpose) => {
                self.effects.push(ViewEffect::LoadAnswer(job, purpose))
            }
            Action::OpenReview(row) => self.open_review(&row),
            Action::Review(key) => self.perform_in_review(key, pending),
            Action::Visit(row, visit) => self.leave(ViewEffect::Visit(row, visit)),
            Action::PullRequest(row, action) => self.act_on_pull_request(&row, action),
            Action::CopyAddress(url) => {
                self.footer
                    .show(format!("sent {url} to the terminal's clipboard"), self.now.steady);
                self.effects.push(ViewEffect::Copy(url));
            }
            Action::GoTo(row) => self.go_to(&row),
            Action::Pick(row, others) => self.pick(&row, &others, pending),
            Action::OpenCommandForm(row) => {
                let form = CommandForm::new(&row, self.task_box.shell());
                self.open_form(Mode::Command(Box::new(form)));
            }
            Action::Land(rows) => self.open_landing(rows),
            Action::RemoveLanded => self.remove_landed(),
            Action::Withdraw { job, reply, text } => {
                let kind = RequestKind::Withdraw { job, text };
                self.effects.push(ViewEffect::Act {
                    job,
                    action: JobAction::Withdraw(reply),
                    kind,
                });
            }
            Action::Request { job, action, notice } => {
                self.effects.push(ViewEffect::act_with_notice(job, action, notice))
            }
            Action::Move(direction) => self.move_line(direction),
            Action::Page(direction) => self.scroll(direction.sign() * self.areas().page_rows()),
            Action::Fold => self.effects.push(self.list.fold_selected(true)),
            Action::Unfold => self.effects.push(self.list.fold_selected(false)),
            Action::ToggleGrouping => self.effects.push(self.list.toggle_grouping()),
            Action::ToggleProjectOnly => {
                self.list.toggle_project_only();
                self.effects.push(ViewEffect::Redraw);
            }
            Action::OpenSearch => self.mode = Mode::Search,
            Action::OpenOptions => {
                let form = OptionsForm::new(
                    self.task_box.next_job(),
                    self.home.clone(),
                    &self.config,
                    &self.list,
                );
                self.open_form(Mode::Options(Box::new(form)));
            }
            Action::OpenChatPicker => {
                self.mode = Mode::ChatPicker(ChatPicker::default());
                self.effects.push(ViewEffect::ListChats);
            }
            Action::OpenHelp => {
                self.open_form(Mode::Help(Help::new(self.actions().offered_bindings())))
            }
            Action::Complete(mention) => self.complete(mention),
            Action::MoveInCompletions(direction) => {
                if let Some(mentions) = &mut self.mentions {
                    mentions.move_selection(direction.sign());
                }
            }
            Action::InsertNewline => self.edit(TextBox::insert_newline),
            Action::RunEditor => self.leave(ViewEffect::RunEditor(self.typed_text())),
            Action::Recall(direction) => {
                let text = self.history.recall(direction, self.typed_text());
                self.edit(|text_box| *text_box = TextBox::with(&text));
            }
            Action::ClearTask => {
                self.history.add(self.task_box.text_box_mut().take());
                let key = self.config.keys.label(KeyAction::Older);
                self.footer.show(format!("cleared · {key} brings it back"), self.now.steady);
            }
            Action::ClearSearch => {
                self.search.clear(&mut self.list);
                self.detail_request.set_wanted(true);
            }
            Action::Quit => self.quit(pending),
            Action::Form(action) => self.perform_in_form(action),
        }
    }

    fn dispatch(&mut self, pending: Option<Confirmation>) {
        if self.task_box.holds_slip() && pending != Some(Confirmation::Dispatch) {
            return self.footer.ask_to_dispatch(&self.config.keys);
        }
        match self.task_box.dispatch(&self.config, &mut self.history) {
            Ok(effect) => self.effects.push(effect),
            Err(why) => self.footer.show_error(why),
        }
    }

    /// Starts a job for which nothing was typed.
    fn start(&mut self, plan: Plan) {
        self.effects.push(ViewEffect::Dispatch { plan: Box::new(plan), text: String::new() });
    }

    /// A path or a command stays in the text. An agent or a project leaves it, and goes to the options.
    fn complete(&mut self, mention: Mention) {
        let mut replacement = String::new();
        match mention {
            Mention::Agent(agent) => {
                self.effects.push(self.task_box.choose_agent(agent, &self.config))
            }
            Mention::Project(dir) => self.task_box.move_to(dir, &self.config),
            Mention::Path(path) if path.ends_with('/') => replacement = format!("@{path}"),
            Mention::Path(path) => replacement = format!("@{path} "),
            Mention::Command(command) => replacement = format!("{command} "),
        }
        self.edit(|text_box| text_box.replace_mention(&replacement));
    }

    pub(super) fn open_form(&mut self, form: Mode) {
        self.covered = Some(std::mem::replace(&mut self.mode, form));
    }

    pub(super) fn close_form(&mut self) {
        self.mode = self.covered.take().unwrap_or(Mode::List);
        // The peek's job may have changed while it was covered.
        self.detail_request.set_wanted(true);
    }

    fn perform_in_form(&mut self, action: FormAction) {
        let outcome = match &mut self.mode {
            Mode::List | Mode::Peek(_) => return,
            Mode::Review(_) => return self.perform_in_review(ReviewKey::Form(action), None),
            Mode::Command(form) => {
                let outcome = form.perform(action, &mut self.effects);
                // The new job is selected, and seen, only in the list.
                if action == FormAction::Confirm && matches!(outcome, FormOutcome::Close) {
                    self.covered = None;
                }
                outcome
            }
            Mode::Landing(form) => form.perform(action, &mut self.effects),
            Mode::Search => self.search.perform(action, &mut self.list),
            Mode::Rename(form) => form.perform(action, &mut self.effects),
            Mode::Options(form) => form.perform(
                action,
                &self.config,
                &self.list,
                &mut self.task_box,
                &mut self.effects,
            ),
            Mode::ChatPicker(picker) => picker.perform(action, &mut self.effects),
            Mode::Help(help) => help.perform(action),
            Mode::GroupReply(form) => {
                form.perform(action, &mut self.list, &mut self.history, &mut self.effects)
            }
            Mode::Palette(picker) => match picker.perform(action) {
                Picked::Item(binding) => return self.perform_from_palette(binding),
                Picked::Nothing(outcome) => outcome,
            },
            Mode::Resume(picker) => match picker.perform(action) {
                Picked::Item(plan) => {
                    self.covered = None;
                    self.start(plan);
                    FormOutcome::Close
                }
                Picked::Nothing(outcome) => outcome,
            },
            Mode::HandOver(form) => match form.picker_mut().perform(action) {
                Picked::Item(recipient) => {
                    let text = form.text().to_owned();
                    return self.hand_over(recipient, &text);
                }
                Picked::Nothing(outcome) => outcome,
            },
        };
        match outcome {
            FormOutcome::StayOpen => {}
            FormOutcome::Close => self.close_form(),
            FormOutcome::Invalid(why) => self.footer.show_error(why),
        }
    }

    fn perform_from_palette(&mut self, binding: KeyAction) {
        self.close_form();
        self.lay_out();
        match self.actions().action(binding) {
            Some(action) => self.perform(action, None),
            None => self.footer.show_error("that action does not apply now".into()),
        }
    }

    /// Gives the terminal up. No key can undo a removal after that, so those that are held go first.
    fn leave(&mut self, effect: ViewEffect) {
        self.effects.extend(self.removals.take_all(self.now.steady));
        self.save_review();
        self.effects.push(effect);
    }

    /// Puts text in the recipient's box, and gives that the keyboard.
    fn hand_over(&mut self, recipient: Recipient, text: &str) {
        self.covered = None;
        self.mode = Mode::List;
        if let Recipient::Job(job) = recipient {
            let Some(row) = self.list.get(job).cloned() else {
                return self.footer.show_error("that job has been removed".into());
            };
            self.list.select(job);
            self.open_peek(&row);
        }
        self.edit(|text_box| text_box.paste(text));
    }

    fn on_mouse(&mut self, kind: Mouse, at: Position) {
        let areas = self.areas();
        let wheel = match kind {
            Mouse::WheelUp => Some(-1),
            Mouse::WheelDown => Some(1),
            Mouse::Click => None,
            Mouse::Other => return,
        };
        self.footer.clear();
        let is_over_list = areas.list.contains(at);
        let is_in_form = !matches!(self.mode, Mode::List | Mode::Peek(_) | Mode::Search);
        if matches!(self.mode, Mode::Review(_)) {
            let scroll = |lines| ReviewKey::Scroll(lines * WHEEL_ROWS);
            self.perform_in_review(wheel.map_or(ReviewKey::Click(at), scroll), None);
        } else if let Some(lines) = wheel {
            if is_in_form {
                self.perform_in_form(FormAction::Move(lines));
            } else if is_over_list {
                self.move_selection(lines);
            } else {
                self.scroll_pane(lines * WHEEL_ROWS);
            }
        } else if !is_in_form {
            self.on_click(at, &areas);
        }
    }

    fn on_click(&mut self, at: Position, areas: &Areas) {
        if areas.list.contains(at) {
            match self.list.click(usize::from(at.y - areas.list.y)) {
                Clicked::Header(save) => self.effects.push(save),
                // A click never confirms, so only a key starts an ended job again.
                Clicked::SelectedJob(row) => self.open(row, None),
                Clicked::OtherJob => self.peek_at_selection(),
                Clicked::Nothing => {}
            }
        } else if areas.pane.contains(at)
            && self.peeked_job().is_none()
            && let Some(row) = self.list.selected().cloned()
        {
            self.open_peek(&row);
        }
    }

    fn open(&mut self, row: Arc<Row>, pending: Option<Confirmation>) {
        if awaits_setup(&row) {
            self.open_peek(&row);
            if let Some(pane) = self.pane_of(row.id).filter(|_| row.dialog.is_none()) {
                pane.show_check();
            }
        } else if !row.can(Ability::StartAgain) {
            self.leave(ViewEffect::Attach(row, JobAction::Open));
        } else if pending == Some(Confirmation::StartAgain(row.id)) {
            self.list.release_place();
            self.leave(ViewEffect::Attach(row, JobAction::Reopen));
        } else {
            self.footer.ask_to_start_again(&row);
        }
    }

    fn stop_or_remove(&mut self, rows: Vec<Arc<Row>>, pending: Option<Confirmation>) {
        let now = self.now.steady;
        if pending
            .zip(rows.first())
            .is_some_and(|(pending, row)| pending.allows_removing(row.id, now))
        {
            return self.remove(rows);
        }
        for row in rows.iter().filter(|row| row.can(Ability::Stop)) {
            self.list.hold_selected_in_place();
            self.effects.push(ViewEffect::act(row.id, JobAction::Stop));
        }
        self.footer.ask_to_remove(&rows, &self.config.keys, now);
    }

    pub(super) fn remove(&mut self, rows: Vec<Arc<Row>>) {
        rows.iter().for_each(|row| self.list.hide(row.id));
        self.footer.offer_undo(&rows, &self.config.keys, self.now.steady);
        self.removals.hold(rows, self.now.steady);
        self.mode = Mode::List;
    }

    fn undo_removal(&mut self) {
        let rows = self.removals.undo();
        for row in &rows {
            self.list.unhide(row.id);
            self.list.select(row.id);
        }
        self.mode = Mode::List;
        self.footer.show(format!("kept {}", names(&rows)), self.now.steady);
    }

    fn archive_marked(&mut self, is_archived: bool) {
        let rows = self.list.marked_rows();
        let notice =
            format!("{} {}", if is_archived { "archived" } else { "unarchived" }, names(&rows));
        for row in rows {
            self.effects.push(ViewEffect::act_with_notice(
                row.id,
                JobAction::Archive(is_archived),
                &notice,
            ));
        }
        self.list.clear_marks();
    }

    /// A single key never quits over a reply that has not been sent.
    fn quit(&mut self, pending: Option<Confirmation>) {
        let unsent =
            self.drafts.jobs().filter_map(|job| self.list.get(job)).map(|row| &row.name).min();
        match unsent {
            Some(name) if pending != Some(Confirmation::Quit) => {
                self.footer.ask_to_quit(name, self.now.steady)
            }
            _ => self.leave(ViewEffect::Quit),
        }
    }

    fn go_to_next_needing_input(&mut self) {
        if let Some(row) = self.list.next_needing_input().cloned() {
            self.list.select(row.id);
            self.open_peek(&row);
        } else if self.peeked_job().is_none()
            && let Some(row) = self.list.selected().cloned()
            && row.state == RowState::NeedsInput
        {
            self.open_peek(&row);
        } else {
            self.footer.show("nothing else needs you", self.now.steady);
        }
    }

    pub(super) fn open_peek(&mut self, row: &Row) {
        self.mode = Mode::Peek(row.id);
        // What is on show already has been seen, even if the peek closes before it loads again.
        if row.unread && self.pane_of(row.id).is_some_and(|pane| pane.is_loaded()) {
            self.effects.push(ViewEffect::act_silently(row.id, JobAction::Seen));
        }
        self.detail_request.set_wanted(true);
        // A followed chat's options can be read only once roost is attached to the chat.
        if row.followed && row.can(Ability::Answer) {
            self.effects.push(ViewEffect::act_silently(row.id, JobAction::Prepare));
        }
    }

    /// Moves the text cursor if it has a line to go to, and otherwise the selection.
    fn move_line(&mut self, direction: Direction) {
        let mut has_moved = false;
        if self.text_box().is_some_and(|text_box| !text_box.is_empty()) {
            self.edit(|text_box| has_moved = text_box.move_line(direction));
        }
        if !has_moved && matches!(self.mode, Mode::Landing(_)) {
            self.perform_in_form(FormAction::Move(direction.sign()));
        } else if !has_moved {
            self.move_selection(direction.sign());
        }
    }

    fn move_selection(&mut self, lines: isize) {
        self.list.move_selection(lines);
        self.peek_at_selection();
    }

    /// Makes an open peek follow the selection.
    fn peek_at_selection(&mut self) {
        let Some(peeked) = self.peeked_job() else { return };
        match self.list.selected().cloned() {
            Some(row) if row.id == peeked => {}
            Some(row) => self.open_peek(&row),
            None => self.mode = Mode::List,
        }
    }

    /// Scrolls the peek if one is open, and otherwise the list.
    fn scroll(&mut self, lines: isize) {
        match self.mode {
            Mode::Peek(_) => self.scroll_pane(lines),
            _ => self.move_selection(lines),
        }
    }

    fn scroll_pane(&mut self, lines: isize) {
        match (&mut self.pane, &mut self.review) {
            (Some(pane), Some(review)) if pane.shows_changes() => review.scroll(lines),
            (Some(pane), _) => {
                pane.scroll(lines);
                if pane.needs_page() {
                    self.detail_request.set_wanted(true);
                }
            }
            (None, _) => {}
        }
    }

    /// Changes the text box that has the keyboard.
    pub(super) fn edit(&mut self, change: impl FnOnce(&mut TextBox)) {
        match &mut self.mode {
            Mode::List => change(self.task_box.text_box_mut()),
            Mode::Peek(job) => {
                if let Some(row) = self.list.get(*job) {
                    self.effects.extend(self.drafts.edit(row, change));
                }
            }
            Mode::Review(_) => {
                if let Some(review) = &mut self.review {
                    review.edit(change, self.now.steady);
                }
            }
            Mode::Command(form) => change(form.text_box_mut()),
            Mode::Landing(form) => form.edit(change),
            Mode::Search => self.search.edit(change, &mut self.list),
            Mode::GroupReply(form) => change(form.text_box_mut()),
            Mode::Palette(picker) => picker.edit(change),
            Mode::Resume(picker) => picker.edit(change),
            Mode::Rename(form) => change(form.text_box_mut()),
            Mode::Options(form) => self.effects.extend(form.edit(change, &self.config, &self.list)),
            Mode::HandOver(form) => form.picker_mut().edit(change),
            Mode::ChatPicker(_) | Mode::Help(_) => {}
        }
    }
}
