//! The commands that only change jobs: `stop`, `rm`, `pin`, `archive`, `rename`, `respawn` and kin.

use std::collections::BTreeSet;
use std::process::ExitCode;

use clap::{ArgGroup, Args};
use clap_complete::ArgValueCandidates;
use color_eyre::eyre::{Result, bail};

use super::{CliContext, JobArg, completions, remark};
use crate::client::{Client, Done};
use crate::job::{Ability, Row, RowState, WorkerPresence};
use crate::lifecycle::JobAction;

#[derive(Args)]
pub(super) struct RenameArgs {
    #[command(flatten)]
    job: JobArg,
    /// The new name
    name: String,
}

#[derive(Args)]
#[command(group(ArgGroup::new("which").required(true)))]
pub(super) struct RespawnArgs {
    /// An id, a unique prefix of one, or a name
    #[arg(group = "which", add = ArgValueCandidates::new(completions::job_names))]
    job: Option<String>,
    /// Every live agent job, as after an upgrade; commands are left alone
    #[arg(long, group = "which")]
    all: bool,
}

/// Finds a job for an action that cannot be taken back. A word such as `db` or `e2e` that is no
/// job's name may be the start of an id by chance, and is refused.
pub(super) fn find_strictly(wanted: &str, client: &mut Client) -> Result<Row> {
    const MIN_PREFIX: usize = 4;
    let row = client.find(wanted)?;
    let is_prefix = row.name != wanted && row.id.to_string() != wanted && row.id.has_prefix(wanted);
    if is_prefix && (wanted.len() < MIN_PREFIX || !wanted.contains(|c: char| c.is_ascii_digit())) {
        bail!(
            "no job is named `{wanted}`; if you mean {} ({}), give its whole id",
            row.id,
            row.name
        );
    }
    Ok(row)
}

pub(super) fn report(Done { row, remark: said }: Done) {
    remark(&if said.is_empty() { said } else { format!("{}: {said}", row.name) });
}

/// Does one thing to each job. Nothing is done unless every one of them is found.
pub(super) fn act_on_each(
    jobs: &[String],
    action: &JobAction,
    context: &mut CliContext,
) -> Result<ExitCode> {
    let client = &mut context.client;
    let mut find = |job: &String| match action {
        JobAction::Stop | JobAction::Interrupt => find_strictly(job, client),
        _ => client.find(job),
    };
    let ids: BTreeSet<_> = jobs.iter().map(|job| Ok(find(job)?.id)).collect::<Result<_>>()?;
    Ok(super::try_each(ids, |id| client.act(&id.to_string(), action.clone()).map(report)))
}

impl RenameArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        context.client.act(&self.job.job, JobAction::Rename(self.name))?;
        Ok(())
    }
}

impl RespawnArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<ExitCode> {
        let jobs = match self.job {
            Some(job) => vec![find_strictly(&job, &mut context.client)?.id.to_string()],
            None => {
                let rows = context.client.list("")?;
                rows.iter()
                    .filter(|row| row.can(Ability::Restart))
                    .map(|row| row.id.to_string())
                    .collect()
            }
        };
        Ok(super::try_each(jobs, |job| {
            let row = context.client.act(&job, JobAction::Respawn)?.row;
            if row.state == RowState::Failed && row.worker != WorkerPresence::Live {
                bail!("{} did not start: {}", row.name, row.summary);
            }
            remark(&format!("{} is started again", row.name));
            Ok(())
        }))
    }
}
