//! Brings a database of any released format up to the current one.

use std::collections::HashMap;

use color_eyre::eyre::{Result, bail};
use rusqlite::{Connection, params};

use super::record;
use crate::agents::is_harmless_flag;
use crate::job::{Env, JobId, Kind, SealedEnv, hide_arguments};

pub(crate) const FORMAT: u32 = 3;

const WORKSPACES: &str = "
    -- Every worktree that roost has made, or is about to, until it has been removed.
    CREATE TABLE IF NOT EXISTS workspaces (path TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT;
    -- What the user has written in reviews.
    CREATE TABLE IF NOT EXISTS comments (
        job INTEGER NOT NULL, id INTEGER NOT NULL, sent INTEGER NOT NULL, record TEXT NOT NULL,
        PRIMARY KEY (job, id)
    ) STRICT;
    -- The texts of .roost.toml that the user has accepted.
    CREATE TABLE IF NOT EXISTS trusted (checkout TEXT, digest TEXT, PRIMARY KEY (checkout, digest)) STRICT;
    -- Records that could not be read, as they were.
    CREATE TABLE IF NOT EXISTS damaged (job INTEGER PRIMARY KEY, record TEXT NOT NULL) STRICT;";

/// Secrets that an older format had stored, and that are now in memory alone.
pub type Withheld = HashMap<JobId, Env>;

pub(crate) fn format_of(db: &Connection) -> Result<u32> {
    let format = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format > FORMAT {
        bail!("a newer roost wrote it (format {format}), so it was left alone; upgrade roost");
    }
    Ok(format)
}

pub(crate) fn upgrade(db: &mut Connection, from: u32) -> Result<Withheld> {
    if from == FORMAT {
        return Ok(Withheld::new());
    }
    let change = db.transaction()?;
    if from == 0 {
        change.execute_batch(include_str!("schema.sql"))?;
        change.pragma_update(None, "user_version", FORMAT)?;
    }
    change.execute_batch(WORKSPACES)?;
    let withheld = withhold_secrets(&change)?;
    change.commit()?;
    if from > 0 {
        // The format is raised last, so that a crash cannot leave the old pages behind for good.
        db.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")?;
        db.pragma_update(None, "user_version", FORMAT)?;
    }
    Ok(withheld)
}

/// Earlier formats stored every value that did not look like a secret.
fn withhold_secrets(db: &Connection) -> Result<Withheld> {
    let sql = "SELECT job, sealed, record FROM environments JOIN jobs ON id = job";
    let mut query = db.prepare(sql)?;
    let rows = query.query_map([], |row| Ok((JobId(row.get(0)?), row.get(1)?, row.get(2)?)))?;
    let rows: Vec<(JobId, String, String)> = rows.collect::<Result<_, _>>()?;
    let mut withheld = Withheld::new();
    for (id, sealed, stored) in rows {
        let (Ok(mut sealed), Ok(mut job)) =
            (serde_json::from_str::<SealedEnv>(&sealed), record::decode(&stored))
        else {
            db.execute("DELETE FROM environments WHERE job = ?", [id.0])?;
            continue;
        };
        let mut secrets = sealed.withhold_variables(job.spec.seed);
        if job.spec.kind != Kind::Command {
            secrets.extend(sealed.withhold_arguments(&mut job.spec, is_harmless_flag));
        }
        if let Some(resume) = &mut job.conversation.resume {
            hide_arguments(&mut resume.argv, &secrets);
        }
        db.execute("REPLACE INTO jobs VALUES (?, ?)", params![id.0, record::encode(&job)?])?;
        db.execute(
            "REPLACE INTO environments VALUES (?, ?)",
            params![id.0, serde_json::to_string(&sealed)?],
        )?;
        withheld.insert(id, secrets);
    }
    Ok(withheld)
}
