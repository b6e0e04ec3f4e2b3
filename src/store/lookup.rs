//! Reads by key.

use std::rc::Rc;

use bytes::Bytes;

use super::filter;
use super::page::{Link, Node, Value};
use super::pages::PAGES_PER_READ;
use super::snapshot::Snapshot;
use super::table::{Order, Table};
use crate::error::Result;
use crate::host::LocalFuture;

impl Snapshot {
    pub fn get(&self, table: Table, key: Bytes) -> LocalFuture<'_, Result<Option<Bytes>>> {
        Box::pin(async move { Ok(self.get_many(table, &[key]).await?.pop().flatten()) })
    }

    /// The value of each key. Every page is read at most once, however the keys are ordered.
    pub fn get_many<'a>(
        &'a self,
        table: Table,
        keys: &'a [Bytes],
    ) -> LocalFuture<'a, Result<Vec<Option<Bytes>>>> {
        Box::pin(async move {
            let (runs, layers) = self.sources(table);
            let found = keys.iter().map(|key| layers.iter().rev().find_map(|layer| layer.get(key))).collect();
            let mut lookup = Lookup { keys, found, order: table.order(&self.collation) };
            for run in runs.iter().rev() {
                if lookup.found.iter().all(Option::is_some) {
                    break;
                }
                self.search_run(run, &mut lookup).await?;
            }
            self.pages
                .resolve(lookup.found.into_iter().map(|value| value.unwrap_or(Value::Deleted)).collect())
                .await
        })
    }

    async fn search_run(&self, root: &Rc<Link>, lookup: &mut Lookup<'_>) -> Result<()> {
        let wanted = (0..lookup.keys.len())
            .filter(|&key| lookup.found[key].is_none() && lookup.may_be_under(root, key));
        let wanted: Vec<usize> = wanted.collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let mut visits = vec![(root.clone(), wanted)];
        while !visits.is_empty() {
            let (links, wanted): (Vec<_>, Vec<_>) =
                visits.drain(visits.len().saturating_sub(PAGES_PER_READ)..).unzip();
            for (page, wanted) in self.pages.load(&links).await?.iter().zip(wanted) {
                lookup.search_page(page, wanted, &mut visits);
                if let [(link, _)] = &visits[..] {
                    let neighbours = self.pages.worth_reading_with(link, page, &self.manifest);
                    visits.extend(neighbours.into_iter().map(|link| (link, Vec::new())));
                }
            }
        }
        Ok(())
    }
}

struct Lookup<'a> {
    keys: &'a [Bytes],
    found: Vec<Option<Value>>,
    order: Order,
}

/// A page to read, and the indexes of the keys that may be in or under it.
type Visit = (Rc<Link>, Vec<usize>);

impl Lookup<'_> {
    fn may_be_under(&self, link: &Link, key: usize) -> bool {
        let key = &self.keys[key];
        self.order.compare(key, &link.last).is_le()
            && self.order.compare(key, &link.first).is_ge()
            && filter::may_contain(&link.filter, key)
    }

    fn search_page(&mut self, page: &[Node], wanted: Vec<usize>, visits: &mut Vec<Visit>) {
        let mut visit_of_child = Vec::new();
        for key in wanted {
            let child = page.partition_point(|node| self.order.compare(node.last(), &self.keys[key]).is_lt());
            match page.get(child) {
                Some(Node::Entry(stored, value)) if *stored == self.keys[key] => {
                    self.found[key] = Some(value.clone())
                }
                Some(Node::Link(link)) if self.may_be_under(link, key) => {
                    visit_of_child.resize(page.len(), None);
                    let visit = *visit_of_child[child].get_or_insert_with(|| {
                        visits.push((link.clone(), Vec::new()));
                        visits.len() - 1
                    });
                    visits[visit].1.push(key);
                }
                _ => {}
            }
        }
    }
}
