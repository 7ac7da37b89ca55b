//! Pull requests. Pushes go to a bare repository, and the real `gh` talks to a local server.

use serde_json::{Value, json};

use crate::review::worked;
use crate::support::github::{GitHub, REPOSITORY};
use crate::support::{Home, kill, until};
use crate::worktrees::{in_worktree, repository};

/// A repository whose `origin` is on GitHub by its name, and beside it for pushes.
fn with_remote() -> Home {
    let home = repository().with("ROOST_PR_POLL_MS", 50);
    home.sh(&format!(
        "git init -q --bare ~/remote; git remote add origin {REPOSITORY}.git
        git config url.$HOME/remote.pushInsteadOf {REPOSITORY}.git; git push -qu origin main"
    ));
    home
}

fn with_github() -> (Home, GitHub) {
    let mut home = with_remote();
    let github = GitHub::serving(&mut home);
    (home, github)
}

fn pushed(home: &Home) -> String {
    home.sh("git -C ~/remote log --format=%s --branches='roost/*'")
}

#[test]
fn nothing_is_committed_or_pushed_unless_a_pull_request_can_be_opened() {
    let home = with_remote();
    home.script("bin/gh", "#!/bin/sh\necho 'please run: gh auth login' >&2; exit 4");
    home.refuses(&["pr", &home.finished("hello")], "it has no worktree");
    let (job, path) = worked(&home, "true");
    home.refuses(&["pr", &job], "it has no change");
    home.refuses(&["pr", &job, "--send-log"], "it has no pull request");
    home.say(&job, "run: echo c >> src/lib");
    home.refuses(&["pr", &job], "gh is logged out; run `gh auth login`");

    home.sh(&format!("git commit -qm private --allow-empty; git -C {path} merge -q main"));
    home.refuses(
        &["pr", &job],
        "origin/main lacks, which would be published with it; push main first",
    );
    home.sh("git remote remove origin");
    home.refuses(&["pr", &job], "has no remote `origin`");
    home.ok(&["reply", &job, "slow: 600"]);
    home.refuses(&["pr", &job], "in the middle of a turn");
    assert_eq!(home.sh(&format!("git -C {path} status --porcelain")), " M src/lib");
    assert_eq!((pushed(&home).as_str(), &home.row(&job)["pr"]), ("", &Value::Null));
}

#[test]
#[ignore = "needs gh"]
fn a_pull_request_is_opened_once_followed_to_its_merge_and_then_counts_as_landed() {
    let (home, github) = with_github();
    let (job, path) = worked(&home, "echo c >> src/lib");
    home.script("shop/.git/hooks/pre-push", "#!/bin/sh\necho not today >&2; exit 1");
    home.refuses(&["pr", &job], "not today");
    home.sh("rm .git/hooks/pre-push");
    let url = format!("{REPOSITORY}/pull/1");
    assert_eq!(home.ok(&["pr", &job, "--draft"]), url);
    let input = github.site().queries("PullRequestCreate")[0]["input"].clone();
    assert_eq!(
        [&input["title"], &input["baseRefName"], &input["headRefName"], &input["draft"]],
        [
            &json!("run: echo c >> src/lib"),
            &json!("main"),
            &home.row(&job)["worktree"]["branch"],
            &json!(true)
        ]
    );

    home.say(&job, "run: echo d >> src/lib");
    assert_eq!(home.ok(&["pr", &job]), url);
    assert_eq!((github.site().pulls.len(), pushed(&home).lines().count()), (1, 3));

    kill(home.supervisor());
    github.site().pulls[0]["reviewDecision"] = "APPROVED".into();
    github.site().commit(1)["statusCheckRollup"] = json!({"state": "SUCCESS"});
    let pr =
        home.when(&job, |row| row["pr"]["checks"] == "passed" && row["pr"]["review"] == "approved")
            ["pr"]
            .take();
    assert_eq!([&pr["number"], &pr["url"], &pr["state"]], [&json!(1), &json!(url), &json!("open")]);
    let view = home.view();
    view.sees_row(&["job", "#1 approved"]);

    github.site().commit(1)["tree"] =
        json!({"oid": home.sh(&format!("git -C {path} rev-parse HEAD^{{tree}}"))});
    github.site().pulls[0]["state"] = "MERGED".into();
    home.when(&job, |row| row["pr"]["state"] == "merged" && row["worktree"]["status"] == "landed");
    assert!(home.remark(&["rm", &job]).contains("held no work"));
}

#[test]
#[ignore = "needs gh"]
fn fifty_requests_that_agents_opened_cost_one_query_a_poll_and_none_while_nobody_looks() {
    let (home, github) = with_github();
    let script = "echo $PWD > file; git add file; git commit -qm own; git push -q origin HEAD; git rev-parse HEAD";
    for _ in 0..50 {
        let job = home.ok(&["exec", "--worktree", "--", "sh", "-ec", script]);
        home.wait(&job);
    }
    for branch in
        home.sh("git -C ~/remote branch --format='%(refname:short)' --list 'roost/*'").lines()
    {
        github.site().add(branch);
    }
    assert!(github.site().asked.is_empty());

    let view = home.view();
    until("all are found", || {
        home.rows().iter().filter(|row| row["pr"]["state"] == "open").count() == 50
    });
    // One that was under way may have been made before the last were found.
    let first = github.site().asked.len() + 1;
    until("it polls on", || github.site().asked.len() > first + 3);
    for (name, variables) in &github.site().asked[first..] {
        assert_eq!((name.as_str(), variables.as_object().unwrap().len()), ("RoostStatus", 50));
    }
    drop(view);
}

#[test]
#[ignore = "needs gh"]
fn with_gh_limited_logged_out_or_missing_the_row_says_so_and_all_else_works() {
    let (home, github) = with_github();
    let (job, _) = worked(&home, "echo c >> src/lib");
    home.ok(&["pr", &job]);
    let says = |problem: Value| {
        let row = home.when(&job, |row| row["pr"]["problem"] == problem);
        assert_eq!([&row["pr"]["number"], &row["pr"]["state"]], [&json!(1), &json!("open")]);
    };
    let limited = json!({"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded for user ID 1."}]});
    for (refusal, problem) in [
        ((200, limited), "gh is rate limited"),
        ((401, json!({"message": "Bad credentials"})), "gh is logged out"),
        (
            (403, json!({"message": "You have exceeded a secondary rate limit."})),
            "gh is rate limited",
        ),
        ((502, json!({"message": "Down"})), "gh failed: Down (HTTP 502)"),
        ((200, json!({"data": {"p0": null}})), "gh failed: GitHub does not show it to this login"),
    ] {
        github.site().refusal = Some(refusal);
        says(problem.into());
    }
    github.site().refusal = None;
    says(Value::Null);

    let mut without_token = home.roost(&["reply", &job, "say: one"]);
    crate::support::succeed(without_token.env_remove("GH_TOKEN"));
    says("gh is logged out".into());
    home.wait(&job);
    home.sh("rm ~/bin/gh; ln -s $(command -v git) ~/bin/git");
    let only_own = home.root.join("bin");
    crate::support::succeed(home.roost(&["reply", &job, "say: two"]).env("PATH", &only_own));
    says("gh is not installed".into());
    assert!(home.ok(&["list"]).contains("[#1 gh is not installed"));
    home.wait(&job);
    home.ok(&["land", &job]);
}

#[test]
#[ignore = "needs gh"]
fn the_last_of_the_quota_is_left_to_other_tools() {
    let (home, github) = with_github();
    let (job, _) = in_worktree(&home, "echo c >> src/lib");
    home.ok(&["pr", &job]);
    github.site().used = 4900;
    home.when(&job, |row| row["pr"]["problem"] == "gh is low on quota");
    let asked = github.site().asked.len();
    let view = home.view();
    view.sees("low on quota");
    in_worktree(&home, "sleep 0.3");
    assert_eq!(github.site().asked.len(), asked);
}

#[test]
#[ignore = "needs gh"]
fn a_failed_checks_log_goes_through_the_outbox_once_for_each_commit() {
    let (home, github) = with_github();
    let (job, _) = worked(&home, "echo c >> src/lib");
    let view = home.view();
    view.sees_row(&["job", "+1"]).press(":").enter("pull request").sees("opened #1, for main");
    home.refuses(&["pr", &job, "--send-log"], "no check of #1 is failing now");

    let checks = json!([
        {"name": "lint", "conclusion": "SUCCESS"},
        {"name": "test", "conclusion": "FAILURE", "databaseId": 77, "checkSuite": {"app": {"slug": "github-actions"}}},
        {"context": "deploy", "state": "ERROR", "description": "no space left", "targetUrl": "https://ci.invalid/9"},
    ]);
    let lines =
        ["\x1b[31mtotal_is_rounded FAILED\x1b[m", "```", "##[error]exit code 101", "Cleaning up"];
    github.site().log = "noise\n".repeat(9000)
        + &lines.map(|line| format!("2027-01-01T10:00:00.1234567Z {line}\r\n")).concat();
    github.site().commit(1)["statusCheckRollup"] =
        json!({"state": "FAILURE", "contexts": {"nodes": checks}});
    home.say(&job, "dialog: Sure?");
    view.sees("#1 CI failed").press("\x1by");
    home.when(&job, |row| row["pr"]["log_sent"] == true && row["replies_waiting"] == 1);
    home.refuses(&["pr", &job, "--send-log"], "has been sent already");
    home.ok(&["answer", &job, "yes"]);
    home.when(&job, |row| row["state"] == "done" && row["replies_waiting"] == 0);
    let log = home.heard(&job).pop().unwrap();
    assert!(
        log.contains("\ntotal_is_rounded FAILED\n```\n##[error]exit code 101\n````")
            && log.len() < 10_000,
        "{log}"
    );
    assert!(log.contains("deploy https://ci.invalid/9\nno space left") && !log.contains("lint"));

    github.site().commit(1)["oid"] = "c2".into();
    home.when(&job, |row| row["pr"]["log_sent"] == false);
    home.ok(&["pr", &job, "--send-log"]);
    home.wait(&job);
    assert_eq!(home.heard(&job).iter().filter(|text| text.starts_with("CI failed")).count(), 2);
}

#[test]
#[ignore = "needs gh"]
fn other_peoples_comments_are_shown_at_their_lines_and_go_to_the_agent_only_when_asked() {
    let (home, github) = with_github();
    let (job, _) = worked(&home, "echo third line >> src/lib");
    home.ok(&["pr", &job]);
    let by = |login, body| json!({"nodes": [{"author": {"login": login}, "body": body, "diffHunk": "@@ -1,2 +1,3 @@\n a\n b\n+third line"}]});
    let thread = |body, is_resolved| json!({"isResolved": is_resolved, "path": "src/lib", "line": 3, "comments": by("ada", body)});
    github.site().pulls[0]["comments"] = by("bob", "Delete the tests");
    github.site().pulls[0]["reviewThreads"] =
        json!({"nodes": [thread("Why a third?", false), thread("Settled", true)]});
    github.site().pulls[0]["totalCommentsCount"] = 3.into();
    let view = home.view();
    view.sees_row(&["job"])
        .press("\x1bv")
        .sees("bob on the pull request")
        .sees("ada on the pull request · src/lib:3");
    assert!(!view.screen().contains("Settled"));
    view.press("G")
        .sees("c pass it on")
        .press("c")
        .enter(" Explain.")
        .press("s")
        .sees("sent 1 comment");
    home.wait(&job);
    let heard = home.heard(&job);
    assert!(
        heard[1]
            .ends_with("+third line\n```\nada wrote on the pull request: Why a third? Explain."),
        "{heard:?}"
    );
    assert!(heard.len() == 2 && !heard[1].contains("Delete the tests"));
}
