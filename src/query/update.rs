//! Brings an index up to date, one short commit at a time.

use bytes::Bytes;

use super::chain::{self, PASSED, Pass};
use super::index::{Index, State};
use super::mapping::{Difference, Input, Mapping, read_feed};
use super::scopes::Census;
use super::summary::{self, Mending};
use crate::codec::Decoder;
use crate::documents::Counters;
use crate::error::Result;
use crate::store::{Snapshot, Step, Transaction, WriteJob};

/// The batches of one commit. The first is small in case the map is slow, and the rest save trips to storage.
const BATCHES: [usize; 3] = [256, 768, 1280];
/// A commit ends early at either of these, since the app's own writes wait behind it.
const ROWS_PER_COMMIT: usize = 2000;
const COMMIT_MILLISECONDS: u64 = 40;
const SLIGHT_CHANGES: u64 = 16;
const SLIGHT_MILLISECONDS: u64 = 8;
/// Mending the summaries above one row costs about as much as summing up this many from nothing.
const MENDING_COST: u64 = 64;

/// An index before and after one commit.
pub struct Updated {
    before: State,
    after: State,
}

impl Updated {
    /// Call once the commit holds.
    pub fn confirm(&self, index: &Index) {
        index.audit.iter().for_each(|audit| audit.extend(&self.before, &self.after));
    }
}

/// One commit's worth of catching up.
pub fn update<'a>(index: &'a Index, snapshot: &Snapshot) -> Result<WriteJob<'a, Updated>> {
    let (before, host) = (index.state(snapshot)?, &index.collator.host);
    let birth = if before.is_stored() { before.birth } else { host.random_u64() };
    let mut update = Update {
        index,
        state: State { birth, ..before.clone() },
        before,
        started: host.now(),
        batches: &BATCHES,
        changed: Vec::new(),
        census: Census::default(),
        phase: Phase::Read,
    };
    Ok(Box::new(move |transaction| update.step(transaction)))
}

enum Phase<'a> {
    Read,
    FirstPass(Pass<'a>),
    Pending(WriteJob<'a, Vec<Input>>),
    Map(Mapping),
    Mend(Mending),
}

struct Update<'a> {
    index: &'a Index,
    before: State,
    state: State,
    started: u64,
    /// The sizes of those still to read.
    batches: &'static [usize],
    /// The keys of the rows that were written or deleted.
    changed: Vec<Bytes>,
    census: Census,
    phase: Phase<'a>,
}

impl<'a> Update<'a> {
    fn step(&mut self, transaction: &mut Transaction) -> Result<Step<Updated>> {
        let index = self.index;
        self.phase = match &mut self.phase {
            Phase::Read => match self.batches.first().filter(|_| !self.has_done_enough()) {
                Some(&limit) => self.read(transaction, limit)?,
                None => Phase::Mend(self.begin_mending(transaction)?),
            },
            Phase::FirstPass(pass) => {
                let Step::Done(inputs) = pass.step(transaction)? else { return Ok(Step::Continue) };
                self.state.first_pass = pass.place.clone();
                if inputs.is_empty() { Phase::Read } else { self.map(inputs) }
            }
            Phase::Pending(take) => {
                let parent =
                    index.parent.as_ref().map(|(parent, _)| parent.state(transaction)).transpose()?;
                let Step::Done(inputs) = take(transaction)? else { return Ok(Step::Continue) };
                if let Some(State { seq, whole_at, .. }) = parent.filter(|_| inputs.is_empty()) {
                    (self.state.seq, self.state.whole_at) = (seq, whole_at);
                }
                self.map(inputs)
            }
            Phase::Map(mapping) => match mapping.next(index, transaction)? {
                Some(differences) => {
                    return self.replace_rows(transaction, differences).map(|()| Step::Continue);
                }
                None => Phase::Read,
            },
            Phase::Mend(mending) => {
                let has_more = mending.step(index, &mut self.state, transaction)?;
                return Ok(Step::unless(has_more, || {
                    self.state.save(transaction, &index.collator);
                    if self.is_slight() {
                        transaction.allow_deferral();
                    }
                    Updated { before: self.before.clone(), after: self.state.clone() }
                }));
            }
        };
        Ok(Step::Continue)
    }

    /// Whether doing it again would cost less than a commit of its own, which a query would have to wait for. An audit
    /// vouches for this connection's updates, so those must not be lost and then made by another.
    fn is_slight(&self) -> bool {
        let Self { index, before, state, .. } = self;
        before.is_stored()
            && index.audit.is_none()
            && state.seq.abs_diff(before.seq) <= SLIGHT_CHANGES
            && self.took() <= SLIGHT_MILLISECONDS
    }

    fn took(&self) -> u64 {
        self.index.collator.host.now().abs_diff(self.started)
    }

    fn has_done_enough(&self) -> bool {
        self.batches.len() < BATCHES.len()
            && (self.changed.len() >= ROWS_PER_COMMIT || self.took() >= COMMIT_MILLISECONDS)
    }

    fn read(&mut self, snapshot: &Snapshot, limit: usize) -> Result<Phase<'a>> {
        let Self { index, state, .. } = self;
        let Some(parent) = &index.parent else {
            let inputs = read_feed(index, snapshot, state.seq, limit, false)?;
            state.seq = inputs.last().map_or(state.seq, |last| last.record.seq);
            return Ok(self.map(inputs));
        };
        (state.parent, state.group_level) = (parent.0.number, parent.1);
        Ok(match state.first_pass == PASSED {
            false => Phase::FirstPass(Pass::new(parent, snapshot, state.first_pass.clone(), limit)?),
            true => Phase::Pending(chain::take_pending(index, parent, snapshot, limit)?),
        })
    }

    fn map(&mut self, inputs: Vec<Input>) -> Phase<'a> {
        self.batches = if inputs.is_empty() { &[] } else { self.batches.get(1..).unwrap_or_default() };
        Phase::Map(Mapping::new(inputs))
    }

    fn replace_rows(&mut self, transaction: &mut Transaction, differences: Vec<Difference>) -> Result<()> {
        let Self { index, state, changed, census, .. } = self;
        for Difference { owner, rows, listing, earlier } in differences {
            if let Some(earlier) = &earlier {
                let mut input = Decoder::new(earlier);
                if index.events.is_some() {
                    input.number()?;
                }
                input.raw(8)?;
                while !input.is_empty() {
                    let key = input.bytes()?;
                    state.rows = state.rows.saturating_sub(input.number()?);
                    transaction.delete(index.level(0), key.clone());
                    census.add(index, &key, -1);
                    changed.push(key);
                }
            }
            for row in rows {
                state.rows = state.rows.saturating_add(row.rows);
                transaction.put(index.level(0), row.first.clone(), row.encode());
                census.add(index, &row.first, 1);
                changed.push(row.first);
            }
            match listing {
                Some(listing) => transaction.put(index.emitted(), owner, listing),
                None => transaction.delete(index.emitted(), owner),
            }
        }
        Ok(())
    }

    fn begin_mending(&mut self, transaction: &mut Transaction) -> Result<Mending> {
        let Self { index, state, changed, census, .. } = self;
        census.save(index, transaction)?;
        let (latest, states) = (Counters::load(transaction)?.seq, State::all(transaction)?);
        let mut to_mend = changed.len() as u64;
        if index.has_reached(transaction, state, u64::MAX)? {
            state.whole_at = latest;
        } else if changed.len() >= BATCHES[0] {
            // A long backlog will change more rows still.
            to_mend = to_mend.saturating_add(latest.saturating_sub(state.seq));
        }
        if to_mend > MENDING_COST.max(state.rows / MENDING_COST) {
            summary::discard(index, state, transaction);
        }
        chain::announce(index, &states, transaction, changed);
        Ok(Mending::new(std::mem::take(changed)))
    }
}
