//! A database on a simulated disk, driven by JSON as the package drives it.

use std::cell::RefCell;
use std::rc::Rc;

use serde_json::{Value, json};
use settee::crdt::format::Name;
use settee::database::{Database, Settings};
use settee::error::{ErrorKind, Result};
use settee::items::{Edit, ItemId, SealLimits};
use settee::json::{Options, RowWriter};
use settee::store::{Durability, MemoryBackend, RowJob, Snapshot, Step, Store, Tuning};

use super::{FaultyBackend, World};

pub const COLLECTION: &str = "notes";

/// Small enough that flushes, merges and misses happen all the time, and large enough to be quick.
const TUNING: Tuning = Tuning {
    page_bytes: 2048,
    inline_bytes: 1024,
    log_rows: 24,
    log_bytes: 16_384,
    merge_bytes: 16_384,
    cache_bytes: 16_384,
    reserve_bytes: 60_000,
};

#[derive(Clone)]
pub struct Device {
    pub database: Rc<Database>,
    pub disk: Rc<FaultyBackend>,
}

pub fn options(value: &Value) -> Options {
    Options::parse(&value.to_string(), ErrorKind::BadRequest).unwrap()
}

pub fn item_id(id: &str) -> ItemId {
    ItemId::new("", COLLECTION, id).unwrap()
}

/// The rows that `write` writes, with what it returns.
pub fn collect<T>(write: impl FnOnce(&mut RowWriter) -> Result<T>) -> Result<(T, Vec<Value>)> {
    let rows = RefCell::new(Vec::new());
    let sink = |piece: &str| rows.borrow_mut().extend(serde_json::from_str::<Vec<Value>>(piece).unwrap());
    let mut writer = RowWriter::new(sink);
    let result = write(&mut writer)?;
    writer.flush();
    Ok((result, rows.take()))
}

impl Device {
    pub async fn open(world: &World, rows: &MemoryBackend, settings: &Value, skew: i64) -> Self {
        let disk = FaultyBackend::new(world, rows);
        let store = Store::open(disk.clone(), world.host(skew), Rc::new(<[u8]>::cmp), TUNING).await.unwrap();
        let database = Database::new(store, Settings::parse(&options(settings)).unwrap());
        database.items.seal_limits.set(SealLimits { changes: 2, lag: 1 });
        Self { database, disk }
    }

    pub async fn new(world: &World, settings: &Value) -> Self {
        Self::open(world, &MemoryBackend::default(), settings, 0).await
    }

    pub async fn rows<T>(
        &self,
        read: impl Fn(&Snapshot, &mut RowWriter) -> Result<T>,
    ) -> Result<(T, Vec<Value>)> {
        self.database.store.read(|snapshot| collect(|rows| read(snapshot, rows))).await
    }

    /// The reply that a job ends with, and the rows that it writes.
    pub async fn list<'a>(
        &'a self,
        start: impl Fn(&Snapshot) -> Result<RowJob<'a>> + 'a,
    ) -> Result<(String, Vec<Value>)> {
        let list = self.database.store.read_in_steps(move |snapshot| {
            let (mut job, mut listed) = (start(snapshot)?, Vec::new());
            Ok(Box::new(move |snapshot| {
                let (step, mut rows) = collect(|rows| Ok(job(snapshot, rows)))?;
                listed.append(&mut rows);
                let Step::Done(reply) = step? else { return Ok(Step::Continue) };
                Ok(Step::Done((reply, std::mem::take(&mut listed))))
            }))
        });
        list.await
    }

    /// Writes documents, and fails if any of them does.
    pub async fn write(&self, documents: &Value, new_edits: bool) -> Result<()> {
        let mut batch = self.database.parse_documents(&documents.to_string(), Vec::new(), new_edits)?;
        batch.all_or_nothing = true;
        let write = self.database.store.write(Durability::Strict, |transaction| {
            self.database.apply(transaction, &batch, &mut RowWriter::new(|_| {})).map(drop)
        });
        write.await
    }

    /// Returns the id of the change, if the edit made one.
    pub async fn edit(&self, id: &str, mut edit: Value) -> Result<Option<String>> {
        (edit["collection"], edit["id"]) = (json!(COLLECTION), json!(id));
        let edits = [Edit::parse(&edit.to_string(), None, &String::new)?];
        let write = self.database.store.write(Durability::Strict, |transaction| {
            collect(|rows| self.database.items.edit(transaction, &edits, rows))
        });
        Ok(write.await?.1[0]["change"].as_str().map(str::to_owned))
    }

    /// Null if it is absent.
    pub fn item_in(&self, snapshot: &Snapshot, id: &str, version: Option<&[Name]>) -> Result<Value> {
        let text = self.database.items.get(snapshot, &item_id(id), version)?;
        Ok(text.map_or(Value::Null, |text| serde_json::from_str(&text).unwrap()))
    }

    pub async fn item(&self, id: &str, version: Option<&[Name]>) -> Result<Value> {
        self.database.store.read(|snapshot| self.item_in(snapshot, id, version)).await
    }

    pub async fn sealed_records(&self, id: &str) -> usize {
        let Database { store, items, .. } = &*self.database;
        store
            .read(|snapshot| settee::items::verify::sealed_records(items, snapshot, &item_id(id)))
            .await
            .unwrap()
    }

    pub fn view_in(&self, snapshot: &Snapshot, id: &str) -> Result<View> {
        let (items, item) = (&self.database.items, item_id(id));
        Ok(View {
            item: self.item_in(snapshot, id, None)?,
            history: collect(|rows| items.history(snapshot, &item, &[], rows))?.1,
            conflicts: collect(|rows| items.conflicts(snapshot, &item, rows))?.1,
        })
    }

    pub async fn view(&self, id: &str) -> Result<View> {
        self.database.store.read(|snapshot| self.view_in(snapshot, id)).await
    }
}

/// All that a user can see of an item, as of one commit.
#[derive(Debug)]
pub struct View {
    /// From the cache.
    pub item: Value,
    pub history: Vec<Value>,
    pub conflicts: Vec<Value>,
}
