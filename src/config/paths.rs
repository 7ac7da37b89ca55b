//! Where roost keeps things.

use std::path::{Path, PathBuf};

use color_eyre::eyre::{OptionExt, Result, WrapErr};
use sha2::{Digest, Sha256};

use crate::job::{JobId, text};
use crate::sys;

/// A socket's path may have 103 bytes on macOS, and the longest name in the directory has 14.
const MAX_SOCKET_DIR: usize = 88;

/// The files and directories of one installation.
#[derive(Clone, Debug)]
pub struct Paths {
    /// The settings file, which need not exist.
    pub config: PathBuf,
    /// The private directory of the database, the log and the jobs' folders.
    pub state: PathBuf,
    /// The private directory of the sockets. It is under /tmp if `state` has too long a path.
    pub sockets: PathBuf,
}

impl Paths {
    /// Finds the directories that this environment names, and makes them private.
    pub fn from_env() -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let xdg = |name, fallback| {
            let set = variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
            let base = set.or_else(|| Some(std::env::home_dir()?.join(fallback)));
            base.map(|base| base.join("roost")).ok_or_eyre("no home directory; set ROOST_HOME")
        };
        let (config, state) = match variable("ROOST_HOME") {
            Some(home) => (std::path::absolute(&home)?, home.into()),
            None => (xdg("XDG_CONFIG_HOME", ".config")?, xdg("XDG_STATE_HOME", ".local/state")?),
        };
        Self::at(config.join("config.toml"), &state)
    }

    /// Uses these places, and creates the directories if need be.
    pub fn at(config: PathBuf, state: &Path) -> Result<Self> {
        let unusable = |dir: &Path| format!("cannot use {} (ROOST_HOME moves it)", dir.display());
        let state = (state.canonicalize())
            .or_else(|_| sys::private_dir(state).and_then(|()| state.canonicalize()))
            .wrap_err_with(|| unusable(state))?;
        let mut sockets = state.join("run");
        if sockets.as_os_str().len() > MAX_SOCKET_DIR {
            let hash = Sha256::digest(state.as_os_str().as_encoded_bytes());
            sockets = format!("/tmp/roost-{}-{}", sys::uid(), text::hex(&hash[..8])).into();
        }
        for dir in [&state, &sockets] {
            sys::private_dir(dir).wrap_err_with(|| unusable(dir))?;
        }
        Ok(Self { config, state, sockets })
    }

    /// Where the supervisor listens.
    pub fn socket(&self) -> PathBuf {
        self.sockets.join("supervisor")
    }

    /// Held by the supervisor while it runs, so that there is only one.
    pub fn lock(&self) -> PathBuf {
        self.state.join("supervisor.lock")
    }

    /// The log that every process of roost appends to.
    pub fn log(&self) -> PathBuf {
        self.state.join("supervisor.log")
    }

    /// The SQLite store.
    pub fn database(&self) -> PathBuf {
        self.state.join("roost.db")
    }

    /// What was last learned of the user's terminal.
    pub fn terminal(&self) -> PathBuf {
        self.state.join("terminal.json")
    }

    /// The view's remembered choices.
    pub fn view(&self) -> PathBuf {
        self.state.join("view.json")
    }

    /// The directory that holds the jobs' worktrees.
    pub fn worktrees(&self) -> PathBuf {
        self.state.join("worktrees")
    }

    /// The directory that holds a folder for each job.
    pub fn jobs(&self) -> PathBuf {
        self.state.join("jobs")
    }

    /// Room that is given up so that a supervisor can start on a full disk.
    pub fn reserve(&self) -> PathBuf {
        self.state.join("reserve")
    }

    /// Where one job's files are.
    pub fn job(&self, id: JobId) -> JobPaths {
        let id = id.to_string();
        JobPaths { dir: self.jobs().join(&id), socket: self.sockets.join(id) }
    }
}

/// A job's folder, which its host writes.
#[derive(Clone, Debug)]
pub struct JobPaths {
    /// The folder itself.
    pub dir: PathBuf,
    /// Where the job's host listens.
    pub socket: PathBuf,
}

impl JobPaths {
    /// Held by the job's host while it runs.
    pub fn lock(&self) -> PathBuf {
        self.dir.join("lock")
    }

    /// The job's files as they were at its last review.
    pub(crate) fn review(&self) -> PathBuf {
        self.dir.join("review")
    }

    /// The worker's pid and start time.
    pub fn worker(&self) -> PathBuf {
        self.dir.join("worker.json")
    }

    /// How the last worker ended.
    pub fn exit(&self) -> PathBuf {
        self.dir.join("exit.json")
    }

    /// The last worker's final screen.
    pub fn screen(&self) -> PathBuf {
        self.dir.join("screen.txt")
    }

    /// The output of the last set-up or check, which the supervisor writes.
    pub fn command_output(&self) -> PathBuf {
        self.dir.join("output")
    }

    /// Where a transcript is kept safe from an agent that deletes old ones.
    pub fn transcripts(&self) -> PathBuf {
        self.dir.join("transcripts")
    }

    /// One numbered file of the output that has scrolled off the screen.
    pub fn history(&self, segment: u64) -> PathBuf {
        self.dir.join(format!("history.{segment}"))
    }

    /// The numbers of the history files that exist, oldest first.
    pub fn segments(&self) -> Vec<u64> {
        let files = std::fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let mut numbers: Vec<u64> = files
            .filter_map(|file| file.file_name().to_str()?.strip_prefix("history.")?.parse().ok())
            .collect();
        numbers.sort_unstable();
        numbers
    }

    /// A link to the user's SSH agent, which can be pointed at a new one under a running job.
    pub fn ssh_agent(&self) -> PathBuf {
        self.socket.with_extension("ssh")
    }
}

/// A path with the home directory as `~`, harmless to show.
pub(crate) fn tilde(path: &Path, home: Option<&Path>) -> String {
    match home.filter(|home| home.parent().is_some()).and_then(|home| path.strip_prefix(home).ok())
    {
        Some(rest) if rest.as_os_str().is_empty() => "~".into(),
        Some(rest) => text::line(&format!("~/{}", rest.display())),
        None => text::line(&path.to_string_lossy()),
    }
}

/// The reverse of [`tilde`].
pub(crate) fn untilde(path: &str, home: Option<&Path>) -> PathBuf {
    match (home, path.strip_prefix('~')) {
        (Some(home), Some("")) => home.into(),
        (Some(home), Some(rest)) if rest.starts_with('/') => home.join(&rest[1..]),
        _ => path.into(),
    }
}
