//! Checks that a stored index is what its functions would make today.
//!
//! An index is named by the text of its functions, and the same text gives other rows once a value that it captures
//! has changed. So a connection maps again whatever it did not map itself, and compares. The first time that they
//! differ, the index is dropped. After that, another tab must be running the same text with other values, and this
//! connection goes over to an index of its own, so that the two do not undo each other's work.

use std::cell::RefCell;
use std::rc::Rc;

use bytes::Bytes;

use super::chain::{self, Pass};
use super::index::{Index, State};
use super::mapping::{Input, Mapping, read_feed};
use super::summary;
use crate::collections::Map;
use crate::error::{ErrorKind, Result};
use crate::json::Options;
use crate::store::{ReadJob, Snapshot, Step};

/// How many documents or groups one look maps again. The first look is the sample that a versioned view gets.
const INPUTS_PER_LOOK: usize = 1000;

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
    /// For a pinned store, whose updates vouch for nothing that is stored.
    pub fn copy(&self) -> Self {
        let copy = Self::default();
        for (number, progress) in self.0.borrow().iter() {
            copy.0.borrow_mut().insert(*number, Rc::new(RefCell::clone(progress)));
        }
        copy
    }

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
}

/// What a look at part of an index has found.
pub struct Finding {
    agrees: bool,
    progress: Progress,
}

impl Finding {
    /// Compares a little more of the index.
    pub fn seek<'a>(index: &'a Index, snapshot: &Snapshot) -> Result<ReadJob<'a, Self>> {
        let (state, audit) = (index.state(snapshot)?, index.audit.as_ref());
        let mut progress = audit.map(|audit| audit.progress.borrow().clone()).unwrap_or_default();
        if progress.birth != Some(state.birth) {
            let summary = audit.is_some_and(|audit| audit.doubts_reduce).then(|| (1, Bytes::new()));
            progress = Progress { birth: Some(state.birth), seq: 0, pass: None, summary, ..progress };
        }
        let phase = if audit.is_none_or(|audit| !audit.doubts_map) || progress.seq >= state.seq {
            progress.seq = state.seq;
            Phase::Summaries
        } else if let Some(parent) = &index.parent {
            let (place, seq) = progress.pass.take().unwrap_or((Bytes::new(), state.seq));
            Phase::Pass(Box::new(Pass::new(parent, snapshot, place, INPUTS_PER_LOOK)?), seq)
        } else {
            let mut inputs = read_feed(index, snapshot, progress.seq, INPUTS_PER_LOOK, true)?;
            progress.seq = inputs.last().map_or(state.seq, |last| last.record.seq.min(state.seq));
            inputs.retain(|input| input.record.seq <= state.seq);
            Phase::Map(Mapping::new(inputs))
        };
        let mut comparison = Comparison { index, state, progress, phase };
        Ok(Box::new(move |snapshot| comparison.step(snapshot)))
    }

    /// Takes note of it. Returns the birth of the stored index, if that must be dropped.
    pub fn accept(self, index: &Index) -> Option<u64> {
        let mut progress = index.audit.as_ref()?.progress.borrow_mut();
        if self.agrees {
            *progress = self.progress;
        } else if self.progress.has_agreed {
            progress.own_number = Some(Index::number_of(index.collator.host.random_u64()));
        } else {
            return self.progress.birth;
        }
        None
    }
}

enum Phase<'a> {
    /// With the number that the pass will vouch for.
    Pass(Box<Pass<'a>>, u64),
    Passed(Vec<Input>),
    Map(Mapping),
    Summaries,
}

struct Comparison<'a> {
    index: &'a Index,
    state: State,
    progress: Progress,
    phase: Phase<'a>,
}

impl Comparison<'_> {
    fn step(&mut self, snapshot: &Snapshot) -> Result<Step<Finding>> {
        let Self { index, state, progress, phase } = self;
        *phase = match phase {
            Phase::Pass(pass, seq) => {
                let Step::Done(inputs) = pass.step(snapshot)? else { return Ok(Step::Continue) };
                match inputs.len() < INPUTS_PER_LOOK {
                    true => progress.seq = *seq,
                    false => progress.pass = Some((pass.place.clone(), *seq)),
                }
                Phase::Passed(inputs)
            }
            Phase::Passed(inputs) => {
                chain::drop_pending(index, snapshot, inputs)?;
                Phase::Map(Mapping::new(std::mem::take(inputs)))
            }
            Phase::Map(mapping) => match mapping.next(index, snapshot)?.as_deref() {
                None => Phase::Summaries,
                Some([]) => return Ok(Step::Continue),
                Some(_) => return Ok(Step::Done(Finding { agrees: false, progress: progress.clone() })),
            },
            Phase::Summaries => {
                let agrees = summary::agree(index, snapshot, state, &mut progress.summary)?;
                progress.has_agreed |= agrees && progress.seq >= state.seq && progress.summary.is_none();
                return Ok(Step::Done(Finding { agrees, progress: progress.clone() }));
            }
        };
        Ok(Step::Continue)
    }
}
