//! The way from a task to the target, in the view.

use crate::projects::{GATE, project};
use crate::support::window::{ENTER, LEFT, ctrl};
use crate::support::{Home, until};
use crate::worktrees::{in_worktree, left_in_git, repository};

fn alt(letter: char) -> String {
    format!("\x1b{letter}")
}

fn subjects(home: &Home) -> String {
    home.sh("git log --format=%s")
}

#[test]
fn a_job_is_trusted_set_up_checked_mended_landed_and_removed_from_the_view() {
    let home = repository();
    let commands = format!("setup = 'echo fetching; {GATE}; cat ~/registry'\ncheck = 'cat wanted'");
    home.write("shop/.roost.toml", &commands);
    let job = home.ok(&["run", "--worktree", "--name", "vat", "run: echo vat > work"]);
    let view = home.view();
    view.sees("Needs input").press(" ").sees("cat wanted").sees("sandbox").enter("y");
    view.sees("setting up · fetching").press(ENTER).sees("the set-up is running");
    home.write("go", "");
    view.sees("the set-up has not passed").sees("registry: No such");
    home.write("registry", "");
    view.press(&alt('w')).sees("To review").sees("the check failed").sees("cat: wanted: No such");

    home.write("on-message", "touch wanted");
    view.press(&alt('y')).sees("the check passed");
    assert!(home.heard(&job)[1].contains("cat: wanted: No such"));
    view.press(LEFT).press(&alt('l')).sees("Land vat on main in ~/shop").sees("2 files");
    view.press(&ctrl('u')).enter("Add VAT").sees("vat landed on main");
    assert_eq!(subjects(&home), "Add VAT\none");
    view.press(&ctrl('c')).sees_row(&["vat", "landed"]).loses("To review").press(&alt('z'));
    view.sees("removed vat").press(&ctrl('c'));
    until("it is gone", || home.rows().is_empty() && left_in_git(&home).is_empty());
}

#[test]
fn rows_follow_the_target_and_only_the_files_that_were_shown_land() {
    let home = project("check = 'true'");
    let (_, path) = in_worktree(&home, "echo own > src/lib; git commit -qam own; touch more");
    let view = home.view();
    view.sees("1 to review").sees_row(&["job", "+1 -2 · check ✓"]);
    home.sh("echo theirs > src/lib; git commit -qam theirs");
    view.sees_row(&["job", "conflicts"]);
    home.sh("git reset -q --hard HEAD^");
    view.loses("conflicts").press(&alt('l')).sees("With its 1 commit, and one more");
    home.sh(&format!("touch {path}/unseen"));
    view.press(ENTER).sees("did not land: its files have changed");
    view.press(&alt('l')).sees("unseen").press("\t").sees("in place of 1 commit").press(ENTER);
    view.sees("job landed on main");
    assert_eq!(subjects(&home), "own\none");
}
