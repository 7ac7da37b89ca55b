//! Each adapter, against what its real agent drew and wrote. No agent need be installed.
//!
//! `UPDATE_RECORDINGS=1 cargo test --test agents -- --ignored recording` makes the recordings anew.

mod boxes;
mod launch;
mod screens;
mod transcripts;

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use roost::config::JobPaths;
use roost::job::{Env, Job, JobId, Kind, Run, Spec};

const ID: &str = "0a1b2c3d-0000-4000-a000-123456789abc";

fn recording(name: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/adapters/recordings");
    fs::read_to_string(folder.join(name)).unwrap()
}

/// A home, in which `data` is the agent's directory and `bin` has a program for each agent.
struct Scratch {
    _dir: tempfile::TempDir,
    root: PathBuf,
}

impl Scratch {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        fs::create_dir(root.join("bin")).unwrap();
        for agent in roost::agents::names() {
            std::os::unix::fs::symlink("/bin/sh", root.join("bin").join(agent)).unwrap();
        }
        Self { _dir: dir, root }
    }

    fn write(&self, path: &str, contents: &str) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    fn env(&self) -> Env {
        let variables = [("HOME", self.root.clone()), ("PATH", self.root.join("bin"))];
        variables.map(|(name, path)| (name.into(), path.display().to_string())).into()
    }

    fn folder(&self) -> JobPaths {
        JobPaths { dir: self.root.join("job"), socket: self.root.join("socket") }
    }

    /// A job at its first start, that was dispatched with these flags.
    fn job(&self, agent: &str, flags: &str) -> Job {
        let argv: Vec<_> = [agent].into_iter().chain(flags.split_whitespace()).collect();
        let spec = Spec {
            dispatch_flags: argv.len() - 1,
            data_dir: Some(self.root.join("data")),
            ..Spec::new(
                Kind::BuiltIn(agent.into()),
                agent,
                argv.into_iter().map(String::from).collect(),
                self.root.clone(),
            )
        };
        let mut job = Job::new(JobId(1), "job".into(), spec, Timestamp::UNIX_EPOCH);
        (job.run, job.conversation.id) = (Run(1), Some(ID.into()));
        job
    }
}
