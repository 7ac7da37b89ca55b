//! `doctor`.

use std::io::Write;
use std::path::Path;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use color_eyre::eyre::Result;

use super::CliContext;
use super::daemon::SupervisorStatus;
use crate::client::dispatch::{default_agent, no_agent, program_of};
use crate::config::{Config, KeyAction};
use crate::job::{current_env, text};
use crate::protocol::client::VERSION;
use crate::{agents, sys};

/// An agent that takes longer to say its version is not going to.
const VERSION_PATIENCE: Duration = Duration::from_secs(10);

fn version_of(program: &Path) -> Option<String> {
    let mut command = tokio::process::Command::new(program);
    command.arg("--version").stdin(Stdio::null()).kill_on_drop(true);
    let output =
        sys::block_on(async { tokio::time::timeout(VERSION_PATIENCE, command.output()).await });
    let printed = text::line(&String::from_utf8_lossy(&output.ok()?.ok()?.ok()?.stdout));
    printed.split(' ').find(|word| word.starts_with(|c: char| c.is_ascii_digit())).map(String::from)
}

fn describe_agent(config: &Config, name: &str) -> String {
    let base = config.agents.get(name).and_then(|agent| agent.extends.as_deref()).unwrap_or(name);
    let about = agents::named(base).map(|adapter| adapter.info());
    let program = crate::config::untilde(program_of(config, name), std::env::home_dir().as_deref());
    match (agents::find_program(&program.to_string_lossy(), &current_env(), Path::new(".")), about)
    {
        (Ok(path), Some(about)) => {
            let tested = about.tested_version;
            let version = version_of(&path).unwrap_or_else(|| "version unknown".into());
            format!("{version} (tested: {tested}) · {}", path.display())
        }
        (Ok(path), None) => format!("your own · {}", path.display()),
        (Err(why), Some(about)) => format!("{why} · npm install -g {}", about.package),
        (Err(why), None) => why,
    }
}

pub(super) fn run(context: &mut CliContext) -> Result<ExitCode> {
    let paths = context.client.paths.clone();
    let loaded = context.config();
    let reached = SupervisorStatus::get(context);
    let supervisor =
        reached.as_ref().map_or_else(|error| format!("{error:#}"), SupervisorStatus::line);
    let is_well = loaded.is_ok() && reached.is_ok();
    let status = reached.unwrap_or_default();
    let config = loaded.as_ref().cloned().unwrap_or_default();
    let settings = match &loaded {
        Err(error) => error.to_string(),
        Ok(_) if paths.config.exists() => paths.config.display().to_string(),
        Ok(_) => format!("{} (none yet, so the defaults)", paths.config.display()),
    };
    let reap = match status.pid {
        Some(_) => status.reap_idle_seconds,
        None => config.reap_idle.map(|limit| limit.as_secs_f64()),
    };
    let mut lines =
        vec![("roost", VERSION.into()), ("supervisor", supervisor), ("", String::new())];
    lines
        .extend(config.agent_names().into_iter().map(|name| (name, describe_agent(&config, name))));
    lines.extend([
        ("", String::new()),
        ("settings", settings),
        ("state", paths.state.display().to_string()),
        ("sockets", paths.sockets.display().to_string()),
        ("", String::new()),
        ("default_agent", default_agent(&config, &current_env()).unwrap_or_else(no_agent)),
        (
            "reap_idle_minutes",
            reap.map_or("0 (never)".into(), |seconds| (seconds / 60.0).to_string()),
        ),
        ("worktree", config.worktree.to_string()),
        ("mouse", config.mouse.to_string()),
        ("notify", format!("{:?}", config.notify).to_lowercase()),
        ("notify_command", config.notify_command.clone().unwrap_or_else(|| "none".into())),
        ("keys.detach", config.keys.label(KeyAction::Detach)),
    ]);
    for (label, value) in lines {
        writeln!(context.out, "{}", text::plain(format!("{label:<18} {value}").trim_end()))?;
    }
    Ok(u8::from(!is_well).into())
}
