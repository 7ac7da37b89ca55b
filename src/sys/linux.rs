//! Linux: nearly everything comes from `/proc`.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::memory::Memory;
use super::process::{Process, ProcessInfo, TerminalWait, raw_pid};

pub(crate) const LAUNCHCTL: Option<&str> = None;

/// Once it is open, `/dev/tty` is the terminal itself, also in a process that it is passed to.
pub(super) const DEV_TTY_IS_THE_DEVICE: bool = true;

/// Whether to use what old kernels and other systems lack.
static USES_RECENT_FEATURES: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os(super::PORTABLE).is_none());

pub(super) fn own_ending_signals() -> impl Iterator<Item = i32> {
    [libc::SIGIO, libc::SIGPWR, libc::SIGSTKFLT]
        .into_iter()
        .chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
}

/// Makes this process the parent of its descendants' orphans, so that none can slip away.
pub(crate) fn adopt_orphans() {
    if *USES_RECENT_FEATURES {
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    }
}

pub(super) fn adopts_orphans() -> bool {
    rustix::process::child_subreaper().is_ok_and(|reaper| reaper.is_some())
}

/// A path that runs this very program, even after its file is replaced or moved.
pub(crate) fn own_program(_state: &Path) -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Without this, a process started through [`own_program`] is listed as `exe`.
pub(super) fn name_process() {
    // SAFETY: the name is a valid C string, which the call copies.
    unsafe { libc::prctl(libc::PR_SET_NAME, c"roost".as_ptr()) };
}

/// Gives freed heap back to the system, before a long sleep.
pub(crate) fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

pub(crate) fn peer_uid(socket: impl AsFd) -> io::Result<u32> {
    Ok(rustix::net::sockopt::socket_peercred(socket)?.uid.as_raw())
}

pub(crate) fn boot_id() -> String {
    read("/proc/sys/kernel/random/boot_id").trim().to_owned()
}

pub(crate) fn memory() -> Memory {
    let machine = read("/proc/meminfo");
    let sizes = number_after(&machine, "MemAvailable:").zip(number_after(&machine, "MemTotal:"));
    let groups = read("/proc/self/cgroup");
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let groups = Path::new(own).ancestors().map(|group| Path::new("/sys/fs/cgroup").join(group));
    Memory {
        available_share: sizes.map(|(available, total)| available / total),
        available_share_of_limit: groups.filter_map(|dir| share_left_in(&dir)).reduce(f64::min),
        stalled_percent: number_after(&read("/proc/pressure/memory"), "some avg10="),
        pressure_level: None,
    }
}

/// How much of a control group's limit is free, or holds only cached files. `None` with no limit.
fn share_left_in(group: &Path) -> Option<f64> {
    let figure = |file, label| number_after(&read(group.join(file)), label);
    let limit = figure("memory.max", "")?;
    let cached =
        figure("memory.stat", "\ninactive_file ")? + figure("memory.stat", "\nactive_file ")?;
    Some(1.0 - (figure("memory.current", "")? - cached) / limit)
}

fn number_after(text: &str, label: &str) -> Option<f64> {
    text.split_once(label)?.1.split_whitespace().next()?.parse().ok()
}

fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn numbers_in(dir: &str) -> Vec<u32> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub(super) fn all_pids() -> Vec<u32> {
    numbers_in("/proc")
}

/// A live process. One that has ended, and only waits to be collected, does not count.
pub fn info(pid: u32) -> Option<ProcessInfo> {
    let stat = read(format!("/proc/{pid}/stat"));
    let (head, tail) = stat.rsplit_once(") ")?;
    let fields: Vec<_> = tail.split(' ').collect();
    (!matches!(fields[0], "Z" | "X")).then_some(ProcessInfo {
        process: Process { pid, started: fields.get(19)?.parse().ok()? },
        parent: fields.get(1)?.parse().ok()?,
        group: fields.get(2)?.parse().ok()?,
        name: head.split_once('(')?.1.to_owned(),
    })
}

/// `None` from a kernel that was built without these lists.
pub(super) fn children(pid: u32) -> Option<Vec<u32>> {
    static HAS_LISTS: LazyLock<bool> =
        LazyLock::new(|| *USES_RECENT_FEATURES && Path::new("/proc/thread-self/children").exists());
    if !*HAS_LISTS {
        return None;
    }
    let threads = numbers_in(&format!("/proc/{pid}/task")).into_iter();
    let lists: String = threads.map(|id| read(format!("/proc/{pid}/task/{id}/children"))).collect();
    Some(lists.split_whitespace().filter_map(|pid| pid.parse().ok()).collect())
}

/// A process's command line. It is empty if the process has gone.
pub fn arguments(pid: u32) -> Vec<String> {
    read(format!("/proc/{pid}/cmdline")).split_terminator('\0').map(String::from).collect()
}

/// The `NAME=value` entries that a process was started with. None if it may not be looked at.
pub(super) fn variables(pid: u32) -> Vec<String> {
    read(format!("/proc/{pid}/environ")).split_terminator('\0').map(String::from).collect()
}

pub(super) fn exit_descriptor(pid: u32) -> io::Result<OwnedFd> {
    let pid = raw_pid(pid).filter(|_| *USES_RECENT_FEATURES).ok_or(io::ErrorKind::Unsupported)?;
    Ok(rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())?)
}

/// Whether any thread of a process is blocked on the terminal with that device number.
pub fn waits_for_terminal(pid: u32, device: u64) -> TerminalWait {
    if !*USES_RECENT_FEATURES {
        return TerminalWait::Unknown;
    }
    let threads = numbers_in(&format!("/proc/{pid}/task")).into_iter();
    let waits =
        threads.map(|id| match fs::read_to_string(format!("/proc/{pid}/task/{id}/syscall")) {
            Ok(call) => blocked_in(pid, &call, device).unwrap_or(TerminalWait::No),
            Err(_) if info(pid).is_none() => TerminalWait::No,
            Err(_) => TerminalWait::Unknown,
        });
    waits.max().unwrap_or(TerminalWait::No)
}

#[cfg(target_arch = "x86_64")]
const OLD_CALLS: [i64; 3] = [libc::SYS_select, libc::SYS_poll, libc::SYS_epoll_wait];
#[cfg(not(target_arch = "x86_64"))]
const OLD_CALLS: [libc::c_long; 3] = [libc::c_long::MAX; 3];

/// Reads a line of `/proc/PID/syscall`: the call's number, then its arguments in hex.
fn blocked_in(pid: u32, call: &str, device: u64) -> Option<TerminalWait> {
    /// A prompt waits on a few descriptors, and the terminal is among the first.
    const MAX_FDS: u64 = 64;
    const DEV_TTY: u64 = 5 << 8;
    let mut words = call.split(' ');
    let number: libc::c_long = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let first = argument()?;
    let second = argument()?;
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
        return is_terminal(first).then_some(TerminalWait::Reading);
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
    polled.into_iter().any(is_terminal).then_some(TerminalWait::Polling)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_files_count_as_room_in_a_control_group() {
        let group = tempfile::tempdir().unwrap();
        let set = |file, text| fs::write(group.path().join(file), text).unwrap();
        set("memory.current", "1000\n");
        set("memory.stat", "anon 750\ninactive_file 200\nactive_file 50\n");
        set("memory.max", "max\n");
        assert_eq!(share_left_in(group.path()), None);
        set("memory.max", "1000\n");
        assert_eq!(share_left_in(group.path()), Some(0.25));
    }
}
