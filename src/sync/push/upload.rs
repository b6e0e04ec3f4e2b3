//! Puts a round to the peer. It sends in requests of bounded size, and reads files only as each request is built.

use super::round::{Outgoing, Replies, Round, RoundKind};
use crate::collections::Gather;
use crate::documents::{Document, MAX_WHOLE_BYTES};
use crate::error::{Error, Result};
use crate::items::{KeyId, RecordId, Verdict};
use crate::safety::SafetyRule;
use crate::store::{Snapshot, unless_missed};
use crate::sync::end_to_end;
use crate::sync::peer::{Peer, Receipt, Revision};
use crate::sync::session::{Progress, Session};

/// From this size, a document whose request fails may be the cause: gateways drop what is over their limit.
const LARGE_BYTES: u64 = 64 << 10;
/// After so many documents in a row have failed, the rest would too.
const MAX_FAILURES: usize = 50;

pub struct Uploader<'a> {
    session: &'a Session<'a>,
    peer: &'a dyn Peer,
    /// Why something was postponed.
    pub failure: Option<Error>,
    /// The size from which a document is postponed without being tried.
    failing_size: u64,
    /// How many documents have failed since the peer last accepted or refused one.
    failures_in_a_row: usize,
    pub last_accepted: Option<Revision>,
}

impl<'a> Uploader<'a> {
    pub fn new(session: &'a Session, peer: &'a dyn Peer) -> Self {
        Self {
            session,
            peer,
            failure: None,
            failing_size: u64::MAX,
            failures_in_a_row: 0,
            last_accepted: None,
        }
    }

    pub async fn exchange(&mut self, round: &Round) -> Result<Replies> {
        let (mut replies, mut outgoing) = (Replies::default(), &round.outgoing[..]);
        self.failure = self.failure.take().or(round.failure.clone());
        if !round.questions.is_empty() {
            let question = match round.kind {
                RoundKind::CheckCovers => self.peer.unserved(&round.questions),
                _ => self.peer.unknown(&round.questions),
            };
            replies.missing = question.await?;
            let mut known = round.blobs.clone();
            known.retain(|(id, rev)| !replies.missing.includes(id, rev));
            replies.deleted = self.peer.unserved(&known).await?;
        }
        let mut remaining = outgoing.iter().fold(0, |sum, next| next.file_bytes().saturating_add(sum));
        (self.session.report)(Progress::Uploaded { bytes: 0, remaining });
        while let Some(request) = self.next_request(&mut outgoing, &mut replies.verdicts) {
            let (store, bytes) =
                (&self.session.database.store, request.iter().map(Outgoing::file_bytes).sum());
            let outcome = match request {
                [only] if bytes > MAX_WHOLE_BYTES as u64 && !self.goes_encrypted(&only.document) => {
                    let files: Vec<_> = only.files().filter_map(|file| file.content.clone()).gather();
                    self.peer.write_large(store, &only.document, &files).await
                }
                _ => {
                    let mut documents = store.read(|snapshot| with_files(snapshot, request)).await?;
                    end_to_end::encrypt(self.session.database, &mut documents).await?;
                    self.peer.write(&documents).await
                }
            };
            if outcome.is_ok() {
                remaining = remaining.saturating_sub(bytes);
                (self.session.report)(Progress::Uploaded { bytes, remaining });
            }
            if let Some(identity) = self.review(request, outcome, &mut replies.verdicts)? {
                self.session.note_login(&identity).await?;
            }
        }
        Ok(replies)
    }

    /// A cipher takes a file only whole.
    fn goes_encrypted(&self, document: &Document) -> bool {
        RecordId::parse(&document.id).is_some()
            && (self.session.database.cipher.get().is_some() || KeyId::of_record(&document.body).is_some())
    }

    /// Takes the documents for one request off the front, past any that are too large to be worth trying.
    fn next_request<'o>(
        &self,
        outgoing: &mut &'o [Outgoing],
        verdicts: &mut Vec<Verdict>,
    ) -> Option<&'o [Outgoing]> {
        loop {
            let (mut bytes, limit) = (0_u64, self.session.pace.bytes() as u64);
            let fits = |next: &&Outgoing| {
                bytes = bytes.saturating_add(next.size());
                bytes <= limit
            };
            match (outgoing.split_off(..outgoing.iter().take_while(fits).count().max(1))?, &self.failure) {
                ([only], Some(error)) if only.size() >= self.failing_size => {
                    verdicts.push(Verdict::Failed(error.clone()))
                }
                (request, _) => return Some(request),
            }
        }
    }

    /// Adds a request's verdicts, and keeps what they show of the peer's health. Returns the receipt's identity.
    fn review(
        &mut self,
        request: &[Outgoing],
        outcome: Result<Receipt>,
        verdicts: &mut Vec<Verdict>,
    ) -> Result<Option<String>> {
        let mut receipt = match (outcome, request) {
            (Err(error), [only]) if only.size() >= LARGE_BYTES && error.kind().is_about_network() => {
                let error = error.kind().because(format!(
                    "{} It was uploading `{}`, of {} kB. If all else syncs, a gateway may limit the size of requests.",
                    error.message(),
                    only.document.id,
                    only.size() / 1000,
                ));
                verdicts.push(Verdict::Failed(error.clone()));
                (self.failure, self.failing_size) = (Some(error), only.size());
                return Ok(None);
            }
            (Err(_), _) if SafetyRule::VerdictConfirms.is_removed() => {
                Receipt::of(vec![Verdict::Accepted; request.len()])
            }
            (outcome, _) => outcome?,
        };
        self.session.pace.batch_arrived();
        let (mut failures, mut last_accepted) = (0, None);
        for (Outgoing { document, .. }, verdict) in request.iter().zip(&receipt.verdicts) {
            match verdict {
                Verdict::Accepted => last_accepted = Some(document),
                Verdict::Refused(_) => {}
                Verdict::Failed(error) => {
                    self.failure.get_or_insert_with(|| error.clone());
                    failures += 1;
                }
            }
        }
        if let Some(document) = last_accepted {
            self.last_accepted = document.rev().map(|rev| (document.id.clone(), rev.clone()));
        }
        self.failures_in_a_row =
            if failures == request.len() { self.failures_in_a_row + failures } else { 0 };
        if let (Some(Verdict::Failed(error)), MAX_FAILURES..) =
            (receipt.verdicts.first(), self.failures_in_a_row)
        {
            return Err(error.clone());
        }
        verdicts.append(&mut receipt.verdicts);
        Ok(receipt.identity)
    }
}

fn with_files(snapshot: &Snapshot, request: &[Outgoing]) -> Result<Vec<Document>> {
    let mut documents = Vec::with_capacity(request.len());
    for outgoing in request {
        let mut document = Document::clone(&outgoing.document);
        for key in outgoing.files().filter_map(|file| file.content.as_ref()) {
            // It may have been freed since, with its revision. The stub is then refused, if it matters.
            if unless_missed(key.is_stored(snapshot))? == Some(true) {
                document.contents.extend(unless_missed(key.read(snapshot))?);
            }
        }
        documents.push(document);
    }
    Ok(documents)
}
