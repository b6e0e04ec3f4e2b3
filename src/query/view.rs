//! Answers a view query.

use super::index::{Index, State};
use super::key::{self, Span};
use super::reduce::Groups;
use super::request::ViewQuery;
use super::source::{Link, Source};
use super::walk::Walk;
use crate::error::Result;
use crate::json::{Members, ObjectWriter, RowWriter};
use crate::store::Snapshot;

const DOCUMENTS_PER_READ: usize = 2048;

/// Writes the rows, and returns the rest of the reply. Returns `None`, having written nothing, if the index lacks
/// a change up to `seq`, or with no `seq`, lacks anything.
pub async fn query(
    snapshot: &Snapshot,
    index: &Index,
    query: &ViewQuery,
    seq: Option<u64>,
    rows: &mut RowWriter<'_>,
) -> Result<Option<String>> {
    let state = index.state(snapshot).await?;
    if !index.is_ready(snapshot, &state, seq).await? {
        return Ok(None);
    }
    let reader = Reader { snapshot, index, query, state: &state };
    let mut reply = ObjectWriter::default();
    match query.group_level {
        Some(level) => reader.write_groups(level, rows).await?,
        None => {
            let offset = reader.write_rows(rows).await?.saturating_add(query.skip as u64);
            let total = match index.source {
                Source::Documents => state.rows,
                Source::Items(..) => reader.walk(&reader.whole_scope(), state.height).count().await?,
            };
            reply.number("total_rows", total).number("offset", offset.min(total));
        }
    }
    if query.update_seq {
        reply.number("update_seq", state.seq);
    }
    Ok(Some(reply.finish()))
}

struct Reader<'a> {
    snapshot: &'a Snapshot,
    index: &'a Index,
    query: &'a ViewQuery,
    state: &'a State,
}

/// Rows that wait for their documents.
#[derive(Default)]
struct Unfinished {
    rows: Vec<ObjectWriter>,
    links: Vec<Link>,
}

impl Reader<'_> {
    fn whole_scope(&self) -> Span {
        Span::of(&key::string(key::RAW, &self.query.scope))
    }

    fn walk<'a>(&'a self, span: &'a Span, height: usize) -> Walk<'a> {
        Walk::new(self.index, self.snapshot, span, self.query.descending, height)
    }

    async fn write_groups(&self, level: usize, rows: &mut RowWriter<'_>) -> Result<()> {
        let ViewQuery { mut skip, mut limit, .. } = *self.query;
        for span in &self.query.spans {
            let mut groups = Groups::new(self.walk(span, self.state.height), level);
            while limit > 0 {
                let Some(group) = groups.next().await? else { break };
                if skip > 0 {
                    skip -= 1;
                } else {
                    limit -= 1;
                    rows.push(&group.to_json());
                }
            }
        }
        Ok(())
    }

    /// Returns how many rows of the view precede the first span that has any, or else the last span.
    async fn write_rows(&self, rows: &mut RowWriter<'_>) -> Result<u64> {
        let (mut skip, mut limit) = (self.query.skip as u64, self.query.limit);
        let mut unfinished = Unfinished::default();
        let (mut origin, mut has_begun) = (None, false);
        for span in &self.query.spans {
            if !has_begun {
                origin = Some(span);
            }
            let mut walk = if skip > 0 {
                self.walk(span, self.state.height)
            } else {
                self.walk(span, 0).expecting(limit)
            };
            while limit > 0 || !has_begun {
                let Some(node) = walk.next(&|summary| summary.rows <= skip).await? else { break };
                has_begun = true;
                if node.rows <= skip {
                    skip -= node.rows;
                    continue;
                }
                let id = key::id(&node.first);
                for value in node.values()?.skip(std::mem::take(&mut skip) as usize).take(limit) {
                    limit -= 1;
                    let mut row = ObjectWriter::with_capacity(node.first.len() + value.len() + 48);
                    key::write_json(&node.first, row.string("id", &id).member("key"));
                    row.raw("value", value);
                    if self.query.include_docs.is_none() {
                        rows.push(&row.finish());
                    } else {
                        unfinished.rows.push(row);
                        unfinished.links.push(link(&id, value));
                    }
                }
                if unfinished.rows.len() >= DOCUMENTS_PER_READ {
                    Box::pin(self.finish(std::mem::take(&mut unfinished), rows)).await?;
                }
            }
        }
        Box::pin(self.finish(unfinished, rows)).await?;

        let Some(span) = origin else { return Ok(0) };
        let mut before = self.whole_scope();
        if self.query.descending {
            before.low = span.high.clone()
        } else {
            before.high = span.low.clone()
        }
        self.walk(&before, self.state.height).count().await
    }

    async fn finish(&self, unfinished: Unfinished, rows: &mut RowWriter<'_>) -> Result<()> {
        let Some(extras) = self.query.include_docs else { return Ok(()) };
        let documents =
            self.index.source.follow(self.snapshot, &self.query.scope, &unfinished.links, extras).await?;
        for (mut row, document) in unfinished.rows.into_iter().zip(documents) {
            rows.push(&row.raw("doc", document.as_deref().unwrap_or("null")).finish());
        }
        Ok(())
    }
}

fn link(own_id: &str, value: &str) -> Link {
    let members =
        if value.starts_with('{') { Members::parse(value).unwrap_or_default() } else { Members::default() };
    Link {
        id: members.string("_id").as_deref().unwrap_or(own_id).to_owned(),
        rev: members.string("_rev").map(String::from),
    }
}
