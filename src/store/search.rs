//! Finding jobs by what was said in them. The index only says which messages are worth reading.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use color_eyre::eyre::Result;
use rusqlite::{Connection, OpenFlags, Statement};

use super::Store;
use super::filter::{Filter, Term};
use crate::job::{JobId, Row};

/// The index holds runs of three characters, so any message may have a shorter word.
const RUN_CHARS: usize = 3;

const TEXT: &str = "SELECT text FROM messages WHERE id = ?";

/// Rows, each with the text that matched.
pub(crate) type Matches = Vec<(Row, Option<String>)>;

/// A connection of its own, so that a search holds nothing else up.
pub(crate) struct Searcher(pub(super) Store);

impl Searcher {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = Connection::open_with_flags(path, flags)?;
        // One snapshot for the whole search, read in place.
        db.execute_batch("PRAGMA mmap_size = 1073741824; BEGIN")?;
        Ok(Self(Store(db)))
    }

    /// The rows that match every term. The first `excerpts` come with the text that matched.
    pub(crate) fn find(
        &self,
        filter: &Filter,
        mut rows: Vec<Row>,
        excerpts: usize,
    ) -> Result<Matches> {
        let mut sources = HashMap::new();
        for term in &filter.terms {
            let said = self.said(term, rows.iter().map(|row| row.id).collect())?;
            rows.retain(|row| said.contains_key(&row.id) || term.is_on(row));
            // The last term is quoted: it is the one being typed.
            sources.extend(said.into_iter().map(|(job, id)| (job, (id, term))));
        }
        let mut texts = self.0.0.prepare_cached(TEXT)?;
        let quoted = rows.into_iter().enumerate().map(|(place, row)| {
            let source = sources.get(&row.id).filter(|_| place < excerpts);
            let excerpt = source.map(|(id, term)| read(&mut texts, *id, |text| term.excerpt(text)));
            Ok((row, excerpt.transpose()?))
        });
        quoted.collect()
    }

    /// For those of the jobs that have the term in a message, the last such message.
    fn said(&self, term: &Term, mut jobs: HashSet<JobId>) -> Result<HashMap<JobId, i64>> {
        let (mut texts, mut said) = (self.0.0.prepare_cached(TEXT)?, HashMap::new());
        for (id, job) in self.candidates(term)?.into_iter().rev() {
            if jobs.contains(&job) && read(&mut texts, id, |text| term.is_in(text))? {
                jobs.remove(&job);
                said.insert(job, id);
            }
        }
        Ok(said)
    }

    /// The messages that may have the term, oldest first.
    fn candidates(&self, term: &Term) -> Result<Vec<(i64, JobId)>> {
        let chars: Vec<_> = term.text.chars().collect();
        let runs = chars.windows(RUN_CHARS).filter(|run| !run.contains(&' '));
        // No term holds a quotation mark.
        let runs: String = runs.map(|run| format!("\"{}\" ", String::from_iter(run))).collect();
        let message = |row: &rusqlite::Row<'_>| Ok((row.get(0)?, JobId(row.get(1)?)));
        let mut found = if runs.is_empty() {
            self.0.all("SELECT id, job FROM messages", [], message)?
        } else {
            let sql = "SELECT id, job FROM messages WHERE id IN (SELECT rowid FROM search(?))
                       UNION ALL SELECT id, job FROM messages WHERE long";
            self.0.all(sql, [runs], message)?
        };
        found.sort_unstable();
        Ok(found)
    }
}

/// Looks at a message's text where it lies.
fn read<T>(texts: &mut Statement<'_>, id: i64, look: impl FnOnce(&str) -> T) -> Result<T> {
    Ok(texts.query_row([id], |row| Ok(look(row.get_ref(0)?.as_str()?)))?)
}
