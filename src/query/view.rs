//! Answers a view query.

use super::index::{Index, State};
use super::key::{self, Span};
use super::merge::Merge;
use super::node::Node;
use super::reduce::Groups;
use super::request::ViewQuery;
use super::scopes::Reach;
use super::source::Link;
use super::walk::{Count, NODES_PER_STEP, USUAL_BATCH, Walk};
use crate::collections::Gather;
use crate::error::Result;
use crate::json::{Members, ObjectWriter, RowWriter};
use crate::store::{RowJob, Snapshot, Step, unless_missed};

const DOCUMENTS_PER_READ: usize = 2048;

/// Writes the rows. There is no job if the index lacks a change up to `seq`, or with no `seq`, lacks anything.
pub fn query(
    snapshot: &Snapshot,
    index: Index,
    query: ViewQuery,
    seq: Option<u64>,
) -> Result<Option<RowJob<'static>>> {
    let state = index.state(snapshot)?;
    if !index.is_ready(snapshot, &state, seq)? {
        return Ok(None);
    }
    if let Some(reply) = query.scopes.too_wide(snapshot, Some(&index))? {
        return Ok(Some(reply));
    }
    let view = View { index, query, state };
    Ok(Some(match view.query.group_level {
        Some(level) => write_groups(view, level),
        None => {
            let mut lister = RowLister::new(view);
            Box::new(move |snapshot, rows| lister.step(snapshot, rows))
        }
    }))
}

struct View {
    index: Index,
    query: ViewQuery,
    state: State,
}

impl View {
    /// `expected` is about how many entries are wanted.
    fn walk(&self, span: usize, height: usize, expected: usize) -> Option<Merge> {
        let (span, prefixes) = (self.query.spans.get(span)?, self.query.scopes.prefixes());
        let walk = |prefix: &Vec<u8>| {
            Walk::new(span.under(prefix), self.query.descending, height).expecting(expected / prefixes.len())
        };
        Some(Merge::new(prefixes.iter().map(walk).gather()))
    }

    fn finish_reply(&self, reply: &mut ObjectWriter) -> Step<String> {
        if self.query.update_seq {
            reply.number("update_seq", self.state.seq);
        }
        Step::Done(reply.finish())
    }
}

fn write_groups(view: View, level: usize) -> RowJob<'static> {
    let ViewQuery { mut skip, mut limit, .. } = view.query;
    let groups_of =
        move |view: &View, span| Some(Groups::new(view.walk(span, view.state.height, USUAL_BATCH)?, level));
    let (mut span, mut groups) = (0, groups_of(&view, 0));
    Box::new(move |snapshot, rows| {
        let Some(current) = groups.as_mut().filter(|_| limit > 0) else {
            return Ok(view.finish_reply(&mut ObjectWriter::default()));
        };
        match current.step(&view.index, snapshot)? {
            Step::Continue => {}
            Step::Done(None) => (span, groups) = (span + 1, groups_of(&view, span + 1)),
            Step::Done(Some(_)) if skip > 0 => skip -= 1,
            Step::Done(Some(group)) => {
                limit -= 1;
                rows.push(&group.to_json());
            }
        }
        Ok(Step::Continue)
    })
}

struct RowLister {
    view: View,
    skip: u64,
    limit: usize,
    /// The span that is being walked. There is no walk after the last.
    span: usize,
    walk: Option<Merge>,
    /// The first span that has any rows.
    origin: Option<usize>,
    /// Rows that wait for their documents.
    unfinished: Vec<ObjectWriter>,
    links: Vec<Link>,
    /// Of the rows before the origin, and of all, for each scope in turn.
    counts: Vec<Count>,
}

impl RowLister {
    fn new(view: View) -> Self {
        let (skip, limit) = (view.query.skip as u64, view.query.limit);
        let (walk, origin, unfinished, links, counts) = Default::default();
        let mut lister = Self { view, skip, limit, span: 0, walk, origin, unfinished, links, counts };
        lister.enter(0);
        lister
    }

    fn enter(&mut self, span: usize) {
        self.span = span;
        // Only within one stretch can a summary be skipped whole.
        let skips_summaries = self.skip > 0 && self.view.query.scopes.names.len() == 1;
        self.walk = match skips_summaries {
            true => self.view.walk(span, self.view.state.height, USUAL_BATCH),
            false => self.view.walk(span, 0, self.limit),
        };
    }

    fn step(&mut self, snapshot: &Snapshot, rows: &mut RowWriter) -> Result<Step<String>> {
        for _ in 0..NODES_PER_STEP {
            let has_more = self.limit > 0 || self.origin.is_none();
            match self.walk.as_mut().filter(|_| has_more && self.links.len() < DOCUMENTS_PER_READ) {
                Some(walk) => {
                    match walk.next(&self.view.index, snapshot, &|summary| summary.rows <= self.skip)? {
                        Some(node) => self.write(&node, rows)?,
                        None => self.enter(self.span + 1),
                    }
                }
                None if self.links.is_empty() => return self.count(snapshot),
                None => return self.add_documents(snapshot, rows).map(|()| Step::Continue),
            }
        }
        Ok(Step::Continue)
    }

    fn write(&mut self, node: &Node, rows: &mut RowWriter) -> Result<()> {
        self.origin.get_or_insert(self.span);
        if node.rows <= self.skip {
            self.skip -= node.rows;
            return Ok(());
        }
        let id = key::id(&node.first);
        for value in node.values()?.skip(std::mem::take(&mut self.skip) as usize).take(self.limit) {
            self.limit -= 1;
            let mut row = ObjectWriter::with_capacity(node.first.len() + value.len() + 48);
            row.string("id", &id);
            if self.view.query.scopes.reach != Reach::One {
                row.string("scope", &key::scope(&node.first));
            }
            key::write_json(&node.first, row.member("key"));
            row.raw("value", value);
            if self.view.query.include_docs.is_none() {
                rows.push(&row.finish());
            } else {
                self.unfinished.push(row);
                self.links.push(link(&key::scope(&node.first), &id, value));
            }
        }
        Ok(())
    }

    fn add_documents(&mut self, snapshot: &Snapshot, rows: &mut RowWriter) -> Result<()> {
        let View { index, query, .. } = &self.view;
        let extras = query.include_docs.unwrap_or_default();
        let documents = index.source.follow(snapshot, &self.links, extras)?;
        self.links.clear();
        for (mut row, document) in self.unfinished.drain(..).zip(documents) {
            rows.push(&row.raw("doc", document.as_deref().unwrap_or("null")).finish());
        }
        Ok(())
    }

    /// The offset counts the rows before the first span that has any, or else before the last span.
    fn count(&mut self, snapshot: &Snapshot) -> Result<Step<String>> {
        let view @ View { index, query, state } = &self.view;
        let origin = self.origin.map_or(query.spans.last(), |span| query.spans.get(span));
        if self.counts.is_empty() {
            let mut before = Span::of(&[]);
            match origin {
                None => before.high = before.low.clone(),
                Some(span) if query.descending => before.low = span.high.clone(),
                Some(span) => before.high = span.low.clone(),
            }
            for prefix in query.scopes.prefixes() {
                self.counts.push(Count::new(before.under(&prefix), state.height));
                self.counts.push(Count::new(Span::of(&prefix), state.height));
            }
        }
        let is_whole = query.scopes.reach == Reach::All || !index.source.is_items();
        let (mut sums, mut is_done) = ([0, if is_whole { state.rows } else { 0 }], true);
        for (place, count) in self.counts.iter_mut().enumerate().take(if is_whole { 1 } else { usize::MAX }) {
            match unless_missed(count.step(index, snapshot))? {
                Some(Step::Done(rows)) => sums[place % 2] = rows.saturating_add(sums[place % 2]),
                _ => is_done = false,
            }
        }
        snapshot.require_loaded()?;
        let (true, [before, total]) = (is_done, sums) else { return Ok(Step::Continue) };
        let offset = before.saturating_add(query.skip as u64).min(total);
        Ok(view.finish_reply(ObjectWriter::default().number("total_rows", total).number("offset", offset)))
    }
}

fn link(scope: &str, own_id: &str, value: &str) -> Link {
    let members =
        if value.starts_with('{') { Members::parse(value).unwrap_or_default() } else { Members::default() };
    Link {
        scope: scope.to_owned(),
        id: members.string("_id").as_deref().unwrap_or(own_id).to_owned(),
        rev: members.string("_rev").map(String::from),
    }
}
