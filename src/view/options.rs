//! The form that sets the agent, model, directory and worktree of new jobs.

use std::collections::BTreeSet;
use std::path::PathBuf;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::actions::{FormAction, FormOutcome};
use super::draw::{DrawContext, draw_lines, indent, paragraph};
use super::event::ViewEffect;
use super::job_list::JobList;
use super::job_row::project_dir;
use super::task_box::{NextJob, TaskBox};
use super::text_box::TextBox;
use super::theme::{BOLD, DIM};
use crate::config::{Config, tilde, untilde};
use crate::job::text;

const LABEL_COLUMNS: u16 = 13;

/// More completions than fit on a screen.
const MAX_SHOWN: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    Agent,
    Model,
    Directory,
    Worktree,
}

impl Field {
    const ALL: [Self; 4] = [Self::Agent, Self::Model, Self::Directory, Self::Worktree];

    fn label(self) -> &'static str {
        match self {
            Self::Agent => "Agent",
            Self::Model => "Model",
            Self::Directory => "Directory",
            Self::Worktree => "Worktree",
        }
    }
}

pub(super) struct OptionsForm {
    /// In the order of [`Field::ALL`].
    values: [TextBox; 4],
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
            if next.worktree { "yes" } else { "no" }.into(),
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
            FormAction::Complete => {
                self.complete();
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
                task_box.set_next_job(next);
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

    /// Puts directories that were found on disk before the other candidates.
    pub(super) fn add_directories(&mut self, found: Vec<String>) {
        if self.focus == Field::Directory {
            self.candidates
                .retain(|known| !found.contains(&format!("{known}/")) && !found.contains(known));
            self.candidates.splice(..0, found);
        }
    }

    fn value(&self, field: Field) -> String {
        self.values[field as usize].text().trim().to_owned()
    }

    /// Returns the effect that looks on disk for more, if the field is a half-typed path.
    fn refresh_candidates(&mut self, config: &Config, list: &JobList) -> Option<ViewEffect> {
        self.candidates = self.known_values(config, list);
        let typed = self.typed.clone().filter(|_| self.focus == Field::Directory)?;
        Some(ViewEffect::ListDirectories { typed, relative_to: self.cwd.clone() })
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
                listed.chain(used).collect::<BTreeSet<_>>().into_iter().collect()
            }
            Field::Directory => {
                // Paths compare by components, which is slow, so the set holds them as strings.
                let mut used = BTreeSet::from([list.project().as_os_str()]);
                used.extend(list.all().map(|row| project_dir(row).as_os_str()));
                used.into_iter().map(|dir| tilde(dir.as_ref(), self.home.as_deref())).collect()
            }
            Field::Worktree => vec!["yes".into(), "no".into()],
        }
    }

    fn completions(&self) -> Vec<&str> {
        let typed = self.typed.as_deref().unwrap_or_default();
        self.candidates
            .iter()
            .map(String::as_str)
            .filter(|known| known.starts_with(typed))
            .collect()
    }

    /// Fills in the next completion. If it is the only one, it counts as typed.
    fn complete(&mut self) {
        let completions = self.completions();
        let value = self.value(self.focus);
        let next = completions.iter().position(|known| *known == value).map_or(0, |at| at + 1);
        let Some(chosen) = completions.get(next).or(completions.first()) else { return };
        let chosen = chosen.to_string();
        if completions.len() == 1 {
            self.typed = Some(chosen.clone());
        }
        self.values[self.focus as usize] = TextBox::with(&chosen);
    }

    fn next_job(&self) -> NextJob {
        let filled = |field| Some(self.value(field)).filter(|value| !value.is_empty());
        let directory = untilde(&self.value(Field::Directory), self.home.as_deref());
        NextJob {
            agent: filled(Field::Agent),
            model: filled(Field::Model),
            cwd: self.cwd.join(directory).components().collect(),
            worktree: self.value(Field::Worktree).starts_with(['y', 'Y']),
        }
    }

    pub(super) fn draw(
        &self,
        context: &DrawContext<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) -> Option<Position> {
        let label = |mark: &str, field: Field| {
            text::pad(&format!("{mark} {}", field.label()), LABEL_COLUMNS.into())
        };
        let mut lines = vec![Line::styled("New jobs", BOLD)];
        for (field, value) in Field::ALL.into_iter().zip(&self.values) {
            lines.push(Line::from(if field == self.focus {
                vec![Span::styled(label("❯", field), context.theme.accent())]
            } else if value.is_empty() {
                vec![Span::styled(label(" ", field), DIM), Span::styled("the agent's default", DIM)]
            } else {
                vec![Span::styled(label(" ", field), DIM), Span::raw(text::line(&value.shown()))]
            }));
        }
        let completions: Vec<_> =
            self.completions().into_iter().take(MAX_SHOWN).map(text::line).collect();
        lines.push(Line::default());
        lines.extend(paragraph(&completions.join("   "), DIM, area));
        draw_lines(lines, area, buffer);
        let field =
            Rect { y: area.y + 1 + self.focus as u16, height: 1, ..indent(area, LABEL_COLUMNS) };
        self.values[self.focus as usize].draw(field.intersection(area), buffer)
    }
}
