//! `list` and `search`.

use std::collections::HashMap;
use std::io::{IsTerminal, Write};

use clap::Args;
use color_eyre::eyre::Result;
use jiff::Timestamp;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::{CliContext, remark};
use crate::client::unexpected;
use crate::job::{Row, text};
use crate::protocol::client::{Request, Response};

/// A longer name is cut, so that it does not push every row's text aside.
const NAME_COLUMNS: usize = 32;

#[derive(Args)]
pub(super) struct ListArgs {
    /// Print an array of objects
    #[arg(long)]
    json: bool,
    /// Words that must all match, s:STATE and a:AGENT
    filter: Vec<String>,
}

#[derive(Args)]
pub(super) struct SearchArgs {
    /// Print an array of objects, each a job with its `excerpt`
    #[arg(long)]
    json: bool,
    /// Words that must all match, "a phrase", s:STATE and a:AGENT
    #[arg(required = true)]
    text: Vec<String>,
}

#[derive(Serialize)]
struct ListedJob {
    #[serde(flatten)]
    row: Row,
    excerpt: Option<String>,
}

impl ListArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        let rows = context.client.list(&self.filter.join(" "))?;
        if self.json {
            return context.json(&rows);
        }
        if rows.is_empty() && self.filter.is_empty() {
            remark("no jobs yet; `roost run TASK` starts one");
            return Ok(());
        }
        table(
            &rows.into_iter().map(|row| ListedJob { row, excerpt: None }).collect::<Vec<_>>(),
            context,
        )
    }
}

impl SearchArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        let search = Request::Search { filter: self.text.join(" "), excerpts: usize::MAX };
        let Response::Hits(hits) = context.client.request(&search)? else {
            return Err(unexpected());
        };
        let ids: Vec<_> = hits.iter().map(|hit| hit.id).collect();
        let rows = context.client.subscribe(Some(&ids))?;
        let mut excerpts: HashMap<_, _> =
            hits.into_iter().map(|hit| (hit.id, hit.excerpt)).collect();
        let found = rows
            .into_iter()
            .map(|row| ListedJob { excerpt: excerpts.remove(&row.id).flatten(), row });
        let found: Vec<_> = found.collect();
        if self.json { context.json(&found) } else { table(&found, context) }
    }
}

fn table(found: &[ListedJob], context: &mut CliContext) -> Result<()> {
    if found.is_empty() {
        remark("no job matches");
        return Ok(());
    }
    let now = Timestamp::now();
    let cells = found.iter().map(|ListedJob { row, excerpt }| {
        let marks =
            [(row.pinned, "pinned"), (row.archived, "archived"), (row.followed, "followed")];
        let marks =
            marks.into_iter().filter(|(is_set, _)| *is_set).map(|(_, mark)| mark.to_owned());
        let notes: String = marks
            .chain(row.outbox_note())
            .chain(row.pr.as_ref().map(|pr| pr.summary(2)))
            .map(|note| format!("[{note}] "))
            .collect();
        let branch = row.worktree.as_ref().map(|t| format!("[{} {}] ", t.branch, t.summary()));
        [
            row.id.to_string(),
            format!("{} {}", row.icon(), row.state.label()),
            text::fit(&row.name, NAME_COLUMNS),
            text::line(&row.agent),
            text::age(row.changed_at, now),
            notes + &branch.unwrap_or_default() + excerpt.as_deref().unwrap_or(row.text()),
        ]
    });
    let header = ["ID", "STATE", "NAME", "AGENT", "AGE", "TEXT"].map(String::from);
    let lines: Vec<_> = [header].into_iter().chain(cells).collect();
    let widths =
        [0, 1, 2, 3, 4].map(|n| lines.iter().map(|cells| cells[n].width()).max().unwrap_or(0));
    let window = crate::sys::terminal_size().filter(|_| std::io::stdout().is_terminal());
    for cells in lines {
        let start: String =
            widths.iter().zip(&cells).map(|(width, cell)| text::pad(cell, width + 2)).collect();
        let line = start + &cells[5];
        let line = window.map_or(line.clone(), |(cols, _)| text::fit(&line, cols.into()));
        writeln!(context.out, "{}", line.trim_end())?;
    }
    Ok(())
}
