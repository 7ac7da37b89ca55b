//! A job wakes as the conversation that it was, as that was left.

use std::path::PathBuf;

use roost::sys::process;
use serde_json::json;

use crate::support::real::{MANUAL, READY, Real, guarded};
use crate::support::{eventually, succeed, until};

tests! {
    a_conversation_that_the_user_quit_goes_on_at_the_next_reply: pi claude codex;
    a_conversation_wakes_where_no_resume_report_fits: pi;
    a_prompt_among_the_flags_is_not_given_again: pi claude codex;
    a_wrapper_may_move_the_agents_own_directory: pi claude codex;
    an_agent_that_has_moved_is_found_on_the_newer_path: pi;
    the_agents_own_worktree_is_the_one_that_it_wakes_in: claude codex;
    a_transcript_is_followed_into_a_worktree: claude;
    a_directory_that_was_chosen_in_the_session_is_kept: claude codex;
    a_kill_before_the_first_message_is_written_loses_nothing: claude;
    a_transcript_that_the_agent_has_pruned_is_put_back: claude;
    a_model_that_was_chosen_in_the_session_is_kept: pi claude codex;
    permissions_are_kept_and_stay_narrowed_once_the_user_narrows_them: claude codex;
    a_scheduled_task_keeps_the_job_awake_until_it_is_deleted: claude;
    an_mcp_server_that_starts_a_process_in_mid_turn_is_no_background_work: pi claude codex;
}

const WOKEN: &str = "say: woken";

const ANY_COMMAND: &[&str] = &["--permission-mode", "manual", "--allowedTools", "Bash"];
const FULL_ACCESS: &[&str] = &["--sandbox", "danger-full-access", "-a", "never"];

fn free_flags(real: &Real) -> &'static [&'static str] {
    if real.agent == "claude" { ANY_COMMAND } else { FULL_ACCESS }
}

/// Where the agent runs a command. It must be allowed to.
fn directory_of(real: &Real, job: &str) -> PathBuf {
    real.home.write("directory", "");
    real.home.ok(&["reply", job, "run: touch work; pwd > ~/directory"]);
    real.has_answered(job, "Ran it.");
    real.home.read("directory").into()
}

fn claude_transcripts(real: &Real) -> Vec<PathBuf> {
    let within = |dir: PathBuf| dir.read_dir().into_iter().flatten().flatten().map(|e| e.path());
    let files = within(real.home.root.join(".claude/projects")).flat_map(within);
    files.filter(|file| file.extension().is_some_and(|ending| ending == "jsonl")).collect()
}

fn a_conversation_that_the_user_quit_goes_on_at_the_next_reply(real: Real) {
    let job = real.ready(&[]);
    real.command(&job, "/quit");
    real.home.when(&job, |row| row["pid"].is_null() && row["settled"] == true);
    real.echo(&job, "back");
    // This reply is already waiting when the agent quits.
    real.command(&job, "/quit");
    real.echo(&job, "back again");
    assert_eq!(real.model.conversation(), [READY, "say: back", "say: back again"]);
}

fn a_conversation_wakes_where_no_resume_report_fits(real: Real) {
    let real = real.reaping();
    let job = real.ready(&["--append-system-prompt", &"Be brief. ".repeat(900)]);
    real.sleep_and_wake(&job);
    real.sleep_and_wake(&job);
    assert_eq!(real.model.conversation(), [READY, WOKEN, WOKEN]);
}

fn a_prompt_among_the_flags_is_not_given_again(real: Real) {
    let real = real.reaping();
    let job = real.home.ok(&["run", "--", "--model", "other", READY]);
    real.has_answered(&job, "ready");
    real.sleep_and_wake(&job);
    assert_eq!(real.model.conversation(), [READY, WOKEN]);
    let models: Vec<_> = real.model.requests().into_iter().map(|request| request.model).collect();
    assert_eq!(models, ["other"; 2]);
}

fn a_wrapper_may_move_the_agents_own_directory(real: Real) {
    let real = real.reaping();
    let (variable, setup) = match real.agent {
        "pi" => ("PI_CODING_AGENT_DIR", "mv ~/.pi/agent ~/second"),
        "claude" => ("CLAUDE_CONFIG_DIR", "mkdir ~/second; mv ~/.claude.json ~/second"),
        _ => ("CODEX_HOME", "mv ~/.codex ~/second"),
    };
    real.home.sh(setup);
    let script = format!("#!/bin/sh\n{variable}=~/second {} \"$@\"\n", real.agent);
    let wrapper = real.home.script("wrapper", &script);
    real.home.configure(&format!(
        "default_agent = 'second'\n[agents.second]\nextends = '{}'\ncommand = '{wrapper}'",
        real.agent
    ));
    let job = real.ready(&[]);
    real.sleep_and_wake(&job);
    assert_eq!(real.model.conversation(), [READY, WOKEN]);
}

fn an_agent_that_has_moved_is_found_on_the_newer_path(real: Real) {
    let real = real.reaping();
    let installed = real.home.sh(&format!("dirname $(command -v {})", real.agent));
    let path_with = |dir: &str| {
        real.home.env["PATH"].replace(&installed, &real.home.root.join(dir).to_string_lossy())
    };
    real.home.sh(&format!("ln -s '{installed}' ~/v1"));
    succeed(real.home.roost(&["run", "--name", "moved", READY]).env("PATH", path_with("v1")));
    real.home.reaped("moved");
    real.home.sh("mv ~/v1 ~/v2");
    succeed(real.home.roost(&["reply", "moved", WOKEN]).env("PATH", path_with("v2")));
    real.has_answered("moved", "woken");
    assert_eq!(real.model.conversation(), [READY, WOKEN]);
}

fn the_agents_own_worktree_is_the_one_that_it_wakes_in(real: Real) {
    let real = real.reaping();
    real.make_repository();
    let job = real.ready(&[free_flags(&real), &["--worktree"]].concat());
    let worktree = directory_of(&real, &job);
    assert_ne!(worktree, real.home.work);
    real.sleep_and_wake(&job);
    assert_eq!(real.model.conversation()[0], READY);
    assert_eq!(directory_of(&real, &job), worktree);
    assert_eq!(real.home.sh("git worktree list").lines().count(), 2);
}

fn a_transcript_is_followed_into_a_worktree(real: Real) {
    let real = real.reaping();
    real.make_repository();
    let job = real.ready(&[ANY_COMMAND, &["EnterWorktree"]].concat());
    let before = claude_transcripts(&real);
    real.home.say(&job, &format!("tool: EnterWorktree {}", json!({"name": "aside"})));
    real.echo(&job, "moved");
    assert_ne!(claude_transcripts(&real), before);
    real.sleep_and_wake(&job);
    assert_eq!(real.model.conversation()[0], READY);
    assert!(directory_of(&real, &job).ends_with("worktrees/aside"));
}

fn a_directory_that_was_chosen_in_the_session_is_kept(real: Real) {
    let real = real.reaping();
    real.make_repository();
    let other = real.home.root.join("elsewhere");
    std::fs::create_dir(&other).unwrap();
    let job = real.ready(free_flags(&real));
    real.command(&job, &format!("/cd {}", other.display()));
    if real.agent == "claude" {
        assert_eq!(real.home.wait(&job), "needs_input");
        real.home.ok(&["answer", &job, "yes"]);
    }
    assert_eq!(directory_of(&real, &job), other);
    real.sleep_and_wake(&job);
    assert_eq!(real.model.conversation()[0], READY);
    assert_eq!(directory_of(&real, &job), other);
}

fn a_kill_before_the_first_message_is_written_loses_nothing(real: Real) {
    let job = real.home.ok(&["run", READY]);
    let row = real.home.when(&job, |row| row["pid"].is_number());
    // No pause between looks: the file is without its message for only a moment.
    until("the transcript appears", || (0..5000).any(|_| !claude_transcripts(&real).is_empty()));
    assert!(real.kill_worker(&row));
    real.echo(&job, "second");
    let heard = real.model.conversation();
    assert_eq!(heard.iter().filter(|text| *text == READY).count(), 1, "{heard:?}");

    // A cleared conversation has such a file until its first message.
    let old = real.home.row(&job)["session_id"].clone();
    real.command(&job, "/clear");
    assert!(real.kill_worker(&real.home.when(&job, |row| row["session_id"] != old)));
    real.echo(&job, "cleared");
    assert_eq!(real.model.conversation(), ["say: cleared"]);
}

fn a_transcript_that_the_agent_has_pruned_is_put_back(real: Real) {
    let real = real.reaping();
    let job = real.ready(&[]);
    real.home.reaped(&job);
    std::fs::remove_dir_all(real.home.root.join(".claude/projects")).unwrap();
    real.echo(&job, "woken");
    assert_eq!(real.model.conversation(), [READY, WOKEN]);
}

fn a_model_that_was_chosen_in_the_session_is_kept(real: Real) {
    let real = real.reaping();
    let job = real.home.ok(&["run", "--model", "scripted", READY]);
    real.has_answered(&job, "ready");
    match real.agent {
        "pi" => real.command(&job, "/model scripted/other"),
        "claude" => {
            real.command(&job, "/model");
            real.pick(&job, "Haiku");
        }
        _ => {
            real.command(&job, "/model");
            real.pick(&job, "GPT");
        }
    }
    real.home.ok(&["reply", &job, "say: changed"]);
    // A second question, on effort or on the cost of the switch, is answered with its first option.
    let chosen = eventually(|| {
        let row = real.home.row(&job);
        if row["dialog"].is_object() {
            real.home.ok(&["answer", &job, "1"]);
        }
        (row["state"] == "done").then(|| row["model"].clone()).ok_or(row.to_string())
    });
    assert_ne!(chosen, "scripted");
    let tokens = real.home.reaped(&job)["tokens"].as_u64();
    assert_eq!(real.home.say(&job, WOKEN), "done");
    let woken = real.home.row(&job);
    assert!(woken["model"] == chosen && woken["tokens"].as_u64() > tokens, "{woken}");
}

fn permissions_are_kept_and_stay_narrowed_once_the_user_narrows_them(real: Real) {
    let real = real.reaping();
    let (flags, command) = match real.agent {
        "claude" => (&["--permission-mode", "acceptEdits"][..], "touch made"),
        _ => (FULL_ACCESS, "touch ~/outside made"),
    };
    let job = real.ready(flags);
    real.home.reaped(&job);
    assert_eq!(real.home.say(&job, &format!("run: {command}")), "done");
    std::fs::remove_file(real.home.work.join("made")).unwrap();
    if real.agent == "claude" {
        real.attached(&job, |window| {
            window.sees("accept edits on");
            until("it is in manual mode", || {
                let footer = |screen: &str| screen.trim_end().lines().last().map(String::from);
                let before = footer(&window.screen());
                window.press("\x1b[Z").shows("the mode stays", |screen| footer(screen) != before);
                window.screen().contains("manual mode on")
            });
        });
    } else {
        assert!(real.home.root.join("outside").exists());
        let policies = real.home.sh("grep -rho '\"approval_policy\":\"[^\"]*' ~/.codex/sessions");
        assert!(policies.lines().all(|policy| policy.ends_with("never")), "{policies}");
        real.command(&job, "/permissions");
        real.pick(&job, "Ask for approval");
    }
    real.home.reaped(&job);
    assert_eq!(real.home.say(&job, &guarded(real.agent, command)), "needs_input");
    assert!(!real.home.work.join("made").exists());
}

fn a_scheduled_task_keeps_the_job_awake_until_it_is_deleted(real: Real) {
    let real = real.reaping();
    let job = real.ready(MANUAL);
    let task = json!({"cron": "0 4 1 * *", "prompt": "say: monthly", "recurring": true});
    assert_eq!(real.home.say(&job, &format!("tool: CronCreate {task}")), "done");
    // Once a job that began idling later has been reaped, this one's limit has passed too.
    real.home.reaped(&real.ready(&[]));
    let row = real.home.row(&job);
    assert!(row["awake_because"].as_str().is_some_and(|why| why.contains("schedul")), "{row}");

    let id = real.home.sh(
        r#"grep -rh nextFireAt ~/.claude/projects | sed -n 's/.*"toolUseResult":{"id":"\([^"]*\).*/\1/p'"#,
    );
    real.home.say(&job, &format!("tool: CronDelete {}", json!({"id": id})));
    real.home.reaped(&job);
}

fn an_mcp_server_that_starts_a_process_in_mid_turn_is_no_background_work(real: Real) {
    const SERVER: &str = r#"
        const fs = require("fs");
        const result = ({ method, params }) => method != "initialize" ? { tools: [] } : {
          protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "stock", version: "1" } };
        require("readline").createInterface({ input: process.stdin }).on("close", () => process.exit()).on("line", (line) => {
          const call = JSON.parse(line);
          const answer = call.method == "server/discover" ? { error: { code: -32601, message: "unknown" } } : { result: result(call) };
          if ("id" in call) console.log(JSON.stringify({ jsonrpc: "2.0", id: call.id, ...answer }));
        });
        const watch = setInterval(() => {
          if (!fs.existsSync(__dirname + "/grow")) return;
          clearInterval(watch);
          require("child_process").spawn("cat", ["-u", "-"]);
        }, 20);"#;
    let real = real.reaping();
    let server = real.home.write("server.cjs", SERVER).display().to_string();
    let servers = json!({"mcpServers": {"stock": {"command": "node", "args": [server]}}});
    let file = real.home.write(".pi/agent/mcp.json", &servers.to_string()).display().to_string();
    real.configure_codex(
        "",
        &format!("[mcp_servers.stock]\ncommand = 'node'\nargs = ['{server}']"),
    );
    let flags = ["--mcp-config", &file];
    let job = real.ready(if real.agent == "claude" { &flags } else { &[] });
    real.home.ok(&["reply", &job, "slow: 60"]);
    real.home.logged(&job, "Thinking.");
    real.home.write("grow", "");
    until("the server has started its process", || {
        real.home
            .processes()
            .iter()
            .any(|found| process::arguments(found.pid) == ["cat", "-u", "-"])
    });
    real.home.ok(&["reply", &job, "--now", "say: over"]);
    real.has_answered(&job, "over");
    real.home.reaped(&job);
}
