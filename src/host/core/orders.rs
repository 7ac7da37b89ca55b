//! What the supervisor and the user ask of the core. Each order is checked against what the worker
//! has just shown.

use std::time::{Duration, Instant};

use crossterm::event::KeyCode;

use super::command::line_keys;
use super::dialog::{ESCAPE, OrderResult};
use super::{CallContext, Core, CoreEffect};
use crate::config::Key;
use crate::job::{Activity, Draft, Order, Ticket, Typing};
use crate::terminal::keys::{Mouse, TerminalInput};
use crate::terminal::{PASTE, Reported};

/// When the supervisor is prompted to offer a refused reply again, if nothing else has changed.
const OFFER_AGAIN: Duration = Duration::from_secs(2);

/// A second Esc sooner than this would open the agents' rewind menus.
const ESCAPE_AGAIN: Duration = Duration::from_secs(1);

impl Core {
    /// The driver has passed on all of the worker's output so far.
    pub fn obey(&mut self, order: Order, at: CallContext<'_>) {
        self.look_at_agent(at);
        let is_awaited =
            matches!(order, Order::TypeSecret(_) | Order::Answer { .. } | Order::DiscardDraft);
        let is_answer = matches!(order, Order::Answer { .. });
        let result = match order {
            Order::End => {
                self.out.effect(CoreEffect::EndWorker);
                Ok(())
            }
            _ if self.status.ending => Err("the session is ending"),
            Order::Type { ticket, text, raw, force } => {
                self.type_reply(ticket, &text, raw, force, at)
            }
            Order::TypeSecret(text) => self.type_secret(&text, at),
            Order::Answer { dialog, option } => self.dialogs.answer(&dialog, option, at.now),
            Order::Interrupt => {
                self.interrupt(at);
                Ok(())
            }
            Order::DiscardDraft => self.discard_draft(at.now),
            Order::Reap => self.reap(at),
        };
        match result {
            // It is finished when its dialog has been seen to go.
            Ok(()) if is_answer => {}
            result if is_awaited => self.finish_order(result),
            _ => self.status.handled += 1,
        }
        self.look_at_agent(at);
    }

    /// Finishes an order whose result a user is waiting to hear.
    pub(super) fn finish_order(&mut self, result: OrderResult) {
        self.status.handled += 1;
        self.status.refusal = result.err().map(String::from);
    }

    fn look_at_agent(&mut self, at: CallContext<'_>) {
        if !self.is_command() {
            self.follow_agent(at);
        }
    }

    fn type_reply(
        &mut self,
        ticket: Ticket,
        text: &str,
        raw: bool,
        force: bool,
        at: CallContext<'_>,
    ) -> OrderResult {
        if self.status.typed.as_ref().is_some_and(|(last, _)| *last == ticket) {
            return Ok(());
        }
        if self.is_command() {
            return self.answer_command(ticket, text, force, at);
        }
        let snapshot = self.snapshot(at);
        let is_free = !self.dialogs.is_open() && !self.typer.is_typing();
        if !snapshot.is_at_prompt || !is_free || self.status.draft == Draft::Blocking {
            self.heartbeat_within(OFFER_AGAIN, at.now);
            return Err("it is not at an empty prompt");
        }
        self.status.typed = Some((ticket, self.typer.begin(ticket, text, raw, at, &snapshot)));
        Ok(())
    }

    fn answer_command(
        &mut self,
        ticket: Ticket,
        text: &str,
        force: bool,
        at: CallContext<'_>,
    ) -> OrderResult {
        let secret = self.probe(at);
        let must_wait = secret.is_none() && !force;
        self.command.set_waiting_reply(must_wait);
        if must_wait || self.status.draft != Draft::None {
            self.look_soon(at.now);
            return Err("it is not waiting for input");
        }
        let mode = at.system.line_mode();
        let is_hidden = secret.unwrap_or(!mode.echo && mode.canonical);
        self.type_line(text, at);
        self.status.typed =
            Some((ticket, if is_hidden { Typing::Concealed } else { Typing::Submitted }));
        Ok(())
    }

    fn type_secret(&mut self, text: &str, at: CallContext<'_>) -> OrderResult {
        if !self.is_command() || self.probe(at) != Some(true) {
            return Err("it no longer asks for a password; nothing was typed");
        }
        self.type_line(text, at);
        Ok(())
    }

    fn type_line(&mut self, text: &str, at: CallContext<'_>) {
        self.out.send(line_keys(text, at.system.line_mode()) + "\r");
        self.status.activity = Activity::Silent;
        self.look_soon(at.now);
    }

    fn interrupt(&mut self, at: CallContext<'_>) {
        let is_too_soon = self.input.last_escape().is_some_and(|last| at.now < last + ESCAPE_AGAIN);
        if self.is_command() {
            self.out.send("\x03");
            self.input.note_choice(at.now);
        } else if self.dialogs.is_open() {
            self.dialogs.dismiss(!is_too_soon, at.now);
            self.typer.note_interrupt();
        } else if self.reports.state() == Some(Reported::Working) && !is_too_soon {
            self.withdraw_reply();
            self.out.send(if at.system.line_mode().canonical { "\x03" } else { ESCAPE });
            self.input.note_own_escape(at.now);
            self.typer.note_interrupt();
        }
    }

    fn discard_draft(&mut self, now: Instant) -> OrderResult {
        if self.status.draft == Draft::None || self.dialogs.is_open() {
            return Err("there is no draft to discard");
        }
        self.input.discard(&mut self.out);
        self.look_soon(now);
        Ok(())
    }

    fn reap(&mut self, at: CallContext<'_>) -> OrderResult {
        let (snapshot, status) = (self.snapshot(at), &self.status);
        let is_idle = snapshot.is_at_prompt && snapshot.is_on_input() && !self.typer.is_typing();
        let would_lose = status.draft != Draft::None || status.rewound;
        if !is_idle || status.attached || status.background.is_some() || would_lose {
            return Err("it is in use");
        }
        self.out.effect(CoreEffect::EndWorker);
        Ok(())
    }

    /// When the user last pressed a key, or roost did for them.
    pub fn last_key(&self) -> Option<Instant> {
        self.input.last_key()
    }

    /// Takes text that was typed before the terminal reached the worker.
    pub fn type_early(&mut self, text: &str, at: CallContext<'_>) {
        self.input.add_early(text);
        if self.is_command() {
            self.input.send_early(self.terminal.screen.modes.is_set(PASTE), at.now, &mut self.out);
        }
        self.look_at_agent(at);
    }

    /// Passes the user's input to the worker, and keeps track of what it may have left there.
    pub fn user_input(&mut self, input: TerminalInput, raw: &[u8], now: Instant) {
        let is_starting = !self.has_rested() && !self.has_reported();
        match input {
            _ if self.typer.has_the_box() => return self.held_input.push((input, raw.into())),
            // An agent that leads its session cannot be suspended: it only goes deaf.
            TerminalInput::Key(key) | TerminalInput::Release(key)
                if key == Key::ctrl('z') && self.adapter.is_some() =>
            {
                return;
            }
            TerminalInput::Key(key) if is_starting && self.input.queue_behind_early(key) => return,
            TerminalInput::Key(key) if key == Key::plain(KeyCode::Enter) => {
                if self.is_command() {
                    self.status.activity = Activity::Silent;
                } else if self.status.activity.is_rest() {
                    self.out.effect(CoreEffect::NoteHelpers);
                }
            }
            TerminalInput::Mouse(Mouse::Click, ..) => self.input.note_click(),
            _ => {}
        }
        if matches!(input, TerminalInput::Key(_) | TerminalInput::Pasted) {
            self.input.note_user_input(input, raw.len(), self.dialogs.is_open(), now);
            self.status.typed_alone = false;
            self.look_soon(now);
        }
        self.out.send(raw);
    }

    pub(super) fn release_held_input(&mut self, now: Instant) {
        if !self.typer.has_the_box() {
            for (input, raw) in std::mem::take(&mut self.held_input) {
                self.user_input(input, &raw, now);
            }
        }
    }
}
