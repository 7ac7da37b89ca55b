//! The search that narrows the list. It stays in force after its box is closed.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::actions::{FormAction, FormOutcome};
use super::draw::DrawContext;
use super::event::{LatestRequest, ViewEffect};
use super::job_list::JobList;
use super::text_box::TextBox;
use crate::job::Row;
use crate::protocol::client::Hit;

#[derive(Default)]
pub(super) struct Search {
    query: TextBox,
    /// Whether the query has been edited since its last hits.
    is_edited: bool,
    request: LatestRequest,
}

impl Search {
    pub(super) fn is_active(&self) -> bool {
        !self.query.is_empty()
    }

    pub(super) fn text_box(&self) -> &TextBox {
        &self.query
    }

    pub(super) fn edit(&mut self, change: impl FnOnce(&mut TextBox), list: &mut JobList) {
        change(&mut self.query);
        self.is_edited = true;
        self.refresh(list);
    }

    pub(super) fn clear(&mut self, list: &mut JobList) {
        self.query = TextBox::default();
        self.refresh(list);
    }

    pub(super) fn perform(&mut self, action: FormAction, list: &mut JobList) -> FormOutcome {
        match action {
            FormAction::Move(lines) => {
                list.move_selection(lines);
                FormOutcome::StayOpen
            }
            FormAction::Choose(_) => FormOutcome::StayOpen,
            FormAction::Confirm => FormOutcome::Close,
            FormAction::Cancel => {
                self.clear(list);
                FormOutcome::Close
            }
        }
    }

    /// Searches again if the change could alter the hits. Call it before the list has the new row.
    pub(super) fn on_row_changed(&mut self, row: &Row, list: &mut JobList) {
        let is_same = |old: &Row| {
            old.state == row.state && old.name == row.name && old.archived == row.archived
        };
        if !list.get(row.id).is_some_and(|old| is_same(old)) {
            self.refresh(list);
        }
    }

    fn refresh(&mut self, list: &mut JobList) {
        self.request.set_wanted(self.is_active());
        if !self.is_active() {
            list.clear_hits();
        }
    }

    /// The search to run now, if one is wanted and none is running.
    pub(super) fn start_request(&mut self) -> Option<ViewEffect> {
        self.request.try_start().then(|| ViewEffect::Search(self.query.text()))
    }

    /// Narrows the list to the hits. The result of a query that has since changed is ignored.
    pub(super) fn on_hits(
        &mut self,
        query: &str,
        hits: Result<Vec<Hit>, String>,
        list: &mut JobList,
    ) -> Result<(), String> {
        self.request.finish();
        if query != self.query.text() {
            return Ok(());
        }
        let hits = hits?;
        // The selection follows the best match only while the user types.
        if self.is_edited
            && let Some(best) = hits.first()
        {
            self.is_edited = false;
            list.select(best.id);
        }
        list.set_hits(hits);
        Ok(())
    }

    pub(super) fn draw(
        &self,
        context: &DrawContext<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) -> Option<Position> {
        self.query.draw_with_mark(
            "/",
            "Words, \"a phrase\", s:STATE, a:AGENT",
            context,
            area,
            buffer,
        )
    }
}
