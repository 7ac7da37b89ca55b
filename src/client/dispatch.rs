//! Turns what a user asked for into a job, here, where their environment and directory are.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{OptionExt, Report, Result, bail, eyre};

use super::Client;
use super::conversations::{fork_conversation, resume_conversation};
use crate::agents::{self, AgentCommand, chats};
use crate::config::{AgentConfig, Config};
use crate::job::{Cursor, Env, Keep, Kind, Row, Size, Spec, check_text, current_env};
use crate::lifecycle::check_name;
use crate::protocol::client::{ExistingConversation, NewJob, Request, RequestKey, Topic};
use crate::{sys, worktree};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    Agent { agent: Option<String>, model: Option<String>, flags: Vec<String>, start: Start },
    Command(Vec<String>),
}

/// Which conversation an agent's job begins in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    New,
    /// The one whose id starts with this.
    Resume(String),
    /// A copy of that job's, or of the one whose id starts with this.
    Fork(String),
}

/// What a user asked to have dispatched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    pub(crate) task: Task,
    pub(crate) prompt: Option<String>,
    pub(crate) raw: bool,
    pub(crate) name: Option<String>,
    /// What the user typed for a command, if that is not its whole command line.
    pub(crate) topic: Option<Topic>,
    pub(crate) cwd: Option<PathBuf>,
    /// `None` leaves it to the settings.
    pub(crate) worktree: Option<bool>,
    /// The branch that its worktree starts from and lands on.
    pub(crate) base: Option<String>,
    /// How many failed checks go back to the agent unasked.
    pub(crate) fixes: u32,
    pub(crate) keep: Option<Keep>,
    /// Added to the caller's environment.
    pub(crate) variables: Env,
}

impl Plan {
    /// With no prompt, and everything else left to the settings.
    pub(crate) fn of(task: Task) -> Self {
        Self {
            task,
            prompt: None,
            raw: false,
            name: None,
            topic: None,
            cwd: None,
            worktree: None,
            base: None,
            fixes: 0,
            keep: None,
            variables: Env::new(),
        }
    }

    /// The same plan in a job's directory, with the variables of its worktree.
    pub(crate) fn inside(self, job: &Row) -> Self {
        Self { cwd: Some(job.cwd.clone()), variables: job.variables(), ..self }
    }

    pub(crate) fn of_conversation(agent: Option<String>, start: Start) -> Self {
        Self::of(Task::Agent { agent, model: None, flags: Vec::new(), start })
    }
}

/// The shell that a job is dispatched from.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) env: Env,
    pub(crate) umask: u32,
    pub(crate) limits: sys::Limits,
}

impl Caller {
    /// Call this before starting any thread.
    pub(crate) fn current() -> Self {
        Self { env: current_env(), umask: sys::umask(), limits: sys::Limits::current() }
    }
}

pub(crate) fn no_agent() -> String {
    let names = agents::names_in_words();
    let package = agents::ADAPTERS[0].info().package;
    format!("no agent is installed; get {names} (`npm install -g {package}`)")
}

/// The program that an agent's name stands for.
pub(crate) fn program_of<'a>(config: &'a Config, agent: &'a str) -> &'a str {
    let own = config.agents.get(agent);
    own.and_then(|own| own.command.as_deref().or(own.extends.as_deref())).unwrap_or(agent)
}

/// The agent from the settings, or else the first that is installed.
pub(crate) fn default_agent(config: &Config, env: &Env) -> Option<String> {
    let installed =
        |name: &&str| agents::find_program(program_of(config, name), env, Path::new("/")).is_ok();
    let first = || config.agent_names().into_iter().find(installed).map(String::from);
    config.default_agent.clone().or_else(first)
}

pub(super) fn directory(asked: Option<&Path>) -> Result<PathBuf> {
    let here =
        || std::env::current_dir().map_err(|error| eyre!("the current directory is gone: {error}"));
    let dir = asked.map_or_else(here, |dir| Ok(dir.into()))?;
    agents::check_directory(&dir).map_err(Report::msg)?;
    let dir = dir.canonicalize()?;
    dir.to_str().ok_or_else(|| eyre!("the name of {} is not UTF-8", dir.display()))?;
    Ok(dir)
}

fn bare_job(kind: Kind, agent: &str, argv: Vec<String>, cwd: PathBuf, caller: &Caller) -> NewJob {
    NewJob {
        name: None,
        topic: None,
        spec: Spec {
            umask: caller.umask,
            limits: Some(caller.limits),
            seed: sys::random(),
            ..Spec::new(kind, agent, argv, cwd)
        },
        env: caller.env.clone(),
        conversation: None,
        fork_of: None,
        wants_worktree: false,
        base: None,
        fixes: 0,
        size: sys::terminal_size().map(|(cols, rows)| Size::new(cols, rows)),
        prompt: None,
        raw: false,
    }
}

fn agent_job(
    config: &Config,
    agent: &str,
    flags: &[String],
    cwd: PathBuf,
    caller: &Caller,
) -> Result<NewJob> {
    config.check_name(agent).map_err(Report::msg)?;
    let home = std::env::home_dir();
    let AgentConfig { extends, args, env, resume, .. } =
        config.agents.get(agent).cloned().unwrap_or_default().expanded(home.as_deref());
    let adapter = agents::named(extends.as_deref().unwrap_or(agent));
    let kind = adapter.map_or(Kind::Custom, |adapter| Kind::BuiltIn(adapter.info().name.into()));
    let program = crate::config::untilde(program_of(config, agent), home.as_deref());
    let argv = [&[program.to_string_lossy().into()], &args[..], flags].concat();
    let mut job = bare_job(kind, agent, argv, cwd, caller);
    job.spec.dispatch_flags = flags.len();
    job.env.extend(env);
    job.spec.resume = resume.map(|resume| [&resume, flags].concat());
    if let Some(adapter) = adapter {
        let reserved = |flag: &&String| adapter.info().reserves(flag);
        if let Some(flag) = flags.iter().find(reserved) {
            bail!(
                "roost chooses the conversation, so `{flag}` cannot be passed; see `roost run --resume`"
            );
        }
        let argv = job.spec.argv.clone();
        let cwd = job.spec.cwd.clone();
        let env = job.env.clone();
        job.spec.data_dir = Some(adapter.data_dir(&agents::WorkerCommand { argv, cwd, env }));
    }
    Ok(job)
}

/// What a job of that agent would be, with no flags and in this directory.
pub(super) fn agent_spec(config: &Config, agent: &str, caller: &Caller) -> Result<Spec> {
    Ok(agent_job(config, agent, &[], directory(None).unwrap_or("/".into()), caller)?.spec)
}

/// The commands that an agent would take after a `/` in that directory.
pub(crate) fn agent_commands(
    config: &Config,
    agent: &str,
    cwd: PathBuf,
    caller: &Caller,
) -> Vec<AgentCommand> {
    let Ok(NewJob { spec, env, .. }) = agent_job(config, agent, &[], cwd, caller) else {
        return Vec::new();
    };
    let command = agents::WorkerCommand { argv: spec.argv, cwd: spec.cwd, env };
    let mut commands =
        agents::adapter(&spec.kind).map_or(Vec::new(), |adapter| adapter.commands(&command));
    commands.sort_by(|a, b| a.name.cmp(&b.name));
    commands.dedup_by(|a, b| a.name == b.name);
    commands
}

impl Client {
    /// Checks a plan, and returns once its job is stored and has its worktree.
    pub(crate) fn dispatch(&mut self, plan: Plan, config: &Config, caller: &Caller) -> Result<Row> {
        let job = self.new_job(plan, config, caller)?;
        self.submit(job)
    }

    pub(crate) fn submit(&mut self, job: NewJob) -> Result<Row> {
        Ok(self.done(&Request::Dispatch(RequestKey::random(), Box::new(job)))?.row)
    }

    pub(super) fn new_job(
        &mut self,
        plan: Plan,
        config: &Config,
        caller: &Caller,
    ) -> Result<NewJob> {
        check_text(plan.prompt.as_deref().unwrap_or_default()).map_err(Report::msg)?;
        if plan.prompt.as_ref().is_some_and(|prompt| prompt.trim().is_empty()) {
            bail!("the prompt is empty");
        }
        let name = plan.name.as_deref().map(check_name).transpose().map_err(Report::msg)?;
        let cwd = directory(plan.cwd.as_deref())?;
        let mut job = match &plan.task {
            Task::Command(argv) => {
                let program = argv.first().ok_or_eyre("there is no command to run")?;
                let program = program.rsplit('/').next().unwrap_or(program);
                let line = [&[program.to_owned()], &argv[1..]].concat().join(" ");
                let topic = plan.topic.clone().or_else(|| Some(Topic::of_command(&line)));
                NewJob {
                    name,
                    topic,
                    ..bare_job(Kind::Command, "command", argv.clone(), cwd, caller)
                }
            }
            Task::Agent { agent, model, flags, start } => {
                let source = self.source(start, agent.as_deref(), config, caller)?;
                let agent = source.as_ref().map_or(agent, |source| &source.agent);
                let agent = agent.clone().or_else(|| default_agent(config, &caller.env));
                let mut job =
                    agent_job(config, &agent.ok_or_eyre(no_agent())?, flags, cwd, caller)?;
                let takes_model = job.spec.argv.iter().any(|word| word.contains("{model}"));
                if job.spec.kind == Kind::Custom && model.is_some() && !takes_model {
                    bail!(
                        "{} has no {{model}} in its `args`, so no model can be chosen",
                        job.spec.agent
                    );
                }
                job.name = name;
                job.spec.model = model.clone();
                job.prompt = plan.prompt.as_deref().map(Into::into);
                match (start, source) {
                    (Start::Fork(_), Some(source)) => {
                        fork_conversation(&mut job, source, plan.cwd.is_some())?
                    }
                    (_, Some(source)) => resume_conversation(&mut job, source, plan.cwd.is_some())?,
                    (_, None) => {}
                }
                job
            }
        };
        agents::find_program(&job.spec.argv[0], &job.env, &job.spec.cwd).map_err(Report::msg)?;
        job.raw = plan.raw;
        job.spec.keep = plan.keep;
        job.base = plan.base;
        job.fixes = plan.fixes;
        job.env.extend(plan.variables);

        // The setting is for new work by agents, and only where there is a repository.
        let fresh = job.spec.kind != Kind::Command && job.conversation.is_none();
        let in_repository = || worktree::project_of(&job.spec.cwd).join(".git").exists();
        job.wants_worktree =
            plan.worktree.unwrap_or_else(|| config.worktree && fresh && in_repository());
        Ok(job)
    }

    /// Claude Code's background chats that have no row yet.
    pub(crate) fn unfollowed_chats(
        &mut self,
        config: &Config,
        caller: &Caller,
    ) -> Result<Vec<chats::Listed>> {
        let mut chats = list_chats(config, caller)?;
        let rows = self.list("")?;
        let known: HashSet<_> = rows.iter().filter_map(|row| row.session_id.as_ref()).collect();
        chats.retain(|chat| chat.is_background() && !known.contains(&chat.session_id));
        Ok(chats)
    }

    /// Adds a row for a chat of Claude Code's own daemon.
    pub(crate) fn follow(
        &mut self,
        chat: &chats::Listed,
        config: &Config,
        caller: &Caller,
    ) -> Result<Row> {
        let mut job = chat_owner_job(config, chat.cwd.clone(), caller)?;
        job.spec.kind = Kind::Followed;
        job.spec.chat = chat.id.clone();
        chats::check(&job.spec, chat).map_err(Report::msg)?;
        job.topic = chat
            .name
            .as_deref()
            .and_then(Topic::of_prompt)
            .or(chat.id.as_deref().map(Topic::of_command));
        let id = chat.session_id.clone();
        job.conversation = Some(ExistingConversation { id, start: Cursor::default() });
        self.submit(job)
    }
}

/// A job of the agent that owns the chats.
fn chat_owner_job(config: &Config, cwd: PathBuf, caller: &Caller) -> Result<NewJob> {
    let mut job = agent_job(config, chats::OWNER.info().name, &[], cwd, caller)?;
    chats::drop_flags(&mut job.spec);
    Ok(job)
}

/// Every chat that Claude Code lists.
pub(crate) fn list_chats(config: &Config, caller: &Caller) -> Result<Vec<chats::Listed>> {
    let NewJob { spec, env, .. } = chat_owner_job(config, directory(None)?, caller)?;
    let cli = chats::ChatCli { argv: &spec.argv, env: &env, cwd: &spec.cwd };
    sys::block_on(cli.list())?.map_err(Report::msg)
}
