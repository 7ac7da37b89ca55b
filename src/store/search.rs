//! Finding jobs. A term matches anywhere, inside words too, so Chinese and punctuation need no rules.

use std::collections::HashMap;
use std::path::Path;

use color_eyre::eyre::Result;
use rusqlite::{Connection, OpenFlags, params};

use super::Store;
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

/// A connection of its own, so that a search holds nothing else up.
pub struct Searcher(Store);

impl Searcher {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self(Store(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?)))
    }

    /// The rows that match every term. The first `excerpts` come with the text that matched.
    pub fn find(&self, filter: &Filter, rows: Vec<Row>, excerpts: usize) -> Result<Found> {
        let mut found: Vec<_> = (rows.into_iter())
            .map(|row| {
                let (id, name, cwd) = (row.id, &row.name, row.cwd.display());
                let branch = row.worktree.as_ref().map_or("", |worktree| &worktree.branch);
                (format!("{id}\n{name}\n{cwd}\n{branch}\n{}", row.text()).to_lowercase(), row, None)
            })
            .collect();
        for term in &filter.terms {
            let said = self.messages_with(term)?;
            found.retain_mut(|(shown, row, source)| {
                let message = said.get(&row.id).map(|key| (*key, term));
                *source = source.or(message);
                message.is_some() || shown.contains(term)
            });
        }
        let found = found.into_iter().enumerate().map(|(index, (_, row, source))| {
            let source = source.filter(|_| index < excerpts);
            Ok((row, source.map(|(key, term)| self.excerpt(key, term)).transpose()?))
        });
        found.collect()
    }

    /// For each job, its last message that holds the term.
    fn messages_with(&self, term: &str) -> Result<HashMap<JobId, i64>> {
        let read = |row: &rusqlite::Row<'_>| {
            let key: i64 = row.get(0)?;
            Ok((JobId((key >> 31) as u32), key))
        };
        let keys = if term.chars().count() >= INDEXED_CHARS {
            let phrase = format!("\"{}\"", term.replace('"', "\"\""));
            self.0.all("SELECT rowid FROM search WHERE search MATCH ?", [phrase], read)?
        } else {
            let any_case = |c: char| match c.to_uppercase().collect::<String>() {
                upper if upper.chars().count() == 1 && !upper.starts_with(c) => {
                    format!("[{c}{upper}]")
                }
                _ if "*?[".contains(c) => format!("[{c}]"),
                _ => c.into(),
            };
            // LIKE is much the faster, but folds only ASCII.
            if term.chars().all(|c| !"%_".contains(c) && (c.is_ascii() || !c.is_lowercase())) {
                self.0.all(
                    "SELECT key FROM messages WHERE text LIKE ?",
                    [format!("%{term}%")],
                    read,
                )?
            } else {
                let pattern = format!("*{}*", term.chars().map(any_case).collect::<String>());
                self.0.all("SELECT key FROM messages WHERE text GLOB ?", [pattern], read)?
            }
        };
        Ok(keys.into_iter().collect())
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
