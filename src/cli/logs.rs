//! `logs`: a job's history files, and then its screen.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use clap::Args;
use color_eyre::eyre::Result;

use super::{Context, Job, remark};
use crate::client::Connection;
use crate::config::JobPaths;
use crate::protocol::client::Response;
use crate::protocol::host::{FromHost, Position, ToHost};
use crate::sys::Lock;
use crate::terminal::plain;

/// A longer line is printed in pieces, so that one with no end needs no more memory.
const MAX_LINE: u64 = 1 << 20;

#[derive(Args)]
pub struct Logs {
    #[command(flatten)]
    job: Job,
    /// Go on printing lines until the worker ends
    #[arg(short, long)]
    follow: bool,
    /// Keep colours and styles
    #[arg(long)]
    color: bool,
}

struct Printer<'a, W> {
    out: &'a mut W,
    folder: JobPaths,
    colour: bool,
    /// How far the history has been read.
    at: Position,
    /// The start of a line that the history ends in.
    unfinished: Vec<u8>,
    /// How many lines past `at` were printed while they were still on the screen.
    ahead: usize,
}

impl Logs {
    pub(super) fn run(self, context: &mut Context) -> Result<()> {
        let Context { client, out } = context;
        let mut row = client.find(&self.job.job)?;
        if self.follow && row.host_pid.is_none() && !row.settled {
            row = client.subscribe(Some(&[row.id]))?.pop().unwrap_or(row);
            while row.host_pid.is_none() && !row.settled {
                let Response::Changed(changed) = client.next(None)? else { continue };
                row = crate::job::Row::clone(&changed);
            }
        }
        let folder = client.paths.job(row.id);
        let at = Position { segment: folder.segments().first().copied().unwrap_or(0), offset: 0 };
        let mut printer =
            Printer { out, folder, colour: self.color, at, unfinished: Vec::new(), ahead: 0 };
        if let Ok(mut host) = Connection::open(&printer.folder.socket) {
            let _ = host.send(&ToHost::Watch);
            while let Ok(FromHost::Picture(picture)) = host.receive() {
                printer.history(Some(picture.history))?;
                if !self.follow {
                    return Ok(printer.screen(&picture.text, usize::MAX)?);
                }
                printer.screen(&picture.text, picture.finished)?;
                printer.out.flush()?;
            }
        } else {
            // If a cleaner has removed its socket, the next call will find it again.
            Lock::summon(&printer.folder.lock());
        }
        printer.history(None)?;
        Ok(printer.screen(
            &std::fs::read_to_string(printer.folder.screen()).unwrap_or_default(),
            usize::MAX,
        )?)
    }
}

impl<W: Write> Printer<'_, W> {
    fn print(&mut self, line: &[u8]) -> io::Result<()> {
        let line = String::from_utf8_lossy(line);
        if self.colour {
            self.out.write_all(line.as_bytes())
        } else {
            self.out.write_all(plain(&line).as_bytes())
        }
    }

    /// Prints the history up to `end`, or all of it.
    fn history(&mut self, end: Option<Position>) -> io::Result<()> {
        let last = end.map(|end| end.segment).or(self.folder.segments().pop()).unwrap_or(0);
        for segment in self.at.segment..=last {
            let offset = if segment == self.at.segment { self.at.offset } else { 0 };
            self.at = Position { segment, offset };
            let Ok(mut file) = File::open(self.folder.history(segment)) else {
                if segment < last {
                    remark(
                        "roost: some output was dropped from the history before it could be printed",
                    );
                }
                continue;
            };
            file.seek(SeekFrom::Start(offset))?;
            let length = end
                .filter(|_| segment == last)
                .map_or(u64::MAX, |end| end.offset.saturating_sub(offset));
            self.lines(BufReader::with_capacity(64 << 10, file.take(length)))?;
        }
        Ok(())
    }

    fn lines(&mut self, mut file: impl BufRead) -> io::Result<()> {
        let mut line = std::mem::take(&mut self.unfinished);
        while let count @ 1.. = (&mut file).take(MAX_LINE).read_until(b'\n', &mut line)? {
            self.at.offset += count as u64;
            let whole = line.ends_with(b"\n");
            // A piece ends before its last escape or character, which may be cut short.
            let piece = match whole || line.len() as u64 >= MAX_LINE {
                true if !whole => line.iter().rposition(|&b| b == 0x1b).filter(|&at| at > 0),
                true => Some(line.len()),
                false => continue,
            };
            let piece =
                piece.or(line.iter().rposition(|&byte| byte & 0xc0 != 0x80)).unwrap_or(line.len());
            if self.ahead == 0 {
                self.print(&line[..piece])?;
            }
            self.ahead = self.ahead.saturating_sub(whole.into());
            line.drain(..piece);
        }
        self.unfinished = line;
        Ok(())
    }

    /// Prints those of the screen's first `count` lines that have not been printed.
    fn screen(&mut self, picture: &str, count: usize) -> io::Result<()> {
        let text = [&self.unfinished, picture.as_bytes()].concat();
        for line in text.split_inclusive(|&byte| byte == b'\n').take(count).skip(self.ahead) {
            self.print(line)?;
            self.ahead += 1;
        }
        Ok(())
    }
}
