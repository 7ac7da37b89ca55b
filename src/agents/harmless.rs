//! The flags of the built-in agents whose values can hold no secret, and so may be stored.

/// A flag followed by a word, as in `-c model=`, stands for the values that start with that word.
#[rustfmt::skip]
pub const HARMLESS_FLAGS: &[&str] = &[
    "--model", "-m", "--models", "--fallback-model", "--provider", "--local-provider", "--effort",
    "--thinking", "--name", "-n", "--agent", "--profile", "--theme", "--use-theme", "--tui-mode",
    "--system-prompt", "--append-system-prompt", "--permission-mode", "--allowedTools",
    "--allowed-tools", "--disallowedTools", "--disallowed-tools", "--tools", "-t", "--exclude-tools",
    "-xt", "--sandbox", "--ask-for-approval", "--enable", "--disable", "--add-dir", "--worktree",
    "-w", "--remote-control", "--setting-sources", "--betas", "--autocompact", "--max-budget-usd",
    "--session-dir", "--agent-dir", "-s read-only", "-s workspace-write", "-s danger-full-access",
    "-a on-request", "-c model=", "-c model_reasoning_effort=", "-c sandbox_mode=",
    "-c approval_policy=", "-c tui.", "-c features.",
];
