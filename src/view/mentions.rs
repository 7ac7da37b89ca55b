//! The completions of a word: after `@` agents, recent projects and files, and after `/` the
//! agent's commands.

use std::path::{Path, PathBuf};

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::{Clear, Widget};

use super::draw::{DrawContext, below, indent};
use super::event::ViewEffect;
use super::job_list::JobList;
use super::picker::{Item, draw_items};
use crate::agents::AgentCommand;
use crate::config::{Config, tilde};

/// How many completions are on show at once, over the bottom of the list.
const MAX_ROWS: usize = 8;

/// What a completion stands for.
#[derive(Clone, Debug)]
pub(super) enum Mention {
    Agent(String),
    Project(PathBuf),
    /// As it is to be written. A directory's ends in a slash.
    Path(String),
    /// With its slash.
    Command(String),
}

pub(super) struct Mentions {
    /// The word, with its `@` or `/`.
    typed: String,
    /// What paths are relative to.
    dir: PathBuf,
    items: Vec<Item<Mention>>,
    selected: usize,
}

impl Mentions {
    pub(super) fn new(typed: String, dir: PathBuf) -> Self {
        Self { typed, dir, items: Vec::new(), selected: 0 }
    }

    pub(super) fn is_for(&self, typed: &str, dir: &Path) -> bool {
        self.typed == typed && self.dir == dir
    }

    /// The effect whose answer goes to [`Self::add_paths`] or [`Self::add_commands`].
    pub(super) fn look_for_more(&self, agent: Option<&str>) -> Option<ViewEffect> {
        let dir = self.dir.clone();
        Some(match self.typed.strip_prefix('@') {
            Some(path) => ViewEffect::ListPaths { typed: path.into(), relative_to: dir },
            None => ViewEffect::ListCommands {
                typed: self.typed.clone(),
                agent: agent?.into(),
                cwd: dir,
            },
        })
    }

    /// Adds what only a new job can be given.
    pub(super) fn add_agents_and_projects(
        &mut self,
        config: &Config,
        list: &JobList,
        home: Option<&Path>,
    ) {
        let Some(typed) = self.typed.strip_prefix('@').map(str::to_lowercase) else { return };
        let agents = config.agent_names().into_iter().map(|name| Item {
            value: Mention::Agent(name.into()),
            label: name.into(),
            note: "agent".into(),
        });
        let projects =
            list.recent_projects().into_iter().filter(|dir| *dir != self.dir).map(|dir| Item {
                value: Mention::Project(dir.into()),
                label: dir.file_name().unwrap_or_default().to_string_lossy().into(),
                note: format!("project {}", tilde(dir, home)),
            });
        let matches =
            agents.chain(projects).filter(|item| item.label.to_lowercase().starts_with(&typed));
        self.items.extend(matches);
    }

    /// Takes the paths that were found on disk, unless the word has changed meanwhile.
    pub(super) fn add_paths(&mut self, typed: &str, paths: Vec<String>) {
        if self.typed.strip_prefix('@') == Some(typed) {
            self.items.retain(|item| !matches!(item.value, Mention::Path(_)));
            let item = |path: String| Item {
                label: path.clone(),
                value: Mention::Path(path),
                note: String::new(),
            };
            self.items.extend(paths.into_iter().map(item));
        }
    }

    /// Takes those of the agent's commands that fit, unless the word has changed meanwhile.
    pub(super) fn add_commands(&mut self, typed: &str, commands: Vec<AgentCommand>) {
        if typed == self.typed {
            let items = commands.into_iter().map(|AgentCommand { name, description }| Item {
                value: Mention::Command(format!("/{name}")),
                label: format!("/{name}"),
                note: description,
            });
            self.items = items.filter(|item| item.label.starts_with(typed)).collect();
        }
    }

    pub(super) fn selected(&self) -> Option<&Mention> {
        self.items.get(self.selected).map(|item| &item.value)
    }

    /// The agent whose whole name is all that a box holds, as in `@pi`.
    pub(super) fn agent_named_by(&self, text: &str) -> Option<&Mention> {
        let mut mentions = self.items.iter().map(|item| &item.value);
        mentions.find(|mention| matches!(mention, Mention::Agent(name) if text.strip_prefix('@') == Some(name)))
    }

    pub(super) fn move_selection(&mut self, lines: isize) {
        self.selected =
            self.selected.saturating_add_signed(lines).min(self.items.len().saturating_sub(1));
    }

    /// Draws them over the bottom of an area.
    pub(super) fn draw(&self, context: &DrawContext<'_>, area: Rect, buffer: &mut Buffer) {
        if self.items.is_empty() {
            return;
        }
        // An empty row sets them apart from what they cover.
        let rows = self.items.len().min(MAX_ROWS) as u16 + 1;
        let area = below(area, area.height.saturating_sub(rows));
        Clear.render(area.intersection(buffer.area), buffer);
        let items: Vec<_> = self.items.iter().collect();
        draw_items(&items, Some(self.selected), context, indent(below(area, 1), 1), buffer);
    }
}
