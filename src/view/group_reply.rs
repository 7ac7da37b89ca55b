//! The box whose text goes to every marked job.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::actions::{FormAction, FormOutcome};
use super::draw::DrawContext;
use super::event::{RequestKind, ViewEffect};
use super::history::History;
use super::job_list::JobList;
use super::job_row::is_plain_terminal;
use super::text_box::{TextBox, slash_command};
use crate::job::{Ability, check_text};
use crate::lifecycle::JobAction;

#[derive(Default)]
pub(super) struct GroupReply {
    text_box: TextBox,
}

impl GroupReply {
    pub(super) fn text_box(&self) -> &TextBox {
        &self.text_box
    }

    pub(super) fn text_box_mut(&mut self) -> &mut TextBox {
        &mut self.text_box
    }

    pub(super) fn perform(
        &mut self,
        action: FormAction,
        list: &mut JobList,
        history: &mut History,
        effects: &mut Vec<ViewEffect>,
    ) -> FormOutcome {
        match action {
            FormAction::Move(_) | FormAction::Choose(_) => return FormOutcome::StayOpen,
            FormAction::Cancel => {}
            FormAction::Confirm => match self.replies(list) {
                Ok(replies) => {
                    effects.extend(replies);
                    list.clear_marks();
                }
                Err(why) => return FormOutcome::Invalid(why),
            },
        }
        history.add(self.text_box.take());
        FormOutcome::Close
    }

    /// One reply for each job, or none. They wait behind dialogs, which the user has not read here.
    fn replies(&self, list: &JobList) -> Result<Vec<ViewEffect>, String> {
        let text = self.text_box.text();
        check_text(&text)?;
        if text.trim().is_empty() {
            return Err("type the reply first".into());
        }
        let replies = list.marked_rows().into_iter().map(|row| {
            if row.secret || !row.can(Ability::Reply) {
                return Err(format!("{} takes no reply now; unmark it", row.name));
            }
            let raw = slash_command(&text).is_some() && !is_plain_terminal(&row);
            let action = JobAction::Reply { text: text.as_str().into(), raw, now: false };
            Ok(ViewEffect::Act {
                job: row.id,
                action,
                kind: RequestKind::Reply { job: row.id, text: text.clone() },
            })
        });
        replies.collect()
    }

    pub(super) fn draw(
        &self,
        context: &DrawContext<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) -> Option<Position> {
        self.text_box.draw_with_mark("»", "Reply to every marked job", context, area, buffer)
    }
}
