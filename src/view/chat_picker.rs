//! The picker of Claude Code's background chats that can be followed.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::actions::{FormAction, FormOutcome};
use super::draw::{DrawContext, below, draw_lines, paragraph};
use super::event::ViewEffect;
use super::theme::{BOLD, DIM};
use crate::agents::chats::Listed;
use crate::config::tilde;
use crate::job::text;

const NAME_COLUMNS: usize = 32;

#[derive(Default)]
pub(super) struct ChatPicker {
    /// `None` until Claude Code has listed them.
    chats: Option<Vec<Listed>>,
    /// The selected line. Line 0 stands for all the chats, and line 1 for the first.
    selected: usize,
}

impl ChatPicker {
    pub(super) fn set_chats(&mut self, chats: Vec<Listed>) {
        self.chats = Some(chats);
    }

    pub(super) fn is_loading(&self) -> bool {
        self.chats.is_none()
    }

    pub(super) fn has_chats(&self) -> bool {
        !self.chats().is_empty()
    }

    fn chats(&self) -> &[Listed] {
        self.chats.as_deref().unwrap_or_default()
    }

    pub(super) fn perform(
        &mut self,
        action: FormAction,
        effects: &mut Vec<ViewEffect>,
    ) -> FormOutcome {
        match action {
            FormAction::Move(lines) => {
                self.selected = self.selected.saturating_add_signed(lines).min(self.chats().len());
                FormOutcome::StayOpen
            }
            FormAction::Choose(_) => FormOutcome::StayOpen,
            FormAction::Confirm => {
                for (line, chat) in (1..).zip(self.chats()) {
                    if self.selected == 0 || self.selected == line {
                        effects.push(ViewEffect::Follow(chat.clone()));
                    }
                }
                FormOutcome::Close
            }
            FormAction::Cancel => FormOutcome::Close,
        }
    }

    pub(super) fn draw(&self, context: &DrawContext<'_>, area: Rect, buffer: &mut Buffer) {
        draw_lines([Line::styled("Claude Code's background chats", BOLD)], area, buffer);
        let area = below(area, 1);
        if !self.has_chats() {
            let note = if self.is_loading() {
                "Asking claude…"
            } else {
                "There is none to follow. `claude --bg` starts one."
            };
            return draw_lines(paragraph(note, DIM, area), area, buffer);
        }
        let mut labels = vec![format!("All {}", self.chats().len())];
        for chat in self.chats() {
            let id = text::line(chat.id.as_deref().unwrap_or_default());
            let name =
                text::pad(&text::line(chat.name.as_deref().unwrap_or_default()), NAME_COLUMNS);
            labels.push(format!("{id}  {name}  {}", tilde(&chat.cwd, context.home)));
        }
        let lines = labels.iter().enumerate().map(|(index, label)| {
            if index == self.selected {
                Line::styled(format!("❯ {label}"), context.theme.accent())
            } else {
                Line::styled(format!("  {label}"), Style::new())
            }
        });
        let scrolled_off = (self.selected + 1).saturating_sub(area.height.into());
        draw_lines(lines.skip(scrolled_off), area, buffer);
    }
}
