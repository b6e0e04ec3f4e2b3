//! Sends documents in requests of bounded size, reading their files only as each request is built.

use std::cell::{Cell, RefCell};

use crate::documents::{Attachment, Document};
use crate::error::{Error, Result};
use crate::host::LocalFuture;
use crate::items::Verdict;
use crate::sync::peer::{Answer, Peer};
use crate::sync::session::Session;

/// From this size, a document whose request fails may be the cause: gateways drop what is over their limit.
const LARGE_BYTES: u64 = 64 << 10;
/// After so many documents in a row have failed, the rest would too.
const MAX_FAILURES: usize = 50;

pub struct Uploader<'a> {
    pub session: &'a Session<'a>,
    pub peer: &'a dyn Peer,
    /// Why something was postponed, with the size from which documents are no longer tried.
    pub setback: RefCell<Option<(u64, Error)>>,
    /// How many documents have failed since the peer last stored or refused one.
    pub failures: Cell<usize>,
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
    pub fn upload<'a>(&'a self, mut outgoing: &'a [Outgoing]) -> LocalFuture<'a, Result<Vec<Verdict>>> {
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
                let Some(answers) = self.request(request).await? else {
                    verdicts.push(Verdict::Postponed);
                    continue;
                };
                self.session.pace.batch_arrived();
                self.take_note(&answers).await?;
                for (Outgoing { document, known_generation }, answer) in request.iter().zip(answers) {
                    match answer {
                        // The peer has compacted the ancestor that the stubs rely on.
                        Answer::Refused(refusal, _)
                            if *known_generation > 0 && refusal.error == "missing_stub" =>
                        {
                            let whole = Outgoing { document: document.clone(), known_generation: 0 };
                            verdicts.append(&mut self.upload(&[whole]).await?);
                        }
                        Answer::Refused(refusal, _) => verdicts.push(Verdict::Refused(refusal)),
                        Answer::Failed(_) => verdicts.push(Verdict::Postponed),
                        Answer::Stored => {
                            let revision = document.rev().map(|rev| (document.id.clone(), rev.clone()));
                            self.session.last_confirmed.replace(revision);
                            verdicts.push(Verdict::Taken);
                        }
                    }
                }
            }
            Ok(verdicts)
        })
    }

    /// Keeps what the answers show of the login, and of the peer's health.
    async fn take_note(&self, answers: &[Answer]) -> Result<()> {
        let (mut login, mut failures) = (None, 0);
        for answer in answers {
            match answer {
                Answer::Refused(_, Some(identity)) => login = Some(identity),
                Answer::Failed(error) => {
                    self.setback.borrow_mut().get_or_insert_with(|| (u64::MAX, error.clone()));
                    failures += 1;
                }
                _ => {}
            }
        }
        self.failures.set(if failures == answers.len() { self.failures.get() + failures } else { 0 });
        match (answers.first(), login) {
            (Some(Answer::Failed(error)), _) if self.failures.get() >= MAX_FAILURES => Err(error.clone()),
            (_, Some(identity)) => self.session.note_login(identity).await,
            _ => Ok(()),
        }
    }

    /// For each record, whether the filter passes its item. An edit may have turned it since its batch was read.
    async fn still_selected(&self, records: &[Document]) -> Result<Vec<bool>> {
        let (database, selection) = (self.session.database, &self.session.options.selection);
        if selection.filter.is_none() {
            return Ok(vec![true; records.len()]);
        }
        let judge = database.store.read(|snapshot| {
            let mut selected = Vec::new();
            for record in records {
                selected.push(match database.record_id(&record.id) {
                    Some(id) if !record.deleted => selection.passes_item(database, snapshot, &id.item)?,
                    _ => true,
                });
            }
            Ok(selected)
        });
        judge.await
    }

    /// `None` postpones a request of one large document.
    async fn request(&self, request: &[Outgoing]) -> Result<Option<Vec<Answer>>> {
        let lone_size = if let [only] = request { only.size() } else { 0 };
        if self.setback.borrow().as_ref().is_some_and(|(failed_size, _)| lone_size >= *failed_size) {
            return Ok(None);
        }
        match self.peer.write(&self.with_files(request).await?).await {
            Err(error) if lone_size >= LARGE_BYTES && error.kind().is_about_network() => {
                let message = format!(
                    "{} It was uploading `{}`, of {} kB. If all else syncs, a gateway may limit the size of requests.",
                    error.message(),
                    request[0].document.id,
                    lone_size / 1000,
                );
                self.setback.replace(Some((lone_size, error.kind().because(message))));
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    async fn with_files(&self, request: &[Outgoing]) -> Result<Vec<Document>> {
        let read = self.session.database.store.read(|snapshot| {
            let mut documents = Vec::with_capacity(request.len());
            for outgoing in request {
                let mut document = outgoing.document.clone();
                for key in outgoing.files().filter_map(|file| file.content.as_ref()) {
                    // It may have been freed since, with its revision. The stub is then refused, if it matters.
                    if key.is_stored(snapshot)? {
                        document.contents.push(key.read(snapshot)?);
                    }
                }
                documents.push(document);
            }
            Ok(documents)
        });
        read.await
    }
}

impl Uploader<'_> {
    pub fn send<'a>(&'a self, documents: &'a [Document]) -> LocalFuture<'a, Result<Vec<Verdict>>> {
        Box::pin(async move {
            let selected = self.still_selected(documents).await?;
            let outgoing: Vec<_> = documents
                .iter()
                .zip(&selected)
                .filter(|(_, is_selected)| **is_selected)
                .map(|(document, _)| Outgoing { document: document.clone(), known_generation: 0 })
                .collect();
            let mut verdicts = self.upload(&outgoing).await?.into_iter();
            let verdict = |is_selected: bool| is_selected.then(|| verdicts.next()).flatten();
            Ok(selected
                .into_iter()
                .map(verdict)
                .map(|verdict| verdict.unwrap_or(Verdict::Postponed))
                .collect())
        })
    }
}
