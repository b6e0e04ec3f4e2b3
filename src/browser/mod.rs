//! The platform: IndexedDB, `fetch`, timers and other tabs. It works in pages, workers and Node.

mod fetch;
mod host;
mod indexed_db;
mod tabs;

pub use fetch::{JsRemote, RemoteHandle};
pub use host::JsHost;
pub use indexed_db::IndexedDb;

/// Smaller and faster than the standard allocator.
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();
