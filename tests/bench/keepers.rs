//! Beside tmux and a bare PTY, with the same commands as workers.

use std::process::Command;

use roost::sys::process;

use crate::measure::{self, Probe, alternate, breathe, figure, heading, row};
use crate::support::real::AGENTS_PATH;
use crate::support::{Home, ROOST, text};

const JOBS: usize = 20;
const LAST_LINE: &str = "of 2000 and the last";

fn coloured_lines(count: usize) -> String {
    let words = ["parser", "scheduler", "cache::lru", "net::retry", "storage"];
    let line = |n: usize| {
        format!(
            "\x1b[1;{}m   Compiling\x1b[0m {} v0.{}.{} (line {n} of {count})\n",
            31 + n % 6,
            words[n % 5],
            n % 9,
            n % 31
        )
    };
    (1..=count).map(line).collect()
}

struct Keeper {
    home: Home,
    /// `None` for roost.
    tmux: Option<String>,
    jobs: usize,
}

impl Keeper {
    fn new(tmux: Option<String>) -> Self {
        let home = Home::bare();
        home.write("shop/history", &(coloured_lines(2000) + LAST_LINE + "\n"));
        home.write("shop/flood", &coloured_lines(200_000));
        let dir = home.root.display().to_string();
        Self { home: home.with("TMUX_TMPDIR", dir), tmux, jobs: 0 }
    }

    fn program(&self) -> &str {
        self.tmux.as_deref().unwrap_or(ROOST)
    }

    fn call(&self, roost: &[&str], tmux: &[&str]) -> Command {
        let mut command = self.home.command(self.program());
        command.args(if self.tmux.is_some() { tmux } else { roost });
        command
    }

    fn start(&mut self, script: &str) -> f64 {
        self.jobs += 1;
        let name = format!("job{}", self.jobs);
        let tmux = ["new-session", "-d", "-x", "110", "-y", "31", "-s", &name, "sh", "-c", script];
        let took = measure::command(
            &mut self.call(&["exec", "--name", &name, "--", "sh", "-c", script], &tmux),
        );
        breathe(60);
        took
    }

    fn attach(&self, job: usize) -> Probe {
        let (name, target) = (format!("job{job}"), format!("=job{job}"));
        let (roost, tmux) = (["attach", &name], ["attach", "-t", &target]);
        Probe::open(&self.home, self.program(), if self.tmux.is_some() { &tmux } else { &roost })
    }

    /// Its own processes, without the workers.
    fn pids(&self) -> Vec<u32> {
        let own = |pid: &u32| {
            process::arguments(*pid)
                .first()
                .is_some_and(|arg| arg.contains("tmux") || arg == "roost")
        };
        self.home.processes().iter().map(|found| found.pid).filter(own).collect()
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = self.call(&["list"], &["kill-server"]).output();
    }
}

pub fn run() {
    let path = format!(
        "{}:{}",
        std::env::var(AGENTS_PATH).unwrap_or_default(),
        std::env::var("PATH").unwrap_or_default()
    );
    let Ok(tmux) =
        roost::agents::find_program("tmux", &[("PATH".into(), path)].into(), "/".as_ref())
    else {
        return println!("\nNot run: tmux is not installed.");
    };
    let version = text(&Command::new(&tmux).arg("-V").output().unwrap().stdout);
    let mut sides = [Keeper::new(None), Keeper::new(Some(tmux.display().to_string()))];
    heading(&format!("Beside {version}"), &["roost", "tmux", "Ratio", "Target"]);

    row(
        "Start a job",
        "ms",
        &alternate(JOBS, |side| sides[side].start("cat history; exec cat")),
        "0.5×",
    );
    row(
        "List",
        "ms",
        &alternate(101, |side| {
            measure::command(&mut sides[side].call(&["list"], &["list-sessions"]))
        }),
        "1×",
    );
    let mut turn = 0;
    let attach = alternate(2 * JOBS, |side| {
        turn += 1;
        breathe(60);
        sides[side].attach(turn / 2 % JOBS + 1).sees(LAST_LINE)
    });
    row("Attach to first picture", "ms", &attach, "0.5×");

    // Long enough for every one-shot timer, and for idle threads to end.
    breathe(12_000);
    let pids = [0, 1].map(|side| sides[side].pids());
    row(
        "PSS a job",
        "MB",
        &pids.each_ref().map(|pids| vec![measure::pss_megabytes(pids) / JOBS as f64]),
        "0.7×",
    );
    let before = pids.each_ref().map(|pids| measure::switches(pids));
    breathe(10_000);
    row(
        "Wake-ups a second when idle",
        "",
        &[0, 1].map(|side| vec![(measure::switches(&pids[side]) - before[side]) / 10.0]),
        "0",
    );

    let echo_and_flood = "stty raw -echo; echo ready; dd bs=1 count=1001 2>/dev/null; stty -raw; while read line; do cat flood; echo \"end$line.\"; done";
    sides.iter_mut().for_each(|side| _ = side.start(echo_and_flood));
    let bare = Probe::open(&sides[0].home, "/bin/sh", &["-c", echo_and_flood]);
    let mut probes = [sides[0].attach(JOBS + 1), sides[1].attach(JOBS + 1), bare];
    probes.iter_mut().for_each(|probe| _ = probe.idle(500).sees("ready"));
    let [ours, theirs, bare_echo] =
        alternate(1001, |side| probes[side].idle(2).press("@").receives("@") * 1e3);
    row("Key echo", "µs", &[ours, theirs], "1×");
    let mut flood = 0;
    let [ours, theirs, bare_flood] = alternate(9, |side| {
        flood += 1;
        probes[side].idle(300).press(&format!("{flood}\r")).receives(&format!("end{flood}."))
    });
    row("Flood of 200,000 lines", "ms", &[ours, theirs], "0.3×");
    let [nothing] = alternate(21, |_| {
        breathe(60);
        measure::command(&mut sides[0].home.command("/bin/true"))
    });
    println!("\nA program that does nothing takes {} to run.", figure(&nothing, "ms"));
    println!(
        "With no keeper, the echo takes {} and the flood {}.",
        figure(&bare_echo, "µs"),
        figure(&bare_flood, "ms")
    );
}
