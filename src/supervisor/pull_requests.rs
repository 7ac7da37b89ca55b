//! Jobs' pull requests. `gh` and git run off the main task, and what they find is a step of the job.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use tokio::task::spawn_blocking;

use super::connection::Peer;
use super::requests::answer_slowly;
use super::{Input, Supervisor};
use crate::github::{self, Gh, GhError, Lookup, Opening, PollEnd, Schedule, Statuses};
use crate::job::{Env, Job, JobId, PullRequest};
use crate::lifecycle::{JobAction, Now, Observation, PullRequestNews, ReviewAction, Until};
use crate::protocol::client::{PullRequestAction, RequestKey, Response};
use crate::protocol::failure;
use crate::worktree::{self, Workspace};

/// At this pace a repository takes 120 of the 5,000 points that GitHub allows in an hour.
pub(super) const POLL_INTERVAL: Duration = Duration::from_secs(30);

/// What is done on the main task once slow work has ended.
pub(super) type AfterGitHub = Box<dyn FnOnce(&mut Supervisor) + Send>;

pub(super) struct PullRequests {
    schedule: Schedule,
    /// The jobs that are being committed and pushed.
    opening: HashSet<JobId>,
}

impl PullRequests {
    pub(super) fn new(interval: Duration) -> Self {
        Self { schedule: Schedule::new(interval), opening: HashSet::new() }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.schedule.deadline()
    }

    /// Call it when a command shows rows to someone.
    pub(super) fn note_look(&mut self) {
        self.schedule.note_look();
    }
}

fn open_request(job: &Job) -> Option<&PullRequest> {
    job.pr.as_ref().filter(|request| request.is_open())
}

/// A job in a poll, with the address of its open pull request if that is known.
struct Polled {
    job: JobId,
    workspace: Workspace,
    url: Option<String>,
}

/// Returns the jobs that were asked about. With no such job, `gh` is not run.
fn poll(jobs: &[Polled], gh: &Gh, env: &Env) -> (Vec<JobId>, Option<Result<Statuses, GhError>>) {
    let unknown: Vec<_> =
        jobs.iter().filter(|it| it.url.is_none()).map(|it| &it.workspace).collect();
    let mut branches = worktree::pushed_branches(&unknown, env).into_iter();
    let lookups = jobs.iter().filter_map(|it| {
        let lookup =
            it.url.clone().map(Lookup::Url).or_else(|| branches.next()?.map(Lookup::Branch));
        Some((it.job, lookup?))
    });
    let (asked, lookups): (Vec<_>, Vec<_>) = lookups.unzip();
    (asked, (!lookups.is_empty()).then(|| github::statuses(gh, &lookups)))
}

impl Supervisor {
    fn job_of(&self, job: JobId) -> Option<&Job> {
        self.slots.get(&job).map(|slot| slot.lifecycle.job())
    }

    fn gh_for(&self, job: JobId) -> Option<Gh> {
        Some(Gh::new(&self.job_of(job)?.worktree.as_ref()?.project, &self.shell))
    }

    fn after<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        let inbox = self.inbox.clone();
        spawn_blocking(move || {
            let result = work();
            let _ = inbox.send(Input::GitHub(Box::new(move |this| then(this, result))));
        });
    }

    /// Has the next poll ask about the job. Its agent or its user may have opened a pull request.
    pub(super) fn ask_about(&mut self, job: JobId) {
        let may_have_one = |job: &Job| {
            open_request(job).is_some()
                || job.worktree.as_ref().is_some_and(|it| it.status.has_change())
        };
        if let Some(workspace) =
            self.job_of(job).filter(|job| may_have_one(job)).and_then(|_| self.workspace_of(job))
        {
            self.pull_requests.schedule.add(job, &workspace.git_dir);
        }
    }

    pub(super) fn ask_about_all(&mut self) {
        let jobs: Vec<_> = self.workspaces.in_use().map(|(job, _)| job).collect();
        jobs.into_iter().for_each(|job| self.ask_about(job));
    }

    /// Starts the polls that are due.
    pub(super) fn drive_polls(&mut self) {
        let has_view = self.subscribers.has_view();
        for (repository, jobs) in self.pull_requests.schedule.take_due(Instant::now(), has_view) {
            let polled = jobs.iter().filter_map(|&job| {
                let url = open_request(self.job_of(job)?).map(|request| request.url.clone());
                Some(Polled { job, workspace: self.workspace_of(job)?, url })
            });
            let (polled, env): (Vec<_>, _) = (polled.collect(), self.shell.clone());
            let gh = polled.first().and_then(|first| self.gh_for(first.job));
            self.after(
                move || gh.map(|gh| poll(&polled, &gh, &env)).unwrap_or_default(),
                move |this, (asked, answer)| this.finish_poll(&repository, jobs, asked, answer),
            );
        }
    }

    fn finish_poll(
        &mut self,
        repository: &Path,
        jobs: BTreeSet<JobId>,
        asked: Vec<JobId>,
        answer: Option<Result<Statuses, GhError>>,
    ) {
        let (end, found) = match answer {
            None => (PollEnd::NoQuery, Vec::new()),
            Some(Ok(statuses)) => (PollEnd::Answered(statuses.quota), statuses.found),
            Some(Err(error)) => (PollEnd::Failed(error.clone()), vec![Err(error); asked.len()]),
        };
        let is_paused = self.pull_requests.schedule.finish(repository, &end, Now::get());
        let paused = is_paused.then(|| "gh is low on quota".to_owned());
        for (job, found) in asked.into_iter().zip(found) {
            let news = match found {
                Ok(None) => continue,
                Ok(Some(request)) => {
                    PullRequestNews::Seen(PullRequest { problem: paused.clone(), ..request })
                }
                Err(error) => PullRequestNews::Problem(error.to_string()),
            };
            self.observe(job, Observation::PullRequest(news.into()));
        }
        for job in jobs {
            if self.job_of(job).and_then(open_request).is_some() {
                self.ask_about(job);
            }
        }
    }

    pub(super) fn act_on_pull_request(
        &mut self,
        key: RequestKey,
        job: JobId,
        action: PullRequestAction,
        env: Env,
        peer: Peer,
    ) -> Result<(), String> {
        if self.database.store.outcome_of(key).map_err(failure)?.is_some() {
            self.answer_with_row(job, &peer);
            return Ok(());
        }
        self.note_shell(env.clone());
        match action {
            PullRequestAction::Open { draft } => self.open_pull_request(job, draft, env, peer),
            PullRequestAction::SendLog => self.send_log(key, job, peer),
        }
    }

    fn open_pull_request(
        &mut self,
        job: JobId,
        is_draft: bool,
        env: Env,
        peer: Peer,
    ) -> Result<(), String> {
        let lifecycle = &self.slots.get(&job).ok_or("that job has been removed")?.lifecycle;
        let project = &lifecycle.resting_worktree()?.project;
        let opening = Opening {
            gh: Gh::new(project, &env),
            workspace: self.workspace_of(job).ok_or("its worktree has been removed")?,
            subject: self.commit_subject(job),
            is_draft,
            known: open_request(lifecycle.job()).map(|request| request.url.clone()),
            env,
            umask: lifecycle.job().spec.umask,
        };
        if !self.pull_requests.opening.insert(job) {
            return Err("it is being pushed already".into());
        }
        self.after(
            move || opening.run(),
            move |this, opened| {
                this.pull_requests.opening.remove(&job);
                this.tasks.look_at(job);
                match opened {
                    Ok((request, remark)) => {
                        this.observe(
                            job,
                            Observation::PullRequest(PullRequestNews::Seen(request).into()),
                        );
                        this.ask_about(job);
                        this.park(job, &peer, Until::Now, remark);
                    }
                    Err(why) => peer.send(Response::Refused(why)),
                }
            },
        );
        Ok(())
    }

    fn request_of(&self, job: JobId) -> Result<(Gh, PullRequest), String> {
        let request = self.job_of(job).and_then(|job| job.pr.clone());
        self.gh_for(job).zip(request).ok_or("it has no pull request; `roost pr` opens one".into())
    }

    fn send_log(&mut self, key: RequestKey, job: JobId, peer: Peer) -> Result<(), String> {
        let (gh, request) = self.request_of(job)?;
        self.after(
            move || github::failure_log(&gh, &request),
            move |this, log| {
                let sent = log.and_then(|(commit, text)| {
                    let action =
                        JobAction::Review(ReviewAction::SendLog { commit, text: text.into() });
                    this.act(key, &job.to_string(), action, Env::new(), &peer)
                });
                sent.unwrap_or_else(|why| peer.send(Response::Refused(why)));
            },
        );
        Ok(())
    }

    pub(super) fn answer_pull_request_comments(
        &self,
        job: JobId,
        peer: &Peer,
    ) -> Result<(), String> {
        let (gh, request) = self.request_of(job)?;
        answer_slowly(peer, move || Ok(Response::Comments(github::comments(&gh, &request.url)?)));
        Ok(())
    }
}
