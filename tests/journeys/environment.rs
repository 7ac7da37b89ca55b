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
    with(&home, &[("FIRST_TOKEN", "from-shell-a"), ("APP_ENV", "red")], &["list"]);
    let job = home.sh("mkdir sub; cd sub; umask 027; APP_ENV=blue TMUX_PANE=%1 CLAUDECODE=1 CLAUDE_CODE_CHILD_SESSION=1 roost run --model big hello -- --flag");
    home.reaped(&job);
    home.ok(&["daemon", "stop"]);
    with(&home, &[("APP_ENV", "green")], &["reply", &job, "run: umask > mask"]);
    home.wait(&job);
    let start = last_start(&home);
    assert_eq!(start["args"].as_array().unwrap()[..3], ["--flag", "--model", "big"]);
    assert_eq!(
        (&start["env"]["APP_ENV"], home.read("shop/sub/mask").as_str()),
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
        &[("OPENAI_API_KEY", "mine"), ("NPM_TOKEN", "old")],
        &["reply", &job, "same account"],
    );
    assert_eq!(
        (home.wait(&job).as_str(), &last_start(&home)["env"]["NPM_TOKEN"]),
        ("done", &"old".into())
    );

    home.ok(&["daemon", "stop"]);
    let other = [("OPENAI_API_KEY", "theirs"), ("NPM_TOKEN", "old")];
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

#[test]
fn no_value_reaches_the_disk_unless_it_is_known_to_be_harmless() {
    let home = Home::new();
    home.configure("[agents.pi]\nargs = ['--set', 'hush-0']");
    let secrets = [
        ("OPENAI_API_KEY2", "hush-1"),
        ("TF_VAR_prodAccess", "hush-2"),
        ("CONN", "Server=db;Password=hush-3"),
        ("REPO", "https://hush-4@example.com/x"),
        ("GIT_CONFIG_VALUE_0", "Authorization: Bearer hush-5"),
    ];
    let flags = ["--api-key", "hush-6", "--header=hush-7"];
    let job = with(&home, &secrets, &[&["run", "hello", "--"], &flags[..]].concat());
    home.wait(&job);
    kill(home.supervisor());
    home.ok(&["respawn", &job]);
    assert!((0..8).all(|n| home.read("last-start.json").contains(&format!("hush-{n}"))));
    home.ok(&["daemon", "stop"]);
    assert!(
        home.files_with("hush-").ends_with("config.toml")
            && home.files_with("hush-").lines().count() == 1
    );

    // The key comes back from the variable that it was typed from, and the other has no source.
    let shell = [&secrets[..], &[("MY_KEY", "hush-6")]].concat();
    let refused = home.roost(&["respawn", &job]).envs(shell.clone()).output().unwrap();
    assert!(text(&refused.stderr).contains(": the value of --header is no longer known since"));
    with(&home, &shell, &["respawn", &job]);
    assert_eq!(
        last_start(&home)["args"].as_array().unwrap()[..4],
        ["--set", "hush-0", "--api-key", "hush-6"]
    );
    assert!(!home.read("last-start.json").contains("--header"));
}

#[test]
fn a_go_ahead_is_for_the_value_that_was_named_and_no_other() {
    let home = Home::bare();
    let url = |host: &str| format!("postgres://app:pw@{host}/shop");
    let job = with(
        &home,
        &[("DATABASE_URL", &url("staging"))],
        &["exec", "sh", "-c", "echo $DATABASE_URL >> used"],
    );
    home.wait(&job);
    home.ok(&["daemon", "stop"]);
    for (host, goes_ahead) in
        [("test", false), ("production", false), ("test", false), ("test", true)]
    {
        let output =
            home.roost(&["respawn", &job]).env("DATABASE_URL", url(host)).output().unwrap();
        assert_eq!(output.status.success(), goes_ahead, "{host}");
    }
    home.wait(&job);
    assert_eq!(home.read("shop/used"), [url("staging"), url("test")].join("\n"));
}

#[test]
fn one_jobs_environment_never_stands_in_for_anothers() {
    let home = Home::bare();
    let job = with(
        &home,
        &[("DEPLOY_KEY", "first")],
        &["exec", "sh", "-c", "echo key=$DEPLOY_KEY >> used"],
    );
    home.wait(&job);
    home.ok(&["daemon", "stop"]);
    let inside = [("ROOST_JOB", "00000000"), ("DEPLOY_KEY", "another job's")];
    let refused = home.roost(&["respawn", &job]).envs(inside).output().unwrap();
    assert!(text(&refused.stderr).contains("DEPLOY_KEY is not set"));
    with(&home, &inside, &["respawn", &job]);
    home.wait(&job);
    assert_eq!(home.read("shop/used"), "key=first\nkey=");
}

/// Variables of ordinary logins. `N` stands for what differs after a reboot.
const GNOME: &str = "DISPLAY=:N WAYLAND_DISPLAY=wayland-N XAUTHORITY=/run/user/1000/.mutter-Xwaylandauth.N \
    DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/1000/bus,guid=N XDG_SESSION_ID=N XDG_CURRENT_DESKTOP=ubuntu:GNOME \
    XDG_SESSION_TYPE=wayland XDG_MENU_PREFIX=gnome- SESSION_MANAGER=local/box:@/tmp/.ICE-unix/N GDMSESSION=ubuntu \
    GNOME_TERMINAL_SCREEN=/org/gnome/Terminal/screen/N GNOME_TERMINAL_SERVICE=:1.N SYSTEMD_EXEC_PID=N \
    INVOCATION_ID=N JOURNAL_STREAM=8:N SSH_AGENT_PID=N VTE_VERSION=7600 GTK_MODULES=gail:atk-bridge \
    QT_ACCESSIBILITY=1 XMODIFIERS=@im=ibus LS_COLORS=rs=0:di=01;34 GSM_SKIP_SSH_AGENT_WORKAROUND=true";
const MAC: &str = "TERM_PROGRAM=iTerm.app TERM_PROGRAM_VERSION=3.5.N ITERM_SESSION_ID=w0t0p0:N ITERM_PROFILE=Default \
    LC_TERMINAL=iTerm2 LC_TERMINAL_VERSION=3.5.N SECURITYSESSIONID=186aN LaunchInstanceID=N XPC_FLAGS=0x0 \
    XPC_SERVICE_NAME=0 __CF_USER_TEXT_ENCODING=0x1F5:0x0:0x0 __CFBundleIdentifier=com.googlecode.iterm2 \
    COMMAND_MODE=unix2003 HOMEBREW_PREFIX=/opt/homebrew STARSHIP_SESSION_KEY=N ATUIN_SESSION=N";
const SSH: &str = "SSH_CLIENT=192.0.2.7_N_22 SSH_CONNECTION=192.0.2.7_N_192.0.2.1_22 SSH_TTY=/dev/pts/N \
    SSH_AUTH_SOCK=/tmp/ssh-N/agent.N XDG_SESSION_ID=N XDG_SESSION_CLASS=user MOTD_SHOWN=pam TMUX=/tmp/tmux-1000/default,N,0";
const DIRENV: &str = "DIRENV_DIFF=eJzN DIRENV_WATCHES=eJxN DIRENV_DIR=-/src/shop DIRENV_FILE=/src/shop/.envrc \
    VIRTUAL_ENV=/usr RAILS_ENV=development PORT=3000 DATABASE_URL=postgres://localhost/shop_dev AWS_PROFILE=shop";

#[test]
fn no_ordinary_login_makes_a_wake_after_a_reboot_ask() {
    let home = Home::new();
    let run = |login: &str, boot: &str, args: &[&str]| {
        let pairs = login.split_whitespace().filter_map(|pair| pair.split_once('='));
        let pairs = pairs.map(|(name, value)| (name, value.replace('N', boot)));
        text(&succeed(home.roost(args).envs(pairs)).stdout)
    };
    let logins = [GNOME, MAC, SSH, DIRENV];
    let jobs = logins.map(|login| run(login, "4711", &["run", "hello"]));
    jobs.iter().for_each(|job| drop(home.wait(job)));
    for (round, login) in logins.into_iter().enumerate() {
        home.ok(&["daemon", "stop"]);
        for job in &jobs {
            run(login, &format!("90{round}"), &["reply", job, "again"]);
            assert_eq!(home.wait(job), "done", "{}", home.row(job)["summary"]);
        }
    }
    assert_eq!(last_start(&home)["env"]["DATABASE_URL"], "postgres://localhost/shop_dev");
}

#[test]
fn a_job_has_the_limits_of_its_own_shell_and_not_the_supervisors() {
    let home = Home::bare();
    home.sh("ulimit -St 300; ulimit -Sn 300; roost list");
    let report = "echo $(ps -o nice= -p $$ 2>/dev/null || nice) $(ulimit -St) $(ulimit -Sn)";
    for shell in ["", "ulimit -St 900; ulimit -Sn 90; nice -n 5"] {
        let job = home.sh(&format!("{shell} roost exec -- sh -c '{report}'"));
        home.wait(&job);
        assert_eq!(home.ok(&["logs", &job]), home.sh(&format!("{shell} sh -c '{report}'")));
    }
}
