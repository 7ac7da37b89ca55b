//! The requests that make or change a job. Each is answered only after its commit.

use std::collections::{BTreeMap, HashSet};

use super::connection::Peer;
use super::parked::Parked;
use super::requests::STOPPING;
use super::step::StepOptions;
use super::{Supervisor, ssh};
use crate::job::{
    Conversation, Env, Job, JobId, Kind, SealedEnv, Spec, Title, Worktree, has_lost_arguments, text,
};
use crate::lifecycle::{JobAction, Lifecycle, Now, Until, check_name};
use crate::protocol::client::{NewJob, RequestKey};
use crate::protocol::failure;
use crate::{agents, sys};

impl Supervisor {
    pub(super) fn dispatch(
        &mut self,
        key: RequestKey,
        new: NewJob,
        worktree: Option<Worktree>,
    ) -> Result<JobId, String> {
        let given = new.name.clone().filter(|_| new.spec.batch.is_none());
        let name = given.unwrap_or_else(|| self.unused_name(&new.base_name()));
        let mut title = if new.name.is_some() { Title::Name } else { Title::Missing };
        if let Some(topic) = new.topic() {
            title.offer(Title::FromPrompt(topic.title));
        }
        let NewJob { mut spec, mut env, conversation, fork_of, size, prompt, raw, .. } = new;
        if self.stopping.is_some() {
            return Err(STOPPING.into());
        }
        self.check_not_removing(&spec.cwd)?;
        let settings = self.inherit(&mut spec, fork_of.as_ref())?;
        let has_begun = spec.kind != Kind::Followed;
        let conversation = conversation.map_or(
            Conversation { fork_of, settings, ..Conversation::default() },
            |existing| Conversation {
                id: Some(existing.id),
                cursor: existing.start,
                begun: has_begun,
                reports: has_begun,
                ..Conversation::default()
            },
        );
        if let Some(owner) = conversation.id.as_ref().and_then(|id| self.owner_of(id, None)) {
            return Err(text::already_a_job(owner.id, &owner.name));
        }
        let ids = std::iter::repeat_with(|| JobId(sys::random() as u32));
        let id = ids.into_iter().find(|id| !self.slots.contains_key(id)).unwrap_or(JobId(0));
        let (mut sealed, mut secrets) =
            SealedEnv::seal(&agents::without_enclosing_agent(env.clone()), spec.seed);
        if spec.kind != Kind::Command {
            secrets.extend(sealed.withhold_arguments(&mut spec, agents::is_harmless_flag));
        }
        // What the settings add for one agent must not stand in for another job's secrets.
        if let Some(agent) = self.settings.config.agents.get(&spec.agent) {
            env.retain(|name, _| !agent.env.contains_key(name));
        }
        self.note_shell(env);
        let now = Now::get();
        let job = Job::new(id, check_name(&name)?, spec, now.wall);
        let job = Job { title, conversation, worktree, size: size.unwrap_or_default(), ..job };
        self.add(Lifecycle::new(job, self.idle_limit(), now), secrets);
        let options = StepOptions { key: Some(key), env: Some(&sealed), must_store: true };
        let result = self.try_step(id, options, |lifecycle, now| {
            lifecycle.ask(JobAction::Dispatch { prompt, raw }, now)
        });
        if result.is_err() {
            self.slots.remove(&id);
            self.followed.remove(id);
        }
        self.plan_poll();
        result.map(|_| id)
    }

    /// Gives a fork that has no flags of its own those of its parent, and returns what was chosen
    /// in the parent's session. Without them it could do more than its parent may.
    fn inherit(
        &self,
        spec: &mut Spec,
        fork_of: Option<&String>,
    ) -> Result<BTreeMap<String, String>, String> {
        let parent = fork_of.and_then(|id| self.owner_of(id, None));
        let parent =
            parent.filter(|parent| spec.dispatch_flags == 0 && parent.spec.kind == spec.kind);
        let Some(parent) = parent else { return Ok(BTreeMap::new()) };
        let secrets = &self.slots[&parent.id].secrets.known;
        if has_lost_arguments(&parent.spec.argv, secrets) {
            return Err(format!(
                "a flag of {} was not stored; give the fork its flags after --",
                parent.name
            ));
        }
        let Job { spec: inherited, conversation, .. } = parent.clone().with_arguments(secrets);
        let flags = &inherited.argv[inherited.argv.len() - inherited.dispatch_flags..];
        spec.argv.extend_from_slice(flags);
        spec.dispatch_flags = flags.len();
        if spec.model.is_some() {
            // The parent's choices would replace the model that was asked for.
            return Ok(BTreeMap::new());
        }
        spec.model = inherited.model;
        Ok(conversation.settings)
    }

    /// `base` if no job has that name, or else the first free one of `base-2`, `base-3` and so on.
    fn unused_name(&self, base: &str) -> String {
        let names = self.slots.values().map(|slot| slot.lifecycle.job().name.as_str());
        let taken: HashSet<_> = names.filter(|name| name.starts_with(base)).collect();
        let mut name = base.to_owned();
        let mut number = 1;
        while taken.contains(name.as_str()) {
            number += 1;
            name = format!("{base}-{number}");
        }
        name
    }

    pub(super) fn act(
        &mut self,
        key: RequestKey,
        job: &str,
        action: JobAction,
        env: Env,
        peer: &Peer,
    ) -> Result<(), String> {
        if let Some(id) = self.database.store.outcome_of(key).map_err(failure)? {
            // The host's verdict on the first try is no longer known.
            let until = Some(action.handling().answered).filter(|until| *until != Until::Verdict);
            self.park(id, peer, until.unwrap_or(Until::Now), String::new());
            return Ok(());
        }
        let id = self.resolve(job)?;
        let action = self.slots[&id].lifecycle.meaning_of(action);
        let handling = action.handling();
        let is_password = matches!(action, JobAction::Reply { .. })
            && self.slots[&id].lifecycle.asks_for_secret();
        let until = if is_password { Until::Verdict } else { handling.answered };
        let awaits_verdict = |parked: &Parked| parked.job == id && parked.until == Until::Verdict;
        if until == Until::Verdict && self.parked.iter().any(awaits_verdict) {
            return Err("another answer to it is under way; nothing was typed".into());
        }
        if let Some(socket) = env.get(ssh::VARIABLE).cloned() {
            let folder = self.paths.job(id);
            tokio::task::spawn_blocking(move || ssh::repair(&folder, &socket));
        }
        self.note_shell(env);
        let action = self.prepare_for_worktree(id, action)?;
        // A full disk must not keep anyone from looking, or from stopping what fills it.
        let must_store = match action {
            JobAction::Stop | JobAction::Seen => false,
            JobAction::Open => !self.hosts.contains_key(&id),
            _ => true,
        };
        let options =
            StepOptions { key: handling.would_harm_twice.then_some(key), env: None, must_store };
        // A removal is parked first, as the step itself may remove the job.
        let is_removal = until == Until::Removed;
        if is_removal {
            self.parked.push(Parked::new(id, peer, until, String::new()));
        }
        let result = self.try_step(id, options, |lifecycle, now| lifecycle.ask(action, now));
        match &result {
            Ok(remark) if !is_removal => self.park(id, peer, until, remark.clone()),
            Err(_) if is_removal => {
                self.parked.pop();
            }
            Ok(_) | Err(_) => {}
        }
        result.map(|_| ())
    }
}
