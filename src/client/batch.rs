//! One task for several agents, each in a worktree of its own.

use color_eyre::eyre::{Result, bail};

use super::Client;
use super::dispatch::{Caller, Plan, Start, Task};
use crate::config::Config;
use crate::protocol::client::NewJob;
use crate::sys;

/// More results than anyone compares.
const MAX_AGENTS: usize = 8;

impl Client {
    /// The jobs for a plan whose agent may be a list such as `a,b`. All are checked before any
    /// starts.
    pub(crate) fn new_jobs(
        &mut self,
        plan: Plan,
        config: &Config,
        caller: &Caller,
    ) -> Result<Vec<NewJob>> {
        let (list, has_options, is_resumed) = match &plan.task {
            Task::Agent { agent: Some(list), model, flags, start } if list.contains(',') => {
                (list, model.is_some() || !flags.is_empty(), matches!(start, Start::Resume(_)))
            }
            _ => return Ok(vec![self.new_job(plan, config, caller)?]),
        };
        let agents: Vec<_> = list.split(',').map(str::trim).collect();
        if agents.contains(&"") {
            bail!("`{list}` has an empty name; separate the agents with single commas");
        }
        if agents.len() > MAX_AGENTS {
            bail!("one task can go to at most {MAX_AGENTS} agents");
        }
        if plan.worktree == Some(false) || is_resumed {
            bail!("each of several agents begins a new conversation in a worktree of its own");
        }
        if has_options && agents.iter().any(|agent| *agent != agents[0]) {
            bail!(
                "a model or flags are for one agent; give each its own under [agents] in the settings"
            );
        }
        let batch = format!("{:08x}", sys::random() as u32);
        let jobs = agents.into_iter().map(|name| {
            let mut plan = Plan { worktree: Some(true), ..plan.clone() };
            if let Task::Agent { agent, .. } = &mut plan.task {
                *agent = Some(name.into());
            }
            let mut job = self.new_job(plan, config, caller)?;
            job.spec.batch = Some(batch.clone());
            Ok(job)
        });
        jobs.collect()
    }
}
