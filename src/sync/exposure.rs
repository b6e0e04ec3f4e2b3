//! Says which revisions of a plain document other devices may know.

use super::state::peer_state::PeerState;
use crate::database::offered_seq;
use crate::documents::{Entry, Origin, Rev};
use crate::error::Result;
use crate::json::ObjectWriter;
use crate::store::Snapshot;

/// Gives `{ shared, isPrivate }`: the latest revision up to this one that a peer has had, if there is one, and whether
/// those after it have been offered to none.
pub fn exposure(snapshot: &Snapshot, id: &str, rev: &Rev) -> Result<String> {
    let sent = PeerState::all(snapshot)?.iter().map(|state| state.document_pushed_seq(id)).max().unwrap_or(0);
    let (entry, offered) = (Entry::load(snapshot, id)?.unwrap_or_default(), offered_seq(snapshot)?);
    let (mut out, mut is_private) = (ObjectWriter::default(), true);
    for node in entry.tree.get(rev).into_iter().flat_map(|leaf| entry.tree.ancestry(leaf)) {
        if node.origin != Origin::HERE || node.seq <= sent {
            node.rev.write_json(out.member("shared"));
            break;
        }
        is_private &= node.seq > offered;
    }
    Ok(out.flag("isPrivate", is_private).finish())
}
