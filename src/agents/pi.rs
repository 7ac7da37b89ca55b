//! pi. roost chooses the first conversation's id, and pi reports each later one with OSC 7577.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::bindings::{first_safe_key, keys_of};
use super::commands::{self, AgentCommand};
use super::editor::{Rules, typed_text};
use super::flags::{Flags, Syntax};
use super::jsonl::{self, Format, called, context, error_text, returned, setting, sum, text_of};
use super::{
    Adapter, AgentInfo, ConversationDirs, ConversationStart, EditorInfo, Entry, Identity, InputBox,
    Reading, StateSources, WorkerCommand, entries,
};
use crate::job::{Activity, Conversation, Cursor, Job, Outcome, Status, Title};
use crate::sys;
use crate::terminal::{Reported, Screen};

pub(super) struct Pi;

const INFO: AgentInfo = AgentInfo {
    name: "pi",
    package: "@earendil-works/pi-coding-agent",
    tested_version: "1.11.0",
    reserved_flags: &[
        "--session",
        "--session-id",
        "--no-session",
        "--continue",
        "-c",
        "--resume",
        "-r",
        "--fork",
    ],
    remote_flags: &[],
    takes_id: true,
    resumes_elsewhere: false,
    prunes_transcripts: false,
    reports_resume: true,
    tool_variable: "PI_SESSION_ID",
    enclosing_variables: &["AI_AGENT", "PI_CODING_AGENT", "PI_SESSION_ID", "PI_SESSION_FILE"],
    tool_settings: &["PI_MODEL", "PI_PROVIDER", "PI_REASONING_LEVEL"],
    editor: EditorInfo {
        stash_key: None,
        wipe_key: None,
        paste_label: "[paste #",
        image_label: None,
        keeps_image_path: true,
        strips: |_| false,
        dialog_guard: Duration::ZERO,
        yes_options: &["Trust (this session only)"],
        text_options: &[],
    },
};

#[rustfmt::skip]
const SYNTAX: Syntax = Syntax {
    switches: &[
        "--no-tools", "-nt", "--no-builtin-tools", "-nbt", "--no-extensions", "-ne", "--no-mcp",
        "--no-skills", "-ns", "--no-prompt-templates", "-np", "--no-themes", "--no-context-files",
        "-nc", "--verbose", "--approve", "-a", "--no-approve", "-na", "--offline",
    ],
    lists: &[],
};

const FORMAT: Format = Format {
    types: &["session", "message", "model_change", "thinking_level_change", "session_info"],
    interpret,
};

/// Those that are of use without attaching.
const COMMANDS: &[(&str, &str)] = &[
    ("clone", "Go on in a copy of the conversation"),
    ("compact", "Summarise the conversation, to free its context"),
    ("export", "Save the conversation as HTML"),
    ("model", "Change the model"),
    ("name", "Give the conversation a title"),
    ("new", "Begin a new conversation"),
    ("reload", "Read extensions, skills and prompts again"),
    ("thinking", "Set how hard it thinks"),
];

const PROVIDER: &str = "provider";
const MODEL: &str = "model";
const THINKING: &str = "thinking";

fn flag<'a>(argv: &'a [String], name: &str) -> Option<&'a str> {
    Flags::values(argv, &[name]).pop()
}

fn agent_dir(command: &WorkerCommand) -> PathBuf {
    let named = flag(&command.argv, "--agent-dir").map(|dir| command.path(dir));
    named.unwrap_or_else(|| command.dir_from("PI_CODING_AGENT_DIR", ".pi/agent"))
}

/// Flags would undo a model or a level of thinking that was chosen in the session.
fn keep_choices(conversation: &Conversation, flags: &mut Flags) {
    let recorded = |name| conversation.settings.get(name);
    if let (Some(provider), Some(model)) = (recorded(PROVIDER), recorded(MODEL))
        && flags.has(&["--model", "--provider", "--models"])
    {
        let chosen = format!("{provider}/{model}");
        let pattern = flags.value(&["--model", "--models"]).unwrap_or_default();
        let same_provider = flags.value(&["--provider"]) == Some(provider)
            || pattern.starts_with(&format!("{provider}/"))
            || pattern.split([':', ',']).next().is_some_and(|name| chosen.contains(name));
        // pi would send the key to whichever provider the model has.
        if !same_provider {
            flags.remove(&["--api-key"]);
        }
        flags.remove(&["--model", "--provider"]);
        flags.add(["--model", &chosen]);
    }
    if let Some(level) = recorded(THINKING).filter(|_| flags.has(&["--thinking", "--model"])) {
        flags.remove(&["--thinking"]);
        flags.add(["--thinking", level]);
    }
}

/// Its pickers are ruled as its input box is. One that shows a cursor has a search field: either
/// between an empty first row and its list, or under an indented title with the list ruled off below.
fn is_picker(screen: &mut Screen, all: &[String], rows: &Range<usize>) -> bool {
    let first = &all[rows.start];
    let cursor = usize::from(screen.cursor().row);
    let is_in_field = all[cursor].trim_start().starts_with('>') && cursor + 1 < rows.end;
    let has_list_below = all[rows.end + 1..].contains(&all[rows.end]);
    let is_scrolled = all[rows.start - 1].contains('↑');
    let searches =
        first.trim().is_empty() && is_in_field || first.starts_with("  ") && has_list_below;
    !screen.shows_cursor() || searches && !is_scrolled
}

impl Adapter for Pi {
    fn info(&self) -> &'static AgentInfo {
        &INFO
    }

    /// The directory of transcripts, or of one folder of them for each project.
    fn data_dir(&self, command: &WorkerCommand) -> PathBuf {
        let agent_dir = agent_dir(command);
        let from_settings = |dir: &Path| {
            let settings = sys::read_json::<Value>(&dir.join("settings.json"))?;
            settings["sessionDir"].as_str().map(|dir| command.path(dir))
        };
        let from_variable = command.env.get("PI_CODING_AGENT_SESSION_DIR").map(String::as_str);
        (flag(&command.argv, "--session-dir").or(from_variable).map(|dir| command.path(dir)))
            .or_else(|| from_settings(&command.cwd.join(".pi")))
            .or_else(|| from_settings(&agent_dir))
            .unwrap_or_else(|| agent_dir.join("sessions"))
    }

    fn prepare(&self, job: &Job, command: &mut WorkerCommand) {
        let conversation = &job.conversation;
        let mut flags = Flags::of(job, &SYNTAX);
        if job.carries_on() {
            flags.remove(&["--name", "-n"]);
            keep_choices(conversation, &mut flags);
        }
        let parent = conversation.fork_of.as_ref().filter(|_| !conversation.cursor.is_written());
        if let Some(parent) = parent {
            // By its path, it is found in any project.
            let path = self
                .locate(ConversationDirs::of(&job.spec), parent)
                .and_then(|start| start.transcript);
            flags.add([
                "--fork",
                &path.map_or(parent.clone(), |path| path.to_string_lossy().into()),
            ]);
        }
        // By id, a conversation from another directory would be forked.
        match (&conversation.cursor.transcript, &conversation.id) {
            (Some(path), _) => flags.add(["--session", &path.to_string_lossy()]),
            (None, Some(id)) => flags.add(["--session-id", id]),
            (None, None) => {}
        }
        command.argv = flags.into_argv();
    }

    fn resume_hint(&self, id: &str) -> String {
        format!("pi --session {id}")
    }

    /// It reports that it is idle before it takes a message, and sets its title once it does.
    fn state(&self, sources: &StateSources<'_>) -> Option<Reported> {
        sources.reported.filter(|&state| state != Reported::Idle || sources.title.is_some())
    }

    fn input_box(&self, screen: &mut Screen) -> Option<InputBox> {
        let all = screen.rows();
        let Rules { top, bottom } = Rules::around_cursor(screen, &all)?;
        let rows = top? + 1..bottom?;
        if rows.len() > 1 && is_picker(screen, &all, &rows) {
            return None;
        }
        let text = typed_text(screen, rows.clone()).trim().to_owned();
        // Blank rows are a draft, and more of it may have scrolled out of sight.
        let text = if text.is_empty() && rows.len() > 1 { "\n".into() } else { text };
        Some(InputBox { text, rows, ..InputBox::default() })
    }

    fn submit_key(&self, command: &WorkerCommand) -> Result<String, String> {
        let file = agent_dir(command).join("keybindings.json");
        let bindings: Value = sys::read_json(&file).unwrap_or_default();
        let bound = |names: [&str; 2]| names.iter().find_map(|name| keys_of(&bindings[name]));
        let on_wsl =
            ["WSL_DISTRO_NAME", "WSL_INTEROP"].iter().any(|v| command.env.contains_key(*v));
        let default = if on_wsl { "ctrl+q" } else { "alt+enter" };
        let follow_up = bound(["app.message.followUp", "followUp"]).unwrap_or(vec![default]);
        let submit = bound(["tui.input.submit", "submit"]).unwrap_or_default();
        let confirm = bound(["tui.select.confirm", "selectConfirm"]).unwrap_or_default();
        let keys = follow_up.into_iter().chain(submit).filter(|key| !confirm.contains(key));
        first_safe_key(keys).ok_or_else(|| {
            format!("give app.message.followUp a key other than Enter in {}", file.display())
        })
    }

    /// The notice stays in the conversation, so it counts only if no message has followed it.
    fn shows_rewind(&self, screen: &mut Screen, input: Option<&InputBox>) -> bool {
        let above = input.map(|input| screen.rows().into_iter().take(input.rows.start - 1));
        let last = above.and_then(|mut rows| rows.rfind(|row| !row.trim().is_empty()));
        last.is_some_and(|row| row.trim() == "Navigated to selected point")
    }

    fn commands(&self, command: &WorkerCommand) -> Vec<AgentCommand> {
        let own = [command.cwd.join(".pi"), agent_dir(command)].into_iter().flat_map(|dir| {
            [
                commands::in_files(&dir.join("prompts")),
                commands::in_skills(&dir.join("skills"), "skill:"),
            ]
        });
        own.flatten().chain(commands::built_in(COMMANDS)).collect()
    }

    fn literal_prefix(&self, text: &str) -> &'static str {
        if text.starts_with(['!', '/']) { "\u{200b}" } else { "" }
    }

    fn identify(&self, _: ConversationDirs<'_>, known: &Conversation, status: &Status) -> Identity {
        match status.resume.as_ref().and_then(|resume| flag(&resume.argv, "--session")) {
            // A file outside the session directory is named by its path.
            Some(path) if known.cursor.transcript.as_deref() == Some(Path::new(path)) => {
                known.id.clone().map_or(Identity::Unknown, Identity::Is)
            }
            Some(id) => Identity::Is(id.into()),
            None if status.resume_cleared && status.activity != Activity::Silent => Identity::Blank,
            None => Identity::Unknown,
        }
    }

    fn locate(&self, dirs: ConversationDirs<'_>, id: &str) -> Option<Cursor> {
        if id.starts_with('/') {
            return Some(PathBuf::from(id)).filter(|path| path.is_file()).map(jsonl::start_of);
        }
        let root = dirs.data_dir;
        let ending = format!("_{id}.jsonl");
        let within = |dir: &Path| {
            entries(dir)
                .find(|path| path.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes()))
        };
        let project =
            dirs.cwd.to_string_lossy().trim_start_matches('/').replace(['/', '\\', ':'], "-");
        (within(&root.join(format!("--{project}--"))))
            .or_else(|| within(root))
            .or_else(|| entries(root).find_map(|project| within(&project)))
            .map(jsonl::start_of)
    }

    fn conversations(&self, dirs: ConversationDirs<'_>) -> Vec<(String, Cursor)> {
        let folders = entries(dirs.data_dir).chain([dirs.data_dir.into()]);
        folders
            .flat_map(|dir| jsonl::transcripts_in(&dir, |name| Some(name.split_once('_')?.1)))
            .collect()
    }

    fn read_on(
        &self,
        dirs: ConversationDirs<'_>,
        id: &str,
        reading: &mut Reading,
    ) -> io::Result<()> {
        jsonl::follow_move(&mut reading.cursor, || self.locate(dirs, id));
        let is_first_reading = reading.cursor.is_at_start();
        FORMAT.read_on(reading)?;
        if is_first_reading && let copied @ 1.. = copied_entries(jsonl::path_of(&reading.cursor))? {
            reading.entries.insert(copied.min(reading.entries.len()), Entry::Branched);
        }
        Ok(())
    }

    fn origin(&self, start: &Cursor) -> io::Result<ConversationStart> {
        FORMAT.origin(start, "/cwd")
    }

    /// pi takes no lock and overwrites its command line, so there is nothing to see.
    fn is_open(&self, _: ConversationDirs<'_>, _: &str) -> bool {
        false
    }
}

/// How many entries a branch has from its parent. They are older than its first record.
fn copied_entries(transcript: &Path) -> io::Result<usize> {
    let mut branched_at = None;
    let mut count = 0;
    FORMAT.find(transcript, |record, entries| {
        let written_at = jsonl::written_at(record);
        if record["parentSession"].is_string() {
            branched_at = written_at;
        } else if written_at.is_some() && written_at < branched_at {
            count += entries.len();
        } else {
            return Some(());
        }
        None
    })?;
    Ok(count)
}

fn interpret(record: &Value, entries: &mut Vec<Entry>) {
    let message = &record["message"];
    match (record["type"].as_str(), message["role"].as_str()) {
        (Some("model_change"), _) => {
            entries.extend(setting(PROVIDER, &record["provider"]));
            entries.extend(setting(MODEL, &record["modelId"]));
        }
        (Some("thinking_level_change"), _) => {
            entries.extend(setting(THINKING, &record["thinkingLevel"]));
        }
        (Some("session_info"), _) => {
            entries.push(Entry::Title(Title::FromUser(text_of(&record["name"]))));
        }
        (_, Some("toolResult")) => {
            entries.extend(returned(&message["toolCallId"], message["isError"] == true))
        }
        (_, Some("user")) => entries.push(Entry::Said(text_of(&message["content"]))),
        (_, Some("assistant")) => answered(message, entries),
        _ => {}
    }
}

fn answered(message: &Value, entries: &mut Vec<Entry>) {
    entries.extend(message["model"].as_str().map(|model| Entry::Model(model.into())));
    entries.push(Entry::Tokens(sum(&message["usage"], &["input", "output", "cacheWrite"])));
    entries.extend(context(sum(&message["usage"], &["totalTokens"]), None));
    entries.push(Entry::Text(text_of(&message["content"])));
    let blocks = message["content"].as_array().into_iter().flatten();
    let calls = blocks.filter(|block| block["type"] == "toolCall");
    entries.extend(calls.map(|call| called(&call["id"], &call["name"], call["arguments"].clone())));
    let error = message["errorMessage"].as_str().unwrap_or("the turn failed");
    let outcome = match message["stopReason"].as_str() {
        Some("stop" | "length") => Outcome::Answered,
        Some("aborted") => Outcome::Cancelled,
        // Esc while a tool runs is recorded as an error.
        Some("error") if error.contains("was aborted") => Outcome::Cancelled,
        Some("error") => Outcome::Failed(error_text(error)),
        _ => return,
    };
    entries.push(Entry::Ended(outcome));
}
