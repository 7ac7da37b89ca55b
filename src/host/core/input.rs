//! Whose text is in the agent's input box, and getting it out of the way.
//!
//! The user's draft is never sent and never lost. Anything else is roost's own, and is erased.

use std::time::{Duration, Instant};

use crossterm::event::KeyCode;

use super::message::paste_keys;
use super::outputs::Outputs;
use super::snapshot::{Focus, QUIET, SETTLED, Snapshot};
use super::trim::Trim;
use crate::agents::Adapter;
use crate::config::Key;
use crate::job::Draft;
use crate::terminal::keys::TerminalInput;

/// How long a key may take to show in the agent's input, once it has been read.
const ECHO_PATIENCE: Duration = Duration::from_millis(150);

/// Insert, which leaves a vim mode; then Ctrl+U, Backspace, Ctrl+K and Delete, which take a line on
/// each side of the cursor. Dialogs ignore them all.
pub(super) const INSERT: &str = "\x1b[2~";
const ERASE_LINE: &str = "\x15\x7f\x0b\x1b[3~";

/// Text that is still there after this many boxfuls is wiped, where the agent has a key for that.
const MAX_ERASE_ROUNDS: u32 = 4;

/// How long keys that have been read get to change the box.
pub(super) const ERASE_PATIENCE: Duration = Duration::from_secs(2);

/// A second wipe sooner than this would quit the agent.
const WIPE_AGAIN: Duration = Duration::from_secs(3);

/// More than anyone types while a job wakes.
const MAX_EARLY: usize = 1 << 20;

/// How the text in the box relates to the last message that roost typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Leftover {
    None,
    /// The message is being typed, or may be on its way out of the box.
    InUse,
    /// The box shows that message.
    Shown,
    /// Typing was broken off, so the box may hold any part of it.
    Partial,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TextOwner {
    User,
    Roost,
    /// The user has asked for their text to go.
    Discarded,
}

struct Erasing {
    /// What the box showed when the last keys were sent, and when that was.
    text: String,
    at: Instant,
    rounds: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stash {
    None,
    /// The key has been pressed, and the box has not been seen empty since.
    Pressed,
    Held,
}

pub(super) struct InputState {
    adapter: Option<&'static dyn Adapter>,
    owner: TextOwner,
    stash: Stash,
    /// Whether the screen last showed a draft set aside, by roost or by the user.
    shows_stash: bool,
    /// For the draft that roost last set aside, as long as the user has not touched it.
    trim: Option<Trim>,
    erasing: Option<Erasing>,
    last_wipe: Option<Instant>,
    /// Characters since the last Enter, for a program whose input cannot be read off the screen.
    typed: usize,
    /// The last key that was pressed by the user, or for them.
    last_key: Option<Instant>,
    last_escape: Option<Instant>,
    /// Typed while the job woke, and held until that can reach nothing but its input.
    early: String,
}

impl InputState {
    pub(super) fn new(adapter: Option<&'static dyn Adapter>) -> Self {
        Self {
            adapter,
            owner: TextOwner::User,
            stash: Stash::None,
            shows_stash: false,
            trim: None,
            erasing: None,
            last_wipe: None,
            typed: 0,
            last_key: None,
            last_escape: None,
            early: String::new(),
        }
    }

    pub(super) fn last_key(&self) -> Option<Instant> {
        self.last_key
    }

    pub(super) fn last_escape(&self) -> Option<Instant> {
        self.last_escape
    }

    pub(super) fn was_used(&self) -> bool {
        self.last_key.is_some()
    }

    pub(super) fn is_users(&self) -> bool {
        self.owner == TextOwner::User
    }

    pub(super) fn may_hold_users_text(&self) -> bool {
        self.owner != TextOwner::Roost && self.was_used()
    }

    pub(super) fn has_typed(&self) -> bool {
        self.typed > 0
    }

    pub(super) fn forget_typed(&mut self) {
        self.typed = 0;
    }

    /// Notes a key that stands for the user's own act, such as an answer or a raw `/quit`.
    pub(super) fn note_choice(&mut self, now: Instant) {
        self.trim = None;
        self.last_key = Some(now);
    }

    pub(super) fn note_own_escape(&mut self, now: Instant) {
        self.last_escape = Some(now);
        self.last_key = Some(now);
    }

    /// Keeps track of what the user's input may leave in the box.
    pub(super) fn note_user_input(
        &mut self,
        input: TerminalInput,
        bytes: usize,
        in_dialog: bool,
        now: Instant,
    ) {
        match input {
            TerminalInput::Key(key) if key == Key::plain(KeyCode::Enter) => self.typed = 0,
            // Any other key in a dialog goes to that dialog, and not to the box.
            _ if in_dialog => {}
            TerminalInput::Key(key) if key.code == KeyCode::Backspace => {
                self.typed = self.typed.saturating_sub(1);
            }
            TerminalInput::Key(key) if key == Key::ctrl('c') || key == Key::ctrl('u') => {
                self.typed = 0
            }
            TerminalInput::Key(key) => self.typed += usize::from(key.text().is_some()),
            TerminalInput::Pasted => self.typed += bytes,
            _ => {}
        }
        // Even a key in a dialog can fill the box, as a rewind does.
        self.owner = TextOwner::User;
        self.erasing = None;
        self.note_choice(now);
    }

    /// A click can move the cursor into the draft.
    pub(super) fn note_click(&mut self) {
        self.trim = None;
    }

    pub(super) fn add_early(&mut self, text: &str) {
        if self.early.len() < MAX_EARLY {
            self.early.extend(text.chars().filter(|&c| c == '\n' || !c.is_control()));
        }
    }

    /// Takes a key that must not overtake what was typed before it. Says whether it was one.
    pub(super) fn queue_behind_early(&mut self, key: Key) -> bool {
        let waits = !self.early.is_empty();
        if waits && key.code == KeyCode::Backspace {
            self.early.pop();
        } else if waits {
            self.early.extend(key.text());
        }
        waits
    }

    pub(super) fn send_early(&mut self, takes_pastes: bool, now: Instant, out: &mut Outputs) {
        let text = std::mem::take(&mut self.early);
        if !text.is_empty() {
            out.send(if takes_pastes {
                paste_keys(self.adapter, &text)
            } else {
                text.replace('\n', " ")
            });
            self.note_user_input(TerminalInput::Pasted, text.chars().count(), false, now);
        }
    }

    /// The box is empty, and what appears in it from now on is not the user's.
    pub(super) fn claim(&mut self) {
        self.owner = TextOwner::Roost;
        self.erasing = None;
    }

    /// Text that roost could not take back is left in an input that it cannot see.
    pub(super) fn note_abandoned(&mut self) {
        self.typed += 1;
    }

    /// Sending a message brings a stashed draft back.
    pub(super) fn note_submitted(&mut self) {
        if self.stash != Stash::None || self.shows_stash {
            self.owner = TextOwner::User;
        }
    }

    pub(super) fn discard(&mut self, out: &mut Outputs) {
        self.typed = 0;
        self.owner = TextOwner::Discarded;
        if self.adapter.is_none() {
            out.send("\x15");
        }
    }

    /// Whether a key of the user's may have yet to show, or an Esc to put a message back.
    pub(super) fn awaits_echo(&self, snapshot: &Snapshot, out: &mut Outputs) -> bool {
        let by_user = self.last_key.filter(|_| self.owner == TextOwner::User);
        let latest = by_user.max(self.last_escape);
        latest.is_some_and(|at| !out.has_come(at + ECHO_PATIENCE, snapshot.now))
            || !self.early.is_empty()
    }

    fn is_own(&self, leftover: Leftover) -> bool {
        self.owner != TextOwner::User || leftover == Leftover::Shown
    }

    fn stash_key(&self, snapshot: &Snapshot) -> Option<&'static str> {
        let is_free =
            snapshot.input_box().is_some_and(|shown| !shown.has_stash) && !snapshot.is_attached;
        self.adapter?.info().editor.stash_key.filter(|_| is_free)
    }

    /// The user's draft, if the screen tells.
    pub(super) fn draft(&self, snapshot: &Snapshot, leftover: Leftover) -> Option<Draft> {
        let shown = match &snapshot.focus {
            Focus::Input(shown) => !shown.text.is_empty() && !self.is_own(leftover),
            Focus::Unseen => self.typed > 0,
            Focus::Elsewhere | Focus::Drawing => return None,
        };
        let shows_stash = snapshot.input_box().is_some_and(|shown| shown.has_stash);
        let is_blocking = match self.stash {
            Stash::None => shown && self.stash_key(snapshot).is_none(),
            Stash::Pressed => false,
            Stash::Held => shown,
        };
        Some(if is_blocking {
            Draft::Blocking
        } else if shown || shows_stash || self.stash != Stash::None {
            Draft::Stashable
        } else {
            Draft::None
        })
    }

    /// Takes a step toward an empty box, without losing a draft.
    pub(super) fn make_room(&mut self, snapshot: &Snapshot, leftover: Leftover, out: &mut Outputs) {
        let Some(shown) = snapshot.input_box().filter(|shown| !shown.text.is_empty()) else {
            return;
        };
        if snapshot.has_unread_input {
            return out.look_at(snapshot.now + QUIET);
        }
        if leftover == Leftover::InUse || self.awaits_echo(snapshot, out) {
            return;
        }
        if self.is_own(leftover) {
            // Half erased, it no longer looks like the message.
            if self.owner == TextOwner::User {
                self.owner = TextOwner::Discarded;
            }
            self.erase(&shown.text, shown.rows.len(), snapshot, out);
        } else if !self.trims(snapshot, leftover, out)
            && let Some(key) = self.stash_key(snapshot).filter(|_| self.stash == Stash::None)
        {
            out.send(key);
            self.stash = Stash::Pressed;
            self.trim = Trim::to(shown, snapshot);
        }
    }

    /// Says whether the draft has come back with a message under it, which is being erased.
    fn trims(&mut self, snapshot: &Snapshot, leftover: Leftover, out: &mut Outputs) -> bool {
        let is_back = self.is_users() && self.stash == Stash::None && leftover == Leftover::None;
        is_back && self.trim.as_mut().is_some_and(|trim| trim.follow(snapshot, out))
    }

    fn erase(&mut self, text: &str, rows: usize, snapshot: &Snapshot, out: &mut Outputs) {
        let wipe_key = self.adapter.and_then(|adapter| adapter.info().editor.wipe_key);
        let rounds = match &self.erasing {
            None => 0,
            Some(last) if last.text != text => last.rounds,
            Some(last) if !out.has_come(last.at + ERASE_PATIENCE, snapshot.now) => return,
            Some(last) if wipe_key.is_some() && last.rounds <= MAX_ERASE_ROUNDS => MAX_ERASE_ROUNDS,
            // The text cannot be erased, so from now on it counts as the user's draft.
            Some(_) => {
                self.owner = TextOwner::User;
                self.erasing = None;
                return out.look_at(snapshot.now);
            }
        };
        match wipe_key.filter(|_| rounds >= MAX_ERASE_ROUNDS) {
            None => out.send(String::from(INSERT) + &ERASE_LINE.repeat(rows + 1)),
            Some(key) => {
                let is_spaced =
                    self.last_wipe.is_none_or(|at| out.has_come(at + WIPE_AGAIN, snapshot.now));
                if !snapshot.is_at_prompt || !is_spaced {
                    return;
                }
                out.send(key);
                self.last_wipe = Some(snapshot.now);
            }
        }
        self.erasing = Some(Erasing { text: text.into(), at: snapshot.now, rounds: rounds + 1 });
        out.look_at(snapshot.now + ERASE_PATIENCE);
    }

    /// Sends early text once it can, erases what is left of a message, and brings back a draft
    /// that was set aside for something that is over.
    pub(super) fn follow(
        &mut self,
        snapshot: &Snapshot,
        leftover: Leftover,
        wants_box: bool,
        out: &mut Outputs,
    ) {
        if snapshot.is_at_prompt && snapshot.is_on_input() && leftover != Leftover::InUse {
            self.send_early(snapshot.takes_pastes, snapshot.now, out);
        }
        let Some(shown) = snapshot.input_box() else { return };
        self.shows_stash = shown.has_stash;
        if !shown.text.is_empty() {
            let is_restored = self.owner == TextOwner::User && leftover == Leftover::None;
            if self.stash == Stash::Held && is_restored {
                self.stash = Stash::None;
            }
            let is_left = matches!(leftover, Leftover::Shown | Leftover::Partial);
            let is_unwanted = match self.owner {
                TextOwner::Discarded => true,
                TextOwner::Roost => is_left,
                // The user may be about to edit it.
                TextOwner::User => leftover == Leftover::Shown && self.stash == Stash::Held,
            };
            if is_unwanted {
                self.make_room(snapshot, leftover, out);
            } else {
                self.trims(snapshot, leftover, out);
            }
            return;
        }
        self.erasing = None;
        if self.owner == TextOwner::Discarded {
            self.owner = TextOwner::Roost;
        }
        if self.stash == Stash::Pressed {
            self.stash = Stash::Held;
        }
        let is_over = !wants_box && snapshot.is_at_prompt && !snapshot.has_unread_input;
        if self.stash == Stash::Held && is_over && snapshot.quiet >= SETTLED {
            // If the user has taken it back themselves, the key does nothing in an empty box.
            out.send(self.adapter.and_then(|a| a.info().editor.stash_key).unwrap_or_default());
            self.stash = Stash::None;
            self.owner = TextOwner::User;
        }
    }
}
