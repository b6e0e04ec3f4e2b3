//! Passes the records among some documents through the cipher.

use crate::database::{CIPHER_OVERHEAD, Cipher, CipherTask, Database, Undecrypted};
use crate::documents::{Attachment, Body, Content, Document};
use crate::error::{ErrorKind, Result};
use crate::items::{KeyId, RecordId, Rejection};

fn is_record(document: &Document) -> bool {
    !document.deleted && RecordId::parse(&document.id).is_some()
}

/// Gives each the form that peers get. A locked record has that already.
pub async fn encrypt(database: &Database, documents: &mut [Document]) -> Result<()> {
    let Some(cipher) = database.cipher.get() else { return Ok(()) };
    let mut started = Vec::new();
    for document in documents {
        if is_record(document) && KeyId::of_record(&document.body).is_none() {
            let fields = document.body.fields()?.as_bytes();
            started.push((cipher.run(CipherTask::EncryptRecord, &document.id, fields), document));
        }
    }
    for (fields, document) in started {
        let unencrypted = |_| ErrorKind::WrongKey.because("A record could not be encrypted.");
        let fields = fields.await?.map_err(unencrypted)?;
        let mut file = take_file(document);
        if let Some((_, Some(content))) = &mut file {
            let bytes = cipher.run(CipherTask::EncryptFile, &document.id, &content.bytes).await?;
            *content = Content::new(bytes.map_err(unencrypted)?)?;
        }
        document.body = Body::from_bytes(fields);
        put_file(document, file.map(|(length, content)| (length.saturating_add(CIPHER_OVERHEAD), content)))?;
    }
    Ok(())
}

/// Gives each its plain form, or leaves it locked, or puts in its place why it was rejected.
pub async fn decrypt(database: &Database, documents: &mut [Document]) -> Result<()> {
    let Some(cipher) = database.cipher.get() else { return Ok(()) };
    let mut started = Vec::new();
    for document in documents.iter_mut().filter(|document| is_record(document)) {
        match KeyId::of_record(&document.body) {
            None => reject(document, Rejection::Unencrypted),
            Some(key_id) => {
                let fields = document.body.fields()?.as_bytes();
                started.push((cipher.run(CipherTask::DecryptRecord, &document.id, fields), key_id, document));
            }
        }
    }
    for (fields, key_id, document) in started {
        let outcome = match fields.await? {
            Ok(fields) => open(&**cipher, document, Body::from_bytes(fields)).await?,
            Err(fault) => Some(fault),
        };
        match outcome {
            None => document.key_id = key_id.0,
            Some(Undecrypted::Forged) => reject(document, Rejection::Forged),
            Some(Undecrypted::Locked) => {}
        }
    }
    Ok(())
}

/// Gives the document its plain body, unless it has a file that cannot be decrypted.
async fn open(cipher: &dyn Cipher, document: &mut Document, body: Body) -> Result<Option<Undecrypted>> {
    let mut plain = None;
    if let Some(content) = document.contents.first() {
        match cipher.run(CipherTask::DecryptFile, &document.id, &content.bytes).await? {
            Ok(bytes) => plain = Some(Content::new(bytes)?),
            Err(fault) => return Ok(Some(fault)),
        }
    }
    let file = take_file(document).map(|(length, _)| (length.saturating_sub(CIPHER_OVERHEAD), plain));
    document.body = body;
    put_file(document, file).map(|()| None)
}

/// A file that was tampered with stays as it came, and is then found not to be the one that its blob names.
pub async fn decrypt_file(cipher: &dyn Cipher, id: &str, content: Content) -> Result<Content> {
    match cipher.run(CipherTask::DecryptFile, id, &content.bytes).await? {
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
