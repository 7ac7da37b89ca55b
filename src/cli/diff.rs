//! `diff`.

use std::io::{self, IsTerminal, Write};
use std::process::Stdio;

use clap::Args;
use color_eyre::eyre::{Result, WrapErr};
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{SignalKind, signal};

use super::{CliContext, JobArg, remark, wants_colour};
use crate::job::{current_env, text};
use crate::sys;
use crate::worktree::{self, DiffLine};

/// What a shell exits with when it cannot find a program.
const NOT_FOUND: i32 = 127;

#[derive(Args)]
pub(super) struct DiffArgs {
    #[command(flatten)]
    job: JobArg,
    /// Colour it even when stdout is not a terminal
    #[arg(long)]
    color: bool,
    /// Print it straight to the terminal, and not through git's pager
    #[arg(long)]
    no_pager: bool,
}

impl DiffArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        let row = context.client.find(&self.job.job)?;
        let patch = context.client.diff(row.id).wrap_err(row.name.clone())?;
        if row.worktree.is_none() {
            remark(&format!(
                "{} has no worktree; these uncommitted changes may not all be its own",
                row.name
            ));
        }
        let (colour, is_terminal) = (self.color || wants_colour(), io::stdout().is_terminal());
        if !colour && !is_terminal {
            return Ok(context.out.write_all(&patch)?);
        }
        let shown = for_terminal(&String::from_utf8_lossy(&patch), colour);
        // The settings are those of the user's own checkout, which the agent has not chosen.
        let checkout = row.worktree.as_ref().map_or(&row.cwd, |tree| &tree.repository);
        if is_terminal
            && !self.no_pager
            && !shown.is_empty()
            && let Some(pager) = worktree::pager(checkout, &current_env())
            && sys::block_on(page(&pager, &shown))?.wrap_err("cannot run the pager")?
        {
            return Ok(());
        }
        Ok(context.out.write_all(shown.as_bytes())?)
    }
}

/// The patch as harmless text. The colours are git's own, by which pagers such as delta go.
fn for_terminal(patch: &str, colour: bool) -> String {
    let lines = DiffLine::classify(patch).map(|(kind, line)| {
        let line = text::plain(line);
        let code = match kind {
            DiffLine::Header if colour => 1,
            DiffLine::Hunk if colour => 36,
            DiffLine::Added if colour => 32,
            DiffLine::Removed if colour => 31,
            _ => return line + "\n",
        };
        format!("\x1b[{code}m{line}\x1b[m\n")
    });
    lines.collect()
}

/// Runs the pager as git does, and says whether it is installed.
async fn page(pager: &str, text: &str) -> io::Result<bool> {
    // Ctrl+C is the pager's, and must not give the shell its terminal back under it.
    let _interrupts = signal(SignalKind::interrupt())?;
    let defaults = [("LESS", "FRX"), ("LV", "-c")];
    let mut child = tokio::process::Command::new("/bin/sh")
        .args(["-c", &format!("trap : INT; {pager}")])
        .envs(defaults.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()))
        .stdin(Stdio::piped())
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // The user may quit before the end.
        let _ = stdin.write_all(text.as_bytes()).await;
    }
    Ok(child.wait().await?.code() != Some(NOT_FOUND))
}
