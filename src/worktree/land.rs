//! Landing a worktree on its target, and updating it from there.
//!
//! All but the last step happen in the job's worktree, whose branch only gains commits until the
//! target has moved. So after a crash the same order can simply be carried out again.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::command::Cancel;
use super::git::{Git, LANDING_VERSION, ScratchFile};
use super::inspect::{Snapshot, inspect, marked_files, merge_head, stage_all};
use super::proof::operation_in;
use super::target::{Target, await_index};
use super::{Workspace, path_in, stamp, submodules};
use crate::job::{
    CommandFailure, Env, Inspection, MergeError, MergeKind, MergeOrder, Merged, WorktreeStatus,
};
use crate::protocol::client::LandingPreview;
use crate::sys::process::{self, WORKER_MARK};

/// A commit hook may run a whole test suite. One that takes longer than this has hung.
const HOOK_LIMIT: Duration = Duration::from_secs(30 * 60);

/// How often a landing starts over because the target has moved meanwhile.
const MAX_TRIES: usize = 5;

/// How long the git commands of a supervisor that was killed get to end.
const ORPHAN_PATIENCE: Duration = Duration::from_secs(30);

/// More files and commits than a preview has room for, or a message should list.
const MAX_LISTED: usize = 100;

const CHANGED: &str = "its files have changed since you asked; look at them, and ask again";

/// Runs the project's check in the worktree.
pub(crate) type Check<'a> = &'a dyn Fn() -> Result<(), CommandFailure>;

/// A landing or an update that is about to run.
pub(crate) struct Merge<'a> {
    pub workspace: &'a Workspace,
    pub order: &'a MergeOrder,
    /// What the job was for, as the first line of a commit message.
    pub subject: &'a str,
    /// Whether an earlier supervisor may have begun it.
    pub is_resumed: bool,
    pub status: WorktreeStatus,
    pub env: &'a Env,
    pub umask: u32,
    pub check: Option<Check<'a>>,
    pub cancel: &'a Cancel,
}

/// The message for all of a job's work as one commit.
pub(super) fn squash_message(git: &Git, since: &str, subject: &str) -> Result<String, String> {
    let subjects = own_subjects(git, since)?;
    if subjects.len() == 1 {
        return log(git, since, "%B");
    }
    let others = subjects.iter().filter(|other| *other != subject);
    let list: String = others.map(|other| format!("\n* {other}")).collect();
    Ok(format!("{subject}\n{list}"))
}

fn log(git: &Git, since: &str, format: &str) -> Result<String, String> {
    let (format, count) = (format!("--format={format}"), format!("--max-count={MAX_LISTED}"));
    let own = ["--no-merges", "--reverse", "--no-show-signature", "HEAD", "--not", since, "--"];
    git.text(&[&["log", &format, &count][..], &own].concat())
}

fn own_subjects(git: &Git, since: &str) -> Result<Vec<String>, String> {
    Ok(log(git, since, "%s")?.lines().map(String::from).collect())
}

/// What a landing would do now.
pub(crate) fn preview(
    workspace: &Workspace,
    subject: &str,
    env: &Env,
) -> Result<LandingPreview, String> {
    let workspace = &workspace.located();
    let snapshot = Snapshot::take(workspace, env)?;
    let target = Target::find(&snapshot.git, workspace)?;
    // From the branch alone, as what the job has from its upstream would land too.
    let fork = snapshot.fork_point(workspace, std::slice::from_ref(&target.commit));
    let mut files = snapshot.changed_files(&fork)?;
    let file_count = files.len();
    files.truncate(MAX_LISTED);
    let has_uncommitted = snapshot.has_uncommitted() && snapshot.merge_head.is_none();
    Ok(LandingPreview {
        files,
        file_count,
        commits: own_subjects(&snapshot.git, &target.commit)?,
        message: has_uncommitted.then(|| subject.into()),
        squash_message: squash_message(&snapshot.git, &target.commit, subject)?.trim().into(),
        tree: snapshot.tree.clone(),
        has_unsent_comments: false,
    })
}

/// A job's HEAD, with everything committed.
struct Head {
    commit: String,
    tree: String,
}

impl Head {
    fn read(git: &Git) -> Result<Self, String> {
        git.commit_and_tree("HEAD").map(|(commit, tree)| Self { commit, tree })
    }
}

impl Merge<'_> {
    /// Also returns how it leaves the worktree.
    pub(crate) fn run(&self) -> (Result<Merged, MergeError>, Option<Inspection>) {
        let mut landed = None;
        let result = self.carry_out(&mut landed);
        let landed = landed.map(|tree| Inspection {
            tree,
            status: WorktreeStatus::Landed,
            added: 0,
            removed: 0,
            stamp: stamp(self.workspace),
        });
        (result, landed.or_else(|| inspect(self.workspace, self.status, self.env).ok()))
    }

    fn mark(&self) -> String {
        format!("merge.{}", self.workspace.path.display())
    }

    /// They are waited for and never killed, as one may be updating the user's checkout.
    fn await_orphans(&self) {
        let (deadline, mark) = (Instant::now() + ORPHAN_PATIENCE, self.mark());
        let is_git = |found: &process::Process| {
            process::info(found.pid).is_some_and(|info| info.name == "git")
        };
        while process::find_marked(None, &mark).iter().any(is_git) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn git(&self, workspace: &Workspace) -> Result<(Git, PathBuf), String> {
        let (git, admin) = as_user(workspace, self.env, self.umask)?;
        git.check_version(LANDING_VERSION, "landing")?;
        Ok((git.with(WORKER_MARK, self.mark()), admin))
    }

    /// Sets `landed` to the tree that the target was moved to.
    fn carry_out(&self, landed: &mut Option<String>) -> Result<Merged, MergeError> {
        let (workspace, is_update) =
            (&self.workspace.located(), self.order.kind == MergeKind::Update);
        if self.is_resumed {
            self.await_orphans();
        }
        let (git, admin) = self.git(workspace)?;
        let mut target = Target::find(&git, workspace)?;
        let name = target.name.clone();
        let remark = |remark| Ok(Merged { remark, was_checked: false });
        let has_landed = || {
            inspect(workspace, self.status, self.env).map(|it| it.status == WorktreeStatus::Landed)
        };
        if !is_update {
            if (self.is_resumed || self.status == WorktreeStatus::Landed) && has_landed()? {
                return remark(format!("it has landed on {name}"));
            }
            target.check_free(&git, workspace)?;
        }
        await_index(&admin);
        let merging = merge_head(&git, &admin).filter(|it| git.is_ancestor(it, &target.commit));
        if let Some(what) = operation_in(&git, &admin).filter(|_| merging.is_none()) {
            return Err(format!("{what} is under way in its worktree; finish or abort that").into());
        }
        self.check_files(workspace, merging.is_some())?;
        target.check_not_rewritten(&git, workspace)?;
        let start = Head::read(&git)?;
        if !is_update {
            self.leave_other_branch(&git, &start)?;
        }
        let has_own_commits = !git.is_ancestor(&start.commit, &target.commit);
        let own = self.commit_files(&git, &start, merging.is_some())?;
        if is_update {
            let is_current = self.bring_in(&git, &own, &target)?.commit == own.commit;
            let how = if is_current { "it is up to date with" } else { "updated from" };
            return remark(format!("{how} {name}"));
        }
        if !has_own_commits && own.commit == start.commit {
            return match has_landed()? {
                true => remark(format!("it has landed on {name}")),
                false => Err("it has no change to land".to_owned().into()),
            };
        }
        let squashes = self.order.kind == MergeKind::Squash || !has_own_commits;
        let reason = format!("roost land {}", workspace.branch);
        let mut brought_in = target.commit.clone();
        for _ in 0..MAX_TRIES {
            if brought_in != target.commit && !git.is_ancestor(&brought_in, &target.commit) {
                git.run_to_end(&["reset", "--quiet", "--keep", &own.commit])?;
                return Err(
                    format!("{name} was rewritten while it was being checked; try again").into()
                );
            }
            let head = self.bring_in(&git, &Head::read(&git)?, &target)?;
            brought_in.clone_from(&target.commit);
            submodules::check_obtainable(&git, workspace, &target)?;
            let marked = marked_files(&git, &target.commit, &head.commit, false)?;
            if !marked.is_empty() {
                return Err(format!("{} still has conflict markers", marked.join(", ")).into());
            }
            if head.tree == target.tree {
                git.run(&["update-ref", "-m", &reason, "HEAD", &target.commit, &head.commit])?;
                return remark(format!("{name} has all of its change already"));
            }
            self.run_check(&git, &head)?;
            let commit = match squashes {
                // The commit that was made just now is all that there is.
                true if !has_own_commits && head.commit == own.commit => head.commit.clone(),
                true => self.squash(&git, &head, &target)?,
                false => self.join(&git, &own, &head, &target)?,
            };
            if self.cancel.is_set() {
                return Err("it was cancelled".to_owned().into());
            }
            let checked_on = std::mem::replace(&mut target, Target::find(&git, workspace)?).commit;
            if target.commit != checked_on {
                continue;
            }
            target.check_free(&git, workspace)?;
            if let Err(why) = target.advance(&git, &commit, &reason) {
                target = Target::find(&git, workspace)?;
                if target.commit == checked_on {
                    return Err(why.into());
                }
                continue;
            }
            // Later work then starts from what has landed. If this fails, it has landed all the same.
            let _ = git.run(&["update-ref", "-m", &reason, "HEAD", &commit, &head.commit]);
            *landed = Some(head.tree);
            let remark = format!("landed on {name} as {commit:.10}");
            return Ok(Merged { remark, was_checked: self.check.is_some() });
        }
        Err(format!("{name} moved {MAX_TRIES} times while it was being checked; try again").into())
    }

    /// Shows that no conflict is left, and that the files are those that the user was shown.
    fn check_files(&self, workspace: &Workspace, is_merging: bool) -> Result<(), MergeError> {
        if !is_merging && self.order.tree.is_none() {
            return Ok(());
        }
        let snapshot = Snapshot::take(workspace, self.env)?;
        let unresolved = snapshot.unresolved()?;
        if !unresolved.is_empty() {
            return Err(MergeError::Conflicts(unresolved));
        }
        let Some(shown) = self.order.tree.as_ref().filter(|shown| **shown != snapshot.tree) else {
            return Ok(());
        };
        // The first try may have got as far as bringing the target in.
        let was_merged = || snapshot.git.commit("HEAD^2").is_some() && !snapshot.has_uncommitted();
        let had_them = || snapshot.git.commit_and_tree("HEAD^").is_ok_and(|(_, it)| it == *shown);
        if self.is_resumed && was_merged() && had_them() {
            return Ok(());
        }
        Err(CHANGED.to_owned().into())
    }

    /// A landing moves HEAD, which must not be a branch of the user's that the agent has switched to.
    fn leave_other_branch(&self, git: &Git, head: &Head) -> Result<(), String> {
        let own = format!("refs/heads/{}", self.workspace.branch);
        if git.text(&["symbolic-ref", "--quiet", "HEAD"]).is_ok_and(|branch| branch != own) {
            git.run(&["update-ref", "--no-deref", "HEAD", &head.commit])?;
        }
        Ok(())
    }

    /// Commits what is uncommitted, which concludes a merge that is under way.
    fn commit_files(&self, git: &Git, start: &Head, is_merging: bool) -> Result<Head, String> {
        if submodules::has_any(&self.workspace.path) {
            submodules::check_recorded(git)?;
        }
        if let Some(nested) = stage_all(git)?.filter(|_| self.order.kind != MergeKind::Update) {
            return Err(format!(
                "{} is a repository of its own, which would not land; remove it, or have git ignore it",
                nested.display()
            ));
        }
        let tree = git.text(&["write-tree", "--missing-ok"])?;
        if tree == start.tree && !is_merging {
            return Ok(Head { commit: start.commit.clone(), tree });
        }
        let message = self.order.message.as_deref().unwrap_or(self.subject);
        let committed = match is_merging {
            true => git.run(&["commit", "--quiet", "--no-edit", "--cleanup=strip"]),
            false => git.feed(&["commit", "--quiet", "--file=-"], message.as_bytes()),
        };
        committed.map_err(|why| format!("cannot commit its files: {why}"))?;
        let head = Head::read(git)?;
        if head.tree != tree {
            return Err("a commit hook has changed its files; look at them, and ask again".into());
        }
        Ok(head)
    }

    /// Merges the target into the worktree. At a conflict, that merge stays under way there. Its
    /// message is roost's own, so the hooks that judge messages are left out.
    fn bring_in(&self, git: &Git, head: &Head, target: &Target) -> Result<Head, MergeError> {
        let message = format!("Merge branch '{}' into {}", target.name, self.workspace.branch);
        let merge = ["merge", "--quiet", "--ff", "--no-autostash", "--no-edit", "-m", &message];
        if let Err(why) = git.run_to_end(
            &[&merge[..], &["--no-verify", "--no-rerere-autoupdate", &target.commit]].concat(),
        ) {
            let unmerged = git.paths(&["diff", "--name-only", "-z", "--diff-filter=U"])?;
            if !unmerged.is_empty() {
                let names = unmerged.iter().map(|file| file.to_string_lossy().into());
                return Err(MergeError::Conflicts(names.collect()));
            }
            // The merge could not be committed. Everything was committed before it, so nothing is lost.
            if git.commit("MERGE_HEAD").as_ref() == Some(&target.commit) {
                git.run(&["merge", "--abort"])?;
            }
            return Err(format!("cannot merge {}: {why}", target.name).into());
        }
        let merged = Head::read(git)?;
        let is_plain_merge = || git.commit("HEAD^2").as_ref() == Some(&target.commit);
        if ![&head.commit, &target.commit].contains(&&merged.commit) && !is_plain_merge() {
            return Err("a merge hook has made a commit; look at its files, and ask again"
                .to_owned()
                .into());
        }
        if merged.commit != head.commit && submodules::has_any(&self.workspace.path) {
            submodules::update(git, self.workspace)?;
        }
        Ok(merged)
    }

    /// Runs the check, and shows that it was of `head`. Files that it adds do not land.
    fn run_check(&self, git: &Git, head: &Head) -> Result<(), MergeError> {
        let Some(check) = self.check else { return Ok(()) };
        check().map_err(MergeError::Check)?;
        let status = ["status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty"];
        if Head::read(git)?.commit != head.commit || !git.run(&status)?.is_empty() {
            let why = "its files changed while the check ran; look at them, and ask again";
            return Err(why.to_owned().into());
        }
        Ok(())
    }

    /// One commit on the target with all of the work.
    fn squash(&self, git: &Git, head: &Head, target: &Target) -> Result<String, String> {
        let message = match &self.order.message {
            Some(message) => message.clone(),
            None => squash_message(git, &target.commit, self.subject)?,
        };
        run_hook(git, "pre-commit", &[])?;
        commit_as_user(git, &head.tree, &[&target.commit], &message)
    }

    /// A commit with the job's own commits in it, whose line of first parents goes through the
    /// target. `own` is HEAD from before the target was brought in.
    fn join(&self, git: &Git, own: &Head, head: &Head, target: &Target) -> Result<String, String> {
        let range = format!("{}..{}", target.commit, head.commit);
        let line = git.text(&["rev-list", "--first-parent", "--parents", &range, "--"])?;
        if line.lines().last().and_then(|last| last.split(' ').nth(1)) == Some(&target.commit) {
            return Ok(head.commit.clone());
        }
        let message = format!("Merge branch '{}'\n\n{}", self.workspace.branch, self.subject);
        commit_as_user(git, &head.tree, &[&target.commit, &own.commit], &message)
    }
}

/// Git as the user would run it in the worktree, and git's own directory for that.
pub(super) fn as_user(
    workspace: &Workspace,
    env: &Env,
    umask: u32,
) -> Result<(Git, PathBuf), String> {
    let named = path_in(&workspace.path.join(".git"), "gitdir: ");
    let admin =
        workspace.admin_dir().filter(|admin| named.as_ref() == Some(admin)).ok_or_else(|| {
            format!("{} is gone, or is no longer that worktree", workspace.path.display())
        })?;
    let mut git = Git::new(&workspace.path, env).making(umask, HOOK_LIMIT);
    // A tool such as husky keeps the hooks in an ignored folder, which a worktree does not get.
    if let Ok(hooks) = git.text(&["config", "--path", "core.hooksPath"])
        && !workspace.path.join(&hooks).exists()
    {
        git =
            git.setting(&format!("core.hooksPath={}", workspace.repository.join(hooks).display()));
    }
    Ok((git.with("GIT_TERMINAL_PROMPT", "0").setting("maintenance.auto=false"), admin))
}

fn run_hook(git: &Git, hook: &str, args: &[&str]) -> Result<(), String> {
    let run = git.run(&[&["hook", "run", "--ignore-missing", hook, "--"], args].concat());
    run.map(drop).map_err(|why| format!("the {hook} hook refused: {why}"))
}

/// Makes a commit that no branch has yet, with the user's hook for messages and their signature.
fn commit_as_user(git: &Git, tree: &str, parents: &[&str], text: &str) -> Result<String, String> {
    let message = ScratchFile::holding(format!("{}\n", text.trim()).as_bytes())?;
    let path = message.path();
    run_hook(git, "commit-msg", &[&path])?;
    let signs = git.text(&["config", "--bool", "commit.gpgSign"]).is_ok_and(|on| on == "true");
    let mut args = vec!["commit-tree", tree, "-F", &path];
    args.extend(parents.iter().flat_map(|parent| ["-p", parent]).chain(signs.then_some("-S")));
    git.text(&args).map_err(|why| format!("cannot commit: {why}"))
}
