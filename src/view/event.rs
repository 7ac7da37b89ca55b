//! What goes into the view's state, and what comes out of it for the driver to do.

use std::path::PathBuf;
use std::sync::Arc;

use super::conversation::{LoadedPeek, Passage};
use super::job_list::ListSettings;
use super::preview::JobScreen;
use super::review::{ReviewEffect, ReviewEvent};
use super::saved::ProjectOptions;
use super::syntax::ColouredCode;
use crate::agents::AgentCommand;
use crate::agents::chats::Listed;
use crate::client::Done;
use crate::client::console::ConsoleEvent;
use crate::client::conversations::PastConversation;
use crate::client::dispatch::Plan;
use crate::config::Config;
use crate::job::{Event, JobId, Row};
use crate::lifecycle::JobAction;
use crate::protocol::client::{Hit, LandingPreview, PullRequestAction, Stretch};

/// The state of the view's subscription to the supervisor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ConnectionState {
    Connecting,
    Connected,
    Reconnecting,
    /// The supervisor was stopped on purpose, or cannot start. The next key starts it.
    Stopped,
}

/// Something that has happened, from the terminal, the supervisor or a background task.
pub(super) enum ViewEvent {
    Console(ConsoleEvent),
    Connection(ConnectionState),
    /// One batch of the full list, which is sent after each connection.
    Rows(Vec<Row>),
    /// The full list has arrived.
    Listed,
    Changed(Arc<Row>),
    Removed(JobId),
    /// An entry in a job's log. It is `watched` if someone is attached to the job.
    JobEvent {
        event: Arc<Event>,
        watched: bool,
    },
    Response {
        to: RequestKind,
        result: Result<Box<Done>, String>,
    },
    /// The answer to [`ViewEffect::LoadPeek`], or `None` if that failed.
    Peek(Option<Box<LoadedPeek>>),
    Coloured(Arc<Passage>, ColouredCode),
    /// A job's last answer, or `None` if it has given none.
    Answer {
        job: JobId,
        purpose: AnswerPurpose,
        text: Option<String>,
    },
    Hits {
        query: String,
        hits: Result<Vec<Hit>, String>,
    },
    Screen(JobScreen),
    Review(JobId, ReviewEvent),
    LandingPreview(JobId, Result<LandingPreview, String>),
    /// The last lines of a job's set-up or check.
    CheckOutput(JobId, Vec<String>),
    /// Earlier prompts from the store, newest first.
    Prompts(Vec<String>),
    /// The answer to [`ViewEffect::ListPaths`].
    Paths {
        typed: String,
        found: Vec<String>,
    },
    /// The answer to [`ViewEffect::ListCommands`].
    Commands {
        typed: String,
        found: Vec<AgentCommand>,
    },
    Branches(Vec<String>),
    Chats(Vec<Listed>),
    PastConversations(Vec<PastConversation>),
    /// The text as the user's own editor left it.
    Edited(String),
    /// The user is back from a shell or an editor, and may have changed files.
    Visited,
    Settings {
        config: Box<Config>,
        default_agent: Option<String>,
    },
    Error(String),
    /// Only time has passed.
    Tick,
}

/// What a request was, which decides what is done with its response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum RequestKind {
    /// The text goes back in the task box if the request fails.
    Dispatch { text: String },
    /// The text goes back in the job's draft if the request fails.
    Reply { job: JobId, text: String },
    /// The new row is selected, as after a dispatch.
    Follow,
    /// The text goes in the job's draft if the request succeeds.
    Withdraw { job: JobId, text: String },
    /// The hidden row is shown again if the request fails.
    Remove { job: JobId, name: String },
    /// Any other that the user asked for. The notice is shown before the supervisor's remark.
    Plain { notice: String },
    /// One that the view made by itself. Even its failure is not shown.
    Silent,
}

/// Why a job's last answer is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AnswerPurpose {
    Copy,
    HandOver,
}

/// What the user wants to open in a job's directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Visit {
    Shell,
    Editor,
    /// The editor, on a file. Its path is from the top of the checkout.
    File {
        path: String,
        line: u32,
    },
}

/// I/O that the driver does for the view.
pub(super) enum ViewEffect {
    Act {
        job: JobId,
        action: JobAction,
        kind: RequestKind,
    },
    /// Starts a job. The text is what was typed for it.
    Dispatch {
        plan: Box<Plan>,
        text: String,
    },
    /// Gives the terminal to a job, after the action that opens it.
    Attach(Arc<Row>, JobAction),
    LoadPeek(JobId, Stretch),
    Colour(Arc<Passage>),
    LoadAnswer(JobId, AnswerPurpose),
    /// Puts text on the clipboard.
    Copy(String),
    Review(JobId, ReviewEffect),
    PreviewLanding(JobId),
    LoadCheckOutput(JobId),
    PullRequest(JobId, PullRequestAction),
    /// Removes a job, and saves and removes its worktree whatever that holds.
    Discard(Arc<Row>),
    Search(String),
    /// Lists the files and directories that a half-typed path could become.
    ListPaths {
        typed: String,
        relative_to: PathBuf,
    },
    CheckDirectory(PathBuf),
    /// Lists the commands that a half-typed `/word` could become.
    ListCommands {
        typed: String,
        agent: String,
        cwd: PathBuf,
    },
    /// Lists the local branches of the repository that holds this directory.
    ListBranches(PathBuf),
    ListChats,
    ListPastConversations,
    Follow(Listed),
    /// Opens the text in the user's own editor.
    RunEditor(String),
    /// Gives the terminal to a program in that job's directory.
    Visit(Arc<Row>, Visit),
    Notify {
        title: String,
        text: String,
        needs_input: bool,
    },
    SaveListSettings(ListSettings),
    SaveProjectOptions(PathBuf, ProjectOptions),
    /// Paints the whole screen afresh.
    Redraw,
    Reconnect,
    Quit,
}

impl ViewEffect {
    /// Acts on a job, and then shows the supervisor's remark.
    pub(super) fn act(job: JobId, action: JobAction) -> Self {
        Self::act_with_notice(job, action, "")
    }

    /// Acts on a job, and then shows the notice and the supervisor's remark.
    pub(super) fn act_with_notice(
        job: JobId,
        action: JobAction,
        notice: impl Into<String>,
    ) -> Self {
        Self::Act { job, action, kind: RequestKind::Plain { notice: notice.into() } }
    }

    /// Acts on a job, and shows nothing whatever comes of it.
    pub(super) fn act_silently(job: JobId, action: JobAction) -> Self {
        Self::Act { job, action, kind: RequestKind::Silent }
    }
}

/// Keeps one request of a kind running at a time. Those that are wanted meanwhile become one.
#[derive(Default)]
pub(super) struct LatestRequest {
    is_running: bool,
    is_wanted: bool,
}

impl LatestRequest {
    pub(super) fn set_wanted(&mut self, is_wanted: bool) {
        self.is_wanted = is_wanted;
    }

    /// Says whether to send the request now, and if so counts it as running.
    pub(super) fn try_start(&mut self) -> bool {
        if self.is_running || !self.is_wanted {
            return false;
        }
        self.is_running = true;
        self.is_wanted = false;
        true
    }

    pub(super) fn finish(&mut self) {
        self.is_running = false;
    }
}
