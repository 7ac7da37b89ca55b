//! The pane's Check tab: how the job's set-up, check or landing stands, above the end of its output.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::draw::{DrawContext, below, draw_lines, paragraph};
use super::theme::DIM;
use crate::config::KeyAction;
use crate::job::{Ability, Row, RowState, StepState, Worktree};

/// More than anyone scrolls through. `roost check` prints the rest.
const MAX_LINES: usize = 2000;

/// A longer line is cut, so that wrapping a screenful takes no time.
const MAX_LINE_BYTES: usize = 2000;

/// The end of a command's output, as the tab keeps it.
pub(super) fn last_lines(output: &str) -> Vec<String> {
    let lines = output.trim_end().lines().rev().take(MAX_LINES);
    let mut lines: Vec<_> =
        lines.map(|line| line[..line.floor_char_boundary(MAX_LINE_BYTES)].to_owned()).collect();
    lines.reverse();
    lines
}

#[derive(Default)]
pub(super) struct CheckTab {
    output: Vec<String>,
    /// How many lines are scrolled off the bottom. At none, it follows the output.
    scroll: usize,
}

/// Whether the tab has anything to say of this worktree.
pub(super) fn has_steps(tree: &Worktree) -> bool {
    [tree.setup, tree.check, tree.update, tree.landing].iter().any(Option::is_some)
}

/// How it stands, and the state whose colour that has.
fn headline(tree: &Worktree) -> (String, RowState) {
    use StepState::{Failed, Passed, Running};
    let note = |otherwise: &str| tree.note.clone().unwrap_or_else(|| otherwise.into());
    match (tree.setup, tree.landing.or(tree.update), tree.check) {
        (Some(Running), ..) => ("the set-up is running".into(), RowState::Working),
        (_, Some(Running), _) if tree.landing.is_some() => {
            ("it is landing".into(), RowState::Working)
        }
        (_, Some(Running), _) => ("it is being updated".into(), RowState::Working),
        (.., Some(Running)) => ("the check is running".into(), RowState::Working),
        (_, Some(Failed), _) | (.., Some(Failed)) => (note("the check failed"), RowState::Failed),
        (.., Some(Passed)) => ("the check passed".into(), RowState::Done),
        (Some(Failed), ..) => ("the set-up has not passed".into(), RowState::Failed),
        (_, Some(Passed), None) => (note("done"), RowState::Done),
        (_, None, None) => ("these files have not been checked".into(), RowState::Idle),
    }
}

impl CheckTab {
    pub(super) fn set_output(&mut self, output: Vec<String>) {
        // What the user has scrolled to stays in place as lines are added.
        if self.scroll > 0 {
            self.scroll = (self.scroll + output.len()).saturating_sub(self.output.len());
        }
        self.output = output;
    }

    /// Scrolls down by this many lines, or up if it is negative.
    pub(super) fn scroll(&mut self, lines: isize) {
        self.scroll = self.scroll.saturating_add_signed(-lines);
    }

    /// Keeps the scroll within the output.
    pub(super) fn lay_out(&mut self, height: usize) {
        self.scroll = self.scroll.min(self.output.len().saturating_sub(height / 2));
    }

    pub(super) fn draw(
        &self,
        row: &Row,
        context: &DrawContext<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let Some(tree) = &row.worktree else { return };
        let (said, state) = headline(tree);
        let mut heading = paragraph(&said, context.theme.state(state).bold(), area);
        let offers = [
            (Ability::SendFailure, KeyAction::SendFailure, "sends it to the agent"),
            (Ability::Check, KeyAction::Check, "runs the check"),
            (Ability::SetUp, KeyAction::SetUp, "repeats the set-up"),
        ];
        let offers = offers.into_iter().filter(|(ability, ..)| row.can(*ability));
        let offers =
            offers.filter_map(|(_, key, does)| Some(format!("{} {does}", context.keys.key(key)?)));
        heading.extend(paragraph(&offers.collect::<Vec<_>>().join(" · "), DIM, area));
        heading.push(Line::default());
        let rest = below(area, heading.len() as u16);
        draw_lines(heading, area, buffer);

        let from_bottom = self.output.iter().rev().skip(self.scroll);
        let rows =
            from_bottom.flat_map(|line| paragraph(line, Style::new(), rest).into_iter().rev());
        let rows: Vec<_> = rows.take(rest.height.into()).collect();
        draw_lines(rows.into_iter().rev(), rest, buffer);
    }
}
