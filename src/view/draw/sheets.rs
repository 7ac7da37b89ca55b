//! What takes the list's place: help, the next job's options, chats to follow, or a first lesson.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{indent, stack};
use crate::agents::chats::Listed;
use crate::client::dispatch::no_agent;
use crate::config::{ACTIONS, KeyAction, tilde};
use crate::job::text;
use crate::view::app::{App, Link};
use crate::view::options::{FIELDS, Form};
use crate::view::peek::wrap;
use crate::view::theme::{BOLD, DIM};

const LABEL_COLUMNS: u16 = 13;

fn paragraph(text: &str, style: Style, area: Rect) -> impl Iterator<Item = Line<'static>> + use<> {
    wrap(text, area.width.into()).into_iter().map(move |row| Line::styled(row, style))
}

pub fn empty(app: &App, area: Rect, buffer: &mut Buffer) {
    let key = |action| app.config.keys.key(action);
    let (lead, rest) = match &app.next.agent {
        _ if app.link != Link::Up => return,
        _ if !app.query.is_empty() => ("No job matches".into(), String::new()),
        _ if app.list.choices.project_only && app.list.all().next().is_some() => {
            ("No jobs in this project".into(), format!("{} shows them all.", key(KeyAction::Project)))
        }
        Some(agent) => (
            format!("Type a task below and press Enter: {agent} starts on it in the background."),
            "Start with ! to run a command instead, such as !cargo test.\nJobs go on after you close this view.".into(),
        ),
        None => (
            "Type ! and a command below, such as !make test, and press Enter.".into(),
            format!("It runs in the background, and shows here when it needs you.\nFor tasks, {}.", no_agent()),
        ),
    };
    let gap = (area.height > 8).then(Line::default);
    let lines = gap.clone().into_iter().chain(paragraph(&lead, BOLD, area)).chain(gap);
    stack(lines.chain(paragraph(&rest, DIM, area)), area, buffer);
}

pub fn help(app: &App, scroll: usize, area: Rect, buffer: &mut Buffer) {
    const COLUMN: u16 = 50;
    const KEYS: usize = 10;
    let columns = (area.width / COLUMN).clamp(1, 2);
    let width = usize::from(area.width / columns).min(72);
    let entries = ACTIONS.iter().map(|crate::config::ActionInfo { action, help, .. }| {
        let key = text::pad(&app.config.keys.key(*action).to_string(), KEYS);
        let rows = wrap(help, width.saturating_sub(KEYS + 1)).into_iter();
        let keys = [key].into_iter().chain(std::iter::repeat(" ".repeat(KEYS)));
        keys.zip(rows)
            .map(|(key, row)| Line::from(vec![Span::styled(key, app.theme.accent()), row.into()]))
            .collect()
    });
    let entries: Vec<Vec<Line<'_>>> = entries.collect();
    let legend =
        "⠹ working   ? needs input   ○ idle   ✓ done   ✗ failed   ■ stopped   ∙ asleep   • unread";
    for (column, entries) in (0..).zip(entries.chunks(entries.len().div_ceil(columns.into()))) {
        let place = Rect { x: area.x + column * width as u16, ..area };
        let legend = paragraph(if column == 0 { legend } else { "" }, DIM, area);
        let lines =
            [Line::default()].into_iter().chain(entries.iter().skip(scroll).flatten().cloned());
        stack(lines.chain([Line::default()]).chain(legend), place, buffer);
    }
}

pub fn options(app: &App, form: &Form, area: Rect, buffer: &mut Buffer) {
    let mut lines = vec![Line::styled("New jobs", BOLD)];
    for (index, ((_, label), editor)) in FIELDS.iter().zip(&form.values).enumerate() {
        let (mark, style) = if index == form.at { ("❯", app.theme.accent()) } else { (" ", DIM) };
        let label =
            Span::styled(text::pad(&format!("{mark} {label}"), LABEL_COLUMNS.into()), style);
        let value = match editor.is_empty() {
            _ if index == form.at => Span::raw(""),
            true => Span::styled("the agent's default", DIM),
            false => Span::raw(text::line(&editor.shown())),
        };
        lines.push(Line::from(vec![label, value]));
    }
    let candidates: Vec<_> = form.candidates().into_iter().take(100).map(text::line).collect();
    lines.push(Line::default());
    lines.extend(paragraph(&candidates.join("   "), DIM, area));
    stack(lines, area, buffer);
    let field = Rect { y: area.y + 1 + form.at as u16, height: 1, ..indent(area, LABEL_COLUMNS) };
    if !field.intersection(area).is_empty() {
        form.values[form.at].area.render(field.intersection(area), buffer);
    }
}

pub fn follow(app: &App, chats: Option<&[Listed]>, at: usize, area: Rect, buffer: &mut Buffer) {
    let title = Line::styled("Claude Code's background chats", BOLD);
    let Some(chats) = chats.filter(|chats| !chats.is_empty()) else {
        let note = if chats.is_some() {
            "There is none to follow. `claude --bg` starts one."
        } else {
            "Asking claude…"
        };
        return stack([title].into_iter().chain(paragraph(note, DIM, area)), area, buffer);
    };
    let each = chats.iter().map(|chat| {
        let name = text::pad(&text::line(chat.name.as_deref().unwrap_or_default()), 32);
        let id = text::line(chat.id.as_deref().unwrap_or_default());
        format!("{id}  {name}  {}", tilde(&chat.cwd, app.home.as_deref()))
    });
    let lines = [format!("All {}", chats.len())].into_iter().chain(each).enumerate().map(
        |(index, line)| {
            let (mark, style) =
                if index == at { ("❯", app.theme.accent()) } else { (" ", Style::new()) };
            Line::styled(format!("{mark} {line}"), style)
        },
    );
    let hidden = (at + 2).saturating_sub(area.height.into());
    stack([title].into_iter().chain(lines.skip(hidden)), area, buffer);
}
