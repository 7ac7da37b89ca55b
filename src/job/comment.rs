//! A comment on a job's changes. This is a stored format.

use serde::{Deserialize, Serialize};

/// Several pages. With its quoted code, it leaves room for many more in one reply.
pub(crate) const MAX_COMMENT_BYTES: usize = 20_000;

/// Names one of a job's comments. Later ones have higher numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CommentId(pub i64);

/// How far a comment has got.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommentState {
    /// It is half written, and is not sent with the others.
    Draft,
    /// It goes with the next sending.
    Ready,
    /// It is in a reply.
    Sent,
    /// That person wrote it on the job's pull request. It is neither stored nor sent.
    By(String),
}

/// The code that a comment is about. Its text finds it again after the file has changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    /// From the top of the checkout. Empty for a comment on the change as a whole.
    pub path: String,
    /// Where the code began when it was last seen.
    pub line: u32,
    /// Its lines as a patch has them, each after its sign. Empty for a comment on the file.
    pub quote: Vec<String>,
    /// The line above, which tells equal lines apart.
    pub before: Option<String>,
    /// The line below.
    pub after: Option<String>,
}

/// What someone has to say about a part of a job's changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    /// Fixed for good.
    pub id: CommentId,
    /// What it is about.
    pub anchor: Anchor,
    /// What it says.
    pub text: String,
    /// How far it has got.
    pub state: CommentState,
}

impl Comment {
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.text.len() > MAX_COMMENT_BYTES {
            return Err("a comment may have 20 KB; put the rest in a file and name that".into());
        }
        Ok(())
    }
}
