//! The commands that an agent takes after a `/`: its own, and those that the user has written.

use std::io::Read;
use std::path::Path;

use super::entries;

/// A description stands in a file's first lines.
const HEAD_BYTES: u64 = 4096;

/// Deeper than anyone nests commands, and an end to a loop of links.
const MAX_DEPTH: usize = 4;

/// One of an agent's commands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentCommand {
    /// Without its slash.
    pub name: String,
    /// What it does, which may be empty.
    pub description: String,
}

/// From pairs of a name and a description.
pub(super) fn built_in(list: &[(&str, &str)]) -> Vec<AgentCommand> {
    let command = |&(name, description): &(&str, &str)| AgentCommand {
        name: name.into(),
        description: description.into(),
    };
    list.iter().map(command).collect()
}

/// One for each Markdown file in a directory. One in a folder of it is named `folder:file`.
pub(super) fn in_files(dir: &Path) -> Vec<AgentCommand> {
    let mut found = Vec::new();
    add_files(dir, "", &mut found);
    found
}

fn add_files(dir: &Path, prefix: &str, found: &mut Vec<AgentCommand>) {
    for path in entries(dir) {
        let Some(stem) = path.file_stem().and_then(|stem| stem.to_str()) else { continue };
        if path.extension().is_some_and(|extension| extension == "md") {
            found.extend(described_in(&path, format!("{prefix}{stem}")));
        } else if prefix.matches(':').count() < MAX_DEPTH {
            add_files(&path, &format!("{prefix}{stem}:"), found);
        }
    }
}

/// One for each folder of a directory that holds a `SKILL.md`.
pub(super) fn in_skills(dir: &Path, prefix: &str) -> Vec<AgentCommand> {
    let skills = entries(dir).filter_map(|skill| {
        described_in(&skill.join("SKILL.md"), format!("{prefix}{}", skill.file_name()?.to_str()?))
    });
    skills.collect()
}

fn described_in(file: &Path, name: String) -> Option<AgentCommand> {
    let mut head = Vec::new();
    let file = std::fs::File::open(Some(file).filter(|file| file.is_file())?).ok()?;
    file.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head);
    if head.lines().any(|line| line.trim_end() == "user-invocable: false") {
        return None;
    }
    let description = head.lines().find_map(|line| line.strip_prefix("description:"));
    let description = description.unwrap_or_default().trim().trim_matches(['"', '\'', '>', '|']);
    Some(AgentCommand { name, description: description.into() })
}
