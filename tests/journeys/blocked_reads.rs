//! Prompts that are noticed only because Linux tells what a process is blocked in.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use roost::sys::process::{self, TerminalWait};

use crate::support::{Home, pid, until};

const FULL_SCREEN: &str = "\x1b[?1049h";

#[test]
fn a_prompt_needs_input_and_a_reply_answers_it() {
    let home = Home::bare();
    for (script, question) in [
        ("read -p 'Name: ' x", "Name:"),
        ("printf 'Proceed? [y/N] '; read x", "Proceed? [y/N]"),
        ("echo Enter a name; read x", "Enter a name"),
        ("read -t 90 -p 'Soon? ' x", "Soon?"),
        ("read -e -p '>>> ' x", ">>>"),
        ("printf 'Late? '; sleep 0.3; read x </dev/tty", "Late?"),
        ("touch f; rm -i f; test -e f || x=yes", "rm: remove regular empty file 'f'?"),
    ] {
        let job = home.exec(&format!("export LANG=C; {script}; echo got $x"));
        assert_eq!(
            (home.wait(&job).as_str(), &home.row(&job)["question"]),
            ("needs_input", &question.into())
        );
        assert_eq!(
            (home.say(&job, "yes").as_str(), &home.row(&job)["summary"]),
            ("done", &"got yes".into())
        );
    }
}

/// The events of a command that shows `text` while it is blocked, once its host has judged that.
///
/// The text is written only after the command has blocked. A host puts it in the row's summary
/// later than it asks what the command waits for, so the summary proves that it has asked.
fn events_when_blocked(home: &Home, command: &str, text: &str) -> Vec<String> {
    let job = home.exec(command);
    let worker = pid(&home.when(&job, |row| row["pid"].is_number())["pid"]);
    let terminal = format!("/proc/{worker}/fd/1");
    let device = std::fs::metadata(&terminal).unwrap().rdev();
    until("the command blocks", || {
        let mut processes = process::info(worker).into_iter().chain(process::descendants(worker));
        processes.any(|info| {
            let wait = process::waits_for_terminal(info.process.pid, device);
            info.name == "sleep" || wait >= TerminalWait::Polling
        })
    });
    let mut options = File::options();
    let mut terminal = options.write(true).custom_flags(libc::O_NOCTTY).open(terminal).unwrap();
    terminal.write_all(text.as_bytes()).unwrap();
    let shown = text.trim_start_matches(FULL_SCREEN).trim();
    home.when(&job, |row| row["summary"].as_str().is_some_and(|summary| summary.contains(shown)));
    home.events(&job)
}

#[test]
fn a_quiet_command_a_progress_bar_hot_keys_and_a_full_screen_program_do_not_need_input() {
    let home = Home::bare();
    for (command, text) in [
        ("sleep 90", "Compiling:"),
        ("read -s -n1 -t 90", "[==> ] 40%"),
        ("read -s -n1", "press r to restart\n"),
        ("read -n1", &format!("{FULL_SCREEN}file: ")),
        ("sleep 90 | cat", "Ready? "),
    ] {
        assert_eq!(events_when_blocked(&home, command, text), ["dispatched"], "{command}");
    }
    // The same steps do catch a prompt.
    assert_eq!(events_when_blocked(&home, "read x", "Now? "), ["dispatched", "question"]);
}

#[test]
fn a_reply_waits_until_the_command_reads_and_may_be_longer_than_a_terminal_line() {
    let home = Home::bare();
    let job = home.exec("until test -e go; do sleep 0.05; done; read x; echo ${#x}");
    home.when(&job, |row| row["pid"].is_number());
    assert!(home.remark(&["reply", &job, &"é".repeat(10_000)]).contains("waiting for it to ask"));
    home.write("shop/go", "");
    assert_eq!((home.wait(&job).as_str(), &home.row(&job)["summary"]), ("done", &"10000".into()));
}

#[test]
fn an_agent_with_no_reports_is_judged_as_a_command_and_never_reaped() {
    let home = Home::new().reaping();
    home.configure("[agents.plain]\ncommand = 'bash'\nargs = ['-c', 'while read -p \"you> \" line; do echo \"got $line\"; done']");
    let job = home.ok(&["run", "--agent", "plain", "hello"]);
    home.logged(&job, "got hello");
    home.reaped(&home.finished("the limit has passed"));
    let row = home.row(&job);
    assert_eq!(
        (&row["question"], &row["awake_because"]),
        (&"you>".into(), &"it cannot be resumed".into())
    );
    assert_eq!(row["decided_by"], "it is blocked reading its terminal");
}
