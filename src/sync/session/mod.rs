//! One attempt at syncing one database with one peer.

pub mod answers;
mod checkpoint;
mod login;
pub mod options;
pub mod selection;

use std::cell::Cell;

use tokio::sync::Mutex;

use crate::database::Database;
use crate::documents::Origin;
use crate::error::{ErrorKind, Result};
use crate::host::LocalFuture;
use crate::store::{Durability, Snapshot};
use crate::sync::couch::pace::Pace;
use crate::sync::end_to_end;
use crate::sync::session::options::SyncOptions;
use crate::sync::state::peer_state::{Address, PeerState};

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
    /// Where the feed ended when a push last got to its end. This session has sent nothing that was written since.
    pub caught_up_seq: Cell<u64>,
    /// The sequence number up to which this session's own selection has judged what pushes held back.
    pub judged_seq: Cell<u64>,
    /// How often the store had lost notes when the session began.
    lost_notes: u64,
}

pub enum Progress {
    Pulled {
        count: usize,
        remaining: u64,
    },
    Pushed(usize),
    /// Bytes of files that have just moved, and those that are known to be left.
    Downloaded {
        bytes: u64,
        remaining: u64,
    },
    Uploaded {
        bytes: u64,
        remaining: u64,
    },
}

impl<'a> Session<'a> {
    pub async fn open(
        database: &'a Database,
        options: &'a SyncOptions,
        pace: &'a Pace,
        address: Address,
        is_server: bool,
        report: &'a dyn Fn(Progress),
    ) -> Result<Self> {
        let state = database.store.note(Durability::Relaxed, |transaction| {
            if options.carries_items() {
                end_to_end::check(database, transaction)?;
            }
            let mut state = PeerState::load_or_create(transaction, &address, database.host())?;
            // Eviction waits for a server from the first attempt to push to it, whether or not that gets through.
            let route = &options.selection.route;
            let is_new_route =
                is_server && options.pushes && state.pushed().iter().all(|(other, _)| other != route);
            if is_new_route {
                state.advance_push(route, 0);
            }
            if std::mem::replace(&mut state.is_server, is_server) != is_server || is_new_route {
                state.save(transaction, &address);
            }
            Ok(state)
        });
        let tag = state.await?.tag;
        Ok(Self {
            database,
            options,
            pace,
            address,
            tag,
            report,
            is_read_only: Cell::new(false),
            checkpointing: Mutex::new(()),
            caught_up_seq: Cell::new(u64::MAX),
            judged_seq: Cell::new(0),
            lost_notes: database.store.lost_notes(),
        })
    }

    pub fn peer_state_in(&self, snapshot: &Snapshot) -> Result<PeerState> {
        if self.database.store.lost_notes() != self.lost_notes {
            return Err(
                ErrorKind::ServerReset.because("The storage is full, and the sync has lost its place.")
            );
        }
        // Another tab may have opened the database end to end since the sync began.
        if self.options.carries_items() {
            end_to_end::check(self.database, snapshot)?;
        }
        PeerState::current(snapshot, &self.address, self.tag)
    }

    pub fn peer_state(&self) -> LocalFuture<'_, Result<PeerState>> {
        Box::pin(self.database.store.read(|snapshot| self.peer_state_in(snapshot)))
    }

    pub fn change_peer_state<'s>(
        &'s self,
        durability: Durability,
        change: &'s dyn Fn(&mut PeerState),
    ) -> LocalFuture<'s, Result<()>> {
        Box::pin(self.database.store.note(durability, move |transaction| {
            let mut state = self.peer_state_in(transaction)?;
            change(&mut state);
            state.save(transaction, &self.address);
            Ok(())
        }))
    }
}
