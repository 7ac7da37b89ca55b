//! Where each part of the screen goes. Drawing and the mouse both ask here.

use ratatui::layout::{Constraint, Layout, Rect};

use super::app::{App, Mode};
use super::peek::{Peek, wrap};

/// From this width there is room for a pane beside the list.
const WIDE: u16 = 100;

/// The list gains nothing from being wider.
const MAX_LIST: u16 = 104;

/// The mark before the text box.
pub const PROMPT_COLUMNS: u16 = 3;

/// A lower peek gives the rows of its tabs and its summary to a dialog.
const ROOMY_PEEK: u16 = 12;

#[derive(Clone, Copy, Debug, Default)]
pub struct Areas {
    pub header: Rect,
    pub body: Rect,
    pub list: Rect,
    /// The preview or the peek. Empty if there is none.
    pub pane: Rect,
    pub rule: Rect,
    pub input: Rect,
    pub footer: Rect,
}

impl Areas {
    pub fn of(app: &App) -> Self {
        let screen = Rect::new(0, 0, app.size.cols, app.size.rows);
        let wanted = app
            .editor()
            .map_or(1, |editor| editor.height(screen.width.saturating_sub(PROMPT_COLUMNS + 1)));
        let input = wanted.min(usize::from(screen.height / 3)).max(1) as u16;
        let notice = app
            .notice
            .as_ref()
            .map(|notice| wrap(&notice.text, screen.width.saturating_sub(4).into()).len());
        let footer = notice.unwrap_or(1).min(usize::from(screen.height / 2).max(1)) as u16;
        let [one, rest] = [Constraint::Length(1), Constraint::Fill(1)];
        let [header, body, rule, input, footer] = Layout::vertical([
            one,
            rest,
            one,
            Constraint::Length(input),
            Constraint::Length(footer),
        ])
        .areas(screen);
        let list_width = match app.mode {
            Mode::Peek(_) if body.width < WIDE => 0,
            Mode::Peek(_) => (body.width * 2 / 5).min(MAX_LIST),
            Mode::Options(_) | Mode::Follow(..) | Mode::Help(_) => body.width,
            _ if body.width < WIDE || app.list.items.is_empty() => body.width,
            _ => (body.width * 3 / 5).min(MAX_LIST),
        };
        let [list, pane] = Layout::horizontal([Constraint::Length(list_width), rest]).areas(body);
        Self { header, body, list, pane, rule, input, footer }
    }

    /// The pane without its border and margins.
    pub fn pane_inside(&self) -> Rect {
        let left = if self.list.is_empty() { 1 } else { 2 };
        Rect { x: self.pane.x + left, width: self.pane.width.saturating_sub(left + 1), ..self.pane }
    }

    /// What a peek has below its title, its tabs and its summary. A small one keeps only the title.
    pub fn peek_body(&self, peek: &Peek) -> Rect {
        let inside = self.pane_inside();
        let top = if inside.height < ROOMY_PEEK { 1 } else { 3 + u16::from(peek.away.is_some()) };
        Rect { y: inside.y + top, height: inside.height.saturating_sub(top), ..inside }
    }
}
