//! Completing an `@`, and the options of new jobs.

use super::*;
use crate::client::dispatch::Task;

fn found(typed: &str, paths: &[&str]) -> ViewEvent {
    ViewEvent::Paths {
        typed: typed.into(),
        found: paths.iter().map(|path| path.to_string()).collect(),
    }
}

#[test]
fn a_mention_of_an_agent_or_a_project_sets_the_option_and_leaves_the_text() {
    let view = View::new(110, 32).write("@cod").press("tab").write("fix it @ap").press("tab");
    let plan = view.sees("codex in ~/src/api").press("enter").dispatched().unwrap();
    assert_eq!(plan.prompt.unwrap(), "fix it ");
    assert!(matches!(plan.task, Task::Agent { agent, .. } if agent.as_deref() == Some("codex")));
}

#[test]
fn only_a_leading_agent_needs_no_tab() {
    View::new(110, 32).write("@codex").press("space a").sees("codex in").sees("❯ a");
    View::new(110, 32).write("ask @codex").press("space a").sees("pi in").sees("❯ ask @codex a");
}

#[test]
fn a_path_is_completed_a_directory_at_a_time_and_stale_paths_are_ignored() {
    let view = View::new(80, 24).write("read @s").tell(found("s", &["spec/", "src/"]));
    let view = view.press("down tab").tell(found("s", &["spec/"])).lacks("spec/");
    view.tell(found("src/", &["src/a.rs"])).press("tab x").sees("❯ read @src/a.rs x");
}

#[test]
fn a_reply_completes_only_files_and_a_command_nothing() {
    View::new(80, 24)
        .press("down space @")
        .lacks("codex")
        .tell(found("", &["a.rs"]))
        .press("tab")
        .sees("› @a.rs");
    View::new(80, 24).write("!npm i @").lacks("codex");
}

#[test]
fn an_agent_is_picked_from_a_list_and_never_mistyped() {
    let form = || View::new(110, 32).press("ctrl+o");
    form().press("c o z enter").sees("codex in");
    form().press("tab right left left enter").sees("pi in");
    form().press("down m up tab enter").lacks("(m)");
}

#[test]
fn a_name_is_for_one_job() {
    let mut view = View::new(110, 32)
        .press("ctrl+o up up up v a t enter")
        .write("add a helper")
        .press("enter");
    assert_eq!(view.dispatched().unwrap().name.unwrap(), "vat");
    assert_eq!(view.write("another task").press("enter").dispatched().unwrap().name, None);
}

#[test]
fn each_project_gets_its_own_options_back() {
    let saved = json!({"projects": {
        "/home/me/src/shop": {"agent": "claude", "model": "big", "worktree": true},
        "/home/me/src/api": {"agent": "codex"},
    }});
    let view = View::with_saved(110, 32, saved).sees("claude (big) in a worktree of ~/src/shop");
    view.change(jobs().swap_remove(3)).write("@api").press("tab").sees("codex in ~/src/api");
    let gone = json!({"projects": {"/home/me/src/shop": {"agent": "gone", "model": "big"}}});
    View::with_saved(110, 32, gone).sees("pi in ~/src/shop");
}

#[test]
fn what_the_first_release_saved_still_loads() {
    let saved = json!({"by_directory": true, "project_only": true, "folded": [{"directory": "/home/me/src/api"}]});
    View::with_saved(110, 32, saved).change(jobs().swap_remove(3)).sees("~/src/api ▸ 1");
}

#[test]
fn a_slash_completes_the_agents_commands_only_at_the_start_of_the_text() {
    let command = |name: &str| crate::agents::AgentCommand {
        name: name.into(),
        description: "Does it".into(),
    };
    let found = || ViewEvent::Commands {
        typed: "/c".into(),
        found: vec![command("model"), command("compact")],
    };
    let mut view = View::new(80, 24).write("/c").tell(found()).lacks("/model").press("tab enter");
    let plan = view.dispatched().unwrap();
    assert_eq!((plan.prompt.unwrap().trim(), plan.raw), ("/compact", true));
    View::new(80, 24).write("see /c").tell(found()).lacks("/compact");
}

#[test]
fn a_base_branch_is_picked_from_the_repositorys_and_brings_a_worktree() {
    let branches = ViewEvent::Branches(vec!["main".into(), "release/2".into()]);
    let view = View::new(110, 24).press("ctrl+o up").tell(branches).press("r tab enter");
    let mut view =
        view.sees("a worktree of ~/src/shop from release/2").write("Fix it").press("enter");
    let plan = view.dispatched().unwrap();
    assert_eq!((plan.base.as_deref(), plan.worktree), (Some("release/2"), Some(true)));
    view.press("ctrl+o up up tab enter").lacks("worktree").lacks("release/2");
}
