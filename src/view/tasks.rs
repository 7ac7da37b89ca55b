//! The view's slow work. Each piece runs off its thread, and comes back as a message.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use color_eyre::eyre::Result;
use tokio::sync::mpsc::UnboundedSender;

use super::app::{Link, Message, Purpose};
use super::peek::DIFF_LINES;
use crate::client::dispatch::Caller;
use crate::client::{Client, Done, watch_screen};
use crate::config::{Paths, untilde};
use crate::job::{JobId, text};
use crate::protocol::client::{Request, Response};
use crate::protocol::failure;
use crate::terminal::styled_lines;
use crate::worktree::DiffLine;

/// How long a supervisor that has just gone is given to be gone.
const RECONNECT_PAUSE: Duration = Duration::from_millis(20);

/// More matches than fit on a screen, and few enough to quote at every key.
const EXCERPTS: usize = 200;

/// Requests in one lane take effect in the order in which the user made them, and wait for no other.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Lane {
    Job(JobId),
    Dispatch,
    /// Dispatches that wait for a new worktree of this directory.
    Worktree(Option<PathBuf>),
}

pub struct Tasks {
    paths: Paths,
    pub caller: Arc<Caller>,
    messages: UnboundedSender<Message>,
    reconnect: mpsc::Sender<()>,
    /// The thread of each lane's last request, which waits for the one before it.
    lanes: HashMap<Lane, JoinHandle<()>>,
}

pub fn answered(purpose: Purpose, result: Result<Done>) -> Message {
    Message::Answered(
        purpose,
        result.map(|Done { row, remark }| (row.into(), remark)).map_err(failure),
    )
}

impl Tasks {
    /// Subscribes at once, so that the rows are on their way while the terminal is set up.
    pub fn start(paths: &Paths, caller: Caller, messages: UnboundedSender<Message>) -> Self {
        let (reconnect, go_on) = mpsc::channel();
        let (client, feed) = (Client::new(paths.clone()), messages.clone());
        std::thread::spawn(move || subscribe(client, &feed, &go_on));
        Self {
            paths: paths.clone(),
            caller: caller.into(),
            messages,
            reconnect,
            lanes: HashMap::new(),
        }
    }

    pub fn reconnect(&self) {
        let _ = self.reconnect.send(());
    }

    pub fn spawn(&self, errand: impl FnOnce(&mut Client) -> Message + Send + 'static) {
        let (mut client, messages) = (Client::new(self.paths.clone()), self.messages.clone());
        tokio::task::spawn_blocking(move || drop(messages.send(errand(&mut client))));
    }

    pub fn in_order(
        &mut self,
        lane: Lane,
        errand: impl FnOnce(&mut Client) -> Message + Send + 'static,
    ) {
        self.lanes.retain(|_, thread| !thread.is_finished());
        let (mut client, messages) = (Client::new(self.paths.clone()), self.messages.clone());
        let previous = self.lanes.remove(&lane);
        let work = move || {
            let _ = previous.map(JoinHandle::join);
            let _ = messages.send(errand(&mut client));
        };
        self.lanes.insert(lane, std::thread::spawn(work));
    }

    /// Waits until what the user has sent is stored.
    pub fn finish(&mut self) {
        for (lane, thread) in self.lanes.drain() {
            if matches!(lane, Lane::Worktree(_)) && !thread.is_finished() {
                let _ = writeln!(
                    std::io::stderr(),
                    "waiting for a worktree; it is made even if you press Ctrl+C"
                );
            }
            let _ = thread.join();
        }
    }

    pub fn show(&self, job: JobId) {
        self.spawn(move |client| match client.request(&Request::Show(job.to_string())) {
            Ok(Response::Detail(detail)) => Message::Detail(Some(detail)),
            _ => Message::Detail(None),
        });
    }

    pub fn search(&self, filter: String) {
        self.spawn(move |client| {
            let hits =
                client.request(&Request::Search { filter: filter.clone(), excerpts: EXCERPTS });
            let hits =
                hits.map(|hits| if let Response::Hits(hits) = hits { hits } else { Vec::new() });
            Message::Hits(filter, hits.map_err(failure))
        });
    }

    pub fn diff(&self, job: JobId) {
        self.spawn(move |client| {
            let lines = client.diff(job).map_err(failure).map(|patch| {
                let patch = String::from_utf8_lossy(&patch);
                let mut all =
                    DiffLine::classify(&patch).map(|(kind, line)| (kind, text::plain(line)));
                let mut lines: Vec<_> = all.by_ref().take(DIFF_LINES).collect();
                lines.extend(
                    all.next()
                        .map(|_| (DiffLine::Header, format!("… `roost diff {job}` has the rest"))),
                );
                lines
            });
            Message::Diff(job, lines)
        });
    }

    pub fn directories(&self, typed: String, from: PathBuf) {
        self.spawn(move |_| Message::Directories(directories(&typed, &from)));
    }

    /// Sends the job's screen, and each change to it, until the task is aborted.
    pub fn preview(&self, job: JobId) -> tokio::task::AbortHandle {
        let (paths, messages) = (self.paths.clone(), self.messages.clone());
        let show = move |text: &str| drop(messages.send(Message::Picture(job, styled_lines(text))));
        let watch = async move { watch_screen(&paths, job, show).await };
        tokio::spawn(watch).abort_handle()
    }
}

/// The directories that a half-typed path could become, written as it is.
fn directories(typed: &str, from: &Path) -> Vec<String> {
    let (parent, start) = typed.split_at(typed.rfind('/').map_or(0, |at| at + 1));
    let entries = std::fs::read_dir(from.join(untilde(parent, std::env::home_dir().as_deref())));
    let names = entries.into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let shown = name.starts_with(start) && (start.starts_with('.') || !name.starts_with('.'));
        (shown && entry.path().is_dir()).then(|| format!("{parent}{name}/"))
    });
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

/// Feeds the view from the supervisor, and finds it again after a crash.
fn subscribe(
    mut client: Client,
    messages: &UnboundedSender<Message>,
    go_on: &mpsc::Receiver<()>,
) -> Option<()> {
    let send = |message| messages.send(message).ok();
    loop {
        let mut response = match client.request(&Request::Subscribe { jobs: None, view: true }) {
            Ok(response) => Ok(response),
            Err(error) => {
                send(Message::Problem(failure(error))).map(|()| Ok(Response::Stopping))?
            }
        };
        client.warning().and_then(|warning| send(Message::Problem(warning)));
        let link = loop {
            send(match response {
                Ok(Response::Rows(rows)) => Message::Rows(rows),
                Ok(Response::Prompts(prompts)) => Message::Prompts(prompts),
                Ok(Response::Listed) => Message::Listed,
                Ok(Response::Changed(row)) => Message::Changed(row),
                Ok(Response::Removed(id)) => Message::Removed(id),
                Ok(Response::Event { event, watched }) => Message::Event(event, watched),
                Ok(_) => break Link::Stopped,
                Err(_) => break Link::Lost,
            })?;
            response = client.next_change();
        };
        send(Message::Link(link))?;
        if link == Link::Stopped {
            go_on.recv().ok()?;
        }
        std::thread::sleep(RECONNECT_PAUSE);
        client = Client::new(client.paths);
    }
}
