//! Settings and paths. A repository can only offer the commands in `project`.

mod bindings;
mod keys;
mod paths;
mod project;
mod settings;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

pub use bindings::{ACTIONS, ActionInfo};
pub(crate) use bindings::{KeyAction, KeyBindings};
pub use keys::Key;
pub use paths::{JobPaths, Paths};
pub(crate) use paths::{tilde, untilde};
pub(crate) use project::{Commands, PROJECT_FILE, Project, ProjectFile};
pub(crate) use settings::Settings;

use crate::agents;
use crate::job::Env;

/// Far more than any settings file.
const MAX_BYTES: u64 = 1 << 20;

/// Ten years, which is never, and keeps deadlines clear of overflow.
pub(crate) const MAX_MINUTES: f64 = 5_256_000.0;

/// How the view gets the user's attention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Notify {
    /// The terminal's own notification where it is known to have one, and otherwise its bell.
    #[default]
    Auto,
    Bell,
    Off,
}

/// An `[agents.NAME]` table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    pub(crate) extends: Option<String>,
    pub(crate) command: Option<String>,
    pub(crate) args: Vec<String>,
    pub(crate) env: Env,
    pub(crate) resume: Option<Vec<String>>,
    /// Offered when a model is chosen in the view.
    pub(crate) models: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    default_agent: Option<Spanned<String>>,
    reap_idle_minutes: Option<Spanned<f64>>,
    worktree: bool,
    mouse: Option<bool>,
    notify: Notify,
    notify_command: Option<String>,
    keys: BTreeMap<KeyAction, Spanned<Key>>,
    agents: BTreeMap<String, Spanned<AgentConfig>>,
    projects: BTreeMap<String, Spanned<project::CommandsTable>>,
}

/// The user's `config.toml`, checked, with the defaults filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub(crate) default_agent: Option<String>,
    /// `None` is never.
    pub(crate) reap_idle: Option<Duration>,
    pub(crate) worktree: bool,
    pub(crate) mouse: bool,
    pub(crate) notify: Notify,
    pub(crate) notify_command: Option<String>,
    pub(crate) keys: KeyBindings,
    /// The user's own agents and their changes to the built-in ones, by name.
    pub agents: BTreeMap<String, AgentConfig>,
    projects: BTreeMap<PathBuf, Commands>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            default_agent: None,
            reap_idle: Some(Duration::from_secs(3600)),
            worktree: false,
            mouse: true,
            notify: Notify::default(),
            notify_command: None,
            keys: KeyBindings::default(),
            agents: BTreeMap::new(),
            projects: BTreeMap::new(),
        }
    }
}

/// An idle limit in minutes, where zero is never.
pub(crate) fn idle_limit(minutes: f64) -> Result<Option<Duration>, String> {
    if !(0.0..=MAX_MINUTES).contains(&minutes) {
        return Err(format!("the minutes must be from 0 (never) to {MAX_MINUTES}"));
    }
    Ok((minutes > 0.0).then(|| Duration::from_secs_f64(minutes * 60.0)))
}

/// "did you mean …?" for the nearest of `known`, if one is near.
pub(crate) fn suggestion<'a>(
    wrong: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    const NEAR: f64 = 0.8;
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(wrong, name), name));
    let (_, best) = scored.filter(|(score, _)| *score > NEAR).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("did you mean `{best}`?"))
}

impl AgentConfig {
    /// With `~` in its arguments and variables written out.
    pub(crate) fn expanded(mut self, home: Option<&Path>) -> Self {
        let words = self.args.iter_mut().chain(self.resume.iter_mut().flatten());
        for word in words.chain(self.env.values_mut()) {
            *word = untilde(word, home).to_string_lossy().into_owned();
        }
        self
    }
}

/// The text of a settings file, or `None` if there is no such file.
fn read_text(path: &Path) -> Result<Option<String>, String> {
    match std::fs::metadata(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        // Reading a pipe could wait for ever. Some people link the file to /dev/null.
        Ok(found) if !found.is_file() && path.canonicalize().is_ok_and(|to| to != *"/dev/null") => {
            Err("it is not a plain file".to_owned())
        }
        Ok(found) if found.len() > MAX_BYTES => Err("it is over the limit of 1 MB".to_owned()),
        _ => std::fs::read_to_string(path).map(Some).map_err(|error| match error.kind() {
            std::io::ErrorKind::InvalidData => "it is not UTF-8; save it as that".to_owned(),
            _ => error.to_string(),
        }),
    }
}

fn lines_before(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Names the line of a mistake.
fn at_line(text: &str, offset: usize, why: &str) -> String {
    format!("line {}: {}", lines_before(text, offset) + 1, crate::job::text::line(why))
}

fn parse_toml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text.split('\n').nth(lines_before(text, offset)).unwrap_or_default();
        let pasted = line.contains('\u{a0}').then_some("; retype its no-break spaces");
        at_line(text, offset, &(reword(error.message()) + pasted.unwrap_or_default()))
    })
}

impl Config {
    /// Reads the file. A missing one means the defaults.
    pub(crate) fn load(path: &Path) -> Result<Self, String> {
        let config = read_text(path).and_then(|text| Self::parse(&text.unwrap_or_default()));
        config.map_err(|why| format!("{}: {why}", path.display()))
    }

    /// Reads the text of a settings file. An error names its line.
    pub fn parse(text: &str) -> Result<Self, String> {
        let at = |offset: usize, why: &str| at_line(text, offset, why);
        let file: File = parse_toml(text)?;
        let mut config = Self {
            worktree: file.worktree,
            mouse: file.mouse.unwrap_or(true),
            notify: file.notify,
            notify_command: file.notify_command,
            ..Self::default()
        };
        if let Some(minutes) = file.reap_idle_minutes {
            config.reap_idle =
                idle_limit(*minutes.get_ref()).map_err(|why| at(minutes.span().start, &why))?;
        }
        for key in file.keys.values() {
            config.keys.release(*key.get_ref());
        }
        for (action, key) in &file.keys {
            config.keys.rebind(*action, *key.get_ref());
        }
        for (action, key) in &file.keys {
            let offset = key.span().start;
            let key = key.get_ref();
            if let Some(other) = config.keys.conflict(*action) {
                return Err(at(
                    offset,
                    &format!("{key} is the key of `{other}`; give that another"),
                ));
            }
            if *action == KeyAction::Detach && key.text().is_some() {
                return Err(at(offset, "the detach key must not be one that types; add ctrl+"));
            }
        }
        for (name, agent) in file.agents {
            check_agent(&name, agent.get_ref()).map_err(|why| at(agent.span().start, &why))?;
            config.agents.insert(name, agent.into_inner());
        }
        for (path, table) in file.projects {
            let path = untilde(&path, std::env::home_dir().as_deref());
            if !path.is_absolute() {
                return Err(at(table.span().start, "a project's path must start with / or ~/"));
            }
            config.projects.insert(path, table.into_inner().checked(text)?);
        }
        if let Some(name) = file.default_agent {
            config.check_name(name.get_ref()).map_err(|why| at(name.span().start, &why))?;
            config.default_agent = Some(name.into_inner());
        }
        Ok(config)
    }

    /// The built-in agents, then the user's own.
    pub(crate) fn agent_names(&self) -> Vec<&str> {
        let own =
            self.agents.keys().map(String::as_str).filter(|name| agents::named(name).is_none());
        agents::names().map(|name| name as &str).chain(own).collect()
    }

    pub(crate) fn check_name(&self, agent: &str) -> Result<(), String> {
        let names = self.agent_names();
        if names.contains(&agent) {
            return Ok(());
        }
        let advice = suggestion(agent, names.iter().copied());
        let advice = advice.unwrap_or_else(|| format!("the agents are {}", names.join(", ")));
        Err(format!("no agent is named `{agent}`; {advice}"))
    }
}

fn check_agent(name: &str, agent: &AgentConfig) -> Result<(), String> {
    let base = agent.extends.as_deref().unwrap_or(name);
    match (agents::named(base), agent) {
        (None, AgentConfig { extends: Some(_), .. }) => Err(format!(
            "agents.{name} extends `{base}`, which is not {}",
            agents::names_in_words()
        )),
        (None, AgentConfig { command: None, .. }) => {
            Err(format!("agents.{name} needs a `command`, or `extends`"))
        }
        (Some(_), AgentConfig { resume: Some(_), .. }) => {
            Err(format!("agents.{name} is resumed as {base} is; remove `resume`"))
        }
        (_, AgentConfig { resume: Some(argv), .. }) if argv.is_empty() => {
            Err(format!("agents.{name} has an empty `resume`; name a program or remove it"))
        }
        _ => Ok(()),
    }
}

/// Turns serde's "unknown field `x`, expected one of …" into a suggestion.
fn reword(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next().filter(|_| message.starts_with("unknown")) {
        Some(wrong) => suggestion(wrong, quoted)
            .map_or_else(|| message.to_owned(), |hint| format!("`{wrong}` is unknown; {hint}")),
        None => message.replace("expected f64", "expected a number, without quotes"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_gets_its_line_and_cause() {
        for (text, error) in [
            (
                "\nreap_idle_minute = 5",
                "line 2: `reap_idle_minute` is unknown; did you mean `reap_idle_minutes`?",
            ),
            ("reap_idle_minutes = -1", "line 1: the minutes must be from 0"),
            ("reap_idle_minutes = \"5\"", "line 1: invalid type: string \"5\", expected a number"),
            (
                "\nmouse\u{a0}=\u{a0}true",
                "line 2: invalid unquoted key, expected letters, numbers, `-`, `_`; retype its no-break spaces",
            ),
            (
                "default_agent = 'cluade'",
                "line 1: no agent is named `cluade`; did you mean `claude`?",
            ),
            ("[keys]\ndetatch = 'ctrl+q'", "line 2: `detatch` is unknown; did you mean `detach`?"),
            ("[keys]\nstop = 'ctrl+t'", "line 2: ctrl+t is the key of `pin`"),
            ("[keys]\nstop = 'strg+t'", "line 2: `strg+t` is not a key"),
            ("[keys]\ndetach = 'q'", "line 2: the detach key must not be one that types"),
            ("\n\n[agents.mine]\nargs = []", "line 3: agents.mine needs a `command`"),
        ] {
            let found = Config::parse(text).unwrap_err();
            assert!(found.starts_with(error), "{found}");
        }
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let clean = "reap_idle_minutes = 5\n[keys]\ndetach = \"ctrl+]\"\n";
        let saved = format!("\u{feff}{}", clean.replace('\n', "  \r\n"));
        assert_eq!(Config::parse(&saved), Config::parse(clean));
        assert_eq!(Config::parse(clean).unwrap().reap_idle, Some(Duration::from_secs(300)));
    }

    #[test]
    fn a_users_key_wins_over_the_default_of_an_optional_action_only() {
        let keys = Config::parse("[keys]\npage_up = 'ctrl+u'\ndetach = 'ctrl+space'").unwrap().keys;
        assert_eq!(keys.action(Key::ctrl('u')), Some(KeyAction::PageUp));
        assert_eq!(keys.detach().to_string(), "ctrl+space");
        assert_eq!([KeyAction::Undo, KeyAction::Palette].map(|it| keys.label(it)), ["no key", ":"]);
        for taken in ["pin = 'ctrl+z'", "pin = 'f5'\nundo = 'f5'"] {
            let error = Config::parse(&format!("[keys]\n{taken}")).unwrap_err();
            assert!(error.contains("is the key of"), "{error}");
        }
    }

    #[test]
    fn default_keys_are_distinct_and_read_back_as_written() {
        let keys = KeyBindings::default();
        for ActionInfo { action, default_keys: written, .. } in ACTIONS {
            assert_eq!(keys.conflict(*action), None);
            assert_eq!(keys.all(*action).map(String::from).collect::<Vec<_>>().join(" "), *written);
        }
    }
}
