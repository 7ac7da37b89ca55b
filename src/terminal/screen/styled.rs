//! Styled text, as in `screen.txt` and the history: lines with no escape but SGR.

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use super::grid::nonzero;
use crate::job::text;

/// The text without its styles.
pub fn plain(styled: &str) -> String {
    vt100::capture::basic_formatted_to_plain(styled).collect()
}

/// The text for ratatui.
pub(crate) fn styled_lines(styled: &str) -> Vec<Line<'static>> {
    // A screen of one cell serves as the pen.
    let mut pen = vt100::Parser::new(nonzero(1), nonzero(1), 0);
    let lines = styled.lines().map(|line| {
        let spans = line.split('\x1b').enumerate().map(|(index, piece)| {
            let start = if index == 0 { 0 } else { piece.find('m').map_or(0, |at| at + 1) };
            if start > 0 {
                pen.process(b"\x1b");
                pen.process(&piece.as_bytes()[..start]);
            }
            Span::styled(text::plain(&piece[start..]), style_of(pen.screen()))
        });
        spans.filter(|span| !span.content.is_empty()).collect()
    });
    lines.collect()
}

fn style_of(pen: &vt100::Screen) -> Style {
    let colour = |colour| match colour {
        vt100::Color::Default => Color::Reset,
        vt100::Color::Idx(index) => Color::Indexed(index),
        vt100::Color::Rgb(r, g, b) => Color::Rgb(r, g, b),
    };
    let mut marks = Modifier::empty();
    marks.set(Modifier::BOLD, pen.bold());
    marks.set(Modifier::DIM, pen.dim());
    marks.set(Modifier::ITALIC, pen.italic());
    marks.set(Modifier::UNDERLINED, pen.underline());
    marks.set(Modifier::REVERSED, pen.inverse());
    Style::new().fg(colour(pen.fgcolor())).bg(colour(pen.bgcolor())).add_modifier(marks)
}
