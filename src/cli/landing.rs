//! `path`, `trust`, `check`, `update` and `land`.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueHint};
use color_eyre::eyre::{Report, Result, WrapErr, bail, eyre};

use super::{CliContext, JobArg, JobsArg, manage, print_error, remark, text_argument};
use crate::client::{Client, ClientError, unexpected};
use crate::config::{Commands, PROJECT_FILE, ProjectFile};
use crate::job::{JobId, MergeKind, MergeOrder, Row, StepState, Worktree, text};
use crate::lifecycle::JobAction;
use crate::protocol::client::{Request, Response};
use crate::worktree;

#[derive(Args)]
pub(super) struct TrustArgs {
    /// A directory of your checkout [default: this one]
    #[arg(value_hint = ValueHint::DirPath)]
    dir: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct LandArgs {
    #[command(flatten)]
    jobs: JobsArg,
    /// Land each job as one commit
    #[arg(long)]
    squash: bool,
    /// For the commit of what is uncommitted, and for a squash; - reads stdin [default: from the prompt]
    #[arg(short, long)]
    message: Option<String>,
}

pub(super) fn path(args: &JobArg, context: &mut CliContext) -> Result<()> {
    let row = context.client.find(&args.job)?;
    Ok(writeln!(context.out, "{}", row.cwd.display())?)
}

/// Stops an agent from doing by accident what is the user's to decide. A command's job may.
fn refuse_agent(command: &str, client: &mut Client) -> Result<()> {
    let own = std::env::var(crate::host::JOB_VARIABLE).ok().and_then(|job| client.find(&job).ok());
    if own.is_some_and(|row| row.agent != "command") {
        bail!("`roost {command}` is for the user to run, and not for an agent; ask them");
    }
    Ok(())
}

impl TrustArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        refuse_agent("trust", &mut context.client)?;
        let dir = self.dir.unwrap_or_else(|| ".".into());
        let dir = dir.canonicalize().wrap_err_with(|| dir.display().to_string())?;
        if dir.starts_with(worktree::resolved(&context.client.paths.worktrees())) {
            bail!("a job's own {PROJECT_FILE} is never run; use `roost trust` in your checkout");
        }
        let checkout = worktree::project_of(&dir);
        let file = ProjectFile::load(checkout).map_err(Report::msg)?;
        let file = file.ok_or_else(|| eyre!("{} has no {PROJECT_FILE}", checkout.display()))?;
        if file.commands == Commands::default() {
            bail!("{} has no `setup`, `check` or `teardown`", file.path.display());
        }
        for line in file.describe() {
            writeln!(context.out, "{line}")?;
        }
        context.out.flush()?;
        context
            .client
            .request(&Request::Trust { checkout: checkout.into(), digest: file.digest })?;
        remark(&format!("{} is accepted, until its text changes", file.path.display()));
        Ok(())
    }
}

/// The worktrees of some jobs as they change, through any restart of the supervisor.
struct Watch {
    client: Client,
    jobs: Vec<JobId>,
    rows: HashMap<JobId, Row>,
}

impl Watch {
    fn new(client: &Client, jobs: Vec<JobId>) -> Result<Self> {
        let client = Client::new(client.paths.clone());
        let mut watch = Self { client, jobs, rows: HashMap::new() };
        watch.subscribe()?;
        Ok(watch)
    }

    fn subscribe(&mut self) -> Result<()> {
        let rows = self.client.subscribe(Some(&self.jobs))?;
        self.rows = rows.into_iter().map(|row| (row.id, row)).collect();
        Ok(())
    }

    fn get(&self, job: JobId) -> Result<(&Row, &Worktree)> {
        let row = self.rows.get(&job).ok_or(ClientError::Removed(job))?;
        Ok((row, row.worktree.as_ref().ok_or_else(unexpected)?))
    }

    fn await_change(&mut self) -> Result<()> {
        match self.client.next(None) {
            Ok(Response::Changed(row)) => drop(self.rows.insert(row.id, Row::clone(&row))),
            Ok(Response::Removed(id)) => drop(self.rows.remove(&id)),
            Ok(Response::Stopping) => bail!("the supervisor was stopped"),
            Ok(_) => {}
            Err(_) => self.subscribe()?,
        }
        Ok(())
    }
}

pub(super) fn check(args: &JobArg, context: &mut CliContext) -> Result<ExitCode> {
    let CliContext { client, out } = context;
    let Row { id, name, .. } = client.find(&args.job)?;
    client.act(&id.to_string(), JobAction::Check).wrap_err(name.clone())?;
    let (mut watch, mut printed) = (Watch::new(client, vec![id])?, 0);
    loop {
        let (row, tree) = watch.get(id)?;
        let is_over = tree.check != Some(StepState::Running);
        // Until it has begun, the output is that of the run before.
        if row.progress.is_some() || is_over && tree.check.is_some() {
            let (text, next) = client.command_output(id, printed, !is_over)?;
            // A reader that has seen enough must not turn a failure into a success.
            let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
            printed = next;
        }
        match (tree.check, &row.dialog) {
            (Some(StepState::Passed), _) => return Ok(ExitCode::SUCCESS),
            (Some(StepState::Failed), _) => {
                bail!("{name}: {}", tree.note.as_deref().unwrap_or("the check failed"))
            }
            (None, _) => bail!("{name}: the check was cancelled"),
            (Some(StepState::Running), Some(dialog)) => bail!("{name}: {}", dialog.question),
            (Some(StepState::Running), None) => watch.await_change()?,
        }
    }
}

impl LandArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<ExitCode> {
        refuse_agent("land", &mut context.client)?;
        let kind = if self.squash { MergeKind::Squash } else { MergeKind::Land };
        let message = self.message.map(text_argument).transpose()?;
        merge(&self.jobs, &MergeOrder { kind, message, tree: None }, &mut context.client)
    }
}

pub(super) fn update(jobs: &JobsArg, context: &mut CliContext) -> Result<ExitCode> {
    let order = MergeOrder { kind: MergeKind::Update, message: None, tree: None };
    merge(jobs, &order, &mut context.client)
}

/// Queues the jobs in the order given, and says what becomes of each.
fn merge(jobs: &JobsArg, order: &MergeOrder, client: &mut Client) -> Result<ExitCode> {
    let rows = jobs.jobs.iter().map(|job| manage::find_strictly(job, client));
    let (mut queued, mut code) = (Vec::new(), ExitCode::SUCCESS);
    let mut fail = |error: Report| {
        print_error(&error);
        code = ExitCode::FAILURE;
    };
    for row in rows.collect::<Result<Vec<_>>>()? {
        if queued.contains(&row.id) {
            continue;
        }
        match client.act(&row.id.to_string(), JobAction::Merge(order.clone())) {
            Ok(_) => queued.push(row.id),
            Err(error) => fail(error.wrap_err(row.name)),
        }
    }
    let mut watch = Watch::new(client, queued.clone())?;
    loop {
        queued.retain(|&job| {
            let (row, tree) = match watch.get(job) {
                Ok(found) => found,
                Err(error) => {
                    fail(error);
                    return false;
                }
            };
            let note = tree.note.as_deref().unwrap_or("its files have changed; `roost show` it");
            let said = format!("{}: {}", text::line(&row.name), note);
            match tree.step(order.kind) {
                Some(StepState::Running) => return true,
                Some(StepState::Passed) => remark(&said),
                Some(StepState::Failed) | None => fail(eyre!(said)),
            }
            false
        });
        if queued.is_empty() {
            return Ok(code);
        }
        watch.await_change()?;
    }
}
