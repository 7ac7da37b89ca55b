//! The box that starts a command in a job's directory.

use std::path::{Path, PathBuf};

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::actions::{FormAction, FormOutcome};
use super::draw::DrawContext;
use super::event::ViewEffect;
use super::text_box::TextBox;
use crate::client::dispatch::{Plan, Task};
use crate::config::tilde;
use crate::job::{Row, text};
use crate::protocol::client::Topic;

pub(super) struct CommandForm {
    dir: PathBuf,
    /// The job's name, if the directory is in its worktree.
    owner: Option<String>,
    shell: String,
    line: TextBox,
}

impl CommandForm {
    pub(super) fn new(row: &Row, shell: &str) -> Self {
        let owner = row.worktree.as_ref().map(|_| row.name.clone());
        Self { dir: row.cwd.clone(), owner, shell: shell.into(), line: TextBox::default() }
    }

    pub(super) fn text_box(&self) -> &TextBox {
        &self.line
    }

    pub(super) fn text_box_mut(&mut self) -> &mut TextBox {
        &mut self.line
    }

    /// Where the command will run, in words.
    pub(super) fn place(&self, home: Option<&Path>) -> String {
        match &self.owner {
            Some(name) => format!("the worktree of {name}"),
            None => text::line(&tilde(&self.dir, home)),
        }
    }

    pub(super) fn perform(&self, action: FormAction, effects: &mut Vec<ViewEffect>) -> FormOutcome {
        let typed = self.line.text();
        let line = typed.trim();
        match action {
            FormAction::Move(_) | FormAction::Choose(_) => FormOutcome::StayOpen,
            FormAction::Confirm if line.is_empty() => FormOutcome::Invalid("type a command".into()),
            FormAction::Confirm => {
                let plan = Plan {
                    topic: Some(Topic::of_command(line)),
                    cwd: Some(self.dir.clone()),
                    worktree: Some(false),
                    ..Plan::of(Task::Command(vec![self.shell.clone(), "-c".into(), line.into()]))
                };
                effects.push(ViewEffect::Dispatch { plan: plan.into(), text: format!("!{line}") });
                FormOutcome::Close
            }
            FormAction::Cancel => FormOutcome::Close,
        }
    }

    pub(super) fn draw(
        &self,
        context: &DrawContext<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) -> Option<Position> {
        let placeholder = format!("A command to run in {}", self.place(context.home));
        self.line.draw_with_mark("!", &placeholder, context, area, buffer)
    }
}
