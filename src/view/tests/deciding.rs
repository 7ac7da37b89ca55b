//! What rows say, and the keys that must not do the wrong thing.

use super::*;
use crate::job::Choice;

#[test]
fn a_row_names_its_agent_and_project_and_a_question_keeps_its_room() {
    let mut row = jobs().swap_remove(0);
    row["worktree"] = jobs()[2]["worktree"].clone();
    View::new(80, 24)
        .change(row)
        .sees("approve Bash: psql -f 007.sql")
        .sees("shop claude")
        .lacks("roost/");
    View::new(45, 20).sees(" cl  2m");
}

#[test]
fn a_failed_job_is_not_counted_as_completed() {
    View::new(110, 32).sees("1 failed · 2 completed");
}

#[test]
fn a_stopped_row_keeps_its_place_so_the_selection_goes_on_to_its_neighbour() {
    let stopped = fields(1, "migrate-orders", "stopped", "stopped", 0, &json!({}));
    let view = || View::new(80, 24).press("ctrl+x").change(stopped.clone());
    view().press("down").sees("❯ ∙ pick-cache").sees("Completed\n  ■ migrate");
    view().press("ctrl+x").tell(ViewEvent::Removed(JobId(1))).sees("❯ ∙ pick-cache");
}

#[test]
fn help_and_rename_return_to_the_peek() {
    for keys in ["? esc", "? x", "ctrl+r esc", "ctrl+o esc"] {
        View::new(80, 24).peek(0).press(keys).sees("3 No");
    }
}

#[test]
fn a_command_says_where_it_will_run() {
    let view = View::new(80, 24).write("!npm test").sees("enter run in ~/src/shop ·");
    view.press("down down").sees("run in ~/src/shop, not the job's worktree");
}

#[test]
fn stray_letters_start_an_agent_only_on_a_second_enter() {
    for slip in ["q", "jjk", "exit", "jjjjkk"] {
        let mut view = View::new(80, 24).write(slip).press("enter").sees("is that a task?");
        assert_eq!(view.dispatched(), None);
        assert!(view.press("enter").dispatched().is_some());
    }
    for task in ["go on", "!ls", "/init", "翻译", "refactor"] {
        assert!(View::new(80, 24).write(task).press("enter").dispatched().is_some(), "{task}");
    }
}

#[test]
fn tab_after_a_mention_stays_in_its_box() {
    View::new(80, 24).write("read @src/").press("tab").sees("❯ read @src/");
    View::new(80, 24).press("down space").write("read @src/").press("tab").sees("› read @src/");
}

#[test]
fn the_project_filter_keeps_what_needs_you_and_is_not_saved() {
    let asking = fields(8, "far", "needs_input", "Which?", 1, &json!({"cwd": "/far"}));
    let mut view = View::new(80, 24).change(asking).press("ctrl+l").sees("Which?").lacks("api");
    assert!(matches!(view.effects()[..], [ViewEffect::Redraw]));
}

#[test]
fn the_terminals_cursor_is_where_the_next_character_goes() {
    let cursor = |view: View| view.0.draw(&mut Buffer::empty(Rect::new(0, 0, 80, 24)));
    assert_eq!(cursor(View::new(80, 24)), Some((3, 22).into()));
    assert_eq!(cursor(View::new(80, 24).write("a\n翻译b").press("left")), Some((7, 22).into()));
    assert_eq!(cursor(View::new(80, 24).press("?")), None);
}

#[test]
fn every_option_of_a_long_dialog_is_on_a_small_screen() {
    for count in [3, 15] {
        let mut row = jobs().swap_remove(0);
        row["dialog"]["body"] = json!(vec!["a line of the command"; 40]);
        row["dialog"]["options"] = json!(vec!["Yes, and never ask again ".repeat(5); count]);
        let view = View::new(45, 20).change(row).peek(0).sees("? approve Bash");
        (1..=count).fold(view, |view, number| view.sees(&format!(" {number} Yes")));
    }
}

#[test]
fn yes_and_no_answer_a_dialog_and_are_plain_text_elsewhere() {
    for (word, choice) in
        [("y", Choice::Yes), ("Yes", Choice::Yes), ("n", Choice::No), ("no", Choice::No)]
    {
        let mut view = View::new(80, 24).press("space").write(word).press("enter");
        assert_eq!(view.requests(), [(1, JobAction::Answer { dialog: "d".into(), choice })]);
    }
    View::new(80, 24).press("down space y").sees("enter send");
}

#[test]
fn a_waiting_prompt_is_not_called_a_reply() {
    let waiting = json!({"replies_waiting": 1, "wait_reason": "dialog"});
    let row = fields(8, "new", "needs_input", "Trust?", 1, &waiting);
    View::new(80, 24).change(row).sees("[1 message waiting]");
}

fn form(multiple: bool) -> View {
    let mut row = jobs().swap_remove(0);
    row["dialog"] = json!({"id": "f", "kind": "question", "question": "Which parts?", "body": [],
        "options": ["API", "CLI", "Type something else"], "multiple": multiple, "text_option": 3});
    View::new(45, 20).change(row).press("space")
}

fn choices(view: &mut View) -> Vec<Choice> {
    let answers = view.requests().into_iter().filter_map(|(_, action)| match action {
        JobAction::Answer { choice, .. } => Some(choice),
        _ => None,
    });
    answers.collect()
}

#[test]
fn a_form_takes_several_numbers_or_the_users_own_words() {
    let mut view = form(true).write("1,2").press("enter").write("all of it").press("enter");
    let words = Choice::Text { numbers: Vec::new(), text: "all of it".into() };
    assert_eq!(choices(&mut view), [Choice::Numbers(vec![1, 2]), words]);
}

#[test]
fn an_option_that_wants_words_asks_for_them_and_takes_even_a_no() {
    let mut view = form(true).write("1,3").press("enter").sees("Your words");
    assert_eq!(choices(&mut view), []);
    let mut view = view.write("no").press("enter");
    assert_eq!(choices(&mut view), [Choice::Text { numbers: vec![1, 3], text: "no".into() }]);
    let mut view = form(false).press("3 enter esc").lacks("Your words").press("2 enter");
    assert_eq!(choices(&mut view), [Choice::Numbers(vec![2])]);
}

#[test]
fn a_long_edit_scrolls_above_its_options_and_goes_with_its_dialog() {
    let diff: String = (1..=100).map(|n| format!("+    line {n};\n")).collect();
    let mut peek = peek_of(0, &[("user", "go")], 1);
    peek["subject"] =
        json!({"kind": "edit", "notes": [], "files": [{"path": "db/007.sql", "diff": diff}]});
    let view = View::new(45, 20).press("space").load(peek, "").sees("db/007.sql");
    let view = view.sees("+     line 1;").sees("3 No").press(&["pgdn"; 20].join(" "));
    let mut next = jobs().swap_remove(0);
    next["dialog"]["id"] = "next".into();
    view.sees("line 100;").sees("3 No").change(next).lacks("line 1");
}

#[test]
fn an_options_label_picks_it_even_if_that_is_no() {
    let mut row = jobs().swap_remove(0);
    row["dialog"] = json!({"id": "f", "kind": "question", "question": "Push?", "body": [],
        "options": ["Yes · at once", "No · never", "Later", "Type something else"], "text_option": 4});
    let view = View::new(80, 24).change(row).press("space y enter").write("No").press("enter");
    let mut view = view.write("later").press("enter");
    assert_eq!(choices(&mut view), [1, 2, 3].map(|number| Choice::Numbers(vec![number])));
}
