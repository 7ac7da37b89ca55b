//! `reply`.

use clap::{ArgGroup, Args};
use color_eyre::eyre::Result;

use super::{CliContext, JobArg, remark, text_argument};
use crate::job::ReplyId;
use crate::lifecycle::JobAction;

#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true).args(["text", "resend", "withdraw"])))]
pub(super) struct ReplyArgs {
    #[command(flatten)]
    job: JobArg,
    /// First interrupt the turn, or decline the dialog
    #[arg(long, requires = "text")]
    now: bool,
    /// Type it as it is, so that it can be one of the agent's own commands
    #[arg(long, requires = "text")]
    raw: bool,
    /// Send the job's held, uncertain and refused replies
    #[arg(long)]
    resend: bool,
    /// Cancel the unsent reply of that number, as `show` lists it
    #[arg(long, value_name = "NUMBER")]
    withdraw: Option<u32>,
    /// The message, or - to read it from stdin
    text: Option<String>,
}

impl ReplyArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        let action = match (self.text, self.withdraw) {
            (Some(text), _) => {
                JobAction::Reply { text: text_argument(text)?.into(), raw: self.raw, now: self.now }
            }
            (None, Some(number)) => JobAction::Withdraw(ReplyId(number)),
            (None, None) => JobAction::Resend,
        };
        remark(&context.client.act(&self.job.job, action)?.remark);
        Ok(())
    }
}
