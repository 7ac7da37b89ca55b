//! Keeps the transcript of an agent that deletes old ones, for as long as its job exists.
//!
//! The backup is a hard link, which costs nothing and grows with the transcript. Across file
//! systems it is a copy, made when the worker has ended.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{adapter, entries};
use crate::config::JobPaths;
use crate::job::{Cursor, Kind};
use crate::sys;

fn backup_of(folder: &JobPaths, id: &str) -> PathBuf {
    folder.transcripts().join(crate::job::text::hex(id.as_bytes()))
}

/// A followed chat is its owner's to keep or delete.
pub(crate) fn needs_backup(kind: &Kind) -> bool {
    *kind != Kind::Followed
        && adapter(kind).is_some_and(|adapter| adapter.info().prunes_transcripts)
}

/// Brings the job's backup of conversation `id` up to date.
pub(crate) fn back_up(id: &str, cursor: &Cursor, folder: &JobPaths, worker_is_gone: bool) {
    if let Some(transcript) = &cursor.transcript
        && let Err(error) = link_or_copy(transcript, &backup_of(folder, id), worker_is_gone)
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!("cannot keep {}: {error}", transcript.display());
    }
}

fn link_or_copy(transcript: &Path, backup: &Path, may_copy: bool) -> io::Result<()> {
    let source = transcript.metadata()?;
    let kept = backup.metadata().ok();
    let is_current = |kept: fs::Metadata| {
        (kept.dev(), kept.ino()) == (source.dev(), source.ino()) || kept.len() == source.len()
    };
    let Some(dir) = backup.parent().filter(|_| !kept.is_some_and(is_current)) else {
        return Ok(());
    };
    // Not `create_dir_all`: the job may just have been removed.
    fs::create_dir(dir).or_else(|error| if dir.is_dir() { Ok(()) } else { Err(error) })?;
    let fresh = backup.with_extension("new");
    let _ = fs::remove_file(&fresh);
    if fs::hard_link(transcript, &fresh).is_err() {
        if !may_copy {
            return Ok(());
        }
        fs::copy(transcript, &fresh)?;
    }
    fs::rename(fresh, backup)?;
    // The others are of conversations that the job has left.
    entries(dir).filter(|path| path != backup).try_for_each(fs::remove_file)
}

pub(super) fn put_back(folder: &JobPaths, id: &str, transcript: &Path) -> io::Result<()> {
    let backup = backup_of(folder, id);
    backup.metadata()?;
    if let Some(dir) = transcript.parent().filter(|dir| !dir.exists()) {
        sys::private_dir(dir)?;
    }
    fs::hard_link(&backup, transcript).or_else(|_| {
        let fresh = transcript.with_extension("new");
        fs::copy(&backup, &fresh).and_then(|_| fs::rename(fresh, transcript))
    })
}

/// The agent prunes as it starts, and must not take the transcript that it is resuming.
pub(super) fn touch(cursor: &Cursor) {
    if let Some(path) = &cursor.transcript
        && let Ok(file) = File::open(path)
    {
        let _ = file.set_modified(SystemTime::now());
    }
}
