//! CouchDB's HTTP API, as far as sync uses it.
//!
//! A status of 200 proves nothing: proxies cut replies short, and captive portals answer for anyone. A reply
//! counts only if it has the shape that was asked for.

mod feed;
pub mod pace;
mod read;
mod reply;
pub mod transport;
mod user;
mod write;

use std::rc::Rc;

pub use feed::{FeedFilter, FeedPage, FeedRequest, FeedRow};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub use read::Fetched;
use reply::ErrorReply;

use self::pace::Pace;
use self::transport::{Method, Request, Response, Transport};
use crate::error::{Error, ErrorKind, Result};
use crate::host::LocalFuture;

/// Room for the largest document or file that can be stored, in base64.
const MAX_REPLY_BYTES: usize = 384 << 20;
/// A batch of several documents is asked for again in smaller ones past this.
const MAX_BATCH_BYTES: usize = 12 << 20;
/// An upload shows no progress, so it gets a millisecond more for every so many bytes.
const SLOWEST_BYTES_PER_MILLISECOND: usize = 8;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub struct Couch {
    pub transport: Rc<dyn Transport>,
    pub pace: Rc<Pace>,
    pub timeout: u32,
}

pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).collect()
}

fn unexpected(what: &str) -> Error {
    ErrorKind::BadResponse
        .because(format!("The reply to {what} was cut short, or did not come from CouchDB."))
}

impl Response {
    fn text(&self) -> &str {
        std::str::from_utf8(&self.body).unwrap_or_default()
    }

    fn error_reply(&self) -> Option<ErrorReply> {
        (!(200..300).contains(&self.status)).then(|| ErrorReply::of_reply(self.status, self.text()))
    }
}

impl Couch {
    fn request(&self, method: Method, path: String, body: Option<String>) -> Request {
        let upload = body.as_ref().map_or(0, String::len) / SLOWEST_BYTES_PER_MILLISECOND;
        Request {
            method,
            path,
            body,
            patience: self.timeout.saturating_add(upload as u32),
            max_reply_bytes: MAX_REPLY_BYTES,
        }
    }

    /// Sends a request, and fails on any status but success.
    fn call(&self, request: Request) -> LocalFuture<'_, Result<Response>> {
        Box::pin(async { self.successful(self.transport.send(request).await?) })
    }

    fn post(&self, path: &str, body: String) -> LocalFuture<'_, Result<Response>> {
        self.call(self.request(Method::Post, path.to_owned(), Some(body)))
    }

    fn successful(&self, response: Response) -> Result<Response> {
        let Some(reply) = response.error_reply() else { return Ok(response) };
        if let Some(milliseconds) = response.retry_after {
            self.pace.server_asks_for(milliseconds);
        }
        Err(reply.to_error(response.status))
    }
}
