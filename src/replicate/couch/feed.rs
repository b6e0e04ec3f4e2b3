//! `_changes`.

use super::{Couch, escape, unexpected};
use crate::error::Result;
use crate::json::Json;
use crate::replicate::transport::{Method, Request};

#[derive(Clone, Default)]
pub struct FeedFilter {
    /// Parameters, each with its `&`.
    pub query: String,
    pub body: Option<String>,
}

impl FeedFilter {
    pub const RESERVED: [&str; 9] =
        ["since", "limit", "style", "feed", "filter", "heartbeat", "timeout", "seq_interval", "descending"];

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
}

pub struct FeedPage {
    pub rows: Vec<FeedRow>,
    /// Opaque. It moves even when a filter lets nothing through.
    pub last_seq: String,
    /// A hint of how many changes follow; it counts those that a filter will drop.
    pub pending: u64,
    pub is_last: bool,
}

impl Couch {
    pub async fn changes(&self, feed: FeedRequest<'_>) -> Result<FeedPage> {
        let style = if feed.all_leaves { "all_docs" } else { "main_only" };
        let mut path = format!(
            "_changes?style={style}&since={}&limit={1}&seq_interval={1}{2}",
            escape(feed.since),
            feed.limit,
            feed.filter.query
        );
        if let Some(heartbeat) = feed.heartbeat {
            path += &format!("&feed=longpoll&heartbeat={heartbeat}");
        }
        // POST even with no body: browsers queue identical GETs behind one another, and caches may answer them.
        let request = self.request(
            Method::Post,
            path,
            Some(feed.filter.body.clone().unwrap_or_else(|| "{}".to_owned())),
        );
        let patience = feed.heartbeat.map_or(request.patience, |heartbeat| heartbeat / 2 * 5);
        let reply = Json::parse(self.call(Request { patience, ..request }).await?.text()).ok();
        reply.and_then(|reply| page(&reply, feed.limit)).ok_or_else(|| unexpected("_changes"))
    }
}

fn page(reply: &Json, limit: usize) -> Option<FeedPage> {
    let rows: Vec<FeedRow> = reply.get("results")?.as_array()?.iter().map(row).collect::<Option<_>>()?;
    let last_seq = reply.get("last_seq").filter(|seq| **seq != Json::Null)?;
    Some(FeedPage {
        is_last: rows.len() < limit,
        rows,
        last_seq: last_seq.as_str().map_or_else(|| last_seq.to_text(), str::to_owned),
        pending: reply.get("pending").and_then(Json::as_u64).unwrap_or(0),
    })
}

fn row(row: &Json) -> Option<FeedRow> {
    let revs =
        row.get("changes")?.as_array()?.iter().map(|change| change.get("rev")?.as_str().map(str::to_owned));
    Some(FeedRow {
        id: row.get("id")?.as_str()?.to_owned(),
        revs: revs.collect::<Option<_>>()?,
        deleted: row.get("deleted") == Some(&Json::Bool(true)),
    })
}
