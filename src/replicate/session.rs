//! One attempt at syncing one database with one peer.

use std::cell::{Cell, RefCell};

use tokio::sync::Mutex;

use super::link::{Address, Link};
use super::options::SyncOptions;
use super::pace::Pace;
use crate::database::Database;
use crate::document::{Origin, Rev};
use crate::error::Result;
use crate::host::LocalFuture;
use crate::store::{Durability, Snapshot};

pub struct Session<'a> {
    pub database: &'a Database,
    pub options: &'a SyncOptions,
    pub pace: &'a Pace,
    pub address: Address,
    pub tag: Origin,
    /// Told of each batch.
    pub report: &'a dyn Fn(Progress),
    /// Set when the server will not let this user write a checkpoint.
    pub is_read_only: Cell<bool>,
    /// Held while a checkpoint is written, so that an older one cannot land after a newer.
    pub checkpointing: Mutex<()>,
    /// The last revision that the peer took.
    pub last_confirmed: RefCell<Option<(String, Rev)>>,
    /// The sequence number up to which this session's own selection has judged what pushes held back.
    pub judged_seq: Cell<u64>,
}

pub enum Progress {
    Pulled { count: usize, remaining: u64 },
    Pushed(usize),
}

impl<'a> Session<'a> {
    pub async fn open(
        database: &'a Database,
        options: &'a SyncOptions,
        pace: &'a Pace,
        address: Address,
        report: &'a dyn Fn(Progress),
    ) -> Result<Self> {
        let link = database.store.write(Durability::Relaxed, async |transaction| {
            Link::load_or_create(transaction, &address, database.host()).await
        });
        let tag = link.await?.tag;
        Ok(Self {
            database,
            options,
            pace,
            address,
            tag,
            report,
            is_read_only: Cell::new(false),
            checkpointing: Mutex::new(()),
            last_confirmed: RefCell::default(),
            judged_seq: Cell::new(0),
        })
    }

    pub fn link_in<'s>(&'s self, snapshot: &'s Snapshot) -> LocalFuture<'s, Result<Link>> {
        Box::pin(Link::current(snapshot, &self.address, self.tag))
    }

    pub fn link(&self) -> LocalFuture<'_, Result<Link>> {
        Box::pin(self.database.store.read(async |snapshot| self.link_in(snapshot).await))
    }

    pub fn change_link<'s>(
        &'s self,
        durability: Durability,
        change: &'s dyn Fn(&mut Link),
    ) -> LocalFuture<'s, Result<()>> {
        Box::pin(self.database.store.write(durability, async move |transaction| {
            let mut link = self.link_in(transaction).await?;
            change(&mut link);
            link.save(transaction, &self.address);
            Ok(())
        }))
    }
}
