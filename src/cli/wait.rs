//! `wait`. The commit that stores a reply also clears its job's `settled`, so a `wait` that
//! follows a `reply` never returns before that reply is answered.

use std::collections::HashMap;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use color_eyre::eyre::{Result, bail};

use super::{CliContext, JobsArg, remark};
use crate::client::ClientError;
use crate::job::{JobId, Row, RowState, StepState};
use crate::protocol::client::Response;

/// As `timeout(1)` has it.
const TIMED_OUT: u8 = 124;

/// However short the timeout, the supervisor gets this long to say how the jobs stand.
const FIRST_ANSWER: Duration = Duration::from_secs(2);

/// Ten years.
const MAX_SECONDS: f64 = 315_360_000.0;

#[derive(Args)]
pub(super) struct WaitArgs {
    #[command(flatten)]
    jobs: JobsArg,
    /// Return at the first job that is ready, and print its id before its state
    #[arg(long)]
    any: bool,
    /// Give up after this long, with status 124
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("it must be a number of seconds")
}

impl WaitArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<ExitCode> {
        let deadline = self.timeout.map(|timeout| Instant::now() + timeout);
        context.client.deadline = deadline.map(|at| at.max(Instant::now() + FIRST_ANSWER));
        match self.wait(deadline, context) {
            Err(error) if error.downcast_ref() == Some(&ClientError::TimedOut) => {
                remark("roost: timed out");
                Ok(TIMED_OUT.into())
            }
            outcome => outcome,
        }
    }

    fn wait(&self, deadline: Option<Instant>, context: &mut CliContext) -> Result<ExitCode> {
        let ids = self.jobs.jobs.iter().map(|job| Ok(context.client.find(job)?.id));
        let ids: Vec<JobId> = ids.collect::<Result<_>>()?;
        let index =
            |rows: Vec<Row>| rows.into_iter().map(|row| (row.id, row)).collect::<HashMap<_, _>>();
        let mut rows = index(context.client.subscribe(Some(&ids))?);
        let ready = loop {
            if let Some(gone) = ids.iter().find(|id| !rows.contains_key(id)) {
                bail!("job {gone} has been removed");
            }
            let ready: Vec<_> = ids.iter().map(|id| &rows[id]).filter(|row| row.settled).collect();
            if ready.len() == ids.len() || self.any && !ready.is_empty() {
                break ready;
            }
            match context.client.next(deadline) {
                Ok(Response::Changed(row)) => {
                    rows.insert(row.id, Row::clone(&row));
                }
                Ok(Response::Removed(id)) => {
                    rows.remove(&id);
                }
                Ok(Response::Stopping) => bail!("the supervisor was stopped"),
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    bail!(ClientError::TimedOut)
                }
                Err(_) => rows = index(context.client.subscribe(Some(&ids))?),
            }
        };
        let ready = &ready[..if self.any { 1 } else { ready.len() }];
        for row in ready {
            let id = if self.any || ids.len() > 1 { format!("{} ", row.id) } else { String::new() };
            writeln!(context.out, "{id}{}", row.state.name())?;
        }
        let problem = ready.iter().find_map(|row| Some((&row.name, row.problem.as_ref()?)));
        if let Some((name, problem)) = problem {
            remark(&format!("roost: {name}: {problem}"));
        }
        for row in ready {
            let failed = row.worktree.as_ref().filter(|tree| tree.check == Some(StepState::Failed));
            if let Some(note) = failed.and_then(|tree| tree.note.as_ref()) {
                remark(&format!("{}: {note}", row.name));
            }
        }
        let failed = ready.iter().any(|row| row.state == RowState::Failed);
        Ok(u8::from(failed || problem.is_some()).into())
    }
}
