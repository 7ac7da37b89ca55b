//! A job's history: the lines that scrolled off its screen, on disk and not in memory.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};

use crate::config::JobPaths;
use crate::protocol::host::Position;
use crate::terminal::CLEARED;

/// The last full file is kept beside the one being written: 100,000 lines of 335 bytes at least.
const SEGMENT_BYTES: u64 = 32 << 20;

/// What an attach puts in the user's scrollback.
const TAIL_LINES: usize = 1000;
const TAIL_BYTES: u64 = 128 << 10;

/// How much is kept in memory while the disk is full: 25,000 lines of 335 bytes.
const MAX_BACKLOG: usize = 8 << 20;

pub(super) struct HistoryFile {
    paths: JobPaths,
    file: Option<File>,
    /// What the disk has not taken yet.
    backlog: Vec<u8>,
    /// How many bytes came after the backlog was full.
    dropped: usize,
    end: Position,
}

impl HistoryFile {
    pub(super) fn open(paths: JobPaths) -> Self {
        let segment = paths.segments().pop().unwrap_or(0);
        let offset = fs::metadata(paths.history(segment)).map_or(0, |found| found.len());
        Self {
            paths,
            file: None,
            backlog: Vec::new(),
            dropped: 0,
            end: Position { segment, offset },
        }
    }

    /// Where the next line will go.
    pub(super) fn end(&self) -> Position {
        self.end
    }

    pub(super) fn append(&mut self, text: &str) {
        if self.is_written() {
            let written = self.write(text.as_bytes());
            self.backlog.extend_from_slice(&text.as_bytes()[written..]);
        } else if self.dropped == 0 && self.backlog.len() < MAX_BACKLOG {
            self.backlog.extend_from_slice(text.as_bytes());
        } else {
            self.dropped += text.len();
        }
    }

    pub(super) fn is_written(&self) -> bool {
        self.backlog.is_empty()
    }

    /// Writes as much of the backlog as there is room for, and then marks what was dropped.
    pub(super) fn retry(&mut self) {
        let mut backlog = std::mem::take(&mut self.backlog);
        backlog.drain(..self.write(&backlog));
        if !backlog.is_empty() {
            self.backlog = backlog;
        } else if let dropped @ 1.. = std::mem::take(&mut self.dropped) {
            self.append(&format!(
                "\n[roost: {dropped} bytes of output were lost, as the disk was full]\n"
            ));
        }
    }

    /// Says how many of the bytes the disk took.
    fn write(&mut self, bytes: &[u8]) -> usize {
        let mut written = 0;
        while written < bytes.len()
            && let Ok(count @ 1..) = self.write_some(&bytes[written..])
        {
            written += count;
        }
        written
    }

    fn write_some(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.end.offset >= SEGMENT_BYTES {
            if let Some(oldest) = self.end.segment.checked_sub(1) {
                let _ = fs::remove_file(self.paths.history(oldest));
            }
            self.file = None;
            self.end = Position { segment: self.end.segment + 1, offset: 0 };
        }
        let path = self.paths.history(self.end.segment);
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(File::options().create(true).append(true).open(path)?),
        };
        let count = file.write(bytes)?;
        self.end.offset += count as u64;
        Ok(count)
    }

    /// The last whole lines since the program last cleared its scrollback.
    pub(super) fn tail(&self) -> String {
        let last = |segment, count: u64| -> io::Result<Vec<u8>> {
            let mut file = File::open(self.paths.history(segment))?;
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(count)))?;
            file.read_to_end(&mut bytes).map(|_| bytes)
        };
        let segment = self.end.segment;
        let short = TAIL_BYTES.saturating_sub(self.end.offset);
        let before = segment.checked_sub(1).and_then(|before| last(before, short).ok());
        let bytes =
            [before, last(segment, TAIL_BYTES).ok()].map(Option::unwrap_or_default).concat();
        let cut_line = memchr::memchr(b'\n', &bytes).filter(|_| bytes.len() as u64 >= TAIL_BYTES);
        let start = memchr::memrchr_iter(b'\n', &bytes).nth(TAIL_LINES).or(cut_line);
        let bytes = &bytes[start.map_or(0, |at| at + 1)..];
        let cleared = memchr::memmem::rfind(bytes, CLEARED.as_bytes());
        let mut text =
            String::from_utf8_lossy(&bytes[cleared.map_or(0, |at| at + CLEARED.len())..]);
        if !text.is_empty() && !text.ends_with('\n') {
            text.to_mut().push('\n');
        }
        text.into_owned()
    }
}
