//! The little that is read off a screen: a dialog's wording, a prompt, an agent's input box.
//! Whether a dialog is open, or a turn is running, is never decided here.

use super::{CURSOR, Screen};
use crate::job::text;

/// What agents put before the selected option, or their input.
const POINTERS: [char; 4] = ['❯', '›', '→', '>'];

/// Claude Code's message for a dialog that it has no words for.
const UNNAMED: &str = "dialog open";

/// More than a peek has room for.
const MAX_BODY_LINES: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Menu {
    pub body: Vec<String>,
    pub options: Vec<String>,
    pub selected: usize,
}

fn is_rule(row: &str) -> bool {
    let row = row.trim();
    row.starts_with("───") && row.ends_with('─')
}

/// A row without the sides of a box.
fn unboxed(row: &str) -> &str {
    row.trim_end().trim_matches('│').trim_end()
}

/// The column where a row's text starts, past any pointer, and that text.
fn indented(row: &str) -> (usize, &str) {
    let text = row.trim_start().trim_start_matches(POINTERS).trim_start();
    (row[..row.len() - text.len()].chars().count(), text)
}

fn numbered(text: &str) -> Option<(usize, &str)> {
    let (number, label) = text.split_once(". ")?;
    Some((number.parse().ok()?, label))
}

/// Reads the menu nearest to the bottom. One that is not certain has no options.
pub fn menu(rows: &[String]) -> Menu {
    let rows: Vec<&str> = rows.iter().map(|row| unboxed(row)).collect();
    let found = options(&rows);
    let end = found.as_ref().map_or(rows.len(), |(first, _)| *first);
    let is_text = |row: &&&str| row.chars().any(char::is_alphanumeric);
    // With no options to go by, only a lone rule is surely the dialog's top, and not its bottom.
    let from_rule = found.is_some() || rows.iter().filter(|row| is_rule(row)).count() == 1;
    let above = rows[..end].iter().rev().take_while(|row| !from_rule || !is_rule(row));
    let mut body: Vec<_> =
        above.filter(is_text).take(MAX_BODY_LINES).map(|r| text::line(r)).collect();
    body.reverse();
    // With no rule above it, a dialog starts at its question, and the conversation ends there.
    if found.is_some() && !rows[..end].iter().any(|row| is_rule(row)) {
        let asks =
            |line: &String| line.contains('?') && !line.contains(": ") && !line.contains('$');
        body.drain(..body.iter().rposition(asks).unwrap_or(0));
    }
    Menu { body, ..found.map(|(_, menu)| menu).unwrap_or_default() }
}

/// The options around the lowest pointer, and the row of the first.
fn options(rows: &[&str]) -> Option<(usize, Menu)> {
    let pointed = rows.iter().rposition(|row| row.trim_start().starts_with(POINTERS))?;
    let (column, label) = indented(rows[pointed]);
    let (first, selected, options) = if let Some((number, _)) = numbered(label) {
        let entry = |row: &str| numbered(indented(row).1).map(|(n, label)| (n, label.to_owned()));
        let first = rows[..=pointed].iter().rposition(|row| matches!(entry(row), Some((1, _))))?;
        let mut options: Vec<String> = Vec::new();
        let mut open = false;
        for row in &rows[first..] {
            let next = options.len() + 1;
            match (entry(row), options.last_mut()) {
                (Some((n, label)), _) if n == next => options.push(label),
                // A wrapped label or a description can change what an option means.
                (_, Some(last)) if open && indented(row).0 > column => {
                    *last = format!("{last} · {}", row.trim());
                }
                _ => {
                    open = false;
                    continue;
                }
            }
            open = true;
        }
        (first, number.checked_sub(1)?, options)
    } else {
        let aligned = |row: &&&str| !row.is_empty() && indented(row).0 == column;
        let above = rows[..pointed].iter().rev().take_while(aligned).count();
        let options: Vec<_> = rows[pointed - above..].iter().take_while(aligned).collect();
        // Two aligned rows could be anything, so a line of key hints must follow.
        let mut below =
            rows[pointed - above + options.len()..].iter().filter(|row| !row.is_empty());
        below.next().filter(|hints| hints.to_lowercase().contains("enter"))?;
        (pointed - above, above, options.iter().map(|row| indented(row).1.to_owned()).collect())
    };
    let options: Vec<_> = options.iter().map(|option| text::line(option)).collect();
    (options.len() > selected.max(1)).then_some((first, Menu { body: vec![], options, selected }))
}

impl Menu {
    /// One line that says what is asked, from the report's message and what the screen adds.
    pub fn question(&self, message: Option<&str>) -> Option<String> {
        let command = self.body.iter().find_map(|line| line.strip_prefix("$ "));
        let at = match message {
            Some(UNNAMED) => return self.body.first().cloned(),
            Some(message) => self.body.iter().position(|line| line == message.trim()),
            None => self.body.iter().position(|line| line.contains('?')),
        };
        let Some(at) = at else { return message.map(text::line) };
        let asked = self.body[at].split_inclusive('?').next()?;
        let next = self.body.get(at + 1).filter(|_| asked == self.body[at]).map(String::as_str);
        Some(text::line(&format!("{asked} {}", command.or(next).unwrap_or_default())))
    }
}

/// Whether an agent's input box holds text. `None` if no box is shown.
pub fn input_has_text(screen: &mut Screen) -> Option<bool> {
    let (rows, cursor) = (screen.rows(), usize::from(screen.cursor().0));
    // Codex has only a pointer, and the terminal's cursor after it. The others draw two rules.
    let start = rows[..=cursor].iter().rposition(|row| is_rule(row) || row.starts_with('›'));
    let inside = match start.filter(|&start| !is_rule(&rows[start]) && screen.modes.is_set(CURSOR))
    {
        Some(start) => start..cursor + 1,
        None => {
            let bottom = rows.iter().rposition(|row| is_rule(row))?;
            rows[..bottom].iter().rposition(|row| is_rule(row))? + 1..bottom
        }
    };
    let typed = |c: char| !c.is_whitespace() && !POINTERS[..2].contains(&c);
    Some(inside.into_iter().any(|row| screen.bright_text(row as u16).contains(typed)))
}

/// The text that a command printed last, and whether the cursor rests on its line.
pub fn prompt(screen: &mut Screen) -> Option<(String, bool)> {
    let (row, col) = screen.cursor();
    let rows = screen.rows();
    let last = rows.iter().take(usize::from(row) + 1).rposition(|row| !row.trim().is_empty())?;
    let full = |row: &&String| row.chars().count() >= screen.size().cols.into();
    let first = last - rows[..last].iter().rev().take_while(full).count();
    Some((text::line(&rows[first..=last].concat()), last == usize::from(row) && col > 0))
}

/// Whether a line is worded as a prompt, and not as progress or a log.
pub fn sounds_like_prompt(line: &str) -> bool {
    line.contains(['?', '？'])
        || line.ends_with([':', '>', '$', '#', ')', '»', '›', '❯', '：'])
        || line.ends_with(" %")
        || line.to_lowercase().contains("y/n")
}

pub fn asks_for_secret(line: &str) -> bool {
    let line = line.to_lowercase();
    let mut words = line.split(|c: char| !c.is_alphanumeric());
    words.any(|word| ["password", "passphrase", "secret", "token", "pin", "key"].contains(&word))
        && !line.contains("press")
}

/// The last line of output, or the first error among the last lines if `failed`.
pub fn last_line(rows: &[String], failed: bool) -> Option<String> {
    let mut lines = rows.iter().filter(|row| row.chars().any(char::is_alphanumeric));
    let is_error = |row: &&String| row.trim_start().to_lowercase().starts_with("error");
    let error = lines.clone().find(is_error).filter(|_| failed);
    error.or(lines.next_back()).map(|row| text::line(row))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(screen: &str) -> Menu {
        menu(&screen.lines().map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn a_numbered_menu_is_read_with_its_descriptions() {
        let menu = read(
            "❯ 1. earlier\n────\n Which colour?\n   1. Red\n      warm\n ❯ 2. Blue\n\n esc to cancel",
        );
        assert_eq!((menu.options, menu.selected), (vec!["Red · warm".into(), "Blue".into()], 1));
        assert_eq!(menu.body, ["Which colour?"]);
    }

    #[test]
    fn a_menu_with_no_numbers_needs_its_key_hints() {
        let menu = read("────\n Run this?\n touch a\n\n → Yes\n   No\n\n enter select\n────");
        assert_eq!(menu.options, ["Yes", "No"]);
        assert_eq!(menu.question(Some("Run this?")).unwrap(), "Run this? touch a");
        assert!(read("❯ a long prompt\n  that wraps\n\n Thinking").options.is_empty());
    }

    #[test]
    fn a_notice_with_no_options_starts_at_its_rule_and_is_named_by_its_title() {
        let menu = read("❯ run it\n────\n Auto mode is off\n\n It needs a check.\n esc to cancel");
        assert_eq!(menu.body.len(), 3);
        assert_eq!(menu.question(Some("dialog open")).unwrap(), "Auto mode is off");
    }

    #[test]
    fn a_dialog_with_no_message_is_worded_from_the_screen() {
        let menu = read("› do it?\n\n  Run it?\n\n  Reason: why?\n\n  $ rm x\n\n› 1. Yes\n  2. No");
        assert_eq!(menu.question(None).unwrap(), "Run it? rm x");
    }
}
