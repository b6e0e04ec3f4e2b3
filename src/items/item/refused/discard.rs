//! Drops refused changes, and keeps the later work that can stand without them.

use super::detach::node_at;
use super::rewrite::{Amendment, Rewrite, fold};
use super::strike::{Strikes, run_of};
use super::verdict::descendants;
use crate::collections::{Gather, Map, Set};
use crate::crdt::fold::{History, OpRef, Reader, State};
use crate::crdt::format::{Action, Kind, Name, Op, Segment};
use crate::documents::Origin;
use crate::error::Result;
use crate::host::Host;
use crate::items::id::attached_blobs;
use crate::items::item::{Item, PeerStatus, Record};
use crate::items::payload::Payload;
use crate::safety::SafetyRule;

/// Decides, op by op in the order of the fold, what goes.
struct Sieve<'a> {
    history: &'a History,
    /// The item without the refused changes and their descendants.
    without: (History, State),
    /// The item itself, and the members of arrays, where a dropped op made them. Edits of those mean nothing.
    unmade: Set<Vec<Segment>>,
    /// By path, the dropped runs that later ones may be anchored to, and the changes that those must follow: the ones
    /// that made the runs, and the last that took some over.
    anchors: Map<Vec<Segment>, (Vec<Op>, Vec<usize>)>,
    strikes: Strikes,
}

impl Sieve<'_> {
    fn sift(&mut self, rewrite: &mut Rewrite, is_dropped: bool) {
        for (op, source) in std::mem::take(&mut rewrite.ops) {
            let is_orphan = !matches!(op.action, Action::Event(_))
                && (0..=op.path.len()).any(|length| self.unmade.contains(&op.path[..length]));
            if is_dropped {
                self.drop_op(op, rewrite.change);
            } else if !is_orphan {
                self.take_over_anchors(rewrite, &op.path);
                rewrite.ops.push((op, source));
            }
        }
    }

    fn drop_op(&mut self, op: Op, change: usize) {
        let (history, state) = &self.without;
        let before = |path| node_at(&state.root, path).filter(|node| node.kind(history) != Kind::Absent);
        for path in (0..=op.path.len()).map(|length| &op.path[..length]) {
            if !matches!(path.last(), Some(Segment::Member(_))) && before(path).is_none() {
                self.unmade.insert(path.to_vec());
            }
        }
        // A string that became text was first inserted as it was. That part is not the refused work.
        let is_conversion = matches!(&op.action, Action::Insert { anchor: None, text, .. } if before(&op.path).is_some_and(
            |node| node.kind(history) == Kind::Value && Reader::new(history).value(node).as_str() == Some(text)
        ));
        if !is_conversion {
            self.strikes.add(&op, 0, u64::MAX);
        }
        if run_of(&op).is_some() {
            let (runs, holders) = self.anchors.entry(op.path.clone()).or_default();
            runs.push(op);
            holders.push(change);
        }
    }

    fn take_over_anchors(&mut self, rewrite: &mut Rewrite, path: &[Segment]) {
        let Some((runs, holders)) = self.anchors.get_mut(path) else { return };
        let first_op = |change| OpRef { change, op: 0 };
        for &other in holders.iter() {
            if other != rewrite.change && !self.history.follows(first_op(rewrite.change), first_op(other)) {
                rewrite.add_parent(&self.history.change(other).id);
            }
        }
        if !runs.is_empty() {
            rewrite.ops.extend(runs.drain(..).map(|op| (op, None)));
            *holders = vec![rewrite.change];
        }
    }
}

impl Item {
    /// Drops what these peers refused and no peer has, and with `all` what waits for it. The rest of what they
    /// refused is no longer offered to them.
    pub fn discard(&mut self, is_meant: &dyn Fn(Origin) -> bool, all: bool, host: &dyn Host) -> Result<()> {
        self.discard_with(Set::default(), is_meant, all, host)
    }

    /// Drops those of these changes that no peer has, whether or not they were refused.
    pub fn drop_changes(&mut self, ids: &Set<Name>, host: &dyn Host) -> Result<()> {
        let unsent = self.change_ids(&|record| !record.is_accepted());
        match ids.iter().filter(|id| unsent.contains(*id)).cloned().gather::<Set<Name>>() {
            dropped if dropped.is_empty() => Ok(()),
            dropped => self.discard_with(dropped, &|_| false, false, host),
        }
    }

    fn discard_with(
        &mut self,
        mut dropped: Set<Name>,
        is_meant: &dyn Fn(Origin) -> bool,
        all: bool,
        host: &dyn Host,
    ) -> Result<()> {
        let is_refused = |record: &Record| record.refusals().any(|(peer, _)| is_meant(peer));
        let is_held_up = |record: &Record| record.held_up_at().any(is_meant);
        self.split_packs(&|_, _| true, host)?;
        let public = self.change_ids(&|record| record.is_accepted());
        let is_dropped =
            |record: &Record| !record.is_accepted() && (is_refused(record) || all && is_held_up(record));
        dropped.extend(self.change_ids(&is_dropped).iter().cloned());
        let refused = self.keys(&|_, record| !record.is_accepted() && is_refused(record));
        let blobs: Vec<_> = refused.iter().filter_map(|key| self.records[key].blob().cloned()).gather();
        let names_blob = |op: &Op| attached_blobs(op).iter().any(|blob| blobs.contains(blob));

        let history = &self.merged.history;
        let is_root = |change| {
            let change = history.change(change);
            !public.contains(&change.id)
                && (dropped.contains(&change.id) || change.ops.iter().any(names_blob))
        };
        let roots: Vec<bool> = (0..history.len()).map(is_root).gather();
        let later = descendants(history, &roots);
        let is_open = |&change: &usize| {
            (roots[change] || later[change]) && !public.contains(&history.change(change).id)
        };
        let others =
            || (0..history.len()).filter(|change| !is_open(change)).map(|change| history.change(change));
        let (unmade, anchors, strikes) = Default::default();
        let mut sieve = Sieve { history, without: fold(others()), unmade, anchors, strikes };
        let mut rewrites = Vec::new();
        for index in history.in_order().into_iter().filter(is_open) {
            let (change, mut rewrite) = (history.change(index), Rewrite::of(history, index));
            let goes = change.cancels.iter().chain([&change.id]).any(|id| dropped.contains(id));
            rewrite.ops.retain(|(op, _)| !names_blob(op));
            sieve.sift(&mut rewrite, goes);
            rewrite.is_gone = rewrite.ops.is_empty() && (goes || !change.ops.is_empty());
            rewrites.push(rewrite);
        }
        others().flat_map(|change| &change.ops).for_each(|op| sieve.strikes.exempt(op));
        if !SafetyRule::AnchorsStay.is_removed() {
            sieve.strikes.keep_anchors(&rewrites);
        }
        sieve.strikes.apply(&mut rewrites);

        let amendment = Amendment::new(history, &mut rewrites)?;
        self.amend_with_files(&amendment, host);
        let (history, state) = self.merged.latest();
        let heads = state.head_ids(history);
        self.merged.lineage.note_discard(&self.merged.history, heads);
        self.discard_deltas(is_meant);
        self.waive(is_meant);
        Ok(())
    }

    /// Settles what could not be dropped. What waited for a dropped change is offered again.
    fn waive(&mut self, is_meant: &dyn Fn(Origin) -> bool) {
        let is_erase = |record: &Record| matches!(record.payload, Payload::Erase) && !record.is_accepted();
        for key in self.keys(&|_, record| is_erase(record) && record.held_up_at().any(is_meant)) {
            self.remove(&key);
        }
        let mut lacking: Vec<Origin> = Vec::new();
        for record in self.records.values().filter(|record| record.is_accepted()) {
            lacking.extend(record.held_up_at());
        }
        for record in self.records.values_mut() {
            record.statuses.retain_mut(|(peer, status)| {
                if !is_meant(*peer) || !status.is_held_up() {
                    return true;
                }
                let stays = *status != PeerStatus::Waiting || lacking.contains(peer);
                *status = PeerStatus::Waived;
                stays
            });
        }
        self.unsaved.ledger = true;
        self.update();
    }
}
