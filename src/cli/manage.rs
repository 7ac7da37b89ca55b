//! The commands that only change jobs: `stop`, `rm`, `pin`, `archive`, `rename`, `respawn` and kin.

use std::process::ExitCode;

use clap::{ArgGroup, Args};
use clap_complete::ArgValueCandidates;
use color_eyre::eyre::{Result, bail};

use super::{Context, Job, completions, remark};
use crate::job::{Row, State};
use crate::lifecycle::Action;

#[derive(Args)]
pub struct Rename {
    #[command(flatten)]
    job: Job,
    /// The new name
    name: String,
}

#[derive(Args)]
#[command(group(ArgGroup::new("which").required(true)))]
pub struct Respawn {
    /// An id, a unique prefix of one, or a name
    #[arg(group = "which", add = ArgValueCandidates::new(completions::job_names))]
    job: Option<String>,
    /// Every live agent job, as after an upgrade; commands are left alone
    #[arg(long, group = "which")]
    all: bool,
}

/// Does one thing to each job. Nothing is done unless every one of them can be told.
pub(super) fn each(jobs: &[String], action: &Action, context: &mut Context) -> Result<ExitCode> {
    let mut ids = jobs.to_vec();
    if jobs.len() > 1 {
        ids = jobs
            .iter()
            .map(|job| Ok(context.client.find(job)?.id.to_string()))
            .collect::<Result<_>>()?;
        ids.sort();
        ids.dedup();
    }
    Ok(super::each(ids, |id| {
        let (row, said) = context.client.act(&id, action.clone())?;
        remark(&if said.is_empty() { said } else { format!("{}: {said}", row.name) });
        Ok(())
    }))
}

impl Rename {
    pub(super) fn run(self, context: &mut Context) -> Result<()> {
        context.client.act(&self.job.job, Action::Rename(self.name)).map(drop)
    }
}

impl Respawn {
    pub(super) fn run(self, context: &mut Context) -> Result<ExitCode> {
        let is_live_agent = |row: &&Row| row.host_pid.is_some() && row.resumable && !row.followed;
        let jobs = match self.job {
            Some(job) => vec![job],
            None => {
                let rows = context.client.list("")?;
                rows.iter().filter(is_live_agent).map(|row| row.id.to_string()).collect()
            }
        };
        Ok(super::each(jobs, |job| {
            let (row, _) = context.client.act(&job, Action::Respawn)?;
            if row.state == State::Failed && row.host_pid.is_none() {
                bail!("{} did not start: {}", row.name, row.summary);
            }
            remark(&format!("{} is started again", row.name));
            Ok(())
        }))
    }
}
