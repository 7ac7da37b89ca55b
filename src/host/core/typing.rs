//! Types one reply at a time.
//!
//! It pastes only into an input box that it sees empty, and submits only once that box shows the
//! reply and nothing else, with a key that dialogs ignore. If a dialog or a turn comes between, the
//! reply is withdrawn. The user's own keys wait meanwhile, so that nothing is mixed into it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::command::line_keys;
use super::input::{InputState, Leftover};
use super::message::{self, Part, Pasted, Piece};
use super::outputs::Outputs;
use super::reports::Reports;
use super::snapshot::{Focus, QUIET, SETTLED, Snapshot, roomy};
use super::{CallContext, CoreEffect};
use crate::agents::Adapter;
use crate::job::{Draft, Returned, Status, Ticket, Typing};
use crate::terminal::Reported;
use crate::terminal::keys::{PASTE_END, TerminalInput};

/// How long an agent may show no effect of keys that it has read.
const PATIENCE: Duration = Duration::from_secs(5);

/// A busy machine needs a second more for each so many characters of a message.
const CHARS_PER_SECOND: usize = 10_000;
const MAX_EXTRA_SECONDS: usize = 60;

/// How long any one step may take, as when the agent reads nothing.
const LONG_PATIENCE: Duration = Duration::from_secs(20);

/// How long a box may show something else than what was pasted, before it is emptied and the
/// reply is typed again.
const MISMATCH_PATIENCE: Duration = Duration::from_millis(1500);
const MAX_MISMATCHES: u8 = 2;

/// How soon to ask again whether the agent has read its input, at first.
const READ_CHECK: Duration = Duration::from_millis(2);

/// The wait between a paste and its Enter in a box that cannot be seen. Some editors would take
/// the Enter as part of the paste.
const ENTER_GAP: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq)]
enum TypingPhase {
    /// The box must first be seen empty.
    Preparing,
    Writing,
    /// A part has been written, and the box must show it.
    Checking,
}

struct Attempt {
    ticket: Ticket,
    is_raw: bool,
    submit_key: String,
    parts: Vec<Part>,
    parts_written: usize,
    pieces: VecDeque<Piece>,
    is_mid_paste: bool,
    phase: TypingPhase,
    /// When the phase began.
    since: Instant,
    /// When the agent was first seen to have read all that was written in it.
    read_at: Option<Instant>,
    /// What the box showed before the part that is being checked.
    shown_before: String,
    /// Whether the screen last showed that keys would go to the input.
    may_write: bool,
    mismatches: u8,
}

/// What became of the last message.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LastReply {
    Withdrawn,
    Submitted {
        ticket: Ticket,
        at: Instant,
        /// Whether the box has been seen without it since, or a turn has begun.
        has_left: bool,
        /// Whether a dialog or an interrupt has come since.
        is_disturbed: bool,
    },
}

/// The supervisor's order to type a reply.
#[derive(Clone, Copy)]
pub(super) struct ReplyOrder<'a> {
    pub(super) ticket: Ticket,
    pub(super) text: &'a str,
    /// Whether the agent may take it for one of its commands.
    pub(super) raw: bool,
    /// Whether a command gets it even if it is not seen to read.
    pub(super) force: bool,
}

/// The parts of the core that typing changes.
pub(super) struct TypingContext<'a> {
    pub(super) status: &'a mut Status,
    pub(super) input: &'a mut InputState,
    pub(super) out: &'a mut Outputs,
}

pub(super) struct ReplyTyper {
    adapter: Option<&'static dyn Adapter>,
    attempt: Option<Attempt>,
    pasted: Pasted,
    last_reply: Option<LastReply>,
    /// The message before, if it was interrupted. It can come back as the next is being pasted.
    interrupted: Option<(Ticket, Pasted)>,
    /// Since when the box has shown the submitted message, with the agent at rest.
    shown_since: Option<Instant>,
    has_just_submitted: bool,
    /// Whether text of the user's can have come into the box since the last message went in.
    is_box_shared: bool,
    /// Answers to the worker's queries, which must not land inside a paste.
    held_answers: Vec<u8>,
    /// The user's input and its bytes, which wait while a reply is in the box.
    held_input: Vec<(TerminalInput, Vec<u8>)>,
}

impl Attempt {
    fn enter(&mut self, phase: TypingPhase, now: Instant) {
        self.phase = phase;
        self.since = now;
        self.read_at = None;
    }

    /// Has the box emptied, and the reply typed again.
    fn start_over(&mut self, now: Instant, out: &mut Outputs) {
        self.enter(TypingPhase::Preparing, now);
        out.look_at(now);
    }

    /// When the agent had read everything. Nothing announces that, so until then it is asked again.
    fn read_at(&mut self, snapshot: &Snapshot, out: &mut Outputs) -> Option<Instant> {
        if snapshot.has_unread_input {
            out.look_at(snapshot.now + ((snapshot.now - self.since) / 4).max(READ_CHECK));
            return None;
        }
        Some(*self.read_at.get_or_insert(snapshot.now))
    }
}

impl ReplyTyper {
    pub(super) fn new(adapter: Option<&'static dyn Adapter>) -> Self {
        Self {
            adapter,
            attempt: None,
            pasted: Pasted::default(),
            last_reply: None,
            interrupted: None,
            shown_since: None,
            has_just_submitted: false,
            is_box_shared: false,
            held_answers: Vec::new(),
            held_input: Vec::new(),
        }
    }

    pub(super) fn is_typing(&self) -> bool {
        self.attempt.is_some()
    }

    /// Whether part of a reply is in the box, or on its way there.
    pub(super) fn has_the_box(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.phase != TypingPhase::Preparing)
    }

    pub(super) fn has_more_to_write(&self) -> bool {
        self.attempt.as_ref().is_some_and(|a| a.phase == TypingPhase::Writing && a.may_write)
    }

    pub(super) fn was_used(&self) -> bool {
        self.last_reply.is_some()
    }

    pub(super) fn take_submitted(&mut self) -> bool {
        std::mem::take(&mut self.has_just_submitted)
    }

    pub(super) fn hold_input(&mut self, input: TerminalInput, raw: &[u8]) {
        self.held_input.push((input, raw.into()));
    }

    /// The user's input that was held, once no reply is in the box.
    pub(super) fn release_input(&mut self) -> Vec<(TerminalInput, Vec<u8>)> {
        if self.has_the_box() { Vec::new() } else { std::mem::take(&mut self.held_input) }
    }

    pub(super) fn send_between_pastes(&mut self, answers: &[u8], out: &mut Outputs) {
        self.held_answers.extend_from_slice(answers);
        if self.attempt.as_ref().is_none_or(|attempt| !attempt.is_mid_paste) {
            out.send(std::mem::take(&mut self.held_answers));
        }
    }

    pub(super) fn begin(
        &mut self,
        reply: ReplyOrder<'_>,
        at: CallContext<'_>,
        snapshot: &Snapshot,
    ) -> Typing {
        let ReplyOrder { ticket, text, raw: is_raw, .. } = reply;
        let text = message::prepare(self.adapter, text, is_raw);
        if self.adapter.is_some() && text.trim().is_empty() {
            return Typing::Failed("it holds nothing that can be typed".into());
        }
        let line_mode = at.system.line_mode();
        let whole = |text| vec![Part::Words(text)];
        let (parts, submit_key) = match self.adapter {
            Some(adapter) => match at.system.submit_key() {
                Ok(key) if is_raw => (whole(text), key),
                Ok(key) => (message::parts(&adapter.info().editor, &text, at.system), key),
                Err(advice) => {
                    return Typing::Failed(format!("no key submits it safely; {advice}"));
                }
            },
            None if snapshot.takes_pastes => (whole(text), "\r".into()),
            // A program that reads whole lines gets this one at once, with its Enter.
            None if line_mode.canonical => {
                (whole(line_keys(&text.replace('\n', " "), line_mode) + "\r"), String::new())
            }
            None => (whole(line_keys(&text.replace('\n', " "), line_mode)), "\r".into()),
        };
        self.attempt = Some(Attempt {
            ticket,
            is_raw,
            submit_key,
            parts,
            parts_written: 0,
            pieces: VecDeque::new(),
            is_mid_paste: false,
            phase: TypingPhase::Preparing,
            since: at.now,
            read_at: None,
            shown_before: String::new(),
            may_write: false,
            mismatches: 0,
        });
        Typing::Begun
    }

    pub(super) fn note_report(&mut self, reports: &Reports) {
        if let Some(LastReply::Submitted { has_left, is_disturbed, .. }) = &mut self.last_reply {
            *has_left |= reports.state() == Some(Reported::Working);
            *is_disturbed |= matches!(reports.state(), Some(Reported::Blocked(_)));
        }
    }

    pub(super) fn note_interrupt(&mut self) {
        if let Some(LastReply::Submitted { is_disturbed, .. }) = &mut self.last_reply {
            *is_disturbed = true;
        }
    }

    fn patience(&self) -> Duration {
        let extra = (self.pasted.visible() / CHARS_PER_SECOND).min(MAX_EXTRA_SECONDS);
        PATIENCE + Duration::from_secs(extra as u64)
    }

    fn shows_pasted(&self, snapshot: &Snapshot) -> bool {
        let Some(shown) = snapshot.input_box() else { return false };
        let is_in_place = self.has_the_box()
            || matches!(self.last_reply, Some(LastReply::Submitted { has_left: false, .. }));
        // A label or a likeness could as well be the user's draft.
        if self.is_box_shared && !is_in_place {
            return self.pasted.is_spelled_out_in(shown);
        }
        let editor = self.adapter.map(|adapter| &adapter.info().editor);
        editor.is_some_and(|editor| self.pasted.is_shown_in(shown, editor))
    }

    pub(super) fn leftover(&self, snapshot: &Snapshot) -> Leftover {
        if self.has_the_box() {
            return Leftover::InUse;
        }
        let is_shown = self.shows_pasted(snapshot);
        match self.last_reply {
            Some(LastReply::Withdrawn) if is_shown => Leftover::Shown,
            Some(LastReply::Withdrawn) => Leftover::Partial,
            Some(LastReply::Submitted { .. }) if is_shown && self.has_come_back(snapshot) => {
                Leftover::Shown
            }
            Some(LastReply::Submitted { .. }) if is_shown => Leftover::InUse,
            _ => Leftover::None,
        }
    }

    /// When a submitted message that is still in the box counts as returned. Until then, the
    /// screen may only be a frame behind.
    fn back_at(&self) -> Option<Instant> {
        let Some(LastReply::Submitted { has_left, is_disturbed, .. }) = self.last_reply else {
            return None;
        };
        Some(self.shown_since? + if has_left || is_disturbed { SETTLED } else { self.patience() })
    }

    fn has_come_back(&self, snapshot: &Snapshot) -> bool {
        self.back_at().is_some_and(|at| at <= snapshot.now)
    }

    pub(super) fn follow(
        &mut self,
        snapshot: &Snapshot,
        in_dialog: bool,
        cx: &mut TypingContext<'_>,
    ) {
        self.is_box_shared = cx.input.is_users();
        self.watch_submitted(snapshot, cx);
        let Some(attempt) = &mut self.attempt else { return };
        let is_blocked_by_draft =
            attempt.phase == TypingPhase::Preparing && cx.status.draft == Draft::Blocking;
        if in_dialog || !snapshot.is_at_prompt || is_blocked_by_draft {
            return self.withdraw(cx);
        }
        attempt.may_write = snapshot.is_on_input();
        if cx.out.has_come(attempt.since + LONG_PATIENCE, snapshot.now) {
            let cause = if snapshot.has_unread_input {
                "the agent reads nothing"
            } else {
                "its input box cannot be emptied"
            };
            return self.stop(Typing::Failed(cause.into()), cx);
        }
        if !snapshot.is_on_input() {
            return;
        }
        match attempt.phase {
            TypingPhase::Preparing => self.prepare(snapshot, cx),
            TypingPhase::Writing => {
                // The driver must first pass on all that came before.
                if !snapshot.has_queued_input {
                    self.write_piece(snapshot, cx);
                }
            }
            TypingPhase::Checking => {
                if let Err(cause) = self.check(snapshot, cx) {
                    self.stop(Typing::Failed(cause.into()), cx);
                }
            }
        }
    }

    /// Notices a submitted message that stays in the box, or comes back to it.
    fn watch_submitted(&mut self, snapshot: &Snapshot, cx: &mut TypingContext<'_>) {
        let is_shown = self.shows_pasted(snapshot);
        let Some(LastReply::Submitted { ticket, at, has_left, is_disturbed }) =
            &mut self.last_reply
        else {
            return;
        };
        match &snapshot.focus {
            Focus::Drawing | Focus::Unseen => return,
            Focus::Elsewhere => *is_disturbed |= snapshot.quiet >= QUIET,
            Focus::Input(_) => *has_left |= !is_shown,
        }
        if is_shown && snapshot.has_unread_input {
            cx.out.look_at(snapshot.now + ((snapshot.now - *at) / 4).max(QUIET));
        }
        if !is_shown || !snapshot.is_at_prompt || snapshot.has_unread_input {
            self.shown_since = None;
            return;
        }
        let returned = Returned { ticket: *ticket, disturbed: *is_disturbed };
        let was_ignored = !*has_left && !*is_disturbed;
        self.shown_since.get_or_insert(snapshot.now);
        if !self.back_at().is_some_and(|at| cx.out.has_come(at, snapshot.now)) {
            return;
        }
        self.last_reply = Some(LastReply::Withdrawn);
        // The user may have called it up from the history.
        if !cx.status.typed_alone {
            return;
        }
        cx.status.returned = Some(returned);
        if let Some((_, typing)) =
            cx.status.typed.as_mut().filter(|typed| typed.0 == returned.ticket && was_ignored)
        {
            *typing = Typing::Failed(
                "the key that should submit it did nothing; check the agent's key bindings".into(),
            );
        }
    }

    fn prepare(&mut self, snapshot: &Snapshot, cx: &mut TypingContext<'_>) {
        // The window is too small to type in, and the driver is about to enlarge it.
        if self.adapter.is_some() && snapshot.size != roomy(snapshot.size) {
            return;
        }
        if snapshot.input_box().is_some_and(|shown| !shown.text.is_empty()) {
            return cx.input.make_room(snapshot, self.leftover(snapshot), cx.out);
        }
        let Some(attempt) = &mut self.attempt else { return };
        if attempt.read_at(snapshot, cx.out).is_none() || cx.input.awaits_echo(snapshot, cx.out) {
            return;
        }
        cx.input.claim();
        cx.out.effect(CoreEffect::NoteHelpers);
        attempt.parts_written = 0;
        attempt.shown_before.clear();
        let last = std::mem::take(&mut self.pasted);
        self.interrupted = match self.last_reply {
            Some(LastReply::Submitted { ticket, is_disturbed: true, .. }) => Some((ticket, last)),
            _ => None,
        };
        self.last_reply = Some(LastReply::Withdrawn);
        self.shown_since = None;
        cx.status.typed_alone = true;
        self.start_part(snapshot, cx);
    }

    fn start_part(&mut self, snapshot: &Snapshot, cx: &mut TypingContext<'_>) {
        let Some(attempt) = &mut self.attempt else { return };
        let part = &attempt.parts[attempt.parts_written];
        attempt.pieces = match part {
            Part::Image { path, .. } => message::pieces(None, path),
            Part::Words(text) if self.adapter.is_some() || snapshot.takes_pastes => {
                message::pieces(self.adapter, text)
            }
            Part::Words(text) => [Piece { keys: text.clone(), is_open: false }].into(),
        };
        self.pasted.add(part.text());
        attempt.parts_written += 1;
        attempt.enter(TypingPhase::Writing, snapshot.now);
        self.write_piece(snapshot, cx);
    }

    fn write_piece(&mut self, snapshot: &Snapshot, cx: &mut TypingContext<'_>) {
        let Some(attempt) = &mut self.attempt else { return };
        if let Some(piece) = attempt.pieces.pop_front() {
            cx.out.send(piece.keys);
            attempt.is_mid_paste = piece.is_open;
            attempt.since = snapshot.now;
        }
        if attempt.pieces.is_empty() {
            attempt.enter(TypingPhase::Checking, snapshot.now);
            cx.out.look_at(snapshot.now + READ_CHECK);
            if attempt.submit_key.is_empty() {
                self.submit(snapshot.now, cx);
            }
        }
        self.send_between_pastes(&[], cx.out);
    }

    fn check(
        &mut self,
        snapshot: &Snapshot,
        cx: &mut TypingContext<'_>,
    ) -> Result<(), &'static str> {
        let is_shown = self.shows_pasted(snapshot);
        let Some(attempt) = &mut self.attempt else { return Ok(()) };
        let Some(read_at) = attempt.read_at(snapshot, cx.out) else { return Ok(()) };
        let Some(shown) = snapshot.input_box() else {
            if cx.out.has_come(read_at + ENTER_GAP, snapshot.now) {
                self.submit(snapshot.now, cx);
            }
            return Ok(());
        };
        let part = &mut attempt.parts[attempt.parts_written - 1];
        let is_blank = part.text().trim().is_empty();
        let has_changed = shown.text != attempt.shown_before;
        if let Part::Image { path, fallback } = part
            && is_shown
            && has_changed
            && message::ends_in(shown, path)
        {
            // It has stayed text, unless this is a late frame of the words before it.
            if !cx.out.has_come(read_at + SETTLED, snapshot.now) {
                return Ok(());
            }
            *part = Part::Words(std::mem::take(fallback));
            attempt.parts.retain(|part| !part.text().is_empty());
            attempt.start_over(snapshot.now, cx.out);
            return Ok(());
        }
        if is_shown && has_changed || is_blank && (is_shown || shown.text.is_empty()) {
            attempt.shown_before.clone_from(&shown.text);
            if attempt.parts_written < attempt.parts.len() {
                self.start_part(snapshot, cx);
            } else {
                self.submit(snapshot.now, cx);
            }
            return Ok(());
        }
        if let Some((ticket, _)) =
            self.interrupted.take_if(|(_, earlier)| self.pasted.is_shown_with(earlier, shown))
        {
            cx.status.returned = Some(Returned { ticket, disturbed: true });
        }
        // A long paste that is still being drawn keeps the screen busy.
        let patience = if has_changed { MISMATCH_PATIENCE } else { PATIENCE };
        let last_sign =
            if has_changed { read_at.max(snapshot.now - snapshot.quiet) } else { read_at };
        if !cx.out.has_come(last_sign + patience, snapshot.now) {
            return Ok(());
        }
        attempt.mismatches += 1;
        if attempt.mismatches >= MAX_MISMATCHES {
            return Err("its input box does not show what is pasted there");
        }
        attempt.start_over(snapshot.now, cx.out);
        Ok(())
    }

    fn submit(&mut self, now: Instant, cx: &mut TypingContext<'_>) {
        let Some(Attempt { ticket, is_raw, submit_key, .. }) = self.attempt.take() else { return };
        cx.out.send(submit_key);
        cx.out.look_at(now + QUIET);
        cx.input.note_submitted();
        if is_raw {
            cx.input.note_choice(now);
        }
        self.last_reply =
            Some(LastReply::Submitted { ticket, at: now, has_left: false, is_disturbed: false });
        self.has_just_submitted = true;
        cx.status.typed = Some((ticket, Typing::Submitted));
    }

    /// Gives up the reply that is being typed, which has not been submitted.
    pub(super) fn withdraw(&mut self, cx: &mut TypingContext<'_>) {
        let is_stranded = self.has_the_box() && self.adapter.is_none();
        self.stop(if is_stranded { Typing::Abandoned } else { Typing::Withdrawn }, cx);
    }

    fn stop(&mut self, typing: Typing, cx: &mut TypingContext<'_>) {
        if self.has_the_box() && self.adapter.is_none() {
            cx.input.note_abandoned();
        }
        let Some(attempt) = self.attempt.take() else { return };
        if attempt.is_mid_paste {
            cx.out.send(PASTE_END);
        }
        self.send_between_pastes(&[], cx.out);
        cx.status.typed = Some((attempt.ticket, typing));
    }
}
