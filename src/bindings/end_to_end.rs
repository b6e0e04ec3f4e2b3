//! The package's cipher, for a database that is encrypted end to end.

use bytes::Bytes;
use js_sys::{Array, Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use super::engine::Engine;
use crate::collections::Gather;
use crate::database::{Cipher, Decrypted, Enclosure, Undecrypted};
use crate::error::{Error, ErrorKind, Result};
use crate::host::LocalFuture;
use crate::items::KeyId;
use crate::sync::end_to_end;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
/** Its promises reject with an `Error`. `src/database/cipher.rs` describes the members. */
export interface RecordCipher {
  keyIds(scope: string): Promise<string[]>;
  encrypt(part: 'record' | 'file', recordId: string, plain: Uint8Array<ArrayBuffer>): Promise<Uint8Array<ArrayBuffer>>;
  decrypt(
    part: 'record' | 'file',
    recordId: string,
    envelope: Uint8Array<ArrayBuffer>,
  ): Promise<Uint8Array<ArrayBuffer> | 'locked' | 'forged'>;
}
"#;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "RecordCipher")]
    pub type RecordCipher;
    #[wasm_bindgen(method, js_name = keyIds)]
    fn start_key_ids(this: &RecordCipher, scope: &str) -> Promise;
    #[wasm_bindgen(method, js_name = encrypt)]
    fn start_encrypting(this: &RecordCipher, part: &str, record_id: &str, plain: Uint8Array) -> Promise;
    #[wasm_bindgen(method, js_name = decrypt)]
    fn start_decrypting(this: &RecordCipher, part: &str, record_id: &str, envelope: Uint8Array) -> Promise;

    type CipherFailure;
    #[wasm_bindgen(method, getter)]
    fn message(this: &CipherFailure) -> String;
}

const PARTS: [&str; 2] = ["record", "file"];

fn to_bytes(output: JsValue) -> Bytes {
    output.unchecked_into::<Uint8Array>().to_vec().into()
}

fn to_error(rejection: JsValue) -> Error {
    ErrorKind::WrongKey.because(rejection.unchecked_into::<CipherFailure>().message())
}

impl Cipher for RecordCipher {
    fn key_ids(&self, scope: &str) -> LocalFuture<'static, Result<Vec<KeyId>>> {
        let asking = JsFuture::from(self.start_key_ids(scope));
        Box::pin(async {
            let ids: Array = asking.await.map_err(to_error)?.unchecked_into();
            Ok(ids.iter().map(|id| KeyId::of(&id.as_string().unwrap_or_default())).gather())
        })
    }

    fn encrypt(&self, what: Enclosure, record_id: &str, plain: &[u8]) -> LocalFuture<'static, Result<Bytes>> {
        let running = JsFuture::from(self.start_encrypting(PARTS[what as usize], record_id, plain.into()));
        Box::pin(async { running.await.map(to_bytes).map_err(to_error) })
    }

    fn decrypt(
        &self,
        what: Enclosure,
        record_id: &str,
        envelope: &[u8],
    ) -> LocalFuture<'static, Result<Decrypted>> {
        let running = JsFuture::from(self.start_decrypting(PARTS[what as usize], record_id, envelope.into()));
        Box::pin(async {
            let output = running.await.map_err(to_error)?;
            Ok(match output.as_string() {
                None => Ok(to_bytes(output)),
                Some(fault) if fault == "locked" => Err(Undecrypted::Locked),
                Some(_) => Err(Undecrypted::Forged),
            })
        })
    }
}

#[wasm_bindgen]
impl Engine {
    /// Has syncs go through the cipher, and notes for good that none may go without one.
    #[wasm_bindgen(js_name = requireCipher, unchecked_return_type = "Promise<void>")]
    pub fn require_cipher(&self, cipher: RecordCipher) -> Promise {
        let _ = self.database.cipher.set(Box::new(cipher));
        self.run(async |database| end_to_end::require(database).await.map(|()| JsValue::UNDEFINED))
    }

    /// Decrypts the records whose keys have come.
    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn unlock(&self) -> Promise {
        self.run(async |database| end_to_end::unlock(database).await.map(|()| JsValue::UNDEFINED))
    }
}
