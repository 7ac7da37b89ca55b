//! The settings as a long-lived process holds them, read again when their file changes.

use std::path::Path;
use std::time::SystemTime;

use super::Config;

/// What tells one version of the file from the next.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    modified: SystemTime,
    bytes: u64,
}

/// The settings of a process that outlives edits to them. A mistake leaves the last good ones.
pub(crate) struct Settings {
    pub(crate) config: Config,
    pub(crate) problem: Option<String>,
    stamp: Option<Stamp>,
}

impl Settings {
    pub(crate) fn load(path: &Path) -> Self {
        let mut settings = Self { config: Config::default(), problem: None, stamp: None };
        settings.refresh(path);
        if settings.problem.is_some() {
            // The file may have turned reaping off, so nothing is reaped until it can be read.
            settings.config.reap_idle = None;
        }
        settings
    }

    /// Reads the file again if it has changed, and says whether it had.
    pub(crate) fn refresh(&mut self, path: &Path) -> bool {
        let found = std::fs::metadata(path).ok();
        let stamp = found
            .and_then(|found| Some(Stamp { modified: found.modified().ok()?, bytes: found.len() }));
        if std::mem::replace(&mut self.stamp, stamp) == stamp {
            return false;
        }
        match Config::load(path) {
            Ok(config) => {
                self.config = config;
                self.problem = None;
            }
            Err(why) => self.problem = Some(why),
        }
        true
    }
}
