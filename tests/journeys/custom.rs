//! The user's own agents.

use crate::support::Home;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/example-agent.sh");

#[test]
fn the_example_agent_is_answered_reaped_and_woken_with_or_without_settings() {
    let home = Home::bare().reaping();
    home.configure(&format!("[agents.notes]\ncommand = '{EXAMPLE}'"));
    let unconfigured = home.ok(&["exec", "--", EXAMPLE]);
    assert_eq!(home.wait(&unconfigured), "idle");
    home.ok(&["reply", &unconfigured, "buy milk"]);
    for job in [home.ok(&["run", "buy milk"]), unconfigured] {
        assert_eq!(home.reaped(&job)["answer"], "Noted, 1 so far. Anything else?");
        assert_eq!(home.say(&job, "and\neggs"), "needs_input");
        assert_eq!(home.row(&job)["answer"], "Noted, 2 so far. Anything else?");
    }
}

#[test]
fn an_agent_that_only_reports_is_resumed_by_its_configured_command() {
    let home = Home::bare().reaping();
    let script = "#!/bin/bash\necho \"$* $MOOD\" >> starts\nsay() { printf '\\033]7501;state=%s\\a' $1; }\nsay idle\nwhile read; do say working; say done; done\n";
    home.script("bin/mine", script);
    home.configure("[agents.mine]\ncommand = 'mine'\nargs = ['new', '{id}', '{model}']\nresume = ['mine', 'old', '{id}']\nenv = { MOOD = 'calm' }");
    let job = home.ok(&["run", "--model", "big", "hello"]);
    let id = home.reaped(&job)["session_id"].as_str().unwrap().to_owned();
    assert_eq!(home.say(&job, "more"), "done");
    assert_eq!(home.read("shop/starts"), format!("new {id} big calm\nold {id} calm"));
}

#[test]
fn a_wrapper_script_extends_a_built_in_agent() {
    let home = Home::new().reaping();
    home.script("bin/wrapped", "#!/bin/sh\npi \"$@\"\n");
    home.configure("default_agent = 'work'\n[agents.work]\nextends = 'pi'\ncommand = 'wrapped'\nargs = ['--quiet']");
    let job = home.finished("hello");
    assert_eq!(home.reaped(&job)["agent"], "work");
    home.say(&job, "more");
    assert!(
        home.heard(&job) == ["hello", "more"] && home.read("last-start.json").contains("--quiet")
    );
    let doctor = home.ok(&["doctor"]);
    assert!(
        doctor.contains("default_agent      work")
            && doctor.contains("`codex` is not on your PATH"),
        "{doctor}"
    );
}
