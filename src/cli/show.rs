//! `show`.

use std::io::Write;

use clap::Args;
use color_eyre::eyre::Result;
use jiff::Timestamp;

use super::{CliContext, JobArg};
use crate::client::unexpected;
use crate::job::{Proposal, Subject, text};
use crate::protocol::client::{Detail, Request, Response};

#[derive(Args)]
pub(super) struct ShowArgs {
    #[command(flatten)]
    job: JobArg,
    /// Print one object
    #[arg(long)]
    json: bool,
}

impl ShowArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<()> {
        let mut detail = show(self.job.job, context)?;
        // Its files may have been edited by hand since its last turn.
        if detail.row.worktree.is_some() && detail.row.settled {
            let id = detail.row.id;
            context.client.done(&Request::Inspect(id))?;
            detail = show(id.to_string(), context)?;
        }
        if self.json { context.json(&detail) } else { Ok(describe(&detail, &mut context.out)?) }
    }
}

fn show(job: String, context: &mut CliContext) -> Result<Box<Detail>> {
    match context.client.request(&Request::Show(job))? {
        Response::Detail(detail) => Ok(detail),
        _ => Err(unexpected()),
    }
}

fn whole_text(subject: &Subject) -> String {
    let proposal = match &subject.proposal {
        Proposal::Command { text } | Proposal::Plan { text } => text.clone(),
        Proposal::Edit { files } => {
            files.iter().flat_map(|file| [&file.path, "\n", &file.diff]).collect()
        }
    };
    text::spelled_out(&[&subject.notes[..], &[proposal]].concat().join("\n"))
}

fn describe(
    Detail { row, answer, replies, subject, .. }: &Detail,
    out: &mut impl Write,
) -> std::io::Result<()> {
    let age = text::age(row.changed_at, Timestamp::now());
    let marks = [(row.reaped, ", reaped"), (row.pinned, ", pinned"), (row.archived, ", archived")];
    let marks: String =
        marks.into_iter().filter(|(is_set, _)| *is_set).map(|(_, mark)| mark).collect();
    let tree = row.worktree.as_ref();
    let worktree =
        tree.map(|tree| format!("{} from {:.10}, {}", tree.branch, tree.base, tree.summary()));
    let repeats_answer =
        answer.as_ref().is_some_and(|answer| text::answer_start(answer) == row.summary);
    let fields = [
        ("job", Some(format!("{} ({})", row.name, row.id))),
        ("title", Some(row.title.clone()).filter(|title| *title != row.name)),
        ("state", Some(format!("{} for {age}{marks}", row.state.label()))),
        ("decided by", Some(row.decided_by.clone())),
        ("question", row.question.clone()),
        (
            "summary",
            Some(row.summary.clone()).filter(|summary| !summary.is_empty() && !repeats_answer),
        ),
        ("problem", row.problem.clone().filter(|_| row.problem != row.question)),
        ("agent", Some(row.agent.clone() + if row.followed { " (followed)" } else { "" })),
        ("model", row.model.clone()),
        ("tokens", (row.tokens > 0).then(|| row.tokens.to_string())),
        ("context", row.context.map(|used| used.to_string())),
        ("directory", Some(row.cwd.display().to_string())),
        ("branch", worktree),
        ("target", tree.and_then(|tree| tree.target.clone())),
        ("pr", row.pr.as_ref().map(|pr| format!("{} {}", pr.url, pr.facts().join(", ")))),
        ("port", tree.and_then(|tree| tree.port).map(|port| port.to_string())),
        ("note", tree.and_then(|tree| tree.note.clone())),
        ("session", row.session_id.clone()),
        ("pid", row.pid.map(|pid| pid.to_string())),
        ("exit code", row.exit_code.map(|code| code.to_string())),
        ("kept awake", row.awake_because.clone()),
        ("waiting for", row.waiting_for.clone()),
    ];
    for (label, value) in fields {
        if let Some(value) = value {
            writeln!(out, "{label:<12}{}", text::line(&value))?;
        }
    }
    if let Some(dialog) = &row.dialog {
        writeln!(out, "\nDialog")?;
        for line in
            text::plain(&subject.as_ref().map_or(dialog.body.join("\n"), whole_text)).lines()
        {
            writeln!(out, "  {line}")?;
        }
        for (number, option) in (1..).zip(&dialog.options) {
            let takes_text = dialog.text_option == Some(number);
            writeln!(out, "  {number}. {option}{}", if takes_text { " (--text)" } else { "" })?;
        }
        if dialog.multiple {
            writeln!(out, "  Several can be picked, as in 1,2")?;
        }
    }
    if !replies.is_empty() {
        writeln!(out, "\nReplies")?;
    }
    for reply in replies {
        // The text of one that did not arrive may exist nowhere else.
        let text =
            if reply.is_delivered() { text::line(&reply.text) } else { text::plain(&reply.text) };
        writeln!(
            out,
            "  {:>3} {:<10} {}",
            reply.id.0,
            reply.status,
            text.replace('\n', &format!("\n{:17}", ""))
        )?;
    }
    if let Some(answer) = answer {
        writeln!(out, "\nLast answer\n{}", text::plain(answer).trim_end())?;
    }
    Ok(())
}
