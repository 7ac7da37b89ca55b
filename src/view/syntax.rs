//! Colours for code. This is slow, so it runs in the background, and the code is plain until then.

use std::collections::HashMap;
use std::sync::LazyLock;

use ratatui::style::{Color, Style};
use syntect::easy::HighlightLines;
use syntect::highlighting;
use syntect::parsing::SyntaxSet;
use two_face::theme::{EmbeddedLazyThemeSet, EmbeddedThemeName};

use super::markdown::Document;
use super::paragraph::{Paragraph, StyledText};

/// How much of one conversation's code is coloured, which bounds the work to about a second.
const MAX_BYTES: usize = 100_000;

/// A longer line is minified or data, on which a grammar can take very long.
const MAX_LINE_BYTES: usize = 500;

// These are unpacked at the first block of code, so no host and no first frame pays for them.
static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
static THEMES: LazyLock<EmbeddedLazyThemeSet> = LazyLock::new(two_face::theme::extra);

/// Coloured paragraphs, by the index of the plain ones that they replace.
pub(super) type ColouredCode = HashMap<usize, Paragraph>;

/// Colours the code from the paragraph at `start` on, and then the code before it.
pub(super) fn colour(document: &Document, start: usize) -> ColouredCode {
    let blocks = &document.code_blocks;
    let (earlier, later) =
        blocks.split_at(blocks.partition_point(|block| block.paragraphs.start < start));
    let mut coloured = ColouredCode::new();
    let mut bytes = 0;
    for block in later.iter().chain(earlier).filter(|block| !block.language.is_empty()) {
        let Some(syntax) = SYNTAXES.find_syntax_by_token(&block.language) else { continue };
        let mut highlighter = HighlightLines::new(syntax, THEMES.get(EmbeddedThemeName::Ansi));
        for index in block.paragraphs.clone() {
            let paragraph = &document.paragraphs[index];
            let line = paragraph.texts().first().map_or("", StyledText::as_str).to_owned() + "\n";
            bytes += line.len();
            if bytes > MAX_BYTES {
                return coloured;
            }
            if line.len() > MAX_LINE_BYTES {
                break;
            }
            let Ok(runs) = highlighter.highlight_line(&line, &SYNTAXES) else { break };
            let mut text = StyledText::default();
            for (style, run) in runs {
                text.push(run.trim_end_matches('\n'), style_of(style.foreground));
            }
            coloured.insert(index, paragraph.with_text(text));
        }
    }
    coloured
}

/// The ANSI theme names a colour of the terminal's own palette by an alpha of 0, and its number in red.
fn style_of(colour: highlighting::Color) -> Style {
    use Color::{Blue, Cyan, Green, Magenta, Red, Reset, Yellow};
    let palette = [Reset, Red, Green, Yellow, Blue, Magenta, Cyan];
    let named = palette.get(usize::from(colour.r)).filter(|_| colour.a == 0);
    Style::new().fg(named.copied().unwrap_or(Reset))
}
