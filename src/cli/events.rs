//! `events`.

use std::io::Write;

use clap::Args;
use clap_complete::ArgValueCandidates;
use color_eyre::eyre::Result;

use super::{CliContext, completions};
use crate::client::{Client, unexpected};
use crate::job::{Event, JobId};
use crate::protocol::client::{Request, Response};
use crate::store::EVENT_PAGE;

#[derive(Args)]
pub(super) struct EventsArgs {
    /// Only this job's
    #[arg(add = ArgValueCandidates::new(completions::job_names))]
    job: Option<String>,
    /// Go on printing them as they happen
    #[arg(short, long)]
    follow: bool,
    /// Print one object a line
    #[arg(long)]
    json: bool,
    /// Only those whose `seq` is greater
    #[arg(long, value_name = "SEQ", default_value_t = 0)]
    after: i64,
}

impl EventsArgs {
    pub(super) fn run(mut self, context: &mut CliContext) -> Result<()> {
        let job =
            self.job.as_ref().map(|job| context.client.find(job).map(|row| row.id)).transpose()?;
        if !self.follow {
            return self.catch_up(job, context);
        }
        // Subscribed before the past is read, so that nothing falls between the two.
        let mut live = Client::new(context.client.paths.clone());
        loop {
            live.subscribe(job.as_ref().map(std::slice::from_ref))?;
            self.catch_up(job, context)?;
            context.out.flush()?;
            while let Ok(response) = live.next(None) {
                match response {
                    Response::Event { event, .. } if event.seq > self.after => {
                        self.print(&event, context)?
                    }
                    Response::Stopping => return Ok(()),
                    _ => continue,
                }
                context.out.flush()?;
            }
        }
    }

    fn catch_up(&mut self, job: Option<JobId>, context: &mut CliContext) -> Result<()> {
        loop {
            let Response::Events(page) =
                context.client.request(&Request::Events { after: self.after, job })?
            else {
                return Err(unexpected());
            };
            for event in &page {
                self.print(event, context)?;
            }
            if page.len() < EVENT_PAGE {
                return Ok(());
            }
        }
    }

    fn print(&mut self, event: &Event, context: &mut CliContext) -> Result<()> {
        self.after = event.seq;
        if self.json {
            return context.json(event);
        }
        let Event { at, job, name, kind, text, .. } = event;
        let line = format!("{at:.0}  {job}  {:<15}  {name}  {text}", kind.label());
        Ok(writeln!(context.out, "{}", line.trim_end())?)
    }
}
