//! Shows that all that a worktree holds is somewhere else too. Each error is a reason to keep it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::git::{Git, ScratchIndex};
use super::{Workspace, path_in};

/// Files in git's directory that mean that something is half done, and what that is.
const OPERATIONS: [(&str, &str); 9] = [
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase"),
    ("MERGE_HEAD", "a merge"),
    ("MERGE_AUTOSTASH", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a cherry-pick"),
    ("BISECT_LOG", "a bisection"),
    ("index.lock", "a git command"),
];

/// How many of the target's commits that touch the same files are searched for a squashed change.
const MAX_CANDIDATES: usize = 50;

const UNCOMMITTED: &str = "it has uncommitted changes";

pub fn check_no_operation(admin: &Path) -> Result<(), String> {
    if let Some((_, what)) = OPERATIONS.iter().find(|(file, _)| admin.join(file).exists()) {
        return Err(format!("{what} is under way in it"));
    }
    if admin.join("modules").exists() {
        return Err("it holds the repositories of submodules".into());
    }
    Ok(())
}

/// Shows that the index is HEAD. `git` need not have a work tree.
pub fn check_index(git: &Git) -> Result<(), String> {
    let staged = git.run(&[
        "diff-index",
        "--cached",
        "--name-only",
        "--ignore-submodules=none",
        "HEAD",
        "--",
    ])?;
    if staged.is_empty() { Ok(()) } else { Err(UNCOMMITTED.into()) }
}

/// Shows that each file on disk is as HEAD has it, or can be had again.
pub fn check_files(workspace: &Workspace, git: &Git, admin: &Path) -> Result<(), String> {
    if path_in(&workspace.path.join(".git"), "gitdir: ").as_deref() != Some(admin) {
        return Err("its .git file has been changed".into());
    }
    // A new index has no times or flags to go by, so git must read every file.
    let scratch = ScratchIndex::empty(admin);
    let git = scratch.used_by(git);
    git.run(&["read-tree", "--no-sparse-checkout", "HEAD"])?;
    let is_sparse =
        git.text(&["config", "--bool", "core.sparseCheckout"]).is_ok_and(|on| on == "true");
    let filter = if is_sparse { "--diff-filter=d" } else { "--diff-filter=ACDMRTUX" };
    let plainly = ["--no-ext-diff", "--no-textconv", "--ignore-submodules=all"];
    let _ = git.run(&["update-index", "-q", "--ignore-submodules", "--refresh"]);
    if !git.run(&[&["diff-files", "--name-only", filter], &plainly[..]].concat())?.is_empty() {
        return Err(UNCOMMITTED.into());
    }
    let list = |which: &[&str]| git.paths(&[&["ls-files", "-z"], which].concat());
    let tracked: HashSet<_> = list(&[])?.into_iter().collect();
    let ignored = list(&["--others", "--ignored", "--exclude-standard", "--directory"])?;
    let ignored: HashSet<_> = ignored.into_iter().collect();
    let is_ignored = |file: &Path| file.ancestors().any(|part| ignored.contains(part));
    // Git does not list what is in a nested repository or a submodule's folder, so the disk is read.
    for file in
        files_in(&workspace.path, |dir| is_ignored(dir) && is_remade(&workspace.path.join(dir)))?
    {
        if tracked.contains(&file) {
            continue;
        }
        if !is_ignored(&file) {
            return Err(UNCOMMITTED.into());
        }
        if !is_copy(&workspace.path.join(&file), &workspace.repository.join(&file)) {
            return Err(format!("the ignored file {} is new or changed", file.display()));
        }
    }
    Ok(())
}

/// Every file and link under `root` but its `.git` file, as paths from there.
pub fn files_in(root: &Path, skips: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>, String> {
    let (mut files, mut dirs) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(dir) = dirs.pop() {
        let unreadable = |error| format!("cannot read {}: {error}", root.join(&dir).display());
        for entry in fs::read_dir(root.join(&dir)).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let (path, kind) =
                (dir.join(entry.file_name()), entry.file_type().map_err(unreadable)?);
            if kind.is_dir() {
                dirs.extend((!skips(&path)).then_some(path));
            } else if (kind.is_file() || kind.is_symlink()) && path != Path::new(".git") {
                files.push(path);
            }
        }
    }
    Ok(files)
}

/// Whether an ignored directory is one that a tool makes again.
pub fn is_remade(dir: &Path) -> bool {
    /// Not `build` or `dist`: people keep results there.
    const NAMES: [&str; 4] = ["node_modules", "__pycache__", ".next", ".gradle"];
    const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
    NAMES.iter().any(|name| dir.ends_with(name))
        || MARKERS.iter().any(|name| dir.join(name).exists())
}

/// Whether an ignored file holds nothing that the main checkout lacks.
fn is_copy(file: &Path, original: &Path) -> bool {
    let size =
        |path: &Path| path.metadata().ok().filter(fs::Metadata::is_file).map(|found| found.len());
    let has_same_bytes =
        || fs::read(file).is_ok_and(|own| fs::read(original).is_ok_and(|other| own == other));
    file.is_symlink()
        || file.ends_with(".DS_Store")
        // A link from the main checkout to this very file would break with it.
        || size(file) == size(original) && file.canonicalize().ok() != original.canonicalize().ok() && has_same_bytes()
}

/// Shows that another branch, a remote or a tag has this commit, or that its change has landed.
pub fn check_commit(workspace: &Workspace, git: &Git, commit: &str) -> Result<(), String> {
    let own = format!("--exclude={}", workspace.branch);
    let unique =
        ["rev-list", "--max-count=1", commit, "--not", &own, "--branches", "--remotes", "--tags"];
    if git.run(&unique)?.is_empty() {
        return Ok(());
    }
    let target = workspace.target.as_deref().unwrap_or("HEAD");
    let local =
        workspace.target.as_ref().map_or("HEAD".into(), |target| format!("refs/heads/{target}"));
    let targets = [local, format!("{target}@{{upstream}}")].map(|name| git.commit(&name));
    if targets.iter().flatten().any(|target| has_landed(workspace, git, commit, target) == Ok(true))
    {
        return Ok(());
    }
    Err("it has commits that are neither merged nor pushed".into())
}

/// Whether some commit of the target holds the whole change, as after a squash or a rebase: the
/// change can then be taken back out of that commit. No merge is run, as its drivers are programs.
fn has_landed(
    workspace: &Workspace,
    git: &Git,
    commit: &str,
    target: &str,
) -> Result<bool, String> {
    let fork_point = git.text(&["merge-base", target, commit])?;
    let change =
        |format: &[&str]| git.run(&[&["diff-tree", "-r"], format, &[&fork_point, commit]].concat());
    let patch = change(&["--patch", "--binary", "--full-index"])?;
    if patch.is_empty() {
        return Ok(false);
    }
    let wanted =
        [format!("{fork_point}..{target}\n--\n").into_bytes(), change(&["--name-only", "-z"])?]
            .concat();
    let wanted: Vec<_> =
        wanted.into_iter().map(|byte| if byte == 0 { b'\n' } else { byte }).collect();
    let candidates = git.feed(&["rev-list", "--reverse", "--stdin"], &wanted)?;
    let candidates = String::from_utf8_lossy(&candidates);
    let scratch = ScratchIndex::empty(&workspace.git_dir);
    let git = scratch.used_by(git);
    let take_back = [
        "apply",
        "--cached",
        "--check",
        "--reverse",
        "--no-ignore-whitespace",
        "--whitespace=nowarn",
    ];
    let holds_change = |candidate: &str| {
        git.run(&["read-tree", candidate]).is_ok() && git.feed(&take_back, &patch).is_ok()
    };
    Ok([target].into_iter().chain(candidates.lines().take(MAX_CANDIDATES)).any(holds_change))
}
