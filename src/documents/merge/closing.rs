//! The tombstone that closes a branch whose edits live on in another.
//!
//! It names the revision that took them in. That tells it from a real deletion, and gives a device that went
//! on editing the closed branch the right base for its own merge.

use crate::documents::{Body, Editor, Entry, Rev, RevNode};
use crate::error::Result;
use crate::json::{Members, ObjectWriter};
use crate::store::Snapshot;

const MERGED_INTO: &str = "merged_into";

pub fn close(editor: &mut Editor<'_>, id: &str, leaves: &[Rev], into: &Rev) -> Result<()> {
    let body = Body::new(ObjectWriter::default().string(MERGED_INTO, &into.to_string()).finish(), Vec::new());
    editor.close_leaves(id, leaves, &body)
}

/// The deleted leaves, each with the revision that it was merged into, unless it is a real deletion.
pub fn tombstones<'a>(snapshot: &Snapshot, entry: &'a Entry) -> Result<Vec<(&'a RevNode, Option<Rev>)>> {
    let mut tombstones = Vec::new();
    for leaf in entry.tree.leaves().into_iter().filter(|leaf| leaf.deleted) {
        let body = entry.body(snapshot, leaf)?.unwrap_or_default();
        tombstones.push((
            leaf,
            Members::parse(body.fields()?)?.string(MERGED_INTO).and_then(|rev| Rev::parse(&rev).ok()),
        ));
    }
    Ok(tombstones)
}
