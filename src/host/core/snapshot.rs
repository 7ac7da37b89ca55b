//! What the parts of the core see, and what they put out.

use std::time::{Duration, Instant};

use super::CoreEffect;
use crate::agents::InputBox;
use crate::job::Size;

/// A pause in the output long enough to mean that a frame or a prompt is whole.
pub const QUIET: Duration = Duration::from_millis(30);

/// What has stayed on the screen for this long is not about to be redrawn.
pub const SETTLED: Duration = Duration::from_millis(200);

/// In a smaller window agents cut off their input box, and fold even short pastes into labels.
const MIN_WINDOW: Size = Size { cols: 40, rows: 16 };

/// This window, with the default's width or height where its own is too small to type in.
pub fn roomy(size: Size) -> Size {
    Size {
        cols: if size.cols < MIN_WINDOW.cols { Size::default().cols } else { size.cols },
        rows: if size.rows < MIN_WINDOW.rows { Size::default().rows } else { size.rows },
    }
}

/// Where a key would go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Focus {
    Input(InputBox),
    /// To anything but the agent's input box.
    Elsewhere,
    /// The agent has no adapter, so its input box cannot be told, and no menu is in sight.
    Unseen,
    /// A frame is half drawn, or was drawn for another size, and proves nothing.
    Drawing,
}

/// An agent at one moment.
pub struct Snapshot {
    pub now: Instant,
    /// How long it has printed nothing.
    pub quiet: Duration,
    pub focus: Focus,
    /// Whether its reports allow typing.
    pub is_at_prompt: bool,
    /// Whether keys are still on their way to its terminal.
    pub has_queued_input: bool,
    /// If it has, the screen does not show the effect of every key.
    pub has_unread_input: bool,
    pub is_attached: bool,
    pub takes_pastes: bool,
    pub size: Size,
}

impl Snapshot {
    pub fn input_box(&self) -> Option<&InputBox> {
        match &self.focus {
            Focus::Input(shown) => Some(shown),
            _ => None,
        }
    }

    /// Whether the agent's input has the keyboard, as far as can be told.
    pub fn is_on_input(&self) -> bool {
        matches!(self.focus, Focus::Input(_) | Focus::Unseen)
    }
}

#[derive(Default)]
pub struct Outputs {
    keys: Vec<u8>,
    effects: Vec<CoreEffect>,
    look_at: Option<Instant>,
}

impl Outputs {
    pub fn send(&mut self, keys: impl AsRef<[u8]>) {
        self.keys.extend_from_slice(keys.as_ref());
    }

    pub fn effect(&mut self, effect: CoreEffect) {
        self.effects.push(effect);
    }

    /// Has the screen read again by this time.
    pub fn look_at(&mut self, at: Instant) {
        self.look_at = Some(self.look_at.map_or(at, |due| due.min(at)));
    }

    /// Whether that time has come. If not, the screen is read again when it has.
    pub fn has_come(&mut self, at: Instant, now: Instant) -> bool {
        if now < at {
            self.look_at(at);
        }
        now >= at
    }

    pub fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    pub fn next_look(&self) -> Option<Instant> {
        self.look_at
    }

    pub fn take_look(&mut self, now: Instant) -> bool {
        self.look_at.take_if(|due| *due <= now).is_some()
    }

    pub fn take_keys(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.keys)
    }

    pub fn take_effects(&mut self) -> Vec<CoreEffect> {
        std::mem::take(&mut self.effects)
    }
}
