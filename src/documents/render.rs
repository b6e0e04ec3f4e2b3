//! Writes a revision as the JSON that CouchDB would serve.

use super::body::Body;
use super::content::Content;
use super::entry::Entry;
use super::rev::rev_list;
use super::tree::RevNode;
use super::wire::revisions_json;
use crate::collections::Gather;
use crate::error::Result;
use crate::json::{self, ObjectWriter, Options};
use crate::store::Snapshot;

/// The members that a read may ask for beside the body.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    /// How many revisions `_revisions` lists at most; 0 leaves it out.
    pub revs: usize,
    pub revs_info: bool,
    pub conflicts: bool,
    pub deleted_conflicts: bool,
    /// Files as base64, not stubs.
    pub attachments: bool,
}

impl Extras {
    pub fn parse(options: &Options) -> Result<Self> {
        Ok(Self {
            revs: 0,
            revs_info: options.flag("revs_info")?,
            conflicts: options.flag("conflicts")?,
            deleted_conflicts: options.flag("deleted_conflicts")?,
            attachments: options.flag("attachments")?,
        })
    }
}

pub struct Rendering<'a> {
    pub entry: &'a Entry,
    pub node: &'a RevNode,
    pub body: &'a Body,
    pub extras: Extras,
}

impl<'a> Rendering<'a> {
    pub fn of_winner(entry: &'a Entry, extras: Extras) -> Option<Self> {
        Some(Self { entry, node: entry.tree.winner()?, body: &entry.winning_body, extras })
    }

    /// Files that are not on the device stay stubs.
    pub fn to_json(&self, snapshot: &Snapshot) -> Result<String> {
        self.to_json_with(&if self.extras.attachments { self.body.read_files(snapshot)? } else { Vec::new() })
    }

    /// Attachments whose bytes are not in `contents` are stubs.
    pub fn to_json_with(&self, contents: &[Content]) -> Result<String> {
        let Self { entry, node, body, extras } = self;
        let mut out = ObjectWriter::with_capacity(entry.id.len() + body.size() + 128);
        node.rev.write_json(out.string("_id", &entry.id).member("_rev"));
        if node.deleted {
            out.flag("_deleted", true);
        }
        body.write(&mut out, contents)?;
        if extras.revs > 0 {
            out.raw(
                "_revisions",
                &revisions_json(entry.tree.ancestry(node).take(extras.revs).map(|node| &node.rev)),
            );
        }
        if extras.revs_info {
            out.raw("_revs_info", &json::array(entry.tree.ancestry(node).map(rev_info)));
        }
        // CouchDB lists no conflicts on a tombstone.
        if (extras.conflicts || extras.deleted_conflicts) && !node.deleted && entry.tree.nodes().len() > 1 {
            let others: Vec<_> = entry.tree.leaves().into_iter().filter(|leaf| leaf.rev != node.rev).gather();
            for (wanted, name, deleted) in [
                (extras.conflicts, "_conflicts", false),
                (extras.deleted_conflicts, "_deleted_conflicts", true),
            ] {
                let revs =
                    rev_list(others.iter().filter(|leaf| leaf.deleted == deleted).map(|leaf| &leaf.rev));
                if wanted && revs != "[]" {
                    out.raw(name, &revs);
                }
            }
        }
        Ok(out.finish())
    }
}

impl Entry {
    /// A revision's JSON with no extras, if its body is still held.
    pub fn render(&self, snapshot: &Snapshot, node: &RevNode) -> Result<Option<String>> {
        let Some(body) = &self.body(snapshot, node)? else { return Ok(None) };
        Rendering { entry: self, node, body, extras: Extras::default() }.to_json_with(&[]).map(Some)
    }
}

fn rev_info(node: &RevNode) -> String {
    let status = match (node.has_body, node.deleted) {
        (false, _) => "missing",
        (true, true) => "deleted",
        (true, false) => "available",
    };
    ObjectWriter::default().string("rev", &node.rev.to_string()).string("status", status).finish()
}
