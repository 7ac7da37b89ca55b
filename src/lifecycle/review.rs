//! What a review asks of a job. A reply and the note that it was sent are one commit, so neither
//! is ever there without the other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Lifecycle, Write};
use crate::job::{Comment, CommentId, CommentState, PullRequest, StepState};

/// This is part of the client protocol.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewAction {
    /// Store a comment, in the place of any with its id.
    Save(Box<Comment>),
    /// Forget a comment.
    Delete(CommentId),
    /// Queue one reply, and mark these comments as sent.
    Send {
        /// The comments in words.
        text: Arc<str>,
        /// Which they are.
        comments: Vec<Comment>,
    },
    /// Queue the logs of the pull request's failed checks, unless that commit's have been sent.
    SendLog {
        /// What they failed on.
        commit: String,
        /// The reply.
        text: Arc<str>,
    },
}

impl Lifecycle {
    pub(super) fn review(&mut self, action: ReviewAction) -> Result<String, String> {
        match action {
            ReviewAction::Save(comment) => {
                comment.check()?;
                self.context.write(Write::Comment(comment));
            }
            ReviewAction::Delete(id) => self.context.write(Write::DeleteComment(id)),
            ReviewAction::SendLog { commit, text } => return self.send_log(commit, text),
            ReviewAction::Send { text, comments } => {
                self.tell_agent(text)?;
                for comment in comments {
                    let sent = Comment { state: CommentState::Sent, ..comment };
                    self.context.write(Write::Comment(sent.into()));
                }
            }
        }
        Ok(String::new())
    }

    fn send_log(&mut self, commit: String, text: Arc<str>) -> Result<String, String> {
        let request = self.job().pr.clone().ok_or("it has no pull request")?;
        if request.log_sent && request.commit == commit {
            return Err(format!("the log for commit {commit:.10} has been sent already"));
        }
        self.tell_agent(text)?;
        let remark = format!("sent the log of the checks that failed on #{}", request.number);
        let checks = Some(StepState::Failed);
        self.context.job.pr = Some(PullRequest { commit, checks, log_sent: true, ..request });
        Ok(remark)
    }

    /// Queues a reply that only an agent can make sense of.
    fn tell_agent(&mut self, text: Arc<str>) -> Result<(), String> {
        let name = &self.job().name;
        if self.row().is_command {
            return Err(format!("{name} is a command, so there is no agent to tell"));
        }
        if self.asks_for_secret() {
            return Err(format!("{name} asks for a password; answer that first"));
        }
        self.reply(text, false, false).map(drop)
    }
}
