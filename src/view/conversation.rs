//! A job's conversation as paragraphs. It is built in the background, as an answer can be huge.

use std::sync::Arc;

use super::markdown::Document;
use super::paragraph::{Margin, Paragraph};
use super::syntax::{self, ColouredCode};
use super::theme::{ACCENT, DIM};
use crate::job::Role;
use crate::protocol::client::Detail;

/// What the pane shows of one job.
pub(super) struct LoadedDetail {
    pub(super) detail: Detail,
    pub(super) conversation: Arc<Conversation>,
    pub(super) found: Option<Match>,
}

impl LoadedDetail {
    /// `query` is the search that is in force, or empty.
    pub(super) fn new(detail: Detail, query: &str) -> Self {
        let conversation = Conversation::new(&detail);
        let found = terms(query).iter().find_map(|term| conversation.find(term));
        Self { detail, conversation: conversation.into(), found }
    }
}

/// The paragraph in which a search matched.
pub(super) struct Match {
    pub(super) index: usize,
    /// The paragraph with the match in reverse video.
    pub(super) marked: Paragraph,
}

#[derive(Default)]
pub(super) struct Conversation {
    document: Document,
    /// The first paragraph of the last message.
    last_message: usize,
}

impl Conversation {
    fn new(detail: &Detail) -> Self {
        let mut document = Document::default();
        let mut last_message = 0;
        let last_answer = detail.messages.iter().rposition(|message| message.role == Role::Agent);
        for (index, message) in detail.messages.iter().enumerate() {
            last_message = document.paragraphs.len();
            match message.role {
                Role::User => document.paragraphs.extend(Paragraph::plain(
                    Margin::hanging("› ", ACCENT),
                    &message.text,
                    DIM,
                )),
                Role::Agent => {
                    let whole = detail.answer.as_ref().filter(|_| Some(index) == last_answer);
                    document.add_markdown(whole.unwrap_or(&message.text));
                }
            }
            document.paragraphs.push(Paragraph::blank());
        }
        Self { document, last_message }
    }

    pub(super) fn paragraphs(&self) -> &[Paragraph] {
        &self.document.paragraphs
    }

    pub(super) fn last_message(&self) -> usize {
        self.last_message
    }

    pub(super) fn has_code(&self) -> bool {
        !self.document.code_blocks.is_empty()
    }

    /// Slow: call it in the background.
    pub(super) fn colour(&self) -> ColouredCode {
        syntax::colour(&self.document, self.last_message)
    }

    /// The first match in the last message, or else the latest before it.
    fn find(&self, term: &str) -> Option<Match> {
        let paragraphs = self.paragraphs();
        let mut order = (self.last_message..paragraphs.len()).chain((0..self.last_message).rev());
        order.find_map(|index| {
            let paragraph = &paragraphs[index];
            paragraph.texts().iter().enumerate().find_map(|(cell, text)| {
                let at = fold(text.as_str()).find(term)?;
                Some(Match {
                    index,
                    marked: paragraph.clone().with_reversed(cell, at..at + term.len()),
                })
            })
        })
    }
}

/// The phrases and words of a search, without its filters. A phrase's own words follow it, for
/// when it runs across paragraphs.
fn terms(query: &str) -> Vec<String> {
    let query = fold(query);
    let phrases = query.split('"').skip(1).step_by(2).map(str::trim);
    let words = query.split(|c: char| c == '"' || c.is_whitespace());
    let words = words.filter(|word| !word.starts_with("s:") && !word.starts_with("a:"));
    phrases.chain(words).filter(|term| !term.is_empty()).map(String::from).collect()
}

/// Lower case, where that leaves each character at its offset.
fn fold(text: &str) -> String {
    let lower = |c: char| c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8());
    text.chars().map(|c| lower(c).unwrap_or(c)).collect()
}
