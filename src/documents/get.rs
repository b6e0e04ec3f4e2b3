//! Reads by id: `get`, `bulkGet` and `revsDiff`.

use super::entry::Entry;
use super::id::{check_id, missing};
use super::local::{self, is_local_id};
use super::render::{Extras, Rendering};
use super::rev::{Rev, rev_list};
use super::tree::RevNode;
use crate::collections::{Gather, Set};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{self, Json, ObjectWriter, Options};
use crate::store::{Queue, RowJob, Snapshot, Step};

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
    revs.into_iter().map(Rev::parse).gather()
}

pub fn get(snapshot: &Snapshot, id: &str, options: &GetOptions) -> Result<String> {
    check_id(id)?;
    if is_local_id(id) {
        return local::get(snapshot, id)?.ok_or_else(missing);
    }
    let entry = Entry::load(snapshot, id)?.unwrap_or_default();
    if let Some(open_revs) = &options.open_revs {
        return get_open_revs(snapshot, &entry, open_revs, options);
    }
    if let Some(rev) = &options.rev {
        let found = render(snapshot, &entry, nodes_for(&entry, Some(rev), options), options)?;
        return found.into_iter().next().ok_or_else(missing);
    }
    match Rendering::of_winner(&entry, options.extras) {
        Some(winner) if winner.node.deleted => Err(ErrorKind::NotFound.because("deleted")),
        Some(winner) => winner.to_json(snapshot),
        None => Err(missing()),
    }
}

fn get_open_revs(
    snapshot: &Snapshot,
    entry: &Entry,
    open_revs: &OpenRevs,
    options: &GetOptions,
) -> Result<String> {
    let wanted = match open_revs {
        OpenRevs::All if entry.tree.winner().is_none() => return Err(missing()),
        OpenRevs::All => vec![None],
        OpenRevs::These(revs) => revs.iter().map(Some).gather(),
    };
    let (mut results, mut listed) = (Vec::new(), Set::default());
    for rev in wanted {
        let mut nodes = nodes_for(entry, rev, options);
        if let (Some(rev), true) = (rev, nodes.is_empty()) {
            results.push(ObjectWriter::default().string("missing", &rev.to_string()).finish());
        }
        // Several revisions may stand for one leaf.
        nodes.retain(|node| !options.latest || listed.insert(&node.rev));
        results.extend(render(snapshot, entry, nodes, options)?.iter().map(|document| ok(document)));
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
        Some(rev) if !options.latest => tree.get(rev).into_iter().gather(),
        _ => tree.leaves(),
    };
    nodes.retain(|node| {
        node.has_body && rev.is_none_or(|rev| tree.ancestry(node).any(|node| node.rev == *rev))
    });
    nodes
}

fn render(
    snapshot: &Snapshot,
    entry: &Entry,
    nodes: Vec<&RevNode>,
    options: &GetOptions,
) -> Result<Vec<String>> {
    entry.preload_bodies(snapshot, &nodes)?;
    let mut documents = Vec::new();
    for node in nodes {
        if let Some(body) = entry.body(snapshot, node)? {
            documents.push(Rendering { entry, node, body: &body, extras: options.extras }.to_json(snapshot)?);
        }
    }
    Ok(documents)
}

/// Reads the entries of a long list of requests a batch at a time.
struct Requests {
    /// Each with the id that it is about, last first.
    unread: Vec<(String, Json)>,
    read: Queue<((String, Json), Option<Entry>)>,
}

impl Requests {
    fn new(mut unread: Vec<(String, Json)>) -> Self {
        unread.reverse();
        Self { unread, read: Queue::default() }
    }

    /// Answers the next, or reads more. False when all are answered.
    fn step(
        &mut self,
        snapshot: &Snapshot,
        answer: &mut dyn FnMut(&str, &Json, &Entry) -> Result<()>,
    ) -> Result<bool> {
        let absent = Entry::default();
        if self.read.work(|((id, request), entry)| answer(id, request, entry.as_ref().unwrap_or(&absent)))? {
            return Ok(true);
        }
        let next = self.unread.len().saturating_sub(IDS_PER_READ);
        let ids: Vec<&str> = self.unread[next..].iter().rev().map(|(id, _)| id.as_str()).gather();
        let entries = Entry::load_many(snapshot, &ids)?;
        Ok(self.read.fill(self.unread.drain(next..).rev().zip(entries).gather()))
    }
}

/// Writes one `{ id, docs }` for each `{ id, rev }` of the option `docs`.
pub fn bulk_get(request: &Options, revs_limit: usize) -> Result<RowJob<'static>> {
    let wrong = || request.wrong("docs", "an array of `{ id, rev }`");
    let options = GetOptions::parse(request, revs_limit)?;
    let mut wanted = Vec::new();
    for item in request.get("docs").and_then(Json::as_array).ok_or_else(wrong)? {
        let id = item.get("id").and_then(Json::as_str).ok_or_else(wrong)?;
        wanted.push((id.to_owned(), item.get("rev").cloned().unwrap_or_default()));
    }
    let mut requests = Requests::new(wanted);
    Ok(Box::new(move |snapshot, rows| {
        let has_more = requests.step(snapshot, &mut |id, rev, entry| {
            let found = match rev.as_str().map(Rev::parse).transpose() {
                Ok(rev) => Ok(render(snapshot, entry, nodes_for(entry, rev.as_ref(), &options), &options)?),
                Err(error) => Err(error),
            };
            let documents = match found {
                Ok(found) if !found.is_empty() => json::array(found.iter().map(|document| ok(document))),
                failed => json::array([failure(id, rev.as_str(), &failed.err().unwrap_or_else(missing))]),
            };
            rows.push(&ObjectWriter::default().string("id", id).raw("docs", &documents).finish());
            Ok(())
        })?;
        Ok(Step::unless(has_more, String::new))
    }))
}

fn failure(id: &str, rev: Option<&str>, error: &Error) -> String {
    let mut details = ObjectWriter::default();
    details.string("id", id).raw("rev", &rev.map_or("null".into(), json::quote));
    details.string("error", error.kind().name()).string("reason", error.message());
    ObjectWriter::default().raw("error", &details.finish()).finish()
}

/// Which of the offered revisions, by id, are unknown here.
pub fn revs_diff(offer: Json) -> Result<RowJob<'static>> {
    let wrong =
        || ErrorKind::BadRequest.because("`revsDiff` takes an object that maps ids to arrays of revisions.");
    let Json::Object(offers) = offer else { return Err(wrong()) };
    let (mut requests, mut reply) = (Requests::new(offers), ObjectWriter::default());
    Ok(Box::new(move |snapshot, _| {
        let has_more = requests.step(snapshot, &mut |id, revs, Entry { tree, .. }| {
            let revs =
                revs.as_array().and_then(|revs| revs.iter().map(Json::as_str).gather()).ok_or_else(wrong)?;
            let unknown: Vec<Rev> =
                parse_revs(revs)?.into_iter().filter(|rev| tree.get(rev).is_none()).gather();
            let Some(newest) = unknown.iter().map(|rev| rev.generation).max() else { return Ok(()) };
            let mut row = ObjectWriter::default();
            row.raw("missing", &rev_list(&unknown));
            let ancestors =
                rev_list(tree.leaves().iter().map(|leaf| &leaf.rev).filter(|rev| rev.generation < newest));
            if ancestors != "[]" {
                row.raw("possible_ancestors", &ancestors);
            }
            reply.raw(id, &row.finish());
            Ok(())
        })?;
        Ok(Step::unless(has_more, || reply.finish()))
    }))
}
