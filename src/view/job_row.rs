//! How one job is shown: as a line of the list, and as the title of the pane.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::draw::{DrawContext, SEPARATOR};
use super::theme::{BOLD, DIM, Theme};
use super::worktree_marks::{awaits_review, marks, merge_failure};
use crate::config::tilde;
use crate::job::{Ability, Row, RowState, text};

/// How long each frame of the spinner is shown.
pub(super) const SPINNER_STEP: Duration = Duration::from_millis(125);

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

const MAX_TITLE: usize = 32;
const MAX_DIRECTORY: usize = 12;
const MAX_AGENT: usize = 8;
const SHORT_AGENT: usize = 2;
const AGE: usize = 4;

/// The pointer, the icon, the unread mark, the age and the gaps between.
const FIXED: usize = 4 + 3 + AGE + 1;

/// The agent and the project are left out where a row's text would get less room than this.
const MIN_TEXT: usize = 14;

/// What a job that waits for a review keeps of its answer, beside how its worktree stands.
const MIN_TEXT_IN_REVIEW: usize = 4;

/// The agent's name is spelled out only where a row's text still gets this much.
const AMPLE_TEXT: usize = 32;

/// Where a job's work belongs: for a worktree, in its repository.
pub(super) fn project_dir(row: &Row) -> &Path {
    row.worktree.as_ref().map_or(&row.cwd, |worktree| &worktree.repository)
}

/// Whether replies are typed straight into a program that keeps no conversation: a command, or a
/// custom agent that cannot be resumed. No [`Ability`] covers both.
pub(super) fn is_plain_terminal(row: &Row) -> bool {
    !row.resumable
}

/// One job's name, or how many jobs there are.
pub(super) fn names(rows: &[Arc<Row>]) -> String {
    match rows {
        [row] => row.name.clone(),
        _ => format!("{} jobs", rows.len()),
    }
}

fn directory_name(row: &Row) -> String {
    text::line(&project_dir(row).file_name().unwrap_or_default().to_string_lossy())
}

/// A command has the mark that starts one in the task box.
fn agent_name(row: &Row, columns: usize) -> String {
    if row.is_command { "!".into() } else { text::line(&row.agent).chars().take(columns).collect() }
}

/// What the user should know about the job's undelivered messages.
fn outbox_note(row: &Row) -> Option<String> {
    // A problem is the row's text, which the note would only repeat and crowd out.
    let note = row.outbox_note().filter(|_| row.problem.is_none())?;
    if row.replies_refused + row.replies_uncertain + row.replies_held > 0 {
        return Some(note);
    }
    // What waits may be the first prompt, which is no reply.
    Some(format!("{} waiting", text::count(row.replies_waiting, "message", "messages")))
}

fn icon(row: &Row, now: Timestamp) -> &'static str {
    let step = now.as_millisecond().unsigned_abs() / SPINNER_STEP.as_millis() as u64;
    if row.state == RowState::Working { SPINNER[step as usize % SPINNER.len()] } else { row.icon() }
}

/// How long it is until the row's age reads differently.
pub(super) fn time_to_next_age(row: &Row, now: Timestamp) -> Duration {
    const SECOND: u128 = 1000;
    const LARGER_UNITS: [u128; 3] = [86_400 * SECOND, 3600 * SECOND, 60 * SECOND];
    let age = now.duration_since(row.changed_at).unsigned_abs().as_millis();
    let unit = LARGER_UNITS.into_iter().find(|unit| age >= *unit).unwrap_or(SECOND);
    Duration::from_millis((unit - age % unit) as u64)
}

/// The widths that the rows on the screen share.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    title: usize,
    text: usize,
    /// Zero where the directory is not shown.
    directory: usize,
    /// Zero where the agent is not shown.
    agent: usize,
}

impl Columns {
    pub(super) fn fit(rows: &[&Row], width: usize, wants_directory: bool) -> Self {
        let longest_title = rows.iter().map(|row| row.title.width()).max().unwrap_or(0);
        let title = longest_title.min(MAX_TITLE).min(width / 3);
        let rest = width.saturating_sub(FIXED + title);
        let short_agent = if rest > MIN_TEXT + SHORT_AGENT { SHORT_AGENT + 1 } else { 0 };
        let directories = rows.iter().map(|row| directory_name(row).width().min(MAX_DIRECTORY) + 1);
        let needed = directories.max().unwrap_or(0);
        let has_room = rest >= MIN_TEXT + short_agent + needed;
        let directory = if wants_directory && has_room { needed } else { 0 };
        let agents = rows.iter().map(|row| agent_name(row, MAX_AGENT).width() + 1);
        let long_agent = agents.max().unwrap_or(0);
        let is_ample = rest >= AMPLE_TEXT + directory + long_agent;
        let agent = if is_ample { long_agent } else { short_agent };
        Self { title, text: rest - directory - agent, directory, agent }
    }
}

/// A job's line in the list.
pub(super) struct JobLine<'a> {
    pub(super) row: &'a Row,
    /// The text that a search matched, which is shown in place of the row's own.
    pub(super) excerpt: Option<&'a str>,
    /// Whether the user has begun a reply to it that is not on show.
    pub(super) has_unsent_reply: bool,
    pub(super) is_marked: bool,
}

impl JobLine<'_> {
    pub(super) fn to_line(&self, columns: Columns, context: &DrawContext<'_>) -> Line<'static> {
        let row = self.row;
        let theme = context.theme;
        let said = self.text();
        let notes = self.notes(columns.text, said.width(), theme);
        let text_style = if matches!(row.state, RowState::NeedsInput | RowState::Failed) {
            theme.state(row.state)
        } else if row.unread || row.state == RowState::Working {
            Style::new()
        } else {
            DIM
        };
        let mut line = Line::from(vec![
            Span::styled(if self.is_marked { "▌" } else { " " }, theme.accent()),
            Span::styled(format!("{} ", icon(row, context.now)), theme.state(row.state)),
            Span::styled(
                text::pad(&row.title, columns.title),
                if row.unread { BOLD } else { Style::new() },
            ),
            Span::styled(if row.unread { " • " } else { "   " }, theme.accent()),
            Span::styled(text::pad(&said, columns.text - notes.width()), text_style),
        ]);
        line.extend(notes);
        let directory = text::pad(&format!(" {}", directory_name(row)), columns.directory);
        let age = text::age(row.changed_at, context.now);
        let agent = agent_name(row, columns.agent.saturating_sub(1));
        let agent = text::pad(&format!(" {agent}"), columns.agent);
        line.push_span(Span::styled(format!("{directory}{agent}{age:>AGE$}"), DIM));
        line
    }

    fn text(&self) -> String {
        let row = self.row;
        // Every reaped row has the same icon, so its text must say what its colour does.
        let is_reaped = row.can(Ability::Wake);
        let prefix = match row.state {
            RowState::Failed if is_reaped => "failed · ",
            RowState::NeedsInput if is_reaped && !row.text().contains(['?', '？']) => "? ",
            _ => "",
        };
        [prefix, self.excerpt.or(merge_failure(row)).unwrap_or(row.text())].concat()
    }

    /// What ends the text column: notes in brackets, and the size of its changes.
    fn notes(&self, column_width: usize, text_width: usize, theme: Theme) -> Line<'static> {
        let row = self.row;
        let notes = [
            outbox_note(row),
            self.has_unsent_reply.then(|| "draft".into()),
            row.followed.then(|| "followed".into()),
        ];
        let mut line: Line = notes
            .into_iter()
            .flatten()
            .map(|note| Span::styled(format!(" [{note}]"), theme.accent()))
            .collect();
        if let Some(tree) = &row.worktree {
            // A question gives up none of its room to them, and a finished job's answer most of it.
            let kept = match row.state {
                RowState::NeedsInput => text_width,
                _ if awaits_review(row) && merge_failure(row).is_none() => MIN_TEXT_IN_REVIEW,
                _ => text_width.min(MIN_TEXT),
            };
            line.extend(marks(
                tree,
                row.pr.as_ref(),
                column_width.saturating_sub(kept + line.width()),
                theme,
            ));
        }
        if line.width() + 4 > column_width { Line::default() } else { line }
    }
}

/// The first line of the pane: the job's title, and as many facts about it as fit.
pub(super) fn title(row: &Row, context: &DrawContext<'_>, width: usize) -> Line<'static> {
    let tokens = (row.tokens > 0).then(|| format!("{} tokens", text::amount(row.tokens)));
    let branch = row.worktree.as_ref().map(|tree| tree.branch.clone());
    let facts = [
        row.pr.as_ref().map(|pr| pr.summary(3)),
        Some(row.agent.clone()),
        row.context.map(|used| format!("context {used}")),
        Some(row.name.clone()).filter(|name| *name != row.title),
        Some(tilde(project_dir(row), context.home)),
        branch,
        row.model.clone(),
        tokens,
    ];
    // A long title leaves room for the first facts.
    let title_room = (width / 2).max(MAX_TITLE).min(width.saturating_sub(2));
    let mut line = Line::from(vec![
        Span::styled(format!("{} ", icon(row, context.now)), context.theme.state(row.state)),
        Span::styled(text::fit(&row.title, title_room), BOLD),
    ]);
    for fact in facts.into_iter().flatten() {
        let fact = Span::styled(format!("{SEPARATOR}{}", text::line(&fact)), DIM);
        if line.width() + fact.width() <= width {
            line.push_span(fact);
        }
    }
    line
}
