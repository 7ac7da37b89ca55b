//! Every command and view action at three sizes, and with large inputs.

use std::fs::File;
use std::io::{BufWriter, Write};

use fastrand::Rng;
use jiff::Timestamp;
use roost::job::{
    ConversationMessage, EventKind, Job, JobId, JobState, Rest, Role, RowState, SealedEnv, Spec,
};
use roost::lifecycle::Write as Stored;
use roost::store::{Commit, DatabaseFile};
use serde_json::json;

use crate::measure::{self, Probe, alternate, breathe, figure, heading, timed};
use crate::support::window::{DOWN, LEFT, PAGE_UP};
use crate::support::{Home, ROOST, text};

/// Finished and live jobs.
const SIZES: [(u32, usize); 3] = [(10, 2), (1000, 20), (10_000, 200)];
const ROUNDS: usize = 11;

/// Words as in a real text: a few are common, and most are rare.
fn prose(rng: &mut Rng, words: usize) -> String {
    let word = |rng: &mut Rng| {
        let mut letters = Rng::with_seed(20_000_f64.powf(rng.f64()) as u64);
        (0..letters.usize(2..10)).map(|_| letters.lowercase()).collect::<String>()
    };
    (0..words).map(|_| word(rng)).collect::<Vec<_>>().join(" ")
}

/// A home whose finished jobs each have a prompt and 2 KB of answers.
fn populated((finished, live): (u32, usize)) -> Home {
    let (home, mut rng) = (Home::new(), Rng::with_seed(1));
    home.ok(&["daemon", "stop"]);
    let store = DatabaseFile::open(&home.root.join("state/roost.db")).unwrap().0.store;
    let (env, _) = SealedEnv::seal(&home.env, 0);
    for n in 0..finished {
        let spec = json!({"kind": "pi", "agent": "pi", "argv": ["pi"], "cwd": format!("/src/project{}", n % 5), "umask": 0, "dispatch_flags": 0, "seed": n});
        let spec: Spec = serde_json::from_value(spec).unwrap();
        let at = Timestamp::now() - std::time::Duration::from_secs(60 * u64::from(n));
        let mut job = Job::new(JobId(rng.u32(..)), format!("task-{n}"), spec, at);
        job.shown_state = RowState::Done;
        job.state = JobState::Reaped(Rest::Done);
        job.conversation.answer_start = Some(prose(&mut rng, 40));
        let needle = if n == 7 { " haystack-needle" } else { "" };
        let said = [
            (Role::User, prose(&mut rng, 30)),
            (Role::Agent, prose(&mut rng, 150) + " the end"),
            (Role::Agent, prose(&mut rng, 150) + needle),
        ];
        let mut writes =
            said.map(|(role, text)| Stored::Message(ConversationMessage { role, text })).to_vec();
        writes.extend(
            [EventKind::Dispatched, EventKind::Done]
                .map(|kind| Stored::Event(kind, prose(&mut rng, 10), None)),
        );
        store
            .commit(&Commit {
                job: &job,
                writes: writes.iter().collect(),
                request: None,
                env: Some(&env),
                at,
            })
            .unwrap();
    }
    drop(store);
    (1..live).for_each(|n| {
        drop(home.ok(&[
            "exec",
            "--name",
            &format!("live-{n}"),
            "--",
            "sh",
            "-c",
            "echo ready; exec sleep 9999",
        ]))
    });
    home.wait(&home.ok(&["run", "--name", "agent", "ask: Ready"]));
    home
}

fn line<const N: usize>(what: &str, sample: impl FnMut(usize) -> f64) {
    let samples: [_; N] = alternate(ROUNDS, sample);
    println!("| {what} | {} |", samples.map(|samples| figure(&samples, "ms")).join(" | "));
}

fn memory(what: &str, pids: [u32; 3]) {
    let sizes = pids.map(|pid| figure(&[measure::pss_megabytes(&[pid])], "MB"));
    println!("| {what} | {} |", sizes.join(" | "));
}

fn commands(homes: &[Home; 3]) {
    let calls: [&[&str]; 12] = [
        &["list"],
        &["list", "--json"],
        &["list", "s:needs"],
        &["search", "haystack"],
        &["show", "task-7"],
        &["reply", "agent", "ask: Next"],
        &["wait", "agent"],
        &["logs", "live-1"],
        &["rename", "task-3", "task-3"],
        &["events", "task-7"],
        &["events"],
        &["daemon", "status"],
    ];
    for args in calls {
        line::<3>(&format!("`{}`", args.join(" ")), |size| {
            measure::command(&mut homes[size].roost(args))
        });
    }
    let mut names = [0; 3];
    for verb in ["exec", "pin", "unpin", "archive", "unarchive", "stop", "respawn", "rm"] {
        names.fill(0);
        line::<3>(&format!("`{verb}`"), |size| {
            names[size] += 1;
            let name = format!("extra-{}", names[size]);
            breathe(20);
            let args: &[&str] = if verb == "exec" {
                &["exec", "--name", &name, "sleep", "9999"]
            } else {
                &[verb, &name]
            };
            measure::command(&mut homes[size].roost(args))
        });
    }
    line::<3>("`run`", |size| {
        let took = measure::command(&mut homes[size].roost(&["run", "--name", "extra", "hello"]));
        homes[size].wait("extra");
        homes[size].ok(&["rm", "extra"]);
        took
    });
    for (message, args) in
        [("dialog: Go on", &["answer", "agent", "yes"][..]), ("slow: 90", &["interrupt", "agent"])]
    {
        line::<3>(&format!("`{}`", args[0]), |size| {
            homes[size].ok(&["reply", "agent", message]);
            breathe(200);
            let took = measure::command(&mut homes[size].roost(args));
            homes[size].say("agent", "ask: Next");
            took
        });
    }
    line::<3>("`attach`", |size| {
        Probe::open(&homes[size], ROOST, &["attach", "live-1"]).sees("ready")
    });
    line::<3>("Completing a job's name", |size| {
        let mut command = homes[size].roost(&["--", "roost", "show", "age"]);
        measure::command(command.env("ROOST_COMPLETE", "fish"))
    });
    line::<3>("First command after the supervisor's restart", |size| {
        homes[size].ok(&["daemon", "stop", "--keep-workers"]);
        measure::command(&mut homes[size].roost(&["show", "agent"]))
    });
    memory("The supervisor's PSS", homes.each_ref().map(Home::supervisor));
}

fn view_actions(homes: &[Home; 3]) {
    line::<3>("View: first frame", |size| {
        Probe::open(&homes[size], ROOST, &[]).sees("Needs input")
    });
    let mut views = homes.each_ref().map(|home| Probe::open(home, ROOST, &[]));
    views.iter_mut().for_each(|view| _ = view.idle(1000));
    memory("The view's PSS", views.each_ref().map(Probe::pid));
    // What to press first, what to time, what that shows, and what takes it back.
    let actions = [
        ("typing `@`", "", "@", "❯ @", "\x7f"),
        ("move down", "", DOWN, "\n❯ ⠿", "\x1b[A"),
        ("peek", "", " ", "› Reply to agent", "\x1b[27u"),
        ("group by directory", "", "\x13", "\n ~/shop", "\x13"),
        ("only this project", "", "\x0c", "only shop", "\x0c"),
        ("fold a group", "", LEFT, "▸", "\x1b[C"),
        ("pin", "", "\x14", "\n Pinned", "\x14"),
        ("rename", "\x12x", "\r", "? agentx", "\x12\x7f\r"),
        ("help", "", "?", "Peek and reply", "\x1b[27u"),
        ("offer directories", "\x0f\x1b[B", DOWN, "/src/project0", "\x1b[27u"),
        ("dispatch", "!sleep 99", "\r", "⠿ sleep 99", "\x18\x18"),
        ("stop and remove", "!sleep 98\r", "\x18\x18", "removed sleep 98", ""),
        ("find a rare word", "\x06", "haystack", "haystack-needle", "\x1b[27u"),
        ("find a word in every job", "\x06", "\"the end\"", "the end ", "\x1b[27u"),
        ("find two letters", "\x06", "-n", "k-needle", "\x1b[27u"),
        ("open a live job", "", "\r", "Stand-in agent\n", "\x1a"),
        ("detach", "\r", "\x1a", "Needs input", ""),
    ];
    for (what, before, keys, shown, after) in actions {
        line::<3>(&format!("View: {what}"), |size| {
            let view = &mut views[size];
            let spinners = |screen: &str| screen.replace(|c| ('⠀'..='⣿').contains(&c), "⠿");
            let done = |screen: &str| match after {
                "\x1a" => screen.starts_with(shown),
                _ => spinners(screen).contains(shown),
            };
            view.press(before).idle(40).until(|screen| !done(screen));
            let took = view.press(keys).until(done);
            view.idle(20).press(after).idle(60).press(&"\x1b[5~".repeat(12)).idle(20);
            took
        });
    }
    line::<3>("View: a reply, to its answer on the row", |size| {
        let word = format!("word{}", fastrand::u32(..));
        let view = views[size].press(" ").idle(40).press(&format!("ask: {word}")).idle(20);
        let took = view.press("\r").sees(&format!("{word}?"));
        view.press("\x1b[27u").idle(40);
        took
    });
}

fn large_inputs() {
    heading("Large inputs", &["A tenth", "Whole"]);
    let (home, mut rng) = (Home::new(), Rng::with_seed(2));
    let record = json!({"type": "message", "message": {"role": "assistant", "content": prose(&mut rng, 1500), "stopReason": "stop"}}).to_string() + "\n";
    let jobs = [10, 100].map(|megabytes| {
        let path = home.write(&format!(".pi/agent/sessions/0_big{megabytes}.jsonl"), "");
        let mut file = BufWriter::new(File::create(path).unwrap());
        (0..(megabytes << 20) / record.len())
            .for_each(|_| file.write_all(record.as_bytes()).unwrap());
        drop(file);
        let job = home.ok(&["run", "--resume", &format!("big{megabytes}")]);
        home.wait(&job);
        job
    });
    line::<2>("100 MB transcript: wake", |size| {
        home.ok(&["stop", &jobs[size]]);
        measure::command(&mut home.roost(&["respawn", &jobs[size]]))
    });
    line::<2>("100 MB transcript: `reply`, then `wait`", |size| {
        timed(|| drop(home.say(&jobs[size], "hello")))
    });

    let texts = [100_000, 1_000_000].map(|bytes| prose(&mut rng, bytes / 4)[..bytes].to_owned());
    let mut delivered = [Vec::new(), Vec::new()];
    line::<2>("1 MB reply: stored", |size| {
        let took = timed(|| {
            assert!(
                home.with_stdin(&["reply", &jobs[size], "-"], texts[size].as_bytes())
                    .status
                    .success()
            )
        });
        delivered[size].push(took + timed(|| drop(home.wait(&jobs[size]))));
        took
    });
    println!(
        "| 1 MB reply: answered | {} |",
        delivered.map(|samples| figure(&samples, "ms")).join(" | ")
    );
    line::<2>("1 MB reply: `show`", |size| {
        measure::command(&mut home.roost(&["show", &jobs[size]]))
    });

    long_conversations();

    home.sh("git init -q; git -c user.name=test -c user.email=test@example.com commit -qm start --allow-empty");
    let trees = [100, 1000].map(|files| {
        let job = home.ok(&[
            "exec",
            "--worktree",
            "--name",
            &format!("tree{files}"),
            "sh",
            "-c",
            &format!("for n in $(seq {files}); do seq 100 > f$n; done"),
        ]);
        home.wait(&job);
        assert_eq!(text(&home.output(&["diff", &job]).stdout).matches("\n+100").count(), files);
        job
    });
    line::<2>("Diff of 100,000 lines in 1,000 files: `diff`", |size| {
        measure::command(&mut home.roost(&["diff", &trees[size]]))
    });
}

/// The pane, once it has been scrolled to the first of all turns.
fn long_conversations() {
    let mut rng = Rng::with_seed(3);
    let homes = [1000, 10_000].map(|turns| {
        let home = Home::new();
        let job = home.finished("say: The last word");
        home.ok(&["daemon", "stop"]);
        let store = DatabaseFile::open(&home.root.join("state/roost.db")).unwrap().0.store;
        let job =
            store.jobs().unwrap().into_iter().find(|stored| stored.id.to_string() == job).unwrap();
        let messages = (1..=turns).flat_map(|turn| {
            let answer = format!("{}\n\n```rust\nlet turn = {turn};\n```", prose(&mut rng, 60));
            [
                (Role::User, prose(&mut rng, 10)),
                (Role::Tool, "Run cargo test".into()),
                (Role::Agent, answer),
            ]
        });
        let writes: Vec<_> = messages
            .map(|(role, text)| Stored::Message(ConversationMessage { role, text }))
            .collect();
        let commit = Commit {
            job: &job,
            writes: writes.iter().collect(),
            request: None,
            env: None,
            at: Timestamp::now(),
        };
        store.commit(&commit).unwrap();
        home
    });
    line::<2>("10,000 turns: the view's first frame with the pane", |size| {
        Probe::open(&homes[size], ROOST, &[]).sees("let turn = 1000")
    });
    let mut views = homes.each_ref().map(|home| Probe::open(home, ROOST, &[]));
    for view in &mut views {
        view.idle(500).press(" ").idle(100);
        while !view.screen().contains("› say: The last word") {
            view.press(&PAGE_UP.repeat(10)).idle(5);
        }
        view.idle(3000);
    }
    line::<2>("10,000 turns, all loaded: a page key", |size| {
        let took =
            views[size].press("\x1b[6~").until(|screen| !screen.contains("› say: The last word"));
        views[size].idle(20).press(PAGE_UP).idle(20);
        took
    });
}

pub fn run() {
    let homes = SIZES.map(populated);
    heading("At scale", &["10 jobs", "1,000 and 20 live", "10,000 and 200 live"]);
    commands(&homes);
    view_actions(&homes);
    drop(homes);
    large_inputs();
}
