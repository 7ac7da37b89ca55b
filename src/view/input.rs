//! What keys, pastes and the mouse do.

use std::sync::Arc;
use std::time::Duration;

use ratatui::layout::Position;

use super::app::{App, Armed, Command, Link, Mode, Purpose};
use super::editor::Editor;
use super::layout::Areas;
use super::list::{Choices, Item};
use super::peek::{Tab, tabs};
use super::theme::Theme;
use crate::client::console::ConsoleEvent;
use crate::config::{Key, KeyAction};
use crate::job::{Ability, Row, RowState};
use crate::lifecycle::JobAction;
use crate::terminal::keys::Mouse;

/// How soon the stop key must come again to remove the job.
const REMOVE_WINDOW: Duration = Duration::from_secs(2);

const WHEEL_ROWS: isize = 3;

/// Whether the key's usual meaning in a text box comes first while there is text.
fn yields_to_text(action: KeyAction, key: Key) -> bool {
    use KeyAction::{Archive, Detach, Dismiss, Fold, Follow, Interrupt, Resend, Unfold, Withdraw};
    key.text().is_some()
        || matches!(
            action,
            Archive | Detach | Dismiss | Fold | Follow | Interrupt | Resend | Unfold | Withdraw
        )
}

impl App {
    /// The text box that keys go to.
    pub fn editor(&self) -> Option<&Editor> {
        match &self.mode {
            Mode::List => Some(&self.task),
            Mode::Peek(peek) => self.drafts.get(&peek.job).map(|draft| &draft.editor),
            Mode::Find => Some(&self.query),
            Mode::Rename(_, editor) => Some(editor),
            Mode::Options(_) | Mode::Follow(..) | Mode::Help(_) => None,
        }
    }

    pub fn has_text(&self) -> bool {
        self.editor().is_some_and(|editor| !editor.is_empty())
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Editor)) {
        match &mut self.mode {
            Mode::List => change(&mut self.task),
            Mode::Peek(_) => self.edit_reply(change),
            Mode::Find => {
                change(&mut self.query);
                self.reworded = true;
                self.search();
            }
            Mode::Rename(_, editor) => change(editor),
            Mode::Options(_) => self.edit_option(change),
            Mode::Follow(..) | Mode::Help(_) => {}
        }
    }

    pub fn act(&mut self, row: &Row, action: JobAction, said: String) {
        self.commands.push(Command::Act(row.id, action, Purpose::Say(said)));
    }

    pub(super) fn sense(&mut self, sensed: ConsoleEvent) {
        match sensed {
            ConsoleEvent::Key(key) => self.key(key),
            ConsoleEvent::Paste(paste) => self.edit(|editor| editor.paste(&paste)),
            ConsoleEvent::Mouse { kind, col: x, row: y } => self.mouse(kind, Position { x, y }),
            ConsoleEvent::Focus(focused) => self.refocus(focused),
            ConsoleEvent::Resized(size) => self.size = size,
            ConsoleEvent::Profile(profile) => {
                self.theme = Theme::new(&profile, self.theme.no_colour)
            }
            ConsoleEvent::Hangup => self.commands.push(Command::Quit),
        }
    }

    fn key(&mut self, key: Key) {
        let (armed, action) = (self.armed.take(), self.config.keys.action(key));
        self.notice = None;
        if self.link == Link::Stopped && action != Some(KeyAction::Back) {
            self.link = Link::Lost;
            self.commands.push(Command::Reconnect);
        }
        // A password can start with any character.
        let for_secret =
            self.peek().and(self.subject()).is_some_and(|row| row.secret) && key.text().is_some();
        let in_field = matches!(self.mode, Mode::Find | Mode::Rename(..) | Mode::Options(_));
        let writing = self.has_text() || for_secret || in_field;
        match (action.filter(|action| !writing || !yields_to_text(*action, key)), &self.mode) {
            (None, Mode::Help(_)) => self.mode = Mode::List,
            (None, _) => self.edit(|editor| editor.key(key)),
            (Some(action), Mode::List | Mode::Peek(_)) => self.main_key(action, armed),
            (Some(action), _) => self.dialog_key(action),
        }
    }

    fn main_key(&mut self, action: KeyAction, armed: Option<Armed>) {
        let (subject, peeking) = (self.subject(), self.peek().is_some());
        let page = (Areas::of(self).body.height as isize - 5).max(1);
        match action {
            KeyAction::Open | KeyAction::SendNow
                if peeking && (self.has_text() || action == KeyAction::SendNow) =>
            {
                self.send_reply(action == KeyAction::SendNow);
            }
            KeyAction::Open | KeyAction::SendNow if self.has_text() => self.dispatch(),
            KeyAction::Open | KeyAction::Peek if subject.is_none() => {
                self.fold(self.list.cursor, false)
            }
            KeyAction::Peek | KeyAction::Back if peeking => self.mode = Mode::List,
            KeyAction::Back => self.back(armed),
            KeyAction::Up | KeyAction::Down => {
                let (down, mut moved) = (action == KeyAction::Down, false);
                if self.has_text() {
                    self.edit(|editor| moved = editor.step(down));
                }
                if !moved {
                    self.step(if down { 1 } else { -1 });
                }
            }
            KeyAction::PageUp => self.scroll(-page),
            KeyAction::PageDown => self.scroll(page),
            KeyAction::Next => match self.list.next_in_need().cloned() {
                Some(row) => {
                    self.list.select(row.id);
                    self.open_peek(&row);
                }
                None => match subject.filter(|row| !peeking && row.state == RowState::NeedsInput) {
                    Some(row) => self.open_peek(&row),
                    None => self.say("nothing else needs you"),
                },
            },
            KeyAction::Fold | KeyAction::Unfold if peeking => {
                self.turn_tab(action == KeyAction::Unfold)
            }
            KeyAction::Fold | KeyAction::Unfold => {
                self.fold(self.list.cursor, action == KeyAction::Fold)
            }
            KeyAction::Find => self.mode = Mode::Find,
            KeyAction::Group => self.choose(|choices| choices.by_directory ^= true),
            KeyAction::Project => self.choose(|choices| choices.project_only ^= true),
            KeyAction::Options => self.open_options(),
            KeyAction::Follow => {
                self.mode = Mode::Follow(None, 0);
                self.commands.push(Command::ListChats);
            }
            KeyAction::Help => self.mode = Mode::Help(0),
            KeyAction::Newline | KeyAction::Editor | KeyAction::Older | KeyAction::Newer
                if peeking && subject.as_ref().is_some_and(|row| row.secret) => {}
            KeyAction::Newline => self.edit(|editor| editor.area.insert_newline()),
            KeyAction::Editor => self
                .commands
                .push(Command::Edit(self.editor().map(Editor::text).unwrap_or_default())),
            KeyAction::Older | KeyAction::Newer => self.recall(action == KeyAction::Older),
            _ => subject.into_iter().for_each(|row| self.job_key(action, &row, armed)),
        }
    }

    fn job_key(&mut self, action: KeyAction, row: &Arc<Row>, armed: Option<Armed>) {
        let name = &row.name;
        match action {
            KeyAction::Open => self.open(row, armed),
            KeyAction::Peek => self.open_peek(row),
            KeyAction::Interrupt => self.act(row, JobAction::Interrupt, String::new()),
            KeyAction::Stop => match armed {
                Some(Armed::Remove(id, at))
                    if id == row.id && self.now.steady <= at + REMOVE_WINDOW =>
                {
                    self.act(row, JobAction::Remove, format!("removed {name}"));
                }
                _ => {
                    let key = self.config.keys.key(KeyAction::Stop);
                    let done = match () {
                        () if row.can(Ability::StartAgain)
                            && row.replies_waiting + row.replies_held == 0 =>
                        {
                            String::new()
                        }
                        () if row.followed => {
                            "stopped here; the chat itself was left alone · ".into()
                        }
                        () => "stopped · ".into(),
                    };
                    if !done.is_empty() {
                        self.act(row, JobAction::Stop, String::new());
                    }
                    self.say(format!("{done}{key} again to remove {name}"));
                    self.notice
                        .iter_mut()
                        .for_each(|notice| notice.until = Some(self.now.steady + REMOVE_WINDOW));
                    self.armed = Some(Armed::Remove(row.id, self.now.steady));
                }
            },
            KeyAction::Pin => self.act(row, JobAction::Pin(!row.pinned), String::new()),
            KeyAction::Archive => {
                let said = if row.archived { String::new() } else { format!("archived {name}") };
                self.act(row, JobAction::Archive(!row.archived), said);
            }
            KeyAction::Rename => self.mode = Mode::Rename(row.id, Box::new(Editor::with(name))),
            KeyAction::Dismiss if row.draft => {
                self.act(row, JobAction::DiscardDraft, "discarded the draft".into())
            }
            KeyAction::Dismiss => self.act(row, JobAction::MarkDone, String::new()),
            KeyAction::Resend if row.can(Ability::Resend) => {
                self.act(row, JobAction::Resend, "sending again".into());
            }
            KeyAction::Withdraw => {
                let unsent = self.peek().map(|peek| peek.unsent()).unwrap_or_default();
                if let Some(reply) = unsent.into_iter().rfind(|reply| reply.is_pending()) {
                    let purpose = Purpose::Withdraw(row.id, reply.text.clone());
                    self.commands.push(Command::Act(
                        row.id,
                        JobAction::Withdraw(reply.id),
                        purpose,
                    ));
                }
            }
            _ => {}
        }
    }

    fn open(&mut self, row: &Arc<Row>, armed: Option<Armed>) {
        if !row.can(Ability::StartAgain) {
            self.commands.push(Command::Open(row.clone(), JobAction::Open));
        } else if armed == Some(Armed::Start(row.id)) {
            self.commands.push(Command::Open(row.clone(), JobAction::Reopen));
        } else {
            self.say(format!("{} is {} · Enter again to start it", row.name, row.state.label()));
            self.notice.iter_mut().for_each(|notice| notice.until = None);
            self.armed = Some(Armed::Start(row.id));
        }
    }

    /// No single key quits over typed text.
    fn back(&mut self, armed: Option<Armed>) {
        let unsent = self.drafts.iter().filter(|(_, draft)| !draft.editor.is_empty());
        let unsent =
            unsent.filter_map(|(id, _)| self.list.get(*id)).map(|row| row.name.clone()).min();
        if !self.task.is_empty() {
            let text = self.task.take();
            self.remember(text);
            self.say(format!(
                "cleared · {} brings it back",
                self.config.keys.key(KeyAction::Older)
            ));
        } else if !self.query.is_empty() {
            self.query.take();
            self.search();
        } else if let Some(name) = unsent.filter(|_| armed != Some(Armed::Quit)) {
            self.say(format!("your reply to {name} is not sent · again to quit"));
            self.armed = Some(Armed::Quit);
        } else {
            self.commands.push(Command::Quit);
        }
    }

    pub(super) fn step(&mut self, by: isize) {
        self.list.step(by);
        self.follow_selection();
    }

    fn follow_selection(&mut self) {
        match (self.list.selected().cloned(), self.peek().map(|peek| peek.job)) {
            (Some(row), Some(peeked)) if row.id != peeked => self.open_peek(&row),
            (None, Some(_)) => self.mode = Mode::List,
            _ => {}
        }
    }

    /// Scrolls the peek if one is open, and else the list.
    fn scroll(&mut self, by: isize) {
        let Mode::Peek(peek) = &mut self.mode else { return self.step(by) };
        peek.scroll =
            peek.scroll.saturating_add_signed(if peek.tab == Tab::Diff { by } else { -by });
    }

    fn turn_tab(&mut self, forward: bool) {
        let (Some(row), Mode::Peek(peek)) = (self.subject(), &mut self.mode) else { return };
        let tabs = tabs(&row);
        let at = tabs.iter().position(|tab| *tab == peek.tab).unwrap_or(0);
        (peek.tab, peek.scroll) =
            (tabs[(at + if forward { 1 } else { tabs.len() - 1 }) % tabs.len()], 0);
        self.commands.extend((peek.tab == Tab::Diff).then_some(Command::Diff(row.id)));
    }

    fn choose(&mut self, change: impl FnOnce(&mut Choices)) {
        self.list.choose(change);
        self.commands.push(Command::Remember(self.list.choices.clone()));
    }

    fn fold(&mut self, index: usize, fold: bool) {
        self.list.fold(index, fold);
        self.choose(|_| {});
    }

    fn recall(&mut self, older: bool) {
        if self.recalled.is_none() && self.has_text() {
            // What is being written becomes the newest, so that it can be come back to.
            self.remember(self.editor().map(Editor::text).unwrap_or_default());
            self.recalled = Some(0);
        }
        let last = self.prompts.len().checked_sub(1);
        self.recalled = match self.recalled {
            at if older => last.map(|last| at.map_or(0, |at| at + 1).min(last)),
            at => at.and_then(|at| at.checked_sub(1)),
        };
        let text = self.recalled.map(|at| self.prompts[at].clone()).unwrap_or_default();
        self.edit(|editor| *editor = Editor::with(&text));
    }

    fn mouse(&mut self, kind: Mouse, at: Position) {
        let areas = Areas::of(self);
        let wheel = match kind {
            Mouse::WheelUp => -1,
            Mouse::WheelDown => 1,
            Mouse::Click => 0,
            Mouse::Other => return,
        };
        (self.armed, self.notice) = (None, None);
        if !matches!(self.mode, Mode::List | Mode::Peek(_) | Mode::Find) {
            if wheel != 0 {
                self.dialog_key(if wheel > 0 { KeyAction::Down } else { KeyAction::Up });
            }
        } else if wheel != 0 && areas.list.contains(at) {
            self.step(wheel);
        } else if wheel != 0 {
            self.scroll(wheel * WHEEL_ROWS);
        } else if areas.list.contains(at) {
            let index = self.list.scroll + usize::from(at.y - areas.list.y);
            match self.list.items.get(index).cloned() {
                Some(Item::Header { folded, .. }) => self.fold(index, !folded),
                // Only a key starts an ended job again.
                Some(Item::Job(row)) if index == self.list.cursor => self.open(&row, None),
                Some(Item::Job(_)) => {
                    self.list.place(index, true);
                    self.follow_selection();
                }
                Some(Item::Gap) | None => {}
            }
        } else if let Some(row) =
            self.subject().filter(|_| areas.pane.contains(at) && self.peek().is_none())
        {
            self.open_peek(&row);
        }
    }
}
