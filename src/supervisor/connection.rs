//! One client's connection.

use std::sync::Arc;

use serde_json::value::RawValue;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::{Input, output};
use crate::config::Paths;
use crate::protocol::Wire;
use crate::protocol::client::{FIRST_PROTOCOL, PROTOCOL, Request, Response, VERSION};

/// Several whole lists of 10,000 jobs. A client further behind is dropped, and can connect again.
const MAX_UNREAD: usize = 64 << 20;

/// The way back to a client.
#[derive(Clone)]
pub(super) struct Peer(UnboundedSender<Response>);

impl Peer {
    pub(super) fn send(&self, response: Response) {
        let _ = self.0.send(response);
    }

    pub(super) fn is_open(&self) -> bool {
        !self.0.is_closed()
    }
}

fn not_understood(protocol: u32) -> Response {
    Response::Refused(match protocol {
        PROTOCOL => format!("the supervisor, version {VERSION}, cannot read this request"),
        ..PROTOCOL => {
            format!("the supervisor is version {VERSION} and this roost is older; use that version")
        }
        _ => format!("the supervisor is version {VERSION}; run `roost daemon stop --keep-workers`"),
    })
}

pub(super) async fn serve(mut wire: Wire, paths: Arc<Paths>, inbox: UnboundedSender<Input>) {
    let (sender, mut responses) = unbounded_channel();
    let (peer, mut protocol) = (Peer(sender), FIRST_PROTOCOL);
    while wire.queued() < MAX_UNREAD {
        let line = tokio::select! {
            biased;
            line = wire.receive::<Box<RawValue>>() => line,
            Some(response) = responses.recv() => {
                wire.send(&response);
                if matches!(response, Response::Rows(_)) {
                    tokio::task::yield_now().await;
                }
                continue;
            }
        };
        let Some(line) = line else { return };
        let is_understood = |request: &Request| {
            protocol == PROTOCOL
                || matches!(
                    request,
                    Request::Speaks(_) | Request::Status | Request::Shutdown { .. }
                )
        };
        match serde_json::from_str(line.get()).ok().filter(is_understood) {
            None => wire.send(&not_understood(protocol)),
            Some(Request::Speaks(version)) => protocol = version,
            Some(Request::Screen { job, follow }) => {
                output::send_screens(&paths.job(job), follow, &mut wire).await;
            }
            Some(request) => {
                let _ = inbox.send(Input::Request(request.into(), peer.clone()));
            }
        }
    }
}
