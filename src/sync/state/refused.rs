//! The list of what peers would not take. That of plain documents is stored here; items keep theirs with their records.

use bytes::Bytes;

use crate::codec::{Decoder, Encoder, key_number};
use crate::collections::{Gather, Set};
use crate::database::Database;
use crate::documents::{Origin, Rev};
use crate::error::{Error, Result};
use crate::items::{Refusal, Refusers, refusals};
use crate::json::{self, ObjectWriter};
use crate::safety::SafetyRule;
use crate::store::{KeyRange, Queue, RowJob, Scan, Snapshot, Step, Transaction, unless_missed};
use crate::sync::state::REFUSED;
use crate::sync::state::peer_state::PeerState;
use crate::sync::state::peers::Peers;
use crate::sync::state::withheld::Subject;

pub struct RefusedDocument {
    pub id: String,
    pub peer: Origin,
    pub refusal: Refusal,
    /// Each leaf that the peer lacks, with the newest ancestor that it has.
    pub branches: Vec<(Rev, Option<Rev>)>,
    /// It was discarded, but came from another peer and so is still here. It is off the list, and this peer lacks it.
    pub is_waived: bool,
}

fn key(id: &str, peer: Origin) -> Bytes {
    Encoder::default().text(id).raw(&peer.0.to_be_bytes()).finish()
}

impl RefusedDocument {
    pub fn save(&self, transaction: &mut Transaction) {
        let mut out = Encoder::default();
        out.text(&self.refusal.error).text(&self.refusal.reason).count(self.branches.len());
        for (leaf, base) in &self.branches {
            leaf.encode(&mut out);
            out.flag(base.is_some());
            base.iter().for_each(|base| base.encode(&mut out));
        }
        transaction.put(REFUSED, key(&self.id, self.peer), out.flag(self.is_waived).finish());
    }

    pub fn delete(&self, transaction: &mut Transaction) {
        transaction.delete(REFUSED, key(&self.id, self.peer));
    }

    fn decode((key, stored): &(Bytes, Bytes)) -> Result<Self> {
        let input = &mut Decoder::new(stored);
        Ok(Self {
            id: Decoder::new(key).text()?.to_owned(),
            peer: Origin(key_number(key)?),
            refusal: Refusal { error: input.text()?.to_owned(), reason: input.text()?.to_owned() },
            branches: input.list(|input| {
                Ok((Rev::decode(input)?, if input.flag()? { Some(Rev::decode(input)?) } else { None }))
            })?,
            is_waived: !input.is_empty() && input.flag()?,
        })
    }
}

/// Lists a document of the server's that this device cannot store, so that the pull can go on past it.
pub fn note_unreadable(transaction: &mut Transaction, id: &str, peer: Origin, error: &Error) {
    let refusal = Refusal {
        error: error.kind().name().to_owned(),
        reason: format!("This device cannot store the server's document. {}", error.message()),
    };
    RefusedDocument { id: id.to_owned(), peer, refusal, branches: Vec::new(), is_waived: false }
        .save(transaction);
}

fn in_range(snapshot: &Snapshot, range: KeyRange) -> Result<Vec<RefusedDocument>> {
    Scan::new(REFUSED, range).all(snapshot)?.iter().map(RefusedDocument::decode).gather()
}

pub fn documents(snapshot: &Snapshot) -> Result<Vec<RefusedDocument>> {
    let mut refused = with_waived(snapshot)?;
    refused.retain(|refused| !refused.is_waived);
    Ok(refused)
}

pub fn with_waived(snapshot: &Snapshot) -> Result<Vec<RefusedDocument>> {
    in_range(snapshot, KeyRange::ALL)
}

pub fn of_document(snapshot: &Snapshot, id: &str) -> Result<Vec<RefusedDocument>> {
    in_range(snapshot, KeyRange::prefix(Encoder::default().text(id).written()))
}

/// Writes `{ id, error, reason }` for each document that these peers refused, and the same with more for each item.
pub fn list<'a>(database: &'a Database, snapshot: &Snapshot, peers: Peers) -> Result<RowJob<'a>> {
    let mut documents = documents(snapshot)?;
    documents.retain(|refused| peers.include(refused.peer));
    documents.dedup_by(|later, earlier| later.id == earlier.id);
    let (mut documents, mut items) = (Queue::new(documents), Queue::new(refusals::refusers(snapshot)?));
    Ok(Box::new(move |snapshot, rows| {
        let mut write = |row: &mut ObjectWriter, refusal: &Refusal| {
            rows.push(&row.string("error", &refusal.error).string("reason", &refusal.reason).finish());
            Ok(())
        };
        let has_more = documents.work(|refused| {
            let mut row = ObjectWriter::default();
            write(
                row.string("id", &refused.id).flag("unreadable", refused.branches.is_empty()),
                &refused.refusal,
            )
        })? || items.work(|Refusers { id, .. }| {
            let Some(refused) =
                refusals::of_item(&database.items, snapshot, id, &|peer| peers.include(peer))?
            else {
                return Ok(());
            };
            let mut row = id.describe();
            row.raw("changes", &refused.changes).flag("erase", refused.is_erase);
            row.raw("embedded", &json::array(refused.embedded.iter().map(|name| json::quote(name))));
            row.raw("waiting", &json::array(refused.waiting.iter().map(|id| json::quote(id))));
            row.raw(
                "blobs",
                &json::array(refused.files.iter().map(|file| json::quote(&hex::encode(&file.0)))),
            );
            write(&mut row, &refused.refusal)
        })?;
        Ok(Step::unless(has_more, String::new))
    }))
}

/// Queues the subject for the peers that refused it in such a way.
pub fn retry(
    database: &Database,
    transaction: &mut Transaction,
    subject: &Subject,
    peers: &Peers,
    is_meant: &dyn Fn(&Refusal) -> bool,
) -> Result<()> {
    let is_meant = |peer, refusal: &Refusal| peers.include(peer) && is_meant(refusal);
    let id = match subject {
        Subject::Item(id) => return refusals::retry(&database.items, transaction, id, &is_meant),
        Subject::Document(id) => &**id,
    };
    let (refusals, ids) = (of_document(transaction, id)?, [id]);
    let mut editor = database.editor(transaction, &ids)?;
    for refused in
        refusals.iter().filter(|refused| !refused.is_waived && is_meant(refused.peer, &refused.refusal))
    {
        refused.delete(editor.transaction);
        editor.touch(id)?;
    }
    editor.finish();
    Ok(())
}

/// As [`retry`], for all that these peers refused. Returns how many documents and items that is.
pub fn retry_all(
    database: &Database,
    transaction: &mut Transaction,
    peers: &Peers,
    is_meant: &dyn Fn(&Refusal) -> bool,
) -> Result<usize> {
    let documents = documents(transaction)?.into_iter().filter(|refused| peers.include(refused.peer));
    let documents: Set<String> = documents.map(|refused| refused.id).gather();
    let items = refusals::refusers(transaction)?.into_iter();
    let items = items.filter(|refusers| refusers.peers.iter().any(|&peer| peers.include(peer)));
    let subjects: Vec<_> = documents
        .into_iter()
        .map(Subject::Document)
        .chain(items.map(|refusers| Subject::Item(refusers.id)))
        .gather();
    for subject in &subjects {
        unless_missed(retry(database, transaction, subject, peers, is_meant))?;
    }
    Ok(subjects.len())
}

/// Drops what these peers refused of the subject. `all` takes with it the changes of an item that wait for that.
pub fn discard(
    database: &Database,
    transaction: &mut Transaction,
    subject: &Subject,
    peers: &Peers,
    all: bool,
) -> Result<()> {
    let id = match subject {
        Subject::Item(id) => {
            return refusals::discard(&database.items, transaction, id, &|peer| peers.include(peer), all);
        }
        Subject::Document(id) => &**id,
    };
    let (refusals, ids) = (of_document(transaction, id)?, [id]);
    let mut editor = database.editor(transaction, &ids)?;
    for refused in refusals.into_iter().filter(|refused| !refused.is_waived && peers.include(refused.peer)) {
        let mut is_waived = false;
        for (leaf, base) in &refused.branches {
            let tree = editor.entry(id).map(|entry| entry.tree.clone()).unwrap_or_default();
            for later in
                tree.leaves().into_iter().filter(|later| tree.ancestry(later).any(|node| node.rev == *leaf))
            {
                // What came from another peer stays.
                if !matches!(later.origin, Origin::HERE | Origin::IMPORT) {
                    is_waived = true;
                // An edit made since is the whole document anew, and is yet to be judged.
                } else if later.rev == *leaf || all {
                    let mut known = tree.ancestry(later).skip_while(|node| Some(&node.rev) != base.as_ref());
                    editor.prune(id, &later.rev, known.find(|node| node.has_body).map(|node| &node.rev))?;
                }
            }
        }
        match is_waived {
            true => RefusedDocument { is_waived, ..refused }.save(editor.transaction),
            false => refused.delete(editor.transaction),
        }
    }
    editor.finish();
    Ok(())
}

/// Takes these peers' refusals off the list, and changes nothing else.
pub fn forget(database: &Database, transaction: &mut Transaction, peers: &Peers) -> Result<()> {
    for refused in with_waived(transaction)?.iter().filter(|refused| peers.include(refused.peer)) {
        refused.delete(transaction);
    }
    for Refusers { id, .. } in refusals::refusers(transaction)? {
        unless_missed(refusals::forget(&database.items, transaction, &id, &|peer| peers.include(peer)))?;
    }
    Ok(())
}

/// Whether the peer has refused anything that it might take from another login.
pub fn any_by_login(snapshot: &Snapshot, state: &PeerState) -> Result<bool> {
    let of_document =
        |refused: &RefusedDocument| state.has_had(refused.peer) && refused.refusal.depends_on_login();
    let of_item = |refusers: &Refusers| refusers.by_login.iter().flatten().any(|&peer| state.has_had(peer));
    Ok(documents(snapshot)?.iter().any(of_document) || refusals::refusers(snapshot)?.iter().any(of_item))
}

/// Queues all that the peer might take from another login.
pub fn offer_again(database: &Database, transaction: &mut Transaction, state: &PeerState) -> Result<()> {
    let is_meant =
        |refusal: &Refusal| refusal.depends_on_login() && !SafetyRule::NewLoginRetries.is_removed();
    retry_all(database, transaction, &Peers::of(state), &is_meant).map(drop)
}
