//! What would land: the change from where the job's work leaves its target, with uncommitted and
//! new files.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git::{Git, ScratchFile};
use super::inspect::fork_point;
use super::{Workspace, own_git_dir, project_of, shared_git_dir};
use crate::job::Env;

/// With these, no other program is run.
const PLAINLY: [&str; 4] =
    ["--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty", "--submodule=short"];

/// Where a job's changes are.
pub(crate) enum Source {
    Worktree(Workspace),
    /// The checkout that holds this directory, which others may be changing too.
    Checkout(PathBuf),
}

impl Source {
    pub(super) fn top(&self) -> &Path {
        match self {
            Self::Worktree(workspace) => &workspace.path,
            Self::Checkout(dir) => project_of(dir),
        }
    }
}

/// Git with an index of its own that knows the new files too, and what to compare them with.
pub(super) struct Comparison {
    pub git: Git,
    /// The commit or tree that the changes are measured from.
    pub base: String,
    /// The directory that all worktrees of the repository share.
    pub shared_dir: PathBuf,
    _index: ScratchFile,
}

impl Comparison {
    pub(super) fn of(source: &Source, env: &Env) -> Result<Self, String> {
        match source {
            Source::Worktree(workspace) => Self::of_worktree(workspace, env),
            Source::Checkout(_) => Self::of_checkout(source.top(), env),
        }
    }

    fn of_worktree(workspace: &Workspace, env: &Env) -> Result<Self, String> {
        let workspace = workspace.located();
        let (git, admin) = workspace.checkout(env)?;
        let index = ScratchFile::copy_of_index(&admin)?;
        Self::new(&git, index, workspace.git_dir.clone(), || {
            // The upstream counts too, as the agent may have pulled what the user's branch lacks.
            let targets = workspace.target_commits(&git);
            Ok(fork_point(&git, &admin, &targets).unwrap_or(workspace.base.clone()))
        })
    }

    fn of_checkout(top: &Path, env: &Env) -> Result<Self, String> {
        if !top.join(".git").exists() {
            return Err(format!("it has no worktree, and {} is in no repository", top.display()));
        }
        let own_dir = own_git_dir(top);
        let git = Git::guarded(&own_dir, env)?.in_work_tree(top);
        // A new repository has neither an index nor a commit.
        let index = match own_dir.join("index").exists() {
            true => ScratchFile::copy_of_index(&own_dir)?,
            false => ScratchFile::new(),
        };
        let empty_tree = || git.text(&["hash-object", "-t", "tree", "--stdin"]);
        Self::new(&git, index, shared_git_dir(top), || {
            git.commit("HEAD").map_or_else(empty_tree, Ok)
        })
    }

    /// Finds the base and the new files at the same time, as someone waits for a first screen.
    fn new(
        git: &Git,
        index: ScratchFile,
        shared_dir: PathBuf,
        find_base: impl FnOnce() -> Result<String, String> + Send,
    ) -> Result<Self, String> {
        let git = index.as_index_of(git).setting("core.quotePath=false");
        let base = std::thread::scope(|scope| {
            let base = scope.spawn(find_base);
            add_new_files(&git)?;
            base.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        Ok(Self { git, base, shared_dir, _index: index })
    }

    /// Compares two `sides`, or one with the files on disk. No `paths` means all.
    pub(super) fn diff(
        &self,
        format: &[&str],
        sides: &[&str],
        paths: &[&str],
    ) -> Result<Vec<u8>, String> {
        self.git.run(&[&["diff"], format, &PLAINLY, sides, &["--"], paths].concat())
    }

    /// The start of the whole patch. Unlike `diff`, this prints before it has read every file.
    pub(super) fn start_of_diff(&self, format: &[&str], most: u64) -> Vec<u8> {
        let args = [&["diff-index", "--patch"], format, &PLAINLY, &[&self.base, "--"]].concat();
        self.git.first_bytes(&args, most)
    }
}

/// Enters them as empty. `git add` would run git inside any repository that the agent has put there.
fn add_new_files(git: &Git) -> Result<(), String> {
    let new_files = git.paths(&["ls-files", "-z", "--others", "--exclude-standard"])?;
    if !new_files.is_empty() {
        let empty = git.text(&["hash-object", "-w", "--stdin"])?;
        let names = new_files.iter().map(|path| path.as_os_str().as_bytes());
        let entries = names
            .filter(|name| !name.ends_with(b"/"))
            .flat_map(|name| [b"100644 ", empty.as_bytes(), b"\t", name, b"\0"].concat());
        git.feed(&["update-index", "-z", "--index-info"], &entries.collect::<Vec<_>>())?;
    }
    Ok(())
}

/// The change as a patch with no colour.
pub(crate) fn diff(source: &Source, env: &Env) -> Result<Vec<u8>, String> {
    let comparison = Comparison::of(source, env)?;
    comparison.diff(&["--no-color"], &[&comparison.base], &[])
}

/// What a line of a patch is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DiffLine {
    Header,
    Hunk,
    Added,
    Removed,
    Context,
}

impl DiffLine {
    pub(crate) fn classify(patch: &str) -> impl Iterator<Item = (Self, &str)> {
        patch.lines().scan(true, |in_header, line| {
            *in_header = line.starts_with("diff ") || *in_header && !line.starts_with("@@");
            if *in_header {
                return Some((Self::Header, line));
            }
            let kind = match line.bytes().next() {
                Some(b'@') => Self::Hunk,
                Some(b'+') => Self::Added,
                Some(b'-') => Self::Removed,
                _ => Self::Context,
            };
            Some((kind, line))
        })
    }
}

/// The command that `git diff` would page through in that checkout, if any.
pub(crate) fn pager(checkout: &Path, env: &Env) -> Option<String> {
    let git = Git::new(if checkout.is_dir() { checkout } else { Path::new("/") }, env);
    let own = match git.text(&["config", "--type=bool", "pager.diff"]).as_deref() {
        Ok("false") => return None,
        Ok(_) => None,
        Err(_) => git.text(&["config", "pager.diff"]).ok(),
    };
    let own = own.filter(|_| !env.contains_key("GIT_PAGER"));
    let pager = own.or_else(|| git.text(&["var", "GIT_PAGER"]).ok())?;
    (!matches!(pager.as_str(), "" | "cat")).then_some(pager)
}
