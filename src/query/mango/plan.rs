//! Chooses an index for a `find`, and the parts of it that can hold a match.

use super::path::Path;
use super::request::FindQuery;
use super::selector::{EQUAL, Test};
use crate::collections::{Gather, sort_by};
use crate::error::{ErrorKind, Result};
use crate::json::{self, ObjectWriter};
use crate::query::collation::{Collator, ascii_successor};
use crate::query::index::Index;
use crate::query::key::{self, Span, Tokens};
use crate::query::scopes::Reach;

pub struct Plan<'a> {
    /// With none, documents are read by their ids. Across all scopes, even that takes an index, which has no fields.
    pub(super) index: Option<&'a Index>,
    /// Within each scope, in the order in which they are read.
    pub(super) spans: Vec<Span>,
    /// Whether candidates come in the order of the result, so that reading can stop at the limit.
    pub(super) is_ordered: bool,
    pub(super) descending: bool,
    /// The leading fields that the selector narrows down.
    narrowed: Vec<String>,
    score: usize,
}

impl<'a> Plan<'a> {
    pub fn choose(query: &FindQuery, indexes: &'a [Index]) -> Result<Self> {
        let mut conditions = Vec::new();
        gather(&query.selector.root, &mut conditions);
        // An index of plain documents has each object's members in their own order.
        conditions.retain(|(_, test)| query.source.is_items() || !ignores_order(test));
        let planner = Planner { query, conditions, collator: &query.selector.collator };
        let mut best = planner.plan(indexes.iter().find(|index| index.fields.is_empty()));
        for index in indexes.iter().filter(|index| !index.fields.is_empty()) {
            let plan = planner.plan(Some(index));
            // Documents that lack its first field are not in it, so the query must have no use for them.
            let is_complete = !plan.narrowed.is_empty()
                || query.order.iter().any(|(field, _)| field.is_same(&index.fields[0]));
            if is_complete && query.use_index.as_ref() == Some(&index.name) {
                return Ok(plan);
            }
            if is_complete && plan.score > best.score {
                best = plan;
            }
        }
        match &query.use_index {
            Some(name) if indexes.iter().all(|index| index.name != *name) => {
                Err(ErrorKind::NotFound.because(format!("There is no index `{name}`.")))
            }
            _ => Ok(best),
        }
    }

    /// Whether every document has to be read, in which case the order of writing is the quickest.
    pub(super) fn reads_all(&self, query: &FindQuery) -> bool {
        self.declared_index().is_none()
            && self.narrowed.is_empty()
            && !(self.is_ordered && query.limit.is_some())
            && query.scopes.reach != Reach::Listed
    }

    fn declared_index(&self) -> Option<&Index> {
        self.index.filter(|index| !index.fields.is_empty())
    }

    pub fn explain(&self, query: &FindQuery) -> String {
        let mut out = ObjectWriter::default();
        out.raw("index", &self.declared_index().map_or("null".to_owned(), |index| json::quote(&index.name)));
        out.raw("narrowed", &json::array(self.narrowed.iter().map(|name| json::quote(name))));
        out.number("ranges", self.spans.len() as u64 * query.scopes.names.len() as u64);
        out.flag("ordered", self.is_ordered && !self.reads_all(query)).finish()
    }
}

/// The conditions on single fields that every match meets.
fn gather<'t>(test: &'t Test, conditions: &mut Vec<(&'t Path, &'t Test)>) {
    match test {
        Test::And(tests) => tests.iter().for_each(|test| gather(test, conditions)),
        Test::Field(path, test) => conditions.push((path, test)),
        _ => {}
    }
}

fn ignores_order(test: &Test) -> bool {
    match test {
        Test::Compare(_, operand) => operand.ignores_order,
        Test::In(operands) => operands.iter().any(|operand| operand.ignores_order),
        _ => false,
    }
}

struct Planner<'q> {
    query: &'q FindQuery,
    conditions: Vec<(&'q Path, &'q Test)>,
    collator: &'q Collator,
}

impl Planner<'_> {
    fn plan<'a>(&self, index: Option<&'a Index>) -> Plan<'a> {
        let mut columns = index.map(|index| index.fields.clone()).unwrap_or_default();
        columns.push(Path::id());
        let mut prefix = Vec::new();
        let (mut narrowed, mut score, mut parts) = (Vec::new(), 0, None);
        for column in &columns {
            if let Some(value) = self.constant(column) {
                prefix.extend_from_slice(value);
                score += 6;
            } else if let Some(points) = self.points(column) {
                // Nothing beats knowing the ids.
                score += if columns.len() == 1 { 1000 } else { 4 };
                parts = Some(points);
            } else if let Some(interval) = self.interval(column) {
                score += 2;
                parts = Some(vec![interval]);
            } else {
                break;
            }
            narrowed.push(column.name.clone());
            if parts.is_some() {
                break;
            }
        }
        let mut spans = Vec::new();
        for part in parts.unwrap_or_else(|| vec![Span::of(&[])]) {
            spans.push(Span::between(&prefix, &part.low, &part.high));
        }

        let direction = self.direction(&columns);
        let descending = direction == Some(true);
        if direction.is_some() {
            score += 1;
            self.resume(&columns, descending, &mut spans);
        }
        if descending {
            spans.reverse();
        }
        Plan { index, spans, is_ordered: direction.is_some(), descending, narrowed, score }
    }

    fn tests(&self, field: &Path) -> Vec<&Test> {
        self.conditions.iter().filter(|(path, _)| path.is_same(field)).map(|(_, test)| *test).gather()
    }

    /// The one value that a field other than the id can have.
    fn constant(&self, field: &Path) -> Option<&[u8]> {
        self.tests(field).into_iter().find_map(|test| match test {
            Test::Compare(EQUAL, operand) if !field.is_id() => Some(&operand.key[..]),
            _ => None,
        })
    }

    /// The places of the few values that a field can have, in order.
    fn points(&self, field: &Path) -> Option<Vec<Span>> {
        let operands = self.tests(field).into_iter().find_map(|test| match test {
            Test::In(operands) => Some(&operands[..]),
            Test::Compare(EQUAL, operand) => Some(std::slice::from_ref(operand)),
            _ => None,
        })?;
        let mut spans = Vec::new();
        for operand in operands.iter().filter(|operand| operand.key.first() != Some(&key::ARRAY)) {
            spans.extend(stored_form(field, &operand.key).map(|value| Span::of(&value)));
        }
        if !field.is_id() {
            // `$in` looks inside arrays, so any of them may match.
            spans.push(Span::of(&[key::ARRAY]));
        }
        sort_by(&mut spans, |left, right| self.collator.compare(&left.low, &right.low));
        spans.dedup_by(|later, earlier| self.collator.compare(&later.low, &earlier.low).is_eq());
        Some(spans)
    }

    fn interval(&self, field: &Path) -> Option<Span> {
        let mut interval = None;
        for test in self.tests(field) {
            let (low, high) = match test {
                Test::Compare([less, equal, greater], operand) if less != greater => {
                    let Some(value) = stored_form(field, &operand.key) else { continue };
                    let edge = key::join(&[&value, if equal == less { &[key::TOP] } else { &[] }]);
                    if *less { (vec![key::NULL], edge) } else { (edge, vec![key::TOP]) }
                }
                Test::BeginsWith(prefix) => strings_from(prefix, field.is_id()),
                _ => continue,
            };
            self.clip(interval.get_or_insert_with(|| Span::of(&[])), &Span::between(&[], &low, &high));
        }
        interval
    }

    fn clip(&self, span: &mut Span, limits: &Span) {
        if self.collator.compare(&limits.low, &span.low).is_gt() {
            span.low = limits.low.clone();
        }
        if self.collator.compare(&limits.high, &span.high).is_lt() {
            span.high = limits.high.clone();
        }
    }

    /// Whether to descend, if reading by these columns gives the order that was asked for.
    fn direction(&self, columns: &[Path]) -> Option<bool> {
        let (_, descending) = self.query.order.last()?;
        let mut columns = columns.iter().filter(|column| self.constant(column).is_none());
        for (field, direction) in &self.query.order {
            if self.constant(field).is_none() && !(direction == descending && columns.next()?.is_same(field))
            {
                return None;
            }
        }
        Some(*descending)
    }

    /// Leaves out what comes before the bookmark.
    fn resume(&self, columns: &[Path], descending: bool, spans: &mut [Span]) {
        let Some(bookmark) = &self.query.bookmark else { return };
        let mut place = Vec::new();
        for column in columns {
            let sorted = self.query.order.iter().position(|(field, _)| field.is_same(column));
            place.extend_from_slice(
                sorted.map(|at| &bookmark[at][..]).or(self.constant(column)).unwrap_or_default(),
            );
        }
        if descending && self.query.scopes.reach == Reach::Listed {
            // These rows have no scope after the id, and another scope may have the bookmark's id still to give.
            place.truncate(key::last_token_start(&place));
            place.push(key::TOP);
        }
        let rest = match descending {
            true => Span::between(&[], &[], &place),
            false => Span::between(&[], &place, &[key::TOP]),
        };
        spans.iter_mut().for_each(|span| self.clip(span, &rest));
    }
}

/// An operand as rows hold it. Ids are strings in byte order, so other values say nothing of their place.
fn stored_form(field: &Path, operand: &[u8]) -> Option<Vec<u8>> {
    if !field.is_id() {
        return Some(operand.to_vec());
    }
    Tokens(operand)
        .next()
        .filter(|token| token.tag == key::STRING)
        .map(|token| key::string(key::RAW, &token.text()))
}

/// Bounds on the strings that begin with `prefix`.
fn strings_from(prefix: &str, is_id: bool) -> (Vec<u8>, Vec<u8>) {
    let tag = if is_id { key::RAW } else { key::STRING };
    // Outside ASCII, what follows a character can change how it collates.
    let mut stem =
        prefix.trim_end_matches(|last: char| !(is_id || last == ' ' || last.is_ascii_graphic())).to_owned();
    let low = key::string(tag, &stem);
    let next = stem.pop().and_then(|last| {
        if is_id { char::from_u32(u32::from(last) + 1) } else { ascii_successor(last as u8) }
    });
    let Some(next) = next else { return (low, vec![if is_id { key::TOP } else { key::ARRAY }]) };
    stem.push(next);
    (low, key::string(tag, &stem))
}
