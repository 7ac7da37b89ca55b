//! Things die, vanish, fill up and get replaced. No job and no reply does.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use roost::lifecycle::CONTINUATION;
use roost::sys::process::Signal;

use crate::support::window::ctrl;
use crate::support::{Home, ROOST, is_alive, kill, pid, signal, text, until};

#[test]
fn workers_outlive_the_supervisor_and_ten_clients_start_one_new_one() {
    let home = Home::new();
    let counter = home.exec("for n in $(seq 3000); do echo $n; test $n = 5 && read; done; read");
    let leaver = home.exec("until test -e go; do sleep 0.02; done; exit 7");
    let worker = pid(&home.when(&counter, |row| row["pid"].is_number())["pid"]);
    let host = pid(&home.working(&leaver)["host_pid"]);
    kill(home.supervisor());
    home.write("shop/go", "");
    until("it has ended", || !is_alive(host));
    let clients = [(); 10].map(|()| home.roost(&["list"]).stdout(Stdio::null()).spawn().unwrap());
    assert!(clients.into_iter().all(|mut client| client.wait().unwrap().success()));
    assert_eq!(home.ok(&["daemon", "logs"]).matches("started").count(), 2);
    assert_eq!(
        (&home.row(&leaver)["exit_code"], pid(&home.row(&counter)["pid"])),
        (&7.into(), worker)
    );
    home.ok(&["reply", &counter, "--now", ""]);
    assert_eq!(home.logged(&counter, "3000").split_whitespace().count(), 3000);
}

#[test]
fn a_crash_is_restarted_once_whether_the_worker_or_its_host_died() {
    let home = Home::new();
    let job = home.ok(&["run", "slow: 90"]);
    kill(pid(&home.working(&job)["host_pid"]));
    home.when(&job, |row| row["state"] == "done");
    home.ok(&["reply", &job, "slow: 91"]);
    kill(pid(&home.working(&job)["pid"]));
    assert_eq!(
        (home.wait(&job).as_str(), &home.row(&job)["summary"]),
        ("failed", &"it crashed again · killed by signal 9".into())
    );
    assert_eq!(home.heard(&job), ["slow: 90", CONTINUATION, "slow: 91"]);
}

#[test]
fn a_power_cut_fails_a_working_job_and_a_reply_resumes_it() {
    let home = Home::new();
    let job = home.ok(&["run", "run: trap '' HUP; exec sleep 90"]);
    home.working(&job);
    home.cut_power(&job);
    assert!(
        home.ok(&["list"]).contains("the session ended while it was working (machine restart?)")
    );
    assert_eq!(home.job_processes(), [0; 0]);
    assert_eq!(home.remark(&["reply", &job, "continue"]), "sent · restarting the session");
    assert_eq!((home.wait(&job).as_str(), home.heard(&job).len()), ("done", 2));
}

#[test]
fn nothing_that_has_ended_runs_again_after_a_restart() {
    let home = Home::new();
    let (stopped, removed) = (home.ok(&["run", "slow: 90"]), home.finished("hello"));
    let crashed = home.exec("echo ran >> runs; kill -9 $$");
    home.ok(&["reply", &stopped, "never"]);
    home.ok(&["stop", &stopped]);
    assert!(home.remark(&["rm", &removed]).contains("its conversation stays: pi --session"));
    home.wait(&crashed);
    kill(home.supervisor());
    assert_eq!(
        (home.rows().len(), home.job_processes().len(), home.read("shop/runs").as_str()),
        (2, 0, "ran")
    );
    assert!(home.ok(&["show", &stopped]).contains("cancelled  never"));
    assert!(!home.root.join("state/jobs").join(removed).exists());
}

#[test]
fn a_shutdown_that_hangs_up_the_workers_first_keeps_every_job() {
    let home = Home::new();
    let (idle, busy) = (home.finished("ask: Which"), home.ok(&["run", "slow: 90"]));
    let rows = [home.row(&idle), home.working(&busy)];
    signal(pid(&rows[0]["pid"]), Signal::HUP);
    signal(pid(&rows[1]["host_pid"]), Signal::TERM);
    signal(home.supervisor(), Signal::TERM);
    until("everything has ended", || home.processes().is_empty());
    assert_eq!(
        (&home.reaped(&idle)["state"], &home.row(&busy)["state"]),
        (&"needs_input".into(), &"failed".into())
    );
    assert_eq!(
        [&idle, &busy].map(|job| (home.say(job, "go on"), home.heard(job).len())),
        [("done".into(), 2), ("done".into(), 2)]
    );
}

#[test]
fn removed_sockets_are_bound_again_whatever_the_shells_temporary_directories() {
    let mut home = Home::new();
    let job = home.finished("say: Still here");
    let (supervisor, worker) = (home.supervisor(), home.row(&job)["pid"].clone());
    home.env.extend(
        [("TMPDIR", "/nowhere"), ("XDG_RUNTIME_DIR", "/nowhere")]
            .map(|(k, v)| (k.into(), v.into())),
    );
    home.sh("rm -r ../state/run");
    home.window(&["attach", &job]).sees("Still here").press(&ctrl('z')).sees("detached");
    assert_eq!(home.supervisor(), supervisor);
    kill(supervisor);
    home.sh("rm -r ../state/run");
    assert_eq!((home.say(&job, "hello").as_str(), &home.row(&job)["pid"]), ("done", &worker));
}

#[test]
fn daemon_stop_ends_workers_unless_told_to_keep_them_and_starts_nothing() {
    let home = Home::new();
    assert_eq!(home.output(&["daemon", "status"]).status.code(), Some(1));
    home.ok(&["daemon", "stop"]);
    assert!(home.processes().is_empty());
    let (idle, busy) = (home.finished("hello"), home.ok(&["run", "slow: 90"]));
    let worker = home.working(&busy)["pid"].clone();
    home.ok(&["reply", &busy, "later"]);
    home.ok(&["daemon", "stop", "--keep-workers"]);
    assert_eq!(
        (&home.row(&busy)["pid"], &home.row(&busy)["replies_waiting"]),
        (&worker, &1.into())
    );
    home.ok(&["daemon", "stop"]);
    until("every process has ended", || home.processes().is_empty());
    assert_eq!(
        (&home.row(&idle)["reaped"], &home.row(&busy)["state"]),
        (&true.into(), &"stopped".into())
    );
    home.say(&busy, "last");
    assert_eq!(home.heard(&busy), ["slow: 90", "later", "last"]);
}

#[test]
fn jobs_start_wake_and_attach_after_the_binary_is_replaced_and_moved() {
    let mut home = Home::new().reaping();
    home.sh(&format!("cp {ROOST} ../old"));
    home.program = home.root.join("old");
    let job = home.finished("hello");
    home.sh(&format!("cp {ROOST} ../new; rm ../old"));
    home.program = home.root.join("new");
    home.reaped(&job);
    assert_eq!(home.wait(&home.exec("true")), "done");
    home.window(&["attach", &job])
        .sees("Heard: hello")
        .loses("Session is starting")
        .enter("more")
        .sees("Heard: more");
}

#[test]
fn state_is_private_and_a_planted_socket_directory_is_refused() {
    let home = Home::bare();
    home.sh("mkdir -m 777 ../state");
    home.wait(&home.exec("seq 99"));
    assert_eq!(home.sh("find ../state -perm -g=r -o -perm -o=r"), "");

    // A long path moves the sockets to a shared directory, where anyone could get in first.
    let deep = home.root.join("d".repeat(99));
    let long = Home::bare().with("ROOST_HOME", deep.display());
    let sockets = long
        .ok(&["doctor"])
        .lines()
        .find_map(|line| line.strip_prefix("sockets").map(|dir| dir.trim().to_owned()))
        .unwrap();
    assert_eq!(std::fs::metadata(&sockets).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(long.wait(&long.exec("true")), "done");
    long.ok(&["daemon", "stop"]);
    long.sh(&format!("rmdir {sockets}; ln -s $PWD {sockets}"));
    long.refuses(&["list"], "not a directory of your own");
    drop(long);
    std::fs::remove_file(sockets).unwrap();
}

#[test]
#[ignore = "needs root, to connect as another user"]
fn another_user_is_turned_away_even_where_the_socket_lets_them_in() {
    use std::os::unix::process::CommandExt;
    assert_eq!(roost::sys::uid(), 0, "only root can connect as another user");
    let home = Home::bare();
    home.ok(&["list"]);
    home.sh("chmod 755 .. . ../state ../state/run; chmod 777 ../state/run/supervisor");
    let read = "use IO::Socket::UNIX; $s = IO::Socket::UNIX->new('../state/run/supervisor') or die; print scalar <$s>";
    let hello = |uid| home.command("perl").args(["-e", read]).uid(uid).output().unwrap();
    assert!(text(&hello(0).stdout).contains("version"));
    assert!(hello(65_534).status.success() && hello(65_534).stdout.is_empty());
}
