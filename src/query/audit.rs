//! Checks that a stored index is what its functions would make today.
//!
//! An index is named by the text of its functions, and the same text gives other rows once a value that it captures
//! has changed. So a connection maps again whatever it did not map itself, and compares. The first time that they
//! differ, the index is dropped. After that, another tab must be running the same text with other values, and this
//! connection goes over to an index of its own, so that the two do not undo each other's work.

use std::cell::RefCell;
use std::rc::Rc;

use bytes::Bytes;

use super::index::{Index, State};
use super::{chain, reclaim, summary, update};
use crate::collections::Map;
use crate::error::{ErrorKind, Result};
use crate::json::Options;
use crate::store::{Snapshot, Store};

/// How many documents or groups one step maps again. The first step is the sample that a versioned view gets.
const INPUTS_PER_STEP: usize = 1000;

/// What one connection knows of its indexes, by the numbers that their definitions give them.
#[derive(Default)]
pub struct Audits(RefCell<Map<u64, Rc<RefCell<Progress>>>>);

#[derive(Clone, Default)]
struct Progress {
    /// That of the stored index which the rest is about.
    birth: Option<u64>,
    /// The rows agree as far as this sequence number.
    seq: u64,
    /// A chained view's pass over its parent: where it has got to, and the number that it will vouch for.
    pass: Option<(Bytes, u64)>,
    /// The level of the last summary that agreed, and its key. `None` once all have.
    summary: Option<(usize, Bytes)>,
    /// Whether it has ever been found right, or been built here.
    has_agreed: bool,
    own_number: Option<u64>,
}

pub struct Audit {
    doubts_map: bool,
    doubts_reduce: bool,
    /// The app changes a `version` when the behaviour changes, so queries wait for only a sample.
    is_versioned: bool,
    progress: Rc<RefCell<Progress>>,
}

impl Audits {
    /// `doubts` is `{ map, reduce, versioned }`. Gives the number to use, and the audit if one is needed.
    pub(super) fn enrol(&self, number: u64, doubts: &str) -> Result<(u64, Option<Audit>)> {
        let doubts = Options::parse(doubts, ErrorKind::BadRequest)?;
        let audit = Audit {
            doubts_map: doubts.flag("map")?,
            doubts_reduce: doubts.flag("reduce")?,
            is_versioned: doubts.flag("versioned")?,
            progress: self.0.borrow_mut().entry(number).or_default().clone(),
        };
        let own_number = audit.progress.borrow().own_number;
        let is_needed = own_number.is_none() && (audit.doubts_map || audit.doubts_reduce);
        Ok((own_number.unwrap_or(number), is_needed.then_some(audit)))
    }
}

impl Audit {
    /// Whether the rows of the changes up to `seq` may be read. With `thorough`, a sample is not enough.
    pub fn passes(&self, state: &State, seq: u64, thorough: bool) -> bool {
        let progress = self.progress.borrow();
        let is_whole = progress.seq >= seq.min(state.seq) && progress.summary.is_none();
        !state.is_stored()
            || progress.birth == Some(state.birth) && (is_whole || self.is_versioned && !thorough)
    }

    /// Takes note of a commit of this connection's own, which needs no checking.
    pub fn extend(&self, before: &State, after: &State) {
        let mut progress = self.progress.borrow_mut();
        if !before.is_stored() {
            *progress = Progress { birth: Some(after.birth), has_agreed: true, ..Progress::default() };
        }
        if progress.birth == Some(after.birth) && progress.seq == before.seq {
            progress.seq = after.seq;
        }
    }

    /// Compares a little more, and gives up the stored index if it differs.
    pub async fn step(&self, store: &Store, index: &Index) -> Result<()> {
        let read = store.read(async |snapshot| {
            let state = index.state(snapshot).await?;
            let mut progress = self.progress.borrow().clone();
            if progress.birth != Some(state.birth) {
                let summary = self.doubts_reduce.then(|| (1, Bytes::new()));
                progress = Progress { birth: Some(state.birth), seq: 0, pass: None, summary, ..progress };
            }
            let agrees = self.rows_agree(index, snapshot, &state, &mut progress).await?
                && summary::agree(index, snapshot, &state, &mut progress.summary).await?;
            progress.has_agreed |= agrees && progress.seq >= state.seq && progress.summary.is_none();
            Ok((agrees, progress, state.birth))
        });
        match read.await? {
            (true, progress, _) => *self.progress.borrow_mut() = progress,
            (false, Progress { has_agreed: true, .. }, _) => {
                self.progress.borrow_mut().own_number = Some(Index::number_of(store.host().random_u64()))
            }
            (false, _, birth) => reclaim::drop_stale(store, index, birth).await?,
        }
        Ok(())
    }

    async fn rows_agree(
        &self,
        index: &Index,
        snapshot: &Snapshot,
        state: &State,
        progress: &mut Progress,
    ) -> Result<bool> {
        if !self.doubts_map || progress.seq >= state.seq {
            progress.seq = state.seq;
            return Ok(true);
        }
        let inputs = match &index.parent {
            Some(parent) => {
                let (mut place, seq) = progress.pass.take().unwrap_or((Bytes::new(), state.seq));
                let inputs = chain::pass(parent, snapshot, &mut place, INPUTS_PER_STEP).await?;
                match inputs.len() < INPUTS_PER_STEP {
                    true => progress.seq = seq,
                    false => progress.pass = Some((place, seq)),
                }
                chain::without_pending(index, snapshot, inputs).await?
            }
            None => {
                let mut inputs = update::read_feed(index, snapshot, progress.seq, INPUTS_PER_STEP).await?;
                progress.seq = inputs.last().map_or(state.seq, |last| last.record.seq.min(state.seq));
                inputs.retain(|input| input.record.seq <= state.seq);
                inputs
            }
        };
        Ok(update::differences(index, snapshot, &inputs).await?.is_empty())
    }
}
