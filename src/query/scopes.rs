//! Which scopes a query reads.
//!
//! An index has its rows scope by scope, so a list of scopes is a merge of several stretches. All scopes are one
//! stretch of a second, crossing index, whose rows lie under the empty scope and name their own after the id. That
//! index also counts the rows of each scope, so it can answer for a long list that leaves none out.

use bytes::Bytes;

use super::index::{Index, Tables};
use super::key;
use super::source::Source;
use crate::codec::{Decoder, Encoder};
use crate::collections::{Gather, Map, Set};
use crate::error::Result;
use crate::json::{Json, Options, RowWriter};
use crate::store::{KeyRange, RowJob, Scan, Snapshot, Step, Transaction};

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
    /// Present if all scopes are read in the hope that there are no others than these.
    within: Option<Set<String>>,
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
        let within = options.strings("within")?.map(|names| names.into_iter().map(str::to_owned).gather());
        Ok(Self { reach, names: names.into_iter().map(str::to_owned).gather(), within })
    }

    /// The reply that has the list merged after all, if the crossing index to read has other scopes, or there is none.
    pub fn too_wide(&self, snapshot: &Snapshot, index: Option<&Index>) -> Result<Option<RowJob<'static>>> {
        let Some(within) = &self.within else { return Ok(None) };
        let mut is_within = index.is_some();
        if let Some(index) = index {
            for (scope, _) in Scan::new(Tables(index.number).scopes(), KeyRange::ALL).all(snapshot)? {
                is_within &= within.contains(Decoder::new(&scope).text()?);
            }
        }
        Ok((!is_within).then(|| {
            Box::new(|_: &Snapshot, _: &mut RowWriter| Ok(Step::Done(r#"{"tooWide":true}"#.to_owned())))
                as RowJob
        }))
    }

    /// What the keys of each stretch begin with.
    pub fn prefixes(&self) -> Vec<Vec<u8>> {
        self.names.iter().map(|name| key::string(key::RAW, name)).gather()
    }
}

/// How many rows of each scope one commit adds to a crossing index.
#[derive(Default)]
pub struct Census(Map<Bytes, i64>);

impl Census {
    pub fn add(&mut self, index: &Index, row: &[u8], rows: i64) {
        if index.is_crossing {
            *self.0.entry(Encoder::default().text(&key::scope(row)).finish()).or_default() += rows;
        }
    }

    /// A miss loses nothing, and a second call writes nothing.
    pub fn save(&mut self, index: &Index, transaction: &mut Transaction) -> Result<()> {
        let (table, scopes) = (Tables(index.number).scopes(), self.0.keys().cloned().gather::<Vec<_>>());
        for (scope, stored) in scopes.iter().zip(transaction.get_many(table, &scopes)?) {
            let before = stored.map_or(Ok(0), |stored| Decoder::new(&stored).number())?;
            match before.saturating_add_signed(self.0.remove(scope).unwrap_or(0)) {
                rows if rows == before => {}
                0 => transaction.delete(table, scope.clone()),
                rows => transaction.put(table, scope.clone(), Encoder::default().number(rows).finish()),
            }
        }
        Ok(())
    }
}
