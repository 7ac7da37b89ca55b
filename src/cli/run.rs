//! `run` and `exec`.

use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueHint};
use clap_complete::ArgValueCandidates;
use color_eyre::eyre::Result;

use super::completions::job_names;
use super::{CliContext, text_argument};
use crate::client::console::learn_terminal;
use crate::client::dispatch::{Caller, Plan, Start, Task};
use crate::config::{self, Config};
use crate::job::Keep;

/// An agent that has not mended a check in this many tries is only spending tokens.
const MAX_FIXES: i64 = 100;

/// Each of these asks for a worktree.
const WORKTREE_FLAGS: [&str; 3] = ["worktree", "base", "fix"];

#[derive(Args)]
struct CommonArgs {
    /// The job's name [default: its first words]
    #[arg(long)]
    name: Option<String>,
    /// The directory to run in [default: this one]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    cwd: Option<PathBuf>,
    /// Give the job its own git worktree and branch, from the current HEAD
    #[arg(long)]
    worktree: bool,
    /// The same, from this branch, which its work then lands on
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
}

fn agent_help() -> String {
    let names = crate::agents::names().collect::<Vec<_>>().join(", ");
    format!(
        "{names}, or one from the settings. With several, as in a,b, each gets a job in a worktree [default: default_agent, or the first installed]"
    )
}

#[derive(Args)]
pub(super) struct RunArgs {
    #[arg(long, help = agent_help())]
    agent: Option<String>,
    /// The model, as the agent names it
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    common: CommonArgs,
    /// Work in the directory itself, whatever the settings say
    #[arg(long, conflicts_with_all = WORKTREE_FLAGS)]
    no_worktree: bool,
    /// In a worktree, send a failed check back to the agent up to this many times
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=MAX_FIXES))]
    fix: Option<u32>,
    /// Make an earlier conversation a job: its id, or the start of it
    #[arg(long, value_name = "ID", conflicts_with_all = WORKTREE_FLAGS)]
    resume: Option<String>,
    /// Begin with a copy of this job's conversation, or of the one with this id
    #[arg(long, value_name = "JOB", conflicts_with = "resume")]
    fork: Option<String>,
    /// How long it may idle before it is reaped, such as 30m, 8h or never
    #[arg(long, value_name = "DURATION", value_parser = keep)]
    keep: Option<Keep>,
    /// Type the prompt as it is, so that it can be one of the agent's own commands
    #[arg(long)]
    raw: bool,
    /// The task, or - to read it from stdin
    prompt: Option<String>,
    /// Passed to the agent, and at each wake unless they only set up the first start
    #[arg(last = true, value_name = "AGENT FLAGS")]
    flags: Vec<String>,
}

#[derive(Args)]
pub(super) struct ExecArgs {
    #[command(flatten)]
    common: CommonArgs,
    /// Run in that job's directory, with its ROOST_PORT and ROOST_PROJECT
    #[arg(long = "in", value_name = "JOB", conflicts_with_all = ["cwd", "worktree", "base"],
          add = ArgValueCandidates::new(job_names))]
    inside: Option<String>,
    /// The program and its arguments; no shell is involved
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<String>,
}

fn keep(duration: &str) -> Result<Keep, String> {
    let units = [('s', 1.0 / 60.0), ('m', 1.0), ('h', 60.0), ('d', 1440.0)];
    let in_unit = |(unit, minutes): (char, f64)| {
        Some(duration.strip_suffix(unit)?.parse::<f64>().ok()? * minutes)
    };
    let minutes =
        units.into_iter().find_map(in_unit).or(matches!(duration, "never" | "0").then_some(0.0));
    let limit = config::idle_limit(minutes.ok_or("write it like 90s, 30m, 8h, 2d or never")?)?;
    Ok(limit.map_or(Keep::Forever, |limit| Keep::Millis(limit.as_millis() as u64)))
}

impl CommonArgs {
    fn plan(self, task: Task) -> Plan {
        let Self { name, cwd, worktree, base } = self;
        let worktree = (worktree || base.is_some()).then_some(true);
        Plan { name, cwd, worktree, base, ..Plan::of(task) }
    }
}

fn dispatch(plan: Plan, config: &Config, context: &mut CliContext) -> Result<()> {
    for job in context.client.new_jobs(plan, config, &Caller::current())? {
        writeln!(context.out, "{}", context.client.submit(job)?.id)?;
        context.out.flush()?;
    }
    Ok(())
}

impl RunArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        let Self { agent, model, common, no_worktree, fix, resume, fork, keep, raw, prompt, flags } =
            self;
        let start = resume.map(Start::Resume).or(fork.map(Start::Fork)).unwrap_or(Start::New);
        let plan = common.plan(Task::Agent { agent, model, flags, start });
        let worktree = plan.worktree.or(fix.map(|_| true)).or(no_worktree.then_some(false));
        let plan = Plan { fixes: fix.unwrap_or(0), ..plan };
        let plan =
            Plan { prompt: prompt.map(text_argument).transpose()?, raw, keep, worktree, ..plan };
        learn_terminal(&context.client.paths);
        dispatch(plan, &context.config()?, context)
    }
}

impl ExecArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        let mut plan = self.common.plan(Task::Command(self.command));
        if let Some(job) = self.inside {
            plan = plan.inside(&context.client.find(&job)?);
        }
        dispatch(plan, &Config::default(), context)
    }
}
