//! The options of one sync.

use xxhash_rust::xxh64::xxh64;

use crate::codec::Encoder;
use crate::error::{ErrorKind, Result};
use crate::json::{Json, ObjectWriter, Options};
use crate::sync::couch::{FeedFilter, escape};
use crate::sync::session::selection::Selection;
use crate::sync::state::route::Route;

pub struct SyncOptions {
    pub pulls: bool,
    pub pushes: bool,
    /// What the pull carries.
    pub route: Route,
    /// What the push sends.
    pub selection: Selection,
    /// Whether a pull from another database takes the design documents that it has from its own peers.
    pub takes_designs: bool,
    /// Narrows the pull by content, so only the server can apply it.
    pub matcher: Option<Matcher>,
    /// Whether files wait on the server until they are first read.
    pub lazy_files: bool,
    /// In milliseconds.
    pub heartbeat: u32,
}

pub struct Matcher {
    pub filter: FeedFilter,
    /// Whether a document that stops matching leaves the device.
    pub evicts: bool,
}

impl SyncOptions {
    pub fn parse(options: &Options) -> Result<Self> {
        let (pulls, pushes) = options.choice(
            "direction",
            &[("both", (true, true)), ("pull", (true, false)), ("push", (false, true))],
        )?;
        let heartbeat = match options.number("heartbeat")?.unwrap_or(10_000) {
            value @ 1..=3_600_000 => value as u32,
            _ => return Err(options.wrong("heartbeat", "between 1 and 3,600,000 milliseconds")),
        };
        Ok(Self {
            pulls,
            pushes,
            route: Route::parse(options)?,
            selection: Selection::of_push(options)?,
            takes_designs: options.flag("designDocuments")?,
            matcher: Matcher::parse(options)?,
            lazy_files: options.choice("attachments", &[("eager", false), ("lazy", true)])?,
            heartbeat,
        })
    }

    /// The pull from another database, as the push that that database makes.
    pub fn reversed(&self) -> Self {
        let route = self.route.clone();
        let selection =
            Selection { route: route.clone(), relays_designs: self.takes_designs, ..Selection::default() };
        Self { route, selection, matcher: None, ..*self }
    }

    pub fn carries_items(&self) -> bool {
        self.pulls && !self.route.carries_no_items()
            || self.pushes && !self.selection.route.carries_no_items()
    }

    /// Tells pulls that select differently apart, so that each has its own position. 0 is no filter at all.
    pub fn filter_key(&self) -> u64 {
        let mut selection = Encoder::default();
        self.route.encode(&mut selection);
        match &self.matcher {
            None if self.route == Route::default() => return 0,
            None => {}
            Some(Matcher { filter, .. }) => {
                _ = selection.text(&filter.query).text(filter.body.as_deref().unwrap_or_default())
            }
        }
        xxh64(selection.written(), 0)
    }
}

impl Matcher {
    fn parse(options: &Options) -> Result<Option<Self>> {
        let selector = options
            .read("selector", "an object", |selector| selector.as_object().map(|_| selector.to_text()))?;
        Ok(match (selector, options.string("filter")?) {
            (None, None) => None,
            (Some(_), Some(_)) => {
                return Err(
                    ErrorKind::BadRequest.because("A sync takes a `selector` or a `filter`, not both.")
                );
            }
            (Some(selector), None) => {
                let body = ObjectWriter::default().raw("selector", &selector).finish();
                Some(Self { filter: FeedFilter::named("_selector", Some(body)), evicts: true })
            }
            (None, Some(name)) => {
                let mut filter = FeedFilter::named(name, None);
                for (name, value) in
                    options.read("query_params", "an object", Json::as_object)?.unwrap_or_default()
                {
                    if FeedFilter::RESERVED.contains(&name.as_str()) {
                        return Err(options.wrong(
                            "query_params",
                            &format!("without `{name}`, which the feed itself uses"),
                        ));
                    }
                    filter.query += &format!(
                        "&{}={}",
                        escape(name),
                        escape(&value.as_str().map_or_else(|| value.to_text(), str::to_owned))
                    );
                }
                Some(Self { filter, evicts: false })
            }
        })
    }
}
