//! Attaching at any byte gives the same terminal as having been there all along.

use fastrand::Rng;
use roost::job::Size;
use roost::terminal::{Modes, Profile, Terminal};

use crate::oracle::Oracle;

const RECORDED: Size = Size { cols: 110, rows: 32 };

/// Shows what cannot be seen directly: the scroll region, the saved cursor, the hidden screen.
const REVEAL: [&[u8]; 3] = [b"\x1b[mA\x1b8B", b"\x1b[m\x1b[999BC\n\nD", b"\x1b[?1049l"];

/// Compares at each cut, and at the end of the stream for a terminal that attached at that cut.
fn check(stream: &[u8], size: Size, name: &str, reveal: bool) {
    let mut terminal = Terminal::new(size, Profile::default());
    let (mut whole, mut shown) = (Oracle::new(size, 0), Vec::new());
    // Cuts inside one sequence or character share a repaint, as what is unfinished is held back.
    let mut joins = Vec::new();
    for (cut, byte) in stream.iter().enumerate() {
        whole.feed([*byte]);
        let output = terminal.feed(&[*byte]).shown;
        if !output.is_empty() {
            shown.extend(output);
            let repaint = crate::attach(&mut terminal, "");
            Oracle::new(size, 0).feed(&repaint).assert_same(&whole.state(), || {
                format!(
                    "{name}, at {cut}: {}",
                    stream[cut.saturating_sub(150)..=cut].escape_ascii()
                )
            });
            joins.push((cut, repaint, shown.len()));
        }
    }
    let probes = if reveal { &REVEAL[..] } else { &[] };
    let mut expected = vec![whole.state()];
    expected.extend(probes.iter().map(|probe| whole.feed(terminal.feed(probe).shown).state()));
    for (cut, repaint, from) in joins {
        let mut oracle = Oracle::new(size, 0);
        oracle.feed(repaint).feed(&shown[from..]);
        let context = || {
            format!(
                "{name}, at the end after joining at {cut}: {}",
                stream[cut.saturating_sub(150)..=cut].escape_ascii()
            )
        };
        oracle.assert_same(&expected[0], context);
        for (probe, expected) in probes.iter().zip(&expected[1..]) {
            if !probe.ends_with(b"1049l") || oracle.modes().contains("ALT_SCREEN") {
                oracle.feed(probe).assert_same(expected, context);
            }
        }
    }
}

macro_rules! recordings {
    ($($test:ident $file:literal)*) => {$(
        #[test]
        fn $test() {
            check(include_bytes!(concat!("recordings/", $file)), RECORDED, $file, false);
        }
    )*};
}

recordings! {
    pi_can_be_joined_at_every_byte "pi.raw"
    claude_can_be_joined_at_every_byte "claude.raw"
    codex_can_be_joined_at_every_byte "codex.raw"
    inline_pi_can_be_joined_at_every_byte "pi-inline.raw"
    inline_codex_can_be_joined_at_every_byte "codex-inline.raw"
    vim_can_be_joined_at_every_byte "vim.raw"
    less_can_be_joined_at_every_byte "less.raw"
    top_can_be_joined_at_every_byte "top.raw"
}

/// Output on which terminals agree. docs/terminal.md lists what is left out, and why.
fn random_stream(rng: &mut Rng, size: Size) -> String {
    const FIXED: &[&str] = &[
        "\r\n",
        "\r\n",
        "\r",
        "\x08",
        "\x1bE",
        "\x1b7",
        "\x1b8",
        "\x1b[s",
        "\x1b[u",
        "\x1b=",
        "\x1b>",
        "\x1b[m",
        "\x1b[1m",
        "\x1b[3m",
        "\x1b[31m",
        "\x1b[38;5;200m",
        "\x1b[38:2::1:2:3m",
        "\x1b[58;5;1m",
        "\x1b[4mu\x1b[4:0m",
        "\x1b[7;44mi\x1b[27;49m",
        "\x1b[2J",
        "\x1b[r",
        "\x1b(0lqk\x1b(B",
        "\x1b[4hin\x1b[4l",
        "\x1b[>5u",
        "\x1b[<u",
        "\x1b[3 q",
        "\x1b]2;title\x07",
        "\x1b]8;;http://a\x1b\\l\x1b]8;;\x1b\\",
        "\x1b[c",
    ];
    const MODES: &[u16] = &[1, 7, 25, 1000, 1002, 1003, 1004, 1006, 2004, 2026];
    let (mut stream, mut alternate) = (String::new(), false);
    for _ in 0..40 {
        let (row, col, count) = (rng.u16(1..=size.rows), rng.u16(1..=size.cols), rng.u16(..4));
        stream += &match rng.u8(..20) {
            0..5 => (0..rng.usize(1..14)).map(|_| rng.alphanumeric()).collect(),
            5 => format!("\x1b[{row};1H\x1b[2K日本e\u{301}\r\n\x1b[{row};1H\x1b[2K"),
            6..12 => (*rng.choice(FIXED).unwrap()).into(),
            12 => format!("\x1b[{row};{col}H"),
            13 => format!("\x1b[{count}{}", rng.choice(['C', 'D', 'G', 'S', 'T', 'd']).unwrap()),
            14 => {
                format!("\x1b[{col}G\x1b[{count}{}", rng.choice(['@', 'X', 'L', 'M', 'Z']).unwrap())
            }
            15 => format!(
                "\x1b[{col}G{}",
                rng.choice(["\x1b[K", "\x1b[1K", "\x1b[J", "\x1bM", "\x1bD", "\t", "\x1b[P"])
                    .unwrap()
            ),
            16 => format!(
                "\x1b[{};{}r",
                row.min(size.rows - 1),
                rng.u16(row.min(size.rows - 1) + 1..=size.rows)
            ),
            17 => {
                alternate ^= true;
                format!("\r\x1b[?1049{}", if alternate { "h\x1b7" } else { "l" })
            }
            _ => format!("\x1b[?{}{}", rng.choice(MODES).unwrap(), rng.choice(['h', 'l']).unwrap()),
        };
    }
    stream
}

#[test]
fn random_output_can_be_joined_at_every_byte() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let size = Size::new(rng.u16(8..24), rng.u16(3..8));
        check(
            random_stream(&mut rng, size).as_bytes(),
            size,
            &format!("seed {seed}, {size:?}"),
            true,
        );
    }
}

#[test]
fn leaving_at_any_byte_gives_the_terminal_back_in_its_first_modes() {
    let (size, fresh) = (Size::new(20, 6), Oracle::new(Size::new(20, 6), 0).modes());
    for seed in 0..100 {
        let stream = random_stream(&mut Rng::with_seed(seed), size);
        let mut terminal = Terminal::new(size, Profile::default());
        let mut shown = Vec::new();
        for piece in stream.as_bytes().chunks(7) {
            shown.extend(terminal.feed(piece).shown);
            let mut oracle = Oracle::new(size, 0);
            oracle.feed(&shown).feed(terminal.screen.modes.undo());
            assert_eq!(oracle.modes(), fresh, "seed {seed}");
            // Neither a region nor keyboard flags may be left, on either screen.
            assert_eq!(oracle.feed("\x1b[2J\x1b[6Hx\ny").lines()[4], "x", "seed {seed}");
            assert!(!oracle.feed("\x1b[?1049h").modes().contains("DISAMBIGUATE"), "seed {seed}");
        }
    }
}

#[test]
fn a_smaller_terminal_sees_the_part_around_the_cursor() {
    let mut terminal = Terminal::new(Size::new(20, 6), Profile::default());
    terminal.feed("one\r\ntwo\r\nthree and more\r\n四四四四四四\r\nfive".as_bytes());
    let (small, mut picture) = (Size::new(9, 3), String::new());
    terminal.screen.crop(&Modes::default(), small, &mut picture);
    assert_eq!(Oracle::new(small, 0).feed(picture).lines(), ["three and", "四 四 四 四", "five"]);
}
