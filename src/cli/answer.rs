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
    /// yes (for this once), no, or an option's number
    #[arg(value_parser = choice)]
    choice: Choice,
    /// Answer only the dialog with this `dialog.id` of the JSON [default: the one open now]
    #[arg(long, value_name = "ID")]
    dialog: Option<String>,
}

fn choice(word: &str) -> Result<Choice, &'static str> {
    match word.to_lowercase().as_str() {
        "yes" | "y" => Ok(Choice::Yes),
        "no" | "n" => Ok(Choice::No),
        number => number.parse().map(Choice::Number).map_err(|_| "it must be yes, no or a number"),
    }
}

impl AnswerArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        let mut row = super::manage::find_strictly(&self.job.job, &mut context.client)?;
        let asks_trust = row.dialog.as_ref().is_some_and(|open| open.kind == DialogKind::Trust);
        // A script that says yes to every dialog has not seen the commands.
        if let Some(tree) =
            row.worktree.as_ref().filter(|_| asks_trust && self.choice != Choice::No)
        {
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
        let action = JobAction::Answer {
            dialog: self.dialog.unwrap_or(open.id.clone()),
            choice: self.choice,
        };
        let picked = context.client.act(&row.id.to_string(), action)?.remark;
        remark(&format!("{} · {picked}", open.question));
        Ok(())
    }
}
