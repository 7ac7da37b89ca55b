//! The agent, model, directory and worktree of the next job, and the form that changes them.

use std::path::{Path, PathBuf};

use super::editor::Editor;
use crate::config::{tilde, untilde};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NextJob {
    /// `None` while no agent is installed.
    pub agent: Option<String>,
    pub model: Option<String>,
    pub cwd: PathBuf,
    pub worktree: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Agent,
    Model,
    Directory,
    Worktree,
}

pub const FIELDS: [(Field, &str); 4] = [
    (Field::Agent, "Agent"),
    (Field::Model, "Model"),
    (Field::Directory, "Directory"),
    (Field::Worktree, "Worktree"),
];

pub struct Form {
    pub values: [Editor; 4],
    pub at: usize,
    /// What the user typed into this field, which the candidates must start with. `None` until
    /// they type, when the first key replaces the value and every candidate is offered.
    pub typed: Option<String>,
    /// Everything that the field could be.
    pub known: Vec<String>,
}

impl Form {
    pub fn new(next: &NextJob, home: Option<&Path>) -> Self {
        let values = [
            next.agent.clone().unwrap_or_default(),
            next.model.clone().unwrap_or_default(),
            tilde(&next.cwd, home),
            if next.worktree { "yes" } else { "no" }.into(),
        ];
        Self {
            values: values.map(|value| Editor::with(&value)),
            at: 0,
            typed: None,
            known: Vec::new(),
        }
    }

    pub fn field(&self) -> Field {
        FIELDS[self.at].0
    }

    pub fn value(&self, field: Field) -> String {
        self.values[field as usize].text().trim().to_owned()
    }

    pub fn candidates(&self) -> Vec<&str> {
        let typed = self.typed.as_deref().unwrap_or_default();
        self.known.iter().map(String::as_str).filter(|known| known.starts_with(typed)).collect()
    }

    /// Fills in the next candidate. If it is the only one, it counts as typed.
    pub fn complete(&mut self) {
        let (candidates, value) = (self.candidates(), self.value(self.field()));
        let next = candidates.iter().position(|known| *known == value).map_or(0, |at| at + 1);
        let Some(&chosen) = candidates.get(next).or(candidates.first()) else { return };
        let (editor, typed) =
            (Editor::with(chosen), (candidates.len() == 1).then(|| chosen.to_owned()));
        (self.values[self.at], self.typed) = (editor, typed.or(self.typed.take()));
    }

    pub fn result(&self, from: &Path, home: Option<&Path>) -> NextJob {
        let filled = |field| Some(self.value(field)).filter(|value| !value.is_empty());
        NextJob {
            agent: filled(Field::Agent),
            model: filled(Field::Model),
            cwd: from.join(untilde(&self.value(Field::Directory), home)).components().collect(),
            worktree: self.value(Field::Worktree).starts_with(['y', 'Y']),
        }
    }
}
