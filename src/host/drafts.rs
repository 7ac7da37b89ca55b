//! The user's own keys, and the draft that they may leave in the worker's input.

use std::time::{Duration, Instant};

use crossterm::event::KeyCode;

use super::Host;
use crate::agents::typist;
use crate::config::Key;
use crate::job::{Activity, Draft};
use crate::terminal::keys::Input;
use crate::terminal::{PASTE, reading};

/// How long a key may take to show in the agent's input.
pub const ECHO_PATIENCE: Duration = Duration::from_millis(150);

/// How long after an Esc an agent may still show its turn, though it has reported that it rests.
const REDRAW_PATIENCE: Duration = Duration::from_secs(1);

/// More than anyone types while a job wakes.
const MAX_EARLY: usize = 1 << 20;

/// What is known of the user's own typing.
#[derive(Default)]
pub struct Keys {
    /// Whether the agent's input may hold something that roost did not just submit.
    pub touched: bool,
    /// When a turn or a dialog was last cancelled for the user.
    cancelled: Option<Instant>,
    /// Characters since the last Enter, for a program whose input cannot be read off the screen.
    pub typed: usize,
    /// Whether its input box has ever been recognised.
    box_seen: bool,
    pub last: Option<Instant>,
}

impl Host {
    /// An agent may put the cancelled prompt back in its input.
    pub(super) fn note_cancel(&mut self) {
        (self.hands.keys.touched, self.hands.keys.cancelled) = (true, Some(Instant::now()));
    }

    pub(super) fn may_be_redrawing(&self) -> bool {
        self.hands.keys.cancelled.is_some_and(|at| at.elapsed() < REDRAW_PATIENCE)
    }

    pub(super) fn discard_draft(&mut self) -> Result<(), &'static str> {
        if self.draft() == Draft::None || !self.is_at_prompt() && !self.senses.is_unreported() {
            return Err("there is no draft to discard");
        }
        self.pty.port.write(typist(self.kind).discard.as_bytes());
        (self.hands.keys.typed, self.senses.submitted) = (0, false);
        self.note_input();
        Ok(())
    }

    pub(super) fn draft(&mut self) -> Draft {
        let keys = &mut self.hands.keys;
        let present = if self.senses.is_unreported() {
            keys.typed > 0 && matches!(self.status.activity, Activity::Prompting { .. })
        } else if !self.kind.has_transcript() || self.senses.is_blocked() {
            keys.typed > 0
        } else {
            let shown = reading::input_has_text(&mut self.terminal.screen);
            let unechoed =
                keys.typed > 0 && keys.last.is_some_and(|at| at.elapsed() < ECHO_PATIENCE);
            keys.box_seen |= shown.is_some() && self.senses.rested;
            match shown {
                _ if !keys.touched => false,
                Some(shown) => shown || unechoed,
                // The user has left a menu open in its place.
                None if keys.box_seen => return Draft::Blocking,
                None => keys.typed > 0,
            }
        };
        match typist(self.kind).stash {
            _ if !present => Draft::None,
            Some(_) if !self.status.attached => Draft::Stashable,
            _ => Draft::Blocking,
        }
    }

    /// Takes text that was typed before the terminal reached the worker.
    pub(super) fn type_early(&mut self, text: &str) {
        if self.hands.early.len() < MAX_EARLY {
            self.hands.early.extend(text.chars().filter(|&c| c == '\n' || !c.is_control()));
        }
        if self.is_at_prompt() || self.senses.is_unreported() {
            self.came_to_rest();
        }
    }

    pub(super) fn came_to_rest(&mut self) {
        let text = std::mem::take(&mut self.hands.early);
        if text.is_empty() {
            return;
        }
        let paste = self.terminal.screen.modes.is_set(PASTE);
        let keys = if paste { typist(self.kind).paste(&text) } else { text.replace('\n', " ") };
        self.pty.port.write(keys.as_bytes());
        self.hands.keys.typed += text.chars().count();
        (self.hands.keys.touched, self.hands.keys.last) = (true, Some(Instant::now()));
    }

    /// Passes the user's input to the worker, and keeps track of what it may have left there.
    pub(super) fn user_input(&mut self, input: Input, raw: &[u8], out: &mut Vec<u8>) {
        let (blocked, keys) = (self.senses.is_blocked(), &mut self.hands.keys);
        let starting = !self.senses.rested && self.senses.report.state.is_none();
        match input {
            // An agent that leads its session cannot be suspended: it only goes deaf.
            Input::Key(key) | Input::Release(key)
                if key == Key::ctrl('z') && self.kind.has_transcript() =>
            {
                return;
            }
            // It must not overtake what was typed before it.
            Input::Key(key) if starting && !self.hands.early.is_empty() => {
                if key.code == KeyCode::Backspace {
                    self.hands.early.pop();
                }
                return self.hands.early.extend(key.text());
            }
            Input::Key(key) if key == Key::plain(KeyCode::Enter) => {
                keys.typed = 0;
                if self.senses.is_unreported() {
                    self.status.activity = Activity::Silent;
                } else if self.status.activity.is_rest() {
                    self.background.note_helpers();
                }
            }
            _ if blocked => {}
            Input::Key(key) if key.code == KeyCode::Backspace => {
                keys.typed = keys.typed.saturating_sub(1)
            }
            Input::Key(key) if key == Key::ctrl('c') || key == Key::ctrl('u') => keys.typed = 0,
            Input::Key(key) => keys.typed += usize::from(key.text().is_some()),
            Input::Pasted => keys.typed += raw.len(),
            _ => {}
        }
        if matches!(input, Input::Key(_) | Input::Pasted) {
            (self.hands.keys.touched, self.hands.keys.last) = (true, Some(Instant::now()));
            self.note_input();
        }
        out.extend_from_slice(raw);
    }
}
