//! One step of one job: run the lifecycle, commit, and only then act.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::run::RunTask;
use super::{Input, Supervisor, cannot_store, home, notify_command};
use crate::job::{Event, Job, JobId, Order, Row, SealedEnv, StartError};
use crate::lifecycle::{Effect, Lifecycle, Now, Observation, StartConsent, Write};
use crate::protocol::client::{RequestKey, Response};
use crate::store::Commit;
use crate::sys::Lock;
use crate::sys::process::Signal;
use crate::{agents, host};

/// How often a commit that failed, as on a full disk, is tried again.
const COMMIT_RETRY: Duration = Duration::from_secs(2);

/// A host gives its worker one grace and what that started another. After twice both, it is frozen.
const END_PATIENCE: Duration = host::GRACE.saturating_mul(4);

/// What a user's request adds to a step.
#[derive(Default)]
pub(super) struct StepOptions<'a> {
    pub key: Option<RequestKey>,
    pub env: Option<&'a SealedEnv>,
    /// Whether the step is taken back if it cannot be stored.
    pub must_store: bool,
}

/// Whether it is right to do this even though the step could not be stored.
fn needs_no_commit(effect: &Effect) -> bool {
    match effect {
        Effect::Order(order) => !matches!(order, Order::Type { .. }),
        Effect::Read(_) | Effect::Find | Effect::Log(_) => true,
        Effect::Write(_) | Effect::Start(_) => false,
    }
}

impl Supervisor {
    pub(super) fn step(&mut self, id: JobId, change: impl FnOnce(&mut Lifecycle, Now)) {
        let _ = self.try_step(id, StepOptions::default(), |lifecycle, now| {
            change(lifecycle, now);
            Ok(())
        });
    }

    /// Changes a copy of the job's lifecycle, commits that, and only then keeps it and carries out
    /// its effects. If a commit that is not required fails, the effects that need it wait.
    pub(super) fn try_step<T>(
        &mut self,
        id: JobId,
        options: StepOptions<'_>,
        change: impl FnOnce(&mut Lifecycle, Now) -> Result<T, String>,
    ) -> Result<T, String> {
        let slot = self.slots.get_mut(&id).ok_or("that job has been removed")?;
        let (now, mut lifecycle) = (Now::get(), slot.lifecycle.clone());
        let result = change(&mut lifecycle, now)?;
        let effects =
            [slot.uncommitted.clone().unwrap_or_default(), lifecycle.take_effects()].concat();
        let writes = effects.iter().filter_map(|effect| match effect {
            Effect::Write(write) => Some(write),
            _ => None,
        });
        let writes = writes.collect();
        let StepOptions { key: request, env, must_store } = options;
        let commit = Commit { job: lifecycle.job(), writes, request, env, at: now.wall };
        let unchanged = commit.writes.is_empty()
            && request.is_none()
            && lifecycle.job() == slot.lifecycle.job();
        let stored = if unchanged && slot.uncommitted.is_none() {
            Ok(Vec::new())
        } else {
            let is_home = self.home.is_held(&self.paths);
            let kept = if is_home { self.database.keep_in_place() } else { Ok(()) };
            kept.and_then(|()| self.database.store.commit(&commit))
        };
        let (events, effects) = match stored {
            Ok(events) => {
                slot.uncommitted = None;
                (events, effects)
            }
            Err(error) if must_store => return Err(cannot_store(&self.paths, &error)),
            Err(error) => {
                if slot.uncommitted.is_none() {
                    tracing::error!("cannot store job {id}, and will keep trying: {error}");
                }
                let (free, uncommitted) = effects.into_iter().partition(needs_no_commit);
                slot.uncommitted = Some(uncommitted);
                (Vec::new(), free)
            }
        };
        let before = std::mem::replace(&mut slot.lifecycle, lifecycle).row();
        let removed = effects.contains(&Effect::Write(Write::Remove));
        for effect in effects {
            self.carry_out(id, effect);
        }
        self.announce(id, &before, events);
        self.schedule(id, now.steady, removed);
        if removed {
            self.forget(id);
        } else {
            self.release_parked(id);
        }
        Ok(result)
    }

    fn schedule(&mut self, id: JobId, now: Instant, removed: bool) {
        let Some(slot) = self.slots.get_mut(&id) else { return };
        let retry = slot.uncommitted.as_ref().map(|_| now + COMMIT_RETRY);
        slot.kill_at =
            slot.kill_at.or(Some(now + END_PATIENCE)).filter(|_| slot.lifecycle.must_end());
        let times = [slot.lifecycle.deadline(), retry, slot.kill_at];
        let next = times.into_iter().flatten().min().filter(|_| !removed);
        if let Some(old) = std::mem::replace(&mut slot.deadline, next) {
            self.deadlines.remove(&(old, id));
        }
        self.deadlines.extend(next.map(|at| (at, id)));
        if self.memory_at.is_none() && slot.lifecycle.spare_since().is_some() {
            self.memory_at = Some(now + self.memory_check);
        }
    }

    /// The job's run task then ends whatever the host has left.
    pub(super) fn kill_if_overdue(&mut self, id: JobId, now: Instant) {
        let overdue =
            self.slots.get_mut(&id).and_then(|slot| slot.kill_at.take_if(|at| *at <= now));
        if overdue.is_some() && Lock::signal_holder(&self.paths.job(id).lock(), Signal::KILL) {
            tracing::warn!("job {id}: its host did not end when told to, and was killed");
        }
    }

    fn announce(&mut self, id: JobId, before: &Row, events: Vec<Event>) {
        let lifecycle = &self.slots[&id].lifecycle;
        let (row, watched) = (Arc::new(lifecycle.row()), lifecycle.is_attached());
        if *row != *before || !events.is_empty() {
            self.subscribers.tell_of(id, &Response::Changed(row.clone()));
        }
        if row.worktree.is_some() {
            self.tasks.reconsider(id);
        }
        for event in events.into_iter().map(Arc::new) {
            self.subscribers.tell_of(id, &Response::Event { event: event.clone(), watched });
            let seen = watched || self.subscribers.has_view();
            if let Some(command) = self.settings.config.notify_command.as_ref().filter(|_| !seen) {
                notify_command::run(command, &event, &self.shell);
            }
        }
    }

    fn carry_out(&mut self, id: JobId, effect: Effect) {
        let job = self.slots[&id].lifecycle.job();
        match effect {
            Effect::Write(_) => {}
            Effect::Log(line) => tracing::info!("{line}"),
            Effect::Order(order) => {
                if let Some(host) = self.hosts.get(&id) {
                    let _ = host.send(order);
                }
            }
            Effect::Find => {
                tokio::spawn(self.run_task(job).find());
            }
            Effect::Start(consent) => {
                // Through another task, so that the answer to the request is written first.
                let inbox = self.inbox.clone();
                tokio::spawn(async move { inbox.send(Input::Start(id, consent)).is_ok() });
            }
            Effect::Read(status) => {
                let task = self.run_task(job);
                tokio::task::spawn_blocking(move || task.read(status.as_deref()));
            }
        }
    }

    pub(super) fn start(&mut self, id: JobId, consent: StartConsent) {
        let Some(task) = self.slots.get(&id).map(|slot| self.run_task(slot.lifecycle.job())) else {
            return;
        };
        let no_host = |error| StartError::Other(format!("cannot start its host: {error}"));
        let environment = self.check_startable(id).and_then(|()| self.environment_for(id, consent));
        match environment
            .and_then(|env| Ok((self.fork_server.start_host(id).map_err(no_host)?, env)))
        {
            Ok((host, environment)) => {
                tokio::spawn(task.start(host, environment, consent));
            }
            Err(error) => task.observe(Observation::StartFailed(error)),
        }
    }

    fn run_task(&self, job: &Job) -> RunTask {
        RunTask { job: job.clone().into(), paths: self.paths.clone(), inbox: self.inbox.clone() }
    }

    /// The job that has this conversation, other than `except`.
    pub(super) fn owner_of(&self, conversation: &str, except: Option<JobId>) -> Option<&Job> {
        let mut jobs = self.slots.values().map(|slot| slot.lifecycle.job());
        jobs.find(|job| {
            job.conversation.id.as_deref() == Some(conversation) && Some(job.id) != except
        })
    }

    fn check_startable(&self, id: JobId) -> Result<(), StartError> {
        let job = self.slots[&id].lifecycle.job();
        if job.spec.argv.is_empty() {
            return Err(StartError::Other(
                "its record cannot be read, so it can only be removed".into(),
            ));
        }
        let written =
            job.conversation.id.as_deref().filter(|_| job.conversation.cursor.is_written());
        if let Some(other) = written.and_then(|conversation| self.owner_of(conversation, Some(id)))
            && other.state.has_worker()
        {
            return Err(StartError::Other(format!("its conversation is open in job {}", other.id)));
        }
        Ok(())
    }

    /// Clears away a job that has left the database, and tells those who asked what stays.
    fn forget(&mut self, id: JobId) {
        let Some(slot) = self.slots.remove(&id) else { return };
        self.followed.remove(id);
        self.subscribers.tell_of(id, &Response::Removed(id));
        let (row, job, paths) =
            (slot.lifecycle.row(), slot.lifecycle.job().clone(), self.paths.job(id));
        let waiting: Vec<_> = self.parked.extract_if(.., |parked| parked.job == id).collect();
        let (stays, tree) = (what_stays(&job), job.worktree.map(|tree| tree.path));
        let all_paths = self.paths.clone();
        let finish = move |of_worktree: Option<String>| {
            tokio::task::spawn_blocking(move || {
                let _ = std::fs::remove_dir_all(&paths.dir);
                let _ = [paths.ssh_agent(), paths.socket].map(std::fs::remove_file);
                home::keep_reserve(&all_paths);
                let remark: Vec<_> = [of_worktree, stays].into_iter().flatten().collect();
                for parked in waiting {
                    parked.answer_removed(&row, &remark.join(" · "));
                }
            });
        };
        match tree {
            Some(path) => {
                let listener =
                    move |said: Result<_, _>| finish(Some(said.unwrap_or_else(|why| why)));
                let release = move |it: &mut Self| it.release_workspace(&path, Box::new(listener));
                self.after_task(id, Box::new(release));
            }
            None => finish(None),
        }
    }
}

fn what_stays(job: &Job) -> Option<String> {
    if let Some(chat) = &job.spec.chat {
        return Some(format!(
            "the chat itself was left alone: {}",
            agents::chats::attach_hint(chat)
        ));
    }
    let id = job.conversation.id.as_ref().filter(|_| job.conversation.cursor.is_written())?;
    Some(format!("its conversation stays: {}", agents::adapter(&job.spec.kind)?.resume_hint(id)))
}
