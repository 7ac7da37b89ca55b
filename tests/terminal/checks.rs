//! What must hold of each parser for any bytes. The fuzzer and the seeded tests both call these.

use roost::job::Size;
use roost::protocol::Lines;
use roost::terminal::keys::{Decoder, TerminalInput};
use roost::terminal::{Modes, Profile, Terminal, TerminalEvent, reading};

/// The first byte says how to cut up the rest.
fn pieces(data: &[u8]) -> (&[u8], std::slice::Chunks<'_, u8>) {
    let (step, rest) = data.split_first().unwrap_or((&0, data));
    (rest, rest.chunks(usize::from(*step % 16) + 1))
}

/// Output never breaks the model, and means the same however it is cut.
pub fn output(data: &[u8]) {
    let Some(([cols, rows], data)) = data.split_first_chunk() else { return };
    let size = Size::new(u16::from(cols % 24), u16::from(rows % 8));
    let play = |chunks: &mut dyn Iterator<Item = &[u8]>| {
        let (mut terminal, mut seen) =
            (Terminal::new(size, Profile::default()), [Vec::new(), Vec::new()]);
        for chunk in chunks {
            let output = terminal.feed(chunk);
            // Resting must change nothing that can be seen, now or later.
            if chunk.len() % 4 == 3 {
                terminal.compact();
            }
            assert!(!output.events.contains(&TerminalEvent::Rebuilt), "the model panicked");
            seen[0].extend(output.shown);
            seen[1].extend(output.answers);
        }
        let screen = &mut terminal.screen;
        let used = screen.introduce(true).shows_main;
        screen.complete("line\n", used);
        let picture = (
            screen.rows().iter().map(|row| row.trim_end().to_owned()).collect::<Vec<_>>(),
            screen.cursor(),
        );
        let other = Size::new(u16::from(rows % 24), u16::from(cols % 8));
        screen.crop(&Modes::default(), other, &mut String::new());
        reading::menu(&screen.rows());
        reading::prompt(screen);
        reading::ends_in_menu(&screen.rows());
        reading::menu_without_focus(&screen.rows());
        roost::agents::ADAPTERS.iter().for_each(|adapter| drop(adapter.input_box(screen)));
        screen.resize(other);
        screen.repaint(&Modes::default());
        (seen, picture)
    };
    let (whole, mut chunks) = pieces(data);
    assert_eq!(play(&mut [whole].into_iter()), play(&mut chunks));
}

/// Input is passed on byte for byte, and holds the same keys however it is cut.
pub fn keys(data: &[u8]) {
    let play = |chunks: &mut dyn Iterator<Item = &[u8]>| {
        let (mut decoder, mut inputs, mut bytes) =
            (Decoder::default(), Vec::new(), Vec::<u8>::new());
        let mut take = |input, raw: &[u8]| {
            inputs.extend((input != TerminalInput::Pasted).then_some(input));
            bytes.extend(raw);
        };
        chunks.for_each(|chunk| decoder.feed(chunk, &mut take));
        decoder.give_up(|_, _| {});
        (inputs, bytes)
    };
    let (whole, mut chunks) = pieces(data);
    let played = play(&mut chunks);
    assert!(whole.starts_with(&played.1));
    assert_eq!(played, play(&mut [whole].into_iter()));
}

/// Every line gives one message or one error, however the bytes are cut.
pub fn framing(data: &[u8]) {
    let ((whole, chunks), mut lines, mut found) = (pieces(data), Lines::default(), Vec::new());
    for chunk in chunks {
        lines.push(chunk);
        while let Some(message) = lines.pop::<serde_json::Value>().transpose() {
            found.push(message.ok());
        }
    }
    let expected =
        whole.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    assert_eq!(found, expected.map(|line| serde_json::from_slice(line).ok()).collect::<Vec<_>>());
}
