//! Frees the indexes that no definition names any more, or that are stale.

use super::STATES;
use super::collation::Collator;
use super::index::{Index, MAX_HEIGHT, State, Tables};
use crate::codec::number_key;
use crate::collections::Gather;
use crate::error::Result;
use crate::store::{Snapshot, Transaction};

const DAY: u64 = 24 * 60 * 60 * 1000;
/// Until then, another version of the app may want the index back.
const GRACE: u64 = 7 * DAY;

/// Notes that some indexes are in use, and drops the others.
pub struct Reclaim<'a> {
    pub collator: &'a Collator,
    /// Called only if there are indexes, since naming one starts the platform's collator, which is slow.
    pub kept: &'a dyn Fn() -> Result<Vec<Index>>,
    /// Otherwise only those go that nothing has used lately.
    pub at_once: bool,
}

impl Reclaim<'_> {
    /// Each index that there is something to do about, and whether it is kept.
    fn due<'s>(&self, states: &'s [State]) -> Result<Vec<(&'s State, bool)>> {
        let kept = if states.is_empty() { Vec::new() } else { (self.kept)()? };
        let mut due = Vec::new();
        for state in states {
            let is_kept = kept.iter().any(|index| index.number == state.number);
            let age = self.collator.host.now().abs_diff(state.used_at);
            if if is_kept { age > DAY } else { self.at_once || age > GRACE } {
                due.push((state, is_kept));
            }
        }
        Ok(due)
    }

    pub fn is_due(&self, snapshot: &Snapshot) -> Result<bool> {
        Ok(!self.due(&State::all(snapshot)?)?.is_empty())
    }

    pub fn apply(&self, transaction: &mut Transaction) -> Result<()> {
        let (states, mut dropped) = (State::all(transaction)?, Vec::new());
        for (state, is_kept) in self.due(&states)? {
            if is_kept { state.save(transaction, self.collator) } else { dropped.push(state) }
        }
        drop_all(dropped, &states, transaction);
        Ok(())
    }
}

/// Drops an index that its audit found wrong, unless another tab has built it again since.
pub fn drop_stale(transaction: &mut Transaction, index: &Index, birth: u64) -> Result<()> {
    let states = State::all(transaction)?;
    let stale = states.iter().filter(|state| (state.number, state.birth) == (index.number, birth));
    drop_all(stale.gather(), &states, transaction);
    Ok(())
}

fn drop_all<'a>(mut dropped: Vec<&'a State>, states: &'a [State], transaction: &mut Transaction) {
    while let Some(state) = dropped.pop() {
        let tables = Tables(state.number);
        (0..=MAX_HEIGHT).for_each(|level| transaction.clear(tables.level(level)));
        transaction.clear(tables.emitted(state.parent != 0));
        transaction.clear(tables.pending());
        transaction.clear(tables.scopes());
        transaction.delete(STATES, number_key(state.number));
        // A chained view would never hear of the groups that its parent lacks when it is built again.
        dropped.extend(states.iter().filter(|other| other.parent == state.number));
    }
}
