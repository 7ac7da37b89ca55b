//! Turns an agent's Markdown into paragraphs.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use unicode_width::UnicodeWidthStr;

use super::paragraph::{Margin, Paragraph, StyledText};
use super::theme::{ACCENT, BOLD, DIM};

/// Deeper lists and quotations are indented no further, which leaves room for their text.
const MAX_DEPTH: usize = 8;

/// More columns than the widest window can show.
const MAX_COLUMNS: usize = 64;

/// Paragraphs, and which of them are code.
#[derive(Default)]
pub(super) struct Document {
    pub(super) paragraphs: Vec<Paragraph>,
    pub(super) code_blocks: Vec<CodeBlock>,
}

pub(super) struct CodeBlock {
    pub(super) language: String,
    pub(super) paragraphs: Range<usize>,
}

impl Document {
    pub(super) fn add_markdown(&mut self, markdown: &str) {
        let options =
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        let mut writer = Writer { document: std::mem::take(self), ..Writer::default() };
        Parser::new_ext(markdown, options).for_each(|event| writer.on_event(event));
        writer.end_text();
        *self = writer.document;
    }
}

#[derive(Default)]
struct Writer {
    document: Document,
    /// The line or the cell that is being written.
    text: StyledText,
    /// The style inside each open tag.
    styles: Vec<Style>,
    /// The margin of each open quotation, list item and code block.
    margins: Vec<Margin>,
    /// The next number of each open list, or `None` for bullets.
    lists: Vec<Option<u64>>,
    /// The address of each open link or image.
    links: Vec<String>,
    table: Vec<Vec<StyledText>>,
    /// Whether a block has ended, so that an empty row comes before the next.
    needs_gap: bool,
}

impl Writer {
    fn on_event(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            // Angle brackets in an answer are mostly types and placeholders, so HTML stays text.
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text),
            Event::Code(code) => self.text.push(&code, self.style().patch(ACCENT)),
            // Agents write for a terminal, where a new line stays one.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(is_done) => self.write(if is_done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                self.start_block();
                let margin = self.take_margin();
                self.document.paragraphs.push(Paragraph::rule(margin));
                self.needs_gap = true;
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        let style = match tag {
            Tag::Heading { .. } => ACCENT.patch(BOLD),
            Tag::Strong | Tag::TableHead => BOLD,
            Tag::Emphasis => Style::new().italic(),
            Tag::Strikethrough => Style::new().crossed_out(),
            Tag::Link { .. } | Tag::Image { .. } => Style::new().underlined(),
            _ => Style::new(),
        };
        self.styles.push(self.style().patch(style));
        match tag {
            Tag::Paragraph | Tag::Heading { .. } | Tag::HtmlBlock | Tag::Table(_) => {
                self.start_block()
            }
            Tag::BlockQuote(_) => {
                self.start_block();
                self.margins.push(Margin {
                    first_row: "▎ ".into(),
                    other_rows: "▎ ".into(),
                    style: DIM,
                });
            }
            Tag::CodeBlock(kind) => self.start_code(&kind),
            Tag::List(first) => {
                self.start_block();
                self.lists.push(first);
            }
            Tag::Item => {
                self.start_block();
                let mut mark = "• ".to_owned();
                if let Some(Some(number)) = self.lists.last_mut() {
                    mark = format!("{number}. ");
                    *number += 1;
                }
                self.margins.push(Margin::hanging(&mark, DIM));
            }
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string())
            }
            _ => {}
        }
    }

    fn start_code(&mut self, kind: &CodeBlockKind<'_>) {
        self.start_block();
        self.margins.push(Margin::hanging("  ", DIM));
        let language = match kind {
            CodeBlockKind::Fenced(info) => info.split([' ', ',']).next().unwrap_or_default(),
            CodeBlockKind::Indented => "",
        };
        let start = self.document.paragraphs.len();
        self.document
            .code_blocks
            .push(CodeBlock { language: language.into(), paragraphs: start..start });
    }

    fn end(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock => self.end_block(),
            TagEnd::BlockQuote(_) => {
                self.margins.pop();
            }
            TagEnd::CodeBlock => {
                self.end_block();
                self.margins.pop();
                if let Some(block) = self.document.code_blocks.last_mut() {
                    block.paragraphs.end = self.document.paragraphs.len();
                }
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.needs_gap |= self.lists.is_empty();
            }
            TagEnd::Item => {
                // An answer such as "42." is an item with nothing but its mark.
                let has_mark =
                    self.margins.last().is_some_and(|margin| margin.first_row != margin.other_rows);
                if has_mark {
                    self.end_line()
                } else {
                    self.end_text()
                }
                self.margins.pop();
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.text);
                if let Some(row) = self.table.last_mut().filter(|row| row.len() < MAX_COLUMNS) {
                    row.push(cell);
                }
            }
            TagEnd::Table => {
                let margin = self.take_margin();
                self.document
                    .paragraphs
                    .extend(Paragraph::table(&margin, std::mem::take(&mut self.table)));
                self.needs_gap = true;
            }
            TagEnd::Link | TagEnd::Image => {
                let address = self.links.pop().unwrap_or_default();
                if !self.text.as_str().ends_with(&address) {
                    self.text.push(&format!(" ({address})"), DIM);
                }
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn write(&mut self, text: &str) {
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 {
                self.end_line();
            }
            self.text.push(line, self.style());
        }
    }

    fn start_block(&mut self) {
        self.end_text();
        if std::mem::take(&mut self.needs_gap) {
            self.document.paragraphs.push(Paragraph::blank());
        }
    }

    fn end_block(&mut self) {
        self.end_text();
        self.needs_gap = true;
    }

    /// Ends the line, unless nothing is on it.
    fn end_text(&mut self) {
        if self.text.as_str().width() > 0 {
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        let margin = self.take_margin();
        self.document.paragraphs.extend(Paragraph::styled(margin, std::mem::take(&mut self.text)));
    }

    /// The open margins as one. An item's mark is in it only the first time.
    fn take_margin(&mut self) -> Margin {
        let mut whole = Margin { style: DIM, ..Margin::default() };
        for margin in self.margins.iter_mut().take(MAX_DEPTH) {
            whole.first_row += &std::mem::replace(&mut margin.first_row, margin.other_rows.clone());
            whole.other_rows += &margin.other_rows;
        }
        whole
    }
}
