//! Reads on in a job's transcript, one JSON record a line. Unknown records are skipped.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{Adapter, adapter, chats};
use crate::job::{Job, Kind, MAX_TEXT_BYTES, Status};
use crate::lifecycle::{Entry, Identity, Reading};

/// How much is read of a conversation that began elsewhere: its last turns, and in a few ms.
const PAST_BYTES: u64 = 2 << 20;

/// A longer record is an image or a dump, never a message.
const MAX_RECORD: u64 = 32 << 20;

/// Finds the worker's conversation, and what has been added to it.
pub fn read(job: &Job, status: Option<&Status>) -> Reading {
    let mut reading = Reading::default();
    let Some(adapter) = adapter(job.spec.kind) else { return reading };
    if job.spec.kind == Kind::Followed {
        let (identity, chat) = chats::look(job);
        (reading.identity, reading.chat) = (identity, chat);
    } else if let Some(status) = status {
        reading.identity = adapter.identify(job, status);
    }
    let known = &job.conversation;
    let (id, same) = match &reading.identity {
        Identity::Unknown => (known.id.as_ref(), true),
        Identity::Blank => (None, false),
        Identity::Is(id) => (Some(id), known.id.as_ref() == Some(id)),
    };
    let path = known.transcript.clone().filter(|_| same);
    reading.offset = if path.is_some() { known.offset } else { 0 };
    let Some(path) = path.or_else(|| adapter.locate(&job.spec, id?)) else { return reading };
    let expects_receipt = job.outbox.iter().any(|reply| reply.delivery.is_in_flight());
    if let Err(error) = read_on(adapter, &path, expects_receipt, &mut reading) {
        reading.unreadable = error.kind() != io::ErrorKind::NotFound;
    }
    reading.transcript = Some(path);
    reading
}

/// The directory that a conversation began in, and its first message.
pub fn origin(adapter: &dyn Adapter, path: &Path) -> io::Result<(Option<PathBuf>, Option<String>)> {
    let lines = BufReader::new(File::open(path)?.take(PAST_BYTES)).lines().map_while(Result::ok);
    let (mut cwd, mut entries) = (None, Vec::new());
    for record in lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok()) {
        cwd =
            cwd.or(record["cwd"].as_str().or(record["payload"]["cwd"].as_str()).map(PathBuf::from));
        adapter.interpret(&record, &mut entries);
        if let Some(Entry::Said(first)) =
            entries.drain(..).find(|entry| matches!(entry, Entry::Said(_)))
        {
            return Ok((cwd, Some(first)));
        }
    }
    Ok((cwd, None))
}

fn read_on(
    adapter: &dyn Adapter,
    path: &Path,
    whole: bool,
    reading: &mut Reading,
) -> io::Result<()> {
    #[derive(Deserialize)]
    struct Head<'a> {
        #[serde(borrow)]
        r#type: Cow<'a, str>,
    }

    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    if reading.offset == 0 && !whole {
        reading.offset = length.saturating_sub(PAST_BYTES);
    }
    // A file that was rewritten shorter holds nothing new.
    reading.offset = file.seek(SeekFrom::Start(reading.offset.min(length)))?;
    let (mut file, mut line) = (BufReader::new(file), Vec::new());
    loop {
        line.clear();
        let count = (&mut file).take(MAX_RECORD).read_until(b'\n', &mut line)? as u64;
        if !line.ends_with(b"\n") && count < MAX_RECORD {
            break;
        }
        reading.offset += count;
        let wanted =
            serde_json::from_slice(&line).is_ok_and(|head: Head| adapter.wants(&head.r#type));
        if let Some(record) = wanted.then(|| serde_json::from_slice(&line).ok()).flatten() {
            adapter.interpret(&record, &mut reading.entries);
        }
    }
    reading.entries.retain_mut(|entry| match entry {
        Entry::Text(text) => {
            text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
            !text.trim().is_empty()
        }
        _ => true,
    });
    Ok(())
}
