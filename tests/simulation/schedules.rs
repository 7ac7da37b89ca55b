//! Seeded schedules of everything that can happen, in any order, checked against the promises.

use std::panic::catch_unwind;
use std::time::Duration;

use fastrand::Rng;
use roost::agents;
use roost::job::{Activity, Choice, Delivery, Kind, RowState, Run, StartError, Status};
use roost::lifecycle::{CONTINUATION, End, JobAction, Observation};

use crate::agent::Menu;
use crate::world::{IDLE_LIMIT, SIGTERM, Sabotage, Step, World, built_in, reply, spec};

const SCHEDULES: u64 = 4000;
const STEPS: usize = 600;

/// What can become of a message. `agent.rs` says what each word does.
const WORDS: [&str; 10] =
    ["", "", "", "?", "dialog", "fail", "rewrite", "refuse", "late", "swallow"];

/// What the user has been told, and so may rely on.
#[derive(Default)]
struct User {
    acknowledged: Vec<String>,
    stopped: bool,
    removed: bool,
    /// How many starts they have asked for, beside those that a reply is owed.
    starts_allowed: usize,
    /// Replies that they took back while their fate was unknown.
    disowned: Vec<String>,
    /// Whether they never answer or interrupt, so that every key is sent for a reply.
    only_replies: bool,
    answers: usize,
}

impl User {
    fn act(&mut self, world: &mut World, rng: &mut Rng) {
        let text = format!("<{}> {}", self.acknowledged.len(), rng.choice(WORDS).unwrap());
        let text = text.trim().to_owned();
        let outbox =
            world.stored.as_ref().map(|job| job.outbox.replies().to_vec()).unwrap_or_default();
        let action = match rng.u8(..40) {
            0..20 => reply(&text),
            20..22 | 31..36 if self.only_replies => reply(&text),
            20..22 => JobAction::Reply { text: text.as_str().into(), raw: false, now: true },
            22..25 => JobAction::Stop,
            25..27 => JobAction::Respawn,
            27..29 => JobAction::Open,
            29 => JobAction::Reopen,
            30 => JobAction::Prepare,
            31 => JobAction::Interrupt,
            32..36 => match world.life.as_ref().and_then(|life| life.row().dialog) {
                Some(dialog) => JobAction::Answer { dialog: dialog.id, choice: Choice::Yes },
                None => return,
            },
            36 => JobAction::Shutdown,
            37 if rng.u8(..4) == 0 => JobAction::Remove,
            _ => match rng.choice(&outbox) {
                Some(reply) => JobAction::Withdraw(reply.id),
                None => return,
            },
        };
        if world.ask(action.clone()).is_err() {
            return;
        }
        match action {
            JobAction::Reply { .. } => {
                self.acknowledged.push(text);
                self.stopped = false;
            }
            JobAction::Respawn | JobAction::Open | JobAction::Reopen => {
                (self.stopped, self.starts_allowed) = (false, self.starts_allowed + 1)
            }
            JobAction::Prepare => self.starts_allowed += usize::from(!self.stopped),
            JobAction::Answer { .. } => self.answers += 1,
            JobAction::Stop => self.stopped = true,
            JobAction::Remove => self.removed = true,
            _ => {}
        }
        let unsure = outbox.iter().filter(|reply| reply.delivery.needs_decision());
        self.disowned.extend(unsure.map(|reply| reply.text.to_string()));
    }

    /// What must hold at every moment.
    fn check(&self, world: &World, starts_before: usize) {
        let Some(job) = &world.stored else { return assert!(self.removed, "the job disappeared") };
        if self.stopped && !self.removed {
            let had_ended = !job.is_resumable() && job.state.worker().is_none();
            assert!(
                had_ended || job.shown_state == RowState::Stopped,
                "a stopped job did not stay stopped"
            );
            assert_eq!(world.starts.len(), starts_before, "a stopped job was started");
        }
        let unowed = world.starts.iter().filter(|(_, _, owed)| !owed).count();
        assert!(unowed <= self.starts_allowed, "a job woke that owed nothing");
    }

    /// What must hold once everything has had its time.
    fn check_at_rest(&self, world: &World) {
        let deeds = world.deeds();
        assert!(deeds.picks <= self.answers, "a key for a reply picked an option");
        assert!(deeds.cancels == 0 || !self.only_replies, "a key for a reply closed a dialog");
        for text in deeds.submitted.iter().filter(|text| *text != CONTINUATION) {
            assert!(self.acknowledged.contains(text), "a message was glued or cut: {text}");
        }
        let said = world.said().into_iter().filter(|text| *text != CONTINUATION);
        let said: Vec<_> = said.map(|text| text.replace("rewritten", "rewrite")).collect();
        let order = said.iter().map(|text| self.acknowledged.iter().position(|sent| sent == text));
        assert!(order.is_sorted_by(|a, b| a < b), "replies were doubled or out of order: {said:?}");
        let Some(job) = &world.stored else {
            return assert!(world.host.is_none(), "a removed job's worker lives");
        };
        assert_eq!(
            job.state.worker().is_none(),
            world.host.is_none(),
            "a worker was lost track of"
        );
        assert!(world.row().settled, "it never settles: {:?}", world.row());
        let row = world.row();
        let is_held_up = row.replies_uncertain + row.replies_refused > 0 && row.resumable;
        assert!(
            !is_held_up || !matches!(row.state, RowState::Done | RowState::Idle),
            "a lost reply is hidden"
        );
        // With no transcript, typed is all that delivered can mean.
        for text in self.acknowledged.iter().filter(|_| job.spec.kind.has_transcript()) {
            let (id, _) = world
                .texts
                .iter()
                .find(|(_, stored)| *stored == text)
                .expect("a reply was never stored");
            let open = job
                .outbox
                .replies()
                .iter()
                .find(|reply| reply.id == *id)
                .map(|reply| reply.delivery);
            let arrived = said.contains(text);
            match (open, world.closed.get(id)) {
                (None, Some(Delivery::Delivered)) => assert!(arrived, "{text} was lost"),
                (None, Some(_)) => {
                    let is_known = self.disowned.contains(text) || deeds.taken_back.contains(text);
                    assert!(!arrived || is_known, "{text} arrived, cancelled")
                }
                (Some(Delivery::Held), None) => {
                    assert!(!arrived, "{text} arrived, and would again")
                }
                (Some(Delivery::Refused), None) => assert!(!arrived, "{text} arrived, refused"),
                (Some(Delivery::Uncertain), None) => {}
                fate => panic!("{text} ended as {fate:?}"),
            }
        }
    }
}

fn mishap(world: &mut World, rng: &mut Rng) {
    let run = world.stored.as_ref().map_or(0, |job| job.run.0);
    match rng.u8(..17) {
        0..3 => world.kill_worker(),
        3 => world.kill_host(),
        4 => world.end_worker(None, Some(SIGTERM), false),
        5 => world.end_worker(Some(rng.i32(0..2)), None, rng.bool()),
        6..9 => world.kill_supervisor(),
        9 => {
            world.kill_supervisor();
            world.kill_host();
        }
        10 => world.lose_link(),
        11 => world.broken = rng.bool().then(|| StartError::Other("no folder".into())),
        12 => world.pass(IDLE_LIMIT * rng.u32(1..3)),
        13 => world.with_host(|host, _| host.is_attached ^= true),
        15 => world.moves = (world.moves.0 + 1, rng.bool()),
        // Late words of an earlier worker.
        14 => world.observe(Run(run.wrapping_sub(1)), Observation::Ended(End::HostDied)),
        _ => {
            let status = Status { activity: Activity::Working, ends: 9, ..Status::default() };
            world.observe(Run(run.wrapping_sub(1)), Observation::Status(status.into()));
        }
    }
}

/// Every built-in agent, and one of the user's own.
fn kind_for(seed: u64) -> Kind {
    let kinds: Vec<_> = agents::names().map(built_in).chain([Kind::Custom]).collect();
    kinds[seed as usize % kinds.len()].clone()
}

fn open_or_close_menu(world: &mut World, rng: &mut Rng) {
    let menu = if rng.bool() { Menu::Reported } else { Menu::Unreported };
    world.with_host(|host, _| match host.agent.menu() {
        Some(_) => host.agent.close_menu(),
        None => host.agent.open_menu(menu),
    });
}

/// Gives the job all the time and all the help that it needs.
fn let_it_finish(world: &mut World, user: &User) {
    world.broken = None;
    world.moves.1 = false;
    world.with_host(|host, _| host.is_attached = false);
    world.start_supervisor();
    loop {
        let starts = world.starts.len();
        world.run_for(Duration::from_secs(20 * 60));
        user.check(world, starts);
        let Some(host) = &mut world.host else { return };
        if host.agent.menu().is_some() {
            host.agent.close_menu();
        } else if !host.agent.finish_late_turn() {
            return;
        }
    }
}

fn play(seed: u64, sabotage: Option<Sabotage>, traced: bool) -> World {
    let (mut rng, mut world) = (Rng::with_seed(seed), World::new(spec(kind_for(seed))));
    let mut user =
        User { acknowledged: vec!["<0>".into()], only_replies: rng.bool(), ..User::default() };
    (world.sabotage, world.traced) = (sabotage, traced);
    world.ask(JobAction::Dispatch { prompt: Some("<0>".into()), raw: false }).unwrap();
    // Some schedules are calm enough to get far, and some never get a moment's peace.
    let (trouble, menus) = (rng.u32(..30), rng.u32(..70));
    for _ in 0..STEPS {
        let starts = world.starts.len();
        match rng.u32(..1000) {
            roll if roll < trouble => mishap(&mut world, &mut rng),
            roll @ 30.. if roll < 30 + menus => open_or_close_menu(&mut world, &mut rng),
            100..125 => user.act(&mut world, &mut rng),
            125..180 => world.start_supervisor(),
            180..260 => world.pass(Duration::from_millis(rng.u64(..250))),
            _ => {
                let first = rng.usize(..Step::ALL.len());
                world.step_any(Step::ALL.into_iter().cycle().skip(first).take(Step::ALL.len()));
            }
        }
        user.check(&world, starts);
    }
    let_it_finish(&mut world, &user);
    user.check_at_rest(&world);
    world
}

#[test]
fn no_schedule_breaks_a_promise() {
    let count = std::env::var("ROOST_SCHEDULES").map_or(SCHEDULES, |count| count.parse().unwrap());
    let mut seen = std::collections::HashSet::new();
    for seed in 0..count {
        let world = catch_unwind(|| play(seed, None, false)).unwrap_or_else(|_| {
            println!("seed {seed} failed like this:");
            play(seed, None, true)
        });
        seen.extend(world.events.iter().map(|(kind, _)| kind.label()));
    }
    for kind in [
        "reaped",
        "revived",
        "revive failed",
        "restarted",
        "reply held",
        "reply cancelled",
        "reply refused",
        "reply uncertain",
        "removed",
    ] {
        assert!(seen.contains(kind), "no schedule got as far as `{kind}`");
    }
}

#[test]
fn the_checks_notice_a_rule_that_is_broken_on_purpose() {
    for (sabotage, complaint) in [
        (Sabotage::IgnoreTheLock, "a second worker was started"),
        (Sabotage::SkipTheLastReading, "doubled"),
        (Sabotage::ForgetStops, "did not stay stopped"),
        (Sabotage::SubmitWithEnter, "picked an option"),
    ] {
        let mut complaints = (0..SCHEDULES)
            .filter_map(|seed| catch_unwind(|| play(seed, Some(sabotage), false)).err());
        let noticed = complaints.any(|panic| {
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            text.is_some_and(|text| text.contains(complaint))
        });
        assert!(noticed, "{sabotage:?} went unnoticed");
    }
}
