//! Reads the documents or items that may match a `find`.

use super::plan::Plan;
use super::request::FindQuery;
use crate::error::Result;
use crate::query::key::{self, Span, Tokens};
use crate::query::source::Record;
use crate::store::{Scan, Snapshot};

const CHANGES_PER_READ: usize = 512;

/// One part of a plan, and how far it has been read. A miss loses nothing.
pub enum Candidates {
    /// Everything after this sequence number.
    Feed(u64),
    /// The rows of an index, and the ids of those that have been read and not yet loaded.
    Index(Scan, Vec<String>),
    /// Both ends of a range of ids are read too, and it is left to the selector to turn them down.
    Id(Option<String>),
    Ids {
        after: Option<String>,
        end: Option<String>,
        descending: bool,
    },
}

impl Candidates {
    /// Last first.
    pub fn of(plan: &Plan, query: &FindQuery) -> Vec<Self> {
        if plan.reads_all(query) {
            return vec![Self::Feed(0)];
        }
        let (mut parts, descending) = (Vec::new(), plan.descending);
        for span in plan.spans.iter().rev() {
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
    pub fn next(
        &mut self,
        snapshot: &Snapshot,
        query: &FindQuery,
        batch: usize,
    ) -> Result<Option<Vec<Record>>> {
        let FindQuery { source, scope, extras, .. } = query;
        let records = match self {
            Self::Feed(seq) => {
                let mut records = source.changes(snapshot, *seq, CHANGES_PER_READ, *extras)?;
                let Some(last) = records.last() else { return Ok(None) };
                *seq = last.seq;
                records.retain(|record| record.scope == *scope);
                return Ok(Some(records));
            }
            Self::Index(scan, ids) => {
                if ids.is_empty() {
                    ids.extend(scan.next(snapshot, batch)?.iter().map(|(row, _)| key::id(row).into_owned()));
                }
                let records = source.load(snapshot, scope, ids, *extras)?;
                ids.clear();
                records
            }
            Self::Id(id) => {
                let records = source.load(snapshot, scope, id.as_slice(), *extras)?;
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
