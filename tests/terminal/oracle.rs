//! A user's terminal, and all that can be seen of its state.

use alacritty_terminal::event::VoidListener;
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Line, Point};
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, Term, TermMode};
use alacritty_terminal::vte::ansi::{Color, CursorStyle, Processor};
use roost::job::Size;

pub struct Oracle {
    term: Term<VoidListener>,
    parser: Processor,
}

/// What shows of a cell, among the styles that the model keeps. docs/terminal.md lists the rest.
#[derive(Clone, Debug, PartialEq)]
struct Look {
    text: (char, Option<char>),
    ink: Option<(Color, Flags)>,
    paper: Color,
}

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    cells: Vec<Look>,
    cursor: Point,
    pen: Look,
    modes: (TermMode, CursorStyle),
}

fn look(cell: &Cell) -> Look {
    let colour = |colour| match colour {
        Color::Named(name) if (name as usize) < 16 => Color::Indexed(name as u8),
        colour => colour,
    };
    let mut flags = cell.flags & (Flags::ITALIC | Flags::UNDERLINE | Flags::INVERSE);
    // Of bold and dim together, the model keeps the last.
    flags.set(Flags::BOLD, cell.flags.intersects(Flags::DIM_BOLD));
    let c = if cell.c == '\t' { ' ' } else { cell.c };
    let inked = c != ' ' || flags.intersects(Flags::UNDERLINE | Flags::INVERSE);
    let mark = cell.zerowidth().and_then(|marks| marks.first().copied());
    Look { text: (c, mark), ink: inked.then(|| (colour(cell.fg), flags)), paper: colour(cell.bg) }
}

impl Oracle {
    pub fn new(size: Size, scrollback: usize) -> Self {
        let config =
            Config { kitty_keyboard: true, scrolling_history: scrollback, ..Config::default() };
        let size = TermSize::new(size.cols.into(), size.rows.into());
        Self { term: Term::new(config, &size, VoidListener), parser: Processor::new() }
    }

    pub fn feed(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.parser.advance(&mut self.term, bytes.as_ref());
        self.parser.stop_sync(&mut self.term);
        self
    }

    pub fn modes(&self) -> String {
        format!("{:?} {:?}", self.term.mode(), self.term.cursor_style())
    }

    /// The text of the scrollback and the screen.
    pub fn lines(&self) -> Vec<String> {
        let grid = self.term.grid();
        let line = |row| {
            grid[Line(row)][..].iter().map(|cell| cell.c).collect::<String>().trim_end().to_owned()
        };
        (grid.topmost_line().0..=grid.bottommost_line().0).map(line).collect()
    }

    pub fn state(&self) -> State {
        let (grid, cursor) = (self.term.grid(), &self.term.grid().cursor);
        let rows = (0..grid.screen_lines()).map(|row| &grid[Line(row as i32)][..]);
        let mut cells: Vec<_> = rows.flatten().map(look).collect();
        // Where half of a wide character has just been overwritten, the other half's style varies.
        let under_cursor =
            &mut cells[cursor.point.line.0 as usize * grid.columns() + cursor.point.column.0];
        if under_cursor.text.0 == ' ' {
            *under_cursor = look(&Cell::default());
        }
        let pen = look(&Cell { c: 'x', ..cursor.template.clone() });
        State {
            cells,
            cursor: cursor.point,
            pen,
            modes: (*self.term.mode(), self.term.cursor_style()),
        }
    }

    #[track_caller]
    pub fn assert_same(&self, expected: &State, context: impl Fn() -> String) {
        let found = self.state();
        for (at, (found, expected)) in found.cells.iter().zip(&expected.cells).enumerate() {
            let (row, col) = (at / self.term.columns(), at % self.term.columns());
            assert_eq!(found, expected, "row {row}, column {col}: {}", context());
        }
        let rest = |state: &State| (state.cursor, state.pen.clone(), state.modes);
        assert_eq!(rest(&found), rest(expected), "{}", context());
    }
}
