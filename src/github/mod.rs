//! Pull requests, through the user's own `gh`. Everything here blocks, apart from `schedule`.

mod checks;
mod comments;
mod gh;
mod open;
mod schedule;
mod status;

pub(crate) use self::checks::failure_log;
pub(crate) use self::comments::comments;
pub(crate) use self::gh::{Gh, GhError};
pub(crate) use self::open::Opening;
pub(crate) use self::schedule::{PollEnd, Schedule};
pub(crate) use self::status::{Lookup, Statuses, statuses};
