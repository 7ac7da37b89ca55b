//! What scripts rely on.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Home, kill, succeed, text};

#[test]
fn the_worked_example_fans_work_out_and_collects_it() {
    let home = Home::new();
    let mut example = home.command(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/fan-out.sh"));
    let printed = text(&succeed(example.args(["say: One", "ask: Which", "fail:"])).stdout);
    let mut lines: Vec<_> = printed.lines().collect();
    lines.sort_unstable();
    assert_eq!(
        lines,
        ["done Heard: Use your own judgement.", "done One", "failed 400: scripted failure"]
    );
}

#[test]
fn wait_has_no_race_with_a_reply_and_its_status_tells_failure_from_timeout() {
    let home = Home::new();
    let (job, slow) = (home.finished("hello"), home.exec("sleep 90"));
    for n in 0..20 {
        home.say(&job, &format!("say: {n}"));
        assert_eq!(home.row(&job)["answer"], *n.to_string());
    }
    assert_eq!(home.ok(&["wait", "--any", &slow, &job]), format!("{job} done"));
    assert_eq!(home.output(&["wait", &slow, &job, "--timeout", "0.05"]).status.code(), Some(124));
    home.ok(&["reply", &job, "fail:"]);
    home.ok(&["stop", &slow]);
    let both = home.output(&["wait", &slow, &job]);
    assert_eq!(
        (both.status.code(), text(&both.stdout)),
        (Some(1), format!("{slow} stopped\n{job} failed"))
    );
}

#[test]
fn events_are_followed_once_each_through_a_crash_of_the_supervisor() {
    let home = Home::new();
    let job = home.finished("hello");
    let mut follower =
        home.roost(&["events", "--follow", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut seen: Vec<_> = lines.by_ref().take(4).collect();
    kill(home.supervisor());
    home.say(&job, "ask: Which");
    seen.extend(lines.by_ref().take(3));
    assert_eq!(seen.join("\n"), home.ok(&["events", "--json"]));
    home.ok(&["daemon", "stop"]);
    assert!(follower.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_output_quietly() {
    let home = Home::bare();
    let job = home.exec("seq 100000");
    home.wait(&job);
    assert_eq!(
        home.sh(&format!("(roost logs {job}; echo $? >&3) 3>&2 2>../err | head -1; cat ../err")),
        "1"
    );
}

#[test]
fn a_job_can_run_roost_and_its_end_spares_the_supervisor_and_the_jobs_that_it_started() {
    let home = Home::bare();
    let parent = home.exec("until test -e go; do sleep 0.02; done; roost exec --name child -- sleep 90; touch done; sleep 90");
    home.working(&parent);
    kill(home.supervisor());
    home.write("shop/go", "");
    crate::support::until("the job has started a supervisor", || home.work.join("done").exists());
    let (supervisor, child) = (home.supervisor(), home.working("child")["pid"].clone());
    home.ok(&["stop", &parent]);
    assert_eq!((home.supervisor(), &home.row("child")["pid"]), (supervisor, &child));
}

#[test]
fn search_covers_every_job_with_parts_of_words_chinese_and_punctuation() {
    let home = Home::new();
    let pool =
        home.ok(&["run", "--name", "pool", "say: Raised MAX_CONNECTIONS to 100% in db::Pool"]);
    let cache = home.ok(&["run", "--name", "cache", "ask: 用缓存吗, Ölçü"]);
    home.say(&pool, "say: \"Quoted\" words");
    home.wait(&cache);
    home.say(&cache, "say: abcd  bcde\nİzmir ΟΔΟΣ");
    home.say(&cache, &format!("{} far-down", "filler ".repeat(6000)));
    home.say(&cache, "ask: More");
    home.ok(&["archive", &pool]);
    home.ok(&["stop", &pool]);
    for (filter, names) in [
        ("connect", "pool"),
        ("db::pool 100%", "pool"),
        ("%", "pool"),
        ("\"to 100\"", "pool"),
        ("\"100 to\"", ""),
        ("quoted\"", "pool"),
        ("缓存", "cache"),
        ("缓", "cache"),
        ("öl", "cache"),
        ("ölçü", "cache"),
        ("İZMIR οδος", "cache"),
        ("abcde", ""),
        ("\"abcd bcde İz", "cache"),
        ("FAR-down bcde", "cache"),
        ("shop", "cache pool"),
        ("shop s:needs", "cache"),
        ("s:archived", "pool"),
        ("a:pi s:stopped s:done", "pool"),
        ("a:codex", ""),
        ("NEAR( * OR", ""),
    ] {
        let found = home.json(&["list", "--json", filter]);
        let found: Vec<_> =
            found.as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()).collect();
        assert_eq!(found.join(" "), names, "{filter}");
    }
    assert!(home.ok(&["search", "max_conn"]).contains("[archived] Raised MAX_CONNECTIONS"));
    home.ok(&["rm", &pool, &cache]);
    assert_eq!(home.ok(&["search", "--json", "connect"]), "[]");
}

#[test]
fn shells_complete_commands_and_job_names() {
    let home = Home::bare();
    home.ok(&["exec", "--name", "nightly", "--", "true"]);
    let script =
        "source <(roost completions bash); COMP_WORDS=(roost $1 $2) COMP_CWORD=$# COMP_TYPE=9
        $(complete -p roost | sed 's/.*-F //; s/ .*//') roost \"${!#}\"; echo ${COMPREPLY[@]}";
    let complete = |words: &[&str]| {
        text(&succeed(home.command("bash").args(["-c", script, "bash"]).args(words)).stdout)
    };
    assert_eq!(
        (complete(&["att"]).as_str(), complete(&["attach", "ni"]).as_str()),
        ("attach", "nightly")
    );
}

#[test]
fn with_no_view_open_the_notify_command_gets_each_event_as_data() {
    let home = Home::new();
    home.configure(
        r#"notify_command = 'echo "$ROOST_EVENT $ROOST_EVENT_TEXT $(grep -c seq)" >> ~/notified'"#,
    );
    let job = home.finished("say: $(touch ~/ran); `x`");
    crate::support::until("it has run", || home.read("notified") == "done $(touch ~/ran); `x` 1");
    let view = home.view();
    home.say(&job, "ask: Seen in the view");
    view.sees("Seen in the view?");
    drop(view);
    home.say(&job, "fail:");
    crate::support::until("it has run again", || {
        home.read("notified").ends_with("`x` 1\nfailed 400: scripted failure 1")
    });
}

#[test]
fn an_exact_name_wins_and_a_prefix_that_could_be_a_word_destroys_nothing() {
    let home = Home::bare();
    let job = home.exec("sleep 900");
    for command in ["rm", "stop", "respawn", "interrupt"] {
        home.refuses(&[command, &job[..2]], "give its whole id");
    }
    assert_eq!(home.working(&job[..2])["id"], job);
    let named = home.ok(&["exec", "--name", &job[..2], "true"]);
    assert_eq!(home.row(&job[..2])["id"], named);
    home.ok(&["rm", &job[..2]]);
    assert_eq!(home.rows()[0]["id"], job);
}
