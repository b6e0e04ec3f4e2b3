//! Fetches attached files, each stored as it arrives, so that memory holds only a few at a time.
//!
//! A plain document is stored only once its files are here. An item's blobs are stored as stubs, and filled once the
//! pull has caught up, since only then is it known which files were removed.

use std::cell::Cell;
use std::rc::Rc;

use bytes::Bytes;

use super::download::download;
use crate::collections::Gather;
use crate::database::Database;
use crate::documents::{Content, ContentKey, Document, Entry, PIECE_BYTES, Spool};
use crate::error::{ErrorKind, Result};
use crate::host::{self, LocalFuture};
use crate::items::files::FileSource;
use crate::items::{self, KeyId, RecordId, RecordKey, transfers};
use crate::store::{Durability, Snapshot, Transaction, unless_missed};
use crate::sync::couch::Couch;
use crate::sync::couch::transport::Transport;
use crate::sync::session::{Progress, Session};

const FILES_AT_ONCE: usize = 4;
const BYTES_AT_ONCE: u64 = 4 << 20;

impl Session<'_> {
    /// Points the documents' stubs at files that are here already. Unless the sync is lazy, it downloads the other
    /// attachments of plain documents.
    pub(super) async fn complete_files(&self, couch: &Couch, documents: &mut [Document]) -> Result<()> {
        let with_files: Vec<usize> =
            (0..documents.len()).filter(|&index| !documents[index].body.attachments.is_empty()).gather();
        if with_files.is_empty() {
            return Ok(());
        }
        let share = self.database.store.read(|snapshot| {
            let mut shared = Vec::new();
            for &index in &with_files {
                shared.extend(unless_missed(with_held_files(snapshot, documents[index].clone()))?);
            }
            Ok(shared)
        });
        let (shared, mut sources, mut places) = (share.await?, Vec::new(), Vec::new());
        for (index, document) in with_files.into_iter().zip(shared) {
            let is_lazy = self.options.lazy_files || blob_of(&document).is_some();
            for (position, file) in document.body.attachments.iter().enumerate() {
                if file.content.is_none() && !is_lazy {
                    sources.push(FileSource {
                        id: document.id.clone(),
                        rev: document.path[0].clone(),
                        attachment: file.clone(),
                        blob: None,
                    });
                    places.push((index, position));
                }
            }
            documents[index] = document;
        }
        let keys =
            self.download_all(couch, &sources, &|transaction, _, content| content.store(transaction)).await?;
        for ((index, position), key) in places.into_iter().zip(keys) {
            // The revision was compacted since the feed named it, and the next attempt finds its successor.
            let key = key.map_err(|error| ErrorKind::ServerError.because(error.message()))?;
            documents[index].body.attachments[position].content = Some(key);
        }
        Ok(())
    }

    /// Downloads the files that items show, and that are not here.
    pub(super) async fn fill_blobs(&self, couch: &Couch) -> Result<()> {
        let (database, route) = (self.database, &self.options.route);
        let mut next = (!self.options.lazy_files).then(Bytes::new);
        while let Some(after) = next {
            let found = database.store.read(|snapshot| {
                transfers::next_downloads(&database.items, snapshot, self.tag, after.clone(), &|id| {
                    route.carries_item(id)
                })
            });
            let sources;
            (sources, next) = found.await?;
            // A blob that is not found was deleted just now, and the next pull brings its tombstone.
            self.download_all(couch, &sources, &|transaction, source, content| {
                fill(database, transaction, source, content)
            })
            .await?;
        }
        Ok(())
    }

    /// Gives each file to `keep` as it arrives. The inner errors are of those that the server or a key is lacking for.
    async fn download_all(
        &self,
        couch: &Couch,
        mut sources: &[FileSource],
        keep: &Keep<'_>,
    ) -> Result<Vec<Result<ContentKey>>> {
        let (store, mut keys) = (&self.database.store, Vec::new());
        let remaining =
            Cell::new(sources.iter().fold(0, |sum, source| source.attachment.length.saturating_add(sum)));
        let report = |bytes, done: u64| {
            remaining.set(remaining.get().saturating_sub(done));
            (self.report)(Progress::Downloaded { bytes, remaining: remaining.get() });
        };
        while !sources.is_empty() {
            report(0, 0);
            let mut bytes: u64 = 0;
            let fits = |source: &&FileSource| {
                bytes = bytes.saturating_add(source.attachment.length);
                bytes <= BYTES_AT_ONCE
            };
            let group;
            (group, sources) =
                sources.split_at(sources.iter().take(FILES_AT_ONCE).take_while(fits).count().max(1));
            let mut downloads = Vec::<LocalFuture<_>>::new();
            for source in group {
                let report = &report;
                downloads.push(Box::pin(async move {
                    let spool = Spool::for_download(&source.id, &source.attachment);
                    let spooled = store.read(|snapshot| spool.pieces(snapshot)).await?.len() * PIECE_BYTES;
                    let left = Cell::new(source.attachment.length);
                    let advance = |bytes, done: u64| {
                        report(bytes, left.replace(left.get().saturating_sub(done)).min(done))
                    };
                    advance(0, spooled as u64);
                    let outcome =
                        download(self.database, couch, source, &|bytes| advance(bytes, bytes)).await;
                    let key = match outcome {
                        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::WrongKey) => {
                            Err(error)
                        }
                        outcome => {
                            let content = outcome?;
                            store
                                .write(Durability::Relaxed, |transaction| keep(transaction, source, &content))
                                .await?;
                            Ok(content.key)
                        }
                    };
                    advance(0, u64::MAX);
                    Ok(key)
                }));
            }
            keys.append(&mut host::all(downloads).await?);
        }
        Ok(keys)
    }
}

type Keep<'a> = dyn Fn(&mut Transaction, &FileSource, &Content) -> Result<()> + 'a;

/// The file that the document must hold, if it is a blob.
fn blob_of(document: &Document) -> Option<ContentKey> {
    let key = RecordKey { name: RecordId::parse(&document.id)?.name, rev: document.rev()?.clone() };
    items::blob_of(&key, &document.body)
}

fn with_held_files(snapshot: &Snapshot, mut document: Document) -> Result<Document> {
    match blob_of(&document) {
        // Another item may have brought it. A locked blob is passed on as it is, so it must never get plain bytes.
        Some(key) if KeyId::of_record(&document.body).is_none() && key.is_stored(snapshot)? => {
            let data = document.body.attachments.iter_mut().filter(|file| file.name == "data");
            data.for_each(|file| file.content = Some(key.clone()));
        }
        Some(_) => {}
        None => {
            if let Some(entry) = Entry::load(snapshot, &document.id)? {
                entry.share_files(snapshot, &mut document)?;
            }
        }
    }
    Ok(document)
}

/// Gives a stored stub its bytes.
fn fill(
    database: &Database,
    transaction: &mut Transaction,
    source: &FileSource,
    content: &Content,
) -> Result<()> {
    let FileSource { id, rev, attachment, .. } = source;
    match RecordId::parse(id) {
        Some(record) => transfers::fill_blob(&database.items, transaction, &record, rev, content)?,
        None => database.editor(transaction, &[id])?.fill_stub(id, rev, &attachment.name, content)?,
    }
    Spool::for_download(id, attachment).release(transaction)
}

/// Downloads and keeps a file that a pull left on the server.
pub async fn fetch_file(
    database: &Database,
    transport: Rc<dyn Transport>,
    source: &FileSource,
) -> Result<ContentKey> {
    let content = download(database, &Couch { transport, pace: Rc::default() }, source, &|_| {}).await?;
    if source.blob.as_ref().is_some_and(|blob| *blob != content.key) {
        return Err(ErrorKind::NotFound.because("The server's copy of the file does not match its name."));
    }
    database
        .store
        .write(Durability::Relaxed, |transaction| fill(database, transaction, source, &content))
        .await?;
    Ok(content.key)
}
