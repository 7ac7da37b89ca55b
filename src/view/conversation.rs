//! A page of a job's conversation as paragraphs. It is built in the background, as an answer can be
//! huge.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::markdown::Document;
use super::paragraph::{Margin, Paragraph};
use super::subject;
use super::syntax::{self, ColouredCode};
use super::theme::{ACCENT, DIM};
use crate::job::Role;
use crate::protocol::client::{MessagePage, MessagePlace, Peek, Stretch};

/// What the pane shows of one job.
pub(super) struct LoadedPeek {
    /// Its page has become the passage.
    pub(super) peek: Peek,
    pub(super) asked: Stretch,
    pub(super) passage: Arc<Passage>,
    pub(super) found: Option<Match>,
    /// What its dialog asks to do.
    pub(super) subject: Option<Arc<[Paragraph]>>,
}

impl LoadedPeek {
    pub(super) fn new(mut peek: Peek, asked: Stretch) -> Self {
        let passage = Passage::new(std::mem::take(&mut peek.page));
        let found = match &asked {
            Stretch::Opening { search } => terms(search).iter().find_map(|term| passage.find(term)),
            Stretch::Before(_) | Stretch::After(_) => None,
        };
        let subject = peek.subject.take().map(|subject| subject::paragraphs(&subject).into());
        Self { peek, asked, passage: passage.into(), found, subject }
    }
}

/// The paragraph in which a search matched.
pub(super) struct Match {
    pub(super) index: usize,
    /// The paragraph with the match in reverse video.
    pub(super) marked: Paragraph,
}

/// One page, ready to be wrapped.
pub(super) struct Passage {
    document: Document,
    /// The first paragraph of the last message.
    last_message: usize,
    pub(super) places: Option<RangeInclusive<MessagePlace>>,
    pub(super) has_earlier: bool,
    pub(super) has_later: bool,
}

impl Passage {
    fn new(MessagePage { messages, places, has_earlier, has_later }: MessagePage) -> Self {
        let mut document = Document::default();
        let mut last_message = 0;
        for (index, message) in messages.iter().enumerate() {
            // Tool calls stand right below what led to them.
            if message.role != Role::Tool && (index > 0 || has_earlier) {
                document.paragraphs.push(Paragraph::blank());
            }
            last_message = document.paragraphs.len();
            match message.role {
                Role::User => {
                    let margin = Margin::hanging("› ", ACCENT);
                    document.paragraphs.extend(Paragraph::plain(margin, &message.text, DIM));
                }
                Role::Agent => document.add_markdown(&message.text),
                Role::Tool => {
                    let margin = Margin::hanging("● ", DIM);
                    document.paragraphs.push(Paragraph::one_row(margin, &message.text, DIM));
                }
            }
        }
        Self { document, last_message, places, has_earlier, has_later }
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

    /// The first match. A page that was opened for a search starts at the message that has it.
    fn find(&self, term: &str) -> Option<Match> {
        self.paragraphs().iter().enumerate().find_map(|(index, paragraph)| {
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
