//! macOS: libproc, sysctl and kqueue.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use super::memory::Memory;
use super::process::{Process, ProcessInfo, TerminalWait, UNKNOWN_START};

pub(crate) const LAUNCHCTL: Option<&str> = Some("/bin/launchctl");

/// `/dev/tty` stands for the caller's own terminal at each call, and a host has none.
pub(super) const DEV_TTY_IS_THE_DEVICE: bool = false;

pub(super) fn own_ending_signals() -> impl Iterator<Item = i32> {
    [libc::SIGEMT].into_iter()
}

/// There is no subreaper here, so a worker's orphans are found by their mark.
pub(crate) fn adopt_orphans() {}

pub(super) fn adopts_orphans() -> bool {
    false
}

pub(super) fn name_process() {}

pub(crate) fn release_memory() {}

/// A path that runs this very program, even after its file is replaced or moved: a copy, which
/// APFS makes without moving any data.
pub(crate) fn own_program(state: &Path) -> io::Result<PathBuf> {
    let fresh = state.join("roost.new");
    let copy = state.join("roost");
    std::fs::copy(std::env::current_exe()?, &fresh)?;
    std::fs::rename(fresh, &copy)?;
    Ok(copy)
}

pub(crate) fn peer_uid(socket: impl AsFd) -> io::Result<u32> {
    let mut uid = 0;
    let mut gid = 0;
    // SAFETY: both pointers are to live integers.
    match unsafe { libc::getpeereid(socket.as_fd().as_raw_fd(), &mut uid, &mut gid) } {
        0 => Ok(uid),
        _ => Err(io::Error::last_os_error()),
    }
}

fn sysctl(name: &CStr) -> Vec<u8> {
    let mut value = vec![0_u8; 64];
    let mut length = value.len();
    // SAFETY: `length` is the size of the buffer.
    let status = unsafe {
        libc::sysctlbyname(name.as_ptr(), value.as_mut_ptr().cast(), &mut length, null_mut(), 0)
    };
    value.truncate(if status == 0 { length } else { 0 });
    value
}

pub(crate) fn boot_id() -> String {
    String::from_utf8_lossy(&sysctl(c"kern.bootsessionuuid")).replace('\0', "")
}

pub(crate) fn memory() -> Memory {
    let level = sysctl(c"kern.memorystatus_vm_pressure_level");
    let pressure_level = level.first_chunk().map(|bytes| u32::from_ne_bytes(*bytes));
    Memory { pressure_level, ..Memory::default() }
}

fn pids(list: impl Fn(*mut libc::c_void, i32) -> i32) -> Vec<u32> {
    /// The system's own limit on pids.
    const MAX_PIDS: usize = 100_000;
    let mut pids = vec![0_u32; MAX_PIDS];
    let count = list(pids.as_mut_ptr().cast(), (MAX_PIDS * 4) as i32);
    pids.truncate(count.max(0) as usize);
    pids
}

pub(super) fn all_pids() -> Vec<u32> {
    // SAFETY: `size` is the size of the buffer in bytes.
    pids(|buffer, size| unsafe { libc::proc_listallpids(buffer, size) })
}

pub(super) fn children(pid: u32) -> Option<Vec<u32>> {
    // SAFETY: `size` is the size of the buffer in bytes.
    Some(pids(|buffer, size| unsafe { libc::proc_listchildpids(pid as i32, buffer, size) }))
}

/// # Safety
/// `T` must be the struct of plain integers that `flavor` fills.
unsafe fn pid_info<T>(pid: u32, flavor: i32) -> Option<T> {
    let size = size_of::<T>() as i32;
    // SAFETY: zeroes are a valid `T`, and `size` is its size.
    unsafe {
        let mut found: T = std::mem::zeroed();
        let filled = libc::proc_pidinfo(pid as i32, flavor, 0, (&raw mut found).cast(), size);
        (filled == size).then_some(found)
    }
}

/// A live process. One that has ended, and only waits to be collected, does not count.
pub fn info(pid: u32) -> Option<ProcessInfo> {
    // SAFETY: each flavor is asked for with its own struct.
    let (short, full): (libc::proc_bsdshortinfo, Option<libc::proc_bsdinfo>) = unsafe {
        (pid_info(pid, libc::PROC_PIDT_SHORTBSDINFO)?, pid_info(pid, libc::PROC_PIDTBSDINFO))
    };
    // The full record is refused for a process with another effective user, such as `sudo`.
    let started =
        full.map_or(UNKNOWN_START, |full| full.pbi_start_tvsec * 1_000_000 + full.pbi_start_tvusec);
    let name = short.pbsi_comm.iter().take_while(|&&byte| byte != 0).map(|&byte| byte as u8);
    (short.pbsi_status != libc::SZOMB).then(|| ProcessInfo {
        process: Process { pid, started },
        parent: short.pbsi_ppid,
        group: short.pbsi_pgid,
        name: String::from_utf8_lossy(&name.collect::<Vec<_>>()).into_owned(),
    })
}

/// The number of arguments, and the arguments followed by the environment.
fn start_strings(pid: u32) -> Option<(usize, Vec<String>)> {
    const ARG_MAX: usize = 1 << 20;
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as i32];
    let mut data = vec![0_u8; ARG_MAX];
    let mut length = ARG_MAX;
    let into = data.as_mut_ptr().cast();
    // SAFETY: `name` has three parts, and `length` is the size of the buffer.
    if unsafe { libc::sysctl(name.as_mut_ptr(), 3, into, &mut length, null_mut(), 0) } != 0 {
        return None;
    }
    let (count, strings) = data[..length].split_first_chunk()?;
    // The program's path comes first, and padding after it.
    let strings = strings.split(|&byte| byte == 0).skip(1).skip_while(|text| text.is_empty());
    let strings = strings.map(|text| String::from_utf8_lossy(text).into_owned());
    Some((u32::from_ne_bytes(*count) as usize, strings.collect()))
}

/// A process's command line. It is empty if the process has gone.
pub fn arguments(pid: u32) -> Vec<String> {
    let (count, mut strings) = start_strings(pid).unwrap_or_default();
    strings.truncate(count);
    strings
}

/// The `NAME=value` entries that a process was started with. None if it may not be looked at.
pub(super) fn variables(pid: u32) -> Vec<String> {
    start_strings(pid).map(|(count, all)| all.into_iter().skip(count).collect()).unwrap_or_default()
}

pub(super) fn exit_descriptor(pid: u32) -> io::Result<OwnedFd> {
    let watch = libc::kevent {
        ident: pid as usize,
        filter: libc::EVFILT_PROC,
        flags: libc::EV_ADD,
        fflags: libc::NOTE_EXIT,
        data: 0,
        udata: null_mut(),
    };
    // SAFETY: the new descriptor is owned here, and `watch` outlives the call.
    unsafe {
        let queue = match libc::kqueue() {
            -1 => return Err(io::Error::last_os_error()),
            fd => OwnedFd::from_raw_fd(fd),
        };
        match libc::kevent(queue.as_raw_fd(), &watch, 1, null_mut(), 0, null()) {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(queue),
        }
    }
}

/// The system does not say what a process is blocked in.
pub fn waits_for_terminal(_pid: u32, _device: u64) -> TerminalWait {
    TerminalWait::Unknown
}
