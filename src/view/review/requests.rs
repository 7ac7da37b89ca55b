//! What a review needs done, and what comes of it. This is its only I/O.

use std::ops::Range;
use std::sync::Arc;

use color_eyre::eyre::Result;

use super::colours;
use super::patch::Patch;
use crate::client::{Client, unexpected};
use crate::job::{Comment, JobId};
use crate::protocol::client::{Request, Response, Scope};
use crate::protocol::failure;
use crate::view::background::{Background, Lane};
use crate::view::event::ViewEvent;
use crate::view::paragraph::StyledText;

pub(in crate::view) enum ReviewEffect {
    Load(Scope),
    /// Takes how often the comments had been changed here when they were asked for.
    LoadComments(u32),
    LoadPullRequestComments,
    Colour(Arc<Patch>, Vec<Range<usize>>),
    /// A quiet one came with the sending of comments, whose notice stays.
    MarkReviewed {
        scope: Scope,
        digest: String,
        is_quiet: bool,
    },
}

pub(in crate::view) enum ReviewEvent {
    Loaded(Scope, Result<Arc<Patch>, String>),
    Comments(u32, Result<Vec<Comment>, String>),
    PullRequestComments(Result<Vec<Comment>, String>),
    Coloured(Arc<Patch>, Vec<(usize, StyledText)>),
    Marked { result: Result<(), String>, is_quiet: bool },
}

impl ReviewEvent {
    pub(in crate::view) fn coloured(patch: Arc<Patch>, parts: Vec<Range<usize>>) -> Self {
        let lines = parts.into_iter().flat_map(|part| colours::colour(&patch, part)).collect();
        Self::Coloured(patch, lines)
    }
}

fn changes(client: &mut Client, job: JobId, scope: Scope) -> Result<Arc<Patch>> {
    client.never_start_supervisor();
    match client.request(&Request::Changes(job, scope))? {
        Response::Changes(changes) => Ok(Patch::read(*changes).into()),
        _ => Err(unexpected()),
    }
}

fn comments(client: &mut Client, request: &Request) -> Result<Vec<Comment>> {
    client.never_start_supervisor();
    match client.request(request)? {
        Response::Comments(comments) => Ok(comments),
        _ => Err(unexpected()),
    }
}

impl ReviewEffect {
    pub(in crate::view) fn start(self, job: JobId, background: &mut Background) {
        let event = move |event| ViewEvent::Review(job, event);
        match self {
            Self::Load(scope) => background.spawn(move |client| {
                event(ReviewEvent::Loaded(scope, changes(client, job, scope).map_err(failure)))
            }),
            // In the job's lane, it sees every comment that was saved or sent before it.
            Self::LoadComments(revision) => background.in_order(Lane::Job(job), move |client| {
                let comments = comments(client, &Request::Comments(job)).map_err(failure);
                event(ReviewEvent::Comments(revision, comments))
            }),
            Self::LoadPullRequestComments => background.spawn(move |client| {
                let comments = comments(client, &Request::PullRequestComments(job));
                event(ReviewEvent::PullRequestComments(comments.map_err(failure)))
            }),
            Self::Colour(patch, parts) => {
                background.spawn(move |_| event(ReviewEvent::coloured(patch, parts)))
            }
            Self::MarkReviewed { scope, digest, is_quiet } => {
                background.in_order(Lane::Git(job), move |client| {
                    let result = client.request(&Request::MarkReviewed { job, scope, digest });
                    event(ReviewEvent::Marked {
                        result: result.map(drop).map_err(failure),
                        is_quiet,
                    })
                });
            }
        }
    }
}
