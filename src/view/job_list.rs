//! The list: which rows are shown, in what order and groups, and which is selected.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use serde::{Deserialize, Serialize};

use super::actions::Direction;
use super::draw::{DrawContext, draw_lines};
use super::event::{ConnectionState, ViewEffect};
use super::job_row::{Columns, JobLine, SPINNER_STEP, project_dir, time_to_next_age};
use super::theme::{BOLD, DIM};
use super::worktree_marks::{awaits_review, has_landed};
use crate::config::tilde;
use crate::job::{JobId, Row, RowState, Size};
use crate::protocol::client::Hit;

/// A window this tall can spare an empty row above each group.
const MIN_ROWS_FOR_GAPS: u16 = 20;

/// In the order in which they are shown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Group {
    Pinned,
    NeedsInput,
    Working,
    ToReview,
    Failed,
    Completed,
    Directory(PathBuf),
    Archived,
}

/// How the user has arranged the list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ListSettings {
    by_directory: bool,
    folded: Vec<Group>,
}

impl Default for ListSettings {
    fn default() -> Self {
        Self { by_directory: false, folded: vec![Group::Archived] }
    }
}

#[derive(Clone, Debug)]
enum Item {
    Header {
        group: Group,
        count: usize,
        folded: bool,
    },
    Job(Arc<Row>),
    /// An empty row above a group, where there is room.
    Gap,
}

/// What is selected. It stays selected when the list is reordered.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Selection {
    Group(Group),
    Job(JobId),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Counts {
    pub(super) needs_input: usize,
    pub(super) working: usize,
    pub(super) to_review: usize,
    pub(super) failed: usize,
    pub(super) completed: usize,
    /// These are in one of the other counts too.
    pub(super) landed: usize,
}

/// What a click on the list was on.
pub(super) enum Clicked {
    /// The group is now folded or unfolded, and the effect saves that.
    Header(ViewEffect),
    SelectedJob(Arc<Row>),
    /// It is now the selected one.
    OtherJob,
    Nothing,
}

#[derive(Default)]
pub(super) struct JobList {
    settings: ListSettings,
    /// The checkout that the view was started in.
    project: PathBuf,
    /// Whether other projects' jobs are hidden, unless they need input. It is never saved, because
    /// its key is also the reflex for redrawing a terminal.
    is_project_only: bool,
    rows: HashMap<JobId, Arc<Row>>,
    /// The jobs of a full list that is still arriving.
    listing: Option<HashSet<JobId>>,
    /// The jobs that a search found, with the text that matched.
    hits: Option<HashMap<JobId, Option<String>>>,
    marked: BTreeSet<JobId>,
    /// The jobs that the user has removed, and the supervisor still has.
    hidden: HashSet<JobId>,
    needs_arranging: bool,
    /// Whether there are gaps between the groups.
    has_gaps: bool,
    items: Vec<Item>,
    counts: Counts,

    has_several_directories: bool,
    selection: Option<Selection>,
    /// The selected job as it was before it was stopped, which still decides where it is listed.
    held_place: Option<Arc<Row>>,
    /// The index of the selected item.
    cursor: usize,
    /// The index of the first item on the screen.
    scroll: usize,
}

/// [`Path::starts_with`] for canonical paths, quick enough for every row at one key.
fn is_within(path: &Path, dir: &Path) -> bool {
    let [path, dir] = [path, dir].map(|path| path.as_os_str().as_encoded_bytes());
    dir == b"/" || matches!(path.strip_prefix(dir), Some([] | [b'/', ..]))
}

impl Item {
    fn selection(&self) -> Option<Selection> {
        match self {
            Self::Header { group, .. } => Some(Selection::Group(group.clone())),
            Self::Job(row) => Some(Selection::Job(row.id)),
            Self::Gap => None,
        }
    }

    /// An open group's header is stepped over.
    fn is_selectable(&self) -> bool {
        !matches!(self, Self::Header { folded: false, .. } | Self::Gap)
    }
}

impl JobList {
    pub(super) fn new(settings: ListSettings, project: PathBuf) -> Self {
        Self { settings, project, ..Self::default() }
    }

    pub(super) fn get(&self, id: JobId) -> Option<&Arc<Row>> {
        self.rows.get(&id)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Arc<Row>> {
        self.rows.values().filter(|row| !self.hidden.contains(&row.id))
    }

    /// Whether there is nothing to show, which a filter can cause too.
    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(super) fn counts(&self) -> Counts {
        self.counts
    }

    pub(super) fn project(&self) -> &Path {
        &self.project
    }

    /// The view's own project, and then those of the jobs, the latest first.
    pub(super) fn recent_projects(&self) -> Vec<&Path> {
        let mut rows: Vec<_> = self.all().collect();
        rows.sort_unstable_by_key(|row| std::cmp::Reverse((row.created_at, row.id)));
        let dirs = [self.project()].into_iter().chain(rows.into_iter().map(|row| project_dir(row)));
        // Paths compare by components, which is slow, so the set holds them as strings.
        let mut seen = HashSet::new();
        dirs.filter(|dir| seen.insert(dir.as_os_str())).collect()
    }

    pub(super) fn is_project_only(&self) -> bool {
        self.is_project_only
    }

    /// Takes one batch of the supervisor's full list.
    pub(super) fn add_to_listing(&mut self, rows: Vec<Row>) {
        self.listing.get_or_insert_default().extend(rows.iter().map(|row| row.id));
        for row in rows {
            self.put(row.into());
        }
    }

    /// Drops the jobs that the full list did not have, which were removed while disconnected.
    pub(super) fn finish_listing(&mut self) {
        let listed = self.listing.take().unwrap_or_default();
        self.rows.retain(|id, _| listed.contains(id));
        self.needs_arranging = true;
    }

    pub(super) fn abandon_listing(&mut self) {
        self.listing = None;
    }

    pub(super) fn put(&mut self, row: Arc<Row>) {
        // Most changes are to a row's text, and move nothing.
        let place = |row: &Row| (row.urgency(), row.state, awaits_review(row), has_landed(row));
        let same_place = |old: &Arc<Row>| place(old) == place(&row);
        if !self.rows.insert(row.id, row.clone()).is_some_and(|old| same_place(&old)) {
            self.needs_arranging = true;
        } else if let Some(item) =
            self.items.iter_mut().find(|i| matches!(i, Item::Job(old) if old.id == row.id))
        {
            *item = Item::Job(row);
        }
    }

    pub(super) fn remove(&mut self, job: JobId) {
        self.rows.remove(&job);
        self.hidden.remove(&job);
        self.marked.remove(&job);
        self.needs_arranging = true;
    }

    pub(super) fn hide(&mut self, job: JobId) {
        self.hidden.insert(job);
        self.marked.remove(&job);
        self.needs_arranging = true;
    }

    pub(super) fn unhide(&mut self, job: JobId) {
        self.needs_arranging |= self.hidden.remove(&job);
    }

    pub(super) fn toggle_mark(&mut self, job: JobId) {
        if !self.marked.remove(&job) {
            self.marked.insert(job);
        }
    }

    pub(super) fn clear_marks(&mut self) {
        self.marked.clear();
    }

    /// The marked jobs, also those that a fold or a search hides.
    pub(super) fn marked_rows(&self) -> Vec<Arc<Row>> {
        self.marked.iter().filter_map(|job| self.rows.get(job)).cloned().collect()
    }

    /// Without those that the user has pinned or archived, and so wants kept, or has hidden.
    fn landed(&self) -> impl Iterator<Item = &Arc<Row>> {
        let is_shown =
            |row: &Row| !self.is_project_only || is_within(project_dir(row), &self.project);
        let landed =
            self.rows.values().filter(|row| has_landed(row) && !row.pinned && !row.archived);
        landed.filter(move |row| is_shown(row) && !self.hidden.contains(&row.id))
    }

    pub(super) fn landed_rows(&self) -> Vec<Arc<Row>> {
        self.landed().cloned().collect()
    }

    /// Shows only the jobs that a search found.
    pub(super) fn set_hits(&mut self, hits: Vec<Hit>) {
        self.hits = Some(hits.into_iter().map(|hit| (hit.id, hit.excerpt)).collect());
        self.needs_arranging = true;
    }

    pub(super) fn clear_hits(&mut self) {
        self.hits = None;
        self.needs_arranging = true;
    }

    fn excerpt(&self, id: JobId) -> Option<&str> {
        self.hits.as_ref()?.get(&id)?.as_deref()
    }

    pub(super) fn toggle_grouping(&mut self) -> ViewEffect {
        self.settings.by_directory = !self.settings.by_directory;
        self.settings_changed()
    }

    pub(super) fn toggle_project_only(&mut self) {
        self.is_project_only = !self.is_project_only;
        self.needs_arranging = true;
    }

    /// Keeps the selected row where it is until the selection leaves it. A stop would otherwise
    /// carry the selection away, and the next key would act among other neighbours.
    pub(super) fn hold_selected_in_place(&mut self) {
        if self.held_place.is_none() {
            self.held_place = self.selected().cloned();
        }
    }

    /// Lets a row that was held in place go where it belongs.
    pub(super) fn release_place(&mut self) {
        self.needs_arranging |= self.held_place.take().is_some();
    }

    /// The version of a row that decides its group and its order.
    fn placed<'a>(&'a self, row: &'a Row) -> &'a Row {
        let is_held = |held: &&Row| {
            held.id == row.id && held.pinned == row.pinned && held.archived == row.archived
        };
        self.held_place.as_deref().filter(is_held).unwrap_or(row)
    }

    /// Returns the effect that saves them.
    fn settings_changed(&mut self) -> ViewEffect {
        self.needs_arranging = true;
        ViewEffect::SaveListSettings(self.settings.clone())
    }

    fn group_of(&self, row: &Row) -> Group {
        if row.archived {
            Group::Archived
        } else if row.pinned {
            Group::Pinned
        } else if self.settings.by_directory {
            Group::Directory(project_dir(row).into())
        } else {
            match row.state {
                RowState::NeedsInput => Group::NeedsInput,
                RowState::Working => Group::Working,
                RowState::Failed => Group::Failed,
                _ if awaits_review(row) => Group::ToReview,
                _ => Group::Completed,
            }
        }
    }

    /// Brings the items and the cursor up to date with the rows.
    pub(super) fn arrange(&mut self, window: Size) {
        let has_gaps = window.rows >= MIN_ROWS_FOR_GAPS;
        if !self.needs_arranging && has_gaps == self.has_gaps {
            return;
        }
        self.needs_arranging = false;
        self.has_gaps = has_gaps;
        let in_scope = |row: &&Arc<Row>| {
            !self.is_project_only
                || row.state == RowState::NeedsInput
                || is_within(project_dir(row), &self.project)
        };
        let mut rows: Vec<_> = self
            .rows
            .values()
            .filter(|row| !self.hidden.contains(&row.id))
            .filter(in_scope)
            .collect();
        self.counts = Counts::default();
        for row in rows.iter().filter(|row| !row.archived) {
            match row.state {
                RowState::NeedsInput => self.counts.needs_input += 1,
                RowState::Working => self.counts.working += 1,
                RowState::Failed => self.counts.failed += 1,
                _ if awaits_review(row) => self.counts.to_review += 1,
                _ => self.counts.completed += 1,
            }
        }
        self.counts.landed = self.landed().count();
        self.has_several_directories = rows
            .windows(2)
            .any(|pair| project_dir(pair[0]).as_os_str() != project_dir(pair[1]).as_os_str());
        rows.retain(|row| self.hits.as_ref().is_none_or(|hits| hits.contains_key(&row.id)));
        rows.sort_by_cached_key(|row| self.placed(row).urgency());
        let mut groups: BTreeMap<Group, Vec<&Arc<Row>>> = BTreeMap::new();
        for row in rows {
            groups.entry(self.group_of(self.placed(row))).or_default().push(row);
        }

        self.items.clear();
        for (group, rows) in groups {
            let folded = self.hits.is_none() && self.settings.folded.contains(&group);
            if has_gaps {
                self.items.push(Item::Gap);
            }
            self.items.push(Item::Header { group, count: rows.len(), folded });
            if !folded {
                self.items.extend(rows.into_iter().cloned().map(Item::Job));
            }
        }
        let found = self
            .items
            .iter()
            .position(|item| self.selection.is_some() && item.selection() == self.selection);
        self.select_near(found.unwrap_or(self.cursor), Direction::Forward);
    }

    /// Selects the selectable item nearest to an index, looking first in the given direction.
    fn select_near(&mut self, index: usize, direction: Direction) {
        let index = index.min(self.items.len().saturating_sub(1));
        let is_selectable = |at: &usize| self.items.get(*at).is_some_and(Item::is_selectable);
        let below = (index..self.items.len()).find(is_selectable);
        let above = (0..=index).rfind(is_selectable);
        let nearest = match direction {
            Direction::Forward => below.or(above),
            Direction::Backward => above.or(below),
        };
        self.cursor = nearest.unwrap_or(0);
        self.selection = self.items.get(self.cursor).and_then(Item::selection);
        if self.held_place.as_ref().map(|held| held.id) != self.selected().map(|row| row.id) {
            self.release_place();
        }
    }

    pub(super) fn move_selection(&mut self, lines: isize) {
        let direction = if lines > 0 { Direction::Forward } else { Direction::Backward };
        self.select_near(self.cursor.saturating_add_signed(lines), direction);
    }

    pub(super) fn select(&mut self, id: JobId) {
        self.selection = Some(Selection::Job(id));
        self.needs_arranging = true;
    }

    /// Takes a click on that line of the list's area.
    pub(super) fn click(&mut self, line: usize) -> Clicked {
        let index = self.scroll + line;
        match self.items.get(index).cloned() {
            Some(Item::Header { folded, .. }) => Clicked::Header(self.fold(index, !folded)),
            Some(Item::Job(row)) if index == self.cursor => Clicked::SelectedJob(row),
            Some(Item::Job(_)) => {
                self.select_near(index, Direction::Forward);
                Clicked::OtherJob
            }
            Some(Item::Gap) | None => Clicked::Nothing,
        }
    }

    pub(super) fn selected(&self) -> Option<&Arc<Row>> {
        match self.items.get(self.cursor)? {
            Item::Job(row) => Some(row),
            _ => None,
        }
    }

    /// The next job after the selected one that needs input, round the end.
    pub(super) fn next_needing_input(&self) -> Option<&Arc<Row>> {
        let (before, after) = self.items.split_at(self.cursor.min(self.items.len()));
        after.iter().skip(1).chain(before).find_map(|item| match item {
            Item::Job(row) if row.state == RowState::NeedsInput => Some(row),
            _ => None,
        })
    }

    pub(super) fn fold_selected(&mut self, fold: bool) -> ViewEffect {
        self.fold(self.cursor, fold)
    }

    /// Folds or unfolds the group of the item at an index, and selects it. A search shows every
    /// hit, so nothing changes during one.
    fn fold(&mut self, index: usize, fold: bool) -> ViewEffect {
        let header =
            self.items.iter().take(index + 1).rfind(|item| matches!(item, Item::Header { .. }));
        if let Some(Item::Header { group, folded, .. }) = header
            && *folded != fold
            && self.hits.is_none()
        {
            self.settings.folded.retain(|other| other != group);
            if fold {
                self.settings.folded.push(group.clone());
            }
            self.selection = Some(Selection::Group(group.clone()));
        }
        self.settings_changed()
    }

    /// Scrolls no further than keeps the selection, and the header above it, in view.
    pub(super) fn scroll_to_selection(&mut self, height: usize) {
        let lowest = (self.cursor + 1).saturating_sub(height);
        let highest = self
            .cursor
            .saturating_sub(1 + usize::from(self.has_gaps))
            .min(self.items.len().saturating_sub(height));
        self.scroll = self.scroll.min(highest).max(lowest);
    }

    fn visible(&self, height: usize) -> &[Item] {
        let rest = &self.items[self.scroll.min(self.items.len())..];
        &rest[..height.min(rest.len())]
    }

    fn visible_rows(&self, height: usize) -> Vec<&Row> {
        let rows = self.visible(height).iter().filter_map(|item| match item {
            Item::Job(row) => Some(&**row),
            _ => None,
        });
        rows.collect()
    }

    /// How long it is until a spinner or an age on the screen changes.
    pub(super) fn time_to_next_change(
        &self,
        height: usize,
        now: Timestamp,
        connection: ConnectionState,
    ) -> Option<Duration> {
        let rows = self.visible_rows(height);
        let is_connected = connection == ConnectionState::Connected;
        if is_connected && rows.iter().any(|row| row.state == RowState::Working) {
            return Some(SPINNER_STEP);
        }
        // Waiting at least a second lets rows of about the same age share a frame.
        let soonest = rows.iter().map(|row| time_to_next_age(row, now)).min()?;
        Some(soonest.max(Duration::from_secs(1)))
    }

    pub(super) fn draw(
        &self,
        has_unsent_reply: impl Fn(JobId) -> bool,
        context: &DrawContext<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let height = usize::from(area.height);
        let wants_directory = self.has_several_directories && !self.settings.by_directory;
        let columns = Columns::fit(&self.visible_rows(height), area.width.into(), wants_directory);
        let lines = self.visible(height).iter().zip(self.scroll..).map(|(item, index)| {
            let mut line = match item {
                Item::Header { group, count, folded } => {
                    group.header(folded.then_some(*count), context)
                }
                Item::Job(row) => JobLine {
                    row,
                    excerpt: self.excerpt(row.id),
                    has_unsent_reply: has_unsent_reply(row.id),
                    is_marked: self.marked.contains(&row.id),
                }
                .to_line(columns, context),
                Item::Gap => Line::default(),
            };
            let is_selected = index == self.cursor;
            let pointer = if is_selected { "❯" } else { " " };
            line.spans.insert(0, Span::styled(pointer, context.theme.accent().bold()));
            if is_selected { line.style(context.theme.selection()) } else { line }
        });
        draw_lines(lines, area, buffer);
    }
}

impl Group {
    /// A folded group says how many jobs it hides.
    fn header(&self, hidden: Option<usize>, context: &DrawContext<'_>) -> Line<'static> {
        let title = match self {
            Self::Pinned => "Pinned".into(),
            Self::NeedsInput => "Needs input".into(),
            Self::Working => "Working".into(),
            Self::ToReview => "To review".into(),
            Self::Failed => "Failed".into(),
            Self::Completed => "Completed".into(),
            Self::Archived => "Archived".into(),
            Self::Directory(dir) => tilde(dir, context.home),
        };
        let style = if *self == Self::NeedsInput {
            context.theme.state(RowState::NeedsInput).bold()
        } else {
            BOLD
        };
        let hidden = hidden.map(|count| format!(" ▸ {count}")).unwrap_or_default();
        Line::from(vec![Span::styled(title, style), Span::styled(hidden, DIM)])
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
