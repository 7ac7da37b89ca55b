//! Keys in the small modes: find, rename, the next job's options, follow and help.

use std::collections::BTreeSet;
use std::path::Path;

use super::app::{App, Command, Mode, Purpose};
use super::editor::Editor;
use super::list::home_of;
use super::options::{FIELDS, Field, Form};
use crate::config::{ACTIONS, KeyAction, tilde};
use crate::lifecycle::JobAction;

impl App {
    pub(super) fn dialog_key(&mut self, action: KeyAction) {
        let by = match action {
            KeyAction::Up => -1,
            KeyAction::Down => 1,
            KeyAction::PageUp => -5,
            KeyAction::PageDown => 5,
            _ => 0,
        };
        match (&mut self.mode, action) {
            (Mode::Find, KeyAction::Back) => {
                self.query.take();
                self.search();
                self.mode = Mode::List;
            }
            (Mode::Find, _) if by != 0 => self.step(by),
            (Mode::Rename(job, editor), KeyAction::Open) => {
                let rename = JobAction::Rename(editor.text());
                self.commands.push(Command::Act(*job, rename, Purpose::Say(String::new())));
                self.mode = Mode::List;
            }
            (Mode::Options(form), _) if by != 0 => {
                form.at =
                    (form.at as isize + by.signum()).rem_euclid(FIELDS.len() as isize) as usize;
                form.typed = None;
                self.offer();
            }
            (Mode::Options(form), KeyAction::Next) => {
                form.complete();
                if form.typed.as_ref() == Some(&form.value(form.field())) {
                    self.offer();
                }
            }
            (Mode::Options(form), KeyAction::Open) => {
                let next = form.result(&self.next.cwd, self.home.as_deref());
                if let Some(Err(why)) =
                    next.agent.as_ref().map(|agent| self.config.check_name(agent))
                {
                    return self.complain(why);
                }
                self.commands.push(Command::CheckDirectory(next.cwd.clone()));
                (self.next, self.mode) = (next, Mode::List);
            }
            (Mode::Follow(Some(chats), at), _) if by != 0 => {
                *at = at.saturating_add_signed(by).min(chats.len())
            }
            (Mode::Follow(Some(chats), at), KeyAction::Open) => {
                let chosen =
                    chats.drain(..).enumerate().filter(|(index, _)| *at == 0 || *at == index + 1);
                self.commands.extend(chosen.map(|(_, chat)| Command::Follow(chat)));
                self.mode = Mode::List;
            }
            (Mode::Help(scroll), _) if by != 0 => {
                *scroll = scroll.saturating_add_signed(by).min(ACTIONS.len() - 1)
            }
            (Mode::Help(_), _) | (_, KeyAction::Back | KeyAction::Open) => self.mode = Mode::List,
            _ => {}
        }
    }

    pub(super) fn open_options(&mut self) {
        self.mode = Mode::Options(Box::new(Form::new(&self.next, self.home.as_deref())));
        self.offer();
    }

    pub(super) fn edit_option(&mut self, change: impl FnOnce(&mut Editor)) {
        let Mode::Options(form) = &mut self.mode else { return };
        let (editor, before) = (&mut form.values[form.at], form.typed.is_none());
        let old = editor.text();
        change(editor);
        // The first thing typed replaces the value, unless it goes on with the path.
        let added =
            editor.text().strip_prefix(&old).filter(|added| !added.is_empty()).map(String::from);
        let in_path = form.field() == Field::Directory && added.as_deref() == Some("/");
        if let Some(added) = added.filter(|_| before && !in_path) {
            form.values[form.at] = Editor::with(&added);
        }
        form.typed = Some(form.values[form.at].text());
        self.offer();
    }

    /// Works out what the form's field could be.
    fn offer(&mut self) {
        let Mode::Options(form) = &mut self.mode else { return };
        let agent = form.value(Field::Agent);
        let rows = self.list.all();
        form.known = match form.field() {
            Field::Agent => self.config.agent_names().into_iter().map(String::from).collect(),
            Field::Worktree => vec!["yes".into(), "no".into()],
            Field::Model => {
                let used =
                    rows.filter(|row| row.agent == agent).filter_map(|row| row.model.clone());
                let listed =
                    self.config.agents.get(&agent).into_iter().flat_map(|own| own.models.clone());
                listed.chain(used).collect::<BTreeSet<_>>().into_iter().collect()
            }
            Field::Directory => {
                self.commands.extend(form.typed.clone().map(Command::Directories));
                let dirs = rows.map(|row| home_of(row)).chain([&*self.list.project]);
                // Paths are slow to compare, as they go by components.
                let mut used = BTreeSet::new();
                used.extend(dirs.map(Path::as_os_str));
                used.into_iter().map(|dir| tilde(dir.as_ref(), self.home.as_deref())).collect()
            }
        };
    }

    pub(super) fn offer_directories(&mut self, found: Vec<String>) {
        if let Mode::Options(form) = &mut self.mode
            && form.field() == Field::Directory
        {
            form.known
                .retain(|known| !found.contains(&format!("{known}/")) && !found.contains(known));
            form.known.splice(..0, found);
        }
    }
}
