//! What the parts of the core see of an agent.

use std::time::{Duration, Instant};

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
