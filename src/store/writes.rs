//! Writes that are not in pages yet: those of a transaction, of a commit, or of the whole log.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Bound;

use bytes::Bytes;

use super::page::{Node, Value};
use super::table::{Collation, KeyRange, Order, Table};
use crate::codec::{Decoder, Encoder};
use crate::error::Result;

#[derive(Clone, Default)]
pub struct Writes {
    pub tables: Vec<TableWrites>,
    /// The size of all that was written, overwritten entries included, as in the log.
    pub bytes: usize,
}

#[derive(Clone)]
pub struct TableWrites {
    pub table: Table,
    /// Whether everything older than these entries is gone.
    pub cleared: bool,
    order: Order,
    /// `None` deletes.
    entries: BTreeMap<OrderedKey, Option<Bytes>>,
}

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    pub fn has_deletions(&self) -> bool {
        self.tables.iter().any(|writes| writes.cleared || writes.entries.values().any(Option::is_none))
    }

    pub fn table(&self, table: Table) -> Option<&TableWrites> {
        self.tables.iter().find(|writes| writes.table == table)
    }

    fn table_mut(&mut self, table: Table, collation: &Collation) -> &mut TableWrites {
        let index = self.tables.iter().position(|writes| writes.table == table).unwrap_or_else(|| {
            let order = table.order(collation);
            self.tables.push(TableWrites { table, cleared: false, order, entries: BTreeMap::new() });
            self.tables.len() - 1
        });
        &mut self.tables[index]
    }

    pub fn set(&mut self, table: Table, key: Bytes, value: Option<Bytes>, collation: &Collation) {
        self.bytes += key.len() + value.as_ref().map_or(0, Bytes::len) + 4;
        let writes = self.table_mut(table, collation);
        writes.entries.insert(writes.key(key), value);
    }

    pub fn clear(&mut self, table: Table, collation: &Collation) {
        let writes = self.table_mut(table, collation);
        writes.cleared = true;
        writes.entries.clear();
    }

    /// Lays later writes over these.
    pub fn absorb(&mut self, later: Writes) {
        self.bytes += later.bytes;
        for later in later.tables {
            match self.tables.iter_mut().find(|writes| writes.table == later.table) {
                Some(writes) if later.cleared => *writes = later,
                Some(writes) => writes.absorb(later.entries),
                None => self.tables.push(later),
            }
        }
    }

    pub fn encode(&self, out: &mut Encoder) {
        for writes in &self.tables {
            out.number(writes.table.0).flag(writes.cleared).count(writes.entries.len());
            for (key, value) in &writes.entries {
                out.bytes(&key.bytes).flag(value.is_some());
                if let Some(value) = value {
                    out.bytes(value);
                }
            }
        }
    }

    pub fn decode(payload: &Bytes, collation: &Collation) -> Result<Self> {
        let mut input = Decoder::new(payload);
        let mut writes = Self::default();
        while !input.is_empty() {
            let table = Table(input.number()?);
            if input.flag()? {
                writes.clear(table, collation);
            }
            for _ in 0..input.count()? {
                let key = input.bytes()?;
                let value = if input.flag()? { Some(input.bytes()?) } else { None };
                writes.set(table, key, value, collation);
            }
        }
        Ok(writes)
    }
}

impl TableWrites {
    fn key(&self, bytes: Bytes) -> OrderedKey {
        OrderedKey { bytes, order: self.order.clone() }
    }

    /// The smaller map goes into the larger, since comparing keys is the cost.
    fn absorb(&mut self, mut other: BTreeMap<OrderedKey, Option<Bytes>>) {
        let is_swapped = other.len() > self.entries.len();
        if is_swapped {
            std::mem::swap(&mut self.entries, &mut other);
        }
        for (key, value) in other {
            let restore = is_swapped.then(|| key.clone());
            if let (Some(later), Some(key)) = (self.entries.insert(key, value), restore) {
                self.entries.insert(key, later);
            }
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.keys().map(|key| &key.bytes[..])
    }

    pub fn get(&self, key: &Bytes) -> Option<Value> {
        self.entries.get(&self.key(key.clone())).cloned().map(Value::from)
    }

    pub fn nodes<'a>(&'a self, range: &'a KeyRange, descending: bool) -> Box<dyn Iterator<Item = Node> + 'a> {
        // The map is given one bound only, because it panics on bounds that cross.
        let bound = |bound: &Bound<Bytes>| bound.clone().map(|key| self.key(key));
        let node = |(key, value): (&OrderedKey, &Option<Bytes>)| {
            Node::Entry(key.bytes.clone(), value.clone().into())
        };
        if descending {
            let entries = self.entries.range((Bound::Unbounded, bound(&range.high))).rev();
            Box::new(entries.take_while(|(key, _)| !range.starts_after(&key.bytes, &self.order)).map(node))
        } else {
            let entries = self.entries.range((bound(&range.low), Bound::Unbounded));
            Box::new(entries.take_while(|(key, _)| !range.ends_before(&key.bytes, &self.order)).map(node))
        }
    }
}

/// A key that carries its table's order, since a `BTreeMap` takes no comparator.
#[derive(Clone)]
struct OrderedKey {
    bytes: Bytes,
    order: Order,
}

impl Ord for OrderedKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.order.compare(&self.bytes, &other.bytes)
    }
}

impl PartialOrd for OrderedKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for OrderedKey {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

impl Eq for OrderedKey {}
