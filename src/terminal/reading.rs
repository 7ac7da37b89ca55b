//! What is read off any program's screen: a menu's wording, a prompt, its last words.

use super::{CursorPosition, Screen};
use crate::job::text;

/// What agents put before the selected option, or their input.
const POINTERS: [char; 4] = ['❯', '›', '→', '>'];

/// A report's message for a dialog that the agent has no words for.
const UNNAMED: &str = "dialog open";

/// How much is kept of a screen on which a dialog's own lines cannot be told from the rest.
const MAX_BODY_LINES: usize = 16;

/// Key hints and a footer. With more under it, a list is part of the conversation.
const MAX_ROWS_BELOW: usize = 8;

/// Fewer rows between two rules are an input box, and no picker.
const MIN_PICKER_ROWS: usize = 4;

/// A shorter rule is not as wide as the screen, and says nothing of where its rows wrap.
const MIN_WRAPPED_COLUMNS: usize = 40;

/// How far from the edge a dialog may wrap its text.
const WRAP_MARGIN: usize = 4;

/// The wordings of the button that ends a list of boxes.
const BUTTONS: [&str; 2] = ["Next", "Submit"];

/// A dialog as it is read off a screen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Menu {
    /// The lines above the options.
    pub body: Vec<String>,
    /// Whether the body starts at the dialog's own top edge, and not in the conversation.
    has_top: bool,
    /// Each option's wording, top first. It is empty if they cannot be told for certain.
    pub options: Vec<String>,
    /// `None` while the menu does not have the keyboard. The button below a list of boxes comes
    /// after the last option.
    pub selected: Option<usize>,
    /// For a list of boxes with a button, whether each is ticked. Otherwise it is empty.
    pub ticked: Vec<bool>,
    /// What a field below the options shows.
    pub notes: Option<String>,
}

fn is_rule(row: &str) -> bool {
    let row = row.trim();
    row.starts_with("───") && row.ends_with('─') || is_pane_top(row)
}

/// The key hints that end a dialog, such as "enter select · esc back".
pub(crate) fn is_dialog_hints(row: &str) -> bool {
    row.trim_start().starts_with("enter ") && row.contains(" · esc ")
}

/// The top edge of a pane that is drawn over the conversation.
fn is_pane_top(row: &str) -> bool {
    row.starts_with("▔▔▔")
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
    let pane = rows.iter().rposition(|row| is_pane_top(row)).unwrap_or(0);
    let rows: Vec<&str> = rows[pane..].iter().map(|row| unboxed(row)).collect();
    // A dialog can float above an input box that keeps its own pointer. It ends at its key hints.
    let floating = || pointed_options(&rows[..=rows.iter().rposition(|row| is_dialog_hints(row))?]);
    match pointed_options(&rows).or_else(floating) {
        None => with_body(without_footer(&rows), None),
        found => with_body(&rows, found),
    }
}

/// Reads a menu that has a field with a pointer of its own below it, if there is one.
pub(crate) fn menu_with_notes(rows: &[String]) -> Option<Menu> {
    let field = rows.iter().rposition(|row| row.trim_start().starts_with(POINTERS))?;
    let start = Some(indented(&rows[field]).1).filter(|start| numbered(start).is_none())?;
    let rest = rows[field + 1..].iter().take_while(|row| !row.trim().is_empty());
    let notes = rest.fold(start.to_owned(), |notes, row| notes + row);
    Some(Menu { notes: Some(notes), ..menu(&rows[..field]) })
        .filter(|menu| !menu.options.is_empty())
}

/// The rows from the top rule to the end of a picker that is ruled on both sides, or else all.
fn without_footer<'a>(rows: &'a [&'a str]) -> &'a [&'a str] {
    let rules: Vec<_> = (0..rows.len()).filter(|&at| is_rule(rows[at])).collect();
    match rules[..] {
        [.., top, bottom] if bottom - top > MIN_PICKER_ROWS => &rows[top..bottom],
        _ => rows,
    }
}

/// Reads a numbered menu that shows no pointer, as the input box below it has the keyboard.
pub fn menu_without_focus(rows: &[String]) -> Menu {
    let rows: Vec<&str> = rows.iter().map(|row| unboxed(row)).collect();
    with_body(&rows, numbered_options(&rows, rows.len()).filter(|(_, menu)| menu.options.len() > 1))
}

/// Whether the screen says that a dialog has more lines or options than it shows.
pub(crate) fn is_cut_off(rows: &[String]) -> bool {
    rows.iter().any(|row| match row.split_whitespace().collect::<Vec<_>>()[..] {
        ["↑" | "↓", count, "more", ..] | ["[…", count, "lines]", ..] => {
            count.parse::<u32>().is_ok()
        }
        _ => false,
    })
}

/// Whether the screen ends in a menu, or in one and its key hints.
pub fn ends_in_menu(rows: &[String]) -> bool {
    let last_row = rows.iter().rfind(|row| row.chars().any(char::is_alphanumeric));
    let Some(last_row) = last_row else { return false };
    let Some(option) = menu(rows).options.pop() else { return false };
    let hints = last_row.to_lowercase();
    option
        .ends_with(&text::line(numbered(indented(last_row).1).map_or(last_row, |(_, label)| label)))
        || hints.split(|c: char| !c.is_alphabetic()).any(|word| word == "enter" || word == "esc")
}

fn with_body(rows: &[&str], found: Option<(usize, Menu)>) -> Menu {
    let end = found.as_ref().map_or(rows.len(), |(first, _)| *first);
    let is_text = |row: &&&str| row.chars().any(char::is_alphanumeric);
    // With no options to go by, only a lone rule is surely the dialog's top, and not its bottom.
    let from_rule = found.is_some() || rows.iter().filter(|row| is_rule(row)).count() == 1;
    let above = rows[..end].iter().rev().take_while(|row| !from_rule || !is_rule(row));
    let mut body: Vec<_> = above.filter(is_text).map(|r| text::line(r)).collect();
    // With no options, what is last on the screen says most, or else the title below a rule.
    if found.is_none() && !from_rule {
        body.truncate(MAX_BODY_LINES);
    }
    body.reverse();
    if found.is_none() {
        body.truncate(MAX_BODY_LINES);
    }
    // With no rule above it, a dialog starts at its question, and the conversation ends there.
    let has_top = from_rule && rows[..end].iter().any(|row| is_rule(row));
    // A dashed rule stands only inside a dialog, so one with no top is taller than the screen.
    let fills_screen = rows[..end].iter().any(|row| row.trim_start().starts_with("╌╌╌"));
    if found.is_some() && !has_top && !fills_screen {
        let asks =
            |line: &String| line.contains('?') && !line.contains(": ") && !line.contains('$');
        let start =
            body.iter().rposition(asks).unwrap_or(body.len().saturating_sub(MAX_BODY_LINES));
        // Only its number tells a form's question from a later one in the same words.
        let is_numbered = start > 0 && body[start - 1].starts_with("Question ");
        body.drain(..start - usize::from(is_numbered));
    }
    Menu { body, has_top, ..found.map(|(_, menu)| menu).unwrap_or_default() }
}

/// The numbered options that start nearest above `end`, and the row of the first.
fn numbered_options(rows: &[&str], end: usize) -> Option<(usize, Menu)> {
    let entry = |row: &str| numbered(indented(row).1).map(|(n, label)| (n, in_columns(label)));
    let first = rows[..end].iter().rposition(|row| matches!(entry(row), Some((1, _))))?;
    let column = indented(rows[first]).0;
    let mut options = Vec::<String>::new();
    let mut last_row = first;
    let width = rows.iter().rfind(|row| is_rule(row)).map_or(0, |rule| rule.chars().count());
    for (at, row) in rows.iter().enumerate().skip(first) {
        let next = options.len() + 1;
        match (entry(row), options.last_mut()) {
            (Some((n, label)), _) if n == next => options.push(label),
            // A wrapped label or a description can change what an option means.
            (_, Some(last)) if at == last_row + 1 && indented(row).0 > column => {
                let goes_on =
                    entry(rows[last_row]).is_none() || wraps_into(rows[last_row], row, width);
                let joint = if goes_on { " " } else { " · " };
                last.extend([joint, row.trim_start().trim_start_matches(POINTERS).trim()]);
            }
            _ => continue,
        }
        last_row = at;
    }
    let below = rows[last_row + 1..].iter().filter(|row| !row.is_empty());
    let mut menu = with_boxes(&options).unwrap_or(Menu { options, ..Menu::default() });
    menu.options = menu.options.iter().map(|option| text::line(option)).collect();
    (below.count() <= MAX_ROWS_BELOW).then_some((first, menu))
}

/// An option's row, with a mark between its label and a description that stands beside it.
fn in_columns(label: &str) -> String {
    let columns: Vec<_> =
        label.split("  ").map(str::trim).filter(|column| !column.is_empty()).collect();
    columns.join(" · ")
}

/// Whether the next row's first word had no room on this one.
fn wraps_into(row: &str, next: &str, width: usize) -> bool {
    let word = next.split_whitespace().next().unwrap_or_default();
    width >= MIN_WRAPPED_COLUMNS && row.chars().count() + word.chars().count() + WRAP_MARGIN > width
}

/// The options as a list of boxes, if each has one and a button follows the last.
fn with_boxes(options: &[String]) -> Option<Menu> {
    let mut menu = Menu::default();
    for option in options {
        let (mark, label) = option.strip_prefix('[')?.split_once("] ")?;
        menu.ticked.push(mark != " ");
        menu.options.push(label.into());
    }
    let last = menu.options.last_mut()?;
    let label = BUTTONS.iter().find_map(|button| last.strip_suffix(button))?;
    *last = label.trim_end_matches([' ', '·']).into();
    Some(menu)
}

/// The options around the lowest pointer, and the row of the first.
fn pointed_options(rows: &[&str]) -> Option<(usize, Menu)> {
    let pointed = rows.iter().rposition(|row| row.trim_start().starts_with(POINTERS))?;
    let (column, label) = indented(rows[pointed]);
    let (first, selected, menu) = if let Some((number, _)) = numbered(label) {
        let (first, menu) = numbered_options(rows, pointed + 1)?;
        (first, number.checked_sub(1)?, menu)
    } else if BUTTONS.contains(&label)
        && let Some((first, menu)) = numbered_options(rows, pointed)
        && !menu.ticked.is_empty()
    {
        return Some((first, Menu { selected: Some(menu.options.len()), ..menu }));
    } else {
        let aligned = |row: &&&str| !row.is_empty() && indented(row).0 == column;
        let above = rows[..pointed].iter().rev().take_while(aligned).count();
        let options: Vec<_> = rows[pointed - above..].iter().take_while(aligned).collect();
        let is_hints = |row: &&str| row.to_lowercase().contains("enter");
        // Two aligned rows could be anything, so a line of key hints must follow.
        let mut below =
            rows[pointed - above + options.len()..].iter().filter(|row| !row.is_empty());
        below.next().copied().filter(is_hints)?;
        let options = options.iter().map(|row| text::line(indented(row).1)).collect();
        (pointed - above, above, Menu { options, ..Menu::default() })
    };
    let menu = Menu { selected: Some(selected), ..menu };
    (menu.options.len() > selected.max(1)).then_some((first, menu))
}

impl Menu {
    /// Takes these endings off the options, as their keys mean nothing outside the agent.
    pub(crate) fn drop_key_hints(&mut self, hints: &[&str]) {
        for option in &mut self.options {
            if let Some(label) = hints.iter().find_map(|hint| option.strip_suffix(hint)) {
                option.truncate(label.len());
            }
        }
    }

    /// The line that most likely names a menu that asks no question.
    pub fn title(&self) -> Option<&str> {
        // With neither an edge nor options to go by, the last line is a footer or key hints.
        let above_options = self.body.last().filter(|_| !self.options.is_empty());
        let line = if self.has_top { self.body.first() } else { above_options };
        line.map(String::as_str)
    }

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

/// The line that a command printed last, which may be a prompt.
#[derive(Debug, Default)]
pub struct PromptLine {
    pub(crate) text: String,
    /// Whether the cursor stands in that line, past its start.
    pub(crate) has_cursor: bool,
}

/// The last line with text at or above the cursor, with its wrapped rows joined.
pub fn prompt(screen: &mut Screen) -> Option<PromptLine> {
    let CursorPosition { row, col } = screen.cursor();
    let rows = screen.rows();
    let last = rows.iter().take(usize::from(row) + 1).rposition(|row| !row.trim().is_empty())?;
    let full = |row: &&String| row.chars().count() >= screen.size().cols.into();
    let first = last - rows[..last].iter().rev().take_while(full).count();
    Some(PromptLine {
        text: text::line(&rows[first..=last].concat()),
        has_cursor: last == usize::from(row) && col > 0,
    })
}

/// Whether a line is worded as a prompt, and not as progress or a log.
pub(crate) fn sounds_like_prompt(line: &str) -> bool {
    line.contains(['?', '？'])
        || line.ends_with([':', '>', '$', '#', ')', '»', '›', '❯', '：'])
        || line.ends_with(" %")
        || line.to_lowercase().contains("y/n")
}

pub(crate) fn asks_for_secret(line: &str) -> bool {
    let line = line.to_lowercase();
    let mut words = line.split(|c: char| !c.is_alphanumeric());
    words.any(|word| ["password", "passphrase", "secret", "token", "pin", "key"].contains(&word))
        && !line.contains("press")
}

/// The last line of output, or the first error among the last lines if `failed`.
pub(crate) fn last_line(rows: &[String], failed: bool) -> Option<String> {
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
        assert_eq!(
            (menu.options, menu.selected),
            (vec!["Red · warm".into(), "Blue".into()], Some(1))
        );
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
    fn a_menu_that_floats_above_the_input_box_is_read() {
        let menu = read(
            "      Archive it?\n    › 1. No\n      2. Yes\n      enter select · esc back\n› Ask\n  ~/shop",
        );
        assert_eq!((menu.options, menu.selected), (vec!["No".into(), "Yes".into()], Some(0)));
    }

    #[test]
    fn a_page_with_no_edge_and_no_options_is_not_named_by_its_key_hints() {
        assert_eq!(read("  Session status\n  Model: small\n  c copy · esc close").title(), None);
    }

    #[test]
    fn a_dialog_with_no_message_is_worded_from_the_screen() {
        let menu = read("› do it?\n\n  Run it?\n\n  Reason: why?\n\n  $ rm x\n\n› 1. Yes\n  2. No");
        assert_eq!(menu.question(None).unwrap(), "Run it? rm x");
    }
}
