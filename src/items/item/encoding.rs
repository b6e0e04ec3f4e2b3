//! Chooses whether a record goes to a peer dense or plain.
//!
//! Both hold the same changes, so a record keeps its name whichever way it goes.

use std::rc::Rc;

use super::outbox::OutgoingRecord;
use super::record::{Record, Stage};
use super::records::Item;
use crate::collections::Gather;
use crate::crdt::format::{Action, Change};
use crate::documents::{Body, Origin};
use crate::error::Result;
use crate::host::Host;
use crate::items::id::RecordKey;
use crate::items::payload::{Payload, dense_body, plain_body};

/// From this many changes on, a record is too long to stay plain.
const MANY_CHANGES: usize = 64;
/// So is one with this many ops. Deleting a typed page takes one for each keystroke.
const MANY_OPS: usize = 512;

fn is_long_typing(changes: &[Rc<Change>]) -> bool {
    let mut ops = changes.iter().flat_map(|change| &change.ops);
    (changes.len() >= MANY_CHANGES || ops.clone().count() >= MANY_OPS)
        && ops.all(|op| matches!(op.action, Action::Insert { .. } | Action::Cut { .. }))
}

impl Item {
    /// A record that is held, as the peer is to get it. What is new to the peer goes plain, for its validator to judge.
    pub(super) fn outgoing(&self, key: RecordKey, peer: Origin, takes_dense: bool) -> OutgoingRecord {
        let record = &self.records[&key];
        let (mut body, mut is_dense, mut count) =
            (record.body.clone(), record.is_dense, record.changes().len());
        if is_dense {
            let unsealed = record.is_sealed().then(|| Payload::read(&key, &body));
            let changes = unsealed.as_ref().unwrap_or(&record.payload).changes();
            let is_repack = record.is_proposed()
                || self.covered.iter().any(|covered| covered.peer == peer && covered.cover == key);
            is_dense = takes_dense && (is_repack || is_long_typing(changes));
            if !is_dense {
                (body, count) = (plain_body(changes, &[&body]), changes.len());
            }
        }
        let is_bulky = !is_dense && record.stage == Stage::Unsent && count >= MANY_CHANGES;
        OutgoingRecord {
            key,
            body,
            sources: Vec::new(),
            is_proposed: record.is_proposed(),
            is_dense,
            is_bulky,
        }
    }

    /// A new pack of records that the peer lacks.
    pub(super) fn outgoing_pack(
        &self,
        sources: &[RecordKey],
        takes_dense: bool,
        host: &dyn Host,
    ) -> Result<OutgoingRecord> {
        let (changes, bodies) = (self.union(sources), self.bodies(sources));
        let dense =
            if takes_dense && is_long_typing(&changes) { dense_body(&changes, &bodies)? } else { None };
        let is_unsent = sources.iter().all(|key| !self.records[key].is_accepted());
        Ok(OutgoingRecord {
            key: self.key_over(sources, changes.len(), host),
            is_dense: dense.is_some(),
            is_bulky: dense.is_none() && is_unsent && changes.len() >= MANY_CHANGES,
            body: dense.unwrap_or_else(|| plain_body(&changes, &bodies)),
            sources: sources.to_vec(),
            is_proposed: false,
        })
    }

    pub(super) fn bodies(&self, keys: &[RecordKey]) -> Vec<&Body> {
        keys.iter().map(|key| &self.records[key].body).gather()
    }

    /// Whether it is a proposed pack that differs from an accepted record only by being dense.
    pub(super) fn is_recoding(&self, pack: &Record) -> bool {
        let is_same =
            |(left, right): (&Rc<Change>, &Rc<Change>)| left.id == right.id && left.ops == right.ops;
        pack.is_proposed()
            && pack.delta().is_none()
            && self.records.values().any(|other| {
                other.is_accepted()
                    && other.changes().len() == pack.changes().len()
                    && self.in_order(other.changes().to_vec()).iter().zip(pack.changes()).all(is_same)
            })
    }

    /// Drops the proposed packs that are of no use to a peer that takes only plain records.
    pub fn withdraw_recodings(&mut self) {
        for key in self.keys(&|_, record| self.is_recoding(record)) {
            self.remove(&key);
        }
    }
}
