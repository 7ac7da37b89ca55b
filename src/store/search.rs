//! Finding jobs. A term matches anywhere, inside words too, so Chinese and punctuation need no rules.

use std::collections::HashMap;
use std::path::Path;

use color_eyre::eyre::Result;
use rusqlite::{Connection, OpenFlags, params};

use super::{Store, message_keys};
use crate::job::{JobId, Row, State, text};

/// Longer than anyone searches for.
const MAX_FILTER_BYTES: usize = 1000;

/// The index holds runs of three characters. Shorter terms are found by reading.
const INDEXED_CHARS: usize = 3;

/// How much of the text before a match an excerpt shows.
const LEAD_CHARS: usize = 10;

type Mark = (&'static str, fn(&Row) -> bool);

/// What `s:` takes beside the states.
const MARKS: [Mark; 4] = [
    ("reaped", |row| row.reaped),
    ("pinned", |row| row.pinned),
    ("archived", |row| row.archived),
    ("unread", |row| row.unread),
];

/// Words that must all match, `"a phrase"`, `s:STATE` and `a:AGENT`.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    states: Vec<String>,
    agents: Vec<String>,
    terms: Vec<String>,
}

impl Filter {
    pub fn parse(filter: &str) -> Result<Self, String> {
        if filter.len() > MAX_FILTER_BYTES {
            return Err(format!("a search may have {MAX_FILTER_BYTES} bytes"));
        }
        let (filter, mut parsed) = (filter.to_lowercase().replace('\0', ""), Self::default());
        let quoted = filter.matches('"').count().is_multiple_of(2);
        for (index, part) in filter.split(|c| c == '"' && quoted).enumerate() {
            if index % 2 == 1 {
                parsed.terms.extend((!part.is_empty()).then(|| part.into()));
                continue;
            }
            for word in part.split_whitespace() {
                match word.split_once(':') {
                    Some(("s", state)) => parsed.states.push(state.replace('-', "_")),
                    Some(("a", agent)) => parsed.agents.push(agent.into()),
                    _ => parsed.terms.push(word.into()),
                }
            }
        }
        let names = State::ALL.map(State::name).into_iter().chain(MARKS.map(|mark| mark.0));
        let names: Vec<_> = names.collect();
        match parsed.states.iter().find(|state| !names.iter().any(|name| name.starts_with(*state)))
        {
            Some(state) => {
                Err(format!("no state is named `{state}`; they are {}", names.join(", ")))
            }
            None => Ok(parsed),
        }
    }

    pub fn has_terms(&self) -> bool {
        !self.terms.is_empty()
    }

    /// Whether the row passes `s:` and `a:`. Several of either mean any of them.
    pub fn admits(&self, row: &Row) -> bool {
        let is = |state: &String| {
            row.state.name().starts_with(state)
                || MARKS.iter().any(|(name, holds)| name.starts_with(state) && holds(row))
        };
        let by = |agent: &String| row.agent.to_lowercase().starts_with(agent);
        (self.states.is_empty() || self.states.iter().any(is))
            && (self.agents.is_empty() || self.agents.iter().any(by))
    }
}

/// Rows, each with the text that matched.
pub type Found = Vec<(Row, Option<String>)>;

/// Whether the text has the term, which is in lower case, in any case.
fn holds(text: &str, term: &str) -> bool {
    memchr::memmem::find(text.to_lowercase().as_bytes(), term.as_bytes()).is_some()
}

/// Whether the term is in what the row itself shows.
fn shows(row: &Row, term: &str) -> bool {
    let branch = row.worktree.as_ref().map_or("", |worktree| &worktree.branch);
    [&row.name, &*row.cwd.to_string_lossy(), branch, row.text()]
        .iter()
        .any(|text| holds(text, term))
        || row.id.has_prefix(term)
}

/// A connection of its own, so that a search holds nothing else up.
pub struct Searcher(Store);

impl Searcher {
    pub fn open(path: &Path) -> Result<Self> {
        let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        // One snapshot for the whole search, read in place.
        db.execute_batch("PRAGMA mmap_size = 1073741824; BEGIN")?;
        Ok(Self(Store(db)))
    }

    /// The rows that match every term. The first `excerpts` come with the text that matched.
    pub fn find(&self, filter: &Filter, rows: Vec<Row>, excerpts: usize) -> Result<Found> {
        let indexed = filter.terms.iter().map(|term| self.look_up(term));
        let terms: Vec<_> = filter.terms.iter().zip(indexed.collect::<Result<Vec<_>>>()?).collect();
        let mut found = Found::new();
        'rows: for row in rows {
            let mut source = None;
            for (term, indexed) in &terms {
                let said = indexed.as_ref().map(|keys| keys.get(&row.id).copied());
                let key = match said {
                    Some(Some(key)) => Some(key),
                    _ if shows(&row, term) => continue,
                    Some(None) => None,
                    None => self.scan(row.id, term)?,
                };
                let Some(key) = key else { continue 'rows };
                source = source.or(Some((key, term)));
            }
            let source = source.filter(|_| found.len() < excerpts);
            found.push((row, source.map(|(key, term)| self.excerpt(key, term)).transpose()?));
        }
        Ok(found)
    }

    /// For each job, its last message that holds the term. `None` if the index cannot tell.
    fn look_up(&self, term: &str) -> Result<Option<HashMap<JobId, i64>>> {
        if term.chars().count() < INDEXED_CHARS {
            return Ok(None);
        }
        let phrase = format!("\"{}\"", term.replace('"', "\"\""));
        let keys =
            self.0.all("SELECT rowid FROM search WHERE search MATCH ?", [phrase], |row| {
                Ok(row.get(0)?)
            })?;
        Ok(Some(keys.into_iter().map(|key: i64| (JobId((key >> 31) as u32), key)).collect()))
    }

    /// The job's last message that holds the term, found by reading.
    fn scan(&self, job: JobId, term: &str) -> Result<Option<i64>> {
        let sql = "SELECT key, text FROM messages WHERE key BETWEEN ? AND ? ORDER BY key DESC";
        let mut query = self.0.0.prepare_cached(sql)?;
        let mut messages = query.query(message_keys(job))?;
        while let Some(message) = messages.next()? {
            if holds(message.get_ref(1)?.as_str()?, term) {
                return Ok(Some(message.get(0)?));
            }
        }
        Ok(None)
    }

    fn excerpt(&self, key: i64, term: &str) -> Result<String> {
        let sql = "SELECT text FROM messages WHERE key = ?";
        let text: String =
            self.0.all(sql, params![key], |row| Ok(row.get(0)?))?.pop().unwrap_or_default();
        let lower = text.to_lowercase();
        let before = lower.find(term).map_or(0, |at| lower[..at].chars().count());
        let start =
            text.char_indices().nth(before.saturating_sub(LEAD_CHARS)).map_or(0, |(at, _)| at);
        Ok([if start > 0 { "…" } else { "" }, &text::line(&text[start..])].concat())
    }
}
