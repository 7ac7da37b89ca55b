//! Clocks, a terminal that adds next to nothing to what it times, and the table.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use portable_pty::{Child, MasterPty};
use roost::job::Size;
use roost::sys::process::Signal;
use roost::terminal::{Profile, Terminal};
use rustix::event::{PollFd, PollFlags, poll};

use crate::support::{Home, signal, window};

pub fn millis(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

pub fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    millis(start)
}

/// From starting a command to its exit.
pub fn command(command: &mut Command) -> f64 {
    timed(|| {
        assert!(
            command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success(),
            "{command:?}"
        )
    })
}

/// Lets what the last sample set going finish, so that it does not count against the next.
pub fn breathe(millis: u64) {
    std::thread::sleep(Duration::from_millis(millis));
}

/// A measurement of each of `N` sides, which take turns, each going first as often.
pub fn alternate<const N: usize>(
    rounds: usize,
    mut sample: impl FnMut(usize) -> f64,
) -> [Vec<f64>; N] {
    let mut samples = [const { Vec::new() }; N];
    for round in 0..rounds {
        (0..N).map(|turn| (round + turn) % N).for_each(|side| samples[side].push(sample(side)));
    }
    samples
}

fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

pub fn median(samples: &[f64]) -> f64 {
    quantile(samples, 0.5)
}

/// The median, with the middle half of the samples in brackets.
pub fn figure(samples: &[f64], unit: &str) -> String {
    let [low, middle, high] = [0.25, 0.5, 0.75].map(|share| quantile(samples, share));
    let places = [100.0, 10.0].iter().take_while(|limit| middle < **limit).count();
    let spread = if samples.len() > 1 {
        format!(" ({low:.places$}–{high:.places$})")
    } else {
        String::new()
    };
    format!("{middle:.places$} {unit}{spread}").trim_end().to_owned()
}

pub fn heading(title: &str, columns: &[&str]) {
    println!(
        "\n## {title}\n\n| What | {} |\n|---{}|",
        columns.join(" | "),
        "|---".repeat(columns.len())
    );
}

/// roost's figure, the peer's, and their ratio.
pub fn row(what: &str, unit: &str, [ours, theirs]: &[Vec<f64>; 2], target: &str) {
    let ratio = Some(median(ours) / median(theirs)).filter(|ratio| ratio.is_finite());
    let ratio = ratio.map_or("".into(), |ratio| format!("{ratio:.2}×"));
    println!("| {what} | {} | {} | {ratio} | {target} |", figure(ours, unit), figure(theirs, unit));
}

/// The sum of a field of a file under `/proc`.
fn field(path: impl AsRef<Path>, name: &str) -> f64 {
    let text = fs::read_to_string(path).unwrap_or_default();
    let values = text
        .lines()
        .filter_map(|line| line.split_once(':').filter(|(label, _)| label.ends_with(name)));
    values.filter_map(|(_, value)| value.split_whitespace().next()?.parse::<f64>().ok()).sum()
}

pub fn pss_megabytes(pids: &[u32]) -> f64 {
    let pss = |pid| {
        field(format!("/proc/{pid}/smaps_rollup"), "Pss")
            - field(format!("/proc/{pid}/smaps_rollup"), "SwapPss")
    };
    pids.iter().map(pss).sum::<f64>() / 1024.0
}

/// What a process has allocated. Unlike its PSS, it does not move with how many share its code.
pub fn own_megabytes(pid: u32) -> f64 {
    field(format!("/proc/{pid}/smaps_rollup"), "Anonymous") / 1024.0
}

/// How often the threads of these processes have been switched to.
pub fn switches(pids: &[u32]) -> f64 {
    let threads = pids
        .iter()
        .flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten());
    threads.map(|thread| field(thread.path().join("status"), "ctxt_switches")).sum()
}

/// A program in a PTY at 110x32, read on the measuring thread itself.
pub struct Probe {
    _master: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
    file: File,
    terminal: Terminal,
    unshown: Vec<u8>,
    pub started: Instant,
}

impl Probe {
    pub fn open(home: &Home, program: impl AsRef<Path>, args: &[&str]) -> Self {
        let (master, child) = window::spawn(home, program.as_ref(), args, (110, 32));
        // The fork before this is the benchmark's own cost, and grows with its memory.
        let (started, terminal) =
            (Instant::now(), Terminal::new(Size::new(110, 32), Profile::default()));
        Self {
            file: window::master_file(&*master),
            _master: master,
            child,
            terminal,
            unshown: Vec::new(),
            started,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.started = Instant::now();
        self.file.write_all(keys.as_bytes()).unwrap();
        self
    }

    fn read(&mut self, buffer: &mut [u8], limit: Duration) -> usize {
        let ready =
            poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&limit.try_into().unwrap()));
        if ready == Ok(0) { 0 } else { self.file.read(buffer).unwrap_or(0) }
    }

    /// Shows what has come, up to the end of a frame, and says whether anything had.
    pub fn pump(&mut self, limit: Duration) -> bool {
        const FRAME_END: &[u8] = b"\x1b[?2026l";
        if self.unshown.is_empty() {
            let mut buffer = [0; 4096];
            let count = self.read(&mut buffer, limit);
            self.unshown.extend(&buffer[..count]);
        }
        let count = memchr::memmem::find(&self.unshown, FRAME_END)
            .map_or(self.unshown.len(), |at| at + FRAME_END.len());
        let answers = self.terminal.feed(self.unshown.drain(..count).as_slice()).answers;
        self.terminal.screen.take_history();
        let _ = self.file.write_all(&answers);
        count > 0
    }

    pub fn idle(&mut self, millis: u64) -> &mut Self {
        let end = Instant::now() + Duration::from_millis(millis);
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            self.pump(left);
        }
        self
    }

    /// The time from the start, or the last key, until the screen is like this.
    pub fn until(&mut self, holds: impl Fn(&str) -> bool) -> f64 {
        loop {
            let (took, screen) = (millis(self.started), self.screen());
            if holds(&screen) {
                return took;
            }
            assert!(
                self.pump(Duration::from_secs(30)) && took < 60e3,
                "gave up waiting at\n{screen}"
            );
        }
    }

    pub fn screen(&mut self) -> String {
        self.terminal.screen.rows().join("\n")
    }

    pub fn sees(&mut self, text: &str) -> f64 {
        self.until(|screen| screen.contains(text))
    }

    /// The same for bytes, which are not drawn, so that the terminal is never the slow side.
    pub fn receives(&mut self, marker: &str) -> f64 {
        let (mut buffer, mut kept) = (vec![0; 1 << 16], 0);
        loop {
            let end = kept + self.read(&mut buffer[kept..], Duration::from_secs(30));
            assert!(end > kept, "gave up waiting for {marker}");
            if memchr::memmem::find(&buffer[..end], marker.as_bytes()).is_some() {
                return millis(self.started);
            }
            kept = end.min(marker.len());
            buffer.copy_within(end - kept..end, 0);
        }
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        signal(self.pid(), Signal::HUP);
        while self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.pump(Duration::from_millis(1));
        }
    }
}
