//! The clock, randomness, timers and collation of a JavaScript runtime.

use std::cell::{LazyCell, RefCell};
use std::cmp::Ordering;

use js_sys::{Array, Date, Function, Intl, Object, Promise};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};

use super::tasks::next_task;
use crate::host::{Host, LocalFuture};

const RANDOM_POOL_BYTES: usize = 4096;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = crypto, js_name = getRandomValues)]
    fn get_random_values(bytes: &mut [u8]);

    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &Function, milliseconds: u32) -> JsValue;

    #[wasm_bindgen(js_name = clearTimeout)]
    fn clear_timeout(timer: &JsValue);
}

pub struct JsHost {
    /// Drawn in bulk, since a call costs far more than the bytes.
    random_pool: RefCell<Vec<u8>>,
    collate: LazyCell<Function>,
}

impl Default for JsHost {
    fn default() -> Self {
        // "en" has the root order. No locale, or "und", would mean the user's.
        let collate = || Intl::Collator::new(&Array::of1(&"en".into()), &Object::new()).compare();
        Self { random_pool: RefCell::default(), collate: LazyCell::new(collate) }
    }
}

/// Cleared when dropped, so that a wait that was given up does not keep Node running.
struct Timer(JsValue);

impl Drop for Timer {
    fn drop(&mut self) {
        clear_timeout(&self.0);
    }
}

pub async fn sleep(milliseconds: u32) {
    let mut timer = None;
    let _ = JsFuture::from(Promise::new(&mut |resolve, _| {
        timer = Some(Timer(set_timeout(&resolve, milliseconds)))
    }))
    .await;
}

impl Host for JsHost {
    fn now(&self) -> u64 {
        Date::now() as u64
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        let mut pool = self.random_pool.borrow_mut();
        for byte in bytes {
            if pool.is_empty() {
                pool.resize(RANDOM_POOL_BYTES, 0);
                get_random_values(&mut pool);
            }
            *byte = pool.pop().unwrap_or_default();
        }
    }

    fn sleep(&self, milliseconds: u32) -> LocalFuture<'static, ()> {
        if milliseconds == 0 { Box::pin(next_task()) } else { Box::pin(sleep(milliseconds)) }
    }

    fn spawn(&self, task: LocalFuture<'static, ()>) {
        spawn_local(task);
    }

    fn collate(&self, left: &str, right: &str) -> Ordering {
        let order = self.collate.call2(&JsValue::UNDEFINED, &left.into(), &right.into());
        (order.ok().and_then(|order| order.as_f64()).unwrap_or(0.0) as i32).cmp(&0)
    }
}
