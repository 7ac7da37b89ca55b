//! How a worktree stands to its target. This changes no checkout, and adds nothing to the repository.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Workspace;
use super::git::{Git, ScratchFile};
use super::landed::has_landed;
use super::save::commit_tree;
use crate::job::{Env, Inspection, WorktreeStatus};
use crate::sys;

/// The entries of a reflog that stand for a commit of the job's own.
const MADE_HERE: &str =
    "^(commit|cherry-pick|revert|am:|roost land)|[(](pick|squash|fixup|reword|continue)[)]";

/// Brings `git`'s index up to date with the files. `git add` would run git inside any repository
/// that the agent has put there, so those are passed over.
/// Returns a nested repository, if it had to leave one out.
pub(super) fn stage_all(git: &Git) -> Result<Option<PathBuf>, String> {
    let mut changed =
        git.paths(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"])?;
    changed.dedup();
    // Tracked paths are listed last, and must go first where a file has become a directory.
    let names = changed.iter().rev().map(|path| path.as_os_str().as_bytes());
    let list: Vec<_> = names.filter(|name| !name.ends_with(b"/")).collect();
    if !list.is_empty() {
        let update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
        git.feed(&update, &list.join(&0))?;
    }
    Ok(changed.into_iter().find(|path| path.as_os_str().as_bytes().ends_with(b"/")))
}

/// A worktree's files as a tree, in a store of objects that goes when this is dropped.
pub(super) struct Snapshot {
    /// It can read the tree, and has the worktree's own index.
    pub git: Git,
    pub tree: String,
    pub head: String,
    head_tree: String,
    /// What is being merged in.
    pub merge_head: Option<String>,
    admin: PathBuf,
    _objects: ScratchObjects,
}

struct ScratchObjects(PathBuf);

impl ScratchObjects {
    fn new(admin: &Path, git_dir: &Path) -> Result<Self, String> {
        let scratch = Self(admin.join(format!("roost-objects-{:x}", sys::random())));
        let (info, theirs) = (scratch.0.join("info"), git_dir.join("objects"));
        (fs::create_dir(&scratch.0).and_then(|()| fs::create_dir(&info)))
            .and_then(|()| fs::write(info.join("alternates"), theirs.as_os_str().as_bytes()))
            .map_err(|error| format!("cannot write in {}: {error}", admin.display()))?;
        Ok(scratch)
    }
}

impl Drop for ScratchObjects {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// What is being merged into the worktree with this directory of git's.
pub(super) fn merge_head(git: &Git, admin: &Path) -> Option<String> {
    admin.join("MERGE_HEAD").exists().then(|| git.commit("MERGE_HEAD"))?
}

/// Where a job's work leaves its targets. While one is being merged in, its files are on disk
/// already, and are not the job's.
pub(super) fn fork_point(git: &Git, admin: &Path, targets: &[String]) -> Option<String> {
    let is_of_target = |commit: &String| targets.iter().any(|it| git.is_ancestor(commit, it));
    let words: Vec<_> =
        ["merge-base", "HEAD"].into_iter().chain(targets.iter().map(String::as_str)).collect();
    merge_head(git, admin).filter(is_of_target).or_else(|| git.text(&words).ok())
}

/// The files that gain conflict markers between two trees. Outside a merge, only the kind that a
/// landing leaves counts, as a project can have others in its tests.
pub(super) fn marked_files(
    git: &Git,
    from: &str,
    to: &str,
    is_merging: bool,
) -> Result<Vec<String>, String> {
    let pattern = if is_merging { "^(<{7}|>{7}) " } else { "^>{7} [0-9a-f]{40}" };
    let list = ["diff-tree", "-r", "-z", "--name-only", "--no-textconv", "--diff-filter=d"];
    let changed = git.paths(&[&list[..], &["-G", pattern, from, to]].concat())?;
    let has_marker = |file: &String| git.run(&["grep", "-qE", pattern, to, "--", file]).is_ok();
    Ok(changed.iter().map(|file| file.to_string_lossy().into()).filter(has_marker).collect())
}

impl Snapshot {
    pub(super) fn take(workspace: &Workspace, env: &Env) -> Result<Self, String> {
        let (git, admin) = workspace.checkout(env)?;
        let objects = ScratchObjects::new(&admin, &workspace.git_dir)?;
        let git = git.with("GIT_OBJECT_DIRECTORY", &objects.0);
        let index = ScratchFile::copy_of_index(&admin)?;
        let staging = index.as_index_of(&git);
        stage_all(&staging)?;
        let tree = staging.text(&["write-tree", "--missing-ok"])?;
        let (head, head_tree) = git.commit_and_tree("HEAD")?;
        let merge_head = merge_head(&git, &admin);
        Ok(Self { git, tree, head, head_tree, merge_head, admin, _objects: objects })
    }

    pub(super) fn has_uncommitted(&self) -> bool {
        self.tree != self.head_tree
    }

    /// A commit of these files.
    fn commit(&self) -> Result<String, String> {
        if !self.has_uncommitted() && self.merge_head.is_none() {
            return Ok(self.head.clone());
        }
        let parents: Vec<_> = [&self.head].into_iter().chain(&self.merge_head).cloned().collect();
        commit_tree(&self.git, &self.tree, &parents, "The files on disk")
    }

    pub(super) fn fork_point(&self, workspace: &Workspace, targets: &[String]) -> String {
        fork_point(&self.git, &self.admin, targets).unwrap_or_else(|| workspace.base.clone())
    }

    /// The files of a merge under way that still have markers, or are as git left them.
    pub(super) fn unresolved(&self) -> Result<Vec<String>, String> {
        let Some(theirs) = &self.merge_head else { return Ok(Vec::new()) };
        let mut files = marked_files(&self.git, theirs, &self.tree, true)?;
        let names = |command: &[&str]| self.git.paths(&[command, &["--name-only", "-z"]].concat());
        let unmerged = names(&["diff-index", "--cached", "--diff-filter=U", "HEAD"])?;
        let edited = names(&["diff-tree", "-r", "AUTO_MERGE", &self.tree]).unwrap_or_default();
        let untouched = unmerged.iter().filter(|file| !edited.contains(file));
        files.extend(untouched.map(|file| file.to_string_lossy().into()));
        files.sort();
        files.dedup();
        Ok(files)
    }

    /// Each changed file's added lines, removed lines and path. A binary file has no lines.
    pub(super) fn changed_files(&self, since: &str) -> Result<Vec<(u64, u64, String)>, String> {
        let numbers = ["-c", "core.quotePath=false", "diff-tree", "-r", "-M", "--numstat"];
        let listing =
            self.git.text(&[&numbers[..], &["--no-textconv", since, &self.tree]].concat())?;
        let file = |line: &str| {
            let mut fields = line.splitn(3, '\t');
            let mut count = || Some(fields.next()?.parse().unwrap_or(0));
            Some((count()?, count()?, fields.next()?.to_owned()))
        };
        Ok(listing.lines().filter_map(file).collect())
    }

    /// Whether a commit that HEAD has was made in this worktree.
    fn has_own_commit(&self) -> bool {
        let made =
            ["rev-list", "-1", "--walk-reflogs", "-E", "--grep-reflog", MADE_HERE, "HEAD", "--"];
        self.git.text(&made).is_ok_and(|made| self.git.is_ancestor(&made, &self.head))
    }

    /// The status of a worktree that differs from where it leaves its targets.
    fn status_of_change(&self, fork: &str, targets: &[String]) -> Result<WorktreeStatus, String> {
        let is_unresolved = match self.merge_head {
            Some(_) => !self.unresolved()?.is_empty(),
            None => !marked_files(&self.git, fork, &self.tree, false)?.is_empty(),
        };
        if is_unresolved {
            return Ok(WorktreeStatus::Conflicts);
        }
        let mut status = WorktreeStatus::Ready;
        let own = std::cell::LazyCell::new(|| self.commit());
        for target in targets.iter().filter(|target| *target != fork) {
            let own = own.as_ref()?;
            let merged = self.git.output(&["merge-tree", "--write-tree", target, own], &[])?;
            let has_landed = match merged.status.code() {
                Some(0) => {
                    merged.stdout.starts_with(self.git.commit_and_tree(target)?.1.as_bytes())
                }
                // The target may have changed the same lines since, or this git cannot tell.
                _ => has_landed(&self.git, own, target) == Ok(true),
            };
            if has_landed {
                return Ok(WorktreeStatus::Landed);
            }
            // Only the branch itself is landed on, and not its upstream.
            if merged.status.code() == Some(1) && *target == targets[0] {
                status = WorktreeStatus::Conflicts;
            }
        }
        Ok(status)
    }
}

/// `before` is the status that it was last seen with.
pub(crate) fn inspect(
    workspace: &Workspace,
    before: WorktreeStatus,
    env: &Env,
) -> Result<Inspection, String> {
    let stamp = stamp(workspace);
    let workspace = &workspace.located();
    let snapshot = Snapshot::take(workspace, env)?;
    let mut targets = workspace.target_commits(&snapshot.git);
    targets.dedup();
    let fork = snapshot.fork_point(workspace, &targets);
    let files = snapshot.changed_files(&fork)?;
    let is_in_target = fork == snapshot.head && snapshot.head != workspace.base;
    let status = if !files.is_empty() {
        snapshot.status_of_change(&fork, &targets)?
    } else if is_in_target && (before == WorktreeStatus::Landed || snapshot.has_own_commit()) {
        WorktreeStatus::Landed
    } else {
        WorktreeStatus::Empty
    };
    let (added, removed) = (files.iter().map(|f| f.0).sum(), files.iter().map(|f| f.1).sum());
    Ok(Inspection { tree: snapshot.tree.clone(), status, added, removed, stamp })
}

/// Changes when the target, a remote's copy of it or the worktree's HEAD does. It runs no git.
pub(crate) fn stamp(workspace: &Workspace) -> u64 {
    let (shared, target) = (&workspace.git_dir, workspace.target.as_deref().unwrap_or_default());
    let admin = shared.join("worktrees").join(workspace.path.file_name().unwrap_or_default());
    let remotes = fs::read_dir(shared.join("refs/remotes")).into_iter().flatten().flatten();
    let files = [
        shared.join("refs/heads").join(target),
        shared.join(workspace.branch_ref()),
        shared.join("packed-refs"),
        shared.join("reftable/tables.list"),
        admin.join("HEAD"),
        admin.join("MERGE_HEAD"),
        workspace.path.clone(),
    ];
    let mut hasher = DefaultHasher::new();
    for file in files.into_iter().chain(remotes.map(|remote| remote.path().join(target))) {
        let found = fs::metadata(file).ok();
        found.map(|found| (found.ino(), found.mtime(), found.mtime_nsec())).hash(&mut hasher);
    }
    hasher.finish()
}
