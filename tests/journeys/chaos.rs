//! Replies pour in while supervisors, hosts and workers are killed at random.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;
use roost::lifecycle::NUDGE;
use roost::sys::process::{self, HOST, SUPERVISOR, Signal};

use crate::support::{Home, eventually, until};

/// Kills one of the home's processes at a time, each kind as often as the others.
fn kill_at_random(home: &Home, done: &AtomicBool) -> [usize; 3] {
    let (mut rng, mut kills) = (Rng::with_seed(7), [0; 3]);
    while !done.load(Ordering::Relaxed) {
        // The pace of the killing, and no wait for anything.
        std::thread::sleep(Duration::from_millis(rng.u64(..40)));
        let kind = rng.usize(..3);
        let is_kind = |pid| {
            process::arguments(pid)
                .get(1)
                .is_some_and(|arg| arg.starts_with([SUPERVISOR, HOST, "--session"][kind]))
        };
        if let Some(victim) = rng.choice(
            home.processes().into_iter().filter(|found| is_kind(found.pid)).collect::<Vec<_>>(),
        ) {
            victim.signal(Signal::KILL);
            kills[kind] += 1;
        }
    }
    kills
}

fn chaos(jobs: usize, replies: usize) {
    const SENDERS: usize = 4;
    let home = Home::new().reaping();
    let ids: Vec<_> = (0..jobs).map(|_| home.ok(&["run", "0"])).collect();
    let (each, done) = (replies / jobs, AtomicBool::new(false));
    // Every seventh turn lasts long enough to be killed in.
    let text = |n: usize| if n % 7 == 3 { format!("slow: 0.05{n}") } else { n.to_string() };
    let kills = std::thread::scope(|scope| {
        let killer = scope.spawn(|| kill_at_random(&home, &done));
        let send = |ids: &[String]| {
            (1..=each)
                .for_each(|n| ids.iter().for_each(|id| drop(home.ok(&["reply", id, &text(n)]))))
        };
        let senders: Vec<_> =
            ids.chunks(jobs.div_ceil(SENDERS)).map(|ids| scope.spawn(move || send(ids))).collect();
        let sent = senders.into_iter().all(|sender| sender.join().is_ok());
        let owed = || home.rows().iter().any(|row| row["replies_waiting"] != 0);
        let drained = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            until("nothing is owed", || !owed())
        }));
        done.store(true, Ordering::Relaxed);
        assert!(sent && drained.is_ok());
        killer.join().unwrap()
    });
    assert!(kills.iter().all(|&count| count > 0), "{kills:?}");

    let mut held = 0;
    for id in &ids {
        held += home.when(id, |row| row["settled"] == true)["replies_held"].as_u64().unwrap();
        // What a spent crash budget put on hold goes first, at the user's next reply.
        assert_eq!(home.say(id, "last"), "done");
        let mut heard = home.heard(id);
        heard.retain(|text| text != NUDGE);
        assert_eq!(
            heard,
            (0..=each).map(text).chain(["last".into()]).collect::<Vec<_>>(),
            "job {id}"
        );
        assert_eq!(home.row(id)["replies_uncertain"], 0);
    }
    home.ok(&["daemon", "stop"]);
    eventually(|| home.processes().is_empty().then_some(()).ok_or("a process is left".into()));
    assert_eq!(home.sh("ls ../state/run"), "");
    let [supervisors, hosts, workers] = kills;
    println!(
        "{replies} replies arrived once each, {held} after a hold; killed {supervisors} supervisors, {hosts} hosts and {workers} workers"
    );
}

#[test]
fn a_little_chaos_loses_doubles_and_reorders_nothing() {
    chaos(8, 320);
}

#[test]
#[ignore = "the full size, which .ci/run asks for"]
fn full_chaos_loses_doubles_and_reorders_nothing() {
    chaos(50, 2000);
}
