//! CouchDB as the target of a push.

use super::{Couch, complaint, unexpected};
use crate::collections::Map;
use crate::document::{Document, Rev, rev_list};
use crate::error::{ErrorKind, Result};
use crate::host::LocalFuture;
use crate::json::{self, Json, Members, ObjectWriter};
use crate::merge::Refusal;
use crate::replicate::target::{Lack, Target};
use crate::replicate::transport::Method;

const REVISIONS_PER_REQUEST: usize = 2000;
/// Errors in a row that say nothing about the document.
const PASSING_FAULTS: [&str; 7] = [
    "internal_server_error",
    "internal_fabric_error",
    "unknown_error",
    "timeout",
    "os_process_error",
    "nodedown",
    "error",
];

impl Target for Couch {
    fn lacking<'a>(&'a self, revisions: &'a [(String, Rev)]) -> LocalFuture<'a, Result<Map<String, Lack>>> {
        Box::pin(async move {
            let mut lacking = Map::default();
            let documents: Vec<_> = revisions.chunk_by(|left, right| left.0 == right.0).collect();
            for documents in documents.chunks(REVISIONS_PER_REQUEST) {
                let mut offer = ObjectWriter::default();
                for revisions in documents {
                    offer.raw(&revisions[0].0, &rev_list(revisions.iter().map(|(_, rev)| rev)));
                }
                let reply =
                    Json::parse(self.post("_revs_diff", offer.finish()).await?.text()).unwrap_or_default();
                for (id, row) in reply.as_object().ok_or_else(|| unexpected("_revs_diff"))? {
                    let revs = |name| {
                        row.get(name)?
                            .as_array()?
                            .iter()
                            .map(|rev| Rev::parse(rev.as_str()?).ok())
                            .collect::<Option<Vec<_>>>()
                    };
                    let missing = revs("missing").ok_or_else(|| unexpected("_revs_diff"))?;
                    lacking.insert(
                        id.clone(),
                        Lack {
                            revs: missing,
                            possible_ancestors: revs("possible_ancestors").unwrap_or_default(),
                        },
                    );
                }
            }
            Ok(lacking)
        })
    }

    fn serves<'a>(&'a self, revisions: &'a [(String, Rev)]) -> LocalFuture<'a, Result<Vec<bool>>> {
        Box::pin(async move {
            let mut live: Map<String, Vec<String>> = Map::default();
            for revisions in revisions.chunks(REVISIONS_PER_REQUEST) {
                let keys = json::array(revisions.iter().map(|(id, _)| json::quote(id)));
                live.extend(
                    self.list(ObjectWriter::default().raw("keys", &keys).finish())
                        .await?
                        .into_iter()
                        .map(|row| (row.id, row.revs)),
                );
            }
            Ok(revisions
                .iter()
                .map(|(id, rev)| live.get(id).is_some_and(|revs| revs.contains(&rev.to_string())))
                .collect())
        })
    }

    fn write<'a>(&'a self, documents: &'a [Document]) -> LocalFuture<'a, Result<Vec<Option<Refusal>>>> {
        Box::pin(async move {
            let response = self
                .transport
                .send(self.request(Method::Post, "_bulk_docs".to_owned(), Some(bulk_docs_body(documents)?)))
                .await?;
            let refusal = match (response.status, response.complaint()) {
                (400 | 412 | 413, Some((error, reason))) => Refusal { error, reason },
                (413, None) => Refusal {
                    error: "too_large".to_owned(),
                    reason: "The request is too large for the server.".to_owned(),
                },
                (status, _) => {
                    return self.verdicts(documents, self.successful(response)?.text(), status).await;
                }
            };
            // One bad document fails the whole request, so halve it until the culprit is alone.
            if documents.len() == 1 {
                return Ok(vec![Some(refusal)]);
            }
            let (first, second) = documents.split_at(documents.len() / 2);
            Ok([self.write(first).await?, self.write(second).await?].concat())
        })
    }
}

fn bulk_docs_body(documents: &[Document]) -> Result<String> {
    let size = |document: &Document| {
        document.body.size()
            + document.contents.iter().map(|file| file.bytes.len() / 3 * 4 + 256).sum::<usize>()
            + 192
    };
    let mut body = ObjectWriter::with_capacity(documents.iter().map(size).sum());
    let list = body.flag("new_edits", false).member("docs");
    for (index, document) in documents.iter().enumerate() {
        list.push(if index == 0 { '[' } else { ',' });
        list.push_str(&document.to_json()?);
    }
    list.push(']');
    Ok(body.finish())
}

impl Couch {
    /// Only failures are listed, and in no particular order.
    async fn verdicts(
        &self,
        documents: &[Document],
        reply: &str,
        status: u16,
    ) -> Result<Vec<Option<Refusal>>> {
        let mut verdicts = vec![None; documents.len()];
        for row in json::elements(reply).map_err(|_| unexpected("_bulk_docs"))? {
            let row = Members::parse(row).map_err(|_| unexpected("_bulk_docs"))?;
            let id = row.string("id").ok_or_else(|| unexpected("_bulk_docs"))?;
            let Some((error, reason)) = complaint(&row) else { continue };
            if error == "unauthorized" {
                return Err(ErrorKind::LoginRequired
                    .because(format!("The server wants a login to write `{id}`: {reason}")));
            }
            if PASSING_FAULTS.contains(&error.as_str()) {
                return Err(ErrorKind::ServerError
                    .because(format!("The server could not write `{id}` ({error}: {reason}).")));
            }
            let rev = row.string("rev").and_then(|rev| Rev::parse(&rev).ok());
            let is_meant =
                |document: &Document| document.id == id && (rev.is_none() || document.rev() == rev.as_ref());
            if !documents.iter().any(is_meant) {
                return Err(unexpected("_bulk_docs"));
            }
            for (_, verdict) in documents.iter().zip(&mut verdicts).filter(|(document, _)| is_meant(document))
            {
                *verdict = Some(Refusal { error: error.clone(), reason: reason.clone() });
            }
        }
        // 202 means stored on fewer nodes than the quorum. It counts once the cluster can find it.
        if status == 202 {
            let stored = documents.iter().zip(&verdicts).filter(|(_, verdict)| verdict.is_none());
            let stored: Vec<_> = stored
                .filter_map(|(document, _)| Some((document.id.clone(), document.rev()?.clone())))
                .collect();
            if !self.lacking(&stored).await?.is_empty() {
                return Err(
                    ErrorKind::ServerError.because("The cluster accepted a write that it cannot find yet.")
                );
            }
        }
        Ok(verdicts)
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
