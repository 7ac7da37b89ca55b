//! What takes the place of a list that has no rows: why, and what to do next.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::draw::{DrawContext, draw_lines, paragraph};
use super::job_list::JobList;
use super::search::Search;
use super::task_box::NextJob;
use super::theme::{BOLD, DIM};
use crate::client::dispatch::no_agent;
use crate::config::KeyAction;

/// An area this tall has room for empty rows around the heading.
const MIN_HEIGHT_FOR_GAPS: u16 = 9;

pub(super) enum EmptyReason<'a> {
    NoMatch,
    NoneInProject,
    NoJobs { agent: &'a str },
    NoJobsAndNoAgent,
}

impl<'a> EmptyReason<'a> {
    pub(super) fn of(list: &JobList, search: &Search, next_job: &'a NextJob) -> Self {
        if search.is_active() {
            Self::NoMatch
        } else if list.is_project_only() && list.all().next().is_some() {
            Self::NoneInProject
        } else if let Some(agent) = &next_job.agent {
            Self::NoJobs { agent }
        } else {
            Self::NoJobsAndNoAgent
        }
    }

    fn heading(&self) -> String {
        match self {
            Self::NoMatch => "No job matches".into(),
            Self::NoneInProject => "No jobs in this project".into(),
            Self::NoJobs { agent } => format!(
                "Type a task below and press Enter: {agent} starts on it in the background."
            ),
            Self::NoJobsAndNoAgent => {
                "Type ! and a command below, such as !make test, and press Enter.".into()
            }
        }
    }

    fn advice(&self, context: &DrawContext<'_>) -> String {
        match self {
            Self::NoMatch => String::new(),
            Self::NoneInProject => {
                format!("{} shows them all.", context.keys.label(KeyAction::Project))
            }
            Self::NoJobs { .. } => "Start with ! to run a command instead, such as !cargo test.\n\
                Jobs go on after you close this view."
                .into(),
            Self::NoJobsAndNoAgent => format!(
                "It runs in the background, and shows here when it needs you.\nFor tasks, {}.",
                no_agent()
            ),
        }
    }

    pub(super) fn draw(&self, context: &DrawContext<'_>, area: Rect, buffer: &mut Buffer) {
        let mut lines = paragraph(&self.heading(), BOLD, area);
        if area.height >= MIN_HEIGHT_FOR_GAPS {
            lines.insert(0, Line::default());
            lines.push(Line::default());
        }
        lines.extend(paragraph(&self.advice(context), DIM, area));
        draw_lines(lines, area, buffer);
    }
}
