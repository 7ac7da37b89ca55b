//! What the view's pane shows of a job: a page of its conversation, and what is unsent and unseen.

use color_eyre::eyre::Result;
use rusqlite::params;

use super::{Filter, Searcher, Store, from_word};
use crate::job::{ConversationMessage, Job, JobId, Row};
use crate::protocol::client::{MessagePage, MessagePlace, Peek, Stretch};

/// A page ends after this many messages, or with the one that takes it past this many bytes.
/// Either fills several screens.
const PAGE_MESSAGES: usize = 100;
const PAGE_BYTES: usize = 200_000;

const BEFORE: &str = "SELECT place, role, text FROM messages
                      WHERE job = ? AND place > 0 AND place < ? ORDER BY place DESC";
const AFTER: &str =
    "SELECT place, role, text FROM messages WHERE job = ? AND place > ? ORDER BY place";

impl Searcher {
    pub(crate) fn peek(&self, job: &Job, row: Row, stretch: &Stretch) -> Result<Peek> {
        let store = &self.0;
        let found = match stretch {
            Stretch::Opening { search } => store.last_match(job.id, search)?,
            Stretch::Before(_) | Stretch::After(_) => None,
        };
        let from_match = found.map(|place| Stretch::After(MessagePlace(place - 1)));
        let page = store.page(job.id, from_match.as_ref().unwrap_or(stretch))?;
        Ok(Peek {
            row,
            has_answer: job.conversation.answer_start.is_some(),
            unsent: store.unsent_replies(job)?,
            unseen: store.unseen(job)?,
            subject: None,
            page,
        })
    }
}

impl Store {
    /// The place of the latest message that has the last term of a search.
    fn last_match(&self, job: JobId, search: &str) -> Result<Option<i64>> {
        let Some(term) = Filter::parse(search).ok().and_then(|mut filter| filter.terms.pop())
        else {
            return Ok(None);
        };
        let mut query = self.0.prepare_cached(BEFORE)?;
        let mut rows = query.query(params![job.0, i64::MAX])?;
        while let Some(row) = rows.next()? {
            if term.is_in(row.get_ref(2)?.as_str()?) {
                return Ok(Some(row.get(0)?));
            }
        }
        Ok(None)
    }

    fn page(&self, job: JobId, stretch: &Stretch) -> Result<MessagePage> {
        let (sql, from) = match stretch {
            Stretch::After(place) => (AFTER, place.0),
            Stretch::Before(place) => (BEFORE, place.0),
            Stretch::Opening { .. } => (BEFORE, i64::MAX),
        };
        let mut query = self.0.prepare_cached(sql)?;
        let mut rows = query.query(params![job.0, from])?;
        let mut placed = Vec::new();
        let mut bytes = 0;
        while placed.len() < PAGE_MESSAGES
            && bytes < PAGE_BYTES
            && let Some(row) = rows.next()?
        {
            let message = ConversationMessage { role: from_word(row.get(1)?)?, text: row.get(2)? };
            bytes += message.text.len();
            placed.push((MessagePlace(row.get(0)?), message));
        }
        placed.sort_by_key(|(place, _)| *place);
        let places = placed.first().zip(placed.last()).map(|(first, last)| first.0..=last.0);
        let has = |sql, place: &MessagePlace| self.0.prepare(sql)?.exists(params![job.0, place.0]);
        Ok(MessagePage {
            has_earlier: places.as_ref().map_or(Ok(false), |places| has(BEFORE, places.start()))?,
            has_later: places.as_ref().map_or(Ok(false), |places| has(AFTER, places.end()))?,
            places,
            messages: placed.into_iter().map(|(_, message)| message).collect(),
        })
    }
}
