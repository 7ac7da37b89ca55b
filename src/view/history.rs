//! Earlier tasks and replies, which can be recalled into a text box.

use super::actions::Direction;

#[derive(Default)]
pub(super) struct History {
    /// Newest first.
    prompts: Vec<String>,
    /// The index of the prompt that is in the box.
    recalled: Option<usize>,
}

impl History {
    /// Makes a text the newest prompt, unless it is empty.
    pub(super) fn add(&mut self, text: String) {
        if !text.is_empty() {
            self.prompts.retain(|known| *known != text);
            self.prompts.insert(0, text);
        }
        self.rewind();
    }

    /// Adds prompts from before the view opened, newest first.
    pub(super) fn add_older(&mut self, mut prompts: Vec<String>) {
        prompts.retain(|prompt| !self.prompts.contains(prompt));
        self.prompts.extend(prompts);
    }

    /// Makes the next recall start from the newest prompt.
    pub(super) fn rewind(&mut self) {
        self.recalled = None;
    }

    /// The text that replaces what is `typed`. Forward of the newest prompt, that is nothing.
    pub(super) fn recall(&mut self, direction: Direction, typed: String) -> String {
        if self.recalled.is_none() && !typed.is_empty() {
            // What is being written becomes the newest prompt, so that it is not lost.
            self.add(typed);
            self.recalled = Some(0);
        }
        self.recalled = match direction {
            Direction::Backward => {
                let wanted = self.recalled.map_or(0, |index| index + 1);
                self.prompts.len().checked_sub(1).map(|oldest| wanted.min(oldest))
            }
            Direction::Forward => self.recalled.and_then(|index| index.checked_sub(1)),
        };
        self.recalled.map(|index| self.prompts[index].clone()).unwrap_or_default()
    }
}
