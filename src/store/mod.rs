//! SQLite: jobs, replies, messages and events. Only the supervisor opens it.

mod comments;
mod file;
mod filter;
mod migrate;
mod peek;
mod query;
pub mod record;
mod search;

use std::collections::HashMap;
use std::path::Path;

use color_eyre::eyre::Result;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use file::DatabaseFile;
pub(crate) use filter::Filter;
pub use migrate::Withheld;
pub(crate) use query::EVENT_PAGE;
pub(crate) use search::{Matches, Searcher};

use crate::job::{Delivery, Event, Job, JobId, ReplyId, Role, SealedEnv};
use crate::lifecycle::Write;
use crate::protocol::client::RequestKey;
use crate::worktree::Workspace;

/// Months of heavy use, in about 10 MB.
const MAX_EVENTS: i64 = 100_000;

/// A client repeats a request within seconds.
const MAX_REQUESTS: i64 = 10_000;

/// A connection to the database.
pub struct Store(Connection);

/// One step of one job, which is stored whole or not at all.
pub struct Commit<'a> {
    /// Its record after the step.
    pub job: &'a Job,
    /// What else the step stores.
    pub writes: Vec<&'a Write>,
    /// The request that led to it, if a repeat of that would do harm.
    pub request: Option<RequestKey>,
    /// Its environment, at its dispatch.
    pub env: Option<&'a SealedEnv>,
    /// The time of its events.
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

    /// Every job. One whose record cannot be read comes as a failed stand-in.
    pub fn jobs(&self) -> Result<Vec<Job>> {
        let texts =
            self.all("SELECT job, id, text FROM replies WHERE closed IS NULL", [], |row| {
                Ok(((JobId(row.get(0)?), ReplyId(row.get(1)?)), row.get(2)?))
            })?;
        let mut texts: HashMap<_, String> = texts.into_iter().collect();
        self.all("SELECT id, record FROM jobs", [], |row| {
            let id = JobId(row.get(0)?);
            let stored = String::from_utf8_lossy(row.get_ref(1)?.as_bytes()?);
            let mut job = record::decode(&stored).unwrap_or_else(|error| {
                tracing::error!("the record of job {id} cannot be read: {error}");
                // Any change to the stand-in replaces the record, which someone may yet mend.
                let _ =
                    self.run("INSERT OR IGNORE INTO damaged VALUES (?, ?)", params![id.0, stored]);
                record::stand_in(id, &stored, &error.to_string())
            });
            job.outbox.fill_texts(|reply| texts.remove(&(id, reply)).unwrap_or_default().into());
            Ok(job)
        })
    }

    pub(crate) fn environment(&self, job: JobId) -> Result<SealedEnv> {
        let mut query = self.0.prepare_cached("SELECT sealed FROM environments WHERE job = ?")?;
        Ok(serde_json::from_str(&query.query_one([job.0], |row| row.get::<_, String>(0))?)?)
    }

    pub(crate) fn set_environment(&self, job: JobId, env: &SealedEnv) -> Result<()> {
        self.run(
            "REPLACE INTO environments VALUES (?, ?)",
            params![job.0, serde_json::to_string(env)?],
        )
    }

    /// One whose record cannot be read is left out, and is then found again by its job or its place.
    pub(crate) fn workspaces(&self) -> Result<Vec<Workspace>> {
        let read =
            |row: &rusqlite::Row<'_>| Ok(serde_json::from_slice(row.get_ref(0)?.as_bytes()?).ok());
        Ok(self.all("SELECT record FROM workspaces", [], read)?.into_iter().flatten().collect())
    }

    pub(crate) fn set_workspace(&self, workspace: &Workspace) -> Result<()> {
        let (path, record) = (workspace.path.to_string_lossy(), serde_json::to_string(workspace)?);
        self.run("REPLACE INTO workspaces VALUES (?, ?)", params![path, record])
    }

    pub(crate) fn remove_workspace(&self, path: &Path) -> Result<()> {
        self.run("DELETE FROM workspaces WHERE path = ?", [path.to_string_lossy()])
    }

    pub(crate) fn is_trusted(&self, checkout: &Path, digest: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM trusted WHERE checkout = ? AND digest = ?";
        Ok(self.0.prepare_cached(sql)?.exists(params![checkout.to_string_lossy(), digest])?)
    }

    pub(crate) fn trust(&self, checkout: &Path, digest: &str) -> Result<()> {
        self.run("REPLACE INTO trusted VALUES (?, ?)", params![checkout.to_string_lossy(), digest])
    }

    /// The start of what a job was first told.
    pub(crate) fn first_prompt(&self, job: JobId) -> Result<Option<String>> {
        let sql = "SELECT substr(text, 1, 1000) FROM replies WHERE job = ? AND id = 1";
        Ok(self.0.prepare_cached(sql)?.query_one([job.0], |row| row.get(0)).optional()?)
    }

    /// The job that a request has already taken effect on.
    pub(crate) fn outcome_of(&self, key: RequestKey) -> Result<Option<JobId>> {
        let mut query = self.0.prepare_cached("SELECT job FROM requests WHERE key = ?")?;
        Ok(query.query_one([key.0], |row| row.get(0).map(JobId)).optional()?)
    }

    /// Returns the events that it stored.
    pub fn commit(&self, commit: &Commit<'_>) -> Result<Vec<Event>> {
        let (id, transaction) = (commit.job.id, self.0.unchecked_transaction()?);
        self.run("REPLACE INTO jobs VALUES (?, ?)", params![id.0, record::encode(commit.job)?])?;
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
            Write::Comment(comment) => self.set_comment(job.id, comment)?,
            Write::DeleteComment(comment) => {
                self.run("DELETE FROM comments WHERE job = ? AND id = ?", params![id, comment.0])?;
            }
            Write::Trust(digest) => {
                job.worktree.iter().try_for_each(|tree| self.trust(&tree.project, digest))?;
            }
            Write::Remove => {
                self.run("DELETE FROM comments WHERE job = ?", [id])?;
                self.run("DELETE FROM jobs WHERE id = ?", [id])?;
                self.run("DELETE FROM environments WHERE job = ?", [id])?;
                self.run("DELETE FROM damaged WHERE job = ?", [id])?;
                self.run("DELETE FROM replies WHERE job = ?", [id])?;
                self.run("DELETE FROM messages WHERE job = ?", [id])?;
                self.run("UPDATE events SET text = '' WHERE job = ?", [id])?;
            }
        }
        Ok(None)
    }
}
