//! One task for several agents.

use crate::support::Home;
use crate::worktrees::{left_in_git, repository};

fn two_agents() -> Home {
    let home = repository();
    home.configure("[agents.other]\nextends = 'pi'\nenv = { LINES_TO_ADD = '3' }\n[agents.gone]\ncommand = 'no-such-agent'");
    home
}

#[test]
fn each_agent_gets_the_task_in_a_worktree_and_picking_one_discards_the_rest() {
    let home = two_agents();
    home.write("shop/.roost.toml", "check = 'test $(wc -l < new) = 1'");
    home.ok(&["trust"]);
    let ids = home.ok(&[
        "run",
        "--agent",
        "pi, other",
        "--name",
        "vat",
        "run: seq ${LINES_TO_ADD:-1} > new",
    ]);
    let ids: Vec<_> = ids.lines().collect();
    ids.iter().for_each(|job| assert_eq!(home.wait(job), "done"));
    let [first, second] = [ids[0], ids[1]].map(|job| home.row(job));
    assert_eq!([&first["name"], &second["name"]], ["vat-pi", "vat-other"]);
    assert!(first["batch"].is_string() && first["batch"] == second["batch"]);
    assert_ne!(first["worktree"]["path"], second["worktree"]["path"]);

    let view = home.view();
    for parts in
        [["✓ pi ", "+1 -0", "passed"], ["✓ other", "+3 -0", "failed"], ["size", "time", "tokens"]]
    {
        view.shows("no table", |screen| {
            screen
                .lines()
                .filter_map(|line| line.split('│').nth(1))
                .any(|line| parts.iter().all(|part| line.contains(part)))
        });
    }
    if view.screen().contains("▸ ✓ other") {
        view.press("\x1ba");
    }
    view.sees("▸ ✓ pi")
        .press("\x1bp")
        .sees("again to keep vat-pi and discard vat-other")
        .press("\x1bp");
    view.sees("removed vat-other").loses("size");
    assert_eq!(home.rows().len(), 1);
    assert_eq!(
        home.sh("git show $(git for-each-ref --format='%(refname)' 'refs/roost/*/*/files'):new"),
        "1\n2\n3"
    );
}

#[test]
fn no_job_of_a_batch_starts_unless_all_can() {
    let home = two_agents();
    for (args, cause) in [
        (&["--agent", "pi,gone"][..], "no-such-agent"),
        (&["--agent", "pi,othr"], "did you mean `other`?"),
        (&["--agent", "pi,"], "an empty name"),
        (&["--agent", "pi,pi,pi,pi,pi,pi,pi,pi,pi"], "at most 8"),
        (&["--agent", "pi,other", "--model", "big"], "one agent"),
        (&["--agent", "pi,other", "--no-worktree"], "a worktree of its own"),
    ] {
        home.refuses(&[&["run"], args, &["hello"]].concat(), cause);
    }
    assert!(home.rows().is_empty() && left_in_git(&home).is_empty());
    home.ok(&["run", "--agent", "pi,pi", "--model", "big", "say: twice"]);
    let mut names: Vec<_> =
        home.rows().iter().map(|row| row["name"].as_str().unwrap().to_owned()).collect();
    names.sort();
    assert_eq!(names, ["say-twice-pi", "say-twice-pi-2"]);
}
