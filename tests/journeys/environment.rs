//! A job has its dispatcher's environment, and secrets stay in memory.

use std::os::unix::net::UnixListener;

use serde_json::Value;

use crate::support::window::ctrl;
use crate::support::{Home, kill, succeed, text, until};

fn last_start(home: &Home) -> Value {
    serde_json::from_str(&home.read("last-start.json")).unwrap()
}

fn with(home: &Home, variables: &[(&str, &str)], args: &[&str]) -> String {
    text(&succeed(home.roost(args).envs(variables.iter().copied())).stdout)
}

#[test]
fn a_job_and_its_wakes_have_the_dispatching_shell_and_never_the_supervisors() {
    let home = Home::new().reaping();
    with(&home, &[("FIRST_TOKEN", "from-shell-a"), ("COLOUR", "red")], &["list"]);
    let job = home.sh("mkdir sub; cd sub; umask 027; COLOUR=blue TMUX_PANE=%1 CLAUDECODE=1 CLAUDE_CODE_CHILD_SESSION=1 roost run --model big hello -- --flag");
    home.reaped(&job);
    home.ok(&["daemon", "stop"]);
    with(&home, &[("COLOUR", "green")], &["reply", &job, "run: umask > mask"]);
    home.wait(&job);
    let start = last_start(&home);
    assert_eq!(start["args"].as_array().unwrap()[..3], ["--flag", "--model", "big"]);
    assert_eq!(
        (&start["env"]["COLOUR"], home.read("shop/sub/mask").as_str()),
        (&"blue".into(), "0027")
    );
    for name in ["FIRST_TOKEN", "TMUX_PANE", "CLAUDECODE", "CLAUDE_CODE_CHILD_SESSION"] {
        assert!(start["env"][name].is_null(), "{name}");
    }
}

#[test]
fn secrets_reach_no_file_and_pass_from_a_live_host_to_a_new_supervisor() {
    let home = Home::new();
    let secrets =
        [("OPENAI_API_KEY", "hush-one"), ("DATABASE_URL", "postgres://app:hush-two@db/shop")];
    let job = with(&home, &secrets, &["run", "hello"]);
    home.wait(&job);
    kill(home.supervisor());
    home.ok(&["respawn", &job]);
    assert!(secrets.iter().all(|(name, value)| last_start(&home)["env"][name] == *value));
    assert_eq!(home.files_with("hush-"), "");
    let command_lines =
        home.processes().into_iter().flat_map(|found| roost::sys::process::arguments(found.pid));
    assert!(
        !(command_lines.collect::<String>() + &home.ok(&["show", &job, "--json"]))
            .contains("hush-")
    );
}

#[test]
fn after_a_reboot_secrets_come_from_the_client_and_another_account_needs_asking_twice() {
    let home = Home::new();
    let job = with(&home, &[("OPENAI_API_KEY", "mine"), ("NPM_TOKEN", "old")], &["run", "hello"]);
    home.wait(&job);
    home.ok(&["daemon", "stop"]);
    with(
        &home,
        &[("OPENAI_API_KEY", "mine"), ("NPM_TOKEN", "new")],
        &["reply", &job, "same account"],
    );
    assert_eq!(
        (home.wait(&job).as_str(), &last_start(&home)["env"]["NPM_TOKEN"]),
        ("done", &"new".into())
    );

    home.ok(&["daemon", "stop"]);
    let other = [("OPENAI_API_KEY", "theirs")];
    with(&home, &other, &["reply", &job, "other account"]);
    assert_eq!(home.wait(&job), "failed");
    assert!(home.row(&job)["summary"].as_str().unwrap().starts_with("OPENAI_API_KEY has changed"));
    with(&home, &other, &["respawn", &job]);
    assert_eq!(
        (home.wait(&job).as_str(), &last_start(&home)["env"]["OPENAI_API_KEY"]),
        ("done", &"theirs".into())
    );
}

#[test]
fn a_running_job_reaches_the_ssh_agent_of_a_later_login() {
    let home = Home::bare();
    let (first, second) = (home.root.join("agent1"), home.root.join("agent2"));
    let old = UnixListener::bind(&first).unwrap();
    let home = home.with("SSH_AUTH_SOCK", first.display());
    let job = home.exec("echo $SSH_AUTH_SOCK; sleep 90");
    let seen = std::path::PathBuf::from(home.logged(&job, "/"));
    assert_eq!(seen.canonicalize().unwrap(), first);
    drop(old);
    std::fs::remove_file(&first).unwrap();
    let _new = UnixListener::bind(&second).unwrap();
    let home = home.with("SSH_AUTH_SOCK", second.display());
    let window = home.window(&["attach", &job]);
    until("the variable leads to the new agent", || {
        seen.canonicalize().is_ok_and(|path| path == second)
    });
    window.press(&ctrl('z'));
}

#[test]
fn a_secret_that_was_missing_once_comes_back_and_a_command_asks_too() {
    let home = Home::bare();
    let mine = [("OPENAI_API_KEY", "mine"), ("NPM_TOKEN", "npm")];
    let job = with(&home, &mine, &["exec", "sh", "-c", "echo key=$OPENAI_API_KEY $NPM_TOKEN"]);
    home.wait(&job);
    for (variables, refusal, printed) in
        [(&[][..], "is not set", "key="), (&mine, "has changed", "key=mine npm")]
    {
        home.ok(&["daemon", "stop"]);
        let refused =
            home.roost(&["respawn", &job]).envs(variables.iter().copied()).output().unwrap();
        assert!(text(&refused.stderr).contains(&format!("OPENAI_API_KEY {refusal}")));
        with(&home, variables, &["respawn", &job]);
        assert_eq!(
            (home.wait(&job).as_str(), &home.row(&job)["summary"]),
            ("done", &printed.into())
        );
    }
}
