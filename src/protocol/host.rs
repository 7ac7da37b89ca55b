//! What a host hears and says.
//!
//! A host outlives upgrades. So a later roost must still speak every released version of this, and
//! a new field needs a default.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::Key;
use crate::job::{Env, Exit, JobId, Kind, Order, Run, Size, Status};
use crate::sys::Limits;
use crate::terminal::Profile;

/// The version of the messages in this file, and in `job/status.rs`.
pub const VERSION: u32 = 3;

/// The first version whose hosts wait for [`ToHost::Speaks`].
pub(crate) const FIRST_TO_CHECK: u32 = 3;

/// All that a new host needs. It comes over the socket, so no secret is on a command line.
#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    /// Whose worker it is.
    pub job: JobId,
    /// Which of that job's workers.
    pub run: Run,
    /// What drives it.
    pub kind: Kind,
    /// The whole command, secrets and all.
    pub argv: Vec<String>,
    /// Where to run it.
    pub cwd: PathBuf,
    /// The whole environment.
    pub env: Env,
    /// Kept for the next supervisor.
    pub secrets: Env,
    /// That of the dispatching shell.
    pub umask: u32,
    /// Those of the dispatching shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,
    /// The size of its terminal.
    pub size: Size,
    /// What the host answers when the worker asks about its terminal.
    pub profile: Profile,
    /// Whether the worker is known to send status reports, so that silence means a dialog.
    pub reports: bool,
}

/// Comes with the descriptor of the user's terminal, which the host then reads and writes itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct Handover {
    /// The size of the user's terminal.
    pub size: Size,
    /// The key that gives the terminal back.
    pub detach: Key,
    /// Another that does, and that the client then gets to read.
    #[serde(default)]
    pub next_job: Option<Key>,
    /// Written just before the first picture, to end whatever the client was showing.
    pub prologue: String,
    /// Text typed while the job woke.
    pub typed: String,
    /// What the user's terminal has said about itself.
    pub profile: Profile,
}

/// What the supervisor, or a client on this machine, says to a host.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToHost {
    /// Starts the worker. It is the first thing that a new host hears.
    Launch(Box<Launch>),
    /// Asks for [`FromHost::Hello`], to make this connection the supervisor's in place of any other.
    Supervise,
    /// The answer to that greeting: the newest version that the supervisor knows. A host takes no
    /// order from one that does not know its own.
    Speaks(u32),
    /// From the supervisor alone.
    Order(Order),
    /// Asks for [`FromHost::Ready`] at the worker's first picture.
    AwaitPicture,
    /// Hands the user's terminal to the host.
    Attach(Box<Handover>),
    /// The attached terminal has this size now.
    Resize(Size),
    /// Bytes for the attached terminal, such as a notification, to go between two sequences.
    Notice(String),
    /// Asks for the terminal back.
    Detach,
    /// Asks for a picture now and after every change.
    Watch,
}

/// A place in a job's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// The number of a history file.
    pub segment: u64,
    /// A byte in that file.
    pub offset: u64,
}

/// A worker's screen at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picture {
    /// Its lines, with the escape sequences of their colours.
    pub text: String,
    /// How many of its lines the program has finished with.
    pub finished: usize,
    /// Where the history ends, which the picture follows.
    pub history: Position,
}

/// Why a host has let go of a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReleaseReason {
    /// The user or the client asked.
    Detached,
    /// There is nothing left to show.
    WorkerEnded,
    /// The worker is ending, or has drawn nothing yet, so the terminal was not touched.
    NotNow,
    /// The terminal is the job's own, and was not touched.
    Inside,
}

/// What a host says.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromHost {
    /// The host holds its job's lock.
    Hello {
        /// The host's [`VERSION`].
        version: u32,
        /// The host's own.
        pid: u32,
        /// The job's, which an earlier supervisor gave it.
        secrets: Env,
    },
    /// The worker could not be started, for this reason.
    LaunchFailed(String),
    /// Sent to the supervisor at each change.
    Status(Box<Status>),
    /// The worker and all that it started are gone.
    Exit(Box<Exit>),
    /// The answer to [`ToHost::AwaitPicture`].
    Ready,
    /// What would restore the terminal if the host died now.
    Undo(String),
    /// The host has let go of the terminal. `unread` was typed after the detach key.
    #[serde(rename = "parted")]
    Released {
        /// What led to it.
        why: ReleaseReason,
        /// Whether the terminal took all the bytes that undo the worker's modes.
        restored: bool,
        /// Keys for the client to act on.
        unread: Vec<u8>,
    },
    /// The answer to [`ToHost::Watch`].
    Picture(Picture),
}
