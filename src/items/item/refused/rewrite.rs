//! Replaces changes that no peer has with other forms of them.

use std::rc::Rc;

use crate::codec::corrupt;
use crate::collections::{Gather, Map, Set};
use crate::crdt::fold::{History, OpRef, Removals, State};
use crate::crdt::format::{Action, Change, FORMAT, Name, Op, format_for, push_parents};
use crate::documents::Body;
use crate::error::Result;
use crate::host::Host;
use crate::items::id::RecordKey;
use crate::items::item::{Item, Record};
use crate::items::payload::record_text;
use crate::json::{self, Members, ObjectWriter};

/// The new form of a change.
pub struct Rewrite {
    /// Its place in the history.
    pub change: usize,
    pub parents: Vec<Name>,
    pub at: u64,
    /// Each with the op whose annotations it keeps.
    pub ops: Vec<(Op, Option<OpRef>)>,
    pub is_gone: bool,
}

impl Rewrite {
    /// A trimmed value is left out with its op, and trimmed letters are cut, so that it needs no later change.
    pub fn of(history: &History, change: usize) -> Self {
        let Change { parents, at, ops, .. } = &**history.change(change);
        let ops = ops.iter().enumerate().filter(|(_, op)| op.action != Action::Set(None));
        let mut ops: Vec<_> = ops.map(|(op, step)| (step.clone(), Some(OpRef { change, op }))).gather();
        let removals = Removals::default().lacking_for(history.change(change));
        ops.extend(removals.into_iter().filter(|op| op.action != Action::Del).map(|cut| (cut, None)));
        Self { change, parents: parents.clone(), at: *at, ops, is_gone: false }
    }

    pub fn add_parent(&mut self, parent: &Name) {
        if !self.parents.contains(parent) {
            self.parents.push(parent.clone());
        }
    }

    fn is_unchanged(&self, original: &Change) -> bool {
        (&self.parents, self.at) == (&original.parents, original.at)
            && self.ops.iter().map(|(op, _)| op).eq(&original.ops)
    }

    /// Ops are written anew, and so lose the members that this version does not know.
    fn with_spreads(&self, change: &Change, original: &Members) -> Result<Rc<Change>> {
        let ops = self.ops.iter().map(|(op, _)| op.clone()).gather();
        let new = Change::compact(change.id.clone(), self.parents.clone(), self.at, None, ops);
        let text = original.without(&["id", "parents", "at", "ops"]).extend(new.text()).finish();
        Change::parse(text.into()).map(Rc::new).map_err(corrupt)
    }

    fn to_change(&self, history: &History) -> Result<Rc<Change>> {
        let original = Members::parse(history.change(self.change).text())?;
        if history.change(self.change).spread_ops > 0 {
            return self.with_spreads(history.change(self.change), &original);
        }
        let old_ops = json::elements(original.get("ops").unwrap_or("[]"))?;
        let mut ops = Vec::new();
        for (op, source) in &self.ops {
            let mut text = String::new();
            op.write(&mut text);
            let old = source
                .filter(|source| source.change == self.change)
                .and_then(|source| old_ops.get(source.op));
            // Members that this version does not know go along.
            let own = Members::parse(&text)?;
            let own: Vec<&str> = own.0.iter().map(|(name, _)| &**name).gather();
            let annotations = Members::parse(old.unwrap_or(&"{}"))?.without(&own).finish();
            ops.push(ObjectWriter::default().extend(&text).extend(&annotations).finish());
        }
        let mut out = original.without(&["parents", "at", "ops", "trimmed"]);
        let format = match history.change(self.change).format {
            format if format > FORMAT || history.change(self.change).moved.is_some() => format,
            _ => format_for(&mut self.ops.iter().map(|(op, _)| op)),
        };
        push_parents(out.member("parents"), &self.parents, format);
        let text = out.number("at", self.at).raw("ops", &json::array(ops)).finish();
        Change::parse(text.into()).map(Rc::new).map_err(corrupt)
    }
}

/// The changes that differ, by id. `None` is one that is gone.
pub struct Amendment(Map<Name, Option<Rc<Change>>>);

impl Amendment {
    /// `rewrites` are in the order of the fold, and include every child of one that is gone.
    pub fn new(history: &History, rewrites: &mut [Rewrite]) -> Result<Self> {
        let (mut changes, mut gone) = (Map::default(), Map::<Name, Vec<Name>>::default());
        for rewrite in rewrites {
            for parent in std::mem::take(&mut rewrite.parents) {
                let heirs = gone.get(&parent).map_or(std::slice::from_ref(&parent), Vec::as_slice);
                heirs.iter().for_each(|heir| rewrite.add_parent(heir));
            }
            let original = history.change(rewrite.change);
            if rewrite.is_gone {
                gone.insert(original.id.clone(), rewrite.parents.clone());
                changes.insert(original.id.clone(), None);
            } else if !rewrite.is_unchanged(original) {
                changes.insert(original.id.clone(), Some(rewrite.to_change(history)?));
            }
        }
        Ok(Self(changes))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The changes that it alters, as they are now.
    pub fn originals(&self, history: &History) -> Vec<Rc<Change>> {
        self.0.keys().filter_map(|id| Some(history.change(history.index_of(id)?).clone())).gather()
    }

    /// The history as it would be.
    pub fn preview(&self, history: &History) -> (History, State) {
        let changes = (0..history.len()).map(|change| history.change(change));
        fold(changes.filter_map(|change| self.0.get(&change.id).map_or(Some(change), Option::as_ref)))
    }
}

pub fn fold<'a>(changes: impl Iterator<Item = &'a Rc<Change>>) -> (History, State) {
    let (history, mut state) = (History::of_part(changes), State::default());
    state.advance(&history, history.latest());
    (history, state)
}

impl Item {
    /// The ids of the changes in the records that pass a test.
    pub fn change_ids(&self, test: &dyn Fn(&Record) -> bool) -> Set<Name> {
        let records = self.records.values().filter(|record| test(record));
        records.flat_map(Record::changes).map(|change| change.id.clone()).gather()
    }

    /// For each change, whether it may be rewritten: no peer has it, and no other device can make the same one.
    pub(super) fn rewritable(&self) -> Vec<bool> {
        let (history, public) = (&self.merged.history, self.change_ids(&|record| record.is_accepted()));
        let mut rewritable: Vec<bool> = Vec::with_capacity(history.len());
        for index in 0..history.len() {
            let change = history.change(index);
            // A derived change has no time, and its id is a hash that includes its parents.
            let is_own = change.at > 0 || history.parents(index).iter().any(|&parent| rewritable[parent]);
            // A move is also in the item's other copies.
            rewritable.push(is_own && change.moved.is_none() && !public.contains(&change.id));
        }
        rewritable
    }

    /// Gives each amended change a record of its own. One whose ops are the same keeps its statuses.
    pub(super) fn amend(&mut self, amendment: &Amendment, host: &dyn Host) {
        // A copy of this device may have rewritten a change too. The form that follows what is gone here could never
        // be folded again, so it gives way to the other.
        let follows_gone = |change: &Change| {
            !amendment.0.contains_key(&change.id)
                && change.parents.iter().any(|parent| amendment.0.get(parent).is_some_and(Option::is_none))
        };
        let held_otherwise = self.change_ids(&|record| {
            record.is_folded && !record.changes().iter().any(|change| follows_gone(change))
        });
        let is_stale = |change: &Change| follows_gone(change) && held_otherwise.contains(&change.id);
        let is_amended = |record: &Record| {
            record.changes().iter().any(|change| amendment.0.contains_key(&change.id) || is_stale(change))
        };
        for key in self.keys(&|_, record| !record.is_accepted() && is_amended(record)) {
            let Some(old) = self.remove(&key) else { continue };
            for original in old.changes().iter().filter(|change| !is_stale(change)) {
                let Some(change) = amendment.0.get(&original.id).map_or(Some(original), Option::as_ref)
                else {
                    continue;
                };
                let key = RecordKey::new(host.random());
                // Format 1 allows a trimmed value only beside what overwrote it.
                let raised = if change.is_trimmed() { change.trimmed(&[], 2, false).ok() } else { None };
                let body = Body::new(
                    record_text(&[raised.as_ref().unwrap_or(change).text()], &[&old.body]),
                    Vec::new(),
                );
                let statuses = if change.ops == original.ops { old.statuses.clone() } else { Vec::new() };
                self.add(key.clone(), Record { statuses, ..Record::read(&key, body) });
            }
        }
        self.restate_removals(host);
        self.unsaved.news = true;
        self.refold();
    }

    /// Amends the changes, and drops the files that none names any more. Of a file that a peer has taken only some
    /// pieces of, those are deleted there.
    pub(super) fn amend_with_files(&mut self, amendment: &Amendment, host: &dyn Host) {
        let before = self.blobs_named_by(&|_| true);
        self.amend(amendment, host);
        let named = self.blobs_named_by(&|_| true);
        for key in self.keys(&|_, record| record.blob_data().is_some()) {
            let (blob, is_unsent) = (self.records[&key].blob(), !self.records[&key].is_accepted());
            if blob.is_some_and(|blob| !named.contains(blob) && (is_unsent || before.contains(blob))) {
                self.doom(&key);
            }
        }
    }

    /// Breaks up the unsent packs that pass a test, so that their changes can go different ways. Returns how many changes they held.
    pub(in crate::items::item) fn split_packs(
        &mut self,
        test: &dyn Fn(&RecordKey, &Record) -> bool,
        host: &dyn Host,
    ) -> Result<usize> {
        let history = &self.merged.history;
        let mut changes = Map::default();
        for key in
            self.keys(&|key, record| !record.is_accepted() && record.changes().len() > 1 && test(key, record))
        {
            for change in self.records[&key].changes() {
                let Some(index) = history.index_of(&change.id) else { continue };
                let whole = if change.is_trimmed() {
                    Rewrite::of(history, index).to_change(history)?
                } else {
                    change.clone()
                };
                changes.insert(change.id.clone(), Some(whole));
            }
        }
        let count = changes.len();
        if count > 0 {
            self.amend(&Amendment(changes), host);
        }
        Ok(count)
    }
}
