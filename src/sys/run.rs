//! Runs another program to its end, within a time limit.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Signal, kill_process_group};

use super::process::raw_pid;

/// What a program leaves running can hold its stderr open, so the end of that is not waited for.
const STDERR_PATIENCE: Duration = Duration::from_secs(1);

/// Far more than any message shows of it.
const MAX_STDERR_BYTES: usize = 64 << 10;

pub(crate) fn set_umask(command: &mut Command, umask: u32) {
    let set = move || {
        // SAFETY: it cannot fail, and touches no memory.
        unsafe { libc::umask(umask as _) };
        Ok(())
    };
    // SAFETY: the closure makes one async-signal-safe call.
    unsafe { command.pre_exec(set) };
}

/// Gives the program `input`, and collects its stdout, and its stderr if it fails. At the limit,
/// its process group is killed.
pub(crate) fn output_within(
    command: &mut Command,
    input: &[u8],
    limit: Duration,
) -> io::Result<Output> {
    start_of_output(command, input, limit, u64::MAX)
}

/// The same, but its stdout is closed after `most` bytes, which ends most programs.
pub(crate) fn start_of_output(
    command: &mut Command,
    input: &[u8],
    limit: Duration,
    most: u64,
) -> io::Result<Output> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut child = command.spawn()?;
    let group = raw_pid(child.id());
    let (finished, result) = mpsc::channel();
    if let Some(mut stdin) = child.stdin.take().filter(|_| !input.is_empty()) {
        let input = input.to_vec();
        std::thread::spawn(move || stdin.write_all(&input));
    }
    let (said, complaint) = mpsc::channel();
    if let Some(mut stderr) = child.stderr.take() {
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = stderr.read(&mut buffer) {
                let _ = said.send(buffer[..count].to_vec());
            }
        });
    }
    std::thread::spawn(move || {
        let mut stdout = Vec::new();
        let read =
            child.stdout.take().map_or(Ok(0), |pipe| pipe.take(most).read_to_end(&mut stdout));
        let output = read.and(child.wait()).map(|status| {
            let mut output = Output { status, stdout, stderr: Vec::new() };
            while !output.status.success()
                && let Ok(part) = complaint.recv_timeout(STDERR_PATIENCE)
                && output.stderr.len() < MAX_STDERR_BYTES
            {
                output.stderr.extend(part);
            }
            output
        });
        finished.send(output).is_ok()
    });
    result.recv_timeout(limit).unwrap_or_else(|_| {
        if let Some(group) = group {
            let _ = kill_process_group(group, Signal::KILL);
        }
        let cause = format!("it did not finish in {} s, and was ended", limit.as_secs());
        Err(io::Error::new(io::ErrorKind::TimedOut, cause))
    })
}
