//! The wasm-bindgen surface. Only the package's own TypeScript calls it.
//!
//! Documents and options cross as JSON text. A long result is an array of strings: the reply without its rows,
//! then the rows in pieces, each a JSON array.

mod activity;
mod backend;
mod backlog;
mod backup;
mod convert;
mod documents;
mod end_to_end;
mod engine;
mod files;
mod items;
mod packed;
mod scopes;
mod sync;
mod views;
mod write;
