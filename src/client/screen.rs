//! Watches a job's screen without attaching to it.

use crate::config::Paths;
use crate::job::JobId;
use crate::protocol::Wire;
use crate::protocol::client::{Hello, PROTOCOL, Request, Response};

/// Sends a job's screen to `show`, and each change to it, until its worker ends. It starts no supervisor.
pub(crate) async fn watch_screen(
    paths: &Paths,
    job: JobId,
    mut show: impl FnMut(&str),
) -> Option<()> {
    let mut wire = Wire::connect(&paths.socket()).ok()?;
    wire.send(&Request::Speaks(PROTOCOL));
    wire.send(&Request::Screen { job, follow: true });
    wire.receive::<Hello>().await?;
    loop {
        match wire.receive().await? {
            Response::Screen(picture) => show(&picture.text),
            Response::LastScreen(text) | Response::Refused(text) => break show(&text),
            _ => break,
        }
    }
    Some(())
}
