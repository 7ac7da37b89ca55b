//! Writing, storing and sending the comments of a review.

use std::time::{Duration, Instant};

use super::anchor::anchor;
use super::message::message;
use super::outline::Item;
use super::{Focus, Outcome, Review};
use crate::job::{Comment, CommentId, CommentState, text};
use crate::lifecycle::{JobAction, Now, ReviewAction};
use crate::view::actions::{Direction, FormAction};
use crate::view::event::ViewEffect;
use crate::view::text_box::TextBox;

/// How soon a half-written comment is stored. A commit for each key would be a flush for each.
const SAVE_DELAY: Duration = Duration::from_millis(500);

/// More than an agent can take in at once.
const MAX_UNSENT: usize = 200;

/// A quote is there to find the code by, and a longer one buries the comment.
const MAX_RANGE_LINES: usize = 200;

/// The comment in the box.
pub(in crate::view) struct Writing {
    pub(super) comment: Comment,
    pub(super) text_box: TextBox,
    /// When to store it, if it has changed since it last was.
    save_at: Option<Instant>,
}

impl Writing {
    pub(super) fn edit(&mut self, change: impl FnOnce(&mut TextBox), now: Instant) {
        change(&mut self.text_box);
        self.save_at.get_or_insert(now + SAVE_DELAY);
    }

    fn written(&self, state: CommentState) -> Comment {
        Comment { text: self.text_box.text(), state, ..self.comment.clone() }
    }

    /// As it stands if the user leaves it. One that was only looked at stays what it was.
    fn left(&self) -> Comment {
        let is_same = self.text_box.text() == self.comment.text;
        self.written(if is_same { self.comment.state.clone() } else { CommentState::Draft })
    }
}

impl Review {
    pub(in crate::view) fn comment_at_cursor(&self) -> Option<&Comment> {
        let Item::Comment(id) = self.item()? else { return None };
        Some(&self.outline.comment(id)?.comment)
    }

    /// When a half-written comment is due to be stored.
    pub(in crate::view) fn deadline(&self) -> Option<Instant> {
        let Focus::Comment(writing) = &self.focus else { return None };
        writing.save_at
    }

    pub(super) fn begin_comment(&mut self, now: Now) -> Outcome {
        let at_cursor = self.comment_at_cursor().filter(|_| !self.is_selecting()).cloned();
        let comment = match at_cursor {
            Some(own @ Comment { state: CommentState::Draft | CommentState::Ready, .. }) => own,
            other => match self.new_comment(other, now) {
                Ok(comment) => comment,
                Err(why) => return Outcome::Error(why),
            },
        };
        let text_box = TextBox::with(&comment.text);
        self.focus = Focus::Comment(Writing { comment, text_box, save_at: None }.into());
        Outcome::Nothing
    }

    /// Someone else's comment is `quoted` in it, as it goes to the agent only in the user's own.
    fn new_comment(&self, quoted: Option<Comment>, now: Now) -> Result<Comment, String> {
        let unsent =
            self.count_comments(&CommentState::Draft) + self.count_comments(&CommentState::Ready);
        if unsent >= MAX_UNSENT {
            return Err(format!("{MAX_UNSENT} comments are waiting already; send those first"));
        }
        let anchor = match self.range() {
            Some(lines) if lines.len() > MAX_RANGE_LINES => {
                return Err(format!(
                    "a range may have {MAX_RANGE_LINES} lines; comment on its file's heading"
                ));
            }
            Some(lines) => anchor(self.outline.patch(), lines),
            None => self.outline.anchor_at(self.item().unwrap_or(Item::Gap)),
        };
        let text = match quoted {
            Some(Comment { state: CommentState::By(author), text, .. }) => {
                format!("{author} wrote on the pull request: {text}")
            }
            _ => String::new(),
        };
        let last = self.outline.comments().next_back().map_or(0, |placed| placed.comment.id.0);
        let id = CommentId(now.wall.as_microsecond().max(last + 1));
        Ok(Comment { id, anchor, text, state: CommentState::Draft })
    }

    pub(super) fn perform_in_comment(
        &mut self,
        action: FormAction,
        effects: &mut Vec<ViewEffect>,
    ) -> Outcome {
        let Focus::Comment(writing) = &mut self.focus else { return Outcome::Nothing };
        let comment = match action {
            FormAction::Confirm => writing.written(CommentState::Ready),
            FormAction::Cancel => writing.left(),
            FormAction::Move(lines) => {
                writing.text_box.move_line(if lines < 0 {
                    Direction::Backward
                } else {
                    Direction::Forward
                });
                return Outcome::Nothing;
            }
            FormAction::Choose(_) => return Outcome::Nothing,
        };
        if let Err(why) = comment.check() {
            return Outcome::Error(why);
        }
        let id = comment.id;
        self.focus = Focus::Changes;
        self.range_start = None;
        self.store(comment, effects);
        if let Some(index) = self.outline.position(Item::Comment(id)) {
            self.viewport.cursor = index;
        }
        Outcome::Nothing
    }

    pub(in crate::view) fn save_draft(&mut self, effects: &mut Vec<ViewEffect>) {
        let Focus::Comment(writing) = &mut self.focus else { return };
        if writing.save_at.take().is_some() {
            let comment = writing.left();
            self.store(comment, effects);
        }
    }

    /// One with no text is deleted.
    fn store(&mut self, comment: Comment, effects: &mut Vec<ViewEffect>) {
        self.revision += 1;
        let id = comment.id;
        let action = if comment.text.trim().is_empty() {
            self.change_outline(|outline| outline.remove_comments(|other| other.id == id));
            ReviewAction::Delete(id)
        } else {
            self.change_outline(|outline| outline.put_comments([comment.clone()]));
            ReviewAction::Save(comment.into())
        };
        effects.push(ViewEffect::act(self.job, JobAction::Review(action)));
    }

    pub(super) fn delete_comment(&mut self, effects: &mut Vec<ViewEffect>) {
        if let Some(comment) = self.comment_at_cursor() {
            self.store(Comment { text: String::new(), ..comment.clone() }, effects);
        }
    }

    /// Sends the finished comments as one reply, in the order of the screen. That ends a review.
    pub(super) fn send(&mut self, effects: &mut Vec<ViewEffect>) {
        let ready = self.outline.items().iter().filter_map(|item| {
            let Item::Comment(id) = item else { return None };
            let placed = self.outline.comment(*id)?;
            let is_ready = placed.comment.state == CommentState::Ready;
            is_ready.then(|| (placed.comment.clone(), placed.lines.is_some()))
        });
        let ready: Vec<_> = ready.collect();
        let text = message(&ready).into();
        let comments: Vec<_> = ready.into_iter().map(|(comment, _)| comment).collect();
        let mut notice = match comments.len() {
            1 => "sent 1 comment".into(),
            count => format!("sent {count} comments as one reply"),
        };
        if let drafts @ 1.. = self.count_comments(&CommentState::Draft) {
            notice += &format!(" · {} not sent", text::count(drafts, "draft was", "drafts were"));
        }
        // They show as sent at once, so that a second key sends nothing. The reload has the truth.
        let sent =
            comments.iter().map(|comment| Comment { state: CommentState::Sent, ..comment.clone() });
        self.change_outline(|outline| outline.put_comments(sent));
        self.revision += 1;
        self.comments_request.set_wanted(true);
        self.mark_reviewed(true, effects);
        let action = JobAction::Review(ReviewAction::Send { text, comments });
        effects.push(ViewEffect::act_with_notice(self.job, action, notice));
    }
}
