//! An item's events in order, cut into chunks, so that a view need map only the last of them again.

use xxhash_rust::xxh64::xxh64;

use crate::crdt::fold::{History, Version};
use crate::crdt::format::{Action, push_names};
use crate::json::{self, ObjectWriter};

/// An append maps and stores up to this many again, and each chunk costs a row.
const CHANGES_PER_CHUNK: usize = 8;

#[derive(Default)]
pub struct EventLog {
    pub chunks: Vec<Chunk>,
    version: Version,
    /// The change that came last in the order, with or without events.
    last: Option<usize>,
    /// How many events there are, and the latest time among them.
    count: u64,
    time: u64,
}

pub struct Chunk {
    /// Of its events and all before them.
    pub hash: u64,
    changes: Vec<usize>,
    /// As in the log, for the events before it.
    count: u64,
    time: u64,
}

impl EventLog {
    /// Takes in the new changes. It starts again if one sorts before an old one.
    pub fn advance(&mut self, history: &History) {
        let mut new = history.between(&self.version, &history.latest());
        if self.last.zip(new.first()).is_some_and(|(last, &first)| history.order_changes(first, last).is_lt())
        {
            (*self, new) = (Self::default(), history.in_order());
        }
        (self.version, self.last) = (history.latest(), new.last().copied().or(self.last));
        new.into_iter().for_each(|change| self.push(history, change));
    }

    fn push(&mut self, history: &History, index: usize) {
        let (change, mut content, mut events) = (history.change(index), String::new(), 0);
        for op in change.ops.iter().filter(|op| matches!(op.action, Action::Event(_))) {
            op.write(&mut content);
            events += 1;
        }
        if events == 0 {
            return;
        }
        // Correcting a refused change can alter its parents and its time.
        push_names(&mut content, &change.parents);
        content.push_str(&change.id);
        let before = self.chunks.last().map_or(0, |chunk| chunk.hash);
        let open = self.chunks.pop_if(|chunk| chunk.changes.len() < CHANGES_PER_CHUNK);
        let mut chunk =
            open.unwrap_or(Chunk { hash: 0, changes: Vec::new(), count: self.count, time: self.time });
        chunk.hash = xxh64(content.as_bytes(), before ^ change.at);
        chunk.changes.push(index);
        self.chunks.push(chunk);
        (self.count, self.time) = (self.count + events, self.time.max(change.at));
    }
}

impl Chunk {
    /// `{ _id, index, time, changes }`, where the two numbers are those that the events before it have reached.
    pub fn to_json(&self, history: &History, stream: &str) -> String {
        let changes = json::array(self.changes.iter().map(|&change| history.change(change).public_text()));
        let mut out = ObjectWriter::with_capacity(changes.len() + 96);
        out.string("_id", stream).number("index", self.count).number("time", self.time);
        out.raw("changes", &changes).finish()
    }
}
