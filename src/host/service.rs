//! A host process from start to exit: it takes the job's lock, runs one worker, and leaves.

use std::future::poll_fn;
use std::time::{Duration, Instant};

use color_eyre::eyre::{Result, bail};

use super::link::SupervisorLink;
use super::peers::Peers;
use super::router::Host;
use super::signals::Signals;
use crate::config::JobPaths;
use crate::protocol::Wire;
use crate::sys::{self, Lock};

/// How long a host waits for the job's previous host to give up the lock.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// Runs a host. Standard input is its connection to the supervisor that started it.
pub(super) fn run(paths: &JobPaths) -> Result<()> {
    std::fs::create_dir_all(&paths.dir)?;
    let lock = take_lock(paths)?;
    sys::block_on(async {
        let mut signals = Signals::new()?;
        let host = run_worker(paths, &mut signals).await;
        let _ = std::fs::remove_file(&paths.socket);
        drop(lock);
        if let Some(mut host) = host? {
            host.disconnect_supervisor();
            tokio::select! {
                () = host.write_when_there_is_room() => {}
                () = poll_fn(|cx| signals.poll_ending(cx)) => {}
            }
        }
        Ok(())
    })?
}

fn take_lock(paths: &JobPaths) -> Result<Lock> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        if let Some(lock) = Lock::try_take(&paths.lock())? {
            return Ok(lock);
        }
        if Instant::now() >= deadline {
            bail!("another host holds this job");
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Returns the host once its worker has ended, if one was started.
async fn run_worker(paths: &JobPaths, signals: &mut Signals) -> Result<Option<Box<Host>>> {
    let peers = Peers::listen(&paths.socket)?;
    let mut link = SupervisorLink::new(Wire::new(sys::take_stdin()?)?);
    // The worker starts only if the supervisor is still there once the lock is held. Otherwise
    // its successor may have found the job dead, and started another.
    let Some(launch) = link.ask_for_launch().await else { return Ok(None) };
    let program = launch.argv.first().cloned().unwrap_or_default();
    let mut host = match Host::start(*launch, paths, peers) {
        Ok(host) => Box::new(host),
        Err(error) => {
            link.send_launch_failure(format!("cannot start `{program}`: {error}")).await;
            return Ok(None);
        }
    };
    host.run(link, signals).await;
    Ok(Some(host))
}
