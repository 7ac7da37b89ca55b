//! What the parts of the core see of an agent.

use std::time::{Duration, Instant};

use crate::agents::InputBox;
use crate::job::Size;

/// A pause in the output long enough to mean that a frame or a prompt is whole.
pub(super) const QUIET: Duration = Duration::from_millis(30);

/// What has stayed on the screen for this long is not about to be redrawn.
pub(super) const SETTLED: Duration = Duration::from_millis(200);

/// In a smaller window agents cut off their input box, and fold even short pastes into labels.
const MIN_WINDOW: Size = Size { cols: 40, rows: 16 };

/// The height that a worker gets while a dialog does not fit, so that all of it can be read.
pub(super) const DIALOG_ROWS: u16 = 200;

/// This window, with the default's width or height where its own is too small to type in.
pub(super) fn roomy(size: Size) -> Size {
    Size {
        cols: if size.cols < MIN_WINDOW.cols { Size::default().cols } else { size.cols },
        rows: if size.rows < MIN_WINDOW.rows { Size::default().rows } else { size.rows },
    }
}

/// Where a key would go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Focus {
    Input(InputBox),
    /// To anything but the agent's input box.
    Elsewhere,
    /// The agent has no adapter, so its input box cannot be told, and no menu is in sight.
    Unseen,
    /// A frame is half drawn, or was drawn for another size, and proves nothing.
    Drawing,
}

/// An agent at one moment.
pub(super) struct Snapshot {
    pub(super) now: Instant,
    /// How long it has printed nothing.
    pub(super) quiet: Duration,
    pub(super) focus: Focus,
    /// Whether its reports allow typing.
    pub(super) is_at_prompt: bool,
    /// Whether keys are still on their way to its terminal.
    pub(super) has_queued_input: bool,
    /// If it has, the screen does not show the effect of every key.
    pub(super) has_unread_input: bool,
    pub(super) is_attached: bool,
    pub(super) takes_pastes: bool,
    pub(super) size: Size,
}

impl Snapshot {
    pub(super) fn input_box(&self) -> Option<&InputBox> {
        match &self.focus {
            Focus::Input(shown) => Some(shown),
            _ => None,
        }
    }

    /// Whether the agent's input has the keyboard, as far as can be told.
    pub(super) fn is_on_input(&self) -> bool {
        matches!(self.focus, Focus::Input(_) | Focus::Unseen)
    }
}
