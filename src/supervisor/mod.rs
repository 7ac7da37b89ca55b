//! The supervisor: one per state directory, and the only writer of its database.
//!
//! One task owns every job and drives its lifecycle. Slow work runs elsewhere and reports back as an
//! [`Input`]. Between inputs it sleeps until the next deadline.

mod actions;
mod changes;
mod connection;
mod followed;
mod freshness;
mod home;
mod notify_command;
mod output;
mod parked;
mod projects;
mod pull_requests;
mod requests;
mod run;
mod secrets;
mod ssh;
mod step;
mod subscribers;
mod tasks;
mod workspaces;

use std::collections::{BTreeSet, HashMap};
use std::future::poll_fn;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use color_eyre::eyre::{Report, Result, WrapErr, eyre};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use self::connection::Peer;
use self::followed::FollowedChats;
use self::freshness::Freshness;
use self::home::Home;
use self::parked::Parked;
use self::pull_requests::{AfterGitHub, POLL_INTERVAL, PullRequests};
use self::secrets::Secrets;
use self::subscribers::Subscribers;
use self::tasks::Tasks;
use self::workspaces::{PendingDispatch, StepResult, Workspaces};
use crate::agents;
use crate::config::{self, Paths, Settings};
use crate::host::fork_server::ForkServer;
use crate::job::{Env, Job, JobId, Kind, Order, Run};
use crate::lifecycle::{Effect, End, Lifecycle, Now, Observation, StartConsent, WorktreeNews};
use crate::protocol::client::{Hello, PROTOCOL, Request, Response, VERSION};
use crate::protocol::{Listener, Wire};
use crate::store::{DatabaseFile, Withheld};
use crate::sys;
use crate::worktree::Workspace;

/// How often memory is checked while a job could be reaped to free some.
const MEMORY_CHECK: Duration = Duration::from_secs(30);

/// After a reap for memory, the next check comes this soon.
const MEMORY_RECHECK: Duration = Duration::from_secs(1);

/// Out of descriptors, accepting again at once would spin.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// How long requests wait, after a start, for jobs to be brought up to date. Longer than the
/// grace that leftover processes get.
const RECOVERY_PATIENCE: Duration = Duration::from_secs(5);

/// How long a stopping supervisor waits for workers that do not end, and for worktrees.
pub(crate) const STOP_PATIENCE: Duration = Duration::from_secs(20);

enum Input {
    Request(Box<Request>, Peer),
    Observation(JobId, Run, Observation),
    Linked {
        job: JobId,
        run: Run,
        pid: u32,
        orders: UnboundedSender<Order>,
        secrets: Env,
    },
    /// A start that has let the answer to its request go first.
    Start(JobId, StartConsent),
    ChatFilesChanged,
    GitHub(AfterGitHub),
    /// A host speaks a protocol that this supervisor does not know.
    NewerHost(JobId),
    WorktreePlanned(Box<Workspace>, Box<PendingDispatch>),
    /// The running step in that repository is over.
    WorktreeStepEnded(PathBuf, StepResult),
    /// The last line of the command that runs in a job's worktree.
    TaskOutput(JobId, String),
    TaskEnded(JobId, Vec<WorktreeNews>),
    RefsChanged,
}

struct Slot {
    lifecycle: Lifecycle,
    secrets: Secrets,
    /// Effects that wait for a commit that has failed.
    uncommitted: Option<Vec<Effect>>,
    deadline: Option<Instant>,
    /// When its host is killed, as it has been told to end and has not.
    kill_at: Option<Instant>,
}

/// Just after a start, requests wait until these jobs are up to date.
struct Recovery {
    jobs: Vec<JobId>,
    requests: Vec<(Box<Request>, Peer)>,
    until: Instant,
}

struct Supervisor {
    paths: Arc<Paths>,
    home: Home,
    fork_server: ForkServer,
    database: DatabaseFile,
    workspaces: Workspaces,
    pull_requests: PullRequests,
    tasks: Tasks,
    freshness: Freshness,
    settings: Settings,
    /// The idle limit that the environment sets in place of the settings, in minutes.
    reap_minutes: Option<f64>,
    memory_check: Duration,
    inbox: UnboundedSender<Input>,
    slots: HashMap<JobId, Slot>,
    hosts: HashMap<JobId, UnboundedSender<Order>>,
    followed: FollowedChats,
    deadlines: BTreeSet<(Instant, JobId)>,
    memory_at: Option<Instant>,
    /// The environment of the user's latest client, which stands in for secrets that were lost.
    shell: Env,
    /// A job whose host is too new to be supervised.
    newer_host: Option<JobId>,
    subscribers: Subscribers,
    parked: Vec<Parked>,
    recovery: Option<Recovery>,
    /// When to leave at the latest, once asked to.
    stopping: Option<Instant>,
}

/// Runs the supervisor, unless another has the directory. Closing standard output says it is ready.
#[inline(never)]
pub(crate) fn run(paths: Paths) -> Result<()> {
    sys::lift_limits();
    let Some(home) = Home::take(&paths)? else { return Ok(()) };
    sys::block_on(serve(paths, home))?
}

fn cannot_store(paths: &Paths, error: &Report) -> String {
    format!("cannot store that in {}: {error}", paths.state.display())
}

/// A figure that the environment sets in place of the settings.
fn overridden(name: &str) -> Result<Option<f64>> {
    let Ok(value) = std::env::var(name) else { return Ok(None) };
    let figure =
        value.trim().parse().ok().filter(|figure| (0.0..=config::MAX_MINUTES).contains(figure));
    figure.map(Some).ok_or_else(|| eyre!("{name} is `{value}`; it must be a number, 0 or more"))
}

/// The same for a time in milliseconds.
fn overridden_time(name: &str) -> Result<Option<Duration>> {
    Ok(overridden(name)?.map(|ms| Duration::from_millis(ms.max(1.0) as u64)))
}

async fn serve(paths: Paths, home: Home) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut rebind_requests = signal(SignalKind::from_raw(sys::REBIND_SIGNAL))?;
    let (inbox, mut inputs) = unbounded_channel();
    let minutes = overridden("ROOST_REAP_MINUTES")?;
    let check = overridden_time("ROOST_REAP_CHECK_MS")?;
    let poll_interval = overridden_time("ROOST_PR_POLL_MS")?.unwrap_or(POLL_INTERVAL);
    let (database, withheld) = home::open_database(&paths)?;
    let mut supervisor = Supervisor {
        home,
        fork_server: ForkServer::new(&paths.state)?,
        database,
        workspaces: Workspaces::default(),
        pull_requests: PullRequests::new(poll_interval),
        tasks: Tasks::new(),
        freshness: Freshness::default(),
        settings: Settings::load(&paths.config),
        reap_minutes: minutes,
        memory_check: check.unwrap_or(MEMORY_CHECK),
        paths: paths.into(),
        inbox,
        slots: HashMap::new(),
        hosts: HashMap::new(),
        followed: FollowedChats::default(),
        deadlines: BTreeSet::new(),
        memory_at: None,
        shell: crate::job::current_env(),
        newer_host: None,
        subscribers: Subscribers::default(),
        parked: Vec::new(),
        recovery: None,
        stopping: None,
    };
    let socket = supervisor.paths.socket();
    let bind = || {
        Listener::bind(&socket).wrap_err_with(|| format!("cannot listen at {}", socket.display()))
    };
    let mut listener = bind()?;
    supervisor.recover(withheld)?;
    tracing::info!("supervisor {} started, version {VERSION}", std::process::id());
    sys::close_stdout()?;

    while !supervisor.is_finished() {
        supervisor.drive_tasks();
        supervisor.drive_polls();
        let deadline = supervisor.next_deadline();
        tokio::select! {
            Some(input) = inputs.recv() => supervisor.take(input),
            accepted = poll_fn(|cx| listener.poll_accept(cx)) => match accepted {
                Ok(wire) => supervisor.accept(wire),
                Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
            },
            () = sys::sleep_until(deadline) => supervisor.tick(),
            _ = rebind_requests.recv() => if Wire::dial(&socket).is_err() {
                listener = bind()?;
            },
            _ = terminate.recv() => break,
        }
        supervisor.finish_recovery_if_ready();
    }
    if supervisor.home.is_held(&supervisor.paths) {
        let _ = supervisor.database.keep_in_place();
        let _ = std::fs::remove_file(&socket);
    }
    tracing::info!("supervisor {} stopped", std::process::id());
    if supervisor.stopping.is_some() {
        supervisor.subscribers.tell_all(&Response::Stopping);
        // Lets each connection's task write its last words.
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    Ok(())
}

impl Supervisor {
    fn idle_limit(&self) -> Option<Duration> {
        match self.reap_minutes {
            Some(minutes) => config::idle_limit(minutes).unwrap_or_default(),
            None => self.settings.config.reap_idle,
        }
    }

    fn add(&mut self, lifecycle: Lifecycle, secrets: Env) {
        let id = lifecycle.job().id;
        if lifecycle.job().spec.kind == Kind::Followed {
            self.followed.add(lifecycle.job(), &self.inbox);
        }
        if lifecycle.worktree_task().is_some() {
            self.tasks.reconsider(id);
        }
        let secrets = Secrets::new(secrets);
        self.slots.insert(
            id,
            Slot { lifecycle, secrets, uncommitted: None, deadline: None, kill_at: None },
        );
    }

    fn recover(&mut self, mut withheld: Withheld) -> Result<()> {
        let (now, mut unfinished) = (Now::get(), Vec::new());
        let jobs = self.database.store.jobs()?;
        self.slots.reserve(jobs.len());
        self.back_up_transcripts(&jobs);
        for job in jobs {
            if job.state.has_worker() || !job.outbox.replies().is_empty() {
                unfinished.push(job.id);
            }
            let secrets = withheld.remove(&job.id).unwrap_or_default();
            self.add(Lifecycle::new(job, self.idle_limit(), now), secrets);
        }
        self.recover_workspaces()?;
        self.ask_about_all();
        for &id in &unfinished {
            self.observe(id, Observation::Tick);
        }
        self.poll_chats();
        unfinished.extend(self.followed.jobs());
        self.recovery = Some(Recovery {
            jobs: unfinished,
            requests: Vec::new(),
            until: now.steady + RECOVERY_PATIENCE,
        });
        self.finish_recovery_if_ready();
        Ok(())
    }

    /// Covers jobs that will not be read again before their agent prunes them.
    fn back_up_transcripts(&self, jobs: &[Job]) {
        let wanted = jobs.iter().filter(|job| agents::needs_backup(&job.spec.kind));
        let wanted = wanted.filter_map(|job| {
            let conversation = &job.conversation;
            Some((conversation.id.clone()?, conversation.cursor.clone(), self.paths.job(job.id)))
        });
        let wanted: Vec<_> = wanted.collect();
        tokio::task::spawn_blocking(move || {
            for (id, cursor, folder) in wanted {
                agents::back_up(&id, &cursor, &folder, true);
            }
        });
    }

    fn accept(&mut self, mut wire: Wire) {
        self.refresh_settings();
        self.poll_chats();
        self.tasks.retry_untrusted();
        let newer = self
            .newer_host
            .filter(|id| self.slots.get(id).is_some_and(|slot| slot.lifecycle.is_recovering()));
        let newer = newer
            .map(|id| format!("job {id} runs under a newer roost; upgrade, or `roost stop {id}`"));
        let problem = self.settings.problem.clone().or(newer);
        wire.send(&Hello {
            version: VERSION.into(),
            protocol: PROTOCOL,
            pid: std::process::id(),
            problem,
        });
        tokio::spawn(connection::serve(wire, self.paths.clone(), self.inbox.clone()));
    }

    fn refresh_settings(&mut self) {
        if self.settings.refresh(&self.paths.config) {
            let limit = self.idle_limit();
            for slot in self.slots.values_mut() {
                slot.lifecycle.set_idle_limit(limit);
            }
            for id in self.hosts.keys().copied().collect::<Vec<_>>() {
                self.observe(id, Observation::Tick);
            }
        }
    }

    fn take(&mut self, input: Input) {
        match input {
            Input::Request(request, peer) => match &mut self.recovery {
                Some(recovery) => recovery.requests.push((request, peer)),
                None => self.answer(*request, peer),
            },
            Input::Observation(id, run, mut observation) => {
                let Some(slot) = self.slots.get(&id) else { return };
                match &mut observation {
                    Observation::Status(status) => status.hide_arguments(&slot.secrets.known),
                    Observation::Ended(End::Exited(exit)) => {
                        exit.status.hide_arguments(&slot.secrets.known)
                    }
                    _ => {}
                }
                if matches!(observation, Observation::Ended(_) | Observation::StartFailed(..)) {
                    self.hosts.remove(&id);
                }
                self.step(id, |lifecycle, now| lifecycle.observe(run, observation, now));
            }
            Input::Linked { job, run, pid, orders, secrets } => {
                let Some(slot) = self.slots.get_mut(&job) else { return };
                slot.secrets.known.extend(secrets);
                // Orders for an earlier connection would be counted against this one.
                if let Some(effects) = &mut slot.uncommitted {
                    effects.retain(|effect| !matches!(effect, Effect::Order(_)));
                }
                self.hosts.insert(job, orders);
                self.step(job, |lifecycle, now| {
                    lifecycle.observe(run, Observation::Linked(pid), now)
                });
            }
            Input::Start(id, consent) => self.start(id, consent),
            Input::NewerHost(id) => self.newer_host = Some(id),
            Input::WorktreePlanned(workspace, pending) => {
                self.create_workspace(*workspace, pending)
            }
            Input::WorktreeStepEnded(repository, result) => self.finish_step(repository, result),
            Input::TaskOutput(job, line) => self.take_task_output(job, line),
            Input::TaskEnded(job, news) => self.finish_task(job, news),
            Input::RefsChanged => self.freshness.note_ref_change(),
            Input::GitHub(then) => then(self),
            Input::ChatFilesChanged => self.poll_chats(),
        }
    }

    fn finish_recovery_if_ready(&mut self) {
        let Some(recovery) = &mut self.recovery else { return };
        recovery
            .jobs
            .retain(|id| self.slots.get(id).is_some_and(|slot| slot.lifecycle.is_recovering()));
        let is_over =
            |recovery: &mut Recovery| recovery.jobs.is_empty() || recovery.until <= Instant::now();
        let Some(recovery) = self.recovery.take_if(is_over) else { return };
        for (request, peer) in recovery.requests {
            self.answer(*request, peer);
        }
    }

    /// Gives a job an observation that belongs to no one run.
    fn observe(&mut self, id: JobId, observation: Observation) {
        self.step(id, |lifecycle, now| lifecycle.observe(lifecycle.job().run, observation, now));
    }

    fn next_deadline(&self) -> Option<Instant> {
        let first = self.deadlines.first().map(|(at, _)| *at);
        let recovery = self.recovery.as_ref().map(|recovery| recovery.until);
        [
            first,
            recovery,
            self.next_expiry(),
            self.memory_at,
            self.pull_requests.deadline(),
            self.followed.poll_at(),
            self.freshness.deadline(),
            self.stopping,
        ]
        .into_iter()
        .flatten()
        .min()
    }

    fn tick(&mut self) {
        self.refresh_settings();
        let now = Instant::now();
        let due = self.deadlines.iter().take_while(|(at, _)| *at <= now).map(|(_, id)| *id);
        for id in due.collect::<Vec<_>>() {
            self.kill_if_overdue(id, now);
            self.observe(id, Observation::Tick);
        }
        self.expire_parked(now);
        self.tick_freshness(now);
        if self.memory_at.take_if(|at| *at <= now).is_some() {
            self.check_memory();
        }
        if self.followed.poll_at().is_some_and(|at| at <= now) {
            self.poll_chats();
        }
    }

    fn poll_chats(&mut self) {
        for id in self.followed.jobs() {
            self.observe(id, Observation::Poll);
        }
        self.plan_poll();
    }

    fn plan_poll(&mut self) {
        self.followed.plan_poll(!self.subscribers.is_empty());
    }

    fn check_memory(&mut self) {
        let spare = self
            .hosts
            .keys()
            .filter_map(|id| Some((self.slots.get(id)?.lifecycle.spare_since()?, *id)));
        let Some((_, longest_idle)) = spare.min() else { return };
        let short = sys::memory().is_short();
        if short {
            self.observe(longest_idle, Observation::MemoryShort);
        }
        let delay = if short { MEMORY_RECHECK.min(self.memory_check) } else { self.memory_check };
        self.memory_at = Some(Instant::now() + delay);
    }

    fn is_finished(&self) -> bool {
        let all_down = || self.slots.values().all(|slot| !slot.lifecycle.job().state.has_worker());
        let is_idle = || self.workspaces.is_idle() && self.tasks.is_idle();
        self.stopping.is_some_and(|at| at <= Instant::now() || all_down() && is_idle())
    }
}
