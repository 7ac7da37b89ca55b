//! Tells the files that a set-up has made, which can be made again, from anybody's work.
//!
//! It goes by the time of a file's last change, which no program can set.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use super::Workspace;
use crate::sys;

/// In git's directory for the worktree.
const RECORD: &str = "roost-made.json";

/// File times are as coarse as the kernel's tick, and the last file must be seen to be older.
const TICK: Duration = Duration::from_millis(11);

/// Seconds and nanoseconds.
type FileTime = (i64, i64);

fn changed_at(file: &Path) -> Option<FileTime> {
    file.symlink_metadata().ok().map(|found| (found.ctime(), found.ctime_nsec()))
}

/// The spans of time in which a worktree was being set up.
pub(super) struct MadeFiles(Vec<(FileTime, FileTime)>);

impl MadeFiles {
    pub(super) fn read(admin: &Path) -> Self {
        Self(sys::read_json(&admin.join(RECORD)).unwrap_or_default())
    }

    /// Writes the record, and returns the time by the file system's own clock.
    fn write(&self, record: &Path) -> Option<FileTime> {
        fs::write(record, serde_json::to_vec(&self.0).ok()?).ok()?;
        changed_at(record)
    }

    /// Whether a file is as a set-up left it.
    pub(super) fn has(&self, file: &Path) -> bool {
        // Any look at a submodule writes its index. What is staged there would add an object too.
        let is_index = file.ends_with("index") && file.with_file_name("objects").is_dir();
        let Some(time) = changed_at(file) else { return false };
        self.0.iter().any(|(start, end)| is_index || (start..end).contains(&&time))
    }
}

/// Notes that what `make` writes in the worktree is no work. No agent may have been in it yet.
pub(crate) fn making<T>(workspace: &Workspace, make: impl FnOnce() -> T) -> T {
    let Some(admin) = workspace.admin_dir() else { return make() };
    let (mut made, record) = (MadeFiles::read(&admin), admin.join(RECORD));
    let start = made.write(&record);
    let result = make();
    thread::sleep(TICK);
    let end = made.write(&record);
    made.0.extend(start.zip(end));
    made.write(&record);
    result
}
