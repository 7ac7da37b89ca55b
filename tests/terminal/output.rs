//! Queries, history, and the shortcut for floods.

use fastrand::Rng;
use roost::job::Size;
use roost::terminal::{Answerer, Modes, Probe, Profile, Terminal, plain};

use crate::oracle::Oracle;

fn terminal() -> Terminal {
    Terminal::new(Size::new(20, 5), Profile::default())
}

fn everything(terminal: &mut Terminal) -> String {
    let picture = terminal.screen.picture();
    terminal.screen.take_history() + &picture
}

#[test]
fn each_query_gets_one_answer_in_order_and_reaches_no_terminal() {
    for answerer in [Answerer::Alone, Answerer::Shared] {
        let mut terminal = terminal();
        terminal.answerer = answerer;
        let queries = b"ab\x1b]11;?\x07\x1b[6n\x1b[>5u\x1b[?u\x1b]7501;?\x1b\\\x1b[?2026$p\x1b[c";
        let (mut answers, mut shown) = (Vec::new(), Vec::new());
        for output in queries.chunks(1).map(|byte| terminal.feed(byte)) {
            answers.extend(output.answers);
            shown.extend([output.shown, output.relayed].concat());
        }
        let expected = "\x1b]11;rgb:0000/0000/0000\x07\x1b[1;3R\x1b[?5u\x1b]7501;?\x1b\\\x1b[?2026;2$y\x1b[?62;22;52c";
        assert_eq!((str::from_utf8(&answers), &shown[..]), (Ok(expected), &b"ab\x1b[>5u"[..]));
    }
}

#[test]
fn what_only_a_real_terminal_knows_is_asked_of_it_with_all_that_must_follow() {
    let mut terminal = terminal();
    terminal.answerer = Answerer::Shared;
    let output = terminal.feed(b"\x1b_Gi=1,a=q;AAAA\x1b\\\x1b[6n\x1b[c\x1b[5n");
    assert_eq!(
        (&output.relayed[..], &output.answers[..]),
        (&b"\x1b_Gi=1,a=q;AAAA\x1b\\\x1b[6n\x1b[c"[..], &b"\x1b[0n"[..])
    );
}

#[test]
fn a_worker_is_told_the_colours_and_keys_of_the_users_own_terminal() {
    let mut probe = Probe::default();
    probe.take(b"\x1b]11;rgb:ffff/fefe/f0f0\x1b\\");
    let mut terminal = Terminal::new(Size::default(), probe.take(b"\x1b[?62c").unwrap());
    let answers = terminal.feed(b"\x1b]11;?\x07\x1b[?u\x1b[?996n").answers;
    assert_eq!(str::from_utf8(&answers), Ok("\x1b]11;rgb:ffff/fefe/f0f0\x07\x1b[?997;2n"));
}

#[test]
fn a_long_clipboard_sequence_passes_whole() {
    let copy = format!("a\x1b]52;c;{}\x07b", "QUJD".repeat(100_000));
    let mut terminal = terminal();
    let shown: Vec<u8> =
        copy.as_bytes().chunks(1000).flat_map(|chunk| terminal.feed(chunk).shown).collect();
    assert!(shown == copy.as_bytes());
    assert_eq!(terminal.screen.picture(), "ab\n");
}

#[test]
fn lines_that_leave_a_top_anchored_region_reach_the_scrollback_once_each() {
    let mut terminal = terminal();
    terminal.feed(b"\x1b[5Hinput\x1b[1;3r");
    (1..=500).for_each(|n| drop(terminal.feed(format!("line {n}\r\n").as_bytes())));
    let history = terminal.screen.take_history();
    let mut oracle = Oracle::new(Size::new(20, 5), 1000);
    oracle.feed("$ roost\r\n").feed(crate::attach(&mut terminal, &history));
    let lines = ["$ roost".into()].into_iter().chain((1..=500).map(|n| format!("line {n}")));
    assert_eq!(
        oracle.lines(),
        lines.chain(["", "", "input"].map(String::from)).collect::<Vec<_>>()
    );
}

#[test]
fn clearing_the_screen_or_resizing_it_loses_no_line_of_the_log() {
    let mut terminal = terminal();
    terminal.feed(b"one\r\n\x1b[H\x1b[2J\x1b[3J");
    (2..9).for_each(|n| drop(terminal.feed(format!("{n}\r\n").as_bytes())));
    terminal.screen.resize(Size::new(30, 9));
    terminal.screen.resize(Size::new(30, 3));
    assert_eq!(plain(&everything(&mut terminal)), "one\n2\n3\n4\n5\n6\n7\n8\n");
}

#[test]
fn a_flood_leaves_the_same_screen_and_log_as_a_trickle() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let mut stream = format!("old\r\ntext\x1b[{}H", rng.u8(1..6));
        for _ in 0..rng.usize(..4000) {
            let pieces = [
                "\r\n",
                "\r\n",
                "\r\n",
                "word",
                "a longer run.",
                "語",
                "\x1b[32m",
                "\x1b[1m",
                "\x1b[0m",
                "\x1b[m",
            ];
            stream += if rng.u16(..900) == 0 {
                rng.choice(["\r", "\n", "\t", "\x1b[A"])
            } else {
                rng.choice(pieces)
            }
            .unwrap();
        }
        let (mut flood, mut trickle) = (terminal(), terminal());
        stream.as_bytes().chunks(4096).for_each(|chunk| drop(flood.feed(chunk)));
        for chunk in stream.as_bytes().chunks(5) {
            trickle.feed(chunk);
            trickle.screen.flush();
        }
        assert_eq!(
            flood.screen.repaint(&Modes::default()),
            trickle.screen.repaint(&Modes::default()),
            "seed {seed}"
        );
        // A wide character that does not fit ends its row, which only the parser knows.
        let text = |terminal| plain(&everything(terminal)).replace(['\n', ' '], "");
        assert_eq!(text(&mut flood), text(&mut trickle), "seed {seed}");
    }
}
