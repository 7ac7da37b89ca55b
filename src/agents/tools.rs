//! Tool calls, in terms that are the same for every agent.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;

use crate::job::{FileEdit, text};

/// A larger file is not read, so an edit of it is shown as the agent's screen has it.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// After this long a diff is finished roughly. It is still right, and only longer than it need be.
const DIFF_PATIENCE: Duration = Duration::from_millis(200);

/// Few enough that the first change is in sight in a small window.
const CONTEXT_LINES: usize = 2;

const PATCH_START: &str = "*** Begin Patch";
const PATCH_END: &str = "*** End Patch";
const NEW_FILE: &str = "@@ a new file\n";

/// How a patch starts the part for each file, and what its diff then starts with.
const PATCH_FILES: [(&str, &str); 3] = [
    ("*** Update File: ", ""),
    ("*** Add File: ", NEW_FILE),
    ("*** Delete File: ", "@@ the file is deleted\n"),
];

/// A model's call of a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolCall {
    /// What its result names it by.
    pub id: String,
    /// The agent's name for the tool.
    pub tool: String,
    /// Its arguments.
    pub input: Value,
}

/// One piece of a file, and what is to take its place.
struct Replacement<'a> {
    old: &'a str,
    new: &'a str,
    everywhere: bool,
}

impl ToolCall {
    pub(super) fn new(id: &Value, tool: &Value, input: Value) -> Self {
        let id = id.as_str().unwrap_or_default().into();
        Self { id, tool: tool.as_str().unwrap_or("a tool").into(), input }
    }

    /// What the agent is doing while the call runs, such as "Running cargo test".
    pub fn activity(&self, cwd: &Path) -> String {
        match self.command().filter(|_| self.patch().is_none()) {
            Some(command) => text::line(&format!("Running {command}")),
            None => self.summary(cwd),
        }
    }

    /// The call in a few words, such as "Run cargo test" or "Edit src/cart.rs".
    pub fn summary(&self, cwd: &Path) -> String {
        let target = self.field(&["pattern", "url", "query", "description", "skill"]);
        text::line(&if let Some(files) = self.patch() {
            let paths: Vec<_> = files.iter().map(|file| relative(&file.path, cwd)).collect();
            format!("Edit {}", paths.join(", "))
        } else if let Some(command) = self.command() {
            format!("Run {command}")
        } else if let Some(target) = target.or(self.path().map(|path| relative(path, cwd))) {
            format!("{} {target}", self.tool)
        } else {
            self.tool.clone()
        })
    }

    fn field(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.input[name].as_str())
    }

    pub(super) fn command(&self) -> Option<&str> {
        self.field(&["command", "cmd"])
    }

    /// Where a command runs.
    pub(super) fn directory(&self, cwd: &Path) -> PathBuf {
        self.field(&["workdir"]).map_or(cwd.into(), |dir| cwd.join(dir))
    }

    /// What is approved is the plan's file, which can have changed since the call was recorded.
    pub(super) fn plan(&self) -> Option<String> {
        match self.field(&["planFilePath"]) {
            Some(file) => read_file(Path::new(file)),
            None => self.field(&["plan"]).map(String::from),
        }
    }

    /// Its changes to the files as they are now, under their whole paths.
    pub(super) fn edits(&self, cwd: &Path) -> Option<Vec<FileEdit>> {
        let Some(mut files) = self.patch() else { return Some(vec![self.file_edit(cwd)?]) };
        for file in &mut files {
            let path = self.directory(cwd).join(&file.path);
            // A patch that adds a file also replaces one that is there.
            if let Some(added) = file.diff.strip_prefix(NEW_FILE) {
                let lines =
                    added.split_inclusive('\n').map(|line| line.get(1..).unwrap_or_default());
                file.diff = diff(&old_text(&path)?, &lines.collect::<String>());
            }
            file.path = path.to_string_lossy().into();
        }
        Some(files)
    }

    fn path(&self) -> Option<&str> {
        self.field(&["file_path", "path"])
    }

    /// The files of a patch, which is the whole input or all that a command does.
    fn patch(&self) -> Option<Vec<FileEdit>> {
        let (before, rest) = self.input.as_str().or(self.command())?.split_once(PATCH_START)?;
        let (patch, after) = rest.rsplit_once(PATCH_END)?;
        let is_word = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_'\"".contains(c));
        let opening = before.trim().strip_prefix("apply_patch <<").unwrap_or(before.trim());
        if !is_word(opening) || !is_word(after.trim()) {
            return None;
        }
        let mut files = Vec::<FileEdit>::new();
        for line in patch.trim().lines() {
            let heading = PATCH_FILES
                .iter()
                .find_map(|(start, diff)| Some((line.strip_prefix(start)?, diff)));
            if let Some((path, diff)) = heading {
                files.push(FileEdit { path: path.into(), diff: diff.to_string() });
            } else {
                files.last_mut()?.diff.extend([line, "\n"]);
            }
        }
        Some(files).filter(|files| !files.is_empty())
    }

    fn replacements(&self) -> Vec<Replacement<'_>> {
        let edits =
            self.input["edits"].as_array().map_or(std::slice::from_ref(&self.input), Vec::as_slice);
        let replacements = edits.iter().filter_map(|edit| {
            Some(Replacement {
                old: edit["old_string"].as_str().or(edit["oldText"].as_str())?,
                new: edit["new_string"].as_str().or(edit["newText"].as_str())?,
                everywhere: edit["replace_all"] == true,
            })
        });
        replacements.collect()
    }

    /// The change to the file as it is now. Where that cannot be told, only the pieces are compared.
    fn file_edit(&self, cwd: &Path) -> Option<FileEdit> {
        let path = cwd.join(self.path()?);
        let old = old_text(&path)?;
        let replacements = self.replacements();
        let diff = if let Some(content) = self.field(&["content"]) {
            diff(&old, content)
        } else if replacements.is_empty() {
            return None;
        } else if let Some(new) = replacements.iter().try_fold(old.clone(), replace) {
            diff(&old, &new)
        } else {
            replacements.iter().map(|piece| diff(piece.old, piece.new)).collect()
        };
        Some(FileEdit { path: path.to_string_lossy().into(), diff })
    }
}

pub(super) fn relative<'a>(path: &'a str, cwd: &Path) -> &'a str {
    let inside = Path::new(path).strip_prefix(cwd).ok().and_then(Path::to_str);
    inside.filter(|inside| !inside.is_empty()).unwrap_or(path)
}

pub(super) fn read_file(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)?;
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into())
}

/// Empty if there is no such file, and `None` if there is one that cannot be read.
fn old_text(path: &Path) -> Option<String> {
    if path.exists() { read_file(path) } else { Some(String::new()) }
}

fn replace(text: String, piece: &Replacement<'_>) -> Option<String> {
    let count = if piece.everywhere { usize::MAX } else { 1 };
    (!piece.old.is_empty() && text.contains(piece.old))
        .then(|| text.replacen(piece.old, piece.new, count))
}

/// Only a line feed ends a line, so that a lone carriage return cannot pass for one.
fn diff(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.split_terminator('\n').collect::<Vec<_>>());
    let lines = TextDiff::configure().timeout(DIFF_PATIENCE).diff_slices(&old, &new);
    lines.unified_diff().context_radius(CONTEXT_LINES).missing_newline_hint(false).to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_command_is_shown_as_a_patch_only_if_it_does_nothing_else() {
        let patch = "apply_patch <<'E'\n*** Begin Patch\n*** Add File: a\n+b\n*** End Patch\nE";
        let summary = |cmd: &str| {
            ToolCall { input: json!({"cmd": cmd}), ..ToolCall::default() }.summary(Path::new("/"))
        };
        assert_eq!(summary(patch), "Edit a");
        assert!(summary(&format!("{patch}\nrm x")).starts_with("Run "));
        assert!(summary(&format!("rm x; {patch}")).starts_with("Run "));
    }
}
