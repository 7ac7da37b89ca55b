//! The command for a job's next worker. A job that has had a message comes back as that
//! conversation, or its start fails with the cause.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{Adapter, ConversationDirs, adapter, backup, check_directory, find_program};
use crate::config::{JobPaths, untilde};
use crate::job::{Env, Job, Kind, StartError};

/// A worker's command line, directory and environment.
#[derive(Clone, Debug, Default)]
pub struct WorkerCommand {
    /// The program, and then its arguments.
    pub argv: Vec<String>,
    /// The directory to start it in.
    pub cwd: PathBuf,
    /// Its whole environment. Nothing else is inherited.
    pub env: Env,
}

impl WorkerCommand {
    /// A path as the agent would read it.
    pub(super) fn path(&self, written: &str) -> PathBuf {
        self.cwd.join(untilde(written, Some(&self.home())))
    }

    /// The directory that a variable names, or else one under the home directory.
    pub(super) fn dir_from(&self, variable: &str, under_home: &str) -> PathBuf {
        match self.env.get(variable).filter(|value| !value.is_empty()) {
            Some(dir) => self.path(dir),
            None => self.home().join(under_home),
        }
    }

    fn home(&self) -> PathBuf {
        self.env.get("HOME").map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_default()
    }
}

/// `newer_path` is the user's latest `PATH`, for an agent that has moved since the dispatch.
pub fn command(
    job: &Job,
    env: Env,
    newer_path: Option<&str>,
    folder: &JobPaths,
) -> Result<WorkerCommand, StartError> {
    let spec = &job.spec;
    let conversation = &job.conversation;
    let mut command = WorkerCommand { argv: spec.argv.clone(), cwd: spec.cwd.clone(), env };
    if let Some(chat) = &spec.chat {
        command.argv.extend(["attach".into(), chat.clone()]);
    } else if let Some(adapter) = adapter(&spec.kind) {
        let job = with_transcript_found(adapter, job, folder)?;
        adapter.prepare(&job, &mut command);
    } else if let Kind::BuiltIn(name) = &spec.kind {
        return Err(StartError::Other(format!(
            "this roost does not know the agent `{name}`; upgrade it"
        )));
    } else if let Some(resume) = &conversation.resume {
        command.argv.clone_from(&resume.argv);
        command.cwd = resume.cwd.clone().unwrap_or(command.cwd);
    } else if spec.kind == Kind::Custom {
        let argv = spec.resume.as_ref().filter(|_| conversation.begun).unwrap_or(&spec.argv);
        let id = conversation.id.as_deref().unwrap_or_default();
        let model = spec.model.as_deref().unwrap_or_default();
        let fill = |arg: &String| arg.replace("{id}", id).replace("{model}", model);
        command.argv = argv.iter().map(fill).collect();
    }
    check_directory(&command.cwd).map_err(StartError::Other)?;
    let find = |command: &WorkerCommand| find_program(&command.argv[0], &command.env, &command.cwd);
    let mut found = find(&command);
    if let Some(newer) = newer_path.filter(|_| job.is_resumable() && found.is_err()) {
        let old = command.env.get("PATH").map(|old| format!("{old}:")).unwrap_or_default();
        command.env.insert("PATH".into(), old + newer);
        found = find(&command);
    }
    found.map_err(StartError::Other)?;
    Ok(command)
}

/// The job, with its transcript where that is now.
fn with_transcript_found(
    adapter: &dyn Adapter,
    job: &Job,
    folder: &JobPaths,
) -> Result<Job, StartError> {
    let dirs = ConversationDirs::of(&job.spec);
    let mut job = job.clone();
    let conversation = &mut job.conversation;
    let id = conversation.id.clone().unwrap_or_default();
    let Some(path) =
        conversation.cursor.transcript.clone().filter(|_| conversation.cursor.is_written())
    else {
        if conversation.unrecorded {
            return Err(StartError::LostTranscript(never_found(dirs.data_dir)));
        }
        return Ok(job);
    };
    if !path.exists() {
        match adapter.locate(dirs, &id) {
            Some(moved) => conversation.cursor = moved,
            None => backup::put_back(folder, &id, &path).map_err(|_| {
                StartError::LostTranscript(format!("its transcript is gone: {}", path.display()))
            })?,
        }
    }
    if stays_open(adapter, dirs, &id) {
        return Err(StartError::Other(open_elsewhere(&id)));
    }
    if adapter.info().prunes_transcripts {
        backup::touch(&conversation.cursor);
    }
    Ok(job)
}

/// A worker that has just been killed counts as gone before its last thread lets go of its locks,
/// and nothing announces when it has.
fn stays_open(adapter: &dyn Adapter, dirs: ConversationDirs<'_>, id: &str) -> bool {
    const PATIENCE: Duration = Duration::from_secs(2);
    const STEP: Duration = Duration::from_millis(20);
    let deadline = Instant::now() + PATIENCE;
    while adapter.is_open(dirs, id) {
        if Instant::now() >= deadline {
            return true;
        }
        std::thread::sleep(STEP);
    }
    false
}

fn never_found(data_dir: &Path) -> String {
    format!(
        "its transcript was never found in {}, so it would wake with no memory",
        data_dir.display()
    )
}

pub(crate) fn open_elsewhere(id: &str) -> String {
    format!("conversation {id} is open in another process; close it there first")
}
