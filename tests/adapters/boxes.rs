//! Input boxes that are cut off, or hold text that looks like their own frame.

use roost::agents::{self, InputBox};
use roost::job::Size;
use roost::terminal::{Profile, Terminal};

const COLS: usize = 50;

/// Marks in a picture: the cursor, the same with a reversed cell under it, and full screen.
const CURSOR: &str = "\x1b7";
const CARET: &str = "\x1b7\x1b[7m \x1b[m";
const FULL_SCREEN: &str = "\x1b[?1049h";

/// Reads a window that these rows fill. A row that starts with `=` is a rule with that label.
fn read(agent: &str, rows: &[&str]) -> Option<InputBox> {
    let mut terminal = Terminal::new(Size::new(COLS as u16, rows.len() as u16), Profile::default());
    let draw = |row: &&str| match row.strip_prefix('=') {
        Some(label) => format!("{:─<COLS$}", format!("──{label}")),
        None => (*row).to_owned(),
    };
    let picture = rows.iter().map(draw).collect::<Vec<_>>().join("\r\n");
    let visibility = if agent == "codex" { 'h' } else { 'l' };
    terminal.feed(format!("{picture}\x1b8\x1b[?25{visibility}").as_bytes());
    agents::named(agent).unwrap().input_box(&mut terminal.screen)
}

fn text(agent: &str, rows: &[&str]) -> Option<String> {
    read(agent, rows).map(|shown| shown.text)
}

#[test]
fn claudes_box_is_read_where_a_low_window_cuts_off_its_bottom_rule() {
    assert_eq!(text("claude", &[FULL_SCREEN, "=", &format!("❯ {CURSOR}")]).unwrap(), "");
    let scrolled = [FULL_SCREEN, "= ↑ 6 more ", "  seven", &format!("  eight{CURSOR}")];
    assert_eq!(text("claude", &scrolled).unwrap(), "seven\n  eight");
    let question =
        [FULL_SCREEN, "=", &format!("{CURSOR}❯ 3. Chat about this"), "", "Enter to select"];
    assert_eq!(text("claude", &question), None);
}

#[test]
fn claudes_box_is_read_where_its_text_is_taller_than_the_window() {
    let last = format!("  eight{CURSOR}");
    assert_eq!(text("claude", &["  seven", &last, "=", ""]).unwrap(), "seven\n  eight");
    assert_eq!(text("claude", &["❯ seven", &last, "=", ""]).unwrap(), "seven\n  eight");
    assert_eq!(text("claude", &["  seven", " Select one", &last, "=", ""]), None);
    assert_eq!(text("claude", &[FULL_SCREEN, "  seven", &last, "=", ""]), None);
}

#[test]
fn blank_rows_at_the_end_of_a_long_draft_are_no_empty_box() {
    let last = format!("  {CURSOR}");
    assert_eq!(text("claude", &["", &last, "=", ""]).unwrap(), "\n");
    assert_eq!(text("claude", &["= ↑ 2 more ", "", &last, "="]).unwrap(), "\n");
}

#[test]
fn a_typed_rule_is_text_in_pis_box() {
    let (strokes, end) = ("─".repeat(COLS - 1), format!("end{CARET}"));
    let shown = text("pi", &["=", "title", &format!("{strokes} "), &end, "="]);
    assert_eq!(shown.unwrap(), format!("title\n{strokes}\nend"));
    let shown = text("pi", &["=", "title", &format!("{strokes}{CARET}"), "="]);
    assert_eq!(shown.unwrap(), format!("title\n{strokes}"));
}

#[test]
fn a_draft_that_starts_with_a_blank_line_is_not_one_of_pis_pickers() {
    let (quote, field) = (format!("> quoted{CARET}"), format!("> {CARET}"));
    assert_eq!(text("pi", &["=", "", &format!("idea{CARET}"), "more", "="]).unwrap(), "idea\nmore");
    assert_eq!(text("pi", &["=", "", &quote, "="]).unwrap(), "> quoted");
    assert_eq!(text("pi", &["=", "", CARET, "="]).unwrap(), "\n");
    assert_eq!(text("pi", &["=", "", "Thinking Level", &field, "→ off", "="]), None);
    assert_eq!(text("pi", &["=", ">", "", &format!("→ Auto-compact{CURSOR}"), "="]), None);
}

#[test]
fn a_status_in_pis_rule_leaves_it_a_rule() {
    let status = format!("{:─<1$} ctx 0% ─", "─ scripted · off ", COLS - 9);
    assert_eq!(text("pi", &["=", &format!("idea{CARET}"), &status]).unwrap(), "idea");
}

#[test]
fn claudes_mode_is_not_read_from_a_status_line() {
    let mode = |pointer: char, footer: &[&str]| {
        let first = format!("{pointer} {CURSOR}");
        read("claude", &[&["=", &first, "="], footer].concat()).unwrap().mode
    };
    let (words, copy) = ("  bypass permissions on", "  ⏵⏵ bypass permissions on");
    assert_eq!(mode('❯', &[copy, "  ⏸ plan mode on (shift+tab to cycle)"]), Some("plan"));
    assert_eq!(mode('❯', &[words, "  Press Ctrl-C again to exit"]), None);
    assert_eq!(mode('!', &[copy, "  ! for shell mode"]), None);
}

#[test]
fn claudes_stash_is_read_below_its_box_out_of_full_screen() {
    let (first, notice) = (format!("❯ {CURSOR}"), "        ◐ medium · /effort · draft stashed");
    let has_stash = |rows: &[&str]| read("claude", rows).unwrap().has_stash;
    assert!(has_stash(&["", "=", &first, "=", "  ⏸ manual mode on", notice]));
    assert!(!has_stash(&["● I see no draft stashed", "=", &first, "=", "  ⏸ manual mode on"]));
}

#[test]
fn the_rows_that_claudes_box_has_scrolled_away_are_counted() {
    let row = format!("  three{CURSOR}");
    let hidden = |rows: &[&str]| read("claude", rows).map(|it| (it.hidden_rows, it.is_cut_off));
    assert_eq!(hidden(&["= ↑ 2 more ", &row, "= ↓ 16 more "]), Some((18, false)));
    assert_eq!(hidden(&["  two", &row, "="]), Some((0, true)));
}

#[test]
fn a_typed_arrow_is_text_in_codexs_box_and_a_scroll_mark_is_not() {
    assert_eq!(text("codex", &[&format!("› ↑ {CURSOR}"), "="]).unwrap(), "↑");
    let marked = format!("› go ↓{CURSOR}\x1b[{COLS}G\x1b[2m↑\x1b[m");
    assert_eq!(text("codex", &[&marked, "="]).unwrap(), "go ↓");
}

#[test]
fn codex_gets_no_paste_that_it_would_replace_with_an_image() {
    let pastes = |text| agents::named("codex").unwrap().pastes(text);
    for text in ["shot.png ", "'my shot.v2.JPG' ", "file:///a/shot.webp. "] {
        assert_eq!(pastes(text).concat(), text);
        let extension = |paste: &str| paste.rsplit_once('.').map_or(0, |(_, rest)| rest.len());
        assert!(pastes(text).into_iter().all(|paste| extension(paste) == 0), "{text}");
    }
}
