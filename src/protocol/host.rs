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

pub const VERSION: u32 = 3;

/// The first version whose hosts wait for [`ToHost::Speaks`].
pub const FIRST_TO_CHECK: u32 = 3;

/// All that a new host needs. It comes over the socket, so no secret is on a command line.
#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub job: JobId,
    pub run: Run,
    pub kind: Kind,
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: Env,
    /// Kept for the next supervisor.
    pub secrets: Env,
    pub umask: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,
    pub size: Size,
    pub profile: Profile,
    /// Whether the worker is known to send status reports, so that silence means a dialog.
    pub reports: bool,
}

/// Comes with the descriptor of the user's terminal, which the host then reads and writes itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct Handover {
    pub size: Size,
    pub detach: Key,
    /// Written just before the first picture, to end whatever the client was showing.
    pub prologue: String,
    /// Text typed while the job woke.
    pub typed: String,
    pub profile: Profile,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToHost {
    Launch(Box<Launch>),
    /// Asks for [`FromHost::Hello`], to make this connection the supervisor's in place of any other.
    Supervise,
    /// The answer to that greeting: the newest version that the supervisor knows. A host takes no
    /// order from one that does not know its own.
    Speaks(u32),
    Order(Order),
    /// Asks for [`FromHost::Ready`] at the worker's first picture.
    AwaitPicture,
    Attach(Box<Handover>),
    Resize(Size),
    /// Bytes for the attached terminal, such as a notification, to go between two sequences.
    Notice(String),
    Detach,
    /// Asks for a picture now and after every change.
    Watch,
}

/// A place in a job's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub segment: u64,
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picture {
    pub text: String,
    /// How many of its lines the program has finished with.
    pub finished: usize,
    /// Where the history ends, which the picture follows.
    pub history: Position,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReleaseReason {
    Detached,
    WorkerEnded,
    /// The worker is ending, or has drawn nothing yet, so the terminal was not touched.
    NotNow,
    /// The terminal is the job's own, and was not touched.
    Inside,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromHost {
    /// The host holds its job's lock.
    Hello {
        version: u32,
        pid: u32,
        secrets: Env,
    },
    LaunchFailed(String),
    Status(Box<Status>),
    Exit(Box<Exit>),
    Ready,
    /// What would restore the terminal if the host died now.
    Undo(String),
    /// The host has let go of the terminal. `unread` was typed after the detach key.
    #[serde(rename = "parted")]
    Released {
        why: ReleaseReason,
        restored: bool,
        unread: Vec<u8>,
    },
    Picture(Picture),
}
