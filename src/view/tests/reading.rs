//! The conversation in the pane, and what can be done with an answer.

use ratatui::style::{Color, Modifier};

use super::*;
use crate::protocol::client::MessagePlace;
use crate::view::event::AnswerPurpose;

pub(super) const MARKDOWN: &str = "## Two ways\n\n1. **Redis**, which [is shared](https://r.io)\n   - `Vec<T>` & <b>\n\
    2. In-process\n\n| Cache | Cost |\n|---|---|\n| Redis | One more server to run, to watch and to pay for each month |\n\n\
    ```rust\nfn main() {\n    run(\"x\");\n}\n```\n\n> Pick one";

fn detail(answer: &str) -> Value {
    peek_of(1, &[("user", "Make it fast"), ("agent", answer)], 1)
}

/// A peek at a job that has given this answer.
pub(super) fn answered(cols: u16, rows: u16, answer: &str, query: &str) -> View {
    View::new(cols, rows).press("down space").load(detail(answer), query)
}

pub(super) fn handing_over(view: View, answer: &str) -> View {
    view.tell(ViewEvent::Answer {
        job: JobId(1),
        purpose: AnswerPurpose::HandOver,
        text: Some(answer.into()),
    })
}

fn steps(count: usize, separator: &str) -> String {
    (1..=count).map(|n| format!("step {n};")).collect::<Vec<_>>().join(separator)
}

fn cells(view: &View) -> Vec<ratatui::buffer::Cell> {
    let mut buffer = Buffer::empty(Rect::new(0, 0, view.0.size().cols, view.0.size().rows));
    view.0.draw(&mut buffer);
    buffer.content
}

#[test]
fn the_pane_beside_the_list_shows_the_conversation_and_leaves_it_unread() {
    let mut unread = detail("It **works**.");
    unread["row"]["unread"] = true.into();
    let mut view = View::new(150, 42).press("down").load(unread, "").sees("│ It works.");
    assert_eq!(view.requests(), []);
    assert!(view.0.previewed_job().is_none());
    assert!(view.press("down down").0.previewed_job().is_some_and(|row| row.is_command));
}

#[test]
fn a_long_answer_opens_at_its_start_and_scrolls_both_ways() {
    for separator in ["\n", " "] {
        let view =
            answered(45, 20, &steps(200, separator), "").sees("step 1;").lacks("Make it fast");
        let view = view.press("pgup").sees("› Make it fast");
        view.press(&["pgdn"; 30].join(" ")).sees("step 200;").lacks("↓");
    }
}

#[test]
fn a_search_opens_at_its_match_and_marks_it() {
    for separator in ["\n", " "] {
        let view = answered(45, 20, &steps(5000, separator), "a:pi \"STEP 4321\"").sees("4321;");
        let marked =
            cells(&view).into_iter().filter(|cell| cell.modifier.contains(Modifier::REVERSED));
        // The space is not drawn where the row ends at it.
        assert_eq!(
            marked.map(|cell| cell.symbol().trim().to_owned()).collect::<String>(),
            "step4321"
        );
    }
}

#[test]
fn code_is_coloured_once_and_in_the_background() {
    let is_coloured = |view: &View| cells(view).iter().any(|cell| cell.fg == Color::Magenta);
    let to_colour = |view: &mut View| {
        view.effects().into_iter().find_map(|effect| match effect {
            ViewEffect::Colour(conversation) => Some(conversation),
            _ => None,
        })
    };
    let mut view = answered(80, 40, MARKDOWN, "");
    assert!(!is_coloured(&view));
    let conversation = to_colour(&mut view).unwrap();
    let coloured = conversation.colour();
    let mut view = view.tell(ViewEvent::Coloured(conversation, coloured)).sees("      run(\"x\");");
    assert!(is_coloured(&view) && to_colour(&mut view).is_none());
}

#[test]
fn no_shape_of_a_huge_answer_makes_a_long_paragraph() {
    let word = "x".repeat(100_000);
    for answer in [
        word.clone(),
        format!("```\n{word}"),
        format!("|a|\n|-|\n|{word}|"),
        ">".repeat(10_000) + "a",
    ] {
        let peek = serde_json::from_value(detail(&answer)).unwrap();
        let loaded = LoadedPeek::new(peek, Stretch::Opening { search: String::new() });
        assert!(loaded.passage.paragraphs().iter().all(|part| part.rows(80).len() < 50));
    }
}

#[test]
fn an_answer_stays_text() {
    let view =
        answered(80, 24, "a\x1b[2J &#27;[1m <T> &#x202e;z\n\n42.", "").sees("a[2J [1m <T> z");
    view.sees("42.");
}

#[test]
fn a_handed_answer_waits_in_the_box_and_never_runs_as_a_command() {
    let mut view = handing_over(View::new(80, 24), "!rm x").press("enter").sees("!rm x");
    assert_eq!(view.dispatched(), None);
    let plan = view.write("Review it").press("enter").dispatched().unwrap();
    assert_eq!(plan.prompt.unwrap(), "The job migrate-orders answered:\n\n!rm x\n\nReview it");

    let mut view = handing_over(View::new(80, 24), "Done").write("flaky").press("enter enter");
    assert!(
        matches!(&view.requests()[..], [(3, JobAction::Reply { text, .. })] if text.contains("Done"))
    );
}

fn page_wanted(view: &mut View) -> Option<Stretch> {
    view.effects().into_iter().rev().find_map(|effect| match effect {
        ViewEffect::LoadPeek(_, stretch) => Some(stretch),
        _ => None,
    })
}

#[test]
fn an_earlier_page_is_loaded_by_scrolling_and_moves_nothing_on_the_screen() {
    let latest = peek_of(1, &[("agent", &steps(30, "\n"))], 51);
    let view = View::new(80, 24).press("down space").load(latest, "");
    let mut view = view.tell(ViewEvent::Peek(None)).change(jobs().swap_remove(1));
    assert_eq!(page_wanted(&mut view), Some(Stretch::After(MessagePlace(51))));
    let mut view = view.tell(ViewEvent::Peek(None)).press("pgup");
    let earlier = Stretch::Before(MessagePlace(51));
    assert_eq!(page_wanted(&mut view), Some(earlier.clone()));
    let before = view.screen();
    let page = peek_of(1, &[("user", "long ago")], 50);
    let view = view.load_page(page.clone(), earlier.clone());
    assert_eq!(view.screen(), before);
    let view = view.load_page(page, earlier).press("pgup");
    assert_eq!(view.screen().matches("long ago").count(), 1);
}

#[test]
fn each_tool_call_is_one_line_that_joins_the_conversation_as_it_comes() {
    let long = format!("Running {}", "cargo test ".repeat(20));
    let calls = peek_of(1, &[("tool", "Edit src/a.rs"), ("tool", &long)], 3);
    let view = answered(45, 20, "On it.", "").load_page(calls, Stretch::After(MessagePlace(2)));
    let view = view.sees("On it.\n ● Edit src/a.rs\n ● Running cargo test");
    assert_eq!(view.screen().lines().filter(|line| line.contains("cargo test")).count(), 1);
}
