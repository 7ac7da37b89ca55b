//! The help: every key, with those that did not apply when it was opened dimmed.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::actions::{FormAction, FormOutcome};
use super::draw::{DrawContext, draw_lines, paragraph, wrap};
use super::theme::DIM;
use crate::config::{ACTIONS, ActionInfo, KeyAction};
use crate::job::text;

/// A window that fits two columns of this width gets two.
const MIN_COLUMN_WIDTH: u16 = 50;
const MAX_COLUMN_WIDTH: u16 = 72;
const KEY_WIDTH: usize = 10;

const LEGEND: &str =
    "⠹ working   ? needs input   ○ idle   ✓ done   ✗ failed   ■ stopped   ∙ reaped   • unread";

/// The actions worth listing where these apply. A review has its own, and few of the others.
pub(super) fn listed_actions(applying: &[KeyAction]) -> impl Iterator<Item = &'static ActionInfo> {
    let is_in_review = applying.iter().any(|action| action.is_of_review());
    ACTIONS.iter().filter(move |info| match info.action.is_of_review() {
        true => is_in_review,
        false => !is_in_review || applying.contains(&info.action),
    })
}

pub(super) struct Help {
    offered: Vec<KeyAction>,
    /// How many entries of each column are scrolled off the top.
    scroll: usize,
}

impl Help {
    pub(super) fn new(offered: Vec<KeyAction>) -> Self {
        Self { offered, scroll: 0 }
    }

    pub(super) fn perform(&mut self, action: FormAction) -> FormOutcome {
        let FormAction::Move(lines) = action else { return FormOutcome::Close };
        self.scroll =
            self.scroll.saturating_add_signed(lines).min(listed_actions(&self.offered).count() - 1);
        FormOutcome::StayOpen
    }

    pub(super) fn draw(&self, context: &DrawContext<'_>, area: Rect, buffer: &mut Buffer) {
        let columns = (area.width / MIN_COLUMN_WIDTH).clamp(1, 2);
        let width = (area.width / columns).min(MAX_COLUMN_WIDTH);
        let mut listed: Vec<_> = listed_actions(&self.offered).collect();
        listed.sort_by_key(|info| !info.action.is_of_review());
        for (column, actions) in (0..).zip(listed.chunks(listed.len().div_ceil(columns.into()))) {
            let mut lines = vec![Line::default()];
            for info in actions.iter().skip(self.scroll) {
                lines.extend(self.entry(info, context, width.into()));
            }
            if column == 0 {
                lines.push(Line::default());
                lines.extend(paragraph(LEGEND, DIM, area));
            }
            draw_lines(lines, Rect { x: area.x + column * width, ..area }, buffer);
        }
    }

    fn entry(
        &self,
        info: &ActionInfo,
        context: &DrawContext<'_>,
        width: usize,
    ) -> Vec<Line<'static>> {
        let style = if self.offered.contains(&info.action) { context.theme.accent() } else { DIM };
        // One with no key is reached through the palette.
        let key = context.keys.key(info.action).or(context.keys.key(KeyAction::Palette));
        let key = text::pad(&key.map(String::from).unwrap_or_default(), KEY_WIDTH);
        let keys = [key].into_iter().chain(std::iter::repeat(" ".repeat(KEY_WIDTH)));
        let rows = wrap(info.help, width.saturating_sub(KEY_WIDTH + 1));
        keys.zip(rows)
            .map(|(key, row)| Line::from(vec![Span::styled(key, style), row.into()]))
            .collect()
    }
}
