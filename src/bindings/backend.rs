//! Backends across the boundary: one that JavaScript supplies, and the engine's own for JavaScript to wrap.
//!
//! Only values cross here. `pkg/src/storage` checks them and names errors, so that an app which uses
//! none of it downloads none of it.

use std::rc::Rc;

use bytes::Bytes;
use js_sys::{Array, Function, Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use super::convert::promise;
use crate::browser::IndexedDb;
use crate::error::{Error, ErrorKind, Result};
use crate::host::LocalFuture;
use crate::store::{Backend, Durability, MemoryBackend, RowChanges, Rows};

/// The errors that a backend may give. Any other name counts as `Storage`.
const FAULTS: &[ErrorKind] = &[
    ErrorKind::QuotaExceeded,
    ErrorKind::Locked,
    ErrorKind::ReadOnly,
    ErrorKind::Corrupt,
    ErrorKind::Deleted,
    ErrorKind::Closed,
    ErrorKind::UnsupportedFormat,
    ErrorKind::WrongKey,
    ErrorKind::StorageUnavailable,
];

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = "export type SuppliedBackend = Pick<BuiltInBackend, 'read' | 'commit' | 'recreate'>;";

#[wasm_bindgen]
extern "C" {
    /// Its methods never throw, and reject only with an `Error`. The package closes it.
    #[wasm_bindgen(typescript_type = "SuppliedBackend")]
    pub type SuppliedBackend;
    #[wasm_bindgen(method, js_name = read)]
    fn call_read(this: &SuppliedBackend, ranges: Array) -> Promise;
    #[wasm_bindgen(method, js_name = commit)]
    fn call_commit(
        this: &SuppliedBackend,
        head: Option<Uint8Array>,
        manifest_row: f64,
        log_row: f64,
        deletes: Array,
        puts: Array,
        is_strict: bool,
        races_lost: u32,
    ) -> Promise;
    #[wasm_bindgen(method, js_name = recreate)]
    fn call_recreate(this: &SuppliedBackend) -> Promise;

    type Fault;
    #[wasm_bindgen(method, getter)]
    fn name(this: &Fault) -> String;
    #[wasm_bindgen(method, getter)]
    fn message(this: &Fault) -> String;
}

fn to_error(fault: JsValue) -> Error {
    let fault: Fault = fault.unchecked_into();
    let name = fault.name();
    FAULTS.iter().find(|kind| kind.name() == name).unwrap_or(&ErrorKind::Storage).because(fault.message())
}

fn settle<T: 'static>(call: Promise, convert: fn(JsValue) -> T) -> LocalFuture<'static, Result<T>> {
    Box::pin(async move { JsFuture::from(call).await.map(convert).map_err(to_error) })
}

impl Backend for SuppliedBackend {
    fn read<'a>(&'a self, ranges: &'a [Rows]) -> LocalFuture<'a, Result<Vec<Bytes>>> {
        settle(self.call_read(ranges_to_js(ranges)), |found| {
            let mut rows = Vec::new();
            for row in found.unchecked_ref::<Array>().iter() {
                rows.push(bytes_of(&row));
            }
            rows
        })
    }

    fn commit(&self, changes: RowChanges) -> LocalFuture<'_, Result<bool>> {
        let puts = Array::new();
        for (number, row) in &changes.puts {
            puts.push(&pair(*number, &Uint8Array::from(&row[..])));
        }
        let call = self.call_commit(
            changes.head.as_deref().map(Uint8Array::from),
            changes.manifest_row as f64,
            changes.log_row as f64,
            ranges_to_js(&changes.deletes),
            puts,
            changes.durability == Durability::Strict,
            changes.races_lost,
        );
        settle(call, |is_committed| is_committed == JsValue::TRUE)
    }

    fn recreate(&self) -> LocalFuture<'_, Result<()>> {
        settle(self.call_recreate(), drop)
    }

    fn close(&self) {}

    fn destroy(&self) -> LocalFuture<'_, Result<()>> {
        Box::pin(std::future::ready(Ok(())))
    }
}

pub(super) fn open_built_in(name: &str, is_in_memory: bool) -> LocalFuture<'_, Result<Rc<dyn Backend>>> {
    Box::pin(async move {
        let backend: Rc<dyn Backend> = match is_in_memory {
            true => Rc::new(MemoryBackend::default()),
            false => Rc::new(IndexedDb::open(name).await?),
        };
        Ok(backend)
    })
}

#[wasm_bindgen]
pub struct BuiltInBackend(Rc<dyn Backend>);

#[wasm_bindgen(js_name = openBuiltInBackend, unchecked_return_type = "Promise<BuiltInBackend>")]
pub fn open_built_in_backend(name: String, is_in_memory: bool) -> Promise {
    promise(async move { Ok(BuiltInBackend(open_built_in(&name, is_in_memory).await?).into()) })
}

#[wasm_bindgen]
impl BuiltInBackend {
    #[wasm_bindgen(unchecked_return_type = "Promise<Uint8Array[]>")]
    pub fn read(
        &self,
        #[wasm_bindgen(unchecked_param_type = "[number, number][]")] ranges: Array,
    ) -> Promise {
        let (backend, ranges) = (self.0.clone(), ranges_from_js(&ranges));
        promise(async move {
            let rows = Array::new();
            for row in &backend.read(&ranges).await? {
                rows.push(&Uint8Array::from(&row[..]));
            }
            Ok(rows.into())
        })
    }

    #[expect(clippy::too_many_arguments, reason = "An object would need a binding for each member.")]
    #[wasm_bindgen(unchecked_return_type = "Promise<boolean>")]
    pub fn commit(
        &self,
        head: Option<Uint8Array>,
        manifest_row: f64,
        log_row: f64,
        #[wasm_bindgen(unchecked_param_type = "[number, number][]")] deletes: Array,
        #[wasm_bindgen(unchecked_param_type = "[number, Uint8Array][]")] puts: Array,
        is_strict: bool,
        races_lost: u32,
    ) -> Promise {
        let mut changes = RowChanges {
            head: head.map(|head| bytes_of(&head)),
            manifest_row: manifest_row as u64,
            log_row: log_row as u64,
            deletes: ranges_from_js(&deletes),
            puts: Vec::new(),
            durability: if is_strict { Durability::Strict } else { Durability::Relaxed },
            races_lost,
            // It names keys, which an encrypted database hides.
            summary: None,
        };
        for put in puts.iter() {
            let (number, row) = unpair(&put);
            changes.puts.push((number, bytes_of(&row)));
        }
        let backend = self.0.clone();
        promise(async move { Ok(backend.commit(changes).await?.into()) })
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn recreate(&self) -> Promise {
        let backend = self.0.clone();
        promise(async move { backend.recreate().await.map(|()| JsValue::UNDEFINED) })
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn destroy(&self) -> Promise {
        let backend = self.0.clone();
        promise(async move { backend.destroy().await.map(|()| JsValue::UNDEFINED) })
    }

    #[wasm_bindgen(js_name = dropLeftovers, unchecked_return_type = "Promise<void>")]
    pub fn drop_leftovers(&self, is_head_only: bool) -> Promise {
        let backend = self.0.clone();
        promise(async move { backend.drop_leftovers(is_head_only).await.map(|()| JsValue::UNDEFINED) })
    }

    pub fn watch(&self, #[wasm_bindgen(unchecked_param_type = "() => void")] listener: Function) {
        self.0.listen(Box::new(move |_| _ = listener.call0(&JsValue::UNDEFINED)));
    }

    pub fn close(&self) {
        self.0.close();
    }
}

fn bytes_of(row: &JsValue) -> Bytes {
    row.unchecked_ref::<Uint8Array>().to_vec().into()
}

fn row_number(number: &JsValue) -> u64 {
    number.as_f64().unwrap_or_default() as u64
}

fn pair(number: u64, second: &JsValue) -> Array {
    Array::of2(&(number as f64).into(), second)
}

fn unpair(pair: &JsValue) -> (u64, JsValue) {
    let pair: &Array = pair.unchecked_ref();
    (row_number(&pair.get(0)), pair.get(1))
}

fn ranges_to_js(ranges: &[Rows]) -> Array {
    let pairs = Array::new();
    for range in ranges {
        pairs.push(&pair(*range.start(), &(*range.end() as f64).into()));
    }
    pairs
}

fn ranges_from_js(pairs: &Array) -> Vec<Rows> {
    let mut ranges = Vec::new();
    for pair in pairs.iter() {
        let (first, last) = unpair(&pair);
        ranges.push(first..=row_number(&last));
    }
    ranges
}
