//! The To review group, the Check tab and the landing form.

use super::*;
use crate::job::{MergeKind, MergeOrder};
use crate::protocol::client::LandingPreview;

fn finished(id: u32, name: &str, tree: &Value) -> Value {
    let mut whole =
        json!({"repository": "/home/me/src/shop", "target": "main", "added": 82, "removed": 1});
    whole.as_object_mut().unwrap().extend(tree.as_object().unwrap().clone());
    let mut can = vec!["attach", "reply", "stop", "check", "update"];
    can.extend((tree["status"] != "landed").then_some("land"));
    can.extend((tree["check"] == "failed").then_some("send_failure"));
    let more = json!({"worktree": whole, "can": can});
    fields(id, name, "done", "All three tests pass now.", 60 * u64::from(id), &more)
}

fn board(cols: u16, rows: u16) -> View {
    let note = "not landed: a rebase is under way in /home/me/src/shop";
    let jobs = [
        finished(1, "add-vat", &json!({"status": "ready", "check": "passed"})),
        finished(2, "discounts", &json!({"status": "conflicts", "check": "failed"})),
        finished(3, "index", &json!({"status": "ready", "landing": "failed", "note": note})),
        finished(4, "readme", &json!({"status": "landed", "check": "passed"})),
    ];
    jobs.into_iter().fold(View::empty(cols, rows), View::change)
}

fn preview(job: u32) -> ViewEvent {
    let preview = LandingPreview {
        tree: format!("tree{job}"),
        files: vec![(80, 1, "src/vat.rs".into()), (2, 0, "src/lib.rs".into())],
        file_count: 2,
        commits: vec!["Add the VAT table".into()],
        message: Some("Add VAT".into()),
        squash_message: "Add VAT\n\n* Add the VAT table".into(),
        has_unsent_comments: false,
    };
    ViewEvent::LandingPreview(JobId(job), Ok(preview))
}

fn order(kind: MergeKind, message: &str, tree: &str) -> JobAction {
    JobAction::Merge(MergeOrder { kind, message: Some(message.into()), tree: Some(tree.into()) })
}

fn check_tab(view: View) -> View {
    let output = (1..=60).map(|line| format!("test {line} failed")).collect();
    view.press("down space right right").tell(ViewEvent::CheckOutput(JobId(2), output))
}

#[test]
fn the_list_the_check_tab_and_the_form_look_as_they_should_and_fit_any_window() {
    let screens = |cols, rows| {
        let form = board(cols, rows).press("alt+l").tell(preview(1));
        [board(cols, rows), check_tab(board(cols, rows)), form].map(|view| view.screen())
    };
    insta::assert_snapshot!("landing", [screens(120, 18), screens(60, 14)].concat().join("\n"));
    for (cols, rows) in [(1, 1), (8, 4), (30, 6), (100, 3)] {
        screens(cols, rows);
    }
}

#[test]
fn nothing_lands_before_it_has_been_shown_and_an_edited_message_outlasts_a_squash() {
    let mut view = board(120, 20).press("alt+l enter");
    assert_eq!(view.requests(), []);
    let mut view = view.tell(preview(1)).write(" now").press("tab enter");
    assert_eq!(view.requests(), [(1, order(MergeKind::Squash, "Add VAT now", "tree1"))]);
}

#[test]
fn marked_jobs_are_shown_and_landed_one_after_another() {
    let view = board(120, 20).press("ctrl+v down ctrl+v alt+l").sees("and then 1 more");
    let mut view = view.tell(preview(1)).press("enter enter").tell(preview(3)).press("enter");
    let land = |tree| order(MergeKind::Land, "Add VAT", tree);
    assert_eq!(view.requests(), [(1, land("tree1")), (3, land("tree3"))]);
}

#[test]
fn the_check_tab_scrolls_back_from_the_end_of_the_output() {
    let view = check_tab(board(120, 20)).sees("test 60 failed");
    view.press("pgup").lacks("test 60 failed").sees("test 45 failed");
}

#[test]
fn removing_the_landed_jobs_spares_a_pinned_one_and_can_be_undone() {
    let mut pinned = finished(5, "keeper", &json!({"status": "landed"}));
    pinned["pinned"] = true.into();
    let view = board(120, 20).change(pinned).press("alt+z").sees("removed readme").sees("keeper");
    view.sees("add-vat").press("ctrl+u").sees("kept readme");
}
