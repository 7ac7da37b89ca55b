//! The box that starts a command in a job's directory.

use std::path::Path;
use std::sync::Arc;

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
    job: Arc<Row>,
    shell: String,
    line: TextBox,
}

impl CommandForm {
    pub(super) fn new(job: &Arc<Row>, shell: &str) -> Self {
        Self { job: job.clone(), shell: shell.into(), line: TextBox::default() }
    }

    pub(super) fn text_box(&self) -> &TextBox {
        &self.line
    }

    pub(super) fn text_box_mut(&mut self) -> &mut TextBox {
        &mut self.line
    }

    /// Where the command will run, in words.
    pub(super) fn place(&self, home: Option<&Path>) -> String {
        match self.job.worktree {
            Some(_) => format!("the worktree of {}", self.job.name),
            None => text::line(&tilde(&self.job.cwd, home)),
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
                    worktree: Some(false),
                    ..Plan::of(Task::Command(vec![self.shell.clone(), "-c".into(), line.into()]))
                };
                effects.push(ViewEffect::Dispatch {
                    plan: plan.inside(&self.job).into(),
                    text: format!("!{line}"),
                });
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
