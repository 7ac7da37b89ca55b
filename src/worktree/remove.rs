//! Removing a worktree: only once all that it holds is shown to be elsewhere, or has been saved.
//!
//! Its directory is renamed before anything is deleted. So after a crash, a directory under its own
//! name is whole and is checked again, and one under the other name only has to go.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::git::Git;
use super::{CommandKind, CommandRunner, Workspace, proof, save};
use crate::job::Env;

/// How long the refs of a removed worktree stay.
const KEPT_DAYS: u64 = 30;

/// Under this, the refs of each worktree are in `DATE/NAME/`.
const REFS: &str = "refs/roost";

fn date(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d").to_string()
}

fn doomed_path(workspace: &Workspace) -> PathBuf {
    workspace.path.with_added_extension("removing")
}

/// Why a worktree stays.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RemovalError {
    /// Discarding it would get past this.
    #[error("{0}")]
    MayHoldWork(String),
    #[error("{0}")]
    Other(String),
}

impl From<String> for RemovalError {
    fn from(cause: String) -> Self {
        Self::Other(cause)
    }
}

/// Says what was done. With `discard`, neither work nor a failed teardown keeps the worktree.
/// `teardown` is the project's command, or why none of them may run.
pub(crate) fn remove(
    workspace: &Workspace,
    discard: bool,
    teardown: Result<Option<String>, String>,
    env: &Env,
) -> Result<String, RemovalError> {
    let workspace = &workspace.located();
    if !workspace.git_dir.is_dir() {
        if !workspace.path.exists() {
            return Ok("its worktree was already gone".into());
        }
        return Err(RemovalError::Other(format!(
            "its repository {} is gone, so nothing can be saved; run `git worktree repair` where that is \
             now, or delete the directory yourself, and remove it again",
            workspace.git_dir.display()
        )));
    }
    let (git, admin) = (Git::guarded(&workspace.git_dir, env)?, workspace.admin_dir());
    if admin.as_ref().is_some_and(|admin| admin.join("locked").exists()) {
        return Err(RemovalError::Other(
            "it is locked; `git worktree unlock` allows its removal".into(),
        ));
    }
    let checkout = checkout_of_branch(&git, workspace)?;
    if admin.is_none() && !workspace.path.exists() && !checkout.is_empty() {
        return Ok(format!("its branch is now checked out at {checkout}, which was left alone"));
    }
    let tip = git.commit(&workspace.branch_ref());
    let mut problem = None;
    if !doomed_path(workspace).exists() {
        CommandKind::Check.end_leftovers(workspace, None);
        match teardown {
            Ok(Some(script)) if workspace.path.exists() => {
                if !discard {
                    check_is_spare(workspace, &git, admin.as_deref(), env)?;
                }
                problem = tear_down(workspace, &script, env).err();
                if let Some(problem) = problem.take_if(|_| !discard) {
                    return Err(RemovalError::MayHoldWork(problem));
                }
            }
            Ok(_) => {}
            Err(why) => problem = Some(format!("no teardown was run, as {why}")),
        }
        check_and_save(workspace, &git, admin.as_deref(), discard, env)?;
    }
    CommandKind::Setup.end_leftovers(workspace, None);
    delete_directory(workspace)?;
    if let Some(tip) = tip
        && !git.run(&["for-each-ref", "--contains", &tip, REFS])?.is_empty()
    {
        delete_branch(&git, workspace, &tip)?;
    }
    expire_refs(&git)?;
    let done = describe_removal(workspace, &git, discard)?;
    Ok([done].into_iter().chain(problem).collect::<Vec<_>>().join(" · "))
}

fn tear_down(workspace: &Workspace, script: &str, env: &Env) -> Result<(), String> {
    let env = env.clone().into_iter().chain(workspace.variables()).collect();
    let (cancel, on_line) = (Default::default(), Box::new(drop));
    let runner = CommandRunner { env, umask: 0o022, log: None, cancel, on_line };
    let ran = runner.run(CommandKind::Teardown, script, workspace);
    ran.map_err(|failure| format!("its teardown failed: {}", failure.cause))
}

fn head_of(git: &Git, admin: Option<&Path>) -> Option<String> {
    git.clone().with("GIT_DIR", admin?).commit("HEAD")
}

/// Shows that its files and its commits are all elsewhere too.
fn check_is_spare(
    workspace: &Workspace,
    git: &Git,
    admin: Option<&Path>,
    env: &Env,
) -> Result<(), RemovalError> {
    check_holds_no_work(workspace, git, admin, env).map_err(RemovalError::MayHoldWork)?;
    for commit in [git.commit(&workspace.branch_ref()), head_of(git, admin)].iter().flatten() {
        proof::check_commit(workspace, git, commit).map_err(RemovalError::MayHoldWork)?;
    }
    Ok(())
}

fn check_and_save(
    workspace: &Workspace,
    git: &Git,
    admin: Option<&Path>,
    discard: bool,
    env: &Env,
) -> Result<(), RemovalError> {
    let tip = git.commit(&workspace.branch_ref());
    let head = head_of(git, admin);
    let refs = format!("{REFS}/{}/{}", date(Timestamp::now()), workspace.name());
    if !discard {
        check_is_spare(workspace, git, admin, env)?;
    } else if workspace.path.exists() || admin.is_some() {
        set_ref(
            git,
            &format!("{refs}/files"),
            &save::files(workspace, git, admin, head.as_deref())?,
        )?;
    }
    if let Some(tip) = tip {
        set_ref(git, &format!("{refs}/tip"), &tip)?;
    }
    if let Some(earlier) = save::earlier_commits(workspace, git, admin)? {
        set_ref(git, &format!("{refs}/earlier"), &earlier)?;
    }
    Ok(())
}

/// The refs say what was saved, as an earlier try may have done that.
fn describe_removal(workspace: &Workspace, git: &Git, discard: bool) -> Result<String, String> {
    let newest = |name: &str| {
        let pattern = format!("{REFS}/*/{}/{name}", workspace.name());
        git.text(&["for-each-ref", "--count=1", "--sort=-refname", "--format=%(refname)", &pattern])
    };
    let mut saved = newest("files")?;
    if saved.is_empty() && discard {
        saved = newest("tip")?;
    }
    if saved.is_empty() {
        return Ok("its worktree held no work, and was removed".into());
    }
    // The files are saved as they were on disk, so a checkout must not convert them again.
    let files = git.paths(&["ls-tree", "-r", "-z", "--name-only", &saved])?;
    let prefix = match files.iter().any(|file| file.ends_with(".gitattributes")) {
        true => {
            format!("GIT_ATTR_SOURCE={} ", git.text(&["hash-object", "-t", "tree", "--stdin"])?)
        }
        false => String::new(),
    };
    Ok(format!(
        "its worktree was removed, and saved for {KEPT_DAYS} days with its ignored files, unencrypted; \
         in {}, `{prefix}git worktree add DIR {saved}` brings it back",
        workspace.repository.display()
    ))
}

/// What an earlier try has saved under that name is kept beside it.
fn set_ref(git: &Git, name: &str, commit: &str) -> Result<(), String> {
    let earlier = git.text(&["for-each-ref", "--format=%(objectname)", name])?;
    if !earlier.is_empty() && earlier != commit {
        git.run(&["update-ref", &format!("{name}-{earlier}"), &earlier])?;
    }
    git.run(&["update-ref", name, commit]).map(drop)
}

fn check_holds_no_work(
    workspace: &Workspace,
    git: &Git,
    admin: Option<&Path>,
    env: &Env,
) -> Result<(), String> {
    if let Some(admin) = admin {
        let own = git.clone().with("GIT_DIR", admin);
        proof::check_no_operation(&own, admin)?;
        proof::check_index(&own)?;
        if !workspace.path.exists() {
            return Err("its directory has been deleted or moved".into());
        }
    }
    if workspace.path.exists() {
        let (git, admin) = workspace.checkout(env)?;
        proof::check_files(workspace, &git, &admin)?;
    }
    Ok(())
}

/// Deletes the worktree's files, and git's record of it.
pub(super) fn delete_directory(workspace: &Workspace) -> Result<(), String> {
    let (doomed, admin) = (doomed_path(workspace), workspace.admin_dir());
    let done = |result: std::io::Result<()>, path: &Path| match result {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(format!("cannot delete {}: {error}", path.display()))
        }
        _ => Ok(()),
    };
    done(fs::rename(&workspace.path, &doomed), &workspace.path)?;
    if let Some(admin) = admin {
        done(fs::remove_dir_all(&admin), &admin)?;
    }
    let deleted = fs::remove_dir_all(&doomed).or_else(|_| {
        make_writable(&doomed);
        fs::remove_dir_all(&doomed)
    });
    done(deleted, &doomed)
}

/// Some tools, such as Go, leave read-only directories.
fn make_writable(dir: &Path) {
    let _ = fs::set_permissions(dir, fs::Permissions::from_mode(0o700));
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            make_writable(&entry.path());
        }
    }
}

/// The directory that has the worktree's branch checked out. It is empty if none has.
fn checkout_of_branch(git: &Git, workspace: &Workspace) -> Result<String, String> {
    git.text(&["for-each-ref", "--format=%(worktreepath)", &workspace.branch_ref()])
}

/// Deletes the branch if it is still at that commit, and no checkout is on it.
pub(super) fn delete_branch(git: &Git, workspace: &Workspace, commit: &str) -> Result<(), String> {
    let branch = workspace.branch_ref();
    if checkout_of_branch(git, workspace)?.is_empty() {
        git.run(&["update-ref", "-d", &branch, commit])?;
    }
    Ok(())
}

fn expire_refs(git: &Git) -> Result<(), String> {
    let oldest = date(Timestamp::now() - Duration::from_secs(KEPT_DAYS * 86_400));
    let refs = git.text(&["for-each-ref", "--format=%(refname)", REFS])?;
    let has_expired = |name: &&str| {
        let day = name.split('/').nth(2).unwrap_or_default();
        day.parse::<jiff::civil::Date>().is_ok() && *day < *oldest
    };
    refs.lines()
        .filter(has_expired)
        .try_for_each(|name| git.run(&["update-ref", "-d", name]).map(drop))
}
