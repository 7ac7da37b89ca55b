//! Transcripts that are files of JSON records, one a line. Unknown records are skipped.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{ConversationStart, Entry, Reading, ToolCall, entries};
use crate::job::{ContextUse, Cursor};

/// How much is read of a conversation that began elsewhere: its last turns, and in a few ms.
const PAST_BYTES: u64 = 2 << 20;

/// A longer record is an image or a dump, never a message.
const MAX_RECORD: u64 = 32 << 20;

/// How one agent's records are read.
pub(super) struct Format {
    /// The values of `type` that are of interest. Other records are not parsed any further.
    pub(super) types: &'static [&'static str],
    pub(super) interpret: fn(&Value, &mut Vec<Entry>),
}

pub(super) fn start_of(transcript: PathBuf) -> Cursor {
    Cursor { transcript: Some(transcript), ..Cursor::default() }
}

pub(super) fn path_of(cursor: &Cursor) -> &Path {
    cursor.transcript.as_deref().unwrap_or(Path::new(""))
}

/// Keeps the place in a transcript that has been moved.
pub(super) fn follow_move(cursor: &mut Cursor, locate: impl FnOnce() -> Option<Cursor>) {
    if !path_of(cursor).exists()
        && let Some(moved) = locate()
    {
        cursor.transcript = moved.transcript;
    }
}

impl Format {
    pub(super) fn read_on(&self, reading: &mut Reading) -> io::Result<()> {
        let mut file = File::open(path_of(&reading.cursor))?;
        let length = file.metadata()?.len();
        let offset = &mut reading.cursor.offset;
        if let Some(last) = offset.checked_sub(1) {
            // A file that was rewritten no longer has a line's end where the last reading stopped.
            let mut byte = [0];
            reading.has_gap |= file.read_exact_at(&mut byte, last).is_err() || byte != *b"\n";
            *offset = length.min(*offset);
        } else if reading.may_skip_past {
            *offset = length.saturating_sub(PAST_BYTES);
        }
        file.seek(SeekFrom::Start(*offset))?;
        let mut lines = BufReader::new(file);
        while let Some((count, record)) = self.next_record(&mut lines)? {
            *offset += count;
            if let Some(record) = record {
                (self.interpret)(&record, &mut reading.entries);
                if reading
                    .forked_at
                    .is_some_and(|fork| written_at(&record).is_some_and(|at| at < fork))
                {
                    reading.entries.push(Entry::Branched);
                }
            }
        }
        Ok(())
    }

    /// Gives `pick` each record with its entries, from the start, until it returns something.
    pub(super) fn find<T>(
        &self,
        transcript: &Path,
        mut pick: impl FnMut(&Value, Vec<Entry>) -> Option<T>,
    ) -> io::Result<Option<T>> {
        let mut lines = BufReader::new(File::open(transcript)?);
        while let Some((_, record)) = self.next_record(&mut lines)? {
            let Some(record) = record else { continue };
            let mut entries = Vec::new();
            (self.interpret)(&record, &mut entries);
            if let Some(found) = pick(&record, entries) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// `cwd` points into a record, as in `/payload/cwd`.
    pub(super) fn origin(&self, start: &Cursor, cwd: &str) -> io::Result<ConversationStart> {
        let mut began_in = None;
        let first_message = self.find(path_of(start), |record, entries| {
            if began_in.is_none() {
                began_in = record.pointer(cwd).and_then(Value::as_str).map(PathBuf::from);
            }
            entries.into_iter().find_map(|entry| match entry {
                Entry::Said(text) => Some(text),
                _ => None,
            })
        })?;
        Ok(ConversationStart { cwd: began_in, first_message })
    }

    /// The length of the next whole line, and its record if that is of interest.
    fn next_record(&self, lines: &mut impl BufRead) -> io::Result<Option<(u64, Option<Value>)>> {
        #[derive(Deserialize)]
        struct Head<'a> {
            #[serde(borrow)]
            r#type: Cow<'a, str>,
        }

        let mut line = Vec::new();
        let count = lines.take(MAX_RECORD).read_until(b'\n', &mut line)? as u64;
        if !line.ends_with(b"\n") && count < MAX_RECORD {
            return Ok(None);
        }
        let is_wanted = |head: Head<'_>| self.types.contains(&&*head.r#type);
        let wanted = serde_json::from_slice(&line).is_ok_and(is_wanted);
        Ok(Some((count, wanted.then(|| serde_json::from_slice(&line).ok()).flatten())))
    }
}

/// The text of a message's content, which is a string or a list of blocks.
pub(super) fn text_of(content: &Value) -> String {
    let blocks = content.as_array().into_iter().flatten();
    let texts: Vec<_> = blocks.filter_map(|block| block["text"].as_str()).collect();
    content.as_str().map_or_else(|| texts.join("\n"), String::from)
}

pub(super) fn called(id: &Value, tool: &Value, input: Value) -> Entry {
    Entry::Called(ToolCall::new(id, tool, input))
}

pub(super) fn returned(id: &Value, has_failed: bool) -> Option<Entry> {
    id.as_str().map(|id| Entry::Returned { id: id.into(), has_failed })
}

/// A request that failed records no usage, which says nothing of the context.
pub(super) fn context(tokens: u64, limit: Option<u64>) -> Option<Entry> {
    (tokens > 0).then_some(Entry::Context(ContextUse { tokens, limit }))
}

pub(super) fn written_at(record: &Value) -> Option<Timestamp> {
    record["timestamp"].as_str()?.parse().ok()
}

/// The transcripts in a directory, each with the id that `id_in` finds in its name.
pub(super) fn transcripts_in(dir: &Path, id_in: fn(&str) -> Option<&str>) -> Vec<(String, Cursor)> {
    let transcripts = entries(dir).filter_map(|path| {
        let id = id_in(path.file_name()?.to_str()?.strip_suffix(".jsonl")?)?.to_owned();
        Some((id, start_of(path)))
    });
    transcripts.collect()
}

pub(super) fn setting(name: &'static str, value: &Value) -> Option<Entry> {
    value.as_str().map(|value| Entry::Setting { name, value: value.into() })
}

pub(super) fn sum(usage: &Value, fields: &[&str]) -> u64 {
    fields.iter().filter_map(|field| usage[field].as_u64()).fold(0, u64::saturating_add)
}

/// An API error without the JSON around its message.
pub(super) fn error_text(error: &str) -> String {
    let inner = error.find('{').and_then(|at| {
        let body: Value = serde_json::from_str(&error[at..]).ok()?;
        let message = body["message"].as_str().or(body["error"]["message"].as_str())?;
        Some(format!("{}{message}", &error[..at]))
    });
    inner.unwrap_or_else(|| error.to_owned())
}
