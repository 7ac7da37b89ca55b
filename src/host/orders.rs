//! Carries out the supervisor's orders, each checked against what the worker has just said.

use std::time::{Duration, Instant};

use super::Host;
use super::answering::Answering;
use super::drafts::{ECHO_PATIENCE, Keys};
use super::timers::Timer;
use crate::agents::typist;
use crate::job::{Activity, Draft, Order, Ticket, Typing};
use crate::terminal::{PASTE, Reported};

pub const ESCAPE: &[u8] = b"\x1b";

/// When the supervisor is prompted to offer a refused reply again, if nothing else has changed.
const OFFER_AGAIN: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Hands {
    pub keys: Keys,
    /// Whether a reply waits for a command to read.
    pub balked: bool,
    pub answering: Option<Answering>,
    /// Typed while the job woke, and held until that can reach nothing but its input.
    pub early: String,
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
    pub(super) fn handled(&mut self, result: Result<(), &str>) {
        self.status.handled += 1;
        self.status.refusal = result.err().map(String::from);
    }

    /// Whether a key would reach the agent's input. Whether a turn runs beside background work
    /// shows only in the transcript, which the supervisor has just read.
    pub(super) fn is_at_prompt(&self) -> bool {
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
}
