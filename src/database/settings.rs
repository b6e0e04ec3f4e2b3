//! The options of `open`.

use crate::collections::Gather;
use crate::crdt::author::Rule;
use crate::documents::merge::ConflictPolicy;
use crate::error::Result;
use crate::json::{Json, Options};
use crate::store::Durability;

pub struct Settings {
    /// Of the app's own writes.
    pub durability: Durability,
    pub revs_limit: usize,
    pub conflicts: ConflictPolicy<'static>,
    pub rules: Vec<(String, Rule)>,
}

impl Settings {
    pub fn parse(options: &Options) -> Result<Self> {
        let revs_limit = options.count("revsLimit")?.unwrap_or(1000);
        if revs_limit == 0 {
            return Err(options.wrong("revsLimit", "1 or more"));
        }
        let rules = options.get("rules").and_then(Json::as_object).unwrap_or_default();
        Ok(Self {
            durability: options
                .choice("durability", &[("strict", Durability::Strict), ("relaxed", Durability::Relaxed)])?,
            revs_limit,
            conflicts: match options.choice("conflicts", &[("merge", true), ("keep", false)])? {
                true => ConflictPolicy::Merge,
                false => ConflictPolicy::Keep,
            },

            rules: rules
                .iter()
                .map(|(collection, rule)| Ok((collection.clone(), Rule::parse(rule)?)))
                .gather::<Result<_>>()?,
        })
    }
}
