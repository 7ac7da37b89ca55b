//! The picture in the README: the real view, over the real agents, drawn as SVG.

use std::fmt::Write;

use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::vte::ansi::{Color, NamedColor};

use crate::support::real::Real;
use crate::support::{Window, until};

const SIZE: (u16, u16) = (132, 21);
const CELL: (f32, f32) = (8.4, 19.0);
const MARGIN: f32 = 14.0;
const PAPER: u32 = 0x16181d;
const INK: u32 = 0xd7dae0;

fn rgb(colour: Color) -> u32 {
    const BASIC: [u32; 8] =
        [0x282c34, 0xef6b73, 0x8cc874, 0xe9c46a, 0x61afef, 0xc678dd, 0x5cc4d1, INK];
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * u32::from(step) };
    match colour {
        Color::Named(NamedColor::Background) => PAPER,
        Color::Named(name) => BASIC.get(name as usize).copied().unwrap_or(INK),
        Color::Indexed(n @ ..16) => BASIC[usize::from(n % 8)],
        Color::Indexed(n @ 16..232) => {
            level((n - 16) / 36) << 16 | level((n - 16) / 6 % 6) << 8 | level((n - 16) % 6)
        }
        Color::Indexed(n) => (8 + 10 * u32::from(n - 232)) * 0x01_01_01,
        Color::Spec(c) => u32::from_be_bytes([0, c.r, c.g, c.b]),
    }
}

fn svg(rows: &[Vec<Cell>]) -> String {
    let (width, height) =
        (f32::from(SIZE.0) * CELL.0 + 2.0 * MARGIN, f32::from(SIZE.1) * CELL.1 + 2.0 * MARGIN);
    let mut out = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width:.0} {height:.0}' font-size='14' \
         font-family='ui-monospace, Menlo, \"DejaVu Sans Mono\", monospace'>\n\
         <rect width='100%' height='100%' rx='8' fill='#{PAPER:06x}'/>\n"
    );
    // Each word is placed by itself, so that the columns hold whatever the reader's font is.
    let alike = |a: &Cell, b: &Cell| {
        (a.fg, a.bg, a.flags) == (b.fg, b.bg, b.flags)
            && (a.c == b.c || a.c.is_ascii_graphic() && b.c.is_ascii_graphic())
    };
    for (row, cells) in rows.iter().enumerate() {
        let (mut x, y) = (MARGIN, MARGIN + row as f32 * CELL.1);
        for run in cells.chunk_by(alike) {
            let (cell, length) = (&run[0], run.len() as f32 * CELL.0);
            let (ink, paper) = if cell.flags.contains(Flags::INVERSE) {
                (cell.bg, cell.fg)
            } else {
                (cell.fg, cell.bg)
            };
            let dim = if cell.flags.contains(Flags::DIM) { " opacity='.55'" } else { "" };
            let mut rect = |x: f32, y: f32, w: f32, h: f32, colour, more| {
                writeln!(out, "<rect x='{x:.1}' y='{y:.1}' width='{w:.1}' height='{h:.1}' fill='#{:06x}'{more}/>", rgb(colour)).unwrap();
            };
            if rgb(paper) != PAPER {
                rect(x, y, length + 0.6, CELL.1, paper, "");
            }
            if matches!(cell.c, '─' | '┴' | '╌') {
                rect(x, y + CELL.1 / 2.0, length, 1.0, ink, " opacity='.35'");
            }
            if matches!(cell.c, '│' | '┴') {
                rect(
                    x + CELL.0 / 2.0,
                    y,
                    1.0,
                    CELL.1 / if cell.c == '│' { 1.0 } else { 2.0 },
                    ink,
                    " opacity='.35'",
                );
            }
            if !" ─┴╌│".contains(cell.c) {
                let text = run
                    .iter()
                    .map(|cell| cell.c)
                    .collect::<String>()
                    .replace('&', "&amp;")
                    .replace('<', "&lt;");
                let bold =
                    if cell.flags.contains(Flags::BOLD) { " font-weight='bold'" } else { "" };
                writeln!(
                    out,
                    "<text x='{x:.1}' y='{:.1}' fill='#{:06x}'{dim}{bold}>{text}</text>",
                    y + 14.0,
                    rgb(ink)
                )
                .unwrap();
            }
            x += length;
        }
    }
    out + "</svg>\n"
}

#[test]
#[ignore = "needs the real agents"]
fn the_picture_for_the_readme_shows_each_kind_of_row() {
    let Real { home, model, .. } = &Real::new("claude");
    home.sh("git init -q; git -c user.name=test -c user.email=test@example.com commit -qm start --allow-empty; mkdir ../api");
    home.script("bin/make", "#!/bin/sh\necho 'error: cannot find `Cart` in this scope'; exit 2\n");
    let job = |name: &str, prompt: &str, script: &str, flags: &[&str]| {
        model.teach(prompt, script);
        home.ok(&[&["run", "--name", name, prompt], flags].concat())
    };
    let asleep = ["--agent", "pi", "--keep", "1s"];
    home.reaped(&job(
        "bump-deps",
        "Bump the deps",
        "say: Updated 14 crates; all tests pass.",
        &[&asleep[..], &["--cwd", "../api"]].concat(),
    ));
    home.reaped(&job("pick-cache", "Cache the cart", "ask: Redis, or an in-process LRU", &asleep));
    home.wait(&home.ok(&["exec", "make", "release"]));
    let readme = job(
        "readme",
        "Tidy the README",
        "say: Rewrote the install section.",
        &["--agent", "pi", "--worktree"],
    );
    home.wait(&readme);
    home.sh(&format!("seq 24 > {}/README.md", home.row(&readme)["cwd"].as_str().unwrap()));
    home.say(&readme, "Tidy the README");
    home.wait(&home.ok(&[
        "exec",
        "--name",
        "deploy",
        "--cwd",
        "../api",
        "bash",
        "-c",
        "read -p 'Deploy to staging? [y/N] '",
    ]));
    home.script("bin/cargo", "#!/bin/sh\nexec sleep 90\n");
    home.working(&job(
        "flaky-login",
        "Fix the flaky test",
        "run: cargo test login",
        &["--agent", "pi", "--cwd", "../api"],
    ));
    home.script("bin/npm", "#!/bin/sh\nexec sleep 90\n");
    home.working(&job("dark-mode", "Add a dark mode", "run: npm run build", &["--agent", "pi"]));
    let migrate = job(
        "migrate-orders",
        "Add an index on orders.created_at",
        "run: psql -f 007_orders.sql",
        &["--", "--permission-mode", "manual"],
    );
    home.wait(&migrate);

    let view = Window::open(home, &home.program, &[], SIZE);
    view.sees("3 need you")
        .sees("$ psql -f 007_orders.sql")
        .sees("Running npm run build")
        .sees("+24 -0");
    until("the selection is shaded", || {
        view.cell_of("❯ ? migrate").bg != Color::Named(NamedColor::Background)
    });
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(
            concat!(env!("CARGO_MANIFEST_DIR"), "/assets/view.svg"),
            svg(&view.cells(false)),
        )
        .unwrap();
    }
}
