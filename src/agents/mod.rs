//! One adapter per agent. Each holds only what differs: how to start and resume the agent, how to
//! tell which conversation it is in, what its transcript's records mean, and how to type at it.

pub mod chats;
mod claude;
mod codex;
mod pi;
mod program;
mod transcript;
mod typing;

use std::path::{Path, PathBuf};

use serde_json::Value;

pub use program::{check_directory, find_program};
pub use transcript::{origin, read};
pub use typing::{Typist, typist};

use crate::job::{Env, Job, Kind, Snag, Spec, Status};
use crate::lifecycle::{Entry, Identity};

pub trait Adapter: Sync {
    /// The npm package, and the version of it that the tests run against.
    fn package(&self) -> (&'static str, &'static str);

    /// Flags that choose or drop the conversation, which is roost's part.
    fn reserved_flags(&self) -> &'static [&'static str];

    /// Where the agent keeps its conversations, given its environment and arguments.
    fn data_dir(&self, spec: &Spec, env: &Env) -> PathBuf;

    /// Adds what the agent needs in order to start or resume the job's conversation.
    fn prepare(&self, job: &Job, command: &mut Command);

    /// What the user would type to resume it without roost.
    fn resume_hint(&self, id: &str) -> String;

    /// Which conversation a worker is in.
    fn identify(&self, job: &Job, status: &Status) -> Identity;

    /// The conversation's transcript, if it has been written.
    fn locate(&self, spec: &Spec, id: &str) -> Option<PathBuf>;

    /// Whether records of this type are of interest.
    fn wants(&self, record_type: &str) -> bool;

    fn interpret(&self, record: &Value, entries: &mut Vec<Entry>);

    /// Whether some process can be seen to have the conversation open.
    fn is_open(&self, spec: &Spec, id: &str) -> bool;
}

pub fn adapter(kind: Kind) -> Option<&'static dyn Adapter> {
    match kind {
        Kind::Pi => Some(&pi::Pi),
        Kind::Claude | Kind::Followed => Some(&claude::Claude),
        Kind::Codex => Some(&codex::Codex),
        Kind::Custom | Kind::Command => None,
    }
}

/// A worker's command line, directory and environment.
#[derive(Clone, Debug)]
pub struct Command {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: Env,
}

impl Command {
    fn args<const N: usize>(&mut self, args: [&str; N]) {
        self.argv.extend(args.map(String::from));
    }
}

/// The command for a job's next worker, once it is sure to bring back the same conversation.
pub fn command(job: &Job, env: Env) -> Result<Command, (Snag, String)> {
    let (spec, conversation) = (&job.spec, &job.conversation);
    let mut command = Command { argv: spec.argv.clone(), cwd: spec.cwd.clone(), env };
    let id = conversation.id.as_deref().unwrap_or_default();
    check_directory(&command.cwd).map_err(|cause| (Snag::Other, cause))?;
    if let Some(path) = conversation.transcript.as_ref().filter(|path| !path.exists()) {
        return Err((Snag::LostTranscript, format!("its transcript is gone: {}", path.display())));
    }
    if let Some(chat) = &spec.chat {
        command.args(["attach", chat]);
    } else if let Some(adapter) = adapter(spec.kind) {
        if conversation.transcript.is_some() && adapter.is_open(spec, id) {
            return Err((Snag::Other, open_elsewhere(id)));
        }
        if let Some(model) = &spec.model {
            command.args(["--model", model]);
        }
        adapter.prepare(job, &mut command);
    } else if let Some(resume) = &conversation.resume {
        command.argv.clone_from(&resume.argv);
        command.cwd = resume.cwd.clone().unwrap_or(command.cwd);
        check_directory(&command.cwd).map_err(|cause| (Snag::Other, cause))?;
    } else if spec.kind == Kind::Custom {
        let argv = spec.resume.as_ref().filter(|_| conversation.begun).unwrap_or(&spec.argv);
        let model = spec.model.as_deref().unwrap_or_default();
        let fill = |arg: &String| arg.replace("{id}", id).replace("{model}", model);
        command.argv = argv.iter().map(fill).collect();
    }
    find_program(&command.argv[0], &command.env, &command.cwd).map_err(|why| (Snag::Other, why))?;
    Ok(command)
}

pub fn open_elsewhere(id: &str) -> String {
    format!("conversation {id} is open in another process; close it there first")
}

/// A directory from a variable, or else under the home directory.
fn dir_from(spec: &Spec, env: &Env, variable: &str, under_home: &str) -> PathBuf {
    let home = env.get("HOME").map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_default();
    match env.get(variable).filter(|value| !value.is_empty()) {
        Some(dir) => spec.cwd.join(crate::config::untilde(dir, Some(&home))),
        None => home.join(under_home),
    }
}

fn data_dir(spec: &Spec) -> &Path {
    spec.data_dir.as_deref().unwrap_or(Path::new("/"))
}

/// A directory's entries, one at a time: it can hold every conversation that there ever was.
fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn file_ending(dir: &Path, ending: &str) -> Option<PathBuf> {
    entries(dir).find(|path| path.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes()))
}

/// The text of a message's content, which is a string or a list of blocks.
fn text_of(content: &Value) -> String {
    let blocks = content.as_array().into_iter().flatten();
    let texts: Vec<_> = blocks.filter_map(|block| block["text"].as_str()).collect();
    content.as_str().map_or_else(|| texts.join("\n"), String::from)
}

/// A tool call in a few words, such as "Running cargo test".
fn doing(tool: &Value, arguments: &Value) -> Entry {
    let field = |names: &[&str]| names.iter().find_map(|name| arguments[name].as_str());
    let tool = tool.as_str().unwrap_or("a tool");
    Entry::Doing(match (field(&["command", "cmd"]), field(&["path", "file_path", "pattern"])) {
        (Some(command), _) => format!("Running {command}"),
        (None, Some(target)) => format!("{tool} {target}"),
        (None, None) => format!("Using {tool}"),
    })
}

fn sum(usage: &Value, fields: &[&str]) -> u64 {
    fields.iter().filter_map(|field| usage[field].as_u64()).fold(0, u64::saturating_add)
}

/// An API error without the JSON around its message.
fn error_text(error: &str) -> String {
    let inner = error.find('{').and_then(|at| {
        let body: Value = serde_json::from_str(&error[at..]).ok()?;
        let message = body["message"].as_str().or(body["error"]["message"].as_str())?;
        Some(format!("{}{message}", &error[..at]))
    });
    inner.unwrap_or_else(|| error.to_owned())
}
