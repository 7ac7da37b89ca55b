//! Getting the user's attention through their terminal, which works over SSH too.

use crate::config::Notify;
use crate::job::{Env, text};

/// More than a desktop notification shows.
const COLUMNS: usize = 160;

/// The bytes of a notification.
pub fn notification(setting: Notify, env: &Env, title: &str, body: &str) -> String {
    let variable = |name| env.get(name).map_or("", String::as_str);
    let said = text::fit(
        &text::line(&format!("{title}{}{body}", if body.is_empty() { "" } else { ": " })),
        COLUMNS,
    );
    // A multiplexer passes on nothing but the bell.
    let multiplexed = ["TMUX", "STY", "ZELLIJ"].iter().any(|name| env.contains_key(*name));
    match (setting, variable("TERM"), variable("TERM_PROGRAM")) {
        (Notify::Off, ..) => String::new(),
        _ if setting == Notify::Bell || multiplexed => "\x07".into(),
        (_, "xterm-kitty", _) => format!("\x1b]99;;roost: {said}\x1b\\"),
        // The prefix keeps a name that starts with a digit from being taken as a subcommand.
        (_, "xterm-ghostty" | "wezterm", _) | (_, _, "iTerm.app" | "WezTerm" | "ghostty") => {
            format!("\x1b]9;roost: {said}\x1b\\")
        }
        (_, "foot" | "foot-extra", _) => {
            format!("\x1b]777;notify;roost;{}\x1b\\", said.replace(';', ","))
        }
        _ => "\x07".into(),
    }
}

/// The bytes that put the number of jobs that need the user in the window's title.
pub fn title(need_you: usize) -> String {
    let count = if need_you > 0 { format!("({need_you}) ") } else { String::new() };
    format!("\x1b]2;{count}roost\x1b\\")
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
