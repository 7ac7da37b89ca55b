//! Claude Code's own background chats, with every call to `claude` on record.

use serde_json::Value;

use crate::support::real::Real;
use crate::support::window::{DOWN, ENTER, ctrl};
use crate::support::{Home, kill, pid, until};

struct Chat {
    real: Real,
    /// The real `claude`, whose calls are not recorded.
    claude: String,
    id: String,
}

impl Chat {
    /// A chat that has asked a question. If the file `race` exists, a wake finds it running.
    fn start() -> Self {
        let real = Real::new("claude");
        let (home, root) = (&real.home, real.home.root.display());
        let claude = home.sh("command -v claude");
        home.script(
            "bin/claude",
            &format!(
                "#!/bin/sh\necho \"$*\" >> {root}/calls\n\
             if [ \"$1\" = --bg ] && [ -e {root}/race ]; then\n\
               {claude} \"$@\" > /dev/null\n\
               until {claude} agents --json | grep -q '\"pid\"'; do sleep 0.1; done\n\
               echo \"warning: $(cat {root}/race) is running\"\n\
             fi\nexec {claude} \"$@\"\n"
            ),
        );
        let printed = home.sh(&format!("{claude} --bg 'ask: Redis or not'"));
        let id = roost::terminal::plain(&printed).split_whitespace().nth(2).unwrap().to_owned();
        let chat = Self { real, claude, id };
        until("the chat asks", || chat.listed()[0]["state"] == "blocked");
        chat
    }

    fn home(&self) -> &Home {
        &self.real.home
    }

    fn owner(&self, args: &str) -> String {
        self.home().sh(&format!("{} {args}", self.claude))
    }

    fn listed(&self) -> Vec<Value> {
        serde_json::from_str(&self.owner("agents --json --all")).unwrap()
    }

    fn follow(&self) -> String {
        let job = self.home().ok(&["follow", &self.id]);
        self.home().when(&job, |row| row["question"] == "Redis or not?");
        job
    }

    /// The calls that end or remove a chat.
    fn endings(&self) -> Vec<String> {
        let calls = self.home().read("calls");
        calls
            .lines()
            .filter(|call| {
                !["agents ", "attach ", "--bg --resume "].iter().any(|ok| call.starts_with(ok))
            })
            .map(String::from)
            .collect()
    }
}

impl Drop for Chat {
    fn drop(&mut self) {
        let _ = self.home().output(&["daemon", "stop"]);
        let _ = self.home().command(&self.claude).args(["daemon", "stop", "--any"]).output();
        self.home().end_claude_hosts();
    }
}

#[test]
#[ignore = "needs the real agents"]
fn a_reply_brings_back_the_same_chat_after_its_grace_period() {
    let chat = Chat::start();
    let (job, home) = (chat.follow(), chat.home());
    chat.owner(&format!("stop {}", chat.id));
    assert_eq!(home.reaped(&job)["state"], "needs_input");
    assert!(home.remark(&["reply", &job, "say: Redis"]).contains("its own daemon"));
    assert_eq!(home.ok(&["wait", &job, "--timeout", "120"]), "done");
    assert_eq!(chat.real.model.conversation(), ["ask: Redis or not", "say: Redis"]);
    assert_eq!(
        chat.listed().iter().map(|listed| listed["id"].as_str().unwrap()).collect::<Vec<_>>(),
        [&chat.id]
    );
    assert_eq!(home.json(&["search", "--json", "redis"])[0]["id"], *job);
}

#[test]
#[ignore = "needs the real agents"]
fn a_copy_made_by_a_race_is_removed_and_the_chat_is_untouched() {
    let chat = Chat::start();
    let (job, home) = (chat.follow(), chat.home());
    chat.owner(&format!("stop {}", chat.id));
    home.write("race", &chat.id);
    home.refuses(&["respawn", &job], "made a copy");
    let (listed, endings) = (chat.listed(), chat.endings());
    assert!(
        listed.len() == 1 && listed[0]["id"] == *chat.id && listed[0]["pid"].is_number(),
        "{listed:?}"
    );
    assert!(endings.len() == 2 && !endings.concat().contains(&chat.id), "{endings:?}");
    assert_eq!(home.say(&job, "say: Redis"), "done");
}

#[test]
#[ignore = "needs the real agents"]
fn nothing_that_roost_does_stops_or_removes_a_followed_chat() {
    let chat = Chat::start();
    let (home, worker) = (chat.home(), chat.listed()[0]["pid"].clone());
    let view = home.view();
    view.press(&ctrl('b')).sees(&chat.id).press(DOWN).press(ENTER).sees_row(&[
        "?",
        "Redis",
        "[followed]",
    ]);
    view.press(ENTER)
        .loses("Describe a task")
        .loses("Session is starting")
        .sees("Redis or not?")
        .press(&ctrl('z'));
    view.sees("Describe a task").press(" ").enter("say: Redis").sees_row(&["✓"]);
    drop(view);
    let job = home.rows()[0]["id"].as_str().unwrap().to_owned();
    home.refuses(&["follow", &chat.id], "already");

    // Idle retirement of roost's own way in, a crash of it, a stop, a shutdown and a removal.
    home.when(&job, |row| row["host_pid"].is_null());
    assert_eq!(home.say(&job, "say: two"), "done");
    kill(pid(&home.row(&job)["host_pid"]));
    assert_eq!(home.say(&job, "say: three"), "done");
    assert!(home.remark(&["stop", &job]).contains("the chat itself was left alone"));
    assert_eq!(home.say(&job, "say: four"), "done");
    home.ok(&["daemon", "stop"]);
    assert!(home.remark(&["rm", &job]).contains("the chat itself was left alone"));
    assert_eq!((chat.endings(), &chat.listed()[0]["pid"]), (vec![], &worker));
    assert_eq!(
        chat.real.model.conversation()[1..],
        ["say: Redis", "say: two", "say: three", "say: four"]
    );
}

#[test]
#[ignore = "needs the real agents"]
fn what_is_owed_to_a_chat_that_its_owner_removes_is_cancelled() {
    let chat = Chat::start();
    let home = chat.home();
    let job = home.ok(&["follow", "--all"]);
    chat.owner(&format!("stop {}", chat.id));
    home.ok(&["reply", &job, "say: too late"]);
    chat.owner(&format!("rm {}", chat.id));
    assert_eq!(home.wait(&job), "stopped");
    let row = home.row(&job);
    assert!(row["summary"].as_str().unwrap().starts_with("its owner removed the chat"), "{row}");
    assert_eq!(row["replies"][0]["status"], "cancelled");
}
