//! The real core of a host, driven as the real host drives it, with a modelled agent for a worker.

use std::collections::VecDeque;
use std::path::PathBuf;

use roost::agents::{self, WorkerCommand};
use roost::host::core::{CallContext, Core, CoreEffect, Setup, System};
use roost::job::{Job, Order, Run, Size, Status};
use roost::lifecycle::Now;
use roost::sys::LineMode;
use roost::sys::process::TerminalWait;
use roost::terminal::Profile;
use roost::terminal::keys::Decoder;

use crate::agent::{Agent, Look, SIZE};

pub struct Host {
    pub run: Run,
    pub agent: Agent,
    /// Orders on their way, if a supervisor is connected.
    pub orders: Option<VecDeque<Order>>,
    pub conversation: Option<String>,
    pub is_attached: bool,
    /// The size of the terminal that is attached, or was last.
    pub window: Size,
    /// What a turn has left running.
    pub work: Option<&'static str>,
    pub submit_key: Result<String, String>,
    core: Core,
    told: Option<Status>,
}

struct Terminal<'a> {
    has_unread_input: bool,
    submit_key: &'a Result<String, String>,
}

impl System for Terminal<'_> {
    fn line_mode(&self) -> LineMode {
        LineMode::default()
    }

    fn has_queued_input(&self) -> bool {
        false
    }

    fn has_unread_input(&self) -> bool {
        self.has_unread_input
    }

    fn terminal_wait(&self) -> TerminalWait {
        TerminalWait::No
    }

    fn submit_key(&self) -> Result<String, String> {
        self.submit_key.clone()
    }

    fn file_at(&self, _: &str) -> Option<PathBuf> {
        None
    }
}

impl Host {
    pub fn new(job: &Job, now: Now) -> Self {
        let kind = job.spec.kind.clone();
        let no_settings = WorkerCommand {
            env: [("HOME".into(), "/none".into())].into(),
            ..WorkerCommand::default()
        };
        let submit_key = agents::adapter(&kind).map(|adapter| adapter.submit_key(&no_settings));
        let agent = Agent::new(Look::of(&kind));
        let setup = Setup {
            kind,
            pid: 100 + job.run.0,
            size: SIZE,
            profile: Profile::default(),
            token: String::new(),
            expects_reports: job.is_resumable(),
            advice_if_silent: None,
        };
        Self {
            run: job.run,
            agent,
            orders: None,
            conversation: job.conversation.id.clone(),
            is_attached: false,
            window: SIZE,
            work: None,
            submit_key: submit_key.unwrap_or(Ok("\r".into())),
            core: Core::new(setup, now.steady),
            told: None,
        }
    }

    pub fn status(&self) -> &Status {
        self.core.status()
    }

    pub fn deadline(&self) -> Option<std::time::Instant> {
        self.core.deadline().filter(|_| !self.status().ending)
    }

    pub fn connect(&mut self) {
        self.core.note_new_supervisor();
        self.orders = Some(VecDeque::new());
        self.told = None;
    }

    /// The status, if it is news to a connected supervisor.
    pub fn take_news(&mut self) -> Option<Status> {
        let is_news = self.orders.is_some() && self.told.as_ref() != Some(self.core.status());
        is_news.then(|| self.told.insert(self.core.status().clone()).clone())
    }

    pub fn drive(&mut self, now: Now, step: impl FnOnce(&mut Core, CallContext<'_>)) {
        let has_unread_input = !self.agent.stdin.is_empty();
        let system = Terminal { has_unread_input, submit_key: &self.submit_key };
        self.core.note_surroundings(self.is_attached, self.work, now.steady);
        step(&mut self.core, CallContext { now: now.steady, seconds: 0, system: &system });
        if self.core.take_effects().contains(&CoreEffect::EndWorker) {
            self.core.note_ending();
        }
        self.core.note_surroundings(self.is_attached, self.work, now.steady);
        let size = self.core.window(self.window);
        if size != self.core.terminal.screen.size() {
            self.core.resize(size, now.steady);
            self.agent.redraw();
        }
        self.agent.stdin.extend(self.core.take_keys());
    }

    /// Reads up to this much of the agent's output, and says whether there was any.
    pub fn read(&mut self, most: usize, now: Now) -> bool {
        let count = most.min(self.agent.stdout.len());
        let bytes: Vec<_> = self.agent.stdout.drain(..count).collect();
        if count > 0 {
            self.drive(now, |core, at| drop(core.output(&bytes, at)));
        }
        count > 0
    }

    pub fn obey_next(&mut self, now: Now) -> bool {
        let Some(order) = self.orders.as_mut().and_then(VecDeque::pop_front) else { return false };
        self.read(usize::MAX, now);
        self.drive(now, |core, at| core.obey(order, at));
        true
    }

    pub fn tick_if_due(&mut self, now: Now) -> bool {
        let is_due =
            self.deadline().is_some_and(|at| at <= now.steady) || self.core.has_more_to_type();
        if is_due {
            self.read(usize::MAX, now);
            self.drive(now, |core, at| core.tick(at));
        }
        is_due
    }

    /// Keys from an attached user.
    pub fn press(&mut self, keys: &str, now: Now) {
        self.drive(now, |core, at| {
            Decoder::default()
                .feed(keys.as_bytes(), |input, raw| core.user_input(input, raw, at.now));
        });
    }

    /// The worker has ended.
    pub fn last_status(&mut self, now: Now) -> Status {
        self.read(usize::MAX, now);
        self.core.note_exit();
        self.core.status().clone()
    }
}
