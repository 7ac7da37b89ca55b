//! Drawing. It reads the state and changes nothing.

mod panes;
mod rows;
mod sheets;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use unicode_width::UnicodeWidthStr;

use super::app::{App, Link, Mode};
use super::layout::{Areas, PROMPT_COLUMNS};
use super::list::Counts;
use super::peek::wrap;
use super::theme::{BOLD, DIM};
use crate::config::{KeyAction, tilde};
use crate::job::{Ability, RowState, text};

const SEPARATOR: &str = " · ";

/// Draws lines from the top of an area, cut to it.
fn stack<'a>(lines: impl IntoIterator<Item = Line<'a>>, area: Rect, buffer: &mut Buffer) {
    let rows = area.intersection(buffer.area).rows();
    lines.into_iter().zip(rows).for_each(|(line, row)| line.render(row, buffer));
}

fn indent(area: Rect, columns: u16) -> Rect {
    Rect { x: area.x + columns, width: area.width.saturating_sub(columns + 1), ..area }
}

pub fn draw(app: &App, buffer: &mut Buffer) {
    let areas = Areas::of(app);
    stack([Line::styled("─".repeat(areas.rule.width.into()), DIM)], areas.rule, buffer);
    let sheet = indent(areas.body, 2);
    match &app.mode {
        Mode::Help(scroll) => sheets::help(app, *scroll, sheet, buffer),
        Mode::Options(form) => sheets::options(app, form, sheet, buffer),
        Mode::Follow(chats, at) => sheets::follow(app, chats.as_deref(), *at, sheet, buffer),
        Mode::List | Mode::Find if app.list.items.is_empty() => sheets::empty(app, sheet, buffer),
        _ => {
            rows::list(app, areas.list, buffer);
            panes::pane(app, &areas, buffer);
        }
    }
    header(app, &areas, buffer);
    input(app, areas.input, buffer);
    footer(app, indent(areas.footer, 1), buffer);
    if app.theme.no_colour {
        buffer.set_style(buffer.area, Style::new().fg(Color::Reset).bg(Color::Reset));
    }
}

fn header(app: &App, areas: &Areas, buffer: &mut Buffer) {
    let area = indent(areas.header, 1);
    let Counts { need_you, working, completed } = app.list.counts;
    let needs = if need_you == 1 { "needs you" } else { "need you" };
    let counts = [
        (need_you, needs, app.theme.state(RowState::NeedsInput).bold()),
        (working, "working", Style::new()),
        (completed, "completed", DIM),
    ];
    let counts = counts.into_iter().filter(|count| count.0 > 0);
    let mut parts: Vec<_> =
        counts.map(|(n, what, style)| Span::styled(format!("{n} {what}"), style)).collect();
    match app.link {
        Link::Lost => {
            parts = vec![Span::styled("reconnecting…", app.theme.state(RowState::NeedsInput))]
        }
        Link::Stopped => {
            parts = vec![Span::styled(
                "the supervisor is stopped · any key starts it",
                app.theme.state(RowState::Failed),
            )];
        }
        Link::Connecting | Link::Up => {}
    }
    let mut counted = parts.len();
    let project = app.list.project.file_name().unwrap_or_default().to_string_lossy();
    parts.extend(
        app.list
            .choices
            .project_only
            .then(|| Span::styled(format!("only {}", text::line(&project)), app.theme.accent())),
    );
    let query = Some(text::line(&app.query.shown())).filter(|query| !query.is_empty());
    parts.extend(query.map(|query| Span::styled(format!("find: {query}"), app.theme.accent())));
    // The counts give way to what says that jobs are hidden, the last count first.
    let width = |parts: &[Span<'_>]| {
        "roost".len() + parts.iter().map(|part| part.width() + 3).sum::<usize>()
    };
    while width(&parts) > usize::from(area.width) + 1 && counted > 1 {
        counted -= 1;
        parts.remove(counted);
    }
    let mut left = Line::from(Span::styled("roost", BOLD));
    for (index, part) in parts.into_iter().enumerate() {
        left.extend([Span::styled(if index == 0 { "  " } else { SEPARATOR }, DIM), part]);
    }
    let (right, room) = (next_job(app), usize::from(area.width).saturating_sub(left.width() + 2));
    stack([left], area, buffer);
    if right.width() <= room {
        let right = if right.width() + 10 <= room { format!("new jobs: {right}") } else { right };
        stack([Line::from(Span::styled(right, DIM)).right_aligned()], area, buffer);
    } else {
        // They are always on show, so a narrow window has them on the rule above the box.
        let rule = indent(areas.rule, 1);
        let label = format!(" {} ", text::fit(&right, usize::from(rule.width).saturating_sub(2)));
        stack([Line::from(Span::styled(label, DIM)).right_aligned()], rule, buffer);
    }
}

/// Such as "claude (opus) in a worktree of ~/src/shop".
fn next_job(app: &App) -> String {
    let next = &app.next;
    let model = next.model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
    let place = if next.worktree { "in a worktree of" } else { "in" };
    let (agent, dir) =
        (next.agent.as_deref().unwrap_or("no agent"), tilde(&next.cwd, app.home.as_deref()));
    text::line(&format!("{agent}{model} {place} {dir}"))
}

fn input(app: &App, area: Rect, buffer: &mut Buffer) {
    let (mark, placeholder) = match (&app.mode, app.subject()) {
        (Mode::Peek(_), Some(row)) => (
            "›",
            match &row.dialog {
                _ if row.secret => "Password; it is hidden, and never stored".into(),
                Some(dialog) if dialog.options.is_empty() => {
                    "Text declines this and is sent; or open the job".into()
                }
                Some(_) => "A digit picks an option; text declines and is sent".into(),
                None if row.can(Ability::StartAgain) && !row.resumable => {
                    format!("{} has ended", row.name)
                }
                None => format!("Reply to {}", row.name),
            },
        ),
        (Mode::Find, _) => ("/", "Words, \"a phrase\", s:STATE, a:AGENT".into()),
        (Mode::Rename(..), _) => ("✎", "A new name".into()),
        (Mode::List, _) => ("❯", "Describe a task, or ! for a command".to_owned()),
        _ => return,
    };
    stack([Span::styled(format!(" {mark}"), app.theme.accent()).into()], area, buffer);
    let area = indent(area, PROMPT_COLUMNS).intersection(buffer.area);
    match app.editor().filter(|editor| !editor.is_empty()) {
        _ if area.is_empty() => {}
        Some(editor) => editor.area.render(area, buffer),
        None => {
            stack([Line::styled(text::fit(&placeholder, area.width.into()), DIM)], area, buffer);
            buffer
                .set_style(Rect { width: 1, height: 1, ..area }, Style::new().reversed().not_dim());
        }
    }
}

fn footer(app: &App, area: Rect, buffer: &mut Buffer) {
    if let Some(notice) = &app.notice {
        let (mark, style) = if notice.is_error {
            ("✗ ", app.theme.state(RowState::Failed))
        } else {
            ("", app.theme.accent())
        };
        let rows = wrap(&notice.text, usize::from(area.width).saturating_sub(2)).into_iter();
        let marks = [mark].into_iter().chain(std::iter::repeat(&"  "[..mark.width()]));
        let mut lines: Vec<_> = marks
            .zip(rows)
            .map(|(mark, row)| Line::styled(format!("{mark}{row}"), style))
            .collect();
        // After a reply, the way to the next job matters as much as the remark.
        if let ([line], Some((KeyAction::Next, label))) = (&mut lines[..], app.hints().first()) {
            line.push_span(Span::styled(
                format!("{SEPARATOR}{} {label}", app.config.keys.key(KeyAction::Next)),
                DIM,
            ));
        }
        return stack(lines, area, buffer);
    }
    let hints = app.hints().into_iter();
    let mut hints: Vec<_> = hints
        .map(|(action, label)| (action, app.config.keys.key(action).to_string(), label))
        .collect();
    let width = |hints: &[(KeyAction, String, String)]| -> usize {
        hints
            .iter()
            .map(|(_, key, label)| key.width() + 1 + label.width() + SEPARATOR.width())
            .sum()
    };
    // Help leads to all the rest, so it is the last to go.
    while width(&hints) > usize::from(area.width) + SEPARATOR.width()
        && let Some(last @ 1..) = hints.iter().rposition(|hint| hint.0 != KeyAction::Help)
    {
        hints.remove(last);
    }
    let spans = hints.into_iter().flat_map(|(_, key, label)| {
        [Span::styled(SEPARATOR, DIM), Span::raw(key), Span::styled(format!(" {label}"), DIM)]
    });
    stack([spans.skip(1).collect()], area, buffer);
}
