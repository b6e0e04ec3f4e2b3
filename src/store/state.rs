//! What one connection knows of the stored rows, and how it catches up with other connections.

use std::rc::Rc;

use bytes::Bytes;

use super::backend::Rows;
use super::head::Head;
use super::manifest::Manifest;
use super::reserve::PARTS;
use super::row;
use super::table::Collation;
use super::writes::Writes;
use crate::codec::corrupt;
use crate::collections::Map;
use crate::error::{Error, ErrorKind, Result};

#[derive(Clone, Default)]
pub struct State {
    pub head: Head,
    pub manifest: Rc<Manifest>,
    /// All the log rows, laid over one another.
    pub log: Rc<Writes>,
    /// For each part of the reserve, whether it is in place.
    pub reserved: [bool; 2],
}

pub fn deleted() -> Error {
    ErrorKind::Deleted.because("The database was deleted, or evicted by the browser, while it was open.")
}

impl State {
    /// The rows that [`State::catch_up`] needs, head first. The log is bounded, and so is this read.
    pub fn rows_to_catch_up(&self) -> [Rows; 3] {
        [
            row::HEAD..=row::HEAD,
            row::RESERVE_MARKERS..=row::LOG - 1,
            row::LOG + self.head.commit + 1..=row::LAST,
        ]
    }

    /// `on_log` is shown the writes of the log rows that are new.
    pub fn catch_up(
        &mut self,
        rows: &[Bytes],
        collation: &Collation,
        on_log: &dyn Fn(&Writes),
    ) -> Result<()> {
        let (head, rest) = rows.split_first().ok_or_else(deleted)?;
        let mut head = Head::decode(head)?;
        if head.instance != self.head.instance {
            return Err(deleted());
        }
        let mut payloads: Map<u64, Bytes> = Map::default();
        for sealed in rest {
            let (number, payload) = row::unseal(sealed, head.instance)?;
            head.commit = head.commit.max(number.saturating_sub(row::LOG));
            payloads.insert(number, payload);
        }
        // This connection may have committed since the rows were read.
        if head.commit < self.head.commit {
            return Ok(());
        }
        let payload = |number| payloads.get(&number).ok_or_else(|| corrupt("a commit is missing"));
        let manifest = payload(row::MANIFEST + head.flushed)?;
        self.reserved = PARTS.map(|part| payloads.contains_key(&part.marker_row()));
        if head == self.head {
            return Ok(());
        }

        let mut later = Writes::default();
        for commit in self.head.commit.max(head.flushed) + 1..=head.commit {
            later.absorb(Writes::decode(payload(row::LOG + commit)?, collation)?);
        }
        on_log(&later);
        if head.flushed == self.head.flushed {
            Rc::make_mut(&mut self.log).absorb(later);
        } else {
            self.manifest = Rc::new(Manifest::decode(manifest)?);
            self.log = Rc::new(later);
        }
        self.head = head;
        Ok(())
    }
}
