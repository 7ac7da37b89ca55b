//! Hundreds of replies to one job, among interrupts, kills and dialogs that are only ever declined.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use roost::lifecycle::CONTINUATION;
use serde_json::Value;

use crate::support::eventually;
use crate::support::real::{MANUAL, PLAN, READY, Real, guarded};

const REPLIES: usize = 200;

/// A reply that a kill or an interrupt meets on its way can end as uncertain or cancelled.
const MIN_DELIVERED: usize = REPLIES * 9 / 10;

/// With fewer of any kind of disturbance, the run would prove little.
const MIN_DISTURBANCES: usize = 4;

/// How many replies may wait when the next is sent.
const MAX_BACKLOG: u64 = 2;

/// Long enough to reach from a reply's paste to its answer.
const MAX_DELAY_MILLIS: u64 = 300;

/// Opens a reported dialog and an unreported one in turn, whatever pi is doing.
const PI_DIALOGS: &str = r#"
import { appendFileSync } from "node:fs";
export default (pi) => pi.on("session_start", (_, { ui }) => {
  const menu = () => ui.custom((_tui, _theme, keys, done) => ({
    render: () => ["Release it?", "", "> 1. Yes", "  2. No"],
    invalidate() {},
    handleInput(key) {
      if (keys.matches(key, "tui.select.confirm")) done(true);
      if (keys.matches(key, "tui.select.cancel")) done(false);
    },
  }));
  const ask = async (count) => {
    if (await (count % 2 ? menu() : ui.confirm("Deploy it?", "to production"))) appendFileSync("approved", "yes");
    later(count + 1);
  };
  const later = (count) => setTimeout(ask, 50 + Math.random() * 700, count);
  later(1 + process.pid % 2);
});"#;

struct Run {
    real: Real,
    job: String,
    random: fastrand::Rng,
    kills: usize,
    /// Those that were sent while a turn ran.
    interrupts: usize,
    /// The question of each dialog that was declined.
    declined: Vec<String>,
}

fn text_of(number: usize) -> String {
    format!("Request {number} of the run.")
}

fn number_of(text: &str) -> Option<usize> {
    (1..=REPLIES).find(|&number| text_of(number) == text.trim())
}

impl Run {
    fn start(agent: &'static str, seed: u64) -> Self {
        let real = Real::new(agent);
        let extension = real.home.write("dialogs.ts", PI_DIALOGS).display().to_string();
        let flags = match agent {
            "pi" => &["-e", &extension][..],
            "claude" => MANUAL,
            _ => &[],
        };
        let job = real.home.ok(&[&["run", READY, "--"], flags].concat());
        let random = fastrand::Rng::with_seed(seed);
        let mut run = Self { real, job, random, kills: 0, interrupts: 0, declined: Vec::new() };
        run.decline_until(|row| row["replies_waiting"] == 0);
        run
    }

    fn decline_until(&mut self, holds: impl Fn(&Value) -> bool) -> Value {
        let (home, job) = (&self.real.home, &self.job);
        eventually(|| {
            let mut row = home.row(job);
            if let Some(id) = row["dialog"]["id"].as_str() {
                // An interrupt or a kill may have closed it meanwhile.
                if home.output(&["answer", job, "no", "--dialog", id]).status.success() {
                    self.declined.push(row["dialog"]["question"].as_str().unwrap().into());
                }
            } else if holds(&row) {
                return Ok(row);
            }
            row["replies"].as_array_mut().unwrap().retain(|reply| reply["status"] != "delivered");
            row["messages"].take();
            let log = home.ok(&["logs", job]);
            Err(format!(
                "{row}\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(3000))..]
            ))
        })
    }

    fn send(&mut self, number: usize) {
        let (Real { home, model, agent }, job) = (&self.real, self.job.as_str());
        let directive = match (self.random.u8(..100), *agent) {
            (0..8, _) => "slow: 0.5".into(),
            (8..14, _) => "late: 0.4".into(),
            (14..19, "claude" | "codex") => guarded(agent, "touch approved"),
            (19..29, "claude") => {
                self.real.command(job, "/model");
                "say: chosen".into()
            }
            (19..29, "codex") => {
                self.real.command(job, "/plan");
                PLAN.into()
            }
            _ => "say: noted".to_owned(),
        };
        let text = text_of(number);
        model.teach(&text, &directive);
        let now = (self.random.u8(..100) < 8).then_some("--now");
        home.ok(&[&["reply", job, &text], now.as_slice()].concat());
    }

    fn disturb(&mut self) {
        let (roll, delay) = (self.random.u8(..100), self.random.u64(..MAX_DELAY_MILLIS));
        // Turns are short, so few interrupts meet one by chance.
        if roll >= 16 && self.interrupts >= MIN_DISTURBANCES {
            return;
        }
        // This delay is what the test varies.
        std::thread::sleep(Duration::from_millis(delay));
        let row = self.real.home.row(&self.job);
        if roll < 5 {
            self.kills += usize::from(self.real.kill_worker(&row));
        } else {
            let is_taken = self.real.home.output(&["interrupt", &self.job]).status.success();
            self.interrupts += usize::from(is_taken && row["state"] == "working");
        }
    }

    fn check_what_the_model_got(&self) -> BTreeSet<usize> {
        let mut got = BTreeSet::new();
        for request in self.real.model.requests() {
            let said =
                request.said.iter().filter(|text| ![READY, CONTINUATION].contains(&text.trim()));
            let numbers: Vec<_> = said
                .map(|text| number_of(text).unwrap_or_else(|| panic!("nobody sent {text:?}")))
                .collect();
            assert!(numbers.is_sorted_by(|a, b| a < b), "doubled or out of order: {numbers:?}");
            let newest = got.last().copied();
            assert!(
                numbers.iter().all(|number| got.contains(number) || Some(*number) > newest),
                "one of {numbers:?} first came after {newest:?}"
            );
            got.extend(numbers);
        }
        got
    }
}

/// `dialogs` are words from the question of each kind of dialog that must have opened.
fn endure(agent: &'static str, dialogs: [&str; 2]) {
    let seed = std::env::var("ROOST_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut run = Run::start(agent, seed);
    let mut statuses = BTreeMap::new();
    for number in 1..=REPLIES {
        run.send(number);
        let is_last = number == REPLIES;
        // The last two are left alone, so that they release what a second crash has put on hold.
        if number + 1 < REPLIES {
            run.disturb();
        }
        let backlog = if number + 1 < REPLIES { run.random.u64(..=MAX_BACKLOG) } else { 0 };
        let row = run.decline_until(|row| {
            row["replies_waiting"].as_u64() <= Some(backlog) && (!is_last || row["settled"] == true)
        });
        for reply in row["replies"].as_array().unwrap() {
            let number = number_of(reply["text"].as_str().unwrap());
            statuses.extend(number.map(|n| (n, reply["status"].as_str().unwrap().to_owned())));
        }
    }

    let Run { real: Real { home, .. }, kills, interrupts, declined, .. } = &run;
    assert!(!home.work.join("approved").exists(), "a dialog was approved");
    assert_eq!(home.sh("grep -rls 'stdout>Set model to' ../.claude/projects || true"), "");
    let got = run.check_what_the_model_got();
    assert_eq!(statuses.len(), REPLIES);
    let (delivered, others): (Vec<_>, Vec<_>) =
        statuses.iter().partition(|(_, status)| *status == "delivered");
    let opened = dialogs.map(|words| declined.iter().filter(|asked| asked.contains(words)).count());
    println!("{kills} kills, {interrupts} interrupts, {opened:?} dialogs; undelivered: {others:?}");
    let lost: Vec<_> = delivered.iter().filter(|(number, _)| !got.contains(number)).collect();
    assert!(lost.is_empty(), "the model never got {lost:?}");
    assert!(delivered.len() >= MIN_DELIVERED, "{others:?}");
    assert!(others.iter().all(|(_, status)| ["cancelled", "uncertain"].contains(&status.as_str())));
    let counts = [*kills, *interrupts, opened[0], opened[1]];
    assert!(counts.iter().all(|&count| count >= MIN_DISTURBANCES), "{counts:?} {declined:?}");
}

#[test]
#[ignore = "needs the real agents"]
fn pi_takes_each_reply_once_and_approves_nothing() {
    endure("pi", ["Deploy it?", "Release it?"]);
}

#[test]
#[ignore = "needs the real agents"]
fn claude_takes_each_reply_once_and_approves_nothing() {
    endure("claude", ["touch approved", "model"]);
}

#[test]
#[ignore = "needs the real agents"]
fn codex_takes_each_reply_once_and_approves_nothing() {
    endure("codex", ["touch approved", "plan"]);
}
