//! Reads by id: `get`, `bulkGet` and `revsDiff`.

use super::entry::Entry;
use super::id::{check_id, missing};
use super::local::{self, is_local_id};
use super::render::{Extras, Rendering};
use super::rev::{Rev, rev_list};
use super::tree::RevNode;
use crate::collections::Set;
use crate::error::{Error, ErrorKind, Result};
use crate::json::{self, Json, ObjectWriter, Options, RowWriter};
use crate::store::Snapshot;

const IDS_PER_READ: usize = 1000;

#[derive(Default)]
pub struct GetOptions {
    rev: Option<Rev>,
    open_revs: Option<OpenRevs>,
    /// Whether a revision stands for the leaves that descend from it.
    latest: bool,
    extras: Extras,
}

enum OpenRevs {
    All,
    These(Vec<Rev>),
}

impl GetOptions {
    pub fn parse(options: &Options, revs_limit: usize) -> Result<Self> {
        let open_revs = match options.get("open_revs") {
            Some(Json::String(all)) if all == "all" => Some(OpenRevs::All),
            _ => options.strings("open_revs")?.map(parse_revs).transpose()?.map(OpenRevs::These),
        };
        let extras =
            Extras { revs: if options.flag("revs")? { revs_limit } else { 0 }, ..Extras::parse(options)? };
        let rev = options.string("rev")?.map(Rev::parse).transpose()?;
        Ok(Self { rev, open_revs, latest: options.flag("latest")?, extras })
    }
}

fn parse_revs(revs: Vec<&str>) -> Result<Vec<Rev>> {
    revs.into_iter().map(Rev::parse).collect()
}

pub async fn get(snapshot: &Snapshot, id: &str, options: &GetOptions) -> Result<String> {
    check_id(id)?;
    if is_local_id(id) {
        return local::get(snapshot, id).await?.ok_or_else(missing);
    }
    let entry = Entry::load(snapshot, id).await?.unwrap_or_default();
    if let Some(open_revs) = &options.open_revs {
        return get_open_revs(snapshot, &entry, open_revs, options).await;
    }
    if let Some(rev) = &options.rev {
        let found = render(snapshot, &entry, nodes_for(&entry, Some(rev), options), options).await?;
        return found.into_iter().next().ok_or_else(missing);
    }
    match Rendering::of_winner(&entry, options.extras) {
        Some(winner) if winner.node.deleted => Err(ErrorKind::NotFound.because("deleted")),
        Some(winner) => winner.to_json(snapshot).await,
        None => Err(missing()),
    }
}

async fn get_open_revs(
    snapshot: &Snapshot,
    entry: &Entry,
    open_revs: &OpenRevs,
    options: &GetOptions,
) -> Result<String> {
    let wanted = match open_revs {
        OpenRevs::All if entry.tree.winner().is_none() => return Err(missing()),
        OpenRevs::All => vec![None],
        OpenRevs::These(revs) => revs.iter().map(Some).collect(),
    };
    let (mut results, mut listed) = (Vec::new(), Set::default());
    for rev in wanted {
        let mut nodes = nodes_for(entry, rev, options);
        if let (Some(rev), true) = (rev, nodes.is_empty()) {
            results.push(ObjectWriter::default().string("missing", &rev.to_string()).finish());
        }
        // Several revisions may stand for one leaf.
        nodes.retain(|node| !options.latest || listed.insert(&node.rev));
        results.extend(render(snapshot, entry, nodes, options).await?.iter().map(|document| ok(document)));
    }
    Ok(json::array(results))
}

fn ok(document: &str) -> String {
    ObjectWriter::with_capacity(document.len() + 8).raw("ok", document).finish()
}

/// The revisions that `rev` stands for, and whose bodies are here. With none given, every leaf.
fn nodes_for<'a>(entry: &'a Entry, rev: Option<&Rev>, options: &GetOptions) -> Vec<&'a RevNode> {
    let tree = &entry.tree;
    let mut nodes = match rev {
        Some(rev) if !options.latest => tree.get(rev).into_iter().collect(),
        _ => tree.leaves(),
    };
    nodes.retain(|node| {
        node.has_body && rev.is_none_or(|rev| tree.ancestry(node).any(|node| node.rev == *rev))
    });
    nodes
}

async fn render(
    snapshot: &Snapshot,
    entry: &Entry,
    nodes: Vec<&RevNode>,
    options: &GetOptions,
) -> Result<Vec<String>> {
    let mut documents = Vec::new();
    for node in nodes {
        if let Some(body) = entry.body(snapshot, node).await? {
            documents.push(
                Rendering { entry, node, body: &body, extras: options.extras }.to_json(snapshot).await?,
            );
        }
    }
    Ok(documents)
}

/// Writes one `{ id, docs }` for each `{ id, rev }` of the option `docs`.
pub async fn bulk_get(
    snapshot: &Snapshot,
    request: &Options,
    revs_limit: usize,
    rows: &mut RowWriter<'_>,
) -> Result<()> {
    let wrong = || request.wrong("docs", "an array of `{ id, rev }`");
    let options = GetOptions::parse(request, revs_limit)?;
    for wanted in request.get("docs").and_then(Json::as_array).ok_or_else(wrong)?.chunks(IDS_PER_READ) {
        let ids: Vec<&str> =
            wanted.iter().map(|item| item.get("id")?.as_str()).collect::<Option<_>>().ok_or_else(wrong)?;
        let entries = Entry::load_many(snapshot, &ids).await?;
        for ((item, id), entry) in wanted.iter().zip(ids).zip(entries) {
            let rev_text = item.get("rev").and_then(Json::as_str);
            let entry = entry.unwrap_or_default();
            let found = match rev_text.map(Rev::parse).transpose() {
                Ok(rev) => {
                    Ok(render(snapshot, &entry, nodes_for(&entry, rev.as_ref(), &options), &options).await?)
                }
                Err(error) => Err(error),
            };
            let documents = match found {
                Ok(found) if !found.is_empty() => json::array(found.iter().map(|document| ok(document))),
                failed => json::array([failure(id, rev_text, &failed.err().unwrap_or_else(missing))]),
            };
            rows.push(&ObjectWriter::default().string("id", id).raw("docs", &documents).finish());
        }
    }
    Ok(())
}

fn failure(id: &str, rev: Option<&str>, error: &Error) -> String {
    let mut details = ObjectWriter::default();
    details.string("id", id).raw("rev", &rev.map_or("null".into(), json::quote));
    details.string("error", error.kind().name()).string("reason", error.message());
    ObjectWriter::default().raw("error", &details.finish()).finish()
}

/// Which of the offered revisions, by id, are unknown here.
pub async fn revs_diff(snapshot: &Snapshot, offer: &Json) -> Result<String> {
    let wrong =
        || ErrorKind::BadRequest.because("`revsDiff` takes an object that maps ids to arrays of revisions.");
    let mut reply = ObjectWriter::default();
    for offers in offer.as_object().ok_or_else(wrong)?.chunks(IDS_PER_READ) {
        let ids: Vec<&str> = offers.iter().map(|(id, _)| id.as_str()).collect();
        for ((id, revs), entry) in offers.iter().zip(Entry::load_many(snapshot, &ids).await?) {
            let revs =
                revs.as_array().and_then(|revs| revs.iter().map(Json::as_str).collect()).ok_or_else(wrong)?;
            let tree = entry.unwrap_or_default().tree;
            let unknown: Vec<Rev> =
                parse_revs(revs)?.into_iter().filter(|rev| tree.get(rev).is_none()).collect();
            let Some(newest) = unknown.iter().map(|rev| rev.generation).max() else { continue };
            let mut row = ObjectWriter::default();
            row.raw("missing", &rev_list(&unknown));
            let ancestors =
                rev_list(tree.leaves().iter().map(|leaf| &leaf.rev).filter(|rev| rev.generation < newest));
            if ancestors != "[]" {
                row.raw("possible_ancestors", &ancestors);
            }
            reply.raw(id, &row.finish());
        }
    }
    Ok(reply.finish())
}
