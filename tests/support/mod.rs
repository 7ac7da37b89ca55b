//! What the tests of the real binary share. Each has a home of its own, and leaves no process.

// Each test binary uses a part of this.
#![allow(dead_code)]

pub mod github;
pub mod model;
pub mod real;
pub mod window;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use roost::sys::process::{self, Process, Signal};
use roost::sys::{Lock, PORTABLE};
use serde_json::Value;

pub use self::window::Window;

pub const ROOST: &str = env!("CARGO_BIN_EXE_roost");

/// Far longer than anything takes, even on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(45);

/// `cargo test --test NAME` does not build examples, so it is built here.
pub static STAND_IN: LazyLock<PathBuf> = LazyLock::new(|| {
    let profile = Path::new(ROOST).parent().unwrap();
    let mut build = Command::new(env!("CARGO"));
    build
        .args(["build", "--quiet", "--example", "stand-in"])
        .current_dir(env!("CARGO_MANIFEST_DIR"));
    assert!(
        build.args(profile.ends_with("release").then_some("--release")).status().unwrap().success()
    );
    profile.join("examples/stand-in")
});

/// Waits for `probe` to give a value. Its last complaint is the test's failure.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Result<T, String>) -> T {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
    loop {
        match probe() {
            Ok(value) => return value,
            Err(complaint) if start.elapsed() > PATIENCE => panic!("gave up waiting: {complaint}"),
            Err(_) => std::thread::sleep(pause),
        }
        pause = (pause * 2).min(Duration::from_millis(40));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(|| holds().then_some(()).ok_or(what.to_owned()));
}

pub fn pid(value: &Value) -> u32 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no pid")) as u32
}

pub fn is_alive(pid: u32) -> bool {
    Process::find(pid).is_some()
}

pub fn signal(pid: u32, signal: Signal) {
    Process::find(pid).inspect(|process| process.signal(signal));
}

/// Kills a process that the test started, and waits until it is gone.
pub fn kill(pid: u32) {
    signal(pid, Signal::KILL);
    until("the process ends", || !is_alive(pid));
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end().to_owned()
}

pub struct Home {
    _dir: tempfile::TempDir,
    pub root: PathBuf,
    /// Where commands run.
    pub work: PathBuf,
    pub env: BTreeMap<String, String>,
    pub program: PathBuf,
}

impl Home {
    /// A home with no agent installed.
    pub fn bare() -> Self {
        let dir = tempfile::Builder::new().prefix("roost").tempdir_in("/tmp").unwrap();
        let root = dir.path().canonicalize().unwrap();
        let (work, bin) = (root.join("shop"), root.join("bin"));
        [&work, &bin].iter().for_each(|dir| fs::create_dir(dir).unwrap());
        let program = std::env::var_os("ROOST_TEST_BINARY").map_or(ROOST.into(), PathBuf::from);
        std::os::unix::fs::symlink(&program, bin.join("roost")).unwrap();
        let env = [
            ("HOME", root.display().to_string()),
            ("ROOST_HOME", root.join("state").display().to_string()),
            ("PATH", format!("{}:/usr/bin:/bin", bin.display())),
            ("TERM", "xterm-256color".into()),
            ("LANG", "C.UTF-8".into()),
            ("SHELL", "/bin/sh".into()),
        ];
        let mut env = BTreeMap::from(env.map(|(name, value)| (name.into(), value)));
        env.extend(std::env::var(PORTABLE).map(|value| (PORTABLE.into(), value)));
        // On a Mac, no test may load a service into the user's own session.
        env.insert("ROOST_LAUNCHCTL".into(), String::new());
        Self { _dir: dir, root, work, env, program }
    }

    /// A home in which `pi` is the stand-in agent.
    pub fn new() -> Self {
        let home = Self::bare();
        std::os::unix::fs::symlink(&*STAND_IN, home.root.join("bin/pi")).unwrap();
        home
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.env.insert(name.into(), value.to_string());
        self
    }

    /// Reaps an idle worker after a third of a second.
    pub fn reaping(self) -> Self {
        self.with("ROOST_REAP_MINUTES", "0.005")
    }

    pub fn write(&self, path: &str, contents: &str) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        roost::sys::replace_file(&path, contents.as_bytes()).unwrap();
        path
    }

    /// Written by another process: one of ours may fork while it is open, and make it busy.
    pub fn script(&self, path: &str, contents: &str) -> String {
        let (draft, path) = (self.write("draft", contents), self.root.join(path));
        let _ = fs::remove_file(&path);
        assert!(Command::new("cp").arg(draft).arg(&path).status().unwrap().success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path.display().to_string()
    }

    pub fn read(&self, path: &str) -> String {
        text(&fs::read(self.root.join(path)).unwrap_or_default())
    }

    pub fn configure(&self, settings: &str) {
        self.write("state/config.toml", settings);
    }

    pub fn quirks(&self, quirks: &str) {
        self.write("quirks", quirks);
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.work).stdin(Stdio::null());
        command
    }

    pub fn roost(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.program);
        command.args(args);
        command
    }

    pub fn output(&self, args: &[&str]) -> Output {
        self.roost(args).output().unwrap()
    }

    pub fn with_stdin(&self, args: &[&str], stdin: &[u8]) -> Output {
        let mut command = self.roost(args);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let _ = child.stdin.take().unwrap().write_all(stdin);
        child.wait_with_output().unwrap()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        text(&succeed(&mut self.roost(args)).stdout)
    }

    /// What a command that must succeed says on stderr.
    #[track_caller]
    pub fn remark(&self, args: &[&str]) -> String {
        text(&succeed(&mut self.roost(args)).stderr)
    }

    /// Checks that a command fails with one line that holds `cause`.
    #[track_caller]
    pub fn refuses(&self, args: &[&str], cause: &str) {
        let output = self.output(args);
        let said = text(&output.stderr);
        assert!(said.contains(cause) && said.lines().count() == 1, "{args:?} said: {said}");
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b""[..]));
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        text(&succeed(self.command("sh").args(["-ec", script])).stdout)
    }

    /// Starts a shell script as a job.
    pub fn exec(&self, script: &str) -> String {
        self.ok(&["exec", "--", "bash", "-c", script])
    }

    /// Starts an agent on a prompt, and waits until it has got as far as it can.
    #[track_caller]
    pub fn finished(&self, prompt: &str) -> String {
        let job = self.ok(&["run", prompt]);
        self.wait(&job);
        job
    }

    #[track_caller]
    pub fn wait(&self, job: &str) -> String {
        let output = self.output(&["wait", job, "--timeout", &PATIENCE.as_secs().to_string()]);
        assert!(
            !output.stdout.is_empty(),
            "{}\n{}\n{}",
            text(&output.stderr),
            self.ok(&["show", job]),
            self.ok(&["logs", job])
        );
        text(&output.stdout)
    }

    /// Replies, and returns the state that leads to.
    #[track_caller]
    pub fn say(&self, job: &str, reply: &str) -> String {
        self.ok(&["reply", job, "--", reply]);
        self.wait(job)
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(args)).unwrap()
    }

    #[track_caller]
    pub fn row(&self, job: &str) -> Value {
        self.json(&["show", job, "--json"])
    }

    pub fn rows(&self) -> Vec<Value> {
        serde_json::from_str(&self.ok(&["list", "--json"])).unwrap()
    }

    #[track_caller]
    pub fn when(&self, job: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(|| match self.row(job) {
            row if holds(&row) => Ok(row),
            row => Err(format!("{:.3000}\n{}", row.to_string(), self.ok(&["logs", job]))),
        })
    }

    #[track_caller]
    pub fn reaped(&self, job: &str) -> Value {
        self.when(job, |row| row["reaped"] == true)
    }

    /// Waits until the job is in the middle of a turn on all that it was sent.
    #[track_caller]
    pub fn working(&self, job: &str) -> Value {
        self.when(job, |row| {
            row["state"] == "working" && row["replies_waiting"] == 0 && row["pid"].is_number()
        })
    }

    #[track_caller]
    pub fn logged(&self, job: &str, wanted: &str) -> String {
        eventually(|| {
            Some(self.ok(&["logs", job]))
                .filter(|log| log.contains(wanted))
                .ok_or(format!("{wanted} is not logged"))
        })
    }

    /// The kinds of a job's events.
    pub fn events(&self, job: &str) -> Vec<String> {
        let kind = |line: &str| {
            serde_json::from_str::<Value>(line).unwrap()["kind"].as_str().unwrap().to_owned()
        };
        self.ok(&["events", "--json", job]).lines().map(kind).collect()
    }

    pub fn supervisor(&self) -> u32 {
        pid(&self.json(&["daemon", "status", "--json"])["pid"])
    }

    /// Kills the supervisor, a job's host and its worker, as a power cut would.
    pub fn cut_power(&self, job: &str) {
        let row = self.row(job);
        [self.supervisor(), pid(&row["host_pid"]), pid(&row["pid"])].into_iter().for_each(kill);
    }

    pub fn transcript(&self, job: &str) -> PathBuf {
        self.root.join(format!(
            ".pi/agent/sessions/0_{}.jsonl",
            self.row(job)["session_id"].as_str().unwrap()
        ))
    }

    /// What the stand-in agent was told, by its own transcript.
    pub fn heard(&self, job: &str) -> Vec<String> {
        let transcript = fs::read_to_string(self.transcript(job)).unwrap_or_default();
        let messages = transcript
            .lines()
            .filter_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["message"].take()));
        messages
            .filter(|m| m["role"] == "user")
            .map(|m| m["content"][0]["text"].as_str().unwrap().into())
            .collect()
    }

    /// The files under the state directory that hold this text.
    pub fn files_with(&self, secret: &str) -> String {
        text(
            &self
                .command("grep")
                .args(["-rlaF", "--", secret])
                .arg(self.root.join("state"))
                .output()
                .unwrap()
                .stdout,
        )
    }

    /// Every live process that this home has led to.
    pub fn processes(&self) -> Vec<Process> {
        let (home, root) =
            (format!("HOME={}", self.root.display()), self.root.display().to_string());
        let ours = |pid| {
            process::has_variable(pid, &home)
                || process::arguments(pid).iter().any(|arg| arg.starts_with(&root))
        };
        process::all().map(|info| info.process).filter(|process| ours(process.pid)).collect()
    }

    /// The same, without the supervisor and the process that it forks hosts from.
    pub fn job_processes(&self) -> Vec<u32> {
        let supervisor = self.supervisor();
        let hosts: Vec<_> = self
            .sh("ls ../state/jobs")
            .lines()
            .filter_map(|job| Lock::holder(&self.root.join(format!("state/jobs/{job}/lock"))))
            .collect();
        let is_service = |pid: &u32| {
            *pid == supervisor
                || process::arguments(*pid).get(1).is_some_and(|role| role == process::HOST)
        };
        self.processes()
            .iter()
            .map(|found| found.pid)
            .filter(|pid| hosts.contains(pid) || !is_service(pid))
            .collect()
    }

    pub fn window(&self, args: &[&str]) -> Window {
        Window::open(self, &self.program, args, (110, 32))
    }

    /// Claude Code's daemon can stop and leave one of its terminal hosts running.
    pub fn end_claude_hosts(&self) {
        let host = |left: &Process| process::arguments(left.pid).concat().contains("bg-pty-host");
        process::terminate_all(
            || self.processes().into_iter().filter(host).collect(),
            Duration::ZERO,
        );
    }

    /// The view, once it has its rows.
    pub fn view(&self) -> Window {
        let view = self.window(&[]);
        until("the view has drawn", || {
            view.screen().lines().skip(1).take(3).any(|line| !line.trim().is_empty())
        });
        view
    }
}

#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{:.300} failed: {}",
        format!("{:?}", command.get_args()),
        text(&output.stderr)
    );
    output
}

impl Drop for Home {
    fn drop(&mut self) {
        // A supervisor is needed to end the workers of one that the test killed.
        self.program = ROOST.into();
        let _ = [&["list"][..], &["daemon", "stop"]].map(|args| self.roost(args).output());
        let deadline = Instant::now() + Duration::from_secs(5);
        while !self.processes().is_empty() && Instant::now() < deadline && !std::thread::panicking()
        {
            std::thread::sleep(Duration::from_millis(5));
        }
        let left: Vec<_> =
            self.processes().iter().map(|left| process::arguments(left.pid)).collect();
        process::terminate_all(|| self.processes(), Duration::from_millis(200));
        let log = self.read("state/supervisor.log");
        if std::thread::panicking() {
            return log.lines().rev().take(12).for_each(|line| eprintln!("{line}"));
        }
        assert!(left.is_empty(), "processes were left behind: {left:?}");
        assert!(!log.contains("panicked"), "{log}");
    }
}
