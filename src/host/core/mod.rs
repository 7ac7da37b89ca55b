//! What is on a worker's screen, whether typing is safe, and what to type next. It does no I/O.
//!
//! A driver gives it the worker's output, the supervisor's orders and the user's keys, and calls
//! [`Core::tick`] at [`Core::deadline`]. After each call it writes [`Core::take_keys`] to the
//! worker and carries out [`Core::take_effects`]. Whenever the worker has taken all that was
//! written and [`Core::has_more_to_type`], it passes on the newest output and ticks. It keeps the
//! worker's terminal at the size that [`Core::window`] asks for.
//!
//! Each part looks at one [`Snapshot`] and acts on what that proves, never on what it fails to show.

mod answer;
mod command;
mod dialog;
mod input;
mod message;
mod outputs;
mod reports;
mod snapshot;
mod trim;
mod typing;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crossterm::event::KeyCode;

use self::command::{CommandWatch, PromptKind};
use self::dialog::{Dialogs, ESCAPE};
use self::input::InputState;
use self::outputs::Outputs;
use self::reports::Reports;
use self::snapshot::{Focus, QUIET, SETTLED, Snapshot, roomy};
use self::typing::{ReplyOrder, ReplyTyper, TypingContext};
use crate::agents::{self, Adapter};
use crate::config::Key;
use crate::job::{Activity, Draft, Kind, Order, Size, Status};
use crate::sys::LineMode;
use crate::sys::process::TerminalWait;
use crate::terminal::keys::{Mouse, TerminalInput};
use crate::terminal::{Output, PASTE, Profile, Reported, SYNC, Terminal, TerminalEvent, reading};

/// How often the status changes while a worker keeps printing, so that its transcript is read.
pub(super) const HEARTBEAT: Duration = Duration::from_millis(400);

/// A frame that has been open for this long is not going to be closed.
const FRAME_PATIENCE: Duration = Duration::from_secs(1);

/// When the supervisor is prompted to offer a refused reply again, if nothing else has changed.
const OFFER_AGAIN: Duration = Duration::from_secs(2);

/// A second Esc sooner than this would open the agents' rewind menus.
const ESCAPE_AGAIN: Duration = Duration::from_secs(1);

/// An error is the sentence that tells the user why an order was not carried out.
type OrderResult = Result<(), &'static str>;

/// What the core may ask of the machine. Asking changes nothing.
pub trait System {
    /// How the worker's terminal treats typed bytes at present.
    fn line_mode(&self) -> LineMode;
    /// Whether keys wait for room in the worker's terminal.
    fn has_queued_input(&self) -> bool;
    /// Whether the worker has yet to read something that was written to it.
    fn has_unread_input(&self) -> bool;
    /// How the foreground processes wait for the terminal.
    fn terminal_wait(&self) -> TerminalWait;
    /// See [`Adapter::submit_key`].
    fn submit_key(&self) -> Result<String, String>;
    /// The file that an absolute or `~/` path names, if there is one.
    fn file_at(&self, path: &str) -> Option<PathBuf>;
}

/// What comes with each call to the core: the time, and the machine to ask.
#[derive(Clone, Copy)]
pub struct CallContext<'a> {
    /// The core reads no clock, so that a test can run it on a virtual one.
    pub now: Instant,
    /// The same in seconds since 1970, which resume reports are dated in.
    pub seconds: i64,
    /// The worker's terminal and processes.
    pub system: &'a dyn System,
}

/// Something that the core needs its driver to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CoreEffect {
    /// The screen has come to rest, and is worth keeping.
    SaveScreen,
    /// No turn is running, so the processes that are there now are not a turn's work.
    NoteHelpers,
    /// A turn has ended, and may have left something running.
    FindWork,
    /// The picture was lost, so the worker must draw it again.
    AskForRepaint,
    /// The worker is to be ended. The driver then calls [`Core::note_ending`].
    EndWorker,
}

/// What a core starts from.
pub struct Setup {
    /// Decides which adapter, if any, reads the screen.
    pub kind: Kind,
    /// The worker's process, whose resume reports are trusted.
    pub pid: u32,
    /// The size that the worker's terminal starts with.
    pub size: Size,
    /// What the worker's queries about the user's terminal are answered from.
    pub profile: Profile,
    /// What the worker signs its resume reports with.
    pub token: String,
    /// Whether the worker is known to send status reports, so that silence means a dialog.
    pub expects_reports: bool,
    /// What the user is told to change if it sends none.
    pub advice_if_silent: Option<String>,
}

/// A host's decisions about one worker. The module's documentation says how to drive it.
pub struct Core {
    /// The model of the worker's screen, which the driver also paints terminals from.
    pub terminal: Terminal,
    adapter: Option<&'static dyn Adapter>,
    status: Status,
    out: Outputs,
    reports: Reports,
    dialogs: Dialogs,
    input: InputState,
    typer: ReplyTyper,
    command: CommandWatch,
    /// Whether the worker has printed nothing since its window changed.
    awaits_redraw: bool,
    shows_rewind: bool,
    /// Whether nothing has been printed since the screen was last considered for saving.
    is_saved: bool,
}

impl Core {
    /// The core for a worker that has just started, and has printed nothing.
    pub fn new(setup: Setup, now: Instant) -> Self {
        let Setup { kind, pid, size, profile, token, expects_reports, advice_if_silent } = setup;
        let adapter = agents::adapter(&kind);
        Self {
            terminal: Terminal::new(size, profile),
            adapter,
            status: Status { pid, ..Status::default() },
            out: Outputs::new(now),
            reports: Reports::new(adapter, pid, token, expects_reports, now),
            dialogs: Dialogs::new(adapter, pid, advice_if_silent),
            input: InputState::new(adapter),
            typer: ReplyTyper::new(adapter),
            command: CommandWatch::new(kind == Kind::Command),
            awaits_redraw: false,
            shows_rewind: false,
            is_saved: true,
        }
    }

    /// The bytes that are due to the worker.
    pub fn take_keys(&mut self) -> Vec<u8> {
        self.out.take_keys()
    }

    /// What the driver must do, in order. Each effect is returned once.
    pub fn take_effects(&mut self) -> Vec<CoreEffect> {
        self.out.take_effects()
    }

    /// When [`Self::tick`] is next due. An idle worker has no deadline.
    pub fn deadline(&self) -> Option<Instant> {
        self.out.deadline()
    }

    /// Whether a long reply has pieces left, which wait for the worker to take the last.
    pub fn has_more_to_type(&self) -> bool {
        self.typer.has_more_to_write()
    }

    /// All that the supervisor is told of the worker.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Whether the worker is judged as a command is: it neither reports nor is expected to, or its
    /// report of a rest is not believed yet.
    pub(super) fn is_command(&self) -> bool {
        self.reports.are_absent() || self.doubts_rest()
    }

    /// A command that says it is done may go on, and fail. It rests only if it waits for a reply,
    /// or can be resumed.
    fn doubts_rest(&self) -> bool {
        self.command.doubts_reports()
            && self.reports.rest().is_some()
            && self.status.resume.is_none()
    }

    /// Accepts a command's report that it is done, as when it has then exited with success.
    pub(super) fn believe_report(&mut self, at: CallContext<'_>) {
        if self.doubts_rest() {
            self.command.believe_reports();
            self.follow_agent(at);
        }
    }

    fn has_reported(&self) -> bool {
        self.reports.state().is_some()
    }

    /// Whether the screen shows something that is worth attaching to.
    pub(super) fn has_picture(&mut self) -> bool {
        // What an agent prints before it has begun is more likely an error than a picture.
        let has_begun =
            self.terminal.screen.modes.alternate || self.has_reported() || self.is_command();
        let screen = &mut self.terminal.screen;
        has_begun && !screen.modes.is_set(SYNC) && !screen.picture().is_empty()
    }

    /// Whether the worker has ever been at its prompt.
    pub(super) fn has_rested(&self) -> bool {
        self.reports.has_rested()
    }

    /// Takes what only the driver knows: who is attached, and what a turn has left running.
    pub fn note_surroundings(&mut self, attached: bool, work: Option<&str>, now: Instant) {
        if std::mem::replace(&mut self.status.attached, attached) != attached {
            self.out.look_soon(now);
            // Until that look, a draft that could not be set aside under the user's eyes must not
            // count as holding a reply back.
            let can_stash = self.adapter.is_some_and(|a| a.info().editor.stash_key.is_some());
            if !attached && can_stash && self.status.draft == Draft::Blocking {
                self.status.draft = Draft::Stashable;
            }
        }
        self.status.size = Some(self.terminal.screen.size());
        let work = self.reports.child().or(work);
        if self.status.background.as_deref() != work {
            self.status.background = work.map(String::from);
        }
    }

    /// The size that the worker should have in place of this one. An agent's screen must be readable
    /// while nobody looks at it, and while a reply is typed.
    pub fn window(&self, offered: Size) -> Size {
        let offered = self.dialogs.window().filter(|_| !self.status.attached).unwrap_or(offered);
        let needs_room = !self.status.attached || self.typer.is_typing();
        if self.adapter.is_some() && needs_room { roomy(offered) } else { offered }
    }

    /// Notes the worker's new size. An agent's screen is not trusted until it is drawn again.
    pub fn resize(&mut self, size: Size, now: Instant) {
        self.terminal.screen.resize(size);
        if self.adapter.is_some() {
            self.awaits_redraw = true;
            self.out.look_soon(now);
        }
    }

    /// A new supervisor counts its orders from zero, and knows of no answer under way.
    pub fn note_new_supervisor(&mut self) {
        self.dialogs.disown_answer();
        self.status.handled = 0;
    }

    /// From here on nothing is typed.
    pub fn note_ending(&mut self) {
        self.status.ending = true;
        self.withdraw_reply();
    }

    fn withdraw_reply(&mut self) {
        let Self { typer, status, input, out, .. } = self;
        typer.withdraw(&mut TypingContext { status, input, out });
    }

    /// A dialog has gone when its worker has.
    pub fn note_exit(&mut self) {
        if let Some(result) = self.dialogs.close() {
            self.finish_order(result);
        }
    }

    /// Takes the worker's output, and returns what attached terminals should get of it.
    pub fn output(&mut self, bytes: &[u8], at: CallContext<'_>) -> Output {
        let mut output = self.terminal.feed(bytes);
        self.typer.send_between_pastes(&output.answers, &mut self.out);
        let title = self.terminal.screen.title();
        let mut has_news = false;
        for event in std::mem::take(&mut output.events) {
            match event {
                TerminalEvent::Report(report) => {
                    self.reports.take(report, title, &mut self.out);
                    if self.reports.rest().is_none() {
                        self.command.note_work();
                    }
                    // A state can come and go within one read, and must not be missed.
                    self.dialogs.note_report(&self.reports, at.now);
                    self.typer.note_report(&self.reports);
                    self.status.rewound &= !self.reports.is_running_turn();
                }
                TerminalEvent::Resume(body) => {
                    self.reports.take_resume(&body, at.seconds, &mut self.status)
                }
                TerminalEvent::Rebuilt => self.out.effect(CoreEffect::AskForRepaint),
            }
            has_news = true;
        }
        has_news |= self.reports.take_title(title, &mut self.out);
        let id = title.and_then(|title| self.adapter?.id_in_title(title));
        if self.status.title.as_deref() != id {
            self.status.title = id.map(String::from);
        }
        self.is_saved = false;
        self.awaits_redraw = false;
        self.out.look_soon(at.now);
        if !self.status.activity.is_rest() || self.status.attached {
            self.out.heartbeat_by(at.now + HEARTBEAT);
        }
        let awaits_screen = self.typer.is_typing()
            || self.dialogs.is_answering()
            || self.reports.rest().is_some() && !self.status.activity.is_rest();
        if (has_news || awaits_screen) && !self.is_command() {
            self.follow_agent(at);
        }
        output
    }

    /// Does whatever has become due. Calling it early does no harm.
    pub fn tick(&mut self, at: CallContext<'_>) {
        if self.out.take_heartbeat(at.now) {
            self.status.heartbeat = self.status.heartbeat.wrapping_add(1);
            if self.is_command() {
                self.status.message = reading::last_line(&self.terminal.screen.rows(), false);
            }
        }
        if self.out.take_look(at.now) || self.has_more_to_type() {
            self.look(at);
        }
    }

    /// Reads the screen, ever less often while it stays the same, and then no more.
    fn look(&mut self, at: CallContext<'_>) {
        self.terminal.screen.flush();
        let quiet = self.out.quiet(at.now);
        if self.doubts_rest() && command::takes_input(&mut self.terminal.screen, at.system) {
            self.command.believe_reports();
        }
        if self.is_command() {
            let Self { command, terminal, status, input, out, .. } = self;
            command.follow(&mut terminal.screen, at, &mut TypingContext { status, input, out });
        } else {
            self.follow_agent(at);
        }
        if quiet < SETTLED {
            self.out.look_at(at.now + quiet.max(QUIET));
        } else if !std::mem::replace(&mut self.is_saved, true)
            && (self.is_command() || self.status.activity.is_rest())
        {
            self.out.effect(CoreEffect::SaveScreen);
        }
    }

    fn snapshot(&mut self, at: CallContext<'_>) -> Snapshot {
        let screen = &mut self.terminal.screen;
        let quiet = self.out.quiet(at.now);
        let is_drawing = screen.modes.is_set(SYNC) || self.awaits_redraw;
        let mut focus = if is_drawing && quiet < FRAME_PATIENCE {
            Focus::Drawing
        } else if let Some(adapter) = self.adapter {
            adapter.input_box(screen).map_or(Focus::Elsewhere, Focus::Input)
        } else if reading::ends_in_menu(&screen.rows()) {
            Focus::Elsewhere
        } else {
            Focus::Unseen
        };
        // With colours off, only its place tells a placeholder from text that nobody has typed.
        if let Focus::Input(shown) = &mut focus
            && shown.starts_at_cursor
            && !self.input.may_hold_users_text()
        {
            shown.text.clear();
        }
        Snapshot {
            now: at.now,
            quiet,
            focus,
            is_at_prompt: self.reports.is_at_prompt() && !self.status.ending,
            has_queued_input: self.out.has_keys() || at.system.has_queued_input(),
            has_unread_input: self.out.has_keys() || at.system.has_unread_input(),
            is_attached: self.status.attached,
            takes_pastes: screen.modes.is_set(PASTE),
            size: screen.size(),
        }
    }

    /// A sign of a rewind counts as it appears: it can still be in sight when the next turn is over.
    fn notice_rewind(&mut self, snapshot: &Snapshot) {
        if let Some(adapter) = self.adapter.filter(|_| snapshot.focus != Focus::Drawing) {
            let shows = adapter.shows_rewind(&mut self.terminal.screen, snapshot.input_box());
            let is_new = !std::mem::replace(&mut self.shows_rewind, shows) && shows;
            self.status.rewound |= is_new && snapshot.is_at_prompt;
        }
    }

    /// Brings every part up to date with the screen and the reports, and lets each take its next step.
    fn follow_agent(&mut self, at: CallContext<'_>) {
        let snapshot = self.snapshot(at);
        self.notice_rewind(&snapshot);
        let Self { terminal, reports, dialogs, input, typer, status, out, .. } = self;
        if snapshot.focus == Focus::Drawing {
            out.look_at(at.now + QUIET);
        }
        reports.notice_silence(&snapshot, &mut terminal.screen, out);
        reports.confirm_new_conversation(&snapshot, input.was_used() || typer.was_used(), status);
        let result = dialogs.follow(&snapshot, reports, &mut terminal.screen, input, out);
        if dialogs.needs_keyboard() {
            input.make_room(&snapshot, typer.leftover(&snapshot), out);
        }
        reports.publish(&snapshot, dialogs.shown(), status);
        status.unsupported = dialogs.is_unsupported();
        if let Focus::Input(shown) = &snapshot.focus {
            status.mode = shown.mode.map(String::from).or(status.mode.take());
            status.shown_refusal = self
                .adapter
                .and_then(|adapter| adapter.refusal_on_screen(&mut terminal.screen, shown));
        }
        status.draft = input.draft(&snapshot, typer.leftover(&snapshot)).unwrap_or(status.draft);
        typer.follow(&snapshot, dialogs.is_open(), &mut TypingContext { status, input, out });
        if typer.take_submitted() {
            reports.note_submitted();
        }
        let wants_box = typer.is_typing() || dialogs.is_answering();
        input.follow(&snapshot, typer.leftover(&snapshot), wants_box, out);
        if let Some(result) = result {
            self.finish_order(result);
        }
        self.release_held_input(at.now);
    }

    /// Carries out an order, if what the worker has just shown allows it. The driver must first
    /// pass on all of the worker's output so far.
    pub fn obey(&mut self, order: Order, at: CallContext<'_>) {
        self.look_at_agent(at);
        let is_awaited =
            matches!(order, Order::TypeSecret(_) | Order::Answer { .. } | Order::DiscardDraft);
        let is_answer = matches!(order, Order::Answer { .. });
        let result = self.start_order(order, at);
        if !is_awaited {
            self.status.handled += 1;
        } else if !is_answer || result.is_err() {
            // An answer that has begun is finished later, when its dialog has been seen to go.
            self.finish_order(result);
        }
        self.look_at_agent(at);
    }

    fn start_order(&mut self, order: Order, at: CallContext<'_>) -> OrderResult {
        if self.status.ending && order != Order::End {
            return Err("the session is ending");
        }
        match order {
            Order::End => {
                self.out.effect(CoreEffect::EndWorker);
                Ok(())
            }
            Order::Type { ticket, text, raw, force } => {
                self.type_reply(ReplyOrder { ticket, text: &text, raw, force }, at)
            }
            Order::TypeSecret(text) => self.type_secret(&text, at),
            Order::Answer { dialog, option, filling } => {
                self.dialogs.answer(&dialog, option, filling, at.now)
            }
            Order::Interrupt => {
                self.interrupt(at);
                Ok(())
            }
            Order::DiscardDraft => self.discard_draft(at.now),
            Order::Reap => self.reap(at),
        }
    }

    /// Finishes an order whose result a user is waiting to hear.
    fn finish_order(&mut self, result: OrderResult) {
        self.status.handled += 1;
        self.status.refusal = result.err().map(String::from);
    }

    fn look_at_agent(&mut self, at: CallContext<'_>) {
        if !self.is_command() {
            self.follow_agent(at);
        }
    }

    fn type_reply(&mut self, reply: ReplyOrder<'_>, at: CallContext<'_>) -> OrderResult {
        if self.status.typed.as_ref().is_some_and(|(last, _)| *last == reply.ticket) {
            return Ok(());
        }
        if self.is_command() {
            let Self { command, terminal, status, input, out, .. } = self;
            let cx = &mut TypingContext { status, input, out };
            return command.type_reply(reply, &mut terminal.screen, at, cx);
        }
        let snapshot = self.snapshot(at);
        let is_free = !self.dialogs.is_open() && !self.typer.is_typing();
        if !snapshot.is_at_prompt || !is_free || self.status.draft == Draft::Blocking {
            self.out.heartbeat_by(at.now + OFFER_AGAIN);
            return Err("it is not at an empty prompt");
        }
        self.status.typed = Some((reply.ticket, self.typer.begin(reply, at, &snapshot)));
        Ok(())
    }

    fn type_secret(&mut self, text: &str, at: CallContext<'_>) -> OrderResult {
        let is_command = self.is_command();
        let Self { terminal, status, input, out, .. } = self;
        let cx = &mut TypingContext { status, input, out };
        if is_command && command::probe(&mut terminal.screen, at, cx) == Some(PromptKind::Secret) {
            command::type_line(text, at, cx);
            Ok(())
        } else {
            Err("it no longer asks for a password; nothing was typed")
        }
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
        self.out.look_soon(now);
        Ok(())
    }

    fn reap(&mut self, at: CallContext<'_>) -> OrderResult {
        let snapshot = self.snapshot(at);
        let status = &self.status;
        let is_idle = snapshot.is_at_prompt && snapshot.is_on_input() && !self.typer.is_typing();
        let would_lose = status.draft != Draft::None || status.rewound;
        if !is_idle || status.attached || status.background.is_some() || would_lose {
            return Err("it is in use");
        }
        self.out.effect(CoreEffect::EndWorker);
        Ok(())
    }

    /// When the user last pressed a key, or roost did for them.
    pub(super) fn last_key(&self) -> Option<Instant> {
        self.input.last_key()
    }

    /// Takes text that was typed before the terminal reached the worker.
    pub(super) fn type_early(&mut self, text: &str, at: CallContext<'_>) {
        self.input.add_early(text);
        if self.is_command() {
            self.input.send_early(self.terminal.screen.modes.is_set(PASTE), at.now, &mut self.out);
        }
        self.look_at_agent(at);
    }

    /// Passes the user's input to the worker, and keeps track of what it may have left there.
    pub fn user_input(&mut self, input: TerminalInput, raw: &[u8], now: Instant) {
        if self.typer.has_the_box() {
            return self.typer.hold_input(input, raw);
        }
        let is_starting = !self.has_rested() && !self.has_reported();
        match input {
            // An agent that leads its session cannot be suspended. It would only stop reading keys.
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
            TerminalInput::Mouse { kind: Mouse::Click, .. } => self.input.note_click(),
            _ => {}
        }
        if matches!(input, TerminalInput::Key(_) | TerminalInput::Pasted) {
            self.input.note_user_input(input, raw.len(), self.dialogs.is_open(), now);
            self.status.typed_alone = false;
            self.out.look_soon(now);
        }
        self.out.send(raw);
    }

    fn release_held_input(&mut self, now: Instant) {
        for (input, raw) in self.typer.release_input() {
            self.user_input(input, &raw, now);
        }
    }
}
