//! Turns results and errors into JavaScript values, and files from them.

use js_sys::{Array, JsString, Promise, Uint8Array};
use serde::Serialize;
use wasm_bindgen::prelude::*;

use crate::collections::Gather;
use crate::database::File;
use crate::documents::{Content, Rev};
use crate::error::{Error, ErrorKind, Result};
use crate::host::LocalFuture;
use crate::json::{Options, RowWriter};

#[derive(Serialize)]
pub struct Failure<'a> {
    name: &'a str,
    message: &'a str,
    status: Option<u16>,
}

impl<'a> From<&'a Error> for Failure<'a> {
    fn from(error: &'a Error) -> Self {
        Self { name: error.kind().name(), message: error.message(), status: error.kind().status() }
    }
}

impl From<Error> for JsValue {
    fn from(error: Error) -> Self {
        to_js(&Failure::from(&error))
    }
}

pub fn to_js(value: &impl Serialize) -> JsValue {
    serde_wasm_bindgen::to_value(value).unwrap_or_default()
}

pub fn promise(work: impl Future<Output = Result<JsValue>> + 'static) -> Promise {
    // Boxed, so that the code around it is compiled once and not for every method.
    fn run(work: LocalFuture<'static, Result<JsValue>>) -> Promise {
        wasm_bindgen_futures::future_to_promise(async { Ok(work.await?) })
    }
    run(Box::pin(work))
}

pub fn options(text: &str) -> Result<Options> {
    Options::parse(text, ErrorKind::BadRequest)
}

/// For long texts. wasm-bindgen would copy one letter by letter, in JavaScript.
pub fn text_of(text: &JsString) -> Result<String> {
    thread_local!(static ENCODER: TextEncoder = TextEncoder::new());
    let encode = |text: &JsString, bytes: &mut [u8]| ENCODER.with(|encoder| encoder.encode_into(text, bytes));
    // Room for ASCII first, and then for whatever that left.
    let mut bytes = vec![0; text.length() as usize];
    let first = encode(text, &mut bytes);
    let (rest, mut length) = (text.substring(first.read(), text.length()), first.written());
    if rest.length() > 0 {
        bytes.resize(length + 3 * rest.length() as usize, 0);
        length += encode(&rest, &mut bytes[length..]).written();
    }
    bytes.truncate(length);
    String::from_utf8(bytes).map_err(|_| ErrorKind::BadRequest.because("The text is not UTF-8."))
}

pub fn optional_rev(text: Option<String>) -> Result<Option<Rev>> {
    text.as_deref().map(Rev::parse).transpose()
}

/// Collects a long result: the reply without its rows, then the rows in pieces.
pub struct Pieces {
    pieces: Array,
    pub rows: RowWriter<'static>,
}

impl Default for Pieces {
    fn default() -> Self {
        let pieces = Array::of1(&JsValue::NULL);
        let sink = pieces.clone();
        Self { pieces, rows: RowWriter::new(move |piece| _ = sink.push(&piece.into())) }
    }
}

impl Pieces {
    pub fn finish(&mut self, reply: &str) -> JsValue {
        self.rows.flush();
        self.pieces.set(0, reply.into());
        self.pieces.clone().into()
    }
}

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
/** The `bytes` of a spooled file are its receipt. */
export interface Upload { index: number; name: string; type: string; bytes: Uint8Array; isSpooled: boolean }
"#;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "Upload")]
    pub type Upload;
    #[wasm_bindgen(method, getter)]
    fn index(this: &Upload) -> usize;
    #[wasm_bindgen(method, getter)]
    fn name(this: &Upload) -> String;
    #[wasm_bindgen(method, getter, js_name = type)]
    fn content_type(this: &Upload) -> String;
    #[wasm_bindgen(method, getter)]
    fn bytes(this: &Upload) -> Uint8Array;

    #[wasm_bindgen(method, getter, js_name = isSpooled)]
    fn is_spooled(this: &Upload) -> bool;

    type TextEncoder;
    #[wasm_bindgen(constructor)]
    fn new() -> TextEncoder;
    #[wasm_bindgen(method, js_name = encodeInto)]
    fn encode_into(this: &TextEncoder, text: &JsString, bytes: &mut [u8]) -> Encoded;

    type Encoded;
    #[wasm_bindgen(method, getter)]
    fn read(this: &Encoded) -> u32;
    #[wasm_bindgen(method, getter)]
    fn written(this: &Encoded) -> usize;
}

impl Upload {
    pub fn to_file(&self) -> Result<File> {
        let bytes = self.bytes().to_vec().into();
        let content = if self.is_spooled() { Content::from_receipt(&bytes)? } else { Content::new(bytes)? };
        Ok(File { index: self.index(), name: self.name(), content_type: self.content_type(), content })
    }

    pub fn to_files(uploads: &[Self]) -> Result<Vec<File>> {
        uploads.iter().map(Self::to_file).gather()
    }
}
