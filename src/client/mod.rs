//! What the view and the commands share: reaching the supervisor, dispatching and attaching.

pub(crate) mod attach;
mod batch;
mod connection;
pub(crate) mod console;
pub(crate) mod conversations;
pub(crate) mod dispatch;
mod error;
mod launchd;
mod requests;
mod screen;
pub(crate) mod supervisor;

pub(crate) use self::error::{ClientError, unexpected};
pub(crate) use self::requests::{Client, Done};
pub(crate) use self::screen::{WatchedScreen, watch_screen};
