//! The view's state, and how news changes it. No I/O: what is to be done goes into `commands`.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ratatui::text::Line;

use super::editor::Editor;
use super::layout::Areas;
use super::list::{Choices, Item, List};
use super::options::{Form, NextJob};
use super::peek::{Peek, Tab};
use super::theme::Theme;
use crate::agents::chats::Listed;
use crate::client::console::ConsoleEvent;
use crate::client::dispatch::Plan;
use crate::config::Config;
use crate::job::{Event, JobId, Row, RowState, Size};
use crate::lifecycle::{JobAction, Now};
use crate::protocol::client::{Detail, Hit};
use crate::worktree::DiffLine;

/// How long a remark stays, unless a key comes first. An error stays until one does.
const REMARK: Duration = Duration::from_secs(6);

/// A window this tall can spare a row between groups.
const AIRY_ROWS: u16 = 20;

/// One step of the spinner.
pub const SPIN: Duration = Duration::from_millis(125);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Connecting,
    Up,
    Lost,
    /// It was stopped on purpose, or cannot start, and is left alone until the user acts.
    Stopped,
}

/// What a request was for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Its text goes back in the box if it fails.
    Dispatch(String),
    Reply(JobId, String),
    /// The new row is selected, as after a dispatch.
    Follow,
    /// Its text goes in the box if it succeeds.
    Withdraw(JobId, String),
    /// Says this, before the supervisor's own remark.
    Say(String),
    Quiet,
}

pub enum Message {
    ConsoleEvent(ConsoleEvent),
    Link(Link),
    Rows(Vec<Row>),
    Listed,
    Changed(Arc<Row>),
    Removed(JobId),
    Event(Arc<Event>, bool),
    Answered(Purpose, Result<(Arc<Row>, String), String>),
    Detail(Option<Box<Detail>>),
    Hits(String, Result<Vec<Hit>, String>),
    Picture(JobId, Vec<Line<'static>>),
    Diff(JobId, Result<Vec<(DiffLine, String)>, String>),
    Prompts(Vec<String>),
    Directories(Vec<String>),
    Chats(Vec<Listed>),
    Edited(String),
    /// New settings, and the agent that they make the default.
    Settings(Box<Config>, Option<String>),
    Problem(String),
    Tick,
}

#[derive(Debug)]
pub enum Command {
    Act(JobId, JobAction, Purpose),
    Dispatch(Box<Plan>, Purpose),
    Open(Arc<Row>, JobAction),
    Show(JobId),
    Search(String),
    Diff(JobId),
    /// Lists the directories that a half-typed path could become.
    Directories(String),
    CheckDirectory(PathBuf),
    ListChats,
    Follow(Listed),
    Edit(String),
    Notify {
        title: String,
        text: String,
    },
    Remember(Choices),
    Reconnect,
    Quit,
}

pub enum Mode {
    List,
    Peek(Box<Peek>),
    Find,
    Rename(JobId, Box<Editor>),
    Options(Box<Form>),
    /// The chats that could be followed, once known, and the selected line. The first means all.
    Follow(Option<Vec<Listed>>, usize),
    Help(usize),
}

/// What the same key will do if it is pressed again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Armed {
    Start(JobId),
    Remove(JobId, Instant),
    Quit,
}

pub struct Notice {
    pub text: String,
    pub is_error: bool,
    pub until: Option<Instant>,
}

/// A half-written reply.
#[derive(Default)]
pub struct Draft {
    pub editor: Editor,
    /// The dialog that was on show when it was begun. A digit answers that one or none.
    pub dialog: Option<String>,
    pub secret: bool,
}

/// A request of which one runs at a time, and only the newest waits.
#[derive(Default)]
struct Latest {
    running: bool,
    wanted: bool,
}

impl Latest {
    fn start(&mut self) -> bool {
        let start = self.wanted && !self.running;
        (self.running, self.wanted) = (self.running || start, self.wanted && !start);
        start
    }
}

pub struct App {
    pub config: Config,
    pub home: Option<PathBuf>,
    pub shell: String,
    pub theme: Theme,
    pub size: Size,
    pub now: Now,
    pub link: Link,
    pub list: List,
    pub mode: Mode,
    pub next: NextJob,
    pub task: Editor,
    pub query: Editor,
    /// Whether the query has changed since its last hits.
    pub reworded: bool,
    pub drafts: HashMap<JobId, Draft>,
    /// Earlier prompts, newest first, and which is in the box.
    pub prompts: Vec<String>,
    pub recalled: Option<usize>,
    pub notice: Option<Notice>,
    pub armed: Option<Armed>,
    pub picture: Option<(JobId, Vec<Line<'static>>)>,
    pub focused: bool,
    pub commands: Vec<Command>,
    /// The jobs of a list that is still arriving.
    listing: Option<HashSet<JobId>>,
    showing: Latest,
    searching: Latest,
}

impl App {
    pub fn new(list: List, cwd: PathBuf, size: Size, now: Now) -> Self {
        Self {
            config: Config::default(),
            home: None,
            shell: "/bin/sh".into(),
            theme: Theme::default(),
            size,
            now,
            link: Link::Connecting,
            list,
            mode: Mode::List,
            next: NextJob { cwd, ..NextJob::default() },
            task: Editor::default(),
            query: Editor::default(),
            reworded: false,
            drafts: HashMap::new(),
            prompts: Vec::new(),
            recalled: None,
            notice: None,
            armed: None,
            picture: None,
            focused: true,
            commands: Vec::new(),
            listing: None,
            showing: Latest::default(),
            searching: Latest::default(),
        }
    }

    pub fn say(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice {
            text: text.into(),
            is_error: false,
            until: Some(self.now.steady + REMARK),
        });
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), is_error: true, until: None });
    }

    pub fn peek(&self) -> Option<&Peek> {
        if let Mode::Peek(peek) = &self.mode { Some(peek) } else { None }
    }

    fn peek_at(&mut self, job: JobId) -> Option<&mut Peek> {
        if let Mode::Peek(peek) = &mut self.mode {
            Some(&mut **peek).filter(|p| p.job == job)
        } else {
            None
        }
    }

    /// The job that keys act on: the one in the peek, or else the selected one.
    pub fn subject(&self) -> Option<Arc<Row>> {
        self.peek().map_or(self.list.selected(), |peek| self.list.get(peek.job)).cloned()
    }

    pub fn open_peek(&mut self, row: &Row) {
        self.mode = Mode::Peek(Box::new(Peek::new(row)));
        self.showing.wanted = true;
        if row.followed && row.dialog.is_some() {
            self.commands.push(Command::Act(row.id, JobAction::Prepare, Purpose::Quiet));
        }
    }

    pub fn search(&mut self) {
        self.searching.wanted = !self.query.is_empty();
        if self.query.is_empty() {
            self.list.set_hits(None);
        }
    }

    pub fn update(&mut self, message: Message, now: Now) {
        self.now = now;
        match message {
            Message::ConsoleEvent(sensed) => {
                self.lay_out();
                self.sense(sensed);
            }
            Message::Link(link) => (self.link, self.listing) = (link, None),
            Message::Rows(rows) => {
                self.listing.get_or_insert_default().extend(rows.iter().map(|row| row.id));
                rows.into_iter().for_each(|row| self.list.put(row.into()));
                self.link = Link::Up;
            }
            Message::Listed => {
                let listed = self.listing.take().unwrap_or_default();
                self.list.retain(|id| listed.contains(&id));
                (self.link, self.showing.wanted) = (Link::Up, true);
            }
            Message::Changed(row) => self.changed(row),
            Message::Removed(id) => {
                self.list.retain(|other| other != id);
                // A reply that was being written is kept where it can be recalled.
                let draft = self.drafts.remove(&id).filter(|draft| !draft.secret);
                self.remember(draft.map(|draft| draft.editor.text()).unwrap_or_default());
            }
            Message::Event(event, watched) => self.event(&event, watched),
            Message::Answered(purpose, result) => self.answered(purpose, result),
            Message::Detail(detail) => self.detail(detail),
            Message::Hits(query, hits) => {
                self.searching.running = false;
                match hits {
                    _ if query != self.query.text() => {}
                    Ok(hits) => {
                        // While the words are being typed, the best match is the one to act on.
                        let best = hits.first().filter(|_| std::mem::take(&mut self.reworded));
                        best.inspect(|best| self.list.select(best.id));
                        self.list.set_hits(Some(
                            hits.into_iter().map(|hit| (hit.id, hit.excerpt)).collect(),
                        ));
                    }
                    Err(why) => self.complain(why),
                }
            }
            Message::Picture(job, lines) => self.picture = Some((job, lines)),
            Message::Diff(job, diff) => {
                self.peek_at(job).into_iter().for_each(|peek| peek.diff = Some(diff.clone()))
            }
            Message::Prompts(mut prompts) => {
                prompts.retain(|prompt| !self.prompts.contains(prompt));
                self.prompts.extend(prompts);
            }
            Message::Directories(found) => self.offer_directories(found),
            Message::Chats(chats) => {
                if let Mode::Follow(known, _) = &mut self.mode {
                    *known = Some(chats);
                }
            }
            Message::Edited(text) => self.edit(|editor| *editor = Editor::with(&text)),
            Message::Settings(config, agent) => {
                if self.next.agent.is_none() || config.default_agent != self.config.default_agent {
                    self.next.agent = agent;
                }
                if config.worktree != self.config.worktree {
                    self.next.worktree = config.worktree;
                }
                self.config = *config;
            }
            Message::Problem(why) => {
                if matches!(self.mode, Mode::Follow(None, _)) {
                    self.mode = Mode::List;
                }
                self.complain(why);
            }
            Message::Tick => {}
        }
    }

    fn changed(&mut self, row: Arc<Row>) {
        // What was typed for a password prompt must not be shown, or sent to anything else.
        if self.drafts.get(&row.id).is_some_and(|draft| draft.secret && !row.secret) {
            self.drafts.remove(&row.id);
        }
        let old = self.list.get(row.id);
        if old.is_none_or(|old| {
            (old.state, &old.name, old.archived) != (row.state, &row.name, row.archived)
        }) {
            self.search();
        }
        if let Some(peek) = self.peek_at(row.id) {
            let wants_diff = peek.tab == Tab::Diff && row.settled;
            self.commands.extend(wants_diff.then_some(Command::Diff(row.id)));
            self.showing.wanted = true;
        }
        self.list.put(row);
    }

    fn event(&mut self, event: &Event, watched: bool) {
        let looking =
            watched || self.focused && self.peek().is_some_and(|peek| peek.job == event.job);
        if let Some(alert) = event.kind.alert().filter(|_| !looking) {
            let title = format!("{} {alert}", event.name);
            self.commands.push(Command::Notify { title, text: event.text.clone() });
        }
    }

    fn detail(&mut self, detail: Option<Box<Detail>>) {
        self.showing.running = false;
        let (Some(detail), focused) = (detail, self.focused) else { return };
        let (id, unseen) = (detail.row.id, detail.row.unread || !detail.unseen.is_empty());
        if let Some(peek) = self.peek_at(id) {
            peek.set_detail(detail);
            if unseen && focused {
                self.commands.push(Command::Act(id, JobAction::Seen, Purpose::Quiet));
            }
        }
    }

    pub fn refocus(&mut self, focused: bool) {
        (self.focused, self.showing.wanted) = (focused, focused);
    }

    fn answered(&mut self, purpose: Purpose, result: Result<(Arc<Row>, String), String>) {
        let restore = |editor: &mut Editor, text: &str| {
            let since = editor.take();
            *editor =
                Editor::with(&[text, if since.is_empty() { "" } else { "\n" }, &since].concat());
        };
        match (purpose, result) {
            (Purpose::Quiet, _) => {}
            (Purpose::Dispatch(_) | Purpose::Follow, Ok((row, _))) => {
                if matches!(self.mode, Mode::List) {
                    self.list.select(row.id);
                }
                if self.list.get(row.id).is_none() {
                    self.list.put(row);
                }
            }
            (Purpose::Reply(..), Ok((row, remark))) => self.say(match row.wait_reason {
                Some(reason) => format!("stored · waiting for {}", reason.description()),
                None => remark,
            }),
            (Purpose::Withdraw(job, text), Ok(_)) => {
                restore(&mut self.drafts.entry(job).or_default().editor, &text)
            }
            (Purpose::Say(said), Ok((_, remark))) => {
                let parts: Vec<_> =
                    [said, remark].into_iter().filter(|part| !part.is_empty()).collect();
                // The first press of the stop key has said what the second would do.
                if !parts.is_empty() && self.armed.is_none() {
                    self.say(parts.join(" · "));
                }
            }
            (purpose, Err(why)) => {
                match purpose {
                    Purpose::Dispatch(text) => restore(&mut self.task, &text),
                    Purpose::Reply(job, text) => {
                        restore(&mut self.drafts.entry(job).or_default().editor, &text)
                    }
                    _ => {}
                }
                self.complain(why);
            }
        }
    }

    /// Keeps a text among the prompts that can be recalled.
    pub fn remember(&mut self, text: String) {
        if !text.is_empty() {
            self.prompts.retain(|known| *known != text);
            self.prompts.insert(0, text);
        }
        self.recalled = None;
    }

    /// Call it before each frame. Keys that share a frame share a search.
    pub fn settle(&mut self) {
        self.lay_out();
        if self.link != Link::Up {
            return;
        }
        if let Some(job) = self.peek().map(|peek| peek.job).filter(|_| self.showing.start()) {
            self.commands.push(Command::Show(job));
        }
        if self.searching.start() {
            self.commands.push(Command::Search(self.query.text()));
        }
    }

    /// Derives what drawing and the next key need from what has changed.
    fn lay_out(&mut self) {
        self.notice.take_if(|notice| notice.until.is_some_and(|until| until <= self.now.steady));
        if let Some(peeked) =
            self.peek().map(|peek| peek.job).filter(|job| self.list.get(*job).is_none())
        {
            self.drafts.remove(&peeked);
            self.mode = Mode::List;
        }
        self.list.arrange(self.size.rows >= AIRY_ROWS);
        let areas = Areas::of(self);
        self.list.reveal(areas.list.height.into());
        if let (Some(row), Mode::Peek(peek)) = (self.subject(), &mut self.mode) {
            let body = areas.peek_body(peek);
            peek.lay_out(&row, (body.width, body.height), self.theme);
        }
    }

    /// The job whose screen is on show.
    pub fn previewed(&self) -> Option<Arc<Row>> {
        let shown = match &self.mode {
            Mode::Peek(peek) => peek.tab == Tab::Screen,
            _ => !Areas::of(self).pane.is_empty(),
        };
        self.subject().filter(|_| shown)
    }

    /// When the screen will next change by itself: a spinner, an age or a remark.
    pub fn deadline(&self) -> Option<Instant> {
        let items = self.list.visible(Areas::of(self).list.height.into()).iter();
        let waits = items.filter_map(|item| {
            let Item::Job(row) = item else { return None };
            let age = self.now.wall.duration_since(row.changed_at).unsigned_abs().as_millis();
            let unit = [86_400_000, 3_600_000, 60_000]
                .into_iter()
                .find(|unit| age >= *unit)
                .unwrap_or(1000);
            let spins = row.state == RowState::Working && self.link == Link::Up;
            Some(if spins { SPIN } else { Duration::from_millis((unit - age % unit) as u64) })
        });
        // Rows of about the same age share a frame.
        let wait = waits
            .min()
            .map(|wait| if wait == SPIN { wait } else { wait.max(Duration::from_secs(1)) });
        let notice = self.notice.as_ref().and_then(|notice| notice.until);
        wait.map(|wait| self.now.steady + wait).into_iter().chain(notice).min()
    }
}
