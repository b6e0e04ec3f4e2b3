//! `_changes`.

use bytes::Bytes;

use super::transport::{Method, Request};
use super::{Couch, MAX_BATCH_BYTES, escape, unexpected};
use crate::error::Result;
use crate::json::{self, Json, Members, Parser};

#[derive(Clone, Default)]
pub struct FeedFilter {
    /// Parameters, each with its `&`.
    pub query: String,
    pub body: Option<String>,
}

impl FeedFilter {
    pub const RESERVED: [&str; 10] = [
        "since",
        "limit",
        "style",
        "feed",
        "filter",
        "heartbeat",
        "timeout",
        "seq_interval",
        "descending",
        "include_docs",
    ];

    pub fn named(name: &str, body: Option<String>) -> Self {
        Self { query: format!("&filter={}", escape(name)), body }
    }
}

pub struct FeedRequest<'a> {
    pub since: &'a str,
    pub limit: usize,
    pub filter: &'a FeedFilter,
    /// Every leaf, or only the winner. A filter judges each that is listed.
    pub all_leaves: bool,
    pub with_winners: bool,
    /// Wait for a change, with a sign of life every so many milliseconds.
    pub heartbeat: Option<u32>,
}

#[derive(Clone)]
pub struct FeedRow {
    pub id: String,
    /// Not parsed yet, so that one bad revision fails only its own document.
    pub revs: Vec<String>,
    /// Describes the winner.
    pub deleted: bool,
    /// The JSON of the winner, if it was asked for. It has no history, and may be newer than `revs`.
    pub winner: Option<Bytes>,
}

#[derive(Default)]
pub struct FeedPage {
    pub rows: Vec<FeedRow>,
    /// Opaque. It moves even when a filter lets nothing through.
    pub last_seq: String,
    /// A hint of how many changes follow; it counts those that a filter will drop.
    pub pending: u64,
    pub is_last: bool,
}

impl Couch {
    pub async fn changes(&self, feed: &FeedRequest<'_>) -> Result<FeedPage> {
        let style = if feed.all_leaves { "all_docs" } else { "main_only" };
        let mut path = format!(
            "_changes?style={style}&since={}&limit={1}&seq_interval={1}{2}",
            escape(feed.since),
            feed.limit,
            feed.filter.query
        );
        if feed.with_winners {
            path += "&include_docs=true";
        }
        if let Some(heartbeat) = feed.heartbeat {
            path += &format!("&feed=longpoll&heartbeat={heartbeat}");
        }
        // POST even with no body: browsers queue identical GETs behind one another, and caches may answer them.
        let request = self.request(
            Method::Post,
            path,
            Some(feed.filter.body.clone().unwrap_or_else(|| "{}".to_owned())),
        );
        let max_reply_bytes = if feed.with_winners { MAX_BATCH_BYTES } else { request.max_reply_bytes };
        let response = self.call(Request { heartbeat: feed.heartbeat, max_reply_bytes, ..request }).await?;
        page(&response.body, response.text(), feed.limit).ok_or_else(|| unexpected("_changes"))
    }
}

fn page(body: &Bytes, text: &str, limit: usize) -> Option<FeedPage> {
    let read = |parser: &mut _| Members::read_with(parser, "results", |parser| parser.list(Members::read));
    let (reply, results) = Parser::run(text, read).ok()?;
    let mut rows = Vec::new();
    for row in &results? {
        let mut revs = Vec::new();
        for change in &json::objects(row.get("changes")?).ok()? {
            revs.push(change.string("rev")?.into_owned());
        }
        rows.push(FeedRow {
            id: row.string("id")?.into_owned(),
            revs,
            deleted: row.get("deleted") == Some("true"),
            winner: row.get("doc").filter(|&doc| doc != "null").map(|doc| body.slice_ref(doc.as_bytes())),
        });
    }
    let last_seq = reply.get("last_seq").filter(|&seq| seq != "null")?;
    Some(FeedPage {
        is_last: rows.len() < limit,
        rows,
        last_seq: json::string(last_seq).unwrap_or(last_seq.into()).into_owned(),
        pending: reply.get("pending").and_then(|count| Json::parse(count).ok()?.as_u64()).unwrap_or(0),
    })
}
