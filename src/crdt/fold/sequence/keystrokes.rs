//! Series: runs that stand for many keystrokes, each a run of one letter, whose ids count up.

use super::{Element, Run, Sequence};
use crate::collections::Map;
use crate::crdt::format::{Name, series};

#[derive(Clone, Default)]
pub struct Index {
    /// By stem: the first count and the run of each series, in order.
    starts: Map<Name, Vec<(u32, usize)>>,
    /// By stem: a count above all that runs and early cuts have. It is kept from the first time that it is needed.
    unused: Option<Map<Name, u32>>,
}

impl Sequence {
    pub(super) fn add_run(&mut self, run: Run) {
        let index = self.runs.len();
        self.note_used(&run.id, run.ids());
        match series::split(&run.id).filter(|_| run.is_series) {
            Some((stem, first)) => {
                let starts = self.series.starts.entry(stem.into()).or_default();
                starts.insert(starts.partition_point(|other| other.0 < first), (first, index));
            }
            None => _ = self.run_indexes.insert(run.id.clone(), index),
        }
        self.runs.push(run);
    }

    pub(super) fn find_in_series(&self, id: &str) -> Option<Element> {
        let (stem, count) = series::split(id).filter(|_| !self.series.starts.is_empty())?;
        let starts = self.series.starts.get(stem)?;
        let &(first, run) =
            starts.get(starts.partition_point(|&(first, _)| first <= count).checked_sub(1)?)?;
        let offset = (count - first) as usize;
        (offset < self.runs[run].slots.len()).then_some(Element { run, offset })
    }

    /// Cuts the first letter of so many runs, whose ids count up from this one.
    pub fn cut_series(&mut self, first: &str, runs: usize) {
        let Some((stem, first)) = series::split(first) else { return };
        let mut done = 0;
        while done < runs {
            let id = series::join(stem, first + done as u32);
            match self.find_in_series(&id) {
                Some(Element { run, offset }) => {
                    let end = self.runs[run].slots.len().min(offset + runs - done);
                    self.cut_slots(run, offset..end);
                    done += end - offset;
                }
                None => {
                    self.cut(&id, 0..1);
                    done += 1;
                }
            }
        }
    }

    /// Whether no run and no early cut has this id, or a higher one of its stem.
    pub(super) fn is_unused_from(&mut self, id: &str) -> bool {
        let unused = self.series.unused.get_or_insert_with(|| {
            let mut unused = Map::default();
            self.runs.iter().for_each(|run| raise(&mut unused, &run.id, run.ids()));
            self.early_cuts.keys().for_each(|id| raise(&mut unused, id, 1));
            unused
        });
        series::split(id).is_some_and(|(stem, count)| unused.get(stem).is_none_or(|&unused| unused <= count))
    }

    pub(super) fn note_used(&mut self, id: &str, ids: u32) {
        self.series.unused.iter_mut().for_each(|unused| raise(unused, id, ids));
    }
}

impl Run {
    /// How many run ids it stands for.
    fn ids(&self) -> u32 {
        if self.is_series { self.slots.len() as u32 } else { 1 }
    }
}

fn raise(unused: &mut Map<Name, u32>, id: &str, ids: u32) {
    let Some((stem, count)) = series::split(id) else { return };
    match unused.get_mut(stem) {
        Some(unused) => *unused = (count + ids).max(*unused),
        None => _ = unused.insert(stem.into(), count + ids),
    }
}
