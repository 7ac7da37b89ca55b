//! The rules of a job's life, with no I/O: inputs and the time in, effects out.
//!
//! A driver calls [`Lifecycle::ask`] for what a user wants and [`Lifecycle::observe`] for what has happened.
//! After each call it takes the effects, **commits the job's record and every [`Effect::Write`]
//! in one transaction, and only then carries out the rest**. It calls `observe` with
//! [`Observation::Tick`] at [`Lifecycle::deadline`]. On that contract, a supervisor may die at any point.

mod actions;
mod ending;
mod outbox;
mod reap;
mod receipt;
mod row;
mod turn;
mod wake;
mod watch;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

pub use actions::JobAction;
pub use outbox::CONTINUATION;
pub use wake::{GRACE, RETRY};

use crate::agents::{Chat, Reading};
use crate::job::{
    ConversationMessage, Delivery, EventKind, Exit, Job, Kind, Order, Phase, ReplyId, Run,
    StartError, Status, text,
};

/// The time on two clocks. Deadlines use the one that neither jumps nor runs during a suspend.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub steady: Instant,
    pub wall: Timestamp,
}

impl Now {
    pub fn get() -> Self {
        Self { steady: Instant::now(), wall: Timestamp::now() }
    }
}

/// What has happened to a job's worker.
#[derive(Clone, Debug)]
pub enum Observation {
    /// The supervisor is in touch with the host of that pid, whether new or adopted.
    Linked(u32),
    /// The connection has ended. Another, or the end of the worker, will follow.
    Unlinked,
    Status(Box<Status>),
    Ended(End),
    StartFailed(StartError),
    Read(Box<Reading>),
    /// Someone wants to know how a followed chat is doing.
    Poll,
    /// The machine is short of memory.
    Pressure,
    Tick,
}

/// How a worker came to be gone. Nothing of it is left by the time this is reported.
#[derive(Clone, Debug)]
pub enum End {
    Exited(Box<Exit>),
    /// Its host died under a running supervisor.
    HostDied,
    /// It left no record, while no supervisor was watching.
    Vanished,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Write(Write),
    /// Start a host for the job's current run.
    Start(StartConsent),
    /// Adopt the host of the job's current run, or find out how it ended.
    Find,
    Order(Order),
    /// Read on from the job's place in its transcript. The status says whose that is.
    Read(Option<Box<Status>>),
    Log(String),
}

/// What the user has allowed a start to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StartConsent {
    /// Go on with the secrets that the user was told are missing or different.
    pub accepts_changed_secrets: bool,
    /// Bring back a followed chat that has no process.
    pub may_revive_chat: bool,
}

/// What is stored with the job's record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    Event(EventKind, String, Option<ReplyId>),
    Queue(ReplyId, Arc<str>),
    /// A queued reply can be searched for from now, and not only once it is delivered.
    Index(ReplyId),
    /// A reply leaves the outbox, cancelled, or delivered and so next in the conversation. A
    /// delivered one is cancelled after all if the agent takes it back out of the conversation.
    Close(ReplyId, Delivery),
    /// A reply went to a password prompt, so its text must go. This comes before its `Close`.
    Conceal(ReplyId),
    Message(ConversationMessage),
    /// The job itself goes.
    Remove,
}

/// The connection to a live host.
#[derive(Clone, Debug)]
struct Link {
    host_pid: u32,
    /// Orders sent. A status that has handled as many speaks of all of them.
    sent: u64,
    /// Whether the host has the order to end.
    told_to_end: bool,
    /// Whether it has just refused to type, so that asking again must wait for news.
    balked: bool,
}

/// A job, and what is known of it that need not survive a restart.
#[derive(Clone, Debug)]
pub struct Lifecycle {
    pub job: Job,
    /// How long it may sit idle by the settings. `None` is for ever.
    pub idle_limit: Option<Duration>,
    now: Now,
    link: Option<Link>,
    /// How many orders were sent on a connection that has ended, until it is known why it did.
    sent_before_unlink: Option<u64>,
    /// The result of the last order, if no connection is left to give it.
    final_verdict: Option<Result<(), String>>,
    status: Option<Box<Status>>,
    reads: watch::Reads,
    /// Set while a restarted supervisor has yet to hear of the worker.
    recovering: bool,
    chat: Option<Chat>,
    gone_since: Option<Instant>,
    /// The last tool call of this turn.
    doing: Option<String>,
    /// When this worker started.
    started: Instant,
    /// When the worker last did, or was given, anything.
    stirred: Instant,
    /// When it was last of use to anyone.
    idle_since: Instant,
    /// No wake by itself before this.
    retry_at: Option<Instant>,
    interrupting: Option<turn::Interruption>,
    /// Whether the user opened the job while it was being reaped.
    reopen: bool,
    effects: Vec<Effect>,
}

const SESSION_ENDED: &str = "the session has ended";

fn verdict_in(status: &Status) -> Result<(), String> {
    status.refusal.clone().map_or(Ok(()), Err)
}

impl Lifecycle {
    /// Takes up a new job, or a stored one.
    pub fn new(job: Job, idle_limit: Option<Duration>, now: Now) -> Self {
        let recovering = job.phase != Phase::Down;
        Self {
            retry_at: job.setback.as_ref().map(|setback| wake::retry_time(setback, now)),
            job,
            idle_limit,
            now,
            link: None,
            sent_before_unlink: None,
            final_verdict: None,
            status: None,
            reads: watch::Reads::default(),
            recovering,
            chat: None,
            gone_since: None,
            doing: None,
            started: now.steady,
            stirred: now.steady,
            idle_since: now.steady,
            interrupting: None,
            reopen: false,
            effects: recovering.then_some(Effect::Find).into_iter().collect(),
        }
    }

    /// Takes news of a run. That of an earlier one changes nothing.
    pub fn observe(&mut self, run: Run, news: Observation, now: Now) {
        self.now = now;
        let current = run == self.job.run && self.job.phase != Phase::Down;
        match news {
            Observation::Read(reading) => self.read((run == self.job.run).then_some(*reading)),
            Observation::Poll => self.look(None),
            Observation::Pressure => self.reap_for_memory(),
            Observation::Tick => self.look_if_due(),
            _ if !current => {}
            Observation::Linked(host_pid) => {
                self.link = Some(Link { host_pid, sent: 0, told_to_end: false, balked: false });
                self.judge_last_order(None);
                self.reads.forget_statuses();
                self.status = None;
            }
            Observation::Unlinked => self.unlink(),
            Observation::Status(status) => self.look(Some(watch::Sight::Status(status))),
            Observation::Ended(end) => {
                self.unlink();
                self.look(Some(watch::Sight::End(end)));
            }
            Observation::StartFailed(error) => self.start_failed(&error),
        }
        self.settle();
    }

    /// Does whatever the job's present state calls for.
    fn settle(&mut self) {
        if self.recovering {
            return;
        }
        self.reap_if_due();
        self.drive_ending();
        self.wake_if_owed();
        self.drive_interrupt();
        self.offer_next();
        self.plan_next_look();
        self.publish();
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// When the next [`Observation::Tick`] is due. An idle job has none but its reap.
    pub fn deadline(&self) -> Option<Instant> {
        let times = [self.reads.due, self.reap_time(), self.wake_time(), self.interrupt_time()];
        times.into_iter().flatten().min()
    }

    /// Whether a restarted supervisor has yet to hear of the worker.
    pub fn is_recovering(&self) -> bool {
        self.recovering
    }

    pub fn is_reading(&self) -> bool {
        self.reads.is_running()
    }

    /// Whether a host is there to attach to.
    pub fn is_open(&self) -> bool {
        self.link.is_some() && self.status.is_some() && self.job.ending.is_none()
    }

    pub fn is_attached(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.attached)
    }

    /// How the host took its last order: `None` until it has.
    pub fn verdict(&self) -> Option<Result<(), String>> {
        self.final_verdict.clone().or_else(|| self.current_status().map(verdict_in))
    }

    fn unlink(&mut self) {
        self.sent_before_unlink =
            self.link.take().map(|link| link.sent).or(self.sent_before_unlink);
    }

    /// An answer can end the worker, and has then been carried out, as its last status shows.
    fn judge_last_order(&mut self, last: Option<&Status>) {
        if let Some(sent) = self.sent_before_unlink.take() {
            let last = last.filter(|status| status.handled == sent);
            self.final_verdict = Some(last.map_or(Err(SESSION_ENDED.into()), verdict_in));
        }
    }

    fn is_followed(&self) -> bool {
        self.job.spec.kind == Kind::Followed
    }

    /// The host's status, if it speaks of every order sent.
    fn current_status(&self) -> Option<&Status> {
        let sent = self.link.as_ref()?.sent;
        self.status.as_deref().filter(|status| status.handled == sent)
    }

    fn order(&mut self, order: Order) {
        let Some(link) = &mut self.link else {
            self.final_verdict = Some(Err(SESSION_ENDED.into()));
            return;
        };
        link.sent += 1;
        self.final_verdict = None;
        self.effects.push(Effect::Order(order));
    }

    fn write(&mut self, write: Write) {
        self.effects.push(Effect::Write(write));
    }

    fn event(&mut self, kind: EventKind, detail: &str) {
        if kind.alert().is_some() && !self.is_attached() {
            self.job.unread = true;
        }
        self.write(Write::Event(kind, text::line(detail), None));
    }

    fn log(&mut self, verb: &str, detail: &str) {
        self.effects.push(Effect::Log(format!("{verb} {}: {}", self.job.id, text::line(detail))));
    }
}
