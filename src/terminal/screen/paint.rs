//! Reading the screen model: as text, and as the bytes that put it on a real terminal.

use std::fmt::Write;

use super::grid::{RESET, nonzero};
use super::{CursorPosition, Screen, plain};
use crate::job::Size;
use crate::terminal::modes::{CURSOR, Charsets, Modes, SYNC, ScrollRegion};

/// Clears the screen in two steps. Done in one, tmux and others would keep it in their scrollback.
const CLEAR: &str = "\x1b[H\x1b[2K\x1b[2H\x1b[J\x1b[H";

fn paint(screen: &vt100::Screen) -> String {
    screen.contents_formatted().replacen("\x1b[H\x1b[J", CLEAR, 1)
}

/// The first bytes for a newly attached terminal.
pub struct Introduction {
    /// They open a synchronized update, which those of [`Screen::complete`] close.
    pub bytes: String,
    /// Whether the job's main screen takes the place of what the terminal showed.
    pub shows_main: bool,
}

impl Screen {
    /// The screen as styled lines, with wrapped rows joined and no empty ones at the end.
    pub fn picture(&mut self) -> String {
        let text = self.grid.screen().contents_formatted_basic();
        let mut lines: Vec<_> = text.split('\n').collect();
        while lines.pop_if(|line| plain(line).trim().is_empty()).is_some() {}
        let mut picture = lines.join("\n");
        if picture.contains('\x1b') {
            picture.push_str(RESET);
        }
        if !lines.is_empty() {
            picture.push('\n');
        }
        picture
    }

    /// The alternate screen that the program has left, if it has not gone back to it.
    pub(crate) fn left_behind(&self) -> Option<&str> {
        self.left_behind.as_deref().filter(|_| !self.modes.alternate)
    }

    /// The text of each row.
    pub fn rows(&mut self) -> Vec<String> {
        let cols = self.size().cols;
        self.grid.screen().rows(0, cols).collect()
    }

    pub fn cursor(&mut self) -> CursorPosition {
        self.grid.cursor()
    }

    /// Whether the cursor can be seen, as the terminal's own or as a cell in reverse video.
    pub(crate) fn shows_cursor(&mut self) -> bool {
        let CursorPosition { row, col } = self.cursor();
        self.modes.is_set(CURSOR)
            || self.grid.screen().cell(row, col).is_some_and(vt100::Cell::inverse)
    }

    /// How many whole lines of the picture lie above the cursor.
    pub(crate) fn finished_lines(&mut self) -> usize {
        let screen = self.grid.screen();
        (0..screen.cursor_position().0).filter(|&row| !screen.row_wrapped(row)).count()
    }

    /// The text of a row without what is dim, as a placeholder or a hint is.
    pub(crate) fn typed_text(&mut self, row: u16) -> String {
        let cols = self.size().cols;
        let screen = self.grid.screen();
        let is_dim = |col| screen.cell(row, col).is_some_and(vt100::Cell::dim);
        let cells = (0..cols).filter_map(|col| Some((col, screen.cell(row, col)?)));
        // A drawn cursor hides the style of its cell, so the next one tells.
        let typed =
            cells.filter(|(col, cell)| !(is_dim(*col) || cell.inverse() && is_dim(col + 1)));
        typed
            .filter(|(_, cell)| !cell.is_wide_continuation())
            .map(|(_, cell)| if cell.has_contents() { cell.contents() } else { " " })
            .collect()
    }

    /// What a newly attached terminal gets first. Whatever it showed scrolls away, unless the job
    /// has never used its main screen. The screen comes at once, as the history can be slow to send.
    pub fn introduce(&mut self, has_history: bool) -> Introduction {
        let mut out = format!("\x1b[?{SYNC}h");
        if let Some(title) = &self.title {
            let _ = write!(out, "\x1b]2;{title}\x1b\\");
        }
        let shows_main = self.has_used_main_screen() || !self.modes.alternate || has_history;
        if shows_main {
            let _ = write!(out, "\r\x1b[J{}", self.page_feed());
        }
        if has_history && !self.modes.alternate {
            let main = self.paint_main_screen();
            let _ = write!(out, "{main}\x1b[?{SYNC}l\x1b[?{SYNC}h");
        }
        Introduction { bytes: out, shows_main }
    }

    /// What follows [`Self::introduce`]: the history, and then the job's exact state.
    pub fn complete(&mut self, history: &str, shows_main: bool) -> String {
        let mut out = String::with_capacity(history.len() * 9 / 8);
        if !history.is_empty() {
            out.extend([RESET, CLEAR]);
            for line in history.split_terminator('\n') {
                out.extend([line, "\r\n"]);
            }
            out.extend([RESET, &self.page_feed()]);
        }
        if self.modes.alternate {
            if shows_main {
                out += &self.paint_main_screen();
            }
            out.push_str(self.saved[0].as_ref().map_or(RESET, |saved| &saved.pen));
        }
        let mut synced = Modes::default();
        synced.set(SYNC, true);
        out + &self.repaint(&synced)
    }

    /// Scrolls everything above the cursor off the screen.
    fn page_feed(&self) -> String {
        "\n".repeat(usize::from(self.size().rows) - 1)
    }

    fn paint_main_screen(&mut self) -> String {
        self.on_main_screen(|screen| paint(screen.grid.screen()))
    }

    fn has_used_main_screen(&mut self) -> bool {
        self.on_main_screen(|screen| {
            screen.cursor() != CursorPosition::default() || !screen.picture().is_empty()
        })
    }

    /// Reads the main screen, even while the alternate one hides it.
    fn on_main_screen<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        if !self.modes.alternate {
            return read(self);
        }
        self.grid.write(b"\x1b[?47l");
        let found = read(self);
        self.grid.write(b"\x1b[?47h");
        found
    }

    pub(crate) fn is_compact(&self) -> bool {
        self.grid.is_compact()
    }

    /// Keeps only what would repaint the screen.
    pub(crate) fn compact(&mut self) {
        let main = if self.modes.alternate { self.paint_main_screen() } else { String::new() };
        let replay = main + &self.repaint(&Modes::default()) + "\x1b[?25h";
        self.grid.compact(replay);
    }

    /// Takes a terminal of the job's size from the modes `from` to the job's exact state.
    pub fn repaint(&mut self, from: &Modes) -> String {
        let mut out = String::new();
        let mut painting = self.modes.for_painting();
        from.change(&painting, &mut out);
        out.push_str(&paint(self.grid.screen()));
        painting.set(CURSOR, true);

        // The saved cursor comes before the region, which it may lie outside.
        let origin = |on| if on { "\x1b[?6h" } else { "\x1b[?6l" };
        match self.saved[usize::from(self.modes.alternate)].clone() {
            Some(saved) => {
                out.push_str(origin(saved.origin));
                self.place(saved.at, false, &mut out);
                Charsets::default().change(saved.charsets, &mut out);
                let _ = write!(out, "{}\x1b7", saved.pen);
                saved.charsets.change(Charsets::default(), &mut out);
            }
            None => out.push_str("\x1b[m\x1b[H\x1b7"),
        }
        if let Some(ScrollRegion { top, bottom }) = self.modes.region {
            let _ = write!(out, "\x1b[{top};{bottom}r");
        }
        out.push_str(origin(self.modes.origin));
        let cursor = self.cursor();
        self.place(cursor, self.modes.origin, &mut out);
        out.push_str(&self.grid.screen().attributes_formatted());

        painting.region = self.modes.region;
        painting.origin = self.modes.origin;
        painting.change(&self.modes, &mut out);
        out
    }

    /// Moves the cursor. The only way past the last column is to write that column again.
    fn place(
        &mut self,
        CursorPosition { row, col }: CursorPosition,
        origin: bool,
        out: &mut String,
    ) {
        let cols = self.size().cols;
        let line = self.addressed_row(row, origin);
        let screen = self.grid.screen();
        let wide = screen.cell(row, cols - 1).is_some_and(vt100::Cell::is_wide_continuation);
        let last = cols.saturating_sub(1 + u16::from(wide));
        if col < cols {
            let _ = write!(out, "\x1b[{line};{}H", col + 1);
            return;
        }
        let filled = screen.cell(row, last).is_some_and(vt100::Cell::has_contents);
        let cell = screen.rows_formatted(last, cols - last).nth(row.into()).filter(|_| filled);
        let _ = write!(out, "\x1b[{line};{}H{RESET}{}", last + 1, cell.as_deref().unwrap_or(" "));
    }

    /// Paints what fits on a terminal of another size, and returns the modes that leaves it in.
    pub fn crop(&mut self, from: &Modes, size: Size, out: &mut String) -> Modes {
        let mut painting = self.modes.for_painting();
        from.change(&painting, out);
        let mut screen = self.grid.screen().clone();
        screen.set_size(nonzero(size.rows.min(self.size().rows)), nonzero(size.cols));
        out.push_str(&paint(&screen));
        painting.set(CURSOR, true);
        let mut to = self.modes.for_painting();
        to.set(SYNC, false);
        painting.change(&to, out);
        to
    }

    /// Moves a detaching terminal's cursor to a fresh line under the main screen's text.
    pub(crate) fn move_below_text(&mut self) -> String {
        let used = self.rows().iter().rposition(|row| !row.trim().is_empty());
        used.map_or("\x1b[H".into(), |row| format!("\x1b[{}H\r\n", row + 1))
    }
}
