//! What is read off each agent's recorded screens.

use roost::agents::{self, InputBox};
use roost::job::Size;
use roost::terminal::reading::{self, Menu};
use roost::terminal::{Profile, Terminal};

use crate::recording;

/// The terminal after the agent's output up to the mark of that scene.
fn replay(agent: &str, scene: &str) -> Terminal {
    let output = recording(&format!("{agent}.raw"));
    let (before, _) = output.split_once(&format!("\x1b]9999;{scene}\x07")).expect(scene);
    let mut terminal = Terminal::new(Size::default(), Profile::default());
    terminal.feed(before.as_bytes());
    terminal
}

fn input_box(agent: &str, scene: &str) -> Option<InputBox> {
    agents::named(agent).unwrap().input_box(&mut replay(agent, scene).screen)
}

#[track_caller]
fn text(agent: &str, scene: &str) -> String {
    let shown = input_box(agent, scene).unwrap_or_else(|| panic!("{agent} has no box at {scene}"));
    shown.text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The menu of a scene that must not be taken for the input box.
#[track_caller]
fn dialog(agent: &str, scene: &str) -> Menu {
    assert_eq!(input_box(agent, scene), None, "{agent} at {scene}");
    reading::menu(&replay(agent, scene).screen.rows())
}

/// How many options the dialog has, which is selected, and the wording of the one that `yes` picks.
#[track_caller]
fn choices(agent: &str, scene: &str) -> (usize, Option<usize>, String) {
    let Menu { options, selected, .. } = dialog(agent, scene);
    let yes = agents::yes_option(agents::named(agent), &options);
    (options.len(), selected, yes.map(|at| options[at].clone()).unwrap_or_default())
}

#[test]
fn an_empty_box_has_no_text_whatever_its_placeholder_says() {
    for agent in agents::names() {
        assert_eq!([text(agent, "empty"), text(agent, "answered")], ["", ""], "{agent}");
    }
}

#[test]
fn a_draft_is_read_over_all_its_rows() {
    for agent in agents::names() {
        assert_eq!(text(agent, "draft"), "half a thought", "{agent}");
        assert_eq!(input_box(agent, "draft").unwrap().rows.len(), 2, "{agent}");
    }
}

#[test]
fn a_long_paste_shows_as_the_label_that_the_adapter_names() {
    for adapter in agents::ADAPTERS {
        let about = adapter.info();
        let shown = text(about.name, "label");
        assert!(shown.starts_with(about.editor.paste_label) && shown.ends_with(']'), "{shown}");
    }
}

#[test]
fn a_box_that_has_scrolled_shows_the_end_of_its_text() {
    let whole: String = (1..=40).map(|number| format!(" row {number}")).collect();
    for agent in agents::names() {
        let shown = text(agent, "scrolled");
        assert!(shown.ends_with("row 38 row 39 row 40"), "{agent}: {shown}");
        assert!(whole.ends_with(&shown) && !shown.contains("row 1 "), "{agent}: {shown}");
    }
}

#[test]
fn claudes_mode_and_stash_are_read_beside_its_box() {
    let beside = |scene| input_box("claude", scene).map(|shown| (shown.mode, shown.has_stash));
    assert_eq!(beside("empty"), Some((Some("default"), false)));
    assert_eq!(beside("planning"), Some((Some("plan"), false)));
    assert_eq!(beside("stashed"), Some((Some("plan"), true)));
}

#[test]
fn yes_to_a_permission_is_for_this_once() {
    assert_eq!(choices("pi", "permission"), (2, Some(0), "Yes".into()));
    assert_eq!(choices("claude", "permission"), (4, Some(0), "Yes".into()));
    assert_eq!(choices("codex", "permission"), (3, Some(0), "Yes, proceed (y)".into()));
    for agent in agents::names() {
        let body = dialog(agent, "permission").body;
        assert!(body.iter().any(|line| line.ends_with("touch made")), "{agent}: {body:?}");
    }
}

#[test]
fn yes_to_a_folder_is_the_narrowest_trust() {
    assert_eq!(choices("pi", "trust"), (5, Some(0), "Trust (this session only)".into()));
    assert_eq!(choices("claude", "trust"), (2, Some(0), "Yes, I trust this folder".into()));
    assert_eq!(choices("codex", "trust"), (2, Some(0), "Trust and continue".into()));
}

#[test]
fn yes_to_a_plan_widens_no_permission() {
    let (claude, codex) = (choices("claude", "plan").2, choices("codex", "plan").2);
    assert_eq!(claude, "Yes, and switch to default (ask each time) for this session");
    assert!(codex.starts_with("Yes, implement this plan"), "{codex}");
    assert_eq!(dialog("codex", "plan").question(None).unwrap(), "Implement this plan?");
}

#[test]
fn a_picker_of_models_is_a_dialog_with_no_yes() {
    for (agent, title) in [("claude", "Select model"), ("codex", "Select Model and Effort")] {
        let (count, selected, yes) = choices(agent, "model");
        assert!(count > 2 && selected.is_some() && yes.is_empty(), "{agent}: {count}, {yes}");
        assert_eq!(dialog(agent, "model").title(), Some(title));
    }
    // pi's has no options that can be told from its other rows. Its footer is no part of it.
    let picker = dialog("pi", "model");
    assert!(picker.title().unwrap().starts_with("Only showing models"), "{picker:?}");
    assert!(picker.body.last().unwrap().ends_with("to cancel"), "{picker:?}");
}

#[test]
fn a_field_that_holds_the_cursor_is_not_the_input_box() {
    let scenes = [("pi", "tree"), ("codex", "rename"), ("codex", "rewind"), ("codex", "side")];
    for (agent, scene) in scenes {
        assert_eq!(choices(agent, scene).2, "", "{agent} at {scene}");
    }
}
