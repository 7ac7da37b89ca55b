//! The one table of keys. The footer, the help, the settings and the docs all come from it.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyModifiers};
use serde::{Deserialize, Serialize};

/// A key press, the same whichever way the terminal encoded it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Key {
    pub code: KeyCode,
    pub mods: KeyModifiers,
}

const MODIFIERS: [(&str, KeyModifiers); 3] = [
    ("ctrl+", KeyModifiers::CONTROL),
    ("alt+", KeyModifiers::ALT),
    ("shift+", KeyModifiers::SHIFT),
];

const NAMED: [(&str, KeyCode); 14] = [
    ("enter", KeyCode::Enter),
    ("space", KeyCode::Char(' ')),
    ("tab", KeyCode::Tab),
    ("esc", KeyCode::Esc),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pgup", KeyCode::PageUp),
    ("pgdn", KeyCode::PageDown),
];

impl Key {
    pub const fn plain(code: KeyCode) -> Self {
        Self { code, mods: KeyModifiers::NONE }
    }

    pub const fn ctrl(c: char) -> Self {
        Self { code: KeyCode::Char(c), mods: KeyModifiers::CONTROL }
    }

    /// The character that it types, if it types one.
    pub fn text(self) -> Option<char> {
        self.code.as_char().filter(|_| (self.mods - KeyModifiers::SHIFT).is_empty())
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase().replace(' ', "");
        let (mut rest, mut mods) = (lower.as_str(), KeyModifiers::NONE);
        while let Some((name, bit)) = MODIFIERS.iter().find(|(name, _)| rest.starts_with(name)) {
            (rest, mods) = (&rest[name.len()..], mods | *bit);
        }
        let function = rest.strip_prefix('f').and_then(|n| n.parse().ok());
        let code = (NAMED.iter().find(|(name, _)| *name == rest).map(|(_, code)| *code))
            .or(function.filter(|n| (1..=12).contains(n)).map(KeyCode::F))
            .or(rest.parse().ok().map(KeyCode::Char))
            .ok_or_else(|| format!("`{text}` is not a key; write one like `ctrl+x` or `f2`"))?;
        Ok(Self { code, mods })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, _) in MODIFIERS.iter().filter(|(_, bit)| self.mods.contains(*bit)) {
            f.write_str(name)?;
        }
        match (NAMED.iter().find(|(_, code)| *code == self.code), self.code) {
            (Some((name, _)), _) => f.write_str(name),
            (None, KeyCode::F(n)) => write!(f, "f{n}"),
            (None, code) => write!(f, "{code}"),
        }
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.to_string()
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

macro_rules! actions {
    ($($action:ident $name:literal $keys:literal $help:literal)*) => {
        /// Something that a key does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
        pub enum KeyAction {
            $(#[serde(rename = $name)] $action,)*
        }

        /// Each action with its name in the settings, its default keys and what it does.
        pub const ACTIONS: &[(KeyAction, &str, &str, &str)] =
            &[$((KeyAction::$action, $name, $keys, $help),)*];
    };
}

actions! {
    Open "open" "enter" "Open the job, or send what is typed"
    Detach "detach" "ctrl+z" "Come back from an open job"
    Peek "peek" "space" "Peek and reply"
    SendNow "send_now" "alt+enter" "Interrupt the turn and send the reply"
    Next "next" "tab" "Go to the next job that needs input"
    Up "up" "up" "Move up"
    Down "down" "down" "Move down"
    PageUp "page_up" "pgup" "Move or scroll a page up"
    PageDown "page_down" "pgdn" "Move or scroll a page down"
    Fold "fold" "left" "Fold the group; in a peek, the previous tab"
    Unfold "unfold" "right" "Unfold the group; in a peek, the next tab"
    Interrupt "interrupt" "ctrl+k" "Interrupt the turn"
    Stop "stop" "ctrl+x" "Stop; again within 2 s to remove"
    Pin "pin" "ctrl+t" "Pin or unpin"
    Rename "rename" "ctrl+r" "Rename"
    Archive "archive" "ctrl+a" "Archive or unarchive"
    Dismiss "dismiss" "ctrl+d" "Mark a question done, or discard a draft"
    Withdraw "withdraw" "ctrl+w" "In a peek, take back the last unsent reply"
    Resend "resend" "ctrl+y" "In a peek, resend held and uncertain replies"
    Find "find" "ctrl+f" "Find"
    Group "group" "ctrl+s" "Group by state or by directory"
    Project "project" "ctrl+l" "Show only this project, or all"
    Options "options" "ctrl+o" "Agent, model, directory, worktree of new jobs"
    Follow "follow" "ctrl+b" "Follow Claude Code's background chats"
    Newline "newline" "ctrl+j shift+enter" "New line"
    Editor "editor" "ctrl+g" "Write in $VISUAL or $EDITOR"
    Older "older" "ctrl+p" "Recall an earlier prompt"
    Newer "newer" "ctrl+n" "Recall a later prompt"
    Help "help" "?" "This help"
    Back "back" "esc ctrl+c" "Go back, then quit; jobs go on"
}

/// The keys in force.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyBindings(Vec<(KeyAction, Key)>);

impl Default for KeyBindings {
    fn default() -> Self {
        let defaults = ACTIONS.iter().flat_map(|(action, _, keys, _)| {
            keys.split(' ').filter_map(|key| Some((*action, key.parse().ok()?)))
        });
        Self(defaults.collect())
    }
}

impl KeyBindings {
    pub fn rebind(&mut self, action: KeyAction, key: Key) {
        self.0.retain(|(bound, _)| *bound != action);
        self.0.insert(self.0.partition_point(|(bound, _)| *bound < action), (action, key));
    }

    /// The name of another action that has the same key.
    pub fn rival(&self, action: KeyAction) -> Option<&'static str> {
        let key = self.key(action);
        let (rival, _) = self.0.iter().find(|(other, bound)| *other != action && *bound == key)?;
        ACTIONS.iter().find(|entry| entry.0 == *rival).map(|entry| entry.1)
    }

    pub fn action(&self, key: Key) -> Option<KeyAction> {
        self.0.iter().find(|(_, bound)| *bound == key).map(|(action, _)| *action)
    }

    pub fn all(&self, action: KeyAction) -> impl Iterator<Item = Key> {
        self.0.iter().filter(move |(bound, _)| *bound == action).map(|(_, key)| *key)
    }

    pub fn key(&self, action: KeyAction) -> Key {
        self.all(action).next().expect("every action has a key")
    }
}
