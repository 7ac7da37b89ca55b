//! Which values are known to be harmless, and so may be written to disk. All others are secrets.
//!
//! In each list of names, a `*` stands for any text.

use std::path::Path;

use super::env::is_listed;

/// Variables that hold a user's settings as free text.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "PATH", "MANPATH", "INFOPATH", "FPATH", "CDPATH", "HOME", "PWD", "OLDPWD", "TMPDIR", "SHELL",
    "SHLVL", "USER", "LOGNAME", "USERNAME", "HOSTNAME", "MAIL", "EMAIL", "LANG", "LANGUAGE",
    "LC_ALL", "LC_ADDRESS", "LC_COLLATE", "LC_CTYPE", "LC_IDENTIFICATION", "LC_MEASUREMENT",
    "LC_MESSAGES", "LC_MONETARY", "LC_NAME", "LC_NUMERIC", "LC_PAPER", "LC_TELEPHONE", "LC_TERMINAL",
    "LC_TIME", "TZ", "TERM", "TERMINFO", "TERMINFO_DIRS", "COLORTERM", "COLORFGBG", "TERM_PROGRAM",
    "EDITOR", "VISUAL", "PAGER", "MANPAGER", "BROWSER", "LESS", "LESSOPEN", "LESSCLOSE",
    "LESS_TERMCAP_*", "LS_COLORS", "LSCOLORS", "HISTSIZE", "HISTCONTROL", "HISTFILESIZE", "SAVEHIST",
    "GIT_EDITOR", "GIT_PAGER", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL", "XDG_CONFIG_*", "XDG_DATA_*", "XDG_CACHE_HOME", "XDG_STATE_HOME",
    "XDG_RUNTIME_DIR", "SSH_AUTH_SOCK", "ROOST_HOME", "ROOST_REAP_*", "NO_PROXY", "no_proxy", "CC",
    "CXX", "RUST_LOG", "RUST_BACKTRACE", "GOPATH", "GOBIN", "CLASSPATH", "PYTHONPATH", "NODE_PATH",
    "LD_LIBRARY_PATH", "PKG_CONFIG_PATH", "VIRTUAL_ENV_PROMPT", "CONDA_PROMPT_MODIFIER",
    "IN_NIX_SHELL", "FZF_*_OPTS", "FZF_*_COMMAND", "BAT_THEME",
];

/// Variables that name a choice, and are harmless if that is one short word.
const CHOICES: &[&str] = &[
    "*_ENV",
    "*_ENVIRONMENT",
    "*_STAGE",
    "*_PROFILE",
    "*_REGION",
    "*_VERSION",
    "*_TOOLCHAIN",
    "*_MODEL",
    "*_MODE",
    "*_LEVEL",
    "*_THEME",
    "*_SHELL",
    "*_HOST",
    "PORT",
    "*_PORT",
    "*_TIMEOUT",
    "*_TIMEOUT_MS",
    "*_BACKEND",
    "*_HINT",
    "*DRIVER",
    "*_NAME",
    "*_MODULE",
    "*_THREADS",
    "*_JOBS",
    "*_DEVICES",
    "*_SHLVL",
];

/// Variables that hold a program's options, and are harmless if each of those is.
const OPTION_LISTS: &[&str] = &["*FLAGS", "*_OPTS", "*_OPTIONS"];

/// Variables that name a directory, which need not exist yet.
const PLACES: &[&str] = &["*_DIR", "*_HOME", "*_ROOT", "*_PREFIX", "*_CACHE"];

/// Values that say nothing, whatever holds them.
#[rustfmt::skip]
const COMMON_VALUES: &[&str] = &[
    "", "0", "1", "2", "true", "false", "yes", "no", "on", "off", "auto", "always", "never",
    "development", "dev", "test", "staging", "production", "debug", "info", "warn", "error",
    "localhost",
];

/// Longer than the name of a model, and shorter than most keys.
const MAX_WORD_CHARS: usize = 30;

/// Whether a variable may be stored.
pub(crate) fn is_harmless_variable(name: &str, value: &str) -> bool {
    if has_password_in_url(value) {
        return false;
    }
    is_listed(SETTINGS, name)
        || is_listed(CHOICES, name) && is_short_word(value)
        || is_listed(PLACES, name) && value.starts_with('/') && !value.contains(['=', ':'])
        || is_listed(OPTION_LISTS, name) && value.split_whitespace().all(is_plain_option)
        || is_harmless_value(value, None)
}

/// Whether a value can hold no secret, whatever it is for. Only with a `cwd` can it be a relative path.
pub(crate) fn is_harmless_value(value: &str, cwd: Option<&Path>) -> bool {
    let names_file = |path: &str| {
        let path = cwd.filter(|_| !path.is_empty()).map_or(path.into(), |cwd| cwd.join(path));
        path.is_absolute() && path.symlink_metadata().is_ok()
    };
    COMMON_VALUES.iter().any(|common| value.eq_ignore_ascii_case(common))
        || value.split(':').all(names_file)
        || is_local_url(value)
}

/// Such as `-O2`, `-I/usr/include`, `--max-old-space-size=8192` or `target-cpu=native`.
fn is_plain_option(word: &str) -> bool {
    let (name, value) = word.split_once('=').unwrap_or((word, ""));
    let is_size = name.starts_with("--") && value.chars().all(|c| c.is_ascii_digit() || c == ',');
    let names_file = name.get(2..).is_some_and(|path| is_harmless_value(path, None));
    (is_short_word(name) || names_file)
        && (is_size || value == "native" || is_harmless_value(value, None))
}

pub(crate) fn is_short_word(value: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-/[],".contains(c);
    value.len() <= MAX_WORD_CHARS && value.chars().all(is_plain)
}

/// Such as `postgres://localhost:5432/shop`. Elsewhere, even a host's name or a path can be a key.
fn is_local_url(value: &str) -> bool {
    let Some((scheme, rest)) = value.split_once("://") else { return false };
    let (place, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = place.split_once(':').unwrap_or((place, "0"));
    is_short_word(scheme)
        && ["localhost", "127.0.0.1"].contains(&host)
        && port.parse::<u16>().is_ok()
        && is_short_word(path)
}

fn has_password_in_url(value: &str) -> bool {
    value.split_once("://").is_some_and(|(_, rest)| rest.contains(['@', '?']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_a_secret_unless_it_is_known_not_to_be() {
        for (name, value) in [
            ("ANYTHING", "swordfish"),
            ("PIN", "4821"),
            ("KEY", "/9j4AAQSkZJRgABAQ"),
            ("HOOK", "https://example.com/T0/B0/abc"),
            ("DATABASE_URL", "postgres://app:pw@localhost/shop"),
            ("JDBC", "jdbc://localhost/shop?password=pw"),
            ("BROWSER", "open https://user:pw@example.com"),
            ("DOT_ENV", "TOKEN=abc"),
            ("MAKEFLAGS", " -- API_TOKEN=abc"),
            ("CFLAGS", "-O2 -DPIN=4821"),
            ("PGPASSWORD", "usr"),
        ] {
            assert!(!is_harmless_variable(name, value), "{name}");
        }
        for (name, value) in [
            ("PATH", "/gone:/bin"),
            ("RAILS_ENV", "canary"),
            ("AWS_PROFILE", "work-admin"),
            ("TOOL_HOME", "/not/made/yet"),
            ("SHELLS", "/bin/sh:/usr"),
            ("CI", "true"),
            ("NODE_OPTIONS", "--max-old-space-size=8192"),
            ("RUSTFLAGS", "-C target-cpu=native"),
            ("COMPOSE_PROJECT_NAME", "shop"),
            ("DATABASE_URL", "postgres://localhost:5432/shop_dev"),
        ] {
            assert!(is_harmless_variable(name, value), "{name}");
        }
    }
}
