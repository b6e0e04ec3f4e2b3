//! The way from a device to a server: its login, and all that can go wrong in between.

use std::cell::Cell;
use std::rc::Rc;

use serde_json::{Value, json};
use settee::error::{ErrorKind, Result};
use settee::host::LocalFuture;
use settee::sync::transport::{Judgement, Method, Remote, Reply, Request, Transport};

use super::server::Server;
use crate::support::client::{read_reply, read_row};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum User {
    #[default]
    Member,
    /// Signed in, but may change no item.
    Guest,
    Anonymous,
}

/// Answers that say nothing about any document.
const PASSING_FAULTS: [(u16, &str); 6] = [
    (500, r#"{"error":"unknown_error","reason":"timeout"}"#),
    (502, "<h1>Bad gateway</h1>"),
    (400, r#"{"error":"bad_request","reason":"Blocked by the gateway"}"#),
    (401, r#"{"error":"unauthorized","reason":"Name or password is incorrect."}"#),
    (429, r#"{"error":"too_many_requests"}"#),
    (200, "<h1>Sign in to this network</h1>"),
];

pub struct Line {
    pub server: Rc<Server>,
    /// Who is signed in on the device at the moment.
    pub user: Rc<Cell<User>>,
}

/// One connection keeps the login that it was made with, until it is told to look again.
struct Connection {
    server: Rc<Server>,
    user: Cell<User>,
    current_user: Rc<Cell<User>>,
    signing_key: usize,
}

impl Remote for Line {
    fn connect(&self, _: bool) -> LocalFuture<'_, Result<Rc<dyn Transport>>> {
        let connection = Connection {
            server: self.server.clone(),
            user: Cell::new(self.user.get()),
            current_user: self.user.clone(),
            signing_key: self.server.signing_key.get(),
        };
        Box::pin(async { Ok(Rc::new(connection) as Rc<dyn Transport>) })
    }
}

impl Connection {
    /// Null if the server's answer is lost.
    async fn user(&self) -> Value {
        let path = "../_session".to_owned();
        let request =
            Request { method: Method::Get, path, body: None, heartbeat: None, max_reply_bytes: 1000 };
        let reply =
            self.send(request).await.ok().and_then(|reply| serde_json::from_slice::<Value>(&reply.body).ok());
        reply.unwrap_or_default()["userCtx"].take()
    }
}

impl Transport for Connection {
    fn address(&self) -> &str {
        &self.server.name
    }

    fn judge(&self, rows: String) -> LocalFuture<'_, Result<Judgement>> {
        Box::pin(async move {
            let rows = serde_json::from_str::<Vec<Value>>(&rows).unwrap();
            let needs_user =
                rows.iter().any(|row| row["error"] == "forbidden" || row["error"] == "unauthorized");
            let user = if needs_user { self.user().await } else { Value::Null };
            let failures = rows.iter().map(|row| read_row(row, user["name"].is_string())).collect();
            Ok(Judgement { failures, identity: needs_user.then(|| user.to_string()) })
        })
    }

    fn identity(&self) -> LocalFuture<'_, Result<String>> {
        Box::pin(async { Ok(self.user().await.to_string()) })
    }

    fn refresh_login(&self) -> LocalFuture<'_, ()> {
        Box::pin(async { self.user.set(self.current_user.get()) })
    }

    fn send(&self, request: Request) -> LocalFuture<'_, Reply> {
        let (server, user, signing_key) = (self.server.clone(), self.user.get(), self.signing_key);
        let (sender, reply) = tokio::sync::oneshot::channel();
        // The server carries on even if the client gives up.
        self.server.world.spawn(async move {
            let world = &server.world;
            let is_lost = async || {
                world.sleep(if world.percent(3) { 300 } else { world.below(20) as u32 }).await;
                server.is_cut_off.get() || world.percent(server.loss.get())
            };
            if is_lost().await {
                return;
            }
            let (status, body) = if world.percent(server.faults.get()) {
                let (status, body) = world.pick(&PASSING_FAULTS);
                (*status, body.to_string())
            } else if signing_key != server.signing_key.get() {
                (400, json!({ "error": "bad_request", "reason": "Bad HMAC" }).to_string())
            } else {
                let Some((status, body)) =
                    server.answer_when_ready(&request, user, &|| sender.is_closed()).await
                else {
                    return;
                };
                (status, body.to_string())
            };
            if !is_lost().await {
                let _ = sender.send(read_reply(status, body));
            }
        });
        Box::pin(async { reply.await.map_err(|_| ErrorKind::Unreachable.because("lost"))? })
    }
}
