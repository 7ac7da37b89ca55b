//! The top line: the counts of jobs, what hides any of them, and where the next job will run.

use ratatui::buffer::Buffer;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::draw::{DrawContext, SEPARATOR, draw_lines, indent};
use super::event::ConnectionState;
use super::job_list::{Counts, JobList};
use super::layout::Areas;
use super::search::Search;
use super::task_box::NextJob;
use super::theme::{BOLD, DIM, Theme};
use crate::job::{RowState, text};

const NEXT_JOB_LABEL: &str = "new jobs: ";

pub(super) struct Header<'a> {
    pub(super) connection: ConnectionState,
    pub(super) list: &'a JobList,
    pub(super) search: &'a Search,
    pub(super) next_job: &'a NextJob,
}

impl Header<'_> {
    pub(super) fn draw(&self, context: &DrawContext<'_>, areas: &Areas, buffer: &mut Buffer) {
        let area = indent(areas.header, 1);
        let summary = self.summary(context.theme, area.width.into());
        let room = usize::from(area.width).saturating_sub(summary.width() + 2);
        draw_lines([summary], area, buffer);

        let next_job = self.next_job.describe(context.home);
        let right_aligned = |text: String| [Line::from(Span::styled(text, DIM)).right_aligned()];
        if NEXT_JOB_LABEL.len() + next_job.width() <= room {
            draw_lines(right_aligned(format!("{NEXT_JOB_LABEL}{next_job}")), area, buffer);
        } else if next_job.width() <= room {
            draw_lines(right_aligned(next_job), area, buffer);
        } else {
            // The user must always see where a task will run, so it moves to the rule.
            let rule = indent(areas.rule, 1);
            let fitted = text::fit(&next_job, usize::from(rule.width).saturating_sub(2));
            draw_lines(right_aligned(format!(" {fitted} ")), rule, buffer);
        }
    }

    /// Where the line is too long, counts are dropped from the end so that the filters still show.
    fn summary(&self, theme: Theme, width: usize) -> Line<'static> {
        let mut status = self.status(theme);
        let filters = self.filters(theme);
        loop {
            let mut line = Line::from(Span::styled("roost", BOLD));
            for (index, part) in status.iter().chain(&filters).enumerate() {
                line.extend([
                    Span::styled(if index == 0 { "  " } else { SEPARATOR }, DIM),
                    part.clone(),
                ]);
            }
            if line.width() <= width || status.len() <= 1 {
                return line;
            }
            status.pop();
        }
    }

    fn status(&self, theme: Theme) -> Vec<Span<'static>> {
        match self.connection {
            ConnectionState::Reconnecting => {
                vec![Span::styled("reconnecting…", theme.state(RowState::NeedsInput))]
            }
            ConnectionState::Stopped => vec![Span::styled(
                "the supervisor is stopped · any key starts it",
                theme.state(RowState::Failed),
            )],
            ConnectionState::Connecting | ConnectionState::Connected => {
                let Counts { needs_input, working, to_review, failed, completed, .. } =
                    self.list.counts();
                let count = |count: usize, label: &str, style: Style| {
                    (count > 0).then(|| Span::styled(format!("{count} {label}"), style))
                };
                let needs = if needs_input == 1 { "needs you" } else { "need you" };
                let counts = [
                    count(needs_input, needs, theme.state(RowState::NeedsInput).bold()),
                    count(working, "working", Style::new()),
                    count(to_review, "to review", Style::new()),
                    count(failed, "failed", theme.state(RowState::Failed)),
                    count(completed, "completed", DIM),
                ];
                counts.into_iter().flatten().collect()
            }
        }
    }

    fn filters(&self, theme: Theme) -> Vec<Span<'static>> {
        let mut filters = Vec::new();
        let marked = self.list.marked_rows().len();
        if marked > 0 {
            filters.push(Span::styled(format!("{marked} marked"), theme.accent()));
        }
        if self.list.is_project_only() {
            let project = self.list.project().file_name().unwrap_or_default().to_string_lossy();
            filters.push(Span::styled(format!("only {}", text::line(&project)), theme.accent()));
        }
        let query = text::line(&self.search.text_box().shown());
        if !query.is_empty() {
            filters.push(Span::styled(format!("find: {query}"), theme.accent()));
        }
        filters
    }
}
