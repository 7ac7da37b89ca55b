//! The rules for a job's worktree: its set-up, its check, and its landing.
//!
//! The record says what is wanted, and [`task`] derives from it what should be running now. The
//! driver starts that, cancels anything else, and reports back. So a new supervisor carries on
//! wherever the last one was.

use super::context::JobContext;
use super::{Write, replies, turn};
use crate::job::{
    CommandFailure, Dialog, Ending, EventKind, Inspection, Job, MergeError, MergeKind, MergeOrder,
    Merged, Rest, StepState, Worktree, WorktreeStatus, check_text, text,
};

/// More conflicted files than these are counted, and not named.
const MAX_NAMED_FILES: usize = 50;

const NO_WORKTREE: &str = "it has no worktree; `roost run --worktree` gives a job one";

/// Slow work on a worktree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WorktreeTask {
    /// Run the project's set-up.
    SetUp,
    /// Look at what a turn has left.
    Inspect,
    /// Run the project's check.
    Check,
    /// Land it, or update it.
    Merge(MergeOrder),
}

/// What has become of a [`WorktreeTask`].
#[derive(Clone, Debug)]
pub enum WorktreeNews {
    /// The task waits for the user to answer this, or with `None` no longer does.
    Trust(Option<Dialog>),
    /// The last line that the task's command has printed.
    Output(String),
    /// The worktree has been looked at, which can happen at any time.
    Seen(Inspection),
    /// The end of [`WorktreeTask::SetUp`].
    SetUp(Result<(), CommandFailure>),
    /// The end of [`WorktreeTask::Inspect`].
    Inspected {
        /// Whether the project has a check.
        has_check: bool,
    },
    /// The end of [`WorktreeTask::Check`].
    Checked(Result<(), CommandFailure>),
    /// The end of [`WorktreeTask::Merge`].
    Merged(MergeKind, Result<Merged, MergeError>),
}

/// What is known of the running task that is not worth storing.
#[derive(Clone, Debug, Default)]
pub(super) struct TaskNotes {
    pub trust: Option<Dialog>,
    pub last_line: Option<String>,
}

/// Whether the agent is changing the files, or is about to.
fn is_busy(job: &Job) -> bool {
    job.state.turn().is_some() || job.outbox.owes() && !is_merging(job)
}

pub(super) fn is_merging(job: &Job) -> bool {
    job.worktree.as_ref().is_some_and(|tree| tree.plan.merge.is_some())
}

fn setup(job: &Job) -> Option<StepState> {
    job.worktree.as_ref()?.setup
}

pub(super) fn is_setting_up(job: &Job) -> bool {
    setup(job) == Some(StepState::Running)
}

/// Whether no worker may start yet.
pub(super) fn lacks_setup(job: &Job) -> bool {
    is_setting_up(job) || setup(job) == Some(StepState::Failed) && job.run.0 == 0
}

/// Whether a turn must not begin now, as it would change the files under a task.
pub(super) fn holds_replies(job: &Job) -> bool {
    lacks_setup(job) || is_merging(job)
}

pub(super) fn task(job: &Job) -> Option<WorktreeTask> {
    let tree = job.worktree.as_ref().filter(|_| job.state.ending() != Some(&Ending::Remove))?;
    if is_setting_up(job) {
        return Some(WorktreeTask::SetUp);
    }
    if is_busy(job) {
        return None;
    }
    let merge = tree.plan.merge.as_ref().map(|(_, order)| WorktreeTask::Merge(order.clone()));
    merge
        .or(tree.plan.needs_inspection.then_some(WorktreeTask::Inspect))
        .or((tree.check == Some(StepState::Running)).then_some(WorktreeTask::Check))
}

/// Has the set-up run, for the first time or again. The worker starts once it has passed.
pub(super) fn begin_setup(context: &mut JobContext) {
    if let Some(tree) = &mut context.job.worktree {
        tree.setup = Some(StepState::Running);
    }
    context.job.state.set_rest(context.job.conversation.rest());
}

pub(super) fn note_turn(job: &mut Job) {
    if let Some(tree) = &mut job.worktree {
        tree.plan.needs_inspection = true;
    }
}

/// Gives up what a turn makes pointless.
pub(super) fn advance(context: &mut JobContext) {
    if is_busy(&context.job) && !lacks_setup(&context.job) {
        note_turn(&mut context.job);
        cancel_check_and_merge(context, "a turn began");
    }
    if task(&context.job).is_none() {
        context.task_notes = TaskNotes::default();
    }
}

fn cancel_check_and_merge(context: &mut JobContext, cause: &str) {
    let Some(tree) = &mut context.job.worktree else { return };
    tree.check = tree.check.filter(|state| *state != StepState::Running);
    if let Some((_, order)) = tree.plan.merge.clone() {
        end_merge(context, order.kind, Err(cause.to_owned().into()));
    }
}

/// Cuts short whatever runs or is queued, and says whether anything did.
pub(super) fn cancel(context: &mut JobContext, cause: &str) -> bool {
    let cancelled = task(&context.job).filter(|task| *task != WorktreeTask::Inspect);
    cancel_check_and_merge(context, cause);
    if let (Some(WorktreeTask::SetUp), Some(tree)) = (&cancelled, &mut context.job.worktree) {
        tree.setup = Some(StepState::Failed);
        replies::hold(context);
        turn::stop(context, &format!("{cause} before its set-up had passed"));
    }
    cancelled.is_some()
}

/// The worktree of a job that is at rest, with nothing under way but perhaps a check.
pub(super) fn resting(job: &Job) -> Result<&Worktree, String> {
    let tree = job.worktree.as_ref().ok_or(NO_WORKTREE)?;
    if lacks_setup(job) {
        return Err("its set-up has not passed".into());
    }
    if is_merging(job) {
        return Err("it is being landed or updated; `roost interrupt` cancels that".into());
    }
    if is_busy(job) {
        return Err("it is in the middle of a turn; wait for it, or interrupt it".into());
    }
    Ok(tree)
}

fn resting_mut(job: &mut Job) -> Result<&mut Worktree, String> {
    resting(job)?;
    job.worktree.as_mut().ok_or(NO_WORKTREE.into())
}

pub(super) fn set_up_again(context: &mut JobContext) -> Result<(), String> {
    if !lacks_setup(&context.job) {
        let tree = resting_mut(&mut context.job)?;
        tree.check = None;
        tree.plan.needs_inspection = true;
    }
    begin_setup(context);
    Ok(())
}

pub(super) fn ask_for_check(context: &mut JobContext) -> Result<(), String> {
    let tree = resting_mut(&mut context.job)?;
    tree.check = Some(StepState::Running);
    tree.note = None;
    Ok(())
}

pub(super) fn ask_for_merge(context: &mut JobContext, order: MergeOrder) -> Result<(), String> {
    if let Some(message) = &order.message {
        check_text(message)?;
        if message.trim().is_empty() {
            return Err("the commit message is empty".into());
        }
    }
    let tree = resting_mut(&mut context.job)?;
    if tree.target.is_none() {
        return Err(format!(
            "it has no target, as it began on a detached HEAD; merge {} yourself",
            tree.branch
        ));
    }
    tree.check = tree.check.filter(|state| *state != StepState::Running);
    tree.note = None;
    tree.set_step(order.kind, StepState::Running);
    tree.plan.merge = Some((context.now.wall, order));
    context.task_notes = TaskNotes::default();
    Ok(())
}

/// Takes the user's answer to the question of trust.
pub(super) fn answer_trust(context: &mut JobContext, accepts: bool) {
    let Some(dialog) = context.task_notes.trust.take() else { return };
    if accepts {
        context.write(Write::Trust(dialog.id));
    } else {
        cancel(context, "its project's commands were declined");
    }
}

/// Says whether a worker is to start now.
pub(super) fn observe(context: &mut JobContext, news: WorktreeNews) -> bool {
    let is_stopped = context.job.state.is_stopped();
    let Some(tree) = &mut context.job.worktree else { return false };
    match news {
        WorktreeNews::Trust(dialog) => context.task_notes.trust = dialog,
        WorktreeNews::Output(line) => context.task_notes.last_line = Some(line),
        WorktreeNews::Seen(inspection) => {
            take_inspection(tree, inspection);
            super::pull_request::notice_merge(&mut context.job);
        }
        WorktreeNews::SetUp(result) => return end_setup(context, result),
        WorktreeNews::Inspected { has_check } => {
            tree.plan.needs_inspection = false;
            tree.plan.had_check |= has_check;
            if has_check && tree.status.has_change() && !is_stopped {
                tree.check.get_or_insert(StepState::Running);
            }
        }
        WorktreeNews::Checked(result) => end_check(context, result),
        WorktreeNews::Merged(kind, result) => end_merge(context, kind, result),
    }
    false
}

fn take_inspection(tree: &mut Worktree, found: Inspection) {
    if tree.tree.as_ref() != Some(&found.tree) {
        for step in [&mut tree.check, &mut tree.update, &mut tree.landing] {
            *step = step.filter(|state| *state == StepState::Running);
        }
        tree.note = None;
    }
    // An order that must wait is for the files as they are now.
    if let Some((_, order)) = &mut tree.plan.merge {
        order.tree.get_or_insert_with(|| found.tree.clone());
    }
    tree.tree = Some(found.tree);
    tree.status = found.status;
    tree.added = found.added;
    tree.removed = found.removed;
    tree.plan.stamp = found.stamp;
}

fn end_setup(context: &mut JobContext, result: Result<(), CommandFailure>) -> bool {
    context.task_notes = TaskNotes::default();
    if let Some(tree) = &mut context.job.worktree {
        tree.setup = Some(StepState::of(&result));
    }
    if let Err(failure) = &result {
        replies::hold(context);
        turn::fail(context, &format!("its set-up failed: {}", failure.cause));
    }
    result.is_ok() && context.job.run.0 == 0
}

fn end_check(context: &mut JobContext, result: Result<(), CommandFailure>) {
    context.task_notes = TaskNotes::default();
    let Some(tree) = &mut context.job.worktree else { return };
    tree.check = Some(StepState::of(&result));
    tree.plan.had_check = true;
    match result {
        Ok(()) => context.event(EventKind::CheckPassed, ""),
        Err(failure) => {
            tree.note = Some(text::line(&format!("the check failed: {}", failure.cause)));
            context.event(EventKind::CheckFailed, &failure.cause);
            ask_for_fix(context, failure);
        }
    }
}

/// Sends a failure back, if the user has allowed that and the agent waits for nothing else.
fn ask_for_fix(context: &mut JobContext, failure: CommandFailure) {
    let is_done = context.job.state.rest() == Some(&Rest::Done);
    let has_fixes = context.job.worktree.as_ref().is_some_and(|tree| tree.plan.fixes_left > 0);
    if let Some(report) = failure.report.filter(|_| is_done && has_fixes)
        && tell_agent(context, &report)
        && let Some(tree) = &mut context.job.worktree
    {
        tree.plan.fixes_left -= 1;
    }
}

/// Says whether there is an agent to tell.
fn tell_agent(context: &mut JobContext, text: &str) -> bool {
    if !context.job.is_resumable() || replies::queue(context, text.into(), false).is_err() {
        return false;
    }
    if context.job.state.is_stopped() {
        turn::rest_on_last_answer(context);
    }
    true
}

fn list_files(files: &[String], separator: &str) -> String {
    let named: Vec<_> = files.iter().take(MAX_NAMED_FILES).map(|file| text::line(file)).collect();
    let more = files.len() - named.len();
    let more = (more > 0).then(|| format!("and {more} more"));
    named.into_iter().chain(more).collect::<Vec<_>>().join(separator)
}

fn conflict_reply(target: &str, files: &[String]) -> String {
    format!(
        "Your work conflicts with {target}. A merge of {target} into your branch is under way in your \
         worktree, with conflicts in these files:\n\n- {}\n\nResolve them so that both changes keep \
         their intent, and leave no conflict marker. Where a file is right as it is, `git add` it. \
         Do not abort the merge. You need not commit.",
        list_files(files, "\n- ")
    )
}

fn end_merge(context: &mut JobContext, kind: MergeKind, result: Result<Merged, MergeError>) {
    context.task_notes = TaskNotes::default();
    let Some(tree) = &mut context.job.worktree else { return };
    let (target, is_update) = (tree.target.clone().unwrap_or_default(), kind == MergeKind::Update);
    tree.plan.merge = None;
    tree.set_step(kind, StepState::of(&result));
    let cause = match result {
        Ok(Merged { remark, was_checked }) => {
            tree.check = was_checked.then_some(StepState::Passed).or(tree.check);
            tree.note = Some(remark.clone());
            tree.plan.needs_inspection = is_update;
            if !is_update {
                tree.status = WorktreeStatus::Landed;
                context.event(EventKind::Landed, &remark);
            }
            return;
        }
        Err(MergeError::Conflicts(files)) => {
            let next = match tell_agent(context, &conflict_reply(&target, &files)) {
                true => "its agent was asked to resolve that; look at the result, and then land it",
                false => "resolve that in its worktree, and then land it",
            };
            let files = text::fit(&list_files(&files, ", "), 100);
            format!("it conflicts with {target} in {files}; {next}")
        }
        Err(MergeError::Check(failure)) => {
            tree.check = Some(StepState::Failed);
            let cause = format!("the check failed on top of {target}: {}", failure.cause);
            ask_for_fix(context, failure);
            cause
        }
        Err(MergeError::Other(cause)) => cause,
    };
    if let Some(tree) = &mut context.job.worktree {
        tree.note = Some(format!("not {}: {cause}", if is_update { "updated" } else { "landed" }));
    }
    if !is_update {
        context.event(EventKind::NotLanded, &cause);
    }
}
