//! A terminal with no I/O: a worker's bytes in; a picture, answers and reports out.

pub mod keys;
mod modes;
mod queries;
pub mod reading;
mod reports;
mod scan;
mod screen;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) use modes::{CURSOR, PASTE};
pub use modes::{Modes, SYNC};
pub(crate) use queries::Remembered;
pub use queries::{Probe, Profile};
pub(crate) use reports::{Report, Reported, ResumeReport};
pub(crate) use screen::{CLEARED, CursorPosition, Screen, styled_lines};
pub use screen::{Introduction, plain};

use crate::job::Size;
use queries::Query;
use scan::{Scanner, Token};

/// Something in the output that the host acts on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TerminalEvent {
    /// The program's status has changed.
    Report(Report),
    /// The body of an OSC 7577 sequence, not yet verified.
    Resume(String),
    /// The model broke and was emptied, so the program should be asked to draw again.
    Rebuilt,
}

/// What one read of a worker's output gave.
#[derive(Debug, Default)]
pub struct Output {
    /// For every attached terminal of the job's size: whole sequences, and no query.
    pub shown: Vec<u8>,
    /// For the worker.
    pub answers: Vec<u8>,
    /// Queries for the one terminal that the user is typing on.
    pub relayed: Vec<u8>,
    /// For the host, in the order in which they came.
    pub events: Vec<TerminalEvent>,
}

/// Who answers queries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answerer {
    /// The host, with nobody attached.
    Alone,
    /// The host, apart from what only a real terminal knows.
    Shared,
    /// The attached terminal, up to the next DA1, so that the answers keep their order.
    Terminal,
}

/// The terminal that a worker writes to.
pub struct Terminal {
    scanner: Scanner,
    records: reports::Records,
    /// What a real terminal would show now.
    pub screen: Screen,
    pub(crate) profile: Profile,
    /// It changes as terminals attach and detach.
    pub answerer: Answerer,
}

impl Terminal {
    /// An empty terminal, with nobody attached.
    pub fn new(size: Size, profile: Profile) -> Self {
        Self {
            scanner: Scanner::default(),
            records: reports::Records::default(),
            screen: Screen::new(size),
            profile,
            answerer: Answerer::Alone,
        }
    }

    /// Whether the output stops inside a long string, where no terminal can join it.
    pub(crate) fn is_mid_string(&self) -> bool {
        self.scanner.is_mid_string()
    }

    /// Shrinks to the few kilobytes that would draw the screen, until it is next used.
    pub fn compact(&mut self) {
        self.scanner.shrink();
        self.screen.compact();
    }

    /// Takes the next bytes of output, which may be cut anywhere.
    pub fn feed(&mut self, bytes: &[u8]) -> Output {
        let mut output = Output { shown: Vec::with_capacity(bytes.len()), ..Output::default() };
        let mut scanner = std::mem::take(&mut self.scanner);
        scanner.feed(bytes, |token, raw| {
            if catch_unwind(AssertUnwindSafe(|| self.take(token, raw, &mut output))).is_err() {
                self.screen.rebuild();
                output.events.push(TerminalEvent::Rebuilt);
            }
        });
        self.scanner = scanner;
        output
    }

    fn take(&mut self, token: Token<'_>, raw: &[u8], output: &mut Output) {
        let mut report = None;
        match token {
            Token::String(b']', [b'7', b'5', b'0', b'1', b';', body @ ..]) => {
                if body.starts_with(b"?") {
                    output.answers.extend(b"\x1b]7501;?\x1b\\");
                }
                return output.events.extend(self.records.apply(body).map(TerminalEvent::Report));
            }
            Token::String(b']', [b'7', b'5', b'7', b'7', b';', body @ ..]) => {
                return output
                    .events
                    .push(TerminalEvent::Resume(String::from_utf8_lossy(body).into()));
            }
            Token::String(b']', [b'1', b'3', b'3', b';', b'A', ..]) => {
                report = self.records.prompt_started();
            }
            Token::Escape(b"c") => report = self.records.reset(),
            _ => {}
        }
        output.events.extend(report.map(TerminalEvent::Report));
        match (queries::query(token, raw, &mut self.screen, &self.profile), self.answerer) {
            (None, _) => self.screen.apply(token, raw, &mut output.shown),
            (Some(Query::Foreign(answer)), Answerer::Alone) => {
                output.answers.extend(answer.bytes())
            }
            (Some(Query::Foreign(_)), _) | (Some(_), Answerer::Terminal) => {
                output.relayed.extend(raw);
                let last = matches!(raw, b"\x1b[c" | b"\x1b[0c");
                self.answerer = if last { Answerer::Shared } else { Answerer::Terminal };
            }
            (Some(Query::Answered(answer)), _) => output.answers.extend(answer.bytes()),
        }
    }
}
