//! Chooses the version that a late edit is written on.

use super::writer::Writer;
use crate::collections::Set;
use crate::crdt::format::{Action, Change, Kind, Name, Op};
use crate::error::Result;
use crate::items::item::Merged;

/// A version that was read, with the own changes since that have seen nobody else's.
pub struct Line {
    pub version: Vec<Name>,
    /// The least `at` that puts an edit after the own changes that it collides with and cannot follow.
    pub earliest: u64,
    /// The own changes that it leaves out.
    apart: Vec<usize>,
}

/// Seeds, upgrades and conversions are the same on every device, and so are nobody's.
fn is_derived(change: &Change) -> bool {
    change.at == 0
}

fn is_removal(change: &Change) -> bool {
    change.ops.iter().any(|op| op.path.is_empty() && op.action == Action::Del)
}

/// In the order of the fold.
pub fn changes_since(merged: &Merged, version: &[Name]) -> Result<Vec<usize>> {
    Ok(merged.history.between(&merged.version_of(version)?, &merged.history.latest()))
}

impl Line {
    /// The line for an edit of `start` that `collides` with some ops.
    pub fn new(
        merged: &mut Merged,
        writer: Writer,
        start: &[Name],
        collides: &dyn Fn(&Op) -> bool,
    ) -> Result<Self> {
        let mut line = Self::gather(merged, writer, start, &|_| true)?;
        let (history, state) = merged.at(Some(&line.version))?;
        // An edit that stays concurrent with a removal brings the item back whole.
        if state.root.kind(history) == Kind::Absent {
            line = Self::gather(merged, writer, start, &|change| !is_removal(change))?;
        }
        line.follow_collisions(merged, writer, &writer.prefix(Some(start)), collides)?;
        Ok(line)
    }

    fn gather(
        merged: &Merged,
        writer: Writer,
        start: &[Name],
        may_join: &dyn Fn(&Change) -> bool,
    ) -> Result<Self> {
        let mut line = Self { version: start.to_vec(), earliest: 0, apart: Vec::new() };
        let mut left_out: Set<usize> = Set::default();
        for index in changes_since(merged, start)? {
            let change = merged.history.change(index);
            let joins = (writer.wrote(change) || is_derived(change))
                && may_join(change)
                && !merged.history.parents(index).iter().any(|parent| left_out.contains(parent));
            if !joins {
                left_out.insert(index);
            }
            match (writer.wrote(change), joins) {
                (true, true) => {
                    // A long run of saves has one head.
                    line.version.pop_if(|last| change.parents.contains(last));
                    line.version.push(change.id.clone());
                }
                (true, false) => line.apart.push(index),
                (false, _) => {}
            }
        }
        Ok(line)
    }

    /// An own change that has seen another device's can be followed only together with that. This is done where the
    /// edit collides with the own change, unless it would then overwrite the other's unseen. An earlier save of the
    /// same form is followed even so, or what it typed would be there twice.
    fn follow_collisions(
        &mut self,
        merged: &Merged,
        writer: Writer,
        same_form: &str,
        collides: &dyn Fn(&Op) -> bool,
    ) -> Result<()> {
        let history = &merged.history;
        let is_overwritten = |change: &Change| {
            change
                .ops
                .iter()
                .any(|op| !matches!(op.action, Action::Inc { .. } | Action::Event(_)) && collides(op))
        };
        self.apart.retain(|&own| is_overwritten(history.change(own)));
        let Some(rank) = self.apart.iter().map(|&own| history.rank(own)).max() else { return Ok(()) };
        let mut wider = self.version.clone();
        wider.extend(self.apart.iter().map(|&own| history.change(own).id.clone()));
        let added = history.between(&merged.version_of(&self.version)?, &merged.version_of(&wider)?);
        let continues_form = self.apart.iter().any(|&own| history.change(own).id.starts_with(same_form));
        let stands_in_way = |change: &Change| {
            let is_others = !writer.wrote(change) && !is_derived(change);
            is_removal(change) || is_others && !continues_form && is_overwritten(change)
        };
        if added.into_iter().any(|index| stands_in_way(history.change(index))) {
            self.earliest = rank + 1;
        } else {
            self.version = wider;
        }
        Ok(())
    }
}
