//! A job's own git worktree, through the `git` command.
//!
//! Nothing here deletes a file itself, and git is never forced: a worktree goes only if roost made
//! it, it holds no work, and git agrees.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::job::{Worktree, text};
use crate::sys;

/// Names ignored files to copy into a new worktree, in gitignore syntax.
const INCLUDE_FILE: &str = ".worktreeinclude";

/// Set inside hooks and some shells; they would point git at another repository.
const GIT_PLACES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

fn git(dir: &Path, args: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(dir).args(args).stdin(Stdio::null());
    // Looking must never take a lock that the agent's own git needs.
    command.env("GIT_OPTIONAL_LOCKS", "0");
    GIT_PLACES.iter().for_each(|name| _ = command.env_remove(name));
    command
}

fn bytes(command: &mut Command) -> Result<Vec<u8>, String> {
    let output = command.output().map_err(|error| format!("cannot run git: {error}"))?;
    if !output.status.success() {
        return Err(text::line(&String::from_utf8_lossy(&output.stderr)).replace("fatal: ", ""));
    }
    Ok(output.stdout)
}

fn output(command: &mut Command) -> Result<String, String> {
    bytes(command).map(|bytes| String::from_utf8_lossy(&bytes).trim_end_matches('\n').to_owned())
}

/// The top of the checkout that holds `dir`, found without running git.
pub fn project_of(dir: &Path) -> &Path {
    dir.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(dir)
}

/// Makes a worktree under `parent`, on a new branch from the HEAD of the checkout that holds `cwd`.
/// Also returns the directory in it that corresponds to `cwd`.
pub fn create(cwd: &Path, parent: &Path, name: &str) -> Result<(Worktree, PathBuf), String> {
    let top = output(&mut git(cwd, &["rev-parse", "--show-toplevel"]));
    let repository =
        PathBuf::from(top.map_err(|why| format!("no worktree for {}: {why}", cwd.display()))?);
    let base = output(&mut git(cwd, &["rev-parse", "--verify", "--quiet", "HEAD^{commit}"]))
        .map_err(|_| {
            format!("no worktree: {} has no commit yet; make one", repository.display())
        })?;
    let inside = output(&mut git(cwd, &["rev-parse", "--show-prefix"]))?;

    let words: Vec<_> =
        name.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let unique = format!("{:04x}", sys::random() as u16);
    let label = [&words[..], &[&unique]].concat().join("-");
    let project = repository.file_name().unwrap_or_default();
    let (branch, path) = (format!("roost/{label}"), parent.join(project).join(&label));
    bytes(git(cwd, &["worktree", "add", "--quiet", "-b", &branch]).arg(&path).arg(&base))
        .map_err(|why| format!("no worktree: {why}"))?;
    let worktree = Worktree { path, repository, branch, base, added: 0, removed: 0 };

    // A directory with no tracked file in it is in no checkout.
    let cwd: PathBuf = worktree.path.join(inside).components().collect();
    let filled = fs::create_dir_all(&cwd).map_err(|error| error.to_string());
    if let Err(why) = filled.and_then(|()| copy_included(&worktree)) {
        remove(&worktree);
        return Err(format!("no worktree: {why}"));
    }
    Ok((worktree, cwd))
}

/// The files of a checkout that are both ignored and named by its include file.
fn included(checkout: &Path) -> Result<Vec<PathBuf>, String> {
    let include = checkout.join(INCLUDE_FILE);
    if !include.is_file() {
        return Ok(Vec::new());
    }
    let list = ["ls-files", "-z", "--others", "--ignored"];
    let named = bytes(git(checkout, &list).arg("--exclude-from").arg(include))?;
    let ignored = bytes(git(checkout, &list).args(["--exclude-standard", "--directory"]))?;
    let paths = |list: &[u8]| -> Vec<PathBuf> {
        list.split(|&byte| byte == 0)
            .filter(|p| !p.is_empty())
            .map(|p| OsStr::from_bytes(p).into())
            .collect()
    };
    let ignored: std::collections::HashSet<_> = paths(&ignored).into_iter().collect();
    let mut named = paths(&named);
    named.retain(|path| path.ancestors().any(|part| ignored.contains(part)));
    Ok(named)
}

fn copy_included(worktree: &Worktree) -> Result<(), String> {
    for file in included(&worktree.repository)? {
        let (from, to) = (worktree.repository.join(&file), worktree.path.join(&file));
        let copy = || {
            to.parent().map_or(Ok(()), fs::create_dir_all)?;
            match fs::read_link(&from) {
                Ok(target) => std::os::unix::fs::symlink(target, &to),
                Err(_) if from.is_file() => fs::copy(&from, &to).map(drop),
                Err(_) => Ok(()),
            }
        };
        copy().map_err(|error| format!("cannot copy {}: {error}", file.display()))?;
    }
    Ok(())
}

/// Runs `git diff` against the base, with uncommitted and new files, through a scratch index.
fn diff_with<T>(
    worktree: &Worktree,
    args: &[&str],
    run: impl FnOnce(&mut Command) -> Result<T, String>,
) -> Result<T, String> {
    let dir = &worktree.path;
    let index = dir.join(output(&mut git(dir, &["rev-parse", "--git-path", "index"]))?);
    let scratch = index.with_file_name(format!("roost-index-{:x}", sys::random()));
    // A link keeps the index's time, by which git knows which files it must read again.
    let linked = fs::hard_link(&index, &scratch).or_else(|_| fs::copy(&index, &scratch).map(drop));
    linked.map_err(|error| format!("cannot read {}: {error}", index.display()))?;
    let with_scratch = |args: &[&str]| {
        let mut command = git(dir, args);
        command.env("GIT_INDEX_FILE", &scratch);
        command
    };
    // One file that git cannot add, such as an empty nested repository, must not hide the rest.
    let _ = bytes(&mut with_scratch(&["add", "--intent-to-add", "--ignore-errors", "--all"]));
    let diff = ["-c", "core.quotePath=false", "--no-pager", "diff", "--no-ext-diff"];
    let result = run(with_scratch(&diff).args(args).args([&worktree.base, "--"]));
    let _ = fs::remove_file(&scratch);
    result
}

/// The change against the base, as a patch with no colour.
pub fn diff(worktree: &Worktree) -> Result<Vec<u8>, String> {
    diff_with(worktree, &["--no-color"], bytes)
}

/// How many lines are added and removed.
pub fn line_counts(worktree: &Worktree) -> Result<(u64, u64), String> {
    let listing = diff_with(worktree, &["--numstat"], output)?;
    let column =
        |n| listing.lines().filter_map(|line| line.split('\t').nth(n)?.parse::<u64>().ok()).sum();
    Ok((column(0), column(1)))
}

/// What would be lost with the worktree.
fn work_in(worktree: &Worktree) -> Result<Option<String>, String> {
    let dir = &worktree.path;
    let status = ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"];
    if !bytes(&mut git(dir, &status))?.is_empty() {
        return Ok(Some("it has uncommitted changes".into()));
    }
    let (own, exclude) =
        (format!("refs/heads/{}", worktree.branch), format!("--exclude={}", worktree.branch));
    let unique =
        ["rev-list", "--max-count=1", "--ignore-missing", "HEAD", &own, "--not", &worktree.base];
    if !bytes(git(dir, &unique).args([&exclude, "--branches", "--remotes", "--tags"]))?.is_empty() {
        return Ok(Some("it has commits that are neither merged nor pushed".into()));
    }
    // git would delete ignored files without a word, and they can be data or keys.
    let ignored = output(
        git(dir, &["ls-files", "-z", "--others", "--ignored"])
            .args(["--exclude-standard", "--directory"]),
    )?;
    let mut entries = ignored.split_terminator('\0').map(Path::new);
    let precious =
        entries.find(|entry| !is_replaceable(&dir.join(entry), &worktree.repository.join(entry)));
    Ok(precious.map(|entry| format!("the ignored file {} is new or changed", entry.display())))
}

/// Whether an ignored path is a tool's own, or holds only what the main checkout has too.
fn is_replaceable(path: &Path, original: &Path) -> bool {
    /// Not `build` or `dist`: people keep results there.
    const NAMES: [&str; 5] = ["node_modules", "__pycache__", ".next", ".gradle", ".DS_Store"];
    const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
    let built = NAMES.iter().any(|name| path.ends_with(name))
        || MARKERS.iter().any(|marker| path.join(marker).exists());
    match fs::read_dir(path) {
        _ if built || path.is_symlink() => true,
        Ok(mut entries) => entries.all(|entry| {
            entry
                .is_ok_and(|entry| is_replaceable(&entry.path(), &original.join(entry.file_name())))
        }),
        Err(_) => {
            let size = |path: &Path| {
                path.metadata().ok().filter(fs::Metadata::is_file).map(|found| found.len())
            };
            size(path).is_some()
                && size(path) == size(original)
                && fs::read(path)
                    .is_ok_and(|own| fs::read(original).is_ok_and(|other| own == other))
        }
    }
}

/// Removes the worktree and its branch if they hold no work, and says what was done.
pub fn remove(worktree: &Worktree) -> String {
    let Worktree { path, repository, branch, .. } = worktree;
    if !path.exists() {
        return format!("its worktree was already gone; the branch {branch} is left as it is");
    }
    let removed = work_in(worktree).and_then(|work| match work {
        Some(work) => Err(work),
        None => bytes(git(repository, &["worktree", "remove"]).arg(path)),
    });
    match removed {
        Ok(_) => {
            let _ = bytes(&mut git(repository, &["branch", "-D", branch]));
            "its worktree held no work, and was removed".into()
        }
        Err(why) => kept(worktree, &why),
    }
}

pub fn kept(worktree: &Worktree, why: &str) -> String {
    format!("its worktree stays ({why}) at {}, on {}", worktree.path.display(), worktree.branch)
}

/// What a line of a patch is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffLine {
    Header,
    Hunk,
    Added,
    Removed,
    Context,
}

impl DiffLine {
    pub fn classify(patch: &str) -> impl Iterator<Item = (Self, &str)> {
        patch.lines().scan(true, |in_header, line| {
            *in_header = line.starts_with("diff ") || *in_header && !line.starts_with("@@");
            let kind = match line.bytes().next() {
                _ if *in_header => Self::Header,
                Some(b'@') => Self::Hunk,
                Some(b'+') => Self::Added,
                Some(b'-') => Self::Removed,
                _ => Self::Context,
            };
            Some((kind, line))
        })
    }
}
