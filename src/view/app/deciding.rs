//! What the view does for a pull request, and for picking among several jobs.

use std::sync::Arc;

use ratatui::layout::Rect;

use super::{App, Mode};
use crate::config::KeyAction;
use crate::job::Row;
use crate::protocol::client::PullRequestAction;
use crate::view::batch::Batch;
use crate::view::draw::below;
use crate::view::event::ViewEffect;
use crate::view::footer::Confirmation;
use crate::view::job_row::names;
use crate::view::layout::Areas;

impl App {
    pub(super) fn act_on_pull_request(&mut self, row: &Row, action: PullRequestAction) {
        let doing = match action {
            PullRequestAction::Open { .. } => "pushing",
            PullRequestAction::SendLog => "fetching the log of",
        };
        self.footer.show(format!("{doing} {}…", row.name), self.now.steady);
        self.effects.push(ViewEffect::PullRequest(row.id, action));
    }

    /// Those that the pane's job is compared with, unless its dialog needs the room.
    pub(super) fn batch(&self) -> Option<Batch> {
        Batch::of(self.current_job().filter(|row| row.dialog.is_none())?, &self.list)
    }

    /// What the table of a batch leaves of the pane.
    pub(super) fn pane_area(&self, areas: &Areas) -> Rect {
        let area = areas.pane_inside();
        below(area, self.batch().map_or(0, |batch| batch.height(area)))
    }

    /// Shows that job as the current one is shown.
    pub(super) fn go_to(&mut self, row: &Row) {
        self.list.select(row.id);
        match self.mode {
            Mode::Review(_) => self.open_review(row),
            Mode::Peek(_) => self.open_peek(row),
            _ => {}
        }
    }

    /// Discards the others, if it comes twice in a row.
    pub(super) fn pick(&mut self, row: &Row, others: &[Arc<Row>], pending: Option<Confirmation>) {
        if pending != Some(Confirmation::Pick(row.id)) {
            let key = self.config.keys.label(KeyAction::Pick);
            let question = format!(
                "{key} again to keep {} and discard {}, whose files are saved for 30 days",
                row.name,
                names(others)
            );
            return self.footer.ask(question, Confirmation::Pick(row.id));
        }
        for other in others {
            self.list.hide(other.id);
            self.effects.push(ViewEffect::Discard(other.clone()));
        }
    }
}
