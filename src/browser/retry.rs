//! Asks the package's client when to try again.

use wasm_bindgen::prelude::*;

use crate::sync::transport::{Action, Recovery, RetryPolicy};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export interface RetryHandle {
  recoveryFrom(errorName: string, isLive: boolean, failures: number, hasRenewedLogin: boolean): {
    action: RetryAction;
    renewsLogin: boolean;
    retryAfter: number;
    backoff: number;
    isUnauthorized: boolean;
    needsAction: boolean;
  };
}
"#;

#[wasm_bindgen]
pub enum RetryAction {
    Reconnect = "reconnect",
    Wait = "wait",
    Fail = "fail",
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "RetryHandle")]
    pub type RetryHandle;
    #[wasm_bindgen(method, js_name = recoveryFrom)]
    fn recovery_from(
        this: &RetryHandle,
        name: &str,
        is_live: bool,
        failures: u32,
        has_renewed: bool,
    ) -> JsRecovery;

    type JsRecovery;
    #[wasm_bindgen(method, getter)]
    fn action(this: &JsRecovery) -> RetryAction;
    #[wasm_bindgen(method, getter, js_name = renewsLogin)]
    fn renews_login(this: &JsRecovery) -> bool;
    #[wasm_bindgen(method, getter, js_name = retryAfter)]
    fn retry_after(this: &JsRecovery) -> u32;
    #[wasm_bindgen(method, getter)]
    fn backoff(this: &JsRecovery) -> u32;
    #[wasm_bindgen(method, getter, js_name = isUnauthorized)]
    fn is_unauthorized(this: &JsRecovery) -> bool;
    #[wasm_bindgen(method, getter, js_name = needsAction)]
    fn needs_action(this: &JsRecovery) -> bool;
}

impl RetryHandle {
    pub fn into_policy(self) -> RetryPolicy {
        Box::new(move |error, history| {
            let name = error.kind().name();
            let recovery =
                self.recovery_from(name, history.is_live, history.failures, history.has_renewed_login);
            Recovery {
                action: match recovery.action() {
                    RetryAction::Reconnect => Action::Reconnect,
                    RetryAction::Wait => Action::Wait,
                    _ => Action::Fail,
                },
                renews_login: recovery.renews_login(),
                retry_after: recovery.retry_after(),
                backoff: recovery.backoff(),
                is_unauthorized: recovery.is_unauthorized(),
                needs_action: recovery.needs_action(),
            }
        })
    }
}
