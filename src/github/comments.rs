//! What people have written on a pull request, as comments of a review.

use serde_json::Value;

use super::gh::{Gh, GhError, nodes, string};
use crate::job::{Anchor, Comment, CommentId, CommentState, MAX_COMMENT_BYTES};

const FIELDS: &str = "comments(last: 50) { nodes { author { login } body } } \
    reviews(last: 20) { nodes { author { login } body } } \
    reviewThreads(last: 50) { nodes { isResolved path line originalLine \
    comments(first: 10) { nodes { author { login } body diffHunk } } } }";

/// A thread is about the last line of its hunk.
fn anchor(thread: &Value) -> Anchor {
    let hunk = string(&thread["comments"]["nodes"][0]["diffHunk"]);
    let mut lines = hunk.lines().rev().filter(|line| line.starts_with(['+', '-', ' ']));
    let line = thread["line"].as_u64().or(thread["originalLine"].as_u64());
    Anchor {
        path: string(&thread["path"]).into(),
        line: line.unwrap_or(0) as u32,
        quote: lines.next().filter(|_| line.is_some()).map(String::from).into_iter().collect(),
        before: lines.next().map(|line| line[1..].trim().into()),
        after: None,
    }
}

/// Those on the whole come first. Threads that are resolved are left out. Their ids are below
/// those of the user's own comments.
pub(crate) fn comments(gh: &Gh, url: &str) -> Result<Vec<Comment>, GhError> {
    let found = gh.query_one("RoostComments", url, FIELDS)?;
    let general = nodes(&found["reviews"])
        .chain(nodes(&found["comments"]))
        .map(|node| (Anchor::default(), node));
    let threads = nodes(&found["reviewThreads"]).filter(|thread| thread["isResolved"] != true);
    let on_lines =
        threads.flat_map(|thread| nodes(&thread["comments"]).map(|node| (anchor(thread), node)));
    let all = general.chain(on_lines).filter(|(_, node)| !string(&node["body"]).trim().is_empty());
    let comments = (i64::MIN..).zip(all).map(|(id, (anchor, node))| {
        let body = string(&node["body"]);
        Comment {
            id: CommentId(id),
            anchor,
            // This leaves room for the user's own words, if they pass it on.
            text: body[..body.floor_char_boundary(MAX_COMMENT_BYTES / 2)].into(),
            state: CommentState::By(node["author"]["login"].as_str().unwrap_or("someone").into()),
        }
    });
    Ok(comments.collect())
}
