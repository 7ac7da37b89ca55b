//! Reaches the supervisor, or starts it; builds what to dispatch; attaches a terminal to a host.

pub mod attach;
pub mod console;
pub mod dispatch;

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use color_eyre::eyre::{Report, Result, WrapErr, bail, eyre};
use serde::de::DeserializeOwned;

use crate::config::Paths;
use crate::job::{Env, JobId, Row, current_env};
use crate::lifecycle::Action;
use crate::protocol::client::{Hello, Request, RequestKey, Response, VERSION};
use crate::protocol::{Lines, Wire, encode};
use crate::sys::process::{SUPERVISOR, WORKER_MARK};
use crate::sys::{self, Lock};

/// How long a supervisor that holds the lock gets to listen. Loading 10,000 jobs takes 50 ms.
const START_PATIENCE: Duration = Duration::from_secs(30);

/// How many times a request is repeated after the supervisor has gone away under it.
const MAX_REPEATS: usize = 20;

/// How long the end of a worker may take to show on its row.
const JUDGEMENT_PATIENCE: Duration = Duration::from_secs(1);

/// A blocking connection that carries messages.
pub struct Connection {
    stream: UnixStream,
    lines: Lines,
}

impl Connection {
    pub fn open(socket: &std::path::Path) -> io::Result<Self> {
        Ok(Self { stream: Wire::dial(socket)?, lines: Lines::default() })
    }

    pub fn send(&mut self, message: &impl serde::Serialize) -> io::Result<()> {
        self.stream.write_all(&encode(message))
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut buffer = [0; 16 << 10];
        loop {
            if let Some(message) = self.lines.pop()? {
                return Ok(message);
            }
            match self.stream.read(&mut buffer) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(count) => self.lines.push(&buffer[..count]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Has [`Self::receive`] fail with `WouldBlock` once the deadline has passed.
    pub fn expire_at(&mut self, deadline: Instant) -> io::Result<()> {
        let left = deadline.saturating_duration_since(Instant::now());
        self.stream.set_read_timeout(Some(left.max(Duration::from_millis(1))))
    }
}

/// Connects to a supervisor that is running, if there is one.
pub fn reach(paths: &Paths) -> Result<Option<Connection>> {
    let (deadline, mut delay) = (Instant::now() + START_PATIENCE, Duration::from_micros(500));
    loop {
        let error = match Connection::open(&paths.socket()) {
            Ok(connection) => return Ok(Some(connection)),
            Err(error) => error,
        };
        // It is starting or stopping, or a cleaner has removed its socket.
        if !Lock::summon(&paths.lock()) {
            return Ok(None);
        }
        if Instant::now() > deadline {
            bail!("the supervisor does not answer at {}: {error}", paths.socket().display());
        }
        std::thread::sleep(delay);
        delay = (delay * 2).min(Duration::from_millis(50));
    }
}

fn start_supervisor(paths: &Paths) -> Result<()> {
    let mut command = Command::new(sys::installed_program(&paths.state)?);
    command.arg0("roost").arg(SUPERVISOR).arg(&paths.state).arg(&paths.config);
    command.env_remove(WORKER_MARK).env_remove("ROOST_JOB");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().wrap_err("cannot start the supervisor")?;
    let complaint = child.stdout.take().map(io::read_to_string).transpose()?.unwrap_or_default();
    std::thread::spawn(move || child.wait());
    if complaint.is_empty() { Ok(()) } else { Err(eyre!("{}", complaint.trim())) }
}

pub struct Client {
    pub paths: Paths,
    connection: Option<Connection>,
    pub hello: Option<Hello>,
}

pub fn unexpected() -> Report {
    eyre!(
        "the supervisor gave an answer that this roost does not know; run `roost daemon stop --keep-workers`"
    )
}

impl Client {
    pub fn new(paths: Paths) -> Self {
        Self { paths, connection: None, hello: None }
    }

    /// What the user should know about the supervisor that answered.
    pub fn warning(&self) -> Option<String> {
        let Hello { version, problem, .. } = self.hello.as_ref()?;
        let upgrade = "roost daemon stop --keep-workers && roost respawn --all";
        let other =
            format!("the supervisor is version {version} and this is {VERSION}; run `{upgrade}`");
        (version != VERSION).then_some(other).or(problem.clone())
    }

    /// Sends a request and takes the first answer, through any restart of the supervisor.
    pub fn request(&mut self, request: &Request) -> Result<Response> {
        for _ in 0..MAX_REPEATS {
            let fresh = self.connection.is_none();
            if fresh {
                self.connection = reach(&self.paths)?;
            }
            let Some(connection) = &mut self.connection else {
                start_supervisor(&self.paths)?;
                continue;
            };
            let answer = connection.send(request).and_then(|()| {
                if fresh {
                    self.hello = Some(connection.receive()?);
                }
                connection.receive()
            });
            match answer {
                Ok(Response::Refused(why)) => bail!("{why}"),
                Ok(response) => return Ok(response),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    return Err(unexpected());
                }
                Err(_) => self.connection = None,
            }
        }
        bail!("the supervisor keeps ending; see `roost daemon logs`")
    }

    /// The next message of a list or a subscription. After a failure, make the request again.
    pub fn next(&mut self, deadline: Option<Instant>) -> io::Result<Response> {
        let connection = self.connection.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        deadline.map_or(Ok(()), |deadline| connection.expire_at(deadline))?;
        connection.receive().inspect_err(|_| self.connection = None)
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
            Response::Removed(id) => bail!("job {id} has been removed"),
            _ => Err(unexpected()),
        }
    }

    pub fn find(&mut self, job: &str) -> Result<Row> {
        Ok(self.done(&Request::Find(job.into()))?.0)
    }

    /// The row of a job whose worker has just ended, once the supervisor has judged that.
    pub fn after_worker(&mut self, id: JobId) -> Result<Row> {
        let mut rows = self.subscribe(Some(&[id]))?;
        let mut row = rows.pop().ok_or_else(|| eyre!("job {id} has been removed"))?;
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

    pub fn act(&mut self, job: &str, action: Action) -> Result<(Row, String)> {
        use Action::{Open, Prepare, Reopen, Reply, Resend, Respawn, Seen};
        let may_wake =
            matches!(action, Reply { .. } | Open | Reopen | Prepare | Respawn | Resend | Seen);
        let env = if may_wake { current_env() } else { Env::new() };
        self.done(&Request::Act { key: RequestKey::random(), job: job.into(), action, env })
    }
}
