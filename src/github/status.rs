//! How pull requests are doing, in one query however many they are.

use jiff::Timestamp;
use serde_json::Value;

use super::gh::{Gh, GhError, nodes, not_found, string};
use crate::job::{PullRequest, PullRequestState, ReviewDecision, StepState, text};
use crate::worktree::PushedBranch;

const FIELDS: &str = "fragment Status on PullRequest { number url state isDraft reviewDecision \
    totalCommentsCount baseRefName \
    commits(last: 1) { nodes { commit { oid tree { oid } statusCheckRollup { state } } } } }";

/// How a job's pull request is found.
pub(crate) enum Lookup {
    Url(String),
    Branch(PushedBranch),
}

/// What is left of the user's allowance, which all their tools share.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Quota {
    pub limit: u64,
    pub remaining: u64,
    pub reset_at: Timestamp,
}

pub(crate) struct Statuses {
    /// One for each lookup. `None` is GitHub's own word that the branch has no pull request.
    pub found: Vec<Result<Option<PullRequest>, GhError>>,
    /// A server may have no limit.
    pub quota: Option<Quota>,
    /// Who owns the repository, if a branch was looked up.
    pub owner: String,
}

pub(crate) fn statuses(gh: &Gh, lookups: &[Lookup]) -> Result<Statuses, GhError> {
    let (mut variables, mut by_url, mut by_branch) = (Vec::new(), String::new(), String::new());
    let mut server = None;
    for (index, lookup) in lookups.iter().enumerate() {
        let name = format!("p{index}");
        match lookup {
            Lookup::Url(url) => {
                by_url += &format!("{name}: resource(url: ${name}) {{ ...Status }} ");
                variables.push((name, "URI!", url.as_str()));
                server.get_or_insert_with(|| gh.at(url));
            }
            Lookup::Branch(branch) => {
                by_branch += &format!(
                    "{name}: pullRequests(headRefName: ${name}, last: 5) {{ nodes {{ ...Status }} }} "
                );
                variables.push((name, "String!", branch.name.as_str()));
            }
        }
    }
    if !by_branch.is_empty() {
        by_branch =
            format!("repository(owner: $owner, name: $name) {{ owner {{ login }} {by_branch}}}");
    }
    let body =
        format!("{{ rateLimit {{ limit remaining resetAt }} {by_url}{by_branch} }} {FIELDS}");
    let data = server.as_ref().unwrap_or(gh).query("RoostStatus", &variables, &body)?;
    let found = lookups.iter().enumerate().map(|(index, lookup)| {
        let name = format!("p{index}");
        let Lookup::Branch(branch) = lookup else {
            return read(&data[name]).map(Some).ok_or_else(not_found);
        };
        let list = Some(&data["repository"][name])
            .filter(|list| list.is_object())
            .ok_or_else(not_found)?;
        // A name that the agent chose may have been used before, or in someone's fork.
        let own = nodes(list)
            .filter_map(read)
            .filter(|it| branch.is_roosts || it.commit == branch.commit);
        Ok(own.max_by_key(|it| (it.is_open(), it.number)))
    });
    Ok(Statuses {
        found: found.collect(),
        quota: serde_json::from_value(data["rateLimit"].clone()).ok(),
        owner: string(&data["repository"]["owner"]["login"]).into(),
    })
}

fn read(node: &Value) -> Option<PullRequest> {
    let commit = &node["commits"]["nodes"][0]["commit"];
    let line = |value: &Value| text::line(string(value));
    Some(PullRequest {
        number: node["number"].as_u64()?,
        url: text::line(node["url"].as_str()?),
        state: match node["state"].as_str()? {
            "MERGED" => PullRequestState::Merged,
            "CLOSED" => PullRequestState::Closed,
            _ => PullRequestState::Open,
        },
        draft: node["isDraft"] == true,
        checks: commit["statusCheckRollup"]["state"].as_str().map(|state| match state {
            "SUCCESS" => StepState::Passed,
            "FAILURE" | "ERROR" => StepState::Failed,
            _ => StepState::Running,
        }),
        review: match string(&node["reviewDecision"]) {
            "APPROVED" => Some(ReviewDecision::Approved),
            "CHANGES_REQUESTED" => Some(ReviewDecision::ChangesRequested),
            "REVIEW_REQUIRED" => Some(ReviewDecision::Required),
            _ => None,
        },
        comments: node["totalCommentsCount"].as_u64().unwrap_or(0),
        base: line(&node["baseRefName"]),
        commit: line(&commit["oid"]),
        tree: line(&commit["tree"]["oid"]),
        log_sent: false,
        problem: None,
    })
}
