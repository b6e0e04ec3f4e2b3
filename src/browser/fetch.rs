//! HTTP. This builds each request and can cancel it; the package's client logs in, sends it and reads the reply.

use std::any::Any;
use std::rc::Rc;

use gloo_net::http::{self, RequestBuilder};
use js_sys::{Array, Function, Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{AbortController, AbortSignal};

use crate::collections::Gather;
use crate::documents::PIECE_BYTES;
use crate::error::{Error, ErrorKind, Result};
use crate::host::LocalFuture;
use crate::items::Refusal;
use crate::sync::transport::{
    Download, DownloadedPiece, Failure, Judgement, Meaning, Method, Remote, Reply, Request, Response,
    Transport,
};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export interface Failure { name: string; message: string; status?: number }

/** Why a request or a row failed. The last two members are there if the server answered. */
export interface RequestFailure extends Failure {
  meaning?: ReplyMeaning;
  /** CouchDB's own words. */
  details?: { error: string; reason: string };
}

/** Its promises reject with a `RequestFailure`. `src/sync/couch/transport.rs` describes the members. */
export interface SessionHandle {
  /** The database's URL, with no credentials and no slash at its end. */
  url: string;
  address: string;
  isServer: boolean;
  send(request: Request, uploadBytes: number, heartbeat: number, maxBytes: number): Promise<{ status: number; chunks: Uint8Array[] }>;
  sendParts(request: Request, parts: Blob[], maxBytes: number): Promise<{ status: number; chunks: Uint8Array[] }>;
  download(request: Request, offset: number, pieceBytes: number): { next(): Promise<{ bytes: Uint8Array; isPartial: boolean } | undefined> };
  judge(rows: string, signal: AbortSignal): Promise<{ failures: RequestFailure[]; identity?: string }>;
  identity(signal: AbortSignal): Promise<string>;
  refreshLogin(): Promise<void>;
  expectAnswers(): void;
  /** Resolves to a function that gives the leave back. */
  reserveWait(): Promise<(() => void) | undefined>;
}

export interface RemoteHandle {
  /** Rejects with a `RequestFailure`. */
  connect(renewsLogin: boolean): Promise<SessionHandle>;
}
"#;

#[wasm_bindgen]
pub enum ReplyMeaning {
    Verdict = "verdict",
    Absent = "absent",
    Login = "login",
    Conflict = "conflict",
    Mistake = "mistake",
    Fault = "fault",
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "RemoteHandle")]
    pub type RemoteHandle;
    #[wasm_bindgen(method)]
    fn connect(this: &RemoteHandle, renews_login: bool) -> Promise;

    #[wasm_bindgen(typescript_type = "SessionHandle")]
    pub type SessionHandle;
    #[wasm_bindgen(method, getter)]
    fn url(this: &SessionHandle) -> String;
    #[wasm_bindgen(method, getter)]
    fn address(this: &SessionHandle) -> String;
    #[wasm_bindgen(method, getter, js_name = isServer)]
    fn is_server(this: &SessionHandle) -> bool;
    #[wasm_bindgen(method)]
    fn send(
        this: &SessionHandle,
        request: web_sys::Request,
        upload: usize,
        heartbeat: u32,
        max: usize,
    ) -> Promise;
    #[wasm_bindgen(method, js_name = sendParts)]
    fn send_parts(this: &SessionHandle, request: web_sys::Request, parts: Array, max: usize) -> Promise;
    #[wasm_bindgen(method)]
    fn download(this: &SessionHandle, request: web_sys::Request, offset: f64, piece: usize) -> JsDownload;
    #[wasm_bindgen(method)]
    fn judge(this: &SessionHandle, rows: &str, signal: AbortSignal) -> Promise;
    #[wasm_bindgen(method)]
    fn identity(this: &SessionHandle, signal: AbortSignal) -> Promise;
    #[wasm_bindgen(method, js_name = refreshLogin)]
    fn refresh_login(this: &SessionHandle) -> Promise;
    #[wasm_bindgen(method, js_name = expectAnswers)]
    fn expect_answers(this: &SessionHandle);
    #[wasm_bindgen(method, js_name = reserveWait)]
    fn reserve_wait(this: &SessionHandle) -> Promise;

    type JsResponse;
    #[wasm_bindgen(method, getter)]
    fn status(this: &JsResponse) -> u16;
    #[wasm_bindgen(method, getter)]
    fn chunks(this: &JsResponse) -> Vec<JsValue>;

    type Blob;
    #[wasm_bindgen(constructor)]
    fn new(parts: &Array) -> Blob;

    type JsDownload;
    #[wasm_bindgen(method)]
    fn next(this: &JsDownload) -> Promise;

    type JsPiece;
    #[wasm_bindgen(method, getter)]
    fn bytes(this: &JsPiece) -> Vec<u8>;
    #[wasm_bindgen(method, getter, js_name = isPartial)]
    fn is_partial(this: &JsPiece) -> bool;

    type JsJudgement;
    #[wasm_bindgen(method, getter)]
    fn failures(this: &JsJudgement) -> Vec<JsValue>;
    #[wasm_bindgen(method, getter)]
    fn identity(this: &JsJudgement) -> Option<String>;

    type RequestFailure;
    #[wasm_bindgen(method, getter)]
    fn name(this: &RequestFailure) -> String;
    #[wasm_bindgen(method, getter)]
    fn message(this: &RequestFailure) -> String;
    #[wasm_bindgen(method, getter)]
    fn meaning(this: &RequestFailure) -> Option<ReplyMeaning>;
    #[wasm_bindgen(method, getter)]
    fn details(this: &RequestFailure) -> Option<Details>;

    type Details;
    #[wasm_bindgen(method, getter)]
    fn error(this: &Details) -> String;
    #[wasm_bindgen(method, getter)]
    fn reason(this: &Details) -> String;
}

const KINDS: [ErrorKind; 10] = [
    ErrorKind::BadRequest,
    ErrorKind::Unauthorized,
    ErrorKind::Forbidden,
    ErrorKind::NotFound,
    ErrorKind::TooLarge,
    ErrorKind::RateLimited,
    ErrorKind::ServerError,
    ErrorKind::Unreachable,
    ErrorKind::Timeout,
    ErrorKind::Cors,
];

pub struct JsRemote(pub RemoteHandle);

pub struct Fetch {
    session: SessionHandle,
    address: String,
}

/// Dropping a future does not cancel its `fetch`, so this does.
struct AbortOnDrop(AbortController);

impl AbortOnDrop {
    fn new() -> Result<Self> {
        AbortController::new().map(Self).map_err(broken)
    }
}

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

fn to_failure(rejection: JsValue) -> Failure {
    let failure: RequestFailure = rejection.unchecked_into();
    let name = failure.name();
    let kind = KINDS.into_iter().find(|kind| kind.name() == name).unwrap_or(ErrorKind::BadResponse);
    let meaning = match (failure.meaning(), failure.details()) {
        (Some(ReplyMeaning::Verdict), Some(details)) => {
            Meaning::Verdict(Refusal { error: details.error(), reason: details.reason() })
        }
        // Only a gateway's 413 is a verdict without words.
        (Some(ReplyMeaning::Verdict), None) => Meaning::Verdict(Refusal {
            error: name,
            reason: "The request is too large for the server.".to_owned(),
        }),
        (Some(ReplyMeaning::Absent), _) => Meaning::Absent,
        (Some(ReplyMeaning::Login), _) => Meaning::Login,
        _ => Meaning::Fault,
    };
    Failure { error: kind.because(failure.message()), meaning }
}

fn broken<E>(_: E) -> Error {
    ErrorKind::Unreachable.because("The request could not be made.")
}

impl Remote for JsRemote {
    fn connect(&self, renews_login: bool) -> LocalFuture<'_, Result<Rc<dyn Transport>>> {
        Box::pin(async move {
            let session = JsFuture::from(self.0.connect(renews_login)).await.map_err(to_failure)?;
            Ok(Fetch::transport(session.unchecked_into()))
        })
    }
}

impl Fetch {
    pub fn transport(session: SessionHandle) -> Rc<dyn Transport> {
        Rc::new(Self { address: session.address(), session })
    }

    fn build(&self, request: &Request, abort: &AbortOnDrop) -> Result<web_sys::Request> {
        let method = match request.method {
            Method::Get => http::Method::GET,
            Method::Post => http::Method::POST,
            Method::Put => http::Method::PUT,
        };
        let builder = RequestBuilder::new(&format!("{}/{}", self.session.url(), request.path))
            .method(method)
            .abort_signal(Some(&abort.0.signal()));
        let built = match &request.body {
            Some(body) => builder.body(Uint8Array::from(body.as_bytes())),
            None => builder.build(),
        };
        Ok(built.map_err(broken)?.into())
    }
}

async fn read_reply(sending: Promise) -> Reply {
    let response: JsResponse = JsFuture::from(sending).await.map_err(to_failure)?.unchecked_into();
    let chunks = response.chunks();
    let chunks = chunks.iter().map(JsCast::unchecked_ref::<Uint8Array>);
    // Allocated once: a buffer that grows leaves holes, and WASM memory never shrinks.
    let mut body = Vec::with_capacity(chunks.clone().map(|chunk| chunk.length() as usize).sum());
    for chunk in chunks {
        let start = body.len();
        body.resize(start + chunk.length() as usize, 0);
        chunk.copy_to(&mut body[start..]);
    }
    Ok(Response { status: response.status(), body: body.into() })
}

struct FetchDownload {
    pieces: JsDownload,
    _abort: AbortOnDrop,
}

impl Download for FetchDownload {
    fn next(&self) -> LocalFuture<'_, Result<Option<DownloadedPiece>>> {
        Box::pin(async {
            let piece: JsPiece =
                JsFuture::from(self.pieces.next()).await.map_err(to_failure)?.unchecked_into();
            Ok((!piece.is_undefined())
                .then(|| DownloadedPiece { bytes: piece.bytes().into(), is_partial: piece.is_partial() }))
        })
    }
}

impl Transport for Fetch {
    fn address(&self) -> &str {
        &self.address
    }

    fn is_server(&self) -> bool {
        self.session.is_server()
    }

    fn send(&self, request: Request) -> LocalFuture<'_, Reply> {
        Box::pin(async move {
            let abort = AbortOnDrop::new()?;
            let (built, Request { body, heartbeat, max_reply_bytes, .. }) =
                (self.build(&request, &abort)?, request);
            let upload = body.map_or(0, |body| body.len());
            read_reply(self.session.send(built, upload, heartbeat.unwrap_or(0), max_reply_bytes)).await
        })
    }

    fn send_in_parts<'a>(
        &'a self,
        request: Request,
        parts: Vec<LocalFuture<'a, Result<String>>>,
    ) -> LocalFuture<'a, Reply> {
        Box::pin(async move {
            let (abort, blobs) = (AbortOnDrop::new()?, Array::new());
            for part in parts {
                blobs.push(&Blob::new(&Array::of1(&Uint8Array::from(part.await?.as_bytes()))));
            }
            read_reply(self.session.send_parts(self.build(&request, &abort)?, blobs, request.max_reply_bytes))
                .await
        })
    }

    fn download(&self, request: Request, offset: u64) -> Result<Box<dyn Download>> {
        let abort = AbortOnDrop::new()?;
        let pieces = self.session.download(self.build(&request, &abort)?, offset as f64, PIECE_BYTES);
        Ok(Box::new(FetchDownload { pieces, _abort: abort }))
    }

    fn judge(&self, rows: String) -> LocalFuture<'_, Result<Judgement>> {
        Box::pin(async move {
            let abort = AbortOnDrop::new()?;
            let judging = JsFuture::from(self.session.judge(&rows, abort.0.signal()));
            let judgement: JsJudgement = judging.await.map_err(to_failure)?.unchecked_into();
            let failures = judgement.failures().into_iter().map(to_failure).gather();
            Ok(Judgement { failures, identity: judgement.identity() })
        })
    }

    fn identity(&self) -> LocalFuture<'_, Result<String>> {
        Box::pin(async {
            let abort = AbortOnDrop::new()?;
            let identity =
                JsFuture::from(self.session.identity(abort.0.signal())).await.map_err(to_failure)?;
            Ok(identity.as_string().unwrap_or_default())
        })
    }

    fn refresh_login(&self) -> LocalFuture<'_, ()> {
        Box::pin(async { _ = JsFuture::from(self.session.refresh_login()).await })
    }

    fn expect_answers(&self) {
        self.session.expect_answers();
    }

    fn reserve_wait(&self) -> LocalFuture<'_, Option<Box<dyn Any>>> {
        Box::pin(async {
            let reservation = Reservation(self.session.reserve_wait());
            let is_granted =
                JsFuture::from(reservation.0.clone()).await.is_ok_and(|release| release.is_function());
            is_granted.then(|| Box::new(reservation) as Box<dyn Any>)
        })
    }
}
