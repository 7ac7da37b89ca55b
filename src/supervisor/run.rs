//! One run of one job, from the supervisor's side: start or adopt its host, listen, and report
//! the end only once nothing of the worker is left.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::spawn_blocking;

use super::{Input, ssh};
use crate::agents::{self, Identity};
use crate::config::{JobPaths, Paths};
use crate::host;
use crate::host::fork_server::NewHost;
use crate::job::{Env, Exit, Job, Kind, StartError, Status};
use crate::lifecycle::{End, Observation, StartConsent};
use crate::protocol::Wire;
use crate::protocol::host::{FIRST_TO_CHECK, FromHost, Launch, ToHost, VERSION};
use crate::sys::process::{self, Process};
use crate::sys::{self, Lock};
use crate::terminal::Remembered;

/// The waits between tries to reach a host that holds its lock but does not answer.
const FIRST_RETRY: Duration = Duration::from_millis(1);
const LAST_RETRY: Duration = Duration::from_secs(1);

/// How long a running host gets to greet a new supervisor, before that tries again.
const GREETING_PATIENCE: Duration = Duration::from_secs(5);

/// What the work for one run needs, away from the supervisor's own task.
#[derive(Clone)]
pub(super) struct RunTask {
    pub job: Arc<Job>,
    pub paths: Arc<Paths>,
    pub inbox: UnboundedSender<Input>,
}

/// What a new worker is given.
pub(super) struct Environment {
    pub env: Env,
    /// The part of `env` that its host keeps for the next supervisor.
    pub secrets: Env,
    /// The `PATH` of the user's latest command.
    pub newer_path: Option<String>,
}

/// What a host says before it closes its connection.
enum LastMessage {
    Exit(Box<Exit>),
    Failed(StartError),
}

impl RunTask {
    pub(super) fn observe(&self, observation: Observation) {
        let _ = self.inbox.send(Input::Observation(self.job.id, self.job.run, observation));
    }

    fn folder(&self) -> JobPaths {
        self.paths.job(self.job.id)
    }

    /// Checks that the worker can start, while its new host takes the job's lock.
    pub(super) async fn start(
        self,
        host: NewHost,
        environment: Environment,
        consent: StartConsent,
    ) {
        let checked = async {
            if self.job.spec.kind == Kind::Followed {
                agents::chats::bring_back(
                    &self.job.spec,
                    &environment.env,
                    consent.may_revive_chat,
                )
                .await?;
            }
            let task = self.clone();
            let launch = spawn_blocking(move || task.launch(environment)).await;
            launch.unwrap_or_else(|error| Err(StartError::Other(error.to_string())))
        };
        let last_message = match (checked.await, host.greeting().await) {
            (Ok(launch), Ok(Some((mut wire, pid)))) => {
                wire.send(&ToHost::Launch(launch));
                self.listen(wire, pid, Env::new()).await
            }
            (Ok(_), Ok(None)) => None,
            (Ok(_), Err(cause)) => Some(LastMessage::Failed(StartError::Other(cause))),
            (Err(error), _) => Some(LastMessage::Failed(error)),
        };
        self.observe(self.follow_to_end(last_message, true).await);
    }

    /// Reads on in the job's transcript. This blocks.
    pub(super) fn read(&self, status: Option<&Status>) {
        let reading = agents::read(&self.job, status);
        let id = match &reading.identity {
            Identity::Is(id) => Some(id),
            Identity::Unknown | Identity::Blank => self.job.conversation.id.as_ref(),
        };
        if let Some(id) = id.filter(|_| agents::needs_backup(&self.job.spec.kind)) {
            let worker_is_gone = status.is_none_or(|status| Process::find(status.pid).is_none());
            agents::back_up(id, &reading.cursor, &self.folder(), worker_is_gone);
        }
        self.observe(Observation::Read(Box::new(reading)));
    }

    pub(super) async fn find(self) {
        self.observe(self.follow_to_end(None, false).await);
    }

    fn launch(&self, environment: Environment) -> Result<Box<Launch>, StartError> {
        let Environment { mut env, secrets, newer_path } = environment;
        let job = &Job::clone(&self.job).with_arguments(&secrets);
        env.extend(job.worktree.iter().flat_map(|tree| tree.variables()));
        ssh::route(&self.folder(), &mut env);
        let agents::WorkerCommand { argv, cwd, env } =
            agents::command(job, env, newer_path.as_deref(), &self.folder())?;
        Ok(Box::new(Launch {
            job: job.id,
            run: job.run,
            kind: job.spec.kind.clone(),
            argv,
            cwd,
            env,
            secrets,
            umask: job.spec.umask,
            limits: job.spec.limits,
            size: job.size,
            profile: sys::read_json::<Remembered>(&self.paths.terminal())
                .unwrap_or_default()
                .profile,
            reports: job.is_resumable(),
        }))
    }

    /// Relays between a host and the lifecycle until the connection ends.
    async fn listen(&self, mut wire: Wire, pid: u32, secrets: Env) -> Option<LastMessage> {
        let (orders, mut queue) = unbounded_channel();
        let _ = self.inbox.send(Input::Linked {
            job: self.job.id,
            run: self.job.run,
            pid,
            orders,
            secrets,
        });
        let mut last_message = None;
        loop {
            tokio::select! {
                Some(order) = queue.recv() => {
                    Lock::continue_holder(&self.folder().lock());
                    wire.send(&ToHost::Order(order));
                }
                message = wire.receive() => match message {
                    Some(FromHost::Status(status)) => self.observe(Observation::Status(status)),
                    Some(FromHost::Exit(exit)) => last_message = Some(LastMessage::Exit(exit)),
                    Some(FromHost::LaunchFailed(cause)) => last_message = Some(LastMessage::Failed(StartError::Other(cause))),
                    Some(_) => {}
                    None => break,
                },
            }
        }
        self.observe(Observation::Unlinked);
        last_message
    }

    /// Greets a running host, and returns its pid and the secrets that it has kept.
    async fn adopt(&self) -> Option<(Wire, u32, Env)> {
        let mut wire = host::connect(&self.folder()).await?;
        wire.send(&ToHost::Supervise);
        let greeting = tokio::time::timeout(GREETING_PATIENCE, wire.receive()).await.ok()??;
        let FromHost::Hello { version, pid, secrets } = greeting else { return None };
        if version > VERSION {
            let _ = self.inbox.send(Input::NewerHost(self.job.id));
            return None;
        }
        if version >= FIRST_TO_CHECK {
            wire.send(&ToHost::Speaks(VERSION));
        }
        Some((wire, pid, secrets))
    }

    /// Stays in touch for as long as a host holds the job's lock, then says how the run ended.
    async fn follow_to_end(
        &self,
        mut last_message: Option<LastMessage>,
        mut watched: bool,
    ) -> Observation {
        let (folder, mut delay) = (self.folder(), FIRST_RETRY);
        while Lock::continue_holder(&folder.lock()) {
            if last_message.is_none()
                && let Some((wire, pid, secrets)) = self.adopt().await
            {
                last_message = self.listen(wire, pid, secrets).await;
                watched = true;
            }
            tokio::time::sleep(delay).await;
            delay = (delay * 2).min(LAST_RETRY);
        }
        match last_message {
            Some(LastMessage::Failed(error)) => Observation::StartFailed(error),
            Some(LastMessage::Exit(exit)) => Observation::Ended(End::Exited(exit)),
            None => {
                let task = self.clone();
                let end = spawn_blocking(move || task.find_how_it_ended(watched)).await;
                Observation::Ended(end.unwrap_or(End::Vanished))
            }
        }
    }

    /// Reads the exit record of a host that did not report one. If it left none, it swept nothing.
    fn find_how_it_ended(&self, watched: bool) -> End {
        let (job, folder, boot) = (&self.job, self.folder(), sys::boot_id());
        let _ = std::fs::remove_file(&folder.socket);
        if let Some(exit) =
            sys::read_json::<Exit>(&folder.exit()).filter(|exit| exit.run == job.run)
        {
            // How an agent died as the machine went down is no reason to restart it now.
            let stands =
                exit.boot == boot || !job.is_resumable() && !exit.hung_up && exit.code.is_some();
            return if stands { End::Exited(Box::new(exit)) } else { End::Vanished };
        }
        let worker = sys::read_json::<(String, Process)>(&folder.worker());
        let worker = worker.filter(|(then, _)| *then == boot).map(|(_, worker)| worker);
        let find = || match job.spec.kind {
            Kind::Followed => worker.into_iter().filter(|worker| worker.is_alive()).collect(),
            _ => process::find_marked(worker, &host::mark(job.id, job.run)),
        };
        for survivor in process::terminate_all(find, host::GRACE) {
            tracing::warn!("job {}: process {} cannot be ended", job.id, survivor.pid);
        }
        if watched { End::HostDied } else { End::Vanished }
    }
}
