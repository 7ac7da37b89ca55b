//! Tool calls, in terms that are the same for every agent: one line for each, and the whole of the
//! one that a dialog asks about.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;

use crate::job::{Dialog, DialogKind, FileEdit, Subject, text};

/// A larger file is not read for the lines around an edit.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// After this long a diff is finished roughly. It is still right, and only longer than it need be.
const DIFF_PATIENCE: Duration = Duration::from_millis(200);

/// How much of a command must be in a dialog to show that the dialog is about it.
const EVIDENCE_BYTES: usize = 60;

/// Few enough that the first change is in sight in a small window.
const CONTEXT_LINES: usize = 2;

const PATCH_START: &str = "*** Begin Patch";
const PATCH_END: &str = "*** End Patch";
const PATCH_FILES: [&str; 3] = ["*** Update File: ", "*** Add File: ", "*** Delete File: "];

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

    fn command(&self) -> Option<&str> {
        self.field(&["command", "cmd"])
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
            if let Some(path) = PATCH_FILES.iter().find_map(|start| line.strip_prefix(start)) {
                let is_deleted = line.starts_with(PATCH_FILES[2]);
                let diff = if is_deleted { "@@ the file is deleted\n" } else { "" }.into();
                files.push(FileEdit { path: path.into(), diff });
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
        let path = self.path()?;
        let old = read_file(&cwd.join(path)).unwrap_or_default();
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
        Some(FileEdit { path: path.into(), diff })
    }

    /// The whole call, if the dialog can be seen to be about such a call.
    fn subject(&self, dialog: &Dialog, shown: &str, cwd: &Path) -> Option<Subject> {
        if let Some(mut files) = self.patch().or_else(|| Some(vec![self.file_edit(cwd)?])) {
            for file in &mut files {
                file.path = relative(&file.path, cwd).into();
            }
            let is_named = files.iter().any(|file| shown.contains(&squash(&file.path)));
            return is_named.then_some(Subject::Edit { files });
        }
        if let Some(plan) = self.field(&["plan"]) {
            return dialog.question.ends_with(" plan").then(|| Subject::Plan { text: plan.into() });
        }
        command_subject(self.command()?, dialog)
    }
}

/// The command, if the dialog shows all of it or a long part. What else it says is kept as notes.
fn command_subject(command: &str, dialog: &Dialog) -> Option<Subject> {
    let whole = squash(command);
    let part = |line: &str| {
        let part = squash(line.trim_start_matches(['$', '│']).trim_end_matches('…'));
        whole.contains(&part).then_some(part.len())
    };
    let asked = dialog.question.split_once([':', '?']).map(|(_, rest)| rest.trim().to_owned());
    let in_body = dialog.body.iter().filter_map(|line| part(line)).sum::<usize>();
    let shown = in_body.max(asked.as_deref().and_then(part).unwrap_or(0));
    let lines =
        asked.iter().chain(dialog.body.iter().filter(|line| !dialog.question.contains(*line)));
    let notes = lines.filter(|line| part(line).is_none()).cloned().collect();
    (shown >= whole.len().min(EVIDENCE_BYTES))
        .then(|| Subject::Command { text: command.into(), notes })
}

/// What a dialog is about. `open` are the calls that have no result yet. Showing the wrong one would
/// have the user approve what they have not read, so there is none unless exactly one fits.
pub(super) fn subject_of(dialog: &Dialog, open: &[ToolCall], cwd: &Path) -> Option<Subject> {
    if dialog.kind != DialogKind::Permission {
        return None;
    }
    let shown = squash(&[&dialog.question[..], &dialog.body.concat()].concat());
    let mut fitting: Vec<_> =
        open.iter().filter_map(|call| call.subject(dialog, &shown, cwd)).collect();
    fitting.dedup();
    if fitting.len() > 1 {
        fitting.retain(|subject| shown.contains(&squash(last_line(subject))));
    }
    fitting.pop().filter(|_| fitting.is_empty())
}

/// The last line that it runs or changes, which a dialog shows nearest to its options.
fn last_line(subject: &Subject) -> &str {
    let is_change = |line: &&str| line.starts_with(['+', '-']) && !line[1..].trim().is_empty();
    let line = match subject {
        Subject::Command { text, .. } | Subject::Plan { text } => text.trim_end().lines().last(),
        Subject::Edit { files } => files.last().and_then(|file| file.diff.lines().rfind(is_change)),
    };
    line.unwrap_or_default()
}

/// A text as it is whatever way a screen has wrapped it.
fn squash(text: &str) -> String {
    text.split_whitespace().collect()
}

fn relative<'a>(path: &'a str, cwd: &Path) -> &'a str {
    let inside = Path::new(path).strip_prefix(cwd).ok().and_then(Path::to_str);
    inside.filter(|inside| !inside.is_empty()).unwrap_or(path)
}

fn read_file(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)?;
    std::fs::read_to_string(path).ok()
}

fn replace(text: String, piece: &Replacement<'_>) -> Option<String> {
    let count = if piece.everywhere { usize::MAX } else { 1 };
    (!piece.old.is_empty() && text.contains(piece.old))
        .then(|| text.replacen(piece.old, piece.new, count))
}

fn diff(old: &str, new: &str) -> String {
    let lines = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(old, new);
    lines.unified_diff().context_radius(CONTEXT_LINES).missing_newline_hint(false).to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn subject(cwd: &Path, shown: &[&str], inputs: &[Value]) -> Option<Subject> {
        let dialog = Dialog {
            id: String::new(),
            kind: DialogKind::Permission,
            question: shown[0].into(),
            body: shown[1..].iter().map(ToString::to_string).collect(),
            options: Vec::new(),
            multiple: false,
            text_option: None,
        };
        let call = |input: &Value| ToolCall { input: input.clone(), ..ToolCall::default() };
        subject_of(&dialog, &inputs.iter().map(call).collect::<Vec<_>>(), cwd)
    }

    #[test]
    fn a_dialog_gets_the_one_open_command_that_it_shows() {
        let open = [json!({"command": "ls"}), json!({"command": "rm a\nrm b"})];
        let shown = ["Run it?", "Reason: tidy", "$ rm a", "rm b"];
        let whole = Subject::Command { text: "rm a\nrm b".into(), notes: vec![shown[1].into()] };
        assert_eq!(subject(Path::new("/"), &shown, &open), Some(whole));
        assert_eq!(subject(Path::new("/"), &["Run it?", "$ rm c"], &open), None);
    }

    #[test]
    fn a_command_that_is_only_a_part_of_what_the_dialog_shows_is_not_its_subject() {
        let shown = ["approve Bash: ls; rm x", "ls; rm x"];
        assert_eq!(subject(Path::new("/"), &shown, &[json!({"command": "ls"})]), None);
    }

    #[test]
    fn an_edit_is_a_diff_of_the_file_under_its_relative_path() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("a.py");
        std::fs::write(&file, "def f():\n    one\n").unwrap();
        let edit = |new| json!({"file_path": file, "old_string": "one", "new_string": new});
        let diff = "@@ -1,2 +1,2 @@\n def f():\n-    one\n+    two\n".into();
        let wanted = Subject::Edit { files: vec![FileEdit { path: "a.py".into(), diff }] };
        let open = [edit("two"), edit("three")];
        assert_eq!(subject(dir.path(), &["Edit a.py?", "2 + two"], &open), Some(wanted));
        assert_eq!(subject(dir.path(), &["Edit a.py?"], &open), None);
    }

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
