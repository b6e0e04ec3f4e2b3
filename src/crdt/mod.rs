//! The merge core: the format of changes, their fold into a value, and the writing of changes from an app's edits.
//!
//! It knows no store and no peer.

pub mod author;
pub mod fold;
pub mod format;
pub mod words;
