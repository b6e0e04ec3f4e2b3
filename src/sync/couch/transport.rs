//! What sync needs from the network. Credentials live behind it, and never enter the core.

use std::any::Any;
use std::future::ready;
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

    /// Names the login without giving it away. It is empty if there is none, or only the server can read it.
    fn login(&self) -> String {
        String::new()
    }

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
    /// Called before each attempt, so that the app can name another server. With `expired`, the last attempt
    /// failed in a way that a fresh login may mend.
    fn connect(&self, expired: bool) -> LocalFuture<'_, Result<Rc<dyn Transport>>>;
}
