//! What passes between the rest of the view, the landing form and the Check tab.

use std::sync::Arc;

use super::{App, Mode};
use crate::job::{Ability, Event, EventKind, JobId, Row, StepState, WorkerPresence};
use crate::protocol::client::LandingPreview;
use crate::view::event::ViewEffect;
use crate::view::landing_form::LandingForm;
use crate::view::worktree_marks::has_landed;

/// Whether its set-up is all that there is to see of it.
pub(super) fn awaits_setup(row: &Row) -> bool {
    match row.worktree.as_ref().and_then(|tree| tree.setup) {
        Some(StepState::Running) => row.worker != WorkerPresence::Live,
        Some(StepState::Failed) => row.can(Ability::StartAgain),
        Some(StepState::Passed) | None => false,
    }
}

impl App {
    pub(super) fn open_landing(&mut self, rows: Vec<Arc<Row>>) {
        if let Some(row) = rows.iter().find(|row| !row.can(Ability::Land)) {
            let why = match &row.worktree {
                Some(tree) if tree.target.is_none() => "has no target",
                _ if !row.can(Ability::Update) => "can land only once it is at rest",
                _ if has_landed(row) => "has landed already",
                _ => "has no change to land",
            };
            return self.footer.show_error(format!("{} {why}", row.name));
        }
        let Some(form) = LandingForm::new(rows) else { return };
        self.list.clear_marks();
        self.effects.push(ViewEffect::PreviewLanding(form.job()));
        self.open_form(Mode::Landing(Box::new(form)));
    }

    pub(super) fn on_landing_preview(
        &mut self,
        job: JobId,
        preview: Result<LandingPreview, String>,
    ) {
        let Mode::Landing(form) = &mut self.mode else { return };
        match preview {
            _ if form.job() != job => {}
            Ok(preview) => form.set_preview(preview),
            Err(why) => {
                self.close_form();
                self.footer.show_error(why);
            }
        }
    }

    /// Says how a landing has ended, as its row may be out of sight.
    pub(super) fn announce_landing(&mut self, event: &Event) {
        let (name, said) = (&event.name, &event.text);
        match event.kind {
            EventKind::Landed => {
                self.footer.show_result(format!("{name} {said}"), String::new(), self.now.steady);
            }
            EventKind::NotLanded => self.footer.show_error(format!("{name} did not land: {said}")),
            _ => {}
        }
    }

    pub(super) fn remove_landed(&mut self) {
        self.remove(self.list.landed_rows());
    }

    pub(super) fn start_check_request(&mut self) {
        let shown = self.pane.as_ref().filter(|pane| pane.shows_check() && self.shows_pane());
        if let Some(job) = shown.map(|pane| pane.job())
            && self.output_request.try_start()
        {
            self.effects.push(ViewEffect::LoadCheckOutput(job));
        }
    }

    pub(super) fn on_check_output(&mut self, job: JobId, output: Vec<String>) {
        self.output_request.finish();
        if let Some(pane) = self.pane_of(job) {
            pane.set_check_output(output);
        }
    }
}
