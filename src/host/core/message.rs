//! A reply as the pastes that put it in an agent's input box, and whether a box shows it.

use std::collections::VecDeque;

use super::System;
use crate::agents::{self, Adapter, EditorInfo, InputBox};
use crate::terminal::keys::{PASTE_END, PASTE_START};

/// Written at a time. The next piece follows only if no dialog has opened meanwhile.
const PIECE_BYTES: usize = 16 << 10;

/// More than a model takes in one message.
const MAX_IMAGES: usize = 20;

/// As on Linux. Longer words are not looked up.
const MAX_PATH_BYTES: usize = 4096;

const IMAGE_ENDINGS: [&str; 5] = [".png", ".jpg", ".jpeg", ".gif", ".webp"];

/// More of a message's end than a box has room for.
const KEPT_BYTES: usize = 32 << 10;

/// A box that shows fewer rows than this has not scrolled.
const MIN_SCROLLED_ROWS: usize = 3;

/// Shown before a text that an agent with no adapter might take for a command.
const LITERAL_PREFIX: &str = "» ";

pub(super) struct Piece {
    pub(super) keys: String,
    /// Whether it ends in the middle of a paste.
    pub(super) is_open: bool,
}

/// A stretch of a message that the box must show before more is pasted.
pub(super) enum Part {
    Words(String),
    /// A path to be attached, and what is typed in its place if the agent takes it for no image.
    Image {
        path: String,
        fallback: String,
    },
}

impl Part {
    pub(super) fn text(&self) -> &str {
        match self {
            Self::Words(text) | Self::Image { path: text, .. } => text,
        }
    }
}

/// The text as it is typed, with nothing in it that an agent takes for a key or a command.
pub(super) fn prepare(adapter: Option<&dyn Adapter>, text: &str, raw: bool) -> String {
    let text = agents::clean(adapter, text);
    // An agent written in JavaScript trims a byte order mark too.
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let literal_prefix = if raw {
        ""
    } else if let Some(adapter) = adapter {
        adapter.literal_prefix(text)
    } else if text.starts_with(['!', '/']) {
        LITERAL_PREFIX
    } else {
        ""
    };
    // A last space keeps a final `\`, `$name` or `@file` from swallowing the key that submits.
    [literal_prefix, text, if adapter.is_some() { " " } else { "" }].concat()
}

/// Cuts a text into parts, so that the path of each image is pasted by itself and gets attached.
pub(super) fn parts(editor: &EditorInfo, text: &str, system: &dyn System) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut done = 0;
    let mut offset = 0;
    for line in text.split_inclusive('\n').filter(|_| editor.image_label.is_some()) {
        for written in path_candidates(line).take(MAX_IMAGES) {
            let start = offset + (written.as_ptr() as usize - line.as_ptr() as usize);
            let unquoted = written.trim_matches(['\'', '"', '`']).replace("\\ ", " ");
            let Some(file) = (start >= done).then(|| system.file_at(&unquoted)).flatten() else {
                continue;
            };
            let end = start + written.len();
            let (words, fallback) = if editor.keeps_image_path {
                (text[done..start].into(), written.into())
            } else {
                (format!("{} ", &text[done..end]), String::new())
            };
            let path = file.to_string_lossy().replace(' ', "\\ ");
            parts.extend([Part::Words(words), Part::Image { path, fallback }]);
            done = end;
        }
        offset += line.len();
        if parts.len() >= 2 * MAX_IMAGES {
            break;
        }
    }
    parts.push(Part::Words(text[done..].into()));
    parts.retain(|part| !part.text().is_empty());
    parts
}

/// The stretches of a line that are written as the path of an image: each from a word that starts
/// a path to the next word that ends as an image does, so that a path may hold spaces.
fn path_candidates(line: &str) -> impl Iterator<Item = &str> {
    const QUOTES: [char; 3] = ['\'', '"', '`'];
    let mut start = None;
    let mut offset = 0;
    line.split_inclusive(char::is_whitespace).filter_map(move |spaced| {
        let at = offset;
        offset += spaced.len();
        let opened = spaced.trim_start_matches('(');
        if ["/", "~/"].iter().any(|root| opened.trim_start_matches(QUOTES).starts_with(root)) {
            start = Some(at + spaced.len() - opened.len());
        }
        let word = spaced.trim_end().trim_end_matches(['.', ',', ';', ':', '?', '!', ')']);
        let name = word.trim_end_matches(QUOTES).as_bytes();
        let ends_in = |ending: &&str| {
            name.len() > ending.len()
                && name[name.len() - ending.len()..].eq_ignore_ascii_case(ending.as_bytes())
        };
        let path =
            line.get(start.take_if(|_| IMAGE_ENDINGS.iter().any(ends_in))?..at + word.len())?;
        (path.len() <= MAX_PATH_BYTES).then_some(path)
    })
}

pub(super) fn paste_keys(adapter: Option<&dyn Adapter>, text: &str) -> String {
    pieces(adapter, text).into_iter().map(|piece| piece.keys).collect()
}

/// The keys that paste a text, cut where no mark or character is split.
pub(super) fn pieces(adapter: Option<&dyn Adapter>, text: &str) -> VecDeque<Piece> {
    let mut pieces = VecDeque::new();
    let mut keys = String::new();
    for mut paste in adapter.map_or_else(|| vec![text], |adapter| adapter.pastes(text)) {
        keys += PASTE_START;
        while paste.len() > PIECE_BYTES {
            let (head, rest) = paste.split_at(paste.floor_char_boundary(PIECE_BYTES));
            pieces.push_back(Piece { keys: std::mem::take(&mut keys) + head, is_open: true });
            paste = rest;
        }
        keys.extend([paste, PASTE_END]);
        if keys.len() >= PIECE_BYTES {
            pieces.push_back(Piece { keys: std::mem::take(&mut keys), is_open: false });
        }
    }
    if !keys.is_empty() {
        pieces.push_back(Piece { keys, is_open: false });
    }
    pieces
}

/// What has been pasted, in a form that survives wrapping and an editor's changes to spaces.
pub(super) struct Pasted {
    /// The end of its visible ASCII. Other characters can be drawn over, composed or reordered.
    ending: Vec<u8>,
    /// All of its visible characters, while they are few enough for a box to show.
    whole: Option<String>,
    ascii_len: usize,
    ascii_counts: [u32; 128],
    /// How many characters are not spaces.
    visible: usize,
    parts: usize,
}

impl Default for Pasted {
    fn default() -> Self {
        Self {
            ending: Vec::new(),
            whole: Some(String::new()),
            ascii_len: 0,
            ascii_counts: [0; 128],
            visible: 0,
            parts: 0,
        }
    }
}

fn ascii_of(text: &str) -> Vec<u8> {
    text.bytes().filter(u8::is_ascii_graphic).collect()
}

/// One agent draws the Thai and Lao vowel "am" as a ring and a vowel, so those rings do not count.
fn visible_chars(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|&c| !c.is_whitespace() && !matches!(c, '\u{200b}' | '\u{e4d}' | '\u{ecd}'))
}

/// Whether these are the last characters in the box.
pub(super) fn ends_in(shown: &InputBox, text: &str) -> bool {
    ascii_of(&shown.text).ends_with(&ascii_of(text))
}

fn visible_in(text: &str) -> usize {
    visible_chars(text).count()
}

/// The text without the labels that start like this, each of which ends at its `]`.
fn without_labels(text: &str, start: &str) -> String {
    let mut stretches = text.split(start);
    let first = stretches.next();
    let rest = stretches.map(|labelled| labelled.split_once(']').map_or("", |(_, rest)| rest));
    first.into_iter().chain(rest).collect()
}

impl Pasted {
    pub(super) fn add(&mut self, part: &str) {
        // The screen model draws this character as a question mark.
        let part = part.replace('\u{fffd}', "?");
        let ascii = ascii_of(&part);
        let visible = visible_in(&part);
        for &byte in &ascii {
            self.ascii_counts[usize::from(byte)] += 1;
        }
        self.ascii_len += ascii.len();
        self.visible += visible;
        self.parts += 1;
        if self.visible > KEPT_BYTES {
            self.whole = None;
        }
        if let Some(whole) = &mut self.whole {
            whole.extend(visible_chars(&part));
        }
        self.ending.extend(&ascii[ascii.len().saturating_sub(KEPT_BYTES)..]);
        self.ending.drain(..self.ending.len().saturating_sub(KEPT_BYTES));
    }

    /// How many of its characters are not spaces.
    pub(super) fn visible(&self) -> usize {
        self.visible
    }

    /// Whether the box shows every character of this, which no text of the user's own would.
    pub(super) fn is_spelled_out_in(&self, shown: &InputBox) -> bool {
        let is_same = |whole: &String| whole.chars().eq(visible_chars(&shown.text));
        let is_in_sight = shown.hidden_rows == 0 && !shown.is_cut_off;
        self.visible > 0 && is_in_sight && self.whole.as_ref().is_some_and(is_same)
    }

    /// Whether the box shows this and nothing else, given that only roost has typed in it.
    pub(super) fn is_shown_in(&self, shown: &InputBox, editor: &EditorInfo) -> bool {
        let ascii = ascii_of(&shown.text);
        let visible = visible_in(&shown.text);
        let is_plain = self.visible == self.ascii_len;
        if visible == 0 || visible > self.visible && is_plain && !shown.text.contains('[') {
            return false;
        }
        let may_have_scrolled = shown.rows.len() >= MIN_SCROLLED_ROWS;
        let is_ending = self.ending.ends_with(&ascii)
            || ascii.ends_with(&self.ending) && ascii.len() <= self.ascii_len;
        if is_ending
            && (ascii.len() == self.ascii_len || may_have_scrolled)
            && visible <= self.visible
        {
            return true;
        }
        // A label can be wrapped, so spaces are left out on both sides.
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let text = squeezed(&shown.text);
        let without_images =
            editor.image_label.map(|label| without_labels(&text, &squeezed(label)));
        let without_images = without_images.unwrap_or_else(|| text.clone());
        let words = without_labels(&without_images, &squeezed(editor.paste_label));
        let has_image = without_images.len() < text.len();
        if words.len() < without_images.len() && !has_image && self.parts == 1 {
            // One label stands for all of it.
            return words.is_empty() && text.matches('[').count() == 1;
        }
        (words.len() < text.len() || !is_plain) && self.could_hold(&words)
    }

    /// Whether the box shows this and an earlier message, one after the other.
    pub(super) fn is_shown_with(&self, earlier: &Self, shown: &InputBox) -> bool {
        let ascii = ascii_of(&shown.text);
        let ours = &self.ending[..];
        let theirs = &earlier.ending[..];
        !theirs.is_empty() && [[ours, theirs], [theirs, ours]].iter().any(|o| o.concat() == ascii)
    }

    /// Whether every character of this text can have come from what was pasted.
    fn could_hold(&self, text: &str) -> bool {
        let mut left = self.ascii_counts;
        let take = |byte: u8| {
            let count = &mut left[usize::from(byte)];
            count.checked_sub(1).map(|rest| *count = rest).is_some()
        };
        visible_in(text) <= self.visible && ascii_of(text).into_iter().all(take)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shows(agent: &str, parts: &[&str], text: &str) -> bool {
        let mut pasted = Pasted::default();
        for part in parts {
            pasted.add(part);
        }
        let shown =
            InputBox { text: text.into(), rows: 0..text.lines().count(), ..InputBox::default() };
        pasted.is_shown_in(&shown, &agents::named(agent).unwrap().info().editor)
    }

    #[test]
    fn a_box_shows_a_reply_however_it_is_wrapped_scrolled_or_labelled() {
        assert!(shows("pi", &["do not\tdrop it "], "do not    dr\nop it"));
        assert!(shows("pi", &["a\nb\nc\nd\ne "], "c\nd\ne"));
        assert!(shows("pi", &["\u{200b}/many lines "], "[paste #1 +19\nlines]"));
        assert!(shows("pi", &["what is [paste #1]? "], "what is [paste #1]?"));
        assert!(shows("pi", &["cafe\u{301} 👩‍👩‍👧 "], "caf\u{e9} 👩"));
        assert!(shows("pi", &["ก\u{e33}ลัง "], "ก\u{e4d}\u{e32}ลัง"));
        assert!(shows("claude", &["see ", "/a.png", " there "], "see [Image #3] there"));
    }

    #[test]
    fn a_box_with_more_or_less_in_it_does_not() {
        assert!(!shows("pi", &["do not drop it "], "drop it"));
        assert!(!shows("pi", &["do not drop it "], "do not"));
        assert!(!shows("pi", &["list them "], "drop itlist them"));
        assert!(!shows("pi", &["list them "], "删除list them"));
        assert!(!shows("pi", &["不要 "], "删除不要"));
        assert!(!shows("pi", &["a long text "], "a[paste #1 2000 chars]"));
        assert!(!shows("pi", &["a long text "], "[paste #1 9 chars][paste #2 9 chars]"));
        assert!(!shows("claude", &["see ", "/a.png"], "drop see [Image #3]"));
        assert!(!shows("pi", &["👍 "], ""));
    }

    #[test]
    fn a_draft_of_the_same_letters_or_a_label_is_not_the_message_spelled_out() {
        let mut pasted = Pasted::default();
        pasted.add("look at the tests — don’t change them ");
        let is_it = |text: &str| {
            pasted.is_spelled_out_in(&InputBox { text: text.into(), ..InputBox::default() })
        };
        assert!(is_it("look at the tests —\ndon’t change them"));
        for draft in ["also test the docs", "[paste #1 +41 lines]", "[Image #1]", "不要", ""] {
            assert!(!is_it(draft), "{draft}");
        }
    }

    #[test]
    fn a_message_is_not_spelled_out_where_a_draft_may_be_out_of_sight_above_it() {
        let mut pasted = Pasted::default();
        pasted.add("go on ");
        let shown = InputBox { text: "go on".into(), ..InputBox::default() };
        assert!(pasted.is_spelled_out_in(&shown));
        assert!(!pasted.is_spelled_out_in(&InputBox { hidden_rows: 1, ..shown.clone() }));
        assert!(!pasted.is_spelled_out_in(&InputBox { is_cut_off: true, ..shown }));
    }

    #[test]
    fn a_command_is_escaped_behind_anything_that_an_agent_trims_unless_it_is_raw() {
        let typed = |agent, raw| prepare(agents::named(agent), "\n\u{feff} /clear", raw);
        assert_eq!(typed("claude", false), "» /clear ");
        assert_eq!(typed("codex", false), " /clear ");
        assert_eq!(typed("pi", false), "\u{200b}/clear ");
        assert_eq!(typed("claude", true), "/clear ");
    }

    #[test]
    fn an_images_path_is_found_with_its_quotes_and_spaces_and_without_its_punctuation() {
        let line = "see (/a/b.PNG), '/my shots/c.jpg' and ~/d\\ e.webp. Not f.png or /g.pngs";
        let found: Vec<_> = path_candidates(line).collect();
        assert_eq!(found, ["/a/b.PNG", "'/my shots/c.jpg'", "~/d\\ e.webp"]);
    }
}
