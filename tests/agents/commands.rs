//! The agents' own commands and menus, each used while a reply waits, and followed by a wake.

use crate::support::real::{MANUAL, PLAN, READY, Real};
use crate::support::window::{ENTER, ESC, RIGHT, UP, ctrl};
use crate::support::{Window, eventually};

tests! {
    a_reply_waits_until_each_menu_is_closed: pi claude codex;
    a_reply_never_goes_to_a_side_conversation: codex;
    a_branch_is_the_conversation_that_goes_on: pi claude codex;
    a_compacted_conversation_wakes: pi claude codex;
    a_rewound_conversation_goes_on_and_wakes_as_rewound: pi claude codex;
    a_rewind_with_no_message_after_it_outlasts_the_idle_limit: pi claude codex;
    an_earlier_conversation_can_be_resumed_from_inside: claude codex;
    yes_carries_out_a_plan_before_the_reply_that_waits: claude codex;
}

const WOKEN: &str = "say: woken";

fn a_reply_waits_until_each_menu_is_closed(real: Real) {
    let real = real.reaping();
    real.make_repository();
    let menus = match real.agent {
        "pi" => "/model /thinking /settings /tree /fork /resume /scoped-models /trust /login",
        "claude" => "/model /permissions /config /rewind /resume /status /help /theme /add-dir",
        _ => "/model /permissions /fork /resume /rename /review /theme /skills /statusline",
    };
    let job = real.ready(&[]);
    let mut sent = vec![READY.to_owned()];
    for menu in menus.split(' ') {
        let answer = format!("after {}", &menu[1..]);
        real.command(&job, menu);
        real.home.ok(&["reply", &job, &format!("say: {answer}")]);
        let row = real.home.when(&job, |row| row["dialog"].is_object() || row["settled"] == true);
        assert!(row["dialog"].is_object() && row["replies_waiting"] == 1, "{menu}: {row}");
        assert_eq!(real.model.conversation(), sent);
        // Where a menu has a search field, the first Esc only leaves that.
        real.home.ok(&["interrupt", &job]);
        real.has_answered(&job, &answer);
        sent.push(format!("say: {answer}"));
    }
    real.sleep_and_wake(&job);
    sent.push(WOKEN.into());
    assert_eq!(real.model.conversation(), sent);
}

fn a_reply_never_goes_to_a_side_conversation(real: Real) {
    let job = real.ready(&[]);
    real.command(&job, "/side");
    real.home.ok(&["reply", &job, "say: main"]);
    let row = real.home.when(&job, |row| row["settled"] == true);
    assert!(row["dialog"].is_object() && row["replies_waiting"] == 1, "{row}");
    assert_eq!(real.model.requests().len(), 1);
    let window = real.home.window(&["attach", &job]);
    window.sees("│›").press(&ctrl('c')).sees("Archive").press(RIGHT).press(ENTER);
    real.has_answered(&job, "main");
    assert_eq!(real.model.conversation(), [READY, "say: main"]);
}

fn a_branch_is_the_conversation_that_goes_on(real: Real) {
    let real = real.reaping();
    real.make_repository();
    let job = real.ready(&[]);
    let trunk = real.home.row(&job)["session_id"].clone();
    let command = match real.agent {
        "pi" => "/clone",
        "claude" => "/branch",
        _ => "/fork",
    };
    let branch = |word: Option<&str>| {
        real.command(&job, command);
        if let Some(word) = word {
            real.home.ok(&["reply", &job, &format!("say: {word}")]);
        }
        if real.agent == "codex" {
            real.pick(&job, "current Git worktree");
        }
    };
    branch(Some("branched"));
    let first = real.has_answered(&job, "branched")["session_id"].clone();
    assert_ne!(first, trunk);
    // This one is reaped before it has a message of its own.
    branch(None);
    real.home.when(&job, |row| row["session_id"] != first);
    real.sleep_and_wake(&job);
    assert_eq!(real.model.conversation(), [READY, "say: branched", WOKEN]);
    assert_eq!(real.statuses(&job), ["delivered"; 5]);
    let shown = real.home.row(&job)["messages"].to_string();
    assert_eq!(shown.matches("say: branched").count(), 1, "{shown}");
}

fn a_compacted_conversation_wakes(real: Real) {
    let real = real.reaping();
    let keep_nothing = r#"{"defaultProvider": "scripted", "defaultModel": "scripted", "compaction": {"keepRecentTokens": 1}}"#;
    real.home.write(".pi/agent/settings.json", keep_nothing);
    let job = real.ready(&[]);
    real.echo(&job, "early words");
    real.echo(&job, "late words");
    let id = real.home.row(&job)["session_id"].clone();
    real.command(&job, "/compact");
    real.echo(&job, "compacted");
    let compacted = real.model.conversation();
    assert_ne!(compacted, [READY, "say: early words", "say: late words", "say: compacted"]);
    real.sleep_and_wake(&job);
    assert_eq!(real.model.conversation(), [&compacted[..], &[WOKEN.into()]].concat());
    assert_eq!(real.statuses(&job), ["delivered"; 6]);

    real.command(&job, "/compact");
    assert_eq!(real.home.reaped(&job)["state"], "done");
    real.echo(&job, "once more");
    assert_eq!(real.home.row(&job)["session_id"], id);
}

/// Goes back to before the last message, which the agent then puts in its input box.
fn rewind(real: &Real, job: &str, window: &Window) {
    match real.agent {
        "pi" => {
            window.press("/tree").sees("/tree").press(ENTER).sees("Session Tree");
            window.press(UP).sees("› • user").press(ENTER).sees("No summary").press(ENTER);
            window.sees("Navigated to");
        }
        "claude" => {
            window.press("/rewind").sees("/rewind").press(ENTER).sees("❯ (current)");
            window.press(UP).loses("❯ (current)").press(ENTER).sees("1. Restore conversation");
            real.pick(job, "Restore conversation");
        }
        _ => {
            window.press(ESC).sees("esc again").press(ESC).sees("↵ rewind").press(ENTER);
            window.sees("Conversation reverted");
        }
    }
}

/// A job that is rewound to before its second message, with nothing in its input.
fn rewound(real: &Real) -> String {
    let job = real.ready(&[]);
    real.echo(&job, "mistake");
    real.attached(&job, |window| {
        rewind(real, &job, window);
        eventually(|| match window.press(&ctrl('u')).screen() {
            screen if screen.contains("say: mistake") => Err(screen),
            _ => Ok(()),
        });
    });
    job
}

fn a_rewound_conversation_goes_on_and_wakes_as_rewound(real: Real) {
    let real = real.reaping();
    let job = rewound(&real);
    real.echo(&job, "better");
    real.sleep_and_wake(&job);
    assert_eq!(real.model.conversation(), [READY, "say: better", WOKEN]);
    assert_eq!(real.statuses(&job), ["delivered"; 4]);
}

fn a_rewind_with_no_message_after_it_outlasts_the_idle_limit(real: Real) {
    let real = real.reaping();
    let job = rewound(&real);
    // A job that has rested for less time is reaped meanwhile.
    real.home.reaped(&real.ready(&[]));
    real.echo(&job, "better");
    assert_eq!(real.model.conversation(), [READY, "say: better"]);
}

fn an_earlier_conversation_can_be_resumed_from_inside(real: Real) {
    let real = real.reaping();
    let job = real.ready(&[]);
    let earlier = real.home.row(&job)["session_id"].as_str().unwrap().to_owned();
    real.command(&job, "/new");
    real.echo(&job, "elsewhere");
    real.command(&job, &format!("/resume {earlier}"));
    real.echo(&job, "returned");
    real.sleep_and_wake(&job);
    assert_eq!(real.model.conversation(), [READY, "say: returned", WOKEN]);
    assert_eq!(real.home.row(&job)["session_id"], earlier);
    assert_eq!(real.statuses(&job), ["delivered"; 6]);
}

fn yes_carries_out_a_plan_before_the_reply_that_waits(real: Real) {
    let real = real.reaping();
    let is_claude = real.agent == "claude";
    let job = real.ready(if is_claude { MANUAL } else { &[] });
    real.command(&job, "/plan");
    // Plan mode lasts across a wake, or there would be nothing to approve.
    real.echo(&job, "planning");
    real.home.reaped(&job);
    real.home.ok(&["reply", &job, if is_claude { "tool: ExitPlanMode {}" } else { PLAN }]);
    assert_eq!(real.home.say(&job, "say: behind"), "needs_input");
    real.home.ok(&["answer", &job, "yes"]);
    real.has_answered(&job, "behind");
    real.sleep_and_wake(&job);
    let heard = real.model.conversation();
    assert_eq!(heard[heard.len() - 2..], ["say: behind", WOKEN]);
    assert_eq!(heard.contains(&"Implement the plan.".into()), !is_claude, "{heard:?}");
    real.attached(&job, |window| {
        window.sees("woken").shows("it still plans", |screen| {
            !screen.trim_end().lines().rev().take(2).any(|row| row.to_lowercase().contains("plan"))
        });
    });
}
