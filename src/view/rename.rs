//! The box that renames a job.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::actions::{FormAction, FormOutcome};
use super::draw::DrawContext;
use super::event::ViewEffect;
use super::text_box::TextBox;
use crate::job::{JobId, Row};
use crate::lifecycle::JobAction;

pub(super) struct RenameForm {
    job: JobId,
    name: TextBox,
}

impl RenameForm {
    pub(super) fn new(row: &Row) -> Self {
        Self { job: row.id, name: TextBox::with(&row.name) }
    }

    pub(super) fn text_box(&self) -> &TextBox {
        &self.name
    }

    pub(super) fn text_box_mut(&mut self) -> &mut TextBox {
        &mut self.name
    }

    pub(super) fn perform(&self, action: FormAction, effects: &mut Vec<ViewEffect>) -> FormOutcome {
        match action {
            FormAction::Move(_) | FormAction::Choose(_) => FormOutcome::StayOpen,
            FormAction::Confirm => {
                effects.push(ViewEffect::act(self.job, JobAction::Rename(self.name.text())));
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
        self.name.draw_with_mark("✎", "A new name", context, area, buffer)
    }
}
