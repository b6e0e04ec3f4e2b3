//! Feeds a view from the groups of another.
//!
//! A new chained view makes one pass over its parent's groups. From its first commit on, every write to the
//! parent also lists the groups that it touched in the chained view's own table.

use bytes::Bytes;

use super::index::{Index, State, Tables};
use super::key::{self, Span};
use super::reduce::{Group, Groups};
use super::source::Record;
use super::update::Input;
use super::walk::Walk;
use crate::error::Result;
use crate::host::LocalFuture;
use crate::store::{KeyRange, Scan, Snapshot, Transaction};

/// Lies after every row, so a first pass that has got here is over.
const PASSED: &[u8] = &[key::TOP];

/// Tells the views that are chained to `index` of the rows that have changed.
pub async fn announce(index: &Index, transaction: &mut Transaction, changed: &[Bytes]) -> Result<()> {
    for chained in State::all(transaction).await?.iter().filter(|state| state.parent == index.number) {
        for row in changed {
            transaction.put(
                Tables(chained.number).pending(),
                key::group(row, chained.group_level),
                Bytes::new(),
            );
        }
    }
    Ok(())
}

type Parent = (Box<Index>, usize);

/// Up to `limit` of the parent's groups after `place`, which moves on past them.
pub fn pass<'a>(
    (parent, level): &'a Parent,
    snapshot: &'a Snapshot,
    place: &'a mut Bytes,
    limit: usize,
) -> LocalFuture<'a, Result<Vec<Input>>> {
    Box::pin(async move {
        let (rest, height) = (Span::between(&[], place, PASSED), parent.state(snapshot).await?.height);
        let mut groups = Groups::new(Walk::new(parent, snapshot, &rest, false, height), *level);
        let mut inputs = Vec::new();
        while *place != PASSED && inputs.len() < limit {
            let group = groups.next().await?;
            *place = group.as_ref().map_or(Bytes::from_static(PASSED), |group| Span::of(&group.prefix).high);
            inputs.extend(group.as_ref().map(input));
        }
        Ok(inputs)
    })
}

/// Leaves out the groups that `index` has yet to map again.
pub async fn without_pending(
    index: &Index,
    snapshot: &Snapshot,
    mut inputs: Vec<Input>,
) -> Result<Vec<Input>> {
    let prefixes: Vec<Bytes> =
        inputs.iter().map(|input| input.owner.slice(..input.owner.len() - 1)).collect();
    let mut pending = snapshot.get_many(Tables(index.number).pending(), &prefixes).await?.into_iter();
    inputs.retain(|_| pending.next().flatten().is_none());
    Ok(inputs)
}

/// Takes up to `limit` of the groups that `index` has yet to map. It is empty only when there are none.
pub async fn take(
    index: &Index,
    link @ (parent, level): &Parent,
    state: &mut State,
    transaction: &mut Transaction,
    limit: usize,
) -> Result<Vec<Input>> {
    (state.parent, state.group_level) = (parent.number, *level);
    let mut inputs = pass(link, transaction, &mut state.first_pass, limit).await?;
    if !inputs.is_empty() {
        return Ok(inputs);
    }

    let State { height, seq, whole_at, .. } = parent.state(transaction).await?;
    let pending = Tables(index.number).pending();
    let touched = Scan::new(pending, KeyRange::ALL).next(transaction, limit).await?;
    if touched.is_empty() {
        (state.seq, state.whole_at) = (seq, whole_at);
    }
    for (prefix, _) in touched {
        let span = Span::of(&prefix);
        let current =
            Groups::new(Walk::new(parent, transaction, &span, false, height), *level).next().await?;
        let current = current.as_ref().map(input);
        // Keys that differ can collate as equal, so the group may have been mapped under another spelling.
        let mut owners = vec![key::join(&[&prefix, &[key::ROW]]).into()];
        for (owner, _) in Scan::new(index.emitted(), span.range()).all(transaction).await? {
            owners.push(owner);
        }
        for owner in owners {
            add(&mut inputs, Input { owner, record: Record::default() });
        }
        if let Some(current) = current {
            add(&mut inputs, current);
        }
        transaction.delete(pending, prefix);
        index.slices.rest().await;
    }
    Ok(inputs)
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
    Input { owner: key::join(&[&group.prefix, &[key::ROW]]).into(), record }
}
