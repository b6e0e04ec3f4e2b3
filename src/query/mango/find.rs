//! Carries out the plan of a `find`.

use super::candidates::Candidates;
use super::path::project;
use super::plan::Plan;
use super::request::{FindQuery, Position, write_bookmark};
use crate::collections::{Gather, sort_by};
use crate::error::Result;
use crate::json::{ObjectWriter, RowWriter};
use crate::query::source::Record;
use crate::store::{RowJob, Snapshot, Step};

const MAX_BATCH: usize = 2048;
/// Matches that wait to be sorted keep their text up to this much in all. The rest are read a second time.
const KEPT_BYTES: usize = 8 << 20;

/// Writes the documents. It gives the name of the plan's index instead, if that lacks a change up to `seq`, or with
/// no `seq`, any change.
pub fn find<'a>(
    snapshot: &Snapshot,
    query: FindQuery,
    plan: &Plan<'a>,
    seq: Option<u64>,
) -> Result<std::result::Result<RowJob<'static>, &'a str>> {
    if let Some(index) = plan.index
        && !index.is_ready(snapshot, &index.state(snapshot)?, seq)?
    {
        return Ok(Err(&index.name));
    }
    let limit = if query.finds_nothing { 0 } else { query.limit.unwrap_or(usize::MAX) };
    let mut search = Search {
        candidates: Candidates::of(plan, &query),
        is_ordered: plan.is_ordered && !plan.reads_all(&query),
        skip: query.skip,
        limit,
        batch: if plan.is_ordered { limit.saturating_add(query.skip).min(MAX_BATCH) } else { MAX_BATCH },
        waiting: Vec::new(),
        is_sorted: false,
        kept_bytes: 0,
        examined: 0,
        returned: 0,
        last: query.bookmark.clone(),
        query,
    };
    Ok(Ok(Box::new(move |snapshot, rows| search.step(snapshot, rows))))
}

struct Search {
    query: FindQuery,
    /// Last first.
    candidates: Vec<Candidates>,
    is_ordered: bool,
    skip: usize,
    limit: usize,
    batch: usize,
    /// Matches that came out of order. Once all are there they are sorted, last first.
    waiting: Vec<(Position, Record)>,
    is_sorted: bool,
    kept_bytes: usize,
    examined: u64,
    returned: u64,
    last: Option<Position>,
}

impl Search {
    fn step(&mut self, snapshot: &Snapshot, rows: &mut RowWriter) -> Result<Step<String>> {
        if let Some(candidates) = self.candidates.last_mut().filter(|_| self.limit > 0) {
            match candidates.next(snapshot, &self.query, self.batch)? {
                Some(records) => self.judge(records, rows),
                None => drop(self.candidates.pop()),
            }
        } else if self.waiting.is_empty() {
            return Ok(Step::Done(self.reply()));
        } else if std::mem::replace(&mut self.is_sorted, true) {
            self.write_waiting(snapshot, rows)?;
        } else {
            self.sort();
            self.waiting.reverse();
        }
        Ok(Step::Continue)
    }

    fn reply(&self) -> String {
        let mut reply = ObjectWriter::default();
        if self.query.limit.is_some() {
            reply.string("bookmark", &self.last.as_ref().map(write_bookmark).unwrap_or_default());
        }
        if self.query.execution_stats {
            let mut stats = ObjectWriter::default();
            stats.number("total_docs_examined", self.examined).number("results_returned", self.returned);
            reply.raw("execution_stats", &stats.finish());
        }
        reply.finish()
    }

    fn judge(&mut self, records: Vec<Record>, rows: &mut RowWriter) {
        for mut record in records {
            let Some(json) = record.json.as_ref().filter(|_| self.limit > 0) else { continue };
            self.examined += 1;
            let Some(position) = self.query.place(&record.id, json) else { continue };
            if self.is_ordered {
                self.write(position, json, rows);
                continue;
            }
            self.kept_bytes = self.kept_bytes.saturating_add(json.len());
            if self.kept_bytes > KEPT_BYTES {
                record.json = None;
            }
            self.waiting.push((position, record));
        }
        if self.waiting.len() / 2 > self.skip.saturating_add(self.limit) {
            self.sort();
        }
        self.batch = MAX_BATCH.min(self.batch * 2);
    }

    /// Sorts the matches that wait, and drops those that the limit has no room for.
    fn sort(&mut self) {
        sort_by(&mut self.waiting, |left, right| self.query.compare(&left.0, &right.0));
        self.waiting.truncate(self.skip.saturating_add(self.limit));
    }

    fn write_waiting(&mut self, snapshot: &Snapshot, rows: &mut RowWriter) -> Result<()> {
        let FindQuery { source, scope, extras, .. } = &self.query;
        let next = self.waiting.len().saturating_sub(MAX_BATCH * 4);
        let unread = self.waiting[next..].iter().rev().filter(|(_, record)| record.json.is_none());
        let ids: Vec<String> = unread.map(|(_, record)| record.id.clone()).gather();
        let mut reread = source.load(snapshot, scope, &ids, *extras)?.into_iter();
        for (position, record) in self.waiting.split_off(next).into_iter().rev() {
            if let Some(json) = record.json.or_else(|| reread.next()?.json) {
                self.write(position, &json, rows);
            }
        }
        Ok(())
    }

    fn write(&mut self, position: Position, json: &str, rows: &mut RowWriter) {
        if self.skip > 0 {
            self.skip -= 1;
            return;
        }
        self.limit = self.limit.saturating_sub(1);
        self.returned += 1;
        self.last = Some(position);
        match &self.query.fields[..] {
            [] => rows.push(json),
            fields => rows.push(&project(fields, json)),
        }
    }
}
