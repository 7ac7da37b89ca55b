//! The reply that carries a review's comments.

use super::anchor::is_of_old_file;
use crate::job::{Anchor, Comment, text};

/// Such as "src/cart.rs:12-14".
pub(super) fn place(anchor: &Anchor) -> String {
    let Anchor { path, line, quote, .. } = anchor;
    let is_old = is_of_old_file(quote);
    let count = quote.iter().filter(|line| is_old || !line.starts_with('-')).count() as u32;
    let lines = match count {
        0 if path.is_empty() => return "the change as a whole".into(),
        0 => String::new(),
        1 => format!(":{line}"),
        _ => format!(":{line}-{}", line + count - 1),
    };
    let side = if is_old && count > 0 { " (removed)" } else { "" };
    format!("{}{lines}{side}", text::line(path))
}

/// Takes each comment, and whether its code is still in the changes.
pub(super) fn message(comments: &[(Comment, bool)]) -> String {
    let count = text::count(comments.len(), "comment", "comments");
    let mut message = format!("I reviewed your changes, and have {count} for you to address.");
    for (number, (comment, is_found)) in (1..).zip(comments) {
        let quote = comment.anchor.quote.join("\n");
        let moved =
            if *is_found || quote.is_empty() { "" } else { " (this code may have changed since)" };
        message += &format!("\n\n{number}. {}{moved}\n", place(&comment.anchor));
        if !quote.is_empty() {
            message += &text::fenced("diff", &quote);
            message.push('\n');
        }
        message += comment.text.trim();
    }
    message
}
