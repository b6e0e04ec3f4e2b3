//! An index's definition, its tables, and the record of how far it has got.

use std::rc::Rc;

use bytes::Bytes;
use xxhash_rust::xxh64::xxh64;

use super::STATES;
use super::audit::{Audit, Audits};
use super::collation::Collator;
use super::mango::Path;
use super::source::{Source, Upgrade};
use crate::codec::{Decoder, Encoder, key_number, number_key};
use crate::documents::{Counters, Extras};
use crate::error::{ErrorKind, Result};
use crate::items::Items;
use crate::json::{ObjectWriter, Options};
use crate::store::{KeyRange, Scan, Snapshot, Table, Transaction};

/// Part of every index's number, so that a new format rebuilds them all.
const FORMAT: u64 = 1;
/// As `FORMAT`, for the views over events alone.
const EVENTS_FORMAT: u64 = 1 << 32;
pub const MAX_HEIGHT: usize = 8;
/// A level with more entries than this gets another above it.
const TOP_ENTRIES: u64 = 128;
/// The group level that keeps every key whole.
pub const EXACT: usize = u32::MAX as usize - 1;

/// A view's own code. Everything is JSON text.
pub trait Functions {
    /// `{ map, reduce, versioned }`: which of them may have changed their behaviour without changing their text.
    fn doubts(&self) -> String;

    /// What a Mango index passes each item through. A view's map does that itself.
    fn upgrade(&self) -> Option<Upgrade>;

    /// Maps the first of an array of documents, and as many more as it likes. Gives a line for each, which is an
    /// array of keys and values in turn.
    fn map(&self, documents: &str) -> Result<String>;

    /// `keys` is an array of `[key, id]`. With none, the values are earlier reductions.
    fn reduce(&self, keys: Option<&str>, values: &str) -> Result<String>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reduce {
    None,
    Count,
    Function,
}

/// How far an index is to get.
#[derive(Clone, Copy)]
pub struct Goal {
    pub seq: u64,
    /// Whether it must also have all its summaries.
    pub summarise: bool,
    /// Whether its audit must be finished, even if queries do not wait for that.
    pub thorough: bool,
}

pub enum Task {
    Update,
    Audit,
    AddLevel,
}

pub struct Index {
    pub(super) number: u64,
    pub(super) name: String,
    /// For a chained view, that of the first in the chain.
    pub(super) source: Source,
    /// The view whose groups this one maps, and their level.
    pub(super) parent: Option<(Box<Index>, usize)>,
    pub(super) is_mango: bool,
    /// Those of a Mango index, apart from the id. A view has none.
    pub(super) fields: Vec<Path>,
    /// Whether the scope comes after the key and the id in its order, and not before them.
    pub(super) is_crossing: bool,
    /// Where it reads each item's events, if it maps those in place of the value.
    pub(super) events: Option<Rc<Items>>,
    /// Where it reads when each item was changed, if its map is given that as `_info`.
    pub(super) info: Option<Rc<Items>>,
    pub(super) reduce: Reduce,
    /// `_sum` neither looks at keys nor fails, so they need not be spelled out for it.
    pub(super) reduces_by_key: bool,
    pub(super) functions: Box<dyn Functions>,
    pub(super) audit: Option<Audit>,
    pub(super) collator: Collator,
}

impl Index {
    /// The whole text of `definition` names the index, so it must change whenever the functions do.
    pub fn new(
        definition: &str,
        functions: Box<dyn Functions>,
        parent: Option<Index>,
        collator: &Collator,
        audits: &Audits,
        items: Option<&Rc<Items>>,
    ) -> Result<Self> {
        let options = Options::parse(definition, ErrorKind::BadRequest)?;
        let seed = match &parent {
            Some(parent) => parent.number,
            // Its keys are in byte order, and starting the collator is slow.
            None if options.get("packed").is_some() => FORMAT,
            None => collator.fingerprint() ^ FORMAT,
        };
        let events = if options.flag("events")? { items.cloned() } else { None };
        let seed = if events.is_some() { seed ^ EVENTS_FORMAT } else { seed };
        let level = options.count("group_level")?.map_or(EXACT, |level| level.min(EXACT));
        let mut fields = Path::parse_all(options.strings("fields")?.unwrap_or_default())?;
        // Rows end with the id anyway, and nothing after it can matter.
        fields.truncate(fields.iter().position(Path::is_id).unwrap_or(usize::MAX));
        let (number, audit) =
            audits.enrol(Self::number_of(xxh64(definition.as_bytes(), seed)), &functions.doubts())?;
        Ok(Self {
            number,
            audit,
            name: options.string("name")?.unwrap_or_default().to_owned(),
            source: Source::new(options.string("collection")?, functions.upgrade()),
            parent: parent.map(|parent| (Box::new(parent), level)),
            is_mango: options.get("fields").is_some(),
            fields,
            is_crossing: options.flag("crossing")?,
            events,
            info: if options.flag("info")? { items.cloned() } else { None },
            reduce: match options.string("reduce")? {
                None => Reduce::None,
                Some("_count") => Reduce::Count,
                Some(_) => Reduce::Function,
            },
            reduces_by_key: options.string("reduce")? != Some("_sum"),
            functions,
            collator: collator.clone(),
        })
    }

    /// The top bit keeps its tables clear of the fixed ones.
    pub(super) fn number_of(hash: u64) -> u64 {
        hash >> 8 | 1 << 56
    }

    /// Level 0 holds the rows, and the others summaries.
    pub(super) fn level(&self, level: usize) -> Table {
        Tables(self.number).level(level)
    }

    /// document or group → the rows that it emitted.
    pub(super) fn emitted(&self) -> Table {
        Tables(self.number).emitted(self.parent.is_some())
    }

    pub(super) fn state(&self, snapshot: &Snapshot) -> Result<State> {
        let number = self.number;
        let stored = snapshot.get(STATES, number_key(number))?;
        stored.map_or(Ok(State { number, ..State::default() }), |stored| State::decode(number, &stored))
    }

    /// Whether it shows the source as it was at a sequence number, or at a later one.
    pub(super) fn has_reached(&self, snapshot: &Snapshot, state: &State, seq: u64) -> Result<bool> {
        Ok(state.whole_at >= seq
            || self.source.changes(snapshot, state.seq, 1, Extras::default())?.is_empty())
    }

    pub(super) fn lacks_summaries(&self, state: &State) -> bool {
        let entries = if state.height == 0 { state.rows } else { state.top_entries };
        !self.is_mango && entries > TOP_ENTRIES && state.height < MAX_HEIGHT
    }

    /// Whether a query can go ahead that needs the changes up to `seq`, or with `None` all of them and summaries too.
    pub(super) fn is_ready(&self, snapshot: &Snapshot, state: &State, seq: Option<u64>) -> Result<bool> {
        let needed = seq.unwrap_or(u64::MAX);
        for index in std::iter::successors(Some(self), |index| Some(&index.parent.as_ref()?.0)) {
            if let Some(audit) = index.audit.as_ref().filter(|_| needed > 0)
                && !audit.passes(&index.state(snapshot)?, needed, false)
            {
                return Ok(false);
            }
        }
        Ok((seq.is_some() || !self.lacks_summaries(state)) && self.has_reached(snapshot, state, needed)?)
    }

    /// What it must do next to reach the goal. A chained view's parent must have got there first.
    pub fn next_task(&self, snapshot: &Snapshot, goal: Goal) -> Result<Option<Task>> {
        let state = self.state(snapshot)?;
        Ok(if !self.has_reached(snapshot, &state, goal.seq)? {
            Some(Task::Update)
        } else if self.audit.as_ref().is_some_and(|audit| !audit.passes(&state, goal.seq, goal.thorough)) {
            Some(Task::Audit)
        } else {
            (goal.summarise && self.lacks_summaries(&state)).then_some(Task::AddLevel)
        })
    }

    /// `{ rows, seq, latest }`. The last two are equal if it is up to date.
    pub fn status(&self, snapshot: &Snapshot) -> Result<String> {
        let state = self.state(snapshot)?;
        let latest = Counters::load(snapshot)?.seq;
        let seq = if self.has_reached(snapshot, &state, latest)? { latest } else { state.seq };
        Ok(ObjectWriter::default()
            .number("rows", state.rows)
            .number("seq", seq)
            .number("latest", latest)
            .finish())
    }
}

/// The tables of the index with this number.
pub struct Tables(pub u64);

impl Tables {
    pub fn level(&self, level: usize) -> Table {
        Table::collated(self.0 << 4 | level as u64)
    }

    pub fn emitted(&self, is_chained: bool) -> Table {
        if is_chained { Table::collated(self.0 << 4 | 14) } else { Table::filtered(self.0 << 4 | 14) }
    }

    /// scope → how many rows of it a crossing index has.
    pub fn scopes(&self) -> Table {
        Table::plain(self.0 << 4 | 13)
    }

    /// The groups of its parent that a chained view has yet to map again.
    pub fn pending(&self) -> Table {
        Table::plain(self.0 << 4 | 15)
    }

    /// All the rows of a packed index. It is never chained, so it takes that table, and is dropped with it.
    pub fn packed(&self) -> Table {
        self.pending()
    }
}

#[derive(Clone, Default)]
pub struct State {
    pub number: u64,
    /// How far it has read the feed.
    pub seq: u64,
    /// When it last got to the end of the feed. Passing a number is not enough: a document that was written
    /// before it, and again since, has moved further on.
    pub whole_at: u64,
    pub rows: u64,
    /// How many levels of summaries there are. All of them are always exact.
    pub height: usize,
    pub top_entries: u64,
    /// Drawn anew at each write.
    pub stamp: u64,
    pub used_at: u64,
    /// The number of a chained view's parent, or 0.
    pub parent: u64,
    pub group_level: usize,
    /// How far a chained view has got in its first pass over its parent.
    pub first_pass: Bytes,
    /// Drawn at its first write, so that an index which was dropped and built again is known for another.
    pub birth: u64,
}

impl State {
    pub fn is_stored(&self) -> bool {
        self.stamp != 0
    }

    pub fn all(snapshot: &Snapshot) -> Result<Vec<Self>> {
        let mut states = Vec::new();
        for (key, stored) in Scan::new(STATES, KeyRange::ALL).all(snapshot)? {
            states.push(Self::decode(key_number(&key)?, &stored)?);
        }
        Ok(states)
    }

    fn decode(number: u64, stored: &Bytes) -> Result<Self> {
        let mut input = Decoder::new(stored);
        Ok(Self {
            number,
            seq: input.number()?,
            whole_at: input.number()?,
            rows: input.number()?,
            height: input.count()?.min(MAX_HEIGHT),
            top_entries: input.number()?,
            stamp: input.number()?,
            used_at: input.number()?,
            parent: input.number()?,
            group_level: input.count()?,
            first_pass: input.bytes()?,
            birth: if input.is_empty() { 0 } else { input.number()? },
        })
    }

    pub fn save(&self, transaction: &mut Transaction, collator: &Collator) {
        let mut out = Encoder::default();
        out.number(self.seq)
            .number(self.whole_at)
            .number(self.rows)
            .count(self.height)
            .number(self.top_entries);
        out.number(collator.host.random_u64()).number(collator.host.now());
        out.number(self.parent).count(self.group_level).bytes(&self.first_pass).number(self.birth);
        transaction.put(STATES, number_key(self.number), out.finish());
    }
}
