//! The supervisor: one per state directory, and the only writer of its database.
//!
//! One task owns every job and drives its lifecycle. Slow work runs elsewhere and reports back as a
//! [`Message`]. Between messages it sleeps until the next deadline.

mod connection;
mod effects;
mod home;
mod link;
mod notify;
mod output;
mod parked;
mod requests;
mod secrets;
mod ssh;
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
use self::home::Home;
use self::parked::Parked;
use self::secrets::Secrets;
use self::workspaces::{Pending, Workspaces};
use crate::agents;
use crate::config::{self, Paths, Settings};
use crate::host::nursery::Nursery;
use crate::job::{Env, Job, JobId, Kind, Order, Phase, Run};
use crate::lifecycle::{Effect, End, Lifecycle, Now, Observation, StartConsent};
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

/// How often followed chats are looked at, while a view or a `wait` is open.
const CHAT_POLL: Duration = Duration::from_secs(1);

/// How long a request waits for jobs to be brought up to date. Longer than a sweep's grace.
const GATE_PATIENCE: Duration = Duration::from_secs(5);

/// How long a stopping supervisor waits for workers that do not end, and for worktrees.
pub const STOP_PATIENCE: Duration = Duration::from_secs(20);

enum Message {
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
    LineCounts(JobId, (u64, u64)),
    /// A host speaks a protocol that this supervisor does not know.
    NewerHost(JobId),
    WorktreePlanned(Box<Workspace>, Box<Pending>),
    /// The running step in that repository is over.
    WorktreeStepEnded(PathBuf, Result<String, String>),
}

struct Slot {
    life: Lifecycle,
    secrets: Secrets,
    /// Effects that wait for a commit that has failed.
    stuck: Option<Vec<Effect>>,
    deadline: Option<Instant>,
    /// When its host is killed, as it has been told to end and has not.
    kill_at: Option<Instant>,
}

struct Subscriber {
    peer: Peer,
    jobs: Option<Vec<JobId>>,
    view: bool,
}

/// Requests that wait until some jobs are up to date.
struct Gate {
    jobs: Vec<JobId>,
    requests: Vec<(Box<Request>, Peer)>,
    until: Instant,
}

struct Supervisor {
    paths: Arc<Paths>,
    home: Home,
    nursery: Nursery,
    database: DatabaseFile,
    workspaces: Workspaces,
    settings: Settings,
    reap_override: Option<Option<Duration>>,
    memory_check: Duration,
    inbox: UnboundedSender<Message>,
    slots: HashMap<JobId, Slot>,
    hosts: HashMap<JobId, UnboundedSender<Order>>,
    followed: Vec<JobId>,
    deadlines: BTreeSet<(Instant, JobId)>,
    memory_at: Option<Instant>,
    poll_at: Option<Instant>,
    /// The environment of the user's latest client, which stands in for secrets that were lost.
    shell: Env,
    /// A job whose host is too new to be supervised.
    newer_host: Option<JobId>,
    subscribers: Vec<Subscriber>,
    parked: Vec<Parked>,
    gate: Option<Gate>,
    /// When to leave at the latest, once asked to.
    stopping: Option<Instant>,
}

/// Runs the supervisor, unless another has the directory. Closing standard output says it is ready.
#[inline(never)]
pub fn run(paths: Paths) -> Result<()> {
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

async fn serve(paths: Paths, home: Home) -> Result<()> {
    let (mut terminate, mut summons) =
        (signal(SignalKind::terminate())?, signal(SignalKind::from_raw(sys::SUMMONS))?);
    let (inbox, mut messages) = unbounded_channel();
    let minutes = overridden("ROOST_REAP_MINUTES")?;
    let check =
        overridden("ROOST_REAP_CHECK_MS")?.map(|ms| Duration::from_millis(ms.max(1.0) as u64));
    let (database, withheld) = home::open_database(&paths)?;
    let mut supervisor = Supervisor {
        home,
        nursery: Nursery::new(&paths.state)?,
        database,
        workspaces: Workspaces::default(),
        settings: Settings::load(&paths.config),
        reap_override: minutes.map(|minutes| config::idle_limit(minutes).unwrap_or_default()),
        memory_check: check.unwrap_or(MEMORY_CHECK),
        paths: paths.into(),
        inbox,
        slots: HashMap::new(),
        hosts: HashMap::new(),
        followed: Vec::new(),
        deadlines: BTreeSet::new(),
        memory_at: None,
        poll_at: None,
        shell: crate::job::current_env(),
        newer_host: None,
        subscribers: Vec::new(),
        parked: Vec::new(),
        gate: None,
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
        let deadline = supervisor.next_deadline();
        tokio::select! {
            Some(message) = messages.recv() => supervisor.take(message),
            accepted = poll_fn(|cx| listener.poll_accept(cx)) => match accepted {
                Ok(wire) => supervisor.accept(wire),
                Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
            },
            () = sys::sleep_until(deadline) => supervisor.tick(),
            _ = summons.recv() => if Wire::dial(&socket).is_err() {
                listener = bind()?;
            },
            _ = terminate.recv() => break,
        }
        supervisor.open_gate();
    }
    if supervisor.home.is_held(&supervisor.paths) {
        let _ = (supervisor.database.keep_in_place(), std::fs::remove_file(&socket));
    }
    tracing::info!("supervisor {} stopped", std::process::id());
    if supervisor.stopping.is_some() {
        supervisor
            .subscribers
            .iter()
            .for_each(|subscriber| subscriber.peer.send(Response::Stopping));
        // Lets each connection's task write its last words.
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    Ok(())
}

impl Supervisor {
    fn idle_limit(&self) -> Option<Duration> {
        self.reap_override.unwrap_or(self.settings.config.reap_idle)
    }

    fn add(&mut self, life: Lifecycle, secrets: Env) {
        let id = life.job.id;
        self.followed.extend((life.job.spec.kind == Kind::Followed).then_some(id));
        let secrets = Secrets::new(secrets);
        self.slots.insert(id, Slot { life, secrets, stuck: None, deadline: None, kill_at: None });
    }

    fn recover(&mut self, mut withheld: Withheld) -> Result<()> {
        let (now, mut unfinished) = (Now::get(), Vec::new());
        let jobs = self.database.store.jobs()?;
        self.slots.reserve(jobs.len());
        self.back_up_transcripts(&jobs);
        for job in jobs {
            unfinished
                .extend((job.phase != Phase::Down || !job.outbox.is_empty()).then_some(job.id));
            let secrets = withheld.remove(&job.id).unwrap_or_default();
            self.add(Lifecycle::new(job, self.idle_limit(), now), secrets);
        }
        self.recover_workspaces()?;
        unfinished.iter().for_each(|&id| self.tell(id, Observation::Tick));
        self.gate = Some(Gate {
            jobs: unfinished,
            requests: Vec::new(),
            until: now.steady + GATE_PATIENCE,
        });
        self.open_gate();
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
        let newer = self
            .newer_host
            .filter(|id| self.slots.get(id).is_some_and(|slot| slot.life.is_recovering()));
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
            self.slots.values_mut().for_each(|slot| slot.life.idle_limit = limit);
            let live: Vec<_> = self.hosts.keys().copied().collect();
            live.into_iter().for_each(|id| self.tell(id, Observation::Tick));
        }
    }

    fn take(&mut self, message: Message) {
        match message {
            Message::Request(request, peer) => {
                if self.gate.is_none() && !self.followed.is_empty() {
                    let (jobs, until) = (self.followed.clone(), Instant::now() + GATE_PATIENCE);
                    self.poll_chats();
                    self.gate = Some(Gate { jobs, requests: Vec::new(), until });
                }
                match &mut self.gate {
                    Some(gate) => gate.requests.push((request, peer)),
                    None => self.answer(*request, peer),
                }
            }
            Message::Observation(id, run, mut news) => {
                let Some(slot) = self.slots.get(&id) else { return };
                match &mut news {
                    Observation::Status(status) => status.hide_arguments(&slot.secrets.known),
                    Observation::Ended(End::Exited(exit)) => {
                        exit.status.hide_arguments(&slot.secrets.known)
                    }
                    _ => {}
                }
                if matches!(news, Observation::Ended(_) | Observation::StartFailed(..)) {
                    self.hosts.remove(&id);
                }
                self.step(id, |life, now| life.observe(run, news, now));
            }
            Message::Linked { job, run, pid, orders, secrets } => {
                let Some(slot) = self.slots.get_mut(&job) else { return };
                slot.secrets.known.extend(secrets);
                slot.stuck
                    .iter_mut()
                    .for_each(|stuck| stuck.retain(|e| !matches!(e, Effect::Order(_))));
                self.hosts.insert(job, orders);
                self.step(job, |life, now| life.observe(run, Observation::Linked(pid), now));
            }
            Message::Start(id, leave) => self.start(id, leave),
            Message::NewerHost(id) => self.newer_host = Some(id),
            Message::WorktreePlanned(workspace, pending) => {
                self.create_workspace(*workspace, pending)
            }
            Message::WorktreeStepEnded(repository, result) => self.finish_step(repository, result),
            Message::LineCounts(id, counts) => self.step(id, |life, _| {
                if let Some(worktree) = &mut life.job.worktree {
                    (worktree.added, worktree.removed) = counts;
                }
            }),
        }
    }

    fn open_gate(&mut self) {
        let Some(gate) = &mut self.gate else { return };
        let behind = |life: &Lifecycle| {
            life.is_recovering() || life.is_reading() && life.job.spec.kind == Kind::Followed
        };
        gate.jobs.retain(|id| self.slots.get(id).is_some_and(|slot| behind(&slot.life)));
        if let Some(gate) =
            self.gate.take_if(|gate| gate.jobs.is_empty() || gate.until <= Instant::now())
        {
            gate.requests.into_iter().for_each(|(request, peer)| self.answer(*request, peer));
        }
    }

    /// Gives a job news that belongs to no one run.
    fn tell(&mut self, id: JobId, news: Observation) {
        self.step(id, |life, now| life.observe(life.job.run, news, now));
    }

    fn next_deadline(&self) -> Option<Instant> {
        let first = self.deadlines.first().map(|(at, _)| *at);
        let gate = self.gate.as_ref().map(|gate| gate.until);
        [first, gate, self.next_expiry(), self.memory_at, self.poll_at, self.stopping]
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
            self.tell(id, Observation::Tick);
        }
        self.expire_parked(now);
        if self.memory_at.take_if(|at| *at <= now).is_some() {
            self.check_memory();
        }
        if self.poll_at.take_if(|at| *at <= now).is_some() {
            self.subscribers.retain(|subscriber| subscriber.peer.is_open());
            if !self.subscribers.is_empty() {
                self.poll_chats();
            }
        }
    }

    fn poll_chats(&mut self) {
        self.followed.clone().into_iter().for_each(|id| self.tell(id, Observation::Poll));
        self.plan_poll();
    }

    fn plan_poll(&mut self) {
        let wanted = !self.followed.is_empty() && !self.subscribers.is_empty();
        self.poll_at = wanted.then(|| Instant::now() + CHAT_POLL);
    }

    fn check_memory(&mut self) {
        let spare =
            self.hosts.keys().filter_map(|id| Some((self.slots.get(id)?.life.spare_since()?, *id)));
        let Some((_, longest_idle)) = spare.min() else { return };
        let short = sys::memory().is_short();
        if short {
            self.tell(longest_idle, Observation::Pressure);
        }
        let delay = if short { MEMORY_RECHECK.min(self.memory_check) } else { self.memory_check };
        self.memory_at = Some(Instant::now() + delay);
    }

    fn is_finished(&self) -> bool {
        let all_down = || self.slots.values().all(|slot| slot.life.job.phase == Phase::Down);
        self.stopping
            .is_some_and(|at| at <= Instant::now() || all_down() && self.workspaces.is_idle())
    }
}
