//! Runs the user's `git`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use crate::job::{Env, text};
use crate::sys;

/// Far longer than looking at any repository takes.
const LOOK_LIMIT: Duration = Duration::from_secs(120);

/// Far more of what git says of a failure than any message shows.
const MAX_COMPLAINT_BYTES: u64 = 64 << 10;

/// Set inside hooks and some shells; they would point git at another repository.
const PLACES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

const LFS_FILTERS: [&str; 3] =
    ["git-lfs filter-process", "git-lfs filter-process --skip", "git-lfs clean -- %f"];

/// The oldest git for worktrees, which has `for-each-ref` name a branch's checkout.
pub(super) const WORKTREE_VERSION: [u32; 2] = [2, 26];

/// The oldest git that can merge without a checkout, and run a hook by its name.
pub(super) const LANDING_VERSION: [u32; 2] = [2, 38];

/// A merge of text as git makes it, in the place of a driver that an agent can have chosen.
const PLAIN_MERGE: &str = "git merge-file %A %O %B";

/// How git is run: where, with which environment, and with which words before its command.
#[derive(Clone)]
pub(super) struct Git {
    dir: PathBuf,
    env: Env,
    options: Vec<String>,
    umask: u32,
    limit: Duration,
}

impl Git {
    /// Git as the user would run it in `dir`, hooks and all.
    pub(super) fn new(dir: &Path, env: &Env) -> Self {
        let mut env = env.clone();
        env.retain(|name, _| !PLACES.contains(&name.as_str()));
        // Looking must never take a lock that the agent's own git needs.
        env.insert("GIT_OPTIONAL_LOCKS".into(), "0".into());
        Self { dir: dir.into(), env, options: Vec::new(), umask: 0o022, limit: LOOK_LIMIT }
    }

    /// Git that runs no other program, for a repository in which an agent can write attributes. Its
    /// directory is named outright, so that no `.git` file is followed.
    pub(super) fn guarded(git_dir: &Path, env: &Env) -> Result<Self, String> {
        let mut git = Self::new(git_dir, env).with("GIT_DIR", git_dir);
        git.env.insert("GIT_LITERAL_PATHSPECS".into(), "1".into());
        git.env.insert("GIT_NO_LAZY_FETCH".into(), "1".into());
        let mut settings =
            vec!["core.fsmonitor=false".to_owned(), "core.hooksPath=/dev/null".into()];
        let config = git.run(&["config", "--list", "-z"])?;
        for entry in String::from_utf8_lossy(&config).split('\0') {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
            if key.starts_with("merge.") && key.ends_with(".driver") {
                settings.push(format!("{key}={PLAIN_MERGE}"));
            }
            let Some(("filter", rest)) = key.split_once('.') else { continue };
            // Without Git LFS, every file that it keeps would look changed.
            if !LFS_FILTERS.contains(&value) {
                let off = if rest.ends_with(".required") { "false" } else { "" };
                settings.push(format!("{key}={off}"));
            }
        }
        git.options = settings.into_iter().flat_map(|setting| ["-c".into(), setting]).collect();
        Ok(git)
    }

    pub(super) fn with(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(variable.into(), value.as_ref().to_string_lossy().into());
        self
    }

    /// Takes `NAME=VALUE`.
    pub(super) fn setting(mut self, setting: &str) -> Self {
        self.options.extend(["-c".into(), setting.into()]);
        self
    }

    /// The same git in another checkout.
    pub(super) fn at(mut self, dir: &Path) -> Self {
        self.dir = dir.into();
        self
    }

    pub(super) fn in_work_tree(mut self, dir: &Path) -> Self {
        self.dir = dir.into();
        self.with("GIT_WORK_TREE", dir)
    }

    /// For a command that makes files, and may run the user's hooks for a long time.
    pub(super) fn making(mut self, umask: u32, limit: Duration) -> Self {
        self.umask = umask;
        self.limit = limit;
        self
    }

    pub(super) fn run(&self, args: &[&str]) -> Result<Vec<u8>, String> {
        self.feed(args, &[])
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.arg("-C").arg(&self.dir).args(&self.options).args(args).env_clear().envs(&self.env);
        sys::set_umask(&mut command, self.umask);
        command
    }

    /// Runs it, and leaves its status to the caller.
    pub(super) fn output(&self, args: &[&str], input: &[u8]) -> Result<Output, String> {
        let output = sys::output_within(&mut self.command(args), input, self.limit);
        output.map_err(|error| format!("cannot run git: {error}"))
    }

    /// For a command that writes a checkout, and so must never be cut short. It has no time limit,
    /// and prints to a file: with a pipe, it would die of its next line once the supervisor had.
    pub(super) fn run_to_end(&self, args: &[&str]) -> Result<(), String> {
        let run = || {
            let scratch = ScratchFile::holding(&[]).map_err(io::Error::other)?;
            let mut log = File::options().read(true).append(true).open(&scratch.0)?;
            drop(scratch);
            let mut command = self.command(args);
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?);
            let status = command.process_group(0).status()?;
            let mut stderr = Vec::new();
            log.rewind().and_then(|()| log.take(MAX_COMPLAINT_BYTES).read_to_end(&mut stderr))?;
            io::Result::Ok(Output { status, stdout: Vec::new(), stderr })
        };
        stdout_of(run().map_err(|error| format!("cannot run git: {error}"))?).map(drop)
    }

    /// As much as it prints of its first `most` bytes, whatever then becomes of it.
    pub(super) fn first_bytes(&self, args: &[&str], most: u64) -> Vec<u8> {
        let output = sys::start_of_output(&mut self.command(args), &[], self.limit, most);
        output.map(|output| output.stdout).unwrap_or_default()
    }

    /// Runs it with this on standard input.
    pub(super) fn feed(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
        stdout_of(self.output(args, input)?)
    }

    pub(super) fn text(&self, args: &[&str]) -> Result<String, String> {
        self.run(args)
            .map(|bytes| String::from_utf8_lossy(&bytes).trim_end_matches('\n').to_owned())
    }

    /// The paths that a command with `-z` lists.
    pub(super) fn paths(&self, args: &[&str]) -> Result<Vec<PathBuf>, String> {
        let list = self.run(args)?;
        let names = list.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }

    /// `purpose` is what needs that version. One that cannot be read is given a try.
    pub(super) fn check_version(&self, needed: [u32; 2], purpose: &str) -> Result<(), String> {
        let said = self.text(&["version"])?;
        let version = said.split(' ').nth(2).unwrap_or_default();
        let found: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
        if found.len() >= 2 && found[..] < needed[..] {
            let [major, minor] = needed;
            return Err(format!(
                "{purpose} needs git {major}.{minor} or later, and yours is {version}"
            ));
        }
        Ok(())
    }

    pub(super) fn is_ancestor(&self, commit: &str, of: &str) -> bool {
        self.run(&["merge-base", "--is-ancestor", commit, of]).is_ok()
    }

    pub(super) fn commit_and_tree(&self, name: &str) -> Result<(String, String), String> {
        let both = self.text(&["rev-parse", &format!("{name}^0"), &format!("{name}^{{tree}}")])?;
        let (commit, tree) = both.split_once('\n').ok_or_else(|| format!("{name} is no commit"))?;
        Ok((commit.into(), tree.into()))
    }

    /// The commit that a name stands for, if there is one.
    pub(super) fn commit(&self, name: &str) -> Option<String> {
        self.text(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]).ok()
    }
}

/// What git printed, or what it said of its failure.
fn stdout_of(output: Output) -> Result<Vec<u8>, String> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = text::line(&String::from_utf8_lossy(&output.stderr)).replace("fatal: ", "");
    Err(if said.is_empty() { format!("git ended with {}", output.status) } else { said })
}

/// A file that is removed when this is dropped. The agent's own index is never written.
pub(super) struct ScratchFile(PathBuf);

impl ScratchFile {
    /// Nothing is at its path yet, which git takes for an empty index.
    pub(super) fn new() -> Self {
        Self::within(&std::env::temp_dir())
    }

    fn within(dir: &Path) -> Self {
        Self(dir.join(format!("roost-scratch-{:x}", sys::random())))
    }

    pub(super) fn holding(bytes: &[u8]) -> Result<Self, String> {
        let scratch = Self::new();
        sys::replace_file(&scratch.0, bytes)
            .map_err(|error| format!("cannot write {}: {error}", scratch.0.display()))?;
        Ok(scratch)
    }

    pub(super) fn path(&self) -> String {
        self.0.to_string_lossy().into()
    }

    pub(super) fn copy_of_index(git_dir: &Path) -> Result<Self, String> {
        let (index, scratch) = (git_dir.join("index"), Self::within(git_dir));
        // A link keeps the index's time, by which git knows which files it must read again.
        let linked = std::fs::hard_link(&index, &scratch.0)
            .or_else(|_| std::fs::copy(&index, &scratch.0).map(drop));
        linked.map_err(|error| format!("cannot read {}: {error}", index.display()))?;
        Ok(scratch)
    }

    pub(super) fn as_index_of(&self, git: &Git) -> Git {
        git.clone().with("GIT_INDEX_FILE", &self.0)
    }
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}
