//! All that roost knows of each agent, one file for each.
//!
//! Nothing outside this module names an agent, but for the words about followed chats. It asks an [`Adapter`] what the agent can do. To add
//! an agent, write its file and list it in [`ADAPTERS`].

mod backup;
mod bindings;
pub(crate) mod chats;
mod claude;
mod codex;
mod commands;
mod editor;
mod flags;
mod harmless;
mod jsonl;
mod launch;
mod pi;
mod program;
mod subject;
mod tools;
mod transcript;
mod variables;

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub(crate) use backup::{back_up, needs_backup};
pub use commands::AgentCommand;
pub(crate) use editor::{EditorInfo, clean, text_option};
pub use editor::{InputBox, TextEntry, yes_option};
pub(crate) use harmless::is_harmless_flag;
pub(crate) use launch::open_elsewhere;
pub use launch::{WorkerCommand, command};
pub(crate) use program::check_directory;
pub use program::find_program;
pub use tools::ToolCall;
use transcript::ConversationStart;
pub(crate) use transcript::subject_of;
pub use transcript::{Chat, Entry, Identity, Reading, read};
pub(crate) use variables::{is_tool_environment, without_enclosing_agent, worker_environments};

use self::flags::Flags;
use crate::job::{Conversation, Cursor, Job, Kind, Spec, Status};
use crate::terminal::reading::Menu;
use crate::terminal::{Reported, Screen};

/// In the order in which roost looks for an installed one.
pub const ADAPTERS: &[&dyn Adapter] = &[&pi::Pi, &claude::Claude, &codex::Codex];

/// The fixed facts about an agent.
pub struct AgentInfo {
    /// Its program, and its name in the settings and in stored jobs.
    pub name: &'static str,
    pub(crate) package: &'static str,
    /// The version that the tests run against.
    pub(crate) tested_version: &'static str,
    /// Flags that choose or drop the conversation, which is roost's part.
    reserved_flags: &'static [&'static str],
    /// Flags that let a person reach it from elsewhere, where roost cannot wake it for them.
    remote_flags: &'static [&'static str],
    /// Whether roost can choose the id of a new conversation.
    pub(crate) takes_id: bool,
    /// Whether a conversation can go on in another directory than the one it began in.
    pub(crate) resumes_elsewhere: bool,
    /// Whether it deletes old transcripts by itself.
    prunes_transcripts: bool,
    /// Whether its OSC 7577 reports are used. It must then pass the token on to nothing.
    pub(crate) reports_resume: bool,
    /// A variable that it sets for its tools, and not for its helpers.
    tool_variable: &'static str,
    /// Variables that only say that a process runs inside it. A `*` ends a prefix.
    enclosing_variables: &'static [&'static str],
    /// Variables that it sets for its tools, and that are the user's own settings elsewhere.
    tool_settings: &'static [&'static str],
    /// How its input box and dialogs behave.
    pub editor: EditorInfo,
}

impl AgentInfo {
    pub(crate) fn reserves(&self, word: &str) -> bool {
        self.reserved_flags.contains(&Flags::name_of(word))
    }
}

/// What an agent's terminal output says of its state.
pub struct StateSources<'a> {
    /// The state in its newest OSC 7501 report.
    pub(crate) reported: Option<Reported>,
    pub(crate) title: Option<&'a str>,
}

/// Where to look for an agent's conversations.
#[derive(Clone, Copy)]
pub struct ConversationDirs<'a> {
    data_dir: &'a Path,
    cwd: &'a Path,
}

impl<'a> ConversationDirs<'a> {
    /// The directories that were stored when the job was dispatched.
    pub fn of(spec: &'a Spec) -> Self {
        Self { data_dir: spec.data_dir.as_deref().unwrap_or(Path::new("/")), cwd: &spec.cwd }
    }
}

/// All that differs between agents. An adapter has no state, and may read the agent's files.
pub trait Adapter: Sync {
    /// The facts that do not depend on a job or a screen.
    fn info(&self) -> &'static AgentInfo;

    /// Where the agent keeps its conversations when it is run like this.
    fn data_dir(&self, command: &WorkerCommand) -> PathBuf;

    /// Adds what the agent needs to start the job's conversation, or to bring it back as it was left.
    fn prepare(&self, job: &Job, command: &mut WorkerCommand);

    /// What the user would type to resume it without roost.
    fn resume_hint(&self, id: &str) -> String;

    /// Whether it works, rests or waits in a dialog. `None` while it cannot take a message yet.
    fn state(&self, sources: &StateSources<'_>) -> Option<Reported> {
        sources.reported
    }

    /// What the user must change, if their settings keep it from sending status reports.
    fn advice_if_silent(&self, _command: &WorkerCommand) -> Option<String> {
        None
    }

    /// The part of its window title that [`Self::identify`] needs.
    fn id_in_title<'a>(&self, _title: &'a str) -> Option<&'a str> {
        None
    }

    /// Its input box, if the screen shows that keys would go there.
    fn input_box(&self, screen: &mut Screen) -> Option<InputBox>;

    /// The bytes of a key that submits a message and that its dialogs ignore, by the user's own
    /// bindings. The error says what to bind.
    fn submit_key(&self, command: &WorkerCommand) -> Result<String, String>;

    /// Why it turned the last message away, for an agent that says so only on its screen.
    fn refusal_on_screen(&self, _screen: &mut Screen, _input: &InputBox) -> Option<String> {
        None
    }

    /// Whether the screen shows a rewind that it records only with the next message.
    fn shows_rewind(&self, _screen: &mut Screen, _input: Option<&InputBox>) -> bool {
        false
    }

    /// Takes its own headings out of a dialog's body, and words the question where its report does
    /// not say it well.
    fn tidy_dialog(&self, _menu: &mut Menu) -> Option<String> {
        None
    }

    /// The commands that it takes after a `/`, when it is run like this.
    fn commands(&self, command: &WorkerCommand) -> Vec<AgentCommand>;

    /// What goes before a message so that it is not taken for one of the agent's commands.
    fn literal_prefix(&self, text: &str) -> &'static str;

    /// The pastes that put this in its input box as words.
    fn pastes<'a>(&self, text: &'a str) -> Vec<&'a str> {
        vec![text]
    }

    /// Which conversation a worker is in.
    fn identify(
        &self,
        dirs: ConversationDirs<'_>,
        known: &Conversation,
        status: &Status,
    ) -> Identity;

    /// The start of a conversation's transcript, once there is one.
    fn locate(&self, dirs: ConversationDirs<'_>, id: &str) -> Option<Cursor>;

    /// The id and the transcript of every conversation that it has kept.
    fn conversations(&self, dirs: ConversationDirs<'_>) -> Vec<(String, Cursor)>;

    /// Adds the entries after `reading.cursor` and moves it on, wherever the transcript is now.
    fn read_on(
        &self,
        dirs: ConversationDirs<'_>,
        id: &str,
        reading: &mut Reading,
    ) -> io::Result<()>;

    /// The latest entries of each subagent that may be at work, if it records those elsewhere.
    fn read_subagents(&self, _cursor: &Cursor) -> Vec<Vec<Entry>> {
        Vec::new()
    }

    /// Where and how a conversation began.
    fn origin(&self, start: &Cursor) -> io::Result<ConversationStart>;

    /// Whether some process can be seen to have the conversation open.
    fn is_open(&self, dirs: ConversationDirs<'_>, id: &str) -> bool;
}

/// The built-in agent of that name.
pub fn named(name: &str) -> Option<&'static dyn Adapter> {
    ADAPTERS.iter().copied().find(|adapter| adapter.info().name == name)
}

/// The built-in agents' names, in the order of [`ADAPTERS`].
pub fn names() -> impl Iterator<Item = &'static str> {
    ADAPTERS.iter().map(|adapter| adapter.info().name)
}

/// Such as "pi, claude or codex".
pub(crate) fn names_in_words() -> String {
    let mut names: Vec<_> = names().collect();
    let last = names.pop().unwrap_or_default();
    format!("{} or {last}", names.join(", "))
}

/// The adapter for a kind of job. Custom agents and commands have none.
pub fn adapter(kind: &Kind) -> Option<&'static dyn Adapter> {
    match kind {
        Kind::BuiltIn(name) => named(name),
        Kind::Followed => Some(chats::OWNER),
        Kind::Custom | Kind::Command => None,
    }
}

/// Whether a person may reach the job from elsewhere.
pub(crate) fn is_remote_controlled(spec: &Spec) -> bool {
    let flags = adapter(&spec.kind).map_or(&[][..], |adapter| adapter.info().remote_flags);
    spec.argv.iter().any(|word| flags.contains(&Flags::name_of(word)))
}

/// When a transcript was last written to.
pub(crate) fn changed_at(start: &Cursor) -> Option<SystemTime> {
    start.transcript.as_ref()?.metadata().ok()?.modified().ok()
}

/// A directory's entries, one at a time: it can hold every conversation that there ever was.
fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}
