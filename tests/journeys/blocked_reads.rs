//! Prompts that are noticed only because Linux tells what a process is blocked in.

use crate::support::Home;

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

#[test]
fn a_quiet_command_a_progress_bar_hot_keys_and_a_full_screen_program_do_not_need_input() {
    let home = Home::bare();
    let quiet = [
        "printf 'Compiling:'; sleep 90",
        "printf '[==>  ] 40%%'; read -s -n1 -t 90",
        "echo 'press r to restart'; read -s -n1",
        "printf '\\033[?1049hfile: '; read -n1",
        "printf 'Ready? '; sleep 90 | cat",
    ];
    let jobs = quiet.map(|script| home.exec(script));
    // This prompt is noticed only after the others have been looked at several times.
    home.wait(&home.exec("sleep 1; read -p 'Now? '"));
    for (job, script) in jobs.iter().zip(quiet) {
        assert_eq!(home.events(job), ["dispatched"], "{script}");
    }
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
