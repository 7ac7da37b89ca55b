//! What would land: the change from where the job's work leaves its target, with uncommitted and
//! new files.

use std::os::unix::ffi::OsStrExt;

use super::Workspace;
use super::git::ScratchFile;
use crate::job::Env;

fn diff_with(workspace: &Workspace, env: &Env, format: &str) -> Result<Vec<u8>, String> {
    let (git, admin) = workspace.located().checkout(env)?;
    // The upstream counts too, as the agent may have pulled what the user's own branch lacks.
    let targets = workspace.target_commits(&git);
    let fork_point = super::inspect::fork_point(&git, &admin, &targets);
    let scratch = ScratchFile::copy_of_index(&admin)?;
    let git = scratch.as_index_of(&git);
    // `git add` would run git inside any repository that the agent has put there.
    let new_files = git.paths(&["ls-files", "-z", "--others", "--exclude-standard"])?;
    if !new_files.is_empty() {
        let empty = git.text(&["hash-object", "-w", "--stdin"])?;
        let names = new_files.iter().map(|path| path.as_os_str().as_bytes());
        let entries = names
            .filter(|name| !name.ends_with(b"/"))
            .flat_map(|name| [b"100644 ", empty.as_bytes(), b"\t", name, b"\0"].concat());
        git.feed(&["update-index", "-z", "--index-info"], &entries.collect::<Vec<_>>())?;
    }
    let plainly =
        ["--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty", "--submodule=short"];
    let since = fork_point.as_ref().unwrap_or(&workspace.base);
    git.run(
        &[&["-c", "core.quotePath=false", "diff", format][..], &plainly, &[since, "--"]].concat(),
    )
}

/// The change as a patch with no colour.
pub(crate) fn diff(workspace: &Workspace, env: &Env) -> Result<Vec<u8>, String> {
    diff_with(workspace, env, "--no-color")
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
