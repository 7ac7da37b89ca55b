//! The flags of the built-in agents whose values can hold no secret, and so may be stored.

use serde_json::{Map, Value};

use crate::job::is_short_word;

/// These take one name or choice.
#[rustfmt::skip]
const CHOICES: &[&str] = &[
    "-m", "--provider", "--local-provider", "--effort", "--thinking", "-n", "--agent", "--profile",
    "-p", "--theme", "--use-theme", "--tui-mode", "--permission-mode", "--sandbox", "-s",
    "--ask-for-approval", "-a", "--enable", "--disable", "--worktree", "-w", "--setting-sources",
    "--autocompact", "--max-budget-usd", "--debug", "-t", "-xt",
];

/// These take one longer text, such as a prompt or a path.
#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "--model", "--models", "--fallback-model", "--name", "--system-prompt", "--append-system-prompt",
    "--remote-control", "--session-dir", "--agent-dir", "--exclude-tools",
];

/// These take every word up to the next flag.
#[rustfmt::skip]
const LISTS: &[&str] = &[
    "--allowedTools", "--allowed-tools", "--disallowedTools", "--disallowed-tools", "--tools",
    "--add-dir", "--betas",
];

/// The starts of Codex's `-c KEY=VALUE`.
#[rustfmt::skip]
const CONFIG_KEYS: &[&str] = &[
    "model=", "model_provider=", "model_reasoning_", "model_verbosity=", "model_context_window=",
    "profile=", "web_search=", "sandbox_mode=", "sandbox_workspace_write.", "approval_policy=",
    "tui.", "features.",
];

/// The keys of Claude Code's `--settings JSON`.
const SETTINGS_KEYS: &[&str] = &["permissions", "model", "sandbox", "outputStyle", "effortLevel"];

/// The keys of each entry of its `--agents JSON`.
const SUBAGENT_KEYS: &[&str] = &["description", "prompt", "tools", "disallowedTools", "model"];

fn has_only(object: &Map<String, Value>, keys: &[&str]) -> bool {
    object.keys().all(|key| keys.contains(&key.as_str()))
}

/// `place` counts the flag's values from 0.
pub(crate) fn is_harmless_flag(flag: &str, value: &str, place: usize) -> bool {
    if place > 0 || LISTS.contains(&flag) {
        return LISTS.contains(&flag);
    }
    let object = || serde_json::from_str::<Map<String, Value>>(value).ok();
    let is_plain_subagent =
        |agent: &Value| agent.as_object().is_some_and(|a| has_only(a, SUBAGENT_KEYS));
    match flag {
        "-c" | "--config" => CONFIG_KEYS.iter().any(|key| value.starts_with(key)),
        "--settings" => object().is_some_and(|settings| has_only(&settings, SETTINGS_KEYS)),
        "--agents" => object().is_some_and(|agents| agents.values().all(is_plain_subagent)),
        _ => TEXTS.contains(&flag) || CHOICES.contains(&flag) && is_short_word(value),
    }
}
