//! The way from a device to a server: its login, and all that can go wrong in between.

use std::cell::Cell;
use std::rc::Rc;

use serde_json::json;
use settee::error::{ErrorKind, Result};
use settee::host::LocalFuture;
use settee::sync::{Remote, Request, Response, Transport};

use super::server::Server;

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

impl Transport for Connection {
    fn address(&self) -> &str {
        &self.server.name
    }

    fn refresh_login(&self) -> LocalFuture<'_, ()> {
        Box::pin(async { self.user.set(self.current_user.get()) })
    }

    fn send(&self, request: Request) -> LocalFuture<'_, Result<Response>> {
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
                let _ = sender.send(Response { status, body: body.into(), retry_after: None });
            }
        });
        Box::pin(async { reply.await.map_err(|_| ErrorKind::Unreachable.because("lost")) })
    }
}
