//! A job's own git worktree, from its creation to its removal.
//!
//! Every step here blocks, and can be taken again after a crash. The supervisor stores a
//! [`Workspace`] before each, and runs one at a time in a repository.

mod create;
mod diff;
mod git;
mod proof;
mod remove;
mod save;

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::create::{create, plan, undo_creation};
pub use self::diff::{DiffLine, diff, line_counts};
use self::git::Git;
pub use self::remove::{KEPT_DAYS, remove};
use crate::job::{Env, JobId, Worktree};

/// What is being done with a worktree. This is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It may be half made, and no job has used it.
    Creating,
    /// It belongs to this job. Once that is gone, it is removed.
    InUse {
        job: JobId,
        discard: bool,
    },
    Removing {
        discard: bool,
    },
    /// Its job is gone, and it stays for this reason.
    Kept(String),
}

/// A worktree that roost has made. This is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workspace {
    pub path: PathBuf,
    /// The checkout that it was made from.
    pub repository: PathBuf,
    /// The directory that all worktrees of that repository share.
    pub git_dir: PathBuf,
    pub branch: String,
    /// The commit that it started from.
    pub base: String,
    /// The branch that its work is meant for.
    pub target: Option<String>,
    pub stage: Stage,
}

/// The top of the checkout that holds `dir`, found without running git.
pub fn project_of(dir: &Path) -> &Path {
    dir.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(dir)
}

/// The path that a file of git's names, after `prefix`. It may be relative to the file.
fn path_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = fs::read_to_string(Some(file).filter(|file| file.is_file())?).ok()?;
    let path = file.parent()?.join(text.strip_prefix(prefix)?.trim_end_matches('\n'));
    let resolved = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    Some(path.canonicalize().ok().or_else(resolved).unwrap_or(path))
}

/// The directory that all worktrees of a checkout's repository share, found without running git.
fn shared_git_dir(checkout: &Path) -> PathBuf {
    let own = path_in(&checkout.join(".git"), "gitdir: ").unwrap_or(checkout.join(".git"));
    path_in(&own.join("commondir"), "").unwrap_or(own)
}

impl Workspace {
    /// For a job's worktree that has no record of its own.
    pub fn of_job(job: JobId, worktree: &Worktree) -> Self {
        Self {
            path: worktree.path.clone(),
            repository: worktree.repository.clone(),
            git_dir: shared_git_dir(&worktree.repository),
            branch: worktree.branch.clone(),
            base: worktree.base.clone(),
            target: worktree.target.clone(),
            stage: Stage::InUse { job, discard: false },
        }
    }

    /// For a directory among roost's worktrees that has neither a record nor a job.
    pub fn found_at(path: &Path) -> Self {
        let git_dir = shared_git_dir(path);
        Self {
            path: path.into(),
            repository: git_dir.parent().unwrap_or(&git_dir).into(),
            branch: format!("roost/{}", path.file_name().unwrap_or_default().display()),
            git_dir,
            base: "HEAD".into(),
            target: None,
            stage: Stage::Kept("its job is gone".into()),
        }
    }

    /// What its directory, and the end of its branch, are called.
    pub fn name(&self) -> &str {
        self.branch.trim_start_matches("roost/")
    }

    /// As a job shows it.
    pub fn worktree(&self) -> Worktree {
        let Self { path, repository, branch, base, target, .. } = self.clone();
        Worktree { path, repository, branch, base, target, added: 0, removed: 0 }
    }

    /// Git's own directory for this worktree, by the repository's word and not the worktree's.
    fn admin_dir(&self) -> Option<PathBuf> {
        let dirs =
            fs::read_dir(self.git_dir.join("worktrees")).ok()?.flatten().map(|dir| dir.path());
        let is_ours =
            |dir: &PathBuf| path_in(&dir.join("gitdir"), "") == Some(self.path.join(".git"));
        dirs.into_iter().find(is_ours)
    }

    /// Git for looking at its files, and its own directory.
    fn checkout(&self, env: &Env) -> Result<(Git, PathBuf), String> {
        let unknown = || format!("{} no longer knows it as a worktree", self.git_dir.display());
        let admin = self.admin_dir().ok_or_else(unknown)?;
        if !self.path.is_dir() {
            return Err(format!("{} is gone", self.path.display()));
        }
        Ok((Git::guarded(&admin, env)?.in_work_tree(&self.path), admin))
    }

    fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }
}
