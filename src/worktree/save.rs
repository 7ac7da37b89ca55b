//! Keeps what a worktree held under `refs/roost/`, where git's own clean-up leaves it alone.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Workspace;
use super::git::{Git, ScratchFile};
use super::proof::{files_in, is_remade};

/// Files in git's directory that name commits which nothing else may lead to.
const COMMIT_FILES: [&str; 8] = [
    "HEAD",
    "ORIG_HEAD",
    "MERGE_HEAD",
    "MERGE_AUTOSTASH",
    "rebase-merge/autostash",
    "rebase-merge/orig-head",
    "rebase-apply/autostash",
    "rebase-apply/orig-head",
];

/// Git stores no path with `.git` in it, so a nested repository is saved under this name.
const SAVED_GIT: &str = ".git-saved";

/// Makes a commit by roost, whatever the user's own name and signing are set to.
pub(super) fn commit_tree(
    git: &Git,
    tree: &str,
    parents: &[String],
    message: &str,
) -> Result<String, String> {
    let mut git = git.clone();
    for role in ["AUTHOR", "COMMITTER"] {
        git = git
            .with(&format!("GIT_{role}_NAME"), "roost")
            .with(&format!("GIT_{role}_EMAIL"), "roost@localhost");
    }
    let parents = parents.iter().flat_map(|parent| ["-p", parent]);
    let args: Vec<_> =
        ["commit-tree", "--no-gpg-sign", "-m", message, tree].into_iter().chain(parents).collect();
    git.text(&args)
}

/// Every commit that a name has stood for. A branch with no commit yet has none.
fn reflog(git: &Git, name: &str) -> Result<String, String> {
    git.text(&["rev-list", "--ignore-missing", "--walk-reflogs", name, "--"])
}

/// One commit that leads to every commit that only this worktree's logs and own refs know, such as
/// those that were amended or reset away.
pub(super) fn earlier_commits(
    workspace: &Workspace,
    git: &Git,
    admin: Option<&Path>,
) -> Result<Option<String>, String> {
    let mut names = BTreeSet::new();
    let mut add = |listing: &str| names.extend(listing.split_whitespace().map(String::from));
    add(&reflog(git, &workspace.branch_ref())?);
    if let Some(admin) = admin {
        let own = git.clone().with("GIT_DIR", admin);
        add(&reflog(&own, "HEAD")?);
        add(&own.text(&[
            "for-each-ref",
            "--format=%(objectname)",
            "refs/worktree",
            "refs/rewritten",
        ])?);
        for file in COMMIT_FILES {
            add(&fs::read_to_string(admin.join(file)).unwrap_or_default());
        }
    }
    names.retain(|name| name.len() >= 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let listing: String = names.iter().flat_map(|name| [name, "\n"]).collect();
    let unsaved = [
        "rev-list",
        "--ignore-missing",
        "--stdin",
        "--not",
        "--glob=refs/roost/*",
        "--remotes",
        "--tags",
    ];
    let own = format!("--exclude={}", workspace.branch);
    let unsaved = git.feed(&[&unsaved[..], &[&own, "--branches"]].concat(), listing.as_bytes())?;
    let unsaved = String::from_utf8_lossy(&unsaved);
    let parents: Vec<_> =
        unsaved.lines().filter(|commit| names.contains(*commit)).map(String::from).collect();
    let Some(newest) = parents.first() else { return Ok(None) };
    commit_tree(
        git,
        &format!("{newest}^{{tree}}"),
        &parents,
        "Commits that only the worktree's logs knew",
    )
    .map(Some)
}

/// A commit of every file in the worktree as it is on disk, ignored ones too. Its parents are HEAD
/// and a commit of what was staged.
pub(super) fn files(
    workspace: &Workspace,
    git: &Git,
    admin: Option<&Path>,
    head: Option<&str>,
) -> Result<String, String> {
    let mut parents: Vec<_> = head.map(String::from).into_iter().collect();
    let (mut files, mut ignored_dirs) = (Vec::new(), HashSet::new());
    if let Some(admin) = admin {
        let own = git.clone().with("GIT_DIR", admin);
        let staged = tree_of(git, &staged_entries(&own)?)?;
        parents.push(commit_tree(git, &staged, &parents, "What was staged")?);
        let modules = admin.join("modules");
        let inside = if modules.is_dir() { files_in(&modules, |_| false)? } else { Vec::new() };
        files.extend(
            inside.iter().map(|file| (modules.join(file), Path::new(".git/modules").join(file))),
        );
        let ignored =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        ignored_dirs.extend(own.in_work_tree(&workspace.path).paths(&ignored).unwrap_or_default());
    }
    if workspace.path.exists() {
        let skips = |dir: &Path| {
            dir.ancestors().any(|part| ignored_dirs.contains(part))
                && is_remade(&workspace.path.join(dir))
        };
        let inside = files_in(&workspace.path, skips)?;
        files.extend(inside.into_iter().map(|file| (workspace.path.join(&file), file)));
    }
    let mut entries = store_files(git, &files)?;
    // Git stores no empty directory, and takes none for a repository without `refs`.
    let empty = git.text(&["hash-object", "-w", "--stdin"])?;
    for (file, path) in &files {
        if file.ends_with("HEAD")
            && ["refs", "objects"].iter().all(|dir| file.with_file_name(dir).is_dir())
        {
            entries.push(entry("100644", &empty, &path.with_file_name("refs/.keep")));
        }
    }
    let tree = tree_of(git, &entries)?;
    commit_tree(git, &tree, &parents, &format!("The files of {}", workspace.branch))
}

/// A mode, an object and a path, as the index takes them.
fn entry(mode: &str, object: &str, path: &Path) -> Vec<u8> {
    let rename = |part| if part == ".git" { SAVED_GIT.as_ref() } else { part };
    let path: PathBuf = path.iter().map(rename).collect();
    [format!("{mode} {object}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
}

/// The sides of a conflict are in other commits, so the last of them will do.
fn staged_entries(git: &Git) -> Result<Vec<Vec<u8>>, String> {
    let lines = git.run(&["ls-files", "-z", "--stage"])?;
    let entries = lines.split(|&byte| byte == 0).filter_map(|line| {
        let tab = line.iter().position(|&byte| byte == b'\t')?;
        Some([&line[..tab.checked_sub(2)?], &line[tab..], b"\0"].concat())
    });
    Ok(entries.collect())
}

/// Writes each file to the repository byte for byte, and returns its entry under the second path.
fn store_files(git: &Git, files: &[(PathBuf, PathBuf)]) -> Result<Vec<Vec<u8>>, String> {
    let (links, plain): (Vec<_>, Vec<_>) = files.iter().partition(|(file, _)| file.is_symlink());
    let quoted = |file: &Path| {
        let escaped: String =
            file.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
        format!("\"{escaped}\"\n")
    };
    let listing: String = plain.iter().map(|(file, _)| quoted(file)).collect();
    let objects =
        git.feed(&["hash-object", "-w", "--no-filters", "--stdin-paths"], listing.as_bytes())?;
    let objects = String::from_utf8_lossy(&objects);
    let mut entries = Vec::new();
    for ((file, path), object) in plain.iter().zip(objects.lines()) {
        let is_program = file.metadata().is_ok_and(|found| found.permissions().mode() & 0o100 != 0);
        entries.push(entry(if is_program { "100755" } else { "100644" }, object, path));
    }
    for (link, path) in links {
        let target = fs::read_link(link)
            .map_err(|error| format!("cannot read {}: {error}", link.display()))?;
        let object = git.feed(&["hash-object", "-w", "--stdin"], target.as_os_str().as_bytes())?;
        entries.push(entry("120000", String::from_utf8_lossy(&object).trim(), path));
    }
    // Git passes over a name that it will not store, with no more than a warning.
    let scratch = ScratchFile::new();
    let git = scratch.as_index_of(git);
    git.feed(&["update-index", "-z", "--index-info"], &entries.concat())?;
    if git.paths(&["ls-files", "-z"])?.len() != files.len() {
        return Err("git cannot store the name of one of its files".into());
    }
    Ok(entries)
}

fn tree_of(git: &Git, entries: &[Vec<u8>]) -> Result<String, String> {
    let scratch = ScratchFile::new();
    let git = scratch.as_index_of(git);
    git.feed(&["update-index", "-z", "--index-info"], &entries.concat())?;
    // In a partial clone, the objects of files that were never checked out are elsewhere.
    git.text(&["write-tree", "--missing-ok"])
}
