//! Reads every page, to find damage before a query does.

use super::page::{Node, Value};
use super::pages::PAGES_PER_READ;
use super::snapshot::Snapshot;
use crate::error::Result;
use crate::host::Host;

impl Snapshot {
    /// Checksums make any damage an error on reading, so it is enough to read.
    pub(super) async fn read_every_row(&self, host: &dyn Host) -> Result<()> {
        self.pages.forget_all();
        let mut links: Vec<_> = self.manifest.tables.iter().flat_map(|table| &table.runs).cloned().collect();
        while !links.is_empty() {
            for page in self.pages.load(&links.split_off(links.len().saturating_sub(PAGES_PER_READ))).await? {
                for node in page.iter() {
                    match node {
                        Node::Link(link) => links.push(link.clone()),
                        Node::Entry(_, value @ Value::Outside(_)) => {
                            _ = self.pages.resolve(vec![value.clone()]).await?
                        }
                        Node::Entry(..) => {}
                    }
                }
            }
            host.sleep(0).await;
        }
        Ok(())
    }
}
