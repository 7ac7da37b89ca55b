//! Git's part of a pull request: committing a worktree's files, and pushing its branch.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Workspace;
use super::git::Git;
use super::inspect::{Snapshot, marked_files, stage_all};
use super::land::{as_user, squash_message};
use super::proof::operation_in;
use super::target::await_index;
use crate::job::Env;

/// A worktree's branch as a remote has it.
pub(crate) struct PushedBranch {
    pub name: String,
    pub commit: String,
    /// Whether roost chose its name, which nobody else then has.
    pub is_roosts: bool,
}

/// The branch that a worktree is on. The agent may have made one of its own.
fn branch_of(git: &Git, workspace: &Workspace) -> Option<String> {
    let admin = workspace.admin_dir()?;
    let head = std::fs::read_to_string(admin.join("HEAD")).ok()?;
    match head.trim().strip_prefix("ref: refs/heads/")? {
        // A repository that keeps its refs in tables has this in the file.
        ".invalid" => git.clone().with("GIT_DIR", admin).text(&["branch", "--show-current"]).ok(),
        branch => Some(branch.into()),
    }
}

/// For each of these worktrees of one repository, its branch if that has been pushed.
pub(crate) fn pushed_branches(workspaces: &[&Workspace], env: &Env) -> Vec<Option<PushedBranch>> {
    let Some(first) = workspaces.first() else { return Vec::new() };
    let git = Git::new(&first.git_dir, env).with("GIT_DIR", &first.git_dir);
    let listing =
        git.text(&["for-each-ref", "--format=%(refname:lstrip=3) %(objectname)", "refs/remotes"]);
    let listing = listing.unwrap_or_default();
    let commits: HashMap<_, _> = listing.lines().filter_map(|line| line.split_once(' ')).collect();
    let pushed = |workspace: &&Workspace| {
        let current = (!commits.is_empty()).then(|| branch_of(&git, workspace))?;
        let current = current.filter(|name| Some(name) != workspace.target.as_ref());
        current.into_iter().chain([workspace.branch.clone()]).find_map(|name| {
            let commit = commits.get(name.as_str())?.to_string();
            Some(PushedBranch { is_roosts: name == workspace.branch, name, commit })
        })
    };
    workspaces.iter().map(pushed).collect()
}

/// A worktree that has been found fit to push.
pub(crate) struct Publication {
    git: Git,
    admin: PathBuf,
    branch: String,
    is_roosts: bool,
    head: String,
    /// Where the job's work leaves its target.
    fork: String,
    remote: String,
    /// The target, as its remote names it.
    base: String,
}

pub(crate) struct Pushed {
    pub commit: String,
    pub tree: String,
    /// For all of the job's work.
    pub message: String,
}

impl Publication {
    /// This changes nothing.
    pub(crate) fn plan(workspace: &Workspace, env: &Env, umask: u32) -> Result<Self, String> {
        let workspace = &workspace.located();
        let (git, admin) = as_user(workspace, env, umask)?;
        let target =
            workspace.target.as_ref().ok_or("it has no target, as it began on a detached HEAD")?;
        if let Some(what) = operation_in(&git, &admin) {
            return Err(format!("{what} is under way in its worktree; finish or abort that"));
        }
        let branch = branch_of(&git, workspace).filter(|branch| branch != target);
        let branch = branch.ok_or_else(|| {
            format!("its worktree is on no branch of its own; switch it to {}", workspace.branch)
        })?;
        let setting = |name: String| git.text(&["config", &name]).ok().filter(|value| value != ".");
        let upstream = setting(format!("branch.{target}.remote"));
        let base = upstream.as_ref().and_then(|_| setting(format!("branch.{target}.merge")));
        let base = base
            .as_deref()
            .and_then(|name| name.strip_prefix("refs/heads/"))
            .unwrap_or(target)
            .to_owned();
        let upstream = upstream.unwrap_or("origin".into());
        let remote = setting(format!("branch.{target}.pushRemote"))
            .or_else(|| setting("remote.pushDefault".into()));
        let remote = remote.unwrap_or(upstream.clone());
        setting(format!("remote.{remote}.url")).ok_or_else(|| {
            format!("its repository has no remote `{remote}`; add one with `git remote add`")
        })?;

        let snapshot = Snapshot::take(workspace, env)?;
        let fork = snapshot.fork_point(workspace, &workspace.target_commits(&git));
        if snapshot.changed_files(&fork)?.is_empty() {
            return Err("it has no change to make a pull request of".into());
        }
        if let Some(file) = marked_files(&snapshot.git, &fork, &snapshot.tree, false)?.first() {
            return Err(format!("{file} still has conflict markers"));
        }
        let theirs = git.commit(&format!("refs/remotes/{upstream}/{base}"));
        if !theirs.is_some_and(|theirs| git.is_ancestor(&fork, &theirs)) {
            return Err(format!(
                "it builds on commits of {target} that {upstream}/{base} lacks, which would be published with it; push {target} first"
            ));
        }
        let (is_roosts, head) = (branch == workspace.branch, snapshot.head.clone());
        Ok(Self { git, admin, branch, is_roosts, head, fork, remote, base })
    }

    pub(crate) fn branch(&self) -> PushedBranch {
        let pushed = self.git.commit(&format!("refs/remotes/{}/{}", self.remote, self.branch));
        PushedBranch {
            name: self.branch.clone(),
            commit: pushed.unwrap_or(self.head.clone()),
            is_roosts: self.is_roosts,
        }
    }

    pub(crate) fn base(&self) -> &str {
        &self.base
    }

    /// Whose repository is pushed to, by its address. For a fork, that is not the project's owner.
    pub(crate) fn remote_owner(&self) -> Option<String> {
        let url = self.git.text(&["remote", "get-url", "--", &self.remote]).ok()?;
        url.trim_end_matches('/').rsplit(['/', ':']).nth(1).map(String::from)
    }

    /// Commits what is uncommitted, with the user's hooks and signature, and pushes without force.
    pub(crate) fn push(&self, subject: &str) -> Result<Pushed, String> {
        let git = &self.git;
        await_index(&self.admin);
        stage_all(git)?;
        if git.text(&["write-tree", "--missing-ok"])? != git.commit_and_tree("HEAD")?.1 {
            let committed = git.feed(&["commit", "--quiet", "--file=-"], subject.as_bytes());
            committed.map_err(|why| format!("cannot commit its files: {why}"))?;
        }
        let (commit, tree) = git.commit_and_tree("HEAD")?;
        let both = format!("refs/heads/{0}:refs/heads/{0}", self.branch);
        let pushed = git.run(&["push", "--quiet", "--set-upstream", "--", &self.remote, &both]);
        pushed.map_err(|why| format!("cannot push {}: {why}", self.branch))?;
        Ok(Pushed { commit, tree, message: squash_message(git, &self.fork, subject)? })
    }
}
