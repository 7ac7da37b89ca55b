//! The ways in which a request to the supervisor fails.

use color_eyre::eyre::Report;

use crate::job::JobId;

/// Failures that a caller may want to tell from the rest.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ClientError {
    #[error("timed out")]
    TimedOut,
    #[error("job {0} has been removed")]
    Removed(JobId),
    #[error(
        "the supervisor does not respond; `roost daemon stop --keep-workers` ends it, and the next command starts another"
    )]
    Frozen,
    #[error(
        "the supervisor stopped responding, and may yet do what was asked; `roost daemon stop --keep-workers` ends it"
    )]
    FrozenMidway,
    #[error(
        "the supervisor gave an answer that this roost does not know; run `roost daemon stop --keep-workers`"
    )]
    UnexpectedResponse,
}

/// The error for a response of a kind that does not answer the request.
pub(crate) fn unexpected() -> Report {
    ClientError::UnexpectedResponse.into()
}
