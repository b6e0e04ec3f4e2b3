//! Stores what has come from a peer, and merges it with what was written here.

use std::rc::Rc;

use crate::collections::{Gather, Map, sort_by};
use crate::database::{Database, offered_seq};
use crate::documents::merge::{self, ConflictPolicy};
use crate::documents::{Document, Origin, Spool};
use crate::error::Result;
use crate::items::{IncomingRecord, ItemId, receive};
use crate::store::{Step, Transaction, unless_missed};
use crate::sync::session::answers::Answers;

/// A step ends with the document or item that reaches this, so that it takes a few milliseconds.
const STEP_BYTES: usize = 48 << 10;
/// What storing anything costs, counted as bytes.
const ROW_BYTES: usize = 256;

/// Revisions of one document lie together, and so do records of one item.
#[derive(Default)]
pub struct Incoming {
    documents: Vec<Document>,
    records: Vec<IncomingRecord>,
    /// Of the app's `conflicts` function.
    pub answers: Rc<Answers>,
}

/// How far one attempt to store what has come has got.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    documents: usize,
    records: usize,
    /// How many documents and items have changed.
    changed: usize,
}

impl Incoming {
    /// Revisions of one document must be given together.
    pub fn new(documents: Vec<Document>, records: Vec<IncomingRecord>) -> Self {
        let mut firsts: Map<&ItemId, usize> = Map::default();
        let firsts: Vec<usize> = records
            .iter()
            .enumerate()
            .map(|(place, record)| *firsts.entry(&record.id.item).or_insert(place))
            .gather();
        let mut placed: Vec<_> = firsts.into_iter().zip(records).gather();
        sort_by(&mut placed, |left, right| left.0.cmp(&right.0));
        Self {
            documents,
            records: placed.into_iter().map(|(_, record)| record).gather(),
            answers: Rc::default(),
        }
    }

    pub fn has_data(&self) -> bool {
        !self.documents.is_empty() || self.records.iter().any(|record| !record.fetched.is_empty())
    }

    /// Stores the next few. Once none is left, it ends with how many documents and items changed.
    pub fn step(
        &self,
        database: &Database,
        transaction: &mut Transaction,
        peer: Origin,
        cursor: &mut Cursor,
    ) -> Result<Step<usize>> {
        let (documents, records) = (&self.documents[cursor.documents..], &self.records[cursor.records..]);
        if !documents.is_empty() {
            let count = step_length(documents.len(), &|at| documents[at].body.size(), &|at| {
                documents[at].id == documents[at - 1].id
            });
            cursor.changed += transaction.atomically(|transaction| {
                self.store_documents(database, transaction, peer, &documents[..count])
            })?;
            cursor.documents += count;
        } else if !records.is_empty() {
            let size = |at: usize| records[at].fetched.iter().map(|document| document.body.size()).sum();
            let count =
                step_length(records.len(), &size, &|at| records[at].id.item == records[at - 1].id.item);
            cursor.changed += transaction.atomically(|transaction| {
                receive::store(&database.items, transaction, peer, &records[..count])
            })?;
            cursor.records += count;
        }
        Ok(Step::unless(
            cursor.documents < self.documents.len() || cursor.records < self.records.len(),
            || cursor.changed,
        ))
    }

    fn store_documents(
        &self,
        database: &Database,
        transaction: &mut Transaction,
        peer: Origin,
        documents: &[Document],
    ) -> Result<usize> {
        let policy = match &database.settings.conflicts {
            ConflictPolicy::Ask(approve) => &ConflictPolicy::Ask(Box::new(|base, versions| {
                self.answers.get_or_ask([base, versions].concat(), &|| Ok(approve(base, versions)))
                    == Ok(true)
            })),
            policy => policy,
        };
        let offered = offered_seq(transaction)?;
        let ids: Vec<&str> = documents.iter().map(|document| &*document.id).gather();
        let mut editor = database.editor(transaction, &ids)?;
        let mut store = |revisions: &[Document]| {
            let is_new = editor.graft_all(revisions, peer)?;
            // In the same commit, so that nobody ever sees the conflict.
            if is_new {
                merge::reconcile(&mut editor, &revisions[0].id, offered, policy)?;
            }
            Ok(is_new)
        };
        let mut changed = 0;
        for revisions in documents.chunk_by(|left, right| left.id == right.id) {
            changed += usize::from(unless_missed(store(revisions))? == Some(true));
        }
        editor.finish();
        documents.iter().try_for_each(|document| Spool::release_downloads(transaction, document))?;
        Ok(changed)
    }
}

/// How many of the first rows make a step. `belongs_to_last` says whether a row must go with the one before it.
pub fn step_length(
    rows: usize,
    size: &dyn Fn(usize) -> usize,
    belongs_to_last: &dyn Fn(usize) -> bool,
) -> usize {
    let (mut count, mut bytes) = (0, 0);
    while count < rows && (bytes < STEP_BYTES || belongs_to_last(count)) {
        bytes += size(count) + ROW_BYTES;
        count += 1;
    }
    count
}
