//! Claude Code. It keeps a record for each of its processes, which names the conversation.

use std::cmp::Reverse;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::bindings::first_safe_key;
use super::commands::{self, AgentCommand};
use super::editor::{Rules, TextEntry, typed_text};
use super::flags::{Flags, Syntax};
use super::jsonl::{self, Format, called, context, returned, setting, sum, text_of};
use super::transcript::MODE;
use super::{
    Adapter, AgentInfo, ConversationDirs, ConversationStart, EditorInfo, Entry, Identity, InputBox,
    Reading, WorkerCommand, changed_at, entries,
};
use crate::job::{Conversation, Cursor, Job, Outcome, Status, Title};
use crate::sys::{self, process};
use crate::terminal::reading::Menu;
use crate::terminal::{CursorPosition, Screen};

pub(super) struct Claude;

const INFO: AgentInfo = AgentInfo {
    name: "claude",
    package: "@anthropic-ai/claude-code",
    tested_version: "2.1.358",
    reserved_flags: &[
        "--session-id",
        "--resume",
        "-r",
        "--continue",
        "-c",
        "--fork-session",
        "--bg",
        "--background",
    ],
    remote_flags: &["--remote-control", "--rc"],
    takes_id: true,
    resumes_elsewhere: true,
    prunes_transcripts: true,
    reports_resume: false,
    tool_variable: "CLAUDE_CODE_CHILD_SESSION",
    enclosing_variables: &[
        "AI_AGENT",
        "CLAUDECODE",
        "CLAUDE_PID",
        "CLAUDE_JOB_DIR",
        "CLAUDE_BG_*",
        "CLAUDE_CODE_SESSION_*",
        "CLAUDE_CODE_CHILD_*",
        "CLAUDE_CODE_MESSAGING_*",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_SSE_PORT",
    ],
    tool_settings: &["CLAUDE_EFFORT", "GIT_EDITOR"],
    editor: EditorInfo {
        stash_key: Some("\x13"),
        // Its dialogs leave the keyboard to a box that holds text.
        wipe_key: Some("\x03"),
        paste_label: "[Pasted text #",
        image_label: Some("[Image #"),
        keeps_image_path: true,
        strips: is_invisible,
        // Measured at 0.6 to 0.8 s.
        dialog_guard: Duration::from_millis(1100),
        yes_options: &[
            "Yes",
            "Yes, manually approve edits",
            "Yes, and switch to default (ask each time) for this session",
            "Yes, I trust this folder",
            "Yes, move here",
            SUBMIT_FORM,
        ],
        text_options: &[
            ("Type something", TextEntry::InOption),
            ("Tell Claude what to change", TextEntry::InOption),
        ],
    },
};

const SUBMIT_FORM: &str = "Submit answers";

/// Lines of its dialogs that say nothing about what is asked.
const HEADINGS: [&str; 4] = ["Bash command", "Run shell command", "Edit file", "Create file"];

/// Those that are of use without attaching.
const COMMANDS: &[(&str, &str)] = &[
    ("add-dir", "Let it work in another directory too"),
    ("clear", "Begin a new conversation"),
    ("code-review", "Look for bugs in the change"),
    ("compact", "Summarise the conversation, to free its context"),
    ("effort", "Set how hard it thinks"),
    ("goal", "Keep going until a condition holds"),
    ("init", "Write a CLAUDE.md"),
    ("loop", "Repeat a prompt"),
    ("model", "Change the model"),
    ("plan", "Plan before changing anything"),
    ("recap", "Sum up the conversation"),
    ("rename", "Give the conversation a title"),
    ("security-review", "Look for vulnerabilities in the change"),
    ("simplify", "Tidy the change"),
    ("verify", "Try the change out"),
];

#[rustfmt::skip]
const SYNTAX: Syntax = Syntax {
    switches: &[
        "--allow-account-switch", ALLOW_BYPASS, BYPASS, "--ax-screen-reader", "--bare", "--brief",
        "--chrome", "--no-chrome", "--disable-slash-commands", "--ide", "--restricted",
        "--exclude-dynamic-system-prompt-sections", "--safe-mode", "--strict-mcp-config", "--tmux",
        "--verbose",
    ],
    lists: &[
        "--add-dir", "--allowedTools", "--allowed-tools", "--betas", "--disallowedTools",
        "--disallowed-tools", "--file", "--mcp-config", "--tools",
    ],
};

const FIRST_START_FLAGS: &[&str] =
    &["--worktree", "-w", "--tmux", "--name", "-n", "--file", "--from-pr", "--teleport"];

const SETTINGS: &str = "--settings";
const BYPASS: &str = "--dangerously-skip-permissions";
const ALLOW_BYPASS: &str = "--allow-dangerously-skip-permissions";

/// What the footer calls each permission mode, and what the flag does.
const MODES: [(&str, &str); 6] = [
    ("⏸ manual mode on", "default"),
    ("⏵⏵ accept edits on", "acceptEdits"),
    ("⏸ plan mode on", "plan"),
    ("⏵⏵ auto mode on", "auto"),
    ("⏵⏵ bypass permissions on", "bypassPermissions"),
    ("⏵⏵ don't ask on", "dontAsk"),
];

/// How the output of a command begins that changes what a flag has set, and that flag.
const CHOICES: [(&str, &str); 2] = [
    ("<local-command-stdout>Set model to", "--model"),
    ("<local-command-stdout>Set effort level to", "--effort"),
];

/// The settings for where `/cd` has taken it, and for the worktree that it is in, if any.
const CWD: &str = "cwd";
const WORKTREE: &str = "worktree";

/// Left on an empty prompt would move the conversation to Claude Code's daemon, under a new id.
pub(super) const NO_AGENT_VIEW: &str = "CLAUDE_CODE_DISABLE_AGENT_VIEW";

/// Without it, two early kills count as renderer crashes, and change the user's own settings.
const NO_FLICKER: &str = "CLAUDE_CODE_NO_FLICKER";

/// It turns off status reports too.
const NO_TITLE: &str = "CLAUDE_CODE_DISABLE_TERMINAL_TITLE";

/// User records that no person wrote as a message start with one of these.
const NOT_SAID: [&str; 5] =
    ["<command-", "<local-command-", "<bash-", "<task-notification", INTERRUPTED];
const INTERRUPTED: &str = "[Request interrupted by user";

/// A paste is marked as quoted material from 4 lines or about 800 characters, so a message goes in
/// as smaller ones.
const PASTE_LINES: usize = 2;
const PASTE_UNITS: usize = 700;

/// Each paste costs time in step with the text before it. These keep that near a second, and a
/// larger message goes in as one paste.
const MAX_PASTES: usize = 1500;
const MAX_SPLIT_BYTES: usize = 256 << 10;

/// A scheduled task can start this much later than it is due.
const TASK_LATENESS: Duration = Duration::from_secs(30 * 60);

/// More than it runs at once.
const MAX_SUBAGENTS: usize = 16;

/// The id for a `/loop` that sets its own pace, of which there is one at most.
const WAKEUP: &str = "wakeup";

const FORMAT: Format = Format {
    types: &[
        "user",
        "assistant",
        "attachment",
        "system",
        "permission-mode",
        "worktree-state",
        "relocated",
        "ai-title",
        "custom-title",
    ],
    interpret,
};

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{180e}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

/// A file in `sessions/`. A killed process leaves its own behind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ProcessRecord {
    pub(super) pid: u32,
    pub(super) session_id: String,
    proc_start: Option<String>,
    pub(super) status: Option<String>,
    pub(super) waiting_for: Option<String>,
}

impl ProcessRecord {
    fn is_alive(&self) -> bool {
        let started = self.proc_start.as_ref().and_then(|start| start.parse::<u64>().ok());
        let found = process::Process::find(self.pid);
        found.is_some_and(|found| started.is_none_or(|started| started == found.started))
    }

    /// The live process that has this conversation open.
    pub(super) fn of(dirs: ConversationDirs<'_>, id: &str) -> Option<Self> {
        let files = entries(&dirs.data_dir.join("sessions"));
        let mut sessions = files.filter_map(|path| sys::read_json::<Self>(&path));
        sessions.find(|session| session.session_id == id && session.is_alive())
    }
}

/// Flags would undo a mode, a model or an effort that was chosen in the session.
fn keep_choices(conversation: &Conversation, flags: &mut Flags) {
    for (_, flag) in CHOICES.iter().filter(|(_, flag)| conversation.settings.contains_key(*flag)) {
        flags.remove(&[flag]);
    }
    let Some(mode) = conversation.settings.get(MODE) else { return };
    let may_bypass = flags.has(&[BYPASS]) && !flags.has(&[ALLOW_BYPASS]);
    flags.remove(&["--permission-mode", BYPASS]);
    flags.add(["--permission-mode", mode]);
    if may_bypass {
        flags.add([ALLOW_BYPASS]);
    }
}

/// Turns the title back on if the user has turned it off. Only the last `--settings` counts, so
/// JSON that the user gave there is merged in.
///
/// A file given there is left as it is. It may hold secrets, which merging would put on the command
/// line for every user to see. [`Adapter::advice_if_silent`] then says what to change.
fn keep_reports_on(command: &mut WorkerCommand, data_dir: &Path, flags: &mut Flags) {
    command.env.remove(NO_TITLE);
    let given = flags.value(&[SETTINGS]).unwrap_or("{}");
    let Ok(mut settings @ Value::Object(_)) = serde_json::from_str(given) else { return };
    let can_merge = settings["env"].is_object() || settings["env"].is_null();
    if can_merge && (sets_title(&settings) || saved_settings_set_title(&command.cwd, data_dir)) {
        settings["env"][NO_TITLE] = "0".into();
        flags.remove(&[SETTINGS]);
        flags.add([SETTINGS, &settings.to_string()]);
    }
}

fn sets_title(settings: &Value) -> bool {
    !settings["env"][NO_TITLE].is_null()
}

/// Looks in the user's settings, and in those of every project that `cwd` is in.
fn saved_settings_set_title(cwd: &Path, data_dir: &Path) -> bool {
    let dirs = cwd.ancestors().map(|dir| dir.join(".claude")).chain([data_dir.into()]);
    let files = dirs.flat_map(|dir| ["settings.json", "settings.local.json"].map(|f| dir.join(f)));
    files.filter_map(|file| sys::read_json(&file)).any(|settings| sets_title(&settings))
}

/// The rows of the input box. A low window cuts off its bottom rule, and out of full screen a long
/// text pushes its top rule out of the window.
fn box_rows(screen: &mut Screen, all: &[String]) -> Option<Range<usize>> {
    let Rules { top, bottom } = Rules::around_cursor(screen, all)?;
    let rows = top.map_or(0, |rule| rule + 1)..bottom.unwrap_or(all.len());
    let (first, rest) = all[rows.clone()].split_first()?;
    let is_indented = |row: &String| row.starts_with("  ") || row.trim().is_empty();
    let has_start = first.starts_with(['❯', '!'])
        || top.map_or(is_indented(first), |rule| all[rule].contains('↑'));
    let is_box = match (top, bottom) {
        (Some(_), Some(_)) => true,
        (Some(_), None) => rest.iter().all(is_indented),
        (None, Some(_)) => rest.iter().all(is_indented) && !screen.modes.alternate,
        (None, None) => false,
    };
    (has_start && is_box).then_some(rows)
}

/// The count in a rule such as "── ↑ 6 more ──".
fn rows_beyond(rule: &str) -> usize {
    let mut words = rule.split(' ').skip_while(|word| !["↑", "↓"].contains(word));
    words.nth(1).and_then(|count| count.parse().ok()).unwrap_or(0)
}

impl Adapter for Claude {
    fn info(&self) -> &'static AgentInfo {
        &INFO
    }

    fn data_dir(&self, command: &WorkerCommand) -> PathBuf {
        command.dir_from("CLAUDE_CONFIG_DIR", ".claude")
    }

    fn prepare(&self, job: &Job, command: &mut WorkerCommand) {
        let conversation = &job.conversation;
        let mut flags = Flags::of(job, &SYNTAX);
        let written = conversation.cursor.is_written();
        if job.carries_on() {
            flags.remove(FIRST_START_FLAGS);
            keep_choices(conversation, &mut flags);
        }
        if job.is_waking() {
            let dir = |name| conversation.settings.get(name).filter(|dir| !dir.is_empty());
            // A conversation that is resumed goes back into its worktree by itself.
            if let Some(dir) = dir(WORKTREE).filter(|_| !written).or(dir(CWD)) {
                command.cwd = dir.into();
            }
        }
        command.env.insert(NO_AGENT_VIEW.into(), "1".into());
        command.env.entry(NO_FLICKER.into()).or_insert("1".into());
        keep_reports_on(command, ConversationDirs::of(&job.spec).data_dir, &mut flags);
        if let Some(parent) = conversation.fork_of.as_ref().filter(|_| !written) {
            flags.add(["--resume", parent, "--fork-session"]);
        }
        if let Some(id) = &conversation.id {
            flags.add([if written { "--resume" } else { "--session-id" }, id]);
        }
        command.argv = flags.into_argv();
    }

    fn resume_hint(&self, id: &str) -> String {
        format!("claude --resume {id}")
    }

    fn advice_if_silent(&self, command: &WorkerCommand) -> Option<String> {
        let file = Flags::values(&command.argv, &[SETTINGS]).pop()?;
        let settings: Value = sys::read_json(&command.path(file))?;
        let is_title_off = if sets_title(&settings) {
            settings["env"][NO_TITLE] != "0"
        } else {
            saved_settings_set_title(&command.cwd, &self.data_dir(command))
        };
        is_title_off.then(|| format!("set {NO_TITLE} to \"0\" under \"env\" in {file}"))
    }

    /// Its pointer is `!` in shell mode, which counts as text.
    fn input_box(&self, screen: &mut Screen) -> Option<InputBox> {
        let all = screen.rows();
        let rows = box_rows(screen, &all)?;
        let typed = typed_text(screen, rows.clone());
        let CursorPosition { row, col } = screen.cursor();
        let is_on_first_row = usize::from(row) == rows.start;
        // A command is followed by a hint at its arguments, which starts past the cursor.
        let has_hint =
            is_on_first_row && rows.len() == 1 && typed.chars().nth(2) == Some('/') && col > 2;
        let typed: String =
            typed.chars().take(if has_hint { col.into() } else { usize::MAX }).collect();
        let text = typed.trim_start_matches('❯').trim();
        // A box with no pointer in sight holds more than the blank rows that it shows.
        let text = if text.is_empty() && !typed.starts_with('❯') { "\n" } else { text }.into();
        let starts_at_cursor = is_on_first_row && col <= 2 && typed.starts_with('❯');
        let rules = [all[..rows.start].last(), all.get(rows.end)];
        // A status line of the user's own comes first, so the last row that names a mode decides.
        let mut footer = all[rows.end..].iter().rev();
        let mode = footer.find_map(|row| MODES.iter().find(|(label, _)| row.contains(label)));
        // Shell mode hides the row that names the mode, and leaves the status line.
        let mode = mode.filter(|_| !all[rows.start].starts_with('!'));
        // Notices stand above the box in full screen, and otherwise below it.
        let above = rows.start.checked_sub(2).filter(|_| screen.modes.alternate);
        let mut notices = above.map_or(&all[rows.end..], |row| &all[row..=row]).iter();
        let has_stash = notices.any(|row| row.trim_end().ends_with("draft stashed"));
        Some(InputBox {
            text,
            rows,
            hidden_rows: rules.iter().flatten().map(|rule| rows_beyond(rule)).sum(),
            is_cut_off: rules.contains(&None),
            starts_at_cursor,
            has_stash,
            mode: mode.map(|(_, mode)| *mode),
        })
    }

    fn submit_key(&self, command: &WorkerCommand) -> Result<String, String> {
        let file = self.data_dir(command).join("keybindings.json");
        let saved: Value = sys::read_json(&file).unwrap_or_default();
        let mut bound =
            serde_json::Map::from_iter([("ctrl+x enter".into(), "chat:queueSubmit".into())]);
        let blocks = saved["bindings"].as_array().into_iter().flatten();
        for block in blocks.filter(|block| block["context"] == "Chat") {
            bound.extend(block["bindings"].as_object().cloned().unwrap_or_default());
        }
        let keys_for = |action: &'static str| {
            bound.iter().filter(move |(_, does)| *does == action).map(|(key, _)| key.as_str())
        };
        first_safe_key(keys_for("chat:queueSubmit").chain(keys_for("chat:submit"))).ok_or_else(
            || format!("give chat:queueSubmit a key other than Enter in {}", file.display()),
        )
    }

    /// It leaves no sign once it is done, so the page that confirms one counts.
    fn shows_rewind(&self, screen: &mut Screen, input: Option<&InputBox>) -> bool {
        input.is_none() && screen.rows().iter().any(|row| row.contains(". Restore conversation"))
    }

    /// The report of a form names its first question to the end, so each is read off the screen.
    fn tidy_dialog(&self, menu: &mut Menu) -> Option<String> {
        menu.drop_key_hints(&[" (shift+tab)", " · shift+tab to approve with this feedback"]);
        let is_permission = menu.options.first().is_some_and(|option| option == "Yes")
            && menu.body.iter().all(|line| !line.starts_with("Ask "));
        menu.body.pop_if(|line| is_permission && line.starts_with("Do you want to "));
        let headings =
            menu.body.iter().take_while(|line| HEADINGS.contains(&line.as_str())).count();
        menu.body.drain(..headings);
        let is_tabs = |line: &String| {
            line.starts_with("Ask · ") || line.starts_with("Ask ") && line.ends_with(" Submit")
        };
        menu.body.first().filter(|line| is_tabs(line))?;
        menu.body =
            menu.body[1..].iter().map(|line| line.trim_start_matches("│ ").into()).collect();
        let is_last_page = menu.options.first().is_some_and(|option| option == SUBMIT_FORM);
        Some(if is_last_page { "Submit these answers?".into() } else { menu.body.join(" ") })
    }

    fn commands(&self, command: &WorkerCommand) -> Vec<AgentCommand> {
        let projects = command.cwd.ancestors().map(|dir| dir.join(".claude"));
        let own = projects.chain([self.data_dir(command)]).flat_map(|dir| {
            [
                commands::in_files(&dir.join("commands")),
                commands::in_skills(&dir.join("skills"), ""),
            ]
        });
        own.flatten().chain(commands::built_in(COMMANDS)).collect()
    }

    fn literal_prefix(&self, text: &str) -> &'static str {
        let quits = ["exit", "quit", ":q", ":q!", ":wq", ":wq!"].contains(&text);
        // A message that starts with such a tag would not be recognised in the transcript, so its
        // delivery could not be confirmed.
        let looks_generated = NOT_SAID.iter().any(|tag| text.starts_with(tag));
        if quits || looks_generated || text.starts_with('/') {
            "» "
        } else if text.starts_with('!') {
            " "
        } else {
            ""
        }
    }

    fn pastes<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let mut pastes = Vec::new();
        let mut start = 0;
        let mut lines = 0;
        let mut units = 0;
        for (at, c) in text.char_indices() {
            if lines >= PASTE_LINES || units >= PASTE_UNITS {
                pastes.push(&text[start..at]);
                start = at;
                lines = 0;
                units = 0;
            }
            lines += usize::from(c == '\n');
            units += if c == '\t' { 4 } else { c.len_utf16() };
        }
        pastes.push(&text[start..]);
        if pastes.len() > MAX_PASTES || text.len() > MAX_SPLIT_BYTES { vec![text] } else { pastes }
    }

    fn identify(&self, dirs: ConversationDirs<'_>, _: &Conversation, status: &Status) -> Identity {
        let record = |pid: u32| {
            sys::read_json::<ProcessRecord>(&dirs.data_dir.join(format!("sessions/{pid}.json")))
        };
        // Under a wrapper script it is the nearest descendant; one that it started is further down.
        let below = || process::descendants(status.pid).iter().find_map(|i| record(i.process.pid));
        let session = record(status.pid).or_else(below);
        // A record that an earlier process with this pid left behind says nothing.
        let stale =
            |session: &ProcessRecord| !session.is_alive() && process::info(session.pid).is_some();
        session.filter(|s| !stale(s)).map_or(Identity::Unknown, |s| Identity::Is(s.session_id))
    }

    fn locate(&self, dirs: ConversationDirs<'_>, id: &str) -> Option<Cursor> {
        let root = dirs.data_dir.join("projects");
        let project = dirs.cwd.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let file =
            |project: PathBuf| Some(project.join(format!("{id}.jsonl"))).filter(|f| f.is_file());
        let path = file(root.join(project)).or_else(|| entries(&root).find_map(file))?;
        Some(Cursor { is_blank: !has_message(&path), ..jsonl::start_of(path) })
    }

    fn conversations(&self, dirs: ConversationDirs<'_>) -> Vec<(String, Cursor)> {
        let projects = entries(&dirs.data_dir.join("projects"));
        projects.flat_map(|project| jsonl::transcripts_in(&project, |name| Some(name))).collect()
    }

    /// Entering a worktree or another directory moves the transcript.
    fn read_on(
        &self,
        dirs: ConversationDirs<'_>,
        id: &str,
        reading: &mut Reading,
    ) -> io::Result<()> {
        jsonl::follow_move(&mut reading.cursor, || self.locate(dirs, id));
        FORMAT.read_on(reading)?;
        let cursor = &mut reading.cursor;
        cursor.is_blank = cursor.is_blank && !has_message(jsonl::path_of(cursor));
        Ok(())
    }

    fn read_subagents(&self, cursor: &Cursor) -> Vec<Vec<Entry>> {
        let format = Format { interpret: interpret_type, ..FORMAT };
        let dir = jsonl::path_of(cursor).with_extension("").join("subagents");
        let mut transcripts = jsonl::transcripts_in(&dir, |name| Some(name));
        transcripts.sort_by_cached_key(|(_, start)| Reverse(changed_at(start)));
        let readings = transcripts.into_iter().take(MAX_SUBAGENTS).filter_map(|(_, cursor)| {
            let mut reading = Reading { cursor, may_skip_past: true, ..Reading::default() };
            format.read_on(&mut reading).ok().map(|()| reading.entries)
        });
        readings.collect()
    }

    fn origin(&self, start: &Cursor) -> io::Result<ConversationStart> {
        FORMAT.origin(start, "/cwd")
    }

    fn is_open(&self, dirs: ConversationDirs<'_>, id: &str) -> bool {
        ProcessRecord::of(dirs, id).is_some()
    }
}

/// The file appears before its first message does, and cannot be resumed until then.
fn has_message(transcript: &Path) -> bool {
    let is_message = |record: &Value, entries: Vec<Entry>| {
        let is_said = entries.iter().any(|entry| matches!(entry, Entry::Said(_)));
        (is_said || record["type"] == "assistant" || record["isCompactSummary"] == true)
            .then_some(())
    };
    FORMAT.find(transcript, is_message).is_ok_and(|found| found.is_some())
}

fn interpret(record: &Value, entries: &mut Vec<Entry>) {
    if record["isSidechain"] != true {
        interpret_type(record, entries);
    }
    if record["forkedFrom"].is_object() {
        entries.push(Entry::Branched);
    }
}

fn interpret_type(record: &Value, entries: &mut Vec<Entry>) {
    if ["isMeta", "isCompactSummary"].iter().any(|flag| record[flag] == true) {
        return;
    }
    let message = &record["message"];
    let attachment = &record["attachment"];
    match record["type"].as_str().unwrap_or_default() {
        "user" => {
            let blocks = message["content"].as_array().into_iter().flatten();
            entries
                .extend(blocks.filter_map(|block| {
                    returned(&block["tool_use_id"], block["is_error"] == true)
                }));
            let result = &record["toolUseResult"];
            if result["isAsync"] == true && result["agentId"].is_string() {
                entries.push(Entry::SubagentStarted);
            }
            entries.extend(scheduled(result));
            entries.extend(user_entry(&message["content"], &record["origin"]));
        }
        "attachment" if attachment["type"] == "queued_command" => {
            let entry = user_entry(&attachment["prompt"], &attachment["origin"]);
            entries.extend(entry.filter(|entry| *entry != Entry::Prompted));
        }
        "system" if record["subtype"] == "turn_duration" => {
            entries.push(Entry::Subagents(sum(record, &["pendingBackgroundAgentCount"])));
            entries.push(Entry::Ended(Outcome::Answered));
        }
        "system" if record["subtype"] == "scheduled_task_fire" => {
            entries.extend(record["taskId"].as_str().map(|id| Entry::Unscheduled { id: once(id) }));
            entries.push(Entry::Prompted);
        }
        "system" => {
            entries.extend(refusal(record).or_else(|| choice(&text_of(&record["content"]))))
        }
        "assistant" if record["isApiErrorMessage"] == true => {
            entries.push(Entry::Ended(Outcome::Failed(text_of(&message["content"]))));
        }
        "assistant" if message["model"] != "<synthetic>" => answered(record, entries),
        "permission-mode" => entries.extend(setting(MODE, &record["permissionMode"])),
        "ai-title" => entries.push(Entry::Title(Title::FromModel(text_of(&record["aiTitle"])))),
        "custom-title" => {
            entries.push(Entry::Title(Title::FromUser(text_of(&record["customTitle"]))))
        }
        "relocated" => {
            let is_worktree = |dir: &str| dir.contains("/.claude/worktrees/");
            if !record["relocatedCwd"].as_str().is_some_and(is_worktree) {
                entries.extend(setting(CWD, &record["relocatedCwd"]));
            }
        }
        "worktree-state" => {
            let path = record["worktreeSession"]["worktreePath"].as_str().unwrap_or_default();
            entries.push(Entry::Setting { name: WORKTREE, value: path.into() });
        }
        _ => {}
    }
}

fn user_entry(content: &Value, origin: &Value) -> Option<Entry> {
    let text = text_of(content);
    let is_human = origin["kind"].as_str().is_none_or(|kind| kind == "human");
    if text.starts_with(INTERRUPTED) {
        return Some(Entry::Ended(Outcome::Cancelled));
    }
    if text.starts_with("<task-notification") || !is_human && !text.is_empty() {
        return Some(Entry::Prompted);
    }
    if text.is_empty() || NOT_SAID.iter().any(|tag| text.starts_with(tag)) {
        return choice(&text);
    }
    let is_wrapper = |line: &&str| {
        ["<pasted_content id=", "</pasted_content"].iter().any(|tag| line.starts_with(tag))
    };
    Some(Entry::Said(text.lines().filter(|line| !is_wrapper(line)).collect::<Vec<_>>().join("\n")))
}

fn choice(output: &str) -> Option<Entry> {
    let (_, flag) = CHOICES.iter().find(|(start, _)| output.starts_with(start))?;
    Some(Entry::Setting { name: flag, value: "changed".into() })
}

/// A hook can turn a message away before it reaches the conversation, or keep it from the model.
fn refusal(record: &Value) -> Option<Entry> {
    let ending = record["promptSubmitEnding"]["ending"].as_object()?;
    let reason = ending.get("reason").and_then(Value::as_str).filter(|reason| !reason.is_empty());
    let reason = reason.unwrap_or("it gave no reason");
    Some(if record["promptSubmitEnding"]["promptKept"] == true {
        Entry::Ended(Outcome::Failed(format!("a hook stopped the turn: {reason}")))
    } else {
        Entry::Refused(format!("a hook blocked it: {reason}"))
    })
}

/// The id for a task that is over once it has fired.
fn once(id: &str) -> String {
    format!("{id} once")
}

/// What the result of `CronCreate` or `ScheduleWakeup` says.
fn scheduled(result: &Value) -> Option<Entry> {
    let millis = |field: &str| result[field].as_f64().map(|millis| millis as i64);
    let (id, due, lasts) = if let Some(due) = millis("scheduledFor") {
        (WAKEUP.into(), due, TASK_LATENESS)
    } else {
        let id = result["id"].as_str()?;
        let due = millis("nextFireAt")?;
        if result["recurring"] == true {
            (
                id.into(),
                due,
                result["maxAgeMs"].as_u64().map_or(Duration::MAX, Duration::from_millis),
            )
        } else {
            (once(id), due, TASK_LATENESS)
        }
    };
    let until = Timestamp::from_millisecond(due).ok()?.checked_add(lasts).unwrap_or(Timestamp::MAX);
    Some(Entry::Scheduled { id, until })
}

fn answered(record: &Value, entries: &mut Vec<Entry>) {
    let message = &record["message"];
    entries.extend(message["model"].as_str().map(|model| Entry::Model(model.into())));
    // Each block of a message is a record of its own, and repeats the message's usage.
    if record["apiBlockIndex"].as_u64().unwrap_or(0) == 0 {
        let fields = ["input_tokens", "output_tokens", "cache_creation_input_tokens"];
        let fresh = sum(&message["usage"], &fields);
        entries.push(Entry::Tokens(fresh));
        let cached = sum(&message["usage"], &["cache_read_input_tokens"]);
        entries.extend(context(fresh.saturating_add(cached), None));
    }
    let text = text_of(&message["content"]);
    let last = message["stop_reason"] == "end_turn" && !text.is_empty();
    entries.push(Entry::Text(text));
    let blocks = message["content"].as_array().into_iter().flatten();
    for call in blocks.filter(|block| block["type"] == "tool_use") {
        let input = &call["input"];
        entries.push(called(&call["id"], &call["name"], input.clone()));
        let cancelled = match call["name"].as_str() {
            Some("CronDelete") => input["id"].as_str(),
            Some("ScheduleWakeup") => (input["stop"] == true).then_some(WAKEUP),
            _ => None,
        };
        let ids = cancelled.into_iter().flat_map(|id| [id.into(), once(id)]);
        entries.extend(ids.map(|id| Entry::Unscheduled { id }));
    }
    if last {
        entries.push(Entry::Ended(Outcome::Answered));
    }
}
