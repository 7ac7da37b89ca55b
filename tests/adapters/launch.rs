//! The command that each adapter builds, at a first start and at a wake.

use roost::agents::{self, WorkerCommand};
use roost::job::{Job, Run, StartError};

use crate::{ID, Scratch};

impl Scratch {
    fn command(&self, job: &Job) -> Result<WorkerCommand, StartError> {
        agents::command(job, self.env(), None, &self.folder())
    }

    /// The arguments, with the scratch directory as `~` and the conversation's id as `ID`.
    fn line(&self, job: &Job) -> String {
        let line = self.command(job).unwrap().argv[1..].join(" ");
        line.replace(self.root.to_str().unwrap(), "~").replace(ID, "ID")
    }

    /// The job at its second start, with a transcript and with these choices made in its session.
    fn woken(&self, job: &Job, settings: &[(&str, &str)]) -> Job {
        let mut job = Job { run: Run(2), ..job.clone() };
        job.conversation.begun = true;
        job.conversation.cursor.transcript = Some(self.write("talk.jsonl", ""));
        job.conversation.settings =
            settings.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        job
    }
}

const CODEX_ALWAYS: &str = r#"--no-daemon -c tui.terminal_title=["thread-id"]"#;

#[test]
fn pi_starts_by_id_and_wakes_by_path_without_its_name_or_prompt() {
    let scratch = Scratch::new();
    let job = scratch.job("pi", "--name first -e tool.ts --offline hello");
    assert_eq!(scratch.line(&job), "--name first -e tool.ts --offline --session-id ID hello");
    assert_eq!(
        scratch.line(&scratch.woken(&job, &[])),
        "-e tool.ts --offline --session ~/talk.jsonl"
    );
}

#[test]
fn pi_wakes_with_the_model_of_its_session_and_gives_a_key_to_no_other_provider() {
    let scratch = Scratch::new();
    let job = scratch.job("pi", "--model one/small --api-key made-up --thinking low");
    let line = |provider| {
        let choices = [("provider", provider), ("model", "large"), ("thinking", "high")];
        scratch.line(&scratch.woken(&job, &choices))
    };
    let rest = "--thinking high --session ~/talk.jsonl";
    assert_eq!(line("one"), format!("--api-key made-up --model one/large {rest}"));
    assert_eq!(line("two"), format!("--model two/large {rest}"));
}

#[test]
fn claude_starts_by_id_and_wakes_without_what_belongs_to_the_first_start() {
    let scratch = Scratch::new();
    let job = scratch.job("claude", "--worktree aside --allowedTools Bash Edit -n first -- hello");
    assert_eq!(
        scratch.line(&job),
        "--worktree aside --allowedTools Bash Edit -n first --session-id ID -- hello"
    );
    assert_eq!(scratch.line(&scratch.woken(&job, &[])), "--allowedTools Bash Edit --resume ID");
    assert_eq!(scratch.command(&job).unwrap().env["CLAUDE_CODE_DISABLE_AGENT_VIEW"], "1");
}

#[test]
fn claude_wakes_in_the_mode_and_with_the_model_of_its_session() {
    let scratch = Scratch::new();
    let job = scratch.job("claude", "--dangerously-skip-permissions --model=opus --effort low");
    assert_eq!(
        scratch.line(&scratch.woken(&job, &[("mode", "plan"), ("--model", "changed")])),
        "--effort low --permission-mode plan --allow-dangerously-skip-permissions --resume ID"
    );
}

#[test]
fn claude_starts_afresh_where_its_transcript_holds_no_message() {
    let scratch = Scratch::new();
    let mut job = scratch.woken(&scratch.job("claude", ""), &[]);
    job.conversation.cursor.is_blank = true;
    assert_eq!(scratch.line(&job), "--session-id ID");
}

#[test]
fn claudes_title_is_turned_back_on_within_the_users_own_settings() {
    let scratch = Scratch::new();
    let job = scratch.job("claude", r#"--settings {"model":"opus"}"#);
    assert_eq!(scratch.line(&job), r#"--settings {"model":"opus"} --session-id ID"#);
    scratch.write("data/settings.json", r#"{"env": {"CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1"}}"#);
    assert_eq!(
        scratch.line(&job),
        r#"--settings {"env":{"CLAUDE_CODE_DISABLE_TERMINAL_TITLE":"0"},"model":"opus"} --session-id ID"#
    );
}

#[test]
fn a_settings_file_for_claude_stays_off_the_command_line() {
    let scratch = Scratch::new();
    let file = scratch.write("own.json", r#"{"env": {"KEY": "secret"}}"#);
    let job = scratch.job("claude", &format!("--settings {}", file.display()));
    let advice =
        || agents::named("claude").unwrap().advice_if_silent(&scratch.command(&job).unwrap());
    assert_eq!(advice(), None);
    let title_off = r#"{"env": {"CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1"}}"#;
    scratch.write(".claude/settings.json", title_off);
    assert_eq!(scratch.line(&job), "--settings ~/own.json --session-id ID");
    assert!(advice().unwrap().ends_with("own.json"));
    scratch.write("own.json", r#"{"env": {"CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "0"}}"#);
    assert_eq!(advice(), None);
}

#[test]
fn codex_wakes_in_its_threads_directory_and_leaves_its_choices_to_the_thread() {
    let scratch = Scratch::new();
    let flags = "--worktree -s read-only -c model=small -c hide_agent_reasoning=true";
    let job = scratch.job("codex", &format!("{flags} hello"));
    assert_eq!(scratch.line(&job), format!("{flags} {CODEX_ALWAYS} hello"));

    let tree = scratch.root.join("bin");
    let woken = scratch.woken(&job, &[("approval", "never"), ("cwd", tree.to_str().unwrap())]);
    assert_eq!(
        scratch.line(&woken),
        format!("-c hide_agent_reasoning=true {CODEX_ALWAYS} resume -C ~/bin ID")
    );
    assert_eq!(scratch.command(&woken).unwrap().cwd, tree);
}

#[test]
fn a_codex_thread_with_no_message_gets_the_choices_of_the_last() {
    let scratch = Scratch::new();
    let choices = [("approval", "on-request"), ("sandbox", "read-only"), ("model", "large")];
    let mut job = scratch.woken(&scratch.job("codex", "--yolo"), &choices);
    job.conversation.cursor.transcript = None;
    assert_eq!(
        scratch.line(&job),
        format!("--sandbox read-only --ask-for-approval on-request --model large {CODEX_ALWAYS}")
    );
}

#[test]
fn no_agent_wakes_without_its_transcript() {
    for agent in agents::names() {
        let scratch = Scratch::new();
        let job = scratch.woken(&scratch.job(agent, ""), &[]);
        std::fs::remove_file(scratch.root.join("talk.jsonl")).unwrap();
        assert!(matches!(scratch.command(&job), Err(StartError::LostTranscript(_))), "{agent}");
    }
}
