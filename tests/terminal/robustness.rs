//! No bytes, at any size, break a parser.

use fastrand::Rng;
use roost::job::Size;
use roost::terminal::{Profile, Terminal};

use crate::checks;

fn noise(rng: &mut Rng) -> Vec<u8> {
    const PARTS: &[&str] = &[
        "\x1b",
        "\x1b[",
        "\x1b[?",
        "\x1b]",
        "\x1bP",
        "\x1b\\",
        "\x07",
        "\r\n",
        "\n",
        "\x08",
        ";",
        ":",
        "0",
        "1",
        "4",
        "6",
        "7",
        "1049",
        "65535",
        "h",
        "l",
        "r",
        "H",
        "b",
        "m",
        "u",
        "@",
        "P",
        "~",
        "x",
        "語",
        "⚠\u{fe0f}",
        "\u{301}",
        "\x1b[200~",
        "\x1b[201~",
        "\x1b7",
        "\x1b8",
        "{}",
        "\"",
    ];
    let part = |rng: &mut Rng| {
        if rng.u8(..8) == 0 {
            vec![rng.u8(..)]
        } else {
            rng.choice(PARTS).unwrap().as_bytes().to_vec()
        }
    };
    let start = [rng.u8(..), rng.u8(..), rng.u8(..)];
    start.into_iter().chain((0..150).flat_map(|_| part(rng))).collect()
}

#[test]
fn seeded_noise_breaks_no_parser() {
    for seed in 0..2000 {
        let data = noise(&mut Rng::with_seed(seed));
        let passed = std::panic::catch_unwind(|| {
            [checks::output, checks::keys, checks::framing].map(|check| check(&data))
        });
        assert!(passed.is_ok(), "seed {seed}: {}", data.escape_ascii());
    }
}

#[test]
fn an_emoji_in_the_last_column_and_a_cut_wide_character_are_survived() {
    let mut terminal = Terminal::new(Size::new(110, 32), Profile::default());
    let mut signals = terminal.feed("\x1b[32;110H⚠\u{fe0f}\x1b[31;110Hx".as_bytes()).events;
    for (cols, rows) in [(110, 32), (109, 32), (1, 1), (0, 0), (110, 32)] {
        terminal.screen.resize(Size::new(cols, rows));
        signals
            .extend(terminal.feed(format!("\x1b[1;109Hx{}", "語".repeat(2000)).as_bytes()).events);
    }
    assert_eq!((signals, terminal.screen.rows()[0].as_str()), (vec![], "語".repeat(55).as_str()));
}

#[test]
fn what_the_fuzzer_has_found_stays_fixed() {
    let found: &[&[u8]] = &[
        // A repeat, after a rest had forgotten the last character.
        b"\x0d\x07\x02ab!\x1b[2b",
        // An unknown sequence that took only vt100 off the alternate screen.
        b"\x0d\x07\x02\x1b[?1049hab\x1b[?1049.lcdef",
        // A cursor restored outside the region, in origin mode.
        b"\x0d\x07\x02\x1b[?6h\x1b[?1049h\x1b[2;4r\x1b[?1049lab\0\0\0cdef",
        // A cursor saved past the last column, before the region moved away from it.
        b"\x03\x04\x02\x1b[?6habc\x1b[s\x1b[2;4r\0\0\0d",
        // Origin mode, saved with the main screen's cursor and lost in compaction.
        b"\x0d\x07\x02\x1b[?6h\x1b[?1049h\x1b[2;4r\x1b[?1049l\x1b[Hab",
    ];
    found.iter().copied().for_each(checks::output);
}
