//! Stands in for the package's CouchDB client, as far as the simulated servers' replies go.

use std::rc::Rc;

use serde_json::Value;
use settee::error::ErrorKind;
use settee::host::Host;
use settee::items::Refusal;
use settee::sync::transport::{Action, Failure, Meaning, Recovery, Reply, Response, RetryPolicy};

fn verdict(body: &Value) -> Meaning {
    let text = |name: &str| body[name].as_str().unwrap().to_owned();
    Meaning::Verdict(Refusal { error: text("error"), reason: text("reason") })
}

pub fn read_reply(status: u16, text: String) -> Reply {
    if status < 300 {
        return Ok(Response { status, body: text.into() });
    }
    let body: Value = serde_json::from_str(&text).unwrap_or_default();
    let (kind, meaning) = match status {
        400 => (ErrorKind::BadRequest, Meaning::Login),
        401 => (ErrorKind::Unauthorized, Meaning::Login),
        404 => (ErrorKind::NotFound, Meaning::Absent),
        413 => (ErrorKind::TooLarge, verdict(&body)),
        429 => (ErrorKind::RateLimited, Meaning::Fault),
        _ => (ErrorKind::ServerError, Meaning::Fault),
    };
    Err(Failure { error: kind.because(text), meaning })
}

pub fn read_row(row: &Value, is_signed_in: bool) -> Failure {
    let (kind, meaning) = match row["error"].as_str().unwrap() {
        "unauthorized" if !is_signed_in => (ErrorKind::Unauthorized, Meaning::Login),
        "unauthorized" | "forbidden" => (ErrorKind::Forbidden, verdict(row)),
        _ => (ErrorKind::ServerError, Meaning::Fault),
    };
    Failure { error: kind.because(row.to_string()), meaning }
}

pub fn retry_policy(host: Rc<dyn Host>) -> RetryPolicy {
    Box::new(move |error, history| {
        let is_unauthorized = error.kind() == ErrorKind::Unauthorized;
        let renews_login = is_unauthorized || error.kind() == ErrorKind::BadRequest;
        let action = if !history.is_live && history.failures >= 3 {
            Action::Fail
        } else if renews_login && !history.has_renewed_login {
            Action::Reconnect
        } else if history.is_live || error.kind() == ErrorKind::RateLimited {
            Action::Wait
        } else {
            Action::Fail
        };
        let least = (250 << history.failures.min(10)).min(15_000);
        let backoff = least + host.random_u64() as u32 % least;
        Recovery {
            action,
            renews_login,
            retry_after: 0,
            backoff,
            is_unauthorized,
            needs_action: is_unauthorized,
        }
    })
}
