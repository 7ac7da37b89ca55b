//! Runs the user's `notify_command`. The event is data to it, never part of the command line.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::job::{Env, Event};
use crate::protocol::encode;
use crate::sys::process::WORKER_MARK;

/// A notifier that has not finished by now has hung.
const LIMIT: Duration = Duration::from_secs(30);

pub(super) fn run(script: &str, event: &Event, env: &Env) {
    let Some(alert) = event.kind.alert() else { return };
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).env_clear().envs(env).env_remove(WORKER_MARK);
    command.env("ROOST_EVENT", event.kind.to_string());
    command.env("ROOST_EVENT_JOB", event.job.to_string());
    command.env("ROOST_EVENT_TITLE", format!("{} {alert}", event.name));
    command.env("ROOST_EVENT_TEXT", &event.text);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    let line = encode(event);
    tokio::spawn(async move {
        let run = async {
            let mut child = command.spawn()?;
            if let Some(mut stdin) = child.stdin.take() {
                let _ = stdin.write_all(&line).await;
            }
            child.wait().await
        };
        match tokio::time::timeout(LIMIT, run).await {
            Ok(Ok(status)) if status.success() => {}
            Ok(Ok(status)) => tracing::warn!("notify_command ended with {status}"),
            Ok(Err(error)) => tracing::warn!("cannot run notify_command: {error}"),
            Err(_) => tracing::warn!("notify_command did not finish, and was ended"),
        }
    });
}
