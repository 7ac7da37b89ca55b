//! A worker that sends no reports: whether it waits for a line, and how to type one.

use std::time::Duration;

use super::snapshot::QUIET;
use super::typing::{ReplyOrder, TypingContext};
use super::{CallContext, OrderResult, System};
use crate::agents;
use crate::job::{Activity, Draft, Typing};
use crate::sys::LineMode;
use crate::sys::process::TerminalWait;
use crate::terminal::Screen;
use crate::terminal::reading::{self, PromptLine};

/// How long a command is watched for a read, after output that does not sound like a prompt.
const WATCH_BRIEFLY: Duration = Duration::from_secs(2);

/// After one that does, it is looked at this often, for this long.
const WATCH_STEP: Duration = Duration::from_millis(1500);
const WATCH_LONG: Duration = Duration::from_secs(600);

/// A terminal in line mode drops what is past 1024 bytes on macOS, and 4095 on Linux.
const LINE_PIECE: usize = 900;

/// Hands over an unfinished line, without ending it.
const END_OF_PIECE: char = '\x04';

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PromptKind {
    Plain,
    /// It asks for a password or the like, so the answer must not be stored.
    Secret,
}

struct Prompt {
    text: String,
    kind: PromptKind,
}

pub(super) struct CommandWatch {
    /// Whether the worker was started as a plain command, and not as an agent.
    is_plain: bool,
    /// Whether it has been seen to wait for input since it last reported that it works.
    was_seen_waiting: bool,
    /// Whether a reply waits for the command to read.
    has_waiting_reply: bool,
}

impl CommandWatch {
    pub(super) fn new(is_plain: bool) -> Self {
        Self { is_plain, was_seen_waiting: false, has_waiting_reply: false }
    }

    pub(super) fn doubts_reports(&self) -> bool {
        self.is_plain && !self.was_seen_waiting
    }

    pub(super) fn believe_reports(&mut self) {
        self.was_seen_waiting = true;
    }

    pub(super) fn note_work(&mut self) {
        self.was_seen_waiting = false;
    }

    /// Brings the status up to date with the command, and decides when to look again.
    pub(super) fn follow(
        &mut self,
        screen: &mut Screen,
        at: CallContext<'_>,
        cx: &mut TypingContext<'_>,
    ) {
        let quiet = cx.out.quiet(at.now);
        if quiet < QUIET {
            // An echo of the user's own keys does not end a prompt.
            if !cx.status.attached {
                cx.status.activity = Activity::Silent;
            }
            return;
        }
        if probe(screen, at, cx).is_some() {
            if std::mem::take(&mut self.has_waiting_reply) {
                cx.out.heartbeat_by(at.now);
            }
        } else if let Some(delay) = self.next_look(screen, quiet) {
            cx.out.look_at(at.now + delay);
        }
    }

    /// Types a reply if the command waits for a line, or the reply is forced.
    pub(super) fn type_reply(
        &mut self,
        reply: ReplyOrder<'_>,
        screen: &mut Screen,
        at: CallContext<'_>,
        cx: &mut TypingContext<'_>,
    ) -> OrderResult {
        let prompt = probe(screen, at, cx);
        self.has_waiting_reply = prompt.is_none() && !reply.force;
        if self.has_waiting_reply || cx.status.draft != Draft::None {
            cx.out.look_soon(at.now);
            return Err("it is not waiting for input");
        }
        let mode = at.system.line_mode();
        let is_hidden = match prompt {
            Some(kind) => kind == PromptKind::Secret,
            None => mode.canonical && !mode.echo,
        };
        type_line(reply.text, at, cx);
        let typing = if is_hidden { Typing::Concealed } else { Typing::Submitted };
        cx.status.typed = Some((reply.ticket, typing));
        Ok(())
    }

    /// How soon to look again at a command that does not read yet.
    fn next_look(&self, screen: &mut Screen, quiet: Duration) -> Option<Duration> {
        let line = reading::prompt(screen).map(|line| line.text);
        let likely = line.is_some_and(|line| reading::sounds_like_prompt(&line));
        let limit = if likely { WATCH_LONG } else { WATCH_BRIEFLY };
        (self.has_waiting_reply || quiet < limit).then_some(quiet.min(WATCH_STEP))
    }
}

/// Whether a command that reports a rest would take a reply.
pub(super) fn takes_input(screen: &mut Screen, system: &dyn System) -> bool {
    let wait = system.terminal_wait();
    if !system.line_mode().canonical {
        return true;
    }
    match wait {
        TerminalWait::Reading | TerminalWait::Polling => true,
        TerminalWait::Unknown => reading::prompt(screen).is_some_and(|line| line.has_cursor),
        TerminalWait::No => false,
    }
}

/// Asks the system whether the command waits for a line, and puts the answer in the status.
pub(super) fn probe(
    screen: &mut Screen,
    at: CallContext<'_>,
    cx: &mut TypingContext<'_>,
) -> Option<PromptKind> {
    let prompt = prompt(screen, at.system);
    let kind = prompt.as_ref().map(|prompt| prompt.kind);
    match prompt.filter(|prompt| prompt.kind == PromptKind::Secret || !prompt.text.is_empty()) {
        None => cx.status.activity = Activity::Silent,
        Some(Prompt { text, kind }) => {
            // What the user types shows on the prompt's line, and makes no new prompt of it.
            let is_same = cx.input.has_typed()
                && matches!(&cx.status.activity, Activity::Prompting { prompt, .. } if text.starts_with(prompt));
            if !is_same {
                cx.input.forget_typed();
                cx.status.activity =
                    Activity::Prompting { prompt: text, secret: kind == PromptKind::Secret };
            }
        }
    }
    let is_prompting = matches!(cx.status.activity, Activity::Prompting { .. });
    cx.status.draft =
        if is_prompting && cx.input.has_typed() { Draft::Blocking } else { Draft::None };
    kind
}

/// Types the text and Enter, without asking whether the command reads.
pub(super) fn type_line(text: &str, at: CallContext<'_>, cx: &mut TypingContext<'_>) {
    cx.out.send(line_keys(text, at.system.line_mode()) + "\r");
    cx.status.activity = Activity::Silent;
    cx.out.look_soon(at.now);
}

/// The prompt that a command is blocked at, if it waits for a line.
fn prompt(screen: &mut Screen, system: &dyn System) -> Option<Prompt> {
    // A program turns the echo off before it reads, so the mode is asked for second.
    let wait = system.terminal_wait();
    let LineMode { canonical, echo } = system.line_mode();
    if screen.modes.alternate {
        return None;
    }
    let PromptLine { text, has_cursor: on_line } = reading::prompt(screen).unwrap_or_default();
    let sounds = reading::sounds_like_prompt(&text);
    let reads = match wait {
        TerminalWait::Reading => canonical || on_line,
        TerminalWait::Polling => sounds && (canonical || on_line),
        TerminalWait::Unknown if echo => {
            on_line && (text.contains('?') || text.to_lowercase().contains("y/n"))
        }
        TerminalWait::Unknown => on_line && sounds,
        TerminalWait::No => false,
    };
    // Line editors turn the echo off too, and do their own.
    let is_secret = !echo && (canonical || reading::asks_for_secret(&text));
    let kind = if is_secret { PromptKind::Secret } else { PromptKind::Plain };
    reads.then_some(Prompt { text, kind })
}

/// The keys for an answer to a program that reads lines, up to the last Enter.
pub(super) fn line_keys(text: &str, line_mode: LineMode) -> String {
    let mut keys = String::new();
    let mut piece = 0;
    for c in agents::clean(None, text).chars() {
        if line_mode.canonical && piece >= LINE_PIECE {
            keys.push(END_OF_PIECE);
            piece = 0;
        }
        piece = if c == '\n' { 0 } else { piece + c.len_utf8() };
        keys.push(if c == '\n' { '\r' } else { c });
    }
    keys
}
