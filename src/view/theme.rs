//! Colours. They are the terminal's own where those read on both light and dark, and no state is
//! told by colour alone.

use ratatui::style::{Color, Style};

use crate::job::RowState;
use crate::terminal::Profile;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Theme {
    pub light: bool,
    /// Whether the background is known, so that a shade of it can mark the selection.
    pub shaded: bool,
    pub no_colour: bool,
}

pub const DIM: Style = Style::new().dim();
pub const BOLD: Style = Style::new().bold();

impl Theme {
    pub fn new(profile: &Profile, no_colour: bool) -> Self {
        Self { light: profile.is_light(), shaded: profile.background().is_some(), no_colour }
    }

    pub fn accent(self) -> Style {
        Style::new().fg(if self.light { Color::Blue } else { Color::Cyan })
    }

    pub fn state(self, state: RowState) -> Style {
        match state {
            // The palette's yellow is lost on white.
            RowState::NeedsInput => {
                Style::new().fg(if self.light { Color::Indexed(130) } else { Color::Yellow })
            }
            RowState::Working => self.accent(),
            RowState::Done => {
                Style::new().fg(if self.light { Color::Indexed(28) } else { Color::Green })
            }
            RowState::Failed => Style::new().fg(Color::Red),
            RowState::Idle | RowState::Stopped => DIM,
        }
    }

    pub fn selection(self) -> Style {
        match self.shaded {
            true => Style::new().bg(Color::Indexed(if self.light { 254 } else { 236 })),
            false => Style::new(),
        }
    }
}
