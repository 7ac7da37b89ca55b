//! Reading a job's past.

use color_eyre::eyre::Result;
use jiff::Timestamp;
use rusqlite::params;

use super::{Store, from_word, word};
use crate::job::{ConversationMessage, Delivery, Event, Job, JobId, ReplyId, ReplyView, Role, Row};
use crate::protocol::client::Detail;

pub(crate) const EVENT_PAGE: usize = 1000;

/// How much of a conversation comes with a job's detail.
const TAIL_MESSAGES: i64 = 30;
const TAIL_REPLIES: u32 = 200;
const UNSEEN_EVENTS: i64 = 200;

/// The texts of one detail share this many characters, newest first. The last answer is whole.
const DETAIL_CHARS: usize = 4 << 20;
const MIN_CHARS: usize = 2000;

const RECALLED_PROMPTS: i64 = 100;

const EVENT: &str = "SELECT seq, at, job, name, kind, text, reply FROM events";

fn event(row: &rusqlite::Row<'_>) -> Result<Event> {
    Ok(Event {
        seq: row.get(0)?,
        at: Timestamp::from_millisecond(row.get(1)?)?,
        job: JobId(row.get(2)?),
        name: row.get(3)?,
        kind: from_word(row.get(4)?)?,
        text: row.get(5)?,
        reply: row.get::<_, Option<u32>>(6)?.map(ReplyId),
    })
}

impl Store {
    pub(crate) fn events(&self, after: i64, job: Option<JobId>) -> Result<Vec<Event>> {
        let page = format!("seq > ? ORDER BY seq LIMIT {EVENT_PAGE}");
        match job {
            Some(job) => {
                self.all(&format!("{EVENT} WHERE job = ? AND {page}"), params![job.0, after], event)
            }
            None => self.all(&format!("{EVENT} WHERE {page}"), [after], event),
        }
    }

    /// The latest first prompts, newest first.
    pub(crate) fn prompts(&self) -> Result<Vec<String>> {
        let sql = "SELECT text FROM replies WHERE id = 1 AND length(text) < 65536
                   AND (SELECT record ->> '$.spec.kind' FROM jobs WHERE id = job AND json_valid(record)) NOT IN ('command', 'followed')
                   ORDER BY at DESC LIMIT ?";
        self.all(sql, [RECALLED_PROMPTS], |row| Ok(row.get(0)?))
    }

    pub(crate) fn detail(&self, job: &Job, row: Row) -> Result<Detail> {
        let mut budget = TextBudget(DETAIL_CHARS);
        let oldest = job.outbox.last_id().0.saturating_sub(TAIL_REPLIES);
        let replies = self.replies(job, ReplyId(oldest), &mut budget)?;
        let mut messages = self.all(
            "SELECT role, text FROM messages WHERE job = ? AND place > 0 AND role != ?
             ORDER BY place DESC LIMIT ?",
            params![job.id.0, word(Role::Tool)?, TAIL_MESSAGES],
            |row| {
                Ok(ConversationMessage {
                    role: from_word(row.get(0)?)?,
                    text: budget.shorten(row.get(1)?),
                })
            },
        )?;
        let answer = self.all(
            "SELECT text FROM messages WHERE job = ? AND role = ? ORDER BY place DESC LIMIT 1",
            params![job.id.0, word(Role::Agent)?],
            |row| Ok(row.get(0)?),
        )?;
        messages.reverse();
        // After `/new`, the last answer belongs to a conversation that the job has left.
        let answer = answer.into_iter().next().filter(|_| job.conversation.answer_start.is_some());
        Ok(Detail { row, answer, replies, messages, unseen: self.unseen(job)?, subject: None })
    }

    /// The replies that have not arrived: in the outbox, or cancelled since the last that did.
    pub(super) fn unsent_replies(&self, job: &Job) -> Result<Vec<ReplyView>> {
        let sql = "SELECT id FROM replies WHERE job = ? AND closed = ? ORDER BY id DESC LIMIT 1";
        let mut last =
            self.all(sql, params![job.id.0, word(Delivery::Delivered)?], |row| Ok(row.get(0)?))?;
        self.replies(job, ReplyId(last.pop().unwrap_or(0)), &mut TextBudget(DETAIL_CHARS))
    }

    /// Those after that one, and all that are still in the outbox.
    fn replies(
        &self,
        job: &Job,
        after: ReplyId,
        budget: &mut TextBudget,
    ) -> Result<Vec<ReplyView>> {
        let mut replies = self.all(
            "SELECT id, at, closed, text FROM replies
             WHERE job = ? AND (id > ? OR closed IS NULL) ORDER BY id DESC",
            params![job.id.0, after.0],
            |row| {
                let id = ReplyId(row.get(0)?);
                let open = job.outbox.replies().iter().find(|reply| reply.id == id);
                let closed = row.get::<_, Option<String>>(2)?.map(from_word).transpose()?;
                let delivery = open.map(|reply| reply.delivery).or(closed);
                let status = delivery.unwrap_or(Delivery::Cancelled).status();
                let at = Timestamp::from_millisecond(row.get(1)?)?;
                Ok(ReplyView { id, at, status, text: budget.shorten(row.get(3)?) })
            },
        )?;
        replies.reverse();
        Ok(replies)
    }

    pub(super) fn unseen(&self, job: &Job) -> Result<Vec<Event>> {
        let mut unseen = self.all(
            &format!("{EVENT} WHERE job = ? AND at > ? ORDER BY seq DESC LIMIT ?"),
            params![job.id.0, job.seen_at.as_millisecond(), UNSEEN_EVENTS],
            event,
        )?;
        unseen.reverse();
        Ok(unseen)
    }
}

/// How many characters the texts of one answer to a client may still have.
struct TextBudget(usize);

impl TextBudget {
    fn shorten(&mut self, mut text: String) -> String {
        let kept = text.floor_char_boundary(self.0.max(MIN_CHARS));
        self.0 = self.0.saturating_sub(kept);
        if kept < text.len() {
            text.replace_range(kept.., "…");
        }
        text
    }
}
