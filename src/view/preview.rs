//! A job's terminal screen, which is one tab of the pane.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier};
use ratatui::text::Line;

use super::draw::draw_lines;
use super::theme::DIM;
use crate::job::JobId;

pub(super) struct JobScreen {
    pub(super) job: JobId,
    pub(super) lines: Vec<Line<'static>>,
    /// False for the last screen of a worker that has ended.
    pub(super) is_live: bool,
}

#[derive(Default)]
pub(super) struct Preview {
    screen: Option<JobScreen>,
}

impl Preview {
    pub(super) fn set(&mut self, screen: JobScreen) {
        self.screen = Some(screen);
    }

    /// Draws the end of the job's screen: in colour if it is live, and otherwise dimmed.
    pub(super) fn draw_screen(&self, job: JobId, area: Rect, buffer: &mut Buffer) {
        let Some(screen) = self.screen.as_ref().filter(|screen| screen.job == job) else { return };
        let height = usize::from(area.height);
        let mut lines: Vec<_> = screen.lines.iter().collect();
        if lines.len() > height {
            // Agents pad with empty rows between the conversation and their input box.
            let is_blank =
                |line: &Line<'_>| line.spans.iter().all(|span| span.content.trim().is_empty());
            lines.dedup_by(|a, b| is_blank(a) && is_blank(b));
        }
        let hidden = lines.len().saturating_sub(height);
        draw_lines(lines.into_iter().skip(hidden).cloned(), area, buffer);
        if !screen.is_live {
            let faded = DIM
                .fg(Color::Reset)
                .bg(Color::Reset)
                .remove_modifier(Modifier::BOLD | Modifier::REVERSED);
            buffer.set_style(area.intersection(buffer.area), faded);
        }
    }
}
