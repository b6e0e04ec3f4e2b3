//! Reads revisions, files, ids and checkpoints.

use bytes::Bytes;

use super::feed::FeedRow;
use super::transport::{Download, Failure, Meaning, Method, Request};
use super::{Couch, MAX_BATCH_BYTES, MAX_REPLY_BYTES, escape, unexpected};
use crate::collections::{Gather, Set};
use crate::documents::{Document, Rev, is_design_id};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{self, Json, Members, ObjectWriter, Parser};
use crate::sync::peer::Peer;

/// Servers and proxies refuse much longer URLs.
const MAX_PATH_BYTES: usize = 2000;
/// A server may quote the whole request.
const MAX_QUOTED_LETTERS: usize = 300;

#[derive(Default)]
pub struct Fetched {
    pub documents: Vec<Document>,
    /// The documents that this device cannot store.
    pub unreadable: Vec<(String, Error)>,
    pub bytes: usize,
}

impl Couch {
    /// Fetches revisions with their history, or with `None` all of a document's leaves. A revision that has been
    /// superseded gives its descendants. Attachments are stubs unless `with_files`.
    pub async fn bulk_get(&self, wanted: &[(String, Option<Rev>)], with_files: bool) -> Result<Fetched> {
        if wanted.is_empty() {
            return Ok(Fetched::default());
        }
        let items = json::array(wanted.iter().map(|(id, rev)| {
            let mut item = ObjectWriter::with_capacity(96);
            rev.iter().fold(item.string("id", id), |item, rev| item.string("rev", &rev.to_string())).finish()
        }));
        let path = format!("_bulk_get?revs=true&latest=true&attachments={with_files}");
        let request =
            self.request(Method::Post, path, Some(ObjectWriter::default().raw("docs", &items).finish()));
        let max_reply_bytes =
            if wanted.iter().all(|(id, _)| *id == wanted[0].0) { MAX_REPLY_BYTES } else { MAX_BATCH_BYTES };
        let response = self.call(Request { max_reply_bytes, ..request }).await?;

        let mut fetched = Fetched { bytes: response.body.len(), ..Fetched::default() };
        let (answered, not_found) =
            read_results(response.text(), &mut fetched).ok_or_else(|| unexpected("_bulk_get"))??;
        if wanted.iter().any(|(id, _)| !answered.contains(id)) {
            return Err(unexpected("_bulk_get"));
        }
        // Only a purge explains it. If the server still knows the revision, it failed to read it.
        let unknown = self.unknown(&not_found).await?;
        if !not_found.iter().all(|(id, rev)| unknown.includes(id, rev)) {
            return Err(ErrorKind::ServerError.because("The server lists a revision that it did not serve."));
        }
        Ok(fetched)
    }

    /// Where an attachment is, unless no URL can name it.
    pub fn attachment_path(id: &str, rev: &Rev, name: &str) -> Option<String> {
        let (design, document) = if is_design_id(id) { id.split_at("_design/".len()) } else { ("", id) };
        let path = format!("{design}{}/{}?rev={}", escape(document), escape(name), escape(&rev.to_string()));
        let is_dots = [document, name].iter().any(|part| matches!(*part, "." | ".."));
        Some(path).filter(|path| path.len() <= MAX_PATH_BYTES && !is_dots)
    }

    pub async fn attachment(&self, path: String) -> Result<Bytes> {
        Ok(self.call(self.request(Method::Get, path, None)).await?.body)
    }

    pub fn download(&self, path: String, offset: u64) -> Result<Box<dyn Download>> {
        self.transport.download(self.request(Method::Get, path, None), offset)
    }

    /// The live records of the item whose ids start with `prefix`.
    pub async fn list_records(&self, prefix: String) -> Result<Vec<FeedRow>> {
        let mut range = ObjectWriter::default();
        self.list(range.string("startkey", &prefix).string("endkey", &format!("{prefix}g")).finish()).await
    }

    /// The live documents among those that the body of an `_all_docs` request selects.
    pub async fn list(&self, selection: String) -> Result<Vec<FeedRow>> {
        let reply = Json::parse(self.post("_all_docs", selection).await?.text()).unwrap_or_default();
        let live = |row: &Json| {
            let value = row.get("value").filter(|value| value.get("deleted").is_none())?;
            Some(FeedRow {
                id: row.get("id")?.as_str()?.to_owned(),
                revs: vec![value.get("rev")?.as_str()?.to_owned()],
                deleted: false,
                winner: None,
            })
        };
        Ok(reply
            .get("rows")
            .and_then(Json::as_array)
            .ok_or_else(|| unexpected("_all_docs"))?
            .iter()
            .filter_map(live)
            .gather())
    }

    /// How many live documents the database has, and how many deleted ones.
    pub async fn counts(&self) -> Result<(u64, u64)> {
        let response = self.call(self.request(Method::Get, String::new(), None)).await?;
        let info = Json::parse(response.text()).unwrap_or_default();
        let count = |name| info.get(name).and_then(Json::as_u64);
        count("doc_count").zip(count("doc_del_count")).ok_or_else(|| unexpected("a request for counts"))
    }

    /// A local document, if there is one. It fails if the database is missing.
    pub async fn read_local(&self, name: &str) -> Result<Option<Json>> {
        let response =
            match self.transport.send(self.request(Method::Get, format!("_local/{name}"), None)).await {
                Err(Failure { meaning: Meaning::Absent, .. }) => return Ok(None),
                reply => reply?,
            };
        let document = Json::parse(response.text()).ok().filter(|document| document.get("_id").is_some());
        document.map(Some).ok_or_else(|| unexpected("a checkpoint request"))
    }
}

/// The ids that were answered, and the revisions that were not found. `None` if the reply is malformed.
#[expect(clippy::type_complexity)]
fn read_results(text: &str, fetched: &mut Fetched) -> Option<Result<(Set<String>, Vec<(String, Rev)>)>> {
    let (mut answered, mut not_found) = (Set::default(), Vec::new());
    let reply = Parser::run(text, |reply| {
        Members::read_with(reply, "results", |results| {
            results.list(|result| {
                Members::read_with(result, "docs", |docs| {
                    docs.list(|doc| Members::read_with(doc, "ok", Members::read))
                })
            })
        })
    });
    for (result, docs) in &reply.ok()?.1? {
        let id = result.string("id")?.into_owned();
        for (outcome, found) in docs.as_ref()? {
            if let Some(members) = found {
                match Document::from_members(members) {
                    Ok(document) if document.id == id && document.rev().is_some() => {
                        fetched.documents.push(document)
                    }
                    Ok(_) => return None,
                    Err(error) => fetched.unreadable.push((id.clone(), error)),
                }
            } else {
                let failure = Members::parse(outcome.get("error")?).ok()?;
                let error = failure.get("error")?;
                if json::string(error).as_deref() != Some("not_found") {
                    let reason = failure.string("reason").unwrap_or_default();
                    let words: String = format!("{}: {reason}", error.trim_matches('"'))
                        .chars()
                        .take(MAX_QUOTED_LETTERS)
                        .gather();
                    return Some(Err(ErrorKind::ServerError
                        .because(format!("The server could not read `{id}` ({words})."))));
                }
                not_found.extend(
                    failure.string("rev").and_then(|rev| Rev::parse(&rev).ok()).map(|rev| (id.clone(), rev)),
                );
            }
            answered.insert(id.clone());
        }
    }
    Some(Ok((answered, not_found)))
}
