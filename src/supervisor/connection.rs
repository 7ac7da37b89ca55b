//! One client's connection.

use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::Message;
use crate::protocol::Wire;
use crate::protocol::client::{Response, VERSION};

/// Several whole lists of 10,000 jobs. A client further behind is dropped, and can connect again.
const MAX_UNREAD: usize = 64 << 20;

/// The way back to a client.
#[derive(Clone)]
pub struct Peer(UnboundedSender<Response>);

impl Peer {
    pub fn send(&self, response: Response) {
        let _ = self.0.send(response);
    }

    pub fn is_open(&self) -> bool {
        !self.0.is_closed()
    }
}

pub async fn serve(mut wire: Wire, inbox: UnboundedSender<Message>) {
    let (peer, mut responses) = unbounded_channel();
    while wire.queued() < MAX_UNREAD {
        tokio::select! {
            biased;
            request = wire.receive::<Box<serde_json::value::RawValue>>() => {
                let Some(request) = request else { return };
                match serde_json::from_str(request.get()) {
                    Ok(request) => drop(inbox.send(Message::Request(request, Peer(peer.clone())))),
                    Err(_) => wire.send(&Response::Refused(format!(
                        "the supervisor, version {VERSION}, does not know this request; \
                         run `roost daemon stop --keep-workers`"
                    ))),
                }
            }
            Some(response) = responses.recv() => {
                wire.send(&response);
                if matches!(response, Response::Rows(_)) {
                    tokio::task::yield_now().await;
                }
            }
        }
    }
}
