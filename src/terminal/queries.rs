//! A program's questions to its terminal. The host answers them whether or not anyone is attached,
//! from what roost has learned of the user's real terminal.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::scan::{Csi, Token, number};
use super::screen::Screen;

/// What the user's terminal said about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// Colours as `rgb:…`, by what comes before the `;?` of their query: `11`, or `4;2`.
    colours: BTreeMap<String, String>,
    /// A cell's height and width in pixels.
    cell: Option<(u16, u16)>,
    lacks_kitty_keys: bool,
}

/// The last profile that was learned, and the login on a terminal that gave it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Remembered {
    pub(crate) terminal: String,
    pub(crate) profile: Profile,
}

/// Collects a terminal's answers to [`Probe::query`].
#[derive(Default)]
pub struct Probe {
    profile: Profile,
    kitty_keys: bool,
}

impl Probe {
    /// Ends with the one query that every terminal answers, which shows that no more will come.
    pub(crate) fn query() -> String {
        let palette: String = (0..16).map(|index| format!("\x1b]4;{index};?\x1b\\")).collect();
        format!("\x1b]10;?\x1b\\\x1b]11;?\x1b\\{palette}\x1b[16t\x1b[?u\x1b[c")
    }

    /// Takes one whole answer, and returns the profile at the last.
    pub fn take(&mut self, raw: &[u8]) -> Option<Profile> {
        if let Some(body) = raw.strip_prefix(b"\x1b]") {
            let body = str::from_utf8(body).ok()?.trim_end_matches(['\x07', '\x1b', '\\']);
            let (slot, colour) = body.rsplit_once(';')?;
            if channels(colour).is_some() && slot.len() <= "4;255".len() {
                self.profile.colours.insert(slot.into(), colour.into());
            }
        } else if raw.starts_with(b"\x1b[") && raw.len() > 2 {
            let csi = Csi::parse(raw);
            match csi.shape() {
                (Some(b'?'), b"", b'u') => self.kitty_keys = true,
                (None, b"", b't') if csi.get(0) == 6 => {
                    self.profile.cell = Some((csi.get(1), csi.get(2)));
                }
                (Some(b'?'), b"", b'c') => {
                    let Self { profile, kitty_keys } = std::mem::take(self);
                    return Some(Profile { lacks_kitty_keys: !kitty_keys, ..profile });
                }
                _ => {}
            }
        }
        None
    }
}

/// The high byte of each channel of `rgb:RRRR/GGGG/BBBB`.
fn channels(colour: &str) -> Option<[u8; 3]> {
    let parts = colour.strip_prefix("rgb:")?.split('/').map(|part| {
        let value = u16::from_str_radix(part, 16).ok().filter(|_| part.len() <= 4)?;
        u8::try_from(u32::from(value) * 255 / ((1 << (4 * part.len())) - 1)).ok()
    });
    parts.collect::<Option<Vec<_>>>()?.try_into().ok()
}

impl Profile {
    pub(crate) fn background(&self) -> Option<[u8; 3]> {
        channels(self.colours.get("11")?)
    }

    pub(crate) fn is_light(&self) -> bool {
        let brightness = |[r, g, b]: [u8; 3]| 3 * u32::from(r) + 6 * u32::from(g) + u32::from(b);
        self.background().is_some_and(|colour| brightness(colour) > 1280)
    }

    /// The user's colour, or else xterm's on a black background.
    fn colour(&self, slot: &str) -> String {
        const BASIC: [u32; 16] = [
            0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5,
            0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
        ];
        if let Some(known) = self.colours.get(if slot == "12" { "10" } else { slot }) {
            return known.clone();
        }
        let level = |step: u32| if step == 0 { 0 } else { 55 + 40 * step };
        let rgb = match slot.strip_prefix("4;").map(|index| number(index.as_bytes()).min(255)) {
            Some(n @ ..16) => BASIC[n as usize],
            Some(n @ ..232) => {
                level((n - 16) / 36) << 16 | level((n - 16) / 6 % 6) << 8 | level((n - 16) % 6)
            }
            Some(n) => (8 + 10 * (n - 232)) * 0x01_01_01,
            None => BASIC[if slot == "11" { 0 } else { 7 }],
        };
        let [_, r, g, b] = rgb.to_be_bytes().map(|channel| u16::from(channel) * 0x101);
        format!("rgb:{r:04x}/{g:04x}/{b:04x}")
    }
}

pub(super) enum Query {
    /// The host's own answer, which is empty where the user's terminal would give none.
    Answered(String),
    /// Only a real terminal knows. This is the answer while none is attached.
    Foreign(&'static str),
}

/// The modes that a program is told it can use.
const SUPPORTED: [u16; 14] =
    [1, 6, 7, 25, 1000, 1002, 1003, 1004, 1006, 1007, 1049, 2004, 2026, 2031];

/// Recognises a query.
pub(super) fn query(
    token: Token<'_>,
    raw: &[u8],
    screen: &mut Screen,
    profile: &Profile,
) -> Option<Query> {
    match token {
        Token::Csi(csi) => answer_csi(csi, screen, profile).map(Query::Answered),
        Token::String(b']', body) if body.ends_with(b"?") => {
            let end = if raw.ends_with(b"\x07") { "\x07" } else { "\x1b\\" };
            let fields: Vec<_> = str::from_utf8(body).ok()?.split(';').collect();
            let slots: Vec<String> = match fields[..] {
                ["4", ref pairs @ ..] => (pairs.chunks_exact(2).filter(|pair| pair[1] == "?"))
                    .map(|pair| format!("4;{}", number(pair[0].as_bytes())))
                    .collect(),
                // Each further `?` asks for the next colour.
                [first @ ("10" | "11" | "12"), ref asks @ ..] => (number(first.as_bytes())..=12)
                    .take(asks.len())
                    .map(|n| n.to_string())
                    .collect(),
                ["52" | "5" | "17" | "19", .., "?"] => return Some(Query::Foreign("")),
                _ => return None,
            };
            let answer = |slot: &String| format!("\x1b]{slot};{}{end}", profile.colour(slot));
            Some(Query::Answered(slots.iter().map(answer).collect()))
        }
        Token::String(b'P', [b'$', b'q', ..]) => Some(Query::Foreign("\x1bP0$r\x1b\\")),
        Token::String(b'P', [b'+', b'q', ..]) => Some(Query::Foreign("\x1bP0+r\x1b\\")),
        Token::String(b'_', [b'G', keys @ ..]) => {
            let mut keys = keys.split(|&byte| byte == b';').next()?.split(|&byte| byte == b',');
            keys.any(|key| key == b"a=q").then_some(Query::Foreign(""))
        }
        _ => None,
    }
}

fn answer_csi(csi: Csi<'_>, screen: &mut Screen, profile: &Profile) -> Option<String> {
    // Most output is styles and moves, which need no further look.
    if !b"cnpqtu".contains(&csi.last) && csi.marker != Some(b'?') {
        return None;
    }
    let size = screen.size();
    let first = csi.get(0);
    let (cell_height, cell_width) = profile.cell.unwrap_or((20, 10));
    let state = |on| if on { 1 } else { 2 };
    Some(match (csi.shape(), first) {
        ((None, b"", b'c'), 0) => "\x1b[?62;22;52c".into(),
        ((Some(b'>'), b"", b'c'), 0) => "\x1b[>1;10;0c".into(),
        ((Some(b'='), b"", b'c'), 0) => "\x1bP!|00000000\x1b\\".into(),
        ((Some(b'>'), b"", b'q'), 0) => format!("\x1bP>|roost {}\x1b\\", env!("CARGO_PKG_VERSION")),
        ((None, b"", b'n'), 5) => "\x1b[0n".into(),
        ((marker @ (None | Some(b'?')), b"", b'n'), 6) => {
            let (row, col) = screen.addressed_cursor();
            format!("\x1b[{}{row};{col}R", if marker.is_some() { "?" } else { "" })
        }
        ((Some(b'?'), b"", b'n'), 996) => format!("\x1b[?997;{}n", state(!profile.is_light())),
        ((Some(b'?'), b"", b'u'), _) if profile.lacks_kitty_keys => String::new(),
        ((Some(b'?'), b"", b'u'), _) => format!("\x1b[?{}u", screen.modes.kitty().flags()),
        ((Some(b'?'), b"", b'm'), 4) => format!("\x1b[>4;{}m", screen.modes.other_keys),
        ((Some(b'?'), b"$", b'p'), mode) => {
            let value = match mode {
                6 => state(screen.modes.origin),
                1049 => state(screen.modes.alternate),
                _ if SUPPORTED.contains(&mode) => state(screen.modes.is_set(mode)),
                _ => 0,
            };
            format!("\x1b[?{mode};{value}$y")
        }
        ((None, b"$", b'p'), 4) => format!("\x1b[4;{}$y", state(screen.modes.insert)),
        ((None, b"$", b'p'), mode) => format!("\x1b[{mode};0$y"),
        ((None, b"", b't'), 14) => {
            let pixels = |cells: u16, each: u16| u32::from(cells) * u32::from(each);
            format!("\x1b[4;{};{}t", pixels(size.rows, cell_height), pixels(size.cols, cell_width))
        }
        ((None, b"", b't'), 16) => format!("\x1b[6;{cell_height};{cell_width}t"),
        ((None, b"", b't'), 18) => format!("\x1b[8;{};{}t", size.rows, size.cols),
        _ => return None,
    })
}
