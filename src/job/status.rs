//! What a host says about its worker, and what it can be told to do.
//!
//! A host outlives upgrades, so these types are part of the versioned host protocol.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Dialog, Env, Filling, Run, Size, Ticket, hide_arguments};

/// What a worker is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// Running, and it has sent no status report.
    #[default]
    Silent,
    /// With no report, and blocked on its terminal after this prompt.
    Prompting {
        /// The line that the cursor is on.
        prompt: String,
        /// Whether it asks for a password.
        secret: bool,
    },
    /// It reports that it is in a turn.
    Working,
    /// It has this dialog open.
    Blocked(Dialog),
    /// It is at its prompt, and has finished nothing since the last key.
    Idle,
    /// It is at its prompt after a turn.
    Done,
    /// It is at its prompt after a turn that failed.
    Error,
}

impl Activity {
    /// Whether the worker reports that it is at its own prompt.
    pub(crate) fn is_rest(&self) -> bool {
        matches!(self, Self::Idle | Self::Done | Self::Error)
    }
}

/// Text that the user left in the agent's input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Draft {
    /// The input is empty.
    #[default]
    None,
    /// The agent can set it aside while a reply is typed.
    Stashable,
    /// No reply can be typed until it is sent or discarded.
    Blocking,
}

/// How a worker says that it can be brought back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resume {
    /// The whole command.
    pub argv: Vec<String>,
    /// Where to run it, if not where the job began.
    pub cwd: Option<PathBuf>,
}

/// What became of a ticket that the host took.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Typing {
    /// It is being typed, and no key has submitted it.
    Begun,
    /// The key that submits it has been pressed.
    Submitted,
    /// Submitted at a password prompt, so the text must not be kept.
    Concealed,
    /// A dialog or a turn came before it was submitted. The host clears what it had typed.
    Withdrawn,
    /// The same, in an input that the host cannot see, where the text may still be.
    Abandoned,
    /// It cannot be put in, or submitted from, this input box, for this reason.
    Failed(String),
}

/// A reply that was submitted, and is in the agent's input box again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Returned {
    /// The ticket that it was typed under.
    pub ticket: Ticket,
    /// Whether a dialog or an interrupt came between. If not, the agent turned it away.
    pub disturbed: bool,
}

/// All that a host knows of its worker. Each one replaces the last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    /// The worker's.
    pub pid: u32,
    /// What the worker is doing.
    pub activity: Activity,
    /// The report's message, or the last line on the screen if there is no report.
    pub message: Option<String>,
    /// How many turns have ended, so that none is missed between two statuses.
    pub ends: u32,
    /// Whether its dialog is one that it opened at rest, with no turn under way.
    pub between_turns: bool,
    /// Whether its dialog stands for a set-up that roost cannot work with.
    pub unsupported: bool,
    /// The permission mode that its screen showed last.
    pub mode: Option<String>,
    /// Whether a child status record is open.
    pub child_open: bool,
    /// Work that goes on beside the conversation.
    pub background: Option<String>,
    /// How the worker last said that it can be brought back.
    pub resume: Option<Resume>,
    /// Whether the worker has withdrawn its resume command and gone on, as at a new conversation.
    pub resume_cleared: bool,
    /// The part of the window title that names the conversation.
    pub title: Option<String>,
    /// Whether a terminal is attached.
    pub attached: bool,
    /// What the user has left in the agent's input.
    pub draft: Draft,
    /// Whether it may have been rewound since its last turn, which a resume would undo.
    pub rewound: bool,
    /// The size of the worker's terminal.
    pub size: Option<Size>,
    /// The last ticket that the host took, and what became of it.
    pub typed: Option<(Ticket, Typing)>,
    /// Whether nobody else has pressed a key since that ticket was taken.
    pub typed_alone: bool,
    /// A reply that the agent has put back in its input.
    pub returned: Option<Returned>,
    /// Why the agent turned the last message away, if its screen says so.
    pub shown_refusal: Option<String>,
    /// How many orders of this connection have been dealt with.
    pub handled: u64,
    /// Why the last answer, password or discarding of a draft was not carried out.
    pub refusal: Option<String>,
    /// Whether the worker has been told to end.
    pub ending: bool,
    /// Goes up while a working agent prints, as a cue to read its transcript.
    #[serde(rename = "pulse")]
    pub heartbeat: u32,
}

impl Status {
    /// A worker's resume command can repeat the secrets on its own command line.
    pub(crate) fn hide_arguments(&mut self, secrets: &Env) {
        if let Some(resume) = &mut self.resume {
            hide_arguments(&mut resume.argv, secrets);
        }
    }
}

/// How a worker ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exit {
    /// Which of the job's workers it was.
    pub run: Run,
    /// The machine's boot that it happened in.
    pub boot: String,
    /// Its exit status, if it exited.
    pub code: Option<i32>,
    /// The signal that ended it, if one did.
    pub signal: Option<i32>,
    /// Whether the user's keys came just before.
    pub by_user: bool,
    /// Whether the host was told to end by someone other than roost.
    pub hung_up: bool,
    /// The line of its output that most likely says why.
    pub last_line: Option<String>,
    /// The host's last status.
    pub status: Status,
}

/// What the supervisor tells a host. The host checks each against what it sees now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Types a reply, if the worker rests. `force` does not ask that of a command.
    Type {
        /// Names this attempt.
        ticket: Ticket,
        /// The reply.
        text: Arc<str>,
        /// Whether it may be taken for one of the agent's own commands.
        raw: bool,
        /// Whether to type into a command that is not seen to read.
        force: bool,
    },
    /// Types at a password prompt, if one is still open.
    TypeSecret(Arc<str>),
    /// Picks an option of that dialog, or declines it.
    Answer {
        /// The id of the dialog that the user saw.
        dialog: String,
        /// The index of the option to press Enter on, or `None` to decline. The button below a
        /// list of boxes comes after the last.
        option: Option<usize>,
        /// It is empty unless the dialog says that it takes more.
        #[serde(default, skip_serializing_if = "Filling::is_empty")]
        filling: Filling,
    },
    /// Presses the key that ends a turn.
    Interrupt,
    /// Clears what the user has left in the agent's input.
    DiscardDraft,
    /// Ends the worker, if nothing keeps it awake.
    Reap,
    /// Ends the worker, whatever it is doing.
    End,
}
