//! The screen model: vt100, with what it lacks or gets wrong supplied around it.
//!
//! This module is the only importer of vt100. It gives the parser whole sequences only, so it can
//! put in sequences of its own between any two.

mod grid;
mod paint;
mod styled;

use std::io::Write;

use unicode_width::UnicodeWidthChar;

use self::grid::Grid;
pub use self::paint::Introduction;
pub use self::styled::plain;
pub(crate) use self::styled::styled_lines;
use super::modes::{AUTOWRAP, CURSOR, Charsets, Modes, ScrollRegion};
use super::scan::{Csi, Token, is_simple_style, last_of_plain, number, split_plain};
use crate::job::{Size, text};

/// What DEC line drawing shows for the characters from `_` to `~`.
const LINE_DRAWING: &str = " ◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";

/// Marks where a program cleared the scrollback. Logs keep what came before; an attach does not.
pub(crate) const CLEARED: &str = "\x1b[0;0m";

/// The cursor's cell, from 0. After a full line, the column is one past the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CursorPosition {
    /// From the top of the screen.
    pub(crate) row: u16,
    /// From its left edge.
    pub(crate) col: u16,
}

/// What saving the cursor keeps, beside the position that vt100 keeps too.
#[derive(Clone)]
struct Saved {
    at: CursorPosition,
    pen: String,
    origin: bool,
    charsets: Charsets,
}

pub struct Screen {
    grid: Grid,
    pub modes: Modes,
    /// For the main and the alternate screen.
    saved: [Option<Saved>; 2],
    title: Option<String>,
    /// The last character printed, which REP repeats.
    last: Option<char>,
    /// The alternate screen as it was just before the program last left it.
    left_behind: Option<String>,
}

impl Screen {
    pub(super) fn new(size: Size) -> Self {
        Self {
            grid: Grid::new(size),
            modes: Modes::default(),
            saved: [None, None],
            title: None,
            last: None,
            left_behind: None,
        }
    }

    pub fn size(&self) -> Size {
        self.grid.size()
    }

    pub(crate) fn title(&self) -> Option<&str> {
        self.title.as_deref()
    }

    pub fn resize(&mut self, size: Size) {
        self.grid.resize(size);
        self.modes.region = None;
    }

    /// Starts again with an empty picture, after vt100 has panicked.
    pub(super) fn rebuild(&mut self) {
        self.grid = Grid::new(self.size());
        if self.modes.alternate {
            self.grid.write(b"\x1b[?1049h");
        }
        self.restore_region();
    }

    /// Takes the lines that have scrolled off the main screen, as styled text.
    pub fn take_history(&mut self) -> String {
        self.grid.take_history()
    }

    /// Brings the picture and the history up to date with all the output so far.
    pub fn flush(&mut self) {
        self.grid.screen();
    }

    /// The cursor's row and column as the program would address them, from 1.
    pub(super) fn addressed_cursor(&mut self) -> (u16, u16) {
        let CursorPosition { row, col } = self.grid.cursor();
        (self.addressed_row(row, self.modes.origin), col.min(self.size().cols - 1) + 1)
    }

    fn addressed_row(&self, row: u16, origin: bool) -> u16 {
        let top = self.modes.region.filter(|_| origin).map_or(1, |region| region.top);
        (row + 2).saturating_sub(top).max(1)
    }

    /// Applies a token, and appends to `shown` what an attached terminal should get for it.
    pub(super) fn apply(&mut self, token: Token<'_>, raw: &[u8], shown: &mut Vec<u8>) {
        match token {
            Token::Text(text) => self.print(text),
            Token::Plain if self.prints_plainly() => {
                self.last = last_of_plain(raw).or(self.last);
                self.grid.write_plain(raw, self.scrolls_plainly());
            }
            Token::Plain => {
                for (token, raw) in split_plain(raw) {
                    self.apply(token, raw, shown);
                }
                return;
            }
            Token::Control(byte) => self.control(byte),
            Token::Escape(bytes) => self.escape(bytes, raw),
            Token::Csi(csi) if !self.csi(csi, raw, shown) => return,
            Token::String(b']', body) => self.osc(body),
            _ => {}
        }
        shown.extend_from_slice(raw);
    }

    /// Whether output at the last row simply scrolls the main screen.
    fn scrolls_plainly(&self) -> bool {
        !self.modes.alternate && self.modes.region.is_none()
    }

    fn prints_plainly(&self) -> bool {
        self.modes.is_set(AUTOWRAP) && !self.modes.charsets.draws_lines() && !self.modes.insert
    }

    fn print(&mut self, text: &str) {
        self.last = text.chars().next_back().or(self.last);
        let wraps = self.modes.is_set(AUTOWRAP);
        let draws = self.modes.charsets.draws_lines();
        let awkward = || !text.is_ascii() && text.contains(['\u{fe0f}', '\u{fffd}']);
        if self.prints_plainly() && !awkward() {
            return self.grid.write_plain(text.as_bytes(), self.scrolls_plainly());
        }
        let cols = self.size().cols;
        for c in text.chars() {
            let c = match c {
                '_'..='~' if draws => LINE_DRAWING.chars().nth(c as usize - 0x5f).unwrap_or(c),
                // vt100 gives it no cell.
                '\u{fffd}' => '?',
                _ => c,
            };
            let width = c.width().unwrap_or(1).min(2) as u16;
            let col = self.grid.cursor().col;
            // vt100 panics when this widens a character in the last column.
            if c == '\u{fe0f}' && col >= cols {
                continue;
            }
            if !wraps && col + width > cols {
                if width > 1 {
                    continue;
                }
                self.grid.send(format_args!("\x1b[{cols}G"));
            }
            if self.modes.insert && width > 0 && col + width <= cols {
                self.grid.send(format_args!("\x1b[{width}@"));
            }
            self.grid.write(c.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }

    fn control(&mut self, byte: u8) {
        match byte {
            b'\r' | b'\n' => self.grid.write_plain(&[byte], self.scrolls_plainly()),
            0x0e | 0x0f => self.modes.charsets.shifted = byte == 0x0e,
            0x08 => self.step(&[byte]),
            _ => self.grid.write(&[byte]),
        }
    }

    /// Moves the cursor from where a terminal has it: vt100 lets it stand past the last column.
    fn step(&mut self, raw: &[u8]) {
        let cols = self.size().cols;
        if self.grid.cursor().col >= cols {
            self.grid.send(format_args!("\x1b[{cols}G"));
        }
        self.grid.write(raw);
    }

    fn escape(&mut self, bytes: &[u8], raw: &[u8]) {
        match bytes {
            b"7" => self.save_cursor(),
            b"8" => self.restore_cursor(),
            b"D" => self.grid.write(b"\n"),
            b"E" => self.grid.write(b"\r\n"),
            // Above the scroll region, vt100 would scroll it.
            b"M" if self.grid.cursor().row == 0
                && self.modes.region.is_some_and(|region| region.top > 1) => {}
            b"=" | b">" => self.modes.keypad = bytes == b"=",
            [slot @ (b'(' | b')'), set] => {
                self.modes.charsets.drawing[usize::from(*slot == b')')] = *set == b'0';
            }
            b"c" => {
                self.keep_picture();
                self.grid.write(raw);
                self.modes = Modes::default();
                self.saved = [None, None];
            }
            _ => self.grid.write(raw),
        }
    }

    /// Says whether `raw` goes to the user's terminal as it is.
    fn csi(&mut self, csi: Csi<'_>, raw: &[u8], shown: &mut Vec<u8>) -> bool {
        match csi.shape() {
            (None, b"", b'm') => self.style(csi, raw),
            (None, b"", b'A' | b'B' | b'D') => self.step(raw),
            (None, b"", b'a') => self.grid.send(format_args!("\x1b[{}C", csi.get(0))),
            (None, b"", b'e') => self.step(format!("\x1b[{}B", csi.get(0)).as_bytes()),
            (None, b"", b'd') => {
                let (_, col) = self.addressed_cursor();
                self.grid.send(format_args!("\x1b[{};{col}H", csi.get(0)));
            }
            (None, b"", b'I') => {
                let count = csi.get(0).clamp(1, self.size().cols / 8 + 1);
                self.grid.write(&b"\t".repeat(count.into()));
            }
            (None, b"", b'Z') => {
                let stop = (self.addressed_cursor().1 - 1).div_ceil(8);
                let stop = stop.saturating_sub(csi.get(0).max(1));
                self.grid.send(format_args!("\x1b[{}G", stop * 8 + 1));
            }
            // Spelled out, as a terminal that has just attached has no last character. A large count
            // would take vt100 seconds, and no program needs more than a line.
            (None, b"", b'b') => {
                let count = csi.get(0).clamp(1, self.size().cols);
                let text = self.last.map(String::from).unwrap_or_default().repeat(count.into());
                self.apply(Token::Text(&text), text.as_bytes(), shown);
                return false;
            }
            (None, b"", b'J')
                if csi.get(0) == 2
                    || csi.get(0) == 0 && self.grid.cursor() == CursorPosition::default() =>
            {
                self.keep_picture();
                self.grid.write(raw);
            }
            (None, b"", b'J') if csi.get(0) == 3 => self.grid.add_history(CLEARED),
            (None, b"", b'r') => self.set_region(csi.get(0).max(1), csi.get(1)),
            (None, b"", b's') => self.save_cursor(),
            (None, b"", b'u') => self.restore_cursor(),
            (None, b"", last @ (b'h' | b'l')) if csi.numbers().any(|mode| mode == 4) => {
                self.modes.insert = last == b'h';
            }
            // Moving the window or popping its title is not a background job's business.
            (None, b"", b't') => return false,
            (None, b" ", b'q') => self.modes.cursor_style = csi.get(0),
            (None, b"!", b'p') => self.soft_reset(),
            (Some(b'?'), b"", last @ (b'h' | b'l')) => {
                for mode in csi.numbers() {
                    self.private_mode(mode, last == b'h', shown);
                }
                return false;
            }
            (Some(b'>'), b"", b'm') if csi.get(0) == 4 => self.modes.other_keys = csi.get(1),
            (Some(b'>'), b"", b'u') => return self.modes.kitty().push(csi.get(0)),
            (Some(b'='), b"", b'u') => self.modes.kitty().set(csi.get(0), csi.get(1)),
            (Some(b'<'), b"", b'u') => {
                if let popped @ 1.. = self.modes.kitty().pop(csi.get(0)) {
                    let _ = write!(shown, "\x1b[<{popped}u");
                }
                return false;
            }
            (None, b"", _) | (Some(b'?'), b"", b'J' | b'K') => self.grid.write(raw),
            // vt100 would overlook the intermediates, and take it for another sequence.
            _ => {}
        }
        true
    }

    /// vt100 reads an underline colour's arguments as styles, and misses some colon forms.
    fn style(&mut self, csi: Csi<'_>, raw: &[u8]) {
        let plainly = self.scrolls_plainly();
        if is_simple_style(csi.params) {
            return self.grid.write_plain(raw, plainly);
        }
        let mut fields = csi.fields();
        let mut kept = Vec::new();
        while let Some(field) = fields.next() {
            let mut parts: Vec<u32> = field.split(|&byte| byte == b':').map(number).collect();
            if let [38 | 48 | 58] = parts[..] {
                parts.extend(fields.next().map(number));
                let count = if parts.last() == Some(&2) { 3 } else { 1 };
                parts.extend(fields.by_ref().take(count).map(number));
            }
            match parts[..] {
                [58, ..] => {}
                [4, style] => kept.push(if style == 0 { 24 } else { 4 }),
                [layer, 2, _, r, g, b] => kept.extend([layer, 2, r, g, b]),
                [38 | 48, ..] | [_] => kept.extend(parts),
                _ => {}
            }
        }
        if !kept.is_empty() {
            let kept: Vec<_> = kept.iter().map(u32::to_string).collect();
            self.grid.write_plain(format!("\x1b[{}m", kept.join(";")).as_bytes(), plainly);
        }
    }

    fn private_mode(&mut self, mode: u16, on: bool, shown: &mut Vec<u8>) {
        let flag = if on { 'h' } else { 'l' };
        let mode = match mode {
            // Column count, side margins and in-band resizes would put the two screens at odds.
            0 | 2 | 3 | 69 | 2048 => return,
            47 | 1047 | 1049 if on == self.modes.alternate => return,
            47 | 1047 | 1049 => {
                self.switch_screen(on);
                1049
            }
            1048 => {
                if on {
                    self.save_cursor()
                } else {
                    self.restore_cursor()
                }
                return shown.extend(if on { b"\x1b7" } else { b"\x1b8" });
            }
            6 => {
                self.modes.origin = on;
                self.grid.send(format_args!("\x1b[?6{flag}"));
                mode
            }
            _ => {
                // A mode that cannot be recorded could not be undone on the user's terminal.
                if !self.modes.set(mode, on) {
                    return;
                }
                mode
            }
        };
        let _ = write!(shown, "\x1b[?{mode}{flag}");
    }

    /// vt100 keeps a region, an origin mode and a cursor for each screen; terminals share them.
    fn switch_screen(&mut self, alternate: bool) {
        if alternate {
            self.save_cursor();
            let (row, col) = self.addressed_cursor();
            self.grid.write(b"\x1b[?1049h");
            self.modes.alternate = true;
            self.saved[1] = None;
            self.restore_region();
            self.grid.send(format_args!("\x1b[{row};{col}H"));
        } else {
            self.left_behind = Some(self.picture()).filter(|picture| !picture.is_empty());
            self.grid.write(b"\x1b[?1049l");
            self.modes.alternate = false;
            self.restore_region();
            self.restore_cursor();
        }
    }

    fn set_region(&mut self, top: u16, bottom: u16) {
        let rows = self.size().rows;
        let bottom = if bottom == 0 { rows } else { bottom.min(rows) };
        if top < bottom {
            self.modes.region = (top > 1 || bottom < rows).then_some(ScrollRegion { top, bottom });
            self.restore_region();
        }
    }

    /// Gives vt100 the region and the origin mode, which homes the cursor.
    fn restore_region(&mut self) {
        let whole = ScrollRegion { top: 1, bottom: self.size().rows };
        let ScrollRegion { top, bottom } = self.modes.region.unwrap_or(whole);
        let origin = if self.modes.origin { 'h' } else { 'l' };
        self.grid.send(format_args!("\x1b[{top};{bottom}r\x1b[?6{origin}"));
    }

    fn save_cursor(&mut self) {
        self.grid.write(b"\x1b7");
        self.saved[usize::from(self.modes.alternate)] = Some(Saved {
            at: self.grid.cursor(),
            pen: self.grid.screen().attributes_formatted(),
            origin: self.modes.origin,
            charsets: self.modes.charsets,
        });
    }

    fn restore_cursor(&mut self) {
        let saved = self.saved[usize::from(self.modes.alternate)].as_ref();
        self.grid.send(format_args!("\x1b8{}", saved.map_or("\x1b[m", |saved| &saved.pen)));
        self.modes.origin = saved.is_some_and(|saved| saved.origin);
        self.modes.charsets.drawing = saved.map_or([false; 2], |saved| saved.charsets.drawing);
        // The region may have moved since, and compacting drops a hidden screen's origin mode.
        if self.modes.origin {
            let (row, col) = self.addressed_cursor();
            self.restore_region();
            self.grid.send(format_args!("\x1b[{row};{col}H"));
        }
    }

    fn soft_reset(&mut self) {
        let CursorPosition { row, col } = self.grid.cursor();
        self.modes.insert = false;
        self.modes.origin = false;
        self.modes.keypad = false;
        self.modes.region = None;
        self.modes.charsets = Charsets::default();
        for (mode, on) in [(1, false), (AUTOWRAP, true), (CURSOR, true)] {
            self.modes.set(mode, on);
        }
        self.restore_region();
        self.grid.send(format_args!("\x1b[m\x1b[{};{}H", row + 1, col + 1));
    }

    /// Moves a main screen that is about to be cleared into the history, so that logs lose nothing.
    fn keep_picture(&mut self) {
        if !self.modes.alternate {
            let picture = self.picture();
            self.grid.add_history(&picture);
        }
    }

    fn osc(&mut self, body: &[u8]) {
        let rest = body.splitn(2, |&byte| byte == b';').nth(1).unwrap_or_default();
        let reset = match number(body) {
            0 | 2 => return self.title = Some(text::line(&String::from_utf8_lossy(rest))),
            4 => "\x1b]104\x1b\\",
            9 if rest.starts_with(b"4;") => "\x1b]9;4;0\x1b\\",
            10 => "\x1b]110\x1b\\",
            11 => "\x1b]111\x1b\\",
            12 => "\x1b]112\x1b\\",
            22 => "\x1b]22;\x1b\\",
            _ => return,
        };
        self.modes.add_reset(reset);
    }
}
