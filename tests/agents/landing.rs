//! The whole loop in one repository, with all three agents.

use crate::support::real::Real;
use crate::support::text;

/// `needs` names files that must exist, so a job that adds to it and one that removes such a file
/// pass alone, and fail together.
const CHECK: &str = "check = 'for file in $(cat needs); do cat $file; done'";

fn dispatch(real: &Real, agent: &str, name: &str, script: &str) -> String {
    let flags = match agent {
        "claude" => &["--allowedTools", "Bash", "--permission-mode", "manual"][..],
        "codex" => &["--sandbox", "danger-full-access", "--ask-for-approval", "never"],
        _ => &[],
    };
    let run =
        ["run", "--worktree", "--agent", agent, "--name", name, &format!("run: {script}"), "--"];
    real.home.ok(&[&run, flags].concat())
}

#[test]
#[ignore = "needs the real agents"]
fn five_jobs_that_collide_all_land_or_say_why_and_the_target_always_passes() {
    let real = Real::new("pi");
    let home = &real.home;
    real.make_repository();
    home.write("shop/.roost.toml", &format!("setup = 'echo ready'\n{CHECK}\n"));
    home.sh(
        "echo README > needs; echo 19 > rate; echo old > helper; git add .; git commit -qm Rates",
    );
    home.sh("echo staged >> README; git add README; echo edit >> README; echo draft > notes");
    let users_work = || home.sh("git status --porcelain; git diff; git diff --cached; cat notes");
    let before = users_work();
    home.ok(&["trust"]);

    let jobs = [
        ("pi", "raise", "echo 20 > rate"),
        ("claude", "lower", "echo 7 > rate"),
        ("codex", "use", "echo helper >> needs; git commit -qam 'Use the helper'"),
        ("pi", "drop", "git rm -q helper"),
        ("claude", "docs", "echo guide > guide"),
    ];
    for (agent, name, script) in jobs {
        dispatch(&real, agent, name, script);
    }
    let names = jobs.map(|(_, name, _)| name);
    for name in names {
        assert_eq!(home.wait(name), "done", "{}", home.ok(&["show", name]));
        let tree = &home.row(name)["worktree"];
        assert!(tree["status"] == "ready" && tree["check"] == "passed", "{name}: {tree}");
    }

    let landing = home.output(&[&["land"][..], &names].concat());
    let said = text(&landing.stderr);
    assert_eq!(landing.status.code(), Some(1), "{said}");
    assert!(said.contains("lower: not landed: it conflicts with main in rate"), "{said}");
    assert!(said.contains("drop: not landed: the check failed on top of main"), "{said}");
    assert_eq!(home.json(&["list", "--json", "s:landed"]).as_array().unwrap().len(), 3);

    assert_eq!(home.wait("lower"), "done");
    let mut told = real.model.requests().into_iter().flat_map(|request| request.said);
    assert!(told.any(|said| said.contains("conflicts in these files:\n\n- rate\n")));
    home.say("lower", "run: echo 13 > rate");
    home.ok(&["land", "lower"]);
    let note = home.row("drop")["worktree"]["note"].to_string();
    assert!(note.contains("the check failed") && note.contains("helper"), "{note}");

    assert_eq!(
        (users_work(), home.sh("cat rate guide helper").as_str()),
        (before, "13\nguide\nold")
    );
    let moves = home.sh("git log --walk-reflogs --grep-reflog='roost land' --format=%H main");
    assert_eq!(moves.lines().count(), 4);
    for commit in moves.lines() {
        home.sh(&format!("mkdir ../{commit}; git archive {commit} | tar -xC ../{commit}; cd ../{commit}; cat $(cat needs)"));
    }
}
