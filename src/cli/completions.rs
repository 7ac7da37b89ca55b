//! `completions`, and the arguments that complete to job names.

use std::collections::HashMap;

use clap::{Args, CommandFactory};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};
use color_eyre::eyre::{OptionExt, Result};

use super::{Cli, CliContext};
use crate::client::Client;
use crate::config::Paths;

/// Set by the shell's script when it calls back for candidates.
const VARIABLE: &str = "ROOST_COMPLETE";

#[derive(Args)]
pub(super) struct JobArg {
    /// An id, a unique prefix of one, or a name
    #[arg(add = ArgValueCandidates::new(job_names))]
    pub(super) job: String,
}

#[derive(Args)]
pub(super) struct JobsArg {
    /// Ids, unique prefixes of them, or names
    #[arg(required = true, value_name = "JOB", add = ArgValueCandidates::new(job_names))]
    pub(super) jobs: Vec<String>,
}

#[derive(Args)]
pub(super) struct CompletionsArgs {
    /// The shell
    #[arg(value_parser = ["bash", "zsh", "fish", "elvish", "powershell"])]
    shell: String,
}

/// Each job's name, or its id where the name is shared or would need quoting.
pub(super) fn job_names() -> Vec<CompletionCandidate> {
    let rows = Paths::from_env().and_then(|paths| Client::new(paths).list(""));
    let rows = rows.unwrap_or_default();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    for row in &rows {
        *uses.entry(&row.name).or_default() += 1;
    }
    let candidates = rows.iter().map(|row| {
        let bare = row.name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
            && !row.name.starts_with('-');
        let word =
            if bare && uses[&*row.name] == 1 { row.name.clone() } else { row.id.to_string() };
        CompletionCandidate::new(word)
            .help(Some(format!("{} · {}", row.name, row.state.label()).into()))
    });
    candidates.collect()
}

/// Prints candidates and exits, if a shell has called for them.
pub(super) fn answer_if_asked() {
    CompleteEnv::with_factory(Cli::command).var(VARIABLE).complete();
}

impl CompletionsArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        let shells = Shells::builtins();
        let shell = shells.completer(&self.shell).ok_or_eyre("that shell is not supported")?;
        Ok(shell.write_registration(VARIABLE, "roost", "roost", "roost", &mut context.out)?)
    }
}
