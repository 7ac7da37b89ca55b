//! Colours. They are the terminal's own where those read on both light and dark, and no state is
//! told by colour alone.

use ratatui::style::{Color, Style};
use ratatui::text::Line;

use crate::job::RowState;
use crate::terminal::Profile;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Theme {
    light: bool,
    /// Only then can a shade of the background mark the selection.
    is_background_known: bool,
    no_colour: bool,
}

pub(super) const DIM: Style = Style::new().dim();
pub(super) const BOLD: Style = Style::new().bold();

/// The accent of text that is styled before the theme is known. [`Theme::adapt`] corrects it.
pub(super) const ACCENT: Style = Style::new().fg(Color::Cyan);

impl Theme {
    pub(super) fn new(profile: &Profile, no_colour: bool) -> Self {
        Self {
            light: profile.is_light(),
            is_background_known: profile.background().is_some(),
            no_colour,
        }
    }

    /// Whether the user has asked for no colour, with `NO_COLOR`.
    pub(super) fn no_colour(self) -> bool {
        self.no_colour
    }

    pub(super) fn accent(self) -> Style {
        Style::new().fg(if self.light { Color::Blue } else { Color::Cyan })
    }

    pub(super) fn state(self, state: RowState) -> Style {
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

    /// Replaces the colours of a line that are lost on a light background.
    pub(super) fn adapt(self, mut line: Line<'_>) -> Line<'_> {
        for span in &mut line.spans {
            span.style = span.style.patch(match span.style.fg {
                Some(Color::Cyan) => self.accent(),
                Some(Color::Yellow) => self.state(RowState::NeedsInput),
                Some(Color::Green) => self.state(RowState::Done),
                _ => Style::new(),
            });
        }
        line
    }

    /// The backgrounds of a line that is added or removed, and of its changed words. `None` where
    /// no shade is known to be readable.
    pub(super) fn change_shades(self, is_added: bool) -> Option<[Color; 2]> {
        let shades = match (self.light, is_added) {
            (true, true) => [194, 157],
            (true, false) => [224, 217],
            (false, true) => [22, 28],
            (false, false) => [52, 88],
        };
        (self.is_background_known && !self.no_colour).then(|| shades.map(Color::Indexed))
    }

    pub(super) fn selection(self) -> Style {
        if self.is_background_known {
            Style::new().bg(Color::Indexed(if self.light { 254 } else { 236 }))
        } else {
            Style::new()
        }
    }
}
