//! Remembers how refused changes were first written, after later edits have corrected them.
//!
//! A form that was read before the correction still holds what was taken out. Against the corrected change, saving it
//! would look like putting that back.

use std::rc::Rc;

use crate::codec::{Decoder, Encoder, corrupt};
use crate::collections::{Gather, Map, Set};
use crate::crdt::fold::{History, State, Version};
use crate::crdt::format::{Change, Name};
use crate::error::{ErrorKind, Result};

/// All of this is written again with every push of the item.
const MOST_BYTES: usize = 32 << 10;
const MOST_CORRECTIONS: usize = 50;

struct Correction {
    /// A version that includes these shows the same with it as without.
    heads: Vec<Name>,
    altered: Vec<Name>,
    /// Those changes as they were, unless they were too much to keep.
    originals: Vec<Rc<Change>>,
}

/// Oldest first.
#[derive(Default)]
pub struct Corrections(Vec<Correction>);

impl Corrections {
    pub fn add(&mut self, heads: Vec<Name>, originals: Vec<Rc<Change>>) {
        let altered = originals.iter().map(|change| change.id.clone()).gather();
        self.0.push(Correction { heads, altered, originals });
        self.0.drain(..self.0.len().saturating_sub(MOST_CORRECTIONS));
        let mut bytes = 0;
        for correction in self.0.iter_mut().rev() {
            bytes += correction.originals.iter().map(|change| change.size()).sum::<usize>();
            if bytes > MOST_BYTES {
                correction.originals.clear();
            }
        }
    }

    /// Forgets the content of changes that were made before a time. Returns whether there was any.
    pub fn trim(&mut self, before: u64) -> bool {
        let is_old =
            |correction: &&mut Correction| correction.originals.iter().any(|change| change.at < before);
        self.0.iter_mut().filter(is_old).map(|correction| correction.originals.clear()).count() > 0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Undoes the corrections that a version is from before, and folds it. `None` if there are none.
    pub fn as_written(
        &self,
        current: &History,
        heads: &[Name],
        version_in: &dyn Fn(&History, &[Name]) -> Version,
        reattach: &dyn Fn(&Rc<Change>) -> Rc<Change>,
    ) -> Result<Option<(History, State)>> {
        let (mut earlier, mut differs) = (None::<History>, false);
        for Correction { heads: later, altered, originals } in self.0.iter().rev() {
            let history = earlier.as_ref().unwrap_or(current);
            let (version, corrected) = (version_in(history, heads), version_in(history, later));
            if version.includes(&corrected) || !corrected.includes(&version) {
                break;
            }
            let changes = (0..history.len()).map(|change| history.change(change)).chain(originals);
            let changes: Map<&Name, &Rc<Change>> = changes.map(|change| (&change.id, change)).gather();
            let changes: Vec<_> = changes.into_values().map(reattach).gather();
            let history = earlier.insert(History::of_part(changes.iter()));

            let changes = history.between(&Version::default(), &version_in(history, heads));
            let ids: Set<&Name> =
                changes.into_iter().map(|change| &history.change(change).id).chain(heads).gather();
            let alters_it = altered.iter().any(|id| ids.contains(id));
            if alters_it && originals.is_empty() {
                return Err(ErrorKind::VersionUnavailable.because(
                    "That version holds refused content which has been corrected since. Read the item again.",
                ));
            }
            differs |= alters_it;
        }
        Ok(earlier.filter(|_| differs).map(|history| {
            let mut state = State::default();
            state.advance(&history, version_in(&history, heads));
            (history, state)
        }))
    }

    pub fn encode(&self, out: &mut Encoder) {
        out.count(self.0.len());
        for Correction { heads, altered, originals } in &self.0 {
            encode_names(heads, out);
            encode_names(altered, out);
            out.count(originals.len());
            originals.iter().for_each(|change| _ = out.text(change.text()));
        }
    }

    pub fn decode(input: &mut Decoder) -> Result<Self> {
        let correction = |input: &mut Decoder| {
            let (heads, altered) = (decode_names(input)?, decode_names(input)?);
            let originals =
                input.list(|input| Change::parse(input.bytes()?).map(Rc::new).map_err(corrupt))?;
            Ok(Correction { heads, altered, originals })
        };
        input.list(correction).map(Self)
    }
}

pub fn encode_names(names: &[Name], out: &mut Encoder) {
    out.count(names.len());
    names.iter().for_each(|name| _ = out.text(name));
}

pub fn decode_names(input: &mut Decoder) -> Result<Vec<Name>> {
    input.list(|input| input.text().map(Name::from))
}
