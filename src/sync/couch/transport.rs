//! What sync needs from a CouchDB client. The package has the client, since its patterns use it without the engine.
//!
//! Credentials live behind it and never enter the core. It also says what a failure means, and when to try again.

use std::any::Any;
use std::future::ready;
use std::rc::Rc;

use bytes::Bytes;

use crate::error::{Error, ErrorKind, Result};
use crate::host::LocalFuture;
use crate::items::Refusal;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Get,
    Post,
    Put,
}

pub struct Request {
    pub method: Method,
    /// Relative to the database, already escaped.
    pub path: String,
    /// JSON.
    pub body: Option<String>,
    /// How often the server is asked for a sign of life, in milliseconds.
    pub heartbeat: Option<u32>,
    /// A longer reply fails as `TooLarge`.
    pub max_reply_bytes: usize,
}

/// A reply with a status of success.
pub struct Response {
    pub status: u16,
    pub body: Bytes,
}

pub enum Meaning {
    /// A judgement of a document that was sent.
    Verdict(Refusal),
    /// The document that was asked for does not exist.
    Absent,
    /// A fresh login may help.
    Login,
    /// Anything else. It says nothing about a document.
    Fault,
}

/// A failed request, or a failed row of one.
pub struct Failure {
    pub error: Error,
    pub meaning: Meaning,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, meaning: Meaning::Fault }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

pub type Reply = std::result::Result<Response, Failure>;

/// What the failed rows of a bulk write mean.
#[derive(Default)]
pub struct Judgement {
    pub failures: Vec<Failure>,
    /// As [`Transport::identity`], if any of them depends on the login.
    pub identity: Option<String>,
}

pub struct DownloadedPiece {
    /// All but the last have [`PIECE_BYTES`](crate::documents::PIECE_BYTES).
    pub bytes: Bytes,
    /// False if the server has ignored the offset, and sends the whole file.
    pub is_partial: bool,
}

pub trait Download {
    fn next(&self) -> LocalFuture<'_, Result<Option<DownloadedPiece>>>;
}

/// One server, with one login.
pub trait Transport {
    /// The database's URL, without credentials.
    fn address(&self) -> &str;

    /// Whether it is a server, and not a database on this device that answers as one.
    fn is_server(&self) -> bool {
        true
    }

    /// Dropping the future cancels the request.
    fn send(&self, request: Request) -> LocalFuture<'_, Reply>;

    /// As `send`, with a body that is the texts of `parts`. One is read at a time, and kept outside the engine's memory.
    fn send_in_parts<'a>(
        &'a self,
        mut request: Request,
        parts: Vec<LocalFuture<'a, Result<String>>>,
    ) -> LocalFuture<'a, Reply> {
        Box::pin(async move {
            for part in parts {
                request.body.get_or_insert_default().push_str(&part.await?);
            }
            self.send(request).await
        })
    }

    /// Starts to read a large file from an offset. Dropping the download cancels it.
    fn download(&self, _: Request, _offset: u64) -> Result<Box<dyn Download>> {
        Err(ErrorKind::TooLarge.because("This connection cannot download large files."))
    }

    /// `rows` is a JSON array.
    fn judge(&self, rows: String) -> LocalFuture<'_, Result<Judgement>>;

    /// Who the server takes this connection for. It differs whenever a validator might judge differently, and holds
    /// no credential.
    fn identity(&self) -> LocalFuture<'_, Result<String>>;

    /// Has later requests go with the app's login as it is now.
    fn refresh_login(&self) -> LocalFuture<'_, ()> {
        Box::pin(ready(()))
    }

    /// Says that this server has answered before, so that silence is not put down to its configuration.
    fn expect_answers(&self) {}

    /// Leave to hold a request open, which lasts until it is dropped. `None` while connections are scarce.
    fn reserve_wait(&self) -> LocalFuture<'_, Option<Box<dyn Any>>> {
        Box::pin(ready(Some(Box::new(()) as Box<dyn Any>)))
    }
}

pub trait Remote {
    /// Called before each attempt, so that the app can name another server. With `renews_login`, the last
    /// attempt failed in a way that a fresh login may mend.
    fn connect(&self, renews_login: bool) -> LocalFuture<'_, Result<Rc<dyn Transport>>>;
}

/// How the attempts of a sync have gone so far.
#[derive(Clone, Copy)]
pub struct History {
    pub is_live: bool,
    /// How many attempts failed before this one.
    pub failures: u32,
    /// Whether this attempt had a fresh login, because the one before may have needed it.
    pub has_renewed_login: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// At once, and nobody need hear of the failure.
    Reconnect,
    Wait,
    Fail,
}

pub struct Recovery {
    pub action: Action,
    pub renews_login: bool,
    /// The milliseconds that the server asked for. Nothing cuts them short.
    pub retry_after: u32,
    /// The milliseconds to wait after those, unless the sync is woken.
    pub backoff: u32,
    pub is_unauthorized: bool,
    /// Waiting is of no use until somebody logs in, creates the database, or mends a filter.
    pub needs_action: bool,
}

pub type RetryPolicy = Box<dyn Fn(&Error, History) -> Recovery>;
