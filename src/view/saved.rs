//! What the view keeps in view.json between runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::job_list::ListSettings;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SavedState {
    #[serde(flatten)]
    pub(super) list: ListSettings,
    pub(super) projects: BTreeMap<PathBuf, ProjectOptions>,
}

/// What the user last chose for the new jobs of one project.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ProjectOptions {
    pub(super) agent: Option<String>,
    pub(super) model: Option<String>,
    pub(super) base: Option<String>,
    /// `None` follows the settings.
    pub(super) worktree: Option<bool>,
}
