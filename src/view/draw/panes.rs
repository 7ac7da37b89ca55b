//! The pane beside the list: the preview, or the peek.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use super::{SEPARATOR, rows, stack};
use crate::config::tilde;
use crate::job::{Row, RowState, text};
use crate::view::app::App;
use crate::view::layout::Areas;
use crate::view::list::home_of;
use crate::view::peek::{Peek, Tab, tabs};
use crate::view::theme::{BOLD, DIM};
use crate::worktree::DiffLine;

pub fn pane(app: &App, areas: &Areas, buffer: &mut Buffer) {
    if areas.pane.is_empty() {
        return;
    }
    if !areas.list.is_empty() {
        let border = Rect { width: 1, height: areas.pane.height + 1, ..areas.pane };
        let marks = (0..areas.pane.height).map(|_| "│").chain(["┴"]);
        stack(marks.map(|mark| Line::styled(mark, DIM)), border, buffer);
    }
    let (Some(row), inside) = (app.subject(), areas.pane_inside()) else { return };
    stack([title(app, &row, inside.width.into())], inside, buffer);
    match app.peek() {
        Some(peek) => self::peek(app, peek, &row, areas, buffer),
        None => screen(app, &row, below(inside, 2), buffer),
    }
}

fn below(area: Rect, rows: u16) -> Rect {
    Rect { y: area.y + rows, height: area.height.saturating_sub(rows), ..area }
}

fn title(app: &App, row: &Row, width: usize) -> Line<'static> {
    let tokens = match row.tokens {
        0 => None,
        tokens @ ..10_000 => Some(format!("{tokens} tokens")),
        tokens => Some(format!("{}k tokens", tokens / 1000)),
    };
    let branch = row.worktree.as_ref().map(|tree| tree.branch.clone());
    let facts = [
        Some(row.agent.clone()),
        Some(tilde(home_of(row), app.home.as_deref())),
        branch,
        row.model.clone(),
        tokens,
    ];
    let mut line = Line::from(vec![
        Span::styled(format!("{} ", rows::icon(app, row)), app.theme.state(row.state)),
        Span::styled(text::fit(&row.name, width.saturating_sub(2)), BOLD),
    ]);
    for fact in facts.into_iter().flatten() {
        let fact = Span::styled(format!("{SEPARATOR}{}", text::line(&fact)), DIM);
        if line.width() + fact.width() <= width {
            line.push_span(fact);
        }
    }
    line
}

/// The end of the job's screen: live and in colour, or its last one, dimmed.
fn screen(app: &App, row: &Row, area: Rect, buffer: &mut Buffer) {
    let Some((_, lines)) = app.picture.as_ref().filter(|(job, _)| *job == row.id) else { return };
    // Agents pad with empty rows between the conversation and their input box.
    let blank = |line: &Line<'_>| line.spans.iter().all(|span| span.content.trim().is_empty());
    let mut shown: Vec<_> = lines.iter().collect();
    if shown.len() > area.height.into() {
        shown.dedup_by(|a, b| blank(a) && blank(b));
    }
    stack(
        shown[shown.len().saturating_sub(area.height.into())..].iter().copied().cloned(),
        area,
        buffer,
    );
    if row.host_pid.is_none() {
        let faded = DIM
            .fg(Color::Reset)
            .bg(Color::Reset)
            .remove_modifier(Modifier::BOLD | Modifier::REVERSED);
        buffer.set_style(area.intersection(buffer.area), faded);
    }
}

fn peek(app: &App, peek: &Peek, row: &Row, areas: &Areas, buffer: &mut Buffer) {
    let (inside, body) = (areas.pane_inside(), areas.peek_body(peek));
    let (lines, more) = peek.window(body.height.into());
    if body.y > inside.y + 1 {
        let bar = tabs(row).into_iter().flat_map(|tab| {
            let style = if tab == peek.tab { app.theme.accent().underlined() } else { DIM };
            [Span::styled(format!("{tab:?}"), style), Span::raw("  ")]
        });
        let away = peek
            .away
            .as_ref()
            .map(|away| Line::styled(text::fit(away, inside.width.into()), DIM.italic()));
        let more =
            Line::styled(if more && peek.tab == Tab::Conversation { "↑ more" } else { "" }, DIM);
        stack(
            [Some(bar.collect()), away, Some(more)].into_iter().flatten(),
            below(inside, 1),
            buffer,
        );
    }
    match (peek.tab, &peek.diff) {
        (Tab::Conversation, _) => stack(lines, body, buffer),
        (Tab::Screen, _) => {
            let present = if row.dialog.is_some() { &[][..] } else { peek.present() };
            let height =
                body.height.saturating_sub(present.len().min(usize::from(body.height / 2)) as u16);
            screen(app, row, Rect { height, ..body }, buffer);
            stack(present.iter().cloned(), below(body, height), buffer);
        }
        (Tab::Diff, None) => {}
        (Tab::Diff, Some(Err(why))) => {
            stack([Line::styled(why.as_str(), app.theme.state(RowState::Failed))], body, buffer)
        }
        (Tab::Diff, Some(Ok(diff))) if diff.is_empty() => {
            stack([Line::styled("No change yet", DIM)], body, buffer)
        }
        (Tab::Diff, Some(Ok(diff))) => {
            let lines = diff.iter().skip(peek.scroll).map(|(kind, line)| {
                Line::styled(
                    line.as_str(),
                    match kind {
                        DiffLine::Header => BOLD,
                        DiffLine::Hunk => app.theme.accent(),
                        DiffLine::Added => app.theme.state(RowState::Done),
                        DiffLine::Removed => app.theme.state(RowState::Failed),
                        DiffLine::Context => Style::new(),
                    },
                )
            });
            stack(lines, body, buffer);
        }
    }
}
