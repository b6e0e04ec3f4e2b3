//! Merges this device's edits of a document with the concurrent ones that a pull has brought.
//!
//! Only a device that made one of the edits merges, and the result does not depend on which, so a conflict
//! never sets off a storm of merges.

use super::closing::{Closing, close, tombstones};
use super::policy::ConflictPolicy;
use super::three_way::{merge, same_body};
use crate::collections::{Gather, Set};
use crate::documents::{Body, Document, Editor, Entry, Origin, Rev, RevNode, RevTree, changes_a_number};
use crate::error::Result;
use crate::json::Json;
use crate::store::Snapshot;

/// How many live leaves are looked at. More than that is no longer a few people editing.
const MAX_LEAVES: usize = 32;

struct Merge {
    parent: Rev,
    /// `None` if the parent has all the edits already.
    body: Option<Body>,
    other: Rev,
    /// Whether it brings a number from the other branch, which an equal merge on another device would hide.
    is_step: bool,
    /// The other branch never left this device, so it can vanish and need not be closed.
    is_private: bool,
}

/// What two branches have in common.
enum Base<'a> {
    Revision(&'a RevNode, Body),
    /// Both created the document.
    Nothing,
    /// Its body is no longer here.
    Gone,
    /// Each branch has taken in edits of the other, or a conflict between them was settled by hand.
    Unclear,
}

/// Writes after `offered_seq` have been offered to no peer.
pub fn reconcile(editor: &mut Editor<'_>, id: &str, offered_seq: u64, policy: &ConflictPolicy) -> Result<()> {
    if matches!(policy, ConflictPolicy::Keep) {
        return Ok(());
    }
    loop {
        let Some(entry) = editor.entry(id).filter(|entry| entry.tree.nodes().len() > 1) else {
            return Ok(());
        };
        let leaves = entry.tree.leaves();
        if leaves.len() < 2 || leaves.iter().all(|leaf| leaf.origin != Origin::HERE) {
            return Ok(());
        }
        let tombstones = tombstones(editor.transaction, entry)?;
        let branches = Branches { entry, tree: &entry.tree, tombstones, offered_seq, policy };
        let Some(merge) = branches.next_merge(editor.transaction)? else {
            for deletion in branches.disputed_deletions(editor.first_seq()) {
                editor.set_disputes(id, &deletion, true)?;
            }
            return Ok(());
        };
        apply(editor, id, merge)?;
    }
}

fn apply(editor: &mut Editor<'_>, id: &str, merge: Merge) -> Result<()> {
    let mut result = merge.parent.clone();
    if let Some(body) = merge.body {
        // Hashed in one spelling, since each device holds its own side as written and the other as served.
        let spelled = Json::parse(body.fields()?)
            .map(|fields| Body::new(fields.to_sorted_text(), body.attachments.clone()));
        result = spelled.as_ref().unwrap_or(&body).rev_after(Some(&merge.parent), false);
        if merge.is_step {
            result = result.salted(merge.other.to_string().as_bytes());
        }
        let path = vec![result.clone(), merge.parent];
        editor.graft(&Document { id: id.to_owned(), path, body, ..Document::default() }, Origin::HERE)?;
    }
    if merge.is_private {
        editor.prune(id, &merge.other, None).map(drop)
    } else {
        close(editor, id, &[merge.other], &Closing { into: result, is_resolved: false })
    }
}

struct Branches<'a> {
    entry: &'a Entry,
    tree: &'a RevTree,
    tombstones: Vec<(&'a RevNode, Option<Closing>)>,
    offered_seq: u64,
    policy: &'a ConflictPolicy<'a>,
}

impl<'a> Branches<'a> {
    fn is_private(&self, node: &RevNode) -> bool {
        node.origin == Origin::HERE && node.seq > self.offered_seq
    }

    fn next_merge(&self, snapshot: &Snapshot) -> Result<Option<Merge>> {
        let live: Vec<&RevNode> =
            self.tree.leaves().into_iter().filter(|leaf| !leaf.deleted).take(MAX_LEAVES).gather();
        for (rank, &winner) in live.iter().enumerate() {
            for &loser in live[rank + 1..]
                .iter()
                .filter(|loser| loser.origin == Origin::HERE || winner.origin == Origin::HERE)
            {
                if let Some(merge) = self.try_merge(snapshot, winner, loser)? {
                    return Ok(Some(merge));
                }
            }
        }
        Ok(None)
    }

    fn try_merge(
        &self,
        snapshot: &Snapshot,
        winner: &'a RevNode,
        loser: &'a RevNode,
    ) -> Result<Option<Merge>> {
        let fork = self.tree.common_ancestor(winner, loser);
        let is_private = |leaf| self.branch(leaf, fork).all(|node| self.is_private(node));
        // An unsent edit goes on top of the server's revision, so that a validator judges it against that.
        let (parent, other) = if is_private(winner) { (loser, winner) } else { (winner, loser) };
        let (Some(ours), Some(theirs)) =
            (self.entry.body(snapshot, parent)?, self.entry.body(snapshot, other)?)
        else {
            return Ok(None);
        };
        let (base, empty) = (self.base(snapshot, parent, other, fork)?, Body::default());
        let (is_same, generation) = (same_body(&ours, &theirs), parent.rev.generation + 1);
        let merged = match &base {
            Base::Revision(_, base) => merge(base, &ours, &theirs, generation).ok(),
            // Creating a document states its numbers, and takes no step.
            Base::Nothing | Base::Unclear if is_same => Some(ours.clone()),
            Base::Nothing => merge(&empty, &ours, &theirs, generation).ok(),
            Base::Gone if is_same && !changes_a_number(None, ours.fields()?) => Some(ours.clone()),
            Base::Gone | Base::Unclear => None,
        };
        let Some(merged) = merged else { return Ok(None) };
        let base = if let Base::Revision(node, body) = &base { Some((*node, body)) } else { None };
        let mut versions = [(parent, &ours), (other, &theirs)];
        if parent.rev != winner.rev {
            versions.reverse();
        }
        if !self.policy.allows(self.entry, base, versions)? {
            return Ok(None);
        }
        Ok(Some(Merge {
            parent: parent.rev.clone(),
            is_step: changes_a_number(Some(ours.fields()?), merged.fields()?),
            body: Some(merged).filter(|merged| !same_body(merged, &ours)),
            other: other.rev.clone(),
            is_private: is_private(other),
        }))
    }

    /// The revisions from a leaf back to the fork, without it.
    fn branch(&self, leaf: &'a RevNode, fork: Option<&'a RevNode>) -> impl Iterator<Item = &'a RevNode> {
        self.tree.ancestry(leaf).take_while(move |node| fork.is_none_or(|fork| node.rev != fork.rev))
    }

    fn has_own_resolution(&self, leaf: &'a RevNode, fork: Option<&'a RevNode>) -> bool {
        let closings = self.tombstones.iter().filter_map(|(_, closing)| closing.as_ref());
        let resolutions: Set<&Rev> =
            closings.filter(|closing| closing.is_resolved).map(|closing| &closing.into).gather();
        self.branch(leaf, fork).any(|node| node.origin == Origin::HERE && resolutions.contains(&node.rev))
    }

    /// The newest body whose edits both sides hold.
    fn base(
        &self,
        snapshot: &Snapshot,
        left: &'a RevNode,
        right: &'a RevNode,
        fork: Option<&'a RevNode>,
    ) -> Result<Base<'a>> {
        // The other branch may be a resolution too, whose tombstones have yet to arrive. If it kept the winner's
        // value, that choice looks like no edit. If it is a plain edit, its own device merges.
        if self.has_own_resolution(left, fork) || self.has_own_resolution(right, fork) {
            return Ok(Base::Unclear);
        }
        let mut taken_in = Vec::new();
        for (leaf, opposite) in [(left, right), (right, left)] {
            for node in self.branch(leaf, fork) {
                let closes_node = |(tombstone, _): &&(&RevNode, _)| {
                    self.tree.ancestry(tombstone).nth(1).is_some_and(|parent| parent.rev == node.rev)
                };
                match self.tombstones.iter().find(closes_node) {
                    Some((_, Some(Closing { into, .. })))
                        if self.tree.ancestry(opposite).any(|node| node.rev == *into) =>
                    {
                        taken_in.push(node);
                        break;
                    }
                    // Someone has settled this conflict by hand, and nothing says how.
                    Some((_, None)) => return Ok(Base::Unclear),
                    _ => {}
                }
            }
        }
        let is_creation = |leaf| self.tree.ancestry(leaf).last().is_some_and(|root| root.rev.generation == 1);
        Ok(match (&taken_in[..], fork) {
            (&[base], _) | (&[], Some(base)) if base.deleted => Base::Nothing,
            (&[base], _) | (&[], Some(base)) => {
                self.entry.body(snapshot, base)?.map_or(Base::Gone, |body| Base::Revision(base, body))
            }
            (&[], None) if is_creation(left) && is_creation(right) => Base::Nothing,
            (&[], None) => Base::Gone,
            _ => Base::Unclear,
        })
    }

    /// The real deletions that have just met the one live revision, where this device made either.
    fn disputed_deletions(&self, old_seq: u64) -> Vec<Rev> {
        let [edit] = self.tree.leaves().into_iter().filter(|leaf| !leaf.deleted).gather::<Vec<_>>()[..]
        else {
            return Vec::new();
        };
        let is_disputed = |deletion: &&'a RevNode| {
            let (own, arrived) =
                if edit.origin == Origin::HERE { (edit, *deletion) } else { (*deletion, edit) };
            let Some(fork) = self.tree.common_ancestor(own, arrived) else { return false };
            // A tombstone that closes a losing branch lies further from the fork, on revisions that peers know.
            let is_direct = deletion.rev.generation == fork.rev.generation + 1
                || self.branch(own, Some(fork)).all(|node| self.is_private(node));
            let is_first_meeting = self.branch(arrived, Some(fork)).all(|node| node.seq > old_seq)
                || arrived.deleted && arrived.seq > old_seq;
            own.origin == Origin::HERE && arrived.origin != Origin::HERE && is_direct && is_first_meeting
        };
        let real =
            self.tombstones.iter().filter(|(_, closing)| closing.is_none()).map(|(deletion, _)| *deletion);
        real.filter(is_disputed).map(|deletion| deletion.rev.clone()).gather()
    }
}
