//! The list: which rows are shown, in what order and groups, and which is selected.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::job::{JobId, Row, RowState};

/// In the order in which they are shown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    Pinned,
    NeedsInput,
    Working,
    Completed,
    Directory(PathBuf),
    Archived,
}

/// What the view remembers between runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    pub by_directory: bool,
    pub project_only: bool,
    pub folded: Vec<Group>,
}

impl Default for Choices {
    fn default() -> Self {
        Self { by_directory: false, project_only: false, folded: vec![Group::Archived] }
    }
}

#[derive(Clone, Debug)]
pub enum Item {
    Header {
        group: Group,
        count: usize,
        folded: bool,
    },
    Job(Arc<Row>),
    /// An empty row above a group, where there is room.
    Gap,
}

/// The selection follows the thing, not its place.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Target {
    Group(Group),
    Job(JobId),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub need_you: usize,
    pub working: usize,
    pub completed: usize,
}

#[derive(Default)]
pub struct List {
    pub choices: Choices,
    /// The checkout that the view was started in.
    pub project: PathBuf,
    rows: HashMap<JobId, Arc<Row>>,
    /// The jobs that a search found, with the text that matched.
    hits: Option<HashMap<JobId, Option<String>>>,
    stale: bool,
    /// Whether there are gaps between the groups.
    airy: bool,
    pub items: Vec<Item>,
    pub counts: Counts,
    /// Whether the jobs are in more than one directory.
    pub scattered: bool,
    target: Option<Target>,
    pub cursor: usize,
    /// The index of the first item on the screen.
    pub scroll: usize,
}

/// Where a job's work belongs: for a worktree, in its repository.
pub fn home_of(row: &Row) -> &Path {
    row.worktree.as_ref().map_or(&row.cwd, |worktree| &worktree.repository)
}

/// [`Path::starts_with`] for canonical paths, quick enough for every row at one key.
fn is_within(path: &Path, dir: &Path) -> bool {
    let [path, dir] = [path, dir].map(|path| path.as_os_str().as_encoded_bytes());
    dir == b"/" || matches!(path.strip_prefix(dir), Some([] | [b'/', ..]))
}

impl Item {
    fn target(&self) -> Option<Target> {
        match self {
            Self::Header { group, .. } => Some(Target::Group(group.clone())),
            Self::Job(row) => Some(Target::Job(row.id)),
            Self::Gap => None,
        }
    }

    /// An open group's header is stepped over.
    fn is_stop(&self) -> bool {
        !matches!(self, Self::Header { folded: false, .. } | Self::Gap)
    }
}

impl List {
    pub fn new(choices: Choices, project: PathBuf) -> Self {
        Self { choices, project, ..Self::default() }
    }

    pub fn get(&self, id: JobId) -> Option<&Arc<Row>> {
        self.rows.get(&id)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Row>> {
        self.rows.values()
    }

    pub fn put(&mut self, row: Arc<Row>) {
        // Most changes are to a row's text, and move nothing.
        let same_place = |old: &Arc<Row>| old.urgency() == row.urgency() && old.state == row.state;
        if !self.rows.insert(row.id, row.clone()).is_some_and(|old| same_place(&old)) {
            self.stale = true;
        } else if let Some(item) =
            self.items.iter_mut().find(|i| matches!(i, Item::Job(old) if old.id == row.id))
        {
            *item = Item::Job(row);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(JobId) -> bool) {
        self.rows.retain(|id, _| keep(*id));
        self.stale = true;
    }

    pub fn set_hits(&mut self, hits: Option<HashMap<JobId, Option<String>>>) {
        (self.hits, self.stale) = (hits, true);
    }

    pub fn excerpt(&self, id: JobId) -> Option<&str> {
        self.hits.as_ref()?.get(&id)?.as_deref()
    }

    pub fn choose(&mut self, change: impl FnOnce(&mut Choices)) {
        change(&mut self.choices);
        self.stale = true;
    }

    fn group_of(&self, row: &Row) -> Group {
        match row.state {
            _ if row.archived => Group::Archived,
            _ if row.pinned => Group::Pinned,
            _ if self.choices.by_directory => Group::Directory(home_of(row).into()),
            RowState::NeedsInput => Group::NeedsInput,
            RowState::Working => Group::Working,
            _ => Group::Completed,
        }
    }

    /// Brings the items and the cursor up to date with the rows.
    pub fn arrange(&mut self, airy: bool) {
        if !(std::mem::take(&mut self.stale) | (std::mem::replace(&mut self.airy, airy) != airy)) {
            return;
        }
        let in_scope =
            |row: &&Arc<Row>| !self.choices.project_only || is_within(home_of(row), &self.project);
        let mut rows: Vec<_> = self.rows.values().filter(in_scope).collect();
        self.counts = Counts::default();
        for row in rows.iter().filter(|row| !row.archived) {
            *match row.state {
                RowState::NeedsInput => &mut self.counts.need_you,
                RowState::Working => &mut self.counts.working,
                _ => &mut self.counts.completed,
            } += 1;
        }
        self.scattered = rows
            .windows(2)
            .any(|pair| home_of(pair[0]).as_os_str() != home_of(pair[1]).as_os_str());
        rows.retain(|row| self.hits.as_ref().is_none_or(|hits| hits.contains_key(&row.id)));
        rows.sort_by_cached_key(|row| row.urgency());
        let mut groups: BTreeMap<Group, Vec<&Arc<Row>>> = BTreeMap::new();
        rows.into_iter().for_each(|row| groups.entry(self.group_of(row)).or_default().push(row));

        self.items.clear();
        for (group, rows) in groups {
            let folded = self.hits.is_none() && self.choices.folded.contains(&group);
            self.items.extend(airy.then_some(Item::Gap));
            self.items.push(Item::Header { group, count: rows.len(), folded });
            self.items.extend(rows.into_iter().filter(|_| !folded).cloned().map(Item::Job));
        }
        let found = self
            .items
            .iter()
            .position(|item| self.target.is_some() && item.target() == self.target);
        self.place(found.unwrap_or(self.cursor), true);
    }

    /// Selects the nearest stop to an index, looking first in the given direction.
    pub fn place(&mut self, index: usize, down: bool) {
        let index = index.min(self.items.len().saturating_sub(1));
        let is_stop = |at: &usize| self.items.get(*at).is_some_and(Item::is_stop);
        let (below, above) = ((index..self.items.len()).find(is_stop), (0..=index).rfind(is_stop));
        self.cursor = if down { below.or(above) } else { above.or(below) }.unwrap_or(0);
        self.target = self.items.get(self.cursor).and_then(Item::target);
    }

    pub fn step(&mut self, by: isize) {
        self.place(self.cursor.saturating_add_signed(by), by > 0);
    }

    pub fn select(&mut self, id: JobId) {
        (self.target, self.stale) = (Some(Target::Job(id)), true);
    }

    pub fn selected(&self) -> Option<&Arc<Row>> {
        match self.items.get(self.cursor)? {
            Item::Job(row) => Some(row),
            _ => None,
        }
    }

    /// The next job after the selected one that needs input, round the end.
    pub fn next_in_need(&self) -> Option<&Arc<Row>> {
        let (before, after) = self.items.split_at(self.cursor.min(self.items.len()));
        after.iter().skip(1).chain(before).find_map(|item| match item {
            Item::Job(row) if row.state == RowState::NeedsInput => Some(row),
            _ => None,
        })
    }

    /// Folds or unfolds the group of the item at an index, and selects it.
    pub fn fold(&mut self, index: usize, fold: bool) {
        let header = self.items.iter().take(index + 1).rev().find_map(|item| match item {
            Item::Header { group, folded, .. } => Some((group.clone(), *folded)),
            _ => None,
        });
        let Some((group, _)) = header.filter(|(_, folded)| *folded != fold && self.hits.is_none())
        else {
            return;
        };
        self.choose(|choices| {
            choices.folded.retain(|folded| *folded != group);
            choices.folded.extend(fold.then(|| group.clone()));
        });
        self.target = Some(Target::Group(group));
    }

    /// Scrolls no further than keeps the selection, and the header above it, in view.
    pub fn reveal(&mut self, height: usize) {
        let lowest = (self.cursor + 1).saturating_sub(height);
        let highest = self
            .cursor
            .saturating_sub(1 + usize::from(self.airy))
            .min(self.items.len().saturating_sub(height));
        self.scroll = self.scroll.min(highest).max(lowest);
    }

    pub fn visible(&self, height: usize) -> &[Item] {
        let rest = &self.items[self.scroll.min(self.items.len())..];
        &rest[..height.min(rest.len())]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_holds_its_subdirectories_and_not_its_namesakes() {
        let paths = ["/", "/shop", "/shop/src", "/shop-old"].map(Path::new);
        for (path, dir) in paths.iter().flat_map(|path| paths.map(|dir| (path, dir))) {
            assert_eq!(is_within(path, dir), path.starts_with(dir), "{path:?} in {dir:?}");
        }
    }
}
