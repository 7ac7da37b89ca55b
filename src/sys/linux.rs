//! Linux: nearly everything comes from `/proc`.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::process::{Info, Process, Wait, raw_pid};

pub const ADOPTS_ORPHANS: bool = true;

/// Makes this process the parent of its descendants' orphans, so that none can slip away.
pub fn adopt_orphans() {
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// A path that runs this very program, even after its file is replaced or moved.
pub fn own_program(_state: &Path) -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Without this, a process started through [`own_program`] is listed as `exe`.
pub fn name_process() {
    // SAFETY: the name is a valid C string, which the call copies.
    unsafe { libc::prctl(libc::PR_SET_NAME, c"roost".as_ptr()) };
}

/// Gives freed heap back to the system, before a long sleep.
pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

pub fn peer_uid(socket: impl AsFd) -> io::Result<u32> {
    Ok(rustix::net::sockopt::socket_peercred(socket)?.uid.as_raw())
}

pub fn boot_id() -> String {
    read("/proc/sys/kernel/random/boot_id").trim().to_owned()
}

/// Whether under a tenth of the memory is available, or tasks are stalling for it.
pub fn memory_is_short() -> bool {
    /// The share of the last ten seconds in which some task waited for memory.
    const STALLED_PERCENT: f64 = 20.0;
    let after = |text: &str, label: &str| -> Option<f64> {
        text.split_once(label)?.1.split_whitespace().next()?.parse().ok()
    };
    let memory = read("/proc/meminfo");
    let sizes = after(&memory, "MemAvailable:").zip(after(&memory, "MemTotal:"));
    sizes.is_some_and(|(available, total)| available < total / 10.0)
        || after(&read("/proc/pressure/memory"), "some avg10=") > Some(STALLED_PERCENT)
}

fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn numbers_in(dir: &str) -> Vec<u32> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn all_pids() -> Vec<u32> {
    numbers_in("/proc")
}

/// A live process. One that has ended, and only waits to be collected, does not count.
pub fn info(pid: u32) -> Option<Info> {
    let stat = read(format!("/proc/{pid}/stat"));
    let (head, tail) = stat.rsplit_once(") ")?;
    let fields: Vec<_> = tail.split(' ').collect();
    (!matches!(fields[0], "Z" | "X")).then_some(Info {
        process: Process { pid, started: fields.get(19)?.parse().ok()? },
        group: fields.get(2)?.parse().ok()?,
        name: head.split_once('(')?.1.to_owned(),
    })
}

pub fn children(pid: u32) -> Vec<u32> {
    let threads = numbers_in(&format!("/proc/{pid}/task")).into_iter();
    let lists: String = threads.map(|id| read(format!("/proc/{pid}/task/{id}/children"))).collect();
    lists.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

pub fn arguments(pid: u32) -> Vec<String> {
    read(format!("/proc/{pid}/cmdline")).split_terminator('\0').map(String::from).collect()
}

/// The `NAME=value` entries that a process was started with. None if it may not be looked at.
pub fn variables(pid: u32) -> Vec<String> {
    read(format!("/proc/{pid}/environ")).split_terminator('\0').map(String::from).collect()
}

pub fn exit_descriptor(pid: u32) -> io::Result<OwnedFd> {
    let pid = raw_pid(pid).ok_or(io::ErrorKind::InvalidInput)?;
    Ok(rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())?)
}

/// Whether any thread of a process is blocked on the terminal with that device number.
pub fn waits_for_terminal(pid: u32, device: u64) -> Wait {
    let threads = numbers_in(&format!("/proc/{pid}/task")).into_iter();
    let waits =
        threads.map(|id| match fs::read_to_string(format!("/proc/{pid}/task/{id}/syscall")) {
            Ok(call) => blocked_in(pid, &call, device).unwrap_or(Wait::No),
            Err(_) if info(pid).is_none() => Wait::No,
            Err(_) => Wait::Unknown,
        });
    waits.max().unwrap_or(Wait::No)
}

#[cfg(target_arch = "x86_64")]
const OLD_CALLS: [i64; 3] = [libc::SYS_select, libc::SYS_poll, libc::SYS_epoll_wait];
#[cfg(not(target_arch = "x86_64"))]
const OLD_CALLS: [libc::c_long; 3] = [libc::c_long::MAX; 3];

/// Reads a line of `/proc/PID/syscall`: the call's number, then its arguments in hex.
fn blocked_in(pid: u32, call: &str, device: u64) -> Option<Wait> {
    /// A prompt waits on a few descriptors, and the terminal is among the first.
    const MAX_FDS: u64 = 64;
    const DEV_TTY: u64 = 5 << 8;
    let mut words = call.split(' ');
    let number: libc::c_long = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let (first, second) = (argument()?, argument()?);
    let is_terminal = |fd: u64| {
        let found = fs::metadata(format!("/proc/{pid}/fd/{fd}"));
        found.is_ok_and(|found| [device, DEV_TTY].contains(&found.rdev()))
    };
    let word_at = |address: u64| {
        let mut word = [0; 8];
        File::open(format!("/proc/{pid}/mem")).ok()?.read_exact_at(&mut word, address).ok()?;
        Some(u64::from_le_bytes(word))
    };
    let [select, poll, epoll_wait] = OLD_CALLS;
    let polled: Vec<u64> = if [libc::SYS_read, libc::SYS_readv, libc::SYS_splice].contains(&number)
    {
        return is_terminal(first).then_some(Wait::Reading);
    } else if [select, libc::SYS_pselect6].contains(&number) {
        let set = word_at(second)?;
        (0..first.min(MAX_FDS)).filter(|fd| set >> fd & 1 == 1).collect()
    } else if [poll, libc::SYS_ppoll].contains(&number) {
        let entries = (0..second.min(MAX_FDS)).filter_map(|n| word_at(first + 8 * n));
        entries.filter(|entry| entry >> 32 & 1 == 1).map(|entry| entry & 0xffff_ffff).collect()
    } else if [epoll_wait, libc::SYS_epoll_pwait, libc::SYS_epoll_pwait2].contains(&number) {
        let watched = read(format!("/proc/{pid}/fdinfo/{first}"));
        let readers = watched.lines().filter_map(|line| {
            let words: Vec<_> = line.strip_prefix("tfd:")?.split_whitespace().collect();
            let events = u64::from_str_radix(words.get(2)?, 16).ok()?;
            words[0].parse::<u64>().ok().filter(|_| events & 1 == 1)
        });
        readers.collect()
    } else {
        return None;
    };
    polled.into_iter().any(is_terminal).then_some(Wait::Polling)
}
