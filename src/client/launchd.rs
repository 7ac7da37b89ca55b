//! Starts the supervisor through launchd, in the user's own domain.
//!
//! On macOS a process keeps the login session that started it. From SSH its jobs could not read
//! the Keychain, and after a logout their look-ups would fail.

use std::fmt::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::config::Paths;
use crate::job::{Env, text};
use crate::sys::{self, process::SUPERVISOR};

/// Names the `launchctl` to use, on any system. Empty, it turns launchd off.
const PROGRAM_VARIABLE: &str = "ROOST_LAUNCHCTL";

/// All that a supervisor needs of the environment. The file that names them holds no secret.
const VARIABLES: [&str; 4] = ["HOME", "PATH", "ROOST_REAP_MINUTES", "ROOST_REAP_CHECK_MS"];

const CALL_LIMIT: Duration = Duration::from_secs(5);

fn xml(text: &str) -> String {
    format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;"))
}

struct Service {
    /// Contains a hash of the definition, so that launchd never runs an outdated one.
    label: String,
    plist: String,
}

fn service(program: &Path, paths: &Paths, env: &Env) -> Service {
    let path = |path: &Path| xml(&path.to_string_lossy());
    let arguments =
        [xml("roost"), xml(SUPERVISOR), path(&paths.state), path(&paths.config)].concat();
    let mut variables = String::new();
    for (name, value) in VARIABLES.iter().filter_map(|name| Some((name, env.get(*name)?))) {
        let _ = write!(variables, "<key>{name}</key>{}", xml(value));
    }
    // Hosts must outlive it, and launchd slows a service down unless it is called interactive.
    let body = format!(
        "<key>Program</key>{}<key>ProgramArguments</key><array>{arguments}</array>\
         <key>EnvironmentVariables</key><dict>{variables}</dict>\
         <key>AbandonProcessGroup</key><true/><key>ProcessType</key><string>Interactive</string>\
         <key>ThrottleInterval</key><integer>0</integer>",
        path(program)
    );
    let label = format!("roost.supervisor.{}", text::hex(&Sha256::digest(&body)[..6]));
    let plist = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <plist version=\"1.0\"><dict><key>Label</key>{}{body}</dict></plist>\n",
        xml(&label)
    );
    Service { label, plist }
}

/// Says whether launchd has agreed to start it. It has not where the user has no desktop session.
pub(super) fn start(program: &Path, paths: &Paths, env: &Env) -> bool {
    let launchctl = env.get(PROGRAM_VARIABLE).map(String::as_str).or(sys::LAUNCHCTL);
    let Some(launchctl) = launchctl.filter(|program| !program.is_empty()) else { return false };
    let call = |args: &[&str]| {
        let mut command = Command::new(launchctl);
        command.args(args).stdin(Stdio::null());
        sys::output_within(&mut command, &[], CALL_LIMIT)
            .is_ok_and(|output| output.status.success())
    };
    let Service { label, plist } = service(program, paths, env);
    let domain = format!("gui/{}", sys::uid());
    let file = paths.state.join("supervisor.plist");
    let kickstart = || call(&["kickstart", &format!("{domain}/{label}")]);
    kickstart() || {
        let is_written = sys::replace_file(&file, plist.as_bytes()).is_ok();
        // Another client may have loaded it just now, so only the start decides.
        call(&["bootstrap", &domain, &file.to_string_lossy()]);
        is_written && kickstart()
    }
}
