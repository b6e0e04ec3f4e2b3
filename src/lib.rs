//! The engine of Settee, an offline-first database that syncs with CouchDB.
//!
//! Each layer imports only from those before it: `store`, `document`, `merge`, `view`, `database`,
//! `replicate`, `backup`, `browser`, `bindings`. Only the last two see JavaScript; the rest runs natively too.

pub mod backup;
pub mod codec;
pub mod collections;
pub mod database;
pub mod document;
pub mod error;
pub mod host;
pub mod json;
pub mod merge;
pub mod replicate;
pub mod slices;
pub mod store;
pub mod view;

#[cfg(target_arch = "wasm32")]
mod bindings;
#[cfg(target_arch = "wasm32")]
mod browser;
