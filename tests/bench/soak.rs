//! A quarter of an hour of work under an open view, to show that the supervisor does not grow.

use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::measure::{Probe, heading, own_megabytes, pss_megabytes};
use crate::support::{Home, ROOST};

const JOBS: usize = 100;
const MINUTES: u64 = 15;

pub fn run() {
    let (home, mut rng) = (Home::new().with("ROOST_REAP_MINUTES", "0.05"), Rng::with_seed(3));
    let mut jobs: Vec<_> = (0..JOBS).map(|_| home.finished("ask: Which")).collect();
    let (mut view, supervisor, start) =
        (Probe::open(&home, ROOST, &[]), home.supervisor(), Instant::now());
    let count = |dir: &str| std::fs::read_dir(dir).unwrap().count();
    heading(
        "Soak",
        &["Operations", "Its own memory", "PSS", "Descriptors", "Threads", "Live jobs", "PTYs"],
    );
    let mut operations = 0;
    for minute in 1..=MINUTES {
        while start.elapsed() < Duration::from_secs(60 * minute) {
            let job = &mut jobs[rng.usize(..JOBS)];
            if rng.u8(..10) == 0 {
                home.ok(&["rm", job]);
                *job = home.ok(&["run", "ask: Which"]);
            } else {
                home.ok(&[
                    "reply",
                    job,
                    rng.choice(["say: That one", "ask: Sure", "slow: 0.5"]).unwrap(),
                ]);
            }
            view.press(rng.choice(["\x1b[A", "\x1b[B"]).unwrap()).idle(40);
            operations += 1;
        }
        let [descriptors, threads] =
            ["fd", "task"].map(|dir| count(&format!("/proc/{supervisor}/{dir}")));
        let opens_pty = |pid: u32| {
            let open = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
            open.filter_map(|fd| fd.path().read_link().ok()).any(|target| target.ends_with("ptmx"))
        };
        let ptys = home.processes().iter().filter(|found| opens_pty(found.pid)).count();
        let live = &home.json(&["daemon", "status", "--json"])["workers"];
        println!(
            "| Minute {minute} | {operations} | {:.2} MB | {:.1} MB | {descriptors} | {threads} | {live} | {ptys} |",
            own_megabytes(supervisor),
            pss_megabytes(&[supervisor])
        );
    }
    assert!(jobs.iter().all(|job| home.wait(job) != "failed"));
}
