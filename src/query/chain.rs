//! Feeds a view from the groups of another.
//!
//! A new chained view makes one pass over its parent's groups. From its first commit on, every write to the
//! parent also lists the groups that it touched in the chained view's own table.

use bytes::Bytes;

use super::index::{Index, State, Tables};
use super::key::{self, Span};
use super::mapping::Input;
use super::reduce::{Group, Groups};
use super::source::Record;
use super::walk::Walk;
use crate::collections::Gather;
use crate::error::Result;
use crate::store::{KeyRange, Scan, Snapshot, Step, Transaction, WriteJob};

/// Lies after every row, so a first pass that has got here is over.
pub const PASSED: &[u8] = &[key::TOP];

/// Tells the views that are chained to `index` of the rows that have changed. `states` are those of all indexes.
pub fn announce(index: &Index, states: &[State], transaction: &mut Transaction, changed: &[Bytes]) {
    for chained in states.iter().filter(|state| state.parent == index.number) {
        for row in changed {
            transaction.put(
                Tables(chained.number).pending(),
                key::group(row, chained.group_level),
                Bytes::new(),
            );
        }
    }
}

pub type Parent = (Box<Index>, usize);

/// Reads up to `limit` of the parent's groups after a place.
pub struct Pass<'a> {
    parent: &'a Index,
    groups: Groups,
    /// Moves on past each group that is read.
    pub place: Bytes,
    limit: usize,
    inputs: Vec<Input>,
}

impl<'a> Pass<'a> {
    pub fn new((parent, level): &'a Parent, snapshot: &Snapshot, place: Bytes, limit: usize) -> Result<Self> {
        let walk = Walk::new(Span::between(&[], &place, PASSED), false, parent.state(snapshot)?.height);
        Ok(Self { parent, groups: Groups::new(walk.into(), *level), place, limit, inputs: Vec::new() })
    }

    pub fn step(&mut self, snapshot: &Snapshot) -> Result<Step<Vec<Input>>> {
        if self.place == PASSED || self.inputs.len() >= self.limit {
            return Ok(Step::Done(std::mem::take(&mut self.inputs)));
        }
        if let Step::Done(group) = self.groups.step(self.parent, snapshot)? {
            self.place =
                group.as_ref().map_or(Bytes::from_static(PASSED), |group| Span::of(&group.prefix).high);
            self.inputs.extend(group.as_ref().map(input));
        }
        Ok(Step::Continue)
    }
}

/// Leaves out the groups that `index` has yet to map again.
pub fn drop_pending(index: &Index, snapshot: &Snapshot, inputs: &mut Vec<Input>) -> Result<()> {
    let prefixes: Vec<Bytes> = inputs.iter().map(|input| input.owner.slice(..input.owner.len() - 1)).gather();
    let mut pending = snapshot.get_many(Tables(index.number).pending(), &prefixes)?.into_iter();
    inputs.retain(|_| pending.next().flatten().is_none());
    Ok(())
}

/// Takes up to `limit` of the groups that `index` has yet to map again. It ends with none only when there are none.
pub fn take_pending<'a>(
    index: &'a Index,
    (parent, level): &'a Parent,
    snapshot: &Snapshot,
    limit: usize,
) -> Result<WriteJob<'a, Vec<Input>>> {
    let (pending, height) = (Tables(index.number).pending(), parent.state(snapshot)?.height);
    let mut touched = Scan::new(pending, KeyRange::ALL).next(snapshot, limit)?;
    touched.reverse();
    let (mut inputs, mut reading) = (Vec::new(), None);
    Ok(Box::new(move |transaction| {
        let Some((prefix, _)) = touched.last() else { return Ok(Step::Done(std::mem::take(&mut inputs))) };
        let span = Span::of(prefix);
        // Keys that differ can collate as equal, so the group may have been mapped under another spelling.
        let spellings = Scan::new(index.emitted(), span.range()).all(transaction)?;
        let groups =
            reading.get_or_insert_with(|| Groups::new(Walk::new(span, false, height).into(), *level));
        let Step::Done(current) = groups.step(parent, transaction)? else { return Ok(Step::Continue) };
        let own = Bytes::from(key::join(&[prefix, &[key::ROW]]));
        for owner in [own].into_iter().chain(spellings.into_iter().map(|(owner, _)| owner)) {
            add(&mut inputs, Input { owner, record: Record::default(), part: None });
        }
        if let Some(current) = &current {
            add(&mut inputs, input(current));
        }
        transaction.delete(pending, prefix.clone());
        touched.pop();
        reading = None;
        Ok(Step::Continue)
    }))
}

/// A batch holds one input for each owner: the last.
fn add(inputs: &mut Vec<Input>, input: Input) {
    match inputs.iter_mut().rev().find(|earlier| earlier.owner == input.owner) {
        Some(earlier) => *earlier = input,
        None => inputs.push(input),
    }
}

/// A group stands in for a document, with its key as JSON for an id.
fn input(group: &Group) -> Input {
    let mut id = String::new();
    key::write_json(&group.prefix, &mut id);
    let record =
        Record { seq: 0, scope: key::scope(&group.prefix).into_owned(), id, json: Some(group.to_json()) };
    Input { owner: key::join(&[&group.prefix, &[key::ROW]]).into(), record, part: None }
}
