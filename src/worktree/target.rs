//! Moving a target branch. A checkout that has it gets a fast-forward, and nothing else.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::git::Git;
use super::proof::operation_in;
use super::{Workspace, path_in, resolved};

/// A prompt or an editor locks the index for a moment whenever it looks at a checkout.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// Files in which git names the branch that an operation will come back to.
const BRANCH_FILES: [&str; 3] =
    ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"];

/// A target branch as it is now, and free to be moved.
pub(super) struct Target {
    pub name: String,
    pub commit: String,
    pub tree: String,
    checkout: Option<PathBuf>,
}

/// Waits a moment for a git command that has this directory's index to end.
pub(super) fn await_index(admin: &Path) {
    let deadline = Instant::now() + LOCK_PATIENCE;
    while admin.join("index.lock").exists() && Instant::now() < deadline {
        std::thread::sleep(LOCK_PATIENCE / 100);
    }
}

/// Whether a checkout has left the branch for a rebase or a bisection of it.
fn is_rebased(workspace: &Workspace, branch: &str) -> bool {
    let linked = fs::read_dir(workspace.git_dir.join("worktrees")).into_iter().flatten().flatten();
    let admins = linked.map(|dir| dir.path()).chain([workspace.git_dir.clone()]);
    let mut files = admins.flat_map(|admin| BRANCH_FILES.map(|file| admin.join(file)));
    files.any(|file| {
        fs::read_to_string(file)
            .is_ok_and(|name| name.trim_end().trim_start_matches("refs/heads/") == branch)
    })
}

impl Target {
    pub(super) fn find(git: &Git, workspace: &Workspace) -> Result<Self, String> {
        let name = workspace.target.clone().ok_or("it has no target")?;
        let format = "--format=%(refname) %(objectname) %(tree) %(worktreepath)";
        let branch = format!("refs/heads/{name}");
        let listing = git.text(&["for-each-ref", format, &branch])?;
        let fields: Vec<_> = listing.splitn(4, ' ').collect();
        let (commit, tree, checkout) = match fields[..] {
            [found, commit, tree, checkout] if found == branch => (commit, tree, checkout),
            _ => return Err(format!("its target {name} is gone; make that branch again")),
        };
        let checkout = Some(PathBuf::from(checkout)).filter(|dir| dir.join(".git").exists());
        if checkout.as_deref().map(resolved) == Some(resolved(&workspace.path)) {
            return Err(format!("its worktree is on {name} itself; switch it to another branch"));
        }
        Ok(Self { name, commit: commit.into(), tree: tree.into(), checkout })
    }

    /// Shows that no commit which was taken out of the branch would come back with the job's.
    pub(super) fn check_not_rewritten(
        &self,
        git: &Git,
        workspace: &Workspace,
    ) -> Result<(), String> {
        let (base, name) = (&workspace.base, &self.name);
        if git.is_ancestor(base, &self.commit) || !git.is_ancestor(base, "HEAD") {
            return Ok(());
        }
        Err(format!(
            "{name} no longer has {base:.10}, which the job began on and would bring back; in its \
             worktree, run `git rebase --autostash --onto {name} {base:.10}`"
        ))
    }

    /// Shows that nobody is in the middle of something with the branch.
    pub(super) fn check_free(&self, git: &Git, workspace: &Workspace) -> Result<(), String> {
        let advice = "finish or abort that first";
        if is_rebased(workspace, &self.name) {
            return Err(format!("a rebase or a bisection of {} is under way; {advice}", self.name));
        }
        let Some(checkout) = &self.checkout else { return Ok(()) };
        let admin = path_in(&checkout.join(".git"), "gitdir: ").unwrap_or(checkout.join(".git"));
        await_index(&admin);
        match operation_in(&git.clone().at(checkout), &admin) {
            Some(what) => Err(format!("{what} is under way in {}; {advice}", checkout.display())),
            None => Ok(()),
        }
    }

    /// Moves the branch on to `commit`, which descends from it. One git command does that, which
    /// goes on to its end if the supervisor is killed.
    pub(super) fn advance(&self, git: &Git, commit: &str, reason: &str) -> Result<(), String> {
        let branch = format!("refs/heads/{}", self.name);
        let Some(checkout) = &self.checkout else {
            return git.run(&["update-ref", "-m", reason, &branch, commit, &self.commit]).map(drop);
        };
        let own_options = format!("branch.{}.mergeOptions=", self.name);
        let merge = ["-c", &own_options, "merge", "--quiet", "--ff-only", "--no-autostash"];
        let git = git.clone().at(checkout).with("GIT_REFLOG_ACTION", reason);
        match git.run_to_end(&[&merge[..], &["--no-overwrite-ignore", commit]].concat()) {
            Err(why) if !git.is_ancestor(commit, &branch) => {
                Err(format!("{} cannot be fast-forwarded: {why}", checkout.display()))
            }
            _ => Ok(()),
        }
    }
}
