//! The database as files on disk: opening them, and putting them back if they are deleted.

use std::fs;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr};
use rusqlite::Connection;

use super::{Store, Withheld, migrate};
use crate::sys;

/// An open database, and which files it is in.
pub struct DatabaseFile {
    path: PathBuf,
    identities: [Option<(u64, u64)>; 2],
    /// The connection, which is replaced when the files are put back.
    pub store: Store,
}

fn beside(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

fn identities(path: &Path) -> [Option<(u64, u64)>; 2] {
    ["", "-wal"].map(|ending| sys::file_identity(&beside(path, ending)))
}

impl DatabaseFile {
    /// Also returns the secrets that an older format had stored.
    pub fn open(path: &Path) -> Result<(Self, Withheld)> {
        let open = || -> Result<_> {
            let mut db = Connection::open(path)?;
            let format = migrate::format_of(&db)?;
            db.set_prepared_statement_cache_capacity(32);
            // On macOS, only `fullfsync` takes a commit past the drive's own cache.
            db.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                 PRAGMA secure_delete = ON; PRAGMA cache_size = -1000;
                 PRAGMA journal_size_limit = 8388608;",
            )?;
            let withheld = migrate::upgrade(&mut db, format)?;
            // The log is made at the first read.
            migrate::format_of(&db)?;
            Ok((
                Self { path: path.into(), identities: identities(path), store: Store(db) },
                withheld,
            ))
        };
        open().wrap_err_with(|| format!("cannot use the database {}", path.display()))
    }

    /// Writes the database out again if one of its files has lost its name, as what is committed
    /// to such a file ends with this process.
    pub(crate) fn keep_in_place(&mut self) -> Result<()> {
        let [database, log] = identities(&self.path);
        if [database, log] == self.identities {
            return Ok(());
        }
        let copy = beside(&self.path, ".new");
        let _ = fs::remove_file(&copy);
        self.store.0.execute("VACUUM INTO ?", [copy.to_string_lossy()])?;
        if database.is_some() && database != self.identities[0] {
            fs::rename(&self.path, beside(&self.path, ".found"))?;
        }
        // Closed first, as closing deletes whichever log then has the name.
        self.store = Store(Connection::open_in_memory()?);
        let _ = ["-wal", "-shm"].map(|ending| fs::remove_file(beside(&self.path, ending)));
        fs::rename(copy, &self.path)?;
        *self = Self::open(&self.path)?.0;
        tracing::warn!("{} was deleted or replaced, and has been put back", self.path.display());
        Ok(())
    }
}
