//! Reduces rows and summaries, one group at a time.

use bytes::Bytes;

use super::index::{Index, Reduce};
use super::key;
use super::merge::Merge;
use super::node::Node;
use super::walk::NODES_PER_STEP;
use crate::codec::text;
use crate::error::Result;
use crate::json::{self, ObjectWriter};
use crate::store::{Snapshot, Step};

/// About the most values that a reduce function is given at once.
const VALUES_PER_CALL: usize = 256;

#[derive(Default)]
pub struct Reduction {
    pub rows: u64,
    /// Rows that are not reduced yet, as the insides of two JSON arrays.
    keys: String,
    values: String,
    unreduced: usize,
    partials: Vec<String>,
}

impl Reduction {
    /// Whether a node can be added. A summary whose reduction failed cannot, but its rows can.
    pub fn takes(index: &Index, node: &Node) -> bool {
        index.reduce != Reduce::Function || !node.content.is_empty()
    }

    pub fn add(&mut self, index: &Index, node: &Node) -> Result<()> {
        self.rows = self.rows.saturating_add(node.rows);
        if index.reduce != Reduce::Function {
            return Ok(());
        }
        if node.is_summary() {
            self.reduce_rows(index)?;
            return self.add_partial(index, text(&node.content)?.to_owned());
        }
        for value in node.values()? {
            let separator = if self.unreduced == 0 { "[" } else { "," };
            self.values.push_str(separator);
            self.values.push_str(value);
            self.unreduced += 1;
            if index.reduces_by_key {
                self.keys.push_str(separator);
                self.keys.push('[');
                key::write_json(&node.first, &mut self.keys);
                self.keys.push(',');
                json::push_quoted(&mut self.keys, &key::id(&node.first));
                self.keys.push(']');
            }
        }
        if self.unreduced >= VALUES_PER_CALL { self.reduce_rows(index) } else { Ok(()) }
    }

    fn reduce_rows(&mut self, index: &Index) -> Result<()> {
        if std::mem::take(&mut self.unreduced) == 0 {
            return Ok(());
        }
        let (keys, values) = (std::mem::take(&mut self.keys) + "]", std::mem::take(&mut self.values) + "]");
        self.add_partial(
            index,
            index.functions.reduce(Some(if index.reduces_by_key { &keys } else { "[]" }), &values)?,
        )
    }

    fn add_partial(&mut self, index: &Index, partial: String) -> Result<()> {
        self.partials.push(partial);
        if self.partials.len() >= VALUES_PER_CALL { self.rereduce(index) } else { Ok(()) }
    }

    fn rereduce(&mut self, index: &Index) -> Result<()> {
        if self.partials.len() > 1 {
            self.partials = vec![index.functions.reduce(None, &json::array(&self.partials))?];
        }
        Ok(())
    }

    /// The result, as JSON.
    pub fn finish(&mut self, index: &Index) -> Result<String> {
        self.reduce_rows(index)?;
        self.rereduce(index)?;
        Ok(self.partials.pop().unwrap_or_else(|| self.rows.to_string()))
    }
}

pub struct Group {
    /// What the keys of its rows begin with.
    pub prefix: Bytes,
    value: String,
}

impl Group {
    pub fn to_json(&self) -> String {
        let mut row = ObjectWriter::default();
        key::write_json(&self.prefix, row.member("key"));
        row.raw("value", &self.value).finish()
    }
}

/// The groups of a span, in order.
pub struct Groups {
    walk: Merge,
    level: usize,
    /// The group that is being read: its first node, and its reduction so far.
    current: Option<(Node, Reduction)>,
}

impl Groups {
    pub fn new(walk: Merge, level: usize) -> Self {
        Self { walk, level, current: None }
    }

    /// Ends with the next group, if there is one, and can then be called again.
    pub fn step(&mut self, index: &Index, snapshot: &Snapshot) -> Result<Step<Option<Group>>> {
        let are_kin = |left: &[u8], right: &[u8]| index.collator.kinship(left, right) > self.level;
        let will_do = |node: &Node| Reduction::takes(index, node) && are_kin(&node.first, &node.last);
        for _ in 0..NODES_PER_STEP {
            // The first node waits until its group is asked for, so that a query which has reached its limit is spared it.
            if let Some((first, reduction)) = self.current.as_mut().filter(|current| current.1.rows == 0) {
                reduction.add(index, first)?;
            }
            let next = self.walk.next(index, snapshot, &will_do)?;
            match (&mut self.current, next) {
                (None, None) => return Ok(Step::Done(None)),
                (Some((first, reduction)), Some(node)) if are_kin(&first.first, &node.first) => {
                    reduction.add(index, &node)?
                }
                (current, next) => {
                    let next = next.map(|node| (node, Reduction::default()));
                    let Some((first, mut reduction)) = std::mem::replace(current, next) else { continue };
                    let prefix =
                        key::group(if self.walk.descending { &first.last } else { &first.first }, self.level);
                    return Ok(Step::Done(Some(Group { prefix, value: reduction.finish(index)? })));
                }
            }
        }
        Ok(Step::Continue)
    }
}
