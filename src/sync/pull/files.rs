//! Fetches attached files, each stored as it arrives, so that memory holds only a few at a time.

use std::rc::Rc;

use crate::collections::Gather;
use crate::database::Database;
use crate::documents::{Attachment, Content, ContentKey, Document, Entry, Rev};
use crate::error::{ErrorKind, Result};
use crate::host::{self, LocalFuture};
use crate::items::{RecordId, RecordKey, receive};
use crate::store::{Durability, Snapshot, unless_missed};
use crate::sync::couch::Couch;
use crate::sync::couch::transport::Transport;

const FILES_AT_ONCE: usize = 4;
const BYTES_AT_ONCE: u64 = 4 << 20;

/// Points the documents' stubs at files that are here already. Unless `lazy`, it downloads the rest.
pub async fn complete_files(
    database: &Database,
    couch: &Couch,
    documents: &mut [Document],
    lazy: bool,
) -> Result<()> {
    let with_files: Vec<usize> =
        (0..documents.len()).filter(|&index| !documents[index].body.attachments.is_empty()).gather();
    if with_files.is_empty() {
        return Ok(());
    }
    let share = database.store.read(|snapshot| {
        let mut shared = Vec::new();
        for &index in &with_files {
            shared.extend(unless_missed(with_held_files(snapshot, documents[index].clone()))?);
        }
        Ok(shared)
    });
    let (shared, mut missing) = (share.await?, Vec::new());
    for (index, document) in with_files.into_iter().zip(shared) {
        let stubs =
            document.body.attachments.iter().enumerate().filter(|(_, file)| file.content.is_none() && !lazy);
        missing.extend(stubs.map(|(position, file)| (index, position, file.length)));
        documents[index] = document;
    }
    let mut missing = &missing[..];
    while !missing.is_empty() {
        let mut bytes: u64 = 0;
        let fits = |(.., length): &&(usize, usize, u64)| {
            bytes = bytes.saturating_add(*length);
            bytes <= BYTES_AT_ONCE
        };
        let group;
        (group, missing) =
            missing.split_at(missing.iter().take(FILES_AT_ONCE).take_while(fits).count().max(1));
        let downloads = group
            .iter()
            .map(|&(index, position, _)| store_file(database, couch, &documents[index], position));
        for (&(index, position, _), key) in group.iter().zip(host::all(downloads.gather()).await?) {
            documents[index].body.attachments[position].content = Some(key);
        }
    }
    Ok(())
}

fn with_held_files(snapshot: &Snapshot, mut document: Document) -> Result<Document> {
    let record = RecordId::parse(&document.id).zip(document.rev().cloned());
    let Some((record, rev)) = record else {
        if let Some(entry) = Entry::load(snapshot, &document.id)? {
            entry.share_files(snapshot, &mut document)?;
        }
        return Ok(document);
    };
    // A blob's name says which file it is, and another item may have brought it.
    if let Some(key) = (RecordKey { name: record.name, rev }).blob()
        && key.is_stored(snapshot)?
    {
        document
            .body
            .attachments
            .iter_mut()
            .filter(|file| file.name == "data")
            .for_each(|file| file.content = Some(key.clone()));
    }
    Ok(document)
}

fn store_file<'a>(
    database: &'a Database,
    couch: &'a Couch,
    document: &'a Document,
    position: usize,
) -> LocalFuture<'a, Result<ContentKey>> {
    Box::pin(async move {
        let content =
            download(couch, &document.id, &document.path[0], &document.body.attachments[position]).await;
        // The revision was compacted since the feed named it, and the next attempt finds its successor.
        let content = content.map_err(|error| match error.kind() {
            ErrorKind::NotFound => ErrorKind::ServerError.because(error.message()),
            _ => error,
        })?;
        database.store.write(Durability::Relaxed, |transaction| content.store(transaction)).await?;
        Ok(content.key)
    })
}

async fn download(couch: &Couch, id: &str, rev: &Rev, stub: &Attachment) -> Result<Content> {
    if let Some(bytes) =
        couch.attachment(id, rev, &stub.name).await?.filter(|bytes| bytes.len() as u64 == stub.length)
    {
        return Content::new(bytes);
    }
    // Bytes of another length may be a portal's page. Inside JSON they cannot be mistaken.
    let fetched = couch.bulk_get(&[(id.to_owned(), Some(rev.clone()))], true).await?;
    let inline =
        fetched.documents.into_iter().find(|document| document.rev() == Some(rev)).and_then(|document| {
            let key = document.body.attachment(&stub.name)?.content.clone()?;
            document.contents.into_iter().find(|content| content.key == key)
        });
    inline.ok_or_else(|| {
        ErrorKind::NotFound.because(format!("The server no longer has the file `{}` of `{id}`.", stub.name))
    })
}

/// Downloads and keeps a file that a lazy pull left on the server.
pub async fn fetch_file(
    database: &Database,
    transport: Rc<dyn Transport>,
    id: &str,
    rev: &Rev,
    stub: &Attachment,
) -> Result<Content> {
    let content = download(&Couch { transport, pace: Rc::default() }, id, rev, stub).await?;
    let keep = database.store.write(Durability::Relaxed, |transaction| match RecordId::parse(id) {
        Some(record) => receive::fill_blob(&database.items, transaction, &record, rev, &content),
        None => database.editor(transaction, &[id])?.fill_stub(id, rev, &stub.name, &content),
    });
    keep.await.map(|()| content.clone())
}
