//! Turns an app's edits into changes, and commits them.

use super::draft::draft;
use super::edit::{Edit, EditKind};
use super::files::{add_blobs, check_listed, file_value};
use super::id::{ItemId, RecordKey};
use super::item::{Item, Record, first_json};
use super::listing::Listing;
use super::moves::absence;
use super::own::{Sequel, Writer, has_written_since, overtaken};
use super::payload::{ERASE_RECORD, Payload};
use super::storage::{Items, Open};
use crate::collections::{Gather, Set};
use crate::crdt::author::Draft;
use crate::crdt::format::{ATTACHMENTS, Action, Change, Name, Op, Segment, hashed_id};
use crate::documents::Body;
use crate::error::{ErrorKind, Result};
use crate::json::{self, Json, ObjectWriter, RowWriter};
use crate::store::{Snapshot, Transaction};

const MAX_CHANGE_BYTES: usize = 64 << 20;
/// A change that has more ops written out nears the size that servers refuse.
const MAX_PLAIN_OPS: usize = 40_000;

/// The id and the time for an edit's change, unless that is derived.
struct Stamp {
    id: Name,
    at: u64,
}

impl Items {
    /// Applies all the edits, or fails. Writes `{ change, item, stated }` for each; the first two may be null.
    pub fn edit(
        &self,
        transaction: &mut Transaction,
        edits: &[Edit],
        results: &mut RowWriter<'_>,
    ) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        let keys: Vec<_> = edits.iter().map(|edit| edit.item.key()).gather();
        // An earlier edit of the same item outdates its listing.
        let listings = self.preload_keys(transaction, &keys)?;
        let mut edited = Set::default();
        for ((edit, key), listing) in edits.iter().zip(keys).zip(listings) {
            if let EditKind::Move(to) = &edit.kind {
                results.push(&self.move_item(transaction, edit, to)?);
                edited.extend([key, edit.item.in_scope(to).key()]);
                continue;
            }
            if matches!(edit.kind, EditKind::Erase) && listing.is_some_and(|listing| listing.has_moves) {
                self.erase_old_copies(transaction, &edit.item)?;
            }
            let mut item = match edited.insert(key.clone()) && listing.is_none() {
                true => Open::unknown(&edit.item),
                false => self.take_sealed(transaction, &edit.item)?,
            };
            if item.summary.is_away && !matches!(edit.kind, EditKind::Erase | EditKind::Seed(_)) {
                // An edit of what was read before the move follows the item, here or by way of sync.
                if edit.version.is_none()
                    && !matches!(
                        edit.kind,
                        EditKind::Append { .. } | EditKind::Type(_) | EditKind::Delta(_) | EditKind::Touch
                    )
                {
                    return Err(absence(edit, &item));
                }
                self.put_back(item);
                item = self.take_sealed(transaction, &self.follow(transaction, &edit.item)?)?;
            }
            let writer = Writer::new(transaction.instance(), &item.first_id().map_or(key, |id| id.key()));
            edit.prepare(&mut item);
            let splice = edit.splice_of_latest(&mut item);
            // An erase cannot be taken back, and burns the id. An evicted item has a listing, and no records.
            if matches!(edit.kind, EditKind::Erase) && item.listing.number == 0 && !item.listing.is_evicted {
                return Err(edit.failure(ErrorKind::NotFound, "does not exist in that scope"));
            }
            let sequel = match item.summary.erased {
                true => None,
                false => Sequel::of(edit, &mut item.merged, writer, self.rule(&edit.item.collection))?,
            };
            let stamp = Stamp {
                id: writer.new_id(
                    &item.change_series.next(&*self.host),
                    edit.version.as_deref().filter(|_| edit.provenance.is_of_form()),
                ),
                at: self.host.now().max(sequel.as_ref().map_or(0, |sequel| sequel.earliest)),
            };
            let change = self.apply(
                transaction,
                &mut item,
                sequel.as_ref().map_or(edit, |sequel| &sequel.edit),
                stamp,
            )?;
            // These run on every keystroke, and their callers have the text already.
            let is_typing = matches!(edit.kind, EditKind::Splice(_) | EditKind::Type(_) | EditKind::Delta(_));
            let unchanged = match item.summary.is_away {
                _ if is_typing => None,
                true if edit.version.is_some() => item.copy_json(),
                _ if item.unsaved.value => None,
                _ => item.latest_json(),
            };
            let json = self.save_edit(transaction, item, splice.as_ref())?.or(unchanged);
            let json = json.as_deref().filter(|_| !is_typing).unwrap_or("null");
            let mut result = ObjectWriter::with_capacity(json.len() + 48);
            result.raw("change", &change.map_or("null".into(), |id| json::quote(&id))).raw("item", json);
            if let Some(stated) = sequel.and_then(|sequel| sequel.stated) {
                result.string("stated", &stated.to_text());
            }
            results.push(&result.finish());
        }
        Ok(())
    }

    /// Fails if this device has changed the item since it was read at a version, or if it was absent and no longer is.
    pub fn check_read(&self, snapshot: &Snapshot, id: &ItemId, version: Option<&[Name]>) -> Result<()> {
        let is_outdated = match version {
            Some(version) => self.inspect_sealed(snapshot, &self.follow(snapshot, id)?, |item| {
                let writer = Writer::new(snapshot.instance(), &item.first_id().as_ref().unwrap_or(id).key());
                item.reach(version);
                has_written_since(&item.merged, writer, version)
            })?,
            None => Listing::load(snapshot, id.key())?.is_some_and(|listing| listing.is_present),
        };
        if is_outdated { Err(overtaken(id)) } else { Ok(()) }
    }

    /// Returns the id of the new change, if the edit made a difference.
    fn apply(&self, snapshot: &Snapshot, item: &mut Item, edit: &Edit, stamp: Stamp) -> Result<Option<Name>> {
        match edit.kind {
            EditKind::Erase => return Ok(self.erase(item)),
            EditKind::Seed(_) if !item.records.is_empty() => return Ok(None),
            _ if item.summary.erased => {
                return Err(edit.failure(ErrorKind::Erased, "was erased, and its id cannot be used again"));
            }
            EditKind::Delta(ref delta) => {
                return delta.apply(item, edit, &stamp.id, &*self.host).map(|()| None);
            }
            _ => {}
        }
        let mut version = edit.version.clone().filter(|_| !matches!(edit.kind, EditKind::Cancel(_)));
        let (parents, draft) = loop {
            let (parents, mut draft) = draft(self, item, edit, version.as_deref())?;
            if item.merged.history.needs_unsealing() {
                item.unseal();
                continue;
            }
            let Some(claimants) = draft.conversion_of.take() else { break (parents, draft) };
            let conversion = derived_change("convert", item, claimants, draft.ops);
            let conversion = self.commit(item, edit, conversion)?;
            version = Some([parents, vec![conversion]].concat());
        };
        // A mirror is recorded even with no ops, since it says that its revision has been taken in.
        if draft.is_empty() && !matches!(edit.kind, EditKind::Mirror { .. }) {
            // The item may list this very file, and lack its bytes.
            if let EditKind::Attach { content, .. } = &edit.kind {
                add_blobs(snapshot, item, &file_value("", content), edit, &*self.host)?;
                item.unsaved.news |= !item.unsaved.added.is_empty();
                item.update();
            }
            return Ok(None);
        }
        let Draft { ops, is_verbatim, cancels, .. } = draft;
        for op in &ops {
            check_reserved(op)?;
            check_listed(op, edit)?;
            if let Some(file) = op.attached_file() {
                add_blobs(snapshot, item, file, edit, &*self.host)?;
            }
        }
        let change = match &edit.kind {
            EditKind::Seed(_) => derived_change("seed", item, parents, ops),
            EditKind::Upgrade(_) => derived_change("upgrade", item, parents, ops),
            EditKind::Mirror { generation, .. } => mirror_change(item, edit, *generation, parents, ops),
            _ => Change::compact(stamp.id, parents, stamp.at, edit.meta.clone(), ops).cancelling(cancels),
        };
        let id = self.commit(item, edit, change)?;
        if let EditKind::Create(value) = &edit.kind
            && is_verbatim
            && item.records.len() == 1
        {
            item.unsaved.json = Some(first_json(&edit.item, &id, value));
        }
        Ok(Some(id))
    }

    fn commit(&self, item: &mut Item, edit: &Edit, change: Change) -> Result<Name> {
        if change.size() > MAX_CHANGE_BYTES {
            return Err(edit.failure(ErrorKind::TooLarge, "would change by more than 64 MB at once"));
        }
        let id = change.id.clone();
        // Another device may have made the same derived change.
        if item.merged.history.index_of(&id).is_none() {
            item.commit(RecordKey::new(self.host.random()), change);
        }
        Ok(id)
    }

    pub(super) fn erase(&self, item: &mut Item) -> Option<Name> {
        if !item.summary.erased {
            // What a peer holds stays until one has taken the erase, in case it is refused.
            for key in item.keys(&|_, record| !record.was_taken()) {
                item.remove(&key);
            }
            item.add(
                RecordKey::new(self.host.random()),
                Record::new(Body::new(ERASE_RECORD.to_owned(), Vec::new()), Payload::Erase),
            );
            item.unsaved.news = true;
            item.merged.lineage.corrections = Default::default();
            item.refold();
        }
        None
    }
}

/// A change that every device makes alike, and that any real edit beats.
fn derived_change(purpose: &str, item: &Item, mut parents: Vec<Name>, ops: Vec<Op>) -> Change {
    // A device that has not heard of a move must make the same one.
    parents.retain(|parent| item.moves().iter().all(|moved| moved.id != *parent));
    let mut ops_text = String::new();
    ops.iter().for_each(|op| op.write(&mut ops_text));
    // Earlier versions make the same seeds and upgrades, and copies of one change must not differ.
    let write = if purpose == "convert" || ops.len() > MAX_PLAIN_OPS { Change::compact } else { Change::new };
    write(
        hashed_id(&[
            purpose,
            &item.first_id().as_ref().unwrap_or(&item.id).record_id(""),
            &parents.join(" "),
            &ops_text,
        ]),
        parents,
        0,
        None,
        ops,
    )
}

/// Its `meta` names the revision. Ties in the fold go by id, so that of two revisions the later wins.
fn mirror_change(item: &Item, edit: &Edit, generation: usize, parents: Vec<Name>, ops: Vec<Op>) -> Change {
    let meta = edit.meta.as_ref().map(Json::to_sorted_text).unwrap_or_default();
    let Change { id, parents, ops, .. } = derived_change(&meta, item, parents, ops);
    let id = hex::encode((generation as u32).to_be_bytes()) + &id;
    Change::compact(id.into(), parents, 0, edit.meta.clone(), ops)
}

fn check_reserved(op: &Op) -> Result<()> {
    match op.path.first() {
        Some(Segment::Member(name))
            if name.starts_with('_') && &**name != ATTACHMENTS && op.action != Action::Del =>
        {
            Err(ErrorKind::DocValidation
                .because(format!("Bad special member: `{name}`. Names that start with `_` are reserved.")))
        }
        _ => Ok(()),
    }
}
