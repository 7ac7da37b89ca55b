//! Runs the view: feeds it events, carries out its effects, and puts its frames on the terminal.

use std::io::{self, BufWriter, Stdout, Write};

use color_eyre::eyre::{Result, bail};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::{Position, Rect};
use ratatui::{Terminal, TerminalOptions, Viewport};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::AbortHandle;

use super::app::{App, Startup};
use super::background::{Background, Lane, response};
use super::event::{RequestKind, ViewEffect, ViewEvent, Visit};
use super::notify;
use super::saved::SavedState;
use super::theme::Theme;
use super::visit::Visitor;
use crate::client::Done;
use crate::client::attach::{AttachOutcome, Attachment, Notice};
use crate::client::console::{self, Console, ConsoleEvent};
use crate::client::dispatch::{Caller, agent_commands, default_agent};
use crate::config::{KeyAction, Notify, Paths, Settings};
use crate::job::{JobId, Row, Size, text};
use crate::lifecycle::{JobAction, Now};
use crate::protocol::client::{Request, RequestKey};
use crate::protocol::failure;
use crate::terminal::{CURSOR, Modes, PASTE};
use crate::{agents, sys, worktree};

/// How many events one frame may take in, so that a burst of them starves no key.
const BATCH: usize = 8;

/// The terminal as ratatui draws on it, which remembers the last frame.
struct Canvas {
    size: Size,
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
}

impl Canvas {
    fn new(size: Size) -> io::Result<Self> {
        let backend = CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stdout()));
        let viewport = Viewport::Fixed(Rect::new(0, 0, size.cols, size.rows));
        Ok(Self { size, terminal: Terminal::with_options(backend, TerminalOptions { viewport })? })
    }

    /// Sends what has been drawn in one write, so that the cursor is never seen on its way.
    fn send(&mut self, before: &str, cursor: Option<Position>) -> io::Result<()> {
        self.terminal.backend_mut().write_all(before.as_bytes())?;
        self.terminal.flush()?;
        self.terminal.swap_buffers();
        if let Some(Position { x, y }) = cursor {
            crossterm::queue!(self.terminal.backend_mut(), crossterm::cursor::MoveTo(x, y))?;
        }
        self.terminal.backend_mut().flush()
    }
}

/// The task that sends the view a job's screen.
struct ScreenWatch {
    job: JobId,
    /// A watch ends with its host, so a new host needs a new watch.
    host_pid: Option<u32>,
    task: AbortHandle,
}

/// Shows the view until the user quits.
pub(crate) fn run(paths: Paths) -> Result<()> {
    if sys::Tty::current().is_none() {
        bail!("the view needs a terminal; `roost list` prints the jobs");
    }
    let (sender, mut events) = unbounded_channel();
    let mut background = Background::start(&paths, Caller::current(), sender);
    let result = sys::block_on(async {
        let mut console = Console::open(&paths, "the view")?;
        let result =
            Driver::new(&paths, &mut background, &console)?.run(&mut console, &mut events).await;
        console.await_profile().await;
        result
    })?;
    sys::stop_catching_signals();
    background.finish();
    let unshown = report_last_responses(&mut events);
    result.and(unshown)
}

/// Tells the user what came of the requests that ended after the view had closed.
fn report_last_responses(events: &mut UnboundedReceiver<ViewEvent>) -> Result<()> {
    let mut failures = Vec::new();
    while let Ok(event) = events.try_recv() {
        let ViewEvent::Response { to, result } = event else { continue };
        match (to, result) {
            (RequestKind::Dispatch { text } | RequestKind::Reply { text, .. }, Err(why)) => {
                failures.push(format!("not sent: {why}: {text}"))
            }
            (RequestKind::Remove { name, .. }, Err(why)) => {
                failures.push(format!("{name} was not removed: {why}"))
            }
            // The remark says where a conversation or a worktree stays.
            (RequestKind::Remove { name, .. }, Ok(done)) if !done.remark.is_empty() => {
                let _ = writeln!(
                    io::stderr(),
                    "{}",
                    text::plain(&format!("removed {name} · {}", done.remark))
                );
            }
            _ => {}
        }
    }
    if !failures.is_empty() {
        bail!(failures.join("\n"));
    }
    Ok(())
}

struct Driver<'a> {
    paths: &'a Paths,
    background: &'a mut Background,
    app: App,
    settings: Settings,
    /// `None` when the terminal does not show what was last drawn.
    canvas: Option<Canvas>,
    watch: Option<ScreenWatch>,
    /// The count in the window's title.
    title_count: Option<usize>,
}

impl<'a> Driver<'a> {
    fn new(paths: &'a Paths, background: &'a mut Background, console: &Console) -> Result<Self> {
        let cwd = std::env::current_dir().unwrap_or_else(|_| ".".into());
        let variable = |name| background.caller().env.get(name).filter(|value| !value.is_empty());
        let startup = Startup {
            project: worktree::project_of(&cwd).into(),
            cwd,
            home: std::env::home_dir(),
            shell: variable("SHELL").map_or("/bin/sh", String::as_str).into(),
            saved: sys::read_json(&paths.view()).unwrap_or_default(),
            theme: Theme::new(&console.profile, variable("NO_COLOR").is_some()),
            size: console::size(),
        };
        let mut driver = Self {
            paths,
            background,
            app: App::new(startup, Now::get()),
            settings: Settings::load(&paths.config),
            canvas: None,
            watch: None,
            title_count: None,
        };
        driver.apply_settings();
        Ok(driver)
    }

    fn update(&mut self, event: ViewEvent) {
        // The full list follows a new connection, and a watch ended with the old one.
        if matches!(event, ViewEvent::Listed) {
            self.stop_watching();
        }
        self.app.update(event, Now::get());
    }

    fn apply_settings(&mut self) {
        let config = self.settings.config.clone();
        let default_agent = default_agent(&config, &self.background.caller().env);
        self.update(ViewEvent::Settings { config: Box::new(config), default_agent });
        if let Some(why) = self.settings.problem.clone() {
            self.update(ViewEvent::Error(why));
        }
    }

    fn on_console(&mut self, event: ConsoleEvent) {
        // An agent that was installed since the view opened is found too.
        let missing = !self.app.has_agent() && self.settings.problem.is_none();
        let edited = self.settings.refresh(&self.paths.config);
        if edited || missing {
            self.apply_settings();
        }
        self.update(ViewEvent::Console(event));
        // A key clears the footer, so an error in the edited settings must be shown again.
        if edited {
            self.apply_settings();
        }
    }

    async fn run(
        &mut self,
        console: &mut Console,
        events: &mut UnboundedReceiver<ViewEvent>,
    ) -> Result<()> {
        self.draw(console)?;
        console.ask_profile();
        loop {
            tokio::select! {
                biased;
                event = console.next() => self.on_console(event),
                Some(event) = events.recv() => {
                    let more = std::iter::from_fn(|| events.try_recv().ok()).take(BATCH);
                    for event in [event].into_iter().chain(more) {
                        self.update(event);
                    }
                }
                () = sys::sleep_until(self.app.deadline()) => self.update(ViewEvent::Tick),
            }
            // Keys that came together share a frame, until one has an effect. That may attach
            // to a job, and then the keys after it are for the job.
            while !self.app.has_effects()
                && let Some(event) = console.take_pending()
            {
                self.on_console(event);
            }
            self.app.prepare_frame();
            while let Some(effect) = self.app.next_effect() {
                match effect {
                    ViewEffect::Quit => return Ok(()),
                    ViewEffect::Attach(row, action) => {
                        self.attach(console, events, &row, action).await
                    }
                    ViewEffect::RunEditor(text) => self.run_editor(console, &text).await,
                    ViewEffect::Visit(row, visit) => self.visit(console, &row, visit).await,
                    effect => console.write(&self.carry_out(effect)),
                }
            }
            self.draw(console)?;
        }
    }

    fn modes(&self, shows_cursor: bool) -> Modes {
        const FOCUS: u16 = 1004;
        const CLICKS: [u16; 2] = [1000, 1006];
        let mut modes = Modes::default();
        modes.alternate = true;
        // Either of these two makes the terminal send Shift+Enter differently from Enter.
        modes.kitty().push(1);
        modes.other_keys = 1;
        modes.set(CURSOR, shows_cursor);
        modes.set(PASTE, true);
        modes.set(FOCUS, true);
        for mode in CLICKS {
            modes.set(mode, self.app.config().mouse);
        }
        modes
    }

    /// The bytes that update the window's title, if it is out of date.
    fn title(&mut self) -> String {
        let count = self.app.jobs_needing_input();
        if self.title_count.replace(count) == Some(count) {
            String::new()
        } else {
            notify::title(count)
        }
    }

    fn draw(&mut self, console: &mut Console) -> Result<()> {
        self.app.prepare_frame();
        let mut clear = "";
        let size = self.app.size();
        let mut canvas = match self.canvas.take().filter(|canvas| canvas.size == size) {
            Some(canvas) => canvas,
            None => {
                clear = "\x1b[m\x1b[2J";
                Canvas::new(size)?
            }
        };
        let cursor = self.app.draw(canvas.terminal.current_buffer_mut());
        let before = console.switch(self.modes(cursor.is_some())) + &self.title() + clear;
        // A terminal that has gone shows as a hangup when it is next read.
        let _ = canvas.send(&before, cursor);
        self.canvas = Some(canvas);
        self.watch_previewed_job();
        Ok(())
    }

    fn watch_previewed_job(&mut self) {
        let Some(row) = self.app.previewed_job().cloned() else { return self.stop_watching() };
        if self
            .watch
            .as_ref()
            .is_some_and(|watch| watch.job == row.id && watch.host_pid == row.host_pid)
        {
            return;
        }
        self.stop_watching();
        let task = self.background.preview(row.id);
        self.watch = Some(ScreenWatch { job: row.id, host_pid: row.host_pid, task });
    }

    fn stop_watching(&mut self) {
        if let Some(watch) = self.watch.take() {
            watch.task.abort();
        }
    }

    /// Starts an effect that does not take over the terminal, and returns any bytes to write to it.
    fn carry_out(&mut self, effect: ViewEffect) -> String {
        let config = self.app.config().clone();
        let caller = self.background.caller().clone();
        let created = |row| Done { row, remark: String::new() };
        match effect {
            ViewEffect::Notify { title, text, .. } => {
                return notify::notification(config.notify, &caller.env, &title, &text);
            }
            ViewEffect::Act { job, action, kind } => {
                self.background.in_order(Lane::Job(job), move |client| {
                    response(kind, client.act(&job.to_string(), action))
                })
            }
            ViewEffect::Dispatch { plan, text } => {
                let needs_worktree = plan.worktree.unwrap_or(config.worktree);
                let lane =
                    if needs_worktree { Lane::Worktree(plan.cwd.clone()) } else { Lane::Dispatch };
                self.background.in_order(lane, move |client| {
                    let row = client.dispatch(*plan, &config, &caller);
                    response(RequestKind::Dispatch { text }, row.map(created))
                });
            }
            ViewEffect::Follow(chat) => self.background.in_order(Lane::Dispatch, move |client| {
                response(RequestKind::Follow, client.follow(&chat, &config, &caller).map(created))
            }),
            ViewEffect::ListBranches(dir) => self
                .background
                .spawn(move |_| ViewEvent::Branches(worktree::branches(&dir, &caller.env))),
            ViewEffect::ListChats => self.background.spawn(move |client| {
                let chats = client.unfollowed_chats(&config, &caller);
                chats.map_or_else(|error| ViewEvent::Error(failure(error)), ViewEvent::Chats)
            }),
            ViewEffect::ListPastConversations => self.background.spawn(move |client| {
                let past = client.past_conversations(&config, &caller);
                past.map_or_else(
                    |error| ViewEvent::Error(failure(error)),
                    ViewEvent::PastConversations,
                )
            }),
            ViewEffect::ListCommands { typed, agent, cwd } => self.background.spawn(move |_| {
                ViewEvent::Commands { typed, found: agent_commands(&config, &agent, cwd, &caller) }
            }),
            ViewEffect::LoadPeek(job, stretch) => self.background.load_peek(job, stretch),
            ViewEffect::Colour(passage) => self.background.spawn(move |_| {
                let coloured = passage.colour();
                ViewEvent::Coloured(passage, coloured)
            }),
            ViewEffect::LoadAnswer(job, purpose) => self.background.load_answer(job, purpose),
            ViewEffect::Copy(text) => return notify::copy(&text),
            ViewEffect::Review(job, effect) => effect.start(job, self.background),
            ViewEffect::PreviewLanding(job) => self.background.preview_landing(job),
            ViewEffect::LoadCheckOutput(job) => self.background.load_check_output(job),
            ViewEffect::PullRequest(job, action) => {
                self.background.in_order(Lane::Git(job), move |client| {
                    let kind = RequestKind::Plain { notice: String::new() };
                    response(kind, client.act_on_pull_request(job, action))
                })
            }
            ViewEffect::Discard(row) => {
                self.background.in_order(Lane::Job(row.id), move |client| {
                    let kind = RequestKind::Remove { job: row.id, name: row.name.clone() };
                    response(kind, client.done(&Request::Discard(RequestKey::random(), row.id)))
                })
            }
            ViewEffect::Search(query) => self.background.search(query),
            ViewEffect::ListPaths { typed, relative_to } => {
                self.background.list_paths(typed, relative_to)
            }
            ViewEffect::CheckDirectory(dir) => self.background.spawn(move |_| {
                agents::check_directory(&dir).map_or_else(ViewEvent::Error, |()| ViewEvent::Tick)
            }),
            ViewEffect::SaveListSettings(settings) => self.save(|saved| saved.list = settings),
            ViewEffect::SaveProjectOptions(project, options) => self.save(|saved| {
                saved.projects.insert(project, options);
            }),
            ViewEffect::Redraw => self.canvas = None,
            ViewEffect::Reconnect => self.background.reconnect(),
            ViewEffect::Quit
            | ViewEffect::Attach(..)
            | ViewEffect::RunEditor(_)
            | ViewEffect::Visit(..) => {}
        }
        String::new()
    }

    /// Changes one part of view.json, and keeps what other views have saved.
    fn save(&self, change: impl FnOnce(&mut SavedState)) {
        let mut saved = sys::read_json(&self.paths.view()).unwrap_or_default();
        change(&mut saved);
        // The view works as well without it, so a failure is not worth an error.
        let _ = sys::write_json(&self.paths.view(), &saved);
    }

    /// Gives the terminal to a job. The list stays current meanwhile, and notifies of the others.
    async fn attach(
        &mut self,
        console: &mut Console,
        events: &mut UnboundedReceiver<ViewEvent>,
        row: &Row,
        action: JobAction,
    ) {
        self.stop_watching();
        let (notice, notices) = unbounded_channel();
        let paths = self.paths;
        let detach = self.app.config().keys.detach();
        // A key that types a character belongs to the job.
        let next_job =
            self.app.config().keys.key(KeyAction::OpenNext).filter(|key| key.text().is_none());
        let mut attachment = std::pin::pin!(
            Attachment { console, paths, row, detach, next_job, action, notices }.run()
        );
        let outcome = loop {
            tokio::select! {
                biased;
                outcome = &mut attachment => break outcome,
                Some(event) = events.recv() => self.update_while_attached(event, &notice),
            }
        };
        self.canvas = None;
        self.title_count = None;
        self.update(ViewEvent::Console(ConsoleEvent::Resized(console::size())));
        match outcome {
            Ok(AttachOutcome::Hangup) => self.update(ViewEvent::Console(ConsoleEvent::Hangup)),
            Ok(AttachOutcome::Detached | AttachOutcome::WorkerEnded) => {}
            Err(error) => self.update(ViewEvent::Error(failure(error))),
        }
    }

    fn update_while_attached(&mut self, event: ViewEvent, notice: &UnboundedSender<Notice>) {
        self.update(event);
        self.app.prepare_frame();
        let mut bytes = String::new();
        while let Some(effect) = self.app.next_effect() {
            let config = self.app.config();
            if let ViewEffect::Notify { title, needs_input, .. } = &effect
                && config.notify != Notify::Off
            {
                let key = config.keys.key(KeyAction::OpenNext).filter(|_| *needs_input);
                let hint = key.map(|key| format!(" · {key} opens it")).unwrap_or_default();
                let _ = notice.send(Notice::Banner(format!("{title}{hint}")));
            }
            bytes += &self.carry_out(effect);
        }
        bytes += &self.title();
        if !bytes.is_empty() {
            let _ = notice.send(Notice::Unseen(bytes));
        }
    }

    /// The first of these variables that is set.
    fn program(&self, variables: &[&str], default: &str) -> String {
        let env = &self.background.caller().env;
        let named = variables.iter().find_map(|name| env.get(*name).filter(|e| !e.is_empty()));
        named.map_or(default, String::as_str).into()
    }

    fn editor(&self) -> String {
        self.program(&["VISUAL", "EDITOR"], "vi")
    }

    /// Draws the view afresh after another program has had the terminal.
    fn take_terminal_back(&mut self) {
        self.canvas = None;
        self.update(ViewEvent::Console(ConsoleEvent::Resized(console::size())));
    }

    async fn visit(&mut self, console: &mut Console, row: &Row, visit: Visit) {
        let visitor = Visitor { shell: self.program(&["SHELL"], "/bin/sh"), editor: self.editor() };
        let outcome = visitor.run(console, row, &visit).await;
        self.title_count = None;
        self.take_terminal_back();
        self.update(outcome.map_or_else(ViewEvent::Error, |()| ViewEvent::Visited));
    }

    async fn run_editor(&mut self, console: &mut Console, text: &str) {
        let editor = self.editor();
        let file = self.paths.state.join(format!("prompt-{}.md", std::process::id()));
        let mut command = tokio::process::Command::new("/bin/sh");
        command.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(&file);
        let edited = async {
            sys::replace_file(&file, text.as_bytes())?;
            let status = console.run(&mut command).await?;
            if status.success() {
                std::fs::read_to_string(&file)
            } else {
                Err(io::Error::other(status.to_string()))
            }
        };
        self.update(match edited.await {
            Ok(text) => ViewEvent::Edited(text.trim_start_matches('\u{feff}').trim_end().into()),
            Err(error) => {
                ViewEvent::Error(format!("`{editor}` failed ({error}); the text is as it was"))
            }
        });
        let _ = std::fs::remove_file(file);
        self.take_terminal_back();
    }
}
