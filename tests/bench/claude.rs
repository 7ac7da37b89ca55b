//! Beside `claude agents`, with Claude Code as the worker on both sides.

use std::process::Command;
use std::time::{Duration, Instant};

use roost::sys::process::Signal;
use serde_json::Value;

use crate::measure::{self, Probe, alternate, breathe, figure, heading, median, millis, row};
use crate::support::real::{AGENTS_PATH, Real};
use crate::support::{ROOST, eventually, is_alive, kill, signal, succeed, text, until};

const ROUNDS: usize = 7;
const LIST: &str = "escribe a task";
const WAKING: &str = "Session is starting";

/// Longer than `claude agents` takes to restart a worker.
const RESTART_PATIENCE: Duration = Duration::from_secs(16);

/// How long it takes to type a short reply.
const TYPING_MILLIS: u64 = 1000;

fn is_live(screen: &str) -> bool {
    screen.contains("auto mode")
        && !screen.contains(WAKING)
        && !screen.contains(" roost ")
        && !screen.contains(LIST)
}

struct Manager {
    real: Real,
    is_roost: bool,
    words: usize,
}

impl Manager {
    fn program(&self) -> &str {
        if self.is_roost { ROOST } else { "claude" }
    }

    fn call(&self, roost: &[&str], claude: &[&str]) -> Command {
        let mut command = self.real.home.command(self.program());
        command.args(if self.is_roost { roost } else { claude });
        command
    }

    fn list(&self) -> Command {
        self.call(&["list", "--json"], &["agents", "--json", "--all"])
    }

    fn jobs(&self) -> Vec<Value> {
        serde_json::from_slice(&succeed(&mut self.list()).stdout).unwrap()
    }

    fn worker(&self) -> u32 {
        eventually(|| self.jobs()[0]["pid"].as_u64().ok_or("no worker".into())) as u32
    }

    fn dispatch(&self) -> f64 {
        let asked = self.real.model.requests().len();
        let took =
            measure::command(&mut self.call(&["run", "ask: first"], &["--bg", "ask: first"]));
        until("it has begun", || self.real.model.requests().len() > asked);
        breathe(1200);
        took
    }

    /// Removes every job, and stops the background service.
    fn clear(&self) {
        for job in self.jobs() {
            let args = ["rm", job["id"].as_str().unwrap()];
            succeed(&mut self.call(&args, &args));
        }
        let _ = self.call(&["daemon", "stop"], &["daemon", "stop", "--any"]).output();
        until("everything has ended", || self.real.home.processes().is_empty());
    }

    fn view(&self) -> Probe {
        Probe::open(&self.real.home, self.program(), if self.is_roost { &[] } else { &["agents"] })
    }

    /// The view, with the only job's peek open.
    fn peek(&self) -> Probe {
        let mut view = self.view();
        // The row has its prompt, or else the title that the model has made.
        view.until(|screen| screen.contains("first") || screen.contains("Scripted"));
        view.idle(700).press(" ").idle(500);
        view
    }

    fn put_to_sleep(&self) {
        let worker = self.worker();
        if self.is_roost {
            signal(worker, Signal::TERM);
        } else {
            succeed(&mut self.call(&[], &["stop", self.jobs()[0]["id"].as_str().unwrap()]));
        }
        until("it sleeps", || !is_alive(worker));
        breathe(1500);
    }

    /// Types a reply as a person would, up to its Enter, and returns what the answer will be.
    fn type_reply(&mut self, view: &mut Probe) -> String {
        self.words += 1;
        view.press("a").idle(TYPING_MILLIS).press(&format!("sk: word{}", self.words)).idle(200);
        format!("word{}?", self.words)
    }

    /// The time from `since` to the first model request after it, while the view is kept drawn.
    fn next_request(&self, view: &mut Probe, since: Instant) -> f64 {
        loop {
            let requests = self.real.model.requests();
            match requests.iter().find(|request| {
                request.at > since && !request.said.concat().contains("stepped away")
            }) {
                Some(request) => return (request.at - since).as_secs_f64() * 1e3,
                None if since.elapsed() > RESTART_PATIENCE => return f64::INFINITY,
                None => _ = view.idle(10),
            }
        }
    }

    fn conversation_holds(&self, word: &str) -> bool {
        let records = self.real.home.sh("cat ../.claude/projects/*/*.jsonl");
        let mut records =
            records.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        records.any(|record| {
            record["type"] == "user" && record["message"]["content"].to_string().contains(word)
        })
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        let _ = self.call(&["list"], &["daemon", "stop", "--any"]).output();
        self.real.home.end_claude_hosts();
    }
}

fn wakes(sides: &[Manager; 2]) {
    let mut usable = [Vec::new(), Vec::new()];
    let mut own = Vec::new();
    let first_picture = alternate(ROUNDS, |side| {
        let manager = &sides[side];
        manager.put_to_sleep();
        if manager.is_roost {
            let id = manager.jobs()[0]["session_id"].as_str().unwrap().to_owned();
            own.push(Probe::open(&manager.real.home, "claude", &["--resume", &id]).until(is_live));
            breathe(1000);
        }
        let mut view = manager.peek();
        let took = view.press("\r").until(|screen| screen.contains(WAKING) || is_live(screen));
        usable[side].push(view.until(is_live));
        view.idle(1000);
        took
    });
    row("Wake to the first picture", "ms", &first_picture, "0.5×");
    let beyond = median(&usable[0]) - median(&own);
    row(
        "Wake to a usable prompt",
        "ms",
        &usable,
        &format!("within 30 ms of `claude --resume`, {}: {beyond:+.0} ms", figure(&own, "ms")),
    );
}

fn replies(sides: &mut [Manager; 2]) {
    let to_sleeper = alternate(ROUNDS, |side| {
        sides[side].put_to_sleep();
        let mut view = sides[side].peek();
        let answer = sides[side].type_reply(&mut view);
        let entered = view.press("\r").started;
        let took = sides[side].next_request(&mut view, entered);
        view.sees(&answer);
        view.idle(500);
        took
    });
    row("Enter on a reply to a reaped job, to the model request", "ms", &to_sleeper, "0.5×");
    let mut views = [sides[0].peek(), sides[1].peek()];
    // `claude agents` polls, so the replies must fall all over its cycle.
    let mut rng = fastrand::Rng::with_seed(4);
    let answered = alternate(4 * ROUNDS + 1, |side| {
        let answer = sides[side].type_reply(&mut views[side]);
        views[side].idle(rng.u64(..2000)).press("\r").until(|screen| {
            screen.lines().any(|line| line.starts_with('❯') && line.contains(&answer))
        })
    });
    row("Reply to the answer on the row", "ms", &answered, "0.3×");
}

/// Each kill gets a new job, as both sides limit how often they restart one.
fn kills(sides: &mut [Manager; 2]) {
    let fresh = |manager: &Manager| {
        manager.clear();
        manager.dispatch();
        (manager.peek(), manager.worker())
    };
    let restarted = alternate(3, |side| {
        let (mut view, worker) = fresh(&sides[side]);
        view.press("slow: 40").idle(200).press("\r").idle(1500);
        let killed = Instant::now();
        kill(worker);
        sides[side].next_request(&mut view, killed)
    });
    row("Worker killed, to working again", "ms", &restarted, "1 s");
    let mut delays = [10, 10, 25, 25, 40, 40, 60, 60].into_iter();
    let lost: [_; 2] = alternate(4, |side| {
        let (mut view, worker) = fresh(&sides[side]);
        let word = sides[side].type_reply(&mut view).replace('?', "");
        view.press("\r").idle(delays.next().unwrap());
        kill(worker);
        while !sides[side].conversation_holds(&word)
            && millis(view.started) < RESTART_PATIENCE.as_millis() as f64
        {
            view.idle(300);
        }
        f64::from(!sides[side].conversation_holds(&word))
    });
    let [ours, theirs] = lost.map(|lost| lost.iter().sum::<f64>());
    println!(
        "| Replies lost when the worker is killed 10 to 60 ms after Enter | {ours} of 4 | {theirs} of 4 | | none |"
    );
}

pub fn run() {
    if std::env::var_os(AGENTS_PATH).is_none() {
        return println!("\nNot run: `claude agents`, as {AGENTS_PATH} is not set.");
    }
    let real = Real::new("claude");
    let version = text(&succeed(real.home.command("claude").arg("--version")).stdout);
    let mut sides = [(real, true), (Real::here("claude"), false)].map(|(real, is_roost)| Manager {
        real,
        is_roost,
        words: 0,
    });
    heading(
        &format!("Beside `claude agents` {version}"),
        &["roost", "claude agents", "Ratio", "Target"],
    );

    let cold = alternate(5, |side| {
        sides[side].clear();
        sides[side].dispatch()
    });
    row("Dispatch returns, cold", "ms", &cold, "0.1×");
    row("Dispatch returns, warm", "ms", &alternate(5, |side| sides[side].dispatch()), "0.1×");
    row(
        "List as JSON",
        "ms",
        &alternate(21, |side| measure::command(&mut sides[side].list())),
        "0.1×",
    );
    row(
        "View start to first rows",
        "ms",
        &alternate(11, |side| sides[side].view().sees("first?")),
        "0.2×",
    );
    let supervision = alternate(1, |side| {
        let mut view = sides[side].view();
        let workers: Vec<_> =
            sides[side].jobs().iter().map(|job| job["pid"].as_u64().unwrap() as u32).collect();
        view.idle(3000);
        let all = sides[side].real.home.processes().into_iter().map(|found| found.pid);
        measure::pss_megabytes(&all.filter(|pid| !workers.contains(pid)).collect::<Vec<_>>())
    });
    row("Supervision of 6 idle jobs with the view open (PSS)", "MB", &supervision, "10 MB");

    for manager in &sides {
        manager.clear();
        manager.dispatch();
    }
    let (mut views, mut detach) = ([sides[0].view(), sides[1].view()], [Vec::new(), Vec::new()]);
    let enter = alternate(11, |side| {
        let took = views[side].idle(1200).press("\r").until(is_live);
        detach[side].push(views[side].idle(500).press("\x1a").sees(LIST));
        took
    });
    drop(views);
    row("Enter to the live screen", "ms", &enter, "0.5×");
    row("Detach to the list", "ms", &detach, "0.1×");
    wakes(&sides);
    replies(&mut sides);
    kills(&mut sides);
}
