//! The engine of Settee, an offline-first database that syncs with CouchDB.
//!
//! Each layer imports only from those before it: `error`, `safety`, `collections`, `codec`, `host`, `slices`, `json`,
//! `store`, `crdt`, `documents`, `items`, `query`, `database`, `sync`, `backup`, `browser`, `bindings`.
//! Only the last two see JavaScript, but for one call in `json::number`; the rest runs natively too.

pub mod backup;
pub mod codec;
pub mod collections;
pub mod crdt;
pub mod database;
pub mod documents;
pub mod error;
pub mod host;
pub mod items;
pub mod json;
pub mod query;
pub mod safety;
pub mod slices;
pub mod store;
pub mod sync;

#[cfg(target_arch = "wasm32")]
mod bindings;
#[cfg(target_arch = "wasm32")]
mod browser;
