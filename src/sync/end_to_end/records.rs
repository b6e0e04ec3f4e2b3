//! Turns records into their encrypted form, and back.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;

use crate::codec::text;
use crate::database::{Cipher, Database, ENVELOPE_OVERHEAD, Enclosure, Undecrypted};
use crate::documents::{Attachment, Body, Content, Document};
use crate::error::{ErrorKind, Result};
use crate::items::{ERASE_RECORD, KeyId, RecordId, Rejection, is_erase};
use crate::json::{Members, ObjectWriter};

/// Every validator lets it pass, and every reader waits for its parent for ever.
const PLACEHOLDER: &str = r#"{"settee":1,"changes":[{"id":"encrypted","parents":["key"],"at":0,"ops":[]}]}"#;

fn record_id(document: &Document) -> Option<RecordId> {
    RecordId::parse(&document.id).filter(|_| !document.deleted)
}

/// Gives each record among the documents the form that peers get. A locked one has that already.
pub async fn encrypt(database: &Database, documents: &mut [Document]) -> Result<()> {
    let Some(cipher) = database.cipher.get() else { return Ok(()) };
    let mut started = Vec::new();
    for document in documents {
        let Some(id) = record_id(document) else { continue };
        let fields = document.body.fields()?;
        let members = Members::parse(fields)?;
        let outside = match id.name.starts_with("blob-") {
            _ if members.string("encrypted").is_some() => continue,
            // A delivery renames such a blob first.
            true if members.get("sha256").is_none() => {
                return Err(ErrorKind::WrongKey.because("A file was not sent, since its hash is its name."));
            }
            true => "{}",
            false if is_erase(&members) => ERASE_RECORD,
            false => PLACEHOLDER,
        };
        started.push((cipher.encrypt(Enclosure::Record, &document.id, fields.as_bytes()), outside, document));
    }
    for (envelope, outside, document) in started {
        let encrypted = BASE64_STANDARD.encode(envelope.await?);
        let mut file = take_file(document);
        if let Some((length, content)) = &mut file {
            *length = length.saturating_add(ENVELOPE_OVERHEAD);
            if let Some(content) = content {
                *content =
                    Content::new(cipher.encrypt(Enclosure::File, &document.id, &content.bytes).await?)?;
            }
        }
        let fields = ObjectWriter::default().string("encrypted", &encrypted).extend(outside).finish();
        document.body = Body::new(fields, Vec::new());
        put_file(document, file)?;
    }
    Ok(())
}

/// Gives each record among the documents its plain form, or leaves it locked, or puts in its place why it was rejected.
pub async fn decrypt(database: &Database, documents: &mut [Document]) -> Result<()> {
    let Some(cipher) = database.cipher.get() else { return Ok(()) };
    let mut started = Vec::new();
    for document in documents.iter_mut().filter(|document| record_id(document).is_some()) {
        let outside = Members::parse(document.body.fields()?)?;
        let Some(encrypted) = outside.string("encrypted") else {
            reject(document, Rejection::Unencrypted);
            continue;
        };
        let envelope = BASE64_STANDARD.decode(&*encrypted).unwrap_or_default();
        let plain = cipher.decrypt(Enclosure::Record, &document.id, &envelope);
        started.push((plain, KeyId::of(&encrypted), is_erase(&outside), document));
    }
    for (plain, key_id, shows_erase, document) in started {
        let fault = match plain.await? {
            Ok(fields) if is_sound(&fields, shows_erase) => open(&**cipher, document, fields).await?,
            Ok(_) => Some(Undecrypted::Forged),
            Err(fault) => Some(fault),
        };
        match fault {
            None => document.key_id = key_id.0,
            Some(Undecrypted::Forged) => reject(document, Rejection::Forged),
            Some(Undecrypted::Locked) => {}
        }
    }
    Ok(())
}

/// An erase that a validator could not see would get past its rule of who may erase.
fn is_sound(fields: &[u8], shows_erase: bool) -> bool {
    text(fields).and_then(Members::parse).is_ok_and(|inside| {
        is_erase(&inside) == shows_erase
            && inside.0.iter().all(|(name, _)| name != "encrypted" && !name.starts_with('_'))
    })
}

/// Gives the document its plain body, unless it has a file that cannot be decrypted.
async fn open(cipher: &dyn Cipher, document: &mut Document, fields: Bytes) -> Result<Option<Undecrypted>> {
    let mut plain = None;
    if let Some(content) = document.contents.first() {
        match cipher.decrypt(Enclosure::File, &document.id, &content.bytes).await? {
            Ok(bytes) => plain = Some(Content::new(bytes)?),
            Err(fault) => return Ok(Some(fault)),
        }
    }
    let file = take_file(document).map(|(length, _)| (length.saturating_sub(ENVELOPE_OVERHEAD), plain));
    document.body = Body::from_bytes(fields);
    put_file(document, file).map(|()| None)
}

/// A file that was tampered with stays as it came, and is then found not to be the one that its blob names.
pub async fn decrypt_file(cipher: &dyn Cipher, id: &str, content: Content) -> Result<Content> {
    match cipher.decrypt(Enclosure::File, id, &content.bytes).await? {
        Ok(bytes) => Content::new(bytes),
        Err(Undecrypted::Forged) => Ok(content),
        Err(Undecrypted::Locked) => {
            Err(ErrorKind::WrongKey.because(format!("This device lacks the key for the file `{id}`.")))
        }
    }
}

fn reject(document: &mut Document, rejection: Rejection) {
    (document.body, document.contents) = (rejection.to_body(), Vec::new());
}

/// A blob's length, with its bytes unless it is a stub. Nothing else of the attachment is kept, least of all its digest.
type File = Option<(u64, Option<Content>)>;

fn take_file(document: &mut Document) -> File {
    let content = std::mem::take(&mut document.contents).into_iter().next();
    Some((document.body.attachment("data")?.length, content))
}

fn put_file(document: &mut Document, file: File) -> Result<()> {
    if let Some((length, content)) = file {
        let key = content.as_ref().map(|content| content.key.clone());
        let stub = Attachment::stub("data", "")?;
        document.body.attachments.push(Attachment { length, revpos: 1, content: key, ..stub });
        document.contents.extend(content);
    }
    Ok(())
}
