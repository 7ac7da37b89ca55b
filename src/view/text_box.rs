//! A box of editable text, which every component that takes typing uses.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};
use unicode_width::UnicodeWidthStr;

use super::actions::Direction;
use super::draw::{DrawContext, draw_lines, indent};
use super::theme::DIM;
use crate::config::Key;
use crate::job::text;

/// A larger paste shows as one token, as the box rewraps all its text at every key.
const INLINE_BYTES: usize = 4000;

/// The width of the mark before the text.
const MARK_COLUMNS: u16 = 3;

/// A large paste, and the token that the box shows for it.
struct LargePaste {
    token: String,
    text: String,
}

pub(super) struct TextBox {
    area: TextArea<'static>,
    pastes: Vec<LargePaste>,
}

impl Default for TextBox {
    fn default() -> Self {
        let mut area = TextArea::default();
        area.set_cursor_line_style(Style::new());
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        Self { area, pastes: Vec::new() }
    }
}

impl TextBox {
    pub(super) fn with(text: &str) -> Self {
        let mut text_box = Self::default();
        text_box.paste(text);
        text_box
    }

    pub(super) fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    /// The text as the box shows it.
    pub(super) fn shown(&self) -> String {
        self.area.lines().join("\n")
    }

    /// The text with each large paste in place of its token.
    pub(super) fn text(&self) -> String {
        self.pastes
            .iter()
            .fold(self.shown(), |text, paste| text.replacen(&paste.token, &paste.text, 1))
    }

    /// The word that ends at the cursor, if it can be completed: one that starts with `@`, or with
    /// `/` at the start of the text.
    pub(super) fn mention(&self) -> Option<String> {
        let cursor = self.area.cursor();
        let before: String = self.area.lines()[cursor.0].chars().take(cursor.1).collect();
        let word = before.rsplit(char::is_whitespace).next()?;
        let is_command = word.starts_with('/') && cursor.0 == 0 && word == before;
        (word.starts_with('@') || is_command).then(|| word.into())
    }

    /// Replaces the word of [`Self::mention`].
    pub(super) fn replace_mention(&mut self, text: &str) {
        let Some(mention) = self.mention() else { return };
        for _ in mention.chars() {
            self.area.delete_char();
        }
        self.paste(text);
    }

    pub(super) fn take(&mut self) -> String {
        std::mem::take(self).text()
    }

    /// Puts text before what is there, on a line of its own.
    pub(super) fn prepend(&mut self, text: &str) {
        let typed = self.take();
        let separator = if typed.is_empty() { "" } else { "\n" };
        *self = Self::with(&format!("{text}{separator}{typed}"));
    }

    pub(super) fn insert_newline(&mut self) {
        self.area.insert_newline();
    }

    /// Shows dots in place of the text from now on.
    pub(super) fn mask(&mut self) {
        self.area.set_mask_char('•');
    }

    pub(super) fn paste(&mut self, paste: &str) {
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
        self.pastes.push(LargePaste { token, text: paste });
    }

    /// Takes an editing key, with the meanings that it has in a shell.
    pub(super) fn on_key(&mut self, key: Key) {
        if key == Key::ctrl('u') {
            self.area.delete_line_by_head();
        } else if key == Key::ctrl('_') || key == Key::ctrl('z') {
            self.area.undo();
        } else if !matches!(key.code, KeyCode::Enter | KeyCode::Tab) {
            self.area.input(KeyEvent::new(key.code, key.mods));
        }
    }

    /// Moves the cursor a row, and says whether there was one to move to.
    pub(super) fn move_line(&mut self, direction: Direction) -> bool {
        let before = self.area.cursor();
        self.area.move_cursor(match direction {
            Direction::Backward => CursorMove::Up,
            Direction::Forward => CursorMove::Down,
        });
        self.area.cursor() != before
    }

    /// About how many rows it needs in a window of this width. Wrapping at words can take one more.
    pub(super) fn height(&self, window_width: u16) -> usize {
        let width = usize::from(window_width.saturating_sub(MARK_COLUMNS + 1).max(1));
        let rows = |line: &String| match line.width() {
            columns if columns < width => 1,
            columns => columns * 9 / 8 / width + 1,
        };
        self.area.lines().iter().map(rows).sum()
    }

    /// Draws the text, and returns where the terminal's cursor belongs.
    pub(super) fn draw(&self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        if area.is_empty() {
            return None;
        }
        self.area.render(area, buffer);
        // The widget does not say how far it has scrolled, but it draws its cursor in reverse.
        let cursor =
            area.positions().find(|at| buffer[*at].modifier.contains(Modifier::REVERSED))?;
        buffer[cursor].modifier.remove(Modifier::REVERSED);
        Some(cursor)
    }

    /// Draws a mark, and after it the text, or the placeholder while there is none.
    pub(super) fn draw_with_mark(
        &self,
        mark: &str,
        placeholder: &str,
        context: &DrawContext<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) -> Option<Position> {
        draw_lines([Span::styled(format!(" {mark}"), context.theme.accent()).into()], area, buffer);
        let area = indent(area, MARK_COLUMNS).intersection(buffer.area);
        if !self.is_empty() {
            return self.draw(area, buffer);
        }
        draw_lines([Line::styled(text::fit(placeholder, area.width.into()), DIM)], area, buffer);
        area.positions().next()
    }
}

/// The `/word` that a text starts with. A path such as `/etc/hosts` is not one.
pub(super) fn slash_command(text: &str) -> Option<&str> {
    let word = text.split(char::is_whitespace).next()?;
    let name = word.strip_prefix('/').filter(|name| name.starts_with(char::is_alphabetic))?;
    name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c)).then_some(word)
}
