//! The text box.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};
use unicode_width::UnicodeWidthStr;

use crate::config::Key;
use crate::job::text;

/// A larger paste shows as one token, as the box rewraps all its text at every key.
const INLINE_BYTES: usize = 4000;

#[derive(Clone)]
pub struct Editor {
    pub area: TextArea<'static>,
    /// Each large paste, by the token that stands for it.
    pastes: Vec<(String, String)>,
}

impl Default for Editor {
    fn default() -> Self {
        let mut area = TextArea::default();
        area.set_cursor_line_style(Style::new());
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        Self { area, pastes: Vec::new() }
    }
}

impl Editor {
    pub fn with(text: &str) -> Self {
        let mut editor = Self::default();
        editor.paste(text);
        editor
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    /// The text as the box shows it.
    pub fn shown(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn text(&self) -> String {
        self.pastes.iter().fold(self.shown(), |text, (token, paste)| text.replacen(token, paste, 1))
    }

    pub fn take(&mut self) -> String {
        std::mem::take(self).text()
    }

    pub fn paste(&mut self, paste: &str) {
        let paste = text::unix_lines(paste);
        if paste.len() <= INLINE_BYTES {
            let kept = paste.chars().filter(|&c| !c.is_control() || matches!(c, '\n' | '\t'));
            self.area.insert_str(kept.collect::<String>());
            return;
        }
        let lines = text::count(paste.lines().count(), "line", "lines");
        let token =
            format!("[paste {}: {lines}, {} KB]", self.pastes.len() + 1, paste.len() / 1000);
        self.area.insert_str(&token);
        self.pastes.push((token, paste));
    }

    /// Takes an editing key, with the meanings that it has in a shell.
    pub fn key(&mut self, key: Key) {
        match key {
            _ if key == Key::ctrl('u') => self.area.delete_line_by_head(),
            _ if key == Key::ctrl('_') || key == Key::ctrl('z') => self.area.undo(),
            Key { code: KeyCode::Enter | KeyCode::Tab, .. } => false,
            Key { code, mods } => self.area.input(KeyEvent::new(code, mods)),
        };
    }

    /// Moves the cursor a row, and says whether there was one to move to.
    pub fn step(&mut self, down: bool) -> bool {
        let before = self.area.cursor();
        self.area.move_cursor(if down { CursorMove::Down } else { CursorMove::Up });
        self.area.cursor() != before
    }

    /// About how many rows it needs at this width. Wrapping at words can take one more.
    pub fn height(&self, width: u16) -> usize {
        let width = usize::from(width.max(1));
        let rows = |line: &String| match line.width() {
            columns if columns < width => 1,
            columns => columns * 9 / 8 / width + 1,
        };
        self.area.lines().iter().map(rows).sum()
    }
}
