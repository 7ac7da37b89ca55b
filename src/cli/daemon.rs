//! `daemon`. None of these starts a supervisor.

use std::io::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Subcommand;
use color_eyre::eyre::{Result, bail};
use serde::Serialize;

use super::{CliContext, example, remark, service};
use crate::client::supervisor::{Greeted, holds_within, reach, shut_down};
use crate::config::Paths;
use crate::host::leftovers;
use crate::job::text;
use crate::protocol::client::{Request, Response};
use crate::supervisor::STOP_PATIENCE;
use crate::sys::Lock;
use crate::sys::process::{HOST, Process, Signal};

/// How long a supervisor gets to greet, and to leave once it has nothing left to wait for.
const MARGIN: Duration = Duration::from_secs(5);

#[derive(Subcommand)]
pub(super) enum DaemonCommand {
    /// Say whether it runs; the status is 1 if not
    #[command(after_help = example!("roost daemon status --json"))]
    Status {
        /// Print one object
        #[arg(long)]
        json: bool,
    },
    /// Print its log
    #[command(after_help = example!("roost daemon logs | tail"))]
    Logs,
    /// Stop it and every worker; the jobs stay
    #[command(after_help = example!("roost daemon stop --keep-workers && roost respawn --all"))]
    Stop {
        /// Leave the workers running, for the next supervisor to adopt
        #[arg(long)]
        keep_workers: bool,
    },
}

#[derive(Default, Serialize)]
pub(super) struct SupervisorStatus {
    pub(super) pid: Option<u32>,
    pub(super) version: Option<String>,
    pub(super) jobs: Option<usize>,
    pub(super) workers: Option<usize>,
    pub(super) reap_idle_seconds: Option<f64>,
}

impl SupervisorStatus {
    pub(super) fn get(context: &mut CliContext) -> Result<Self> {
        let Some(Greeted { mut connection, hello }) = reach(&context.client.paths, None)? else {
            return Ok(Self::default());
        };
        let mut status =
            Self { pid: Some(hello.pid), version: Some(hello.version.clone()), ..Self::default() };
        context.client.hello = Some(hello);
        if let Ok(Response::Status { jobs, workers, reap_idle_seconds }) =
            connection.send(&Request::Status).and_then(|()| connection.receive(None))
        {
            status = Self { jobs: Some(jobs), workers: Some(workers), reap_idle_seconds, ..status };
        }
        Ok(status)
    }

    pub(super) fn line(&self) -> String {
        let Some((pid, version)) = self.pid.zip(self.version.as_ref()) else {
            return "not running; any other command starts it".into();
        };
        let jobs = text::count(self.jobs.unwrap_or_default(), "job", "jobs");
        format!(
            "running · pid {pid} · version {version} · {jobs}, {} live",
            self.workers.unwrap_or_default()
        )
    }
}

impl DaemonCommand {
    pub(super) fn run(self, context: &mut CliContext) -> Result<ExitCode> {
        let paths = context.client.paths.clone();
        match self {
            Self::Status { json } => {
                let status = SupervisorStatus::get(context)?;
                if json {
                    context.json(&status)?
                } else {
                    writeln!(context.out, "{}", status.line())?
                }
                return Ok(u8::from(status.pid.is_none()).into());
            }
            Self::Logs => {
                for log in [service::older_log(&paths.log()), paths.log()] {
                    let log = std::fs::read(log).unwrap_or_default();
                    context
                        .out
                        .write_all(text::plain(&String::from_utf8_lossy(&log)).as_bytes())?;
                }
            }
            Self::Stop { keep_workers } => stop(&paths, keep_workers)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Asks first, and then uses force. It succeeds only once the processes are seen to be gone.
fn stop(paths: &Paths, keep_workers: bool) -> Result<()> {
    let limit = if keep_workers { MARGIN } else { STOP_PATIENCE + MARGIN };
    let reached = reach(paths, Some(Instant::now() + MARGIN));
    let was_running = !matches!(reached, Ok(None));
    let has_stopped = reached
        .is_ok_and(|found| found.is_none_or(|found| shut_down(paths, found, keep_workers, limit)));
    if !has_stopped && let Some(frozen) = Lock::holder(&paths.lock()).and_then(Process::find) {
        // All that it has acknowledged is stored, so this loses nothing.
        frozen.signal(Signal::KILL);
        if !holds_within(MARGIN, || !frozen.is_alive()) {
            bail!("the supervisor, process {}, cannot be ended", frozen.pid);
        }
        remark("the supervisor did not respond, and was killed");
    }
    let hosts = if keep_workers {
        Vec::new()
    } else if paths.database().exists() {
        leftovers::live_hosts(paths)
    } else {
        leftovers::hosts_of_deleted_database(paths)
    };
    // The process that hosts are forked from leaves by itself, unless it has been suspended.
    for service in leftovers::services(&paths.state, HOST) {
        service.signal(Signal::CONT);
    }
    if let Some(survivor) = leftovers::end_hosts(&hosts).first() {
        bail!("process {} of a job cannot be ended", survivor.pid);
    }
    if !was_running && hosts.is_empty() {
        remark("the supervisor is not running");
    } else if keep_workers {
        remark("stopped · the workers go on");
    } else {
        remark("stopped");
    }
    Ok(())
}
