//! What a dialog asks to do, as paragraphs: a whole command, an edit or a plan.

use ratatui::style::{Color, Style};

use super::markdown::Document;
use super::paragraph::{Margin, Paragraph};
use super::theme::{ACCENT, BOLD, DIM};
use crate::job::text::spelled_out;
use crate::job::{FileEdit, Proposal, Subject};

pub(super) fn paragraphs(subject: &Subject) -> Vec<Paragraph> {
    let mut paragraphs = Vec::new();
    for note in &subject.notes {
        paragraphs.extend(Paragraph::plain(Margin::hanging("  ", DIM), note, Style::new()));
    }
    paragraphs.push(Paragraph::blank());
    match &subject.proposal {
        Proposal::Command { text } => {
            paragraphs.extend(Paragraph::plain(
                Margin::hanging("  $ ", DIM),
                &spelled_out(text),
                BOLD,
            ));
        }
        Proposal::Edit { files } => paragraphs.extend(files.iter().flat_map(edit)),
        Proposal::Plan { text } => {
            let mut document = Document::default();
            document.add_markdown(&spelled_out(text));
            paragraphs.extend(document.paragraphs);
        }
    }
    paragraphs.push(Paragraph::blank());
    paragraphs
}

fn edit(FileEdit { path, diff }: &FileEdit) -> Vec<Paragraph> {
    let mut paragraphs = Paragraph::plain(Margin::hanging("  ", DIM), &spelled_out(path), BOLD);
    for line in spelled_out(diff).lines() {
        let (sign, text, style) = match line.split_at_checked(1) {
            Some(("+", text)) => ("  + ", text, Style::new().fg(Color::Green)),
            Some(("-", text)) => ("  - ", text, Style::new().fg(Color::Red)),
            Some((" ", text)) => ("    ", text, Style::new()),
            _ => ("  ", line, ACCENT),
        };
        paragraphs.extend(Paragraph::plain(Margin::hanging(sign, style), text, style));
    }
    paragraphs
}
