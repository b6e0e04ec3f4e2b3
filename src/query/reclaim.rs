//! Frees the indexes that no definition names any more, or that are stale.

use super::STATES;
use super::collation::Collator;
use super::index::{Index, MAX_HEIGHT, State, Tables};
use crate::codec::number_key;
use crate::error::Result;
use crate::store::{Durability, Store, Transaction};

const DAY: u64 = 24 * 60 * 60 * 1000;
/// Until then, another version of the app may want the index back.
const GRACE: u64 = 7 * DAY;

/// Notes that `kept` are in use, and drops the others: `at_once`, or those that nothing has used lately.
pub async fn reclaim(
    store: &Store,
    collator: &Collator,
    kept: &dyn Fn() -> Result<Vec<Index>>,
    at_once: bool,
) -> Result<()> {
    let states = store.read(async |snapshot| State::all(snapshot).await).await?;
    // Naming an index starts the platform's collator, which is slow.
    let kept = if states.is_empty() { Vec::new() } else { kept()? };
    let is_kept = |state: &State| kept.iter().any(|index| index.number == state.number);
    let is_due = |state: &State| {
        let age = store.host().now().abs_diff(state.used_at);
        if is_kept(state) { age > DAY } else { at_once || age > GRACE }
    };
    if !states.iter().any(is_due) {
        return Ok(());
    }
    let write = store.note(Durability::Relaxed, async |transaction| {
        let states = State::all(transaction).await?;
        let mut dropped = Vec::new();
        for state in states.iter().filter(|state| is_due(state)) {
            if is_kept(state) { state.save(transaction, collator) } else { dropped.push(state) }
        }
        drop_all(dropped, &states, transaction);
        Ok(())
    });
    write.await
}

/// Drops an index that its audit found wrong, unless another tab has built it again since.
pub(super) async fn drop_stale(store: &Store, index: &Index, birth: u64) -> Result<()> {
    let write = store.note(Durability::Relaxed, async |transaction| {
        let states = State::all(transaction).await?;
        let stale = states.iter().filter(|state| (state.number, state.birth) == (index.number, birth));
        drop_all(stale.collect(), &states, transaction);
        Ok(())
    });
    write.await
}

fn drop_all<'a>(mut dropped: Vec<&'a State>, states: &'a [State], transaction: &mut Transaction) {
    while let Some(state) = dropped.pop() {
        let tables = Tables(state.number);
        (0..=MAX_HEIGHT).for_each(|level| transaction.clear(tables.level(level)));
        transaction.clear(tables.emitted(state.parent != 0));
        transaction.clear(tables.pending());
        transaction.delete(STATES, number_key(state.number));
        // A chained view would never hear of the groups that its parent lacks when it is built again.
        dropped.extend(states.iter().filter(|other| other.parent == state.number));
    }
}
