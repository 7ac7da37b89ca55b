//! Text from users and agents: made safe to show, cut to fit, and read for a question.

use std::fmt::Write;

use jiff::Timestamp;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// More than the widest row shows.
const LINE_CHARS: usize = 300;

/// Fits the name column of a narrow window.
const NAME_COLUMNS: usize = 24;

/// Whether a character steers a terminal, or the order of the text around it.
pub(crate) fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with nothing in it that a terminal acts on, apart from line ends.
pub fn plain(text: &str) -> String {
    text.replace('\t', "    ").chars().filter(|&c| c == '\n' || !steers(c)).collect()
}

/// A program's output as plain text: without its escape sequences, and with only the last version
/// of a line that it has written over.
pub(crate) fn printed(output: &[u8]) -> String {
    let output = String::from_utf8_lossy(output);
    let mut parts = output.split('\x1b');
    let start = parts.next();
    let text: String = start.into_iter().chain(parts.map(after_sequence)).collect();
    let lines = text.split('\n').map(|line| line.rsplit('\r').find(|part| !part.is_empty()));
    plain(&lines.map(Option::unwrap_or_default).collect::<Vec<_>>().join("\n"))
}

/// What follows the escape sequence that the text starts with, just after its ESC.
fn after_sequence(text: &str) -> &str {
    let (body, is_last): (_, fn(char) -> bool) = match text.as_bytes().first() {
        Some(b'[') => (&text[1..], |c| !(' '..='?').contains(&c)),
        Some(b']') => (&text[1..], |c| c == '\x07' || c == '\n'),
        _ => (text, |c| !(' '..='/').contains(&c)),
    };
    body.split_once(is_last).map_or("", |(_, rest)| rest)
}

/// The same for a text that is to be approved, where nothing may be hidden: such a character, and
/// one that takes no room, is spelled out as in `<U+202E>`.
pub(crate) fn spelled_out(text: &str) -> String {
    let is_hidden = |c: char| {
        !matches!(c, '\n' | '\t')
            && (steers(c)
                || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}'))
    };
    let spell = |c: char| if is_hidden(c) { format!("<U+{:04X}>", u32::from(c)) } else { c.into() };
    text.replace("\r\n", "\n").chars().map(spell).collect()
}

/// The text with LF for each CRLF, and for the CR that a terminal pastes.
pub(crate) fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// The start of the text as one harmless line.
pub fn line(text: &str) -> String {
    let spaced = text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
    let line: String = spaced.filter(|&c| !steers(c)).take(LINE_CHARS).collect();
    line.trim().to_owned()
}

/// Cuts a line to `columns`, with an ellipsis if anything is lost.
pub fn fit(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    let mut used = 0;
    let kept = text.graphemes(true).take_while(|grapheme| {
        used += grapheme.width();
        used < columns
    });
    kept.chain((columns > 0).then_some("…")).collect()
}

/// Cuts or pads a line to exactly `columns`.
pub(crate) fn pad(text: &str, columns: usize) -> String {
    let text = fit(text, columns);
    let spare = columns.saturating_sub(text.width());
    text + &" ".repeat(spare)
}

/// The text as a block of Markdown code, which nothing in it can end.
pub(crate) fn fenced(language: &str, text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// "1 reply", "2 replies".
pub fn count(n: usize, one: &str, many: &str) -> String {
    format!("{n} {}", if n == 1 { one } else { many })
}

/// A count that is rounded once it is large, such as `950` or `84k`.
pub(crate) fn amount(count: u64) -> String {
    if count < 10_000 { count.to_string() } else { format!("{}k", count / 1000) }
}

/// A length of time in its largest unit, such as `14s` or `3h`.
pub(crate) fn span(seconds: u64) -> String {
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

/// The time between them, in its largest unit, such as `3h`.
pub fn age(then: Timestamp, now: Timestamp) -> String {
    span(now.duration_since(then).as_secs().max(0).unsigned_abs())
}

/// Two lower-case digits for each byte.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

/// A job's name from its prompt's first words, such as `fix-flaky-login-test`.
pub(crate) fn name_from(prompt: &str) -> Option<String> {
    const FILLER: &[&str] = &["a", "an", "the", "please"];
    /// How people lead up to a request. Further on, these words can carry meaning.
    const OPENERS: [&str; 13] = [
        "hi ",
        "hey ",
        "can you ",
        "could you ",
        "would you ",
        "i want you to ",
        "i need you to ",
        "id like you to ",
        "help me ",
        "lets ",
        "go ahead and ",
        "take look at ",
        "have look at ",
    ];
    const WORDS: usize = 4;
    let prompt = line(prompt).to_lowercase().replace(['\'', '’'], "");
    let words = prompt.split(|c: char| c.is_ascii_punctuation() || c.is_whitespace());
    let words: Vec<_> = words.filter(|word| !word.is_empty() && !FILLER.contains(word)).collect();
    let sentence = words.join(" ");
    let mut request = sentence.as_str();
    while let Some(rest) = OPENERS.iter().find_map(|opener| request.strip_prefix(opener)) {
        request = rest;
    }
    let mut words = request.split_whitespace().take(WORDS);
    let mut name = fit(words.next()?, NAME_COLUMNS).replace('…', "");
    for word in words {
        if name.width() + 1 + word.width() > NAME_COLUMNS {
            break;
        }
        name = format!("{name}-{word}");
    }
    Some(name)
}

/// Why a conversation cannot be brought in.
pub(crate) fn already_a_job(id: super::JobId, name: &str) -> String {
    format!("that conversation is job {id} ({name}) already")
}

/// A command's name: the start of its command line.
pub(crate) fn name_of_command(command: &str) -> String {
    fit(&line(command), NAME_COLUMNS)
}

/// The start of an answer, without its Markdown marks.
pub fn answer_start(answer: &str) -> String {
    let lines = answer.lines().filter(|line| !is_fence(line)).take(LINE_CHARS);
    let lines: Vec<_> = lines.map(|line| line.trim_start_matches('#')).collect();
    line(&lines.join(" ")).replace("**", "")
}

/// The question that an answer ends in: one in its last paragraph of prose, or one that is
/// followed only by a list of options.
pub fn question(answer: &str) -> Option<String> {
    let mut fenced = false;
    let prose = answer.lines().filter(|line| {
        fenced ^= is_fence(line);
        !fenced && !is_fence(line) && !line.trim_start().starts_with('>')
    });
    let prose: Vec<_> = prose.collect();
    let last = prose.rsplit(|line| line.trim().is_empty()).find(|lines| !lines.is_empty())?;
    let is_option = |line: &&str| line.trim().is_empty() || line.starts_with(' ') || is_item(line);
    let before_options = prose.iter().rposition(|line| !is_option(line)).map(|at| prose[at]);
    let before_options = before_options.filter(|_| last.last().is_some_and(is_option));
    let before_options = before_options
        .filter(|line| line.trim_end().trim_end_matches(['*', '_', ')']).ends_with(['?', '？']));
    let last = last.iter().filter(|line| !line.starts_with("    ") || is_item(line));
    before_options.and_then(last_question).or_else(|| {
        let lines = last.map(|line| [if is_item(line) { "\n" } else { " " }, line].concat());
        last_question(&lines.collect::<String>())
    })
}

fn is_fence(line: &str) -> bool {
    ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence))
}

fn is_item(line: &str) -> bool {
    let Some((mark, _)) = line.trim_start().trim_start_matches("**").split_once(' ') else {
        return false;
    };
    let label = mark.trim_end_matches('*').strip_suffix(['.', ')']);
    let label = label.map(|label| label.trim_start_matches('('));
    matches!(mark, "-" | "*" | "+" | "•")
        || label.is_some_and(|label| label.len() == 1 || label.parse::<u8>().is_ok())
}

/// The last sentence that ends in a question mark, outside inline code and quotation marks.
fn last_question(text: &str) -> Option<String> {
    const PAIRS: [(char, char); 5] = [('`', '`'), ('"', '"'), ('“', '”'), ('「', '」'), ('«', '»')];
    let last_close = PAIRS.map(|(_, close)| text.rfind(close));
    let (mut start, mut closer, mut found) = (0, None, None);
    for (at, c) in text.char_indices() {
        let end = at + c.len_utf8();
        let opens = |pair: &usize| PAIRS[*pair].0 == c && last_close[*pair] > Some(at);
        if closer.is_some() {
            closer = closer.filter(|&closer| closer != c);
        } else if let Some(pair) = (0..PAIRS.len()).find(opens) {
            closer = Some(PAIRS[pair].1);
        } else if matches!(c, '？' | '。' | '！' | '\n')
            || matches!(c, '?' | '.' | '!') && ends_sentence(&text[end..])
        {
            if matches!(c, '?' | '？') {
                found = Some(&text[start..end]);
            }
            start = end;
        }
    }
    found.map(|sentence| answer_start(sentence.trim_start_matches([' ', '*', '-', '('])))
}

fn ends_sentence(rest: &str) -> bool {
    rest.chars().take(4).find(|c| !"*_)".contains(*c)).is_none_or(char::is_whitespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_in_the_last_paragraph_or_before_options_is_found() {
        for (answer, asked) in [
            ("Done. Redis or in-process?", "Redis or in-process?"),
            ("Shall I push? Say so and I will.", "Shall I push?"),
            ("Two ways.\n\n**Which one?**\n\n1. Redis\n   fast\n\n2. Memory\n", "Which one?"),
            ("好了。要继续吗？", "要继续吗？"),
            ("Apply `a.rs` now?\n```\nx\n```", "Apply `a.rs` now?"),
            ("Is a 5\" screen\nenough?", "Is a 5\" screen enough?"),
        ] {
            assert_eq!(question(answer).as_deref(), Some(asked), "{answer}");
        }
    }

    #[test]
    fn question_marks_in_code_quotations_links_and_earlier_paragraphs_are_not_questions() {
        for answer in [
            "Why did it fail? A race.\n\nFixed it.",
            "Use `x? ` there.",
            "Done.\n```rust\nread()?\n```",
            "Done.\n\n    read()?",
            "It prints \"Are you sure? \" first.",
            "Done.\n\n> Is it safe?",
            "See https://example.com/a?b=1 for more.",
            "What changed? These:\n\n- one\n- two",
            "",
        ] {
            assert_eq!(question(answer), None, "{answer}");
        }
    }

    #[test]
    fn a_name_is_the_prompts_first_words() {
        assert_eq!(name_from("Fix the flaky login test, please").unwrap(), "fix-flaky-login-test");
        assert_eq!(name_from(&"很".repeat(40)).unwrap(), "很".repeat(11));
        assert_eq!(name_from(" ?! "), None);
        for (prompt, name) in [
            ("Hi! Could you please take a look at the login bug?", "login-bug"),
            ("I'd like you to add help text", "add-help-text"),
            ("history: can you trim it", "history-can-you-trim"),
            ("Help me", "help-me"),
        ] {
            assert_eq!(name_from(prompt).unwrap(), name);
        }
    }

    #[test]
    fn a_line_holds_nothing_that_steers_a_terminal() {
        assert_eq!(line("a\x1b[2J\r\n\u{9b}b\u{202e}\x07"), "a[2J b");
    }

    #[test]
    fn output_loses_its_colours_links_and_overwritten_lines() {
        let output = b"\x1b[1;31merror\x1b(B\x1b[m: \x1b]8;;file:///a\x1b\\a\x1b]8;;\x07\r\n10%\r99%\r\n\xff";
        assert_eq!(printed(output), "error: a\n99%\n\u{fffd}");
    }

    #[test]
    fn what_is_to_be_approved_hides_no_character() {
        assert_eq!(spelled_out("# a\rb\u{202e}\u{200b}\r\n"), "# a<U+000D>b<U+202E><U+200B>\n");
    }

    #[test]
    fn padding_counts_columns() {
        for text in ["plain words here", "日本語のテキスト", "👩‍👩‍👧 e\u{301}e\u{301} ⚠️ x"]
        {
            (0..20).for_each(|columns| assert_eq!(pad(text, columns).width(), columns));
        }
    }
}
