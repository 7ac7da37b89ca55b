//! Answers requests for what a job has printed. None of this runs on the main task.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::time::Duration;

use crate::config::JobPaths;
use crate::host;
use crate::job::text;
use crate::protocol::Wire;
use crate::protocol::client::{Page, Response};
use crate::protocol::host::{FromHost, Position, ToHost};
use crate::worktree::OutputLog;

const PAGE_BYTES: u64 = 1 << 20;

/// A host answers between any two reads of its worker, so one that has not by now is frozen.
const HOST_PATIENCE: Duration = Duration::from_secs(10);

/// Sends the live screen once, or at every change, and the saved one when there is no live one.
/// A slow client gets fewer pictures, as a host sends none while its last is unread.
pub(super) async fn send_screens(folder: &JobPaths, follow: bool, client: &mut Wire) {
    if let Some(mut host) = host::connect(folder).await {
        host.send(&ToHost::Watch);
        let Ok(mut message) = tokio::time::timeout(HOST_PATIENCE, host.receive()).await else {
            return client.send(&Response::Refused(host::NOT_RESPONDING.into()));
        };
        while let Some(FromHost::Picture(picture)) = message {
            client.send(&Response::Screen(picture));
            if !follow {
                return;
            }
            client.flush().await;
            message = tokio::select! {
                message = host.receive() => message,
                _ = client.receive::<serde::de::IgnoredAny>() => return,
            };
        }
    }
    // A job that has had no worker yet shows its set-up.
    let setup = |_| OutputLog(folder.command_output()).text();
    client.send(&Response::LastScreen(
        std::fs::read_to_string(folder.screen()).unwrap_or_else(setup),
    ));
}

pub(super) fn of_command(log: &OutputLog, from: u64, whole_lines: bool) -> Response {
    let (start, mut bytes) = log.read(from).unwrap_or((from, Vec::new()));
    if whole_lines {
        bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |at| at + 1));
    }
    let gap = if start > from { "[earlier output was dropped]\n" } else { "" };
    let next = start + bytes.len() as u64;
    Response::CommandOutput { text: gap.to_owned() + &text::printed(&bytes), next }
}

/// The next stretch of a job's history, from `from` or its start, up to `until` or its end.
pub(super) fn history(
    folder: &JobPaths,
    from: Option<Position>,
    until: Option<Position>,
) -> io::Result<Page> {
    let wanted = from.map_or(0, |from| from.segment);
    let segments = folder.segments().into_iter().filter(|&segment| segment >= wanted);
    let mut page = Page { text: String::new(), next: from.unwrap_or_default(), has_gap: false };
    for segment in segments.filter(|&segment| until.is_none_or(|until| segment <= until.segment)) {
        if segment != page.next.segment {
            page.has_gap |= from.is_some()
                && (segment > page.next.segment + 1 || !folder.history(wanted).exists());
            page.next = Position { segment, offset: 0 };
        }
        let end =
            until.filter(|until| until.segment == segment).map_or(u64::MAX, |until| until.offset);
        let (mut file, mut bytes) = (File::open(folder.history(segment))?, Vec::new());
        file.seek(SeekFrom::Start(page.next.offset))?;
        file.take(end.saturating_sub(page.next.offset).min(PAGE_BYTES)).read_to_end(&mut bytes)?;
        if bytes.len() as u64 == PAGE_BYTES {
            bytes.truncate(whole_part(&bytes));
        }
        if !bytes.is_empty() {
            page.next.offset += bytes.len() as u64;
            page.text = String::from_utf8_lossy(&bytes).into_owned();
            break;
        }
    }
    Ok(page)
}

/// How much of a page cuts no line, or failing that no escape sequence or character.
fn whole_part(bytes: &[u8]) -> usize {
    let before_last =
        |is_start: fn(&u8) -> bool| bytes.iter().rposition(is_start).filter(|&at| at > 0);
    (memchr::memrchr(b'\n', bytes).map(|at| at + 1))
        .or_else(|| before_last(|&byte| byte == 0x1b))
        .or_else(|| before_last(|&byte| byte & 0xc0 != 0x80))
        .unwrap_or(bytes.len())
}
