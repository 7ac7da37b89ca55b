//! One job's whole world. Every step that could come early, late or never is a method of its own.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use roost::agents::{Chat, Entry, Identity, Reading};
use roost::job::{
    Cursor, Delivery, EventKind, Exit, Job, JobId, Kind, ReplyId, Row, Run, Spec, StartError,
};
use roost::lifecycle::{Effect, End, JobAction, Lifecycle, Now, Observation, StartConsent, Write};

use crate::agent::Deeds;
use crate::host::Host;

pub const IDLE_LIMIT: Duration = Duration::from_secs(3600);
pub const SIGKILL: i32 = 9;
pub const SIGTERM: i32 = 15;

/// A breach of the driver's contract, to show that the checks can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// A host that holds its lock is taken for dead.
    IgnoreTheLock,
    /// The transcript is not read after a crash.
    SkipTheLastReading,
    /// A stop is answered without its commit.
    ForgetStops,
    /// Replies are submitted with Enter, which dialogs take too.
    SubmitWithEnter,
}

/// Less than a frame, so that frames arrive in halves.
const READ_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Launch,
    Find,
    ReadTranscript,
    Observation,
    Order,
    HostReads,
    HostTick,
    AgentReads,
    AgentDraws,
    AgentActs,
    AgentFlushes,
    Tick,
}

impl Step {
    pub const ALL: [Self; 12] = [
        Self::Launch,
        Self::Find,
        Self::ReadTranscript,
        Self::Observation,
        Self::Order,
        Self::HostReads,
        Self::HostTick,
        Self::AgentReads,
        Self::AgentDraws,
        Self::AgentActs,
        Self::AgentFlushes,
        Self::Tick,
    ];
}

pub struct World {
    pub now: Now,
    pub life: Option<Lifecycle>,
    /// The database.
    pub stored: Option<Job>,
    pub texts: BTreeMap<ReplyId, String>,
    pub closed: BTreeMap<ReplyId, Delivery>,
    pub events: Vec<(EventKind, String)>,
    pub log: Vec<String>,
    pub host: Option<Host>,
    exit_record: Option<Exit>,
    pub transcript: Vec<Entry>,
    /// How often the transcript has moved, and whether it is on its way now and cannot be found.
    pub moves: (u32, bool),
    /// What keys have done to the workers that have ended.
    past_deeds: Deeds,
    /// The supervisor's work in progress, which dies with it.
    starting: Option<Run>,
    finding: Option<Run>,
    reading: Option<(Run, u64)>,
    news: VecDeque<(Run, Observation)>,
    /// The latest connection to a host, and the latest that orders are being sent on.
    connections: (u32, u32),
    /// Every start, with its time and whether a reply was owed.
    pub starts: Vec<(Now, StartConsent, bool)>,
    pub broken: Option<StartError>,
    pub chat: Option<Chat>,
    pub sabotage: Option<Sabotage>,
    /// Whether to print every input, to show how a schedule failed.
    pub traced: bool,
}

pub fn reply(text: &str) -> JobAction {
    JobAction::Reply { text: text.into(), raw: false, now: false }
}

pub fn built_in(name: &str) -> Kind {
    Kind::BuiltIn(name.into())
}

pub fn spec(kind: Kind) -> Spec {
    let resume = (kind == Kind::Custom).then(|| vec!["agent".into()]);
    Spec { resume, ..Spec::new(kind, "agent", vec!["agent".into()], "/".into()) }
}

impl World {
    pub fn new(spec: Spec) -> Self {
        let now = Now::get();
        let job = Job::new(JobId(1), "job".into(), spec, now.wall);
        Self {
            now,
            life: Some(Lifecycle::new(job, Some(IDLE_LIMIT), now)),
            stored: None,
            texts: BTreeMap::new(),
            closed: BTreeMap::new(),
            events: Vec::new(),
            log: Vec::new(),
            host: None,
            exit_record: None,
            transcript: Vec::new(),
            moves: (0, false),
            past_deeds: Deeds::default(),
            starting: None,
            finding: None,
            reading: None,
            news: VecDeque::new(),
            connections: (0, 0),
            starts: Vec::new(),
            broken: None,
            chat: None,
            sabotage: None,
            traced: false,
        }
    }

    /// An agent job that has been given a prompt, and has got as far as it can with it.
    pub fn after(prompt: &str) -> Self {
        Self::of(built_in("pi"), prompt)
    }

    pub fn of(kind: Kind, prompt: &str) -> Self {
        let mut world = Self::new(spec(kind));
        world.tell(JobAction::Dispatch { prompt: Some(prompt.into()), raw: false });
        world
    }

    pub fn row(&self) -> Row {
        self.life.as_ref().expect("a supervisor runs").row()
    }

    pub fn said(&self) -> Vec<&str> {
        let said = self
            .transcript
            .iter()
            .filter_map(|entry| if let Entry::Said(text) = entry { Some(text) } else { None });
        said.map(String::as_str).collect()
    }

    /// What keys have done to all of its workers.
    pub fn deeds(&self) -> Deeds {
        let (past, live) =
            (self.past_deeds.clone(), self.host.as_ref().map(|host| &host.agent.deeds));
        let live = live.cloned().unwrap_or_default();
        Deeds {
            picks: past.picks + live.picks,
            cancels: past.cancels + live.cancels,
            taken_back: [past.taken_back, live.taken_back].concat(),
            submitted: [past.submitted, live.submitted].concat(),
        }
    }

    pub fn count(&self, kind: EventKind) -> usize {
        self.events.iter().filter(|event| event.0 == kind).count()
    }

    /// Asks, and leaves everything that follows still to happen.
    pub fn ask(&mut self, action: JobAction) -> Result<String, String> {
        let forget = action == JobAction::Stop && self.sabotage == Some(Sabotage::ForgetStops);
        self.trace(&action);
        let life = self.life.as_mut().ok_or("no supervisor")?;
        let remark =
            if forget { life.clone().ask(action, self.now)? } else { life.ask(action, self.now)? };
        self.commit();
        Ok(remark)
    }

    /// Asks, and lets everything that follows happen.
    pub fn tell(&mut self, action: JobAction) -> String {
        let remark = self.ask(action).expect("the action is taken");
        self.run_for(Duration::from_secs(3));
        remark
    }

    pub fn observe(&mut self, run: Run, news: Observation) {
        self.trace(&(run, &news));
        if let Observation::Linked(connection) = news {
            self.connections.1 = connection;
        }
        if let Some(life) = &mut self.life {
            life.observe(run, news, self.now);
            self.commit();
        }
    }

    fn trace(&self, input: &dyn std::fmt::Debug) {
        if self.traced {
            let job = self.stored.as_ref().map(|job| {
                let outbox: Vec<_> =
                    job.outbox.replies().iter().map(|r| (r.id.0, r.delivery)).collect();
                (&job.state, outbox)
            });
            let agent = self.host.as_ref().map(|host| (&host.agent.input, host.agent.menu()));
            println!("   {job:?} {agent:?}\n{input:?}");
        }
    }

    fn commit(&mut self) {
        let Some(life) = &mut self.life else { return };
        let (effects, job) = (life.take_effects(), life.job());
        if self.stored.as_ref() != Some(job) {
            self.stored = Some(job.clone());
        }
        let (run, offset) = (job.run, job.conversation.cursor.offset);
        let owes = job.outbox.replies().iter().any(|reply| reply.delivery.is_owed());
        for effect in effects {
            match effect {
                Effect::Write(Write::Queue(id, text)) => {
                    drop(self.texts.insert(id, text.to_string()))
                }
                Effect::Write(Write::Close(id, end)) => {
                    let before = self.closed.insert(id, end);
                    let is_taken_back =
                        (before, end) == (Some(Delivery::Delivered), Delivery::Cancelled);
                    assert!(before.is_none() || is_taken_back, "a reply was closed twice");
                }
                Effect::Write(Write::Event(kind, text, _)) => self.events.push((kind, text)),
                Effect::Write(Write::Remove) => (self.life, self.stored) = (None, None),
                Effect::Write(_) => {}
                Effect::Log(line) => self.log.push(line),
                Effect::Start(leave) => {
                    assert!(
                        self.host.is_none() && self.starting.is_none(),
                        "a second worker was started"
                    );
                    self.starting = Some(run);
                    self.starts.push((self.now, leave, owes));
                }
                Effect::Find => self.finding = Some(run),
                Effect::Read(_) => assert_eq!(self.reading.replace((run, offset)), None),
                Effect::Order(_) if self.connections.0 != self.connections.1 => {}
                Effect::Order(order) => {
                    self.host
                        .iter_mut()
                        .flat_map(|host| &mut host.orders)
                        .for_each(|queue| queue.push_back(order.clone()));
                }
            }
        }
    }

    /// Has the host tell its supervisor, if it has one, of any change that follows.
    pub fn with_host<T: Default>(&mut self, change: impl FnOnce(&mut Host, Now) -> T) -> T {
        let Some(host) = &mut self.host else { return T::default() };
        let result = change(host, self.now);
        host.drive(self.now, |_, _| {});
        self.news
            .extend(host.take_news().map(|status| (host.run, Observation::Status(status.into()))));
        result
    }

    fn link(&mut self, run: Run) {
        self.connections.0 += 1;
        self.news.push_back((run, Observation::Linked(self.connections.0)));
        self.with_host(|host, _| host.connect());
    }

    /// Does one of the things that are waiting to happen, and says whether that one was.
    pub fn step(&mut self, step: Step) -> bool {
        let is_ending = self.host.as_ref().is_some_and(|host| host.status().ending);
        match step {
            Step::Launch => self.starting.take().map(|run| self.launch(run)).is_some(),
            Step::Find => self.finding.take().map(|run| self.find(run)).is_some(),
            Step::ReadTranscript => {
                self.reading.take().map(|(run, at)| self.read(run, at)).is_some()
            }
            Step::Observation => {
                self.news.pop_front().map(|(run, news)| self.observe(run, news)).is_some()
            }
            Step::Order => self.with_host(Host::obey_next),
            Step::HostReads => self.with_host(|host, now| host.read(READ_BYTES, now)),
            Step::HostTick => self.with_host(Host::tick_if_due),
            Step::AgentActs if is_ending => {
                self.end_worker(None, Some(SIGTERM), false);
                true
            }
            Step::AgentActs => self.host.as_mut().is_some_and(|host| host.agent.act()),
            Step::AgentReads => self.host.as_mut().is_some_and(|host| host.agent.read()),
            Step::AgentDraws => self.host.as_mut().is_some_and(|host| host.agent.draw()),
            Step::AgentFlushes => self.flush_one_record(),
            Step::Tick => {
                let is_due =
                    |life: &&Lifecycle| life.deadline().is_some_and(|at| at <= self.now.steady);
                let run = self.life.as_ref().filter(is_due).map(|life| life.job().run);
                run.map(|run| self.observe(run, Observation::Tick)).is_some()
            }
        }
    }

    /// Takes the first of these steps that is waiting, and says whether there was one.
    pub fn step_any(&mut self, steps: impl IntoIterator<Item = Step>) -> bool {
        steps.into_iter().any(|step| self.step(step))
    }

    fn flush_one_record(&mut self) -> bool {
        let agent = self.host.as_mut().map(|host| &mut host.agent);
        let Some(agent) = agent.filter(|agent| !agent.buffer.is_empty()) else { return false };
        self.transcript.push(agent.buffer.remove(0));
        // A real agent prints as it works, which is the cue to read its transcript.
        agent.stdout.extend(b"\x1b[m");
        true
    }

    fn launch(&mut self, run: Run) {
        self.exit_record = None;
        if let Some(error) = self.broken.clone() {
            return self.news.push_back((run, Observation::StartFailed(error)));
        }
        if self.chat.is_some() {
            self.chat = Some(Chat::Idle);
        }
        let job = self.stored.as_ref().expect("a start is stored first");
        // One that starts afresh has a transcript of its own.
        if !job.conversation.cursor.is_written() && self.said().is_empty() {
            self.transcript.truncate(job.conversation.cursor.offset as usize);
        }
        let mut host = Host::new(job, self.now);
        if self.sabotage == Some(Sabotage::SubmitWithEnter) {
            host.submit_key = Ok("\r".into());
        }
        self.host = Some(host);
        self.link(run);
    }

    fn find(&mut self, run: Run) {
        if self.host.is_some() && self.sabotage != Some(Sabotage::IgnoreTheLock) {
            return self.link(run);
        }
        let record = self.exit_record.clone().filter(|exit| exit.run == run);
        self.news.push_back((
            run,
            Observation::Ended(record.map_or(End::Vanished, |exit| End::Exited(exit.into()))),
        ));
    }

    fn read(&mut self, run: Run, offset: u64) {
        let skip = self.host.is_none() && self.sabotage == Some(Sabotage::SkipTheLastReading);
        let named = self.host.as_ref().and_then(|host| host.conversation.clone());
        let named = named.or(self.chat.as_ref().map(|_| "chat".into()));
        let (moves, is_lost) = self.moves;
        let end = if is_lost { offset as usize } else { self.transcript.len() };
        let is_found = end > 0 || offset > 0;
        let transcript = is_found.then(|| format!("/transcript-{moves}").into());
        let has_said = self.transcript[..end].iter().any(|entry| matches!(entry, Entry::Said(_)));
        let reading = Reading {
            identity: named.map_or(Identity::Unknown, Identity::Is),
            cursor: Cursor { transcript, offset: end as u64, is_blank: is_found && !has_said },
            entries: if skip { Vec::new() } else { self.transcript[offset as usize..end].to_vec() },
            has_gap: is_lost,
            chat: self.chat.clone(),
            ..Reading::default()
        };
        self.news.push_back((run, Observation::Read(Box::new(reading))));
    }

    fn take_host(&mut self) -> Option<Host> {
        self.past_deeds = self.deeds();
        self.host.take()
    }

    /// The worker ends, and its host leaves a record. All but a kill lets it write its buffer.
    pub fn end_worker(&mut self, code: Option<i32>, signal: Option<i32>, by_user: bool) {
        let Some(mut host) = self.take_host() else { return };
        let status = host.last_status(self.now);
        let Host { run, agent, orders, .. } = host;
        self.transcript.extend(agent.buffer.into_iter().filter(|_| signal != Some(SIGKILL)));
        let exit = Exit { run, code, signal, by_user, status, ..Exit::default() };
        self.news
            .extend(orders.map(|_| (run, Observation::Ended(End::Exited(exit.clone().into())))));
        self.exit_record = Some(exit);
    }

    pub fn kill_worker(&mut self) {
        self.end_worker(None, Some(SIGKILL), false);
    }

    pub fn kill_host(&mut self) {
        let Some(Host { run, orders, .. }) = self.take_host() else { return };
        self.news.extend(orders.map(|_| (run, Observation::Ended(End::HostDied))));
    }

    /// The connection to the host breaks, with whatever orders were in it, and is made again.
    pub fn lose_link(&mut self) {
        if let Some(host) = self.host.as_mut().filter(|host| host.orders.is_some()) {
            (host.orders, self.finding) = (None, Some(host.run));
            self.news.push_back((host.run, Observation::Unlinked));
        }
    }

    pub fn kill_supervisor(&mut self) {
        (self.life, self.starting, self.finding, self.reading) = (None, None, None, None);
        self.news.clear();
        self.host.iter_mut().for_each(|host| host.orders = None);
    }

    pub fn start_supervisor(&mut self) {
        if let Some(job) = self.stored.clone().filter(|_| self.life.is_none()) {
            let run = job.run;
            self.life = Some(Lifecycle::new(job, Some(IDLE_LIMIT), self.now));
            self.observe(run, Observation::Tick);
        }
    }

    pub fn pass(&mut self, time: Duration) {
        self.now = Now { steady: self.now.steady + time, wall: self.now.wall + time };
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        let host = self.host.as_ref().and_then(Host::deadline);
        self.life.as_ref().and_then(Lifecycle::deadline).into_iter().chain(host).min()
    }

    /// Lets everything happen, promptly, until this holds.
    pub fn run_until(&mut self, holds: impl Fn(&Self) -> bool) {
        while !holds(self) {
            if !self.step_any(Step::ALL) {
                self.pass(self.next_deadline().expect("it is still to come") - self.now.steady);
            }
        }
    }

    /// Lets everything happen, promptly, for this long.
    pub fn run_for(&mut self, time: Duration) {
        let end = self.now.steady + time;
        for _ in 0..100_000 {
            if self.step_any(Step::ALL) {
                continue;
            }
            let next = self.next_deadline().filter(|at| *at <= end);
            self.pass(next.unwrap_or(end) - self.now.steady);
            if next.is_none() {
                return;
            }
        }
        panic!("the job never comes to rest");
    }
}
