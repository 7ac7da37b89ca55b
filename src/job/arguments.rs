//! An agent's arguments. One that is not known to be harmless is stored as the name of a secret.

use std::fmt;

use super::env::{Env, SealedEnv};
use super::harmless::{is_harmless_value, is_short_word};
use super::{Kind, Spec};

/// Says whether that flag's value is known to be harmless. The number counts its values from 0.
pub(crate) type HarmlessFlag = fn(flag: &str, value: &str, place: usize) -> bool;

/// Starts a [`Placeholder`]. No argument, and no variable's name, can hold it.
const MARK: char = '\0';

/// What is stored in the place of a secret argument. Its written form is a stored format.
#[derive(Clone, Copy)]
pub(super) enum Placeholder<'a> {
    /// It was given at the dispatch. Its written form is also its name among the job's secrets.
    Given {
        number: usize,
        /// The flag that it is the value of, or nothing.
        flag: &'a str,
    },
    /// It is the value of the secret variable of that name.
    Variable(&'a str),
}

impl<'a> Placeholder<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let text = text.strip_prefix(MARK)?;
        if let Some(name) = text.strip_prefix('$') {
            return Some(Self::Variable(name));
        }
        let (number, flag) = text.split_once(':')?;
        Some(Self::Given { number: number.parse().ok()?, flag })
    }
}

impl fmt::Display for Placeholder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Given { number, flag } => write!(f, "{MARK}{number}:{flag}"),
            Self::Variable(name) => write!(f, "{MARK}${name}"),
        }
    }
}

/// A shorter value of a variable turns up among arguments by chance.
const MIN_VARIABLE_BYTES: usize = 8;

/// Longer than `-la`, and too short to be a flag with a secret attached to it.
const MAX_SHORT_FLAGS_BYTES: usize = 4;

/// Longer than `run` or `compose`.
const MAX_SUBCOMMAND_BYTES: usize = 8;

/// Where a word's value begins: after `--flag=` or `-f`, or at its start if it is no flag.
pub(super) fn value_start(word: &str) -> usize {
    match word.strip_prefix('-') {
        None => 0,
        Some(name) if name.starts_with('-') => word.find('=').map_or(word.len(), |at| at + 1),
        Some(_) if word.len() <= MAX_SHORT_FLAGS_BYTES => word.len(),
        Some(_) => word.ceil_char_boundary(2),
    }
}

/// Such as `{id}` or `notes-{id}.txt` in the settings.
fn is_template(value: &str) -> bool {
    let rest = value.replace("{id}", "").replace("{model}", "");
    rest != value && is_short_word(&rest)
}

fn is_subcommand(value: &str) -> bool {
    value.len() <= MAX_SUBCOMMAND_BYTES && value.chars().all(|c| c.is_ascii_lowercase())
}

fn is_sentence(value: &str) -> bool {
    value.contains(' ') && !value.contains('=') && !value.contains(" -")
}

/// Whether a stored argument stands for a secret that is not among these.
pub(crate) fn has_lost_arguments(argv: &[String], secrets: &Env) -> bool {
    argv.iter().filter_map(|word| word.find(MARK).map(|at| &word[at..])).any(|written| {
        match Placeholder::parse(written) {
            Some(Placeholder::Variable(name)) => !secrets.contains_key(name),
            _ => !secrets.contains_key(written),
        }
    })
}

impl SealedEnv {
    /// Replaces each argument that is not known to be harmless by the name of a secret, and
    /// returns those secrets.
    pub(crate) fn withhold_arguments(
        &mut self,
        spec: &mut Spec,
        is_harmless_flag: HarmlessFlag,
    ) -> Env {
        let is_built_in = matches!(spec.kind, Kind::BuiltIn(_));
        let mut secrets = Env::new();
        for argv in [Some(&mut spec.argv), spec.resume.as_mut()].into_iter().flatten() {
            let first_dispatched = argv.len().saturating_sub(spec.dispatch_flags);
            let (mut flag, mut place) = (String::new(), 0);
            for (index, word) in argv.iter_mut().enumerate().skip(1) {
                let start = value_start(word);
                if start > 0 {
                    flag = word[..start].trim_end_matches('=').into();
                    place = 0;
                }
                let value = &word[start..];
                if value.is_empty() {
                    continue;
                }
                let follows_no_flag = flag.is_empty() || flag == "--";
                // A prompt is stored in any case.
                let is_prompt = is_built_in
                    && index >= first_dispatched
                    && follows_no_flag
                    && is_sentence(value);
                let is_harmless = is_prompt
                    || value.starts_with(MARK)
                    || is_template(value)
                    || follows_no_flag && is_subcommand(value)
                    || (is_built_in || flag == "--model") && is_harmless_flag(&flag, value, place)
                    || is_harmless_value(value, Some(&spec.cwd));
                if !is_harmless {
                    let name =
                        self.add_argument(if place == 0 { &flag } else { "" }, value, spec.seed);
                    secrets.insert(name.clone(), value.into());
                    word.replace_range(start.., &name);
                }
                place += 1;
            }
        }
        secrets
    }
}

/// Puts secret arguments back. One that is not known is left out, with its flag.
pub(super) fn restore_arguments(argv: &mut Vec<String>, secrets: &Env) {
    for word in std::mem::take(argv) {
        let (before, written) = word.split_at(word.find(MARK).unwrap_or(0));
        let (value, own_flag) = match Placeholder::parse(written) {
            Some(Placeholder::Given { flag, .. }) => (secrets.get(written), Some(flag)),
            Some(Placeholder::Variable(name)) => (secrets.get(name), None),
            None => {
                argv.push(word);
                continue;
            }
        };
        if let Some(value) = value {
            argv.push(format!("{before}{value}"));
        } else if before.is_empty() {
            argv.pop_if(|last| own_flag.map_or(last.starts_with('-'), |flag| last == flag));
        }
    }
}

/// Takes the job's secrets out of a command that its worker has reported.
pub(crate) fn hide_arguments(argv: &mut [String], secrets: &Env) {
    for word in argv.iter_mut().skip(1) {
        let start = value_start(word);
        let holders = || secrets.iter().filter(|(_, value)| **value == word[start..]);
        let argument = holders().find(|(name, _)| name.starts_with(MARK));
        let variable = holders().find(|(_, value)| value.len() >= MIN_VARIABLE_BYTES);
        let name = match (argument, variable) {
            (Some((name, _)), _) => name.clone(),
            (None, Some((name, _))) => Placeholder::Variable(name).to_string(),
            (None, None) => continue,
        };
        word.replace_range(start.., &name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::is_harmless_flag;
    use crate::job::Sources;

    /// `|` separates the words. Returns the stored arguments too.
    fn withhold(kind: Kind, words: &str) -> (SealedEnv, Vec<String>, Env) {
        let argv = words.split('|').map(String::from).collect();
        let (mut spec, mut sealed) =
            (Spec::new(kind, "agent", argv, "/".into()), SealedEnv::default());
        let secrets = sealed.withhold_arguments(&mut spec, is_harmless_flag);
        (sealed, spec.argv, secrets)
    }

    fn restored(mut argv: Vec<String>, secrets: &Env) -> String {
        restore_arguments(&mut argv, secrets);
        argv.join("|")
    }

    fn built_in() -> Kind {
        Kind::BuiltIn("codex".into())
    }

    #[test]
    fn no_place_on_a_command_line_makes_a_secret_harmless() {
        for (kind, words) in [
            (built_in(), "env|--|K=hush-1|pi"),
            (built_in(), "ssh|-t|devbox|KEY=hush-1 claude"),
            (built_in(), "pi|--model|big|hush-1"),
            (built_in(), "codex|-c|mcp_servers.db.env.KEY=hush-1"),
            (built_in(), r#"claude|--settings|{"model":"opus","env":{"K":"hush-1"}}"#),
            (Kind::Custom, "ssh|devbox|agent --api-key hush-1"),
            (Kind::Custom, "agent|-khush-1|-t|hush-2|--name=hush-3"),
        ] {
            let (_, stored, secrets) = withhold(kind, words);
            assert!(!stored.concat().contains("hush"), "{stored:?}");
            assert_eq!(restored(stored, &secrets), words);
        }
    }

    #[test]
    fn ordinary_flags_are_stored_and_so_outlast_a_reboot() {
        for words in [
            "codex|--config|model_reasoning_effort=high|-p|work|-c|web_search=live|-s|read-only",
            "claude|--allowedTools|Bash(git log:*)|Edit|--debug|api|--model=opus",
            r#"claude|--settings|{"permissions":{"deny":["Bash"]}}"#,
        ] {
            assert_eq!(withhold(built_in(), words).2, Env::new(), "{words}");
        }
    }

    #[test]
    fn a_secret_argument_is_found_again_by_its_hash_or_left_out_with_its_flag() {
        let (sealed, stored, _) =
            withhold(built_in(), "pi|--key|k-1|--model|big|--token=k-2|--fast");
        let shell = Env::from([("MY_TOKEN".into(), "k-2".into())]);
        let found = sealed.unseal(&Sources { own: &Env::new(), shell: &shell, configured: &[] }, 0);
        assert_eq!(restored(stored, &found.secrets), "pi|--model|big|--token=k-2|--fast");
        assert_eq!(found.doubts[0].description, "the value of --key is no longer known");
    }

    #[test]
    fn a_reported_command_is_stored_without_the_values_of_secret_variables() {
        let secrets = Env::from([("MY_KEY".into(), "hush-hush".into())]);
        let mut argv = ["agent", "--key", "hush-hush", "--session", "7"].map(String::from).to_vec();
        hide_arguments(&mut argv, &secrets);
        assert!(!argv.concat().contains("hush"));
        assert_eq!(restored(argv.clone(), &secrets), "agent|--key|hush-hush|--session|7");
        assert_eq!(restored(argv, &Env::new()), "agent|--session|7");
    }
}
