//! A home for the real agents: no credential, no network, and the scripted model.

use roost::sys::process;
use serde_json::{Value, json};

use super::model::Model;
use super::window::ctrl;
use super::{Home, Window, kill, pid};

/// The directories that hold `pi`, `claude`, `codex` and `node`, as in `PATH`.
pub const AGENTS_PATH: &str = "ROOST_TEST_AGENTS";

/// The prompt of [`Real::ready`].
pub const READY: &str = "say: ready";

/// An answer that makes Codex, in plan mode, offer to carry it out.
pub const PLAN: &str = "say: <proposed_plan>\n# Tidy up\n- Empty the cache\n</proposed_plan>";

pub const MANUAL: &[&str] = &["--permission-mode", "manual"];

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

    /// Starts a job with these flags for its agent, and waits until it has answered "ready".
    #[track_caller]
    pub fn ready(&self, flags: &[&str]) -> String {
        let job = self.home.ok(&[&["run", READY, "--"], flags].concat());
        self.has_answered(&job, "ready");
        job
    }

    /// Has the agent say a word, and waits until the job is done with that as its answer.
    #[track_caller]
    pub fn echo(&self, job: &str, word: &str) {
        self.home.ok(&["reply", job, &format!("say: {word}")]);
        self.has_answered(job, word);
    }

    #[track_caller]
    pub fn has_answered(&self, job: &str, answer: &str) -> Value {
        self.home.when(job, |row| row["state"] == "done" && row["summary"] == answer)
    }

    /// Sends one of the agent's own commands.
    #[track_caller]
    pub fn command(&self, job: &str, command: &str) {
        self.home.ok(&["reply", job, "--raw", command]);
    }

    /// Waits for a dialog with an option that holds this text, and picks that.
    #[track_caller]
    pub fn pick(&self, job: &str, option: &str) {
        let position = |row: &Value| {
            let options = row["dialog"]["options"].as_array()?;
            options.iter().position(|label| label.as_str().unwrap().contains(option))
        };
        let row = self.home.when(job, |row| position(row).is_some());
        self.home.ok(&["answer", job, &(position(&row).unwrap() + 1).to_string()]);
    }

    /// Waits until the job has been reaped, and then wakes it with a reply.
    #[track_caller]
    pub fn sleep_and_wake(&self, job: &str) {
        self.home.reaped(job);
        self.echo(job, "woken");
    }

    /// The status of each of the job's replies, from its prompt on.
    pub fn statuses(&self, job: &str) -> Vec<String> {
        let row = self.home.row(job);
        let replies = row["replies"].as_array().unwrap().iter();
        replies.map(|reply| reply["status"].as_str().unwrap().into()).collect()
    }

    /// Attaches, does something once the agent has the terminal, and detaches.
    pub fn attached(&self, job: &str, act: impl FnOnce(&Window)) {
        let mut window = self.home.window(&["attach", job]);
        self.home
            .when(job, |row| row["awake_because"] == "it is attached" && row["settled"] == true);
        window.loses("Session is starting…");
        window.shows("no picture", |screen| screen.contains("────") || screen.contains("› "));
        act(&window);
        window.press(&ctrl('z'));
        assert_eq!(window.exit_code(), 0);
    }

    /// Kills the worker of this row, if it has one, and says whether it had.
    pub fn kill_worker(&self, row: &Value) -> bool {
        if row["pid"].is_null() {
            return false;
        }
        let worker = pid(&row["pid"]);
        // Codex's launcher is not the process that holds the conversation.
        let holder = process::descendants(worker).first().map(|info| info.process.pid);
        [worker].into_iter().chain(holder.filter(|_| self.agent == "codex")).for_each(kill);
        true
    }

    /// Adds to Codex's settings. Keys outside any table must come first in that file.
    pub fn configure_codex(&self, keys: &str, tables: &str) {
        let saved = self.home.read(".codex/config.toml");
        self.home.write(".codex/config.toml", &format!("{keys}\n{saved}\n{tables}\n"));
    }

    /// Makes the work directory a git repository with one commit.
    pub fn make_repository(&self) {
        self.home.write(".gitconfig", "[user]\nname = Tester\nemail = tester@example.invalid\n");
        self.home.sh("git init -q -b main; echo shop > README; git add .; git commit -qm Start");
    }
}

/// The directive for a command that makes the agent ask first. Claude Code must be in manual mode.
pub fn guarded(agent: &str, command: &str) -> String {
    let escalated = json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "needed"});
    match agent {
        "codex" => format!("tool: exec_command {escalated}"),
        _ => format!("run: {command}"),
    }
}
