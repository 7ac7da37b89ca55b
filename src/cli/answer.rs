//! `answer`.

use clap::Args;
use color_eyre::eyre::{Result, bail};

use super::{CliContext, JobArg, remark};
use crate::job::{Ability, Choice, DialogKind, WorkerPresence};
use crate::lifecycle::JobAction;

#[derive(Args)]
pub(super) struct AnswerArgs {
    #[command(flatten)]
    job: JobArg,
    /// yes (for this once), no, an option's number, or several such as 1,3
    #[arg(required_unless_present = "text")]
    choice: Option<Choice>,
    /// Your own words, for the option that asks for them
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    /// Answer only the dialog with this `dialog.id` of the JSON [default: the one open now]
    #[arg(long, value_name = "ID")]
    dialog: Option<String>,
}

impl AnswerArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        let choice = match (self.choice, self.text) {
            (Some(choice), None) => choice,
            (Some(Choice::Numbers(numbers)), Some(text)) => Choice::Text { numbers, text },
            (None, text) => Choice::Text { numbers: Vec::new(), text: text.unwrap_or_default() },
            (Some(_), Some(_)) => bail!("--text goes alone, or with the numbers of options"),
        };
        let mut row = super::manage::find_strictly(&self.job.job, &mut context.client)?;
        let asks_trust = row.dialog.as_ref().is_some_and(|open| open.kind == DialogKind::Trust);
        // A script that says yes to every dialog has not seen the commands.
        if let Some(tree) = row.worktree.as_ref().filter(|_| asks_trust && choice != Choice::No) {
            bail!(
                "`roost trust {}` shows those commands, and accepts them",
                tree.project.display()
            );
        }
        if row.followed && row.can(Ability::Answer) && row.worker == WorkerPresence::None {
            // A followed chat's options can be read only once roost is attached to the chat.
            row = context.client.act(&row.id.to_string(), JobAction::Respawn)?.row;
        }
        let Some(open) = row.dialog else {
            bail!("{} has no dialog open; `roost reply` sends it text", row.name);
        };
        let action = JobAction::Answer { dialog: self.dialog.unwrap_or(open.id.clone()), choice };
        let picked = context.client.act(&row.id.to_string(), action)?.remark;
        remark(&format!("{} · {picked}", open.question));
        Ok(())
    }
}
