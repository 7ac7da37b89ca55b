//! The two roles that no user runs, supervisor and host, and where every process logs.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use color_eyre::eyre::Result;

use crate::config::Paths;
use crate::sys::process::{HOST, SUPERVISOR};
use crate::{host, supervisor, sys};

/// The log then becomes the one older log, so the two hold twice this at most.
const MAX_LOG_BYTES: u64 = 4 << 20;

/// A panic goes to the log, with its place. The user gets one line, on a restored terminal.
pub(super) fn install_hooks() {
    let hooks = color_eyre::config::HookBuilder::blank().theme(color_eyre::config::Theme::new());
    let (panic_hook, error_hook) = hooks.display_env_section(false).into_hooks();
    let _ = error_hook.install();
    std::panic::set_hook(Box::new(move |info| {
        tracing::error!("{}", panic_hook.panic_report(info))
    }));
}

pub(super) fn older_log(log: &Path) -> PathBuf {
    log.with_extension("log.1")
}

/// Opens the file for each line: lines are rare, and several processes share it.
pub(super) fn log_to(log: PathBuf) {
    let open = move || -> Box<dyn Write> {
        if log.metadata().is_ok_and(|found| found.len() > MAX_LOG_BYTES) {
            let _ = std::fs::rename(&log, older_log(&log));
        }
        match File::options().create(true).append(true).mode(0o600).open(&log) {
            Ok(file) => Box::new(file),
            Err(_) => Box::new(io::sink()),
        }
    };
    let format = tracing_subscriber::fmt().with_target(false).log_internal_errors(false);
    let _ = format.with_writer(open).try_init();
}

/// These come before the parser, whose tables a host would otherwise carry for life.
pub(super) fn run_if_asked() -> Option<Result<ExitCode>> {
    let mut args = std::env::args_os().skip(1);
    let role = args.next().filter(|role| role == HOST || role == SUPERVISOR)?;
    let state = PathBuf::from(args.next()?);
    let config = args.next().unwrap_or_default();
    sys::become_service();
    let result = Paths::at(config.into(), &state).and_then(|paths| {
        log_to(paths.log());
        if role == HOST { host::fork_server::run(&paths) } else { supervisor::run(paths) }
    });
    if let Err(error) = &result {
        tracing::error!("{error:#}");
        // The client that started a supervisor is reading this.
        let _ = writeln!(io::stdout(), "{error:#}");
    }
    Some(result.map(|()| ExitCode::SUCCESS))
}
