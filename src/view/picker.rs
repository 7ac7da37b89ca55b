//! A list to choose one thing from, which typing narrows.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::actions::{FormAction, FormOutcome};
use super::draw::{DrawContext, below, draw_lines};
use super::text_box::TextBox;
use super::theme::{BOLD, DIM};
use crate::job::text;

/// One line of a list of choices.
pub(super) struct Item<T> {
    pub(super) value: T,
    pub(super) label: String,
    /// Shown dimmed after the label.
    pub(super) note: String,
}

/// What a [`FormAction`] comes to in a picker.
pub(super) enum Picked<T> {
    Item(T),
    Nothing(FormOutcome),
}

pub(super) struct Picker<T> {
    title: String,
    items: Vec<Item<T>>,
    query: TextBox,
    /// The indices of the items that match the query, the best first.
    matches: Vec<usize>,
    /// An index into the matches.
    selected: usize,
}

impl<T: Clone> Picker<T> {
    pub(super) fn new(title: String, items: Vec<Item<T>>) -> Self {
        let matches = (0..items.len()).collect();
        Self { title, items, query: TextBox::default(), matches, selected: 0 }
    }

    /// Takes other items, and keeps what has been typed.
    pub(super) fn replace(&mut self, title: String, items: Vec<Item<T>>) {
        self.title = title;
        self.items = items;
        self.edit(|_| {});
    }

    pub(super) fn text_box(&self) -> &TextBox {
        &self.query
    }

    /// Keeps the items that hold every word of the query. Those whose label starts with it come
    /// first, and then those in which a later word of the label does.
    pub(super) fn edit(&mut self, change: impl FnOnce(&mut TextBox)) {
        change(&mut self.query);
        let query = self.query.text().to_lowercase();
        let is_match = |index: &usize| {
            let Item { label, note, .. } = &self.items[*index];
            let text = format!("{label} {note}").to_lowercase();
            query.split_whitespace().all(|word| text.contains(word))
        };
        self.matches = (0..self.items.len()).filter(is_match).collect();
        self.matches.sort_by_cached_key(|index| {
            let label = self.items[*index].label.to_lowercase();
            (!label.starts_with(&query), !label.contains(&format!(" {query}")))
        });
        self.selected = 0;
    }

    pub(super) fn perform(&mut self, action: FormAction) -> Picked<T> {
        match action {
            FormAction::Move(lines) => {
                let last = self.matches.len().saturating_sub(1);
                self.selected = self.selected.saturating_add_signed(lines).min(last);
            }
            FormAction::Confirm => {
                if let Some(index) = self.matches.get(self.selected) {
                    return Picked::Item(self.items[*index].value.clone());
                }
            }
            FormAction::Choose(_) => {}
            FormAction::Cancel => return Picked::Nothing(FormOutcome::Close),
        }
        Picked::Nothing(FormOutcome::StayOpen)
    }

    pub(super) fn draw(&self, context: &DrawContext<'_>, area: Rect, buffer: &mut Buffer) {
        draw_lines([Line::styled(self.title.as_str(), BOLD)], area, buffer);
        let area = below(area, 1);
        if self.matches.is_empty() && !self.items.is_empty() {
            draw_lines([Line::styled("  Nothing matches", DIM)], area, buffer);
        }
        let items: Vec<_> = self.matches.iter().map(|index| &self.items[*index]).collect();
        draw_items(&items, Some(self.selected), context, area, buffer);
    }
}

/// Draws items in two columns, scrolled so that the selected one shows.
pub(super) fn draw_items<T>(
    items: &[&Item<T>],
    selected: Option<usize>,
    context: &DrawContext<'_>,
    area: Rect,
    buffer: &mut Buffer,
) {
    let width = usize::from(area.width).saturating_sub(2);
    let first = selected.map_or(0, |index| (index + 1).saturating_sub(area.height.into()));
    let shown = items.iter().enumerate().skip(first).take(area.height.into());
    let labels = shown.clone().map(|(_, item)| item.label.width()).max().unwrap_or(0).min(width);
    let lines = shown.map(|(index, item)| {
        let is_selected = Some(index) == selected;
        let pointer = if is_selected { "❯ " } else { "  " };
        let label = text::pad(&text::line(&item.label), labels);
        let note = text::fit(&format!("  {}", text::line(&item.note)), width - labels);
        let style = if is_selected { context.theme.accent() } else { Style::new() };
        Line::from(vec![Span::styled(format!("{pointer}{label}"), style), Span::styled(note, DIM)])
    });
    draw_lines(lines, area, buffer);
}
