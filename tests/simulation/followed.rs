//! Followed chats, whose own daemon has the first right to bring them back.

use std::time::Duration;

use roost::agents::{Chat, Entry};
use roost::job::{Delivery, EventKind, Kind, RowState, Run, StartError};
use roost::lifecycle::{GRACE, JobAction, Observation, RETRY};

use crate::world::{World, reply, spec};

const SECOND: Duration = Duration::from_secs(1);
const JUST_GONE: Chat = Chat::Gone(Duration::ZERO);

fn following(chat: Chat) -> World {
    let mut world = World::new(spec(Kind::Followed));
    world.transcript = vec![Entry::Said("hi".into()), Entry::Text("Which one?".into())];
    world.chat = Some(chat);
    world.ask(JobAction::Dispatch { prompt: None, raw: false }).unwrap();
    world.run_for(Duration::ZERO);
    world
}

#[test]
fn a_retired_chat_shows_its_question_and_is_neither_woken_nor_polled() {
    let mut world = following(JUST_GONE);
    world.run_for(RETRY);
    let row = world.row();
    assert_eq!((row.state, row.text(), row.reaped), (RowState::NeedsInput, "Which one?", true));
    assert_eq!((world.starts.len(), world.life.unwrap().deadline()), (0, None));
}

#[test]
fn a_reply_wakes_a_chat_only_once_it_has_been_gone_for_the_grace_period() {
    let mut world = following(JUST_GONE);
    assert!(world.ask(reply("that")).unwrap().contains("its own daemon"));
    world.run_for(GRACE - SECOND);
    assert!(world.starts.is_empty());
    world.run_for(SECOND * 2);
    assert_eq!((world.starts[0].1.may_revive_chat, world.said()), (true, vec!["hi", "that"]));
}

#[test]
fn a_chat_that_its_own_daemon_brings_back_is_not_revived() {
    let mut world = following(JUST_GONE);
    world.tell(reply("that"));
    world.chat = Some(Chat::Idle);
    world.run_for(SECOND * 2);
    assert_eq!((world.starts[0].1.may_revive_chat, world.said()), (false, vec!["hi", "that"]));
}

#[test]
fn the_users_enter_or_a_long_absence_wakes_it_at_once() {
    for (chat, action) in [(JUST_GONE, JobAction::Open), (Chat::Gone(GRACE), reply("that"))] {
        let mut world = following(chat);
        world.ask(action).unwrap();
        assert!(world.starts[0].1.may_revive_chat);
    }
}

#[test]
fn a_failed_wake_waits_a_quarter_hour_and_each_distinct_failure_is_logged_once() {
    let mut world = following(Chat::Gone(GRACE));
    world.broken = Some(StartError::Other("made a copy".into()));
    world.tell(reply("that"));
    world.run_for(RETRY * 2);
    assert_eq!((world.starts.len(), world.log.len()), (3, 1));
    world.broken = Some(StartError::Other("no folder".into()));
    world.run_for(RETRY * 2);
    assert_eq!(
        (world.starts.len(), world.log.len(), world.count(EventKind::ReviveFailed)),
        (5, 2, 2)
    );
}

#[test]
fn roost_lets_go_of_a_chat_soon_after_its_reply_and_the_row_stays() {
    let mut world = following(Chat::Idle);
    world.tell(reply("that"));
    assert!(world.host.is_some());
    world.run_for(SECOND * 15);
    assert!(world.host.is_none());
    assert_eq!((world.row().state, world.row().reaped), (RowState::Done, false));
}

#[test]
fn what_was_owed_to_a_chat_that_its_owner_removed_is_cancelled() {
    let mut world = following(JUST_GONE);
    world.tell(reply("that"));
    world.chat = Some(Chat::Removed);
    world.run_for(GRACE * 2);
    assert_eq!(
        (world.row().summary.as_str(), world.starts.len()),
        ("its owner removed the chat · Which one?", 0)
    );
    assert_eq!(world.closed.values().collect::<Vec<_>>(), [&Delivery::Cancelled]);
    assert!(world.ask(reply("more")).is_err());
}

#[test]
fn a_turn_that_its_owner_starts_shows_and_is_announced_once() {
    let mut world = following(Chat::Idle);
    let mut poll = |chat, entries: &[Entry]| {
        world.chat = Some(chat);
        world.transcript.extend_from_slice(entries);
        world.observe(Run(0), Observation::Poll);
        world.run_for(SECOND * 5);
        (world.row().state, world.count(EventKind::Done))
    };
    assert_eq!(poll(Chat::Busy, &[Entry::Said("go".into())]), (RowState::Working, 0));
    let end = [Entry::Text("Done.".into()), Entry::Ended(roost::job::Outcome::Answered)];
    assert_eq!(poll(Chat::Idle, &end), (RowState::Done, 1));
    assert_eq!(poll(Chat::Idle, &[]), (RowState::Done, 1));
}

#[test]
fn an_interrupt_finds_a_way_into_a_busy_chat() {
    let mut world = following(Chat::Busy);
    world.ask(JobAction::Interrupt).unwrap();
    assert_eq!(world.starts.len(), 1);
}
