//! What the view shows, and where.

use std::path::Path;
use std::sync::Arc;

use ratatui::buffer::Buffer;

use super::{App, Mode};
use crate::job::{JobId, Row};
use crate::view::draw::{DrawContext, indent};
use crate::view::empty_list::EmptyReason;
use crate::view::event::ConnectionState;
use crate::view::layout::{Areas, Body};
use crate::view::mentions::Mentions;
use crate::view::pane::Pane;
use crate::view::text_box::TextBox;

impl App {
    pub(super) fn peeked_job(&self) -> Option<JobId> {
        match &self.mode {
            Mode::Peek(job) | Mode::Review(job) => Some(*job),
            _ => None,
        }
    }

    pub(super) fn pane_of(&mut self, job: JobId) -> Option<&mut Pane> {
        self.pane.as_mut().filter(|pane| pane.job() == job)
    }

    pub(super) fn shows_pane(&self) -> bool {
        !self.areas().pane.is_empty()
    }

    /// The job that keys act on: the one in the peek, or else the selected one.
    pub(super) fn current_job(&self) -> Option<&Arc<Row>> {
        match self.peeked_job() {
            Some(job) => self.list.get(job),
            None => self.list.selected(),
        }
    }

    /// The text box above the footer.
    pub(super) fn text_box(&self) -> Option<&TextBox> {
        match &self.mode {
            Mode::List => Some(self.task_box.text_box()),
            Mode::Peek(job) => self.drafts.text_box(*job),
            Mode::Review(_) => self.review.as_ref()?.text_box(),
            Mode::Command(form) => Some(form.text_box()),
            Mode::Landing(form) => Some(form.text_box()),
            Mode::HandOver(form) => Some(form.picker().text_box()),
            Mode::Search => Some(self.search.text_box()),
            Mode::GroupReply(form) => Some(form.text_box()),
            Mode::Palette(picker) => Some(picker.text_box()),
            Mode::Resume(picker) => Some(picker.text_box()),
            Mode::Rename(form) => Some(form.text_box()),
            Mode::Options(_) | Mode::ChatPicker(_) | Mode::Help(_) => None,
        }
    }

    pub(super) fn typed_text(&self) -> String {
        self.text_box().map(TextBox::text).unwrap_or_default()
    }

    pub(super) fn areas(&self) -> Areas {
        let body = match self.mode {
            Mode::Peek(_) => Body::Peek,
            Mode::List
            | Mode::Search
            | Mode::Rename(_)
            | Mode::GroupReply(_)
            | Mode::Command(_)
                if !self.list.is_empty() =>
            {
                Body::List
            }
            _ => Body::FullWidth,
        };
        Areas::new(self.size, body, self.text_box(), &self.footer)
    }

    /// Brings what drawing and the next key rely on up to date with what has changed.
    pub(super) fn lay_out(&mut self) {
        self.footer.expire(self.now.steady);
        if let Some(job) = self.peeked_job()
            && self.list.get(job).is_none()
        {
            self.drafts.remove(job);
            self.mode = Mode::List;
        }
        self.update_mentions();
        self.list.arrange(self.size);
        let areas = self.areas();
        self.list.scroll_to_selection(areas.list.height.into());
        let Some(row) = self.current_job().cloned() else {
            self.pane = None;
            return;
        };
        if self.pane_of(row.id).is_none() {
            self.pane = Some(Pane::new(&row));
            self.output_request.set_wanted(true);
            self.detail_request.set_wanted(true);
        }
        let pane_area = self.pane_area(&areas);
        if let Some(pane) = self.pane.as_mut().filter(|_| !areas.pane.is_empty()) {
            pane.lay_out(&row, pane_area, self.theme);
        }
        self.lay_out_review(&row, &areas);
    }

    /// The directory and the agent of the job that the box's text is for, unless that is a command.
    fn recipient(&self) -> Option<(&Path, Option<&str>)> {
        match &self.mode {
            Mode::List if !self.task_box.holds_command() => {
                let next = self.task_box.next_job();
                Some((&next.cwd, next.agent.as_deref()))
            }
            Mode::Peek(job) => {
                let row = self.list.get(*job).filter(|row| !row.is_command && !row.secret)?;
                Some((&row.cwd, Some(&row.agent)))
            }
            _ => None,
        }
    }

    fn update_mentions(&mut self) {
        let Some((typed, (dir, agent))) =
            self.text_box().and_then(TextBox::mention).zip(self.recipient())
        else {
            self.mentions = None;
            return;
        };
        if self.mentions.as_ref().is_some_and(|mentions| mentions.is_for(&typed, dir)) {
            return;
        }
        let mut mentions = Mentions::new(typed, dir.into());
        if matches!(self.mode, Mode::List) {
            mentions.add_agents_and_projects(&self.config, &self.list, self.home.as_deref());
        }
        self.effects.extend(mentions.look_for_more(agent));
        self.mentions = Some(mentions);
    }

    pub(super) fn draw_body(&self, context: &DrawContext<'_>, areas: &Areas, buffer: &mut Buffer) {
        let full_width = indent(areas.body, 2);
        match &self.mode {
            Mode::Help(help) => help.draw(context, full_width, buffer),
            // It is drawn with the text boxes, because it holds the cursor.
            Mode::Options(_) => {}
            Mode::Review(_) => self.draw_review(context, areas, buffer),
            Mode::Landing(form) => form.draw(context, full_width, buffer),
            Mode::HandOver(form) => form.picker().draw(context, full_width, buffer),
            Mode::Palette(picker) => picker.draw(context, full_width, buffer),
            Mode::Resume(picker) => picker.draw(context, full_width, buffer),
            Mode::ChatPicker(picker) => picker.draw(context, full_width, buffer),
            Mode::List | Mode::Search if self.list.is_empty() => {
                // Until the list has arrived, it is not known to be empty.
                if self.connection == ConnectionState::Connected {
                    let reason =
                        EmptyReason::of(&self.list, &self.search, self.task_box.next_job());
                    reason.draw(context, full_width, buffer);
                }
            }
            Mode::List
            | Mode::Search
            | Mode::Rename(_)
            | Mode::GroupReply(_)
            | Mode::Command(_)
            | Mode::Peek(_) => {
                let has_unsent_reply =
                    |job| self.drafts.has_text(job) && self.peeked_job() != Some(job);
                self.list.draw(has_unsent_reply, context, areas.list, buffer);
                self.draw_pane(context, areas, buffer);
            }
        }
    }

    fn draw_pane(&self, context: &DrawContext<'_>, areas: &Areas, buffer: &mut Buffer) {
        if areas.pane.is_empty() {
            return;
        }
        areas.draw_pane_border(buffer);
        if let Some(batch) = self.batch() {
            batch.draw(context, areas.pane_inside(), buffer);
        }
        if let Some((row, pane)) = self.current_job().zip(self.pane.as_ref()) {
            pane.draw(row, &self.preview, context, self.pane_area(areas), buffer);
            self.draw_review(context, areas, buffer);
        }
    }
}
