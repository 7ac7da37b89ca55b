//! The conversations that the agents have kept, to resume or to fork.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::PathBuf;

use color_eyre::eyre::{Result, bail, eyre};
use jiff::Timestamp;

use super::Client;
use super::dispatch::{Caller, Start, agent_spec, default_agent, directory};
use crate::agents::{self, Adapter, ConversationDirs, changed_at};
use crate::config::Config;
use crate::job::{Ability, Cursor, Kind, Row, Spec, text};
use crate::protocol::client::{ExistingConversation, NewJob, Topic};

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
fn find(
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

/// The conversation that a job is to carry on or copy.
pub(super) struct Source {
    pub(super) agent: Option<String>,
    id: String,
    /// The job that has it.
    row: Option<Row>,
}

fn check_id(id: &str) -> Result<()> {
    let is_id = id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if id.is_empty() || id.starts_with('-') || !is_id {
        bail!("`{id}` is not a conversation id");
    }
    Ok(())
}

fn locate(adapter: &dyn Adapter, spec: &Spec, id: &str) -> Result<Cursor> {
    let start = adapter.locate(ConversationDirs::of(spec), id).filter(Cursor::is_written);
    start.ok_or_else(|| eyre!("{} has no conversation {id}", spec.agent))
}

/// Makes the job one of an existing conversation, in the directory where that began.
pub(super) fn resume_conversation(
    job: &mut NewJob,
    source: Source,
    cwd_was_asked: bool,
) -> Result<()> {
    let Source { id, row, .. } = source;
    // This comes first, as that job's worker has it open, and "open elsewhere" would say less.
    if let Some(row) = row {
        bail!(text::already_a_job(row.id, &row.name));
    }
    let spec = &mut job.spec;
    job.conversation = Some(ExistingConversation { id: id.clone(), start: Cursor::default() });
    let Some(adapter) = agents::adapter(&spec.kind) else {
        let takes_id = spec.resume.iter().flatten().any(|word| word.contains("{id}"));
        return takes_id
            .then_some(())
            .ok_or_else(|| eyre!("{} has no `resume` command with {{id}}", spec.agent));
    };
    let start = locate(adapter, spec, &id)?;
    if adapter.is_open(ConversationDirs::of(spec), &id) {
        bail!(agents::open_elsewhere(&id));
    }
    let began = adapter.origin(&start)?;
    match began.cwd.filter(|dir| *dir != spec.cwd) {
        Some(dir) if !cwd_was_asked => spec.cwd = directory(Some(&dir))?,
        Some(dir) if !adapter.info().resumes_elsewhere => {
            bail!("{} resumes that conversation only in {}", spec.agent, dir.display())
        }
        _ => {}
    }
    job.topic = began.first_message.as_deref().and_then(Topic::of_prompt);
    job.conversation = Some(ExistingConversation { id, start });
    Ok(())
}

/// Makes the job begin as a copy of a conversation, in that conversation's directory.
pub(super) fn fork_conversation(
    job: &mut NewJob,
    source: Source,
    cwd_was_asked: bool,
) -> Result<()> {
    let spec = &mut job.spec;
    let adapter = agents::adapter(&spec.kind);
    let adapter = adapter.ok_or_else(|| eyre!("{} cannot fork a conversation", spec.agent))?;
    let began = adapter.origin(&locate(adapter, spec, &source.id)?)?;
    let (cwd, parent) = match source.row {
        Some(row) => (Some(row.cwd), Some(Topic { name: row.name, title: row.title })),
        None => (began.cwd, began.first_message.as_deref().and_then(Topic::of_prompt)),
    };
    if let Some(cwd) = cwd.filter(|_| !cwd_was_asked) {
        spec.cwd = directory(Some(&cwd))?;
    }
    job.topic = parent.filter(|_| job.prompt.is_none()).map(|Topic { name, title }| Topic {
        name: format!("{}-fork", text::name_of_command(&name)),
        title: format!("Fork of {title}"),
    });
    job.fork_of = Some(source.id);
    Ok(())
}

impl Client {
    /// Finds the conversation that is asked for, and whose it is.
    pub(super) fn source(
        &mut self,
        start: &Start,
        agent: Option<&str>,
        config: &Config,
        caller: &Caller,
    ) -> Result<Option<Source>> {
        let (Start::Resume(wanted) | Start::Fork(wanted)) = start else { return Ok(None) };
        let rows = self.list("")?;
        let may_be_job = |row: &Row| row.name == *wanted || row.id.has_prefix(wanted);
        if matches!(start, Start::Fork(_)) && rows.iter().any(may_be_job) {
            let row = self.find(wanted)?;
            let id = row.session_id.clone().filter(|_| row.can(Ability::Fork));
            let id = id.ok_or_else(|| eyre!("{} has no conversation to fork yet", row.name))?;
            let agent = Some(agent.unwrap_or(&row.agent).into());
            return Ok(Some(Source { agent, id, row: Some(row) }));
        }
        check_id(wanted)?;
        // roost cannot read the conversations of a user's own agent, so it takes the id as it is.
        let default = default_agent(config, &caller.env);
        let spec = default.and_then(|default| agent_spec(config, &default, caller).ok());
        let is_default_custom = spec.is_some_and(|spec| spec.kind == Kind::Custom);
        let (agent, id) = match find(wanted, agent, config, caller)? {
            Some((agent, id)) => (Some(agent), id),
            None if agent.is_some() || is_default_custom => {
                (agent.map(String::from), wanted.clone())
            }
            None => bail!("no agent has a conversation that starts with `{wanted}`"),
        };
        let row = rows.into_iter().find(|row| row.session_id.as_ref() == Some(&id));
        Ok(Some(Source { agent, id, row }))
    }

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
