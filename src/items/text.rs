//! What a text handle reads: the letters of one text by their labels, or those that have changed since it last did.

use std::cell::RefCell;

use super::edit::{Edit, EditKind};
use super::item::Item;
use super::storage::Items;
use crate::crdt::author::Typing;
use crate::crdt::fold::{Edition, History, Node, Sequence};
use crate::crdt::format::{Kind, Segment, path_json};
use crate::error::{ErrorKind, Result};
use crate::json::{self, Json, ObjectWriter, RowWriter};
use crate::store::Snapshot;

/// Whether the item is removed, or anything between it and the text.
fn is_removed(history: &History, mut node: &Node, path: &[Json]) -> bool {
    for step in path {
        let child = Segment::parse(step).and_then(|segment| node.child(&segment));
        match (node.kind(history), child) {
            (Kind::Absent, _) => return true,
            (Kind::Array, Some(row)) if row.kind(history) == Kind::Absent => return true,
            (Kind::Array | Kind::Object, Some(child)) => node = child,
            _ => break,
        }
    }
    false
}

/// The path as it leads through the item's JSON, with indexes for keys.
fn json_path(mut node: &Node, path: &[Segment]) -> String {
    let mut steps = Vec::new();
    for segment in path {
        steps.push(match segment {
            Segment::Member(name) => json::quote(name),
            Segment::Key(key) => {
                let members = node.array_members();
                members.iter().position(|member| member.key == key).unwrap_or(members.len()).to_string()
            }
        });
        node = node.child(segment).unwrap_or(node);
    }
    json::array(steps)
}

impl Items {
    /// The last of `edits` types nothing, and names the text. Any before it give the item its present shape.
    ///
    /// Writes the [layout](Sequence::write_layout), and returns `{ scope, removed, keys, path, edition, isWhole }`. An
    /// item that is not here has only the first two. What is not yet a text is read as it will be once it is typed in,
    /// since every device spells it out with the same ids.
    pub fn read_text(
        &self,
        snapshot: &Snapshot,
        edits: &[Edit],
        since: &Edition,
        rows: &mut RowWriter<'_>,
    ) -> Result<String> {
        let Some(Edit { item: id, kind: EditKind::Type(typing), .. }) = edits.last() else {
            return Err(ErrorKind::BadRequest.because("No text was named."));
        };
        let (id, mut reply) = (self.follow(snapshot, id)?, ObjectWriter::default());
        reply.string("scope", &id.scope);
        let is_done = self.inspect_sealed(snapshot, &id, |item| {
            let (is_gone, is_away) = (item.summary.erased || item.records.is_empty(), item.summary.is_away);
            let (history, state) = item.merged.latest();
            reply.flag("removed", is_gone || is_away || is_removed(history, &state.root, &typing.path));
            is_gone || edits.len() == 1 && self.write_text(item, typing, since, &mut reply, rows)
        })?;
        if !is_done {
            let mut scratch = snapshot.scratch();
            self.edit(&mut scratch, edits, &mut RowWriter::new(|_| {}))?;
            self.inspect_sealed(&scratch, &id, |item| {
                self.write_text(item, typing, since, &mut reply, rows)
            })?;
        }
        Ok(reply.finish())
    }

    /// False if the path does not lead to a text.
    fn write_text(
        &self,
        item: &mut Item,
        typing: &Typing,
        since: &Edition,
        reply: &mut ObjectWriter,
        rows: &mut RowWriter<'_>,
    ) -> bool {
        let rule = self.rule(&item.id.collection);
        let (history, state) = item.merged.latest();
        let outputs = RefCell::new(Some((reply, rows)));
        let write = |keys: &[Segment], sequence: &Sequence| {
            let Some((reply, rows)) = outputs.take() else { return };
            let Edition { instance, edits } = &sequence.edition;
            if instance.get() == 0 {
                instance.set(self.host.random_u64() >> 12 | 1);
            }
            let since = Some(since.edits).filter(|_| since.instance == *instance);
            sequence.write_layout(history, since, rows);
            reply.raw("keys", &path_json(keys)).raw("path", &json_path(&state.root, keys));
            reply.raw("edition", &format!("[{},{edits}]", instance.get())).flag("isWhole", since.is_none());
        };
        // Whatever is wrong with the path, the edit that follows says so.
        let _ = typing.draft(&*self.host, (history, state), rule, Some(&write));
        outputs.take().is_none()
    }
}
