//! The platform: IndexedDB, `fetch`, timers and other tabs. It works in pages, workers and Node.

mod fetch;
mod host;
mod indexed_db;
mod retry;
mod tabs;
mod tasks;

pub use fetch::{Fetch, JsRemote, RemoteHandle, SessionHandle};
pub use host::JsHost;
pub use indexed_db::IndexedDb;
pub use retry::RetryHandle;

/// Growing memory is slow, and the allocator asks for 64 kB at a time. What is never touched costs nothing.
#[wasm_bindgen::prelude::wasm_bindgen(start, private)]
fn reserve_memory() {
    std::hint::black_box(Vec::<u8>::with_capacity(12 << 20));
}

/// Smaller and faster than the standard allocator.
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();
