//! The view's slow work. Each piece runs on another thread, and comes back as an event.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use color_eyre::eyre::Result;
use tokio::sync::mpsc::UnboundedSender;

use super::check_tab::last_lines;
use super::conversation::LoadedPeek;
use super::event::{AnswerPurpose, ConnectionState, RequestKind, ViewEvent};
use super::preview::JobScreen;
use crate::client::dispatch::Caller;
use crate::client::{Client, Done, WatchedScreen, watch_screen};
use crate::config::{Paths, untilde};
use crate::job::JobId;
use crate::protocol::client::{Request, Response, Stretch};
use crate::protocol::failure;
use crate::terminal::styled_lines;

/// How long a supervisor that has closed the connection gets to exit, before the view reconnects.
const RECONNECT_PAUSE: Duration = Duration::from_millis(20);

/// More matches than fit on a screen, and few enough to quote at every key.
const EXCERPTS: usize = 200;

/// More completions than anyone steps through before they type another letter.
const PATHS: usize = 200;

/// Requests in one lane take effect in the order in which the user made them. They never wait for
/// another lane.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    Job(JobId),
    /// A job's requests that run git or gh, which no reply may wait for.
    Git(JobId),
    Dispatch,
    /// Dispatches that wait for a new worktree of this directory.
    Worktree(Option<PathBuf>),
}

pub(super) struct Background {
    paths: Paths,
    caller: Arc<Caller>,
    events: UnboundedSender<ViewEvent>,
    reconnect: mpsc::Sender<()>,
    /// The thread of each lane's last request, which waits for the one before it.
    lanes: HashMap<Lane, JoinHandle<()>>,
}

pub(super) fn response(to: RequestKind, result: Result<Done>) -> ViewEvent {
    ViewEvent::Response { to, result: result.map(Box::new).map_err(failure) }
}

impl Background {
    /// Subscribes at once, so that the rows are on their way while the terminal is set up.
    pub(super) fn start(paths: &Paths, caller: Caller, events: UnboundedSender<ViewEvent>) -> Self {
        let (reconnect, reconnects) = mpsc::channel();
        let client = Client::new(paths.clone());
        let feed = events.clone();
        std::thread::spawn(move || subscribe(client, &feed, &reconnects));
        Self {
            paths: paths.clone(),
            caller: caller.into(),
            events,
            reconnect,
            lanes: HashMap::new(),
        }
    }

    /// The shell that the view was started from.
    pub(super) fn caller(&self) -> &Arc<Caller> {
        &self.caller
    }

    pub(super) fn reconnect(&self) {
        let _ = self.reconnect.send(());
    }

    pub(super) fn spawn(&self, work: impl FnOnce(&mut Client) -> ViewEvent + Send + 'static) {
        let mut client = Client::new(self.paths.clone());
        let events = self.events.clone();
        tokio::task::spawn_blocking(move || {
            let _ = events.send(work(&mut client));
        });
    }

    pub(super) fn in_order(
        &mut self,
        lane: Lane,
        work: impl FnOnce(&mut Client) -> ViewEvent + Send + 'static,
    ) {
        self.lanes.retain(|_, thread| !thread.is_finished());
        let mut client = Client::new(self.paths.clone());
        let events = self.events.clone();
        let previous = self.lanes.remove(&lane);
        let in_turn = move || {
            if let Some(previous) = previous {
                let _ = previous.join();
            }
            let _ = events.send(work(&mut client));
        };
        self.lanes.insert(lane, std::thread::spawn(in_turn));
    }

    /// Waits until what the user has sent is stored.
    pub(super) fn finish(&mut self) {
        for (lane, thread) in self.lanes.drain() {
            if matches!(lane, Lane::Worktree(_)) && !thread.is_finished() {
                let _ =
                    writeln!(std::io::stderr(), "waiting for a worktree; Ctrl+C gives its job up");
            }
            let _ = thread.join();
        }
    }

    pub(super) fn load_peek(&self, job: JobId, stretch: Stretch) {
        self.spawn(move |client| {
            // Rows change as a supervisor stops, and looking at them must not start another.
            client.never_start_supervisor();
            ViewEvent::Peek(match client.request(&Request::Peek(job, stretch.clone())) {
                Ok(Response::Peek(peek)) => Some(Box::new(LoadedPeek::new(*peek, stretch))),
                _ => None,
            })
        });
    }

    pub(super) fn load_answer(&self, job: JobId, purpose: AnswerPurpose) {
        self.spawn(move |client| match client.request(&Request::Show(job.to_string())) {
            Ok(Response::Detail(detail)) => ViewEvent::Answer { job, purpose, text: detail.answer },
            Ok(_) => ViewEvent::Answer { job, purpose, text: None },
            Err(error) => ViewEvent::Error(failure(error)),
        });
    }

    pub(super) fn preview_landing(&self, job: JobId) {
        self.spawn(move |client| {
            ViewEvent::LandingPreview(job, client.preview_landing(job).map_err(failure))
        });
    }

    pub(super) fn load_check_output(&self, job: JobId) {
        self.spawn(move |client| {
            client.never_start_supervisor();
            let (output, _) = client.command_output(job, 0, false).unwrap_or_default();
            ViewEvent::CheckOutput(job, last_lines(&output))
        });
    }

    pub(super) fn search(&self, filter: String) {
        self.spawn(move |client| {
            let hits =
                client.request(&Request::Search { filter: filter.clone(), excerpts: EXCERPTS });
            let hits =
                hits.map(|hits| if let Response::Hits(hits) = hits { hits } else { Vec::new() });
            ViewEvent::Hits { query: filter, hits: hits.map_err(failure) }
        });
    }

    pub(super) fn list_paths(&self, typed: String, from: PathBuf) {
        self.spawn(move |_| ViewEvent::Paths { found: paths(&typed, &from), typed });
    }

    /// Sends the job's screen, and each change to it, until the task is aborted.
    pub(super) fn preview(&self, job: JobId) -> tokio::task::AbortHandle {
        let paths = self.paths.clone();
        let events = self.events.clone();
        let show = move |WatchedScreen { text, is_live }| {
            let screen = JobScreen { job, lines: styled_lines(&text), is_live };
            let _ = events.send(ViewEvent::Screen(screen));
        };
        let watch = async move { watch_screen(&paths, job, show).await };
        tokio::spawn(watch).abort_handle()
    }
}

/// What a half-typed path could become, written as it is. A directory ends in a slash.
fn paths(typed: &str, from: &Path) -> Vec<String> {
    let (parent, start) = typed.split_at(typed.rfind('/').map_or(0, |at| at + 1));
    let entries = std::fs::read_dir(from.join(untilde(parent, std::env::home_dir().as_deref())));
    let names = entries.into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let shown = name.starts_with(start) && (start.starts_with('.') || !name.starts_with('.'));
        shown.then(|| format!("{parent}{name}{}", if entry.path().is_dir() { "/" } else { "" }))
    });
    let mut names: Vec<_> = names.collect();
    // Directories come first, so that a crowd of files cuts none of them off.
    names.sort_by(|a, b| (!a.ends_with('/'), a).cmp(&(!b.ends_with('/'), b)));
    names.truncate(PATHS);
    names
}

/// Feeds the view from the supervisor, and finds it again after a crash. It returns `None` once
/// the view has closed.
fn subscribe(
    mut client: Client,
    events: &UnboundedSender<ViewEvent>,
    reconnects: &mpsc::Receiver<()>,
) -> Option<()> {
    let send = |event| events.send(event).ok();
    loop {
        let mut response = match client.request(&Request::Subscribe { jobs: None, view: true }) {
            Ok(response) => Ok(response),
            Err(error) => {
                send(ViewEvent::Error(failure(error)))?;
                Ok(Response::Stopping)
            }
        };
        if let Some(warning) = client.warning() {
            send(ViewEvent::Error(warning))?;
        }
        let state = loop {
            send(match response {
                Ok(Response::Rows(rows)) => ViewEvent::Rows(rows),
                Ok(Response::Prompts(prompts)) => ViewEvent::Prompts(prompts),
                Ok(Response::Listed) => ViewEvent::Listed,
                Ok(Response::Changed(row)) => ViewEvent::Changed(row),
                Ok(Response::Removed(id)) => ViewEvent::Removed(id),
                Ok(Response::Event { event, watched }) => ViewEvent::JobEvent { event, watched },
                Ok(_) => break ConnectionState::Stopped,
                Err(_) => break ConnectionState::Reconnecting,
            })?;
            response = client.next_change();
        };
        send(ViewEvent::Connection(state))?;
        if state == ConnectionState::Stopped {
            reconnects.recv().ok()?;
        }
        std::thread::sleep(RECONNECT_PAUSE);
        client = Client::new(client.paths);
    }
}
