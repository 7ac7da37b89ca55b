//! A job's environment, and the line between what may be stored and what may not.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub type Env = BTreeMap<String, String>;

/// This process's environment, without the rare variable that is not UTF-8.
pub fn current_env() -> Env {
    let text =
        |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
    std::env::vars_os().filter_map(text).collect()
}

/// These name a terminal pane or an enclosing job, which a job is not in. A `*` ends a prefix.
const ENCLOSING: &str = "TMUX TMUX_PANE STY WINDOW WINDOWID ZELLIJ* HERDR_* SHPOOL_SESSION_NAME \
    WEZTERM_PANE KITTY_WINDOW_ID KITTY_PID ITERM_SESSION_ID TERM_SESSION_ID WT_SESSION SSH_TTY \
    GPG_TTY NVIM COLUMNS LINES _ OSC7577_TOKEN ROOST_JOB ROOST_WORKER";

/// A name with one of these in it looks secret.
const SECRET_PARTS: &str = "SECRET PASSWORD PASSWD PASSPHRASE CREDENTIAL APIKEY COOKIE WEBHOOK";

/// So does one with any of these as a word, between underscores, or at its end.
const SECRET_WORDS: &str = "KEY KEYS TOKEN PASS PAT PWD AUTH DSN HEADERS PRIVATE JWT SESSION";

/// Names that look secret, but only say where something is.
const NOT_SECRET: &str = "PWD OLDPWD SSH_AUTH_SOCK XDG_SESSION_* DBUS_SESSION_* DESKTOP_SESSION \
    SESSION_MANAGER PI_CODING_AGENT_SESSION_DIR SSH_ASKPASS GIT_ASKPASS SUDO_ASKPASS";

/// A secret under one of these names decides which account a model bills.
const MODEL_CREDENTIALS: &str = "ANTHROPIC_* CLAUDE_* OPENAI_* CODEX_* AZURE_OPENAI_* GEMINI_* \
    GOOGLE_* AWS_* OPENROUTER_* GROQ_* MISTRAL_* XAI_* DEEPSEEK_* CEREBRAS_* TOGETHER_* \
    FIREWORKS_* COPILOT_* HF_TOKEN *_API_KEY";

fn listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|entry| is_listed(&[entry], name))
}

/// Whether a variable's name matches an entry, in which a `*` stands for any text.
pub fn is_listed(list: &[&str], name: &str) -> bool {
    list.iter().any(|entry| match entry.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => *entry == name,
    })
}

fn is_secret(name: &str, value: &str) -> bool {
    let upper = name.to_uppercase();
    let by_name = SECRET_PARTS.split(' ').any(|part| upper.contains(part))
        || (SECRET_WORDS.split(' '))
            .any(|word| upper.ends_with(word) || upper.split('_').any(|part| part == word));
    let url_with_password = value.split("://").skip(1).any(|rest| {
        let authority = rest.split([' ', '?']).next().unwrap_or_default();
        authority.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'))
    });
    url_with_password || (by_name && !listed(NOT_SECRET, name))
}

/// The part of an environment that may be written to disk.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SealedEnv {
    plain: Env,
    /// The names of the secrets. A model credential has a salted hash, to notice a change.
    secrets: BTreeMap<String, Option<String>>,
}

/// A job's environment, put together again.
pub struct Unsealed {
    pub env: Env,
    /// Model credentials that are missing, or not the ones that the job was dispatched with.
    pub changed: Vec<String>,
    pub secrets: Env,
    /// Whether every secret was found.
    pub whole: bool,
}

impl SealedEnv {
    /// Splits a dispatching shell's environment into what is stored and the secrets.
    pub fn seal(shell: &Env, salt: u64) -> (Self, Env) {
        let (secrets, plain): (Env, Env) = (shell.clone().into_iter())
            .filter(|(name, _)| !listed(ENCLOSING, name))
            .partition(|(name, value)| is_secret(name, value));
        let names = secrets.iter().map(|(name, value)| {
            (name.clone(), listed(MODEL_CREDENTIALS, name).then(|| fingerprint(salt, value)))
        });
        (Self { plain, secrets: names.collect() }, secrets)
    }

    /// Takes the credentials of `env` as the job's from now on. A missing one keeps its name.
    pub fn accept(&mut self, env: &Env, salt: u64) {
        for (name, hash) in
            self.secrets.iter_mut().filter(|(name, _)| listed(MODEL_CREDENTIALS, name))
        {
            *hash = env.get(name).map(|value| fingerprint(salt, value));
        }
    }

    /// Fills in the job's secrets, and only those, from `source`.
    pub fn unseal(&self, source: &Env, salt: u64) -> Unsealed {
        let mut unsealed = Unsealed {
            env: self.plain.clone(),
            changed: Vec::new(),
            secrets: Env::new(),
            whole: true,
        };
        for (name, hash) in &self.secrets {
            let value = source.get(name);
            if listed(MODEL_CREDENTIALS, name)
                && *hash != value.map(|value| fingerprint(salt, value))
            {
                unsealed.changed.push(name.clone());
            }
            unsealed.whole &= value.is_some();
            unsealed.secrets.extend(value.map(|value| (name.clone(), value.clone())));
        }
        unsealed.env.extend(unsealed.secrets.clone());
        unsealed
    }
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

    #[test]
    fn secrets_are_told_by_name_or_by_a_password_in_a_url() {
        for name in ["GITHUB_TOKEN", "PGPASSWORD", "npm_config__authToken", "SSHPASS", "MYSQL_PWD"]
        {
            assert!(is_secret(name, "x"), "{name}");
        }
        assert!(is_secret("DATABASE_URL", "postgres://app:s3/cret@db/shop"));
        for name in ["PATH", "PWD", "SSH_AUTH_SOCK", "GIT_AUTHOR_NAME", "XDG_SESSION_TYPE"] {
            assert!(!is_secret(name, "http://db:5432/shop"), "{name}");
        }
    }

    #[test]
    fn only_a_changed_or_missing_model_credential_is_reported() {
        let shell = env(&[("OPENAI_API_KEY", "first"), ("GITHUB_TOKEN", "first")]);
        let (sealed, secrets) = SealedEnv::seal(&shell, 7);
        assert!(!serde_json::to_string(&sealed).unwrap().contains("first"));
        assert!(sealed.unseal(&secrets, 7).changed.is_empty());
        assert_eq!(sealed.unseal(&Env::new(), 7).changed, ["OPENAI_API_KEY"]);

        let other = env(&[("OPENAI_API_KEY", "b"), ("GITHUB_TOKEN", "b"), ("NPM_TOKEN", "b")]);
        let unsealed = sealed.unseal(&other, 7);
        assert_eq!(unsealed.changed, ["OPENAI_API_KEY"]);
        assert!(!unsealed.env.contains_key("NPM_TOKEN"));
    }
}
