//! The supervisor's worktrees. Each step is stored before it is taken, runs off the main task, and
//! waits for the one before it in the same repository.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use tokio::task::spawn_blocking;

use super::connection::Peer;
use super::requests::STOPPING;
use super::{Input, Supervisor, cannot_store};
use crate::job::{Job, JobId};
use crate::protocol::client::{NewJob, RequestKey, Response, WorktreeView};
use crate::protocol::failure;
use crate::worktree::{self, RemovalError, Stage, Workspace};

/// The ports that are handed out: clear of the usual ones, and below those that the system picks.
const PORTS: std::ops::Range<u16> = 20_000..32_000;

const PORTS_EACH: usize = 10;

#[derive(Default)]
pub(super) struct Workspaces {
    all: BTreeMap<PathBuf, Workspace>,
    /// By repository. The first step of each queue is running.
    queues: HashMap<PathBuf, VecDeque<WorktreeStep>>,
}

/// A dispatch that waits for its worktree.
pub(super) struct PendingDispatch {
    pub key: RequestKey,
    pub job: NewJob,
    pub peer: Peer,
}

/// Is called with what became of a worktree, in words.
pub(super) type OnFinished = Box<dyn FnOnce(Result<String, String>) + Send>;

/// What a step did, in words.
pub(super) type StepResult = Result<String, RemovalError>;

struct WorktreeStep {
    path: PathBuf,
    kind: StepKind,
}

enum StepKind {
    Create(Box<PendingDispatch>),
    /// Takes back a creation.
    Undo(OnFinished),
    Remove {
        discard: bool,
        on_finished: OnFinished,
    },
}

impl Workspaces {
    fn at(&self, path: &Path) -> Option<&Workspace> {
        self.all.get(path)
    }

    /// Each that has a job, with that job.
    pub(super) fn in_use(&self) -> impl Iterator<Item = (JobId, &Workspace)> {
        self.all.values().filter_map(|workspace| match workspace.stage {
            Stage::InUse { job, .. } => Some((job, workspace)),
            _ => None,
        })
    }

    pub(super) fn jobs_in(&self, git_dir: &Path) -> impl Iterator<Item = JobId> {
        self.in_use().filter(move |(_, it)| it.git_dir == git_dir).map(|(job, _)| job)
    }

    /// The first of a block that no worktree has. It is a random one, so that another installation
    /// on this machine seldom picks the same.
    fn free_port(&self) -> Option<u16> {
        let taken: HashSet<_> = self.all.values().filter_map(|workspace| workspace.port).collect();
        let free: Vec<_> = PORTS.step_by(PORTS_EACH).filter(|port| !taken.contains(port)).collect();
        free.get((crate::sys::random() as usize).checked_rem(free.len())?).copied()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.queues.is_empty()
    }

    pub(super) fn views(&self) -> Vec<WorktreeView> {
        let view = |workspace: &Workspace| {
            let (job, note) = match &workspace.stage {
                Stage::Creating => (None, Some("it is being made".into())),
                Stage::InUse { job, .. } => (Some(*job), None),
                Stage::Removing { .. } => (None, Some("it is being removed".into())),
                Stage::Kept(why) => (None, Some(why.clone())),
            };
            let Workspace { path, repository, branch, target, .. } = workspace.clone();
            WorktreeView {
                name: workspace.name().into(),
                path,
                repository,
                branch,
                target,
                job,
                note,
            }
        };
        self.all.values().map(view).collect()
    }
}

fn ignore_result() -> OnFinished {
    Box::new(drop)
}

impl Supervisor {
    /// Finishes or undoes what an earlier supervisor left, and takes in worktrees with no record.
    pub(super) fn recover_workspaces(&mut self) -> color_eyre::Result<()> {
        let stored = self.database.store.workspaces()?.into_iter();
        let mut all: BTreeMap<_, _> =
            stored.map(|workspace| (workspace.path.clone(), workspace)).collect();
        let jobs = self.slots.values().map(|slot| slot.lifecycle.job());
        for (id, tree) in jobs.filter_map(|job| Some((job.id, job.worktree.as_ref()?))) {
            let known = all.entry(tree.path.clone()).or_insert_with(|| Workspace::of_job(id, tree));
            if known.stage == Stage::Creating {
                known.stage = Stage::InUse { job: id, discard: false };
            }
        }
        let entries =
            |dir: PathBuf| std::fs::read_dir(dir).into_iter().flatten().flatten().map(|e| e.path());
        let known: HashSet<_> = all.keys().map(|path| worktree::resolved(path)).collect();
        for path in entries(worktree::resolved(&self.paths.worktrees())).flat_map(entries) {
            // One with an extension is half removed, and has a record.
            if path.is_dir()
                && path.extension().is_none()
                && !known.contains(&worktree::resolved(&path))
            {
                all.insert(path.clone(), Workspace::found_at(&path));
            }
        }
        self.workspaces.all = all;
        for Workspace { path, stage, .. } in self.workspaces.all.clone().into_values() {
            match stage {
                Stage::Creating => self.queue(&path, StepKind::Undo(ignore_result())),
                Stage::InUse { job, .. } if self.slots.contains_key(&job) => {}
                Stage::InUse { discard, .. } | Stage::Removing { discard } => {
                    self.remove_workspace(&path, discard, ignore_result());
                }
                Stage::Kept(_) => {}
            }
        }
        Ok(())
    }

    pub(super) fn workspace_of(&self, job: JobId) -> Option<Workspace> {
        self.workspaces.at(&self.slots.get(&job)?.lifecycle.job().worktree.as_ref()?.path).cloned()
    }

    fn set_stage(&mut self, path: &Path, stage: Stage) -> Result<(), String> {
        let workspace =
            self.workspaces.all.get_mut(path).ok_or("that worktree has been removed")?;
        workspace.stage = stage;
        let workspace = workspace.clone();
        self.store_workspace(&workspace)
    }

    fn store_workspace(&mut self, workspace: &Workspace) -> Result<(), String> {
        let stored = self
            .database
            .keep_in_place()
            .and_then(|()| self.database.store.set_workspace(workspace));
        stored.map_err(|error| cannot_store(&self.paths, &error))
    }

    /// Makes the job's worktree, and then dispatches the job.
    pub(super) fn dispatch_in_worktree(&self, mut pending: PendingDispatch) {
        let (parent, inbox) = (self.paths.worktrees(), self.inbox.clone());
        spawn_blocking(move || {
            let job = &mut pending.job;
            let name = job.base_name();
            match worktree::plan(&job.spec.cwd, &parent, &name, job.base.as_deref(), &job.env) {
                Ok((workspace, cwd)) => {
                    job.spec.cwd = cwd;
                    let _ = inbox.send(Input::WorktreePlanned(workspace.into(), pending.into()));
                }
                Err(why) => pending.peer.send(Response::Refused(why)),
            }
        });
    }

    pub(super) fn create_workspace(
        &mut self,
        mut workspace: Workspace,
        pending: Box<PendingDispatch>,
    ) {
        let path = workspace.path.clone();
        workspace.port = self.workspaces.free_port();
        // A job's own `.roost.toml` is never read.
        workspace.project = self.workspaces.at(&workspace.repository).map(|it| it.project().into());
        if let Err(why) = self.check_project(&workspace, pending.job.fixes) {
            return pending.peer.send(Response::Refused(why));
        }
        let stored = match self.workspaces.at(&path) {
            Some(_) => Err("no worktree: its name was taken just now; try again".into()),
            None => self.store_workspace(&workspace),
        };
        if let Err(why) = stored {
            return pending.peer.send(Response::Refused(why));
        }
        self.workspaces.all.insert(path.clone(), workspace);
        self.queue(&path, StepKind::Create(pending));
    }

    /// Notes, before a job is removed, whether its worktree is to go whatever it holds.
    pub(super) fn plan_removal(&mut self, job: JobId, discard: bool) -> Result<(), String> {
        let tree = self.slots.get(&job).and_then(|slot| slot.lifecycle.job().worktree.clone());
        tree.map_or(Ok(()), |tree| self.set_stage(&tree.path, Stage::InUse { job, discard }))
    }

    /// Removes the worktree of a job that is gone, as was planned.
    pub(super) fn release_workspace(&mut self, path: &Path, on_finished: OnFinished) {
        let stage = self.workspaces.at(path).map(|workspace| &workspace.stage);
        let discard = matches!(stage, Some(Stage::InUse { discard: true, .. }));
        self.remove_workspace(path, discard, on_finished);
    }

    /// Removes a worktree that has no job.
    pub(super) fn remove_kept_workspace(
        &mut self,
        path: &Path,
        discard: bool,
        peer: Peer,
    ) -> Result<(), String> {
        match self.workspaces.at(path).map(|workspace| &workspace.stage) {
            Some(Stage::Kept(_)) => {}
            Some(Stage::InUse { job, .. }) => {
                return Err(format!("that worktree belongs to job {job}; remove the job"));
            }
            Some(Stage::Creating | Stage::Removing { .. }) => {
                return Err("that worktree is being made or removed".into());
            }
            None => return Err("that worktree has been removed".into()),
        }
        let answer = move |result: Result<String, String>| {
            peer.send(result.map_or_else(Response::Refused, Response::Remark))
        };
        self.remove_workspace(path, discard, Box::new(answer));
        Ok(())
    }

    fn remove_workspace(&mut self, path: &Path, discard: bool, on_finished: OnFinished) {
        match self.set_stage(path, Stage::Removing { discard }) {
            Ok(()) => self.queue(path, StepKind::Remove { discard, on_finished }),
            Err(why) => on_finished(Err(self.keep(path, &why.into()))),
        }
    }

    /// Notes why a worktree stays, and returns what the user is told.
    fn keep(&mut self, path: &Path, error: &RemovalError) -> String {
        let _ = self.set_stage(path, Stage::Kept(error.to_string()));
        let Some(workspace) = self.workspaces.at(path) else { return error.to_string() };
        let advice = match error {
            RemovalError::MayHoldWork(_) => {
                format!("`roost rm --discard {}` saves and removes it", workspace.name())
            }
            RemovalError::Other(_) => format!("`roost rm {}` tries again", workspace.name()),
        };
        format!(
            "its worktree stays ({error}) at {}, on {}; {advice}",
            path.display(),
            workspace.branch
        )
    }

    /// Has every creation that is under way fail, so that a stop need not wait for a slow hook.
    pub(super) fn interrupt_creations(&self) {
        for workspace in self.workspaces.all.values().filter(|found| found.stage == Stage::Creating)
        {
            let workspace = workspace.clone();
            spawn_blocking(move || worktree::interrupt_creation(&workspace));
        }
    }

    fn queue(&mut self, path: &Path, kind: StepKind) {
        let repository = self.workspaces.all[path].git_dir.clone();
        let queue = self.workspaces.queues.entry(repository.clone()).or_default();
        queue.push_back(WorktreeStep { path: path.into(), kind });
        if queue.len() == 1 {
            self.run_step(repository);
        }
    }

    /// Names a job that would lose its directory with this worktree.
    fn job_working_in(&self, path: &Path) -> Option<String> {
        let real_path = worktree::resolved(path);
        let works_there =
            |job: &&Job| job.spec.cwd.starts_with(path) || job.spec.cwd.starts_with(&real_path);
        let job = self.slots.values().map(|slot| slot.lifecycle.job()).find(works_there);
        job.map(|job| format!("job {} works in it", job.id))
    }

    fn run_step(&mut self, repository: PathBuf) {
        let Some(step) = self.workspaces.queues.get(&repository).and_then(VecDeque::front) else {
            self.workspaces.queues.remove(&repository);
            return;
        };
        let (workspace, env) = (self.workspaces.all[&step.path].clone(), self.shell.clone());
        let work: Box<dyn FnOnce() -> StepResult + Send> = match &step.kind {
            StepKind::Create(_) if self.stopping.is_some() => {
                Box::new(|| Err(STOPPING.to_owned().into()))
            }
            StepKind::Create(pending) => {
                let (spec, env) = (pending.job.spec.clone(), pending.job.env.clone());
                Box::new(move || {
                    worktree::create(&workspace, &spec.cwd, &env, spec.umask)?;
                    Ok(String::new())
                })
            }
            StepKind::Undo(_) => Box::new(move || {
                worktree::undo_creation(&workspace, &env)?;
                Ok(String::new())
            }),
            &StepKind::Remove { discard, .. } => match self.job_working_in(&step.path) {
                Some(why) => Box::new(move || Err(why.into())),
                None => {
                    let teardown = self.teardown_of(&workspace);
                    Box::new(move || worktree::remove(&workspace, discard, teardown, &env))
                }
            },
        };
        let inbox = self.inbox.clone();
        spawn_blocking(move || {
            let _ = inbox.send(Input::WorktreeStepEnded(repository, work()));
        });
    }

    pub(super) fn finish_step(&mut self, repository: PathBuf, result: StepResult) {
        let step = self.workspaces.queues.get_mut(&repository).and_then(VecDeque::pop_front);
        let Some(WorktreeStep { path, kind }) = step else { return };
        match (kind, result) {
            (StepKind::Create(pending), result) => {
                let PendingDispatch { key, job, peer } = *pending;
                let tree = self.new_worktree(&self.workspaces.all[&path], job.fixes);
                let made = match result {
                    Err(_) if self.stopping.is_some() => Err(STOPPING.into()),
                    Err(why) => Err(format!("no worktree: {why}")),
                    // The user has given up on it, as with Ctrl+C.
                    Ok(_) if !peer.is_open() => Err(String::new()),
                    Ok(_) => Ok(()),
                };
                match made.and_then(|()| self.dispatch(key, job, Some(tree))) {
                    Ok(job) => {
                        // If this is not stored, the job's own record says the same.
                        let _ = self.set_stage(&path, Stage::InUse { job, discard: false });
                        self.answer_with_row(job, &peer);
                        self.look_at_moved_if_watched();
                    }
                    Err(why) => {
                        let kind =
                            StepKind::Undo(Box::new(move |_| peer.send(Response::Refused(why))));
                        self.workspaces
                            .queues
                            .entry(repository.clone())
                            .or_default()
                            .push_front(WorktreeStep { path, kind });
                    }
                }
            }
            (StepKind::Undo(on_finished) | StepKind::Remove { on_finished, .. }, Ok(remark)) => {
                self.workspaces.all.remove(&path);
                if let Err(error) = self.database.store.remove_workspace(&path) {
                    tracing::warn!("cannot forget {}: {}", path.display(), failure(error));
                }
                on_finished(Ok(remark));
            }
            (StepKind::Undo(on_finished) | StepKind::Remove { on_finished, .. }, Err(why)) => {
                on_finished(Err(self.keep(&path, &why)));
            }
        }
        self.run_step(repository);
    }

    /// Refuses a directory inside a worktree that is on its way out.
    pub(super) fn check_not_removing(&self, cwd: &Path) -> Result<(), String> {
        let mut around = cwd.ancestors().filter_map(|dir| self.workspaces.at(dir));
        match around.find(|workspace| matches!(workspace.stage, Stage::Removing { .. })) {
            Some(workspace) => Err(format!("{} is being removed", workspace.path.display())),
            None => Ok(()),
        }
    }
}
