//! The state of a terminal that is not its picture, and the bytes that take one state to another.

use std::collections::BTreeMap;
use std::fmt::Write;

pub(super) const AUTOWRAP: u16 = 7;
pub(crate) const CURSOR: u16 = 25;
pub(crate) const PASTE: u16 = 2004;
/// The private mode that is set while a frame is being drawn.
pub const SYNC: u16 = 2026;

/// On in a fresh terminal: autowrap, key repeat, the cursor and wheel-as-arrows.
const ON_BY_DEFAULT: [u16; 4] = [AUTOWRAP, 8, CURSOR, 1007];

/// Setting one mode of a family ends the others: mouse tracking, and its encodings.
const FAMILIES: [&[u16]; 2] = [&[9, 1000, 1002, 1003], &[1005, 1006, 1015, 1016]];

/// More than terminals define.
const MAX_PRIVATE: usize = 64;

/// Twice what kitty keeps.
const MAX_KITTY_DEPTH: usize = 16;

/// One screen's kitty keyboard flags.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Kitty {
    base: u16,
    pushed: Vec<u16>,
}

impl Kitty {
    pub(super) fn flags(&self) -> u16 {
        *self.pushed.last().unwrap_or(&self.base)
    }

    /// Says whether there was room.
    pub(crate) fn push(&mut self, flags: u16) -> bool {
        let room = self.pushed.len() < MAX_KITTY_DEPTH;
        if room {
            self.pushed.push(flags);
        }
        room
    }

    /// Says how many entries there were to pop. Those beneath are not the program's.
    pub(super) fn pop(&mut self, count: u16) -> usize {
        let count = self.pushed.len().min(count.max(1).into());
        self.pushed.truncate(self.pushed.len() - count);
        count
    }

    pub(super) fn set(&mut self, flags: u16, how: u16) {
        let top = self.pushed.last_mut().unwrap_or(&mut self.base);
        *top = match how {
            2 => *top | flags,
            3 => *top & !flags,
            _ => flags,
        };
    }

    fn change(&self, to: &Self, out: &mut String) {
        if self == to {
            return;
        }
        if !self.pushed.is_empty() {
            let _ = write!(out, "\x1b[<{}u", self.pushed.len());
        }
        if self.base != to.base {
            let _ = write!(out, "\x1b[={};1u", to.base);
        }
        for flags in &to.pushed {
            let _ = write!(out, "\x1b[>{flags}u");
        }
    }
}

/// Which character sets are line drawing, and which is in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Charsets {
    pub(super) drawing: [bool; 2],
    pub(super) shifted: bool,
}

impl Charsets {
    pub(super) fn draws_lines(self) -> bool {
        self.drawing[usize::from(self.shifted)]
    }

    pub(super) fn change(self, to: Self, out: &mut String) {
        for (slot, mark) in ['(', ')'].into_iter().enumerate() {
            if self.drawing[slot] != to.drawing[slot] {
                out.extend(['\x1b', mark, if to.drawing[slot] { '0' } else { 'B' }]);
            }
        }
        if self.shifted != to.shifted {
            out.push(if to.shifted { '\x0e' } else { '\x0f' });
        }
    }
}

/// The first and the last row that scroll, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ScrollRegion {
    pub(super) top: u16,
    pub(super) bottom: u16,
}

/// The state of a terminal that is not its picture. The default is that of a fresh terminal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Modes {
    /// The DEC private modes that differ from their defaults.
    private: BTreeMap<u16, bool>,
    pub(crate) alternate: bool,
    /// For the main and the alternate screen.
    kitty: [Kitty; 2],
    pub(crate) other_keys: u16,
    pub(crate) keypad: bool,
    pub(crate) insert: bool,
    pub(crate) origin: bool,
    /// `None` while the whole screen scrolls.
    pub(crate) region: Option<ScrollRegion>,
    pub(crate) charsets: Charsets,
    pub(crate) cursor_style: u16,
    /// What undoes each thing set on the user's terminal that is not modelled, such as a colour.
    resets: Vec<&'static str>,
}

impl Modes {
    /// Whether the DEC private mode of that number is on.
    pub fn is_set(&self, mode: u16) -> bool {
        self.private.get(&mode).copied().unwrap_or(ON_BY_DEFAULT.contains(&mode))
    }

    /// Says whether the mode could be recorded, and so can be undone.
    pub(crate) fn set(&mut self, mode: u16, on: bool) -> bool {
        if let Some(family) = FAMILIES.iter().find(|family| on && family.contains(&mode)) {
            self.private.retain(|other, _| !family.contains(other));
        }
        self.private.remove(&mode);
        if on == ON_BY_DEFAULT.contains(&mode) {
            return true;
        }
        let room = self.private.len() < MAX_PRIVATE;
        if room {
            self.private.insert(mode, on);
        }
        room
    }

    pub(crate) fn kitty(&mut self) -> &mut Kitty {
        &mut self.kitty[usize::from(self.alternate)]
    }

    pub(super) fn add_reset(&mut self, reset: &'static str) {
        if !self.resets.contains(&reset) {
            self.resets.push(reset);
        }
    }

    /// The same, with everything off that would disturb the painting of a picture.
    pub(super) fn for_painting(&self) -> Self {
        let mut modes = Self {
            insert: false,
            origin: false,
            region: None,
            charsets: Charsets::default(),
            ..self.clone()
        };
        modes.set(AUTOWRAP, true);
        modes.set(SYNC, true);
        modes
    }

    /// Appends the bytes that take a terminal from these modes to `to`.
    pub(crate) fn change(&self, to: &Self, out: &mut String) {
        let flag = |on| if on { 'h' } else { 'l' };
        if self.origin != to.origin || self.region != to.region {
            // Both home the cursor, and restoring it also restores the origin mode.
            let region = to.region.map(|ScrollRegion { top, bottom }| format!("{top};{bottom}"));
            let _ = write!(out, "\x1b7\x1b[{}r\x1b8", region.unwrap_or_default());
            if self.origin != to.origin {
                let _ = write!(out, "\x1b[?6{}", flag(to.origin));
            }
        }
        // Each screen has its own flags, which can be changed only while it is shown.
        let mut shown = self.alternate;
        for screen in [!to.alternate, to.alternate] {
            let from = &self.kitty[usize::from(screen)];
            let wanted = &to.kitty[usize::from(screen)];
            if shown != screen && (screen == to.alternate || from != wanted) {
                let _ = write!(out, "\x1b[?1049{}", flag(screen));
                shown = screen;
            }
            from.change(wanted, out);
        }
        let ended = self.private.keys().filter(|mode| !to.private.contains_key(mode));
        let begun = to.private.keys().filter(|mode| !self.private.contains_key(mode));
        for &mode in ended.chain(begun) {
            let _ = write!(out, "\x1b[?{mode}{}", flag(to.is_set(mode)));
        }
        if self.other_keys != to.other_keys {
            let _ = write!(out, "\x1b[>4;{}m", to.other_keys);
        }
        if self.keypad != to.keypad {
            out.push_str(if to.keypad { "\x1b=" } else { "\x1b>" });
        }
        if self.insert != to.insert {
            let _ = write!(out, "\x1b[4{}", flag(to.insert));
        }
        if self.cursor_style != to.cursor_style {
            let _ = write!(out, "\x1b[{} q", to.cursor_style);
        }
        self.charsets.change(to.charsets, out);
        out.extend(self.resets.iter().filter(|reset| !to.resets.contains(reset)).copied());
    }

    /// The bytes that give a terminal in these modes back to its user. They begin by cancelling a
    /// sequence that may have been cut short.
    pub fn undo(&self) -> String {
        let mut out = String::from("\x18\x1b]8;;\x1b\\");
        // A picture shows or hides the cursor, and may be cut short inside an update.
        let mut from = self.clone();
        from.set(CURSOR, false);
        from.set(SYNC, true);
        from.change(&Self::default(), &mut out);
        out + "\x1b[m"
    }
}
