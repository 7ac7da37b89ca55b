//! Watches a job's screen without attaching to it.

use crate::config::Paths;
use crate::job::JobId;
use crate::protocol::Wire;
use crate::protocol::client::{Hello, PROTOCOL, Request, Response};

/// A job's screen, as styled text.
pub(crate) struct WatchedScreen {
    pub(crate) text: String,
    /// False for the last screen of a worker that has ended.
    pub(crate) is_live: bool,
}

/// Sends a job's screen to `show`, and each change to it, until its worker ends. It starts no
/// supervisor.
pub(crate) async fn watch_screen(
    paths: &Paths,
    job: JobId,
    mut show: impl FnMut(WatchedScreen),
) -> Option<()> {
    let mut wire = Wire::connect(&paths.socket()).ok()?;
    wire.send(&Request::Speaks(PROTOCOL));
    wire.send(&Request::Screen { job, follow: true });
    wire.receive::<Hello>().await?;
    loop {
        match wire.receive().await? {
            Response::Screen(picture) => show(WatchedScreen { text: picture.text, is_live: true }),
            Response::LastScreen(text) | Response::Refused(text) => {
                break show(WatchedScreen { text, is_live: false });
            }
            _ => break,
        }
    }
    Some(())
}
