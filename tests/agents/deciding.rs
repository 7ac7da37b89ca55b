//! Reading and answering the agents' dialogs and forms without attaching, and forking.

use serde_json::{Value, json};

use crate::support::real::{Real, guarded};
use crate::support::until;

const MANUAL: &[&str] = &["--permission-mode", "manual"];

tests! {
    a_permission_has_its_whole_command: claude codex;
    a_permission_has_its_edit_as_a_diff_under_the_relative_path: claude codex;
    a_subagents_permission_has_its_command: claude;
    a_plan_is_shown_and_words_send_it_back: claude;
    words_for_an_option_that_only_declines_follow_as_a_reply: codex;
    a_form_is_answered_to_its_end: claude;
    a_form_that_is_taller_than_the_window_has_all_its_options: claude;
    a_fork_may_do_no_more_than_its_parent: claude codex;
    a_forms_notes_are_written: codex;
    a_job_works_until_its_subagent_has_ended_and_alerts_once: claude;
    the_title_is_the_agents_own_until_the_user_gives_one: pi claude codex;
    a_fork_has_the_past_and_a_future_of_its_own: pi claude codex;
    the_start_of_an_id_resumes_with_the_right_agent: pi claude codex;
}

/// Waits for a dialog whose question holds this, and returns the job.
#[track_caller]
fn asks(real: &Real, job: &str, question: &str) -> Value {
    real.home
        .when(job, |row| row["question"].as_str().is_some_and(|asked| asked.contains(question)))
}

fn a_permission_has_its_whole_command(real: Real) {
    let command: String =
        (1..=60).map(|n| format!("touch made-{n}\n")).collect::<String>() + "true";
    let job = real.ready(if real.agent == "claude" { MANUAL } else { &[] });
    real.model.teach("go", &guarded(real.agent, &command));
    real.home.ok(&["reply", &job, "go"]);
    real.home.when(&job, |row| row["subject"]["text"] == *command);
    assert!(real.home.ok(&["show", &job]).contains("  touch made-30\n"));
}

fn a_permission_has_its_edit_as_a_diff_under_the_relative_path(real: Real) {
    let file = real.home.write("shop/src/a.py", "def f():\n    return 1\n");
    let (flags, call) = if real.agent == "claude" {
        let input = json!({"file_path": file, "old_string": "return 1", "new_string": "return 2"});
        (MANUAL, format!("tool: Edit {input}"))
    } else {
        let patch = "*** Begin Patch\n*** Update File: src/a.py\n@@\n-    return 1\n+    return 2\n*** End Patch";
        let input = json!({"cmd": format!("apply_patch <<'E'\n{patch}\nE")});
        (&["-s", "read-only", "-a", "on-request"][..], format!("tool: exec_command {input}"))
    };
    let job = real.ready(flags);
    if real.agent == "claude" {
        real.home.say(&job, &format!("tool: Read {}", json!({"file_path": file})));
    }
    real.home.ok(&["reply", &job, &call]);
    // An answer to a dialog that is still being drawn is refused.
    let is_drawn = |row: &Value| {
        real.agent != "claude" || row["dialog"]["body"].to_string().contains("return 2")
    };
    let row = real
        .home
        .when(&job, |row| row["subject"]["files"][0]["path"] == "src/a.py" && is_drawn(row));
    let diff = row["subject"]["files"][0]["diff"].as_str().unwrap();
    assert!(diff.ends_with("-    return 1\n+    return 2\n"), "{diff}");
    assert!(row["question"].as_str().unwrap().ends_with(": src/a.py"), "{row}");
    let view = real.home.view();
    view.sees("+     return 2").sees("● Edit src/a.py").press(" ").enter("y");
    view.sees("1 completed");
    assert!(std::fs::read_to_string(&file).unwrap().contains("return 2"));
}

fn a_subagents_permission_has_its_command(real: Real) {
    let input = json!({"description": "look", "prompt": "run: touch made"});
    let job = real.home.ok(&[&["run", &format!("tool: Agent {input}"), "--"], MANUAL].concat());
    real.home.when(&job, |row| row["subject"]["text"] == "touch made");
}

fn a_plan_is_shown_and_words_send_it_back(real: Real) {
    let job = real.ready(&["--permission-mode", "plan"]);
    let plan = real.home.sh(r#"grep -rhom1 '"planFilePath":"[^"]*' ~/.claude/projects | head -1"#);
    let input =
        json!({"file_path": plan.trim().rsplit('"').next(), "content": "# Plan\n\n1. Drop it"});
    real.home.say(&job, &format!("tool: Write {input}"));
    real.home.ok(&["reply", &job, "tool: ExitPlanMode {}"]);
    let row = real.home.when(&job, |row| row["subject"]["text"] == "# Plan\n\n1. Drop it");
    let option = row["dialog"]["text_option"].to_string();
    real.home.refuses(&["answer", &job, &option], "wants words");
    let words = "Keep the table, and say why. ".repeat(20) + "Thanks";
    real.home.ok(&["answer", &job, "--text", &words]);
    until("the model has the words", || real.model.conversation().concat().contains(&words));
}

fn words_for_an_option_that_only_declines_follow_as_a_reply(real: Real) {
    let job = real.ready(&[]);
    real.home.ok(&["reply", &job, &guarded("codex", "touch made")]);
    asks(&real, &job, "touch made");
    real.home.ok(&["answer", &job, "--text", "say: instead"]);
    real.has_answered(&job, "instead");
    assert!(!real.home.work.join("made").exists());
}

fn question(text: &str, multiple: bool, labels: &[&str]) -> Value {
    let options: Vec<_> =
        labels.iter().map(|label| json!({"label": label, "description": "more"})).collect();
    json!({"id": labels[0], "header": labels[0], "question": text, "multiSelect": multiple, "options": options})
}

fn a_form_is_answered_to_its_end(real: Real) {
    let mut questions = [
        question("Which colour?", false, &["Red", "Blue"]),
        question("Which parts?", true, &["API", "CLI", "Docs"]),
        question("Which hosts?", true, &["One", "Two"]),
        question("Which size?", false, &["S", "L"]),
    ];
    for question in &mut questions {
        question.as_object_mut().unwrap().remove("id");
    }
    let job = real.ready(MANUAL);
    real.home.ok(&[
        "reply",
        &job,
        &format!("tool: AskUserQuestion {}", json!({"questions": questions})),
    ]);
    for (asked, answer) in [
        ("Which colour?", &["2"][..]),
        ("Which parts?", &["1,3"]),
        ("Which hosts?", &["2", "--text", "a third"]),
        ("Which size?", &["--text", "1. huge\n2. /bigger"]),
        ("Submit these answers?", &["yes"]),
    ] {
        asks(&real, &job, asked);
        real.home.ok(&[&["answer", &job], answer].concat());
    }
    for answer in ["→ Blue", "→ API, Docs", "→ Two, a third", "→ 1. huge 2. /bigger"] {
        real.home.logged(&job, answer);
    }
}

fn a_form_that_is_taller_than_the_window_has_all_its_options(real: Real) {
    let options = ["A", "B", "C", "D"]
        .map(|label| json!({"label": label, "description": "word ".repeat(190)}));
    let question =
        json!({"header": "H", "question": "Which one?", "multiSelect": false, "options": options});
    let job = real.ready(MANUAL);
    real.model.teach("go", &format!("tool: AskUserQuestion {}", json!({"questions": [question]})));
    real.home.ok(&["reply", &job, "go"]);
    assert_eq!(asks(&real, &job, "Which one?")["dialog"]["text_option"], 5);
    real.home.ok(&["answer", &job, "--text", "cafe\u{301} in C:\\"]);
    real.has_answered(&job, "Ran it.");
}

fn a_fork_may_do_no_more_than_its_parent(real: Real) {
    let (flags, free) = match real.agent {
        "claude" => (
            &["--permission-mode", "acceptEdits", "--disallowedTools", "Bash"][..],
            "tool: Bash {\"command\": \"touch made\"}",
        ),
        _ => (&["-s", "read-only", "-a", "never"][..], "run: touch made"),
    };
    let fork = real.home.ok(&["run", "--fork", &real.ready(flags), free]);
    real.has_answered(&fork, "Ran it.");
    assert!(!real.home.work.join("made").exists());
    real.home.view().sees("Failed or declined: Run touch made");
}

fn a_forms_notes_are_written(real: Real) {
    let mut questions = [
        question("Which size?", false, &["S", "L"]),
        question("Which colour?", false, &["Red", "Blue"]),
    ];
    for question in &mut questions {
        question.as_object_mut().unwrap().remove("multiSelect");
    }
    let job = real.ready(&[]);
    real.command(&job, "/plan");
    real.home.ok(&[
        "reply",
        &job,
        &format!("tool: request_user_input {}", json!({"questions": questions})),
    ]);
    asks(&real, &job, "Which size?");
    real.home.ok(&["answer", &job, "--text", "huge, please"]);
    asks(&real, &job, "Which colour?");
    real.home.ok(&["answer", &job, "2"]);
    real.home.logged(&job, "note: huge, please");
    real.home.logged(&job, "answer: Blue");
}

fn a_job_works_until_its_subagent_has_ended_and_alerts_once(real: Real) {
    let input = json!({"description": "look", "prompt": "slow: 4", "run_in_background": true});
    let job = real.home.ok(&[&["run", &format!("tool: Agent {input}"), "--"], MANUAL].concat());
    real.home.when(&job, |row| row["summary"] == "waiting for a subagent");
    assert_eq!(real.home.wait(&job), "done");
    assert_eq!(real.home.row(&job)["answer"], "Noted.");
    assert_eq!(real.home.events(&job).iter().filter(|kind| *kind == "done").count(), 1);
}

fn the_title_is_the_agents_own_until_the_user_gives_one(real: Real) {
    let job = real.ready(&[]);
    real.echo(&job, "again");
    let row = real.home.when(&job, |row| {
        row["title"] == if real.agent == "pi" { "say: ready" } else { "Scripted" }
    });
    assert!(row["context"]["tokens"].as_u64() > Some(0), "{row}");
    real.command(&job, if real.agent == "pi" { "/name Tax rules" } else { "/rename Tax rules" });
    real.echo(&job, "renamed");
    real.home.when(&job, |row| row["title"] == "Tax rules" && row["name"] == "say-ready");
    assert!(real.home.ok(&["list", "tax rules"]).contains(&job));
}

fn a_fork_has_the_past_and_a_future_of_its_own(real: Real) {
    let real = real.reaping();
    let parent = real.ready(&[]);
    // The same words as in the copied past must not pass for the receipt.
    let fork = real.home.ok(&["run", "--fork", &parent, "say: ready"]);
    assert_eq!(real.home.wait(&fork), "done");
    real.sleep_and_wake(&fork);
    assert_eq!(real.model.conversation(), ["say: ready", "say: ready", "say: woken"]);
    real.echo(&parent, "apart");
    assert_eq!(real.model.conversation(), ["say: ready", "say: apart"]);

    let unprompted = real.home.ok(&["run", "--fork", "say-ready"]);
    real.sleep_and_wake(&unprompted);
    assert_eq!(real.model.conversation(), ["say: ready", "say: apart", "say: woken"]);
}

fn the_start_of_an_id_resumes_with_the_right_agent(real: Real) {
    let job = real.ready(&[]);
    let id = real.home.row(&job)["session_id"].as_str().unwrap().to_owned();
    real.home.ok(&["rm", &job]);
    real.home.configure(if real.agent == "pi" { "default_agent = 'codex'" } else { "" });
    let view = real.home.view();
    view.press("\x1br").sees_row(&["say: ready", real.agent]);
    let resumed = real.home.ok(&["run", "--resume", &id[..13], "say: back"]);
    assert_eq!(real.has_answered(&resumed, "back")["agent"], real.agent);
    assert_eq!(real.model.conversation(), ["say: ready", "say: back"]);
}
