//! HTTP through `fetch`. The package decides the URL and the login; this adds timeouts and cancelling.

use std::any::Any;
use std::rc::Rc;

use futures_lite::future::or;
use gloo_net::http::{self, Headers, RequestBuilder};
use js_sys::{Date, Function, Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{AbortController, ReadableStreamDefaultReader, ReadableStreamReadResult, RequestCredentials};

use super::host::sleep;
use crate::error::{Error, ErrorKind, Result};
use crate::host::LocalFuture;
use crate::sync::{Method, Remote, Request, Response, Transport};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export interface Failure { name: string; message: string }

export interface Endpoint {
  /** The database's URL, with no credentials and no slash at its end. */
  url: string;
  /** What identifies the database. */
  address: string;
  headers: Headers;
  cookies: boolean;
  /** Rejects with a `Failure`. */
  send(request: Request): Promise<Response>;
  /** Names the login without giving it away. It is empty if there is none, or only the server can read it. */
  login: string;
  refreshLogin(): Promise<void>;
  expectAnswers(): void;
  /** Leave to hold a request open, as a function that gives it back. There is none while connections are scarce. */
  reserveWait(): Promise<(() => void) | undefined>;
}

export interface RemoteHandle {
  /** Rejects with a `Failure`. */
  connect(expired: boolean): Promise<Endpoint>;
}
"#;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "RemoteHandle")]
    pub type RemoteHandle;
    #[wasm_bindgen(method)]
    fn connect(this: &RemoteHandle, expired: bool) -> Promise;

    type Endpoint;
    #[wasm_bindgen(method, getter)]
    fn url(this: &Endpoint) -> String;
    #[wasm_bindgen(method, getter)]
    fn address(this: &Endpoint) -> String;
    #[wasm_bindgen(method, getter)]
    fn headers(this: &Endpoint) -> web_sys::Headers;
    #[wasm_bindgen(method, getter)]
    fn cookies(this: &Endpoint) -> bool;
    #[wasm_bindgen(method)]
    fn send(this: &Endpoint, request: web_sys::Request) -> Promise;
    #[wasm_bindgen(method, getter)]
    fn login(this: &Endpoint) -> String;
    #[wasm_bindgen(method, js_name = refreshLogin)]
    fn refresh_login(this: &Endpoint) -> Promise;
    #[wasm_bindgen(method, js_name = expectAnswers)]
    fn expect_answers(this: &Endpoint);
    #[wasm_bindgen(method, js_name = reserveWait)]
    fn reserve_wait(this: &Endpoint) -> Promise;

    type Failure;
    #[wasm_bindgen(method, getter)]
    fn name(this: &Failure) -> String;
    #[wasm_bindgen(method, getter)]
    fn message(this: &Failure) -> String;
}

pub struct JsRemote(pub RemoteHandle);

struct Fetch {
    endpoint: Endpoint,
    address: String,
}

/// Dropping a future does not cancel its `fetch`, so this does.
struct AbortOnDrop(AbortController);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Gives back the leave to wait, even if it is granted only after the asker has gone.
struct Reservation(Promise);

impl Drop for Reservation {
    fn drop(&mut self) {
        let granting = JsFuture::from(self.0.clone());
        spawn_local(async {
            if let Some(release) = granting.await.ok().and_then(|release| release.dyn_into::<Function>().ok())
            {
                let _ = release.call0(&JsValue::UNDEFINED);
            }
        });
    }
}

fn failure(rejection: JsValue) -> Error {
    let failure: Failure = rejection.unchecked_into();
    let kinds = [ErrorKind::Unauthorized, ErrorKind::Cors, ErrorKind::BadRequest];
    kinds
        .into_iter()
        .find(|kind| kind.name() == failure.name())
        .unwrap_or(ErrorKind::Unreachable)
        .because(failure.message())
}

fn broken<E>(_: E) -> Error {
    ErrorKind::Unreachable.because("The connection to the server broke.")
}

impl Remote for JsRemote {
    fn connect(&self, expired: bool) -> LocalFuture<'_, Result<Rc<dyn Transport>>> {
        Box::pin(async move {
            let connecting = self.0.connect(expired);
            let endpoint: Endpoint = JsFuture::from(connecting).await.map_err(failure)?.unchecked_into();
            Ok(Rc::new(Fetch { address: endpoint.address(), endpoint }) as Rc<dyn Transport>)
        })
    }
}

impl Transport for Fetch {
    fn address(&self) -> &str {
        &self.address
    }

    fn login(&self) -> String {
        self.endpoint.login()
    }

    fn refresh_login(&self) -> LocalFuture<'_, ()> {
        Box::pin(async { _ = JsFuture::from(self.endpoint.refresh_login()).await })
    }

    fn expect_answers(&self) {
        self.endpoint.expect_answers();
    }

    fn reserve_wait(&self) -> LocalFuture<'_, Option<Box<dyn Any>>> {
        Box::pin(async {
            let reservation = Reservation(self.endpoint.reserve_wait());
            let is_granted =
                JsFuture::from(reservation.0.clone()).await.is_ok_and(|release| release.is_function());
            is_granted.then(|| Box::new(reservation) as Box<dyn Any>)
        })
    }

    fn send(&self, request: Request) -> LocalFuture<'_, Result<Response>> {
        Box::pin(async move {
            let abort = AbortOnDrop(AbortController::new().map_err(broken)?);
            let (patience, max_bytes) = (request.patience, request.max_reply_bytes);
            let sending = self.endpoint.send(self.build(request, &abort.0)?.into());
            let response = http::Response::from(
                within(patience, sending, failure).await?.unchecked_into::<web_sys::Response>(),
            );

            let (mut chunks, mut length) = (Vec::new(), 0);
            if let Some(stream) = response.body() {
                let reader = ReadableStreamDefaultReader::new(&stream).map_err(broken)?;
                while let Some(chunk) = next_chunk(&reader, patience).await? {
                    length += chunk.length() as usize;
                    if length > max_bytes {
                        return Err(ErrorKind::TooLarge.because("The server's reply is too large."));
                    }
                    chunks.push(chunk);
                }
            }
            // Allocated once: a buffer that grows leaves holes, and WASM memory never shrinks.
            let mut body = Vec::with_capacity(length);
            for chunk in chunks {
                let start = body.len();
                body.resize(start + chunk.length() as usize, 0);
                chunk.copy_to(&mut body[start..]);
            }
            Ok(Response {
                status: response.status(),
                body: body.into(),
                retry_after: response.headers().get("retry-after").and_then(|text| delay(&text)),
            })
        })
    }
}

impl Fetch {
    fn build(&self, request: Request, abort: &AbortController) -> Result<http::Request> {
        let method = match request.method {
            Method::Get => http::Method::GET,
            Method::Post => http::Method::POST,
            Method::Put => http::Method::PUT,
        };
        let headers =
            Headers::from_raw(web_sys::Headers::new_with_headers(&self.endpoint.headers()).map_err(broken)?);
        let builder = RequestBuilder::new(&format!("{}/{}", self.endpoint.url(), request.path))
            .method(method)
            .headers(headers)
            .header("accept", "application/json")
            .credentials(if self.endpoint.cookies() {
                RequestCredentials::Include
            } else {
                RequestCredentials::SameOrigin
            })
            .abort_signal(Some(&abort.signal()));
        let built = match request.body {
            Some(body) => {
                builder.header("content-type", "application/json").body(Uint8Array::from(body.as_bytes()))
            }
            None => builder.build(),
        };
        built.map_err(broken)
    }
}

async fn within(patience: u32, promise: Promise, on_rejection: fn(JsValue) -> Error) -> Result<JsValue> {
    let timeout = async {
        sleep(patience).await;
        Err(ErrorKind::Timeout.because(format!("The server sent nothing for {patience} ms.")))
    };
    or(async { JsFuture::from(promise).await.map_err(on_rejection) }, timeout).await
}

async fn next_chunk(reader: &ReadableStreamDefaultReader, patience: u32) -> Result<Option<Uint8Array>> {
    let read: ReadableStreamReadResult = within(patience, reader.read(), broken).await?.unchecked_into();
    Ok((read.get_done() != Some(true)).then(|| Uint8Array::new(&read.get_value())))
}

/// `Retry-After` holds seconds or a date.
fn delay(header: &str) -> Option<u32> {
    let until_date =
        || Some(Date::parse(header) - Date::now()).filter(|wait| wait.is_finite()).map(|wait| wait as u32);
    header.parse::<u32>().ok().map(|seconds| seconds.saturating_mul(1000)).or_else(until_date)
}
