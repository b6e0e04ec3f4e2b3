//! Gets the bytes of one attachment. A large one is spooled as it comes, so that a later attempt goes on from there.

use crate::database::{Database, ENVELOPE_OVERHEAD};
use crate::documents::{Content, MAX_WHOLE_BYTES, PIECE_BYTES, Spool};
use crate::error::{ErrorKind, Result};
use crate::items::files::FileSource;
use crate::store::{Durability, Purpose};
use crate::sync::couch::Couch;
use crate::sync::end_to_end::decrypt_file;

/// Tells `arrived` of the bytes as they come. Whoever keeps the file must release its spool.
pub async fn download(
    database: &Database,
    couch: &Couch,
    source: &FileSource,
    arrived: &dyn Fn(u64),
) -> Result<Content> {
    let FileSource { id, rev, attachment: stub, blob } = source;
    Content::check_size(stub.length.try_into().unwrap_or(usize::MAX))?;
    // Another item may have brought the same blob.
    if let Some(blob) = blob
        && database.store.read(|snapshot| blob.is_stored(snapshot)).await?
    {
        return Ok(Content::held(blob.clone(), stub.length));
    }
    let cipher = database.cipher.get().filter(|_| source.is_nameless());
    let length = stub.length + if cipher.is_some() { ENVELOPE_OVERHEAD } else { 0 };
    let direct = match Couch::attachment_path(id, rev, &stub.name) {
        Some(path) if length > MAX_WHOLE_BYTES as u64 && cipher.is_none() => {
            return spool(database, couch, path, source, arrived).await;
        }
        Some(path) => Some(couch.attachment(path).await?).filter(|bytes| bytes.len() as u64 == length),
        None => None,
    };
    let content = match direct {
        Some(bytes) => Content::new(bytes)?,
        // Bytes of another length may be a portal's page. Inside JSON they cannot be mistaken.
        None => download_inline(couch, source).await?,
    };
    arrived(stub.length);
    match cipher {
        Some(cipher) => decrypt_file(&**cipher, id, content).await,
        None => Ok(content),
    }
}

async fn download_inline(
    couch: &Couch,
    FileSource { id, rev, attachment, .. }: &FileSource,
) -> Result<Content> {
    let fetched = couch.bulk_get(&[(id.to_owned(), Some(rev.clone()))], true).await?;
    let inline =
        fetched.documents.into_iter().find(|document| document.rev() == Some(rev)).and_then(|document| {
            let key = document.body.attachment(&attachment.name)?.content.clone()?;
            document.contents.into_iter().find(|content| content.key == key)
        });
    inline.ok_or_else(|| {
        ErrorKind::NotFound
            .because(format!("The server no longer has the file `{}` of `{id}`.", attachment.name))
    })
}

async fn spool(
    database: &Database,
    couch: &Couch,
    path: String,
    source: &FileSource,
    arrived: &dyn Fn(u64),
) -> Result<Content> {
    let (store, stub) = (&database.store, &source.attachment);
    let spool = Spool::for_download(&source.id, stub);
    let release =
        || store.write_for(Purpose::Freeing, Durability::Relaxed, |transaction| spool.release(transaction));
    let spoilt = || {
        ErrorKind::BadResponse.because(format!(
            "The file `{}` of `{}` was cut short, or did not come from CouchDB.",
            stub.name, source.id
        ))
    };
    let bytes_in = |pieces: usize| stub.length.min((pieces * PIECE_BYTES) as u64);
    let earlier = store.read(|snapshot| spool.pieces(snapshot)).await?.len();
    let (mut count, mut is_resumed) = (earlier, earlier > 0);
    if bytes_in(count) < stub.length {
        let pieces = couch.download(path, bytes_in(count))?;
        while let Some(piece) = pieces.next().await? {
            // CouchDB serves no ranges of a file that it has compressed.
            if is_resumed && !piece.is_partial {
                release().await?;
                (count, is_resumed) = (0, false);
            }
            let piece = Content::new(piece.bytes)?;
            if piece.length() != bytes_in(count + 1) - bytes_in(count) {
                return Err(spoilt());
            }
            let now = database.host().now();
            store
                .write(Durability::Relaxed, |transaction| spool.add(transaction, count, &piece, now))
                .await?;
            count += 1;
            arrived(piece.length());
        }
    }
    if bytes_in(count) < stub.length {
        return Err(spoilt());
    }
    let content = store.read_in_steps(|snapshot| spool.finish(snapshot, stub.length)).await?;
    // What an earlier attempt left may be a portal's page. Only a compressed file has a digest of other bytes.
    if is_resumed
        && count > earlier
        && content.spooled.as_ref().is_some_and(|file| file.digest != stub.digest)
    {
        release().await?;
        return Err(spoilt());
    }
    Ok(content)
}
