//! Puts the members of a query's keys in the order in which a view over items has them.
//!
//! Keys compare member by member, and an item does not keep the order that its objects were written in. The app
//! cannot know the order that its map will see, so it is looked up in the rows.

use super::index::Index;
use super::key::{self, Span};
use super::source::Source;
use crate::collections::Gather;
use crate::error::Result;
use crate::json::Json;
use crate::store::{Scan, Snapshot, unless_missed};

pub fn match_member_order(snapshot: &Snapshot, index: &Index, request: &mut Json) -> Result<()> {
    let listed = request.get("scopes").and_then(Json::as_array);
    let names = listed.unwrap_or(std::slice::from_ref(request.get("scope").unwrap_or(&Json::Null)));
    let scopes: Vec<_> =
        names.iter().map(|name| key::string(key::RAW, name.as_str().unwrap_or_default())).gather();
    let (Source::Items(..), Json::Object(options)) = (&index.source, request) else { return Ok(()) };
    for (name, value) in options {
        let keys = match (name.as_str(), value) {
            ("keys", Json::Array(keys)) => &mut keys[..],
            ("key" | "startkey" | "start_key" | "endkey" | "end_key", key) => std::slice::from_mut(key),
            _ => continue,
        };
        for key in keys {
            unless_missed(Speller { snapshot, index, scopes: &scopes, prefix: Vec::new() }.spell(key))?;
        }
    }
    snapshot.require_loaded()
}

struct Speller<'a> {
    snapshot: &'a Snapshot,
    index: &'a Index,
    scopes: &'a [Vec<u8>],
    /// The tokens of the key so far.
    prefix: Vec<u8>,
}

impl Speller<'_> {
    fn spell(&mut self, value: &mut Json) -> Result<()> {
        self.prefix.extend(first_token(value));
        match value {
            Json::Array(elements) => {
                for element in elements {
                    self.spell(element)?;
                }
            }
            Json::Object(members) => {
                for place in 0..members.len() {
                    let next = self.next_member(&members[place..])?;
                    members[place..=place + next].rotate_right(1);
                    self.prefix.extend(key::string(key::STRING, &members[place].0));
                    self.spell(&mut members[place].1)?;
                }
            }
            _ => return Ok(()),
        }
        self.prefix.push(key::END);
        Ok(())
    }

    /// The first of these that some row goes on with: by name and value, or else by name.
    fn next_member(&self, members: &[(String, Json)]) -> Result<usize> {
        if members.len() == 1 || !self.has_rows(&[])? {
            return Ok(0);
        }
        for with_value in [true, false] {
            for (place, (name, value)) in members.iter().enumerate() {
                let value = if with_value { first_token(value) } else { Vec::new() };
                if self.has_rows(&key::join(&[&key::string(key::STRING, name), &value]))? {
                    return Ok(place);
                }
            }
        }
        Ok(0)
    }

    fn has_rows(&self, tokens: &[u8]) -> Result<bool> {
        for scope in self.scopes {
            let span = Span::of(&key::join(&[scope, &self.prefix, tokens]));
            if !Scan::new(self.index.level(0), span.range()).next(self.snapshot, 1)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn first_token(value: &Json) -> Vec<u8> {
    match value {
        Json::Array(_) => vec![key::ARRAY],
        Json::Object(_) => vec![key::OBJECT],
        scalar => key::encode(&scalar.to_text()),
    }
}
