//! A terminal window: a program in a PTY, shown by alacritty's emulator, which answers its queries.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Arc, Mutex};

use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, Term, TermMode};
use alacritty_terminal::vte::ansi::{NamedColor, Processor, Rgb};
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use roost::sys::process::Signal;

use super::{Home, eventually};

pub const ENTER: &str = "\r";
pub const ESC: &str = "\x1b[27u";
pub const UP: &str = "\x1b[A";
pub const DOWN: &str = "\x1b[B";
pub const PAGE_UP: &str = "\x1b[5~";
pub const RIGHT: &str = "\x1b[C";
pub const LEFT: &str = "\x1b[D";

pub fn ctrl(letter: char) -> String {
    char::from(letter as u8 & 0x1f).into()
}

pub fn paste(text: &str) -> String {
    format!("\x1b[200~{text}\x1b[201~")
}

/// What the window has been told, beside its picture.
#[derive(Default)]
pub struct Notes {
    pub bells: usize,
    pub title: String,
    pub clipboard: String,
    pub output: Vec<u8>,
}

struct Listener {
    keyboard: File,
    light: bool,
    notes: Arc<Mutex<Notes>>,
}

impl EventListener for Listener {
    fn send_event(&self, event: Event) {
        let answer = match event {
            Event::PtyWrite(answer) => answer,
            Event::ColorRequest(index, format) => {
                let level = if (index == NamedColor::Background as usize) == self.light {
                    0xfa
                } else {
                    0x14
                };
                format(Rgb { r: level, g: level, b: level })
            }
            Event::Bell => return self.notes.lock().unwrap().bells += 1,
            Event::Title(title) => return self.notes.lock().unwrap().title = title,
            Event::ClipboardStore(_, text) => return self.notes.lock().unwrap().clipboard = text,
            _ => return,
        };
        let _ = (&self.keyboard).write_all(answer.as_bytes());
    }
}

pub struct Window {
    master: Box<dyn MasterPty + Send>,
    keyboard: File,
    child: Box<dyn Child + Send + Sync>,
    term: Arc<Mutex<Term<Listener>>>,
    pub notes: Arc<Mutex<Notes>>,
    /// While someone holds this, the window reads nothing, like a frozen one.
    pub reading: Arc<Mutex<()>>,
}

/// The side of a PTY that a terminal reads and writes.
#[allow(unsafe_code)]
pub fn master_file(master: &dyn MasterPty) -> File {
    // SAFETY: `master` keeps the descriptor open for the length of the borrow.
    unsafe { std::os::fd::BorrowedFd::borrow_raw(master.as_raw_fd().unwrap()) }
        .try_clone_to_owned()
        .unwrap()
        .into()
}

/// Starts a program in a new PTY.
pub fn spawn(
    home: &Home,
    program: &Path,
    args: &[&str],
    (cols, rows): (u16, u16),
) -> (Box<dyn MasterPty + Send>, Box<dyn Child + Send + Sync>) {
    let pair = portable_pty::native_pty_system()
        .openpty(PtySize { rows, cols, ..PtySize::default() })
        .unwrap();
    let mut command = CommandBuilder::new(program);
    command.env_clear();
    home.env.iter().for_each(|(name, value)| command.env(name, value));
    command.args(args);
    command.cwd(&home.work);
    (pair.master, pair.slave.spawn_command(command).unwrap())
}

impl Window {
    /// Its background is light if the home sets `LIGHT`.
    pub fn open(home: &Home, program: &Path, args: &[&str], size: (u16, u16)) -> Self {
        let (master, child) = spawn(home, program, args, size);
        let (keyboard, mut display) = (master_file(&*master), master_file(&*master));
        let (notes, reading) = (Arc::<Mutex<Notes>>::default(), Arc::<Mutex<()>>::default());
        let listener = Listener {
            keyboard: master_file(&*master),
            light: home.env.contains_key("LIGHT"),
            notes: notes.clone(),
        };
        let config = Config { kitty_keyboard: true, ..Config::default() };
        let term = Arc::new(Mutex::new(Term::new(
            config,
            &TermSize::new(size.0.into(), size.1.into()),
            listener,
        )));
        let shared = (term.clone(), notes.clone(), reading.clone());
        std::thread::spawn(move || {
            let ((term, notes, reading), mut parser, mut buffer) =
                (shared, <Processor>::new(), vec![0; 1 << 16]);
            // Linux can report the end of a PTY just before the last bytes of a program that
            // has exited arrive. A second read gets them.
            while let Ok(count @ 1..) =
                display.read(&mut buffer).or_else(|_| display.read(&mut buffer))
            {
                drop(reading.lock());
                let mut term = term.lock().unwrap();
                notes.lock().unwrap().output.extend(&buffer[..count]);
                parser.advance(&mut *term, &buffer[..count]);
                parser.stop_sync(&mut *term);
            }
        });
        Self { master, keyboard, child, term, notes, reading }
    }

    /// An interactive shell, at its prompt.
    pub fn shell(home: &Home) -> Self {
        let shell =
            Self::open(home, Path::new("/bin/sh"), &["-c", "PS1='% ' exec sh -i"], (110, 32));
        shell.sees("%");
        shell
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn press(&self, keys: &str) -> &Self {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn enter(&self, line: &str) -> &Self {
        self.press(line).press(ENTER)
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        self.term.lock().unwrap().resize(TermSize::new(cols.into(), rows.into()));
        self.resize_pty(cols, rows);
    }

    /// Tells the program of a size, and leaves the emulator as it is.
    pub fn resize_pty(&self, cols: u16, rows: u16) {
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    /// The cells of the screen, after those of the scrollback if `all`.
    pub fn cells(&self, all: bool) -> Vec<Vec<Cell>> {
        let term = self.term.lock().unwrap();
        let rows = if all { term.topmost_line().0 } else { 0 }..=term.bottommost_line().0;
        let shown = |cell: &&Cell| !cell.flags.contains(Flags::WIDE_CHAR_SPACER);
        rows.map(|row| term.grid()[Line(row)][..].iter().filter(shown).cloned().collect()).collect()
    }

    pub fn lines(&self, all: bool) -> Vec<String> {
        self.cells(all)
            .iter()
            .map(|row| row.iter().map(|cell| cell.c).collect::<String>().trim_end().into())
            .collect()
    }

    pub fn screen(&self) -> String {
        self.lines(false).join("\n")
    }

    /// The first cell of the first place that shows this text.
    #[track_caller]
    pub fn cell_of(&self, text: &str) -> Cell {
        let starts = |cells: &[Cell]| {
            cells.iter().map(|cell| cell.c).take(text.chars().count()).eq(text.chars())
        };
        let find = |row: &Vec<Cell>| {
            (0..row.len()).find(|&at| starts(&row[at..])).map(|at| row[at].clone())
        };
        eventually(|| {
            self.cells(false)
                .iter()
                .find_map(find)
                .ok_or_else(|| format!("no `{text}` in\n{}", self.screen()))
        })
    }

    #[track_caller]
    pub fn shows(&self, what: &str, holds: impl Fn(&str) -> bool) -> &Self {
        eventually(|| match self.screen() {
            screen if holds(&screen) => Ok(self),
            screen => Err(format!("{what} in\n{screen}")),
        })
    }

    #[track_caller]
    pub fn sees(&self, text: &str) -> &Self {
        self.shows(&format!("no `{text}`"), |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn loses(&self, text: &str) -> &Self {
        self.shows(&format!("still `{text}`"), |screen| !screen.contains(text))
    }

    /// Waits for a line that has all of these.
    #[track_caller]
    pub fn sees_row(&self, parts: &[&str]) -> &Self {
        let has_all =
            |line: &str| parts.iter().all(|part| line.split('│').next().unwrap().contains(part));
        self.shows(&format!("no row with {parts:?}"), |screen| screen.lines().any(has_all))
    }

    pub fn modes(&self) -> TermMode {
        *self.term.lock().unwrap().mode()
    }

    /// The emulator's modes and the line discipline's.
    pub fn settings(&self) -> String {
        format!(
            "{:?} {:?}",
            self.modes(),
            rustix::termios::tcgetattr(self.keyboard.as_fd()).unwrap()
        )
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        eventually(|| self.child.try_wait().unwrap().ok_or("the program is still running".into()))
            .exit_code()
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            super::signal(self.pid(), Signal::HUP);
            let _ = self.child.wait();
        }
    }
}
