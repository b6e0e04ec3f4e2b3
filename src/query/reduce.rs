//! Reduces rows and summaries, one group at a time.

use bytes::Bytes;

use super::index::{Index, Reduce};
use super::key;
use super::node::Node;
use super::walk::Walk;
use crate::codec::text;
use crate::error::Result;
use crate::host::LocalFuture;
use crate::json::{self, ObjectWriter};

/// About the most values that a reduce function is given at once.
const VALUES_PER_CALL: usize = 256;

pub struct Reduction<'a> {
    index: &'a Index,
    pub rows: u64,
    /// Rows that are not reduced yet, as the insides of two JSON arrays.
    keys: String,
    values: String,
    unreduced: usize,
    partials: Vec<String>,
}

impl<'a> Reduction<'a> {
    pub fn new(index: &'a Index) -> Self {
        Self {
            index,
            rows: 0,
            keys: String::new(),
            values: String::new(),
            unreduced: 0,
            partials: Vec::new(),
        }
    }

    /// Whether a node can be added. A summary whose reduction failed cannot, but its rows can.
    pub fn takes(index: &Index, node: &Node) -> bool {
        index.reduce != Reduce::Function || !node.content.is_empty()
    }

    pub fn add(&mut self, node: &Node) -> Result<()> {
        self.rows = self.rows.saturating_add(node.rows);
        if self.index.reduce != Reduce::Function {
            return Ok(());
        }
        if node.is_summary() {
            self.reduce_rows()?;
            return self.add_partial(text(&node.content)?.to_owned());
        }
        for value in node.values()? {
            let separator = if self.unreduced == 0 { "[" } else { "," };
            self.values.push_str(separator);
            self.values.push_str(value);
            self.keys.push_str(separator);
            self.keys.push('[');
            key::write_json(&node.first, &mut self.keys);
            self.keys.push(',');
            json::push_quoted(&mut self.keys, &key::id(&node.first));
            self.keys.push(']');
            self.unreduced += 1;
        }
        if self.unreduced >= VALUES_PER_CALL { self.reduce_rows() } else { Ok(()) }
    }

    fn reduce_rows(&mut self) -> Result<()> {
        if std::mem::take(&mut self.unreduced) == 0 {
            return Ok(());
        }
        let (keys, values) = (std::mem::take(&mut self.keys) + "]", std::mem::take(&mut self.values) + "]");
        self.add_partial(self.index.functions.reduce(Some(&keys), &values)?)
    }

    fn add_partial(&mut self, partial: String) -> Result<()> {
        self.partials.push(partial);
        if self.partials.len() >= VALUES_PER_CALL { self.rereduce() } else { Ok(()) }
    }

    fn rereduce(&mut self) -> Result<()> {
        if self.partials.len() > 1 {
            self.partials = vec![self.index.functions.reduce(None, &json::array(&self.partials))?];
        }
        Ok(())
    }

    /// The result, as JSON.
    pub fn finish(&mut self) -> Result<String> {
        self.reduce_rows()?;
        self.rereduce()?;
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
pub struct Groups<'a> {
    walk: Walk<'a>,
    level: usize,
    /// The first node of the next group.
    ahead: Option<Node>,
}

impl<'a> Groups<'a> {
    pub fn new(walk: Walk<'a>, level: usize) -> Self {
        Self { walk, level, ahead: None }
    }

    pub fn next(&mut self) -> LocalFuture<'_, Result<Option<Group>>> {
        Box::pin(async move {
            let (index, level) = (self.walk.index, self.level);
            let are_kin = |left: &[u8], right: &[u8]| index.collator.kinship(left, right) > level;
            let will_do = |node: &Node| Reduction::takes(index, node) && are_kin(&node.first, &node.last);
            if self.ahead.is_none() {
                self.ahead = self.walk.next(&will_do).await?;
            }
            let Some(first) = self.ahead.take() else { return Ok(None) };
            let mut reduction = Reduction::new(index);
            reduction.add(&first)?;
            while let Some(node) = self.walk.next(&will_do).await? {
                if !are_kin(&first.first, &node.first) {
                    self.ahead = Some(node);
                    break;
                }
                reduction.add(&node)?;
            }
            let prefix = key::group(if self.walk.descending { &first.last } else { &first.first }, level);
            Ok(Some(Group { prefix, value: reduction.finish()? }))
        })
    }
}
