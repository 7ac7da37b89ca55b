//! Cuts a program's output into whole characters and whole escape sequences.
//!
//! What is unfinished at the end of a read is held back. So everything downstream, the model and
//! the user's terminal alike, only ever stands between two sequences, and can be joined or left at
//! any moment.

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;

/// Twice the longest status report. A longer string, such as an image, is passed on in parts.
const MAX_STRING: usize = 8192;

/// Longer than any control sequence in use.
const MAX_CSI: usize = 256;

/// A shorter plain stretch is cut up like any other output.
const MIN_PLAIN: usize = 64;

/// A control sequence: `ESC [`, a private marker, parameters, intermediates and a final byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Csi<'a> {
    pub(super) marker: Option<u8>,
    pub(super) params: &'a [u8],
    pub(super) between: &'a [u8],
    pub(super) last: u8,
}

/// The number at the start of `digits`, or zero.
pub(super) fn number(digits: &[u8]) -> u32 {
    let digits = digits.iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |n: u32, digit| n.saturating_mul(10).saturating_add(u32::from(digit - b'0')))
}

impl<'a> Csi<'a> {
    /// Takes apart a whole sequence.
    pub(super) fn parse(raw: &'a [u8]) -> Self {
        let body = &raw[2..raw.len() - 1];
        let marker = body.first().copied().filter(|byte| b"<=>?".contains(byte));
        let body = &body[usize::from(marker.is_some())..];
        let end = body.iter().position(|byte| !(b'0'..=b';').contains(byte)).unwrap_or(body.len());
        Self { marker, params: &body[..end], between: &body[end..], last: raw[raw.len() - 1] }
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.params.split(|&byte| byte == b';')
    }

    pub(super) fn numbers(&self) -> impl Iterator<Item = u16> + use<'a> {
        self.fields().map(|field| number(field).try_into().unwrap_or(u16::MAX))
    }

    /// A parameter, which is zero when it is absent.
    pub(super) fn get(&self, index: usize) -> u16 {
        self.numbers().nth(index).unwrap_or(0)
    }

    /// What tells one kind of sequence from another.
    pub(super) fn shape(&self) -> (Option<u8>, &'a [u8], u8) {
        (self.marker, self.between, self.last)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// Printable characters.
    Text(&'a str),
    /// A stretch of ASCII text, simple styles and line ends, which is most of any flood.
    Plain,
    Control(u8),
    /// The bytes after `ESC`.
    Escape(&'a [u8]),
    Csi(Csi<'a>),
    /// An OSC (`]`), DCS (`P`), APC (`_`) or the like, without its terminator.
    String(u8, &'a [u8]),
    /// Part of a string too long to hold.
    Part,
}

enum ScanStep<'a> {
    Token(Token<'a>, usize),
    /// Bytes that are not UTF-8.
    Invalid(usize),
    /// An aborted or meaningless sequence.
    Skip(usize),
    /// A control character at this index, inside a sequence, acts before it.
    Hoist(usize),
    /// The start of a string too long to hold.
    Long(usize),
    Unfinished,
}

#[derive(Default)]
pub(super) struct Scanner {
    held: Vec<u8>,
    /// The kind of the long string being passed on.
    long: Option<u8>,
}

impl Scanner {
    /// Whether the last token was a part of a string that goes on.
    pub(super) fn is_mid_string(&self) -> bool {
        self.long.is_some()
    }

    pub(super) fn shrink(&mut self) {
        self.held.shrink_to_fit();
    }

    /// Calls `emit` with each token and the bytes that a terminal should get for it.
    pub(super) fn feed(&mut self, bytes: &[u8], mut emit: impl FnMut(Token<'_>, &[u8])) {
        self.held.extend_from_slice(bytes);
        let mut at = 0;
        while at < self.held.len() {
            let rest = &self.held[at..];
            if let Some(kind) = self.long {
                let (body, end) = string_end(kind, rest);
                let terminator =
                    end.filter(|&end| end > body).map_or(&b"\x18"[..], |end| &rest[body..end]);
                emit(Token::Part, &rest[..body]);
                at += end.unwrap_or(body);
                if end.is_none() {
                    break;
                }
                emit(Token::Part, terminator);
                self.long = None;
                continue;
            }
            if let length @ MIN_PLAIN.. = plain_length(rest) {
                emit(Token::Plain, &rest[..length]);
                at += length;
                continue;
            }
            at += match step(rest) {
                ScanStep::Token(token, length) => {
                    emit(token, &rest[..length]);
                    length
                }
                ScanStep::Invalid(length) => {
                    emit(Token::Text("\u{fffd}"), "\u{fffd}".as_bytes());
                    length
                }
                ScanStep::Long(length) => {
                    emit(Token::Part, &rest[..length]);
                    self.long = Some(rest[1]);
                    length
                }
                ScanStep::Skip(length) => length,
                ScanStep::Hoist(index) => {
                    self.held[at..=at + index].rotate_right(1);
                    0
                }
                ScanStep::Unfinished => break,
            };
        }
        self.held.drain(..at);
    }
}

fn plain_length(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    loop {
        let text = rest.iter().position(|byte| !(0x20..0x7f).contains(byte)).unwrap_or(rest.len());
        rest = &rest[text..];
        rest = match rest {
            [b'\r', b'\n', after @ ..] => after,
            [ESC, b'[', after @ ..] => {
                let digits =
                    after.iter().take(MIN_PLAIN).take_while(|&&b| b.is_ascii_digit() || b == b';');
                match after.split_at(digits.count()) {
                    (params, [b'm', after @ ..]) if is_simple_style(params) => after,
                    _ => break,
                }
            }
            _ => break,
        };
    }
    bytes.len() - rest.len()
}

/// Whether the parameters of an SGR sequence have neither a colon nor an underline colour.
pub(super) fn is_simple_style(params: &[u8]) -> bool {
    !params.contains(&b':') && !params.windows(2).any(|pair| pair == b"58")
}

/// The last printable character of a [`Token::Plain`].
pub(super) fn last_of_plain(bytes: &[u8]) -> Option<char> {
    // Every piece but the first begins with the rest of a style.
    let mut pieces = bytes.rsplit(|&byte| byte == ESC).peekable();
    while let Some(piece) = pieces.next() {
        let style =
            pieces.peek().and_then(|_| memchr::memchr(b'm', piece)).map_or(0, |end| end + 1);
        if let Some(&last) = piece[style..].iter().rfind(|byte| !byte.is_ascii_control()) {
            return Some(last.into());
        }
    }
    None
}

/// The tokens of a [`Token::Plain`].
pub(super) fn split_plain(mut bytes: &[u8]) -> impl Iterator<Item = (Token<'_>, &[u8])> {
    std::iter::from_fn(move || {
        let ScanStep::Token(token, length) = (!bytes.is_empty()).then(|| step(bytes))? else {
            return None;
        };
        Some((token, bytes.split_off(..length)?))
    })
}

fn step(bytes: &[u8]) -> ScanStep<'_> {
    match bytes {
        [ESC, b'[', ..] => sequence(bytes, 2, 0x40, |raw| Token::Csi(Csi::parse(raw))),
        [ESC, kind @ (b']' | b'P' | b'_' | b'^' | b'X'), rest @ ..] => {
            match string_end(*kind, &rest[..rest.len().min(MAX_STRING + 2)]) {
                (body, _) if body > MAX_STRING => ScanStep::Long(2),
                (body, Some(end)) if end == body => ScanStep::Skip(2 + end),
                (body, Some(end)) => ScanStep::Token(Token::String(*kind, &rest[..body]), 2 + end),
                (_, None) => ScanStep::Unfinished,
            }
        }
        [ESC, ..] => sequence(bytes, 1, 0x30, |raw| Token::Escape(&raw[1..])),
        [0x7f, ..] => ScanStep::Skip(1),
        [control @ ..0x20, ..] => ScanStep::Token(Token::Control(*control), 1),
        // C1 controls: terminals disagree on whether they act.
        [0xc2, 0x80..0xa0, ..] => ScanStep::Skip(2),
        _ => text(bytes),
    }
}

/// Reads up to the first byte from `first_final` to `~`.
fn sequence<'a>(
    bytes: &'a [u8],
    start: usize,
    first_final: u8,
    token: impl Fn(&'a [u8]) -> Token<'a>,
) -> ScanStep<'a> {
    for (index, &byte) in bytes.iter().enumerate().skip(start) {
        if index >= MAX_CSI {
            return ScanStep::Skip(index);
        }
        match byte {
            ESC | CAN | SUB | 0x80.. => return ScanStep::Skip(index),
            ..0x20 | 0x7f => return ScanStep::Hoist(index),
            _ if byte >= first_final => return ScanStep::Token(token(&bytes[..=index]), index + 1),
            _ => {}
        }
    }
    ScanStep::Unfinished
}

/// Where a string's body ends and, if it is over, where its terminator does. An aborted string
/// has an empty terminator.
fn string_end(kind: u8, bytes: &[u8]) -> (usize, Option<usize>) {
    let ends = |&byte: &u8| matches!(byte, ESC | CAN | SUB) || (byte == BEL && kind == b']');
    let Some(at) = bytes.iter().position(ends) else { return (bytes.len(), None) };
    match bytes[at..] {
        [ESC] => (at, None),
        [ESC, b'\\', ..] => (at, Some(at + 2)),
        [BEL, ..] => (at, Some(at + 1)),
        _ => (at, Some(at)),
    }
}

fn text(bytes: &[u8]) -> ScanStep<'_> {
    /// Keeps a run of invalid bytes from being read over and over.
    const MAX_RUN: usize = 512;
    let stops = |at: usize| match bytes[at] {
        0xc2 => matches!(bytes.get(at + 1), Some(0x80..0xa0)),
        byte => byte < 0x20 || byte == 0x7f,
    };
    let limit = bytes.len().min(MAX_RUN);
    let run = &bytes[..(0..limit).find(|&at| stops(at)).unwrap_or(limit)];
    match str::from_utf8(run) {
        Ok(text) => ScanStep::Token(Token::Text(text), run.len()),
        Err(error) => match (error.valid_up_to(), error.error_len()) {
            (0, None) if run.len() == bytes.len() => ScanStep::Unfinished,
            (0, length) => ScanStep::Invalid(length.unwrap_or(run.len())),
            (valid, _) => text(&run[..valid]),
        },
    }
}
