//! Requests to the supervisor, which are repeated through any restart of it.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use color_eyre::eyre::{Result, bail};

use super::connection::Connection;
use super::error::{ClientError, unexpected};
use super::supervisor::{self, START_PATIENCE};
use crate::config::Paths;
use crate::job::{Env, JobId, Row, WorkerPresence, current_env};
use crate::lifecycle::JobAction;
use crate::protocol::client::{
    Hello, LandingPreview, PROTOCOL, PullRequestAction, Request, RequestKey, Response, VERSION,
};

/// Steps toward one answer. Each supervisor that goes away under a request costs three.
const MAX_REPEATS: usize = 60;

/// How long the end of a worker may take to show on its row.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

/// The answer to a request that changed or found a job.
pub(crate) struct Done {
    /// The job as the request left it.
    pub(crate) row: Row,
    /// What the supervisor has to tell the user, or nothing.
    pub(crate) remark: String,
}

/// A blocking client. It connects at its first request, and starts a supervisor if none runs.
pub(crate) struct Client {
    pub(crate) paths: Paths,
    connection: Option<Connection>,
    pub(crate) hello: Option<Hello>,
    /// The version of an older supervisor that this client has replaced.
    replaced: Option<String>,
    starts_supervisor: bool,
    /// Past this, anything that waits fails with [`ClientError::TimedOut`].
    pub(crate) deadline: Option<Instant>,
}

impl Client {
    pub(crate) fn new(paths: Paths) -> Self {
        Self {
            paths,
            connection: None,
            hello: None,
            replaced: None,
            starts_supervisor: true,
            deadline: None,
        }
    }

    /// Makes its requests fail while no supervisor runs, for those that the user did not ask for.
    pub(crate) fn never_start_supervisor(&mut self) {
        self.starts_supervisor = false;
    }

    /// What the user should know about the supervisor that answered.
    pub(crate) fn warning(&self) -> Option<String> {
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
        let Some(mut greeted) = supervisor::reach(&self.paths, self.deadline)? else {
            if !self.starts_supervisor {
                bail!("the supervisor is not running");
            }
            return supervisor::start(&self.paths);
        };
        match greeted.hello.protocol {
            PROTOCOL => {
                if greeted.connection.send(&Request::Speaks(PROTOCOL)).is_ok() {
                    self.connection = Some(greeted.connection);
                }
                self.hello = Some(greeted.hello);
            }
            ..PROTOCOL => {
                self.replaced = Some(greeted.hello.version.clone());
                if !supervisor::shut_down(&self.paths, greeted, true, START_PATIENCE) {
                    bail!(ClientError::Frozen);
                }
            }
            _ => bail!(
                "the supervisor is version {} and this is {VERSION}; use the newer roost",
                greeted.hello.version
            ),
        }
        Ok(())
    }

    /// Sends a request and takes the first answer, through any restart of the supervisor.
    pub(crate) fn request(&mut self, request: &Request) -> Result<Response> {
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
                    if error.kind() == ErrorKind::InvalidData {
                        return Err(unexpected());
                    }
                    if self.deadline.is_some_and(|at| at <= Instant::now()) {
                        bail!(ClientError::TimedOut);
                    }
                    if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::WouldBlock) {
                        bail!(ClientError::FrozenMidway);
                    }
                }
            }
        }
        bail!("the supervisor keeps ending; see `roost daemon logs`")
    }

    /// The next message of a list or a subscription. After a failure, make the request again.
    pub(crate) fn next(&mut self, deadline: Option<Instant>) -> io::Result<Response> {
        let connection = self.connection.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        connection.receive(deadline.or(self.deadline)).inspect_err(|_| self.connection = None)
    }

    /// Like [`Self::next`], but it never wakes to check that the supervisor is alive, so an idle
    /// view uses no CPU.
    pub(crate) fn next_change(&mut self) -> io::Result<Response> {
        let connection = self.connection.as_mut().ok_or(ErrorKind::NotConnected)?;
        connection.receive_until(None).inspect_err(|_| self.connection = None)
    }

    /// What would land of a job's worktree, as a patch.
    pub(crate) fn diff(&mut self, job: JobId) -> Result<Vec<u8>> {
        let Response::Diff(encoded) = self.request(&Request::Diff(job))? else {
            return Err(unexpected());
        };
        Ok(BASE64.decode(encoded)?)
    }

    pub(crate) fn preview_landing(&mut self, job: JobId) -> Result<LandingPreview> {
        match self.request(&Request::PreviewLanding(job))? {
            Response::LandingPreview(preview) => Ok(preview),
            _ => Err(unexpected()),
        }
    }

    /// What a job's last set-up or check has printed past `from`, and where that ends.
    pub(crate) fn command_output(
        &mut self,
        job: JobId,
        from: u64,
        whole_lines: bool,
    ) -> Result<(String, u64)> {
        match self.request(&Request::CommandOutput { job, from, whole_lines })? {
            Response::CommandOutput { text, next } => Ok((text, next)),
            _ => Err(unexpected()),
        }
    }

    /// The rows that match a filter. An empty one matches all.
    pub(crate) fn list(&mut self, filter: &str) -> Result<Vec<Row>> {
        self.rows(&Request::List(filter.into()))
    }

    /// The rows of these jobs, or of all. [`Self::next`] then gives each change and event.
    pub(crate) fn subscribe(&mut self, jobs: Option<&[JobId]>) -> Result<Vec<Row>> {
        self.rows(&Request::Subscribe { jobs: jobs.map(Vec::from), view: false })
    }

    fn rows(&mut self, request: &Request) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        let mut response = self.request(request)?;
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
    pub(crate) fn done(&mut self, request: &Request) -> Result<Done> {
        match self.request(request)? {
            Response::Done { row, remark } => Ok(Done { row: *row, remark }),
            Response::Removed(id) => bail!(ClientError::Removed(id)),
            _ => Err(unexpected()),
        }
    }

    pub(crate) fn find(&mut self, job: &str) -> Result<Row> {
        Ok(self.done(&Request::Find(job.into()))?.row)
    }

    /// The row of a job whose worker has just ended, once the row shows how it ended.
    pub(crate) fn after_worker(&mut self, id: JobId) -> Result<Row> {
        let mut rows = self.subscribe(Some(&[id]))?;
        let mut row = rows.pop().ok_or(ClientError::Removed(id))?;
        let deadline = Instant::now() + EXIT_PATIENCE;
        let host = row.host_pid;
        // The row is out of date while it names the same host, or while a restart is pending.
        let is_stale = |row: &Row| match row.host_pid {
            Some(pid) => host == Some(pid),
            None => row.worker == WorkerPresence::Pending,
        };
        while is_stale(&row) {
            match self.next(Some(deadline)) {
                Ok(Response::Changed(changed)) => row = Row::clone(&changed),
                Ok(Response::Event { .. }) => {}
                _ => break,
            }
        }
        self.connection = None;
        Ok(row)
    }

    pub(crate) fn act_on_pull_request(
        &mut self,
        job: JobId,
        action: PullRequestAction,
    ) -> Result<Done> {
        self.done(&Request::PullRequest {
            key: RequestKey::random(),
            job,
            action,
            env: current_env(),
        })
    }

    pub(crate) fn act(&mut self, job: &str, action: JobAction) -> Result<Done> {
        let env = if action.handling().sends_environment { current_env() } else { Env::new() };
        self.done(&Request::Act { key: RequestKey::random(), job: job.into(), action, env })
    }
}
