//! The disk fills up, and the state on it is damaged or deleted.

use crate::support::{Home, is_alive, kill, pid, text, until};

/// Has every write of a process fail, as on a full disk, or work again.
#[cfg(target_os = "linux")]
fn set_disk_full(process: u32, is_full: bool) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let limit = Rlimit { current: is_full.then_some(0), maximum: None };
    prlimit(Pid::from_raw(process as i32), Resource::Fsize, limit).unwrap();
}

#[test]
fn a_damaged_database_or_one_from_a_newer_roost_is_refused_untouched() {
    let home = Home::bare();
    home.wait(&home.exec("true"));
    home.ok(&["daemon", "stop"]);
    let path = home.root.join("state/roost.db");
    let good = std::fs::read(&path).unwrap();
    // The format's version is the four bytes at offset 60.
    let newer = [&good[..63], &[99], &good[64..]].concat();
    for (bytes, cause) in
        [(newer, "a newer roost wrote it"), (b"not a database".repeat(99), "not a database")]
    {
        std::fs::write(&path, &bytes).unwrap();
        home.refuses(&["exec", "--", "true"], cause);
        until("the supervisor has given up", || home.processes().is_empty());
        assert!(std::fs::read(&path).unwrap() == bytes);
    }
    std::fs::write(&path, good).unwrap();
    assert_eq!(home.rows().len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn when_nothing_can_be_written_new_work_is_refused_and_old_work_goes_on() {
    let home = Home::new();
    let (agent, command) =
        (home.ok(&["run", "run: until test -e go; do sleep 0.02; done"]), home.exec("sleep 90"));
    home.working(&agent);
    home.ok(&["reply", &agent, "owed"]);
    let supervisor = home.supervisor();
    set_disk_full(supervisor, true);
    home.refuses(&["exec", "--", "true"], "cannot store that");
    home.refuses(&["reply", &agent, "refused"], "cannot store that");
    home.ok(&["stop", &command]);
    home.write("shop/go", "");
    home.logged(&agent, "Ran it.");
    assert_eq!(home.rows().len(), 2);
    set_disk_full(supervisor, false);
    assert_eq!((home.wait(&agent).as_str(), home.heard(&agent).len()), ("done", 2));
    home.when(&command, |_| home.events(&command).contains(&"stopped".into()));
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_a_full_disk_refuses_is_written_later_and_a_gap_is_marked() {
    let home = Home::bare();
    for (lines, is_over_the_cap) in [(200, false), (100_000, true)] {
        let job = home
            .exec(&format!("until test -e go{lines}; do sleep 0.02; done; seq -f %0100g {lines}"));
        let host = pid(&home.working(&job)["host_pid"]);
        set_disk_full(host, true);
        home.write(&format!("shop/go{lines}"), "");
        assert_eq!(home.wait(&job), "done");
        set_disk_full(host, false);
        until("the host has written all", || !is_alive(host));
        let log = home.ok(&["logs", &job]);
        assert_eq!(
            log.contains("bytes of output were lost, as the disk was full]"),
            is_over_the_cap
        );
        assert_eq!(log.lines().count() == lines, !is_over_the_cap);
        assert!(log.starts_with(&format!("{:0100}\n", 1)) && log.ends_with(&format!("0{lines}")));
    }
}

#[test]
fn a_record_that_cannot_be_read_fails_its_job_alone_and_is_kept() {
    let home = Home::new();
    let (good, bad) = (home.finished("first"), home.finished("second"));
    home.ok(&["daemon", "stop"]);
    let database = rusqlite::Connection::open(home.root.join("state/roost.db")).unwrap();
    let id = i64::from_str_radix(&bad, 16).unwrap();
    database.execute("UPDATE jobs SET record = substr(record, 1, 70) WHERE id = ?", [id]).unwrap();
    assert_eq!(home.say(&good, "again"), "done");
    home.view().sees("its record cannot be read");
    home.refuses(&["respawn", &bad], "can only be removed");
    let kept = database.query_one("SELECT length(record) FROM damaged", [], |row| row.get(0));
    assert_eq!(kept, Ok(70));
    home.ok(&["rm", &bad]);
    assert_eq!(home.rows().len(), 1);
}

#[test]
fn a_database_that_is_deleted_under_the_supervisor_is_put_back() {
    let home = Home::new();
    let job = home.finished("say: Before");
    for files in ["roost.db*", "roost.db", "roost.db-wal"] {
        home.sh(&format!("rm ../state/{files}"));
        assert_eq!(home.say(&job, &format!("say: After {files}")), "done");
        kill(home.supervisor());
        assert_eq!(home.row(&job)["answer"], format!("After {files}"));
    }
    assert!(home.ok(&["search", "Before"]).contains(&job));
}

#[test]
fn no_process_is_left_out_of_reach_when_the_state_is_deleted() {
    for (files, is_refused) in [("../state", false), ("../state/supervisor.lock", true)] {
        let home = Home::bare();
        let row = home.working(&home.exec("sleep 90"));
        let old = [home.supervisor(), pid(&row["host_pid"]), pid(&row["pid"])];
        home.sh(&format!("rm -r {files}"));
        let said = text(&home.output(&["exec", "true"]).stderr);
        assert_eq!(said.contains("was deleted"), is_refused, "{said}");
        until("the old processes have ended", || !old.into_iter().any(is_alive));
        assert_eq!(home.wait(&home.exec("true")), "done");
    }
}

#[test]
fn daemon_stop_ends_the_processes_of_a_state_directory_that_was_deleted() {
    let home = Home::bare();
    let worker = pid(&home.working(&home.exec("sleep 90"))["pid"]);
    home.sh("rm -r ../state");
    assert_eq!(home.remark(&["daemon", "stop"]), "stopped");
    assert!(!is_alive(worker));
}
