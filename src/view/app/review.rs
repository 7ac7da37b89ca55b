//! Where the review is shown, and what passes between it and the rest of the view.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{App, Mode};
use crate::config::KeyAction;
use crate::job::{JobId, Row};
use crate::lifecycle::JobAction;
use crate::view::draw::{DrawContext, below, draw_lines, indent};
use crate::view::event::ViewEffect;
use crate::view::footer::Confirmation;
use crate::view::job_row::title;
use crate::view::layout::Areas;
use crate::view::review::{Outcome, Review, ReviewEvent, ReviewKey};
use crate::view::worktree_marks::awaits_review;

impl App {
    pub(super) fn review_of(&mut self, job: JobId) -> Option<&mut Review> {
        self.review.as_mut().filter(|review| review.job() == job)
    }

    /// Makes the review that of this job.
    fn turn_review_to(&mut self, row: &Row) -> &mut Review {
        if self.review_of(row.id).is_none() {
            self.save_review();
            self.review = None;
        }
        self.review.get_or_insert_with(|| Review::new(row))
    }

    pub(super) fn open_review(&mut self, row: &Row) {
        let was_peeking = matches!(self.mode, Mode::Peek(_));
        self.turn_review_to(row).open(was_peeking);
        self.mode = Mode::Review(row.id);
        if row.unread {
            self.effects.push(ViewEffect::act_silently(row.id, JobAction::Seen));
        }
    }

    /// The whole body while it has the keyboard, and otherwise the pane's Changes tab.
    fn review_area(&self, areas: &Areas) -> Option<Rect> {
        if matches!(self.mode, Mode::Review(_)) {
            return Some(below(areas.body, 1));
        }
        let pane = self.pane.as_ref().filter(|pane| pane.shows_changes());
        Some(pane.filter(|_| !areas.pane.is_empty())?.content_area(self.pane_area(areas)))
    }

    pub(super) fn lay_out_review(&mut self, row: &Row, areas: &Areas) {
        let has_keyboard = matches!(self.mode, Mode::Review(_));
        match self.review_area(areas) {
            Some(area) => self.turn_review_to(row).lay_out(area, has_keyboard),
            // Its changes are likely to be wanted next, and are then there at once.
            None if matches!(self.mode, Mode::Peek(_)) && awaits_review(row) => {
                self.turn_review_to(row).hide();
            }
            None => self.review.iter_mut().for_each(Review::hide),
        }
    }

    pub(super) fn start_review_requests(&mut self) {
        if let Some(review) = &mut self.review {
            review.start_requests(self.now.steady, &mut self.effects);
            self.effects.extend(
                self.list.get(review.job()).and_then(|row| review.follow_pull_request(row)),
            );
        }
    }

    /// Stores a comment that is being written, as no later frame may.
    pub(super) fn save_review(&mut self) {
        if let Some(review) = &mut self.review {
            review.save_draft(&mut self.effects);
        }
    }

    pub(super) fn on_review_event(&mut self, job: JobId, event: ReviewEvent) {
        if let Some(review) = self.review_of(job) {
            let outcome = review.on_event(event);
            self.take_review_outcome(outcome);
        }
    }

    pub(super) fn perform_in_review(&mut self, key: ReviewKey, pending: Option<Confirmation>) {
        let Some(review) = &mut self.review else { return };
        if key == ReviewKey::DeleteComment
            && let Some(comment) = review.comment_at_cursor()
            && pending != Some(Confirmation::DeleteComment(comment.id))
        {
            let key = self.config.keys.label(KeyAction::DeleteComment);
            let question = format!("{key} again to delete this comment");
            return self.footer.ask(question, Confirmation::DeleteComment(comment.id));
        }
        let outcome = review.perform(key, self.now, &mut self.effects);
        self.take_review_outcome(outcome);
    }

    fn take_review_outcome(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Nothing => {}
            Outcome::Notice(notice) => self.footer.show(notice, self.now.steady),
            Outcome::Error(why) => self.footer.show_error(why),
            Outcome::Close { to_peek } => {
                self.mode = self.peeked_job().filter(|_| to_peek).map_or(Mode::List, Mode::Peek);
                self.detail_request.set_wanted(true);
            }
        }
    }

    pub(super) fn draw_review(
        &self,
        context: &DrawContext<'_>,
        areas: &Areas,
        buffer: &mut Buffer,
    ) {
        let Some((row, review)) = self.current_job().zip(self.review.as_ref()) else { return };
        if matches!(self.mode, Mode::Review(_)) {
            let area = indent(areas.body, 1);
            draw_lines([title(row, context, area.width.into())], area, buffer);
        }
        review.draw(context, buffer);
    }
}
