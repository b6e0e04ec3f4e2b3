//! The manifest row: the runs of every table, as of the last flush.

use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;

use super::head::Head;
use super::page::PageRef;
use super::row;
use super::table::Table;
use crate::codec::{Decoder, Encoder, corrupt};
use crate::error::Result;

#[derive(Clone)]
pub struct Manifest {
    pub next_row: u64,
    pub tables: Vec<TableRuns>,
    /// Rows that no run uses any more. They wait for a later flush, so that readers at work can finish.
    pub garbage: Vec<u64>,
}

#[derive(Clone)]
pub struct TableRuns {
    pub table: Table,
    /// The root of each run, oldest first. A later run overrides an earlier one.
    pub runs: Vec<Rc<PageRef>>,
    /// The runs of an unfinished merge. The first of them is its output so far.
    pub merging: Range<usize>,
}

impl Default for Manifest {
    fn default() -> Self {
        Self { next_row: row::FIRST_PAGE, tables: Vec::new(), garbage: Vec::new() }
    }
}

impl Manifest {
    pub fn runs(&self, table: Table) -> &[Rc<PageRef>] {
        self.tables.iter().find(|runs| runs.table == table).map_or(&[], |runs| &runs.runs)
    }

    /// The size of all the pages.
    pub fn bytes(&self) -> u64 {
        let runs = self.tables.iter().flat_map(|table| &table.runs);
        runs.fold(0, |sum, run| sum.saturating_add(run.total_bytes))
    }

    /// Whether there is enough here that freeing some of it could matter.
    pub fn deserves_reserve(&self, reserve_bytes: usize) -> bool {
        let mut runs = self.tables.iter().flat_map(|table| &table.runs);
        reserve_bytes > 0
            && (self.bytes() >= reserve_bytes as u64 / 4 || runs.any(|run| run.has_outside_values))
    }

    /// Its row, as written by the flush that made `head`.
    pub fn to_row(&self, head: Head) -> (u64, Bytes) {
        let (number, mut payload) = (row::MANIFEST + head.flushed, Encoder::default());
        self.encode(&mut payload);
        (number, row::seal(&mut payload, number, head.instance))
    }

    fn encode(&self, out: &mut Encoder) {
        out.number(self.next_row).count(self.tables.len());
        for table in &self.tables {
            out.number(table.table.0).count(table.runs.len());
            table.runs.iter().for_each(|run| run.encode(out));
            out.count(table.merging.start).count(table.merging.end);
        }
        out.count(self.garbage.len());
        for &row in &self.garbage {
            out.number(row);
        }
    }

    pub fn decode(payload: &Bytes) -> Result<Self> {
        let mut input = Decoder::new(payload);
        let manifest = Self {
            next_row: input.number()?,
            tables: input.list(|input| {
                let (table, runs) = (Table(input.number()?), input.list(PageRef::decode)?);
                Ok(TableRuns { table, runs, merging: input.count()?..input.count()? })
            })?,
            garbage: input.list(Decoder::number)?,
        };
        let sound = (row::FIRST_PAGE..row::RESERVE).contains(&manifest.next_row)
            && manifest.tables.iter().all(|table| table.runs.get(table.merging.clone()).is_some());
        if sound { Ok(manifest) } else { Err(corrupt("the manifest is out of range")) }
    }
}
