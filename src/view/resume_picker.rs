//! The picker of the agents' earlier conversations, any of which can become a job.

use std::path::Path;

use jiff::Timestamp;

use super::draw::SEPARATOR;
use super::picker::{Item, Picker};
use crate::client::conversations::PastConversation;
use crate::client::dispatch::{Plan, Start};
use crate::config::tilde;
use crate::job::text;

/// Leaves room for the note in a window of 80 columns.
const LABEL_COLUMNS: usize = 44;

/// It stands in until the conversations have been read.
pub(super) fn loading() -> Picker<Plan> {
    Picker::new("Looking for earlier conversations…".into(), Vec::new())
}

pub(super) fn items(
    past: Vec<PastConversation>,
    home: Option<&Path>,
    now: Timestamp,
) -> Vec<Item<Plan>> {
    let items = past.into_iter().map(|past| {
        let facts = [past.agent.clone(), text::age(past.changed_at, now), tilde(&past.cwd, home)];
        Item {
            label: text::fit(&past.first_message, LABEL_COLUMNS),
            note: facts.join(SEPARATOR),
            value: Plan::of_conversation(Some(past.agent), Start::Resume(past.id)),
        }
    });
    items.collect()
}

pub(super) fn title(items: &[Item<Plan>]) -> &'static str {
    if items.is_empty() {
        "No agent has a conversation that is not a job"
    } else {
        "Resume a conversation"
    }
}
