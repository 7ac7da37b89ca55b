//! Finds, starts and stops the supervisor's process.

use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use color_eyre::eyre::{Report, Result, WrapErr, eyre};

use super::connection::{Connection, GREETING_PATIENCE};
use super::error::{ClientError, unexpected};
use super::launchd;
use crate::config::Paths;
use crate::host::JOB_VARIABLE;
use crate::job::{Env, SealedEnv, current_env};
use crate::protocol::Wire;
use crate::protocol::client::{Hello, Request};
use crate::sys::process::{SUPERVISOR, WORKER_MARK};
use crate::sys::{self, Lock};

/// How long launchd gets to start a supervisor, before it is started directly.
const LAUNCHD_PATIENCE: Duration = Duration::from_secs(5);

/// How long a supervisor that holds the lock gets to listen. Loading 10,000 jobs takes 50 ms.
pub(super) const START_PATIENCE: Duration = Duration::from_secs(30);

/// A supervisor that is running and has sent its greeting.
pub(crate) struct Greeted {
    pub(crate) connection: Connection,
    pub(crate) hello: Hello,
}

/// Waits for a condition that nothing announces, and says whether it came in time.
pub(crate) fn holds_within(limit: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    let mut delay = Duration::from_micros(500);
    while !holds() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(delay);
        delay = (delay * 2).min(Duration::from_millis(20));
    }
    true
}

/// Connects to a supervisor that is running, if there is one, and takes its greeting.
pub(crate) fn reach(paths: &Paths, deadline: Option<Instant>) -> Result<Option<Greeted>> {
    let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let mut outcome = Err(ErrorKind::TimedOut.into());
    let is_decided =
        holds_within(left.map_or(START_PATIENCE, |left| left.min(START_PATIENCE)), || {
            outcome = Connection::open(&paths.socket()).and_then(|mut connection| {
                connection.greeting(deadline).map(|hello| Some(Greeted { connection, hello }))
            });
            match outcome.as_ref().map_err(io::Error::kind) {
                Ok(_) | Err(ErrorKind::TimedOut | ErrorKind::InvalidData) => true,
                // It is starting or stopping, or a cleaner has removed its socket.
                Err(_) if Lock::request_rebind(&paths.lock()) => false,
                Err(_) => {
                    outcome = Ok(None);
                    true
                }
            }
        });
    outcome.map_err(|error| {
        if deadline.is_some_and(|at| at <= Instant::now()) {
            ClientError::TimedOut.into()
        } else if error.kind() == ErrorKind::InvalidData {
            unexpected()
        } else if is_decided {
            ClientError::Frozen.into()
        } else {
            Report::new(error).wrap_err(ClientError::Frozen)
        }
    })
}

/// Starts a supervisor, and fails with whatever it prints if it cannot run.
pub(super) fn start(paths: &Paths) -> Result<()> {
    let program = sys::installed_program(&paths.state)?;
    let mut env = current_env();
    if launchd::start(&program, paths, &env)
        && holds_within(LAUNCHD_PATIENCE, || Wire::dial(&paths.socket()).is_ok())
    {
        return Ok(());
    }
    // The supervisor fills in other jobs' lost secrets from its own environment, so one that is
    // started from inside a job must not inherit that job's secrets.
    if env.contains_key(JOB_VARIABLE) {
        env = SealedEnv::seal(&env, 0).0.with(&Env::new());
    }
    let mut command = Command::new(program);
    command.arg0("roost").arg(SUPERVISOR).arg(&paths.state).arg(&paths.config);
    command.env_clear().envs(env).env_remove(WORKER_MARK);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().wrap_err("cannot start the supervisor")?;
    let output = child.stdout.take().ok_or_else(|| eyre!("the supervisor has no output"))?;
    std::thread::spawn(move || child.wait());
    // A supervisor that is this slow may be frozen. The next attempt to reach it finds out.
    if sys::wait_readable(&output, Instant::now() + GREETING_PATIENCE).is_err() {
        return Ok(());
    }
    let error = io::read_to_string(output)?;
    if error.is_empty() { Ok(()) } else { Err(eyre!("{}", error.trim())) }
}

/// Asks a supervisor of any version to stop, and says whether it has within the limit.
pub(crate) fn shut_down(
    paths: &Paths,
    Greeted { mut connection, hello }: Greeted,
    keep_workers: bool,
    limit: Duration,
) -> bool {
    let deadline = Instant::now() + limit;
    if connection.send(&Request::Shutdown { keep_workers }).is_ok() {
        while connection.receive_until::<serde::de::IgnoredAny>(Some(deadline)).is_ok() {}
    }
    let left = deadline.saturating_duration_since(Instant::now());
    holds_within(left, || Lock::holder(&paths.lock()) != Some(hello.pid))
}
