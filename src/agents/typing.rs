//! How to type at each agent so that text stays text.

use std::time::Duration;

use crate::job::Kind;
use crate::job::text::unix_lines;
use crate::terminal::keys::{PASTE_END, PASTE_START};

/// Shown before a text where nothing less keeps it from being run as a command.
const SHIELD: &str = "» ";

/// Claude Code wraps a paste as quoted material from 4 lines or about 800 characters.
const CLAUDE_PASTE_LINES: usize = 2;
const CLAUDE_PASTE_UNITS: usize = 700;

/// A terminal in line mode drops what is past 1024 bytes on macOS, and 4095 on Linux.
const LINE_PIECE: usize = 900;

/// Hands over an unfinished line, without ending it.
const END_OF_PIECE: char = '\x04';

pub struct Typist {
    kind: Kind,
    /// Sets a draft aside until the next message has been sent.
    pub stash: Option<&'static str>,
    /// Empties the input. The first character keeps Ctrl+C from quitting an empty one.
    pub discard: &'static str,
    /// The wait between a paste and its Enter, which some editors would take as part of it.
    pub enter_gap: Duration,
    /// How long a new dialog ignores keys. For Claude Code that is between 0.6 and 0.8 s.
    pub dialog_guard: Duration,
}

pub fn typist(kind: Kind) -> Typist {
    let claude = kind.is_claude();
    Typist {
        kind,
        dialog_guard: Duration::from_millis(if claude { 1100 } else { 0 }),
        stash: claude.then_some("\x13"),
        discard: if kind.has_transcript() { "x\x03" } else { "\x15" },
        enter_gap: if kind.has_transcript() { Duration::ZERO } else { Duration::from_millis(200) },
    }
}

/// Characters that Claude Code strips, and then waits for a second Enter.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{180e}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

impl Typist {
    /// The text with no byte that a terminal program takes for a key.
    fn clean(&self, text: &str) -> String {
        let text = unix_lines(text).replace('\x1b', "␛");
        let kept = |&c: &char| matches!(c, '\n' | '\t') || !c.is_control();
        text.chars().filter(kept).filter(|&c| !(self.kind.is_claude() && is_invisible(c))).collect()
    }

    /// What keeps the text from being one of the agent's commands.
    fn shield(&self, text: &str) -> &'static str {
        let quits = ["exit", "quit", ":q", ":q!", ":wq", ":wq!"].contains(&text.trim());
        // Its record would not be taken for a person's, and so would be no receipt.
        let poses = super::claude::NOT_SAID.iter().any(|tag| text.starts_with(tag));
        match (self.kind, text.chars().next()) {
            (Kind::Command, _) => "",
            _ if (quits || poses) && self.kind.is_claude() => SHIELD,
            (Kind::Pi, Some('!' | '/')) => "\u{200b}",
            (Kind::Codex, Some('!' | '/')) | (Kind::Claude | Kind::Followed, Some('!')) => " ",
            (_, Some('!' | '/')) => SHIELD,
            _ => "",
        }
    }

    /// The keys for a message to an agent, up to its Enter.
    pub fn message(&self, text: &str, raw: bool, paste: bool, line_mode: bool) -> String {
        let text = self.clean(text);
        let text = text.trim();
        // A last space keeps a final `\`, `$name` or `@file` from swallowing the Enter.
        let end = if self.kind.has_transcript() { " " } else { "" };
        let text = [if raw { "" } else { self.shield(text) }, text, end].concat();
        if paste { self.paste(&text) } else { self.line(&text.replace('\n', " "), line_mode) }
    }

    /// The keys for text that goes into the agent's input as it is.
    pub fn paste(&self, text: &str) -> String {
        let mut keys = String::from(PASTE_START);
        let (mut lines, mut units) = (0, 0);
        for c in text.chars() {
            if self.kind.is_claude() && (lines >= CLAUDE_PASTE_LINES || units >= CLAUDE_PASTE_UNITS)
            {
                keys.extend([PASTE_END, PASTE_START]);
                (lines, units) = (0, 0);
            }
            lines += usize::from(c == '\n');
            units += if c == '\t' { 4 } else { c.len_utf16() };
            keys.push(c);
        }
        keys + PASTE_END
    }

    /// The keys for an answer to a program that reads lines, up to the last Enter.
    pub fn line(&self, text: &str, line_mode: bool) -> String {
        let (mut keys, mut piece) = (String::new(), 0);
        for c in self.clean(text).chars() {
            if line_mode && piece >= LINE_PIECE {
                keys.push(END_OF_PIECE);
                piece = 0;
            }
            piece = if c == '\n' { 0 } else { piece + c.len_utf8() };
            keys.push(if c == '\n' { '\r' } else { c });
        }
        keys
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_cannot_end_its_own_paste() {
        let keys = typist(Kind::Pi).message("a\x1b[201~\r\x03b", false, true, false);
        assert_eq!(keys, "\x1b[200~a␛[201~\nb \x1b[201~");
    }

    #[test]
    fn a_command_is_shielded_even_behind_spaces_unless_it_is_raw() {
        let typed = |kind, raw| typist(kind).message("\n /clear", raw, true, false);
        assert!(typed(Kind::Claude, false).contains("~» /clear"));
        assert!(typed(Kind::Codex, false).contains("~ /clear"));
        assert!(typed(Kind::Pi, false).contains("~\u{200b}/clear"));
        assert!(typed(Kind::Claude, true).contains("~/clear"));
    }
}
