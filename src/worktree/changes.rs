//! A job's changes as a review shows them, and the files as they were at the last review.
//!
//! Those files are a tree in a store of objects in the job's own folder. So a review leaves nothing
//! in the user's repository, and goes with its job.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::diff::{Comparison, Source};
use super::inspect::stage_all;
use crate::job::{Env, text};
use crate::sys;

/// Git takes a larger file for binary, which bounds its work and its output.
const MAX_TEXT_FILE: &str = "core.bigFileThreshold=32m";

/// The lines of a larger patch of one file are left out, so that a dump crowds out nothing.
const MAX_FILE_BYTES: usize = 2 << 20;

/// Stands in the header of such a file, before how many lines it adds and removes.
pub(crate) const LEFT_OUT: &str = "left out ";

/// Enough of a patch for a first screen, with its list of files.
const FIRST_BYTES: u64 = 32 << 10;

const FILE_START: &[u8] = b"\ndiff --git ";

/// The form that a review reads, whatever the user's settings. The ids cover binary files too.
const FORMAT: [&str; 5] =
    ["--no-color", "--find-renames", "--full-index", "--src-prefix=a/", "--dst-prefix=b/"];

/// Which of a job's changes are meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// What would land, or without a worktree what is uncommitted.
    #[default]
    All,
    /// What has changed since the last review.
    SinceReview,
    /// The first files of all, which come sooner than the whole.
    FirstFiles,
}

/// A job's changes. This is part of the client protocol.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Changes {
    /// With a mark in the place of what is not UTF-8.
    pub patch: String,
    /// Equal only for equal changes.
    pub digest: String,
    /// The files that the repository's attributes call generated.
    pub generated: Vec<String>,
    /// Whether there has been a review, and so a [`Scope::SinceReview`].
    pub has_review: bool,
}

/// This is a stored format.
#[derive(Serialize, Deserialize)]
struct LastReview {
    tree: String,
    /// What the changes were measured from then.
    base: String,
}

/// Where a job's last review is kept.
pub(crate) struct ReviewStore(pub PathBuf);

impl ReviewStore {
    fn record(&self) -> PathBuf {
        self.0.join("last.json")
    }

    /// Has git write its objects here, and read the repository's too.
    fn lend_to(&self, comparison: &mut Comparison) -> Result<(), String> {
        let objects = self.0.join("objects");
        let theirs = comparison.shared_dir.join("objects");
        let made = fs::create_dir_all(objects.join("info")).and_then(|()| {
            sys::replace_file(&objects.join("info/alternates"), theirs.as_os_str().as_bytes())
        });
        made.map_err(|error| format!("cannot write {}: {error}", objects.display()))?;
        comparison.git = comparison.git.clone().with("GIT_OBJECT_DIRECTORY", objects);
        Ok(())
    }
}

fn patch(
    comparison: &mut Comparison,
    scope: Scope,
    store: &ReviewStore,
) -> Result<Vec<u8>, String> {
    comparison.git = comparison.git.clone().setting(MAX_TEXT_FILE);
    if scope == Scope::FirstFiles {
        let mut start = comparison.start_of_diff(&FORMAT, FIRST_BYTES);
        // The last file may be cut short.
        start.truncate(memchr::memmem::rfind(&start, FILE_START).map_or(0, |at| at + 1));
        return Ok(start);
    }
    let last = sys::read_json::<LastReview>(&store.record()).filter(|_| scope != Scope::All);
    let Some(last) = last else { return comparison.diff(&FORMAT, &[&comparison.base], &[]) };
    store.lend_to(comparison)?;
    let mut own_files = Vec::new();
    if last.base != comparison.base {
        // The target has been brought in since, and its files are not the job's work.
        for sides in [&[&*last.base, &last.tree][..], &[&comparison.base]] {
            own_files.extend(comparison.diff(
                &["--name-only", "--no-renames", "-z"],
                sides,
                &[],
            )?);
        }
        if own_files.is_empty() {
            return Ok(Vec::new());
        }
    }
    let own_files = String::from_utf8_lossy(&own_files);
    comparison.diff(&FORMAT, &[&last.tree], &own_files.split_terminator('\0').collect::<Vec<_>>())
}

fn digest(patch: &[u8]) -> String {
    text::hex(&Sha256::digest(patch))
}

fn without_huge_files(patch: &str) -> String {
    let starts = memchr::memmem::find_iter(patch.as_bytes(), FILE_START).map(|at| at + 1);
    let (mut kept, mut start) = (String::new(), 0);
    for end in starts.chain([patch.len()]) {
        let file = &patch[std::mem::replace(&mut start, end)..end];
        match Some(file)
            .filter(|file| file.len() > MAX_FILE_BYTES)
            .and_then(|it| it.split_once("\n@@"))
        {
            Some((header, hunks)) => {
                let [added, removed] = ["\n+", "\n-"].map(|sign| hunks.matches(sign).count());
                kept += &format!("{header}\n{LEFT_OUT}{added} {removed}\n");
            }
            None => kept += file,
        }
    }
    kept
}

fn generated_files(comparison: &Comparison, top: &Path) -> Vec<String> {
    if !top.join(".gitattributes").exists() {
        return Vec::new();
    }
    let git = comparison.git.clone().with("GIT_LITERAL_PATHSPECS", "0");
    let marked = [":(attr:linguist-generated)", ":(attr:linguist-generated=true)"];
    let paths = git.paths(&[&["ls-files", "-z", "--"][..], &marked].concat()).unwrap_or_default();
    paths.iter().map(|path| path.to_string_lossy().into()).collect()
}

pub(crate) fn changes(
    source: &Source,
    scope: Scope,
    store: &ReviewStore,
    env: &Env,
) -> Result<Changes, String> {
    let mut comparison = Comparison::of(source, env)?;
    let patch = patch(&mut comparison, scope, store)?;
    Ok(Changes {
        digest: digest(&patch),
        patch: without_huge_files(&String::from_utf8_lossy(&patch)),
        generated: generated_files(&comparison, source.top()),
        has_review: store.record().exists(),
    })
}

/// Keeps the files as they are now, if their changes are still the ones that the user `saw`.
pub(crate) fn mark_reviewed(
    source: &Source,
    scope: Scope,
    saw: &str,
    store: &ReviewStore,
    env: &Env,
) -> Result<(), String> {
    let mut comparison = Comparison::of(source, env)?;
    store.lend_to(&mut comparison)?;
    stage_all(&comparison.git)?;
    let tree = comparison.git.text(&["write-tree", "--missing-ok"])?;
    if digest(&patch(&mut Comparison::of(source, env)?, scope, store)?) != saw {
        return Err("not marked as reviewed: its files have changed since they were shown".into());
    }
    sys::write_json(&store.record(), &LastReview { tree, base: comparison.base })
        .map_err(|error| format!("cannot write {}: {error}", store.record().display()))
}
