//! A worker that sends no reports: whether it waits for a line, and how to type one.

use std::time::Duration;

use super::System;
use crate::agents;
use crate::sys::LineMode;
use crate::sys::process::TerminalWait;
use crate::terminal::{Screen, reading};

/// How long a command is watched for a read, after output that does not sound like a prompt.
const WATCH_BRIEFLY: Duration = Duration::from_secs(2);

/// After one that does, it is looked at this often, for this long.
const WATCH_STEP: Duration = Duration::from_millis(1500);
const WATCH_LONG: Duration = Duration::from_secs(600);

/// A terminal in line mode drops what is past 1024 bytes on macOS, and 4095 on Linux.
const LINE_PIECE: usize = 900;

/// Hands over an unfinished line, without ending it.
const END_OF_PIECE: char = '\x04';

pub struct Prompt {
    pub text: String,
    pub is_secret: bool,
}

pub struct CommandWatch {
    /// Whether the worker was started as a plain command, and not as an agent.
    is_plain: bool,
    /// Whether it has been seen to wait for input since it last reported that it works.
    was_seen_waiting: bool,
    /// Whether a reply waits for the command to read.
    has_waiting_reply: bool,
}

impl CommandWatch {
    pub fn new(is_plain: bool) -> Self {
        Self { is_plain, was_seen_waiting: false, has_waiting_reply: false }
    }

    pub fn doubts_reports(&self) -> bool {
        self.is_plain && !self.was_seen_waiting
    }

    pub fn believe_reports(&mut self) {
        self.was_seen_waiting = true;
    }

    pub fn note_work(&mut self) {
        self.was_seen_waiting = false;
    }

    pub fn set_waiting_reply(&mut self, waits: bool) {
        self.has_waiting_reply = waits;
    }

    pub fn take_waiting_reply(&mut self) -> bool {
        std::mem::take(&mut self.has_waiting_reply)
    }

    /// How soon to look again at a command that does not read yet.
    pub fn next_look(&self, screen: &mut Screen, quiet: Duration) -> Option<Duration> {
        let line = reading::prompt(screen).map(|(line, _)| line);
        let likely = line.is_some_and(|line| reading::sounds_like_prompt(&line));
        let limit = if likely { WATCH_LONG } else { WATCH_BRIEFLY };
        (self.has_waiting_reply || quiet < limit).then_some(quiet.min(WATCH_STEP))
    }
}

/// Whether a command that reports a rest would take a reply.
pub fn takes_input(screen: &mut Screen, system: &dyn System) -> bool {
    match system.terminal_wait() {
        _ if !system.line_mode().canonical => true,
        TerminalWait::Reading | TerminalWait::Polling => true,
        TerminalWait::Unknown => reading::prompt(screen).is_some_and(|(_, is_on_line)| is_on_line),
        TerminalWait::No => false,
    }
}

/// The prompt that a command is blocked at, if it waits for a line.
pub fn prompt(screen: &mut Screen, system: &dyn System) -> Option<Prompt> {
    // A program turns the echo off before it reads, so the mode is asked for second.
    let wait = system.terminal_wait();
    let LineMode { canonical, echo } = system.line_mode();
    let (text, on_line) = reading::prompt(screen).unwrap_or_default();
    let sounds = reading::sounds_like_prompt(&text);
    let reads = match wait {
        _ if screen.modes.alternate => false,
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
    reads.then_some(Prompt { text, is_secret })
}

/// The keys for an answer to a program that reads lines, up to the last Enter.
pub fn line_keys(text: &str, line_mode: LineMode) -> String {
    let (mut keys, mut piece) = (String::new(), 0);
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
