//! Reads the documents or items that may match a `find`.

use super::plan::Plan;
use super::request::FindQuery;
use crate::error::Result;
use crate::query::key::{self, Span, Tokens};
use crate::query::scopes::Reach;
use crate::query::source::{Link, Record};
use crate::store::{Scan, Snapshot};

const CHANGES_PER_READ: usize = 512;

/// One part of a plan, and how far it has been read. A miss loses nothing.
enum Candidates {
    /// Everything after this sequence number.
    Feed(u64),
    /// The rows of an index, and those that have been read and not yet loaded.
    Index(Scan, Vec<Link>),
    /// Both ends of a range of ids are read too, and it is left to the selector to turn them down.
    Id(Option<String>),
    Ids {
        after: Option<String>,
        end: Option<String>,
        descending: bool,
    },
}

/// The candidates of one scope, or those of a crossing index.
pub struct Lane {
    scope: String,
    /// Last first.
    parts: Vec<Candidates>,
    batch: usize,
    pub records: std::vec::IntoIter<Record>,
}

impl Lane {
    pub fn new(plan: &Plan, query: &FindQuery, scope: &str, batch: usize) -> Self {
        let parts = Candidates::of(plan, query, scope);
        Self { scope: scope.to_owned(), parts, batch, records: Vec::new().into_iter() }
    }

    pub fn has_unread(&self) -> bool {
        !self.parts.is_empty()
    }

    /// Reads on, if its records are used up. Each batch is twice the last, up to `most`.
    pub fn refill(&mut self, snapshot: &Snapshot, query: &FindQuery, most: usize) -> Result<()> {
        let Some(part) = self.parts.last_mut().filter(|_| self.records.len() == 0) else { return Ok(()) };
        match part.next(snapshot, query, &self.scope, self.batch)? {
            Some(records) => (self.records, self.batch) = (records.into_iter(), most.min(self.batch * 2)),
            None => drop(self.parts.pop()),
        }
        Ok(())
    }
}

impl Candidates {
    /// Last first.
    fn of(plan: &Plan, query: &FindQuery, scope: &str) -> Vec<Self> {
        if plan.reads_all(query) {
            return vec![Self::Feed(0)];
        }
        let (mut parts, descending) = (Vec::new(), plan.descending);
        for span in plan.spans.iter().rev() {
            let span = &span.under(&key::string(key::RAW, scope));
            match plan.index {
                Some(index) => parts.push(Self::Index(
                    Scan::new(index.level(0), span.range()).descending(descending),
                    Vec::new(),
                )),
                None => parts.extend(Self::of_ids(span, descending).into_iter().flatten()),
            }
        }
        parts
    }

    fn of_ids(span: &Span, descending: bool) -> Option<[Self; 2]> {
        let id = |place: &[u8]| {
            Tokens(place).nth(1).filter(|token| token.tag == key::RAW).map(|token| token.text().into_owned())
        };
        let (low, high) = (id(&span.low), id(&span.high));
        if high.is_some() && low > high {
            return None;
        }
        let (after, end) = if descending { (high, low) } else { (low, high) };
        Some([Self::Ids { after: after.clone(), end, descending }, Self::Id(after)])
    }

    /// About `batch` more. `None` after the last.
    fn next(
        &mut self,
        snapshot: &Snapshot,
        query: &FindQuery,
        scope: &str,
        batch: usize,
    ) -> Result<Option<Vec<Record>>> {
        let FindQuery { source, scopes, extras, .. } = query;
        let records = match self {
            Self::Feed(seq) => {
                let mut records = source.changes(snapshot, *seq, CHANGES_PER_READ, *extras)?;
                let Some(last) = records.last() else { return Ok(None) };
                *seq = last.seq;
                records.retain(|record| scopes.reach == Reach::All || record.scope == scope);
                return Ok(Some(records));
            }
            Self::Index(scan, links) => {
                if links.is_empty() {
                    let rows = scan.next(snapshot, batch)?;
                    rows.iter().for_each(|(row, _)| links.push(Link::to(&key::scope(row), &key::id(row))));
                }
                let records = source.load(snapshot, links, *extras)?;
                links.clear();
                records
            }
            Self::Id(id) => {
                let records =
                    source.load(snapshot, id.as_ref().map(|id| Link::to(scope, id)).as_slice(), *extras)?;
                *id = None;
                records
            }
            Self::Ids { after, end, .. } if end.is_some() && after == end => Vec::new(),
            Self::Ids { after, end, descending } => {
                let mut records =
                    source.list(snapshot, scope, after.as_deref(), *descending, batch, *extras)?;
                let read = records.len();
                records.retain(|record| {
                    end.as_ref().is_none_or(|end| record.id == *end || (record.id < *end) != *descending)
                });
                *after = if records.len() < read {
                    end.clone()
                } else {
                    records.last().map(|last| last.id.clone())
                };
                records
            }
        };
        Ok(Some(records).filter(|records| !records.is_empty()))
    }
}
