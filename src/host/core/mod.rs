//! What is on a worker's screen, whether typing is safe, and what to type next. It does no I/O.
//!
//! A driver gives it the worker's output, the supervisor's orders and the user's keys, and calls
//! [`Core::tick`] at [`Core::deadline`]. After each call it writes [`Core::take_keys`] to the
//! worker and carries out [`Core::take_effects`]. Whenever the worker has taken all that was
//! written and [`Core::has_more_to_type`], it passes on the newest output and ticks. It keeps the
//! worker's terminal at the size that [`Core::window`] asks for.
//!
//! Each part looks at one [`Snapshot`] and acts on what that proves, never on what it fails to show.

mod command;
mod dialog;
mod input;
mod message;
mod orders;
mod reports;
mod snapshot;
mod trim;
mod typing;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use self::command::CommandWatch;
use self::dialog::Dialogs;
use self::input::InputState;
use self::reports::Reports;
use self::snapshot::{Focus, Outputs, QUIET, SETTLED, Snapshot, roomy};
use self::typing::{ReplyTyper, TypingContext};
use crate::agents::{self, Adapter};
use crate::job::{Activity, Draft, Kind, Size, Status};
use crate::sys::LineMode;
use crate::sys::process::TerminalWait;
use crate::terminal::keys::TerminalInput;
use crate::terminal::{Output, PASTE, Profile, SYNC, Terminal, TerminalEvent, reading};

/// How often a worker that keeps printing makes news.
pub const HEARTBEAT: Duration = Duration::from_millis(400);

/// A frame that has been open for this long is not going to be closed.
const FRAME_PATIENCE: Duration = Duration::from_secs(1);

/// What the core may ask of the machine. Asking changes nothing.
pub trait System {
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

/// The moment of a call.
#[derive(Clone, Copy)]
pub struct CallContext<'a> {
    pub now: Instant,
    /// The same in seconds since 1970, which resume reports are dated in.
    pub seconds: i64,
    pub system: &'a dyn System,
}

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
    EndWorker,
}

/// What a core starts from.
pub struct Setup {
    pub kind: Kind,
    pub pid: u32,
    pub size: Size,
    pub profile: Profile,
    /// What the worker signs its resume reports with.
    pub token: String,
    /// Whether the worker is known to send status reports, so that silence means a dialog.
    pub expects_reports: bool,
}

pub struct Core {
    pub terminal: Terminal,
    adapter: Option<&'static dyn Adapter>,
    status: Status,
    out: Outputs,
    reports: Reports,
    dialogs: Dialogs,
    input: InputState,
    typer: ReplyTyper,
    command: CommandWatch,
    /// The user's input that waits while a reply is in the box.
    held_input: Vec<(TerminalInput, Vec<u8>)>,
    last_output: Instant,
    /// Whether the worker has printed nothing since its window changed.
    awaits_redraw: bool,
    shows_rewind: bool,
    is_saved: bool,
    heartbeat_at: Option<Instant>,
}

impl Core {
    pub fn new(setup: Setup, now: Instant) -> Self {
        let Setup { kind, pid, size, profile, token, expects_reports } = setup;
        let (adapter, mut out) = (agents::adapter(&kind), Outputs::default());
        out.look_at(now + QUIET);
        Self {
            terminal: Terminal::new(size, profile),
            adapter,
            status: Status { pid, ..Status::default() },
            out,
            reports: Reports::new(adapter, pid, token, expects_reports, now),
            dialogs: Dialogs::new(adapter, pid),
            input: InputState::new(adapter),
            typer: ReplyTyper::new(adapter),
            command: CommandWatch::new(kind == Kind::Command),
            held_input: Vec::new(),
            last_output: now,
            awaits_redraw: false,
            shows_rewind: false,
            is_saved: true,
            heartbeat_at: None,
        }
    }

    /// The bytes that are due to the worker.
    pub fn take_keys(&mut self) -> Vec<u8> {
        self.out.take_keys()
    }

    pub fn take_effects(&mut self) -> Vec<CoreEffect> {
        self.out.take_effects()
    }

    /// When [`Self::tick`] is next due. An idle worker has no deadline.
    pub fn deadline(&self) -> Option<Instant> {
        self.out.next_look().into_iter().chain(self.heartbeat_at).min()
    }

    pub fn has_more_to_type(&self) -> bool {
        self.typer.has_more_to_write()
    }

    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Whether the worker is judged as a command is: it neither reports nor is expected to, or its
    /// report of a rest is not believed yet.
    pub fn is_command(&self) -> bool {
        self.reports.are_absent() || self.doubts_rest()
    }

    /// A command that says it is done may go on, and fail. It rests only if it waits for a reply,
    /// or can be resumed.
    fn doubts_rest(&self) -> bool {
        self.command.doubts_reports()
            && self.reports.rest().is_some()
            && self.status.resume.is_none()
    }

    /// Takes a command at its last word.
    pub fn believe_report(&mut self, at: CallContext<'_>) {
        if self.doubts_rest() {
            self.command.believe_reports();
            self.follow_agent(at);
        }
    }

    pub fn has_reported(&self) -> bool {
        self.reports.state().is_some()
    }

    /// Whether the screen shows something that is worth attaching to.
    pub fn has_picture(&mut self) -> bool {
        // What an agent prints before it has begun is more likely an error than a picture.
        let has_begun =
            self.terminal.screen.modes.alternate || self.has_reported() || self.is_command();
        let screen = &mut self.terminal.screen;
        has_begun && !screen.modes.is_set(SYNC) && !screen.picture().is_empty()
    }

    /// Whether the worker has ever been at its prompt.
    pub fn has_rested(&self) -> bool {
        self.reports.has_rested()
    }

    /// Takes what only the driver knows: who is attached, and what a turn has left running.
    pub fn note_surroundings(&mut self, attached: bool, work: Option<&str>, now: Instant) {
        if std::mem::replace(&mut self.status.attached, attached) != attached {
            self.look_soon(now);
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
        let needs_room = !self.status.attached || self.typer.is_typing();
        if self.adapter.is_some() && needs_room { roomy(offered) } else { offered }
    }

    pub fn resize(&mut self, size: Size, now: Instant) {
        self.terminal.screen.resize(size);
        if self.adapter.is_some() {
            self.awaits_redraw = true;
            self.look_soon(now);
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
        let (title, events) = (self.terminal.screen.title(), std::mem::take(&mut output.events));
        let mut has_news = false;
        for event in events {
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
        self.look_soon(at.now);
        if !self.status.activity.is_rest() || self.status.attached {
            self.heartbeat_within(HEARTBEAT, at.now);
        }
        let awaits_screen = self.typer.is_typing()
            || self.dialogs.is_answering()
            || self.reports.rest().is_some() && !self.status.activity.is_rest();
        if (has_news || awaits_screen) && !self.is_command() {
            self.follow_agent(at);
        }
        output
    }

    pub fn tick(&mut self, at: CallContext<'_>) {
        if self.heartbeat_at.take_if(|due| *due <= at.now).is_some() {
            self.status.heartbeat = self.status.heartbeat.wrapping_add(1);
            if self.is_command() {
                self.status.message = reading::last_line(&self.terminal.screen.rows(), false);
            }
        }
        if self.out.take_look(at.now) || self.has_more_to_type() {
            self.look(at);
        }
    }

    /// Has the screen read once what has just happened has had time to show.
    fn look_soon(&mut self, now: Instant) {
        self.last_output = now;
        self.out.look_at(now + QUIET);
    }

    fn heartbeat_within(&mut self, delay: Duration, now: Instant) {
        self.heartbeat_at = Some(self.heartbeat_at.map_or(now + delay, |due| due.min(now + delay)));
    }

    /// Reads the screen, ever less often while it stays the same, and then no more.
    fn look(&mut self, at: CallContext<'_>) {
        self.terminal.screen.flush();
        let quiet = at.now - self.last_output;
        if self.doubts_rest() && command::takes_input(&mut self.terminal.screen, at.system) {
            self.command.believe_reports();
        }
        if self.is_command() {
            self.follow_command(quiet, at);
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

    fn follow_command(&mut self, quiet: Duration, at: CallContext<'_>) {
        if quiet < QUIET {
            // An echo of the user's own keys does not end a prompt.
            if !self.status.attached {
                self.status.activity = Activity::Silent;
            }
            return;
        }
        let reads = self.probe(at).is_some();
        if reads && self.command.take_waiting_reply() {
            self.heartbeat_within(Duration::ZERO, at.now);
        }
        if let Some(delay) =
            self.command.next_look(&mut self.terminal.screen, quiet).filter(|_| !reads)
        {
            self.out.look_at(at.now + delay);
        }
    }

    /// Asks the system whether a command waits for a line, and if so whether that is a secret.
    fn probe(&mut self, at: CallContext<'_>) -> Option<bool> {
        let prompt = command::prompt(&mut self.terminal.screen, at.system);
        let secret = prompt.as_ref().map(|prompt| prompt.is_secret);
        let typed_into = |old: &str, new: &str| self.input.has_typed() && new.starts_with(old);
        match (
            prompt.filter(|prompt| prompt.is_secret || !prompt.text.is_empty()),
            &self.status.activity,
        ) {
            (None, _) => self.status.activity = Activity::Silent,
            (Some(new), Activity::Prompting { prompt: old, .. }) if typed_into(old, &new.text) => {}
            (Some(new), _) => {
                self.input.forget_typed();
                self.status.activity =
                    Activity::Prompting { prompt: new.text, secret: new.is_secret };
            }
        }
        let is_prompting = matches!(self.status.activity, Activity::Prompting { .. });
        self.status.draft =
            if is_prompting && self.input.has_typed() { Draft::Blocking } else { Draft::None };
        secret
    }

    fn snapshot(&mut self, at: CallContext<'_>) -> Snapshot {
        let (screen, quiet) = (&mut self.terminal.screen, at.now - self.last_output);
        let is_drawing = screen.modes.is_set(SYNC) || self.awaits_redraw;
        let mut focus = match self.adapter {
            _ if is_drawing && quiet < FRAME_PATIENCE => Focus::Drawing,
            Some(adapter) => adapter.input_box(screen).map_or(Focus::Elsewhere, Focus::Input),
            None if reading::ends_in_menu(&screen.rows()) => Focus::Elsewhere,
            None => Focus::Unseen,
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
}
