//! Worktrees and landings in a repository of 5,000 files, beside git alone and worktrunk.

use crate::measure::{alternate, breathe, command, figure, heading, median};
use crate::support::Home;

/// The `wt` of worktrunk. Without it, its columns stay empty.
const WORKTRUNK: &str = "ROOST_TEST_WORKTRUNK";

const FILES: usize = 5000;
const WORKTREES: usize = 20;
const ROUNDS: usize = 11;

/// Git trusts a file's time only once its index is from a later second.
const INDEX_SETTLES_MS: u64 = 1100;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tool {
    Roost,
    Git,
    Worktrunk,
}

/// One tool, with a repository of its own.
struct Side {
    tool: Tool,
    home: Home,
    made: usize,
}

impl Side {
    fn new(tool: Tool) -> Option<Self> {
        let home = Home::bare();
        if tool == Tool::Worktrunk {
            std::os::unix::fs::symlink(std::env::var_os(WORKTRUNK)?, home.root.join("bin/wt"))
                .unwrap();
        }
        home.write(".gitconfig", "[user]\nname = test\nemail = test@example.com\n");
        for file in 0..FILES {
            let lines: String =
                (0..40).map(|line| format!("line {line} of file {file}\n")).collect();
            home.write(&format!("shop/d{}/f{file}", file % 100), &lines);
        }
        home.sh("git init -q -b main; git add .; git commit -qm one; git gc -q");
        Some(Self { tool, home, made: 0 })
    }

    fn time(&self, script: &str) -> f64 {
        breathe(300);
        command(self.home.command("sh").args(["-ec", script]))
    }

    fn path(&self, number: usize) -> String {
        match self.tool {
            Tool::Roost => self.home.ok(&["path", &format!("w{number}")]),
            Tool::Git | Tool::Worktrunk => format!("../shop.w{number}"),
        }
    }

    /// Times a new worktree, and then gives it one commit.
    fn add(&mut self) -> f64 {
        let number = self.made;
        self.made += 1;
        let took = self.time(&match self.tool {
            Tool::Roost => format!("roost exec --worktree --name w{number} true"),
            Tool::Git => format!("git worktree add -q -b w{number} ../shop.w{number}"),
            Tool::Worktrunk => format!("wt switch --create --no-cd w{number}"),
        });
        breathe(INDEX_SETTLES_MS);
        self.home.sh(&format!(
            "cd {}; echo own >> d{number}/f{number}; git commit -qam own",
            self.path(number)
        ));
        took
    }

    fn move_target(&self) {
        self.home.sh("echo more >> d99/f99; git commit -qam more");
    }

    fn list(&self) -> f64 {
        match self.tool {
            Tool::Roost => self.time("roost list --json"),
            Tool::Git => f64::NAN,
            Tool::Worktrunk => self.time("wt list --format=json"),
        }
    }

    fn land(&mut self) -> f64 {
        self.move_target();
        self.made -= 1;
        let (number, path) = (self.made, self.path(self.made));
        self.time(&match self.tool {
            Tool::Roost => format!("roost land w{number}"),
            Tool::Git => format!("git -C {path} rebase -q main; git merge -q --ff-only w{number}"),
            Tool::Worktrunk => format!("cd {path}; wt merge --no-remove --yes main"),
        })
    }
}

pub fn run() {
    let mut sides = [Tool::Roost, Tool::Git, Tool::Worktrunk].map(Side::new);
    heading("Worktrees and landings", &["roost", "git alone", "worktrunk", "Ratio", "Target"]);
    let mut measure = |what: &str, rounds, sample: fn(&mut Side) -> f64, target: &str| {
        let samples: [_; 3] =
            alternate(rounds, |side| sides[side].as_mut().map_or(f64::NAN, sample));
        let cell = |own: &Vec<f64>| if own[0].is_nan() { String::new() } else { figure(own, "ms") };
        let ratio =
            Some(median(&samples[0]) / median(&samples[2])).filter(|ratio| ratio.is_finite());
        let ratio = ratio.map(|ratio| format!("{ratio:.2}×")).unwrap_or_default();
        println!("| {what} | {} | {ratio} | {target} |", samples.each_ref().map(cell).join(" | "));
    };
    measure("A new worktree", WORKTREES, Side::add, "git's time");
    measure(
        "Every worktree's size, conflicts and landed state",
        ROUNDS,
        |side| side.list(),
        "0.1×",
    );
    let after_move = |side: &mut Side| {
        side.move_target();
        side.list()
    };
    measure("The same, first after the target has moved", ROUNDS, after_move, "");
    measure("Land one commit on a target that has moved", ROUNDS, Side::land, "0.5×");
}
