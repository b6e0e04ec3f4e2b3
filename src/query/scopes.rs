//! Which scopes a query reads.
//!
//! An index has its rows scope by scope, so a list of scopes is a merge of several stretches. All scopes are one
//! stretch of a second, crossing index, whose rows lie under the empty scope and name their own after the id.

use super::key;
use super::source::Source;
use crate::collections::Gather;
use crate::error::Result;
use crate::json::{Json, Options};

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// By the option `scope`, or by none.
    One,
    Listed,
    All,
}

pub struct Scopes {
    pub reach: Reach,
    /// Those that the rows to read lie under.
    pub names: Vec<String>,
}

impl Scopes {
    /// The scopes of a list must be distinct. Documents have only the empty one.
    pub fn parse(source: &Source, options: &Options) -> Result<Self> {
        let scope = options.string("scope")?.unwrap_or_default();
        let (reach, names) = match options.get("scopes") {
            None => (Reach::One, vec![scope]),
            Some(Json::String(_)) => (Reach::All, vec![""]),
            Some(_) => (Reach::Listed, options.strings("scopes")?.unwrap_or_default()),
        };
        if !source.is_items() && (reach != Reach::One || !scope.is_empty()) {
            let name = if reach == Reach::One { "scope" } else { "scopes" };
            return Err(options.wrong(name, "left out for plain documents"));
        }
        Ok(Self { reach, names: names.into_iter().map(str::to_owned).gather() })
    }

    /// What the keys of each stretch begin with.
    pub fn prefixes(&self) -> Vec<Vec<u8>> {
        self.names.iter().map(|name| key::string(key::RAW, name)).gather()
    }
}
