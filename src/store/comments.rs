//! The comments of reviews.

use color_eyre::eyre::Result;
use rusqlite::params;

use super::Store;
use crate::job::{Comment, CommentState, JobId};

/// Many rounds of review. Older ones are still in the replies that carried them.
const MAX_SENT: u32 = 200;

impl Store {
    /// The oldest first. One that cannot be read is left out.
    pub(crate) fn comments(&self, job: JobId) -> Result<Vec<Comment>> {
        let read =
            |row: &rusqlite::Row<'_>| Ok(serde_json::from_slice(row.get_ref(0)?.as_bytes()?).ok());
        let all =
            self.all("SELECT record FROM comments WHERE job = ? ORDER BY id", [job.0], read)?;
        Ok(all.into_iter().flatten().collect())
    }

    pub(super) fn set_comment(&self, job: JobId, comment: &Comment) -> Result<()> {
        let is_sent = comment.state == CommentState::Sent;
        self.run(
            "REPLACE INTO comments VALUES (?, ?, ?, ?)",
            params![job.0, comment.id.0, is_sent, serde_json::to_string(comment)?],
        )?;
        self.run(
            "DELETE FROM comments WHERE job = ?1 AND id IN
             (SELECT id FROM comments WHERE job = ?1 AND sent ORDER BY id DESC LIMIT -1 OFFSET ?2)",
            [job.0, MAX_SENT],
        )
    }
}
