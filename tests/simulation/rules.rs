//! Each rule of the lifecycle, in the shortest story that shows it.

use std::time::Duration;

use roost::agents::Entry;
use roost::job::{
    Activity, Delivery, EventKind, Keep, Kind, Outcome, RowState, Run, StartError, Status,
};
use roost::lifecycle::{CONTINUATION, End, JobAction, Now, Observation, RETRY};
use roost::store::record;

use crate::agent::Menu;
use crate::host::Host;
use crate::world::{IDLE_LIMIT, SIGTERM, Step, World, built_in, reply, spec};

const MOMENT: Duration = Duration::from_secs(3);
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

fn reaped_after(prompt: &str) -> World {
    let mut world = World::after(prompt);
    world.run_for(IDLE_LIMIT);
    assert!(world.row().reaped);
    world
}

fn command() -> World {
    let mut world = World::new(spec(Kind::Command));
    world.tell(JobAction::Dispatch { prompt: None, raw: false });
    world
}

fn reboot(world: &mut World, off_for: Duration) {
    world.kill_supervisor();
    world.kill_host();
    world.pass(off_for);
    world.start_supervisor();
    world.run_for(MOMENT);
}

#[test]
fn a_question_needs_input_until_it_is_marked_done() {
    let mut world = World::after("which?");
    assert_eq!(
        (world.row().state, world.row().question.as_deref()),
        (RowState::NeedsInput, Some("Heard which?"))
    );
    world.tell(JobAction::MarkDone);
    assert_eq!(world.row().state, RowState::Done);
}

#[test]
fn a_reaped_row_keeps_its_state_text_and_age_and_one_line_says_why() {
    let mut world = World::after("which?");
    let before = world.row();
    world.run_for(IDLE_LIMIT - MINUTE);
    assert!(!world.row().reaped);
    world.run_for(MINUTE);
    let after = world.row();
    assert_eq!((after.reaped, after.pid), (true, None));
    assert_eq!(
        (after.state, after.text(), after.changed_at),
        (before.state, before.text(), before.changed_at)
    );
    assert_eq!(world.log, ["reap 00000001: idle at its prompt for 1h"]);
    assert_eq!(world.life.unwrap().deadline(), None);
}

#[test]
fn whatever_keeps_a_job_awake_is_named_and_its_end_starts_the_clock() {
    type Hold = fn(&mut Host, bool, Now);
    let holds: [(&str, Hold); 3] = [
        ("it is attached", |host, on, _| host.is_attached = on),
        ("its input holds a draft", |host, on, now| {
            host.press(if on { "half" } else { "\x15" }, now)
        }),
        ("background work: vite", |host, on, _| host.work = on.then_some("vite")),
    ];
    for (reason, hold) in holds {
        let mut world = World::after("hi");
        world.with_host(|host, now| hold(host, true, now));
        world.run_for(IDLE_LIMIT * 3);
        assert_eq!(world.row().awake_because.as_deref(), Some(reason));
        world.with_host(|host, now| hold(host, false, now));
        world.run_for(IDLE_LIMIT - MINUTE);
        assert!(!world.row().reaped, "{reason}");
        world.run_for(MINUTE * 2);
        assert!(world.row().reaped, "{reason}");
    }
}

#[test]
fn a_job_that_works_asks_is_pinned_or_cannot_resume_is_never_reaped() {
    let mut pinned = World::after("hi");
    pinned.tell(JobAction::Pin(true));
    for (mut world, reason) in [
        (World::after("slow"), "it is working"),
        (World::after("dialog"), "a dialog is open"),
        (pinned, "it is pinned"),
        (command(), "it cannot be resumed"),
    ] {
        world.run_for(IDLE_LIMIT * 9);
        world.observe(Run(1), Observation::MemoryShort);
        assert_eq!(world.row().awake_because.as_deref(), Some(reason));
        assert_eq!(world.life.unwrap().deadline(), None);
    }
}

#[test]
fn remote_control_waits_eight_hours_and_keep_sets_one_jobs_limit() {
    let remote = roost::job::Spec {
        argv: vec!["claude".into(), "--remote-control".into()],
        ..spec(built_in("claude"))
    };
    let kept = roost::job::Spec { keep: Some(Keep::Millis(7_200_000)), ..spec(built_in("pi")) };
    for (spec, hours) in [(remote, 8), (kept, 2)] {
        let mut world = World::new(spec);
        world.tell(JobAction::Dispatch { prompt: Some("hi".into()), raw: false });
        world.run_for(HOUR * hours - MINUTE);
        assert!(!world.row().reaped);
        world.run_for(MINUTE);
        assert!(world.row().reaped);
    }
}

#[test]
fn a_shortage_of_memory_reaps_after_half_a_minute_of_rest_unless_reaping_is_off() {
    for (limit, rest, reaped) in
        [(Some(HOUR), 10, false), (Some(HOUR), 30, true), (None, 30, false)]
    {
        let mut world = World::after("hi");
        world.life.as_mut().unwrap().set_idle_limit(limit);
        world.run_for(Duration::from_secs(rest));
        world.observe(Run(1), Observation::MemoryShort);
        world.run_for(MOMENT);
        assert_eq!(world.row().reaped, reaped);
    }
}

#[test]
fn a_reply_that_races_a_reap_wakes_the_job_and_a_stop_wins_over_one() {
    let racing = |action| {
        let mut world = World::after("hi");
        world.pass(IDLE_LIMIT);
        world.observe(Run(1), Observation::Tick);
        world.tell(action);
        world
    };
    assert_eq!(racing(reply("behind")).said(), ["hi", "behind"]);
    assert!(racing(JobAction::Open).row().pid.is_some());
    let stopped = racing(JobAction::Stop).row();
    assert_eq!((stopped.state, stopped.reaped), (RowState::Stopped, false));
}

#[test]
fn a_host_that_has_just_been_attached_to_refuses_the_reap() {
    let mut world = World::after("hi");
    world.pass(IDLE_LIMIT);
    world.observe(Run(1), Observation::Tick);
    world.host.as_mut().unwrap().is_attached = true;
    world.run_for(MOMENT);
    assert_eq!((world.row().pid, world.row().settled), (Some(101), true));
}

#[test]
fn a_jump_of_the_wall_clock_reaps_and_fails_nothing() {
    for prompt in ["slow", "hi"] {
        let mut world = World::after(prompt);
        let before = world.row();
        world.now.wall += HOUR * 100;
        world.observe(Run(1), Observation::Tick);
        world.run_for(MINUTE);
        assert_eq!(world.row(), before);
    }
}

#[test]
fn a_wake_with_no_new_work_changes_nothing_on_the_row_and_types_nothing() {
    let mut world = reaped_after("which?");
    let before = world.row();
    world.ask(JobAction::Open).unwrap();
    while world.step_any(Step::ALL) {
        let row = world.row();
        assert_eq!(
            (row.state, row.text(), row.changed_at),
            (before.state, before.text(), before.changed_at)
        );
    }
    assert_eq!(
        (world.row().pid, world.row().session_id, world.said()),
        (Some(102), before.session_id, vec!["which?"])
    );
}

#[test]
fn a_stopped_row_is_restored_from_its_last_answer() {
    for (prompt, state) in
        [("hi", RowState::Done), ("which?", RowState::NeedsInput), ("slow", RowState::Idle)]
    {
        let mut world = World::after(prompt);
        world.tell(JobAction::Stop);
        world.tell(JobAction::Reopen);
        assert_eq!((world.row().state, world.said().len()), (state, 1));
    }
}

#[test]
fn a_reply_to_a_reaped_job_restarts_it_and_clears_the_old_question() {
    let mut world = reaped_after("which?");
    assert_eq!(world.ask(reply("that")).unwrap(), "sent · restarting the session");
    let row = world.row();
    assert_eq!((row.state, row.question, row.settled), (RowState::Working, None, false));
    world.run_for(MOMENT);
    assert_eq!(world.said(), ["which?", "that"]);
}

#[test]
fn a_first_prompt_that_never_arrived_is_still_owed() {
    let mut world = World::new(spec(built_in("pi")));
    world.ask(JobAction::Dispatch { prompt: Some("first".into()), raw: false }).unwrap();
    world.run_until(|world| !world.deeds().submitted.is_empty());
    world.kill_worker();
    world.run_for(MOMENT);
    assert_eq!(world.said(), ["first"]);
}

#[test]
fn a_late_word_from_an_earlier_worker_changes_nothing() {
    let mut world = World::after("hi");
    world.tell(JobAction::Respawn);
    let before = world.row();
    world.observe(Run(1), Observation::Ended(End::HostDied));
    world.observe(
        Run(1),
        Observation::Status(Status { activity: Activity::Working, ..Status::default() }.into()),
    );
    world.run_for(MOMENT);
    assert_eq!(world.row(), before);
}

#[test]
fn only_a_cut_turn_or_a_failed_job_that_is_restarted_is_told_to_continue() {
    for (prompt, action, last) in [
        ("slow", JobAction::Respawn, CONTINUATION),
        ("fail", JobAction::Respawn, CONTINUATION),
        ("fail", reply("again"), "again"),
        ("hi", JobAction::Respawn, "hi"),
    ] {
        let mut world = World::after(prompt);
        world.tell(action);
        assert_eq!(
            world.said().into_iter().skip(1).collect::<Vec<_>>(),
            [last][..usize::from(last != prompt)]
        );
    }
}

#[test]
fn a_copy_of_the_conversation_is_ended_before_anything_is_typed() {
    let mut world = reaped_after("hi");
    let id = world.row().session_id.unwrap();
    world.ask(reply("more")).unwrap();
    world.step(Step::Launch);
    world.host.as_mut().unwrap().conversation = Some("copy".into());
    world.run_for(MOMENT);
    let row = world.row();
    assert_eq!(
        (row.state, row.pid, row.replies_waiting, world.said()),
        (RowState::Failed, None, 1, vec!["hi"])
    );
    assert!(
        row.summary.contains(&id) && row.summary.contains("copy") && row.session_id == Some(id)
    );
}

#[test]
fn a_failed_wake_is_tried_again_each_quarter_hour_or_when_the_user_acts_and_logged_once() {
    let mut world = reaped_after("hi");
    world.broken = Some(StartError::Other("no folder".into()));
    world.tell(reply("one"));
    reboot(&mut world, MINUTE);
    world.run_for(RETRY * 3);
    let gaps: Vec<_> =
        world.starts[1..].windows(2).map(|pair| pair[1].0.steady - pair[0].0.steady).collect();
    assert_eq!((gaps, world.count(EventKind::ReviveFailed)), (vec![RETRY; 3], 1));
    assert_eq!((world.row().state, world.row().summary.as_str()), (RowState::Failed, "no folder"));
    world.broken = None;
    world.tell(reply("two"));
    assert_eq!((world.said(), world.row().state), (vec!["hi", "one", "two"], RowState::Done));
}

#[test]
fn a_lost_transcript_holds_replies_and_nothing_wakes_for_them() {
    let mut world = reaped_after("hi");
    world.broken = Some(StartError::LostTranscript("gone".into()));
    world.tell(reply("more"));
    world.run_for(HOUR);
    assert_eq!((world.starts.len(), world.row().replies_held, world.row().settled), (2, 1, true));
}

#[test]
fn replies_wait_out_a_dialog_and_now_declines_it() {
    let mut world = World::after("dialog");
    assert!(world.tell(reply("one")).contains("`roost answer`"));
    assert_eq!((world.said(), world.row().state), (vec!["dialog"], RowState::NeedsInput));
    world.tell(JobAction::Reply { text: "two".into(), raw: false, now: true });
    assert_eq!(world.said(), ["dialog", "one", "two"]);
}

#[test]
fn a_stop_cancels_waiting_replies_in_its_own_commit() {
    let mut world = World::after("slow");
    world.tell(reply("never"));
    world.ask(JobAction::Stop).unwrap();
    assert_eq!(world.closed.values().last(), Some(&Delivery::Cancelled));
    reboot(&mut world, HOUR);
    assert_eq!((world.row().state, world.starts.len()), (RowState::Stopped, 1));
}

#[test]
fn a_crash_in_mid_turn_is_restarted_once_until_a_worker_has_lasted_a_minute() {
    for (lasted, state) in [(MOMENT, RowState::Failed), (MINUTE, RowState::Done)] {
        let mut world = World::after("slow");
        world.kill_worker();
        world.run_for(lasted);
        assert_eq!(world.said(), ["slow", CONTINUATION]);
        world.tell(reply("hi"));
        world.tell(reply("slow again"));
        world.tell(reply("behind"));
        world.kill_host();
        world.run_for(MOMENT);
        assert_eq!(
            (world.row().state, world.row().replies_held),
            (state, usize::from(state == RowState::Failed))
        );
    }
}

#[test]
fn an_end_that_roost_did_not_ask_for_is_judged_by_how_and_when_it_came() {
    for (prompt, code, signal, by_user, state, reaped) in [
        ("hi", Some(1), None, false, RowState::Done, true),
        ("hi", None, Some(SIGTERM), false, RowState::Done, true),
        ("hi", Some(0), None, true, RowState::Done, false),
        ("slow", Some(0), None, false, RowState::Failed, false),
        ("slow", Some(143), None, false, RowState::Failed, false),
        ("dialog", Some(129), None, false, RowState::Failed, false),
        ("slow", Some(0), None, true, RowState::Stopped, false),
    ] {
        let mut world = World::after(prompt);
        world.end_worker(code, signal, by_user);
        world.run_for(MINUTE);
        assert_eq!(
            (world.row().state, world.row().reaped, world.starts.len()),
            (state, reaped, 1),
            "{prompt} {code:?}"
        );
    }
}

#[test]
fn a_new_supervisor_adopts_a_live_worker_and_restarts_one_that_crashed_meanwhile() {
    let mut world = World::after("slow");
    world.kill_supervisor();
    world.start_supervisor();
    world.run_for(MOMENT);
    assert_eq!((world.row().pid, world.row().state), (Some(101), RowState::Working));
    world.kill_supervisor();
    world.kill_worker();
    world.start_supervisor();
    world.run_for(MOMENT);
    assert_eq!(world.said(), ["slow", CONTINUATION]);
}

#[test]
fn after_a_reboot_recent_work_is_failed_old_work_stopped_and_a_question_stays() {
    for (prompt, off_for, state, text) in [
        (
            "slow",
            HOUR * 47,
            RowState::Failed,
            "the session ended while it was working (machine restart?)",
        ),
        ("slow", HOUR * 49, RowState::Stopped, "ended while the background service was off"),
        ("which?", HOUR * 49, RowState::NeedsInput, "Heard which?"),
    ] {
        let mut world = World::after(prompt);
        reboot(&mut world, off_for);
        assert_eq!((world.row().state, world.row().text(), world.starts.len()), (state, text, 1));
        world.tell(reply("go on"));
        assert_eq!(world.said(), [prompt, "go on"]);
    }
}

#[test]
fn a_shutdown_reaps_the_idle_stops_the_working_and_holds_their_replies_in_order() {
    let mut idle = World::after("hi");
    idle.tell(JobAction::Shutdown);
    assert_eq!((idle.row().state, idle.row().reaped), (RowState::Done, true));

    let mut busy = World::after("slow");
    busy.tell(reply("one"));
    busy.tell(JobAction::Shutdown);
    reboot(&mut busy, HOUR);
    assert_eq!((busy.row().state, busy.row().replies_held), (RowState::Stopped, 1));
    busy.tell(reply("two"));
    assert_eq!(busy.said(), ["slow", "one", "two"]);
}

#[test]
fn a_command_runs_again_only_when_asked_and_takes_no_reply_once_ended() {
    let mut world = command();
    world.tell(reply("unread"));
    world.kill_worker();
    world.run_for(HOUR);
    assert_eq!((world.row().state, world.row().exit_code), (RowState::Failed, Some(137)));
    assert_eq!(world.closed.values().collect::<Vec<_>>(), [&Delivery::Cancelled]);
    assert!(world.ask(reply("late")).is_err() && world.ask(JobAction::Open).is_err());
    assert_eq!(world.starts.len(), 1);
    world.tell(JobAction::Respawn);
    assert_eq!((world.row().state, world.row().exit_code), (RowState::Working, None));
}

#[test]
fn a_record_in_each_state_reads_back_as_it_was_stored() {
    let mut worlds = ["slow", "fail", "hi", "hi"].map(World::after);
    worlds[2].tell(JobAction::Stop);
    worlds[3].ask(JobAction::Respawn).unwrap();
    let mut unwakeable = reaped_after("hi");
    unwakeable.broken = Some(StartError::Other("no folder".into()));
    unwakeable.tell(JobAction::Open);
    let mut starting = reaped_after("hi");
    starting.ask(JobAction::Open).unwrap();
    let others = [reaped_after("which?"), unwakeable, starting];
    for job in worlds.into_iter().chain(others).map(|world| world.stored.unwrap()) {
        assert_eq!(record::decode(&record::encode(&job).unwrap()).unwrap(), job);
    }
}

#[test]
fn beside_background_work_a_reply_goes_between_turns_and_never_into_one() {
    let mut world = World::after("hi");
    world.with_host(|host, _| ["working", "working:id=server"].map(|r| host.agent.send_report(r)));
    world.transcript.push(Entry::Prompted);
    world.run_for(MINUTE);
    assert_eq!(world.tell(reply("next")), "stored · waiting for the turn to end");
    world.transcript.push(Entry::Ended(Outcome::Answered));
    world.with_host(|host, _| host.agent.stdout.extend(b"\x1b[m"));
    world.run_for(MOMENT);
    assert_eq!(world.said(), ["hi", "next"]);
}

#[test]
fn a_dialog_that_esc_does_not_close_is_given_back_to_the_user() {
    let mut world = World::new(spec(built_in("pi")));
    world.tell(JobAction::Dispatch { prompt: None, raw: false });
    world.with_host(|host, _| host.agent.open_menu(Menu::Login));
    world.run_for(MOMENT);
    world.tell(JobAction::Reply { text: "hi".into(), raw: false, now: true });
    world.run_for(MINUTE);
    assert_eq!((world.row().state, world.life.unwrap().deadline()), (RowState::NeedsInput, None));
}

#[test]
fn a_shutdown_starts_no_worker_that_was_opened_during_its_reap() {
    let mut world = World::after("hi");
    world.pass(IDLE_LIMIT);
    world.observe(Run(1), Observation::Tick);
    world.ask(JobAction::Open).unwrap();
    world.tell(JobAction::Shutdown);
    assert!(world.host.is_none());
}

#[test]
fn a_failure_that_is_reported_before_it_is_recorded_still_gets_its_cause() {
    let mut world = World::after("first");
    world.ask(reply("fail")).unwrap();
    // The reply reaches the transcript, and the error stays in the agent's buffer.
    world.run_until(|world| world.host.as_ref().is_some_and(|host| !host.agent.buffer.is_empty()));
    world.step(Step::AgentFlushes);
    while world.step_any(Step::ALL.into_iter().filter(|&step| step != Step::AgentFlushes)) {}
    assert_eq!(world.host.as_ref().unwrap().status().activity, Activity::Error);
    world.run_for(MOMENT);
    assert_eq!((world.row().state, world.row().summary.as_str()), (RowState::Failed, "400"));
}

#[test]
fn a_task_that_the_agent_has_scheduled_keeps_it_awake_until_it_is_over() {
    let mut world = World::after("hi");
    let until = world.now.wall + HOUR * 5;
    world.transcript.push(Entry::Scheduled { id: "loop".into(), until });
    world.tell(reply("more"));
    world.run_for(HOUR * 4);
    world.observe(Run(1), Observation::MemoryShort);
    assert_eq!(world.row().awake_because.as_deref(), Some("background work: a scheduled task"));
    world.run_for(HOUR);
    assert!(world.row().reaped);
}
