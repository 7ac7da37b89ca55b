//! What typed text becomes: a job, a reply, or an answer to a dialog.

use super::app::{App, Command, Purpose};
use super::editor::Editor;
use crate::client::dispatch::{Plan, Task, no_agent};
use crate::job::{Choice, Row, check_text, text};
use crate::lifecycle::JobAction;

/// What Enter would do with a reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Meaning {
    Secret,
    /// Picks that option of the dialog that was on show.
    Pick(String, usize),
    DeclineAndSend,
    /// Runs one of the agent's own commands.
    Command(String),
    Text,
}

/// The `/word` that a text starts with. A path such as `/etc/hosts` is not one.
pub fn slash_command(text: &str) -> Option<&str> {
    let word = text.split(char::is_whitespace).next()?;
    let name = word.strip_prefix('/').filter(|name| name.starts_with(char::is_alphabetic))?;
    name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c)).then_some(word)
}

impl App {
    pub(super) fn edit_reply(&mut self, change: impl FnOnce(&mut Editor)) {
        let Some(row) = self.subject() else { return };
        let draft = self.drafts.entry(row.id).or_default();
        let was_empty = draft.editor.is_empty();
        change(&mut draft.editor);
        draft.secret |= row.secret;
        if draft.secret {
            draft.editor.area.set_mask_char('•');
        }
        if was_empty && !draft.editor.is_empty() {
            draft.dialog = row.dialog.as_ref().map(|dialog| dialog.id.clone());
            // By the time the reply is written, the agent is there to take it.
            if row.reaped {
                self.commands.push(Command::Act(row.id, JobAction::Prepare, Purpose::Quiet));
            }
        }
    }

    pub fn meaning(&self, row: &Row) -> Meaning {
        let draft = self.drafts.get(&row.id);
        let (text, began_at) =
            draft.map(|draft| (draft.editor.shown(), draft.dialog.clone())).unwrap_or_default();
        let still_open =
            row.dialog.as_ref().is_some_and(|dialog| Some(&dialog.id) == began_at.as_ref());
        match (began_at, text.trim().parse::<u8>()) {
            _ if row.secret => Meaning::Secret,
            (Some(dialog), Ok(number)) => Meaning::Pick(dialog, number.into()),
            _ if still_open => Meaning::DeclineAndSend,
            _ => match slash_command(&text).filter(|_| row.resumable) {
                Some(word) => Meaning::Command(word.into()),
                None => Meaning::Text,
            },
        }
    }

    pub(super) fn send_reply(&mut self, now: bool) {
        let Some(row) = self.subject() else { return };
        let meaning = self.meaning(&row);
        let text = self.drafts.get(&row.id).map(|draft| draft.editor.text()).unwrap_or_default();
        if let Err(why) = check_text(&text) {
            return self.complain(why);
        }
        self.drafts.remove(&row.id);
        self.recalled = None;
        let (raw, now) =
            (matches!(meaning, Meaning::Command(_)), now || meaning == Meaning::DeclineAndSend);
        match meaning {
            Meaning::Secret => self.act(&row, JobAction::Secret(text.into()), String::new()),
            Meaning::Pick(dialog, number) => {
                self.act(
                    &row,
                    JobAction::Answer { dialog, choice: Choice::Number(number) },
                    "answered".into(),
                );
            }
            _ => {
                // A command may yet take it as a password.
                if row.resumable {
                    self.remember(text.clone());
                }
                let action = JobAction::Reply { text: text.as_str().into(), raw, now };
                self.commands.push(Command::Act(row.id, action, Purpose::Reply(row.id, text)));
            }
        }
    }

    pub(super) fn dispatch(&mut self) {
        let (typed, next) = (self.task.text(), &self.next);
        if let Err(why) = check_text(&typed) {
            return self.complain(why);
        }
        let (task, name, prompt) = match typed.strip_prefix('!').map(str::trim) {
            Some("") => return self.complain("type a command after the !"),
            Some(line) => {
                let argv = vec![self.shell.clone(), "-c".into(), line.into()];
                (Task::Command(argv), Some(text::name_of_command(line)), None)
            }
            None if next.agent.is_none() => {
                return self.complain(format!("{} · ! runs a command now", no_agent()));
            }
            None => {
                let (agent, model) = (next.agent.clone(), next.model.clone());
                (
                    Task::Agent { agent, model, flags: Vec::new(), resume: None },
                    None,
                    Some(typed.clone()),
                )
            }
        };
        // Where the form agrees with the settings, they decide, and pass over what is no repository.
        let worktree = (next.worktree != self.config.worktree).then_some(next.worktree);
        let raw = slash_command(&typed).is_some();
        let plan =
            Plan { task, prompt, raw, name, cwd: Some(next.cwd.clone()), worktree, keep: None };
        self.commands.push(Command::Dispatch(Box::new(plan), Purpose::Dispatch(typed.clone())));
        self.task.take();
        self.remember(typed);
    }
}
