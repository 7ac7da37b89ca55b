//! One job's whole world. Every step that could come early, late or never is a method of its own.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use roost::job::{
    Activity, Delivery, Dialog, DialogKind, EventKind, Exit, Job, JobId, Kind, Order, Outcome,
    ReplyId, Row, Run, Snag, Spec, Status, Typing,
};
use roost::lifecycle::{
    Action, Chat, Effect, End, Entry, Identity, Leave, Life, News, Now, Reading, Write,
};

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
}

/// What an agent does next, in order.
#[derive(Clone, Debug)]
enum Move {
    Report(Activity),
    /// Into its buffer, which a kill loses.
    Record(Entry),
    Exit,
}

pub struct Host {
    run: Run,
    pub status: Status,
    moves: VecDeque<Move>,
    buffer: Vec<Entry>,
    /// Orders on their way, if a supervisor is connected.
    orders: Option<VecDeque<Order>>,
    in_turn: bool,
    pub conversation: Option<String>,
}

pub struct World {
    pub now: Now,
    pub life: Option<Life>,
    /// The database.
    pub stored: Option<Job>,
    pub texts: BTreeMap<ReplyId, String>,
    pub closed: BTreeMap<ReplyId, Delivery>,
    pub events: Vec<(EventKind, String)>,
    pub log: Vec<String>,
    pub host: Option<Host>,
    exit_record: Option<Exit>,
    pub transcript: Vec<Entry>,
    /// The supervisor's work in progress, which dies with it.
    starting: Option<Run>,
    finding: Option<Run>,
    reading: Option<(Run, u64)>,
    news: VecDeque<(Run, News)>,
    /// The latest connection to a host, and the latest that orders are being sent on.
    connections: (u32, u32),
    /// Every start, with its time and whether a reply was owed.
    pub starts: Vec<(Now, Leave, bool)>,
    pub broken: Option<(Snag, String)>,
    pub chat: Option<Chat>,
    pub sabotage: Option<Sabotage>,
    /// Whether to print every input, to show how a schedule failed.
    pub traced: bool,
}

pub fn dialog() -> Activity {
    let (id, question, options) = ("d".into(), "Run it?".into(), vec!["Yes".into(), "No".into()]);
    Activity::Blocked(Dialog {
        id,
        kind: DialogKind::Permission,
        question,
        body: Vec::new(),
        options,
    })
}

pub fn reply(text: &str) -> Action {
    Action::Reply { text: text.into(), raw: false, now: false }
}

pub fn spec(kind: Kind) -> Spec {
    let (resume, model, keep, data_dir, chat) = Default::default();
    let (agent, argv, cwd) = ("agent".into(), vec!["agent".into()], "/".into());
    Spec { kind, agent, argv, resume, model, cwd, umask: 0, keep, data_dir, chat, seed: 1 }
}

impl Host {
    fn report(&mut self, activity: Activity) {
        self.in_turn |= activity == Activity::Working;
        self.status.ends += u32::from(activity.is_rest() && std::mem::take(&mut self.in_turn));
        self.status.activity = activity;
    }

    /// A text with `dialog` in it opens one, `slow` never ends, `fail` fails, and `?` is echoed.
    fn begin_turn(&mut self, text: &str) {
        use Move::{Record, Report};
        self.moves.extend([Report(Activity::Working), Record(Entry::Said(text.into()))]);
        match text {
            _ if text.contains("slow") => {}
            _ if text.contains("dialog") => self.moves.push_back(Report(dialog())),
            _ if text.contains("fail") => {
                self.moves.extend([
                    Record(Entry::Ended(Outcome::Failed("400".into()))),
                    Report(Activity::Error),
                ]);
            }
            _ => self.finish_turn(&format!("Heard {text}")),
        }
    }

    /// Loses what has just been typed.
    pub fn swallow(&mut self) {
        self.moves.clear();
    }

    fn finish_turn(&mut self, answer: &str) {
        let records = [Entry::Text(answer.into()), Entry::Ended(Outcome::Answered)];
        self.moves
            .extend(records.map(Move::Record).into_iter().chain([Move::Report(Activity::Done)]));
    }

    fn obey(&mut self, order: Order, doubted: bool) {
        let rests = self.status.activity.is_rest() && !self.status.ending;
        let status = &mut self.status;
        status.handled += 1;
        match order {
            Order::Type { ticket, text, .. }
                if rests && status.typed.is_none_or(|last| last.0 != ticket) =>
            {
                // Only a frozen agent, whose last reply was given up on, can have one still to read.
                if !self.moves.is_empty() {
                    return assert!(doubted, "a reply was typed on top of another");
                }
                status.typed = Some((ticket, Typing::Submitted));
                self.begin_turn(&text);
            }
            Order::Reap if !rests || status.attached || status.background.is_some() => {}
            Order::Reap | Order::End if !status.ending => {
                status.ending = true;
                self.moves.push_front(Move::Exit);
            }
            Order::Answer { .. } if status.activity == dialog() && self.moves.is_empty() => {
                self.report(Activity::Working);
                self.finish_turn("Ran it.");
            }
            Order::Interrupt if self.in_turn && self.moves.is_empty() => {
                self.moves.extend([
                    Move::Record(Entry::Ended(Outcome::Cancelled)),
                    Move::Report(Activity::Idle),
                ]);
            }
            _ => {}
        }
    }
}

impl World {
    pub fn new(spec: Spec) -> Self {
        let now = Now::get();
        let job = Job::new(JobId(1), "job".into(), spec, now.wall);
        Self {
            now,
            life: Some(Life::new(job, Some(IDLE_LIMIT), now)),
            stored: None,
            texts: BTreeMap::new(),
            closed: BTreeMap::new(),
            events: Vec::new(),
            log: Vec::new(),
            host: None,
            exit_record: None,
            transcript: Vec::new(),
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
        let mut world = Self::new(spec(Kind::Pi));
        world.tell(Action::Dispatch { prompt: Some(prompt.into()), raw: false });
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

    pub fn count(&self, kind: EventKind) -> usize {
        self.events.iter().filter(|event| event.0 == kind).count()
    }

    /// Asks, and leaves everything that follows still to happen.
    pub fn ask(&mut self, action: Action) -> Result<String, String> {
        let forget = action == Action::Stop && self.sabotage == Some(Sabotage::ForgetStops);
        self.trace(&action);
        let life = self.life.as_mut().ok_or("no supervisor")?;
        let remark =
            if forget { life.clone().ask(action, self.now)? } else { life.ask(action, self.now)? };
        self.commit();
        Ok(remark)
    }

    /// Asks, and lets everything that follows happen.
    pub fn tell(&mut self, action: Action) -> String {
        let remark = self.ask(action).expect("the action is taken");
        self.run_for(Duration::from_secs(3));
        remark
    }

    pub fn observe(&mut self, run: Run, news: News) {
        self.trace(&(run, &news));
        if let News::Linked(connection) = news {
            self.connections.1 = connection;
        }
        if let Some(life) = &mut self.life {
            life.observe(run, news, self.now);
            self.commit();
        }
    }

    fn trace(&self, input: &dyn std::fmt::Debug) {
        if self.traced {
            let job = self
                .stored
                .as_ref()
                .map(|job| (job.phase, &job.standing, &job.ending, &job.outbox));
            println!("   {job:?}\n{input:?}");
        }
    }

    fn commit(&mut self) {
        let Some(life) = &mut self.life else { return };
        let (effects, job) = (life.take_effects(), &life.job);
        if self.stored.as_ref() != Some(job) {
            self.stored = Some(job.clone());
        }
        let (run, offset) = (job.run, job.conversation.offset);
        let owes = job.outbox.iter().any(|reply| reply.delivery.is_owed());
        for effect in effects {
            match effect {
                Effect::Write(Write::Queue(id, text)) => {
                    drop(self.texts.insert(id, text.to_string()))
                }
                Effect::Write(Write::Close(id, end)) => {
                    assert_eq!(self.closed.insert(id, end), None, "a reply was closed twice");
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

    /// Has the host tell its supervisor, if it has one, after `change`.
    pub fn with_host(&mut self, change: impl FnOnce(&mut Host)) {
        let Some(host) = &mut self.host else { return };
        change(host);
        if host.orders.is_some() {
            self.news.push_back((host.run, News::Status(Box::new(host.status.clone()))));
        }
    }

    fn link(&mut self, run: Run) {
        self.connections.0 += 1;
        self.news.push_back((run, News::Linked(self.connections.0)));
        self.with_host(|host| (host.orders, host.status.handled) = (Some(VecDeque::new()), 0));
    }

    /// Does one of the things that are waiting to happen, and says whether that one was.
    pub fn step(&mut self, which: usize) -> bool {
        match which {
            0 => self.starting.take().map(|run| self.launch(run)),
            1 => self.finding.take().map(|run| self.find(run)),
            2 => self.reading.take().map(|(run, offset)| self.read(run, offset)),
            3 => self.news.pop_front().map(|(run, news)| self.observe(run, news)),
            4 => {
                let order = self.host.as_mut().and_then(|host| host.orders.as_mut()?.pop_front());
                let doubted = order.is_some() && self.count(EventKind::ReplyUncertain) > 0;
                order.map(|order| self.with_host(|host| host.obey(order, doubted)))
            }
            5 => {
                self.host.as_mut().and_then(|host| host.moves.pop_front()).map(|next| match next {
                    Move::Report(activity) => self.with_host(|host| host.report(activity)),
                    Move::Record(entry) => {
                        self.host.iter_mut().for_each(|host| host.buffer.push(entry.clone()))
                    }
                    Move::Exit => self.end_worker(None, Some(SIGTERM), false),
                })
            }
            6 => self
                .host
                .as_mut()
                .filter(|host| !host.buffer.is_empty())
                .map(|host| {
                    self.transcript.push(host.buffer.remove(0));
                    host.status.pulse += 1;
                })
                .map(|()| self.with_host(|_| {})),
            _ => {
                let life = self
                    .life
                    .as_ref()
                    .filter(|life| life.deadline().is_some_and(|at| at <= self.now.steady));
                life.map(|life| life.job.run).map(|run| self.observe(run, News::Tick))
            }
        }
        .is_some()
    }

    pub const STEPS: usize = 8;

    fn launch(&mut self, run: Run) {
        self.exit_record = None;
        if let Some((snag, cause)) = self.broken.clone() {
            return self.news.push_back((run, News::StartFailed(snag, cause)));
        }
        if self.chat.is_some() {
            self.chat = Some(Chat::Idle);
        }
        let is_command = self.stored.as_ref().is_some_and(|job| job.spec.kind == Kind::Command);
        let moves = (!is_command).then_some(Move::Report(Activity::Idle)).into_iter().collect();
        let conversation = self.stored.as_ref().and_then(|job| job.conversation.id.clone());
        let status = Status { pid: 100 + run.0, ..Status::default() };
        self.host = Some(Host {
            run,
            status,
            moves,
            buffer: Vec::new(),
            orders: None,
            in_turn: false,
            conversation,
        });
        self.link(run);
    }

    fn find(&mut self, run: Run) {
        if self.host.is_some() && self.sabotage != Some(Sabotage::IgnoreTheLock) {
            return self.link(run);
        }
        let record = self.exit_record.clone().filter(|exit| exit.run == run);
        self.news.push_back((
            run,
            News::Ended(record.map_or(End::Vanished, |exit| End::Exited(exit.into()))),
        ));
    }

    fn read(&mut self, run: Run, offset: u64) {
        let skip = self.host.is_none() && self.sabotage == Some(Sabotage::SkipTheLastReading);
        let named = self.host.as_ref().and_then(|host| host.conversation.clone());
        let named = named.or(self.chat.as_ref().map(|_| "chat".into()));
        let reading = Reading {
            identity: named.map_or(Identity::Unknown, Identity::Is),
            transcript: (!self.transcript.is_empty()).then(|| "/transcript".into()),
            offset: self.transcript.len() as u64,
            entries: if skip { Vec::new() } else { self.transcript[offset as usize..].to_vec() },
            unreadable: false,
            chat: self.chat.clone(),
        };
        self.news.push_back((run, News::Read(Box::new(reading))));
    }

    /// The worker ends, and its host leaves a record. All but a kill lets it write its buffer.
    pub fn end_worker(&mut self, code: Option<i32>, signal: Option<i32>, by_user: bool) {
        let Some(Host { run, status, buffer, orders, .. }) = self.host.take() else { return };
        self.transcript.extend(buffer.into_iter().filter(|_| signal != Some(SIGKILL)));
        let exit = Exit { run, code, signal, by_user, status, ..Exit::default() };
        self.news.extend(orders.map(|_| (run, News::Ended(End::Exited(exit.clone().into())))));
        self.exit_record = Some(exit);
    }

    pub fn kill_worker(&mut self) {
        self.end_worker(None, Some(SIGKILL), false);
    }

    pub fn kill_host(&mut self) {
        let Some(Host { run, orders, .. }) = self.host.take() else { return };
        self.news.extend(orders.map(|_| (run, News::Ended(End::HostDied))));
    }

    /// The connection to the host breaks, with whatever orders were in it, and is made again.
    pub fn lose_link(&mut self) {
        if let Some(host) = self.host.as_mut().filter(|host| host.orders.is_some()) {
            (host.orders, self.finding) = (None, Some(host.run));
            self.news.push_back((host.run, News::Unlinked));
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
            self.life = Some(Life::new(job, Some(IDLE_LIMIT), self.now));
            self.observe(run, News::Tick);
        }
    }

    pub fn pass(&mut self, time: Duration) {
        self.now = Now { steady: self.now.steady + time, wall: self.now.wall + time };
    }

    /// Lets everything happen, promptly, for this long.
    pub fn run_for(&mut self, time: Duration) {
        let end = self.now.steady + time;
        for _ in 0..100_000 {
            if (0..Self::STEPS).any(|which| self.step(which)) {
                continue;
            }
            let next = self.life.as_ref().and_then(Life::deadline).filter(|at| *at <= end);
            self.pass(next.unwrap_or(end) - self.now.steady);
            if next.is_none() {
                return;
            }
        }
        panic!("the job never comes to rest");
    }
}
