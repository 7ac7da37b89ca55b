//! Runs a project's set-up, check or teardown, and keeps the end of its output.

use std::fs::{self, File};
use std::io::{self, ErrorKind, PipeReader, Read, Seek, SeekFrom, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::Workspace;
use crate::job::{CommandFailure, Env, text};
use crate::sys;
use crate::sys::process::{self, Process, WORKER_MARK};

/// While a command runs, its last line is passed on, and a cancel noticed, this often.
const PACE: Duration = Duration::from_millis(200);

/// How long a command gets to end by itself once it is told to.
const GRACE: Duration = Duration::from_secs(2);

/// At least this much of the end of an output is kept, and at most twice as much.
const KEPT_BYTES: u64 = 1 << 20;

/// What an agent is sent of a failure: enough for a test's report, in about 2,000 tokens.
const REPORT_BYTES: usize = 8000;

/// A log begins with the number of bytes that it has dropped, in this many digits.
const HEADER_BYTES: usize = 20;

/// Tells a running task to give up.
#[derive(Clone, Default)]
pub(crate) struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub(crate) fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Which of a project's commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CommandKind {
    Setup,
    Check,
    Teardown,
}

impl CommandKind {
    fn limit(self) -> Option<Duration> {
        match self {
            Self::Setup => None,
            // One that has hung must not keep its place among the few that run at once.
            Self::Check => Some(Duration::from_secs(2 * 3600)),
            // Other worktrees of its repository wait for it.
            Self::Teardown => Some(Duration::from_secs(5 * 60)),
        }
    }

    fn mark(self, workspace: &Workspace) -> String {
        format!("{self:?}.{}", workspace.path.display())
    }

    /// Ends what such a command has left running, also under an earlier supervisor.
    pub(super) fn end_leftovers(self, workspace: &Workspace, shell: Option<Process>) {
        process::terminate_all(|| process::find_marked(shell, &self.mark(workspace)), GRACE);
    }
}

/// The file with the output of a job's last set-up or check.
#[derive(Clone)]
pub(crate) struct OutputLog(pub PathBuf);

impl OutputLog {
    pub(crate) fn clear(&self) {
        let _ = fs::remove_file(&self.0);
    }

    /// What it holds past `from` bytes of the output, and where that begins.
    pub(crate) fn read(&self, from: u64) -> io::Result<(u64, Vec<u8>)> {
        let (mut file, mut header, mut bytes) = (File::open(&self.0)?, [0; HEADER_BYTES], vec![]);
        file.read_exact(&mut header)?;
        let dropped: u64 = String::from_utf8_lossy(&header).parse().unwrap_or(0);
        file.seek(SeekFrom::Current(from.saturating_sub(dropped).cast_signed()))?;
        file.read_to_end(&mut bytes)?;
        Ok((from.max(dropped), bytes))
    }

    /// All that it holds, as plain text.
    pub(crate) fn text(&self) -> String {
        text::printed(&self.read(0).unwrap_or_default().1)
    }

    fn replace(&self, dropped: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.parent().map_or(Ok(()), fs::create_dir_all)?;
        sys::replace_file(
            &self.0,
            &[format!("{dropped:0HEADER_BYTES$}").as_bytes(), bytes].concat(),
        )
    }

    /// A full disk loses output, and does not fail the command.
    fn append(&self, bytes: &[u8]) {
        let _ = self.try_append(bytes);
    }

    fn try_append(&self, bytes: &[u8]) -> io::Result<()> {
        let Ok(mut file) = File::options().append(true).open(&self.0) else {
            return self.replace(0, bytes);
        };
        file.write_all(bytes)?;
        if file.metadata()?.len() > 2 * KEPT_BYTES {
            let (start, all) = self.read(0)?;
            let cut = all.len().saturating_sub(KEPT_BYTES as usize);
            self.replace(start + cut as u64, &all[cut..])?;
        }
        Ok(())
    }
}

/// What an agent is told of a check that has failed with this output.
pub(crate) fn failure_report(script: &str, output: &str) -> String {
    let start = output.ceil_char_boundary(output.len().saturating_sub(REPORT_BYTES));
    let end = output[start..].trim_end();
    let [script, end] = [script, end].map(|part| text::fenced("", part));
    format!(
        "The project's check failed in your worktree. Find the cause and fix it, without weakening \
         the check.\n\nThe command:\n{script}\n\nThe end of its output:\n{end}"
    )
}

/// How a project's commands are run for one job.
pub(crate) struct CommandRunner {
    pub env: Env,
    pub umask: u32,
    pub log: Option<OutputLog>,
    pub cancel: Cancel,
    pub on_line: Box<dyn Fn(String) + Send>,
}

fn last_line(output: &[u8]) -> String {
    let output = text::printed(output);
    text::line(output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default())
}

impl CommandRunner {
    pub(crate) fn run(
        &self,
        kind: CommandKind,
        script: &str,
        workspace: &Workspace,
    ) -> Result<(), CommandFailure> {
        kind.end_leftovers(workspace, None);
        let (mut child, pipe) = self
            .spawn(script, &workspace.path, &kind.mark(workspace))
            .map_err(|error| format!("cannot run it in {}: {error}", workspace.path.display()))?;
        let (shell, mut tail) = (Process::find(child.id()), Vec::new());
        (self.on_line)(String::new());
        let ended = self.follow(&mut child, &pipe, kind.limit(), &mut tail);
        if kind == CommandKind::Setup && ended.is_ok() {
            // A server that it has started lives until the worktree goes, and must be able to print.
            std::thread::spawn(move || io::copy(&mut &pipe, &mut io::sink()));
        } else {
            kind.end_leftovers(workspace, shell);
            let _ = child.wait();
        }
        let how = match ended {
            Ok(status) if status.success() => return Ok(()),
            Ok(status) => match status.code() {
                Some(code) => format!("exit {code}"),
                None => format!("killed by signal {}", status.signal().unwrap_or_default()),
            },
            Err(why) => why,
        };
        let line = last_line(&tail);
        Err(CommandFailure {
            cause: if line.is_empty() { how } else { format!("{how} · {line}") },
            report: Some(failure_report(script, &text::printed(&tail))),
        })
    }

    fn spawn(&self, script: &str, dir: &Path, mark: &str) -> io::Result<(Child, PipeReader)> {
        let (pipe, output) = io::pipe()?;
        let mut command = Command::new("/bin/sh");
        // With `-e`, a command of several lines fails at the first that does.
        command.args(["-ec", script]).current_dir(dir).process_group(0);
        command.env_clear().envs(&self.env).env("PWD", dir).env(WORKER_MARK, mark);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        sys::set_umask(&mut command, self.umask);
        Ok((command.spawn()?, pipe))
    }

    /// Takes in the output until the shell has ended. What that leaves running can hold the pipe
    /// open, so the end of the pipe is not waited for.
    fn follow(
        &self,
        child: &mut Child,
        mut pipe: &PipeReader,
        limit: Option<Duration>,
        tail: &mut Vec<u8>,
    ) -> Result<ExitStatus, String> {
        let (started, mut buffer) = (Instant::now(), vec![0; 64 << 10]);
        let (mut tell_at, mut has_news, mut pause) = (started + PACE, false, PACE / 1000);
        loop {
            let ended = child.try_wait().map_err(|error| error.to_string())?;
            // All that an ended shell has printed is in the pipe, and one read empties that.
            let until = if ended.is_some() { started } else { tell_at };
            match sys::wait_readable(pipe, until).and_then(|()| pipe.read(&mut buffer)) {
                Ok(count @ 1..) => {
                    self.log.iter().for_each(|log| log.append(&buffer[..count]));
                    tail.extend(&buffer[..count]);
                    tail.drain(..tail.len().saturating_sub(2 * REPORT_BYTES));
                    has_news = true;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Ok(0) | Err(_) => {
                    std::thread::sleep(pause);
                    pause = (pause * 2).min(PACE);
                }
            }
            if let Some(status) = ended {
                return Ok(status);
            }
            if self.cancel.is_set() {
                return Err("it was cancelled".into());
            }
            if let Some(limit) = limit.filter(|limit| started.elapsed() > *limit) {
                return Err(format!("it did not finish in {}", text::span(limit.as_secs())));
            }
            if Instant::now() >= tell_at {
                tell_at = Instant::now() + PACE;
                if std::mem::take(&mut has_news) {
                    (self.on_line)(last_line(tail));
                }
            }
        }
    }
}
