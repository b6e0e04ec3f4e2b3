//! Keeps the versions that this device has handed out true, after a refusal has made it rewrite its changes.

use std::rc::Rc;

use super::corrections::{Corrections, decode_names, encode_names};
use crate::codec::{Decoder, Encoder};
use crate::collections::{Gather, Set};
use crate::crdt::fold::{History, OpRef, State, Version};
use crate::crdt::format::{Change, Name};
use crate::error::Result;
use crate::safety::SafetyRule;

/// A version that names an older change than these has been out of date for as many edits.
const MOST_GONE: usize = 200;

#[derive(Default)]
pub struct Lineage {
    /// Changes, each with those that it was made after and no longer follows.
    detached: Vec<(Name, Vec<Name>)>,
    /// Changes of which nothing was left, each with its parents.
    gone: Vec<(Name, Vec<Name>)>,
    /// The heads at the last discard that left a version with two meanings: with the dropped change, and without.
    ambiguous: Vec<Name>,
    pub corrections: Corrections,
}

impl Lineage {
    pub fn note_detached(&mut self, history: &History, change: usize, former: &[usize]) {
        let is_ancestor = |id: &Name| {
            let other = history.index_of(id).map(|change| OpRef { change, op: 0 });
            other.is_some_and(|other| history.follows(OpRef { change, op: 0 }, other))
        };
        let known = self.detached.iter().filter(|(id, _)| is_ancestor(id)).flat_map(|(_, former)| former);
        let known: Set<&Name> = known.gather();
        let ids = former.iter().map(|&former| &history.change(former).id);
        let new: Vec<Name> = ids.filter(|id| !known.contains(id)).cloned().gather();
        if !new.is_empty() {
            self.detached.push((history.change(change).id.clone(), new));
        }
    }

    pub fn note_gone(&mut self, id: Name, mut parents: Vec<Name>) {
        parents.extend(
            self.detached.iter().filter(|(other, _)| *other == id).flat_map(|(_, former)| former.clone()),
        );
        self.gone.drain(..self.gone.len().saturating_sub(MOST_GONE));
        self.gone.push((id, parents));
    }

    pub fn note_discard(&mut self, history: &History, heads: Vec<Name>) {
        self.corrections = Corrections::default();
        let mut former = self.detached.iter().flat_map(|(_, former)| former);
        if former.any(|id| self.indexes_of(history, id).is_none()) {
            self.ambiguous = heads;
        }
    }

    /// Whether what was read at this version may have included a change that has been discarded since.
    pub fn is_ambiguous(&self, history: &History, version: &Version) -> bool {
        let heads: Vec<usize> = self.ambiguous.iter().filter_map(|id| history.index_of(id)).gather();
        !heads.is_empty() && version.size() > 0 && history.version_of(&heads).includes(version)
    }

    /// The change, or those that stand for it.
    pub fn indexes_of(&self, history: &History, id: &Name) -> Option<Vec<usize>> {
        let (mut wanted, mut indexes, mut passed) = (vec![id], Vec::new(), Set::default());
        while let Some(id) = wanted.pop() {
            match history.index_of(id) {
                Some(index) => indexes.push(index),
                None if passed.insert(id) => {
                    wanted.extend(&self.gone.iter().rfind(|(gone, _)| gone == id)?.1)
                }
                None => {}
            }
        }
        Some(indexes)
    }

    /// The version with these heads, and with all that its changes were made after.
    pub fn version_of(&self, history: &History, mut heads: Vec<usize>) -> Version {
        let (mut version, mut unused): (_, Vec<_>) =
            (history.version_of(&heads), self.detached.iter().gather());
        loop {
            let is_in = |id: &Name| {
                history.index_of(id).is_some_and(|change| version.includes(&history.version_of(&[change])))
            };
            let former = unused.extract_if(.., |(id, _)| is_in(id)).flat_map(|(_, former)| former);
            let more: Vec<usize> = former.filter_map(|id| self.indexes_of(history, id)).flatten().gather();
            if more.is_empty() || SafetyRule::VersionsKeepMeaning.is_removed() {
                return version;
            }
            heads.extend(more);
            version = history.version_of(&heads);
        }
    }

    /// The fold at a version as it was when that was read, if a correction has changed it since.
    pub fn as_written(&self, history: &History, heads: &[Name]) -> Result<Option<(History, State)>> {
        let version_in = |history: &History, heads: &[Name]| {
            let indexes = heads.iter().filter_map(|id| self.indexes_of(history, id));
            self.version_of(history, indexes.flatten().gather())
        };
        self.corrections.as_written(history, heads, &version_in, &|change| self.reattach(change))
    }

    /// The change with all the parents that it has had.
    fn reattach(&self, change: &Rc<Change>) -> Rc<Change> {
        let Change { id, parents, at, meta, ops, .. } = &**change;
        let former = self.detached.iter().filter(|(other, _)| other == id).flat_map(|(_, former)| former);
        match parents.iter().chain(former).cloned().gather::<Vec<_>>() {
            all if all.len() == parents.len() => change.clone(),
            all => Rc::new(Change::new(id.clone(), all, *at, meta.clone(), ops.clone())),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.detached.is_empty() && self.gone.is_empty() && self.corrections.is_empty()
    }

    pub fn encode(&self, out: &mut Encoder) {
        for list in [&self.detached, &self.gone] {
            out.count(list.len());
            list.iter().for_each(|(id, others)| encode_names(others, out.text(id)));
        }
        encode_names(&self.ambiguous, out);
        self.corrections.encode(out);
    }

    pub fn decode(input: &mut Decoder) -> Result<Self> {
        let list = |input: &mut Decoder| input.list(|input| Ok((input.text()?.into(), decode_names(input)?)));
        let (detached, gone, ambiguous) = (list(input)?, list(input)?, decode_names(input)?);
        Ok(Self { detached, gone, ambiguous, corrections: Corrections::decode(input)? })
    }
}
