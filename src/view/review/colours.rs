//! The colours of a patch's code, and which of its words have changed. This is slow, so it runs in
//! the background for the lines on the screen, which are plain until then.

use std::ops::Range;

use ratatui::style::{Modifier, Style};
use similar::{Algorithm, DiffOp, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

use super::patch::Patch;
use crate::job::text;
use crate::view::markdown::{CodeBlock, Document};
use crate::view::paragraph::{Margin, Paragraph, StyledText};
use crate::view::syntax;
use crate::worktree::DiffLine;

/// Marks changed words. Drawing gives them the theme's own style.
pub(super) const CHANGED: Modifier = Modifier::BOLD;

/// A dozen rows of a small window. The rest of such a line is minified or data.
const MAX_LINE_BYTES: usize = 1000;

/// A hunk is coloured in parts of this many lines, so that none takes long.
const PART_LINES: usize = 300;

/// Comparing more words than this takes too long, and shows nothing but a rewrite.
const MAX_WORDS: usize = 3000;

/// A line as it is shown. What a terminal would act on becomes a mark, as a reviewer must see it.
pub(super) fn shown(code: &str) -> String {
    let kept = &code[..code.floor_char_boundary(MAX_LINE_BYTES)];
    let mut shown = kept.replace('\t', "    ").replace(text::steers, "\u{fffd}");
    if kept.len() < code.len() {
        shown += &format!("… and {} more bytes", code.len() - kept.len());
    }
    shown
}

/// The lines that are coloured together with this one.
pub(super) fn part_of(patch: &Patch, line: usize) -> Range<usize> {
    let hunk = patch.hunk_of(line);
    let start = line - (line - hunk.start) % PART_LINES;
    start..hunk.end.min(start + PART_LINES)
}

/// Each line of code in a part, by its index.
pub(super) fn colour(patch: &Patch, part: Range<usize>) -> Vec<(usize, StyledText)> {
    let indices: Vec<_> = part.clone().filter(|&at| patch.lines[at].is_code()).collect();
    let kinds: Vec<_> = indices.iter().map(|&at| patch.lines[at].kind).collect();
    let plain = |&at: &usize| StyledText::new(&shown(patch.code(at)), Style::new());
    let mut lines: Vec<_> = indices.iter().map(plain).collect();
    let path = &patch.files[patch.file_of(part.start)].path;
    let language = path.rsplit(['/', '.']).next().unwrap_or_default();
    // Each side is code by itself. The new one comes last, as its colours win on shared lines.
    for other in [DiffLine::Added, DiffLine::Removed] {
        let side = lines.iter_mut().zip(&kinds).filter(|(_, kind)| **kind != other);
        colour_syntax(language, side.map(|(line, _)| line).collect());
    }
    let mut start = 0;
    for block in kinds.chunk_by(|a, b| a == b || (*a, *b) == (DiffLine::Removed, DiffLine::Added)) {
        let removed = block.iter().filter(|kind| **kind == DiffLine::Removed).count();
        let (old, new) = lines[start..start + block.len()].split_at_mut(removed);
        mark_changed_words(old, new);
        start += block.len();
    }
    indices.into_iter().zip(lines).collect()
}

fn colour_syntax(language: &str, lines: Vec<&mut StyledText>) {
    let paragraph = |line: &&mut StyledText| {
        let text = StyledText::new(line.as_str(), Style::new());
        Paragraph::styled(Margin::default(), text).next().unwrap_or_else(Paragraph::blank)
    };
    let document = Document {
        paragraphs: lines.iter().map(paragraph).collect(),
        code_blocks: vec![CodeBlock { language: language.into(), paragraphs: 0..lines.len() }],
    };
    let coloured = syntax::colour(&document, 0);
    for (index, line) in lines.into_iter().enumerate() {
        if let Some(text) = coloured.get(&index).and_then(|paragraph| paragraph.texts().first()) {
            line.clone_from(text);
        }
    }
}

/// A word of one of several lines.
struct Word {
    line: usize,
    range: Range<usize>,
    is_changed: bool,
}

fn words(lines: &[StyledText]) -> (Vec<Word>, Vec<&str>) {
    let words = lines.iter().enumerate().flat_map(|(line, text)| {
        // A dot or a colon between letters joins two names in code, though not in prose.
        let words =
            text.as_str().split_word_bounds().flat_map(|word| word.split_inclusive(['.', ':']));
        words.scan(0, move |end, word| {
            *end += word.len();
            Some((Word { line, range: *end - word.len()..*end, is_changed: true }, word))
        })
    });
    words.unzip()
}

fn mark_changed_words(old: &mut [StyledText], new: &mut [StyledText]) {
    let ((mut old_words, old_texts), (mut new_words, new_texts)) = (words(old), words(new));
    if old.is_empty() || new.is_empty() || old_words.len() + new_words.len() > MAX_WORDS {
        return;
    }
    for operation in capture_diff_slices(Algorithm::Myers, &old_texts, &new_texts) {
        if let DiffOp::Equal { old_index, new_index, len } = operation {
            let same =
                old_words[old_index..][..len].iter_mut().chain(&mut new_words[new_index..][..len]);
            same.for_each(|word| word.is_changed = false);
        }
    }
    for (lines, words) in [(old, old_words), (new, new_words)] {
        for words in words.chunk_by(|a, b| a.line == b.line) {
            mark_line(&mut lines[words[0].line], words);
        }
    }
}

/// A line that is mostly new is left unmarked, as its sign says all there is to say.
fn mark_line(line: &mut StyledText, words: &[Word]) {
    let size = |word: &Word| line.as_str()[word.range.clone()].trim().len();
    let kept: usize = words.iter().filter(|word| !word.is_changed).map(size).sum();
    if kept * 3 >= words.iter().map(size).sum() {
        let changed = words.iter().filter(|word| word.is_changed).map(|word| word.range.clone());
        *line = restyled(line, changed, CHANGED);
    }
}

/// The line with a modifier on some parts of it, which are in order.
pub(super) fn restyled(
    line: &StyledText,
    parts: impl Iterator<Item = Range<usize>>,
    modifier: Modifier,
) -> StyledText {
    let (mut styled, mut done) = (StyledText::default(), 0);
    let end = line.as_str().len();
    for part in parts.chain(std::iter::once(end..end)) {
        for (range, added) in [(done..part.start, Modifier::empty()), (part.clone(), modifier)] {
            line.spans(range)
                .for_each(|span| styled.push(&span.content, span.style.add_modifier(added)));
        }
        done = part.end;
    }
    styled
}
