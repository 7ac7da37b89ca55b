//! The first screen of a review of 1,000 files, in a repository of 5,000, beside delta.

use crate::measure::{Probe, alternate, breathe, heading, row};
use crate::support::Home;

/// The program of git-delta. Without it, roost is timed beside git's own output.
const DELTA: &str = "ROOST_TEST_DELTA";

const FILES: usize = 5000;
const ROUNDS: usize = 15;

/// It is in the first changed line of each file.
const MARK: &str = "changed";

pub fn run() {
    let home = Home::bare();
    home.write(".gitconfig", "[user]\nname = test\nemail = test@example.com\n");
    for file in 0..FILES {
        let lines: String =
            (0..40).map(|line| format!("let line_{line} = file({file});\n")).collect();
        home.write(&format!("shop/d{}/f{file}.rs", file % 100), &lines);
    }
    home.sh("git init -q -b main; git add .; git commit -qm one; git gc -q");
    // Git trusts a file's time only once its index is from a later second.
    let edit = format!(
        "sleep 2; git status -s; git ls-files | awk 'NR % 5 == 0' | xargs perl -pi -e 's/line_20/{MARK}/'"
    );
    home.wait(&home.ok(&["exec", "--worktree", "--name", "job", "--", "sh", "-ec", &edit]));
    let path = home.ok(&["path", "job"]);
    let pager = format!(
        "core.pager={}",
        std::env::var(DELTA).map_or("cat".into(), |delta| delta + " --paging=never --dark")
    );

    heading("A review of 1,000 files", &["roost", "git diff through delta", "Ratio", "Target"]);
    let measure = |what: &str, target: &str, ours: &dyn Fn(&mut Probe) -> f64| {
        let samples = alternate(ROUNDS, |side| {
            breathe(300);
            if side == 1 {
                return Probe::open(&home, "git", &["-C", &path, "-c", &pager, "diff", "main"])
                    .sees(MARK);
            }
            let mut view = Probe::open(&home, &home.program, &[]);
            view.sees("+1000");
            ours(view.idle(300))
        });
        row(what, "ms", &samples, target);
    };
    measure("From a key in the list to the first screen", "0.5×", &|view| {
        view.press("\x1bv").sees(MARK)
    });
    measure("The same from a peek", "0.5×", &|view| {
        view.press(" ").idle(300).press("\x1bv").sees(MARK)
    });
    measure("From the list, until every file is there", "", &|view| {
        view.press("\x1bv").sees("1000 files")
    });
}
