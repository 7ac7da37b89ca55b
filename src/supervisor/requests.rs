//! Answering clients. A request that changes something is answered only after its commit.

use std::sync::Arc;
use std::time::Instant;

use super::connection::Peer;
use super::effects::Asked;
use super::{STOP_PATIENCE, Subscriber, Supervisor, ssh};
use crate::job::{Env, Job, JobId, Phase, Row, SealedEnv, text};
use crate::lifecycle::{Action, Life, Now};
use crate::protocol::client::{Hit, NewJob, Request, RequestKey, Response};
use crate::protocol::failure;
use crate::store::{Filter, Found, Searcher};
use crate::{agents, sys};

/// The first batch of a list fills any screen, so a view can draw before the rest has come.
const BATCH: usize = 256;

/// How many matches of an ambiguous name are listed.
const MAX_LISTED: usize = 8;

/// What a request waits for, after its commit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Until {
    Now,
    /// There is a host to attach to, or there will be none.
    Open,
    /// The worker is at its prompt, needs a person, or has failed to start.
    Up,
    Ended,
    Removed,
    /// The host has carried out its order, or refused.
    Verdict,
}

pub struct Parked {
    pub job: JobId,
    pub peer: Peer,
    until: Until,
    remark: String,
}

impl Parked {
    pub fn is_for_removal(&self) -> bool {
        self.until == Until::Removed
    }
}

fn send_rows(peer: &Peer, rows: Vec<Row>) {
    let mut rows = rows.into_iter().peekable();
    while rows.peek().is_some() {
        peer.send(Response::Rows(rows.by_ref().take(BATCH).collect()));
    }
    peer.send(Response::Listed);
}

impl Supervisor {
    pub(super) fn answer(&mut self, request: Request, peer: Peer) {
        if let Err(why) = self.serve(request, &peer) {
            peer.send(Response::Refused(why));
        }
    }

    fn serve(&mut self, request: Request, peer: &Peer) -> Result<(), String> {
        match request {
            Request::Dispatch(..) | Request::Act { .. } if self.stopping.is_some() => {
                return Err("the supervisor is stopping; try again in a moment".into());
            }
            Request::Dispatch(key, new) => {
                let known = self.store.outcome_of(key).map_err(failure)?;
                let id = known.map_or_else(|| self.dispatch(key, *new), Ok)?;
                self.park(id, peer, Until::Now, String::new());
            }
            Request::Act { key, job, action, env } => self.act(key, &job, action, env, peer)?,
            Request::Find(job) => self.park(self.resolve(&job)?, peer, Until::Now, String::new()),
            Request::Show(job) => {
                let life = &self.slots[&self.resolve(&job)?].life;
                let detail = self.store.detail(&life.job, life.row()).map_err(failure)?;
                peer.send(Response::Detail(Box::new(detail)));
            }
            Request::List(filter) => {
                self.find(&filter, 0, peer, |peer, found| {
                    send_rows(peer, found.into_iter().map(|(row, _)| row).collect());
                })?;
            }
            Request::Search { filter, excerpts } => {
                self.find(&filter, excerpts, peer, |peer, found| {
                    let hits = found.into_iter().map(|(row, excerpt)| Hit { id: row.id, excerpt });
                    peer.send(Response::Hits(hits.collect()));
                })?
            }
            Request::Events { after, job } => {
                peer.send(Response::Events(self.store.events(after, job).map_err(failure)?));
            }
            Request::Subscribe { jobs, view } => {
                if view {
                    peer.send(Response::Prompts(self.store.prompts().map_err(failure)?));
                }
                let rows = match &jobs {
                    Some(jobs) => {
                        jobs.iter().filter_map(|id| Some(self.slots.get(id)?.life.row())).collect()
                    }
                    None => self.rows(&Filter::default()),
                };
                send_rows(peer, rows);
                self.subscribers.retain(|subscriber| subscriber.peer.is_open());
                self.subscribers.push(Subscriber { peer: peer.clone(), jobs, view });
                self.plan_poll();
            }
            Request::Status => peer.send(Response::Status {
                jobs: self.slots.len(),
                workers: self.hosts.len(),
                reap_idle_seconds: self.idle_limit().map(|limit| limit.as_secs_f64()),
            }),
            Request::Shutdown { keep_workers } => self.shut_down(keep_workers, peer),
        }
        Ok(())
    }

    /// Takes an id, a unique prefix of one, a name, or a followed chat's own id.
    fn resolve(&self, wanted: &str) -> Result<JobId, String> {
        let whole = wanted.parse().ok().filter(|id: &JobId| id.to_string() == wanted);
        if let Some(id) = whole.filter(|id| self.slots.contains_key(id)) {
            return Ok(id);
        }
        let named = |job: &&Job| {
            job.name == wanted
                || job.id.has_prefix(wanted)
                || job.spec.chat.as_deref() == Some(wanted)
        };
        let mut jobs: Vec<_> =
            self.slots.values().map(|slot| &slot.life.job).filter(named).collect();
        jobs.sort_by_key(|job| std::cmp::Reverse(job.created_at));
        match jobs[..] {
            [job] => Ok(job.id),
            [] => Err(format!("no job is named `{wanted}`; `roost list` shows them")),
            _ => {
                let listed =
                    jobs.iter().take(MAX_LISTED).map(|job| format!("{} ({})", job.id, job.name));
                let more = if jobs.len() > MAX_LISTED { ", …" } else { "" };
                let listed = listed.collect::<Vec<_>>().join(", ");
                Err(format!("`{wanted}` matches {} jobs; use an id: {listed}{more}", jobs.len()))
            }
        }
    }

    fn rows(&self, filter: &Filter) -> Vec<Row> {
        let rows = self.slots.values().map(|slot| slot.life.row());
        let mut rows: Vec<_> = rows.filter(|row| filter.admits(row)).collect();
        rows.sort_by_cached_key(Row::urgency);
        rows
    }

    fn find(
        &self,
        filter: &str,
        excerpts: usize,
        peer: &Peer,
        send: fn(&Peer, Found),
    ) -> Result<(), String> {
        let filter = Filter::parse(filter)?;
        let (rows, peer, database) = (self.rows(&filter), peer.clone(), self.paths.database());
        if !filter.has_terms() {
            send(&peer, rows.into_iter().map(|row| (row, None)).collect());
            return Ok(());
        }
        tokio::task::spawn_blocking(move || {
            match Searcher::open(&database)
                .and_then(|searcher| searcher.find(&filter, rows, excerpts))
            {
                Ok(found) => send(&peer, found),
                Err(error) => peer.send(Response::Refused(failure(error))),
            }
        });
        Ok(())
    }

    fn dispatch(&mut self, key: RequestKey, new: NewJob) -> Result<JobId, String> {
        let NewJob { name, spec, env, conversation, worktree, size, prompt, raw } = new;
        if let Some(owner) = conversation.id.as_ref().and_then(|id| self.owner_of(id, None)) {
            return Err(format!("that conversation is job {} ({}) already", owner.id, owner.name));
        }
        let ids = std::iter::repeat_with(|| JobId(sys::random() as u32));
        let id = ids.into_iter().find(|id| !self.slots.contains_key(id)).unwrap_or(JobId(0));
        let name =
            name.or_else(|| text::name_from(prompt.as_deref()?)).unwrap_or(spec.agent.clone());
        let (sealed, secrets) =
            SealedEnv::seal(&agents::without_enclosing_agent(env.clone()), spec.seed);
        let now = Now::get();
        let job = Job::new(id, Life::check_name(&name)?, spec, now.wall);
        let job = Job { conversation, worktree, size: size.unwrap_or_default(), ..job };
        self.add(Life::new(job, self.idle_limit(), now), Some(Arc::new(secrets)));
        // What the settings add for one agent must not stand in for another job's secrets.
        let added = self.settings.config.agents.get(&self.slots[&id].life.job.spec.agent);
        self.caller = env;
        self.caller.retain(|name, _| added.is_none_or(|agent| !agent.env.contains_key(name)));
        let asked = Asked { key: Some(key), env: Some(&sealed), must_store: true };
        let result =
            self.try_step(id, asked, |life, now| life.ask(Action::Dispatch { prompt, raw }, now));
        if result.is_err() {
            self.slots.remove(&id);
            self.followed.retain(|followed| *followed != id);
        }
        self.plan_poll();
        result.map(|_| id)
    }

    fn act(
        &mut self,
        key: RequestKey,
        job: &str,
        action: Action,
        env: Env,
        peer: &Peer,
    ) -> Result<(), String> {
        let repeated = self.store.outcome_of(key).map_err(failure)?;
        let id = repeated.map_or_else(|| self.resolve(job), Ok)?;
        let secret = self.slots.get(&id).is_some_and(|slot| slot.life.asks_for_secret());
        let until = match action {
            Action::Open | Action::Reopen => Until::Open,
            Action::Respawn => Until::Up,
            Action::Stop => Until::Ended,
            Action::Remove => Until::Removed,
            _ if repeated.is_some() => Until::Now,
            Action::Answer { .. } | Action::DiscardDraft | Action::Secret(_) => Until::Verdict,
            Action::Reply { .. } if secret => Until::Verdict,
            _ => Until::Now,
        };
        if repeated.is_some() {
            self.park(id, peer, until, String::new());
            return Ok(());
        }
        if until == Until::Verdict
            && self.parked.iter().any(|parked| parked.job == id && parked.until == until)
        {
            return Err("another answer to it is under way; nothing was typed".into());
        }
        if let Some(socket) = env.get(ssh::VARIABLE).cloned() {
            let folder = self.paths.job(id);
            tokio::task::spawn_blocking(move || ssh::repair(&folder, &socket));
        }
        if !env.is_empty() {
            self.caller = env;
        }
        if action == Action::Seen {
            self.count_lines(id);
        }
        // Only what would do harm twice needs its key stored.
        use Action::{Interrupt, Remove, Reopen, Reply, Respawn, Secret};
        let once =
            matches!(action, Reply { .. } | Secret(_) | Respawn | Reopen | Remove | Interrupt);
        // A full disk must not keep anyone from looking, or from stopping what fills it.
        let live = self.hosts.contains_key(&id);
        let must_store =
            !(matches!(action, Action::Stop | Action::Seen) || action == Action::Open && live);
        let asked = Asked { key: once.then_some(key), env: None, must_store };
        // Parked first, as the step itself may remove the job.
        let early = until == Until::Removed;
        self.parked.extend(early.then(|| Parked {
            job: id,
            peer: peer.clone(),
            until,
            remark: String::new(),
        }));
        match self.try_step(id, asked, |life, now| life.ask(action, now)) {
            Ok(remark) if !early => self.park(id, peer, until, remark),
            Ok(_) => {}
            Err(why) => {
                self.parked.pop_if(|_| early);
                return Err(why);
            }
        }
        Ok(())
    }

    fn park(&mut self, job: JobId, peer: &Peer, until: Until, remark: String) {
        if !self.slots.contains_key(&job) {
            return peer.send(Response::Removed(job));
        }
        self.parked.push(Parked { job, peer: peer.clone(), until, remark });
        self.release_parked(job);
    }

    pub(super) fn release_parked(&mut self, id: JobId) {
        let life = &self.slots[&id].life;
        let job = &life.job;
        self.parked.retain(|parked| {
            let verdict = match parked.until {
                _ if parked.job != id => None,
                Until::Now => Some(Ok(())),
                Until::Verdict => life.verdict(),
                Until::Open => (life.is_open() || job.phase == Phase::Down).then_some(Ok(())),
                Until::Up => (life.is_open() && job.phase == Phase::Up || life.row().settled)
                    .then_some(Ok(())),
                Until::Ended => job.ending.is_none().then_some(Ok(())),
                Until::Removed => None,
            };
            match verdict {
                Some(Ok(())) => {
                    parked.peer.send(Response::Done {
                        row: life.row().into(),
                        remark: parked.remark.clone(),
                    });
                }
                Some(Err(why)) => parked.peer.send(Response::Refused(why)),
                None => return true,
            }
            false
        });
    }

    fn shut_down(&mut self, keep_workers: bool, peer: &Peer) {
        let jobs = self.slots.values().map(|slot| &slot.life.job);
        let active = jobs
            .filter(|job| !keep_workers && (job.phase != Phase::Down || !job.outbox.is_empty()));
        for id in active.map(|job| job.id).collect::<Vec<_>>() {
            self.step(id, |life, now| drop(life.ask(Action::Shutdown, now)));
        }
        self.stopping =
            Some(Instant::now() + if keep_workers { Default::default() } else { STOP_PATIENCE });
        self.subscribers.push(Subscriber {
            peer: peer.clone(),
            jobs: Some(Vec::new()),
            view: false,
        });
    }
}
