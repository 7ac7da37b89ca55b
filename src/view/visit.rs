//! Lends the terminal to the user's shell or editor, in a job's directory.

use std::path::Path;

use tokio::process::Command;

use super::event::Visit;
use crate::client::console::Console;
use crate::job::{Row, current_env, text};
use crate::{agents, worktree};

/// These take a place as `FILE:LINE`, each after its flags. Most others take `+LINE FILE`.
const COLON_EDITORS: [(&str, &[&str]); 6] = [
    ("code", &["--goto"]),
    ("codium", &["--goto"]),
    ("cursor", &["--goto"]),
    ("hx", &[]),
    ("subl", &[]),
    ("zed", &[]),
];

/// The user's own programs.
pub(super) struct Visitor {
    pub(super) shell: String,
    /// A command line.
    pub(super) editor: String,
}

impl Visitor {
    pub(super) async fn run(
        &self,
        console: &mut Console,
        row: &Row,
        visit: &Visit,
    ) -> Result<(), String> {
        let dir = &row.cwd;
        agents::check_directory(dir)?;
        let (script, arguments) = match visit {
            Visit::Shell => {
                agents::find_program(&self.shell, &current_env(), dir)?;
                let place = text::line(&dir.to_string_lossy());
                let greeting = format!("roost: a shell in {place}; `exit` returns to the view");
                (r#"printf '%s\n' "$1"; exec "$2""#.into(), vec![greeting, self.shell.clone()])
            }
            Visit::Editor => (format!(r#"{} "$@""#, self.editor), vec![".".into()]),
            Visit::File { path, line } => {
                let file = worktree::project_of(dir).join(path);
                (format!(r#"{} "$@""#, self.editor), self.place(&file, *line))
            }
        };
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", &script, "sh"])
            .args(arguments)
            .current_dir(dir)
            .env("PWD", dir)
            .envs(row.variables());
        let status = console.run(&mut command).await.map_err(|error| error.to_string())?;
        match (visit, status.code()) {
            // A shell ends with the status of whatever the user ran last.
            (Visit::Shell, _) | (_, Some(0)) => Ok(()),
            _ => Err(format!("`{}` failed ({status})", self.editor)),
        }
    }

    /// The editor's arguments for a line of a file.
    fn place(&self, file: &Path, line: u32) -> Vec<String> {
        let program = self.editor.split_whitespace().next().unwrap_or_default();
        let file = file.display().to_string();
        match COLON_EDITORS.iter().find(|(name, _)| Path::new(program).ends_with(name)) {
            Some((_, flags)) => {
                flags.iter().map(|&flag| flag.into()).chain([format!("{file}:{line}")]).collect()
            }
            None => vec![format!("+{line}"), file],
        }
    }
}
