//! Local documents: no history, no feed row, never replicated.

use super::LOCAL;
use super::entry::id_key;
use super::id::missing;
use super::rev::Rev;
use super::wire::Document;
use crate::codec::{Decoder, Encoder};
use crate::error::{Error, ErrorKind, Result};
use crate::json::ObjectWriter;
use crate::store::{Snapshot, Transaction};

pub fn is_local_id(id: &str) -> bool {
    id.starts_with("_local/")
}

fn rev(writes: u64) -> Result<Rev> {
    Rev::from_parts(0, &writes.to_string())
}

pub fn get(snapshot: &Snapshot, id: &str) -> Result<Option<String>> {
    let Some(stored) = snapshot.get(LOCAL, id_key(id))? else { return Ok(None) };
    let mut input = Decoder::new(&stored);
    let rev = rev(input.number()?)?.to_string();
    Ok(Some(ObjectWriter::default().string("_id", id).string("_rev", &rev).extend(input.text()?).finish()))
}

pub fn takes_no_files(id: &str) -> Error {
    ErrorKind::BadRequest.because(format!("The local document `{id}` cannot have attachments."))
}

pub fn check(document: &Document) -> Result<()> {
    if document.body.attachments.is_empty() { Ok(()) } else { Err(takes_no_files(&document.id)) }
}

/// With `check_rev`, the document must name the current revision.
pub fn put(transaction: &mut Transaction, document: &Document, check_rev: bool) -> Result<Rev> {
    let id = &document.id;
    check(document)?;
    let stored = transaction.get(LOCAL, id_key(id))?;
    let writes = stored.map(|stored| Decoder::new(&stored).number()).transpose()?;
    if document.deleted && writes.is_none() {
        return Err(missing());
    }
    if check_rev && document.rev() != writes.map(rev).transpose()?.as_ref() {
        return Err(ErrorKind::Conflict
            .because(format!("Document update conflict on `{id}`: its `_rev` is not current.")));
    }
    if document.deleted {
        transaction.delete(LOCAL, id_key(id));
        return rev(0);
    }
    let writes = writes.unwrap_or(0).saturating_add(1);
    transaction.put(
        LOCAL,
        id_key(id),
        Encoder::default().number(writes).text(document.body.fields()?).finish(),
    );
    rev(writes)
}
