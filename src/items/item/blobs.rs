//! Decides which of an item's blobs to fetch, to destroy, and to send again.
//!
//! A blob is named by its content, so a tombstone on a server would swallow a later copy of the same revision. Such a
//! copy therefore gets a new revision, which is a live leaf beside the tombstone.

use super::record::{PeerStatus, Record};
use super::records::Item;
use crate::collections::{Gather, Set};
use crate::crdt::fold::{History, State};
use crate::crdt::format::{ATTACHMENTS, Action, Kind, Op, Segment};
use crate::documents::{Attachment, ContentKey, Origin, Rev};
use crate::error::Result;
use crate::host::Host;
use crate::items::id::{RecordKey, attached_blobs};
use crate::items::payload::{KeyId, Payload};

type Blobs = Set<ContentKey>;

/// Adds the blobs of the files that show, and of those that are listed as their conflicts.
fn add_shown(history: &History, state: &State, blobs: &mut Blobs) {
    let files = state.root.child(&Segment::Member(ATTACHMENTS.into()));
    let is_present = |files: &_| ![&state.root, *files].iter().any(|node| node.kind(history) == Kind::Absent);
    for (_, file) in files.filter(is_present).map(|files| files.members(Kind::Object)).unwrap_or_default() {
        for claim in &file.live {
            blobs.extend(attached_blobs(history.op(claim.op)));
        }
    }
}

fn is_trimmed_file(op: &Op) -> bool {
    op.action == Action::Set(None)
        && matches!(&op.path[..], [Segment::Member(first), _] if &**first == ATTACHMENTS)
}

impl Record {
    /// The attachment that holds a blob's bytes.
    pub fn blob_data(&self) -> Option<&Attachment> {
        self.body.attachment("data").filter(|_| self.blob().is_some())
    }

    /// The file that it holds, if it is a blob.
    pub fn blob(&self) -> Option<&ContentKey> {
        if let Payload::Blob(blob) = &self.payload { Some(blob) } else { None }
    }

    /// Whether it is a blob whose bytes are not on this device.
    pub fn is_stub(&self) -> bool {
        self.blob_data().is_some_and(|data| data.content.is_none())
    }

    pub fn is_doomed(&self) -> bool {
        self.statuses.iter().any(|(_, status)| *status == PeerStatus::Doomed)
    }

    fn spare(&mut self) {
        for (_, status) in self.statuses.iter_mut().filter(|(_, status)| status.is_there()) {
            *status = PeerStatus::Confirmed;
        }
    }

    /// The blobs that its changes name.
    pub fn named_blobs(&self) -> Vec<ContentKey> {
        self.changes().iter().flat_map(|change| &change.ops).flat_map(attached_blobs).gather()
    }
}

impl Item {
    /// The best record of a blob: one with its bytes, or else one that a peer holds.
    pub fn blob(&self, blob: &ContentKey) -> Option<(&RecordKey, &Attachment)> {
        let copies = self.records.iter().filter(|(_, record)| record.blob() == Some(blob));
        let (key, record) = copies.max_by_key(|(_, record)| {
            (!record.is_stub(), record.statuses.iter().any(|(_, status)| *status == PeerStatus::Confirmed))
        })?;
        Some((key, record.blob_data()?))
    }

    /// Turns a stub into a blob with its bytes, or with `None` the other way round.
    pub fn set_blob_content(&mut self, key: &RecordKey, content: Option<&ContentKey>) {
        let Some(mut blob) = self.remove(key) else { return };
        for data in blob.body.attachments.iter_mut().filter(|file| file.name == "data") {
            data.content = content.cloned();
        }
        // A peer that has refused the stub may take the bytes.
        blob.statuses
            .retain(|(_, status)| status.refusal().is_none_or(|refusal| refusal.error != "missing_stub"));
        blob.payload = Payload::read(key, &blob.body);
        if content.is_some() {
            blob.spare();
        }
        self.add(key.clone(), blob);
    }

    /// The blobs that the records name which pass a test.
    pub fn blobs_named_by(&self, test: &dyn Fn(&Record) -> bool) -> Blobs {
        let mut blobs = Blobs::default();
        self.records
            .values()
            .filter(|record| test(record))
            .for_each(|record| blobs.extend(record.named_blobs()));
        blobs
    }

    /// The blobs that the item shows, and that the records name which pass a test.
    pub(super) fn needed_blobs(&mut self, test: &dyn Fn(&Record) -> bool) -> Blobs {
        self.unseal();
        let mut blobs = self.blobs_named_by(test);
        let (history, state) = self.merged.latest();
        add_shown(history, state, &mut blobs);
        blobs
    }

    /// The stubs of the files that the item shows or that are to be re-encrypted, as far as the peer has them.
    pub fn downloads_from(&self, peer: Origin) -> Vec<RecordKey> {
        let is_wanted = |key: &RecordKey, record: &Record| {
            self.stubs.get(key).is_some_and(|&is_shown| is_shown || record.key_id == KeyId::OUTDATED)
        };
        self.keys(&|key, record| is_wanted(key, record) && record.is_confirmed_at(peer))
    }

    /// The blobs to look for on the peer before a push. Another device may have trimmed one that a change names again.
    pub fn blobs_to_check(&self, peer: Origin) -> Vec<RecordKey> {
        let mut keys = self.keys(&|key, record| key.blob().is_some() && self.is_due(key, record));
        if keys.is_empty() {
            return keys;
        }
        let is_owed = |record: &Record| record.is_folded && record.is_owed_to(peer);
        let named = self.blobs_named_by(&is_owed);
        let may_name_any = self.records.values().any(|record| record.is_sealed() && is_owed(record));
        keys.retain(|key| match self.records[key].status(peer) {
            None => true,
            Some(status) if status.is_held_up() || self.records[key].is_stub() => false,
            // Settee 0.1.0 gave up on a blob that it saw deleted, even if its file showed.
            Some(PeerStatus::Waived) => true,
            Some(status) => {
                may_name_any && status.is_there()
                    || self.records[key].blob().is_some_and(|blob| named.contains(blob))
            }
        });
        keys
    }

    /// Works out which stubs the item shows, and spares those from deletion.
    pub(super) fn review_stubs(&mut self) {
        (self.summary.needs_downloads, self.summary.has_doomed_blobs) = (false, false);
        if self.stubs.is_empty() {
            return;
        }
        let (mut shown, (history, state)) = (Blobs::default(), self.merged.latest());
        add_shown(history, state, &mut shown);
        for (key, is_shown) in self.stubs.iter_mut() {
            let Some(record) = self.records.get_mut(key) else { continue };
            *is_shown = !self.summary.erased && record.blob().is_some_and(|blob| shown.contains(blob));
            if *is_shown && record.is_doomed() {
                record.spare();
                self.unsaved.ledger = true;
            }
            self.summary.needs_downloads |= *is_shown || record.key_id == KeyId::OUTDATED;
            self.summary.has_doomed_blobs |= record.is_doomed();
        }
    }

    /// Frees the files that were neither shown at the time `before` nor since, and dooms their blobs on every peer.
    /// It must run before their values are trimmed.
    pub(super) fn trim_files(&mut self, before: u64) -> Result<()> {
        let keys = self.keys(&|_, record| record.blob_data().is_some());
        // What waits for a record, or may yet be discarded, could bring a file back.
        if keys.is_empty() || before == 0 || self.summary.incomplete || !self.summary.refused_by.is_empty() {
            return Ok(());
        }
        let (mut kept, mut named) = (self.needed_blobs(&|_| false), Blobs::default());
        let (mut earlier, mut has_trimmed_file) = (Vec::new(), false);
        for change in (0..self.merged.history.len()).map(|index| self.merged.history.change(index)) {
            earlier.extend((change.at < before).then(|| change.id.clone()));
            for op in &change.ops {
                has_trimmed_file |= is_trimmed_file(op);
                if change.at < before { &mut named } else { &mut kept }.extend(attached_blobs(op));
            }
        }
        let (history, state) = self.merged.at(Some(&earlier))?;
        add_shown(history, state, &mut kept);
        for key in keys {
            // A blob that nothing names may be from an upload under way, unless its name can have been trimmed.
            if self.records[&key]
                .blob()
                .is_some_and(|blob| !kept.contains(blob) && (has_trimmed_file || named.contains(blob)))
            {
                self.doom(&key);
            }
        }
        Ok(())
    }

    pub(super) fn doom(&mut self, key: &RecordKey) {
        let Some(record) = self.records.get_mut(key) else { return };
        record.statuses.retain(|(_, status)| status.is_there());
        record.statuses.iter_mut().for_each(|(_, status)| *status = PeerStatus::Doomed);
        if record.is_doomed() {
            self.set_blob_content(key, None);
            self.unsaved.news = true;
        } else {
            self.remove(key);
        }
    }

    /// Takes in that the peer has deleted these blobs. Those that are still needed go there again, and the rest are
    /// destroyed here too, once no peer has them.
    pub fn note_blobs_gone(&mut self, peer: Origin, keys: &[RecordKey], host: &dyn Host) {
        if keys.is_empty() {
            return;
        }
        let needed = self.needed_blobs(&|record| !record.is_accepted() || !record.is_folded);
        for key in keys {
            self.set_status(key, peer, PeerStatus::Waived);
            let Some(record) = self.records.get(key).filter(|record| record.blob_data().is_some()) else {
                continue;
            };
            let is_coming = |_: &RecordKey, copy: &Record| {
                copy.blob() == record.blob()
                    && (copy.is_confirmed_at(peer) || copy.status(peer).is_none() && !copy.is_stub())
            };
            let is_owed = !record.is_stub()
                && record.blob().is_some_and(|blob| needed.contains(blob))
                && self.keys(&is_coming).is_empty();
            let body = record.body.clone();
            if !record.statuses.iter().any(|(_, status)| status.is_there()) {
                self.remove(key);
            }
            if is_owed {
                let key = RecordKey { name: key.name.clone(), rev: Rev::from_digest(1, host.random()) };
                self.add(key.clone(), Record::read(&key, body));
                self.unsaved.news = true;
            }
        }
    }
}
