//! CouchDB as the peer of a push.

use super::reply::{ErrorReply, Meaning};
use super::transport::Method;
use super::{Couch, unexpected};
use crate::collections::Map;
use crate::documents::{Document, Rev, rev_list};
use crate::error::{ErrorKind, Result};
use crate::host::LocalFuture;
use crate::json::{self, Json, Members, ObjectWriter};
use crate::sync::peer::{Answer, Missing, Peer};

const REVISIONS_PER_REQUEST: usize = 2000;
/// When so many documents in a row fail alike, the cause is not among them.
const TOO_MANY_CULPRITS: usize = 8;

impl Peer for Couch {
    fn lacking<'a>(
        &'a self,
        revisions: &'a [(String, Rev)],
    ) -> LocalFuture<'a, Result<Map<String, Missing>>> {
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
                        Missing {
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

    fn write<'a>(&'a self, documents: &'a [Document]) -> LocalFuture<'a, Result<Vec<Answer>>> {
        Box::pin(async move {
            let request =
                self.request(Method::Post, "_bulk_docs".to_owned(), Some(bulk_docs_body(documents)?));
            let response = self.transport.send(request).await?;
            let answer = match response.error_reply() {
                Some(error) if error.meaning == Meaning::Verdict => {
                    Answer::Refused(error.into_refusal(), None)
                }
                // A 400 that outlasts a fresh login, and that an empty write does not get, has to do with some
                // document. It is no verdict, but must not hold up the others.
                Some(error) if error.kind == ErrorKind::BadRequest && self.pace.repeats_bad_request() => {
                    self.post("_bulk_docs", bulk_docs_body(&[])?).await?;
                    Answer::Failed(error.to_error(response.status))
                }
                _ => {
                    let response = self.successful(response)?;
                    return self.answers(documents, response.text(), response.status).await;
                }
            };
            // One bad document fails the whole request, so halve it until the culprit is alone.
            if documents.len() == 1 {
                return Ok(vec![answer]);
            }
            let (first, second) = documents.split_at(documents.len() / 2);
            let mut answers = self.write(first).await?;
            if first.len() >= TOO_MANY_CULPRITS
                && answers.iter().chain([&answer]).all(|answer| matches!(answer, Answer::Failed(_)))
            {
                answers.resize(documents.len(), answer);
            } else {
                answers.append(&mut self.write(second).await?);
            }
            Ok(answers)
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
    list.push('[');
    for (index, document) in documents.iter().enumerate() {
        list.push_str(if index == 0 { "" } else { "," });
        list.push_str(&document.to_json()?);
    }
    list.push(']');
    Ok(body.finish())
}

impl Couch {
    /// Only failures are listed, and in no particular order.
    async fn answers(&self, documents: &[Document], reply: &str, status: u16) -> Result<Vec<Answer>> {
        let (mut answers, mut user) = (vec![Answer::Stored; documents.len()], None);
        for row in json::elements(reply).map_err(|_| unexpected("_bulk_docs"))? {
            let row = Members::parse(row).map_err(|_| unexpected("_bulk_docs"))?;
            let id = row.string("id").ok_or_else(|| unexpected("_bulk_docs"))?;
            let Some(error) = ErrorReply::of_row(&row) else { continue };
            let is_about_login = matches!(error.kind, ErrorKind::Forbidden | ErrorKind::Unauthorized);
            if is_about_login && user.is_none() {
                user = Some(self.user().await);
            }
            let user = user.as_ref().filter(|_| is_about_login);
            let answer = match error.meaning {
                Meaning::VerdictIfSignedIn if !user.is_some_and(|user| user.is_signed_in) => {
                    return Err(ErrorKind::LoginRequired
                        .because(format!("The server wants a login to write `{id}`{}.", error.quote())));
                }
                Meaning::Verdict | Meaning::VerdictIfSignedIn => {
                    Answer::Refused(error.into_refusal(), user.map(|user| user.identity.clone()))
                }
                Meaning::Absent | Meaning::Fault => Answer::Failed(
                    ErrorKind::ServerError
                        .because(format!("The server could not write `{id}`{}.", error.quote())),
                ),
            };
            let rev = row.string("rev").and_then(|rev| Rev::parse(&rev).ok());
            let is_meant =
                |document: &Document| document.id == id && (rev.is_none() || document.rev() == rev.as_ref());
            if !documents.iter().any(is_meant) {
                return Err(unexpected("_bulk_docs"));
            }
            for (_, place) in documents.iter().zip(&mut answers).filter(|(document, _)| is_meant(document)) {
                *place = answer.clone();
            }
        }
        // 202 means stored on fewer nodes than the quorum. It counts once the cluster can find it.
        if status == 202 {
            let stored =
                documents.iter().zip(&answers).filter(|(_, answer)| matches!(answer, Answer::Stored));
            let stored: Vec<_> = stored
                .filter_map(|(document, _)| Some((document.id.clone(), document.rev()?.clone())))
                .collect();
            if !self.lacking(&stored).await?.is_empty() {
                return Err(
                    ErrorKind::ServerError.because("The cluster accepted a write that it cannot find yet.")
                );
            }
        }
        Ok(answers)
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
