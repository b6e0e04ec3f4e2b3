//! CouchDB as the peer of a push.

use super::transport::{Failure, Judgement, Meaning, Method, Reply, Response};
use super::{Couch, Fetched, unexpected};
use crate::collections::{Gather, Map};
use crate::documents::{ContentKey, Document, Part, Rev, rev_list};
use crate::error::{ErrorKind, Result};
use crate::host::LocalFuture;
use crate::items::transfers::Deletion;
use crate::items::{ItemId, Verdict};
use crate::json::{self, Json, Members, ObjectWriter};
use crate::store::Store;
use crate::sync::peer::{Diff, Missing, Peer, Receipt, Revision};

const REVISIONS_PER_REQUEST: usize = 2000;
/// So many full packs fit in one reply.
const RECORDS_PER_READ: usize = 32;
/// When so many documents in a row fail alike, the cause is not among them.
const TOO_MANY_CULPRITS: usize = 8;

impl Peer for Couch {
    fn unknown<'a>(&'a self, revisions: &'a [Revision]) -> LocalFuture<'a, Result<Missing>> {
        Box::pin(async move {
            let (mut missing, mut revisions) = (Missing::default(), revisions);
            while !revisions.is_empty() {
                let reply = self.post("_revs_diff", take_offer(&mut revisions)).await?;
                read_diff(reply.text(), &mut missing).ok_or_else(|| unexpected("_revs_diff"))?;
            }
            Ok(missing)
        })
    }

    fn unserved<'a>(&'a self, revisions: &'a [Revision]) -> LocalFuture<'a, Result<Missing>> {
        Box::pin(async move {
            let mut missing = Missing::default();
            for revisions in revisions.chunks(REVISIONS_PER_REQUEST) {
                let keys = json::array(revisions.iter().map(|(id, _)| json::quote(id)));
                let live = self.list(ObjectWriter::default().raw("keys", &keys).finish()).await?;
                let places: Map<&str, usize> =
                    live.iter().enumerate().map(|(place, row)| (&*row.id, place)).gather();
                for (id, rev) in revisions {
                    if !places.get(&**id).is_some_and(|&place| live[place].revs.contains(&rev.to_string())) {
                        missing.of_document(id).revs.push(rev.clone());
                    }
                }
            }
            Ok(missing)
        })
    }

    fn write<'a>(&'a self, documents: &'a [Document]) -> LocalFuture<'a, Result<Receipt>> {
        Box::pin(async move {
            let request =
                self.request(Method::Post, "_bulk_docs".to_owned(), Some(bulk_docs_body(documents)?));
            self.conclude(documents, self.transport.send(request).await).await
        })
    }

    fn write_large<'a>(
        &'a self,
        source: &'a Store,
        document: &'a Document,
        files: &'a [ContentKey],
    ) -> LocalFuture<'a, Result<Receipt>> {
        Box::pin(async move {
            let mut parts = source.read(|snapshot| document.to_parts(snapshot, files)).await?;
            parts.insert(0, Part::Text("]}".to_owned()));
            parts.push(Part::Text(r#"{"new_edits":false,"docs":["#.to_owned()));
            let mut body = Vec::<LocalFuture<_>>::new();
            for part in parts.iter().rev() {
                body.push(Box::pin(source.read(|snapshot| {
                    let mut text = String::new();
                    part.write(snapshot, &mut text).map(|()| text)
                })));
            }
            let request = self.request(Method::Post, "_bulk_docs".to_owned(), None);
            self.conclude(std::slice::from_ref(document), self.transport.send_in_parts(request, body).await)
                .await
        })
    }

    fn has_news<'a>(&'a self, id: &'a ItemId, deletion: &'a Deletion) -> LocalFuture<'a, Result<bool>> {
        Box::pin(async {
            let rows = self.list_records(id.record_id("")).await?.into_iter();
            let unread: Vec<_> =
                rows.filter(|row| deletion.must_read(&row.id)).map(|row| (row.id, None)).gather();
            for wanted in unread.chunks(RECORDS_PER_READ) {
                let Fetched { documents, unreadable, .. } = self.bulk_get(wanted, false).await?;
                if !unreadable.is_empty() || documents.iter().any(|record| deletion.is_news(record)) {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }
}

impl Couch {
    /// What the reply to a write says of its documents.
    fn conclude<'a>(&'a self, documents: &'a [Document], reply: Reply) -> LocalFuture<'a, Result<Receipt>> {
        Box::pin(async move {
            let verdict = match reply {
                Ok(response) => return self.receipt(documents, response).await,
                Err(Failure { meaning: Meaning::Verdict(refusal), .. }) => Verdict::Refused(refusal),
                // A 400 that outlasts a fresh login, and that an empty write does not get, has to do with some
                // document. It is no verdict, but must not hold up the others.
                Err(Failure { error, .. })
                    if error.kind() == ErrorKind::BadRequest && self.pace.repeats_bad_request() =>
                {
                    self.post("_bulk_docs", bulk_docs_body(&[])?).await?;
                    Verdict::Failed(error)
                }
                Err(failure) => return Err(failure.error),
            };
            // One bad document fails the whole request, so halve it until the culprit is alone.
            if documents.len() == 1 {
                return Ok(Receipt::of(vec![verdict]));
            }
            let (first, second) = documents.split_at(documents.len() / 2);
            let mut receipt = self.write(first).await?;
            if first.len() >= TOO_MANY_CULPRITS
                && receipt
                    .verdicts
                    .iter()
                    .chain([&verdict])
                    .all(|verdict| matches!(verdict, Verdict::Failed(_)))
            {
                receipt.verdicts.resize(documents.len(), verdict);
            } else {
                let mut rest = self.write(second).await?;
                receipt.verdicts.append(&mut rest.verdicts);
                receipt.identity = rest.identity.or(receipt.identity);
            }
            Ok(receipt)
        })
    }
}

/// The body of a `_revs_diff` request for the first documents, which it takes off.
fn take_offer(revisions: &mut &[Revision]) -> String {
    let mut offer = ObjectWriter::default();
    for same in revisions.chunk_by(|left, right| left.0 == right.0).take(REVISIONS_PER_REQUEST) {
        offer.raw(&same[0].0, &rev_list(same.iter().map(|(_, rev)| rev)));
        *revisions = &revisions[same.len()..];
    }
    offer.finish()
}

fn read_diff(reply: &str, missing: &mut Missing) -> Option<()> {
    for (id, row) in Json::parse(reply).ok()?.as_object()? {
        let revs = |name| -> Option<Vec<Rev>> {
            row.get(name)?.as_array()?.iter().map(|rev| Rev::parse(rev.as_str()?).ok()).gather()
        };
        *missing.of_document(id) = Diff {
            revs: revs("missing")?,
            possible_ancestors: revs("possible_ancestors").unwrap_or_default(),
        };
    }
    Some(())
}

fn bulk_docs_body(documents: &[Document]) -> Result<String> {
    let size = |document: &Document| {
        document.body.size()
            + document.contents.iter().map(|file| file.bytes.len() / 3 * 4 + 256).sum::<usize>()
            + 192
    };
    let mut body = ObjectWriter::with_capacity(documents.iter().map(size).sum());
    let list = body.flag("new_edits", false).member("docs");
    list.push('[');
    for (index, document) in documents.iter().enumerate() {
        list.push_str(if index == 0 { "" } else { "," });
        list.push_str(&document.to_json()?);
    }
    list.push(']');
    Ok(body.finish())
}

/// A row of the reply to a write. Only failures are listed, and in no particular order.
struct FailedRow<'a> {
    text: &'a str,
    id: String,
    rev: Option<Rev>,
}

fn failed_rows(reply: &str) -> Option<Vec<FailedRow<'_>>> {
    let mut failed = Vec::new();
    for text in json::elements(reply).ok()? {
        let row = Members::parse(text).ok()?;
        let (id, rev) =
            (row.string("id")?.into_owned(), row.string("rev").and_then(|rev| Rev::parse(&rev).ok()));
        failed.extend(row.get("error").map(|_| FailedRow { text, id, rev }));
    }
    Some(failed)
}

fn to_receipt(documents: &[Document], rows: Vec<FailedRow>, judgement: Judgement) -> Result<Receipt> {
    if judgement.failures.len() != rows.len() {
        return Err(unexpected("_bulk_docs"));
    }
    let mut receipt =
        Receipt { identity: judgement.identity, ..Receipt::of(vec![Verdict::Accepted; documents.len()]) };
    for (FailedRow { id, rev, .. }, Failure { error, meaning }) in rows.into_iter().zip(judgement.failures) {
        let verdict = match meaning {
            Meaning::Login => return Err(error),
            Meaning::Verdict(refusal) => Verdict::Refused(refusal),
            Meaning::Absent | Meaning::Fault => {
                Verdict::Failed(ErrorKind::ServerError.because(error.message()))
            }
        };
        let is_meant =
            |document: &Document| document.id == id && (rev.is_none() || document.rev() == rev.as_ref());
        if !documents.iter().any(is_meant) {
            return Err(unexpected("_bulk_docs"));
        }
        for (_, place) in
            documents.iter().zip(&mut receipt.verdicts).filter(|(document, _)| is_meant(document))
        {
            *place = verdict.clone();
        }
    }
    Ok(receipt)
}

impl Couch {
    async fn receipt(&self, documents: &[Document], response: Response) -> Result<Receipt> {
        let rows = failed_rows(response.text()).ok_or_else(|| unexpected("_bulk_docs"))?;
        let judgement = match rows.is_empty() {
            true => Judgement::default(),
            false => self.transport.judge(json::array(rows.iter().map(|row| row.text))).await?,
        };
        let receipt = to_receipt(documents, rows, judgement)?;
        // 202 means stored on fewer nodes than the quorum. It counts once the cluster can find it.
        if response.status == 202 {
            let stored = documents
                .iter()
                .zip(&receipt.verdicts)
                .filter(|(_, verdict)| matches!(verdict, Verdict::Accepted));
            let stored: Vec<_> = stored
                .filter_map(|(document, _)| Some((document.id.clone(), document.rev()?.clone())))
                .gather();
            if !self.unknown(&stored).await?.is_empty() {
                return Err(
                    ErrorKind::ServerError.because("The cluster accepted a write that it cannot find yet.")
                );
            }
        }
        Ok(receipt)
    }

    pub async fn write_local(&self, name: &str, body: String) -> Result<()> {
        let reply = Json::parse(
            self.call(self.request(Method::Put, format!("_local/{name}"), Some(body))).await?.text(),
        )
        .unwrap_or_default();
        if reply.get("ok") == Some(&Json::Bool(true)) {
            Ok(())
        } else {
            Err(unexpected("a checkpoint write"))
        }
    }
}
