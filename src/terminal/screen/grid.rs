//! vt100's parser, the history that scrolls off it, and a short cut for floods.
//!
//! Plain lines (text, styles and line ends) wait in a backlog until someone looks at the screen.
//! Most of a flood has scrolled away by then, and goes straight to the history unparsed.

use std::fmt;
use std::num::NonZeroU16;

use vt100::capture::{BasicFormattedCaptureState, RowContents};

use super::CursorPosition;
use crate::job::Size;

/// Enough that a screenful is a small share of it, and little enough to keep for every job.
const MAX_BACKLOG: usize = 96 * 1024;

pub(super) const RESET: &str = "\x1b[m";

/// Lines of styled text. Each begins in the default style, so that any tail can be shown.
#[derive(Default)]
struct ScrolledLines {
    text: String,
}

impl vt100::Callbacks for ScrolledLines {
    fn on_scroll(&mut self, row: RowContents<'_>, alternate: bool) {
        if alternate {
            return;
        }
        let start = self.text.len();
        let mut state = BasicFormattedCaptureState::new();
        let _ = row.write_formatted_basic(&mut self.text, &mut state);
        if self.text[start..].contains('\x1b') {
            self.text.push_str(RESET);
        }
        // A row does not say whether it wraps, but writing another after it shows that.
        let mut first = FirstChar(None);
        let _ = row.write_formatted_basic(&mut first, &mut state);
        self.text.extend(first.0.filter(|&c| c == '\n'));
    }
}

struct FirstChar(Option<char>);

impl fmt::Write for FirstChar {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 = text.chars().next();
        Err(fmt::Error)
    }
}

/// What stands in for the cells while they are dropped.
struct Compacted {
    size: Size,
    /// The output that draws them again.
    replay: String,
}

pub(super) struct Grid {
    parser: vt100::Parser<ScrolledLines>,
    backlog: Vec<u8>,
    compacted: Option<Compacted>,
}

pub(super) fn nonzero(n: u16) -> NonZeroU16 {
    NonZeroU16::new(n).unwrap_or(NonZeroU16::MIN)
}

impl Grid {
    pub(super) fn new(size: Size) -> Self {
        let rows = nonzero(size.rows);
        let cols = nonzero(size.cols);
        let parser = vt100::Parser::new_with_callbacks(rows, cols, 0, ScrolledLines::default());
        Self { parser, backlog: Vec::new(), compacted: None }
    }

    pub(super) fn size(&self) -> Size {
        let (rows, cols) = self.parser.screen().size();
        self.compacted
            .as_ref()
            .map_or(Size { cols: cols.get(), rows: rows.get() }, |compacted| compacted.size)
    }

    pub(super) fn is_compact(&self) -> bool {
        self.compacted.is_some()
    }

    /// Drops the cells, at 32 bytes each, until they are next needed.
    pub(super) fn compact(&mut self, replay: String) {
        let compacted = Some(Compacted { size: self.size(), replay });
        let history = self.take_history();
        *self = Self { compacted, ..Self::new(Size::new(1, 1)) };
        self.add_history(&history);
    }

    pub(super) fn screen(&mut self) -> &vt100::Screen {
        self.catch_up();
        self.parser.screen()
    }

    pub(super) fn cursor(&mut self) -> CursorPosition {
        let (row, col) = self.screen().cursor_position();
        CursorPosition { row, col }
    }

    pub(super) fn resize(&mut self, size: Size) {
        let before = self.size();
        let row = self.cursor().row;
        self.parser.set_size(nonzero(size.rows), nonzero(size.cols));
        // Growing puts blank rows on top, in place of the scrollback that is not kept here.
        let CursorPosition { row: now, col } = self.cursor();
        if size.rows > before.rows && now > row {
            self.send(format_args!("\x1b[H\x1b[{}M\x1b[{};{}H", now - row, row + 1, col + 1));
        }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) {
        self.catch_up();
        self.parser.process(bytes);
    }

    pub(super) fn send(&mut self, bytes: fmt::Arguments<'_>) {
        self.write(bytes.to_string().as_bytes());
    }

    /// Writes text, a style or a line end, which can wait if `scrolls` the whole main screen.
    pub(super) fn write_plain(&mut self, bytes: &[u8], scrolls: bool) {
        // A lone CR or LF rewrites or staggers lines, which only the parser can follow.
        let after_return = self.backlog.last() == Some(&b'\r');
        if !scrolls || after_return != (bytes == b"\n") {
            return self.write(bytes);
        }
        if self.compacted.is_some() {
            self.catch_up();
        }
        self.backlog.extend_from_slice(bytes);
        if self.backlog.len() > MAX_BACKLOG && bytes != b"\r" {
            self.catch_up();
        }
    }

    pub(super) fn take_history(&mut self) -> String {
        std::mem::take(&mut self.parser.callbacks_mut().text)
    }

    pub(super) fn add_history(&mut self, lines: &str) {
        self.parser.callbacks_mut().text.push_str(lines);
    }

    fn catch_up(&mut self) {
        if let Some(Compacted { size, replay }) = self.compacted.take() {
            let mut parser = Self::new(size).parser;
            let history = self.take_history();
            parser.process(replay.as_bytes());
            parser.callbacks_mut().text = history;
            self.parser = parser;
        }
        if self.backlog.is_empty() {
            return;
        }
        let backlog = std::mem::take(&mut self.backlog);
        let rows = usize::from(self.size().rows);
        // A screenful of lines leaves the cursor on an empty last row, and another fills the
        // screen. What lies between them is only ever seen in the history.
        let head = memchr::memchr_iter(b'\n', &backlog).nth(rows);
        let tail = memchr::memrchr_iter(b'\n', &backlog).nth(rows);
        let Some((head, tail)) = head.zip(tail).filter(|(head, tail)| head < tail) else {
            return self.parser.process(&backlog);
        };
        self.parser.process(&backlog[..=head]);
        self.parser.process(format!("{}\x1b[H", "\n".repeat(rows - 1)).as_bytes());
        self.skip(&String::from_utf8_lossy(&backlog[head + 1..=tail]));
        self.parser.process(&backlog[tail + 1..]);
    }

    /// Puts whole lines in the history, and gives the parser only their effect on the pen.
    fn skip(&mut self, lines: &str) {
        let (screen, history) = self.parser.screen_and_callbacks_mut();
        history.text.reserve(lines.len());
        history.text.push_str(&screen.attributes_formatted());
        history.text.extend(lines.split('\r'));
        history.text.insert_str(history.text.len() - 1, RESET);
        let last_reset = ["\x1b[0m", RESET].iter().find_map(|reset| lines.rfind(reset));
        let styled = &lines[last_reset.unwrap_or(0)..];
        for (at, _) in styled.match_indices('\x1b') {
            let end = styled[at..].find('m').map_or(at, |length| at + length + 1);
            self.parser.process(&styled.as_bytes()[at..end]);
        }
    }
}
