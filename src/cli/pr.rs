//! `pr`.

use std::io::Write;

use clap::Args;
use color_eyre::eyre::{Result, WrapErr};

use super::{CliContext, JobArg, manage, remark};
use crate::protocol::client::PullRequestAction;

#[derive(Args)]
pub(super) struct PrArgs {
    #[command(flatten)]
    job: JobArg,
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
    /// Push nothing, and send the agent the logs of the checks that have failed on it
    #[arg(long, conflicts_with = "draft")]
    send_log: bool,
}

impl PrArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        let row = manage::find_strictly(&self.job.job, &mut context.client)?;
        let action = match self.send_log {
            true => PullRequestAction::SendLog,
            false => PullRequestAction::Open { draft: self.draft },
        };
        let done = context.client.act_on_pull_request(row.id, action).wrap_err(row.name)?;
        remark(&done.remark);
        if let Some(request) = done.row.pr {
            writeln!(context.out, "{}", request.url)?;
        }
        Ok(())
    }
}
