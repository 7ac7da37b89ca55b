//! The footer: what the most useful keys would do now. The keys come from the table in force.

use super::app::{App, Mode};
use super::compose::{Meaning, slash_command};
use crate::config::KeyAction::{self, *};
use crate::job::{Ability, Row, RowState, text};

type Hints = Vec<(KeyAction, String)>;

fn hints<const N: usize>(list: [(bool, KeyAction, &str); N]) -> Hints {
    list.into_iter()
        .filter(|hint| hint.0)
        .map(|(_, action, label)| (action, label.into()))
        .collect()
}

impl App {
    /// In order of importance, as a narrow footer drops the last ones.
    pub fn hints(&self) -> Hints {
        match (&self.mode, self.subject()) {
            (Mode::Peek(_), Some(row)) => self.peek_hints(&row),
            (Mode::Find, _) => {
                hints([(true, Open, "keep these"), (true, Down, "move"), (true, Back, "clear")])
            }
            (Mode::Rename(..), _) => hints([(true, Open, "rename"), (true, Back, "cancel")]),
            (Mode::Options(_), _) => hints([
                (true, Next, "complete"),
                (true, Down, "next field"),
                (true, Open, "use these"),
                (true, Back, "cancel"),
            ]),
            (Mode::Follow(..), _) => hints([(true, Open, "follow"), (true, Back, "cancel")]),
            (Mode::Help(_), _) => hints([(true, Back, "back"), (true, Down, "scroll")]),
            _ if self.has_text() => {
                let typed = self.task.shown();
                let send = match slash_command(&typed) {
                    _ if typed.starts_with('!') => "run it in your shell".into(),
                    Some(word) => format!("start with the agent's own {word}"),
                    None => "start".to_owned(),
                };
                hints([
                    (true, Open, &send),
                    (true, Newline, "new line"),
                    (true, Options, "options"),
                    (true, Editor, "editor"),
                ])
            }
            (_, Some(row)) => {
                let open = if row.can(Ability::StartAgain) {
                    "start"
                } else if row.reaped {
                    "wake"
                } else {
                    "open"
                };
                let takes_reply = row.resumable || !row.can(Ability::StartAgain);
                let peek = if row.dialog.is_some() {
                    "answer"
                } else if takes_reply {
                    "reply"
                } else {
                    "peek"
                };
                let asked =
                    row.state == RowState::NeedsInput && row.dialog.is_none() && row.resumable;
                let dismiss = if row.problem.is_some() { "drop the reply" } else { "mark done" };
                hints([
                    (!self.query.is_empty(), Back, "clear the search"),
                    (true, Open, open),
                    (true, Peek, peek),
                    (row.draft, Dismiss, "discard the draft"),
                    (row.can(Ability::Resend), Resend, "resend"),
                    (true, Stop, if row.can(Ability::StartAgain) { "remove" } else { "stop" }),
                    (row.state == RowState::Working, Interrupt, "interrupt"),
                    (asked && !row.draft, Dismiss, dismiss),
                    (
                        row.can(Ability::StartAgain) || row.reaped,
                        Archive,
                        if row.archived { "unarchive" } else { "archive" },
                    ),
                    (true, Find, "find"),
                    (true, Help, "help"),
                ])
            }
            (_, None) => hints([
                (!self.list.items.is_empty(), Open, "unfold"),
                (true, Options, "options"),
                (true, Back, if self.query.is_empty() { "quit" } else { "clear the search" }),
                (true, Help, "help"),
            ]),
        }
    }

    fn peek_hints(&self, row: &Row) -> Hints {
        let next =
            self.list.next_in_need().map(|row| format!("next: {}", text::fit(&row.name, 16)));
        if !self.has_text() {
            let unsent = row.replies_waiting > 0 || row.can(Ability::Resend);
            return hints([
                (self.peek().is_some_and(|peek| peek.has_more_below()), PageDown, "more"),
                (row.draft, Dismiss, "discard the draft"),
                (next.is_some(), Next, next.as_deref().unwrap_or_default()),
                (row.can(Ability::Resend), Resend, "resend"),
                (unsent, Withdraw, "take back"),
                (row.dialog.is_some(), Interrupt, "decline"),
                (true, Open, "open"),
                (!row.resumable && row.state == RowState::NeedsInput, SendNow, "send just Enter"),
                (true, Unfold, "next tab"),
                (true, PageUp, "scroll"),
                (true, Back, "back"),
            ]);
        }
        let meaning = self.meaning(row);
        let send = match &meaning {
            Meaning::Secret => "type it; nothing is stored".into(),
            Meaning::Pick(id, number) => {
                match row.dialog.as_ref().filter(|dialog| dialog.id == *id) {
                    Some(dialog) => match dialog.options.get(number.wrapping_sub(1)) {
                        Some(option) => format!("pick {}", text::fit(option, 40)),
                        None => "there is no such option".into(),
                    },
                    None => "that dialog has gone".into(),
                }
            }
            Meaning::DeclineAndSend => "decline the dialog and send this".into(),
            Meaning::Command(word) => format!("run the agent's own {word}"),
            Meaning::Text => "send".into(),
        };
        let busy =
            meaning == Meaning::Text && (row.state == RowState::Working || row.dialog.is_some());
        let now = if row.resumable { "interrupt and send" } else { "type it now" };
        hints([
            (true, Open, &send),
            (busy, SendNow, now),
            (!row.secret, Newline, "new line"),
            (true, Back, "back"),
        ])
    }
}
