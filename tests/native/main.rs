//! The core's tests that need no browser or server. They share one binary, which keeps linking short.
#![cfg(not(target_arch = "wasm32"))]
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod backoff;
mod deferral;
mod dense;
mod fold;
mod layers;
mod misses;
mod sealing;
mod simulation;
mod skimming;
mod space;
mod store;
mod support;
