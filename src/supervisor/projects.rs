//! A project's commands, and whether the user has accepted those of its repository.

use std::path::Path;

use super::Supervisor;
use crate::config::{Commands, PROJECT_FILE, Project, ProjectFile};
use crate::job::{Ability, Dialog, DialogKind, JobId, StepState, Worktree, text};
use crate::lifecycle::JobAction;
use crate::protocol::failure;
use crate::worktree::{Workspace, failure_report};

/// Why no command of a project may run.
pub(super) enum ProjectError {
    Untrusted(Box<ProjectFile>),
    /// Its file has a mistake, which this names with its line.
    Unreadable(String),
}

impl From<ProjectError> for String {
    fn from(error: ProjectError) -> Self {
        match error {
            ProjectError::Unreadable(why) => why,
            ProjectError::Untrusted(file) => format!(
                "{} is new or has changed; `roost trust` in that directory shows and accepts it",
                file.path.display()
            ),
        }
    }
}

/// The question that a job shows while it waits for this file to be accepted.
pub(super) fn trust_dialog(file: &ProjectFile) -> Dialog {
    let project = file.path.parent().and_then(Path::file_name).unwrap_or_default();
    Dialog {
        id: file.digest.clone(),
        kind: DialogKind::Trust,
        question: text::line(&format!(
            "Trust the commands in {}/{PROJECT_FILE}?",
            project.display()
        )),
        body: file.describe(),
        options: vec!["Yes, until the file changes".into(), "No".into()],
        multiple: false,
        text_option: None,
    }
}

impl Supervisor {
    pub(super) fn commands_of(&self, workspace: &Workspace) -> Result<Commands, ProjectError> {
        self.accepted_commands(self.project_of(workspace)?, workspace)
    }

    fn project_of(&self, workspace: &Workspace) -> Result<Project, ProjectError> {
        let project = self.settings.config.project(workspace.project(), workspace.main_checkout());
        project.map_err(ProjectError::Unreadable)
    }

    fn accepted_commands(
        &self,
        project: Project,
        workspace: &Workspace,
    ) -> Result<Commands, ProjectError> {
        let is_trusted = |file: &ProjectFile| {
            self.database.store.is_trusted(workspace.project(), &file.digest).unwrap_or(false)
        };
        match project.file {
            Some(file) if !is_trusted(&file) => Err(ProjectError::Untrusted(file.into())),
            _ => Ok(project.commands),
        }
    }

    /// The commands for a landing. A check that has only gone missing must not be skipped, as when
    /// the user is on a branch without the project's file.
    pub(super) fn commands_for_landing(
        &self,
        job: JobId,
        workspace: &Workspace,
    ) -> Result<Commands, ProjectError> {
        let tree = self.slots[&job].lifecycle.job().worktree.as_ref();
        let project = self.project_of(workspace)?;
        if tree.is_some_and(|tree| tree.plan.had_check) && !project.is_check_settled {
            let file = workspace.project().join(PROJECT_FILE);
            return Err(ProjectError::Unreadable(format!(
                "it had a check, and {} is not there now; put that back, or leave it empty for no check",
                file.display()
            )));
        }
        self.accepted_commands(project, workspace)
    }

    /// The check of a project that must have one.
    pub(super) fn check_of(&self, workspace: &Workspace) -> Result<String, String> {
        self.commands_of(workspace)?.check.ok_or_else(|| {
            let file = workspace.project().join(PROJECT_FILE);
            format!("its project has no check; put `check = \"COMMAND\"` in {}", file.display())
        })
    }

    /// Fails only if there may be a teardown that cannot be run.
    pub(super) fn teardown_of(&self, workspace: &Workspace) -> Result<Option<String>, String> {
        match self.commands_of(workspace) {
            Err(ProjectError::Untrusted(file)) if file.commands.teardown.is_none() => Ok(None),
            commands => Ok(commands?.teardown),
        }
    }

    /// What an action needs of a job's project, and of its last check, before its lifecycle takes it.
    pub(super) fn prepare_for_worktree(
        &mut self,
        id: JobId,
        action: JobAction,
    ) -> Result<JobAction, String> {
        let Some(workspace) = self.workspace_of(id) else { return Ok(action) };
        let row = self.slots[&id].lifecycle.row();
        match &action {
            JobAction::Seen => self.tasks.look_at(id),
            JobAction::Answer { .. } => self.tasks.retry_untrusted(),
            JobAction::Check => drop(self.check_of(&workspace)?),
            JobAction::SetUp if row.worktree.as_ref().is_some_and(|tree| tree.setup.is_none()) => {
                self.commands_of(&workspace)?.setup.ok_or("its project has no set-up")?;
            }
            JobAction::Merge(_) => {
                self.commands_of(&workspace)?;
                // If it must wait for its turn, this notes which files it is for.
                self.tasks.look_at(id);
            }
            JobAction::SendFailure if row.can(Ability::SendFailure) => {
                let output = self.output_log(id).text();
                let text = failure_report(&self.check_of(&workspace)?, &output).into();
                return Ok(JobAction::Reply { text, raw: false, now: false });
            }
            _ => {}
        }
        Ok(action)
    }

    /// A new job's worktree, which waits for its set-up if there is one or may be one.
    pub(super) fn new_worktree(&self, workspace: &Workspace, fixes: u32) -> Worktree {
        let mut tree = workspace.worktree();
        let is_ready = self.commands_of(workspace).is_ok_and(|commands| commands.setup.is_none());
        tree.setup = (!is_ready).then_some(StepState::Running);
        tree.plan.fixes_left = fixes;
        tree
    }

    /// Refuses a dispatch that its project's commands cannot serve.
    pub(super) fn check_project(&self, workspace: &Workspace, fixes: u32) -> Result<(), String> {
        match self.commands_of(workspace) {
            Err(ProjectError::Unreadable(why)) => Err(why),
            Ok(_) if fixes > 0 => {
                self.check_of(workspace).map(drop).map_err(|why| format!("cannot --fix: {why}"))
            }
            Ok(_) | Err(ProjectError::Untrusted(_)) => Ok(()),
        }
    }

    pub(super) fn trust(&mut self, checkout: &Path, digest: &str) -> Result<(), String> {
        self.database.store.trust(checkout, digest).map_err(failure)?;
        self.tasks.retry_untrusted();
        Ok(())
    }
}
