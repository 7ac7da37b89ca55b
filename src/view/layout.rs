//! Where each part of the screen goes, and the lines between them. Drawing and the mouse both
//! ask here, so they agree.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use super::draw::draw_lines;
use super::footer::Footer;
use super::text_box::TextBox;
use super::theme::DIM;
use crate::job::Size;

/// From this width there is room for a pane beside the list.
const WIDE: u16 = 100;

/// The list gains nothing from being wider.
const MAX_LIST: u16 = 104;

/// The list takes more than half of a window only to reach this width.
const AMPLE_LIST: u16 = 66;

/// A page is this many rows shorter than the body, for the peek's heading and some overlap.
const PAGE_MARGIN: isize = 5;

/// What the middle of the screen holds.
#[derive(Clone, Copy)]
pub(super) enum Body {
    /// The list, and in a wide window the pane beside it.
    List,
    /// The peek, and in a wide window the list beside it.
    Peek,
    /// Something that has no pane beside it.
    FullWidth,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Areas {
    pub(super) header: Rect,
    pub(super) body: Rect,
    pub(super) list: Rect,
    /// Empty if there is none.
    pub(super) pane: Rect,
    pub(super) rule: Rect,
    pub(super) input: Rect,
    pub(super) footer: Rect,
}

impl Areas {
    pub(super) fn new(
        size: Size,
        content: Body,
        text_box: Option<&TextBox>,
        footer: &Footer,
    ) -> Self {
        let input_rows = text_box.map_or(1, |text_box| text_box.height(size.cols));
        let input_rows = input_rows.min(usize::from(size.rows / 3)).max(1) as u16;
        let footer_rows = footer.height(size.cols).min(usize::from(size.rows / 2).max(1)) as u16;
        let [header, body, rule, input, footer] = Layout::vertical([
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(1),
            Constraint::Length(input_rows),
            Constraint::Length(footer_rows),
        ])
        .areas(Rect::new(0, 0, size.cols, size.rows));
        let is_wide = body.width >= WIDE;
        let list_width = match content {
            Body::Peek if is_wide => (body.width * 2 / 5).min(MAX_LIST),
            Body::Peek => 0,
            Body::List if is_wide => {
                (body.width * 3 / 5).min(AMPLE_LIST).max(body.width / 2).min(MAX_LIST)
            }
            Body::List | Body::FullWidth => body.width,
        };
        let [list, pane] =
            Layout::horizontal([Constraint::Length(list_width), Constraint::Fill(1)]).areas(body);
        Self { header, body, list, pane, rule, input, footer }
    }

    /// The pane without its border and margins.
    pub(super) fn pane_inside(&self) -> Rect {
        let left = if self.list.is_empty() { 1 } else { 2 };
        Rect { x: self.pane.x + left, width: self.pane.width.saturating_sub(left + 1), ..self.pane }
    }

    /// How far a page key scrolls.
    pub(super) fn page_rows(&self) -> isize {
        (self.body.height as isize - PAGE_MARGIN).max(1)
    }

    pub(super) fn draw_rule(&self, buffer: &mut Buffer) {
        draw_lines([Line::styled("─".repeat(self.rule.width.into()), DIM)], self.rule, buffer);
    }

    /// Draws the line between the list and the pane, down to where it joins the rule.
    pub(super) fn draw_pane_border(&self, buffer: &mut Buffer) {
        if !self.list.is_empty() {
            let border = Rect { width: 1, height: self.pane.height + 1, ..self.pane };
            let marks = (0..self.pane.height).map(|_| "│").chain(["┴"]);
            draw_lines(marks.map(|mark| Line::styled(mark, DIM)), border, buffer);
        }
    }
}
