//! `daemon`. None of these starts a supervisor.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use clap::Subcommand;
use color_eyre::eyre::Result;
use serde::Serialize;

use super::{Context, example, remark, service};
use crate::client::reach;
use crate::job::text;
use crate::protocol::client::{Hello, Request, Response};
use crate::sys::Lock;

#[derive(Subcommand)]
pub enum Daemon {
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
pub(super) struct Status {
    pub pid: Option<u32>,
    pub version: Option<String>,
    pub jobs: Option<usize>,
    pub workers: Option<usize>,
    pub reap_idle_seconds: Option<f64>,
}

impl Status {
    pub fn get(context: &mut Context) -> Result<Self> {
        let Some(mut connection) = reach(&context.client.paths)? else {
            return Ok(Self::default());
        };
        let Ok(hello) = connection.receive::<Hello>() else { return Ok(Self::default()) };
        let mut status =
            Self { pid: Some(hello.pid), version: Some(hello.version.clone()), ..Self::default() };
        context.client.hello = Some(hello);
        if let Ok(Response::Status { jobs, workers, reap_idle_seconds }) =
            connection.send(&Request::Status).and_then(|()| connection.receive())
        {
            status = Self { jobs: Some(jobs), workers: Some(workers), reap_idle_seconds, ..status };
        }
        Ok(status)
    }

    pub fn line(&self) -> String {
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

impl Daemon {
    pub(super) fn run(self, context: &mut Context) -> Result<ExitCode> {
        let paths = context.client.paths.clone();
        match self {
            Self::Status { json } => {
                let status = Status::get(context)?;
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
            Self::Stop { keep_workers } => {
                let Some(mut connection) = reach(&paths)? else {
                    remark(&not_running(&paths));
                    return Ok(ExitCode::SUCCESS);
                };
                let pid = connection.receive::<Hello>()?.pid;
                connection.send(&Request::Shutdown { keep_workers })?;
                while connection.receive::<serde::de::IgnoredAny>().is_ok() {}
                while Lock::holder(&paths.lock()) == Some(pid) {
                    std::thread::sleep(Duration::from_millis(1));
                }
                remark(if keep_workers { "stopped · the workers go on" } else { "stopped" });
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Workers outlive a supervisor, so that none runs does not mean that they have ended.
fn not_running(paths: &crate::config::Paths) -> String {
    let sockets = std::fs::read_dir(&paths.sockets).into_iter().flatten().flatten();
    let jobs = sockets.filter_map(|socket| socket.file_name().to_str()?.parse().ok());
    match jobs.filter(|&job| Lock::holder(&paths.job(job).lock()).is_some()).count() {
        0 => "the supervisor is not running".into(),
        live => format!(
            "the supervisor is not running, but {live} workers are; `roost list && roost daemon stop` ends them"
        ),
    }
}
