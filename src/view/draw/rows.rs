//! The list.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::stack;
use crate::config::tilde;
use crate::job::{Row, RowState, text};
use crate::view::app::{App, SPIN};
use crate::view::list::{Group, Item, home_of};
use crate::view::theme::{BOLD, DIM};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

const MAX_NAME: usize = 24;
const MAX_PLACE: usize = 12;
const AGE: usize = 4;

/// The pointer, the icon, the unread mark, the age and the gaps between.
const FIXED: usize = 4 + 3 + AGE + 1;

/// A row's text gives up no more room than leaves it this much.
const MIN_TEXT: usize = 22;

#[derive(Clone, Copy)]
struct Columns {
    name: usize,
    text: usize,
    /// The name of the job's directory, where the list mixes several.
    place: usize,
}

fn place_of(row: &Row) -> String {
    text::line(&home_of(row).file_name().unwrap_or_default().to_string_lossy())
}

pub fn list(app: &App, area: Rect, buffer: &mut Buffer) {
    let (items, width) = (app.list.visible(area.height.into()), usize::from(area.width));
    let rows =
        items.iter().filter_map(|item| if let Item::Job(row) = item { Some(row) } else { None });
    let name =
        rows.clone().map(|row| row.name.width()).max().unwrap_or(0).min(MAX_NAME).min(width / 3);
    let rest = width.saturating_sub(FIXED + name);
    let place = rows.map(|row| place_of(row).width().min(MAX_PLACE) + 1).max().unwrap_or(0);
    let show_place =
        app.list.scattered && !app.list.choices.by_directory && rest >= MIN_TEXT + place;
    let place = if show_place { place } else { 0 };
    let columns = Columns { name, text: rest - place, place };
    let lines = items.iter().zip(app.list.scroll..).map(|(item, index)| {
        let selected = index == app.list.cursor;
        let mut line = match item {
            Item::Header { group, count, folded } => header(app, group, *count, *folded),
            Item::Job(row) => job(app, row, columns),
            Item::Gap => Line::default(),
        };
        line.spans
            .insert(0, Span::styled(if selected { "❯" } else { " " }, app.theme.accent().bold()));
        if selected { line.style(app.theme.selection()) } else { line }
    });
    stack(lines, area, buffer);
}

fn header(app: &App, group: &Group, count: usize, folded: bool) -> Line<'static> {
    let title = match group {
        Group::Pinned => "Pinned".into(),
        Group::NeedsInput => "Needs input".into(),
        Group::Working => "Working".into(),
        Group::Completed => "Completed".into(),
        Group::Archived => "Archived".into(),
        Group::Directory(dir) => tilde(dir, app.home.as_deref()),
    };
    let style = if *group == Group::NeedsInput {
        app.theme.state(RowState::NeedsInput).bold()
    } else {
        BOLD
    };
    let hidden = if folded { format!(" ▸ {count}") } else { String::new() };
    Line::from(vec![Span::styled(title, style), Span::styled(hidden, DIM)])
}

pub fn icon(app: &App, row: &Row) -> &'static str {
    let step = app.now.wall.as_millisecond().unsigned_abs() / SPIN.as_millis() as u64;
    if row.state == RowState::Working { SPINNER[step as usize % SPINNER.len()] } else { row.icon() }
}

fn job(app: &App, row: &Row, columns: Columns) -> Line<'static> {
    let tint = app.theme.state(row.state);
    // Every reaped row has the same icon, so its text must say what its colour does.
    let prefix = match row.state {
        RowState::Failed if row.reaped => "failed · ",
        RowState::NeedsInput if row.reaped && !row.text().contains(['?', '？']) => "? ",
        _ => "",
    };
    let said = [prefix, app.list.excerpt(row.id).unwrap_or(row.text())].concat();
    let style = match row.state {
        RowState::NeedsInput | RowState::Failed => tint,
        _ if row.unread || row.state == RowState::Working => Style::new(),
        _ => DIM,
    };
    let mut tail = Line::default();
    let drafted = app.drafts.get(&row.id).is_some_and(|draft| !draft.editor.is_empty())
        && app.peek().is_none_or(|peek| peek.job != row.id);
    let notes = [
        row.outbox_note(),
        drafted.then(|| "draft".into()),
        row.followed.then(|| "followed".into()),
    ];
    tail.extend(
        notes
            .into_iter()
            .flatten()
            .map(|note| Span::styled(format!(" [{note}]"), app.theme.accent())),
    );
    if let Some(tree) = &row.worktree {
        let counts = [(tree.added, '+', RowState::Done), (tree.removed, '-', RowState::Failed)];
        let counts: Line = counts
            .into_iter()
            .map(|(n, sign, state)| Span::styled(format!(" {sign}{n}"), app.theme.state(state)))
            .collect();
        let room = columns
            .text
            .saturating_sub(tail.width() + counts.width() + said.width().min(MIN_TEXT) + 1);
        tail.extend(
            (room >= 8).then(|| Span::styled(format!(" {}", text::fit(&tree.branch, room)), DIM)),
        );
        tail.extend(counts);
    }
    if tail.width() + 4 > columns.text {
        tail = Line::default();
    }
    let mut line = Line::from(vec![
        Span::styled(format!(" {} ", icon(app, row)), tint),
        Span::styled(
            text::pad(&row.name, columns.name),
            if row.unread { BOLD } else { Style::new() },
        ),
        Span::styled(if row.unread { " • " } else { "   " }, app.theme.accent()),
        Span::styled(text::pad(&said, columns.text - tail.width()), style),
    ]);
    line.extend(tail);
    let (place, age) = (format!(" {}", place_of(row)), text::age(row.changed_at, app.now.wall));
    line.push_span(Span::styled(format!("{}{age:>AGE$}", text::pad(&place, columns.place)), DIM));
    line
}
