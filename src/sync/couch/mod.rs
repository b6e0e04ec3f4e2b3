//! CouchDB's HTTP API, as far as sync uses it.
//!
//! A status of 200 proves nothing: proxies cut replies short, and captive portals answer for anyone. A reply
//! counts only if it has the shape that was asked for.

mod feed;
pub mod pace;
mod read;
pub mod transport;
mod write;

use std::rc::Rc;

pub use feed::{FeedFilter, FeedPage, FeedRequest, FeedRow};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub use read::Fetched;

use self::pace::Pace;
use self::transport::{Method, Request, Response, Transport};
use crate::collections::Gather;
use crate::error::{Error, ErrorKind, Result};
use crate::host::LocalFuture;

/// Room for the largest document or file that can be stored, in base64.
const MAX_REPLY_BYTES: usize = 384 << 20;
/// A batch of several documents is asked for again in smaller ones past this.
const MAX_BATCH_BYTES: usize = 12 << 20;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub struct Couch {
    pub transport: Rc<dyn Transport>,
    pub pace: Rc<Pace>,
}

pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).gather()
}

fn unexpected(what: &str) -> Error {
    ErrorKind::BadResponse
        .because(format!("The reply to {what} was cut short, or did not come from CouchDB."))
}

impl Response {
    fn text(&self) -> &str {
        std::str::from_utf8(&self.body).unwrap_or_default()
    }
}

impl Couch {
    fn request(&self, method: Method, path: String, body: Option<String>) -> Request {
        Request { method, path, body, heartbeat: None, max_reply_bytes: MAX_REPLY_BYTES }
    }

    /// For a request whose failures are all alike.
    fn call(&self, request: Request) -> LocalFuture<'_, Result<Response>> {
        Box::pin(async { Ok(self.transport.send(request).await?) })
    }

    fn post(&self, path: &str, body: String) -> LocalFuture<'_, Result<Response>> {
        self.call(self.request(Method::Post, path.to_owned(), Some(body)))
    }
}
