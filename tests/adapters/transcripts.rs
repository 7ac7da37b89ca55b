//! What is read from each agent's recorded transcripts.

use std::fs;

use jiff::Timestamp;
use roost::agents::{self, ConversationDirs, Entry, Reading};
use roost::job::{Job, Outcome};

use crate::{ID, Scratch, recording};

/// Where the agent would have put a transcript, under the scratch home.
fn path_for(agent: &str) -> String {
    match agent {
        "pi" => format!("data/--project--/2026-03-04T05-06-07-000Z_{ID}.jsonl"),
        "claude" => format!("data/projects/-project/{ID}.jsonl"),
        _ => format!("data/sessions/2026/03/04/rollout-2026-03-04T05-06-07-{ID}.jsonl"),
    }
}

fn job_with(agent: &str, records: &str) -> (Scratch, Job) {
    let scratch = Scratch::new();
    scratch.write(&path_for(agent), records);
    let job = scratch.job(agent, "");
    (scratch, job)
}

/// Reads on, and moves the job's place as the supervisor would.
fn read_on(job: &mut Job) -> Reading {
    let reading = agents::read(job, None);
    job.conversation.cursor = reading.cursor.clone();
    reading
}

fn entries(agent: &str, name: &str) -> Vec<Entry> {
    let (_scratch, mut job) = job_with(agent, &recording(name));
    read_on(&mut job).entries
}

/// The conversation in a few words for each entry. An end can be recorded twice, and is told once.
fn story(entries: &[Entry]) -> Vec<String> {
    let start = |text: &str| text.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
    let told = entries.iter().filter_map(|entry| match entry {
        Entry::Said(text) => Some(format!("> {}", start(text))),
        Entry::Text(text) => Some(format!("< {}", start(text))),
        Entry::Called(call) => Some(call.activity("/".as_ref())),
        Entry::Refused(text) => Some(text.clone()),
        Entry::Ended(Outcome::Answered) => Some("answered".into()),
        Entry::Ended(Outcome::Cancelled) => Some("cancelled".into()),
        Entry::Ended(Outcome::Failed(cause)) => Some(format!("failed: {cause}")),
        Entry::Branched => Some("branched".into()),
        _ => None,
    });
    let mut story: Vec<_> = told.collect();
    story.dedup();
    story
}

fn last_setting<'a>(entries: &'a [Entry], wanted: &str) -> Option<&'a str> {
    entries.iter().rev().find_map(|entry| match entry {
        Entry::Setting { name, value } if *name == wanted => Some(value.as_str()),
        _ => None,
    })
}

#[rustfmt::skip]
const PI: &[&str] = &[
    "> say: ready", "< ready", "answered",
    "> run: touch", "Running touch made", "< Ran it.", "answered",
    "> fail:", "failed: 400: scripted failure",
    "> late: 60", "cancelled",
];

#[test]
fn pis_turns_and_its_change_of_model_are_read() {
    let entries = entries("pi", "pi.jsonl");
    assert_eq!(story(&entries), PI);
    assert_eq!(last_setting(&entries, "model"), Some("other"));
}

#[test]
fn what_a_branch_of_pis_has_copied_is_set_apart() {
    let own = ["branched", "> say: cloned", "< cloned", "answered"];
    assert_eq!(story(&entries("pi", "pi-branch.jsonl")), [PI, &own].concat());
}

#[test]
fn claudes_turns_and_a_hooks_refusal_are_read_and_its_commands_are_no_messages() {
    let entries = entries("claude", "claude.jsonl");
    #[rustfmt::skip]
    assert_eq!(story(&entries), [
        "> say: ready", "< ready", "answered",
        "> run: touch", "Running touch made", "< Ran it.", "answered",
        "a hook blocked it: not here",
        "> tool: CronCreate", "CronCreate", "< Ran it.", "answered",
        "> tool: CronDelete", "CronDelete", "< Ran it.", "answered",
        "> fail:", "failed: API Error: 400 scripted failure",
        "> tool: EnterWorktree", "EnterWorktree", "< Ran it.", "answered",
        "> tool: ExitPlanMode", "ExitPlanMode", "cancelled",
    ]);
    assert_eq!(last_setting(&entries, "worktree"), Some("/home/user/new/.claude/worktrees/aside"));
    assert_eq!((last_setting(&entries, "cwd"), last_setting(&entries, "--model")), (None, None));
}

#[test]
fn a_task_that_claude_schedules_lasts_past_its_first_run() {
    let records = recording("claude.jsonl");
    let (_, after) = records.split_once("\"nextFireAt\":").unwrap();
    let due = after.split(',').next().unwrap().parse().unwrap();
    let due = Timestamp::from_millisecond(due).unwrap();
    let mut tasks = entries("claude", "claude.jsonl");
    tasks.retain(|entry| matches!(entry, Entry::Scheduled { .. } | Entry::Unscheduled { .. }));
    let [Entry::Scheduled { until, .. }, deleted, ..] = &tasks[..] else { panic!("{tasks:?}") };
    assert_eq!(until.duration_since(due).as_hours(), 30 * 24);
    assert_eq!(*deleted, Entry::Unscheduled { id: "none".into() });
}

#[test]
fn a_transcript_that_claude_moves_is_read_on_from_the_same_place() {
    let records = recording("claude.jsonl");
    let (before, _) = records.split_once("tool: EnterWorktree").unwrap();
    let (scratch, mut job) = job_with("claude", before);
    let mut read = read_on(&mut job).entries;
    fs::remove_file(scratch.root.join(path_for("claude"))).unwrap();
    let moved = scratch.write(&format!("data/projects/-aside/{ID}.jsonl"), &records);
    let reading = read_on(&mut job);
    assert_eq!((reading.has_gap, reading.cursor.transcript), (false, Some(moved)));
    read.extend(reading.entries);
    assert_eq!(read, entries("claude", "claude.jsonl"));
}

#[test]
fn a_transcript_of_claudes_counts_as_written_only_once_it_holds_a_message() {
    let cleared = recording("claude-cleared.jsonl");
    let (scratch, mut job) = job_with("claude", &cleared);
    let reading = read_on(&mut job);
    assert!(reading.cursor.transcript.is_some() && !reading.cursor.is_written());
    assert_eq!(story(&reading.entries), [""; 0]);
    scratch.write(&path_for("claude"), &(cleared + &recording("claude.jsonl")));
    assert!(read_on(&mut job).cursor.is_written());
}

#[test]
fn codexs_turns_are_read_without_the_context_that_it_adds() {
    let entries = entries("codex", "codex.jsonl");
    #[rustfmt::skip]
    assert_eq!(story(&entries), [
        "> say: ready", "< ready", "answered",
        "> tool: exec_command", "Running touch made", "< Ran it.", "answered",
        "> fail:", "failed: scripted failure",
    ]);
    assert_eq!(last_setting(&entries, "cwd"), Some("/home/user/new"));
}

#[test]
fn codexs_thread_is_followed_into_the_file_of_a_rewind_on_a_later_day() {
    let (scratch, mut job) = job_with("codex", &recording("codex.jsonl"));
    read_on(&mut job);
    let part = format!("data/sessions/2026/03/05/rollout-2026-03-05T00-00-01-{ID}_0b.jsonl");
    let part = scratch.write(&part, &recording("codex-rewound.jsonl"));
    let reading = read_on(&mut job);
    assert_eq!(story(&reading.entries), ["> say: <proposed_plan>", "< # Tidy", "answered"]);
    assert_eq!((reading.has_gap, reading.cursor.transcript), (false, Some(part)));
    assert_eq!(read_on(&mut job).entries, []);
}

#[test]
fn a_transcript_that_grows_by_half_lines_gives_the_same_entries() {
    for agent in agents::names() {
        let name = format!("{agent}.jsonl");
        let (records, (scratch, mut job)) = (recording(&name), job_with(agent, ""));
        let mut read = Vec::new();
        for end in (0..records.len()).step_by(331).chain([records.len()]) {
            scratch.write(&path_for(agent), &records[..records.floor_char_boundary(end)]);
            let reading = read_on(&mut job);
            assert!(!reading.has_gap, "{agent}");
            read.extend(reading.entries);
        }
        assert_eq!(read, entries(agent, &name), "{agent}");
    }
}

#[test]
fn a_transcript_that_shrinks_or_goes_leaves_a_gap() {
    for agent in agents::names() {
        let (scratch, mut job) = job_with(agent, &recording(&format!("{agent}.jsonl")));
        assert!(!read_on(&mut job).has_gap);
        let path = scratch.write(&path_for(agent), "{}\n");
        assert!(agents::read(&job, None).has_gap, "{agent}");
        fs::remove_file(path).unwrap();
        assert!(agents::read(&job, None).has_gap, "{agent}");
    }
}

#[test]
fn a_conversations_origin_is_its_first_directory_and_message() {
    for adapter in agents::ADAPTERS {
        let agent = adapter.info().name;
        let (_scratch, job) = job_with(agent, &recording(&format!("{agent}.jsonl")));
        let origin =
            adapter.origin(&adapter.locate(ConversationDirs::of(&job.spec), ID).unwrap()).unwrap();
        assert_eq!(origin.cwd, Some("/home/user/new".into()), "{agent}");
        assert_eq!(origin.first_message.unwrap().trim(), "say: ready", "{agent}");
    }
}
