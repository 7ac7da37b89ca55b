//! `wait`. A reply unsettles its job in the commit that stores it, so there is no race with one.

use std::collections::HashMap;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use color_eyre::eyre::{Result, bail};

use super::{Context, Jobs, remark};
use crate::client::Interruption;
use crate::job::{JobId, Row, RowState};
use crate::protocol::client::Response;

/// As `timeout(1)` has it.
const TIMED_OUT: u8 = 124;

/// However short the timeout, the supervisor gets this long to say how the jobs stand.
const FIRST_ANSWER: Duration = Duration::from_secs(2);

/// Ten years.
const MAX_SECONDS: f64 = 315_360_000.0;

#[derive(Args)]
pub struct Wait {
    #[command(flatten)]
    jobs: Jobs,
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

impl Wait {
    pub(super) fn run(self, context: &mut Context) -> Result<ExitCode> {
        let deadline = self.timeout.map(|timeout| Instant::now() + timeout);
        context.client.deadline = deadline.map(|at| at.max(Instant::now() + FIRST_ANSWER));
        match self.wait(deadline, context) {
            Err(error) if error.downcast_ref() == Some(&Interruption::Deadline) => {
                remark("roost: timed out");
                Ok(TIMED_OUT.into())
            }
            outcome => outcome,
        }
    }

    fn wait(&self, deadline: Option<Instant>, context: &mut Context) -> Result<ExitCode> {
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
                Ok(Response::Changed(row)) => drop(rows.insert(row.id, Row::clone(&row))),
                Ok(Response::Removed(id)) => drop(rows.remove(&id)),
                Ok(Response::Stopping) => bail!("the supervisor was stopped"),
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    bail!(Interruption::Deadline)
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
        let failed = ready.iter().any(|row| row.state == RowState::Failed);
        Ok(u8::from(failed || problem.is_some()).into())
    }
}
