//! Brings back what was evicted: what the app asks for, and what a new sync names and would otherwise find empty.

use std::borrow::Cow;

use bytes::Bytes;
use xxhash_rust::xxh64::xxh64;

use crate::codec::number_key;
use crate::collections::{Gather, Set};
use crate::database::Database;
use crate::documents::{Entry, Origin, Rev};
use crate::error::Result;
use crate::host::{self, LocalFuture};
use crate::items::{RecordId, maintain};
use crate::json::{self, ObjectWriter};
use crate::store::{KeyRange, Purpose, Scan, Snapshot, Step, Transaction, unless_missed};
use crate::sync::couch::{Couch, FeedFilter, FeedPage, FeedRequest, FeedRow};
use crate::sync::pull::fetch::PassKind;

use crate::sync::session::{Progress, Session};
use crate::sync::state::withheld::Subject;
use crate::sync::state::{EVICTED, FORGOTTEN, WANTED};

/// Each item takes a request of its own, and they are made together.
const SUBJECTS_PER_PAGE: usize = 24;

/// These lists belong to no one peer.
fn key(subject: &Subject) -> Bytes {
    subject.key(Origin::HERE)
}

fn fingerprint(id: &str, rev: &str) -> [u8; 8] {
    xxh64(rev.as_bytes(), xxh64(id.as_bytes(), 0)).to_be_bytes()
}

/// A pull may be yet to pass these revisions, as it is after a push, and must not take them for news.
pub fn note_evicted(transaction: &mut Transaction, subject: &Subject, revisions: &[(String, Rev)]) {
    let fingerprints = revisions.iter().flat_map(|(id, rev)| fingerprint(id, &rev.to_string()));
    transaction.put(EVICTED, key(subject), fingerprints.collect());
    [WANTED, FORGOTTEN].into_iter().for_each(|table| transaction.delete(table, key(subject)));
}

/// The subject is to come back as soon as a sync names its scope, whatever else of that is left.
pub fn note_forgotten(transaction: &mut Transaction, subject: &Subject) {
    transaction.put(FORGOTTEN, key(subject), Bytes::new());
    transaction.delete(WANTED, key(subject));
}

/// The rows of a feed, but for those that list only what was evicted.
pub fn without_evicted<'a>(snapshot: &Snapshot, rows: &'a [FeedRow]) -> Result<Cow<'a, [FeedRow]>> {
    if Scan::new(EVICTED, KeyRange::ALL).next(snapshot, 1)?.is_empty() {
        return Ok(rows.into());
    }
    let subject = |row: &FeedRow| {
        RecordId::parse(&row.id)
            .map_or_else(|| Subject::Document(row.id.clone()), |id| Subject::Item(id.item))
    };
    let keys: Vec<_> = rows.iter().map(|row| key(&subject(row))).gather();
    let is_news = |(row, evicted): &(&FeedRow, Option<Bytes>)| {
        let known = evicted.as_deref().unwrap_or_default();
        row.revs.iter().any(|rev| !known.chunks(8).any(|known| known == fingerprint(&row.id, rev)))
    };
    let rows = rows.iter().zip(snapshot.get_many(EVICTED, &keys)?);
    Ok(rows.filter(is_news).map(|(row, _)| row.clone()).collect())
}

pub fn evicted(snapshot: &Snapshot) -> Result<Vec<Subject>> {
    Scan::new(EVICTED, KeyRange::ALL).all(snapshot)?.iter().map(|(key, _)| Subject::from_key(key)).gather()
}

fn is_away(snapshot: &Snapshot, subject: &Subject) -> Result<bool> {
    match subject {
        Subject::Item(id) => maintain::is_evicted(snapshot, id),
        Subject::Document(id) => {
            Ok(Entry::load(snapshot, id)?.is_some_and(|entry| entry.tree.winner().is_none()))
        }
    }
}

/// Has the next pull fetch these again. For each, whether it was off the device.
pub fn want<'a>(database: &'a Database, subjects: &'a [Subject]) -> LocalFuture<'a, Result<Vec<bool>>> {
    Box::pin(database.store.note(database.settings.durability, move |transaction| {
        let mut wanted = Vec::new();
        for subject in subjects {
            wanted.push(unless_missed(is_away(transaction, subject))? == Some(true));
            if wanted.last() == Some(&true) {
                transaction.put(WANTED, key(subject), Bytes::new());
            } else {
                transaction.delete(EVICTED, key(subject));
            }
            transaction.delete(FORGOTTEN, key(subject));
        }
        Ok(wanted)
    }))
}

impl Session<'_> {
    /// Wants the evicted documents that the sync names by id, and the items of a scope or collection that it names,
    /// if none of those is left or the scope was forgotten.
    pub async fn want_named(&self) -> Result<()> {
        let route = &self.options.route;
        if !self.options.pulls || route.size() == 0 {
            return Ok(());
        }
        let named = self.database.store.read_in_steps(|snapshot| {
            let mut named = evicted(snapshot)?;
            named.retain(|subject| match subject {
                Subject::Document(id) => route.names(id),
                Subject::Item(id) => route.name_for(id).is_some(),
            });
            let mut forgotten = Vec::new();
            for (key, _) in Scan::new(FORGOTTEN, KeyRange::ALL).all(snapshot)? {
                let subject = Subject::from_key(&key)?;
                if matches!(&subject, Subject::Item(id) if route.names_scope_of(id)) {
                    forgotten.push(subject);
                }
            }
            let mut scopes = named.iter().any(|subject| matches!(subject, Subject::Item(_))).then(maintain::one_of_each_scope);
            Ok(Box::new(move |snapshot| {
                let step = scopes.as_mut().map_or(Ok(Step::Done(Vec::new())), |scopes| scopes(snapshot))?;
                let Step::Done(held) = step else { return Ok(Step::Continue) };
                let held: Set<&str> = held.iter().filter_map(|id| route.name_for(id)).gather();
                named.retain(|subject| !matches!(subject, Subject::Item(id) if route.name_for(id).is_some_and(|name| held.contains(name))));
                named.append(&mut forgotten);
                Ok(Step::Done(std::mem::take(&mut named)))
            }))
        });
        match &named.await?[..] {
            [] => Ok(()),
            named => want(self.database, named).await.map(drop),
        }
    }

    /// The next that are wanted, and that this server may have. A row lists the servers that were found not to.
    pub fn wanted_again(&self) -> LocalFuture<'_, Result<Vec<Subject>>> {
        Box::pin(self.database.store.read_in_steps(move |_| {
            let (mut scan, route) = (Scan::new(WANTED, KeyRange::ALL), &self.options.route);
            Ok(Box::new(move |snapshot| {
                let (rows, mut wanted) = (scan.next(snapshot, SUBJECTS_PER_PAGE)?, Vec::new());
                for (key, _) in
                    rows.iter().filter(|(_, asked)| !asked.chunks(8).any(|tag| tag == number_key(self.tag.0)))
                {
                    wanted.extend(Some(Subject::from_key(key)?).filter(|subject| match subject {
                        Subject::Document(id) => route.carries_document(id),
                        Subject::Item(id) => route.carries_item(id),
                    }));
                }
                Ok(Step::unless(wanted.is_empty() && !rows.is_empty(), || wanted))
            }))
        }))
    }

    pub async fn refetch(&self, couch: &Couch) -> Result<()> {
        while let wanted @ [_, ..] = &self.wanted_again().await?[..] {
            let page = FeedPage { rows: list(couch, wanted).await?, ..FeedPage::default() };
            let fetched = self.fetch(couch, PassKind::Whole, page).await?;
            let finish = |transaction: &mut Transaction| {
                wanted
                    .iter()
                    .try_for_each(|subject| unless_missed(self.note_asked(transaction, subject)).map(drop))
            };
            let count = self.ingest(Purpose::Data, &fetched.incoming, &finish).await?;
            (self.report)(Progress::Pulled { count, remaining: 0 });
        }
        Ok(())
    }

    /// Takes the subject off the lists if it is back, and otherwise notes that this server does not have it.
    fn note_asked(&self, transaction: &mut Transaction, subject: &Subject) -> Result<()> {
        let Some(asked) = transaction.get(WANTED, key(subject))? else { return Ok(()) };
        if is_away(transaction, subject)? {
            transaction.put(WANTED, key(subject), [asked, number_key(self.tag.0)].concat().into());
        } else {
            [WANTED, EVICTED].into_iter().for_each(|table| transaction.delete(table, key(subject)));
        }
        Ok(())
    }
}

/// Every leaf of the documents, and every record of the items.
async fn list(couch: &Couch, subjects: &[Subject]) -> Result<Vec<FeedRow>> {
    let (mut listings, mut ids) = (Vec::<LocalFuture<_>>::new(), Vec::new());
    for subject in subjects {
        match subject {
            Subject::Item(id) => listings.push(Box::pin(couch.list_records(id.record_id("")))),
            Subject::Document(id) => ids.push(json::quote(id)),
        }
    }
    let mut rows = host::all(listings).await?.concat();
    if !ids.is_empty() {
        let filter = FeedFilter::named(
            "_doc_ids",
            Some(ObjectWriter::default().raw("doc_ids", &json::array(&ids)).finish()),
        );
        let request = FeedRequest {
            since: "0",
            limit: ids.len() + 1,
            filter: &filter,
            all_leaves: true,
            with_winners: false,
            heartbeat: None,
        };
        rows.append(&mut couch.changes(&request).await?.rows);
    }
    Ok(rows)
}
