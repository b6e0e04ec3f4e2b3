//! The tombstone that closes a branch whose edits live on in another.
//!
//! It names the revision that took them in. That tells it from a real deletion, and gives a device that went
//! on editing the closed branch the right base for its own merge.

use crate::documents::{Body, Editor, Entry, Rev, RevNode};
use crate::error::Result;
use crate::json::{Members, ObjectWriter};
use crate::store::Snapshot;

const MERGED_INTO: &str = "merged_into";
const RESOLVED: &str = "resolved";

pub struct Closing {
    pub into: Rev,
    /// Whether the app chose that revision's content, so that it may lack some of the branch's edits.
    pub is_resolved: bool,
}

pub fn close(editor: &mut Editor<'_>, id: &str, leaves: &[Rev], closing: &Closing) -> Result<()> {
    let mut fields = ObjectWriter::default();
    fields.string(MERGED_INTO, &closing.into.to_string());
    if closing.is_resolved {
        fields.raw(RESOLVED, "true");
    }
    editor.close_leaves(id, leaves, &Body::new(fields.finish(), Vec::new()))
}

/// The deleted leaves, each with how it was closed, unless it is a real deletion.
pub fn tombstones<'a>(snapshot: &Snapshot, entry: &'a Entry) -> Result<Vec<(&'a RevNode, Option<Closing>)>> {
    let mut tombstones = Vec::new();
    for leaf in entry.tree.leaves().into_iter().filter(|leaf| leaf.deleted) {
        let body = entry.body(snapshot, leaf)?.unwrap_or_default();
        let members = Members::parse(body.fields()?)?;
        let into = members.string(MERGED_INTO).and_then(|rev| Rev::parse(&rev).ok());
        tombstones
            .push((leaf, into.map(|into| Closing { into, is_resolved: members.get(RESOLVED).is_some() })));
    }
    Ok(tombstones)
}
