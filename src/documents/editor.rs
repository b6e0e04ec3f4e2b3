//! Changes documents inside a transaction, keeping the feed, the indexes and the counts in step.

use bytes::Bytes;

use super::attachment::Attachment;
use super::body::Body;
use super::content::Content;
use super::counters::Counters;
use super::entry::{Entry, body_key, id_key, load_body};
use super::numbers::{changes_a_number, with_lost_digits};
use super::rev::Rev;
use super::tree::{Origin, RevNode, RevTree};
use super::wire::Document;
use super::{BODIES, CONFLICTED, FEED, IDS};
use crate::codec::number_key;
use crate::collections::{Gather, Map};
use crate::error::{Error, ErrorKind, Result};
use crate::store::Transaction;

pub struct Editor<'t> {
    pub transaction: &'t mut Transaction,
    entries: Map<String, Entry>,
    counters: Counters,
    first_seq: u64,
    revs_limit: usize,
    now: u64,
    /// Tells this database from every other.
    instance: u64,
}

fn conflict(id: &str, cause: &str) -> Error {
    ErrorKind::Conflict.because(format!("Document update conflict on `{id}`: {cause}."))
}

impl<'t> Editor<'t> {
    /// Reads the documents that are to be changed, all at once. Only these may be given to its methods.
    pub fn open(
        transaction: &'t mut Transaction,
        ids: &[&str],
        revs_limit: usize,
        now: u64,
        instance: u64,
    ) -> Result<Self> {
        let loaded = Entry::load_many(transaction, ids)?;
        let mut entries = Map::with_capacity(ids.len());
        entries.extend(loaded.into_iter().flatten().map(|entry| (entry.id.clone(), entry)));
        let counters = Counters::load(transaction)?;
        Ok(Self { transaction, entries, counters, first_seq: counters.seq, revs_limit, now, instance })
    }

    pub fn finish(self) {
        if self.counters.seq != self.first_seq {
            self.counters.save(self.transaction);
        }
    }

    /// The sequence number when the editor was opened.
    pub fn first_seq(&self) -> u64 {
        self.first_seq
    }

    pub fn entry(&self, id: &str) -> Option<&Entry> {
        self.entries.get(id)
    }

    /// Makes a new revision on top of the one that the document names. A refusal changes nothing.
    pub fn edit(&mut self, document: &Document) -> Result<Rev> {
        if document.path.is_empty()
            && document.body.attachments.is_empty()
            && self.entry(&document.id).is_none()
        {
            return Ok(self.create(document));
        }
        self.add_child(document, true)
    }

    /// As `edit`, for the outcome of a conflict. Its numbers are no steps, so devices that agree make one revision.
    pub fn settle(&mut self, document: &Document) -> Result<Rev> {
        self.add_child(document, false)
    }

    fn add_child(&mut self, document: &Document, may_be_step: bool) -> Result<Rev> {
        let parent = self.parent_for(document)?;
        let inherited = match (self.entry(&document.id), &parent) {
            (Some(entry), Some(parent)) => entry.body(self.transaction, parent)?.unwrap_or_default(),
            _ => Body::default(),
        };
        let parent = parent.map(|parent| parent.rev);
        let mut body = document.body.clone();
        if let Some(fields) = with_lost_digits(inherited.fields()?, body.fields()?)? {
            body = Body::new(fields, body.attachments);
        }
        complete_attachments(&document.id, parent.as_ref(), &inherited, &mut body)?;
        let mut rev = body.rev_after(parent.as_ref(), document.deleted);
        let is_update = document.rev().is_some() && !document.deleted;
        // Two devices that each take one from a stock must not seem to have made one edit.
        if may_be_step && is_update && changes_a_number(Some(inherited.fields()?), body.fields()?) {
            rev = rev.salted(&self.instance.to_le_bytes());
        }
        let path = [Some(rev.clone()), parent].into_iter().flatten().gather();
        let contents = document.contents.clone();
        self.graft(
            &Document { id: document.id.clone(), path, deleted: document.deleted, body, contents, key_id: 0 },
            Origin::HERE,
        )?;
        Ok(rev)
    }

    /// The commonest write, which has nothing to read or to move.
    fn create(&mut self, Document { id, deleted, body, .. }: &Document) -> Rev {
        let rev = body.rev_after(None, *deleted);
        let tree = RevTree::first(rev.clone(), *deleted, self.counters.seq + 1, self.now);
        self.replace(&Entry::default(), Entry { id: id.clone(), seq: 0, tree, winning_body: body.clone() });
        rev
    }

    fn parent_for(&self, document: &Document) -> Result<Option<RevNode>> {
        let leaves = self.entry(&document.id).map(|entry| entry.tree.leaves()).unwrap_or_default();
        let Some(rev) = document.rev() else {
            return match leaves.first() {
                Some(winner) if !winner.deleted => {
                    Err(conflict(&document.id, "it exists, and no `_rev` was given"))
                }
                tombstone => Ok(tombstone.copied().cloned()),
            };
        };
        match leaves.into_iter().find(|leaf| leaf.rev == *rev) {
            Some(leaf) if !leaf.deleted => Ok(Some(leaf.clone())),
            Some(_) => {
                Err(conflict(&document.id, "its `_rev` is a deletion; leave `_rev` out to create it again"))
            }
            None => Err(conflict(&document.id, &format!("`_rev` {rev} is not a current revision"))),
        }
    }

    /// Stores a revision as it is, with its history. Returns whether that changed anything.
    pub fn graft(&mut self, document: &Document, origin: Origin) -> Result<bool> {
        self.graft_all(std::slice::from_ref(document), origin)
    }

    /// As `graft`, for revisions of one document. Its entry is written once, however many they are.
    pub fn graft_all(&mut self, revisions: &[Document], origin: Origin) -> Result<bool> {
        let Some(Document { id, .. }) = revisions.first() else { return Ok(false) };
        let paths: Vec<&[Rev]> = revisions.iter().map(|revision| &revision.path[..]).gather();
        if paths.iter().any(|path| path.is_empty()) {
            return Err(ErrorKind::BadRequest.because("With `new_edits: false`, `_rev` is required."));
        }
        let mut entry =
            self.entry(id).cloned().unwrap_or_else(|| Entry { id: id.clone(), ..Entry::default() });
        let (at, mut filled) = (if origin == Origin::HERE { self.now } else { 0 }, Vec::new());
        let mut fill = |number: usize, node: &mut RevNode| {
            // A known revision keeps its body, whatever is sent again.
            if !node.has_body {
                (node.has_body, node.deleted, node.at) = (true, revisions[number].deleted, at);
                filled.push(&revisions[number]);
            }
        };
        let removed =
            entry.tree.graft_all(&paths, (origin, self.counters.seq + 1), self.revs_limit, &mut fill);
        // Judged after stemming: history that it takes away again is no change.
        if self.entry(id).is_some_and(|old| old.tree == entry.tree) {
            return Ok(false);
        }
        // Each revision takes a sequence number, and the entry has the last.
        self.counters.seq += (filled.len() as u64).saturating_sub(1);
        let mut new_bodies = Vec::new();
        for revision in filled {
            new_bodies.push((&revision.path[0], &revision.body));
            revision.body.hold_files(self.transaction, &revision.contents)?;
        }
        self.save(entry, new_bodies, removed)?;
        Ok(true)
    }

    /// Ends each of these leaves with a deletion that has this body, or if it is one, stops listing it as a conflict.
    /// The entry is written once, however many they are.
    pub fn close_leaves(&mut self, id: &str, leaves: &[Rev], body: &Body) -> Result<()> {
        let Some(mut entry) = self.entry(id).cloned() else { return Ok(()) };
        let deletion_of = |leaf: &Rev| body.rev_after(Some(leaf), true);
        let (deletions, removed) =
            entry.tree.close_leaves(leaves, &deletion_of, self.counters.seq + 1, self.now, self.revs_limit);
        self.save(entry, deletions.iter().map(|deletion| (deletion, body)).gather(), removed)
    }

    /// Forgets a leaf, with the history after `base` that only it has, as if they had never been here.
    pub fn prune(&mut self, id: &str, leaf: &Rev, base: Option<&Rev>) -> Result<Vec<Rev>> {
        let Some(mut entry) = self.entry(id).cloned() else { return Ok(Vec::new()) };
        let removed = entry.tree.prune(leaf, base);
        let revs: Vec<_> = removed.iter().map(|node| node.rev.clone()).gather();
        if !revs.is_empty() {
            self.save(entry, Vec::new(), removed)?;
        }
        Ok(revs)
    }

    /// Forgets the whole document on this device. No peer hears of it.
    pub fn forget(&mut self, id: &str) -> Result<()> {
        let Some(entry) = self.entry(id).filter(|entry| entry.tree.winner().is_some()) else { return Ok(()) };
        let removed = entry.tree.nodes().to_vec();
        self.save(Entry { id: id.to_owned(), ..Entry::default() }, Vec::new(), removed)
    }

    /// Moves the document to the end of the feed, so that the next push offers it again.
    pub fn touch(&mut self, id: &str) -> Result<()> {
        match self.entry(id).cloned() {
            Some(entry) => self.save(entry, Vec::new(), Vec::new()),
            None => Ok(()),
        }
    }

    /// Starts or stops listing a deletion as a conflict.
    pub fn set_disputes(&mut self, id: &str, deletion: &Rev, disputes: bool) -> Result<()> {
        let Some(mut entry) = self.entry(id).cloned() else { return Ok(()) };
        match entry.tree.get_mut(deletion) {
            Some(node) if node.disputes != disputes => node.disputes = disputes,
            _ => return Ok(()),
        }
        self.save(entry, Vec::new(), Vec::new())
    }

    /// Stores a file that a revision had only as a stub. The document does not count as changed.
    pub fn fill_stub(&mut self, id: &str, rev: &Rev, name: &str, content: &Content) -> Result<()> {
        let Some(entry) = self.entries.get_mut(id) else { return Ok(()) };
        let Some(node) = entry.tree.get(rev) else { return Ok(()) };
        let Some(mut body) = entry.body(self.transaction, node)? else { return Ok(()) };
        let Some(stub) = body.attachments.iter_mut().find(|stub| stub.name == name && stub.content.is_none())
        else {
            return Ok(());
        };
        stub.content = Some(content.key.clone());
        content.store(self.transaction)?;
        content.key.hold(self.transaction)?;
        if entry.tree.winner().is_some_and(|winner| winner.rev == *rev) {
            entry.winning_body = body;
            self.transaction.put(FEED, number_key(entry.seq), entry.encode());
        } else {
            self.transaction.put(BODIES, body_key(id, rev), body.to_bytes());
        }
        entry.mark_written(self.transaction);
        Ok(())
    }

    /// Writes an entry whose tree has changed, under a new sequence number.
    fn save(
        &mut self,
        mut entry: Entry,
        new_bodies: Vec<(&Rev, &Body)>,
        removed: Vec<RevNode>,
    ) -> Result<()> {
        let old = self.entries.remove(&entry.id).unwrap_or_default();
        let old_winner = old.tree.winner().map(|winner| (&winner.rev, &old.winning_body));
        let at_hand = old_winner.into_iter().chain(new_bodies).gather();
        self.place_bodies(&mut entry, at_hand, removed)?;

        self.replace(&old, entry);
        Ok(())
    }

    fn replace(&mut self, old: &Entry, mut entry: Entry) {
        self.counters.count(old, u64::saturating_sub);
        self.counters.count(&entry, u64::saturating_add);
        if old.seq > 0 {
            self.transaction.delete(FEED, number_key(old.seq));
        }
        entry.seq = self.counters.next_seq();
        self.transaction.put(FEED, number_key(entry.seq), entry.encode());
        self.transaction.put(IDS, id_key(&entry.id), entry.encode_listing());
        match (old.tree.is_conflicted(), entry.tree.is_conflicted()) {
            (false, true) => self.transaction.put(CONFLICTED, id_key(&entry.id), Bytes::new()),
            (true, false) => self.transaction.delete(CONFLICTED, id_key(&entry.id)),
            _ => {}
        }
        self.entries.insert(entry.id.clone(), entry);
    }

    /// Puts the winner's body in the entry and the others beside it, and frees those of removed revisions.
    /// `at_hand` are the bodies that are not in the table of bodies.
    fn place_bodies(
        &mut self,
        entry: &mut Entry,
        mut at_hand: Vec<(&Rev, &Body)>,
        removed: Vec<RevNode>,
    ) -> Result<()> {
        for node in removed.iter().filter(|node| node.has_body) {
            let body = take_body(self.transaction, &entry.id, &node.rev, &mut at_hand)?;
            body.release_files(self.transaction)?;
        }
        entry.winning_body = match entry.tree.winner().filter(|winner| winner.has_body) {
            Some(winner) => take_body(self.transaction, &entry.id, &winner.rev, &mut at_hand)?,
            None => Body::default(),
        };
        for (rev, body) in at_hand {
            self.transaction.put(BODIES, body_key(&entry.id, rev), body.to_bytes());
        }
        Ok(())
    }
}

/// Replaces stubs with the parent's attachments, and dates new files.
fn complete_attachments(id: &str, parent: Option<&Rev>, inherited: &Body, body: &mut Body) -> Result<()> {
    for attachment in &mut body.attachments {
        let unchanged = |old: &&Attachment| {
            attachment.content.is_none()
                || (&old.content, &old.content_type) == (&attachment.content, &attachment.content_type)
        };
        match inherited.attachment(&attachment.name).filter(unchanged) {
            Some(old) => *attachment = old.clone(),
            None if attachment.content.is_some() => {
                attachment.revpos = parent.map_or(1, |parent| parent.generation + 1)
            }
            None => return Err(attachment.missing_stub(id)),
        }
    }
    Ok(())
}

fn take_body(
    transaction: &mut Transaction,
    id: &str,
    rev: &Rev,
    at_hand: &mut Vec<(&Rev, &Body)>,
) -> Result<Body> {
    if let Some(index) = at_hand.iter().position(|(held, _)| *held == rev) {
        return Ok(at_hand.swap_remove(index).1.clone());
    }
    let body = load_body(transaction, id, rev)?;
    transaction.delete(BODIES, body_key(id, rev));
    Ok(body)
}
