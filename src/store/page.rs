//! A page: a sorted list of entries (a leaf), or of references to lower pages. A run is a tree of pages.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;

use crate::codec::{Decoder, Encoder, corrupt};
use crate::error::Result;

/// How much of a value outside pages one row holds.
pub const PIECE_BYTES: usize = 60 << 10;
const MAX_LEVEL: usize = 64;

#[derive(Clone)]
pub enum Value {
    /// Hides the key in older runs.
    Deleted,
    Inline(Bytes),
    /// Held in consecutive rows of its own.
    Outside(Range<u64>),
}

impl From<Option<Bytes>> for Value {
    fn from(value: Option<Bytes>) -> Self {
        value.map_or(Self::Deleted, Self::Inline)
    }
}

/// What is known of a page, and of all the pages under it, without reading it.
pub struct PageRef {
    pub row: u64,
    /// 0 for a leaf.
    pub level: usize,
    pub first: Bytes,
    pub last: Bytes,
    /// The size of this page alone.
    pub page_bytes: usize,
    pub total_bytes: u64,
    pub entries: u64,
    pub has_deletions: bool,
    pub has_outside_values: bool,
    pub filter: Bytes,
}

#[derive(Clone)]
pub enum Node {
    Entry(Bytes, Value),
    Child(Rc<PageRef>),
}

pub type Page = Rc<Vec<Node>>;

impl PageRef {
    pub fn encode(&self, out: &mut Encoder) {
        out.number(self.row).count(self.level).bytes(&self.first).bytes(&self.last);
        out.count(self.page_bytes).number(self.total_bytes).number(self.entries);
        out.flag(self.has_deletions).flag(self.has_outside_values).bytes(&self.filter);
    }

    pub fn decode(input: &mut Decoder) -> Result<Rc<Self>> {
        let page = Self {
            row: input.number()?,
            level: input.count()?,
            first: input.bytes()?,
            last: input.bytes()?,
            page_bytes: input.count()?,
            total_bytes: input.number()?,
            entries: input.number()?,
            has_deletions: input.flag()?,
            has_outside_values: input.flag()?,
            filter: input.bytes()?,
        };
        if page.level > MAX_LEVEL { Err(corrupt("a page lies too deep")) } else { Ok(Rc::new(page)) }
    }
}

impl Node {
    pub fn first(&self) -> &Bytes {
        match self {
            Self::Entry(key, _) => key,
            Self::Child(child) => &child.first,
        }
    }

    pub fn last(&self) -> &Bytes {
        match self {
            Self::Entry(key, _) => key,
            Self::Child(child) => &child.last,
        }
    }

    /// The level of the page that holds this node.
    pub fn level(&self) -> usize {
        match self {
            Self::Entry(..) => 0,
            Self::Child(child) => child.level + 1,
        }
    }

    /// About how many bytes the node takes in a page.
    pub fn size(&self) -> usize {
        match self {
            Self::Entry(key, Value::Inline(value)) => key.len() + value.len() + 5,
            Self::Entry(key, _) => key.len() + 8,
            Self::Child(child) => child.first.len() + child.last.len() + child.filter.len() + 24,
        }
    }

    pub fn encode(&self, out: &mut Encoder) {
        match self {
            Self::Entry(key, Value::Deleted) => _ = out.bytes(key).number(0),
            Self::Entry(key, Value::Inline(value)) => _ = out.bytes(key).number(1).bytes(value),
            Self::Entry(key, Value::Outside(rows)) => {
                out.bytes(key).number(2).number(rows.start).number(rows.end - rows.start);
            }
            Self::Child(child) => child.encode(out),
        }
    }

    fn decode_entry(input: &mut Decoder) -> Result<Self> {
        let key = input.bytes()?;
        let value = match input.number()? {
            0 => Value::Deleted,
            1 => Value::Inline(input.bytes()?),
            2 => {
                let (start, pieces) = (input.number()?, input.number()?);
                // 2^16 pieces are more than a WASM instance can hold.
                let end = start.checked_add(pieces).filter(|_| (1..1 << 16).contains(&pieces));
                Value::Outside(start..end.ok_or_else(|| corrupt("a value's rows are out of range"))?)
            }
            _ => return Err(corrupt("an entry is of no known kind")),
        };
        Ok(Self::Entry(key, value))
    }
}

/// A page that is taken apart when it is first read. Most of those that a bulk write makes never are.
pub struct LazyPage {
    payload: Bytes,
    nodes: OnceCell<Result<Page>>,
}

impl LazyPage {
    pub fn new(payload: Bytes) -> Rc<Self> {
        Rc::new(Self { payload, nodes: OnceCell::new() })
    }

    pub fn nodes(&self, level: usize) -> Result<Page> {
        self.nodes.get_or_init(|| decode(&self.payload, level)).clone()
    }

    /// The memory that it takes once it has been read.
    pub fn weight(&self) -> usize {
        let nodes = Decoder::new(&self.payload).count().unwrap_or(0).min(self.payload.len());
        self.payload.len() + nodes * size_of::<Node>()
    }
}

/// References must lead down exactly one level, so no walk can go round in circles.
fn decode(payload: &Bytes, level: usize) -> Result<Page> {
    let nodes = Decoder::new(payload).list(|input| match level {
        0 => Node::decode_entry(input),
        _ => PageRef::decode(input).map(Node::Child),
    })?;
    if nodes.iter().any(|node| node.level() != level) {
        return Err(corrupt("a page is at the wrong level"));
    }
    Ok(Rc::new(nodes))
}
