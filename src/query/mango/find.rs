//! Carries out the plan of a `find`.

use super::path::project;
use super::plan::Plan;
use super::request::{FindQuery, Position, write_bookmark};
use crate::collections::sort_by;
use crate::error::Result;
use crate::host::LocalFuture;
use crate::json::{ObjectWriter, RowWriter};
use crate::query::key::{self, Span, Tokens};
use crate::query::source::Record;
use crate::slices::Slices;
use crate::store::{Scan, Snapshot};

const MAX_BATCH: usize = 2048;
/// Matches that wait to be sorted keep their text up to this much in all. The rest are read a second time.
const KEPT_BYTES: usize = 8 << 20;

pub enum Found<'a> {
    /// The reply without its documents.
    Reply(String),
    /// The index of this name must catch up first.
    Behind(&'a str),
}

/// Writes the documents, unless the plan's index lacks a change up to `seq`, or with no `seq`, any change.
pub async fn find<'a>(
    snapshot: &Snapshot,
    query: &FindQuery,
    plan: &Plan<'a>,
    seq: Option<u64>,
    rows: &mut RowWriter<'_>,
) -> Result<Found<'a>> {
    if let Some(index) = plan.index
        && !index.is_ready(snapshot, &index.state(snapshot).await?, seq).await?
    {
        return Ok(Found::Behind(&index.name));
    }
    let limit = if query.finds_nothing { 0 } else { query.limit.unwrap_or(usize::MAX) };
    let mut search = Search {
        snapshot,
        query,
        rows,
        slices: Slices::new(&query.selector.collator.host),
        is_ordered: plan.is_ordered && !plan.reads_all(query),
        skip: query.skip,
        limit,
        batch: if plan.is_ordered { limit.saturating_add(query.skip).min(MAX_BATCH) } else { MAX_BATCH },
        waiting: Vec::new(),
        kept_bytes: 0,
        examined: 0,
        last: query.bookmark.clone(),
    };
    if plan.reads_all(query) {
        search.read_feed().await?;
    } else {
        for span in &plan.spans {
            match plan.index {
                Some(index) => {
                    search
                        .read_index(Scan::new(index.level(0), span.range()).descending(plan.descending))
                        .await?
                }
                None => search.read_ids(span, plan.descending).await?,
            }
        }
    }
    search.write_waiting().await?;

    let mut reply = ObjectWriter::default();
    if query.limit.is_some() {
        reply.string("bookmark", &search.last.as_ref().map(write_bookmark).unwrap_or_default());
    }
    if query.execution_stats {
        let mut stats = ObjectWriter::default();
        stats
            .number("total_docs_examined", search.examined)
            .number("results_returned", (limit - search.limit) as u64);
        reply.raw("execution_stats", &stats.finish());
    }
    Ok(Found::Reply(reply.finish()))
}

struct Search<'a, 'w> {
    snapshot: &'a Snapshot,
    query: &'a FindQuery,
    rows: &'a mut RowWriter<'w>,
    slices: Slices,
    is_ordered: bool,
    skip: usize,
    limit: usize,
    batch: usize,
    /// Matches that came out of order.
    waiting: Vec<(Position, Record)>,
    kept_bytes: usize,
    examined: u64,
    last: Option<Position>,
}

impl Search<'_, '_> {
    async fn read_feed(&mut self) -> Result<()> {
        let FindQuery { source, scope, extras, .. } = self.query;
        let mut seq = 0;
        while self.limit > 0 {
            let mut records = source.changes(self.snapshot, seq, MAX_BATCH / 4, *extras).await?;
            let Some(last) = records.last() else { break };
            seq = last.seq;
            records.retain(|record| record.scope == *scope);
            self.judge(records).await;
        }
        Ok(())
    }

    async fn read_index(&mut self, mut scan: Scan) -> Result<()> {
        let FindQuery { source, scope, extras, .. } = self.query;
        while self.limit > 0 {
            let mut ids = Vec::new();
            for (row, _) in scan.next(self.snapshot, self.batch).await? {
                ids.push(key::id(&row).into_owned());
            }
            if ids.is_empty() {
                break;
            }
            self.judge(source.load(self.snapshot, scope, &ids, *extras).await?).await;
        }
        Ok(())
    }

    /// Reads both ends of the span too, and leaves it to the selector to turn them down.
    async fn read_ids(&mut self, span: &Span, descending: bool) -> Result<()> {
        let FindQuery { source, scope, extras, .. } = self.query;
        let id = |place: &[u8]| {
            Tokens(place).nth(1).filter(|token| token.tag == key::RAW).map(|token| token.text().into_owned())
        };
        let (low, high) = (id(&span.low), id(&span.high));
        if high.is_some() && low > high {
            return Ok(());
        }
        let (mut after, end) = if descending { (high, low) } else { (low, high) };
        if after.is_some() {
            self.judge(source.load(self.snapshot, scope, after.as_slice(), *extras).await?).await;
        }
        while self.limit > 0 && (end.is_none() || after != end) {
            let mut records =
                source.list(self.snapshot, scope, after.as_deref(), descending, self.batch, *extras).await?;
            let read = records.len();
            records.retain(|record| {
                end.as_ref().is_none_or(|end| record.id == *end || (record.id < *end) != descending)
            });
            let is_last = records.is_empty() || records.len() < read;
            after = records.last().map(|record| record.id.clone());
            self.judge(records).await;
            if is_last {
                break;
            }
        }
        Ok(())
    }

    fn judge(&mut self, records: Vec<Record>) -> LocalFuture<'_, ()> {
        Box::pin(async move {
            for mut record in records {
                let Some(json) = record.json.as_ref().filter(|_| self.limit > 0) else { continue };
                self.examined += 1;
                let Some(position) = self.query.place(&record.id, json) else { continue };
                if self.is_ordered {
                    self.write(position, json);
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
            self.slices.rest().await;
        })
    }

    /// Sorts the matches that wait, and drops those that the limit has no room for.
    fn sort(&mut self) {
        sort_by(&mut self.waiting, |left, right| self.query.compare(&left.0, &right.0));
        self.waiting.truncate(self.skip.saturating_add(self.limit));
    }

    async fn write_waiting(&mut self) -> Result<()> {
        let FindQuery { source, scope, extras, .. } = self.query;
        self.sort();
        for matches in std::mem::take(&mut self.waiting).chunks_mut(MAX_BATCH * 4) {
            let mut ids = Vec::new();
            for (_, record) in matches.iter().filter(|(_, record)| record.json.is_none()) {
                ids.push(record.id.clone());
            }
            let mut reread = source.load(self.snapshot, scope, &ids, *extras).await?.into_iter();
            for (position, record) in matches {
                if let Some(json) = record.json.take().or_else(|| reread.next()?.json) {
                    self.write(std::mem::take(position), &json);
                }
            }
            self.slices.rest().await;
        }
        Ok(())
    }

    fn write(&mut self, position: Position, json: &str) {
        if self.skip > 0 {
            self.skip -= 1;
            return;
        }
        self.limit = self.limit.saturating_sub(1);
        self.last = Some(position);
        match &self.query.fields[..] {
            [] => self.rows.push(json),
            fields => self.rows.push(&project(fields, json)),
        }
    }
}
