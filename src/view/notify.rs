//! Reaching the user's desktop through their terminal, which works over SSH too.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::config::Notify;
use crate::job::{Env, text};

/// More than a desktop notification shows.
const COLUMNS: usize = 160;

const BELL: &str = "\x07";

/// The bytes of a notification.
pub(super) fn notification(setting: Notify, env: &Env, title: &str, body: &str) -> String {
    let variable = |name| env.get(name).map_or("", String::as_str);
    let message = text::fit(
        &text::line(&format!("{title}{}{body}", if body.is_empty() { "" } else { ": " })),
        COLUMNS,
    );
    // A multiplexer passes on nothing but the bell.
    let multiplexed = ["TMUX", "STY", "ZELLIJ"].iter().any(|name| env.contains_key(*name));
    if setting == Notify::Off {
        return String::new();
    }
    if setting == Notify::Bell || multiplexed {
        return BELL.into();
    }
    match (variable("TERM"), variable("TERM_PROGRAM")) {
        ("xterm-kitty", _) => format!("\x1b]99;;roost: {message}\x1b\\"),
        // The prefix keeps a name that starts with a digit from being taken as a subcommand.
        ("xterm-ghostty" | "wezterm", _) | (_, "iTerm.app" | "WezTerm" | "ghostty") => {
            format!("\x1b]9;roost: {message}\x1b\\")
        }
        ("foot" | "foot-extra", _) => {
            format!("\x1b]777;notify;roost;{}\x1b\\", message.replace(';', ","))
        }
        _ => BELL.into(),
    }
}

/// The bytes that put the number of jobs that need the user in the window's title.
pub(super) fn title(needs_input: usize) -> String {
    let count = if needs_input > 0 { format!("({needs_input}) ") } else { String::new() };
    format!("\x1b]2;{count}roost\x1b\\")
}

/// The bytes that put text on the clipboard. It may be pasted into a shell, so it loses its escapes.
pub(super) fn copy(text: &str) -> String {
    let parts: Vec<_> = text.split('\t').map(text::plain).collect();
    format!("\x1b]52;c;{}\x1b\\", STANDARD.encode(parts.join("\t")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jobs_text_cannot_end_the_notification_that_carries_it() {
        let env = Env::from([("TERM_PROGRAM".into(), "WezTerm".into())]);
        let bytes = notification(Notify::Auto, &env, "4;x", "a\x07\x1b]0;b\u{9c}");
        assert_eq!(bytes, "\x1b]9;roost: 4;x: a]0;b\x1b\\");
    }
}
