//! A job's record as it is stored, in types of its own.
//!
//! These read every earlier format too. The rest of roost can change without changing them.
//! A change to them needs a default for the old records, and a new format.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::job::{self, JobId, ReplyId, Run, Size, Ticket};
use crate::sys::Limits;

/// Defines a stored struct, and its conversions from and to the struct that roost works with.
macro_rules! stored_struct {
    ($name:ident = $live:path { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? } $($unstored:ident)?) => {
        #[derive(Serialize, Deserialize)]
        struct $name {
            $($(#[$attribute])* $field: $type,)*
        }

        impl Convert<$name> for $live {
            fn convert(self) -> $name {
                $name { $($field: self.$field.convert(),)* }
            }
        }

        impl Convert<$live> for $name {
            fn convert(self) -> $live {
                $live { $($field: self.$field.convert(),)* $($unstored: Default::default())? }
            }
        }
    };
}

/// The same for an enum.
macro_rules! stored_enum {
    ($name:ident = $live:ty { $($(#[$attribute:meta])* $variant:ident $(($value:ident: $type:ty))?),* $(,)? }) => {
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        enum $name {
            $($(#[$attribute])* $variant $(($type))?,)*
        }

        impl Convert<$name> for $live {
            fn convert(self) -> $name {
                match self {
                    $(Self::$variant $(($value))? => $name::$variant $(($value.convert()))?,)*
                }
            }
        }

        impl Convert<$live> for $name {
            fn convert(self) -> $live {
                type Live = $live;
                match self {
                    $(Self::$variant $(($value))? => Live::$variant $(($value.convert()))?,)*
                }
            }
        }
    };
}

/// Values that are stored as they are.
macro_rules! stored_as_is {
    ($($type:ty),*) => {$(
        impl Convert<$type> for $type {
            fn convert(self) -> $type {
                self
            }
        }
    )*};
}

trait Convert<T> {
    fn convert(self) -> T;
}

impl<A: Convert<B>, B> Convert<Option<B>> for Option<A> {
    fn convert(self) -> Option<B> {
        self.map(Convert::convert)
    }
}

impl<A: Convert<B>, B> Convert<Vec<B>> for Vec<A> {
    fn convert(self) -> Vec<B> {
        self.into_iter().map(Convert::convert).collect()
    }
}

stored_as_is!(bool, u8, u32, i32, u64, usize, String, PathBuf, Timestamp);
stored_as_is!(JobId, ReplyId, Run, Ticket, (Ticket, ReplyId), Size, Limits);
stored_as_is!(BTreeMap<String, String>, BTreeMap<String, Timestamp>);

stored_struct!(Record = job::Job {
    id: JobId,
    name: String,
    spec: Spec,
    worktree: Option<Worktree>,
    size: Size,
    created_at: Timestamp,
    changed_at: Timestamp,
    progress_at: Timestamp,
    seen_at: Timestamp,
    pinned: bool,
    archived: bool,
    unread: bool,
    state: RowState,
    standing: Standing,
    conversation: Conversation,
    phase: Phase,
    run: Run,
    ending: Option<Ending>,
    reaped: bool,
    exit_code: Option<i32>,
    setback: Option<StartFailure>,
    restarted: bool,
    stumbles: u8,
    ends: u32,
    outbox: Vec<Reply>,
    last_reply: ReplyId,
    last_ticket: Ticket,
    unanswered: Option<(Ticket, ReplyId)>,
});

stored_struct!(Spec = job::Spec {
    kind: Kind,
    agent: String,
    argv: Vec<String>,
    #[serde(default)]
    dispatch_flags: usize,
    resume: Option<Vec<String>>,
    model: Option<String>,
    cwd: PathBuf,
    umask: u32,
    limits: Option<Limits>,
    keep: Option<Keep>,
    data_dir: Option<PathBuf>,
    chat: Option<String>,
    seed: u64,
});

stored_struct!(Worktree = job::Worktree {
    path: PathBuf,
    repository: PathBuf,
    branch: String,
    base: String,
    target: Option<String>,
    added: u64,
    removed: u64,
});

stored_struct!(Conversation = job::Conversation {
    id: Option<String>,
    #[serde(flatten)]
    cursor: Cursor,
    #[serde(default)]
    unrecorded: bool,
    #[serde(default)]
    settings: BTreeMap<String, String>,
    #[serde(default)]
    tasks: BTreeMap<String, Timestamp>,
    reports: bool,
    begun: bool,
    resume: Option<Resume>,
    #[serde(rename = "gist")]
    answer_start: Option<String>,
    question: Option<String>,
    model: Option<String>,
    tokens: u64,
});

stored_struct!(Cursor = job::Cursor {
    transcript: Option<PathBuf>,
    offset: u64,
    #[serde(default)]
    is_blank: bool,
});

// Its text is stored once, in a table of its own.
stored_struct!(Reply = job::Reply {
    id: ReplyId,
    raw: bool,
    nudge: bool,
    delivery: Delivery,
    suspected: bool,
    #[serde(default)]
    exposed: bool,
    cause: Option<String>,
} text);

stored_struct!(Resume = job::Resume { argv: Vec<String>, cwd: Option<PathBuf>, });
stored_struct!(Turn = job::Turn { reported: bool, recorded: Option<Outcome>, });
stored_struct!(StartFailure = job::StartFailure { cause: String, at: Timestamp });

stored_enum!(Kind = job::Kind { Custom, Command, Followed, #[serde(untagged)] BuiltIn(name: String), });
stored_enum!(Keep = job::Keep { Forever, Millis(millis: u64), });
stored_enum!(RowState = job::RowState { Working, NeedsInput, Idle, Done, Failed, Stopped });
stored_enum!(Phase = job::Phase { Down, Starting, Up });
stored_enum!(Outcome = job::Outcome { Answered, Cancelled, Failed(cause: String), });

stored_enum!(Standing = job::Standing {
    Working(turn: Turn), Asked, Idle, Done, Failed(cause: String), Stopped(note: String),
});

stored_enum!(Ending = job::Ending {
    Reap(reason: String), Restart, Copy(cause: String), Shutdown, Stop, Remove,
});

stored_enum!(
    Delivery =
        job::Delivery { Waiting, Offered, Typed, Held, Uncertain, Refused, Delivered, Cancelled }
);

pub fn encode(job: &job::Job) -> serde_json::Result<String> {
    serde_json::to_string::<Record>(&job.clone().convert())
}

pub fn decode(record: &str) -> serde_json::Result<job::Job> {
    serde_json::from_str::<Record>(record).map(Convert::convert)
}

/// A failed job that stands in for a record that cannot be read, so that it can be seen and removed.
pub fn stand_in(id: JobId, record: &str, cause: &str) -> job::Job {
    let parts: serde_json::Value = serde_json::from_str(record).unwrap_or_default();
    let name = parts["name"].as_str().map_or_else(|| id.to_string(), job::text::line);
    let spec = job::Spec::new(job::Kind::Command, "unknown", Vec::new(), "/".into());
    let standing = job::Standing::Failed(format!("its record cannot be read: {cause}"));
    job::Job {
        standing,
        state: job::RowState::Failed,
        ..job::Job::new(id, name, spec, Timestamp::now())
    }
}
