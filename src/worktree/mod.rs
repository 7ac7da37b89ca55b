//! A job's own git worktree, from its creation to its removal.
//!
//! Every step here blocks, and can be taken again after a crash. The supervisor stores a
//! [`Workspace`] before each, and runs one at a time in a repository.

mod changes;
mod command;
mod create;
mod diff;
mod git;
mod inspect;
mod land;
mod landed;
mod made;
mod proof;
mod publish;
mod remove;
mod save;
mod submodules;
mod target;

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::changes::{Changes, Scope};
pub(crate) use self::changes::{LEFT_OUT, ReviewStore, changes, mark_reviewed};
pub(crate) use self::command::{Cancel, CommandKind, CommandRunner, OutputLog, failure_report};
pub(crate) use self::create::{branches, create, interrupt_creation, plan, undo_creation};
pub(crate) use self::diff::{DiffLine, Source, diff, pager};
use self::git::Git;
pub(crate) use self::inspect::{inspect, stamp};
pub(crate) use self::land::{Merge, preview};
pub(crate) use self::made::making;
pub(crate) use self::publish::{Publication, PushedBranch, pushed_branches};
pub(crate) use self::remove::{RemovalError, remove};
use crate::job::{Env, JobId, Worktree, worktree_variables};

/// How the name of every branch that roost makes starts.
const BRANCH_PREFIX: &str = "roost/";

/// What is being done with a worktree. This is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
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
pub(crate) struct Workspace {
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
    /// The user's own checkout, where it was made from another job's worktree.
    pub project: Option<PathBuf>,
    /// The first of its own ports.
    pub port: Option<u16>,
    pub stage: Stage,
}

/// The top of the checkout that holds `dir`, found without running git.
pub(crate) fn project_of(dir: &Path) -> &Path {
    dir.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(dir)
}

/// The path that a file of git's names, after `prefix`. It may be relative to the file.
fn path_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = fs::read_to_string(Some(file).filter(|file| file.is_file())?).ok()?;
    let path = file.parent()?.join(text.strip_prefix(prefix)?.trim_end_matches('\n'));
    Some(resolved(&path))
}

/// A path without links, as far as it exists.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(whole), ..) => whole,
        (Err(_), Some(parent), Some(name)) => resolved(parent).join(name),
        (Err(_), ..) => path.into(),
    }
}

/// Git's directory for one checkout, found without running git.
fn own_git_dir(checkout: &Path) -> PathBuf {
    path_in(&checkout.join(".git"), "gitdir: ").unwrap_or(checkout.join(".git"))
}

/// The directory that all worktrees of a checkout's repository share, found without running git.
fn shared_git_dir(checkout: &Path) -> PathBuf {
    let own = own_git_dir(checkout);
    path_in(&own.join("commondir"), "").unwrap_or(own)
}

impl Workspace {
    /// For a job's worktree that has no record of its own.
    pub(crate) fn of_job(job: JobId, worktree: &Worktree) -> Self {
        Self {
            path: worktree.path.clone(),
            repository: worktree.repository.clone(),
            git_dir: shared_git_dir(&worktree.repository),
            branch: worktree.branch.clone(),
            base: worktree.base.clone(),
            target: worktree.target.clone(),
            project: Some(worktree.project.clone()),
            port: worktree.port,
            stage: Stage::InUse { job, discard: false },
        }
    }

    /// For a directory among roost's worktrees that has neither a record nor a job.
    pub(crate) fn found_at(path: &Path) -> Self {
        let git_dir = shared_git_dir(path);
        Self {
            path: path.into(),
            repository: git_dir.parent().unwrap_or(&git_dir).into(),
            branch: format!("{BRANCH_PREFIX}{}", path.file_name().unwrap_or_default().display()),
            git_dir,
            base: "HEAD".into(),
            target: None,
            project: None,
            port: None,
            stage: Stage::Kept("its job is gone".into()),
        }
    }

    /// What its directory, and the end of its branch, are called.
    pub(crate) fn name(&self) -> &str {
        self.branch.trim_start_matches(BRANCH_PREFIX)
    }

    /// As a job shows it.
    pub(crate) fn worktree(&self) -> Worktree {
        let Self { path, repository, branch, base, target, port, .. } = self.clone();
        let project = self.project().into();
        Worktree { path, repository, project, branch, base, target, port, ..Worktree::default() }
    }

    /// The user's own checkout, whose commands apply.
    pub(crate) fn project(&self) -> &Path {
        self.project.as_ref().unwrap_or(&self.repository)
    }

    /// A bare repository has none.
    pub(crate) fn main_checkout(&self) -> Option<&Path> {
        self.git_dir.parent().filter(|_| self.git_dir.ends_with(".git"))
    }

    pub(crate) fn variables(&self) -> Env {
        worktree_variables(self.project(), self.port)
    }

    /// Git's own directory for this worktree, by the repository's word and not the worktree's.
    fn admin_dir(&self) -> Option<PathBuf> {
        let dirs =
            fs::read_dir(self.git_dir.join("worktrees")).ok()?.flatten().map(|dir| dir.path());
        let own_file = Some(resolved(&self.path).join(".git"));
        let is_ours = |dir: &PathBuf| path_in(&dir.join("gitdir"), "") == own_file;
        dirs.into_iter().find(is_ours).map(|dir| resolved(&dir))
    }

    /// The same workspace, with its repository where that is now. Only if the recorded one is gone
    /// is the worktree's own word taken, which `git worktree repair` keeps true.
    fn located(&self) -> Self {
        let mut workspace = self.clone();
        if !self.git_dir.is_dir() {
            let named = resolved(&shared_git_dir(&self.path));
            if named.is_dir() && !named.starts_with(resolved(&self.path)) {
                workspace.git_dir = named;
            }
        }
        if !self.repository.is_dir() {
            workspace.repository = workspace.main_checkout().unwrap_or(&workspace.git_dir).into();
        }
        workspace
    }

    /// The commits that its target and that one's upstream are at.
    fn target_commits(&self, git: &Git) -> Vec<String> {
        let Some(target) = &self.target else { return Vec::new() };
        let names = [format!("refs/heads/{target}"), format!("{target}@{{upstream}}")];
        names.iter().filter_map(|name| git.commit(name)).collect()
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
