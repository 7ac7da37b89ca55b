//! The jobs that were given one task together, side by side, so that one can be picked.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::draw::{DrawContext, draw_lines};
use super::job_list::JobList;
use super::theme::{BOLD, DIM};
use crate::job::{Row, RowState, StepState, WorktreeStatus, text};

/// A lower pane has no rows to spare for the table.
const MIN_ROWS_LEFT: u16 = 12;

const HEADINGS: [&str; 5] = ["", "size", "check", "time", "tokens"];

/// A job and those that it is compared with, in the order in which they were started.
pub(super) struct Batch {
    rows: Vec<Arc<Row>>,
    /// The job's own index.
    current: usize,
}

impl Batch {
    /// `None` unless the job has others left to be compared with.
    pub(super) fn of(row: &Row, list: &JobList) -> Option<Self> {
        row.batch.as_ref()?;
        let mut rows: Vec<_> = list.all().filter(|it| it.batch == row.batch).cloned().collect();
        rows.sort_by_key(|it| (it.created_at, it.id));
        let current = rows.iter().position(|it| it.id == row.id)?;
        (rows.len() > 1).then_some(Self { rows, current })
    }

    pub(super) fn next(&self) -> &Arc<Row> {
        &self.rows[(self.current + 1) % self.rows.len()]
    }

    /// Its agent, or its name if that agent was given the task more than once.
    pub(super) fn label<'a>(&self, row: &'a Row) -> &'a str {
        let is_repeated = self.rows.iter().any(|it| it.agent == row.agent && it.id != row.id);
        if is_repeated { &row.name } else { &row.agent }
    }

    pub(super) fn others(&self) -> Vec<Arc<Row>> {
        [&self.rows[..self.current], &self.rows[self.current + 1..]].concat()
    }

    /// How many rows of a pane the table takes, with its headings and an empty row.
    pub(super) fn height(&self, pane: Rect) -> u16 {
        let height = self.rows.len() as u16 + 2;
        if pane.height >= height + MIN_ROWS_LEFT { height } else { 0 }
    }

    pub(super) fn draw(&self, context: &DrawContext<'_>, pane: Rect, buffer: &mut Buffer) {
        let headings = HEADINGS.map(|heading| Span::styled(heading, DIM));
        let jobs = self
            .rows
            .iter()
            .enumerate()
            .map(|(index, row)| cells(row, self.label(row), index == self.current, context));
        let table: Vec<_> = [headings].into_iter().chain(jobs).collect();
        let width_of = |column: usize| {
            table.iter().map(|cells| cells[column].content.width()).max().unwrap_or(0)
        };
        let lines = table.iter().map(|cells| {
            let padded = cells.iter().enumerate().map(|(column, cell)| {
                Span::styled(text::pad(&cell.content, width_of(column) + 2), cell.style)
            });
            padded.collect::<Line>()
        });
        draw_lines(lines, Rect { height: self.height(pane), ..pane }, buffer);
    }
}

fn cells(
    row: &Row,
    label: &str,
    is_current: bool,
    context: &DrawContext<'_>,
) -> [Span<'static>; 5] {
    let (theme, tree) = (context.theme, row.worktree.clone().unwrap_or_default());
    let agent =
        format!("{} {} {}", if is_current { '▸' } else { ' ' }, row.icon(), text::line(label));
    let size = match tree.status {
        WorktreeStatus::Landed => "landed".into(),
        WorktreeStatus::Conflicts => format!("+{} -{} conflicts", tree.added, tree.removed),
        WorktreeStatus::Empty | WorktreeStatus::Ready => {
            format!("+{} -{}", tree.added, tree.removed)
        }
    };
    let check_style = theme.state(match tree.check {
        Some(StepState::Passed) => RowState::Done,
        Some(StepState::Failed) => RowState::Failed,
        Some(StepState::Running) | None => RowState::Idle,
    });
    let end = if row.state == RowState::Working { context.now } else { row.changed_at };
    let seconds = end.duration_since(row.created_at).as_secs().max(0);
    [
        Span::styled(agent, if is_current { BOLD } else { Style::new() }),
        Span::raw(size),
        Span::styled(tree.check.map_or("none", StepState::name), check_style),
        Span::raw(format!("{}:{:02}", seconds / 60, seconds % 60)),
        Span::raw(text::amount(row.tokens)),
    ]
}
