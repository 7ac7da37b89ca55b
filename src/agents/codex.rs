//! Codex. It chooses its own ids, and is asked to put the current one in its window title.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::bindings::{first_safe_key, keys_of};
use super::commands::{self, AgentCommand};
use super::editor::{TextEntry, typed_text};
use super::flags::{Flags, Syntax};
use super::jsonl::{self, Format, called, context, error_text, returned, setting, sum, text_of};
use super::{
    Adapter, AgentInfo, ConversationDirs, ConversationStart, EditorInfo, Entry, Identity, InputBox,
    Reading, WorkerCommand, entries,
};
use crate::job::{Conversation, Cursor, Job, Outcome, Status, Title};
use crate::sys;
use crate::terminal::reading::Menu;
use crate::terminal::{CURSOR, Screen, reading};

pub(super) struct Codex;

const INFO: AgentInfo = AgentInfo {
    name: "codex",
    package: "@openai/codex",
    tested_version: "0.177.4",
    reserved_flags: &["resume", "fork", "--cd", "-C"],
    remote_flags: &[],
    takes_id: false,
    resumes_elsewhere: true,
    prunes_transcripts: false,
    reports_resume: false,
    tool_variable: "CODEX_THREAD_ID",
    enclosing_variables: &[
        "CODEX_THREAD_ID",
        "CODEX_SESSION_ID",
        "CODEX_TOOL_CALL_ID",
        "CODEX_CI",
        "CODEX_PERMISSION_PROFILE",
        "CODEX_SANDBOX*",
    ],
    tool_settings: &["NO_COLOR", "COLORTERM", "PAGER", "GIT_PAGER"],
    editor: EditorInfo {
        stash_key: None,
        wipe_key: None,
        paste_label: "[Pasted Content ",
        image_label: Some("[Image #"),
        keeps_image_path: false,
        strips: |_| false,
        dialog_guard: Duration::ZERO,
        yes_options: &[
            "Yes, proceed",
            "Yes, just this once",
            "Yes, implement this plan · Switch to Default and start coding",
            "Trust and continue",
        ],
        text_options: &[
            ("None of the above", TextEntry::InNotes),
            ("No, and tell Codex what to do differently", TextEntry::AsReply),
        ],
    },
};

#[rustfmt::skip]
const SYNTAX: Syntax = Syntax {
    switches: &[
        "--strict-config", "--cloud", "--oss", "--approve-for-me", "--full-auto", "--yolo",
        "--dangerously-bypass-approvals-and-sandbox", "--dangerously-bypass-hook-trust",
        "--worktree", "--search", "--no-alt-screen", "--no-daemon",
    ],
    lists: &["--image", "-i"],
};

/// Flags that would undo what a thread remembers of its permissions and its model.
#[rustfmt::skip]
const CHOICE_FLAGS: &[&str] = &[
    "--sandbox", "-s", "--ask-for-approval", "-a", "--approve-for-me", "--full-auto", "--yolo",
    "--dangerously-bypass-approvals-and-sandbox", "--model", "-m",
];

/// The same, as keys of `--config`.
const CHOICE_KEYS: &[&str] =
    &["sandbox_mode", "approval_policy", "default_permissions", "model", "model_reasoning_effort"];

const CONFIG: &[&str] = &["--config", "-c"];

const FORMAT: Format = Format {
    types: &["session_meta", "event_msg", "response_item", "token_usage_record"],
    interpret,
};

/// Those that are of use without attaching.
const COMMANDS: &[(&str, &str)] = &[
    ("clear", "Begin a new conversation"),
    ("compact", "Summarise the conversation, to free its context"),
    ("goal", "Keep going until a condition holds"),
    ("init", "Write an AGENTS.md"),
    ("model", "Change the model"),
    ("permissions", "Change what it may do without asking"),
    ("plan", "Plan before changing anything"),
    ("recap", "Sum up the conversation"),
    ("rename", "Give the conversation a title"),
    ("review", "Look for bugs in the change"),
    ("stop", "End its background commands"),
];

/// How much of the end of its list of titles is read, which is the last few thousand.
const TITLES_BYTES: u64 = 256 << 10;

const CWD: &str = "cwd";
const MODEL: &str = "model";
const SANDBOX: &str = "sandbox";
const APPROVAL: &str = "approval";

/// A longer paste shows as a label.
const MAX_PLAIN_PASTE_CHARS: usize = 1000;

/// The title has only this much of the id.
const TITLE_ID_CHARS: usize = 29;
const ID_CHARS: usize = 36;

/// The folders of transcripts, one a day, newest first.
fn days(dirs: ConversationDirs<'_>) -> impl Iterator<Item = PathBuf> + use<> {
    let newest_first = |dir: PathBuf| entries(&dir).collect::<BTreeSet<_>>().into_iter().rev();
    newest_first(dirs.data_dir.join("sessions")).flat_map(newest_first).flat_map(newest_first)
}

fn locks(dirs: ConversationDirs<'_>) -> PathBuf {
    dirs.data_dir.join("thread-writer-locks")
}

/// A thread starts in `rollout-TIME-ID.jsonl`, and after each rewind goes on in
/// `rollout-TIME-ID_PART.jsonl`. This is its `_PART`, which sorts by age.
fn part_of(path: &Path, id: &str) -> Option<String> {
    let name = path.file_name()?.to_str()?.strip_suffix(".jsonl")?;
    let (before, part) = name.split_once(id)?;
    (before.ends_with('-') && (part.is_empty() || part.starts_with('_'))).then(|| part.into())
}

fn parts_in(day: &Path, id: &str) -> Vec<(String, PathBuf)> {
    entries(day).filter_map(|path| Some((part_of(&path, id)?, path))).collect()
}

/// The file in which the thread went on after this one.
fn next_part(dirs: ConversationDirs<'_>, id: &str, current: &Path) -> Option<PathBuf> {
    let part = part_of(current, id)?;
    let later_days = days(dirs).take_while(|day| Some(day.as_path()) >= current.parent());
    let parts = later_days.flat_map(|day| parts_in(&day, id));
    parts.filter(|(other, _)| *other > part).min().map(|(_, path)| path)
}

/// Titles are kept apart from the transcripts. A thread's first is its model's, and any later one
/// is the user's.
fn title(dirs: ConversationDirs<'_>, id: &str) -> Option<Title> {
    let mut file = std::fs::File::open(dirs.data_dir.join("session_index.jsonl")).ok()?;
    let start = file.metadata().ok()?.len().saturating_sub(TITLES_BYTES);
    let mut end = Vec::new();
    file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut end)).ok()?;
    let end = String::from_utf8_lossy(&end);
    let records = end.lines().filter(|line| line.contains(id));
    let records = records.filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut names = records.map(|record| text_of(&record["thread_name"]));
    let first = names.next()?;
    Some(names.next_back().map_or(Title::FromModel(first), Title::FromUser))
}

/// Leaves permissions and the model to the thread. A new thread with no message yet remembers
/// nothing, and is given those of the last.
fn keep_choices(conversation: &Conversation, flags: &mut Flags) {
    if !conversation.settings.contains_key(APPROVAL) {
        return;
    }
    flags.remove(CHOICE_FLAGS);
    flags.remove_if(CONFIG, |pair| CHOICE_KEYS.contains(&Flags::name_of(pair).trim()));
    for (flag, name) in
        [("--sandbox", SANDBOX), ("--ask-for-approval", APPROVAL), ("--model", MODEL)]
    {
        let value = conversation.settings.get(name).filter(|value| !value.is_empty());
        if let Some(value) = value.filter(|_| !conversation.cursor.is_written()) {
            flags.add([flag, value]);
        }
    }
}

/// A dialog's text field, such as the one that renames a thread, differs from the input box only
/// by the key hints below it.
fn is_field_of_dialog(below: &[String]) -> bool {
    let hints = below.iter().map(|row| row.trim()).rfind(|row| !row.is_empty());
    hints.is_some_and(|hints| reading::is_dialog_hints(hints) || hints.contains(" to clear notes"))
}

/// A side conversation has an input box of its own, beyond a line that runs to the last row.
fn is_split(from_cursor: &[String]) -> bool {
    from_cursor.iter().all(|row| row.contains('│'))
}

impl Adapter for Codex {
    fn info(&self) -> &'static AgentInfo {
        &INFO
    }

    fn data_dir(&self, command: &WorkerCommand) -> PathBuf {
        command.dir_from("CODEX_HOME", ".codex")
    }

    fn prepare(&self, job: &Job, command: &mut WorkerCommand) {
        let conversation = &job.conversation;
        let mut flags = Flags::of(job, &SYNTAX);
        if job.carries_on() {
            flags.remove(&["--worktree", "--image", "-i"]);
            keep_choices(conversation, &mut flags);
        }
        if let Some(cwd) = conversation.settings.get(CWD).filter(|_| job.is_waking()) {
            command.cwd = cwd.into();
        }
        // With its shared daemon, a turn would go on after the worker had been ended.
        if !flags.has(&["--no-daemon"]) {
            flags.add(["--no-daemon"]);
        }
        flags.add(["-c", "tui.terminal_title=[\"thread-id\"]"]);
        if let Some(id) = conversation.id.as_ref().filter(|_| conversation.cursor.is_written()) {
            // Without the directory, a picker can open that sends no report.
            flags.add(["resume", "-C", &command.cwd.to_string_lossy(), id]);
        } else if let Some(parent) = &conversation.fork_of {
            flags.add(["fork", "-C", &command.cwd.to_string_lossy(), parent]);
        }
        command.argv = flags.into_argv();
    }

    fn resume_hint(&self, id: &str) -> String {
        format!("codex resume {id}")
    }

    fn id_in_title<'a>(&self, title: &'a str) -> Option<&'a str> {
        let mut words = title.split(|c: char| !c.is_ascii_hexdigit() && c != '-');
        words.find(|word| word.len() >= TITLE_ID_CHARS)
    }

    /// It has no rules: only a pointer, rows that are indented under it, and a visible cursor.
    fn input_box(&self, screen: &mut Screen) -> Option<InputBox> {
        let all = screen.rows();
        let cursor = usize::from(screen.cursor().row);
        let is_indented = |row: &String| row.starts_with("  ") || row.trim().is_empty();
        let first = all[..=cursor].iter().rposition(|row| !is_indented(row))?;
        if !screen.modes.is_set(CURSOR) || !all[first].starts_with(['›', '!']) {
            return None;
        }
        if is_field_of_dialog(&all[cursor + 1..]) || is_split(&all[cursor..]) {
            return None;
        }
        let rows = first..cursor + 1;
        // The arrows that say it has scrolled are dim, and so are no part of this.
        let typed = typed_text(screen, rows.clone());
        let text = typed.trim_start_matches('›').trim();
        // An empty box shows a dim placeholder. Without one, there may be text below the cursor.
        let has_placeholder = all[first].chars().any(|c| !matches!(c, '›' | '↑' | '↓' | ' '));
        let text = if text.is_empty() && !has_placeholder { "\n" } else { text };
        Some(InputBox { text: text.into(), rows, ..InputBox::default() })
    }

    fn submit_key(&self, command: &WorkerCommand) -> Result<String, String> {
        let file = self.data_dir(command).join("config.toml");
        let saved = std::fs::read_to_string(&file).unwrap_or_default();
        let layers = Flags::values(&command.argv, CONFIG).into_iter().rev().chain([&*saved]);
        let layers: Vec<Value> = layers.filter_map(|text| toml::from_str(text).ok()).collect();
        let bound = |action: &str| {
            layers.iter().find_map(|layer| {
                let keymap = &layer["tui"]["keymap"];
                keys_of(&keymap["composer"][action]).or_else(|| keys_of(&keymap["global"][action]))
            })
        };
        let keys = [bound("queue").unwrap_or(vec!["tab"]), bound("submit").unwrap_or_default()];
        first_safe_key(keys.concat()).ok_or_else(|| {
            format!("give tui.keymap.composer.queue a key other than Enter in {}", file.display())
        })
    }

    fn refusal_on_screen(&self, screen: &mut Screen, input: &InputBox) -> Option<String> {
        let rows = &screen.rows()[..input.rows.start];
        let last_item = rows.iter().rposition(|row| row.starts_with(['•', '■']))?;
        let reason = rows[last_item + 1..].iter().take_while(|row| !row.trim().is_empty());
        let reason =
            reason.map(|row| row.trim_start_matches([' ', '└'])).collect::<Vec<_>>().join(" ");
        rows[last_item].contains("Blocked by hook").then(|| format!("a hook blocked it: {reason}"))
    }

    /// It asks in a long sentence, and names the command or the file only further down.
    fn tidy_dialog(&self, menu: &mut Menu) -> Option<String> {
        let asked = menu.body.first()?.strip_prefix("Would you like to ")?;
        let (what, label) = match asked {
            "run the following command?" => ("command", "$ "),
            "make the following edits?" => ("edit", "Destination: "),
            _ => return None,
        };
        let first = menu.body.iter().find_map(|line| line.strip_prefix(label))?;
        let question = format!("approve {what}: {first}");
        menu.body.remove(0);
        let says_nothing = ["Environment: local", "Description: Apply proposed file edits"];
        menu.body.retain(|line| !says_nothing.contains(&line.as_str()));
        menu.drop_key_hints(&[" (y)", " (a)", " (p)", " (esc)"]);
        Some(question)
    }

    fn commands(&self, _: &WorkerCommand) -> Vec<AgentCommand> {
        commands::built_in(COMMANDS)
    }

    fn literal_prefix(&self, text: &str) -> &'static str {
        if text.starts_with(['!', '/']) { " " } else { "" }
    }

    /// A paste that names an image is replaced by that image, so none may hold a whole file name.
    fn pastes<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let is_labelled = text.chars().nth(MAX_PLAIN_PASTE_CHARS).is_some();
        if is_labelled { vec![text] } else { text.split_inclusive('.').collect() }
    }

    fn identify(
        &self,
        dirs: ConversationDirs<'_>,
        known: &Conversation,
        status: &Status,
    ) -> Identity {
        let Some(start) = status.title.as_deref().and_then(|title| self.id_in_title(title)) else {
            return Identity::Unknown;
        };
        let whole = |path: PathBuf| {
            let name = path.file_name()?.to_str()?;
            name[name.find(start)?..].get(..ID_CHARS).map(String::from)
        };
        (known.id.clone().filter(|id| id.starts_with(start)))
            .or_else(|| entries(&locks(dirs)).find_map(whole))
            .or_else(|| days(dirs).flat_map(|day| entries(&day)).find_map(whole))
            .map_or(Identity::Blank, Identity::Is)
    }

    fn locate(&self, dirs: ConversationDirs<'_>, id: &str) -> Option<Cursor> {
        let first_part =
            |day: PathBuf| parts_in(&day, id).into_iter().find(|part| part.0.is_empty());
        days(dirs).find_map(first_part).map(|(_, path)| jsonl::start_of(path))
    }

    fn conversations(&self, dirs: ConversationDirs<'_>) -> Vec<(String, Cursor)> {
        fn id_in(name: &str) -> Option<&str> {
            name.get(name.len().checked_sub(ID_CHARS)?..).filter(|_| !name.contains('_'))
        }
        days(dirs).flat_map(|day| jsonl::transcripts_in(&day, id_in)).collect()
    }

    fn read_on(
        &self,
        dirs: ConversationDirs<'_>,
        id: &str,
        reading: &mut Reading,
    ) -> io::Result<()> {
        FORMAT.read_on(reading)?;
        while let Some(next) = next_part(dirs, id, jsonl::path_of(&reading.cursor)) {
            reading.cursor = jsonl::start_of(next);
            FORMAT.read_on(reading)?;
        }
        reading.entries.extend(title(dirs, id).map(Entry::Title));
        Ok(())
    }

    fn origin(&self, start: &Cursor) -> io::Result<ConversationStart> {
        FORMAT.origin(start, "/payload/cwd")
    }

    fn is_open(&self, dirs: ConversationDirs<'_>, id: &str) -> bool {
        sys::is_flocked(&locks(dirs).join(format!("{id}.lock")))
    }
}

/// Codex also adds context of its own in the user's role.
fn is_typed(message: &Value) -> bool {
    let kinds = &message["internal_chat_message_metadata_passthrough"]["content_item_kinds"];
    kinds.as_array().is_some_and(|kinds| kinds.iter().any(|kind| kind == "user.text"))
}

/// A tool's result says so only in its first lines.
fn has_failed(output: &str) -> bool {
    let mut head = output.lines().take_while(|line| *line != "Output:");
    head.any(|line| {
        line.starts_with("aborted")
            || line.strip_prefix("Process exited with code ").is_some_and(|code| code != "0")
    })
}

fn interpret(record: &Value, entries: &mut Vec<Entry>) {
    let payload = &record["payload"];
    let item = &record["payload"]["item"];
    if record["type"] == "session_meta" {
        return entries.extend(setting(CWD, &payload["cwd"]));
    }
    if record["type"] == "token_usage_record" {
        entries.extend(payload["model"].as_str().map(|model| Entry::Model(model.into())));
        let used = sum(&payload["usage"], &["input_tokens", "output_tokens"]);
        let cached = sum(&payload["usage"], &["cached_input_tokens"]);
        return entries.push(Entry::Tokens(used.saturating_sub(cached)));
    }
    entries.push(match (payload["type"].as_str(), item["type"].as_str()) {
        // The model's own history. Its event is written later, and a crash can come between.
        (Some("message"), _) if is_typed(payload) => Entry::Said(text_of(&payload["content"])),
        (Some("item_completed"), Some("AgentMessage")) => Entry::Text(text_of(&item["content"])),
        (Some("item_completed"), Some("Plan")) => Entry::Text(text_of(&item["text"])),
        (Some("function_call"), _) => {
            let input = serde_json::from_str(payload["arguments"].as_str().unwrap_or_default());
            called(&payload["call_id"], &payload["name"], input.unwrap_or_default())
        }
        (Some("custom_tool_call"), _) => {
            called(&payload["call_id"], &payload["name"], payload["input"].clone())
        }
        (Some("function_call_output" | "custom_tool_call_output"), _) => {
            return entries
                .extend(returned(&payload["call_id"], has_failed(&text_of(&payload["output"]))));
        }
        (Some("token_count"), _) => {
            let tokens = sum(&payload["info"]["last_token_usage"], &["total_tokens"]);
            return entries
                .extend(context(tokens, payload["info"]["model_context_window"].as_u64()));
        }
        (Some("thread_settings_applied"), _) => {
            return settings(&payload["thread_settings"], entries);
        }
        (Some("turn_aborted"), _) => Entry::Ended(Outcome::Cancelled),
        (Some("task_complete"), _) => Entry::Ended(match payload["error"]["message"].as_str() {
            Some(error) => Outcome::Failed(error_text(error)),
            None => Outcome::Answered,
        }),
        _ => return,
    });
}

/// A choice that has no flag is kept as empty.
fn settings(thread: &Value, entries: &mut Vec<Entry>) {
    let profile = &thread["permission_profile"];
    let mut access = profile["file_system"]["entries"].as_array().into_iter().flatten();
    let sandbox = match profile["type"].as_str() {
        Some("disabled") => "danger-full-access",
        Some("managed") if access.any(|entry| entry["access"] == "write") => "workspace-write",
        Some("managed") => "read-only",
        _ => "",
    };
    let approval = thread["approval_policy"].as_str();
    let approval = approval.filter(|policy| ["never", "on-request"].contains(policy));
    entries.push(Entry::Setting { name: SANDBOX, value: sandbox.into() });
    entries.push(Entry::Setting { name: APPROVAL, value: approval.unwrap_or_default().into() });
    entries.extend(setting(MODEL, &thread["model"]));
    entries.extend(setting(CWD, &thread["cwd"]));
}
