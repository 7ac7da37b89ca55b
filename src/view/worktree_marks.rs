//! What a row says of its job's worktree.

use ratatui::text::Span;

use super::draw::SEPARATOR;
use super::theme::{DIM, Theme};
use crate::job::{
    PullRequest, PullRequestState, ReviewDecision, Row, RowState, StepState, Worktree,
    WorktreeStatus, text,
};

/// Room for any state of a pull request, and for the start of an error from `gh`.
const MAX_PULL_REQUEST: usize = 26;

/// Whether it has finished, and left a change that has not landed.
pub(super) fn awaits_review(row: &Row) -> bool {
    matches!(row.state, RowState::Done | RowState::Idle | RowState::Stopped)
        && row.worktree.as_ref().is_some_and(|tree| tree.status.has_change())
}

/// Whether nothing is left to do with it but remove it.
pub(super) fn has_landed(row: &Row) -> bool {
    row.settled
        && row.state != RowState::NeedsInput
        && row.worktree.as_ref().is_some_and(|tree| tree.status == WorktreeStatus::Landed)
}

/// Why its last landing or update failed, which is then more use than its last answer.
pub(super) fn merge_failure(row: &Row) -> Option<&str> {
    let tree = row.worktree.as_ref().filter(|_| awaits_review(row))?;
    tree.note.as_deref().filter(|_| tree.landing.or(tree.update) == Some(StepState::Failed))
}

/// The words for how it stands, the most important first.
fn states(
    tree: &Worktree,
    request: Option<&PullRequest>,
) -> impl Iterator<Item = (String, RowState)> {
    let is_landed = tree.status == WorktreeStatus::Landed;
    let check = tree.check.filter(|_| !is_landed).map(|state| match state {
        StepState::Running => ("checking…", RowState::Working),
        StepState::Passed => ("check ✓", RowState::Done),
        StepState::Failed => ("check ✗", RowState::Failed),
    });
    let states = [
        (tree.landing == Some(StepState::Running), ("landing…", RowState::Working)),
        (tree.update == Some(StepState::Running), ("updating…", RowState::Working)),
        (is_landed, ("landed", RowState::Done)),
        (tree.status == WorktreeStatus::Conflicts, ("conflicts", RowState::NeedsInput)),
    ];
    let owned = |(words, state): (&str, _)| (words.to_owned(), state);
    let states = states.into_iter().filter_map(|(holds, state)| holds.then_some(state));
    states.map(owned).chain(request.map(state_of_request)).chain(check.map(owned))
}

fn state_of_request(request: &PullRequest) -> (String, RowState) {
    let state = match (request.state, request.checks, request.review) {
        (PullRequestState::Merged, ..) => RowState::Done,
        (PullRequestState::Closed, ..) => RowState::Stopped,
        _ if request.problem.is_some() => RowState::NeedsInput,
        (_, Some(StepState::Failed), _) => RowState::Failed,
        (.., Some(ReviewDecision::ChangesRequested)) => RowState::NeedsInput,
        _ => RowState::Working,
    };
    (text::fit(&request.summary(1), MAX_PULL_REQUEST), state)
}

/// Its size and how it stands, as far as they fit in `room` columns. The size gives way first.
pub(super) fn marks(
    tree: &Worktree,
    request: Option<&PullRequest>,
    room: usize,
    theme: Theme,
) -> Vec<Span<'static>> {
    let size = vec![
        Span::styled(format!("+{}", tree.added), theme.state(RowState::Done)),
        Span::styled(format!(" -{}", tree.removed), theme.state(RowState::Failed)),
    ];
    let mut size = Some(size).filter(|_| tree.status != WorktreeStatus::Landed);
    let mut states: Vec<_> = states(tree, request)
        .map(|(word, state)| vec![Span::styled(word, theme.state(state))])
        .collect();
    while size.is_some() || !states.is_empty() {
        let parts: Vec<_> = size.iter().chain(&states).cloned().collect();
        let mut spans = parts.join(&Span::styled(SEPARATOR, DIM));
        spans.insert(0, Span::raw(" "));
        if spans.iter().map(Span::width).sum::<usize>() <= room {
            return spans;
        }
        if size.take().is_none() {
            states.pop();
        }
    }
    Vec::new()
}
