//! Carries out the plan of a `find`.

use super::candidates::Lane;
use super::path::project;
use super::plan::Plan;
use super::request::{FindQuery, Position, write_bookmark};
use crate::collections::{Gather, sort_by};
use crate::error::Result;
use crate::json::{ObjectWriter, RowWriter};
use crate::query::source::{Link, Record};
use crate::store::{RowJob, Snapshot, Step, unless_missed};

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
    let read = plan.index.filter(|_| !plan.reads_all(&query));
    if let Some(index) = read
        && !index.is_ready(snapshot, &index.state(snapshot)?, seq)?
    {
        return Ok(Err(&index.name));
    }
    if let Some(reply) = query.scopes.too_wide(snapshot, read)? {
        return Ok(Ok(reply));
    }
    let limit = if query.finds_nothing { 0 } else { query.limit.unwrap_or(usize::MAX) };
    let wanted = if plan.is_ordered { limit.saturating_add(query.skip).min(MAX_BATCH) } else { MAX_BATCH };
    let (names, share) =
        (&query.scopes.names, |batch: usize| batch.div_ceil(query.scopes.names.len().max(1)));
    let mut search = Search {
        due: names.iter().map(|scope| Box::new(Lane::new(plan, &query, scope, share(wanted)))).gather(),
        heads: Vec::new(),
        is_ordered: plan.is_ordered && !plan.reads_all(&query),
        skip: query.skip,
        limit,
        most_batch: share(MAX_BATCH).max(16),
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
    /// The lanes whose next match is yet to be found.
    #[expect(clippy::vec_box, reason = "they move to `heads` and back for each match")]
    due: Vec<Box<Lane>>,
    /// The next match of each other lane, last first, if lanes come in order.
    heads: Vec<(Position, Record, Box<Lane>)>,
    is_ordered: bool,
    skip: usize,
    limit: usize,
    most_batch: usize,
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
        if self.limit > 0 && !self.due.is_empty() {
            for lane in &mut self.due {
                unless_missed(lane.refill(snapshot, &self.query, self.most_batch))?;
            }
            snapshot.require_loaded()?;
            self.judge(rows);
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

    /// Goes on until some lane must be read further.
    fn judge(&mut self, rows: &mut RowWriter) {
        let mut unread = Vec::new();
        while self.limit > 0 {
            if let Some(mut lane) = self.due.pop() {
                match self.next_match(&mut lane) {
                    Some((position, record)) => {
                        let place =
                            self.heads.partition_point(|head| self.query.compare(&head.0, &position).is_gt());
                        self.heads.insert(place, (position, record, lane));
                    }
                    None if lane.has_unread() => unread.push(lane),
                    None => {}
                }
            } else if let Some((position, record, lane)) = self.heads.pop_if(|_| unread.is_empty()) {
                self.write(position, record.json.as_deref().unwrap_or_default(), rows);
                self.due.push(lane);
            } else {
                break;
            }
        }
        self.due = unread;
        if self.waiting.len() / 2 > self.skip.saturating_add(self.limit) {
            self.sort();
        }
    }

    /// Matches that come in no order are set aside, and none is given.
    fn next_match(&mut self, lane: &mut Lane) -> Option<(Position, Record)> {
        for mut record in &mut lane.records {
            let Some(size) = record.json.as_ref().map(String::len) else { continue };
            self.examined += 1;
            let Some(position) = self.query.place(&record) else { continue };
            if self.is_ordered {
                return Some((position, record));
            }
            self.kept_bytes = self.kept_bytes.saturating_add(size);
            if self.kept_bytes > KEPT_BYTES {
                record.json = None;
            }
            self.waiting.push((position, record));
        }
        None
    }

    /// Sorts the matches that wait, and drops those that the limit has no room for.
    fn sort(&mut self) {
        sort_by(&mut self.waiting, |left, right| self.query.compare(&left.0, &right.0));
        self.waiting.truncate(self.skip.saturating_add(self.limit));
    }

    fn write_waiting(&mut self, snapshot: &Snapshot, rows: &mut RowWriter) -> Result<()> {
        let FindQuery { source, extras, .. } = &self.query;
        let next = self.waiting.len().saturating_sub(MAX_BATCH * 4);
        let unread = self.waiting[next..].iter().rev().filter(|(_, record)| record.json.is_none());
        let links: Vec<Link> = unread.map(|(_, record)| Link::to(&record.scope, &record.id)).gather();
        let mut reread = source.load(snapshot, &links, *extras)?.into_iter();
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
