//! Taking a refused message out from under the user's draft.
//!
//! Sending a message brings back the draft that was set aside for it. If the message is then turned
//! away, the agent puts it on new rows below the draft. Until the user presses a key, every row past
//! the draft's own is therefore roost's, whatever it shows.

use std::time::Instant;

use super::input::{ERASE_PATIENCE, INSERT};
use super::scene::{Outputs, QUIET, SETTLED, Scene};
use crate::agents::InputBox;

/// Ctrl+U empties the cursor's row, or removes it if it is empty. Each follows an Insert, as a long
/// run of plain bytes would be taken for a paste.
const ERASE_ROW: &str = "\x15";

pub struct Trim {
    /// How many rows the draft takes in a window this wide.
    draft_rows: usize,
    cols: u16,
    step: Option<Step>,
}

/// A box with too many rows, and since when it has looked like that.
struct Step {
    shown: InputBox,
    since: Instant,
    is_sent: bool,
}

impl Trim {
    /// For a box that shows the draft alone, if its whole height can be told.
    pub fn to(draft: &InputBox, scene: &Scene) -> Option<Self> {
        let draft_rows = draft.rows.len() + draft.hidden_rows;
        (!draft.is_cut_off).then_some(Self { draft_rows, cols: scene.size.cols, step: None })
    }

    /// Takes the next step, and says whether there are rows that are yet to go.
    pub fn follow(&mut self, scene: &Scene, out: &mut Outputs) -> bool {
        let shown = scene.input_box().filter(|shown| !shown.has_stash);
        let Some(shown) = shown.filter(|_| scene.size.cols == self.cols) else { return false };
        let rows = shown.rows.len() + shown.hidden_rows;
        if rows <= self.draft_rows {
            self.step = None;
            return false;
        }
        // A key too many would take the draft, so each must have shown its effect before the next.
        self.step.take_if(|step| step.shown != *shown || scene.has_unread_input && !step.is_sent);
        let fresh = || Step { shown: shown.clone(), since: scene.now, is_sent: false };
        let step = self.step.get_or_insert_with(fresh);
        if step.is_sent {
            return !out.has_come(step.since + ERASE_PATIENCE, scene.now);
        }
        if out.has_come(step.since + SETTLED, scene.now) {
            out.send([INSERT, ERASE_ROW].concat().repeat(rows - self.draft_rows));
            out.look_at(scene.now + QUIET);
            step.is_sent = true;
        }
        true
    }
}
