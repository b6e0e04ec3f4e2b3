//! What sync needs from the network. Credentials live behind it, and never enter the core.

use std::rc::Rc;

use bytes::Bytes;

use crate::error::Result;
use crate::host::LocalFuture;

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
    /// How long the server may send nothing, in milliseconds, before the request fails as `Timeout`.
    pub patience: u32,
    /// A longer reply fails as `TooLarge`.
    pub max_reply_bytes: usize,
}

pub struct Response {
    pub status: u16,
    pub body: Bytes,
    /// In milliseconds.
    pub retry_after: Option<u32>,
}

/// One server, with one login.
pub trait Transport {
    /// The database's URL, without credentials.
    fn address(&self) -> &str;

    /// Dropping the future cancels the request.
    fn send(&self, request: Request) -> LocalFuture<'_, Result<Response>>;
}

/// What the last attempt showed of the login.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Login {
    Untested,
    /// The server wants another one.
    Insufficient,
    /// The server turned it down. A password must not be tried again.
    Rejected,
}

pub trait Remote {
    /// Called before each attempt, so that the app can name another server or a fresh login.
    fn connect(&self, login: Login) -> LocalFuture<'_, Result<Rc<dyn Transport>>>;
}
