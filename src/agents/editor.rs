//! An agent's input box and dialogs, in terms that are the same for every agent.

use std::ops::Range;
use std::time::Duration;

use unicode_width::UnicodeWidthStr;

use super::Adapter;
use crate::job::text::unix_lines;
use crate::terminal::{CursorPosition, Screen};

/// The fixed facts about an agent's input box and dialogs.
pub struct EditorInfo {
    /// Sets a draft aside until the next message has been sent, or brings it back.
    pub(crate) stash_key: Option<&'static str>,
    /// Empties a box that holds too much to erase line by line. No dialog may take it meanwhile.
    pub(crate) wipe_key: Option<&'static str>,
    /// How the label starts that stands in the box for a long paste.
    pub paste_label: &'static str,
    /// The same for an image, if pasting its path attaches it.
    pub(crate) image_label: Option<&'static str>,
    /// Whether an attached image still tells the model its path.
    pub(crate) keeps_image_path: bool,
    /// Characters that it strips from a message, and then waits for a second key.
    pub(super) strips: fn(char) -> bool,
    /// How long a new dialog ignores keys.
    pub(crate) dialog_guard: Duration,
    /// The whole wording of each option that says yes for this once, the narrowest first.
    pub(super) yes_options: &'static [&'static str],
    /// How each option starts that takes the user's own words.
    pub(super) text_options: &'static [(&'static str, TextEntry)],
}

/// How words are given to an option that asks for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextEntry {
    /// The option is a field, whose wording is its placeholder.
    InOption,
    /// Tab opens a field below the options.
    InNotes,
    /// The option only closes the dialog, and the words follow as a message.
    AsReply,
}

/// An input box that has the keyboard.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InputBox {
    /// What it shows, without its pointer or a placeholder. It is empty only if the box is.
    pub text: String,
    /// The rows of the screen that its text takes.
    pub rows: Range<usize>,
    /// How many more rows it says that it has scrolled out of sight.
    pub hidden_rows: usize,
    /// Whether the window's edge may hide yet more.
    pub is_cut_off: bool,
    /// Whether the cursor stands before all of the text, as it does before a placeholder.
    pub(crate) starts_at_cursor: bool,
    /// Whether a draft has been set aside already, which another would replace.
    pub has_stash: bool,
    /// The permission mode that is shown beside it, as the agent's own flag names it.
    pub mode: Option<&'static str>,
}

/// The nearest full-width rules above and below the terminal's cursor. An agent keeps that in its
/// input box even while it hides it, for the sake of input methods.
pub(super) struct Rules {
    pub(super) top: Option<usize>,
    pub(super) bottom: Option<usize>,
}

impl Rules {
    /// `None` if the cursor is where no text is typed.
    pub(super) fn around_cursor(screen: &mut Screen, rows: &[String]) -> Option<Self> {
        let CursorPosition { row, col } = screen.cursor();
        let cols = screen.size().cols;
        // An extension may write a status into a rule, after its first stroke.
        let starts_rule =
            |text: &str| text.starts_with("──") || text.starts_with("─ ") && text.ends_with('─');
        // Typed text is wrapped before the last column, though spaces may fill its row.
        let is_rule = |text: &String| starts_rule(text) && text.trim_end().width() >= cols.into();
        let row = usize::from(row);
        let top = rows[..row].iter().rposition(is_rule);
        let bottom = rows[row..].iter().position(is_rule).map(|below| row + below);
        (bottom != Some(row) && col < cols).then_some(Self { top, bottom })
    }
}

/// The typed text of these rows.
pub(super) fn typed_text(screen: &mut Screen, rows: Range<usize>) -> String {
    let rows: Vec<_> =
        rows.map(|row| screen.typed_text(row as u16).trim_end().to_owned()).collect();
    rows.join("\n")
}

/// The text with no byte that a terminal program takes for a key.
pub(crate) fn clean(adapter: Option<&dyn Adapter>, text: &str) -> String {
    let strips = |c| adapter.is_some_and(|adapter| (adapter.info().editor.strips)(c));
    let kept = |&c: &char| (matches!(c, '\n' | '\t') || !c.is_control()) && !strips(c);
    unix_lines(text).replace('\x1b', "␛").chars().filter(kept).collect()
}

/// The option that is known to say yes for this once.
pub fn yes_option(adapter: Option<&dyn Adapter>, options: &[String]) -> Option<usize> {
    /// These can mean nothing else, whoever wrote the dialog.
    const PLAIN: &[&str] =
        &["allow once", "yes, allow once", "yes, once", "yes", "allow", "approve"];
    let own = adapter.map_or(&[][..], |adapter| adapter.info().editor.yes_options);
    let position =
        |yes: &&str| options.iter().position(|option| label(option).eq_ignore_ascii_case(yes));
    own.iter().chain(PLAIN).find_map(position)
}

/// The index of the option that takes the user's own words, and how it takes them.
pub(crate) fn text_option(
    adapter: Option<&dyn Adapter>,
    options: &[String],
) -> Option<(usize, TextEntry)> {
    adapter?.info().editor.text_options.iter().find_map(|(start, entry)| {
        Some((options.iter().rposition(|option| option.starts_with(start))?, *entry))
    })
}

/// An option without the one key that is its short cut, as in "Yes (y)".
fn label(option: &str) -> &str {
    option.strip_suffix(" (y)").unwrap_or(option)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn yes(options: &[&str]) -> Option<usize> {
        yes_option(None, &options.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    #[test]
    fn yes_is_an_option_that_says_nothing_more() {
        assert_eq!(yes(&["Yes, and always allow", "Yes", "No"]), Some(1));
        assert_eq!(yes(&["Yes, allow reading from read-only/", "Yes (y)", "No"]), Some(1));
        assert_eq!(yes(&["Allow", "Allow once"]), Some(1));
    }

    #[test]
    fn yes_is_refused_where_no_option_is_known_to_be_for_this_once() {
        assert_eq!(yes(&["Yes, only read-only/ from now on", "No"]), None);
        assert_eq!(yes(&["Yes · and do not ask again", "No"]), None);
        assert_eq!(yes(&["Red", "Blue"]), None);
    }

    #[test]
    fn a_message_cannot_end_its_own_paste() {
        assert_eq!(clean(None, "a\x1b[201~\r\x03b"), "a␛[201~\nb");
    }
}
