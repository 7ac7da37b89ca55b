//! What a dialog asks to do, as paragraphs: a whole command, an edit or a plan.

use ratatui::style::{Color, Style};

use super::markdown::Document;
use super::paragraph::{Margin, Paragraph};
use super::theme::{ACCENT, BOLD, DIM};
use crate::job::{FileEdit, Subject};

pub(super) fn paragraphs(subject: &Subject) -> Vec<Paragraph> {
    let mut paragraphs = vec![Paragraph::blank()];
    match subject {
        Subject::Command { text, notes } => {
            paragraphs.extend(Paragraph::plain(Margin::hanging("  $ ", DIM), text, BOLD));
            for note in notes {
                paragraphs.extend(Paragraph::plain(Margin::hanging("  ", DIM), note, DIM));
            }
        }
        Subject::Edit { files } => paragraphs.extend(files.iter().flat_map(edit)),
        Subject::Plan { text } => {
            let mut document = Document::default();
            document.add_markdown(text);
            paragraphs.extend(document.paragraphs);
        }
    }
    paragraphs.push(Paragraph::blank());
    paragraphs
}

fn edit(FileEdit { path, diff }: &FileEdit) -> Vec<Paragraph> {
    let mut paragraphs = Paragraph::plain(Margin::hanging("  ", DIM), path, BOLD);
    for line in diff.lines() {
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
