//! The palette, marks, and undoing a removal.

use super::*;
use crate::config::ACTIONS;
use crate::view::removals::UNDO_TIME;

fn after_the_undo_time(mut view: View) -> View {
    view.0.update(ViewEvent::Tick, Now { steady: now().steady + UNDO_TIME, ..now() });
    view.0.prepare_frame();
    view
}

fn removing() -> View {
    let mut view = View::new(80, 24).press("ctrl+x ctrl+x").lacks("psql").sees("ctrl+u undoes");
    assert_eq!(view.requests(), [(1, JobAction::Stop)]);
    view
}

#[test]
fn the_palette_finds_every_action_by_its_name() {
    for info in ACTIONS.iter().filter(|info| info.action != KeyAction::Palette) {
        let name = info.name.replace('_', " ");
        let keys = if info.action.is_of_review() { "alt+v :" } else { ":" };
        View::new(80, 24).press(keys).write(&name).sees(&format!("❯ {name} "));
    }
}

#[test]
fn colon_q_quits() {
    let mut view = View::new(80, 24).press("down : q enter");
    assert!(matches!(view.effects()[..], [ViewEffect::Quit]));
}

#[test]
fn the_palette_acts_where_it_was_opened_and_keeps_what_was_typed() {
    let mut view = View::new(80, 24)
        .press("down space h i ctrl+space")
        .write("archive")
        .press("enter")
        .sees("› hi");
    assert!(view.requests().contains(&(2, JobAction::Archive(true))));
    view.press("ctrl+space").write("undo").press("enter").sees("does not apply now");
}

#[test]
fn marked_jobs_are_stopped_archived_and_removed_together() {
    let marked = || View::new(80, 24).press("ctrl+v ctrl+v").sees("2 marked");
    let both = |action: JobAction| [(1, action.clone()), (2, action)];
    assert_eq!(marked().press("ctrl+a").lacks("marked").requests(), both(JobAction::Archive(true)));
    let mut view = marked().press("ctrl+x").sees("again to remove 2 jobs");
    assert_eq!(view.requests(), both(JobAction::Stop));
    assert_eq!(after_the_undo_time(view.press("ctrl+x")).requests(), both(JobAction::Remove));
    assert_eq!(
        marked().press("esc").lacks("marked").press("ctrl+x").requests(),
        [(3, JobAction::Stop)]
    );
}

#[test]
fn a_reply_to_marked_jobs_answers_no_dialog_and_goes_to_all_or_none() {
    let reply = JobAction::Reply { text: "y".into(), raw: false, now: false };
    let mut view = View::new(80, 24).press("ctrl+v ctrl+v space y enter");
    assert_eq!(view.requests(), [(1, reply.clone()), (2, reply)]);
    let view = view.press("ctrl+v ctrl+v space y enter");
    assert_eq!(view.sees("cargo build takes no reply").sees("» y").requests(), []);
}

#[test]
fn a_removal_is_sent_at_its_deadline_unless_it_is_undone() {
    assert_eq!(after_the_undo_time(removing()).requests(), [(1, JobAction::Remove)]);
    let undone = removing().press("ctrl+u").sees("❯ ? migrate-orders");
    assert_eq!(after_the_undo_time(undone).requests(), []);
}

#[test]
fn a_removal_is_sent_before_the_view_gives_up_the_terminal() {
    let hung_up = removing().tell(ViewEvent::Console(ConsoleEvent::Hangup));
    for mut view in [removing().press("esc"), removing().press("enter"), hung_up] {
        assert!(matches!(
            view.effects()[..],
            [ViewEffect::Act { action: JobAction::Remove, .. }, _]
        ));
    }
}

#[test]
fn a_removal_that_is_refused_brings_its_row_back() {
    let to = RequestKind::Remove { job: JobId(1), name: String::new() };
    let refusal = ViewEvent::Response { to, result: Err("it is busy".into()) };
    after_the_undo_time(removing()).tell(refusal).sees("psql").sees("it is busy");
}

#[test]
fn a_reply_from_elsewhere_keeps_a_job_that_was_about_to_be_removed() {
    let event = json!({"seq": 1, "at": now().wall, "job": JobId(1), "name": "migrate-orders", "kind": "reply_queued", "text": ""});
    let event =
        ViewEvent::JobEvent { event: serde_json::from_value(event).unwrap(), watched: false };
    let mut view =
        View::new(110, 32).press("ctrl+x ctrl+x").tell(event).sees("? migrate-orders").press("esc");
    assert!(!view.requests().contains(&(1, JobAction::Remove)));
}
