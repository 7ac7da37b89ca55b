//! Which of the open tool calls a dialog asks about.
//!
//! Showing the wrong one would have the user approve what they have not read. So a call counts only
//! if the dialog shows it, and shows nothing that contradicts it, as after a hook has rewritten it.

use std::path::Path;

use super::tools::{ToolCall, read_file, relative};
use crate::job::{Dialog, DialogKind, FileEdit, Proposal, Subject};

/// How much of a command must be in a dialog to show that the dialog is about it.
const EVIDENCE_BYTES: usize = 60;

/// `open` are the calls that have no result yet. There is no subject unless exactly one fits.
pub(super) fn subject_of(dialog: &Dialog, open: &[ToolCall], cwd: &Path) -> Option<Subject> {
    if dialog.kind != DialogKind::Permission {
        return None;
    }
    let mut fitting: Vec<_> =
        open.iter().filter_map(|call| as_subject(call, dialog, cwd)).collect();
    fitting.dedup();
    if fitting.len() > 1 {
        let shown = squash(&dialog.body.concat());
        fitting.retain(|subject| shown.contains(&squash(last_line(&subject.proposal))));
    }
    fitting.pop().filter(|_| fitting.is_empty())
}

fn as_subject(call: &ToolCall, dialog: &Dialog, cwd: &Path) -> Option<Subject> {
    if let Some(files) = call.edits(cwd) {
        return edit_subject(files, dialog, cwd);
    }
    if let Some(text) = dialog.question.ends_with(" plan").then(|| call.plan()).flatten() {
        return Some(Subject { proposal: Proposal::Plan { text }, notes: Vec::new() });
    }
    let mut subject = command_subject(call.command()?, dialog)?;
    let dir = call.directory(cwd);
    subject.notes.extend((dir != cwd).then(|| format!("It runs in {}", dir.display())));
    Some(subject)
}

/// The command, if the dialog shows all of it or a long part, and no other.
fn command_subject(command: &str, dialog: &Dialog) -> Option<Subject> {
    let whole = squash(command);
    let part = |line: &str| {
        let part = squash(line.trim_start_matches(['$', '│']).trim_end_matches('…'));
        whole.contains(&part).then_some(part.len())
    };
    let in_body = dialog.body.iter().filter_map(|line| part(line)).sum::<usize>();
    let in_question = part(dialog.question.split_once([':', '?']).unwrap_or_default().1)?;
    let mut notes = Vec::new();
    let mut is_past_prompt = false;
    for line in &dialog.body {
        // A command's lines stand behind a bar, or from a shell's prompt to the end.
        is_past_prompt |= line.starts_with("$ ");
        let is_of_command = line.starts_with('│') || is_past_prompt && !line.starts_with("[…");
        match part(line) {
            None if is_of_command => return None,
            None if !is_past_prompt && !dialog.question.contains(line) => notes.push(line.clone()),
            _ => {}
        }
    }
    let is_shown = in_body.max(in_question) >= whole.len().min(EVIDENCE_BYTES);
    is_shown.then(|| Subject { proposal: Proposal::Command { text: command.into() }, notes })
}

/// The edit, if the dialog names one of its files and shows no line that they would not have.
fn edit_subject(mut files: Vec<FileEdit>, dialog: &Dialog, cwd: &Path) -> Option<Subject> {
    let mut known = String::new();
    for file in &mut files {
        known += &squash(&read_file(Path::new(&file.path)).unwrap_or_default());
        known.extend(file.diff.lines().map(|line| squash(line.get(1..).unwrap_or_default())));
        file.path = relative(&file.path, cwd).into();
    }
    let shown = squash(&[&dialog.question[..], &dialog.body.concat()].concat());
    files.iter().find(|file| shown.contains(&squash(&file.path)))?;
    let is_known = |text: &str| known.contains(&squash(text.trim_start_matches(['+', '-'])));
    let is_path = |line: &str| files.iter().any(|file| line == file.path);
    let mut notes = Vec::new();
    for line in &dialog.body {
        // A line of a file stands behind its number, and may go on in the next row.
        let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
        if first.parse::<u32>().is_ok() {
            is_known(rest).then_some(())?;
        } else if !is_known(line) && !is_path(line) {
            notes.push(line.clone());
        }
    }
    Some(Subject { proposal: Proposal::Edit { files }, notes })
}

/// The last line that it runs or changes, which a dialog shows nearest to its options.
fn last_line(proposal: &Proposal) -> &str {
    let is_change = |line: &&str| line.starts_with(['+', '-']) && !line[1..].trim().is_empty();
    let line = match proposal {
        Proposal::Command { text } | Proposal::Plan { text } => text.trim_end().lines().last(),
        Proposal::Edit { files } => {
            files.last().and_then(|file| file.diff.lines().rfind(is_change))
        }
    };
    line.unwrap_or_default()
}

/// A text as it is whatever way a screen has wrapped it.
fn squash(text: &str) -> String {
    text.split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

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

    fn diff_of(subject: Option<Subject>) -> String {
        match subject.unwrap().proposal {
            Proposal::Edit { files } => format!("{}\n{}", files[0].path, files[0].diff),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_dialog_gets_the_one_open_command_that_it_shows_with_its_reason_and_directory() {
        let open = [json!({"cmd": "ls"}), json!({"cmd": "rm a\nrm b", "workdir": "/etc"})];
        let found = subject(Path::new("/w"), &["Run it?", "Reason: tidy", "$ rm a", "rm b"], &open)
            .unwrap();
        assert_eq!(found.proposal, Proposal::Command { text: "rm a\nrm b".into() });
        assert_eq!(found.notes, ["Reason: tidy", "It runs in /etc"]);
    }

    #[test]
    fn a_call_is_no_subject_where_the_dialog_shows_more_than_it_has() {
        let (command, write) =
            (json!({"command": "ls"}), json!({"file_path": "a", "content": "mine"}));
        for (shown, call) in [
            (&["approve Bash: ls; rm x", "ls; rm x"][..], &command),
            (&["approve Bash: ls", "│ ls", "│ rm x"], &command),
            (&["Run it?", "$ ls", "rm x"], &command),
            (&["approve Write: a", "1 mine", "2 added by a hook"], &write),
        ] {
            assert_eq!(
                subject(Path::new("/w"), shown, std::slice::from_ref(call)),
                None,
                "{shown:?}"
            );
        }
    }

    #[test]
    fn an_edit_is_a_diff_of_the_file_under_its_relative_path_with_the_dialogs_warnings() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("a.py");
        std::fs::write(&file, "def f():\n    one\n").unwrap();
        let edit = |new| json!({"file_path": file, "old_string": "one", "new_string": new});
        let open = [edit("two"), edit("three")];
        let found = subject(dir.path(), &["Edit it?", "a.py", "It is a link", "2 + two"], &open);
        assert_eq!(found.as_ref().unwrap().notes, ["It is a link"]);
        assert_eq!(diff_of(found), "a.py\n@@ -1,2 +1,2 @@\n def f():\n-    one\n+    two\n");
        assert_eq!(subject(dir.path(), &["Edit a.py?"], &open), None);
    }

    #[test]
    fn what_an_overwrite_loses_is_shown_whatever_the_files_encoding_and_directory() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("a");
        std::fs::write(&file, b"caf\xe9\n").unwrap();
        let patch = "apply_patch <<E\n*** Begin Patch\n*** Add File: a\n+new\n*** End Patch\nE";
        for call in [
            json!({"file_path": file, "content": "new\n"}),
            json!({"cmd": patch, "workdir": dir.path()}),
        ] {
            let found =
                subject(Path::new("/w"), &[&format!("approve edit: {}", file.display())], &[call]);
            assert_eq!(
                diff_of(found),
                format!("{}\n@@ -1 +1 @@\n-caf\u{fffd}\n+new\n", file.display())
            );
        }
    }

    #[test]
    fn a_plan_is_its_file_as_it_is_now() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "New").unwrap();
        let found = subject(
            Path::new("/"),
            &["approve plan"],
            &[json!({"plan": "Old", "planFilePath": file.path()})],
        );
        assert_eq!(found.unwrap().proposal, Proposal::Plan { text: "New".into() });
    }
}
