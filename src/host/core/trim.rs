//! Taking a refused message out from under the user's draft.
//!
//! Sending a message brings back the draft that was set aside for it. If the message is then turned
//! away, the agent puts it on new rows below the draft. Until the user types or clicks, every row
//! past the draft's own is therefore roost's, whatever it shows.

use std::time::Instant;

use super::input::{ERASE_PATIENCE, INSERT};
use super::outputs::Outputs;
use super::snapshot::{QUIET, SETTLED, Snapshot};
use crate::agents::InputBox;

/// Ctrl+U empties the cursor's row, or removes it if it is empty. Each follows an Insert, as a long
/// run of plain bytes would be taken for a paste.
const ERASE_ROW: &str = "\x15";

pub(super) struct Trim {
    /// The draft alone, in a window this wide.
    draft: InputBox,
    cols: u16,
    step: Option<TrimStep>,
}

/// A box with too many rows, and since when it has looked like that.
struct TrimStep {
    shown: InputBox,
    since: Instant,
    is_sent: bool,
}

impl Trim {
    /// For a box that shows the draft alone, if its whole height can be told.
    pub(super) fn to(draft: &InputBox, snapshot: &Snapshot) -> Option<Self> {
        (!draft.is_cut_off).then(|| Self {
            draft: draft.clone(),
            cols: snapshot.size.cols,
            step: None,
        })
    }

    /// How many of the last rows of this box are surely not the draft's.
    fn extra_rows(&self, shown: &InputBox) -> usize {
        let height = |shown: &InputBox| shown.rows.len() + shown.hidden_rows;
        // Rows that have left the top of the window are not drawn again until one of them changes.
        let ends_otherwise = shown.rows.start == 0
            && self.draft.hidden_rows == 0
            && !self.draft.text.ends_with(&shown.text);
        height(shown).saturating_sub(height(&self.draft)).max(ends_otherwise.into())
    }

    /// Takes the next step, and says whether there are rows that are yet to go.
    pub(super) fn follow(&mut self, snapshot: &Snapshot, out: &mut Outputs) -> bool {
        let shown = snapshot.input_box().filter(|shown| !shown.has_stash);
        let Some(shown) = shown.filter(|_| snapshot.size.cols == self.cols) else { return false };
        let extra_rows = self.extra_rows(shown);
        if extra_rows == 0 {
            self.step = None;
            return false;
        }
        // A key too many would take the draft, so each must have shown its effect before the next.
        self.step
            .take_if(|step| step.shown != *shown || snapshot.has_unread_input && !step.is_sent);
        let fresh = || TrimStep { shown: shown.clone(), since: snapshot.now, is_sent: false };
        let step = self.step.get_or_insert_with(fresh);
        if step.is_sent {
            return !out.has_come(step.since + ERASE_PATIENCE, snapshot.now);
        }
        if out.has_come(step.since + SETTLED, snapshot.now) {
            out.send([INSERT, ERASE_ROW].concat().repeat(extra_rows));
            out.look_at(snapshot.now + QUIET);
            step.is_sent = true;
        }
        true
    }
}
