//! A job's environment, split into what may be stored and what stays in memory.
//!
//! Of a secret, only its name and a salted hash are stored. Once the memory is gone, as after a
//! reboot, a value from elsewhere stands in for it only if the hash shows it to be the same, or the
//! user has been told and has asked again.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::arguments::{Placeholder, value_start};
use super::harmless::is_harmless_variable;
use super::login::belongs_to_login;

/// Variables by name.
pub type Env = BTreeMap<String, String>;

/// This process's environment, without the rare variable that is not UTF-8.
pub fn current_env() -> Env {
    let text =
        |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
    std::env::vars_os().filter_map(text).collect()
}

/// These name a terminal pane, an enclosing job, or the state of an interactive shell, none of
/// which a job is in. In each list, a `*` stands for any text.
#[rustfmt::skip]
const ENCLOSING: &[&str] = &[
    "TMUX", "TMUX_PANE", "STY", "WINDOW", "WINDOWID", "ZELLIJ*", "HERDR_*", "SHPOOL_SESSION_NAME",
    "WEZTERM_PANE", "KITTY_WINDOW_ID", "KITTY_PID", "ITERM_SESSION_ID", "TERM_SESSION_ID",
    "WT_SESSION", "SSH_TTY", "GPG_TTY", "NVIM", "COLUMNS", "LINES", "_", "OSC7577_TOKEN",
    "ROOST_JOB", "ROOST_WORKER", "DIRENV_DIFF", "DIRENV_DIR", "DIRENV_FILE", "DIRENV_WATCHES",
];

/// Variables that only work together, and so are kept, or replaced, all at once.
const SETS: &[&[&str]] = &[
    &["GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_*", "GIT_CONFIG_VALUE_*"],
    &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"],
];

/// Whether a variable's name matches an entry, in which a `*` stands for any text.
pub(crate) fn is_listed(list: &[&str], name: &str) -> bool {
    list.iter().any(|entry| match entry.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => *entry == name,
    })
}

fn set_of(name: &str) -> Option<&'static [&'static str]> {
    SETS.iter().copied().find(|set| is_listed(set, name))
}

/// The part of an environment that may be written to disk. This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SealedEnv {
    plain: Env,
    /// Each secret's salted hash. Format 1 had none for some.
    secrets: BTreeMap<String, Option<String>>,
}

/// Where secrets can be looked for.
pub(crate) struct Sources<'a> {
    /// The job's own, as far as they are still in memory.
    pub own: &'a Env,
    /// The user's latest shell, with what the settings add for this agent.
    pub shell: &'a Env,
    /// The agent's arguments in the settings.
    pub configured: &'a [String],
}

/// A job's secrets, found again.
#[derive(Debug, Default)]
pub(crate) struct Unsealed {
    pub secrets: Env,
    pub doubts: Vec<Doubt>,
}

/// A secret that cannot be shown to be the one that the job was dispatched with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Doubt {
    /// Such as "NPM_TOKEN has changed".
    pub description: String,
    /// The hash of what would stand in for it, so that a go-ahead is for that value alone.
    offered: Option<String>,
}

impl SealedEnv {
    /// Splits a dispatching shell's environment into what is stored and the secrets.
    pub fn seal(shell: &Env, salt: u64) -> (Self, Env) {
        let mut sealed = Self { plain: shell.clone(), ..Self::default() };
        sealed.plain.retain(|name, _| !is_listed(ENCLOSING, name));
        let secrets = sealed.withhold_variables(salt);
        (sealed, secrets)
    }

    /// Takes out every variable that is not known to be harmless, and returns them.
    pub(crate) fn withhold_variables(&mut self, salt: u64) -> Env {
        let is_secret = |name: &String, value: &mut String| {
            set_of(name).is_some() || !is_harmless_variable(name, value)
        };
        let secrets: Env = self.plain.extract_if(.., is_secret).collect();
        self.remember(&secrets, salt);
        secrets
    }

    /// Makes a name for a new secret that is the value of that flag.
    pub(super) fn add_argument(&mut self, flag: &str, value: &str, salt: u64) -> String {
        let name = Placeholder::Given { number: self.secrets.len(), flag }.to_string();
        self.secrets.insert(name.clone(), Some(fingerprint(salt, value)));
        name
    }

    /// Takes these as the job's secrets from now on.
    fn remember(&mut self, secrets: &Env, salt: u64) {
        let hashed =
            secrets.iter().map(|(name, value)| (name.clone(), Some(fingerprint(salt, value))));
        self.secrets.extend(hashed);
    }

    /// The same, and notes that the job now does without the others.
    pub(crate) fn accept(&mut self, secrets: &Env, salt: u64) {
        for hash in self.secrets.values_mut() {
            *hash = Some(ABSENT.into());
        }
        self.remember(secrets, salt);
    }

    /// Finds the job's secrets, and only those.
    pub(crate) fn unseal(&self, sources: &Sources<'_>, salt: u64) -> Unsealed {
        let mut unsealed = Unsealed::default();
        for (name, hash) in &self.secrets {
            let hash = hash.as_deref();
            let (value, problem) = match (sources.own.get(name), Placeholder::parse(name)) {
                (Some(own), _) => (Some(own.as_str()), None),
                (None, Some(Placeholder::Given { flag, .. })) => {
                    find_argument(flag, hash, sources, salt)
                }
                (None, _) => find_variable(name, hash, sources.shell, salt),
            };
            unsealed.secrets.extend(value.map(|value| (name.clone(), value.to_owned())));
            if let Some(description) = problem {
                let offered = value.map(|value| fingerprint(salt, value));
                unsealed.doubts.push(Doubt { description, offered });
                // Half of one set and half of another would be neither.
                let set = set_of(name).unwrap_or_default();
                let others = sources.shell.iter().filter(|(other, _)| is_listed(set, other));
                unsealed.secrets.extend(others.map(|(name, value)| (name.clone(), value.clone())));
            }
        }
        // Another value can do more harm than none, so those are named first.
        unsealed.doubts.sort_by_key(|doubt| doubt.offered.is_none());
        unsealed
    }

    /// The environment without any secret that cannot be shown to be the job's own.
    pub(crate) fn proven(&self, sources: &Sources<'_>, salt: u64) -> Env {
        let mut found = self.unseal(sources, salt).secrets;
        found.retain(|name, value| {
            let hash = self.secrets.get(name).and_then(Option::as_ref);
            belongs_to_login(name) || hash == Some(&fingerprint(salt, value))
        });
        self.with(&found)
    }

    /// The whole environment.
    pub(crate) fn with(&self, secrets: &Env) -> Env {
        let variables = secrets.iter().filter(|(name, _)| Placeholder::parse(name).is_none());
        self.plain
            .iter()
            .chain(variables)
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }
}

/// In place of a hash, for a secret that the user has agreed to do without.
const ABSENT: &str = "absent";

/// What can stand in for a secret, and what is wrong with that.
type StandIn<'a> = (Option<&'a str>, Option<String>);

fn find_variable<'a>(name: &str, hash: Option<&str>, shell: &'a Env, salt: u64) -> StandIn<'a> {
    let value = shell.get(name).map(String::as_str);
    if belongs_to_login(name) || is_listed(ENCLOSING, name) {
        return (value, None);
    }
    let problem = match (value, hash) {
        (Some(value), Some(hash)) if hash == fingerprint(salt, value) => None,
        (None, Some(ABSENT)) => None,
        (None, _) => Some("is not set"),
        (Some(_), Some(_)) => Some("has changed"),
        (Some(_), None) => Some("may have changed"),
    };
    (value, problem.map(|problem| format!("{name} {problem}")))
}

/// An argument has no name to be looked up by, so any variable or configured word may hold it.
fn find_argument<'a>(
    flag: &str,
    hash: Option<&str>,
    sources: &Sources<'a>,
    salt: u64,
) -> StandIn<'a> {
    let words = sources.shell.values().chain(sources.configured).map(String::as_str);
    let mut values = words.flat_map(|word| [word, &word[value_start(word)..]]);
    let value = values.find(|value| hash == Some(&fingerprint(salt, value)));
    if value.is_some() || hash == Some(ABSENT) {
        return (value, None);
    }
    let what = if flag.is_empty() { "an argument".into() } else { format!("the value of {flag}") };
    (value, Some(format!("{what} is no longer known")))
}

fn fingerprint(salt: u64, value: &str) -> String {
    super::text::hex(&Sha256::new().chain_update(salt.to_be_bytes()).chain_update(value).finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn env(pairs: &[(&str, &str)]) -> Env {
        pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
    }

    fn after_reboot(sealed: &SealedEnv, shell: &Env) -> Unsealed {
        sealed.unseal(&Sources { own: &Env::new(), shell, configured: &[] }, 0)
    }

    #[test]
    fn a_secret_that_is_missing_or_different_is_named_and_no_other_is_added() {
        let shell = env(&[("ODD_THING", "first"), ("DATABASE_URL", "pg://u:first@staging")]);
        let (sealed, secrets) = SealedEnv::seal(&shell, 0);
        assert!(!serde_json::to_string(&sealed).unwrap().contains("first"));
        assert!(secrets == shell && after_reboot(&sealed, &shell).doubts.is_empty());
        let other = env(&[("DATABASE_URL", "pg://u:b@production"), ("NPM_TOKEN", "b")]);
        let unsealed = after_reboot(&sealed, &other);
        let doubts: Vec<_> = unsealed.doubts.iter().map(|doubt| &doubt.description).collect();
        assert_eq!(doubts, ["DATABASE_URL has changed", "ODD_THING is not set"]);
        assert!(!unsealed.secrets.contains_key("NPM_TOKEN"));
    }

    #[test]
    fn a_set_of_variables_is_replaced_whole() {
        let one = env(&[
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", "a"),
            ("GIT_CONFIG_VALUE_0", "1"),
        ]);
        let mut two = env(&[("GIT_CONFIG_KEY_1", "b"), ("GIT_CONFIG_VALUE_1", "1")]);
        two.extend(one.clone().into_iter().chain(env(&[("GIT_CONFIG_COUNT", "2")])));
        let sealed = SealedEnv::seal(&one, 0).0;
        for shell in [one, two, Env::new()] {
            assert_eq!(sealed.with(&after_reboot(&sealed, &shell).secrets), shell);
        }
    }
}
