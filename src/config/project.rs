//! A project's commands, from the user's settings and from `.roost.toml` in their own checkout.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use sha2::{Digest, Sha256};
use toml::Spanned;

use super::{Config, at_line, parse_toml, read_text};
use crate::job::text;

pub(crate) const PROJECT_FILE: &str = ".roost.toml";

/// A user must be able to read a command whole before accepting it. A longer one can be a script.
const MAX_COMMAND_BYTES: usize = 4096;

/// What the user is told before accepting a repository's commands.
const WARNING: &str = "They run as you, outside any agent's sandbox, and a check runs code that \
                       an agent has written.";

/// The keys of `.roost.toml` and of a `[projects."PATH"]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CommandsTable {
    setup: Option<Spanned<String>>,
    check: Option<Spanned<String>>,
    teardown: Option<Spanned<String>>,
}

/// Shell commands, each of which runs at the top of a job's worktree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Commands {
    pub setup: Option<String>,
    pub check: Option<String>,
    pub teardown: Option<String>,
}

/// A repository's own file. Nothing in it may run until the user has accepted that very text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ProjectFile {
    pub path: PathBuf,
    pub digest: String,
    pub commands: Commands,
}

/// The commands that apply in one project.
#[derive(Clone, Debug, Default)]
pub(crate) struct Project {
    /// Whether the settings or a file say if there is a check. If not, one may only be missing.
    pub(crate) is_check_settled: bool,
    pub commands: Commands,
    /// The repository's file, if any of them is from there.
    pub file: Option<ProjectFile>,
}

impl CommandsTable {
    /// `source` is the text that it was read from.
    pub(super) fn checked(self, source: &str) -> Result<Commands, String> {
        let check = |command: Option<Spanned<String>>| {
            let Some(command) = command else { return Ok(None) };
            let script = command.get_ref().replace("\r\n", "\n").trim().to_owned();
            let problem = if script.len() > MAX_COMMAND_BYTES {
                format!("a command may have {MAX_COMMAND_BYTES} bytes; put it in a script")
            } else if text::plain(&script) != script.replace('\t', "    ") {
                "the command holds a control character; remove it".into()
            } else if script.contains('\u{a0}') {
                "the command holds no-break spaces; retype them".into()
            } else {
                return Ok(Some(script));
            };
            Err(at_line(source, command.span().start, &problem))
        };
        Ok(Commands {
            setup: check(self.setup)?,
            check: check(self.check)?,
            teardown: check(self.teardown)?,
        })
    }
}

impl Commands {
    /// These, and `others` for each that is not set. An empty command stands for none.
    fn or(&self, others: &Self) -> Self {
        let pick = |own: &Option<String>, other: &Option<String>| {
            own.clone().or_else(|| other.clone()).filter(|command| !command.is_empty())
        };
        Self {
            setup: pick(&self.setup, &others.setup),
            check: pick(&self.check, &others.check),
            teardown: pick(&self.teardown, &others.teardown),
        }
    }
}

impl ProjectFile {
    /// `None` if the checkout has none.
    pub(crate) fn load(checkout: &Path) -> Result<Option<Self>, String> {
        let path = checkout.join(PROJECT_FILE);
        let read = |source: String| {
            let commands = parse_toml::<CommandsTable>(&source)?.checked(&source)?;
            let clean = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            Ok(Self { path: path.clone(), digest: text::hex(&Sha256::digest(clean)), commands })
        };
        let file = read_text(&path).and_then(|source| source.map(read).transpose());
        file.map_err(|why| format!("{}: {why}", path.display()))
    }

    /// Its commands as the user is shown them, and what accepting them means.
    pub(crate) fn describe(&self) -> Vec<String> {
        let Commands { setup, check, teardown } = &self.commands;
        let mut lines = Vec::new();
        for (name, command) in [("setup", setup), ("check", check), ("teardown", teardown)] {
            let labels = std::iter::once(name).chain(std::iter::repeat(""));
            let own = text::plain(command.as_deref().unwrap_or_default());
            // Runs of spaces or empty lines could push a part of it out of sight.
            let own = own.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
            let own = own.filter(|line| !line.is_empty());
            lines.extend(labels.zip(own).map(|(label, line)| format!("{label:<9}{line}")));
        }
        lines.push(WARNING.into());
        lines
    }
}

impl Config {
    /// The commands for worktrees of `checkout`. The settings win, and may name `main`, the main
    /// checkout of the same repository, in its place.
    pub(crate) fn project(&self, checkout: &Path, main: Option<&Path>) -> Result<Project, String> {
        let table = |wanted: &Path| {
            let is_wanted = |path: &Path| path.canonicalize().is_ok_and(|path| path == wanted);
            self.projects.iter().find(|(path, _)| is_wanted(path)).map(|(_, table)| table.clone())
        };
        let own = table(checkout).or_else(|| table(main?)).unwrap_or_default();
        let alone = own.or(&Commands::default());
        let file = ProjectFile::load(checkout)?;
        let is_check_settled = file.is_some() || own.check.is_some();
        let file = file.filter(|file| own.or(&file.commands) != alone);
        Ok(Project {
            is_check_settled,
            commands: file.as_ref().map_or(alone, |file| own.or(&file.commands)),
            file,
        })
    }
}
