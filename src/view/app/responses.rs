//! What the view does with the supervisor's events and answers.

use std::sync::Arc;

use super::{App, Mode};
use crate::client::Done;
use crate::job::{Event, EventKind, JobId, Row, text};
use crate::lifecycle::JobAction;
use crate::protocol::client::Stretch;
use crate::view::conversation::LoadedPeek;
use crate::view::event::{AnswerPurpose, RequestKind, ViewEffect};
use crate::view::hand_over::HandOver;

/// Leaves room in an alert for what has happened.
const ALERT_TITLE_COLUMNS: usize = 32;

impl App {
    pub(super) fn on_row_changed(&mut self, row: Arc<Row>) {
        self.drafts.on_row_changed(&row);
        self.search.on_row_changed(&row, &mut self.list);
        if let Some(review) = self.review_of(row.id) {
            review.on_row_changed(&row);
        }
        if self.pane_of(row.id).is_some() {
            self.output_request.set_wanted(true);
            self.detail_request.set_wanted(true);
        }
        self.list.put(row);
    }

    /// A job that someone has given new work is not removed from under them.
    pub(super) fn spare_if_replied_to(&mut self, event: &Event) {
        if event.kind == EventKind::ReplyQueued && self.removals.spare(event.job) {
            self.list.unhide(event.job);
            self.footer
                .show(format!("kept {}, as it has a new reply", event.name), self.now.steady);
        }
    }

    /// Alerts the user to an event, unless they are looking at its job.
    pub(super) fn notify(&mut self, event: &Event) {
        let is_looking = self.is_focused && self.peeked_job() == Some(event.job);
        if !is_looking && let Some(alert) = event.kind.alert() {
            let job = self.list.get(event.job).map_or(&event.name, |row| &row.title);
            self.effects.push(ViewEffect::Notify {
                title: format!("{} {alert}", text::fit(job, ALERT_TITLE_COLUMNS)),
                text: event.text.clone(),
                needs_input: event.kind == EventKind::Question,
            });
        }
    }

    pub(super) fn on_peek(&mut self, loaded: LoadedPeek) {
        let job = loaded.peek.row.id;
        let has_news = loaded.peek.row.unread || !loaded.peek.unseen.is_empty();
        // An earlier page brings none of what has been said meanwhile, and a full one not all.
        let is_behind = match loaded.asked {
            Stretch::Before(_) => true,
            Stretch::After(_) => loaded.passage.has_later && !self.search.is_active(),
            Stretch::Opening { .. } => false,
        };
        let is_peeking = self.peeked_job() == Some(job);
        let Some(pane) = self.pane_of(job) else { return };
        pane.set_peek(loaded, is_peeking);
        if is_behind {
            self.detail_request.set_wanted(true);
        }
        if has_news && is_peeking && self.is_focused {
            self.effects.push(ViewEffect::act_silently(job, JobAction::Seen));
        }
    }

    pub(super) fn on_answer(&mut self, job: JobId, purpose: AnswerPurpose, answer: Option<String>) {
        let Some(row) = self.list.get(job) else { return };
        let Some(answer) = answer else {
            return self.footer.show_error(format!("{} has given no answer yet", row.name));
        };
        match purpose {
            AnswerPurpose::Copy => {
                let lines = text::count(answer.lines().count(), "line", "lines");
                self.footer
                    .show(format!("sent {lines} to the terminal's clipboard"), self.now.steady);
                self.effects.push(ViewEffect::Copy(answer));
            }
            AnswerPurpose::HandOver => {
                // A form that was opened while the answer loaded is left alone.
                if matches!(self.mode, Mode::List | Mode::Peek(_)) {
                    self.open_form(Mode::HandOver(Box::new(HandOver::new(
                        row, &answer, &self.list,
                    ))));
                }
            }
        }
    }

    pub(super) fn on_success(&mut self, request: RequestKind, Done { row, remark }: Done) {
        match request {
            RequestKind::Dispatch { .. } | RequestKind::Follow => {
                if matches!(self.mode, Mode::List) {
                    self.list.select(row.id);
                    // A job that was started with no task is there to be given one.
                    let has_no_task = request == RequestKind::Dispatch { text: String::new() };
                    if has_no_task && self.task_box.text_box().is_empty() {
                        self.mode = Mode::Peek(row.id);
                    }
                }
                // The subscription may already have brought a newer row.
                if self.list.get(row.id).is_none() {
                    self.list.put(row.into());
                }
            }
            RequestKind::Reply { .. } => {
                let notice = match row.wait_reason {
                    Some(reason) => format!("stored · waiting for {}", reason.description()),
                    None => remark,
                };
                self.footer.show(notice, self.now.steady);
            }
            RequestKind::Withdraw { job, text } => self.drafts.restore(job, &text),
            RequestKind::Plain { notice } => {
                self.footer.show_result(notice, remark, self.now.steady)
            }
            RequestKind::Remove { name, .. } => {
                self.footer.show_result(format!("removed {name}"), remark, self.now.steady)
            }
            RequestKind::Silent => {}
        }
    }

    pub(super) fn on_failure(&mut self, request: RequestKind, why: String) {
        match request {
            RequestKind::Silent => return,
            RequestKind::Remove { job, .. } => self.list.unhide(job),
            RequestKind::Dispatch { text } => self.task_box.text_box_mut().prepend(&text),
            RequestKind::Reply { job, text } => self.drafts.restore(job, &text),
            RequestKind::Follow | RequestKind::Withdraw { .. } | RequestKind::Plain { .. } => {}
        }
        self.footer.show_error(why);
    }
}
