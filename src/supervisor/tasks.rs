//! Runs what each job's lifecycle wants done in its worktree, off the main task and one thing at a
//! time in each. This decides only when: a few checks at once, and one landing in each repository.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use jiff::Timestamp;
use tokio::task::spawn_blocking;

use super::projects::{ProjectError, trust_dialog};
use super::{Input, Supervisor};
use crate::config::Commands;
use crate::job::{
    CommandFailure, Env, JobId, MergeError, MergeKind, MergeOrder, WorktreeStatus, text,
};
use crate::lifecycle::{Observation, WorktreeNews, WorktreeTask};
use crate::worktree::{self, Cancel, CommandKind, CommandRunner, Merge, OutputLog, Workspace};

/// A check can use every core by itself, but one slow suite should not hold up all other projects.
const MAX_CHECKS: usize = 2;

/// Each is a few short git commands.
const MAX_INSPECTIONS: usize = 4;

/// As long as the first line of a commit message should be.
const SUBJECT_COLUMNS: usize = 72;

type Work = Box<dyn FnOnce() -> Vec<WorktreeNews> + Send>;

/// What to do once a removed job's task has ended.
pub(super) type AfterTask = Box<dyn FnOnce(&mut Supervisor)>;

struct RunningTask {
    /// `None` is a look that no lifecycle asked for.
    task: Option<WorktreeTask>,
    repository: PathBuf,
    cancel: Cancel,
    after: Option<AfterTask>,
}

impl RunningTask {
    fn is_inspection(&self) -> bool {
        matches!(self.task, None | Some(WorktreeTask::Inspect))
    }
}

pub(super) struct Tasks {
    running: HashMap<JobId, RunningTask>,
    /// Jobs that may want something started or cancelled, in the order in which they came to.
    waiting: Vec<JobId>,
    /// Jobs whose worktree is to be looked at.
    stale: BTreeSet<JobId>,
    untrusted: BTreeSet<JobId>,
    /// An order from before this was given to an earlier supervisor.
    started_at: Timestamp,
}

impl Tasks {
    pub(super) fn new() -> Self {
        Self {
            running: HashMap::new(),
            waiting: Vec::new(),
            stale: BTreeSet::new(),
            untrusted: BTreeSet::new(),
            started_at: Timestamp::now(),
        }
    }

    /// Call it whenever a job with a worktree has changed.
    pub(super) fn reconsider(&mut self, job: JobId) {
        if !self.waiting.contains(&job) {
            self.waiting.push(job);
        }
    }

    pub(super) fn look_at(&mut self, job: JobId) {
        self.stale.insert(job);
        self.reconsider(job);
    }

    /// Call it when a project's file may have been accepted, changed or deleted.
    pub(super) fn retry_untrusted(&mut self) {
        for job in self.untrusted.clone() {
            self.reconsider(job);
        }
    }

    /// Whether a look at it is to come in a moment. Every longer task ends with one of its own.
    pub(super) fn awaits_look(&self, job: JobId) -> bool {
        self.running.get(&job).map_or(self.stale.contains(&job), RunningTask::is_inspection)
    }

    pub(super) fn is_running(&self, job: JobId) -> bool {
        self.running.contains_key(&job)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    fn count(&self, is_counted: impl Fn(&RunningTask) -> bool) -> usize {
        self.running.values().filter(|running| is_counted(running)).count()
    }
}

/// What every task needs, away from the supervisor's own task.
struct TaskContext {
    workspace: Workspace,
    status: WorktreeStatus,
    /// The user's latest shell, for git.
    shell: Env,
}

impl TaskContext {
    fn look(&self) -> Option<crate::job::Inspection> {
        worktree::inspect(&self.workspace, self.status, &self.shell).ok()
    }

    fn set_up(&self, script: Option<&str>, runner: &CommandRunner, is_first: bool) -> WorktreeNews {
        let Some(script) = script else { return WorktreeNews::SetUp(Ok(())) };
        let run = || runner.run(CommandKind::Setup, script, &self.workspace);
        WorktreeNews::SetUp(if is_first { worktree::making(&self.workspace, run) } else { run() })
    }

    /// A result belongs to the files that were checked, so it runs again if they change meanwhile.
    /// If they change then too, it is the check that changes them.
    fn check(&self, script: &str, runner: &CommandRunner) -> Vec<WorktreeNews> {
        let run = || (runner.run(CommandKind::Check, script, &self.workspace), self.look());
        let before = self.look().map(|seen| seen.tree);
        let (mut result, mut seen) = run();
        if seen.as_ref().map(|seen| &seen.tree) != before.as_ref() && !runner.cancel.is_set() {
            (result, seen) = run();
        }
        seen.map(WorktreeNews::Seen).into_iter().chain([WorktreeNews::Checked(result)]).collect()
    }
}

impl Supervisor {
    pub(super) fn output_log(&self, job: JobId) -> OutputLog {
        OutputLog(self.paths.job(job).command_output())
    }

    fn tell(&mut self, job: JobId, news: WorktreeNews) {
        self.observe(job, Observation::Worktree(news.into()));
    }

    /// Starts and cancels tasks until each job has what it wants, or must wait for its turn.
    pub(super) fn drive_tasks(&mut self) {
        let mut held_back = Vec::new();
        while !self.tasks.waiting.is_empty() {
            let job = self.tasks.waiting.remove(0);
            if !self.drive_task(job) && !held_back.contains(&job) {
                held_back.push(job);
            }
        }
        self.tasks.waiting = held_back;
        self.answer_after_looks();
    }

    /// Says whether the job needs no more thought until it changes.
    fn drive_task(&mut self, job: JobId) -> bool {
        let slot = self.slots.get(&job);
        let wanted = slot.and_then(|slot| slot.lifecycle.worktree_task());
        if let Some(running) = self.tasks.running.get(&job) {
            if running.task.is_some() && running.task != wanted {
                running.cancel.set();
            }
            return true;
        }
        let (Some(slot), Some(workspace), None) = (slot, self.workspace_of(job), self.stopping)
        else {
            self.tasks.stale.remove(&job);
            self.tasks.untrusted.remove(&job);
            return true;
        };
        // Nothing is begun that the database does not know of.
        let wanted = wanted.filter(|_| slot.uncommitted.is_none());
        if let Some(task) = wanted.clone().filter(|task| self.has_room_for(job, task, &workspace)) {
            self.start_task(job, task, workspace.clone());
            if self.tasks.is_running(job) || !self.tasks.stale.contains(&job) {
                return true;
            }
        }
        let may_look = self.tasks.count(RunningTask::is_inspection) < MAX_INSPECTIONS;
        let is_stale = self.tasks.stale.contains(&job);
        if is_stale && may_look {
            let context = self.task_context(job, workspace.clone());
            let work = move || context.look().map(WorktreeNews::Seen).into_iter().collect();
            self.spawn_task(job, None, &workspace, Cancel::default(), Box::new(work));
            return true;
        }
        wanted.is_none() && !is_stale
    }

    fn asked_at(&self, job: JobId) -> Option<Timestamp> {
        let tree = self.slots.get(&job)?.lifecycle.job().worktree.as_ref()?;
        tree.plan.merge.as_ref().map(|(at, _)| *at)
    }

    fn has_room_for(&self, job: JobId, task: &WorktreeTask, workspace: &Workspace) -> bool {
        match task {
            WorktreeTask::SetUp => true,
            WorktreeTask::Inspect => self.tasks.count(RunningTask::is_inspection) < MAX_INSPECTIONS,
            WorktreeTask::Check => {
                self.tasks.count(|running| running.task == Some(WorktreeTask::Check)) < MAX_CHECKS
            }
            WorktreeTask::Merge(_) => {
                let is_merge_here = |running: &RunningTask| {
                    matches!(running.task, Some(WorktreeTask::Merge(_)))
                        && running.repository == workspace.git_dir
                };
                let is_ahead = |other: JobId| {
                    self.asked_at(other).is_some_and(|at| Some(at) < self.asked_at(job))
                };
                self.tasks.count(is_merge_here) == 0
                    && !self.workspaces.jobs_in(&workspace.git_dir).any(is_ahead)
            }
        }
    }

    fn task_context(&self, job: JobId, workspace: Workspace) -> TaskContext {
        let tree = self.slots[&job].lifecycle.job().worktree.as_ref();
        let status = tree.map(|tree| tree.status).unwrap_or_default();
        TaskContext { workspace, status, shell: self.shell.clone() }
    }

    fn runner(&self, job: JobId, workspace: &Workspace, cancel: &Cancel) -> CommandRunner {
        let (mut env, inbox, log) =
            (self.proven_environment(job), self.inbox.clone(), self.output_log(job));
        env.extend(workspace.variables());
        CommandRunner {
            env,
            umask: self.slots[&job].lifecycle.job().spec.umask,
            log: Some(log),
            cancel: cancel.clone(),
            on_line: Box::new(move |line| drop(inbox.send(Input::TaskOutput(job, line)))),
        }
    }

    /// The first line of the job's prompt, or else its name.
    pub(super) fn commit_subject(&self, job: JobId) -> String {
        let job = self.slots[&job].lifecycle.job();
        let prompt = self.database.store.first_prompt(job.id).ok().flatten();
        let prompt = prompt.filter(|_| job.is_resumable()).unwrap_or_default();
        let line = prompt.lines().map(text::line).find(|line| !line.is_empty());
        text::fit(&line.unwrap_or_else(|| job.name.clone()), SUBJECT_COLUMNS)
    }

    fn start_task(&mut self, job: JobId, task: WorktreeTask, workspace: Workspace) {
        let commands = match &task {
            WorktreeTask::Merge(order) if order.kind != MergeKind::Update => {
                self.commands_for_landing(job, &workspace)
            }
            _ => self.commands_of(&workspace),
        };
        let dialog = match (&commands, &task) {
            (Err(ProjectError::Untrusted(file)), WorktreeTask::SetUp | WorktreeTask::Check) => {
                Some(trust_dialog(file))
            }
            _ => None,
        };
        let must_wait = dialog.is_some();
        if self.slots[&job].lifecycle.trust_dialog() != dialog.as_ref() {
            self.tell(job, WorktreeNews::Trust(dialog));
        }
        if must_wait {
            self.tasks.untrusted.insert(job);
            return;
        }
        self.tasks.untrusted.remove(&job);
        if matches!(task, WorktreeTask::SetUp | WorktreeTask::Check) {
            self.output_log(job).clear();
        }
        let cancel = Cancel::default();
        let work = self.work_for(job, &task, workspace.clone(), commands, &cancel);
        self.spawn_task(job, Some(task), &workspace, cancel, work);
    }

    fn work_for(
        &self,
        job: JobId,
        task: &WorktreeTask,
        workspace: Workspace,
        commands: Result<Commands, ProjectError>,
        cancel: &Cancel,
    ) -> Work {
        let only = |news: WorktreeNews| -> Work { Box::new(move || vec![news]) };
        let context = self.task_context(job, workspace);
        let runner = || self.runner(job, &context.workspace, cancel);
        match (task, commands) {
            (WorktreeTask::Inspect, commands) => {
                let has_check = match commands {
                    Ok(commands) => commands.check.is_some(),
                    Err(ProjectError::Untrusted(file)) => file.commands.check.is_some(),
                    Err(ProjectError::Unreadable(_)) => true,
                };
                Box::new(move || {
                    let seen = context.look().map(WorktreeNews::Seen);
                    seen.into_iter().chain([WorktreeNews::Inspected { has_check }]).collect()
                })
            }
            (WorktreeTask::SetUp, Ok(Commands { setup, .. })) => {
                let (runner, is_first) = (runner(), self.slots[&job].lifecycle.job().run.0 == 0);
                Box::new(move || vec![context.set_up(setup.as_deref(), &runner, is_first)])
            }
            (WorktreeTask::SetUp, Err(why)) => only(WorktreeNews::SetUp(Err(failure(why)))),
            (WorktreeTask::Check, _) => match (runner(), self.check_of(&context.workspace)) {
                (runner, Ok(script)) => Box::new(move || context.check(&script, &runner)),
                (_, Err(why)) => only(WorktreeNews::Checked(Err(why.into()))),
            },
            (WorktreeTask::Merge(order), Ok(Commands { check, .. })) => {
                let check = check.map(|script| (script, runner()));
                self.merge_work(job, order.clone(), context, check, cancel.clone())
            }
            (WorktreeTask::Merge(order), Err(why)) => {
                only(WorktreeNews::Merged(order.kind, Err(MergeError::Other(why.into()))))
            }
        }
    }

    fn merge_work(
        &self,
        job: JobId,
        order: MergeOrder,
        context: TaskContext,
        check: Option<(String, CommandRunner)>,
        cancel: Cancel,
    ) -> Work {
        let (subject, umask) =
            (self.commit_subject(job), self.slots[&job].lifecycle.job().spec.umask);
        let is_resumed = self.asked_at(job) < Some(self.tasks.started_at);
        Box::new(move || {
            let TaskContext { workspace, status, shell } = &context;
            let check = check.as_ref().map(|(script, runner)| {
                move || {
                    // A landing that ends before its check leaves the last one's output.
                    runner.log.iter().for_each(OutputLog::clear);
                    runner.run(CommandKind::Check, script, workspace)
                }
            });
            let merge = Merge {
                workspace,
                order: &order,
                subject: &subject,
                is_resumed,
                status: *status,
                env: shell,
                umask,
                check: check.as_ref().map(|check| check as _),
                cancel: &cancel,
            };
            let (result, seen) = merge.run();
            let seen = seen.map(WorktreeNews::Seen);
            seen.into_iter().chain([WorktreeNews::Merged(order.kind, result)]).collect()
        })
    }

    fn spawn_task(
        &mut self,
        job: JobId,
        task: Option<WorktreeTask>,
        workspace: &Workspace,
        cancel: Cancel,
        work: Work,
    ) {
        let repository = workspace.git_dir.clone();
        self.tasks.stale.remove(&job);
        self.tasks.running.insert(job, RunningTask { task, repository, cancel, after: None });
        let inbox = self.inbox.clone();
        spawn_blocking(move || drop(inbox.send(Input::TaskEnded(job, work()))));
    }

    pub(super) fn take_task_output(&mut self, job: JobId, line: String) {
        if self.tasks.running.get(&job).is_some_and(|running| !running.cancel.is_set()) {
            self.tell(job, WorktreeNews::Output(line));
        }
    }

    pub(super) fn finish_task(&mut self, job: JobId, mut news: Vec<WorktreeNews>) {
        let Some(running) = self.tasks.running.remove(&job) else { return };
        // A cancel can come too late for a landing, and the row must then say that it has landed.
        if running.cancel.is_set() && !matches!(news.last(), Some(WorktreeNews::Merged(_, Ok(_)))) {
            news.clear();
            self.tasks.stale.insert(job);
        }
        if matches!(running.task, Some(WorktreeTask::Merge(_))) {
            self.look_at_moved_if_watched();
        }
        // In one step, so that no row and no record has half of it.
        self.step(job, |lifecycle, now| {
            for news in news {
                lifecycle.observe(lifecycle.job().run, Observation::Worktree(news.into()), now);
            }
        });
        self.tasks.reconsider(job);
        if running.task == Some(WorktreeTask::Inspect) {
            self.ask_about(job);
        }
        if let Some(after) = running.after {
            after(self);
        }
    }

    /// Cancels a removed job's task, and goes on once nothing runs in its worktree.
    pub(super) fn after_task(&mut self, job: JobId, after: AfterTask) {
        match self.tasks.running.get_mut(&job) {
            Some(running) => {
                running.cancel.set();
                running.after = Some(after);
            }
            None => after(self),
        }
    }
}

fn failure(error: ProjectError) -> CommandFailure {
    String::from(error).into()
}
