//! One pass in each direction with a server.

use crate::error::{Error, ErrorKind, Result};
use crate::sync::couch::Couch;
use crate::sync::session::Session;

/// The pull goes first, so that edits are merged here before the server sees them.
pub async fn pull_first(session: &Session<'_>, couch: &Couch) -> Result<()> {
    let outcome = if session.options.pulls { session.pull(couch, None).await } else { Ok(()) };
    // A broken filter or document on the server must not keep this device's work from reaching it.
    let is_server_fault = |error: &Error| {
        matches!(error.kind(), ErrorKind::ServerError | ErrorKind::BadRequest | ErrorKind::NotFound)
    };
    // Nor must a full quota, since uploading is how room is made.
    let must_push = |error: &Error| {
        error.kind() == ErrorKind::QuotaExceeded || is_server_fault(error) && session.pace.is_failing()
    };
    if outcome.as_ref().is_err_and(must_push) && session.options.pushes {
        session.push(couch, &|| ()).await?;
    }
    outcome
}

pub async fn sync_once(session: &Session<'_>, couch: &Couch) -> Result<()> {
    let options = session.options;
    pull_first(session, couch).await?;
    if options.pushes {
        session.push(couch, &|| ()).await?;
    }
    // What was just pushed may have stopped matching, which only the server can say.
    if options.pulls && options.pushes && options.matcher.is_some() {
        session.pull(couch, None).await?;
    }
    if options.pulls {
        session.release_unmatched().await?;
    }
    match session.checkpoint(couch).await {
        Err(error) if error.kind() == ErrorKind::ServerReset => Err(error),
        // Everything is confirmed by now, and the last revisions moved stand in for the checkpoint.
        _ => Ok(()),
    }
}
