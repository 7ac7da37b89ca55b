//! The form that sets the agent, model, directory, name, worktree and base branch of new jobs. The
//! values that the focused field can have are listed below the fields.

use std::collections::BTreeSet;
use std::path::PathBuf;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::actions::{Direction, FormAction, FormOutcome};
use super::draw::{DrawContext, below, draw_lines, indent};
use super::event::ViewEffect;
use super::job_list::JobList;
use super::picker::{Item, draw_items};
use super::task_box::{NextJob, TaskBox};
use super::text_box::TextBox;
use super::theme::{BOLD, DIM};
use crate::config::{Config, tilde, untilde};
use crate::job::text;

const LABEL_COLUMNS: u16 = 13;

const DEFAULT_MODEL: &str = "the agent's default";
const CURRENT_BRANCH: &str = "the branch that you are on";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    Agent,
    Model,
    Directory,
    Name,
    Worktree,
    Base,
}

impl Field {
    const ALL: [Self; 6] =
        [Self::Agent, Self::Model, Self::Directory, Self::Name, Self::Worktree, Self::Base];

    /// Whether it takes values other than the listed ones.
    fn takes_text(self) -> bool {
        !matches!(self, Self::Agent | Self::Worktree)
    }

    /// What it shows while it is empty.
    fn placeholder(self) -> &'static str {
        match self {
            Self::Agent => "none is installed",
            Self::Model => DEFAULT_MODEL,
            Self::Name => "from the task's first words",
            Self::Base => CURRENT_BRANCH,
            Self::Directory | Self::Worktree => "",
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Agent => "Agent",
            Self::Model => "Model",
            Self::Directory => "Directory",
            Self::Name => "Name",
            Self::Worktree => "Worktree",
            Self::Base => "Base",
        }
    }
}

pub(super) struct OptionsForm {
    /// In the order of [`Field::ALL`].
    values: [TextBox; 6],
    focus: Field,
    /// What the user has typed into the field, which its completions must start with. Until they
    /// type, every candidate is offered, and the first key replaces the value.
    typed: Option<String>,
    /// Every value that the field could have.
    candidates: Vec<String>,
    /// What a relative directory is relative to.
    cwd: PathBuf,
    home: Option<PathBuf>,
}

impl OptionsForm {
    pub(super) fn new(
        next: &NextJob,
        home: Option<PathBuf>,
        config: &Config,
        list: &JobList,
    ) -> Self {
        let values = [
            next.agent.clone().unwrap_or_default(),
            next.model.clone().unwrap_or_default(),
            tilde(&next.cwd, home.as_deref()),
            next.name.clone().unwrap_or_default(),
            if next.worktree { "yes" } else { "no" }.into(),
            next.base.clone().unwrap_or_default(),
        ];
        let mut form = Self {
            values: values.map(|value| TextBox::with(&value)),
            focus: Field::Agent,
            typed: None,
            candidates: Vec::new(),
            cwd: next.cwd.clone(),
            home,
        };
        form.candidates = form.known_values(config, list);
        form
    }

    pub(super) fn takes_text(&self) -> bool {
        self.focus.takes_text()
    }

    pub(super) fn perform(
        &mut self,
        action: FormAction,
        config: &Config,
        list: &JobList,
        task_box: &mut TaskBox,
        effects: &mut Vec<ViewEffect>,
    ) -> FormOutcome {
        match action {
            FormAction::Move(lines) => {
                let index =
                    (self.focus as isize + lines.signum()).rem_euclid(Field::ALL.len() as isize);
                self.focus = Field::ALL[index as usize];
                self.typed = None;
                effects.extend(self.refresh_candidates(config, list));
                FormOutcome::StayOpen
            }
            FormAction::Choose(direction) => {
                self.choose(direction);
                if self.typed == Some(self.value(self.focus)) {
                    effects.extend(self.refresh_candidates(config, list));
                }
                FormOutcome::StayOpen
            }
            FormAction::Confirm => {
                let next = self.next_job();
                if let Some(agent) = &next.agent
                    && let Err(why) = config.check_name(agent)
                {
                    return FormOutcome::Invalid(why);
                }
                effects.push(ViewEffect::CheckDirectory(next.cwd.clone()));
                if next == (NextJob { cwd: next.cwd.clone(), ..task_box.next_job().clone() })
                    && next.cwd != self.cwd
                {
                    // Only the directory has changed, so its project's own options apply.
                    task_box.move_to(next.cwd, config);
                } else {
                    effects.push(task_box.choose(next, config));
                }
                FormOutcome::Close
            }
            FormAction::Cancel => FormOutcome::Close,
        }
    }

    pub(super) fn edit(
        &mut self,
        change: impl FnOnce(&mut TextBox),
        config: &Config,
        list: &JobList,
    ) -> Option<ViewEffect> {
        if !self.takes_text() {
            self.jump(change);
            return None;
        }
        let value = &mut self.values[self.focus as usize];
        let old = value.text();
        change(value);
        // The first thing that is typed replaces the value, unless it continues a path.
        if self.typed.is_none()
            && let Some(added) = value.text().strip_prefix(&old)
        {
            let continues_path = self.focus == Field::Directory && added == "/";
            if !added.is_empty() && !continues_path {
                *value = TextBox::with(added);
            }
        }
        self.typed = Some(value.text());
        self.refresh_candidates(config, list)
    }

    /// Chooses the first value that starts with what has been typed. A key that fits none is dropped.
    fn jump(&mut self, change: impl FnOnce(&mut TextBox)) {
        let before = self.typed.clone().unwrap_or_default();
        let mut text_box = TextBox::with(&before);
        change(&mut text_box);
        let typed = text_box.text().to_lowercase();
        // A key that does not continue one value may start another.
        let starts = [Some(typed.as_str()), typed.strip_prefix(&before)];
        for start in starts.into_iter().flatten().filter(|start| !start.is_empty()) {
            if let Some(value) =
                self.candidates.iter().find(|known| known.to_lowercase().starts_with(start))
            {
                self.set_value(&value.clone());
                self.typed = Some(start.into());
                return;
            }
        }
        self.typed = None;
    }

    fn set_value(&mut self, value: &str) {
        if self.focus == Field::Agent && value != self.value(Field::Agent) {
            self.values[Field::Model as usize] = TextBox::default();
        }
        // Only a worktree has a base.
        if self.focus == Field::Worktree && value == "no" {
            self.values[Field::Base as usize] = TextBox::default();
        }
        self.values[self.focus as usize] = TextBox::with(value);
    }

    /// Puts directories that were found on disk before the other candidates.
    pub(super) fn add_paths(&mut self, typed: &str, mut found: Vec<String>) {
        if self.focus == Field::Directory && self.typed.as_deref() == Some(typed) {
            found.retain(|path| path.ends_with('/'));
            self.candidates
                .retain(|known| !found.contains(&format!("{known}/")) && !found.contains(known));
            self.candidates.splice(..0, found);
        }
    }

    /// Takes the branches of the directory's repository.
    pub(super) fn set_branches(&mut self, branches: Vec<String>) {
        if self.focus == Field::Base {
            self.candidates = [String::new()].into_iter().chain(branches).collect();
        }
    }

    fn value(&self, field: Field) -> String {
        self.values[field as usize].text().trim().to_owned()
    }

    /// Returns the effect that looks on disk for more, for a half-typed path or a branch.
    fn refresh_candidates(&mut self, config: &Config, list: &JobList) -> Option<ViewEffect> {
        if self.focus == Field::Base && self.typed.is_some() {
            return None;
        }
        self.candidates = self.known_values(config, list);
        if self.focus == Field::Base {
            return Some(ViewEffect::ListBranches(self.next_job().cwd));
        }
        let typed = self.typed.clone().filter(|_| self.focus == Field::Directory)?;
        Some(ViewEffect::ListPaths { typed, relative_to: self.cwd.clone() })
    }

    /// The values for the focused field that the settings and the existing jobs suggest.
    fn known_values(&self, config: &Config, list: &JobList) -> Vec<String> {
        match self.focus {
            Field::Agent => config.agent_names().into_iter().map(String::from).collect(),
            Field::Model => {
                let agent = self.value(Field::Agent);
                let used =
                    list.all().filter(|row| row.agent == agent).filter_map(|row| row.model.clone());
                let listed =
                    config.agents.get(&agent).into_iter().flat_map(|own| own.models.clone());
                listed
                    .chain(used)
                    .chain([String::new()])
                    .collect::<BTreeSet<_>>()
                    .into_iter()
                    .collect()
            }
            Field::Directory => {
                let projects = list.recent_projects().into_iter();
                projects.map(|dir| tilde(dir, self.home.as_deref())).collect()
            }
            Field::Name | Field::Base => Vec::new(),
            Field::Worktree => vec!["yes".into(), "no".into()],
        }
    }

    fn completions(&self) -> Vec<&str> {
        let typed = self.typed.as_deref().filter(|_| self.takes_text()).unwrap_or_default();
        self.candidates
            .iter()
            .map(String::as_str)
            .filter(|known| known.starts_with(typed))
            .collect()
    }

    /// Fills in the next or the previous completion. If it is the only one, it counts as typed.
    fn choose(&mut self, direction: Direction) {
        let completions = self.completions();
        let count = completions.len();
        let index = self
            .chosen()
            .map_or(0, |at| (at + count).saturating_add_signed(direction.sign()) % count);
        let Some(chosen) = completions.get(index).map(|chosen| chosen.to_string()) else { return };
        if count == 1 && !chosen.is_empty() {
            self.typed = Some(chosen.clone());
        }
        self.set_value(&chosen);
    }

    /// Which of the completions the field holds.
    fn chosen(&self) -> Option<usize> {
        let value = self.value(self.focus);
        self.completions().iter().position(|known| *known == value)
    }

    fn next_job(&self) -> NextJob {
        let filled = |field| Some(self.value(field)).filter(|value| !value.is_empty());
        let directory = untilde(&self.value(Field::Directory), self.home.as_deref());
        NextJob {
            agent: filled(Field::Agent),
            model: filled(Field::Model),
            cwd: self.cwd.join(directory).components().collect(),
            worktree: self.value(Field::Worktree) == "yes" || filled(Field::Base).is_some(),
            base: filled(Field::Base),
            name: filled(Field::Name),
        }
    }

    pub(super) fn draw(
        &self,
        context: &DrawContext<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) -> Option<Position> {
        let mut lines = vec![Line::styled("New jobs", BOLD)];
        for (field, value) in Field::ALL.into_iter().zip(&self.values) {
            let is_focused = field == self.focus;
            let pointer = if is_focused { "❯" } else { " " };
            let label = text::pad(&format!("{pointer} {}", field.label()), LABEL_COLUMNS.into());
            let shown = if value.is_empty() {
                Span::styled(field.placeholder(), DIM)
            } else if field == Field::Worktree && self.next_job().worktree {
                Span::raw("yes")
            } else if is_focused && field.takes_text() {
                Span::default()
            } else {
                Span::raw(text::line(&value.shown()))
            };
            lines.push(Line::from(vec![
                Span::styled(label, if is_focused { context.theme.accent() } else { DIM }),
                shown,
            ]));
        }
        let choices = indent(below(area, lines.len() as u16 + 1), LABEL_COLUMNS - 2);
        draw_lines(lines, area, buffer);
        let item = |value: &str| Item {
            value: (),
            label: if value.is_empty() { self.focus.placeholder() } else { value }.into(),
            note: String::new(),
        };
        let items: Vec<_> = self.completions().into_iter().map(item).collect();
        draw_items(&items.iter().collect::<Vec<_>>(), self.chosen(), context, choices, buffer);

        let field =
            Rect { y: area.y + 1 + self.focus as u16, height: 1, ..indent(area, LABEL_COLUMNS) };
        let text_box = self.takes_text().then_some(&self.values[self.focus as usize])?;
        text_box.draw(field.intersection(area), buffer)
    }
}
