//! `logs`: a job's history, and then its screen.

use std::io::{self, Write};

use clap::Args;
use color_eyre::eyre::Result;

use super::{CliContext, JobArg, remark};
use crate::client::{Client, unexpected};
use crate::job::{JobId, Row, StepState, WorkerPresence};
use crate::protocol::client::{Request, Response};
use crate::protocol::host::Position;
use crate::terminal::plain;

/// A longer line is printed in pieces, so that one with no end needs no more memory.
const MAX_LINE: usize = 1 << 20;

#[derive(Args)]
pub(super) struct LogsArgs {
    #[command(flatten)]
    job: JobArg,
    /// Go on printing lines until the worker ends
    #[arg(short, long)]
    follow: bool,
    /// Keep colours and styles
    #[arg(long)]
    color: bool,
}

struct Printer<'a, W> {
    out: &'a mut W,
    /// A connection of its own, as screens keep coming on the other.
    pages: Client,
    job: JobId,
    colour: bool,
    /// How far the history has been read.
    at: Option<Position>,
    /// The start of a line that the history ends in.
    unfinished: String,
    /// How many lines past `at` were printed while they were still on the screen.
    ahead: usize,
}

impl LogsArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        let CliContext { client, out } = context;
        let mut row = client.find(&self.job.job)?;
        if self.follow && row.worker == WorkerPresence::Pending {
            let mut changes = Client::new(client.paths.clone());
            row = changes.subscribe(Some(&[row.id]))?.pop().unwrap_or(row);
            let (mut printed, setup) = (0, |row: &Row| row.worktree.as_ref()?.setup);
            let follows_setup = setup(&row) == Some(StepState::Running);
            loop {
                let is_over = row.worker != WorkerPresence::Pending;
                if follows_setup {
                    let (text, next) = client.command_output(row.id, printed, !is_over)?;
                    out.write_all(text.as_bytes()).and_then(|()| out.flush())?;
                    printed = next;
                }
                if is_over {
                    break;
                }
                match changes.next(None)? {
                    Response::Changed(changed) => row = Row::clone(&changed),
                    Response::Removed(_) => return Ok(()),
                    _ => {}
                }
            }
            if follows_setup && setup(&row) != Some(StepState::Passed) {
                return Ok(());
            }
        }
        let pages = Client::new(client.paths.clone());
        let mut printer = Printer {
            out,
            pages,
            job: row.id,
            colour: self.color,
            at: None,
            unfinished: String::new(),
            ahead: 0,
        };
        let request = Request::Screen { job: row.id, follow: self.follow };
        let mut response = client.request(&request)?;
        loop {
            match response {
                Response::Screen(picture) => {
                    printer.history(Some(picture.history))?;
                    if !self.follow {
                        return Ok(printer.screen(&picture.text, usize::MAX)?);
                    }
                    printer.screen(&picture.text, picture.finished)?;
                    printer.out.flush()?;
                }
                Response::LastScreen(text) => {
                    printer.history(None)?;
                    return Ok(printer.screen(&text, usize::MAX)?);
                }
                _ => return Err(unexpected()),
            }
            response = client.next(None).or_else(|_| client.request(&request))?;
        }
    }
}

impl<W: Write> Printer<'_, W> {
    fn print(&mut self, text: &str) -> io::Result<()> {
        if self.colour {
            self.out.write_all(text.as_bytes())
        } else {
            self.out.write_all(plain(text).as_bytes())
        }
    }

    /// Prints the history up to `until`, or all of it.
    fn history(&mut self, until: Option<Position>) -> Result<()> {
        while until.is_none() || self.at.unwrap_or_default() < until.unwrap_or_default() {
            let request = Request::History { job: self.job, from: self.at, until };
            let Response::History(page) = self.pages.request(&request)? else {
                return Err(unexpected());
            };
            if page.has_gap {
                remark(
                    "roost: some output was dropped from the history before it could be printed",
                );
            }
            self.at = Some(page.next);
            if page.text.is_empty() {
                break;
            }
            self.lines(&page.text)?;
        }
        Ok(())
    }

    fn lines(&mut self, text: &str) -> io::Result<()> {
        let text = std::mem::take(&mut self.unfinished) + text;
        for line in text.split_inclusive('\n') {
            let is_whole = line.ends_with('\n');
            if !is_whole && line.len() < MAX_LINE {
                self.unfinished = line.into();
            } else if self.ahead == 0 {
                self.print(line)?;
            } else {
                self.ahead -= usize::from(is_whole);
            }
        }
        Ok(())
    }

    /// Prints those of the screen's first `count` lines that have not been printed.
    fn screen(&mut self, picture: &str, count: usize) -> io::Result<()> {
        let text = [&self.unfinished, picture].concat();
        for line in text.split_inclusive('\n').take(count).skip(self.ahead) {
            self.print(line)?;
            self.ahead += 1;
        }
        Ok(())
    }
}
