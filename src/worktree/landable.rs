//! What a landing must show of a worktree: that all that its check sees will land, and nothing else.

use std::path::Path;

use super::Workspace;
use super::git::Git;
use super::target::Target;

/// A commit that was taken out of the target would come back with the job's.
pub(super) fn check_not_rewritten(
    git: &Git,
    workspace: &Workspace,
    target: &Target,
) -> Result<(), String> {
    let (base, name) = (&workspace.base, &target.name);
    if git.is_ancestor(base, &target.commit) || !git.is_ancestor(base, "HEAD") {
        return Ok(());
    }
    Err(format!(
        "{name} no longer has {base:.10}, which the job began on and would bring back; in its \
         worktree, run `git rebase --autostash --onto {name} {base:.10}`"
    ))
}

/// Call it once all is committed. What is left is in another repository, where the check sees it.
pub(super) fn check_nothing_left(git: &Git) -> Result<(), String> {
    let status = [
        "status",
        "--porcelain",
        "-z",
        "--untracked-files=normal",
        "--ignore-submodules=untracked",
    ];
    match git.paths(&status)?.first().and_then(|entry| entry.to_str()?.get(3..)) {
        Some(path) => Err(format!(
            "{path} is a repository of its own, with work that would not land; commit and push that \
             there, or have git ignore it"
        )),
        None => Ok(()),
    }
}

/// Shows that each submodule that the job has moved names a commit that others can get.
pub(super) fn check_submodules(
    git: &Git,
    workspace: &Workspace,
    target: &Target,
) -> Result<(), String> {
    if !workspace.path.join(".gitmodules").exists() {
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
