//! Sends documents in requests of bounded size, reading their files only as each request is built.

use super::session::Session;
use super::target::Target;
use crate::document::{Attachment, Document, Origin, Rev};
use crate::error::Result;
use crate::host::LocalFuture;
use crate::merge::{Refusal, Server};

pub struct Uploader<'a> {
    pub session: &'a Session<'a>,
    pub target: &'a dyn Target,
}

/// A document to send. Its files up to `known_generation` go as stubs, since the peer has that ancestor.
pub struct Outgoing {
    pub document: Document,
    pub known_generation: u64,
}

impl Outgoing {
    fn files(&self) -> impl Iterator<Item = &Attachment> {
        let is_new = |file: &&Attachment| file.revpos == 0 || file.revpos > self.known_generation;
        self.document.body.attachments.iter().filter(is_new)
    }

    fn size(&self) -> u64 {
        self.files()
            .fold(self.document.body.size() as u64 + 128, |size, file| size.saturating_add(file.length))
    }
}

impl Uploader<'_> {
    /// For each document, why it was refused, if it was.
    pub fn upload<'a>(
        &'a self,
        mut outgoing: &'a [Outgoing],
    ) -> LocalFuture<'a, Result<Vec<Option<Refusal>>>> {
        Box::pin(async move {
            let mut verdicts = Vec::with_capacity(outgoing.len());
            while !outgoing.is_empty() {
                let (mut bytes, limit) = (0_u64, self.session.pace.bytes() as u64);
                let fits = |next: &&Outgoing| {
                    bytes = bytes.saturating_add(next.size());
                    bytes <= limit
                };
                let request;
                (request, outgoing) = outgoing.split_at(outgoing.iter().take_while(fits).count().max(1));
                let answers = self.target.write(&self.with_files(request).await?).await?;
                self.session.pace.batch_arrived();
                for (sent, verdict) in request.iter().zip(answers) {
                    // The peer has compacted the ancestor that the stubs rely on.
                    if sent.known_generation > 0
                        && verdict.as_ref().is_some_and(|refusal| refusal.error == "missing_stub")
                    {
                        verdicts.extend(
                            self.upload(&[Outgoing { document: sent.document.clone(), known_generation: 0 }])
                                .await?,
                        );
                    } else {
                        verdicts.push(verdict);
                    }
                }
            }
            Ok(verdicts)
        })
    }

    async fn with_files(&self, request: &[Outgoing]) -> Result<Vec<Document>> {
        let read = self.session.database.store.read(async |snapshot| {
            let mut documents = Vec::with_capacity(request.len());
            for outgoing in request {
                let mut document = outgoing.document.clone();
                for key in outgoing.files().filter_map(|file| file.content.as_ref()) {
                    // It may have been freed since, with its revision. The stub is then refused, if it matters.
                    if key.is_stored(snapshot).await? {
                        document.contents.push(key.read(snapshot).await?);
                    }
                }
                documents.push(document);
            }
            Ok(documents)
        });
        read.await
    }
}

impl Server for Uploader<'_> {
    fn tag(&self) -> Origin {
        self.session.tag
    }

    fn knows<'a>(&'a self, revisions: &'a [(String, Rev)]) -> LocalFuture<'a, Result<Vec<bool>>> {
        Box::pin(self.target.knows(revisions))
    }

    fn serves<'a>(&'a self, revisions: &'a [(String, Rev)]) -> LocalFuture<'a, Result<Vec<bool>>> {
        self.target.serves(revisions)
    }

    fn send<'a>(&'a self, documents: &'a [Document]) -> LocalFuture<'a, Result<Vec<Option<Refusal>>>> {
        Box::pin(async move {
            let outgoing: Vec<_> = documents
                .iter()
                .map(|document| Outgoing { document: document.clone(), known_generation: 0 })
                .collect();
            let verdicts = self.upload(&outgoing).await?;
            self.session.witness(documents.iter().zip(&verdicts));
            Ok(verdicts)
        })
    }
}
