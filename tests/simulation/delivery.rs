//! The rules for typing and for receipts, each with every built-in agent.

use std::time::Duration;

use roost::agents::{self, Entry};
use roost::job::{Choice, Delivery, EventKind, ReplyId, RowState, Size};
use roost::lifecycle::{CONTINUATION, JobAction};

use crate::agent::{Agent, Menu, SIZE};
use crate::world::{IDLE_LIMIT, Step, World, built_in, reply};

const SECONDS: Duration = Duration::from_secs(10);

fn with_each_agent(story: impl Fn(World)) {
    for name in agents::names() {
        println!("with {name}");
        story(World::of(built_in(name), "hi"));
    }
}

fn agent(world: &mut World) -> &mut Agent {
    &mut world.host.as_mut().unwrap().agent
}

fn answer(world: &mut World, choice: Choice) {
    let dialog = world.row().dialog.expect("a dialog is open").id;
    world.ask(JobAction::Answer { dialog, choice }).unwrap();
}

fn verdict(world: &World) -> Option<Result<(), String>> {
    world.life.as_ref().unwrap().verdict()
}

#[test]
fn a_menu_that_is_not_reported_is_a_dialog_and_replies_wait_behind_it() {
    with_each_agent(|mut world| {
        agent(&mut world).open_menu(Menu::Unreported);
        world.tell(reply("no"));
        let row = world.row();
        assert_eq!(
            (row.state, row.text(), row.replies_waiting),
            (RowState::NeedsInput, "Go on?", 1)
        );
        answer(&mut world, Choice::Numbers(vec![2]));
        world.run_for(SECONDS);
        assert_eq!((world.said(), world.deeds().picks), (vec!["hi", "no"], 1));
    });
}

#[test]
fn a_menu_that_opens_at_any_step_of_typing_picks_nothing_and_the_reply_arrives_once() {
    for (menu, steps) in
        [Menu::Reported, Menu::Unreported].into_iter().flat_map(|m| (0..30).map(move |n| (m, n)))
    {
        with_each_agent(|mut world| {
            world.ask(reply("no")).unwrap();
            (0..steps).for_each(|_| _ = world.step_any(Step::ALL));
            agent(&mut world).open_menu(menu);
            world.run_for(IDLE_LIMIT * 2);
            agent(&mut world).close_menu();
            world.run_for(SECONDS);
            assert_eq!((world.deeds().picks, world.deeds().cancels), (0, 0));
            assert_eq!(
                (world.said(), world.row().state),
                (vec!["hi", "no"], RowState::Done),
                "{menu:?} {steps}"
            );
        });
    }
}

#[test]
fn a_reply_arrives_though_menus_keep_opening() {
    const CALM: Duration = Duration::from_millis(600);
    for (menu, steps) in
        [Menu::Reported, Menu::Unreported].into_iter().flat_map(|m| (0..30).map(move |n| (m, n)))
    {
        with_each_agent(|mut world| {
            world.ask(reply("no")).unwrap();
            (0..steps).for_each(|_| _ = world.step_any(Step::ALL));
            for _ in 0..8 {
                agent(&mut world).open_menu(menu);
                world.run_for(CALM);
                agent(&mut world).close_menu();
                world.run_for(CALM);
            }
            assert_eq!(
                (world.said(), world.deeds().picks),
                (vec!["hi", "no"], 0),
                "{menu:?} {steps}"
            );
        });
    }
}

#[test]
fn a_long_reply_stops_flowing_when_a_dialog_opens() {
    with_each_agent(|mut world| {
        world.ask(reply(&"word ".repeat(200_000))).unwrap();
        world.run_until(|world| !world.host.as_ref().unwrap().agent.stdin.is_empty());
        agent(&mut world).open_menu(Menu::Reported);
        while world.step_any(Step::ALL.into_iter().filter(|&step| step != Step::AgentReads)) {}
        let written: Vec<_> = agent(&mut world).stdin.iter().copied().collect();
        assert!(written.len() < 20_000 && written.ends_with(b"\x1b[201~"), "{}", written.len());
    });
}

#[test]
fn a_low_window_is_enlarged_while_a_reply_is_typed_and_once_it_is_detached() {
    let low = Size { rows: 7, ..SIZE };
    let rows = |world: &mut World| {
        world.with_host(|host, now| host.drive(now, |_, _| {}));
        world.host.as_ref().unwrap().status().size.unwrap().rows
    };
    with_each_agent(|mut world| {
        let host = world.host.as_mut().unwrap();
        (host.is_attached, host.window) = (true, low);
        world.with_host(|host, now| host.drive(now, |_, _| {}));
        world.ask(reply("more")).unwrap();
        world.run_until(|world| !world.host.as_ref().unwrap().agent.stdin.is_empty());
        assert_eq!(rows(&mut world), Size::default().rows);
        world.run_for(SECONDS);
        assert_eq!(rows(&mut world), low.rows);
        assert_eq!(world.said(), ["hi", "more"]);

        world.host.as_mut().unwrap().is_attached = false;
        world.with_host(|host, now| host.drive(now, |_, _| {}));
        assert_eq!(rows(&mut world), Size::default().rows);
    });
}

#[test]
fn a_rewritten_message_is_its_receipt_and_is_not_sent_again_after_a_crash() {
    with_each_agent(|mut world| {
        world.ask(reply("slow rewrite")).unwrap();
        world.run_until(|world| world.said().len() == 2);
        world.kill_worker();
        world.run_for(SECONDS);
        assert_eq!(world.said(), ["hi", "slow rewritten", CONTINUATION]);
        assert_eq!(world.closed[&ReplyId(2)], Delivery::Delivered);
    });
}

#[test]
fn the_users_own_message_is_no_receipt() {
    with_each_agent(|mut world| {
        world.ask(reply("swallow")).unwrap();
        world.run_for(Duration::from_secs(1));
        world.with_host(|host, now| host.press("mine\r", now));
        world.run_for(SECONDS);
        assert_eq!((world.said(), world.row().replies_uncertain), (vec!["hi", "mine"], 1));
    });
}

#[test]
fn the_users_keys_wait_until_a_reply_has_left_the_box() {
    with_each_agent(|mut world| {
        world.ask(reply("whole")).unwrap();
        world.run_until(|world| !world.host.as_ref().unwrap().agent.stdin.is_empty());
        world.with_host(|host, now| host.press("mine", now));
        world.run_for(SECONDS);
        assert_eq!(world.said(), ["hi", "whole"]);
        assert_eq!(agent(&mut world).input, "mine");
    });
}

#[test]
fn a_refused_reply_needs_input_with_its_cause_and_is_not_glued_to_the_next() {
    with_each_agent(|mut world| {
        world.ask(reply("refuse")).unwrap();
        world.run_for(SECONDS);
        let row = world.row();
        assert_eq!((row.state, row.replies_refused), (RowState::NeedsInput, 1));
        assert!(row.problem.is_some_and(|problem| problem.starts_with("reply 2 was not taken: ")));
        assert_eq!(agent(&mut world).input, "");
        world.tell(reply("next"));
        assert_eq!((world.said(), world.row().state), (vec!["hi", "next"], RowState::NeedsInput));
        world.tell(JobAction::MarkDone);
        assert_eq!((world.row().state, world.count(EventKind::Done)), (RowState::Done, 1));
    });
}

#[test]
fn a_reply_with_no_receipt_needs_input_and_is_typed_again_only_when_asked() {
    with_each_agent(|mut world| {
        world.ask(reply("swallow")).unwrap();
        world.run_for(SECONDS);
        let row = world.row();
        assert_eq!(
            (row.state, row.replies_uncertain, row.settled),
            (RowState::NeedsInput, 1, true)
        );
        world.run_for(IDLE_LIMIT);
        assert_eq!((world.row().reaped, world.starts.len()), (true, 1));
        world.tell(JobAction::Resend);
        assert_eq!((world.starts.len(), world.row().replies_waiting), (2, 1));
    });
}

#[test]
fn a_reply_that_may_have_been_answered_is_not_typed_again_after_a_crash() {
    for has_gap in [false, true] {
        let mut world = World::after("hi");
        world.tell(reply("swallow"));
        world.transcript.extend((!has_gap).then(|| Entry::Called(Default::default())));
        world.moves.1 = has_gap;
        world.kill_worker();
        world.run_for(SECONDS);
        assert_eq!((world.row().replies_uncertain, world.starts.len()), (1, 1));
    }
}

#[test]
fn a_submit_key_that_does_nothing_is_named_within_seconds_and_leaves_no_text() {
    with_each_agent(|mut world| {
        agent(&mut world).ignores_safe_key = true;
        world.ask(reply("more")).unwrap();
        world.run_for(SECONDS);
        assert!(world.row().problem.unwrap().contains("key bindings"));
        assert_eq!((world.said(), world.row().state), (vec!["hi"], RowState::NeedsInput));
        assert_eq!(agent(&mut world).input, "");
    });
}

#[test]
fn a_message_that_an_interrupt_takes_back_is_cancelled_and_cleared() {
    let mut world = World::of(built_in("claude"), "late");
    world.tell(JobAction::Reply { text: "instead".into(), raw: false, now: true });
    assert_eq!(world.said(), ["late", "instead"]);
    assert_eq!(
        world.closed.values().collect::<Vec<_>>(),
        [&Delivery::Cancelled, &Delivery::Delivered]
    );
}

#[test]
fn a_draft_that_was_set_aside_comes_back_whether_or_not_the_reply_went() {
    for ignores_safe_key in [false, true] {
        let mut world = World::of(built_in("claude"), "hi");
        agent(&mut world).ignores_safe_key = ignores_safe_key;
        world.with_host(|host, now| host.press("half", now));
        world.ask(reply("more")).unwrap();
        world.run_for(IDLE_LIMIT * 2);
        assert_eq!(world.said().len(), if ignores_safe_key { 1 } else { 2 });
        assert_eq!(agent(&mut world).input, "half");
    }
}

#[test]
fn a_refused_reply_is_taken_out_from_under_the_draft_that_was_set_aside() {
    for (draft, refused) in [("half", "refuse"), ("half\n\nrefuse", "refuse\n\nall\nof\nthis")] {
        let mut world = World::of(built_in("claude"), "hi");
        world.with_host(|host, now| host.press(&format!("\x1b[200~{draft}\x1b[201~"), now));
        world.ask(reply(refused)).unwrap();
        world.ask(reply("next")).unwrap();
        world.run_for(SECONDS);
        assert_eq!((world.said(), world.row().replies_refused), (vec!["hi", "next"], 1));
        assert_eq!(agent(&mut world).input, draft);
    }
}

#[test]
fn rows_that_the_user_adds_to_a_draft_that_has_come_back_are_kept() {
    let mut world = World::of(built_in("claude"), "hi");
    world.with_host(|host, now| host.press("half", now));
    world.ask(reply("more")).unwrap();
    world.run_for(SECONDS);
    world.with_host(|host, now| host.press("\x1b[200~\nof it\x1b[201~", now));
    world.run_for(SECONDS);
    assert_eq!(agent(&mut world).input, "half\nof it");
}

#[test]
fn nothing_is_erased_from_under_a_draft_after_the_user_has_clicked() {
    let mut world = World::of(built_in("claude"), "hi");
    world.with_host(|host, now| host.press("half", now));
    world.ask(reply("refuse")).unwrap();
    world.run_until(|world| world.host.as_ref().unwrap().agent.input == "half\nrefuse");
    world.with_host(|host, now| host.press("\x1b[<0;4;2M", now));
    world.run_for(SECONDS);
    assert_eq!(agent(&mut world).input, "half\nrefuse");
}

#[test]
fn a_rewind_keeps_a_job_awake_until_its_next_message() {
    for name in ["pi", "claude"] {
        let mut world = World::of(built_in(name), "hi");
        agent(&mut world).rewind();
        world.run_for(SECONDS);
        agent(&mut world).redraw();
        world.run_for(IDLE_LIMIT * 2);
        assert_eq!((world.row().reaped, world.row().state), (false, RowState::Done), "{name}");
        world.tell(reply("next"));
        world.run_for(IDLE_LIMIT * 2);
        assert!(world.row().reaped, "{name}");
    }
}

#[test]
fn an_answer_succeeds_only_once_its_dialog_has_gone() {
    with_each_agent(|mut world| {
        agent(&mut world).open_menu(Menu::Login);
        world.run_for(SECONDS);
        answer(&mut world, Choice::No);
        world.run_for(SECONDS);
        assert!(verdict(&world).unwrap().unwrap_err().contains("still open"));

        answer(&mut world, Choice::No);
        world.run_until(|world| world.deeds().cancels == 2);
        assert_eq!(verdict(&world), None);
        world.end_worker(Some(1), None, true);
        world.run_for(Duration::ZERO);
        assert_eq!(verdict(&world), Some(Ok(())));
    });
}

#[test]
fn an_idle_host_has_no_deadline_at_its_prompt_or_in_a_dialog() {
    with_each_agent(|mut world| {
        assert_eq!(world.host.as_ref().unwrap().deadline(), None);
        agent(&mut world).open_menu(Menu::Unreported);
        world.run_for(SECONDS);
        assert_eq!(world.next_deadline(), None);
    });
}
