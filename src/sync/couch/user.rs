//! Who the server takes this connection for.

use super::Couch;
use super::transport::Method;
use crate::host::LocalFuture;
use crate::json::Json;

#[derive(Clone)]
pub struct User {
    pub is_signed_in: bool,
    /// Differs whenever a validator might judge differently. It holds no credential.
    pub identity: String,
}

impl Couch {
    /// The server knows best, since it reads cookies and hands out roles. Where it will not say, as behind some
    /// gateways, the login itself has to do.
    pub fn user(&self) -> LocalFuture<'_, User> {
        Box::pin(async {
            let reply = self.transport.send(self.request(Method::Get, "../_session".to_owned(), None)).await;
            let session = reply.ok().and_then(|reply| Json::parse(reply.text()).ok()).unwrap_or_default();
            match session.get("userCtx") {
                Some(user) => User {
                    is_signed_in: user.get("name").and_then(Json::as_str).is_some(),
                    identity: user.to_text(),
                },
                None => {
                    let identity = self.transport.login();
                    User { is_signed_in: !identity.is_empty(), identity }
                }
            }
        })
    }
}
