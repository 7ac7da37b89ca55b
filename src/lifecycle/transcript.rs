//! Takes what a reading of the transcript found into the job.

use super::context::JobContext;
use super::sender::{self, Author};
use super::{Write, replies, turn};
use crate::agents::{Entry, Identity, Reading};
use crate::job::{
    Activity, Conversation, ConversationMessage, Delivery, Ending, Job, Outcome, Rest, Role, Title,
    text,
};

/// Whether entries were written while roost watched.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Age {
    /// They were there before roost knew the conversation, and open no turn.
    Past,
    New,
}

/// Follows the worker into another conversation, and says whether what was read is the job's.
/// With `refuses_copies`, a worker that starts in another one than was asked for is ended.
pub(super) fn follow_identity(
    context: &mut JobContext,
    identity: &Identity,
    refuses_copies: bool,
) -> bool {
    let id = match identity {
        Identity::Unknown => return true,
        Identity::Blank => None,
        Identity::Is(id) => Some(id.clone()),
    };
    let Job { conversation: known, state, .. } = &mut context.job;
    if known.id == id {
        return true;
    }
    if refuses_copies && state.is_starting() && known.cursor.is_written() {
        let [asked, got] = [&known.id, &id].map(|id| id.as_deref().unwrap_or("a new one"));
        let cause = format!("asked for conversation {asked} and got {got}, a copy");
        if matches!(state.ending(), None | Some(Ending::Restart)) {
            state.set_ending(Some(Ending::Copy(cause)));
        }
        return false;
    }
    let Conversation { model, tokens, begun, reports, settings, .. } = std::mem::take(known);
    *known =
        Conversation { id, model, tokens, begun, reports, settings, ..Conversation::default() };
    turn::refresh_rest(context);
    true
}

/// Removes the entries that a branch has from its parent, which would be shown and counted twice,
/// and could pass for a receipt. A job that has had no answer, and is no fork, was brought in as
/// that branch, and has not seen them.
pub(super) fn split_off_copied(job: &Job, entries: &mut Vec<Entry>) -> Vec<Entry> {
    let has_seen_parent = job.conversation.model.is_some() || job.conversation.fork_of.is_some();
    match entries.iter().rposition(|entry| *entry == Entry::Branched) {
        Some(branch) if has_seen_parent => entries.drain(..branch).collect(),
        _ => Vec::new(),
    }
}

pub(super) fn take(context: &mut JobContext, reading: Reading, copied: Vec<Entry>, author: Author) {
    let job = &mut context.job;
    if reading.data_dir.is_some() {
        job.spec.data_dir = reading.data_dir;
    }
    let is_expected = job.state.turn().is_some() || job.outbox.in_flight().is_some();
    let age =
        if job.conversation.cursor.is_at_start() && !is_expected { Age::Past } else { Age::New };
    if reading.cursor.transcript.is_some() {
        job.conversation.cursor = reading.cursor;
        job.conversation.unrecorded = false;
    }
    if !copied.is_empty() {
        take_copied(context, copied);
        rest_on_found_answer(context);
    }
    let is_message = |entry: &Entry| !matches!(entry, Entry::Setting { .. } | Entry::Title(_));
    let has_messages = reading.entries.iter().any(is_message);
    for entry in reading.entries {
        take_entry(context, entry, age, author);
    }
    if age == Age::Past && has_messages {
        rest_on_found_answer(context);
    }
}

/// A job that seemed to have no answer may turn out to have one.
fn rest_on_found_answer(context: &mut JobContext) {
    if context.job.state.rest() == Some(&Rest::Idle) {
        turn::rest_on_last_answer(context);
    }
}

fn take_copied(context: &mut JobContext, entries: Vec<Entry>) {
    // A new fork has its parent's past, which nobody has stored for it.
    let is_new_to_job = context.job.conversation.model.is_none();
    for entry in entries {
        let conversation = &mut context.job.conversation;
        let (role, text) = match entry {
            Entry::Said(text) => {
                conversation.question = None;
                (Role::User, text)
            }
            Entry::Text(answer) => {
                conversation.set_answer(&answer);
                (Role::Agent, answer)
            }
            Entry::Called(call) => (Role::Tool, call.summary(&context.job.spec.cwd)),
            Entry::Setting { name, value } => {
                conversation.settings.insert(name.into(), value);
                continue;
            }
            _ => continue,
        };
        if is_new_to_job {
            context.write(Write::Message(ConversationMessage { role, text }));
        }
    }
}

fn take_entry(context: &mut JobContext, entry: Entry, age: Age, author: Author) {
    let conversation = &mut context.job.conversation;
    match entry {
        Entry::Model(model) => conversation.model = Some(text::line(&model)),
        Entry::Tokens(count) => conversation.tokens = conversation.tokens.saturating_add(count),
        Entry::Setting { name, value } => {
            conversation.settings.insert(name.into(), value);
        }
        Entry::Scheduled { id, until } => {
            conversation.tasks.insert(id, until);
            conversation.tasks.retain(|_, until| *until > context.now.wall);
        }
        Entry::Unscheduled { id } => {
            conversation.tasks.remove(&id);
        }
        Entry::Context(used) => conversation.context = Some(used),
        // A fork is given its parent's title, which says nothing of what it is for.
        Entry::Title(Title::FromModel(_)) if conversation.fork_of.is_some() => {}
        Entry::Title(title) => context.job.title.offer(title),
        Entry::SubagentStarted => context.turn_notes.note_subagent(),
        Entry::Subagents(count) => context.turn_notes.set_subagents(count),
        Entry::Said(text) => {
            conversation.begun = true;
            conversation.question = None;
            context.job.title.offer(Title::FromPrompt(text::line(&text)));
            if age == Age::Past || !sender::take_receipt(context, &text, author) {
                context.write(Write::Message(ConversationMessage { role: Role::User, text }));
            }
            take_prompt(context, age);
        }
        Entry::Prompted => take_prompt(context, age),
        Entry::Refused(cause) if author == Author::Roost => {
            replies::set_aside(context, Delivery::Refused, &cause);
            turn::record_end(context, Outcome::Cancelled);
        }
        Entry::Refused(_) | Entry::Branched => {}
        Entry::Returned { id, has_failed } => turn::record_tool_result(context, &id, has_failed),
        Entry::Text(text) => {
            note_agent_at_work(&mut context.job);
            turn::note_answer(context, text);
            turn::record_progress(context);
        }
        Entry::Called(call) => {
            note_agent_at_work(&mut context.job);
            // Beside background work, no report says that a turn has begun.
            if age == Age::New && context.activity() == Some(&Activity::Working) {
                turn::open(context);
            }
            turn::record_tool_call(context, &call);
        }
        Entry::Ended(outcome) => turn::record_end(context, outcome),
    }
}

fn take_prompt(context: &mut JobContext, age: Age) {
    if age == Age::New {
        turn::open(context);
        turn::record_progress(context);
    }
}

/// The agent is answering something, which may be a reply whose receipt was missed.
fn note_agent_at_work(job: &mut Job) {
    job.outbox.suspect_arrival();
    job.outbox.forget_unanswered();
}
