//! The box under the list, whose text becomes a new job.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::draw::DrawContext;
use super::event::ViewEffect;
use super::history::History;
use super::saved::ProjectOptions;
use super::text_box::{TextBox, slash_command};
use crate::client::dispatch::{Plan, Start, Task, no_agent};
use crate::config::{Config, tilde};
use crate::job::{Row, check_text, text};
use crate::protocol::client::Topic;

/// A lone word this short, such as `q` or `exit`, was probably meant as a key of another program.
const SLIP_LENGTH: usize = 4;

/// So was a longer one of this few different letters, such as `jjjkk`.
const SLIP_LETTERS: usize = 3;

/// How the next job will be started.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct NextJob {
    /// `None` while no agent is installed.
    pub(super) agent: Option<String>,
    pub(super) model: Option<String>,
    pub(super) cwd: PathBuf,
    pub(super) worktree: bool,
    /// The branch that its worktree starts from and lands on, if not the one that is checked out.
    pub(super) base: Option<String>,
    /// Unlike the rest, it is for one job only.
    pub(super) name: Option<String>,
}

impl NextJob {
    /// Such as "claude (opus) in a worktree of ~/src/shop".
    pub(super) fn describe(&self, home: Option<&Path>) -> String {
        let agent = self.agent.as_deref().unwrap_or("no agent");
        let model = self.model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
        let within = if self.worktree { "in a worktree of" } else { "in" };
        let name = self.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let base = self.base.as_ref().map(|base| format!(" from {base}")).unwrap_or_default();
        text::line(&format!("{name}{agent}{model} {within} {}{base}", tilde(&self.cwd, home)))
    }
}

pub(super) struct TaskBox {
    text_box: TextBox,
    next_job: NextJob,
    /// Runs a line that starts with `!`.
    shell: String,
    /// The checkout that the view was started in.
    project: PathBuf,
    remembered: BTreeMap<PathBuf, ProjectOptions>,
    /// Whether the settings have been read yet.
    has_settings: bool,
}

impl TaskBox {
    pub(super) fn new(
        cwd: PathBuf,
        project: PathBuf,
        shell: String,
        remembered: BTreeMap<PathBuf, ProjectOptions>,
    ) -> Self {
        Self {
            text_box: TextBox::default(),
            next_job: NextJob { cwd, ..NextJob::default() },
            shell,
            project,
            remembered,
            has_settings: false,
        }
    }

    pub(super) fn text_box(&self) -> &TextBox {
        &self.text_box
    }

    pub(super) fn text_box_mut(&mut self) -> &mut TextBox {
        &mut self.text_box
    }

    pub(super) fn shell(&self) -> &str {
        &self.shell
    }

    pub(super) fn next_job(&self) -> &NextJob {
        &self.next_job
    }

    /// Takes the user's choices, and returns the effect that remembers them for their project.
    pub(super) fn choose(&mut self, next_job: NextJob, config: &Config) -> ViewEffect {
        self.next_job = next_job;
        let NextJob { agent, model, worktree, base, .. } = self.next_job.clone();
        let options = ProjectOptions {
            agent,
            model,
            base,
            worktree: (worktree != config.worktree).then_some(worktree),
        };
        let project = self.next_project().to_owned();
        self.remembered.insert(project.clone(), options.clone());
        ViewEffect::SaveProjectOptions(project, options)
    }

    /// Like [`Self::choose`]. A model is dropped with the agent that it belongs to.
    pub(super) fn choose_agent(&mut self, agent: String, config: &Config) -> ViewEffect {
        let mut next_job = self.next_job.clone();
        if next_job.agent.as_ref() != Some(&agent) {
            next_job.model = None;
        }
        next_job.agent = Some(agent);
        self.choose(next_job, config)
    }

    /// Makes new jobs start in that directory, with what was last chosen for its project.
    pub(super) fn move_to(&mut self, dir: PathBuf, config: &Config) {
        self.next_job.cwd = dir;
        self.recall_options(config);
    }

    fn next_project(&self) -> &Path {
        if self.next_job.cwd.starts_with(&self.project) {
            &self.project
        } else {
            &self.next_job.cwd
        }
    }

    fn recall_options(&mut self, config: &Config) {
        let options = self.remembered.get(self.next_project()).cloned().unwrap_or_default();
        // The settings may no longer define the agent.
        if let Some(agent) = options.agent.filter(|agent| config.check_name(agent).is_ok()) {
            self.next_job.agent = Some(agent);
            self.next_job.model = options.model;
        }
        self.next_job.worktree =
            options.worktree.unwrap_or(config.worktree) || options.base.is_some();
        self.next_job.base = options.base;
    }

    /// Takes only the settings that have changed, so that the user's other choices stay.
    pub(super) fn on_settings(
        &mut self,
        old: &Config,
        new: &Config,
        default_agent: Option<String>,
    ) {
        if self.next_job.agent.is_none() || new.default_agent != old.default_agent {
            self.next_job.agent = default_agent;
        }
        if new.worktree != old.worktree {
            self.next_job.worktree = new.worktree;
        }
        if !self.has_settings {
            self.has_settings = true;
            self.recall_options(new);
        }
    }

    pub(super) fn holds_command(&self) -> bool {
        self.text_box.shown().starts_with('!')
    }

    /// Whether the text looks like stray keys, and not like a task.
    pub(super) fn holds_slip(&self) -> bool {
        let typed = self.text_box.shown();
        let word = typed.trim();
        let is_lone_word = !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_graphic());
        is_lone_word
            && !word.starts_with('!')
            && slash_command(word).is_none()
            && (word.len() <= SLIP_LENGTH
                || word.bytes().collect::<HashSet<_>>().len() <= SLIP_LETTERS)
    }

    /// What [`Self::dispatch`] would do, for a hint.
    pub(super) fn dispatch_label(
        &self,
        selected: Option<&Row>,
        config: &Config,
        home: Option<&Path>,
    ) -> String {
        let typed = self.text_box.shown();
        if self.holds_command() {
            let dir = text::line(&tilde(&self.next_job.cwd, home));
            if self.next_job.worktree && !config.worktree {
                format!("run in a new worktree of {dir}")
            } else if selected.is_some_and(|row| row.worktree.is_some()) {
                format!("run in {dir}, not the job's worktree")
            } else {
                format!("run in {dir}")
            }
        } else if let Some(word) = slash_command(&typed) {
            format!("start with the agent's own {word}")
        } else {
            "start".into()
        }
    }

    /// Moves the text to the history and returns the effect that starts its job. If the text
    /// cannot start one, it stays and the error says why.
    pub(super) fn dispatch(
        &mut self,
        config: &Config,
        history: &mut History,
    ) -> Result<ViewEffect, String> {
        let text = self.text_box.text();
        let plan = Box::new(self.plan(&text, config)?);
        history.add(self.text_box.take());
        self.next_job.name = None;
        Ok(ViewEffect::Dispatch { plan, text })
    }

    fn plan(&self, typed: &str, config: &Config) -> Result<Plan, String> {
        check_text(typed)?;
        let NextJob { agent, model, cwd, worktree, base, name } = self.next_job.clone();
        let plan_of = |task| Plan {
            raw: slash_command(typed).is_some(),
            name: name.clone(),
            cwd: Some(cwd),
            // Unlike a choice in the form, the setting allows a directory that is not a repository.
            worktree: (worktree != config.worktree || base.is_some()).then_some(worktree),
            base: base.clone(),
            ..Plan::of(task)
        };
        match typed.strip_prefix('!').map(str::trim) {
            Some("") => Err("type a command after the !".into()),
            Some(line) => {
                let task = Task::Command(vec![self.shell.clone(), "-c".into(), line.into()]);
                Ok(Plan { topic: Some(Topic::of_command(line)), ..plan_of(task) })
            }
            None if agent.is_none() => Err(format!("{} · ! runs a command now", no_agent())),
            None => {
                let task = Task::Agent { agent, model, flags: Vec::new(), start: Start::New };
                Ok(Plan { prompt: Some(typed.into()), ..plan_of(task) })
            }
        }
    }

    pub(super) fn draw(
        &self,
        context: &DrawContext<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) -> Option<Position> {
        self.text_box.draw_with_mark(
            "❯",
            "Describe a task, or ! for a command",
            context,
            area,
            buffer,
        )
    }
}
