//! Reaches the supervisor, or starts it; builds what to dispatch; attaches a terminal to a host.

pub mod attach;
mod connection;
pub mod console;
pub mod dispatch;
mod launchd;

use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use color_eyre::eyre::{Report, Result, WrapErr, bail, eyre};

pub use self::connection::Connection;
use crate::config::Paths;
use crate::host::JOB_VARIABLE;
use crate::job::{Env, JobId, Row, SealedEnv, current_env};
use crate::lifecycle::JobAction;
use crate::protocol::Wire;
use crate::protocol::client::{Hello, PROTOCOL, Request, RequestKey, Response, VERSION};
use crate::sys::process::{SUPERVISOR, WORKER_MARK};
use crate::sys::{self, Lock};

/// How long launchd gets to start a supervisor, before it is started directly.
const LAUNCHD_PATIENCE: Duration = Duration::from_secs(5);

/// How long a supervisor that holds the lock gets to listen. Loading 10,000 jobs takes 50 ms.
const START_PATIENCE: Duration = Duration::from_secs(30);

/// Steps toward one answer. Each supervisor that goes away under a request costs three.
const MAX_REPEATS: usize = 60;

/// How long the end of a worker may take to show on its row.
const JUDGEMENT_PATIENCE: Duration = Duration::from_secs(1);

/// Failures that a caller may want to tell from the rest.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Interruption {
    #[error("timed out")]
    Deadline,
    #[error("job {0} has been removed")]
    Removed(JobId),
    #[error(
        "the supervisor does not respond; `roost daemon stop --keep-workers` ends it, and the next command starts another"
    )]
    Frozen,
    #[error(
        "the supervisor stopped responding, and may yet do what was asked; `roost daemon stop --keep-workers` ends it"
    )]
    FrozenMidway,
}

/// Waits for a condition that nothing announces, and says whether it came in time.
pub fn holds_within(limit: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let (deadline, mut delay) = (Instant::now() + limit, Duration::from_micros(500));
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
pub fn reach(paths: &Paths, deadline: Option<Instant>) -> Result<Option<(Connection, Hello)>> {
    let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let mut outcome = Err(ErrorKind::TimedOut.into());
    let is_settled =
        holds_within(left.map_or(START_PATIENCE, |left| left.min(START_PATIENCE)), || {
            outcome = Connection::open(&paths.socket()).and_then(|mut connection| {
                connection.greeting(deadline).map(|hello| Some((connection, hello)))
            });
            match outcome.as_ref().map_err(io::Error::kind) {
                Ok(_) | Err(ErrorKind::TimedOut | ErrorKind::InvalidData) => true,
                // It is starting or stopping, or a cleaner has removed its socket.
                Err(_) if Lock::summon(&paths.lock()) => false,
                Err(_) => {
                    outcome = Ok(None);
                    true
                }
            }
        });
    outcome.map_err(|error| match error.kind() {
        _ if deadline.is_some_and(|at| at <= Instant::now()) => Interruption::Deadline.into(),
        ErrorKind::InvalidData => unexpected(),
        _ if is_settled => Interruption::Frozen.into(),
        _ => Report::new(error).wrap_err(Interruption::Frozen),
    })
}

fn start_supervisor(paths: &Paths) -> Result<()> {
    let (program, mut env) = (sys::installed_program(&paths.state)?, current_env());
    if launchd::start(&program, paths, &env)
        && holds_within(LAUNCHD_PATIENCE, || Wire::dial(&paths.socket()).is_ok())
    {
        return Ok(());
    }
    // The supervisor's environment stands in for lost secrets, which a job's own must never do.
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
    // Whether one that takes longer than this is frozen shows when it is next reached.
    if sys::wait_readable(&output, Instant::now() + connection::GREETING_PATIENCE).is_err() {
        return Ok(());
    }
    let complaint = io::read_to_string(output)?;
    if complaint.is_empty() { Ok(()) } else { Err(eyre!("{}", complaint.trim())) }
}

/// Asks a supervisor of any version to stop, and says whether it has within the limit.
pub fn shut_down(
    paths: &Paths,
    (mut connection, hello): (Connection, Hello),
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

/// Sends a job's screen to `show`, and each change to it, until its worker ends. It starts no supervisor.
pub async fn watch_screen(paths: &Paths, job: JobId, mut show: impl FnMut(&str)) -> Option<()> {
    let mut wire = Wire::connect(&paths.socket()).ok()?;
    wire.send(&Request::Speaks(PROTOCOL));
    wire.send(&Request::Screen { job, follow: true });
    wire.receive::<Hello>().await?;
    loop {
        match wire.receive().await? {
            Response::Screen(picture) => show(&picture.text),
            Response::LastScreen(text) | Response::Refused(text) => break show(&text),
            _ => break,
        }
    }
    Some(())
}

pub struct Client {
    pub paths: Paths,
    connection: Option<Connection>,
    pub hello: Option<Hello>,
    /// The version of an older supervisor that this client has replaced.
    replaced: Option<String>,
    /// Past this, anything that waits fails with [`Interruption::Deadline`].
    pub deadline: Option<Instant>,
}

pub fn unexpected() -> Report {
    eyre!(
        "the supervisor gave an answer that this roost does not know; run `roost daemon stop --keep-workers`"
    )
}

impl Client {
    pub fn new(paths: Paths) -> Self {
        Self { paths, connection: None, hello: None, replaced: None, deadline: None }
    }

    /// What the user should know about the supervisor that answered.
    pub fn warning(&self) -> Option<String> {
        let Hello { version, problem, .. } = self.hello.as_ref()?;
        let upgrade = "roost daemon stop --keep-workers && roost respawn --all";
        let other =
            format!("the supervisor is version {version} and this is {VERSION}; run `{upgrade}`");
        let replaced = self.replaced.as_ref().map(|old| {
            format!("the supervisor of {old} was replaced; `roost respawn --all` moves live agents to {VERSION}")
        });
        (version != VERSION).then_some(other).or(problem.clone()).or(replaced)
    }

    /// Takes one step toward a connection: starts a supervisor, replaces an older one, or greets.
    fn connect(&mut self) -> Result<()> {
        let Some((mut connection, hello)) = reach(&self.paths, self.deadline)? else {
            return start_supervisor(&self.paths);
        };
        match hello.protocol {
            PROTOCOL => {
                self.connection =
                    connection.send(&Request::Speaks(PROTOCOL)).ok().map(|()| connection);
                self.hello = Some(hello);
            }
            ..PROTOCOL => {
                self.replaced = Some(hello.version.clone());
                if !shut_down(&self.paths, (connection, hello), true, START_PATIENCE) {
                    bail!(Interruption::Frozen);
                }
            }
            _ => bail!(
                "the supervisor is version {} and this is {VERSION}; use the newer roost",
                hello.version
            ),
        }
        Ok(())
    }

    /// Sends a request and takes the first answer, through any restart of the supervisor.
    pub fn request(&mut self, request: &Request) -> Result<Response> {
        for _ in 0..MAX_REPEATS {
            let Some(connection) = &mut self.connection else {
                self.connect()?;
                continue;
            };
            match connection.send(request).and_then(|()| connection.receive(self.deadline)) {
                Ok(Response::Refused(why)) => bail!("{why}"),
                Ok(response) => return Ok(response),
                Err(error) => {
                    self.connection = None;
                    match error.kind() {
                        ErrorKind::InvalidData => return Err(unexpected()),
                        _ if self.deadline.is_some_and(|at| at <= Instant::now()) => {
                            bail!(Interruption::Deadline)
                        }
                        ErrorKind::TimedOut | ErrorKind::WouldBlock => {
                            bail!(Interruption::FrozenMidway)
                        }
                        _ => {}
                    }
                }
            }
        }
        bail!("the supervisor keeps ending; see `roost daemon logs`")
    }

    /// The next message of a list or a subscription. After a failure, make the request again.
    pub fn next(&mut self, deadline: Option<Instant>) -> io::Result<Response> {
        let connection = self.connection.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        connection.receive(deadline.or(self.deadline)).inspect_err(|_| self.connection = None)
    }

    /// The same for a view, which has nothing to give up on, and so never wakes to check.
    pub fn next_change(&mut self) -> io::Result<Response> {
        let connection = self.connection.as_mut().ok_or(ErrorKind::NotConnected)?;
        connection.receive_until(None).inspect_err(|_| self.connection = None)
    }

    /// What would land of a job's worktree, as a patch.
    pub fn diff(&mut self, job: JobId) -> Result<Vec<u8>> {
        let Response::Diff(encoded) = self.request(&Request::Diff(job))? else {
            return Err(unexpected());
        };
        Ok(BASE64.decode(encoded)?)
    }

    /// The rows that match a filter. An empty one matches all.
    pub fn list(&mut self, filter: &str) -> Result<Vec<Row>> {
        self.rows(&Request::List(filter.into()))
    }

    /// The rows of these jobs, or of all. [`Self::next`] then gives each change and event.
    pub fn subscribe(&mut self, jobs: Option<&[JobId]>) -> Result<Vec<Row>> {
        self.rows(&Request::Subscribe { jobs: jobs.map(Vec::from), view: false })
    }

    fn rows(&mut self, request: &Request) -> Result<Vec<Row>> {
        let (mut rows, mut response) = (Vec::new(), self.request(request)?);
        loop {
            match response {
                Response::Rows(batch) => rows.extend(batch),
                Response::Listed => return Ok(rows),
                _ => return Err(unexpected()),
            }
            response = self.next(None).or_else(|_| {
                rows.clear();
                self.request(request)
            })?;
        }
    }

    /// A request that is answered with a job's row and a remark.
    pub fn done(&mut self, request: &Request) -> Result<(Row, String)> {
        match self.request(request)? {
            Response::Done { row, remark } => Ok((*row, remark)),
            Response::Removed(id) => bail!(Interruption::Removed(id)),
            _ => Err(unexpected()),
        }
    }

    pub fn find(&mut self, job: &str) -> Result<Row> {
        Ok(self.done(&Request::Find(job.into()))?.0)
    }

    /// The row of a job whose worker has just ended, once the supervisor has judged that.
    pub fn after_worker(&mut self, id: JobId) -> Result<Row> {
        let mut rows = self.subscribe(Some(&[id]))?;
        let mut row = rows.pop().ok_or(Interruption::Removed(id))?;
        let deadline = Instant::now() + JUDGEMENT_PATIENCE;
        let host = row.host_pid;
        while host.is_some() && row.host_pid == host || !row.settled && row.host_pid.is_none() {
            match self.next(Some(deadline)) {
                Ok(Response::Changed(changed)) => row = Row::clone(&changed),
                Ok(Response::Event { .. }) => {}
                _ => break,
            }
        }
        self.connection = None;
        Ok(row)
    }

    pub fn act(&mut self, job: &str, action: JobAction) -> Result<(Row, String)> {
        use JobAction::{Open, Prepare, Reopen, Reply, Resend, Respawn, Seen};
        let may_wake =
            matches!(action, Reply { .. } | Open | Reopen | Prepare | Respawn | Resend | Seen);
        let env = if may_wake { current_env() } else { Env::new() };
        self.done(&Request::Act { key: RequestKey::random(), job: job.into(), action, env })
    }
}
