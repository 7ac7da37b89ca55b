//! How long a reply takes to reach each real agent's model, beside the last release.

use std::time::Instant;

use roost::agents;
use roost::job::MAX_TEXT_BYTES;

use crate::measure::{alternate, breathe, figure, heading, median};
use crate::support::real::{AGENTS_PATH, Real};

/// The binary of the last release. Without it, its columns stay empty.
const RELEASED_BINARY: &str = "ROOST_TEST_RELEASED";

const SHORT_ROUNDS: usize = 31;
const LARGE_ROUNDS: usize = 5;

/// From the start of `roost reply` to the model's request that holds the text.
fn to_the_model(real: &Real, job: &str, text: &str) -> f64 {
    breathe(400);
    let start = Instant::now();
    assert!(real.home.with_stdin(&["reply", job, "-"], text.as_bytes()).status.success());
    real.home.wait(job);
    let mut requests = real.model.requests().into_iter();
    let request = requests.find(|request| request.said.iter().any(|said| said.contains(text)));
    (request.expect("the model has it").at - start).as_secs_f64() * 1e3
}

fn short<const N: usize>(sides: [Real; N]) -> [Vec<f64>; N] {
    let (jobs, mut count) = (sides.each_ref().map(|real| real.ready(&[])), 0);
    alternate(SHORT_ROUNDS, |side| {
        count += 1;
        to_the_model(&sides[side], &jobs[side], &format!("say: This is reply {count}. Go on."))
    })
}

/// Each goes to a new conversation, as a second would not fit in the first.
fn large(agent: &'static str) -> Vec<f64> {
    let line = |number| format!("{number:07} is one line of a long log, which ends right here.\n");
    let lines: String = (0..MAX_TEXT_BYTES / line(0).len()).map(line).collect();
    let sample = |_| {
        let real = Real::here(agent);
        to_the_model(&real, &real.ready(&[]), lines.trim_end())
    };
    (0..LARGE_ROUNDS).map(sample).collect()
}

pub fn run() {
    if std::env::var_os(AGENTS_PATH).is_none() {
        return println!("\nNot run: replies to the real agents, as {AGENTS_PATH} is not set.");
    }
    let columns = ["A short reply", "The last release", "Difference", "1 MB"];
    heading("A reply to a live agent, to its model's request", &columns);
    for agent in agents::names() {
        let real = Real::new(agent);
        let short = if let Some(binary) = std::env::var_os(RELEASED_BINARY) {
            let mut released = Real::here(agent);
            released.home.program = binary.into();
            let [now, then] = short([real, released]);
            let difference = median(&now) - median(&then);
            format!("{} | {} | {difference:+.0} ms", figure(&now, "ms"), figure(&then, "ms"))
        } else {
            format!("{} | |", figure(&short([real])[0], "ms"))
        };
        println!("| {agent} | {short} | {} |", figure(&large(agent), "ms"));
    }
}
