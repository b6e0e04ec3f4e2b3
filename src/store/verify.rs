//! Reads every page, to find damage before a query does.

use super::job::{ReadJob, Step};
use super::page::{Node, Value};
use super::pages::PAGES_PER_READ;
use super::snapshot::Snapshot;
use crate::collections::Gather;

/// Checksums make any damage an error on reading, so it is enough to read.
pub fn read_every_row(snapshot: &Snapshot) -> ReadJob<'static, ()> {
    snapshot.working_set.pages.forget_all();
    let mut pages: Vec<_> = snapshot.manifest.tables.iter().flat_map(|table| &table.runs).cloned().gather();
    let mut values: Vec<Value> = Vec::new();
    Box::new(move |snapshot| {
        let working_set = &snapshot.working_set;
        if let Some(value) = values.last() {
            working_set.resolve(vec![value.clone()])?;
            values.pop();
            return Ok(Step::Continue);
        }
        let next = pages.len().saturating_sub(PAGES_PER_READ);
        working_set.prefetch(&pages[next..]);
        snapshot.require_loaded()?;
        for page in pages.split_off(next) {
            for node in working_set.page(&page)?.unwrap_or_default().iter() {
                match node {
                    Node::Child(child) => pages.push(child.clone()),
                    Node::Entry(_, value @ Value::Outside(_)) => values.push(value.clone()),
                    Node::Entry(..) => {}
                }
            }
        }
        Ok(if pages.is_empty() && values.is_empty() { Step::Done(()) } else { Step::Continue })
    })
}
