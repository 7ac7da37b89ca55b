//! Removing a worktree: only once all that it holds is shown to be elsewhere, or has been saved.
//!
//! Its directory is renamed before anything is deleted. So after a crash, a directory under its own
//! name is whole and is checked again, and one under the other name only has to go.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::git::Git;
use super::{Workspace, proof, save};
use crate::job::Env;

/// How long the refs of a removed worktree stay.
pub const KEPT_DAYS: u64 = 30;

/// Under this, the refs of each worktree are in `DATE/NAME/`.
const REFS: &str = "refs/roost";

fn date(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d").to_string()
}

fn doomed_path(workspace: &Workspace) -> PathBuf {
    workspace.path.with_added_extension("removing")
}

/// Says what was done, or why the worktree stays. With `discard`, work does not keep it.
pub fn remove(workspace: &Workspace, discard: bool, env: &Env) -> Result<String, String> {
    if !workspace.git_dir.is_dir() {
        let is_gone = !workspace.path.exists();
        let why = format!("its repository {} is gone", workspace.git_dir.display());
        return is_gone.then(|| "its worktree was already gone".into()).ok_or(why);
    }
    let (git, admin) = (Git::guarded(&workspace.git_dir, env)?, workspace.admin_dir());
    if admin.as_ref().is_some_and(|admin| admin.join("locked").exists()) {
        return Err("it is locked".into());
    }
    let refs = format!("{REFS}/{}/{}", date(Timestamp::now()), workspace.name());
    let tip = git.commit(&workspace.branch_ref());
    let is_there = workspace.path.exists() || admin.is_some();
    if !doomed_path(workspace).exists() {
        let head =
            admin.as_ref().and_then(|admin| git.clone().with("GIT_DIR", admin).commit("HEAD"));
        let set = |name: &str, commit: &str| set_ref(&git, &format!("{refs}/{name}"), commit);
        if discard && is_there {
            set("files", &save::files(workspace, &git, admin.as_deref(), head.as_deref())?)?;
        } else if !discard {
            check_holds_no_work(workspace, &git, admin.as_deref(), env)?;
            [&tip, &head]
                .into_iter()
                .flatten()
                .try_for_each(|commit| proof::check_commit(workspace, &git, commit))?;
        }
        tip.iter().try_for_each(|tip| set("tip", tip))?;
        let earlier = save::earlier_commits(workspace, &git, admin.as_deref())?;
        earlier.iter().try_for_each(|commit| set("earlier", commit))?;
    }
    delete_directory(workspace)?;
    if let Some(tip) = tip
        && !git.run(&["for-each-ref", "--contains", &tip, REFS])?.is_empty()
    {
        delete_branch(&git, workspace, &tip)?;
    }
    expire_refs(&git)?;
    let saved = if is_there { "files" } else { "tip" };
    Ok(if discard {
        let repository = workspace.repository.display();
        format!(
            "its worktree was saved for {KEPT_DAYS} days, and removed; in {repository}, \
             `git worktree add DIR {refs}/{saved}` brings it back"
        )
    } else {
        "its worktree held no work, and was removed".into()
    })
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
        proof::check_no_operation(admin)?;
        proof::check_index(&git.clone().with("GIT_DIR", admin))?;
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
    admin.iter().try_for_each(|admin| done(fs::remove_dir_all(admin), admin))?;
    done(fs::remove_dir_all(&doomed), &doomed)
}

/// Deletes the branch if it is still at that commit, and no checkout is on it.
pub(super) fn delete_branch(git: &Git, workspace: &Workspace, commit: &str) -> Result<(), String> {
    let branch = workspace.branch_ref();
    if git.text(&["for-each-ref", "--format=%(worktreepath)", &branch])?.is_empty() {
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
