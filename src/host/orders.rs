//! Carries out the supervisor's orders, each checked against what the worker has just said.

use std::time::{Duration, Instant};

use crossterm::event::KeyCode;

use super::Host;
use super::timers::Timer;
use crate::agents::typist;
use crate::config::Key;
use crate::job::{Activity, Dialog, Draft, Order, Ticket, Typing};
use crate::terminal::keys::Input;
use crate::terminal::reading::{self, Menu};
use crate::terminal::{PASTE, Reported};

const ESCAPE: &[u8] = b"\x1b";

/// How long a dialog gets to move its selection, or to close once it is answered.
const ANSWER_PATIENCE: Duration = Duration::from_millis(1500);

/// How long a key may take to show in the agent's input.
const ECHO_PATIENCE: Duration = Duration::from_millis(150);

/// How long after an Esc an agent may still show its turn, though it has reported that it rests.
const REDRAW_PATIENCE: Duration = Duration::from_secs(1);

/// When the supervisor is prompted to offer a refused reply again, if nothing else has changed.
const OFFER_AGAIN: Duration = Duration::from_secs(2);

/// More than anyone types while a job wakes.
const MAX_EARLY: usize = 1 << 20;

/// What is known of the user's own typing.
#[derive(Default)]
pub struct Keys {
    /// Whether the agent's input may hold something that roost did not just submit.
    touched: bool,
    /// When a turn or a dialog was last cancelled for the user.
    cancelled: Option<Instant>,
    /// Characters since the last Enter, for a program whose input cannot be read off the screen.
    pub typed: usize,
    /// Whether its input box has ever been recognised.
    box_seen: bool,
    pub last: Option<Instant>,
}

enum Answering {
    /// This option of that dialog is to be picked. `moved` says that the arrows have been pressed.
    Picking {
        dialog: String,
        option: usize,
        moved: bool,
    },
    /// Enter has been pressed on this menu.
    Picked(Menu),
    Declined,
}

#[derive(Default)]
pub struct Hands {
    pub keys: Keys,
    /// Whether a reply waits for a command to read.
    pub balked: bool,
    answering: Option<Answering>,
    /// Typed while the job woke, and held until that can reach nothing but its input.
    early: String,
}

impl Host {
    pub(super) fn obey(&mut self, order: Order) {
        self.drain();
        let asked =
            matches!(order, Order::TypeSecret(_) | Order::Answer { .. } | Order::DiscardDraft);
        let result = match order {
            Order::End => {
                self.end_worker();
                Ok(())
            }
            _ if self.status.ending => Err("the session is ending"),
            Order::Type { ticket, text, raw, force } => self.type_reply(ticket, &text, raw, force),
            Order::TypeSecret(text) => match self.senses.is_unreported().then(|| self.probe()) {
                Some(Some(true)) => {
                    self.type_line(&text);
                    Ok(())
                }
                _ => Err("it no longer asks for a password; nothing was typed"),
            },
            Order::Answer { dialog, option } => match self.answer(&dialog, option) {
                Ok(()) if option.is_some() => return,
                result => result,
            },
            Order::Interrupt => {
                self.interrupt();
                Ok(())
            }
            Order::DiscardDraft => self.discard_draft(),
            Order::Reap => self.reap(),
        };
        if asked {
            self.handled(result);
        } else {
            self.status.handled += 1;
        }
    }

    /// Finishes an order whose result a user is waiting to hear.
    fn handled(&mut self, result: Result<(), &str>) {
        self.status.handled += 1;
        self.status.refusal = result.err().map(String::from);
    }

    /// Whether a key would reach the agent's input. Whether a turn runs beside background work
    /// shows only in the transcript, which the supervisor has just read.
    fn is_at_prompt(&self) -> bool {
        match self.senses.report.state {
            Some(Reported::Idle) if self.senses.awaits_title => false,
            Some(Reported::Idle | Reported::Done | Reported::Error) => true,
            Some(Reported::Working) => self.status.child_open && self.kind.has_transcript(),
            Some(Reported::Blocked(_)) | None => false,
        }
    }

    fn type_reply(
        &mut self,
        ticket: Ticket,
        text: &str,
        raw: bool,
        force: bool,
    ) -> Result<(), &'static str> {
        if self.status.typed.is_some_and(|(last, _)| last == ticket) {
            return Ok(());
        }
        let typist = typist(self.kind);
        if self.senses.is_unreported() {
            let secret = self.probe();
            self.status.draft = self.draft();
            self.hands.balked = secret.is_none() && !force;
            if self.hands.balked || self.status.draft != Draft::None {
                self.note_input();
                return Err("it is not waiting for input");
            }
            self.type_line(text);
            let hidden = secret
                .unwrap_or_else(|| !self.pty.line_mode().echo && self.pty.line_mode().canonical);
            self.status.typed =
                Some((ticket, if hidden { Typing::Concealed } else { Typing::Submitted }));
            return Ok(());
        }
        // A frozen agent would later take two at once, and the second could meet a dialog.
        if !self.is_at_prompt() || self.senses.submitted && self.pty.has_unread_input() {
            self.timers.within(Timer::Pulse, OFFER_AGAIN);
            return Err("it is not at its prompt");
        }
        // What was last submitted led to nothing, so it may still be in the input.
        self.hands.keys.touched |= self.senses.submitted;
        let draft = self.draft();
        if draft != Draft::None && self.may_be_redrawing() {
            self.timers.within(Timer::Pulse, ECHO_PATIENCE);
            return Err("it has not drawn its input yet");
        }
        self.status.draft = draft;
        match (self.status.draft, typist.stash) {
            (Draft::None, _) => self.hands.keys.touched = false,
            (Draft::Stashable, Some(stash)) => self.pty.port.write(stash.as_bytes()),
            _ => return Err("its input holds a draft"),
        }
        self.background.note_helpers();
        let (paste, line_mode) = (self.terminal.screen.modes.is_set(PASTE), self.pty.line_mode());
        self.pty.port.write(typist.message(text, raw, paste, line_mode.canonical).as_bytes());
        self.status.typed = Some((ticket, Typing::Begun));
        // A raw `/quit` is the user's own act.
        self.hands.keys.last = raw.then(Instant::now);
        self.plan_enter();
        Ok(())
    }

    fn type_line(&mut self, text: &str) {
        let keys = typist(self.kind).line(text, self.pty.line_mode().canonical) + "\r";
        self.pty.port.write(keys.as_bytes());
        self.status.activity = Activity::Silent;
        self.note_input();
    }

    /// Enter follows once the whole text has been written.
    pub(super) fn plan_enter(&mut self) {
        if matches!(self.status.typed, Some((_, Typing::Begun))) && self.pty.port.queued() == 0 {
            let gap = typist(self.kind).enter_gap;
            if gap.is_zero() || self.pty.line_mode().canonical {
                self.press_enter();
            } else {
                self.timers.within(Timer::Enter, gap);
            }
        }
    }

    pub(super) fn press_enter(&mut self) {
        self.drain();
        if !self.is_at_prompt() || self.status.ending {
            self.abandon_typing();
        } else if let Some((_, typing @ Typing::Begun)) = &mut self.status.typed {
            self.pty.port.write(b"\r");
            (*typing, self.senses.submitted) = (Typing::Submitted, true);
        }
    }

    /// Withholds the Enter of a reply whose text has been typed.
    pub(super) fn abandon_typing(&mut self) {
        if let Some((_, typing @ Typing::Begun)) = &mut self.status.typed {
            (*typing, self.hands.keys.touched) = (Typing::Abandoned, true);
            self.hands.keys.typed += 1;
        }
    }

    fn answer(&mut self, id: &str, option: Option<usize>) -> Result<(), &'static str> {
        let open = self.dialog().filter(|(dialog, _)| dialog.id == id);
        let (dialog, menu) = (open.filter(|_| self.hands.answering.is_none()))
            .ok_or("that dialog has gone or changed; nothing was typed")?;
        match option {
            None => self.close_dialog(Answering::Declined),
            Some(option) => {
                self.hands.answering =
                    Some(Answering::Picking { dialog: id.into(), option, moved: false });
                self.timers.within(Timer::Answer, typist(self.kind).dialog_guard + ANSWER_PATIENCE);
                self.go_on_answering(&dialog, &menu);
            }
        }
        Ok(())
    }

    fn close_dialog(&mut self, answering: Answering) {
        let declined = matches!(answering, Answering::Declined);
        self.pty.port.write(if declined { ESCAPE } else { b"\r" });
        self.hands.keys.last = Some(Instant::now());
        if declined {
            self.note_cancel();
        }
        self.hands.answering = Some(answering);
        self.senses.dialogs += 1;
        self.status.activity = self.senses.after_dialog();
        self.timers.cancel(Timer::Answer);
        self.timers.within(Timer::Answer, ANSWER_PATIENCE);
    }

    /// Takes a fresh reading of the dialog, and says whether an answer to it is under way.
    pub(super) fn go_on_answering(&mut self, dialog: &Dialog, menu: &Menu) -> bool {
        if let Some(Answering::Picking { dialog: id, option, moved }) = &mut self.hands.answering
            && *id == dialog.id
        {
            if let Some(wait) =
                typist(self.kind).dialog_guard.checked_sub(self.senses.blocked_at.elapsed())
            {
                self.timers.within(Timer::Inspect, wait);
            } else if *option == menu.selected {
                self.close_dialog(Answering::Picked(menu.clone()));
            } else if !std::mem::replace(moved, true) {
                // Enter waits until the screen shows that option selected.
                let arrow = if *option > menu.selected { b"\x1b[B" } else { b"\x1b[A" };
                self.pty.port.write(&arrow.repeat(option.abs_diff(menu.selected)));
            }
        }
        // One dialog can follow another with no report between them.
        if matches!(&self.hands.answering, Some(Answering::Picked(old)) if !menu.options.is_empty() && old != menu)
        {
            self.dialog_closed();
        }
        self.hands.answering.is_some()
    }

    pub(super) fn answer_timed_out(&mut self) {
        if self
            .hands
            .answering
            .take_if(|answering| matches!(answering, Answering::Picked(_)))
            .is_some()
        {
            self.handled(Err("the dialog is still open; answer it again, or attach"));
        }
        self.dialog_closed();
        self.inspect();
    }

    pub(super) fn dialog_closed(&mut self) {
        self.timers.cancel(Timer::Answer);
        match self.hands.answering.take() {
            Some(Answering::Picking { .. }) => {
                self.handled(Err("that dialog has gone or changed; nothing was picked"))
            }
            Some(Answering::Picked(_)) => self.handled(Ok(())),
            Some(Answering::Declined) | None => {}
        }
    }

    fn interrupt(&mut self) {
        match self.senses.report.state {
            _ if self.senses.is_unreported() => {
                self.pty.port.write(b"\x03");
                self.hands.keys.last = Some(Instant::now());
            }
            Some(Reported::Blocked(_)) if self.hands.answering.is_none() => {
                self.close_dialog(Answering::Declined)
            }
            Some(Reported::Working) => {
                let reads_lines = self.pty.line_mode().canonical;
                self.pty.port.write(if reads_lines { b"\x03" } else { ESCAPE });
                self.note_cancel();
            }
            _ => {}
        }
    }

    /// An agent may put the cancelled prompt back in its input.
    fn note_cancel(&mut self) {
        (self.hands.keys.touched, self.hands.keys.cancelled) = (true, Some(Instant::now()));
    }

    pub(super) fn may_be_redrawing(&self) -> bool {
        self.hands.keys.cancelled.is_some_and(|at| at.elapsed() < REDRAW_PATIENCE)
    }

    fn discard_draft(&mut self) -> Result<(), &'static str> {
        if self.draft() == Draft::None || !self.is_at_prompt() && !self.senses.is_unreported() {
            return Err("there is no draft to discard");
        }
        self.pty.port.write(typist(self.kind).discard.as_bytes());
        (self.hands.keys.typed, self.senses.submitted) = (0, false);
        self.note_input();
        Ok(())
    }

    fn reap(&mut self) -> Result<(), &'static str> {
        self.update_status();
        self.status.draft = self.draft();
        let idle = self.is_at_prompt() && self.status.background.is_none();
        if !idle || self.status.attached || self.status.draft != Draft::None {
            return Err("it is in use");
        }
        self.end_worker();
        Ok(())
    }

    pub(super) fn draft(&mut self) -> Draft {
        let keys = &mut self.hands.keys;
        let present = if self.senses.is_unreported() {
            keys.typed > 0 && matches!(self.status.activity, Activity::Prompting { .. })
        } else if !self.kind.has_transcript() || self.senses.is_blocked() {
            keys.typed > 0
        } else {
            let shown = reading::input_has_text(&mut self.terminal.screen);
            let unechoed =
                keys.typed > 0 && keys.last.is_some_and(|at| at.elapsed() < ECHO_PATIENCE);
            keys.box_seen |= shown.is_some() && self.senses.rested;
            match shown {
                _ if !keys.touched => false,
                Some(shown) => shown || unechoed,
                // The user has left a menu open in its place.
                None if keys.box_seen => return Draft::Blocking,
                None => keys.typed > 0,
            }
        };
        match typist(self.kind).stash {
            _ if !present => Draft::None,
            Some(_) if !self.status.attached => Draft::Stashable,
            _ => Draft::Blocking,
        }
    }

    /// Takes text that was typed before the terminal reached the worker.
    pub(super) fn type_early(&mut self, text: &str) {
        if self.hands.early.len() < MAX_EARLY {
            self.hands.early.extend(text.chars().filter(|&c| c == '\n' || !c.is_control()));
        }
        if self.is_at_prompt() || self.senses.is_unreported() {
            self.came_to_rest();
        }
    }

    pub(super) fn came_to_rest(&mut self) {
        let text = std::mem::take(&mut self.hands.early);
        if text.is_empty() {
            return;
        }
        let paste = self.terminal.screen.modes.is_set(PASTE);
        let keys = if paste { typist(self.kind).paste(&text) } else { text.replace('\n', " ") };
        self.pty.port.write(keys.as_bytes());
        self.hands.keys.typed += text.chars().count();
        (self.hands.keys.touched, self.hands.keys.last) = (true, Some(Instant::now()));
    }

    /// Passes the user's input to the worker, and keeps track of what it may have left there.
    pub(super) fn user_input(&mut self, input: Input, raw: &[u8], out: &mut Vec<u8>) {
        let (blocked, keys) = (self.senses.is_blocked(), &mut self.hands.keys);
        let starting = !self.senses.rested && self.senses.report.state.is_none();
        match input {
            // An agent that leads its session cannot be suspended: it only goes deaf.
            Input::Key(key) | Input::Release(key)
                if key == Key::ctrl('z') && self.kind.has_transcript() =>
            {
                return;
            }
            // It must not overtake what was typed before it.
            Input::Key(key) if starting && !self.hands.early.is_empty() => {
                if key.code == KeyCode::Backspace {
                    self.hands.early.pop();
                }
                return self.hands.early.extend(key.text());
            }
            Input::Key(key) if key == Key::plain(KeyCode::Enter) => {
                keys.typed = 0;
                if self.senses.is_unreported() {
                    self.status.activity = Activity::Silent;
                } else if self.status.activity.is_rest() {
                    self.background.note_helpers();
                }
            }
            _ if blocked => {}
            Input::Key(key) if key.code == KeyCode::Backspace => {
                keys.typed = keys.typed.saturating_sub(1)
            }
            Input::Key(key) if key == Key::ctrl('c') || key == Key::ctrl('u') => keys.typed = 0,
            Input::Key(key) => keys.typed += usize::from(key.text().is_some()),
            Input::Pasted => keys.typed += raw.len(),
            _ => {}
        }
        if matches!(input, Input::Key(_) | Input::Pasted) {
            (self.hands.keys.touched, self.hands.keys.last) = (true, Some(Instant::now()));
            self.note_input();
        }
        out.extend_from_slice(raw);
    }
}
