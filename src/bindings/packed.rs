//! Runs the package's work on a packed index as one job, so that all its reads see one snapshot.

use js_sys::{Array, Promise, Uint8Array};
use wasm_bindgen::prelude::*;

use super::convert::options;
use super::engine::Engine;
use super::views::IndexCode;
use crate::error::Result;
use crate::json::Options;
use crate::query::{Index, packed};
use crate::store::{Durability, Purpose, Snapshot, Step};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = "export interface PackedJob {
  begin(): string;
  resume(rows: (Uint8Array | undefined)[], records: string): string;
  row(key: string): Uint8Array | undefined;
}";

#[wasm_bindgen]
extern "C" {
    /// It gives requests as JSON, the last of which has `done`. It may be begun again, and never throws.
    #[wasm_bindgen(typescript_type = "PackedJob")]
    pub type PackedJob;
    #[wasm_bindgen(method)]
    fn begin(this: &PackedJob) -> String;
    #[wasm_bindgen(method)]
    fn resume(this: &PackedJob, rows: Array, records: &str) -> String;
    #[wasm_bindgen(method)]
    fn row(this: &PackedJob, key: &str) -> Option<Vec<u8>>;
}

/// Answers a request, and puts the next in its place. False if that is the last.
fn answer(job: &PackedJob, index: &Index, snapshot: &Snapshot, request: &mut Options) -> Result<bool> {
    let ((found, records), rows) = (packed::read(index, snapshot, request)?, Array::new());
    for row in found {
        rows.push(&row.map_or(JsValue::UNDEFINED, |row| Uint8Array::from(&row[..]).into()));
    }
    *request = options(&job.resume(rows, &records))?;
    Ok(!request.flag("done")?)
}

#[wasm_bindgen]
impl Engine {
    /// With `writes`, what the last request puts is committed.
    #[wasm_bindgen(js_name = runPacked, unchecked_return_type = "Promise<void>")]
    pub fn run_packed(&self, code: IndexCode, job: PackedJob, writes: bool) -> Promise {
        let tools = self.tools.clone();
        self.run(async move |database| {
            let (index, job) = (&tools.index(&code)?, &job);
            let operation = if writes {
                database.store.write_in_steps(Purpose::Notes, Durability::Relaxed, |_| {
                    let mut request = options(&job.begin())?;
                    Ok(Box::new(move |transaction| {
                        if answer(job, index, transaction, &mut request)? {
                            return Ok(Step::Continue);
                        }
                        packed::write(index, transaction, &request, &|key| job.row(key)).map(Step::Done)
                    }))
                })
            } else {
                database.store.read_in_steps(|_| {
                    let mut request = options(&job.begin())?;
                    Ok(Box::new(move |snapshot| {
                        Ok(Step::unless(answer(job, index, snapshot, &mut request)?, || ()))
                    }))
                })
            };
            operation.await.map(|()| JsValue::UNDEFINED)
        })
    }
}
