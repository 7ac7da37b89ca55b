//! The full-screen view. This file is its driver: the only part that touches the terminal.

mod app;
mod compose;
mod draw;
mod editor;
mod forms;
mod hints;
mod input;
mod layout;
mod list;
mod notify;
mod options;
mod peek;
mod tasks;
#[cfg(test)]
mod tests;
mod theme;

use std::io::{self, BufWriter, Stdout};
use std::sync::Arc;

use color_eyre::eyre::{Result, bail};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;
use ratatui::{Terminal, TerminalOptions, Viewport};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::AbortHandle;

use self::app::{App, Command, Message, Purpose};
use self::list::List;
use self::tasks::{Lane, Tasks, answered};
use self::theme::Theme;
use crate::client::attach::{AttachOutcome, Attachment};
use crate::client::console::{self, Console, ConsoleEvent};
use crate::client::dispatch::{Caller, default_agent};
use crate::config::{self, Paths, Settings};
use crate::job::{JobId, Row, Size};
use crate::lifecycle::{JobAction, Now};
use crate::protocol::failure;
use crate::terminal::{CURSOR, Modes, PASTE};
use crate::{agents, sys, worktree};

/// How many messages one frame may take in, so that a burst of them starves no key.
const BATCH: usize = 8;

type Screen = Terminal<CrosstermBackend<BufWriter<Stdout>>>;

pub fn run(paths: Paths) -> Result<()> {
    if sys::Tty::current().is_none() {
        bail!("the view needs a terminal; `roost list` prints the jobs");
    }
    let (sender, mut messages) = unbounded_channel();
    let mut tasks = Tasks::start(&paths, Caller::current(), sender);
    let result = sys::block_on(async {
        let mut console = Console::open(&paths, "the view")?;
        let result =
            Driver::new(&paths, &mut tasks, &console)?.run(&mut console, &mut messages).await;
        console.await_profile().await;
        result
    })?;
    sys::stop_catching_signals();
    tasks.finish();
    // A reply that was refused just as the view closed must not vanish with it.
    while let Ok(message) = messages.try_recv() {
        if let Message::Answered(Purpose::Dispatch(text) | Purpose::Reply(_, text), Err(why)) =
            message
        {
            bail!("not sent: {why}: {text}");
        }
    }
    result
}

struct Driver<'a> {
    paths: &'a Paths,
    tasks: &'a mut Tasks,
    app: App,
    settings: Settings,
    /// `None` when the terminal does not show what was last drawn.
    screen: Option<(Size, Screen)>,
    /// The job and host that are being watched.
    preview: Option<((JobId, Option<u32>), AbortHandle)>,
    /// The count in the window's title.
    titled: Option<usize>,
}

impl<'a> Driver<'a> {
    fn new(paths: &'a Paths, tasks: &'a mut Tasks, console: &Console) -> Result<Self> {
        let cwd = std::env::current_dir().unwrap_or_else(|_| ".".into());
        let list = List::new(
            sys::read_json(&paths.view()).unwrap_or_default(),
            worktree::project_of(&cwd).into(),
        );
        let mut app = App::new(list, cwd, console::size(), Now::get());
        let variable = |name| tasks.caller.env.get(name).filter(|value| !value.is_empty());
        app.theme = Theme::new(&console.profile, variable("NO_COLOR").is_some());
        app.shell = variable("SHELL").cloned().unwrap_or(app.shell);
        app.home = std::env::home_dir();
        let settings = Settings::load(&paths.config);
        let mut driver =
            Self { paths, tasks, app, settings, screen: None, preview: None, titled: None };
        driver.apply_settings();
        Ok(driver)
    }

    fn tell(&mut self, message: Message) {
        // A preview has ended with the supervisor that served it.
        if matches!(message, Message::Listed) {
            self.watch(None);
        }
        self.app.update(message, Now::get());
    }

    fn apply_settings(&mut self) {
        let config = self.settings.config.clone();
        let agent = default_agent(&config, &self.tasks.caller.env);
        self.tell(Message::Settings(Box::new(config), agent));
        self.settings.problem.clone().into_iter().for_each(|why| self.tell(Message::Problem(why)));
    }

    fn sense(&mut self, sensed: ConsoleEvent) {
        // An agent that was installed since the view opened is found too.
        let missing = self.app.next.agent.is_none() && self.settings.problem.is_none();
        let edited = self.settings.refresh(&self.paths.config);
        if edited || missing {
            self.apply_settings();
        }
        self.tell(Message::ConsoleEvent(sensed));
        if edited {
            self.apply_settings();
        }
    }

    async fn run(
        &mut self,
        console: &mut Console,
        messages: &mut UnboundedReceiver<Message>,
    ) -> Result<()> {
        self.draw(console)?;
        console.ask_profile();
        loop {
            tokio::select! {
                biased;
                sensed = console.next() => self.sense(sensed),
                Some(message) = messages.recv() => {
                    let more = std::iter::from_fn(|| messages.try_recv().ok()).take(BATCH);
                    [message].into_iter().chain(more).for_each(|message| self.tell(message));
                }
                () = sys::sleep_until(self.app.deadline()) => self.tell(Message::Tick),
            }
            // Keys that came together share a frame, unless one of them leads somewhere else.
            while self.app.commands.is_empty()
                && let Some(sensed) = console.take_pending()
            {
                self.sense(sensed);
            }
            self.app.settle();
            while !self.app.commands.is_empty() {
                match self.app.commands.remove(0) {
                    Command::Quit => return Ok(()),
                    Command::Open(row, action) => self.visit(console, messages, &row, action).await,
                    Command::Edit(text) => self.edit(console, &text).await,
                    command => console.write(&self.carry_out(command)),
                }
            }
            self.draw(console)?;
        }
    }

    fn modes(&self) -> Modes {
        const FOCUS: u16 = 1004;
        const CLICKS: [u16; 2] = [1000, 1006];
        let mut modes = Modes::default();
        // The last two let Shift+Enter be told from Enter.
        modes.alternate = true;
        modes.kitty().push(1);
        modes.other_keys = 1;
        for (mode, on) in [(CURSOR, false), (PASTE, true), (FOCUS, true)] {
            modes.set(mode, on);
        }
        CLICKS.into_iter().for_each(|mode| _ = modes.set(mode, self.app.config.mouse));
        modes
    }

    fn title(&mut self) -> String {
        let count = self.app.list.counts.need_you;
        if self.titled.replace(count) == Some(count) { String::new() } else { notify::title(count) }
    }

    fn draw(&mut self, console: &mut Console) -> Result<()> {
        self.app.settle();
        let mut before = console.switch(self.modes()) + &self.title();
        let (size, app) = (self.app.size, &self.app);
        let (_, screen) = match self.screen.take().filter(|(drawn, _)| *drawn == size) {
            Some(screen) => self.screen.insert(screen),
            None => {
                before.push_str("\x1b[m\x1b[2J");
                let backend =
                    CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stdout()));
                let viewport = Viewport::Fixed(Rect::new(0, 0, size.cols, size.rows));
                self.screen
                    .insert((size, Terminal::with_options(backend, TerminalOptions { viewport })?))
            }
        };
        // A terminal that has gone shows as a hangup when it is next read.
        let _ = io::Write::write_all(screen.backend_mut(), before.as_bytes());
        let _ = screen.draw(|frame| draw::draw(app, frame.buffer_mut()));
        self.watch(self.app.previewed());
        Ok(())
    }

    fn watch(&mut self, row: Option<Arc<Row>>) {
        let wanted = row.map(|row| (row.id, row.host_pid));
        if let Some((_, task)) = self.preview.take_if(|(watched, _)| Some(*watched) != wanted) {
            task.abort();
        }
        if self.preview.is_none() {
            self.preview = wanted.map(|wanted| (wanted, self.tasks.preview(wanted.0)));
        }
    }

    /// Starts a command, and returns what it has for the terminal.
    fn carry_out(&mut self, command: Command) -> String {
        let (config, caller) = (self.app.config.clone(), self.tasks.caller.clone());
        match command {
            Command::Notify { title, text } => {
                return notify::notification(config.notify, &caller.env, &title, &text);
            }
            Command::Act(job, action, purpose) => {
                self.tasks.in_order(Lane::Job(job), move |client| {
                    answered(purpose, client.act(&job.to_string(), action))
                })
            }
            Command::Dispatch(plan, purpose) => {
                let is_slow = plan.worktree.unwrap_or(config.worktree);
                let lane = if is_slow { Lane::Worktree(plan.cwd.clone()) } else { Lane::Dispatch };
                self.tasks.in_order(lane, move |client| {
                    let row = client.dispatch(*plan, &config, &caller);
                    answered(
                        purpose,
                        row.map(|row| crate::client::Done { row, remark: String::new() }),
                    )
                });
            }
            Command::Follow(chat) => self.tasks.in_order(Lane::Dispatch, move |client| {
                let followed = client
                    .follow(&chat, &config, &caller)
                    .map(|row| crate::client::Done { row, remark: String::new() });
                answered(Purpose::Follow, followed)
            }),
            Command::ListChats => self.tasks.spawn(move |client| {
                let chats = client.unfollowed_chats(&config, &caller);
                chats.map_or_else(|error| Message::Problem(failure(error)), Message::Chats)
            }),
            Command::Show(job) => self.tasks.show(job),
            Command::Search(filter) => self.tasks.search(filter),
            Command::Diff(job) => self.tasks.diff(job),
            Command::Directories(typed) => self.tasks.directories(typed, self.app.next.cwd.clone()),
            Command::CheckDirectory(dir) => {
                self.tasks.spawn(move |_| {
                    agents::check_directory(&dir).map_or_else(Message::Problem, |()| Message::Tick)
                });
            }
            Command::Remember(choices) => drop(sys::write_json(&self.paths.view(), &choices)),
            Command::Reconnect => self.tasks.reconnect(),
            Command::Quit | Command::Open(..) | Command::Edit(_) => {}
        }
        String::new()
    }

    /// Gives the terminal to a job. The list stays current meanwhile, and notifies of the others.
    async fn visit(
        &mut self,
        console: &mut Console,
        messages: &mut UnboundedReceiver<Message>,
        row: &Row,
        action: JobAction,
    ) {
        self.watch(None);
        let (notice, notices) = unbounded_channel();
        let (paths, detach) = (self.paths, self.app.config.keys.key(config::KeyAction::Detach));
        let mut visit =
            std::pin::pin!(Attachment { console, paths, row, detach, action, notices }.run());
        let left = loop {
            tokio::select! {
                biased;
                left = &mut visit => break left,
                Some(message) = messages.recv() => self.meanwhile(message, &notice),
            }
        };
        (self.screen, self.titled) = (None, None);
        self.tell(Message::ConsoleEvent(ConsoleEvent::Resized(console::size())));
        match left {
            Ok(AttachOutcome::Hangup) => self.tell(Message::ConsoleEvent(ConsoleEvent::Hangup)),
            Ok(AttachOutcome::Detached | AttachOutcome::WorkerEnded) => {}
            Err(error) => self.tell(Message::Problem(failure(error))),
        }
    }

    fn meanwhile(&mut self, message: Message, notice: &UnboundedSender<String>) {
        self.tell(message);
        self.app.settle();
        let commands = std::mem::take(&mut self.app.commands);
        let bytes = commands.into_iter().map(|command| self.carry_out(command)).collect::<String>()
            + &self.title();
        if !bytes.is_empty() {
            let _ = notice.send(bytes);
        }
    }

    async fn edit(&mut self, console: &mut Console, text: &str) {
        let env = &self.tasks.caller.env;
        let editor =
            ["VISUAL", "EDITOR"].iter().find_map(|name| env.get(*name).filter(|e| !e.is_empty()));
        let editor = editor.map_or("vi", String::as_str).to_owned();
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
        self.tell(match edited.await {
            Ok(text) => Message::Edited(text.trim_start_matches('\u{feff}').trim_end().into()),
            Err(error) => {
                Message::Problem(format!("`{editor}` failed ({error}); the text is as it was"))
            }
        });
        let _ = std::fs::remove_file(file);
        self.screen = None;
        self.tell(Message::ConsoleEvent(ConsoleEvent::Resized(console::size())));
    }
}
