//! Commands as jobs, and bad input.

use roost::sys::process;

use crate::support::{Home, eventually, is_alive, kill, pid, text, until};

#[test]
fn a_commands_exit_status_decides_its_state_and_its_output_stays() {
    let home = Home::bare();
    let good = home.exec("echo one; echo two");
    let bad = home.exec("echo 'error: cannot find `Foo`'; echo giving up; exit 101");
    assert_eq!((home.wait(&good).as_str(), home.wait(&bad).as_str()), ("done", "failed"));
    assert_eq!(
        (&home.row(&good)["summary"], home.ok(&["logs", &good]).as_str()),
        (&"two".into(), "one\ntwo")
    );
    let row = home.row(&bad);
    assert_eq!(
        (&row["summary"], &row["exit_code"]),
        (&"exit 101 · error: cannot find `Foo`".into(), &101.into())
    );
    home.refuses(&["reply", &good, "hello"], "has ended");
    assert_eq!(home.ok(&["attach", &good]), "one\ntwo");
}

#[test]
fn a_password_is_typed_and_kept_nowhere_even_if_it_was_sent_early() {
    let home = Home::bare();
    let job = home.exec("until test -e go; do sleep 0.05; done; read -sp 'Password: ' a; read -sp 'Again: ' b; echo ${#a} ${#b}");
    home.when(&job, |row| row["pid"].is_number());
    home.ok(&["reply", &job, "early-hunter"]);
    home.write("shop/go", "");
    assert_eq!(home.when(&job, |row| row["question"] == "Password: Again:")["secret"], true);
    assert_eq!(home.remark(&["reply", &job, "late-hunter"]), "typed · not stored");
    home.logged(&job, "12 11");
    assert_eq!(home.files_with("hunter"), "");
    assert!(!(home.ok(&["show", &job, "--json"]) + &home.ok(&["events"])).contains("hunter"));
}

#[test]
fn an_agent_that_is_judged_as_a_command_keeps_no_password_either() {
    let home = Home::bare();
    let script = "until test -e go; do sleep 0.05; done; read -sp 'Password: ' a; echo ${#a}";
    home.configure(&format!("[agents.mine]\ncommand = 'bash'\nargs = ['-c', {script:?}]"));
    let job = home.ok(&["run", "--agent", "mine"]);
    home.ok(&["reply", &job, "early-hunter"]);
    home.write("shop/go", "");
    home.logged(&job, "Password: 12");
    home.wait(&job);
    assert_eq!(home.files_with("hunter"), "");
}

#[test]
fn each_mistake_gets_one_line_with_its_cause_and_starts_nothing() {
    let home = Home::bare();
    home.script("shop/orphan", "#!/no/such/python\n");
    home.script("shop/nodeless", "#!/usr/bin/env no-such-node\n");
    home.script("shop/dos", "#!/bin/sh\r\n");
    home.write("shop/plain", "");
    for (args, cause) in [
        (&["exec", "--", "no-such-program"][..], "`no-such-program` is not on your PATH"),
        (&["exec", "--", "./orphan"], "the interpreter `/no/such/python`"),
        (&["exec", "--", "./nodeless"], "the interpreter `no-such-node`"),
        (&["exec", "--", "./dos"], "Windows line ends"),
        (&["exec", "--", "./plain"], "not an executable file"),
        (&["exec", "--cwd", "/no/such/dir", "--", "true"], "/no/such/dir does not exist"),
        (&["exec", "--name", " ", "--", "true"], "a name has"),
        (&["run", "hello"], "no agent is installed"),
        (&["run", "--agent", "cluade", "hello"], "did you mean `claude`?"),
        (&["run", "--agent", "pi", "hello", "--", "--continue"], "`--continue` cannot be passed"),
        (&["show", "nobody"], "no job is named `nobody`"),
        (&["list", "s:asleep"], "no state is named `asleep`"),
        (&[], "the view needs a terminal"),
    ] {
        home.refuses(args, cause);
    }
    assert_eq!((home.output(&["wait"]).status.code(), home.rows().len()), (Some(2), 0));
}

#[test]
fn a_program_that_the_system_cannot_run_fails_its_job_with_the_cause() {
    let home = Home::bare();
    let inner = home.script("shop/inner", "#!/no/such/python\n");
    home.script("shop/outer", &format!("#!{inner}\n"));
    let job = home.ok(&["exec", "--", "./outer"]);
    assert_eq!(home.wait(&job), "failed");
    assert!(home.row(&job)["summary"].as_str().unwrap().starts_with("cannot start `./outer`"));
}

#[test]
fn jobs_with_the_same_prompt_get_names_that_tell_them_apart() {
    let home = Home::new();
    let jobs = [(); 3].map(|()| home.finished("Could you fix the login?"));
    for (job, name) in jobs.iter().zip(["fix-login", "fix-login-2", "fix-login-3"]) {
        assert_eq!(home.row(name)["id"], job.as_str());
    }
}

#[test]
fn a_job_is_named_by_id_prefix_or_name_and_an_ambiguous_one_does_nothing() {
    let home = Home::bare();
    let [a, b] = [(); 2].map(|()| home.ok(&["exec", "--name", "twin", "--", "sleep", "90"]));
    home.refuses(&["stop", "twin"], &a);
    home.refuses(&["rm", &a, "twin"], &b);
    home.ok(&["rename", &a[..7], "one of\ntwo"]);
    assert_eq!(
        (&home.row("one of two")["id"], &home.row("twin")["state"]),
        (&a.as_str().into(), &"working".into())
    );
}

#[test]
fn stopping_a_job_or_killing_its_host_leaves_none_of_its_family() {
    let home = Home::bare();
    let family = "(sleep 91 &); (trap '' TERM HUP; exec sleep 92) & set -m; nohup sleep 93 >/dev/null 2>&1 & exec sleep 94";
    let sleepers = || {
        home.processes()
            .iter()
            .filter(|found| process::arguments(found.pid).first().is_some_and(|arg| arg == "sleep"))
            .count()
    };
    let jobs = [(); 2].map(|()| home.exec(family));
    until("both families are complete", || sleepers() == 8);
    kill(pid(&home.row(&jobs[1])["host_pid"]));
    home.ok(&["stop", &jobs[0]]);
    assert_eq!((home.wait(&jobs[1]).as_str(), sleepers()), ("failed", 0));
}

#[test]
fn what_a_command_leaves_running_when_it_exits_is_spared() {
    let home = Home::bare();
    let job = home.exec("trap '' HUP; sleep 90 >/dev/null 2>&1 & echo $!");
    home.wait(&job);
    let server = home.ok(&["logs", &job]).parse().unwrap();
    home.ok(&["rm", &job]);
    assert!(is_alive(server));
    kill(server);
}

#[test]
fn interrupt_is_ctrl_c_to_a_command() {
    let home = Home::bare();
    let job = home.exec("echo ready; exec sleep 90");
    home.logged(&job, "ready");
    home.ok(&["interrupt", &job]);
    assert_eq!(home.wait(&job), "stopped");
}

#[test]
fn logs_have_every_line_once_plain_in_colour_and_followed() {
    let home = Home::bare();
    let job = home
        .exec("echo start; read; seq -f $'\\033[31m%.0f\\033[m' 150000; printf 'a\\rb%0200d\\n' 0");
    let mut follower = home.roost(&["logs", "--follow", &job]);
    follower.stdout(std::fs::File::create(home.root.join("followed")).unwrap());
    let mut follower = follower.spawn().unwrap();
    until("a line that is still on the screen is printed", || home.read("followed") == "start");
    home.ok(&["reply", &job, "--now", ""]);
    assert!(follower.wait().unwrap().success());
    let numbers: String = (1..=150_000).map(|n| format!("{n}\n")).collect();
    let expected = format!("start\n\n{numbers}b{}", "0".repeat(200));
    assert!(home.read("followed") == expected && home.ok(&["logs", &job]) == expected);
    assert!(home.ok(&["logs", "--color", &job]).contains("\x1b[31m70000"));
}

#[test]
fn endless_output_is_capped_on_disk_and_the_list_still_answers() {
    let home = Home::bare();
    let job = home.exec("yes \"$(printf '%0100d' 0)\"");
    let folder = home.root.join("state/jobs").join(&job);
    until("the first history file is dropped", || folder.join("history.2").exists());
    assert_eq!(home.rows()[0]["state"], "working");
    home.ok(&["stop", &job]);
    let bytes: u64 = std::fs::read_dir(folder)
        .unwrap()
        .map(|file| file.unwrap().metadata().unwrap().len())
        .sum();
    assert!((32 << 20..65 << 20).contains(&bytes), "{bytes}");
}

#[test]
fn text_from_a_job_never_acts_on_the_terminal_that_lists_it() {
    let home = Home::new();
    let job = home.ok(&["run", "--name", "a\x1b[2Jb", "say: \u{9b}2J \x1b]0;x\x07 \u{202e}end"]);
    home.wait(&job);
    home.ok(&["exec", "--", "printf", "\\033]7501;state=working:msg=4oCuZXZpbA==\\a\\xc2\\x9b"]);
    for args in [&["list"][..], &["show", &job], &["events"], &["search", "end"]] {
        let printed = eventually(|| {
            Some(text(&home.output(args).stdout))
                .filter(|out| out.contains("end"))
                .ok_or(format!("{args:?}"))
        });
        assert!(!printed.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{printed:?}");
    }
}

#[test]
fn a_command_that_reports_done_ends_at_its_exit_unless_it_waits_for_a_reply() {
    let home = Home::bare();
    let say =
        r"say() { printf '\033]7501;state=%s:msg=RmluaXNoZWQ=\a' $1; }; say working; say done";
    let failing =
        home.exec(&format!("{say}; echo going on; until test -e go; do sleep 0.02; done; exit 7"));
    assert_eq!(home.when(&failing, |row| row["summary"] == "going on")["state"], "working");
    home.write("shop/go", "");
    assert_eq!(
        (home.wait(&failing).as_str(), home.events(&failing)),
        ("failed", vec!["dispatched".into(), "failed".into()])
    );

    let passing = home.exec(&format!("{say}; echo noise"));
    assert_eq!(
        (home.wait(&passing).as_str(), &home.row(&passing)["summary"]),
        ("done", &"Finished".into())
    );

    let listening = home.exec(&format!(
        "{say}; while read -p '> '; do say working; echo got $REPLY; say done; done"
    ));
    assert_eq!([home.wait(&listening), home.say(&listening, "more")], ["done", "done"]);
    assert!(home.ok(&["logs", &listening]).contains("got more"));
}
