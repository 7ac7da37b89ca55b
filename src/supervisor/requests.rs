//! Routes the requests of clients, and answers those that only ask.

use std::time::Instant;

use super::connection::Peer;
use super::freshness::{JOB_PATIENCE, LIST_PATIENCE};
use super::workspaces::PendingDispatch;
use super::{STOP_PATIENCE, Supervisor, home, output};
use crate::agents;
use crate::job::{CommentState, Env, Job, JobId, Row};
use crate::lifecycle::{JobAction, Until};
use crate::protocol::client::{Hit, LandingPreview, Peek, Request, Response, Stretch};
use crate::protocol::failure;
use crate::store::{Filter, Matches, Searcher};
use crate::worktree;

/// The first batch of a list fills any screen, so a view can draw before the rest has come.
const BATCH: usize = 256;

/// How many matches of an ambiguous name are listed.
const MAX_LISTED: usize = 8;

pub(super) const STOPPING: &str = "the supervisor is stopping; try again in a moment";

/// Answers from another thread.
pub(super) fn answer_slowly(
    peer: &Peer,
    work: impl FnOnce() -> Result<Response, String> + Send + 'static,
) {
    let peer = peer.clone();
    tokio::task::spawn_blocking(move || peer.send(work().unwrap_or_else(Response::Refused)));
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
        if !matches!(request, Request::Status | Request::Shutdown { .. }) {
            self.check_home()?;
        }
        if matches!(
            request,
            Request::Act { action: JobAction::Remove, .. }
                | Request::Discard(..)
                | Request::RemoveWorktree { .. }
        ) {
            home::free_reserve_if_needed(&self.paths);
        }
        match request {
            Request::Dispatch(..)
            | Request::Act { .. }
            | Request::Discard(..)
            | Request::RemoveWorktree { .. }
                if self.stopping.is_some() =>
            {
                return Err(STOPPING.into());
            }
            Request::Dispatch(key, job) => {
                match self.database.store.outcome_of(key).map_err(failure)? {
                    Some(id) => self.answer_with_row(id, peer),
                    None if job.wants_worktree => self.dispatch_in_worktree(PendingDispatch {
                        key,
                        job: *job,
                        peer: peer.clone(),
                    }),
                    None => {
                        let id = self.dispatch(key, *job, None)?;
                        self.park(id, peer, Until::Known, String::new());
                    }
                }
            }
            Request::Act { key, job, action, env } => {
                if action == JobAction::Remove
                    && let Ok(id) = self.resolve(&job)
                {
                    self.plan_removal(id, false)?;
                }
                self.act(key, &job, action, env, peer)?;
            }
            Request::Discard(key, job) => {
                self.plan_removal(job, true)?;
                self.act(key, &job.to_string(), JobAction::Remove, Env::new(), peer)?;
            }
            Request::Find(job) => self.answer_with_row(self.resolve(&job)?, peer),
            Request::History { job, from, until } => {
                let folder = self.paths.job(job);
                let unreadable = |error| format!("cannot read its output: {error}");
                answer_slowly(peer, move || {
                    output::history(&folder, from, until).map(Response::History).map_err(unreadable)
                });
            }
            Request::Diff(job) => self.answer_diff(job, peer)?,
            Request::Changes(job, scope) => self.answer_changes(job, scope, peer)?,
            Request::MarkReviewed { job, scope, digest } => {
                self.mark_reviewed(job, scope, digest, peer)?
            }
            Request::PullRequestComments(job) => self.answer_pull_request_comments(job, peer)?,
            Request::PullRequest { key, job, action, env } => {
                self.act_on_pull_request(key, job, action, env, peer.clone())?
            }
            Request::Comments(job) => {
                peer.send(Response::Comments(self.database.store.comments(job).map_err(failure)?))
            }
            Request::Inspect(job) => {
                let peer = peer.clone();
                self.after_looks(vec![job], JOB_PATIENCE, move |this| {
                    this.answer_with_row(job, &peer)
                });
            }
            Request::CommandOutput { job, from, whole_lines } => {
                let log = self.output_log(job);
                answer_slowly(peer, move || Ok(output::of_command(&log, from, whole_lines)));
            }
            Request::PreviewLanding(job) => {
                let workspace = self.workspace_of(job).ok_or("it has no worktree")?;
                let (subject, env) = (self.commit_subject(job), self.shell.clone());
                let comments = self.database.store.comments(job).map_err(failure)?;
                let has_unsent_comments = comments.iter().any(|it| it.state != CommentState::Sent);
                answer_slowly(peer, move || {
                    let preview = worktree::preview(&workspace, &subject, &env)?;
                    Ok(Response::LandingPreview(LandingPreview { has_unsent_comments, ..preview }))
                });
            }
            Request::Trust { checkout, digest } => {
                self.trust(&checkout, &digest)?;
                // A `wait` that comes next must not find the question still open.
                self.drive_tasks();
                peer.send(Response::Remark(String::new()));
            }
            Request::Worktrees => peer.send(Response::Worktrees(self.workspaces.views())),
            Request::RemoveWorktree { path, discard } => {
                self.remove_kept_workspace(&path, discard, peer.clone())?
            }
            // The connection itself deals with these.
            Request::Speaks(_) | Request::Screen { .. } => {}
            Request::Show(job) => {
                let id = self.resolve(&job)?;
                self.ask_about(id);
                self.pull_requests.note_look();
                self.show(id, peer)?
            }
            Request::Peek(job, stretch) => {
                let id = self.resolve(&job.to_string())?;
                self.ask_about(id);
                self.peek(id, stretch, peer)
            }
            Request::List(filter) => {
                self.pull_requests.note_look();
                let peer = peer.clone();
                self.after_looks(self.moved_jobs(), LIST_PATIENCE, move |this| {
                    let sent = this.find(&filter, 0, &peer, |peer, found| {
                        send_rows(peer, found.into_iter().map(|(row, _)| row).collect());
                    });
                    sent.unwrap_or_else(|why| peer.send(Response::Refused(why)));
                });
            }
            Request::Search { filter, excerpts } => {
                self.find(&filter, excerpts, peer, |peer, found| {
                    let hits = found.into_iter().map(|(row, excerpt)| Hit { id: row.id, excerpt });
                    peer.send(Response::Hits(hits.collect()));
                })?
            }
            Request::Events { after, job } => {
                peer.send(Response::Events(
                    self.database.store.events(after, job).map_err(failure)?,
                ));
            }
            Request::Subscribe { jobs, view } => {
                if view {
                    self.ask_about_all();
                    peer.send(Response::Prompts(self.database.store.prompts().map_err(failure)?));
                }
                let rows = match &jobs {
                    Some(jobs) => jobs
                        .iter()
                        .filter_map(|id| Some(self.slots.get(id)?.lifecycle.row()))
                        .collect(),
                    None => self.rows(&Filter::default()),
                };
                send_rows(peer, rows);
                self.subscribers.add(peer.clone(), jobs, view);
                self.plan_poll();
                self.look_at_moved_if_watched();
            }
            Request::Status => peer.send(Response::Status {
                jobs: self.slots.len(),
                workers: self.hosts.len(),
                reap_idle_seconds: self.idle_limit().map(|limit| limit.as_secs_f64()),
            }),
            Request::Shutdown { keep_workers } => {
                self.shut_down(keep_workers);
                // This has it told when the supervisor leaves.
                self.subscribers.add(peer.clone(), Some(Vec::new()), false);
            }
        }
        Ok(())
    }

    fn show(&self, id: JobId, peer: &Peer) -> Result<(), String> {
        let lifecycle = &self.slots[&id].lifecycle;
        let job = lifecycle.job().clone();
        let mut detail =
            Box::new(self.database.store.detail(&job, lifecycle.row()).map_err(failure)?);
        match detail.row.dialog.clone() {
            None => peer.send(Response::Detail(detail)),
            Some(dialog) => answer_slowly(peer, move || {
                detail.subject = agents::subject_of(&job, &dialog);
                Ok(Response::Detail(detail))
            }),
        }
        Ok(())
    }

    fn peek(&self, id: JobId, stretch: Stretch, peer: &Peer) {
        let lifecycle = &self.slots[&id].lifecycle;
        let (job, row, database) =
            (lifecycle.job().clone(), lifecycle.row(), self.paths.database());
        answer_slowly(peer, move || {
            let subject = row.dialog.as_ref().and_then(|dialog| agents::subject_of(&job, dialog));
            let peek = Searcher::open(&database).and_then(|store| store.peek(&job, row, &stretch));
            Ok(Response::Peek(Box::new(Peek { subject, ..peek.map_err(failure)? })))
        });
    }

    /// Nothing may be acknowledged into files that have lost their names.
    fn check_home(&mut self) -> Result<(), String> {
        if self.home.is_held(&self.paths) {
            // If this fails, so does each commit. Jobs can still be seen and stopped.
            let _ = self.database.keep_in_place();
            return Ok(());
        }
        if self.stopping.is_none() {
            self.shut_down(false);
        }
        let state = self.paths.state.display();
        Err(format!(
            "{state} was deleted, so the supervisor is stopping with its workers; try again"
        ))
    }

    /// Takes an id, or else a name or a followed chat's own id, or else a unique prefix of an id.
    pub(super) fn resolve(&self, wanted: &str) -> Result<JobId, String> {
        let whole = wanted.parse().ok().filter(|id: &JobId| id.to_string() == wanted);
        if let Some(id) = whole.filter(|id| self.slots.contains_key(id)) {
            return Ok(id);
        }
        let all = || self.slots.values().map(|slot| slot.lifecycle.job());
        let is_named = |job: &&Job| job.name == wanted || job.spec.chat.as_deref() == Some(wanted);
        let mut jobs: Vec<_> = all().filter(is_named).collect();
        if jobs.is_empty() {
            jobs.extend(all().filter(|job| job.id.has_prefix(wanted)));
        }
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
        let rows = self.slots.values().map(|slot| slot.lifecycle.row());
        let mut rows: Vec<_> = rows.filter(|row| filter.admits(row)).collect();
        rows.sort_by_cached_key(Row::urgency);
        rows
    }

    fn find(
        &self,
        filter: &str,
        excerpts: usize,
        peer: &Peer,
        send: fn(&Peer, Matches),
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

    fn shut_down(&mut self, keep_workers: bool) {
        let active = self.slots.values().map(|slot| &slot.lifecycle).filter(|lifecycle| {
            let (job, has_task) = (lifecycle.job(), lifecycle.worktree_task().is_some());
            !keep_workers
                && (job.state.has_worker() || !job.outbox.replies().is_empty() || has_task)
        });
        for id in active.map(|lifecycle| lifecycle.job().id).collect::<Vec<_>>() {
            self.step(id, |lifecycle, now| {
                // Only a job that is being removed refuses this, and it is ending already.
                let _ = lifecycle.ask(JobAction::Shutdown, now);
            });
        }
        if !keep_workers {
            self.interrupt_creations();
        }
        self.stopping =
            Some(Instant::now() + if keep_workers { Default::default() } else { STOP_PATIENCE });
    }
}
