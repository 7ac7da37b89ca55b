//! `diff`.

use std::io::{IsTerminal, Write};

use clap::Args;
use color_eyre::eyre::{Result, WrapErr};
use crossterm::style::Stylize;

use super::{CliContext, JobArg, wants_colour};
use crate::job::text;
use crate::worktree::DiffLine;

#[derive(Args)]
pub(super) struct DiffArgs {
    #[command(flatten)]
    job: JobArg,
    /// Colour it even when stdout is not a terminal
    #[arg(long)]
    color: bool,
}

impl DiffArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        let row = context.client.find(&self.job.job)?;
        let patch = context.client.diff(row.id).wrap_err(row.name)?;
        let colour = self.color || wants_colour();
        if !colour && !std::io::stdout().is_terminal() {
            return Ok(context.out.write_all(&patch)?);
        }
        for (kind, line) in DiffLine::classify(&String::from_utf8_lossy(&patch)) {
            let line = text::plain(line);
            let line = match kind {
                DiffLine::Header if colour => line.bold(),
                DiffLine::Hunk if colour => line.dark_cyan(),
                DiffLine::Added if colour => line.dark_green(),
                DiffLine::Removed if colour => line.dark_red(),
                _ => line.stylize(),
            };
            writeln!(context.out, "{line}")?;
        }
        Ok(())
    }
}
