//! A home for the real agents: no credential, no network, and the scripted model.

use serde_json::json;

use super::Home;
use super::model::Model;

/// The directories that hold `pi`, `claude`, `codex` and `node`, as in `PATH`.
pub const AGENTS_PATH: &str = "ROOST_TEST_AGENTS";

pub struct Real {
    pub home: Home,
    pub model: Model,
    pub agent: &'static str,
}

/// Leaves this thread, and all that it starts, with loopback alone. It takes root, or a user
/// namespace, on Linux; elsewhere the agents' own offline switches have to do.
#[allow(unsafe_code)]
fn leave_the_network() {
    #[cfg(target_os = "linux")]
    // SAFETY: `request` is a zeroed C struct that outlives the call, and the socket is closed here.
    unsafe {
        if libc::unshare(libc::CLONE_NEWNET) == 0 {
            let mut request: libc::ifreq = std::mem::zeroed();
            (request.ifr_name[0], request.ifr_name[1]) = (b'l' as _, b'o' as _);
            request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
            let socket = libc::socket(libc::AF_INET, libc::SOCK_DGRAM, 0);
            assert_eq!(libc::ioctl(socket, libc::SIOCSIFFLAGS as _, &request), 0);
            libc::close(socket);
        }
    }
}

impl Real {
    pub fn new(agent: &'static str) -> Self {
        leave_the_network();
        Self::here(agent)
    }

    /// Another home and model, in the network that this thread is in.
    pub fn here(agent: &'static str) -> Self {
        let agents = std::env::var(AGENTS_PATH)
            .unwrap_or_else(|_| panic!("{AGENTS_PATH} is not set; see docs/testing.md"));
        let (home, model) = (Home::bare(), Model::start());
        let (url, work) =
            (format!("http://127.0.0.1:{}", model.port), home.work.display().to_string());
        let models = json!([{"id": "scripted"}, {"id": "other"}]);
        let provider = json!({"baseUrl": format!("{url}/v1"), "api": "openai-completions", "apiKey": "none", "models": models});
        home.write(
            ".pi/agent/models.json",
            &json!({"providers": {"scripted": provider}}).to_string(),
        );
        home.write(
            ".pi/agent/settings.json",
            r#"{"defaultProvider": "scripted", "defaultModel": "scripted"}"#,
        );
        let trusted = json!({"hasCompletedOnboarding": true, "projects": {&work: {"hasTrustDialogAccepted": true}}});
        home.write(".claude.json", &trusted.to_string());
        home.write(
            ".codex/config.toml",
            &format!(
                "model = 'scripted'\nmodel_provider = 'scripted'\n\
                 [model_providers.scripted]\nname = 'scripted'\nbase_url = '{url}/v1'\nwire_api = 'responses'\n\
                 [projects.'{work}']\ntrust_level = 'trusted'\n"
            ),
        );
        home.configure(&format!("default_agent = '{agent}'"));
        let path = home.env["PATH"].replacen(':', &format!(":{agents}:"), 1);
        let home = (home.with("PATH", path).with("SHELL", "/bin/bash").with("PI_OFFLINE", 1))
            .with("ANTHROPIC_BASE_URL", url)
            .with("ANTHROPIC_AUTH_TOKEN", "none")
            .with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", 1);
        Self { home, model, agent }
    }

    /// Reaps an idle worker after three seconds.
    pub fn reaping(self) -> Self {
        Self { home: self.home.with("ROOST_REAP_MINUTES", "0.05"), ..self }
    }

    /// Starts a job whose shell commands run with no question and no sandbox.
    pub fn run_freely(&self, prompt: &str) -> String {
        let flags = match self.agent {
            "claude" => &["--allowedTools", "Bash", "--permission-mode", "manual"][..],
            "codex" => &["--sandbox", "danger-full-access", "--ask-for-approval", "never"],
            _ => &[],
        };
        self.home.ok(&[&["run", prompt, "--"], flags].concat())
    }
}
