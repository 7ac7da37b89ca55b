//! Making a worktree, and taking back one that was half made.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::git::{Git, WORKTREE_VERSION};
use super::remove::{delete_branch, delete_directory};
use super::{BRANCH_PREFIX, Stage, Workspace, making, project_of, resolved, submodules};
use crate::job::Env;
use crate::sys;
use crate::sys::process::{self, WORKER_MARK};

/// Names ignored files to copy into a new worktree, in gitignore syntax.
const INCLUDE_FILE: &str = ".worktreeinclude";

/// A checkout hook may install dependencies. One that takes longer than this has hung.
const CHECKOUT_LIMIT: Duration = Duration::from_secs(30 * 60);

/// Well under the 255 bytes that a file's name may have, with git's own endings.
const MAX_NAME_BYTES: usize = 60;

/// Chooses a worktree under `parent`, on a new branch from the branch `from`, or else from the HEAD
/// of the checkout that holds `cwd`. Also returns the directory in it that corresponds to `cwd`.
/// Nothing is made yet.
pub(crate) fn plan(
    cwd: &Path,
    parent: &Path,
    name: &str,
    from: Option<&str>,
    env: &Env,
) -> Result<(Workspace, PathBuf), String> {
    let git = Git::new(cwd, env);
    git.check_version(WORKTREE_VERSION, "a worktree")?;
    let git_dir = git.text(&["rev-parse", "--git-common-dir"]);
    let git_dir = git_dir.map_err(|why| format!("no worktree for {}: {why}", cwd.display()))?;
    let git_dir =
        cwd.join(git_dir).canonicalize().map_err(|error| format!("no worktree: {error}"))?;
    // The top of a bare layout is in no checkout.
    let top = git.text(&["rev-parse", "--show-toplevel"]).ok();
    let repository = top.map_or_else(|| project_of(cwd).into(), PathBuf::from);
    let no_commit = || format!("no worktree: {} has no commit yet; make one", repository.display());
    let head = match from {
        Some(branch) => format!("refs/heads/{branch}"),
        None => git.text(&["symbolic-ref", "--quiet", "HEAD"]).unwrap_or_default(),
    };
    let base = match from {
        Some(branch) => git.text(&["show-ref", "--verify", "--hash", &head]).map_err(|_| {
            format!("no worktree: there is no local branch `{branch}`; `git branch` lists them")
        })?,
        None => git.commit("HEAD").ok_or_else(no_commit)?,
    };
    let target = head.strip_prefix("refs/heads/").map(String::from);

    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let words: String = words.flat_map(|word| [word, "-"]).collect();
    let words = words[..words.floor_char_boundary(MAX_NAME_BYTES)].trim_end_matches('-');
    let project = resolved(parent).join(repository.file_name().unwrap_or_default());
    // Undoing a creation deletes its branch and its directory, so neither may be there before.
    let is_free = |label: &String| {
        !project.join(label).exists() && git.commit(&format!("refs/heads/roost/{label}")).is_none()
    };
    let random_label =
        || format!("{words}-{:04x}", sys::random() as u16).trim_start_matches('-').to_owned();
    let label = std::iter::repeat_with(random_label).find(is_free).unwrap_or_default();
    let path = project.join(&label);
    let inside = path.join(cwd.strip_prefix(&repository).unwrap_or(Path::new("")));
    let (branch, stage) = (format!("{BRANCH_PREFIX}{label}"), Stage::Creating);
    let workspace = Workspace {
        path,
        repository,
        git_dir,
        branch,
        base,
        target,
        project: None,
        port: None,
        stage,
    };
    Ok((workspace, inside.components().collect()))
}

/// Marks git and its hooks, so that they can be ended if they outlive the supervisor.
fn mark(workspace: &Workspace) -> String {
    format!("worktree.{}", workspace.path.display())
}

/// `cwd` is where the job will run. `env` and `umask` are the dispatching shell's.
pub(crate) fn create(
    workspace: &Workspace,
    cwd: &Path,
    env: &Env,
    umask: u32,
) -> Result<(), String> {
    let git = Git::new(&workspace.repository, env);
    let maker = git.clone().with(WORKER_MARK, mark(workspace)).making(umask, CHECKOUT_LIMIT);
    let path = workspace.path.to_string_lossy();
    maker.run(&["worktree", "add", "--quiet", "-b", &workspace.branch, &path, &workspace.base])?;
    if submodules::has_any(&workspace.path) {
        // One that cannot be had, as it is private, may be one that nobody needs.
        if let Err(why) = making(workspace, || submodules::fill(&maker, workspace)) {
            tracing::warn!("cannot fill the submodules of {path}: {why}");
        }
    }
    // A directory with no tracked file in it is in no checkout.
    fs::create_dir_all(cwd).map_err(|error| error.to_string())?;
    included(&git, &workspace.repository)?.iter().try_for_each(|file| {
        copy(&workspace.repository.join(file), &workspace.path.join(file))
            .map_err(|error| format!("cannot copy {}: {error}", file.display()))
    })
}

/// The files of a checkout that are both ignored and named by its include file.
fn included(git: &Git, checkout: &Path) -> Result<Vec<PathBuf>, String> {
    if !checkout.join(INCLUDE_FILE).is_file() {
        return Ok(Vec::new());
    }
    let list =
        |which: &[&str]| git.paths(&[&["ls-files", "-z", "--others", "--ignored"], which].concat());
    let ignored: HashSet<_> = list(&["--exclude-standard", "--directory"])?.into_iter().collect();
    let mut named = list(&["--exclude-from", INCLUDE_FILE])?;
    named.retain(|path| path.ancestors().any(|part| ignored.contains(part)));
    Ok(named)
}

fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    match fs::read_link(from) {
        Ok(target) => std::os::unix::fs::symlink(target, to),
        Err(_) if from.is_file() => fs::copy(from, to).map(drop),
        Err(_) => Ok(()),
    }
}

/// Ends the git and the hooks of a creation, which then fails.
pub(crate) fn interrupt_creation(workspace: &Workspace) {
    process::terminate_all(|| process::find_marked(None, &mark(workspace)), Duration::from_secs(1));
}

/// Takes back whatever [`create`] has made. No job has worked there, so it holds nothing.
pub(crate) fn undo_creation(workspace: &Workspace, env: &Env) -> Result<(), String> {
    interrupt_creation(workspace);
    delete_directory(workspace)?;
    if workspace.git_dir.is_dir() {
        let git = Git::guarded(&workspace.git_dir, env)?;
        if git.commit(&workspace.branch_ref()).as_ref() == Some(&workspace.base) {
            delete_branch(&git, workspace, &workspace.base)?;
        }
    }
    Ok(())
}

/// The local branches that a worktree can start from, latest first, without roost's own.
pub(crate) fn branches(dir: &Path, env: &Env) -> Vec<String> {
    let list =
        ["for-each-ref", "--sort=-committerdate", "--format=%(refname:lstrip=2)", "refs/heads"];
    let names = Git::new(dir, env).text(&list).unwrap_or_default();
    names.lines().filter(|name| !name.starts_with(BRANCH_PREFIX)).map(String::from).collect()
}
