//! Reads what a terminal sends, in the legacy, kitty and modifyOtherKeys encodings alike.
//!
//! Every input comes with its own bytes, so that a host can pass on all but the detach key
//! untouched, and a terminal's answers are never taken for keys. crossterm's reader does neither.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyModifiers};

use super::scan::{Csi, number};
use crate::config::Key;

const ESC: u8 = 0x1b;
pub(crate) const PASTE_START: &str = "\x1b[200~";
pub(crate) const PASTE_END: &str = "\x1b[201~";

/// Longer than any key or answer but a clipboard's, which is then passed on as it comes.
const MAX_HELD: usize = 4096;

/// How long a lone ESC waits to become a sequence: too short to feel.
const ESCAPE_WAIT: Duration = Duration::from_millis(40);

/// How long a sequence that has clearly begun waits for its end, as over a slow link.
const SEQUENCE_WAIT: Duration = Duration::from_secs(1);

/// How long a paste may pause before it is taken to have lost its end mark.
const PASTE_WAIT: Duration = Duration::from_secs(5);

/// The mouse events that roost tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mouse {
    /// The left button went down.
    Click,
    /// One step of the wheel, away from the user.
    WheelUp,
    /// One step of the wheel, toward the user.
    WheelDown,
    /// A release, a move or another button.
    Other,
}

/// One thing that a terminal has sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TerminalInput {
    /// A key went down, or repeats.
    Key(Key),
    /// A key went up. Only the kitty protocol reports that.
    Release(Key),
    /// What follows is pasted text, and no keys.
    PasteStart,
    /// Some of a paste's bytes.
    Pasted,
    /// The paste is over.
    PasteEnd,
    /// A mouse report in the SGR encoding.
    Mouse {
        /// What the mouse did.
        kind: Mouse,
        /// From 0, at the left edge.
        col: u16,
        /// From 0, at the top.
        row: u16,
    },
    /// The window has gained the focus, or with `false` lost it.
    Focus(bool),
    /// An answer to a query, or anything unknown.
    Other,
}

/// Cuts a terminal's bytes into inputs. It holds an unfinished sequence until more comes.
#[derive(Default)]
pub struct Decoder {
    held: Vec<u8>,
    pasting: bool,
}

impl Decoder {
    /// Calls `emit` with each input that these bytes complete, and with that input's own bytes.
    pub fn feed(&mut self, bytes: &[u8], mut emit: impl FnMut(TerminalInput, &[u8])) {
        self.held.extend_from_slice(bytes);
        let mut at = 0;
        while let rest @ [_, ..] = &self.held[at..] {
            let step = if self.pasting { pasted(rest) } else { typed(rest) };
            let Some((input, length)) = step else { break };
            self.pasting = matches!(input, TerminalInput::PasteStart | TerminalInput::Pasted);
            emit(input, &rest[..length]);
            at += length;
        }
        self.held.drain(..at);
    }

    /// How long to wait for more before calling [`Self::give_up`].
    pub fn patience(&self) -> Option<Duration> {
        if self.pasting {
            return Some(PASTE_WAIT);
        }
        match self.held[..] {
            [] => None,
            [ESC] | [ESC, ESC | b'O' | b']' | b'P' | b'_'] => Some(ESCAPE_WAIT),
            _ => Some(SEQUENCE_WAIT),
        }
    }

    /// Stops waiting for the rest of a sequence. A lone ESC is then the Esc key.
    pub fn give_up(&mut self, mut emit: impl FnMut(TerminalInput, &[u8])) {
        let Self { held, pasting } = std::mem::take(self);
        if pasting {
            return emit(TerminalInput::PasteEnd, PASTE_END.as_bytes());
        }
        match held[..] {
            [] => {}
            [ESC] | [ESC, ESC] => {
                for _ in &held {
                    emit(press(KeyCode::Esc), &[ESC]);
                }
            }
            [ESC, byte] => emit(with_alt(legacy(byte)), &held),
            _ => emit(TerminalInput::Other, &held),
        }
    }
}

fn press(code: KeyCode) -> TerminalInput {
    TerminalInput::Key(Key::plain(code))
}

fn with_alt(input: TerminalInput) -> TerminalInput {
    match input {
        TerminalInput::Key(key) => {
            TerminalInput::Key(Key { mods: key.mods | KeyModifiers::ALT, ..key })
        }
        other => other,
    }
}

fn pasted(bytes: &[u8]) -> Option<(TerminalInput, usize)> {
    let end = PASTE_END.as_bytes();
    if bytes.starts_with(end) {
        return Some((TerminalInput::PasteEnd, end.len()));
    }
    let length = memchr::memchr(ESC, &bytes[1..]).map_or(bytes.len(), |at| at + 1);
    (!end.starts_with(bytes)).then_some((TerminalInput::Pasted, length))
}

/// The first input and its length, or `None` if it is not all here yet.
fn typed(bytes: &[u8]) -> Option<(TerminalInput, usize)> {
    let bytes = &bytes[..bytes.len().min(MAX_HELD)];
    let overlong = (bytes.len() == MAX_HELD).then_some((TerminalInput::Other, MAX_HELD));
    match *bytes {
        [ESC] | [ESC, b'O' | ESC] => None,
        // The oldest mouse encoding: three raw bytes follow.
        [ESC, b'[', b'M', ..] => (bytes.len() >= 6).then_some((TerminalInput::Other, 6)),
        [ESC, b'[', ref rest @ ..] => match rest.iter().position(|b| !(0x20..0x40).contains(b)) {
            Some(at) if (0x40..0x7f).contains(&rest[at]) => {
                Some((sequence(Csi::parse(&bytes[..at + 3])), at + 3))
            }
            Some(at) => Some((TerminalInput::Other, at + 2)),
            None => overlong,
        },
        [ESC, b'O', last @ 0x40..0x7f, ..] => {
            Some((final_key(last).map_or(TerminalInput::Other, press), 3))
        }
        [ESC, b']' | b'P' | b'_', ref rest @ ..] => match rest.iter().position(|&b| b < 0x20) {
            Some(at) => match rest[at..] {
                [ESC] => overlong,
                [ESC, b'\\', ..] => Some((TerminalInput::Other, at + 4)),
                [0x07, ..] => Some((TerminalInput::Other, at + 3)),
                _ => Some((with_alt(legacy(bytes[1])), 2)),
            },
            None => overlong,
        },
        // Esc and then a control key come together more often than Alt with one.
        [ESC, next @ ..0x20, ..] if next != b'\r' => Some((press(KeyCode::Esc), 1)),
        [ESC, ref rest @ ..] => typed(rest).map(|(input, length)| (with_alt(input), length + 1)),
        [byte @ ..0x80, ..] => Some((legacy(byte), 1)),
        _ => {
            let start = &bytes[..bytes.len().min(4)];
            match start.utf8_chunks().next()?.valid().chars().next() {
                Some(c) => Some((press(KeyCode::Char(c)), c.len_utf8())),
                None => Some((TerminalInput::Other, str::from_utf8(start).err()?.error_len()?)),
            }
        }
    }
}

fn legacy(byte: u8) -> TerminalInput {
    TerminalInput::Key(match byte {
        b'\r' => Key::plain(KeyCode::Enter),
        b'\t' => Key::plain(KeyCode::Tab),
        0x7f | 0x08 => Key::plain(KeyCode::Backspace),
        0 => Key::ctrl(' '),
        1..0x20 => Key::ctrl(char::from(byte + 0x40).to_ascii_lowercase()),
        _ => Key::plain(KeyCode::Char(byte.into())),
    })
}

fn final_key(last: u8) -> Option<KeyCode> {
    Some(match last {
        b'A' => KeyCode::Up,
        b'B' => KeyCode::Down,
        b'C' => KeyCode::Right,
        b'D' => KeyCode::Left,
        b'H' => KeyCode::Home,
        b'F' => KeyCode::End,
        b'M' => KeyCode::Enter,
        b'P'..=b'S' => KeyCode::F(last - b'P' + 1),
        _ => return None,
    })
}

fn sequence(csi: Csi<'_>) -> TerminalInput {
    let part = |field: usize, index: usize| {
        let field = csi.fields().nth(field).unwrap_or_default();
        field.split(|&byte| byte == b':').nth(index).map_or(0, number)
    };
    // The bits above these are Caps Lock and Num Lock, which change no key's meaning.
    let bits = part(1, 0).saturating_sub(1);
    let mut mods = KeyModifiers::NONE;
    mods.set(KeyModifiers::SHIFT, bits & 1 != 0);
    mods.set(KeyModifiers::ALT, bits & 2 != 0);
    mods.set(KeyModifiers::CONTROL, bits & 4 != 0);
    mods.set(KeyModifiers::SUPER, bits & 0x38 != 0);
    let key = |code| Some(Key { code, mods });
    let key = match (csi.marker, csi.last, part(0, 0)) {
        (Some(b'<'), last @ (b'M' | b'm'), button) => {
            let kind = match (button & !0x1c, last) {
                (0, b'M') => Mouse::Click,
                (64, _) => Mouse::WheelUp,
                (65, _) => Mouse::WheelDown,
                _ => Mouse::Other,
            };
            return TerminalInput::Mouse {
                kind,
                col: csi.get(1).saturating_sub(1),
                row: csi.get(2).saturating_sub(1),
            };
        }
        (Some(_), ..) | (None, b'R', _) => None,
        (None, last @ (b'I' | b'O'), 0) => return TerminalInput::Focus(last == b'I'),
        (None, b'~', 200) => return TerminalInput::PasteStart,
        (None, b'~', 27) => coded_key([part(2, 0), 0, 0], mods),
        (None, b'u', code) => coded_key([code, part(0, 1), part(0, 2)], mods),
        (None, b'~', 1 | 7) => key(KeyCode::Home),
        (None, b'~', 3) => key(KeyCode::Delete),
        (None, b'~', 4 | 8) => key(KeyCode::End),
        (None, b'~', 5) => key(KeyCode::PageUp),
        (None, b'~', 6) => key(KeyCode::PageDown),
        (None, b'~', n) => {
            let numbers = [11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24];
            (1..).zip(numbers).find(|(_, m)| *m == n).and_then(|(f, _)| key(KeyCode::F(f)))
        }
        (None, b'Z', _) => Some(Key { code: KeyCode::Tab, mods: KeyModifiers::SHIFT }),
        (None, last, _) => final_key(last).and_then(key),
    };
    key.map_or(
        TerminalInput::Other,
        if part(1, 1) == 3 { TerminalInput::Release } else { TerminalInput::Key },
    )
}

/// A key given by its code point, with its shifted form and its place on a US layout, if known.
fn coded_key([code, shifted, base]: [u32; 3], mods: KeyModifiers) -> Option<Key> {
    const KEYPAD_ENTER: u32 = 57_414;
    /// For terminals that do not name the place.
    const LAYOUTS: [&str; 2] = ["фисвуапршолдьтщзйкыегмцчня", "αβψδεφγηιξκλμνοπ;ρστθωςχυζ"];
    let code = match code {
        13 | KEYPAD_ENTER => KeyCode::Enter,
        9 => KeyCode::Tab,
        27 => KeyCode::Esc,
        8 | 127 => KeyCode::Backspace,
        ..0x20 | 0xe000..0xf900 => return None,
        _ if (mods - KeyModifiers::SHIFT).is_empty() => {
            let c = char::from_u32(if mods.is_empty() || shifted == 0 { code } else { shifted })?;
            let c = if mods.is_empty() { c } else { c.to_uppercase().next()? };
            return Some(Key::plain(KeyCode::Char(c)));
        }
        _ => {
            let c = char::from_u32(code)?.to_lowercase().next()?;
            let known = LAYOUTS.iter().find_map(|keys| keys.chars().zip('a'..).find(|k| k.0 == c));
            let place = char::from_u32(base).filter(|_| base > 0).or(known.map(|key| key.1));
            KeyCode::Char(place.filter(|_| !c.is_ascii()).unwrap_or(c))
        }
    };
    Some(Key { code, mods })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(chunks: &[&[u8]]) -> Vec<String> {
        let mut decoder = Decoder::default();
        let mut keys = Vec::new();
        let mut collect = |input, _: &[u8]| {
            if let TerminalInput::Key(key) = input {
                keys.push(key.to_string());
            }
        };
        for chunk in chunks {
            decoder.feed(chunk, &mut collect);
        }
        decoder.give_up(collect);
        keys
    }

    #[test]
    fn one_key_is_the_same_in_every_encoding_layout_and_split() {
        for encoded in [
            "\x1a",
            "\x1b[122;5u",
            "\x1b[122;5:1u",
            "\x1b[122;133u",
            "\x1b[122;69u",
            "\x1b[27;5;122~",
            "\x1b[27;5;90~",
            "\x1b[1103::122;5u",
            "\x1b[1103;5u",
            "\x1b[1494::122;5u",
        ] {
            for cut in 0..encoded.len() {
                let (head, tail) = encoded.as_bytes().split_at(cut);
                assert_eq!(keys(&[head, tail]), ["ctrl+z"], "{encoded:?} cut at {cut}");
            }
        }
    }

    #[test]
    fn a_paste_a_release_and_an_answer_hold_no_key() {
        let input =
            b"\x1b[200~\x1a\x1b[122;5u\x1b[201~\x1b[122;5:3u\x1b]11;rgb:00/00/00\x07\x1b[3;1R";
        for cut in 0..input.len() {
            assert_eq!(keys(&[&input[..cut], &input[cut..], b"x"]), ["x"], "cut at {cut}");
        }
    }

    #[test]
    fn common_keys_have_their_names() {
        let input = "\x1d\x1b\r\x1b[13;2u\n\x1bOA\x1b[6~é\x1b[47:63;2u\x1b\x1a\x1b";
        let names = "ctrl+] alt+enter shift+enter ctrl+j up pgdn é ? esc ctrl+z esc";
        assert_eq!(keys(&[input.as_bytes()]).join(" "), names);
    }
}
