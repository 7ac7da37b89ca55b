//! Fills a worktree's submodules, and keeps them at the commits that it names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Workspace;
use super::git::Git;
use super::target::Target;

pub(super) fn has_any(checkout: &Path) -> bool {
    checkout.join(".gitmodules").exists()
}

/// Takes the commit of each submodule of `to` from its twin in `from`, which needs no network.
fn copy(git: &Git, from: &Path, to: &Path) -> Result<(), String> {
    if !has_any(to) {
        return Ok(());
    }
    let listing = git.clone().at(to).run(&["ls-files", "-z", "--stage"])?;
    for entry in listing.split(|&byte| byte == 0).filter(|entry| entry.starts_with(b"160000")) {
        let mut fields = entry.splitn(4, |&byte| byte == b' ' || byte == b'\t');
        let (Some(commit), Some(path)) = (fields.nth(1), fields.nth(1)) else { continue };
        let [source, own] = [from, to].map(|top| top.join(OsStr::from_bytes(path)));
        if !source.join(".git").exists() {
            continue;
        }
        let [source_name, own_name] = [&source, &own].map(|path| path.to_string_lossy());
        let (inside, commit) = (git.clone().at(&own), &*String::from_utf8_lossy(commit));
        if !own.join(".git").exists() {
            git.run(&["clone", "--quiet", "--no-checkout", "--", &source_name, &own_name])?;
            if let Ok(url) = git.clone().at(&source).text(&["config", "remote.origin.url"]) {
                inside.run(&["config", "remote.origin.url", &url])?;
            }
        } else if inside.commit("HEAD").as_deref() == Some(commit) {
            continue;
        } else {
            inside.run(&["fetch", "--quiet", "--", &source_name, commit])?;
        }
        inside.run(&["checkout", "--quiet", "--detach", commit])?;
        copy(git, &source, &own)?;
    }
    Ok(())
}

/// `how` is for `git submodule update`, which fetches what the user's checkout lacks.
fn bring_up(git: &Git, workspace: &Workspace, how: &[&str]) -> Result<(), String> {
    let git = git.clone().at(&workspace.path).with("GIT_TERMINAL_PROMPT", "0");
    // What this cannot do, the next step tries, and says why if it cannot either.
    let _ = copy(&git, &workspace.repository, &workspace.path);
    git.run(&[&["submodule", "--quiet", "update", "--recursive"], how].concat()).map(drop)
}

pub(super) fn fill(git: &Git, workspace: &Workspace) -> Result<(), String> {
    bring_up(git, workspace, &["--init"])
}

/// Moves the filled ones to the commits that the worktree now names.
pub(super) fn update(git: &Git, workspace: &Workspace) -> Result<(), String> {
    bring_up(git, workspace, &[]).map_err(|why| format!("cannot update its submodules: {why}"))
}

/// Shows that each is as the index has it. One that a merge has left behind would otherwise be
/// committed as a change back, and edits inside one would be checked but not land.
pub(super) fn check_recorded(git: &Git) -> Result<(), String> {
    let changes = git.text(&["diff-files", "--raw", "--ignore-submodules=untracked"])?;
    match changes.lines().find(|line| line.starts_with(":160000 160000")) {
        None => Ok(()),
        Some(line) => Err(format!(
            "its submodule {} has changed; commit and `git add` that, or `git submodule update`",
            line.split('\t').nth(1).unwrap_or_default()
        )),
    }
}

/// Shows that each submodule that the job has moved names a commit that others can get.
pub(super) fn check_obtainable(
    git: &Git,
    workspace: &Workspace,
    target: &Target,
) -> Result<(), String> {
    if !has_any(&workspace.path) {
        return Ok(());
    }
    let changes = git.text(&["diff-tree", "-r", "-z", &target.commit, "HEAD"])?;
    let fields: Vec<_> = changes.split('\0').collect();
    for change in fields.chunks_exact(2) {
        let (entry, path) = (change[0].split(' ').collect::<Vec<_>>(), change[1]);
        let [_, "160000", _, commit, _] = entry[..] else { continue };
        let inside = |top: &Path| git.clone().at(&top.join(path));
        let remotes = ["for-each-ref", "--count=1", "--contains", commit, "refs/remotes"];
        let is_pushed = inside(&workspace.path).text(&remotes).is_ok_and(|refs| !refs.is_empty());
        if !is_pushed && inside(&workspace.repository).commit(commit).is_none() {
            return Err(format!(
                "its submodule {path} is at {commit:.10}, which only its worktree has; push that first"
            ));
        }
    }
    Ok(())
}
