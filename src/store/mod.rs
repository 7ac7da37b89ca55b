//! SQLite: jobs, replies, messages and events. Only the supervisor opens it.

mod filter;
mod query;
mod search;

use std::collections::HashMap;
use std::path::Path;

use color_eyre::eyre::{Result, WrapErr, bail};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use filter::Filter;
pub use query::EVENT_PAGE;
pub use search::{Found, Searcher};

use crate::job::{Delivery, Event, Job, JobId, ReplyId, Role, SealedEnv};
use crate::lifecycle::Write;
use crate::protocol::client::RequestKey;

/// Step N takes a database from `user_version` N to N + 1. A released step never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("schema.sql"),
    // Format 2 has the same tables, with values in them that a reader of format 1 does not know.
    "",
];

/// Months of heavy use, in about 10 MB.
const MAX_EVENTS: i64 = 100_000;

/// A client repeats a request within seconds.
const MAX_REQUESTS: i64 = 10_000;

pub struct Store(Connection);

/// One step of one job, which is stored whole or not at all.
pub struct Commit<'a> {
    pub job: &'a Job,
    pub writes: Vec<&'a Write>,
    pub request: Option<RequestKey>,
    pub env: Option<&'a SealedEnv>,
    pub at: Timestamp,
}

/// The name that serde gives a unit variant.
fn word(variant: impl Serialize) -> Result<String> {
    Ok(serde_json::to_value(variant)?.as_str().unwrap_or_default().to_owned())
}

fn from_word<T: DeserializeOwned>(word: String) -> Result<T> {
    Ok(serde_json::from_value(word.into())?)
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        Self::migrated(path).wrap_err_with(|| format!("cannot use the database {}", path.display()))
    }

    fn migrated(path: &Path) -> Result<Self> {
        let mut db = Connection::open(path)?;
        let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let Some(steps) = MIGRATIONS.get(version as usize..) else {
            bail!("a newer roost wrote it (format {version}), so it was left alone; upgrade roost");
        };
        db.set_prepared_statement_cache_capacity(32);
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
             PRAGMA cache_size = -1000; PRAGMA journal_size_limit = 8388608;",
        )?;
        for (step, done) in steps.iter().zip(version + 1..) {
            let change = db.transaction()?;
            change.execute_batch(step)?;
            change.pragma_update(None, "user_version", done)?;
            change.commit()?;
        }
        Ok(Self(db))
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.0.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&rusqlite::Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.0.prepare_cached(sql)?.query_and_then(params, read)?.collect()
    }

    pub fn jobs(&self) -> Result<Vec<Job>> {
        let texts =
            self.all("SELECT job, id, text FROM replies WHERE closed IS NULL", [], |row| {
                Ok(((JobId(row.get(0)?), ReplyId(row.get(1)?)), row.get(2)?))
            })?;
        let mut texts: HashMap<_, String> = texts.into_iter().collect();
        self.all("SELECT id, record FROM jobs", [], |row| {
            let id = JobId(row.get(0)?);
            let job = serde_json::from_str(row.get_ref(1)?.as_str()?);
            let mut job: Job =
                job.wrap_err_with(|| format!("the record of job {id} is damaged"))?;
            for reply in &mut job.outbox {
                reply.text = texts.remove(&(id, reply.id)).unwrap_or_default().into();
            }
            Ok(job)
        })
    }

    pub fn environment(&self, job: JobId) -> Result<SealedEnv> {
        let mut query = self.0.prepare_cached("SELECT sealed FROM environments WHERE job = ?")?;
        Ok(serde_json::from_str(&query.query_one([job.0], |row| row.get::<_, String>(0))?)?)
    }

    pub fn set_environment(&self, job: JobId, env: &SealedEnv) -> Result<()> {
        self.run(
            "REPLACE INTO environments VALUES (?, ?)",
            params![job.0, serde_json::to_string(env)?],
        )
    }

    /// The job that a request has already taken effect on.
    pub fn outcome_of(&self, key: RequestKey) -> Result<Option<JobId>> {
        let mut query = self.0.prepare_cached("SELECT job FROM requests WHERE key = ?")?;
        Ok(query.query_one([key.0], |row| row.get(0).map(JobId)).optional()?)
    }

    /// Returns the events that it stored.
    pub fn commit(&self, commit: &Commit<'_>) -> Result<Vec<Event>> {
        let (id, transaction) = (commit.job.id, self.0.unchecked_transaction()?);
        self.run(
            "REPLACE INTO jobs VALUES (?, ?)",
            params![id.0, serde_json::to_string(commit.job)?],
        )?;
        commit.env.map_or(Ok(()), |env| self.set_environment(id, env))?;
        if let Some(key) = commit.request {
            self.run("INSERT INTO requests (key, job) VALUES (?, ?)", params![key.0, id.0])?;
            self.run(
                "DELETE FROM requests WHERE seq <= ?",
                [self.0.last_insert_rowid() - MAX_REQUESTS],
            )?;
        }
        let mut events = Vec::new();
        for write in &commit.writes {
            events.extend(self.write(commit, write)?);
        }
        transaction.commit()?;
        if commit.writes.iter().any(|write| matches!(write, Write::Conceal(_))) {
            // The log still holds the page as it was.
            let _ = self.0.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        }
        Ok(events)
    }

    fn next_place(&self, job: JobId) -> Result<i64> {
        let sql = "SELECT coalesce(max(place), 0) + 1 FROM messages WHERE job = ?";
        Ok(self.0.prepare_cached(sql)?.query_one([job.0], |row| row.get(0))?)
    }

    fn add_reply_to_messages(&self, job: JobId, reply: ReplyId, place: Option<i64>) -> Result<()> {
        self.run(
            "INSERT INTO messages (job, place, reply, role, text)
             SELECT job, ?, id, ?, text FROM replies WHERE job = ? AND id = ?
             ON CONFLICT DO UPDATE SET place = excluded.place",
            params![place, word(Role::User)?, job.0, reply.0],
        )
    }

    fn write(&self, &Commit { job, at, .. }: &Commit<'_>, write: &Write) -> Result<Option<Event>> {
        let (id, millis) = (job.id.0, at.as_millisecond());
        match write {
            Write::Event(kind, text, reply) => {
                self.run(
                    "INSERT INTO events (at, job, name, kind, text, reply) VALUES (?, ?, ?, ?, ?, ?)",
                    params![millis, id, job.name, word(kind)?, text, reply.map(|reply| reply.0)],
                )?;
                let seq = self.0.last_insert_rowid();
                self.run("DELETE FROM events WHERE seq <= ?", [seq - MAX_EVENTS])?;
                let (at, name, text) =
                    (Timestamp::from_millisecond(millis)?, job.name.clone(), text.clone());
                return Ok(Some(Event {
                    seq,
                    at,
                    job: job.id,
                    name,
                    kind: *kind,
                    text,
                    reply: *reply,
                }));
            }
            Write::Queue(reply, text) => {
                self.run(
                    "INSERT INTO replies VALUES (?, ?, ?, NULL, ?)",
                    params![id, reply.0, millis, text],
                )?;
            }
            Write::Index(reply) => self.add_reply_to_messages(job.id, *reply, None)?,
            Write::Close(reply, end) => {
                self.run(
                    "UPDATE replies SET closed = ? WHERE job = ? AND id = ?",
                    params![word(end)?, id, reply.0],
                )?;
                if *end == Delivery::Delivered {
                    self.add_reply_to_messages(job.id, *reply, Some(self.next_place(job.id)?))?;
                } else {
                    let sql = "UPDATE messages SET place = NULL WHERE job = ? AND reply = ?";
                    self.run(sql, params![id, reply.0])?;
                }
            }
            Write::Conceal(reply) => {
                self.run("DELETE FROM replies WHERE job = ? AND id = ?", params![id, reply.0])?;
            }
            Write::Message(message) => self.run(
                "INSERT INTO messages (job, place, role, text) VALUES (?, ?, ?, ?)",
                params![id, self.next_place(job.id)?, word(message.role)?, message.text],
            )?,
            Write::Remove => {
                self.run("DELETE FROM jobs WHERE id = ?", [id])?;
                self.run("DELETE FROM environments WHERE job = ?", [id])?;
                self.run("DELETE FROM replies WHERE job = ?", [id])?;
                self.run("DELETE FROM messages WHERE job = ?", [id])?;
                self.run("UPDATE events SET text = '' WHERE job = ?", [id])?;
            }
        }
        Ok(None)
    }
}
