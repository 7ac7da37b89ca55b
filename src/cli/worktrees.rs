//! `worktrees`, and `rm`, which takes them too.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use clap::Args;
use clap_complete::ArgValueCandidates;
use color_eyre::eyre::Result;

use super::{CliContext, completions, manage, remark};
use crate::client::{Client, ClientError, unexpected};
use crate::config::tilde;
use crate::job::{JobId, text};
use crate::lifecycle::JobAction;
use crate::protocol::client::{Request, RequestKey, Response, WorktreeView};

#[derive(Args)]
pub(super) struct WorktreesArgs {
    /// Print one array
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub(super) struct RmArgs {
    /// Save all that a worktree holds under refs/roost/, and remove it even if that is work
    #[arg(long)]
    discard: bool,
    /// Jobs, or the names or paths of worktrees as `roost worktrees` lists them
    #[arg(required = true, value_name = "JOB|WORKTREE", add = ArgValueCandidates::new(completions::job_names))]
    jobs: Vec<String>,
}

fn list(client: &mut Client) -> Result<Vec<WorktreeView>> {
    match client.request(&Request::Worktrees)? {
        Response::Worktrees(all) => Ok(all),
        _ => Err(unexpected()),
    }
}

impl WorktreesArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        let all = list(&mut context.client)?;
        if self.json {
            return context.json(&all);
        }
        if all.is_empty() {
            remark("there is no worktree; `roost run --worktree` gives a job one");
        }
        let widths = all.iter().map(|tree| unicode_width::UnicodeWidthStr::width(&*tree.name));
        let width = widths.max().unwrap_or(0);
        let home = std::env::home_dir();
        for tree in all {
            let owner = tree.job.map_or("no job".into(), |job| job.to_string());
            let note =
                tree.note.map(|note| format!("  ({})", text::line(&note))).unwrap_or_default();
            let name = text::pad(&text::line(&tree.name), width);
            let path = tilde(&tree.path, home.as_deref());
            writeln!(context.out, "{name}  {owner:<8}  {path}{note}")?;
        }
        Ok(())
    }
}

/// What one of `rm`'s arguments stands for.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Removable {
    Job(JobId),
    Worktree(std::path::PathBuf),
}

fn target(wanted: &str, client: &mut Client) -> Result<Removable> {
    manage::find_strictly(wanted, client).map(|row| Removable::Job(row.id)).or_else(|no_job| {
        let path = Path::new(wanted).canonicalize().unwrap_or_else(|_| wanted.into());
        let mut all = list(client).unwrap_or_default();
        all.retain(|tree| tree.name == wanted || tree.branch == wanted || tree.path == path);
        match &all[..] {
            [tree] => Ok(Removable::Worktree(tree.path.clone())),
            _ => Err(no_job),
        }
    })
}

fn remove_job(id: JobId, discard: bool, client: &mut Client) -> Result<()> {
    let removed = if discard {
        client.done(&Request::Discard(RequestKey::random(), id))
    } else {
        client.act(&id.to_string(), JobAction::Remove)
    };
    match removed {
        // The supervisor that removed it ended before it could say so.
        Err(error) if error.downcast_ref() == Some(&ClientError::Removed(id)) => {
            remark(&format!("{error}; `roost worktrees` lists any worktree that stays"));
            Ok(())
        }
        removed => removed.map(manage::report),
    }
}

impl RmArgs {
    /// Nothing is done unless every argument names a job or a worktree.
    pub(super) fn run(self, context: &mut CliContext) -> Result<ExitCode> {
        let client = &mut context.client;
        let discard = self.discard;
        let mut targets: Vec<_> =
            self.jobs.iter().map(|wanted| target(wanted, client)).collect::<Result<_>>()?;
        targets.sort();
        targets.dedup();
        Ok(super::try_each(targets, |target| match target {
            Removable::Job(id) => remove_job(id, discard, client),
            Removable::Worktree(path) => {
                match client.request(&Request::RemoveWorktree { path, discard })? {
                    Response::Remark(said) => {
                        remark(&said);
                        Ok(())
                    }
                    _ => Err(unexpected()),
                }
            }
        }))
    }
}
