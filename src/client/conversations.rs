//! The conversations that the agents have kept, to resume or to fork.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::PathBuf;

use color_eyre::eyre::{Result, bail};
use jiff::Timestamp;

use super::Client;
use super::dispatch::{Caller, agent_spec};
use crate::agents::{self, Adapter, ConversationDirs, changed_at};
use crate::config::Config;
use crate::job::{Spec, text};

/// More than anyone looks through. Each costs the reading of its first message.
const MAX_LISTED: usize = 300;

/// How many matches of an ambiguous prefix are named.
const MAX_NAMED: usize = 5;

/// A conversation that an agent has kept.
#[derive(Clone, Debug)]
pub(crate) struct PastConversation {
    /// The agent's name in the settings.
    pub(crate) agent: String,
    pub(crate) id: String,
    pub(crate) cwd: PathBuf,
    pub(crate) first_message: String,
    pub(crate) changed_at: Timestamp,
}

/// The agents that keep conversations, each place once. `agent` narrows them to one.
fn keepers(
    agent: Option<&str>,
    config: &Config,
    caller: &Caller,
) -> Result<Vec<(&'static dyn Adapter, Spec)>> {
    let preferred = config.default_agent.as_deref().into_iter();
    let names =
        agent.map_or_else(|| preferred.chain(config.agent_names()).collect(), |agent| vec![agent]);
    let mut places = HashSet::new();
    let mut keepers = Vec::new();
    for name in names {
        let spec = agent_spec(config, name, caller)?;
        if let Some(adapter) = agents::adapter(&spec.kind)
            && places.insert(spec.data_dir.clone())
        {
            keepers.push((adapter, spec));
        }
    }
    Ok(keepers)
}

/// The agent and the whole id of the one conversation whose id starts with `prefix`. `None` if
/// there is none.
pub(super) fn find(
    prefix: &str,
    agent: Option<&str>,
    config: &Config,
    caller: &Caller,
) -> Result<Option<(String, String)>> {
    let mut found = Vec::new();
    for (adapter, spec) in keepers(agent, config, caller)? {
        let ids = adapter.conversations(ConversationDirs::of(&spec)).into_iter().map(|(id, _)| id);
        found.extend(ids.filter(|id| id.starts_with(prefix)).map(|id| (spec.agent.clone(), id)));
    }
    found.sort();
    found.dedup();
    if found.iter().any(|(_, id)| id == prefix) {
        found.retain(|(_, id)| id == prefix);
    }
    if found.len() > 1 {
        let named = found.iter().take(MAX_NAMED).map(|(agent, id)| format!("{id} ({agent})"));
        let more = if found.len() > MAX_NAMED { ", …" } else { "" };
        let named = named.collect::<Vec<_>>().join(", ");
        bail!("`{prefix}` starts {} conversations; give more of it: {named}{more}", found.len());
    }
    Ok(found.pop())
}

impl Client {
    /// The latest conversations of every agent that are no job's, newest first.
    pub(crate) fn past_conversations(
        &mut self,
        config: &Config,
        caller: &Caller,
    ) -> Result<Vec<PastConversation>> {
        let taken: HashSet<_> =
            self.list("")?.into_iter().filter_map(|row| row.session_id).collect();
        let keepers = keepers(None, config, caller)?;
        let mut all = Vec::new();
        for (adapter, spec) in &keepers {
            let kept = adapter.conversations(ConversationDirs::of(spec)).into_iter();
            let free = kept.filter(|(id, _)| !taken.contains(id));
            all.extend(
                free.filter_map(|(id, start)| {
                    Some((changed_at(&start)?, adapter, spec, id, start))
                }),
            );
        }
        all.sort_by_key(|(changed_at, ..)| Reverse(*changed_at));
        let described = all.into_iter().filter_map(|(changed_at, adapter, spec, id, start)| {
            let began = adapter.origin(&start).ok()?;
            Some(PastConversation {
                agent: spec.agent.clone(),
                id,
                cwd: began.cwd?,
                first_message: text::line(&began.first_message?),
                changed_at: changed_at.try_into().ok()?,
            })
        });
        Ok(described.take(MAX_LISTED).collect())
    }
}
