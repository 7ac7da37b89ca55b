//! Shows that all that a worktree holds is somewhere else too. Each error is a reason to keep it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::git::{Git, ScratchFile};
use super::landed::has_landed;
use super::made::MadeFiles;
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

const PYTHON_MARKER: &str = "pyvenv.cfg";

const UNCOMMITTED: &str = "it has uncommitted changes";

/// What is half done in a checkout. `git` has `admin` as its directory.
pub(super) fn operation_in(git: &Git, admin: &Path) -> Option<&'static str> {
    // With reftable, these names are refs and no files.
    let is_ref = |name: &str| {
        name.ends_with("_HEAD") && admin.join("reftable").exists() && git.commit(name).is_some()
    };
    let found = OPERATIONS.iter().find(|(file, _)| admin.join(file).exists() || is_ref(file));
    found.map(|(_, what)| *what)
}

pub(super) fn check_no_operation(git: &Git, admin: &Path) -> Result<(), String> {
    if let Some(what) = operation_in(git, admin) {
        return Err(format!("{what} is under way in it"));
    }
    let (modules, made) = (admin.join("modules"), MadeFiles::read(admin));
    let is_untouched = |file: &PathBuf| made.has(&modules.join(file));
    if modules.exists() && !files_in(&modules, |_| false)?.iter().all(is_untouched) {
        return Err("it holds the repositories of submodules".into());
    }
    Ok(())
}

/// Shows that the index is HEAD. `git` need not have a work tree.
pub(super) fn check_index(git: &Git) -> Result<(), String> {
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
pub(super) fn check_files(workspace: &Workspace, git: &Git, admin: &Path) -> Result<(), String> {
    if path_in(&workspace.path.join(".git"), "gitdir: ").as_deref() != Some(admin) {
        return Err("its .git file has been changed".into());
    }
    // A new index has no times or flags to go by, so git must read every file.
    let scratch = ScratchFile::new();
    let git = scratch.as_index_of(git);
    git.run(&["read-tree", "--no-sparse-checkout", "HEAD"])?;
    let is_sparse =
        git.text(&["config", "--bool", "core.sparseCheckout"]).is_ok_and(|on| on == "true");
    let filter = if is_sparse { "--diff-filter=d" } else { "--diff-filter=ACDMRTUX" };
    let plainly = ["--no-ext-diff", "--no-textconv", "--ignore-submodules=all"];
    let _ = git.run(&["update-index", "-q", "--ignore-submodules", "--refresh"]);
    let changed =
        git.paths(&[&["diff-files", "-z", "--name-only", filter], &plainly[..]].concat())?;
    // With its filter off, a file that git-crypt or the like keeps looks changed.
    let is_in_main_checkout = |file: &PathBuf| {
        has_same_bytes(&workspace.path.join(file), &workspace.repository.join(file))
    };
    if !changed.iter().all(is_in_main_checkout) {
        return Err(UNCOMMITTED.into());
    }
    let list = |which: &[&str]| git.paths(&[&["ls-files", "-z"], which].concat());
    let (tracked, made) = (tracked_files(&git)?, MadeFiles::read(admin));
    let ignored = list(&["--others", "--ignored", "--exclude-standard", "--directory"])?;
    let ignored: HashSet<_> = ignored.into_iter().collect();
    let is_ignored = |file: &Path| file.ancestors().any(|part| ignored.contains(part));
    // Git does not list what is in a nested repository or a submodule's folder, so the disk is read.
    for file in
        files_in(&workspace.path, |dir| is_ignored(dir) && is_remade(&workspace.path.join(dir)))?
    {
        if tracked.contains(&file) || made.has(&workspace.path.join(&file)) {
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

/// The paths of the index but its submodules, whose place nothing above has looked at.
fn tracked_files(git: &Git) -> Result<HashSet<PathBuf>, String> {
    let listing = git.run(&["ls-files", "-z", "--stage"])?;
    let entries = listing.split(|&byte| byte == 0).filter(|entry| !entry.starts_with(b"160000"));
    let paths = entries.filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1));
    Ok(paths.map(|path| OsStr::from_bytes(path).into()).collect())
}

/// Every file and link under `root` but its `.git` file, as paths from there.
pub(super) fn files_in(root: &Path, skips: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>, String> {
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
pub(super) fn is_remade(dir: &Path) -> bool {
    /// Not `build` or `dist`: people keep results there.
    const NAMES: [&str; 4] = ["node_modules", "__pycache__", ".next", ".gradle"];
    // Only these parts of a Python environment, as people also make one in a folder of their own.
    const OF_PYTHON: [&str; 4] = ["bin", "lib", "include", "share"];
    let is_named = |names: [&str; 4]| names.iter().any(|name| dir.ends_with(name));
    is_named(NAMES)
        || dir.join("CACHEDIR.TAG").exists()
        || is_named(OF_PYTHON) && dir.with_file_name(PYTHON_MARKER).exists()
}

/// Whether an ignored file holds nothing that the main checkout lacks.
fn is_copy(file: &Path, original: &Path) -> bool {
    let is_pythons = file.ends_with(PYTHON_MARKER)
        || file.ends_with(".gitignore") && file.with_file_name(PYTHON_MARKER).exists();
    file.is_symlink() || file.ends_with(".DS_Store") || is_pythons || has_same_bytes(file, original)
}

/// Whether these are two files with the same contents and the same right to be run.
fn has_same_bytes(file: &Path, original: &Path) -> bool {
    let form = |path: &Path| {
        let found = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
        Some((found.len(), found.mode() & 0o100))
    };
    // A link from the main checkout to this very file would break with it.
    let Ok(original) = original.canonicalize() else { return false };
    form(file).is_some()
        && form(file) == form(&original)
        && file.canonicalize().is_ok_and(|file| file != original)
        && fs::read(file).is_ok_and(|own| fs::read(original).is_ok_and(|other| own == other))
}

/// Shows that another branch, a remote or a tag has this commit, or that its change has landed.
pub(super) fn check_commit(workspace: &Workspace, git: &Git, commit: &str) -> Result<(), String> {
    let own = format!("--exclude={}", workspace.branch);
    let unique =
        ["rev-list", "--max-count=1", commit, "--not", &own, "--branches", "--remotes", "--tags"];
    if git.run(&unique)?.is_empty() {
        return Ok(());
    }
    let mut targets = workspace.target_commits(git);
    if targets.is_empty() {
        targets.extend(git.commit("HEAD"));
    }
    if targets.iter().any(|target| has_landed(git, commit, target) == Ok(true)) {
        return Ok(());
    }
    Err("it has commits that are neither merged nor pushed".into())
}
