//! What the user can do in the view, whichever key does it.

use std::sync::Arc;

use crate::job::{JobId, ReplyId, Row};
use crate::lifecycle::JobAction;
use crate::protocol::client::PullRequestAction;
use crate::view::drafts::Timing;
use crate::view::event::{AnswerPurpose, Visit};
use crate::view::mentions::Mention;
use crate::view::review::ReviewKey;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::view) enum Direction {
    Backward,
    Forward,
}

impl Direction {
    pub(in crate::view) fn sign(self) -> isize {
        match self {
            Self::Backward => -1,
            Self::Forward => 1,
        }
    }
}

/// Something that the user can do in the view. `App::perform` does it.
#[derive(Clone, Debug)]
pub(in crate::view) enum Action {
    Dispatch,
    SendReply(Arc<Row>, Timing),
    Open(Arc<Row>),
    Peek(Arc<Row>),
    ClosePeek,
    /// Gives up on an option that has asked for words.
    CancelPick(JobId),
    OpenNextNeedingInput,
    Fork(JobId),
    OpenResumePicker,
    TurnTab(Arc<Row>, Direction),
    GoToNextNeedingInput,
    /// Stops the jobs, and removes them if it comes twice in a row.
    StopOrRemove(Vec<Arc<Row>>),
    UndoRemoval,
    ToggleMark(JobId),
    ClearMarks,
    /// Archives the marked jobs, or with false unarchives them.
    ArchiveMarked(bool),
    ReplyToMarked,
    OpenPalette,
    Rename(Arc<Row>),
    UseAnswer(JobId, AnswerPurpose),
    OpenReview(Arc<Row>),
    /// Goes to the review that is open.
    Review(ReviewKey),
    Visit(Arc<Row>, Visit),
    OpenCommandForm(Arc<Row>),
    /// Shows what would land of each in turn, and lands those that the user confirms.
    Land(Vec<Arc<Row>>),
    RemoveLanded,
    PullRequest(Arc<Row>, PullRequestAction),
    CopyAddress(String),
    GoTo(Arc<Row>),
    /// Keeps the job, and discards the others if it comes twice in a row.
    Pick(Arc<Row>, Vec<Arc<Row>>),
    Withdraw {
        job: JobId,
        reply: ReplyId,
        text: String,
    },
    /// Asks the supervisor to act on a job, and shows the notice once it has.
    Request {
        job: JobId,
        action: JobAction,
        notice: String,
    },
    /// Moves a line in the text box, or else in the list.
    Move(Direction),
    Page(Direction),
    Fold,
    Unfold,
    ToggleGrouping,
    ToggleProjectOnly,
    OpenSearch,
    OpenOptions,
    OpenChatPicker,
    OpenHelp,
    Complete(Mention),
    MoveInCompletions(Direction),
    InsertNewline,
    RunEditor,
    Recall(Direction),
    ClearTask,
    ClearSearch,
    Quit,
    /// Goes to the form that is open.
    Form(FormAction),
}

/// What every form understands: search, rename, options, the pickers and help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::view) enum FormAction {
    /// Moves this many lines down, or up if it is negative.
    Move(isize),
    /// Steps through the values of a field.
    Choose(Direction),
    Confirm,
    Cancel,
}

/// What becomes of a form after a [`FormAction`].
pub(in crate::view) enum FormOutcome {
    StayOpen,
    Close,
    /// It stays open, and this error is shown.
    Invalid(String),
}
