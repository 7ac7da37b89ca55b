//! Replies pour in while supervisors, hosts and workers are killed and frozen at random, and
//! worktrees are made and removed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;
use roost::lifecycle::CONTINUATION;
use roost::sys::process::{self, HOST, Process, SUPERVISOR, Signal};

use crate::support::{Home, eventually, text, until};
use crate::worktrees::{left_in_git, repository};

/// Kills or freezes one of the home's processes at a time, each kind as often as the others.
/// Returns the kills of each kind, and the freezes.
fn kill_at_random(home: &Home, done: &AtomicBool) -> [usize; 4] {
    let (mut rng, mut kills, mut frozen) = (Rng::with_seed(7), [0; 4], Vec::<Process>::new());
    while !done.load(Ordering::Relaxed) {
        // The pace of the killing, and no wait for anything.
        std::thread::sleep(Duration::from_millis(rng.u64(..40)));
        frozen
            .extract_if(.., |_| rng.u8(..8) == 0)
            .for_each(|process| process.signal(Signal::CONT));
        let (kind, freezes) = (rng.usize(..3), rng.u8(..4) == 0);
        let has_role = |pid| {
            let role = [SUPERVISOR, HOST, "--session"][kind];
            process::arguments(pid).get(1).is_some_and(|arg| arg.starts_with(role))
        };
        // A supervisor's child looks like it until it has become git.
        let is_fork =
            |pid| kind == 0 && process::info(pid).is_none_or(|info| has_role(info.parent));
        let is_kind = |pid| has_role(pid) && !is_fork(pid);
        if let Some(victim) = rng.choice(
            home.processes().into_iter().filter(|found| is_kind(found.pid)).collect::<Vec<_>>(),
        ) {
            victim.signal(if freezes { Signal::STOP } else { Signal::KILL });
            frozen.extend(freezes.then_some(victim));
            kills[if freezes { 3 } else { kind }] += 1;
        }
    }
    frozen.iter().for_each(|process| process.signal(Signal::CONT));
    kills
}

/// Makes and removes worktrees, and puts work in two of every three. Returns how many it made.
fn churn_worktrees(home: &Home, done: &AtomicBool) -> usize {
    let mut made = 0;
    while made < 3 || !done.load(Ordering::Relaxed) {
        // A client gives up if too many supervisors in a row die in the middle of a creation.
        let output = home.output(&["exec", "--worktree", "true"]);
        if !output.status.success() {
            assert!(text(&output.stderr).contains("keeps ending"), "{}", text(&output.stderr));
            continue;
        }
        let job = text(&output.stdout);
        let path = home.row(&job)["worktree"]["path"].as_str().unwrap().to_owned();
        if made % 3 > 0 {
            std::fs::write(format!("{path}/work"), format!("work {made}\n")).unwrap();
        }
        home.ok(&[&["rm", &job], &["--discard"][..usize::from(made % 3 == 2)]].concat());
        made += 1;
    }
    made
}

/// All work is on disk or saved, and nothing is left that roost does not list.
fn check_worktrees(home: &Home, made: usize) {
    until("every step has ended", || !home.ok(&["worktrees"]).contains("it is being"));
    let found = home.sh("git log --all -m -p | sed 's/^+//'; cat ../state/worktrees/*/*/work");
    for n in (0..made).filter(|n| n % 3 > 0) {
        assert!(found.lines().any(|line| line == format!("work {n}")), "work {n} is lost");
    }
    let listed = home.ok(&["worktrees"]);
    assert_eq!(listed.matches("uncommitted changes").count(), (made + 1) / 3, "{listed}");
    for tree in home.json(&["worktrees", "--json"]).as_array().unwrap() {
        home.ok(&["rm", "--discard", tree["job"].as_str().or(tree["name"].as_str()).unwrap()]);
    }
    assert_eq!(left_in_git(home) + &home.sh("ls ../state/worktrees/shop"), "");
}

fn chaos(jobs: usize, replies: usize) {
    const SENDERS: usize = 4;
    let home = repository().reaping();
    let ids: Vec<_> = (0..jobs).map(|_| home.ok(&["run", "0"])).collect();
    let (each, done) = (replies / jobs, AtomicBool::new(false));
    // Every seventh turn lasts long enough to be killed in.
    let text = |n: usize| if n % 7 == 3 { format!("slow: 0.05{n}") } else { n.to_string() };
    let (kills, worktrees) = std::thread::scope(|scope| {
        let killer = scope.spawn(|| kill_at_random(&home, &done));
        let churner = scope.spawn(|| churn_worktrees(&home, &done));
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
        (killer.join().unwrap(), churner.join().unwrap())
    });
    assert!(kills.iter().all(|&count| count > 0), "{kills:?}");
    check_worktrees(&home, worktrees);

    let mut held = 0;
    for id in &ids {
        held += home.when(id, |row| row["settled"] == true)["replies_held"].as_u64().unwrap();
        // What a spent crash budget put on hold goes first, at the user's next reply.
        assert_eq!(home.say(id, "last"), "done");
        let mut heard = home.heard(id);
        heard.retain(|text| text != CONTINUATION);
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
    let [supervisors, hosts, workers, freezes] = kills;
    println!(
        "{replies} replies arrived once each, {held} after a hold; killed {supervisors} supervisors, {hosts} hosts and {workers} workers; \
         froze {freezes} processes; made and removed {worktrees} worktrees"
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
