//! Variables that belong to one login, and differ at the next. They are not stored, and the latest
//! login's stand in for them with no question. In each list, a `*` stands for any text.

use super::env::is_listed;

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "ICEAUTHORITY", "XMODIFIERS", "SESSION_MANAGER",
    "GDMSESSION", "WINDOWPATH", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID", "MANAGERPID",
    "MANAGERPIDFDID", "SSH_AGENT_PID", "SSH_CLIENT", "SSH_CONNECTION", "SSH_AGENT_LAUNCHER",
    "GPG_AGENT_INFO", "SWAYSOCK", "I3SOCK", "NIRI_SOCKET", "XDG_ACTIVATION_TOKEN",
    "HL_INITIAL_WORKSPACE_TOKEN", "GNOME_KEYRING_CONTROL", "GNOME_KEYRING_PID", "DEBUGINFOD_URLS",
    "LIBVIRT_DEFAULT_URI", "XML_CATALOG_FILES", "MOTD_SHOWN", "SUDO_COMMAND", "SUDO_USER", "SUDO_UID",
    "SUDO_GID", "KRB5CCNAME", "VTE_VERSION", "TILIX_ID", "TERM_FEATURES", "TERMINAL_EMULATOR",
    "TERMCAP", "CURSOR_TRACE_ID", "CHROME_DESKTOP", "WT_PROFILE_ID", "SHELL_SESSION_ID",
    "SECURITYSESSIONID", "LaunchInstanceID", "COMMAND_MODE", "OSLogRateLimit", "STARSHIP_SESSION_KEY",
    "KITTY_PUBLIC_KEY", "VSCODE_GIT_ASKPASS_MAIN", "VSCODE_GIT_ASKPASS_NODE", "FNM_MULTISHELL_PATH",
    "PS1", "PROMPT_COMMAND", "INIT_CWD",
];

/// The variables of desktops, terminals and shell add-ons.
#[rustfmt::skip]
const FAMILIES: &[&str] = &[
    "XCURSOR_*", "XDG_*", "ORIGINAL_XDG_*", "DBUS_*", "DESKTOP_*", "GDM_*", "GDK_*", "GIO_*", "GJS_*",
    "GNOME_*", "GTK*", "KDE_*", "QT_*", "PAM_KWALLET*", "IM_CONFIG_*", "*_IM_MODULE", "MOZ_*",
    "HYPRLAND_*", "MEMORY_PRESSURE_*", "MOSH_*", "KONSOLE_*", "KITTY_*", "ALACRITTY_*", "WEZTERM_*",
    "GHOSTTY_*", "ITERM_*", "TERMINATOR_*", "WARP_*", "VSCODE_*", "ZED_*", "WSL*", "XPC_*", "__CF*",
    "STARSHIP_*", "ATUIN_*", "POSH_*", "P9K_*", "_P9K_*", "MCFLY_*", "__MISE_*", "DIRENV_*", "NVM_*",
    "BASH_FUNC_*", "npm_*",
];

/// A member of a family whose name has one of these may be a credential all the same.
const CREDENTIAL_WORDS: &[&str] = &[
    "KEY",
    "TOKEN",
    "SECRET",
    "PASS",
    "AUTH",
    "CREDENTIAL",
    "COOKIE",
    "URL",
    "URI",
    "DSN",
    "REGISTRY",
];

pub(super) fn belongs_to_login(name: &str) -> bool {
    let upper = name.to_uppercase();
    let may_be_credential = CREDENTIAL_WORDS.iter().any(|word| upper.contains(word));
    NAMES.contains(&name) || is_listed(FAMILIES, name) && !may_be_credential
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_not_taken_for_part_of_a_login_by_the_start_or_end_of_its_name() {
        let credentials = "ZED_TOKEN SF_SESSION_ID SUDO_PASSWORD QT_API_KEY ATUIN_DB_URI MYSQL_SOCKET \
            WECHAT_APPID npm_config__authToken";
        assert_eq!(credentials.split_whitespace().find(|name| belongs_to_login(name)), None);
        assert!(
            ["ZED_TERM", "npm_package_name", "SSH_AGENT_PID"].into_iter().all(belongs_to_login)
        );
    }
}
