//! Fills a worktree's submodules.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Workspace;
use super::git::Git;

/// Clones each submodule that `from` has into `to`, which needs no network.
fn copy(git: &Git, from: &Path, to: &Path) -> Result<(), String> {
    if !to.join(".gitmodules").exists() {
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
        git.run(&["clone", "--quiet", "--no-checkout", "--", &source_name, &own_name])?;
        let inside = git.clone().at(&own);
        inside.run(&["checkout", "--quiet", "--detach", &String::from_utf8_lossy(commit)])?;
        if let Ok(url) = git.clone().at(&source).text(&["config", "remote.origin.url"]) {
            inside.run(&["config", "remote.origin.url", &url])?;
        }
        copy(git, &source, &own)?;
    }
    Ok(())
}

/// Fills them from the user's checkout, and fetches those that it lacks.
pub(super) fn fill(git: &Git, workspace: &Workspace) -> Result<(), String> {
    let git = git.clone().at(&workspace.path).with("GIT_TERMINAL_PROMPT", "0");
    let copied = copy(&git, &workspace.repository, &workspace.path);
    git.run(&["submodule", "--quiet", "update", "--init", "--recursive"]).map(drop).and(copied)
}

/// Moves the filled ones to the commits that the worktree now names.
pub(super) fn update(git: &Git, workspace: &Workspace) -> Result<(), String> {
    let updated = git.run(&["submodule", "--quiet", "update", "--recursive"]);
    let place = workspace.path.display();
    updated.map(drop).map_err(|why| format!("cannot update the submodules in {place}: {why}"))
}
