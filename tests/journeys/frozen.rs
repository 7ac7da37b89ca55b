//! Nothing waits for ever on a process that is frozen.

use std::os::unix::net::UnixListener;

use roost::sys::process::{self, HOST, Signal};

use crate::support::window::ctrl;
use crate::support::{Home, is_alive, kill, pid, signal, until};

#[test]
fn frozen_processes_lose_and_double_nothing() {
    let home = Home::new().reaping();
    let job = home.ok(&["run", "run: until test -e go; do sleep 0.02; done"]);
    let row = home.working(&job);
    let frozen = [home.supervisor(), pid(&row["host_pid"])];
    frozen.iter().for_each(|&pid| signal(pid, Signal::STOP));
    home.write("shop/go", "");
    let transcript = format!(".pi/agent/sessions/0_{}.jsonl", row["session_id"].as_str().unwrap());
    until("the turn has ended unseen", || home.read(&transcript).contains("Ran it."));
    frozen.iter().for_each(|&pid| signal(pid, Signal::CONT));
    home.reaped(&job);
    assert_eq!(
        home.events(&job),
        ["dispatched", "reply_queued", "reply_delivered", "done", "reaped"]
    );
}

#[test]
fn a_frozen_supervisor_is_given_up_on_and_then_ended_with_its_workers() {
    let home = Home::bare();
    let job = home.exec("sleep 900");
    let row = home.working(&job);
    let frozen = [home.supervisor(), pid(&row["host_pid"]), pid(&row["pid"])];
    frozen.iter().for_each(|&pid| signal(pid, Signal::STOP));
    assert_eq!(home.output(&["wait", &job, "--timeout", "0.1"]).status.code(), Some(124));
    home.refuses(&["exec", "touch", "ran"], "the supervisor does not respond");
    assert!(home.remark(&["daemon", "stop"]).contains("was killed"));
    assert!(!frozen.into_iter().any(is_alive));
    assert_eq!(home.rows().len(), 1);
}

#[test]
fn daemon_stop_ends_the_workers_of_a_supervisor_that_is_gone() {
    let home = Home::bare();
    let worker = pid(&home.working(&home.exec("sleep 900"))["pid"]);
    kill(home.supervisor());
    assert_eq!(home.remark(&["daemon", "stop"]), "stopped");
    assert!(!is_alive(worker));
}

#[test]
fn a_suspended_host_holds_up_no_command_and_no_key() {
    let home = Home::new();
    let job = home.finished("say: Ready");
    let host = pid(&home.row(&job)["host_pid"]);
    let mut window = home.window(&["attach", &job]);
    window.sees("Ready");
    signal(host, Signal::STOP);
    window.press(&ctrl('z'));
    assert_eq!(window.exit_code(), 0);

    let services = home
        .processes()
        .into_iter()
        .filter(|found| process::arguments(found.pid).contains(&HOST.into()));
    services.for_each(|service| service.signal(Signal::STOP));
    assert_eq!(home.wait(&home.exec("true")), "done");
    assert_eq!(home.say(&job, "say: Thawed"), "done");
    signal(host, Signal::STOP);
    home.logged(&job, "Thawed");
    signal(host, Signal::STOP);
    kill(home.supervisor());
    home.ok(&["stop", &job]);
    until("the host has gone", || !is_alive(host));
}

#[test]
fn a_host_that_never_answers_is_killed_by_a_stop() {
    let home = Home::bare();
    let job = home.exec("sleep 900");
    let row = home.working(&job);
    kill(home.supervisor());
    // From here on, whoever calls the host reaches a socket that nobody serves.
    let socket = home.root.join("state/run").join(&job);
    std::fs::remove_file(&socket).unwrap();
    let _deaf = UnixListener::bind(socket).unwrap();
    home.ok(&["stop", &job]);
    assert!(!is_alive(pid(&row["host_pid"])) && !is_alive(pid(&row["pid"])));
    assert_eq!(home.row(&job)["state"], "stopped");
}

#[test]
fn a_pipe_in_place_of_the_settings_is_named_and_never_read() {
    let home = Home::bare();
    home.ok(&["list"]);
    home.sh("mkfifo ../state/config.toml");
    assert!(home.remark(&["list"]).contains("config.toml: it is not a plain file"));
}
